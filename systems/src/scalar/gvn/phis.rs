//! Phis that are trivial or equal, and the ranges of the others.

use heddle_components::prelude::*;

use super::{RANGE_ITERATIONS, Scratch, Sweep};
use crate::analysis::ranges;
use crate::analysis::speculation::is_never_poison;

/// The longest chain of operations round a loop whose range is followed.
const REACH: u32 = 3;

impl Sweep<'_> {
    pub(super) fn visit_phi(&mut self, phi: Value) {
        let (cfg, block) = (self.cfg, self.block);
        let is_ahead = |from: Block| cfg.position(from) >= cfg.position(block);
        if cfg.epoch != self.f.state.cfg_epoch {
            let Scratch { conditions, .. } = &*self.scratch;
            self.f.retain_entries(phi, |_, from| is_ahead(from) || conditions.takes_edge(from, block));
        }
        self.number_operands(phi);
        let (mut only, mut varies, mut undefined, mut is_open) = (Value::NONE, false, false, false);
        for (&operand, &from) in self.f.operands(phi).iter().zip(self.f.blocks_of(phi)) {
            is_open |= is_ahead(from);
            if self.f[operand].op == Op::Undef {
                undefined = true;
            } else if operand != phi {
                varies |= only.is_some() && only != operand;
                only = operand;
            }
        }
        let ty = self.f.ty(phi);
        if only.is_none() {
            let nothing = self.undefined(ty);
            return self.replace(phi, nothing);
        }
        // Poison is worse than `undef`, so it cannot take its place.
        let is_trivial = !varies && (!undefined || is_never_poison(&self.f, only));
        if is_trivial && (!undefined && !is_open || self.f.block_of(only) != block && self.is_available(only)) {
            return self.replace(phi, only);
        }
        let inst = self.f[phi];
        let probe = self.scratch.expressions.find(&self.f, &inst);
        if self.f.block_of(probe.leader) == block {
            return self.replace(phi, probe.leader);
        }
        self.scratch.expressions.lead(probe, phi);
        if is_open {
            self.scratch.open_phis.push(phi);
        }
        if ty.is_int() || ty.is_ptr() {
            self.facts[phi] =
                is_open.then(|| self.settled_range(phi)).flatten().unwrap_or_else(|| self.facts_of_phi(phi));
        }
    }

    /// Round a loop, only a variable that moves by a fixed step keeps anything of what it started with.
    fn facts_of_phi(&self, phi: Value) -> Facts {
        let ty = self.f.ty(phi);
        let any = Facts::any(ty);
        let (mut start, mut reach): (Option<Facts>, Facts) =
            (None, Facts { low: i64::MAX, high: i64::MIN, zeros: u64::MAX });
        for (&operand, &from) in self.f.operands(phi).iter().zip(self.f.blocks_of(phi)) {
            if self.cfg.position(from) < self.cfg.position(self.block) || self.f[operand].op.is_floating() {
                start = Some(start.map_or(self.known(operand), |facts| facts.either(self.known(operand))));
                continue;
            }
            let Inst { op, flags, args: [left, right, _], .. } = self.f[operand];
            if !matches!(op, Op::Add | Op::PtrAdd) {
                return any;
            }
            let (left, right) = (self.f.resolve(left), self.f.resolve(right));
            let step = if left == phi { right } else { left };
            if (left != phi && right != phi) || self.f.block_of(step) == self.block || !self.is_available(step) {
                return any;
            }
            let step =
                self.f.constant(step).map_or_else(|| self.known(step), |bits| Facts::exactly(self.f.ty(step), bits));
            let is_monotonic = op == Op::Add && flags.contains(Flags::NSW);
            reach = reach.either(Facts {
                low: if is_monotonic && step.low >= 0 { i64::MAX } else { any.low },
                high: if is_monotonic && step.high <= 0 { i64::MIN } else { any.high },
                zeros: ranges::low_bits(step.trailing_zeros()),
            });
        }
        start.map_or(any, |start| start.either(reach).with_zeros(ty, 0))
    }

    /// Goes round the loop until the range of `phi` stops growing. One that is still growing at the limit is dropped.
    fn settled_range(&self, phi: Value) -> Option<Facts> {
        let (&[first, second], &[one, other]) = (self.f.operands(phi), self.f.blocks_of(phi)) else { return None };
        let is_behind = |from| self.cfg.position(from) < self.cfg.position(self.block);
        let (start, next) =
            if is_behind(one) { (first, second) } else { is_behind(other).then_some((second, first))? };
        if !self.f.ty(phi).is_int()
            || !matches!(
                self.f[next].op,
                Op::And
                    | Op::URem
                    | Op::LShr
                    | Op::AShr
                    | Op::UDiv
                    | Op::SDiv
                    | Op::Xor
                    | Op::UMin
                    | Op::SMin
                    | Op::UMax
                    | Op::SMax
            )
        {
            return None;
        }
        let mut facts = self.known(start);
        for _ in 0..self.f.settings().number(&RANGE_ITERATIONS) {
            let grown = facts.either(self.range_given(next, phi, facts, REACH));
            if grown == facts {
                return Some(facts);
            }
            // A bound that moves jumps to zero at once, which is where a shift or a mask would leave it.
            facts = Facts { low: if grown.low < facts.low { grown.low.min(0) } else { grown.low }, ..grown };
        }
        None
    }

    /// The range of a value that the sweep has yet to reach, if `phi` has `facts`.
    fn range_given(&self, value: Value, phi: Value, facts: Facts, depth: u32) -> Facts {
        let value = self.f.resolve(value);
        let mut inst = self.f[value].with_flags(Flags::empty());
        match inst.op {
            _ if value == phi => facts,
            Op::Const => Facts::exactly(inst.ty, inst.bits()),
            op if op.is_int_arithmetic() && op.operand_count() == 2 && depth > 0 => {
                let [left, right] = [0, 1].map(|at| self.range_given(inst.args[at], phi, facts, depth - 1));
                ranges::arithmetic(&mut inst, left, right)
            }
            _ => Facts::any(inst.ty),
        }
    }
}
