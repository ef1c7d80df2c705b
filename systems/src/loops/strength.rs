//! Strength reduction: an address that a loop computes from its counter becomes a pointer that the loop steps.
//!
//! ```text
//! for (i = 0; ...; ++i) p[row + i * pitch]      =>      for (q = p + row; ...; q += pitch) *q
//! ```

use heddle_components::prelude::*;
use heddle_components::system;
use smallvec::SmallVec;

use super::affine::Affine;

pub static MAX_POINTERS: Knob =
    Knob::number("strength.max-pointers", 8, 0, 1000, "The most pointers to step in one loop");
pub static MIN_COST: Knob =
    Knob::number("strength.min-cost", 2, 0, 1000, "The least that an address must cost to be stepped");

pub static PASS: Pass = Pass {
    name: "strength",
    summary: "Step pointers through a loop, in place of computing them from its counter",
    needs: &["cfg", "loops"],
    knobs: &[&MAX_POINTERS, &MIN_COST],
    wanted: super::has_loops,
    install: system!(reduce_strength),
    ..Pass::BASE
};

fn reduce_strength(mut function: Function, loops: Read<Loop>, nest: Single<&LoopNest>) {
    let f = &mut function.open();
    let (most, least) = (f.settings().number(&MAX_POINTERS), f.settings().number(&MIN_COST));
    for the_loop in loops.open().0.iter().filter(|the_loop| the_loop.is_innermost() && super::is_simple(the_loop)) {
        let affine = Affine { nest: &nest, the_loop };
        let mut bases = SmallVec::<[Value; 16]>::new();
        for access in nest.blocks_of(the_loop).iter().flat_map(|&block| f.values_of(block)) {
            if matches!(f[access].op, Op::Load | Op::Store | Op::Rmw)
                && let base = f.split_offset(f[access].args[0]).0
                && f[base].op == Op::PtrAdd
                && bases.len() <= most
                && !bases.contains(&base)
                && affine.cost(f, base).is_some_and(|cost| cost >= least)
            {
                bases.push(base);
            }
        }
        // Stepping only some would keep the counter's arithmetic alive beside them.
        if bases.len() > most {
            continue;
        }
        let mut stepped = SmallVec::<[(Value, Value); 16]>::new();
        for base in bases {
            let (start, stride) = affine.start_and_stride(&mut f.before(f.terminator(the_loop.preheader)), base);
            if stride.is_some() {
                let phi = f.add_phi(the_loop.header, f.ty(base), &[start], &[the_loop.preheader]);
                let next = f.before(f.terminator(the_loop.latch)).binary(Op::PtrAdd, phi, stride);
                f.add_incoming(phi, next, the_loop.latch);
                stepped.push((base, phi));
            }
        }
        f.count("strength.pointers", stepped.len());
        stepped.into_iter().for_each(|(base, phi)| f.replace(base, phi));
    }
}
