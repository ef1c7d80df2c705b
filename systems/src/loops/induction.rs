//! Induction variables, and the trip count of a loop that one ends, as an expression.

use heddle_components::prelude::*;

use super::LatchTest;
use crate::analysis::divergence;

/// A header phi that grows by an invariant step in each iteration.
#[derive(Clone, Copy)]
pub struct Induction {
    pub start: Value,
    pub step: Value,
    /// The variable after its step.
    pub next: Value,
}

impl Induction {
    pub fn of(f: &Func, nest: &LoopNest, the_loop: &Loop, phi: Value) -> Option<Self> {
        if f[phi].op != Op::Phi || f.block_of(phi) != the_loop.header {
            return None;
        }
        let next = f.incoming(phi, the_loop.latch);
        let Inst { op: Op::Add | Op::PtrAdd, args: [left, right, _], .. } = f[next] else { return None };
        let step = if left == phi {
            right
        } else if right == phi {
            left
        } else {
            return None;
        };
        let is_invariant = !nest.contains(the_loop, f.block_of(step));
        is_invariant.then(|| Self { start: f.incoming(phi, the_loop.preheader), step, next })
    }
}

/// An induction variable that moves by a constant step towards a fixed bound, and whose test in the latch is the only
/// way out of the loop.
#[derive(Clone, Copy)]
pub struct Counter {
    start: Value,
    step: i64,
    next: Value,
    /// The variable as the test sees it: before or after its step. Only this is sure not to be poison in the last trip.
    pub tested: Value,
    bound: Value,
    /// The loop goes round while `tested cond bound`.
    cond: Cond,
    pub exit: Block,
}

impl Counter {
    pub fn find(f: &Func, nest: &LoopNest, the_loop: &Loop) -> Option<Self> {
        let LatchTest { tested, cond, bound, exit } = LatchTest::of(f, nest, the_loop)?;
        let phi = if matches!(f[tested].op, Op::Add | Op::PtrAdd) { f[tested].args[0] } else { tested };
        let Induction { start, step, next } = Induction::of(f, nest, the_loop, phi)?;
        let counter = Self { start, step: f.signed_constant(step)?, next, tested, bound, cond, exit };
        let is_counter = (tested == phi || tested == next) && f.ty(phi).bits() >= 32;
        (is_counter && counter.reaches_bound(&f[next])).then_some(counter)
    }

    /// Whether the variable cannot step over its bound by wrapping.
    fn reaches_bound(&self, next: &Inst) -> bool {
        let never_wraps = if next.op == Op::PtrAdd {
            next.has(Flags::INBOUNDS)
        } else if self.cond.is_signed() {
            next.has(Flags::NSW)
        } else {
            next.has(Flags::NUW) && self.step > 0 || next.has(Flags::NSW) && self.cond == Cond::Ne
        };
        match self.cond.unsigned() {
            Cond::Eq => false,
            Cond::Ne => self.step.unsigned_abs() == 1 || self.step != 0 && never_wraps,
            Cond::Ult | Cond::Ule => self.step > 0 && (never_wraps || self.stops_at_bound()),
            _ => self.step < 0 && (never_wraps || self.stops_at_bound()),
        }
    }

    /// As in `for (; i < n; ++i)`.
    fn stops_at_bound(&self) -> bool {
        self.cond.is_strict() && self.step.unsigned_abs() == 1
    }

    /// Whether every thread of the grid is sure to make the same trips.
    pub fn is_uniform(&self, f: &Func) -> bool {
        divergence::is_surely_uniform(f, self.start) && divergence::is_surely_uniform(f, self.bound)
    }

    /// Computes `tested` as it is in the last of so many trips.
    pub fn tested_after(&self, b: &mut Builder, trips: Value) -> Value {
        let steps = if self.tested == self.next { trips } else { b.binary_with(Op::Sub, trips, 1) };
        let distance = b.binary_with(Op::Mul, steps, self.step as u64);
        b.binary(b.f[self.next].op, self.start, distance)
    }

    /// Computes how often the loop goes back to its header, as an unsigned number.
    pub fn backedge_count(&self, b: &mut Builder) -> Value {
        let start = b.bits_of(self.start);
        let mut bound = b.bits_of(self.bound);
        let first = if self.tested == self.next { b.binary_with(Op::Add, start, self.step as u64) } else { start };
        if self.stops_at_bound() {
            let farther = match (self.cond.is_signed(), self.step > 0) {
                (true, true) => Op::SMax,
                (true, false) => Op::SMin,
                (false, true) => Op::UMax,
                (false, false) => Op::UMin,
            };
            bound = b.binary(farther, bound, first);
        }
        let distance = if self.step > 0 { b.binary(Op::Sub, bound, first) } else { b.binary(Op::Sub, first, bound) };
        if self.cond == Cond::Ne || self.stops_at_bound() {
            return b.binary_with(Op::UDiv, distance, self.step.unsigned_abs());
        }
        let to_last_passing = if self.cond.is_strict() { b.binary_with(Op::Sub, distance, 1) } else { distance };
        let steps = b.binary_with(Op::UDiv, to_last_passing, self.step.unsigned_abs());
        let count = b.binary_with(Op::Add, steps, 1);
        let zero = b.constant(b.f.ty(start), 0);
        let goes_round = b.icmp(self.cond, first, bound);
        b.select(goes_round, count, zero)
    }
}
