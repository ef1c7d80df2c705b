//! Gives the accesses of an inlined callee the [`NoaliasScope`]s that its `noalias` parameters imply.
//!
//! The attribute holds within one run of the callee, so a call that can run twice gets scopes that say so.

use heddle_components::prelude::*;

use super::Callee;

/// How many offsets and casts to look through for a pointer's parameter.
const MOST_STEPS: usize = 15;

pub struct ScopeMap {
    /// What to add to the domains that the callee holds already; `None` where they are dropped.
    first_domain: Option<u32>,
    /// The domain of this call, if the callee has `noalias` parameters.
    own_domain: Option<u32>,
    may_repeat: bool,
}

impl ScopeMap {
    /// Reserves the domains in `f`.
    pub(super) fn new(f: &mut Func, callee: &Callee, may_repeat: bool) -> Self {
        let first_domain = f.state.noalias_domains;
        let has_noalias_params = callee.info.params.iter().any(|param| param.noalias);
        // Only `vectorize` reads the scopes of a run, to move accesses past stores.
        let is_of_use = (has_noalias_params || callee.body.noalias_domains > 0)
            && (!may_repeat || callee.body.insts.iter().any(|inst| inst.op == Op::Store));
        if !is_of_use || first_domain + callee.body.noalias_domains + 1 >= NoaliasScope::MOST_DOMAINS {
            return Self { first_domain: None, own_domain: None, may_repeat };
        }
        f.state.noalias_domains += callee.body.noalias_domains;
        let mut own_domain = None;
        if has_noalias_params {
            f.state.noalias_domains += 1;
            own_domain = Some(f.state.noalias_domains);
        }
        Self { first_domain: Some(first_domain), own_domain, may_repeat }
    }

    /// Whether the copy must start with a marker: see `NoaliasScope`.
    pub fn needs_marker(&self) -> bool {
        self.may_repeat && self.first_domain.is_some()
    }

    /// The scope in the caller of one of the callee's loads or stores.
    pub(super) fn scope_of(&self, callee: &Callee, access: &Inst) -> NoaliasScope {
        let inner = access.noalias_scope();
        let scope = match (self.first_domain, self.own_domain) {
            (Some(first), _) if inner != NoaliasScope::NONE => {
                NoaliasScope::new(first + inner.domain(), inner.member())
            }
            (_, Some(domain)) if let Some(member) = member_for(callee, access.args[0]) => {
                NoaliasScope::new(domain, member)
            }
            _ => return NoaliasScope::NONE,
        };
        if self.may_repeat || inner.is_per_run() { scope.per_run() } else { scope }
    }
}

/// Each `noalias` parameter is a member of its own, and all other parameters and variables share one.
fn member_for(Callee { body, info, .. }: &Callee, pointer: Value) -> Option<u8> {
    const OTHERS: u8 = u8::MAX;
    let mut root = &body[pointer];
    for _ in 0..MOST_STEPS {
        if !matches!(root.op, Op::PtrAdd | Op::SpaceCast) {
            break;
        }
        root = &body[root.args[0]];
    }
    match root.op {
        Op::Param if info.params[root.imm as usize].noalias => Some(u8::try_from(root.imm).unwrap_or(OTHERS)),
        Op::Param | Op::Global => Some(OTHERS),
        _ => None,
    }
}
