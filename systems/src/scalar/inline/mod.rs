//! The inliner. A call costs a GPU local memory and registers, so all that may be inlined is, up to a cap on growth.
//!
//! It runs twice. While functions are simplified, callees first, it takes only small bodies: copying a large one at
//! every level of a deep call chain would be quadratic. In a function that is written out it takes the rest, from
//! the top down, so that each large body is copied once.
//!
//! A call that stays, to a function that only computes, is marked pure, so that it can merge and leave loops.
//!
//! `policy` decides, `clone` copies a body in, and `noalias` carries the callee's `noalias` parameters over.

mod clone;
mod noalias;
mod policy;

use heddle_components::prelude::*;

use clone::{CallSite, Cloner};

pub static EARLY_SIZE: PassOption =
    PassOption::number("inline.early-size", 300, 0, 1 << 20, "The largest callee to inline before the caller is final");
pub static MAX_GROWTH: PassOption =
    PassOption::number("inline.max-growth", 200_000, 0, 1 << 22, "The most instructions to inline into one function");

pub static PASS: Pass = Pass {
    name: "inline",
    summary: "Replace calls by the bodies of their callees",
    options: &[&EARLY_SIZE, &MAX_GROWTH, &policy::SIZE_LIMIT],
    needs: &[Analysis::Cfg, Analysis::Loops],
    breaks: &[Form::LoopsSimplified, Form::MemoryLowered],
    earliest_stage: Stage::Inline,
    wanted: |state, _| state.ops.has(Op::Call),
    install: |world| {
        world.init_resource::<Available>();
        boxed(inline_calls)
    },
    ..Pass::BASE
};

/// How many times as large a body may be at `-O0`. Some sources are right only if `alwaysinline` is obeyed there too.
const UNOPTIMISED_SIZE: usize = 8;

/// The callees whose simplified bodies are sure to be ready. Any other may or may not be, depending on the threads.
#[derive(Resource, Default)]
pub enum Available {
    /// Sorted.
    Only(Vec<SymbolId>),
    /// The function is being written out.
    #[default]
    All,
}

struct Callee<'p> {
    id: SymbolId,
    symbol: &'p Symbol,
    info: &'p FunctionInfo,
    body: &'p Body,
}

impl Callee<'_> {
    fn size(&self) -> usize {
        self.body.order.len()
    }
}

fn inline_calls(
    mut function: Function,
    entity: Single<(&Cfg, &LoopNest)>,
    available: Res<Available>,
    mut sites: Local<Vec<CallSite>>,
    mut cloner: Local<Cloner>,
) {
    let f = &mut function.open();
    let (cfg, nest) = *entity;
    for &block in &cfg.order {
        let may_repeat = cfg.irreducible || nest.innermost[block] != LoopId::NONE;
        sites.extend(
            f.values_of(block).filter(|&value| f[value].op == Op::Call).map(|call| CallSite { call, may_repeat }),
        );
    }
    let is_final = matches!(*available, Available::All);
    let mut budget = f.settings().number(&MAX_GROWTH);
    if f.settings().level == Level::O0 {
        budget *= UNOPTIMISED_SIZE;
    }
    let mut passes_packs = false;
    cloner.reset();
    // Last to first, so that splitting a block moves each instruction once.
    while let Some(site) = sites.pop() {
        f.resolve_operands(site.call);
        f.state.has_indirect_calls |= f.callee(site.call).is_none();
        let Some(callee) = ready_callee(f, site.call, &available) else { continue };
        if let Some(reason) = policy::obstacle(f, site.call, &callee, budget) {
            if is_final {
                f.remark("inline", site.call, |_| format!("@{} is not inlined: {reason}", callee.symbol.name));
                if policy::is_pure_call(f, site.call, &callee) {
                    let kept = f[site.call].effects() & (Effects::MAY_TRAP | Effects::DIVERGENT | Effects::NO_INLINE);
                    f.set(site.call, f[site.call].with_effects(kept));
                    f.count("inline.pure-calls", 1);
                }
            }
            continue;
        }
        budget -= callee.size();
        let signature = &f.program.signatures[callee.info.signature];
        passes_packs |=
            !signature.result.ty.fits_register() || signature.params.iter().any(|param| !param.ty.fits_register());
        cloner.inline(f, site, &callee, is_final.then_some(&mut *sites));
        f.state.has_inlined = true;
        f.count("inline.calls", 1);
    }
    if passes_packs {
        unpack_parts(f);
    }
}

/// The callee of a direct call, if its body is there to be copied in this run.
fn ready_callee<'p>(f: &Func<'p>, call: Value, available: &Available) -> Option<Callee<'p>> {
    let id = f.callee(call)?;
    if let Available::Only(ready) = available {
        ready.binary_search(&id).ok()?;
    }
    let symbol = &f.program.symbols[id];
    let callee = Callee { id, symbol, body: symbol.simplified.get()?, info: f.program.function(id)? };
    (matches!(available, Available::All) || callee.size() <= f.settings().number(&EARLY_SIZE)).then_some(callee)
}

/// Takes the parts of what was packed for a call that is gone straight from their source.
fn unpack_parts(f: &mut Func) {
    for value in f.all_values() {
        if f[value].op == Op::Part && f.block_of(value) != Block::NONE {
            let whole = f.resolve(f[value].args[0]);
            let part = match f[whole].op {
                Op::Pack => f.operands(whole)[f[value].imm as usize],
                Op::Undef => f.add_undef(f.ty(value)),
                Op::Zero => f.add_constant(f.ty(value), 0),
                _ => continue,
            };
            f.replace(value, part);
        }
    }
}
