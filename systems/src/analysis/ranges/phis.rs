//! The ranges of phis, some of whose operands the walk may have yet to reach.

use heddle_components::prelude::*;

use super::{MAX_ITERATIONS, RangeTracker, transfer};

/// The longest chain of operations round a loop whose range is followed.
const MOST_DEPTH: u32 = 3;

impl RangeTracker<'_> {
    /// Of a phi of integers or pointers in the current block.
    pub fn of_phi(&self, f: &Func, cfg: &Cfg, phi: Value) -> ValueRange {
        self.fixed_point(f, cfg, phi).unwrap_or_else(|| self.union_of_operands(f, cfg, phi))
    }

    fn is_back_edge(&self, cfg: &Cfg, from: Block) -> bool {
        cfg.position(from) >= cfg.position(self.block)
    }

    /// Round a loop, a variable keeps what its steps leave of its start, and what the test on the back edge says.
    fn union_of_operands(&self, f: &Func, cfg: &Cfg, phi: Value) -> ValueRange {
        let ty = f.ty(phi);
        let is_known = |&(operand, from): &(Value, Block)| !self.is_back_edge(cfg, from) || f[operand].op.is_floating();
        let known = f.entries_of(phi).filter(is_known).map(|(operand, _)| self.of(f, operand));
        let Some(start) = known.reduce(ValueRange::union) else { return ValueRange::full(ty) };
        let mut range = start;
        let back_edges = || f.entries_of(phi).filter(|entry| !is_known(entry));
        let has_one_back_edge = back_edges().nth(1).is_none();
        for (next, latch) in back_edges() {
            let tested = self.on_back_edge(f, cfg, next, latch);
            let before_step = if has_one_back_edge { start.union(tested) } else { ValueRange::full(ty) };
            let drift = self.drift(f, cfg, phi, &f[next], before_step, has_one_back_edge && start.is_non_negative());
            range = range.union(ValueRange {
                low: drift.low.max(tested.low),
                high: drift.high.min(tested.high),
                zeros: drift.zeros,
            });
        }
        range.with_zeros(ty, 0)
    }

    /// The range of a value that the loop does not change.
    fn of_invariant(&self, f: &Func, cfg: &Cfg, value: Value) -> Option<ValueRange> {
        let home = f.block_of(value);
        let is_invariant = home != self.block && cfg.dominates(home, self.block) && f[value].op != Op::Undef;
        let constant = f.constant(value).map(|bits| ValueRange::constant(f.ty(value), bits));
        constant.or_else(|| is_invariant.then(|| self.of(f, value)))
    }

    /// What the test that ends `latch` says of `value` where it leads back here.
    fn on_back_edge(&self, f: &Func, cfg: &Cfg, value: Value, latch: Block) -> ValueRange {
        let ty = f.ty(value);
        let full = ValueRange::full(ty);
        let refined = || {
            let branch = f.conditional_branch(latch).filter(|branch| branch.if_true != branch.if_false)?;
            let test = &f[f.resolve(branch.condition)];
            if test.op != Op::ICmp || !ty.is_int() || !self.conditions.is_enabled() {
                return None;
            }
            let cond = if branch.if_true == self.block { test.cond() } else { test.cond().inverse() };
            let (cond, bound) = match [f.resolve(test.args[0]), f.resolve(test.args[1])] {
                [left, right] if left == value => (cond, right),
                [left, right] if right == value => (cond.swapped(), left),
                _ => return None,
            };
            transfer::assuming(cond, ty, full, self.of_invariant(f, cfg, bound)?)
        };
        refined().unwrap_or(full)
    }

    /// What repeating `next` adds to the range of `phi`, which is within `before_step`. An end that does not move is that
    /// of `ValueRange::EMPTY`.
    fn drift(
        &self,
        f: &Func,
        cfg: &Cfg,
        phi: Value,
        next: &Inst,
        before_step: ValueRange,
        starts_non_negative: bool,
    ) -> ValueRange {
        let full = ValueRange::full(f.ty(phi));
        if !matches!(next.op, Op::Add | Op::PtrAdd | Op::Shl) {
            return full;
        }
        let left = f.resolve(next.args[0]);
        let right = f.resolve(next.args[1]);
        if next.op == Op::Shl {
            let grows = left == phi && starts_non_negative && next.has(Flags::NSW);
            return if grows { ValueRange { low: ValueRange::EMPTY.low, ..full } } else { full };
        }
        let step = if left == phi { right } else { left };
        let Some(step) = self.of_invariant(f, cfg, step).filter(|_| left == phi || right == phi) else { return full };
        let never_wraps = |low: i64, high: i64| {
            let sum = |end: i64, step: i64| i128::from(end) + i128::from(step);
            next.op == Op::Add && (next.has(Flags::NSW) || full.contains(sum(low, step.low), sum(high, step.high)))
        };
        let rises = step.low >= 0 && never_wraps(0, before_step.high);
        let falls = step.high <= 0 && never_wraps(before_step.low, 0);
        ValueRange {
            low: if rises { ValueRange::EMPTY.low } else { full.low },
            high: if falls { ValueRange::EMPTY.high } else { full.high },
            zeros: transfer::low_bits(step.trailing_zeros()),
        }
    }

    /// Goes round the loop until the range of `phi` stops growing. One that is still growing at the limit is dropped.
    fn fixed_point(&self, f: &Func, cfg: &Cfg, phi: Value) -> Option<ValueRange> {
        use Op::{AShr, And, LShr, SDiv, SMax, SMin, UDiv, UMax, UMin, URem, Xor};
        let &[first, second] = f.operands(phi) else { return None };
        let from = f.blocks_of(phi);
        let (start, next) = match (self.is_back_edge(cfg, from[0]), self.is_back_edge(cfg, from[1])) {
            (false, true) => (first, second),
            (true, false) => (second, first),
            _ => return None,
        };
        let may_converge =
            matches!(f[next].op, And | URem | LShr | AShr | UDiv | SDiv | Xor | UMin | SMin | UMax | SMax);
        if !f.ty(phi).is_int() || !may_converge {
            return None;
        }
        let mut range = self.of(f, start);
        for _ in 0..f.settings().number(&MAX_ITERATIONS) {
            let grown = range.union(range_given(f, next, phi, range, MOST_DEPTH));
            if grown == range {
                return Some(range);
            }
            // A lower bound that moves jumps to zero at once, which is where a shift or a mask would leave it.
            range = ValueRange { low: if grown.low < range.low { grown.low.min(0) } else { grown.low }, ..grown };
        }
        None
    }
}

/// The range of a value that the walk has yet to reach, if `phi` has `range`.
fn range_given(f: &Func, value: Value, phi: Value, range: ValueRange, depth: u32) -> ValueRange {
    let value = f.resolve(value);
    if value == phi {
        return range;
    }
    let mut inst = f[value].with_flags(Flags::empty());
    match inst.op {
        Op::Const => ValueRange::constant(inst.ty, inst.bits()),
        op if op.is_int_arithmetic() && op.operand_count() == 2 && depth > 0 => {
            let left = range_given(f, inst.args[0], phi, range, depth - 1);
            let right = range_given(f, inst.args[1], phi, range, depth - 1);
            transfer::arithmetic(&mut inst, left, right)
        }
        _ => ValueRange::full(inst.ty),
    }
}
