//! Strength reduction: an address that a loop computes from its counter becomes a pointer that the loop steps.
//!
//! ```text
//! for (i = 0; ...; ++i) p[row + i * pitch]      =>      for (q = p + row; ...; q += pitch) *q
//! ```
//!
//! Where stepping is not possible or not cheaper, `linear` gathers the address's invariant terms.

use heddle_components::prelude::*;
use heddle_components::system;
use smallvec::SmallVec;

use super::affine::{Affine, Recurrence};
use super::induction::Induction;
use super::linear::LinearAddress;

pub static MAX_POINTERS: PassOption =
    PassOption::number("strength.max-pointers", 8, 0, 1000, "The most pointers to step in one loop");
pub static MIN_COST: PassOption =
    PassOption::number("strength.min-cost", 2, 0, 1000, "The least that an address must cost to be stepped");
pub static REASSOCIATE: PassOption =
    PassOption::switch("strength.reassociate", true, "Gather the invariant terms of an address that is not stepped");

pub static PASS: Pass = Pass {
    name: "strength",
    summary: "Step pointers through a loop, in place of computing them from its counter",
    options: &[&MAX_POINTERS, &MIN_COST, &REASSOCIATE],
    needs: &[Analysis::Cfg, Analysis::Loops],
    keeps: Analysis::OF_THE_FLOW_GRAPH,
    requires: &[Form::Scalar, Form::LoopsSimplified],
    wanted: super::has_loops,
    install: system!(reduce_strength),
    ..Pass::BASE
};

/// How an address is made cheaper.
enum Reduction {
    Step,
    Reassociate(LinearAddress),
}

fn reduce_strength(
    mut function: Function,
    loops: Read<Loop>,
    nest: Single<&LoopNest>,
    mut reductions: Local<Vec<(Value, Reduction)>>,
) {
    let f = &mut function.open();
    for the_loop in loops.open().0.iter().filter(|the_loop| the_loop.is_innermost() && the_loop.is_simplified()) {
        let affine = Affine { nest: &nest, the_loop };
        find_reductions(f, affine, &mut reductions);
        // One base may be computed from another, so none is replaced until all are reduced.
        let reduce = |(base, reduction): &(Value, Reduction)| match reduction {
            Reduction::Step => step(f, affine, *base),
            Reduction::Reassociate(address) => Some(address.rebuild(f, f.terminator(the_loop.preheader), *base)),
        };
        let replacements: SmallVec<[Option<Value>; 16]> = reductions.iter().map(reduce).collect();
        for (&(base, _), replacement) in reductions.iter().zip(replacements) {
            if let Some(replacement) = replacement {
                f.replace(base, replacement);
                f.count("strength.pointers", 1);
            }
        }
    }
}

/// Lists the bases of the loop's accesses that are worth reducing. Each takes a register pair, and reducing only some
/// would keep the counter's arithmetic alive beside them, so where there are too many it lists none.
fn find_reductions(f: &Func, affine: Affine, reductions: &mut Vec<(Value, Reduction)>) {
    reductions.clear();
    for access in f.values_in(affine.nest.blocks_of(affine.the_loop)) {
        if !matches!(f[access].op, Op::Load | Op::Store | Op::Rmw) {
            continue;
        }
        let (base, _) = f.split_offset(f[access].args[0]);
        if f[base].op == Op::PtrAdd && reductions.iter().all(|&(known, _)| known != base) {
            reductions.extend(choose(f, affine, base).map(|reduction| (base, reduction)));
        }
        if reductions.len() > f.settings().number(&MAX_POINTERS) {
            return reductions.clear();
        }
    }
}

fn choose(f: &Func, affine: Affine, base: Value) -> Option<Reduction> {
    let Affine { nest, the_loop } = affine;
    let linear = LinearAddress::of(f, nest, the_loop, base).filter(|_| f.settings().is_on(&REASSOCIATE));
    // Indexing by a counter is one instruction. A step is two, unless it is a constant that unrolling can gather.
    let index = linear.as_ref().and_then(|address| address.narrow_index(f));
    let counter = index.and_then(|index| Induction::of(f, nest, the_loop, index));
    let is_better_indexed = counter.is_some_and(|counter| f[counter.step].op != Op::Const);
    if !is_better_indexed && affine.cost(f, base).is_some_and(|cost| cost >= f.settings().number(&MIN_COST)) {
        return Some(Reduction::Step);
    }
    linear.filter(|address| address.gains(f)).map(Reduction::Reassociate)
}

/// A header phi that equals `base` in each iteration, unless that does not move.
fn step(f: &mut Func, affine: Affine, base: Value) -> Option<Value> {
    let Loop { header, preheader, latch, .. } = *affine.the_loop;
    let Recurrence { start, stride } = affine.recurrence(&mut f.before(f.terminator(preheader)), base);
    if stride.is_none() {
        return None;
    }
    let phi = f.add_phi(header, f.ty(base), &[start], &[preheader]);
    let next = f.before(f.terminator(latch)).binary(Op::PtrAdd, phi, stride);
    f.add_incoming(phi, next, latch);
    Some(phi)
}
