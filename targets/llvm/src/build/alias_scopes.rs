//! `!alias.scope` and `!noalias`, in the compact form that alias analysis reads: see `Inst::noalias_scope`.
//!
//! Each domain gets a number. An access gets one of a domain's scopes only if it is in no other and is apart from all
//! the others, so two accesses with different scopes do not alias by LLVM's rule either.

use std::collections::hash_map::Entry;

use heddle_components::prelude::*;

use super::Builder;
use super::flow::blocks_in_cycles;
use crate::model::metadata::{Attachment, NodeId, Nodes, member_nodes};

/// Stands for the scope of an access that is in none of its domain's.
const OUTSIDE: u8 = 255;
/// Only the start of a longer list is read, which says less.
const LONGEST_LIST: usize = 32;
const MAX_DOMAINS: usize = 1 << 20;

/// The scopes of the function being read.
#[derive(Default)]
pub struct AliasScopes {
    accesses: Vec<ScopedAccess>,
    /// By the node that lists them.
    lists: FastMap<NodeId, Vec<AliasScope>>,
}

struct ScopedAccess {
    value: Value,
    /// Its `!alias.scope`.
    within: Option<NodeId>,
    /// Its `!noalias`.
    apart: Option<NodeId>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct AliasScope {
    domain: NodeId,
    node: NodeId,
}

struct Domain {
    /// From 1.
    number: u32,
    /// Those that some access is in.
    scopes: Vec<AliasScope>,
}

impl AliasScopes {
    #[inline]
    pub fn clear(&mut self) {
        if !self.lists.is_empty() {
            *self = Self::default();
        }
    }

    #[cold]
    pub fn attach(&mut self, value: Value, kind: Attachment, list: NodeId, nodes: &dyn Nodes) -> Result<()> {
        if let Entry::Vacant(unread) = self.lists.entry(list) {
            unread.insert(read_list(list, nodes)?);
        }
        let blank = ScopedAccess { value, within: None, apart: None };
        let mut access = self.accesses.pop_if(|last| last.value == value).unwrap_or(blank);
        match kind {
            Attachment::NoAlias => access.apart = Some(list),
            _ => access.within = Some(list),
        }
        self.accesses.push(access);
        Ok(())
    }

    fn list(&self, node: Option<NodeId>) -> &[AliasScope] {
        node.map_or(&[], |node| &self.lists[&node])
    }

    fn domains(&self) -> FastMap<NodeId, Domain> {
        let mut domains = FastMap::<NodeId, Domain>::default();
        for scope in self.accesses.iter().flat_map(|access| self.list(access.within)) {
            let number = domains.len() as u32 + 1;
            let domain = domains.entry(scope.domain).or_insert(Domain { number, scopes: Vec::new() });
            if domain.scopes.len() <= LONGEST_LIST && !domain.scopes.contains(scope) {
                domain.scopes.push(*scope);
            }
        }
        domains
    }
}

fn read_list(list: NodeId, nodes: &dyn Nodes) -> Result<Vec<AliasScope>> {
    let mut scopes = Vec::new();
    for node in member_nodes(nodes, Some(list))?.into_iter().flatten().take(LONGEST_LIST + 1) {
        if let [_itself, Some(domain), ..] = member_nodes(nodes, Some(node))?[..] {
            scopes.push(AliasScope { domain, node });
        }
    }
    Ok(scopes)
}

impl Domain {
    /// The index of the one scope that an access is in, if it is apart from all the others.
    fn only_scope(&self, within: &[AliasScope], apart: &[AliasScope]) -> Option<u8> {
        if self.scopes.len() > LONGEST_LIST || within.len() > LONGEST_LIST {
            return None;
        }
        let mut own = None;
        for (index, scope) in (0..).zip(&self.scopes) {
            let is_within = within.contains(scope);
            if is_within && own.is_none() {
                own = Some(index);
            } else if is_within || !apart.contains(scope) {
                return None;
            }
        }
        Some(own.unwrap_or(OUTSIDE))
    }
}

impl Builder<'_> {
    pub(super) fn place_alias_scopes(&mut self) {
        let scopes = &self.buffers.alias_scopes;
        if scopes.accesses.is_empty() {
            return;
        }
        let domains = scopes.domains();
        if domains.len() >= MAX_DOMAINS {
            return;
        }
        let is_excluded = self.values_beyond_their_scopes();
        for access in scopes.accesses.iter().filter(|access| !is_excluded[access.value.index()]) {
            let within = scopes.list(access.within);
            let apart = scopes.list(access.apart);
            for domain in within.iter().chain(apart).filter_map(|scope| domains.get(&scope.domain)) {
                if let Some(scope) = domain.only_scope(within, apart) {
                    self.body.insts[access.value.index()].set_noalias_scope(NoaliasScope::new(domain.number, scope));
                    self.body.noalias_domains = self.body.noalias_domains.max(domain.number);
                    break;
                }
            }
        }
    }

    /// By value. A scope that a call declares holds for one run of that call, and so perhaps for one iteration.
    fn values_beyond_their_scopes(&self) -> Vec<bool> {
        let mut may_repeat = vec![false; self.body.insts.len()];
        if self.input.contents().names.find(b"llvm.experimental.noalias.scope.decl").is_some() {
            for block in blocks_in_cycles(self.body) {
                for value in self.body.values_of(block) {
                    may_repeat[value.index()] = true;
                }
            }
        }
        may_repeat
    }
}
