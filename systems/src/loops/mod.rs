//! Passes over loops. All but `simplify` want the form that it gives, and skip a loop that lacks it.

mod affine;
mod cloner;
pub mod hoist_regions;
mod induction;
mod lcssa;
pub mod licm;
mod linear;
pub mod partial_unroll;
pub mod rotate;
pub mod simplify;
pub mod strength;
mod strided;
mod trip_count;
pub mod unroll;
pub mod unswitch;

use heddle_components::prelude::*;

/// Each block is walked once for each loop around it, so the outer loops of a nest far deeper than any real kernel's
/// are left alone.
const MOST_HEIGHT: u32 = 24;

fn has_loops(state: &FunctionState, _: &Settings) -> bool {
    state.has_cycles
}

/// Whether a pass that walks all of a loop's blocks may take it on.
fn is_candidate(the_loop: &Loop) -> bool {
    the_loop.is_simplified() && the_loop.height < MOST_HEIGHT
}

#[derive(Clone, Copy)]
struct Edge {
    from: Block,
    to: Block,
}

/// The edges that leave a loop, with repeats.
fn exit_edges(f: &Func, nest: &LoopNest, the_loop: &Loop) -> impl Iterator<Item = Edge> {
    let edges_from = |&from: &Block| f.successors(from).iter().map(move |&to| Edge { from, to });
    nest.blocks_of(the_loop).iter().flat_map(edges_from).filter(|edge| !nest.contains(the_loop, edge.to))
}

/// A conditional branch of which one side leaves the loop.
#[derive(Clone, Copy)]
struct ExitTest {
    condition: Value,
    /// The outcome that stays in the loop.
    stays_if: bool,
    stay: Block,
    leave: Block,
}

impl ExitTest {
    /// The one that ends `block`, if any.
    fn of(f: &Func, nest: &LoopNest, the_loop: &Loop, block: Block) -> Option<Self> {
        let ConditionalBranch { condition, if_true, if_false } = f.conditional_branch(block)?;
        match (nest.contains(the_loop, if_true), nest.contains(the_loop, if_false)) {
            (true, false) => Some(Self { condition, stays_if: true, stay: if_true, leave: if_false }),
            (false, true) => Some(Self { condition, stays_if: false, stay: if_false, leave: if_true }),
            _ => None,
        }
    }
}

/// A comparison in the latch that is the only way out of a loop, which goes round while `tested cond bound`.
struct LatchTest {
    tested: Value,
    cond: Cond,
    /// It is invariant.
    bound: Value,
    exit: Block,
}

impl LatchTest {
    fn of(f: &Func, nest: &LoopNest, the_loop: &Loop) -> Option<Self> {
        let ExitTest { condition, stays_if, leave: exit, .. } = ExitTest::of(f, nest, the_loop, the_loop.latch)?;
        let comparison @ Inst { op: Op::ICmp, args: [left, right, _], .. } = f[condition] else { return None };
        let cond = if stays_if { comparison.cond() } else { comparison.cond().inverse() };
        let is_invariant = |value| !nest.contains(the_loop, f.block_of(value));
        let test = if is_invariant(right) {
            Self { tested: left, cond, bound: right, exit }
        } else {
            Self { tested: right, cond: cond.swapped(), bound: left, exit }
        };
        (is_invariant(test.bound) && exit_edges(f, nest, the_loop).nth(1).is_none()).then_some(test)
    }
}

/// Whether any instruction of the loop depends on which threads run it together.
fn is_convergent(f: &Func, nest: &LoopNest, the_loop: &Loop) -> bool {
    f.values_in(nest.blocks_of(the_loop)).any(|value| f[value].effects().contains(Effects::CONVERGENT))
}
