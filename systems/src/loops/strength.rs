//! Strength reduction: an address that a loop computes from its counter becomes a pointer that the loop steps.
//!
//! ```text
//! for (i = 0; ...; ++i) p[row + i * pitch]      =>      for (q = p + row; ...; q += pitch) *q
//! ```

use heddle_components::prelude::*;
use heddle_components::system;
use smallvec::SmallVec;

use super::affine::{Affine, Recurrence};

pub static MAX_POINTERS: PassOption =
    PassOption::number("strength.max-pointers", 8, 0, 1000, "The most pointers to step in one loop");
pub static MIN_COST: PassOption =
    PassOption::number("strength.min-cost", 2, 0, 1000, "The least that an address must cost to be stepped");

pub static PASS: Pass = Pass {
    name: "strength",
    summary: "Step pointers through a loop, in place of computing them from its counter",
    options: &[&MAX_POINTERS, &MIN_COST],
    needs: &[Analysis::Cfg, Analysis::Loops],
    keeps: Analysis::OF_THE_FLOW_GRAPH,
    requires: &[Form::Scalar, Form::LoopsSimplified],
    wanted: super::has_loops,
    install: system!(reduce_strength),
    ..Pass::BASE
};

fn reduce_strength(mut function: Function, loops: Read<Loop>, nest: Single<&LoopNest>) {
    let f = &mut function.open();
    for the_loop in loops.open().0.iter().filter(|the_loop| the_loop.is_innermost() && the_loop.is_simplified()) {
        let affine = Affine { nest: &nest, the_loop };
        let Some(bases) = costly_bases(f, affine) else { continue };
        // One base may be computed from another, so none is replaced until all are stepped.
        let phis: SmallVec<[Option<Value>; 16]> = bases.iter().map(|&base| step(f, affine, base)).collect();
        for (base, phi) in bases.into_iter().zip(phis) {
            if let Some(phi) = phi {
                f.replace(base, phi);
                f.count("strength.pointers", 1);
            }
        }
    }
}

/// The bases of the loop's accesses that are worth stepping. `None` where there are too many, since stepping only some
/// would keep the counter's arithmetic alive beside them.
fn costly_bases(f: &Func, affine: Affine) -> Option<SmallVec<[Value; 16]>> {
    let most = f.settings().number(&MAX_POINTERS);
    let least_cost = f.settings().number(&MIN_COST);
    let mut bases = SmallVec::new();
    for access in f.values_in(affine.nest.blocks_of(affine.the_loop)) {
        if !matches!(f[access].op, Op::Load | Op::Store | Op::Rmw) {
            continue;
        }
        let (base, _) = f.split_offset(f[access].args[0]);
        if f[base].op == Op::PtrAdd
            && !bases.contains(&base)
            && affine.cost(f, base).is_some_and(|cost| cost >= least_cost)
        {
            bases.push(base);
        }
        if bases.len() > most {
            return None;
        }
    }
    Some(bases)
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
