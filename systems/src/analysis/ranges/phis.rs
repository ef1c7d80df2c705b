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

    /// Round a loop, only a variable that moves by a fixed step keeps anything of what it started with.
    fn union_of_operands(&self, f: &Func, cfg: &Cfg, phi: Value) -> ValueRange {
        let ty = f.ty(phi);
        let mut start: Option<ValueRange> = None;
        let mut drift = ValueRange::EMPTY;
        for (operand, from) in f.entries_of(phi) {
            if !self.is_back_edge(cfg, from) || f[operand].op.is_floating() {
                let range = self.of(f, operand);
                start = Some(start.map_or(range, |so_far| so_far.union(range)));
                continue;
            }
            match self.drift(f, cfg, phi, &f[operand]) {
                Some(range) => drift = drift.union(range),
                None => return ValueRange::full(ty),
            }
        }
        start.map_or(ValueRange::full(ty), |start| start.union(drift).with_zeros(ty, 0))
    }

    /// What repeating `next` adds to the range of `phi`, if `next` is `phi` plus an invariant step.
    fn drift(&self, f: &Func, cfg: &Cfg, phi: Value, next: &Inst) -> Option<ValueRange> {
        if !matches!(next.op, Op::Add | Op::PtrAdd) {
            return None;
        }
        let left = f.resolve(next.args[0]);
        let right = f.resolve(next.args[1]);
        let step = if left == phi { right } else { left };
        let is_invariant = f.block_of(step) != self.block && cfg.dominates(f.block_of(step), self.block);
        if left != phi && right != phi || !is_invariant {
            return None;
        }
        let step = f.constant(step).map_or_else(|| self.of(f, step), |bits| ValueRange::constant(f.ty(step), bits));
        let is_monotonic = next.op == Op::Add && next.has(Flags::NSW);
        let full = ValueRange::full(f.ty(phi));
        Some(ValueRange {
            low: if is_monotonic && step.low >= 0 { ValueRange::EMPTY.low } else { full.low },
            high: if is_monotonic && step.high <= 0 { ValueRange::EMPTY.high } else { full.high },
            zeros: transfer::low_bits(step.trailing_zeros()),
        })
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
