//! Passes over loops. All but `simplify` want what it makes: a preheader, one latch, and exits of the loop's own.

mod affine;
pub mod closed;
pub mod copy;
pub mod licm;
pub mod partial_unroll;
pub mod rotate;
pub mod simplify;
pub mod strength;
pub mod trips;
pub mod unroll;
mod version;

use heddle_components::prelude::*;

fn has_loops(state: &FunctionState, _: &Settings) -> bool {
    state.has_cycles
}

/// Whether a loop has the form that `simplify` gives.
fn is_simple(the_loop: &Loop) -> bool {
    the_loop.preheader != Block::NONE && the_loop.latch != Block::NONE
}

/// Whether a pass that walks all of a loop's blocks may take it on. Each block is walked once for each loop around it,
/// so the outer loops of a nest far deeper than any real kernel's are left alone.
fn is_candidate(the_loop: &Loop) -> bool {
    const MOST_HEIGHT: u32 = 24;
    is_simple(the_loop) && the_loop.height < MOST_HEIGHT
}

/// The edges that leave a loop, with repeats.
fn exit_edges(f: &Func, nest: &LoopNest, the_loop: &Loop) -> impl Iterator<Item = (Block, Block)> {
    let edges = nest.blocks_of(the_loop).iter().flat_map(|&from| f.successors(from).iter().map(move |&to| (from, to)));
    edges.filter(|&(_, to)| !nest.contains(the_loop, to))
}
