//! Run-time unrolling of a loop whose step is not a constant, as in `for (i = tid; i < n; i += blockDim.x)`.
//!
//! ```text
//! do body while (i < n)      =>      while (i < n - 3 * step) { body body body body }
//!                                    if (i < n) do body while (i < n)
//! ```
//!
//! The trip count would take a division, and is not needed. The limit saturates, and takes the step as unsigned, so below
//! it the next steps are sure neither to wrap nor to reach the bound.

use heddle_components::costs;
use heddle_components::prelude::*;

use super::LatchTest;
use super::cloner::LoopCloner;
use super::induction::Induction;

/// Each byte that is under way holds a register. Past this many, they cost more warps than they save waiting.
const MOST_BYTES_UNDER_WAY: u32 = 32;

/// An induction variable whose test in the latch, `next < bound` or `next <= bound`, is the only way out of the loop.
pub struct StridedCounter {
    induction: Induction,
    bound: Value,
    is_signed: bool,
    /// The block to which the test leaves.
    exit: Block,
}

impl StridedCounter {
    pub fn find(f: &Func, nest: &LoopNest, the_loop: &Loop) -> Option<Self> {
        let LatchTest { tested: next, cond, bound, exit } = LatchTest::of(f, nest, the_loop)?;
        let is_rising = matches!(cond.unsigned(), Cond::Ult | Cond::Ule);
        if !is_rising || f[next].op != Op::Add || f.ty(next).bits() < 32 {
            return None;
        }
        let mut inductions = f.operands(next).iter().filter_map(|&phi| Induction::of(f, nest, the_loop, phi));
        let induction = inductions.find(|induction| induction.next == next)?;
        Some(Self { induction, bound, is_signed: cond.is_signed(), exit })
    }

    fn below(&self) -> Cond {
        if self.is_signed { Cond::Slt } else { Cond::Ult }
    }

    /// Computes a limit below which the variable can take `steps` more steps and still be below its bound.
    fn limit(&self, b: &mut Builder, steps: u64) -> Value {
        let step = self.induction.step;
        let ty = b.f.ty(step);
        let product = b.binary_with(Op::Mul, step, steps);
        let overflows = b.icmp_with(Cond::Ugt, step, ty.mask() / steps);
        let farthest = b.constant(ty, ty.mask());
        let span = b.select(overflows, farthest, product);
        let bound = if self.is_signed {
            let least_bound = b.binary_with(Op::Add, span, 1 << (ty.bits() - 1));
            b.binary(Op::SMax, self.bound, least_bound)
        } else {
            b.binary(Op::UMax, self.bound, span)
        };
        b.binary(Op::Sub, bound, span)
    }
}

/// How many iterations' loads could be under way together, were they in one block; 1 where none could.
pub fn iterations_to_overlap(f: &Func, nest: &LoopNest, the_loop: &Loop) -> usize {
    let &[block] = nest.blocks_of(the_loop) else { return 1 };
    let mut loaded_bytes = 0;
    let mut invariant_bytes = 0;
    let mut has_writes = false;
    for inst in f.values_of(block).map(|value| &f[value]) {
        let is_access = matches!(inst.op, Op::Load | Op::Store) && inst.is_plain_access();
        let is_distant = is_access && costs::is_distant(f.ty(inst.args[0]));
        if inst.op == Op::Load && is_distant {
            loaded_bytes += inst.ty.bytes().max(4);
            if inst.has(Flags::INVARIANT) {
                invariant_bytes += inst.ty.bytes().max(4);
            }
        } else if inst.effects().contains(Effects::WRITES) {
            has_writes |= is_distant || !is_access;
        }
    }
    let free_bytes = if has_writes { invariant_bytes } else { loaded_bytes };
    MOST_BYTES_UNDER_WAY.checked_div(free_bytes).unwrap_or(1).max(1) as usize
}

pub fn unroll_by(
    f: &mut Func,
    nest: &mut LoopNest,
    the_loop: &Loop,
    counter: &StridedCounter,
    factor: usize,
    cloner: &mut LoopCloner,
) {
    let Loop { header, preheader, latch, .. } = *the_loop;
    let loc = f.loc(f.terminator(latch));
    let mut original_test = f[f.terminator(latch)];
    let Some(unrolled) = cloner.unrolled_loop(f, nest, the_loop, factor) else { return };

    f.remove(f.terminator(preheader));
    let mut b = f.at_end(preheader, loc);
    let limit = counter.limit(&mut b, factor as u64 - 1);
    let has_room = b.icmp(counter.below(), counter.induction.start, limit);
    b.emit(Inst::cond_br(has_room, unrolled.before, unrolled.resume));

    let reached = cloner.clone_of(counter.induction.next);
    f.remove(f.terminator(unrolled.latch));
    let mut b = f.at_end(unrolled.latch, loc);
    let has_room = b.icmp(counter.below(), reached, limit);
    b.emit(Inst::cond_br(has_room, unrolled.header, unrolled.after));

    original_test.args[0] = cloner.clone_of(original_test.args[0]);
    f.append(unrolled.after, original_test, loc);
    f.redirect(unrolled.after, header, unrolled.resume);
    cloner.resume_original(f, &unrolled, counter.exit);
}
