//! Identities of integer comparisons and selects.

use heddle_components::prelude::*;

use super::{BOUNDS_CHECKS, Rewrite, Sweep, to};
use crate::analysis::ranges;
use crate::analysis::speculation::is_never_poison;
use crate::scalar::fold;

impl Sweep<'_> {
    fn truth(&mut self, holds: bool) -> Option<Rewrite> {
        to(self.constant(Type::I1, holds.into()))
    }

    fn compare_with(&mut self, cond: Cond, x: Value, bits: u64) -> Option<Rewrite> {
        to(Inst::icmp(cond, x, self.constant(self.f.ty(x), bits)))
    }

    /// `condition` where `same` holds, and otherwise its opposite.
    fn or_opposite(&mut self, condition: Value, same: bool) -> Option<Rewrite> {
        to(self.with(Op::Xor, condition, u64::from(!same)))
    }

    pub(super) fn simplify_comparison(&mut self, inst: &mut Inst) -> Option<Rewrite> {
        let rank = |value: Value| (self.f[value].op == Op::Const, value);
        if rank(inst.args[0]) > rank(inst.args[1]) {
            *inst = Inst::icmp(inst.cond().swapped(), inst.args[1], inst.args[0]);
        }
        let (cond, [x, y, _]) = (inst.cond(), inst.args);
        let (left, right, ty) = (self.f[x], self.f[y], self.f.ty(x));
        if x == y {
            return self.truth(fold::compare(cond, ty, 0, 0));
        }
        if ty.is_ptr() {
            return self.compare_pointers(cond, x, y);
        }
        let decides = self.f.settings().is_on(&BOUNDS_CHECKS);
        let [a, b] = [x, y]
            .map(|value| if decides || self.f[value].op == Op::Const { self.known(value) } else { Facts::any(ty) });
        if let Some(holds) = ranges::decide(cond, ty, a, b).or_else(|| self.known_by_opposite(inst)) {
            self.f.count("gvn.bounds-checks", 1);
            return self.truth(holds);
        }
        if right.op == Op::Const {
            return self.compare_constant(cond, x, right.bits());
        }
        match (left.op, right.op) {
            (Op::ZExt, Op::ZExt) | (Op::SExt, Op::SExt) if self.f.ty(left.args[0]) == self.f.ty(right.args[0]) => {
                to(Inst::icmp(if left.op == Op::ZExt { cond.unsigned() } else { cond }, left.args[0], right.args[0]))
            }
            (_, Op::Add) if right.args[0] == x && right.has(if cond.is_signed() { Flags::NSW } else { Flags::NUW }) => {
                to(Inst::icmp(cond, self.constant(ty, 0), right.args[1]))
            }
            // An index is below its extent, which stands three registers on.
            (Op::Sreg, Op::Sreg)
                if left.aux.abs_diff(right.aux) == 3 && matches!(left.aux.min(right.aux), 0..3 | 6..9) =>
            {
                self.truth(fold::compare(cond, ty, left.aux.into(), right.aux.into()))
            }
            _ => None,
        }
    }

    fn compare_constant(&mut self, cond: Cond, x: Value, c: u64) -> Option<Rewrite> {
        let (ty, inner) = (self.f.ty(x), self.f[x]);
        let [a, b, other] = inner.args;
        if ty == Type::I1 {
            return self.or_opposite(x, fold::compare(cond, ty, 1, c));
        }
        // The ranges decide any test against an end of the type, so these do not wrap.
        match cond {
            Cond::Ule | Cond::Sle => return self.compare_with(cond.inverse().swapped(), x, c.wrapping_add(1)),
            Cond::Uge | Cond::Sge => return self.compare_with(cond.inverse().swapped(), x, c.wrapping_sub(1)),
            Cond::Ult if c == 1 => return self.compare_with(Cond::Eq, x, 0),
            Cond::Ugt if c == 0 => return self.compare_with(Cond::Ne, x, 0),
            _ => {}
        }
        let narrow = || self.f.ty(a);
        match inner.op {
            Op::ZExt if c <= narrow().mask() => self.compare_with(cond.unsigned(), a, c),
            Op::SExt if narrow().signed(c) == ty.signed(c) => self.compare_with(cond, a, c),
            Op::Select => {
                let outcome = |arm| ranges::decide(cond, ty, self.known(arm), Facts::exactly(ty, c));
                // Whether an optional address is there is a test of the condition and of the address.
                let is_cheap = |arm| self.is_truth(arm) || self.f[arm].op == Op::PtrToInt;
                match (outcome(b), outcome(other)) {
                    (Some(if_true), Some(if_false)) if if_true == if_false => self.truth(if_true),
                    (Some(if_true), Some(_)) => self.or_opposite(a, if_true),
                    (None, None) => None,
                    _ if is_cheap(b) || is_cheap(other) => {
                        let limit = self.constant(ty, c);
                        let [if_true, if_false] = [b, other].map(|arm| self.make(Inst::icmp(cond, arm, limit)));
                        to(Inst::new(Op::Select, Type::I1, [a, if_true, if_false]))
                    }
                    _ => None,
                }
            }
            Op::Sub | Op::Xor if cond.is_equality() && c == 0 => to(Inst::icmp(cond, a, b)),
            Op::SRem if cond.is_equality() && c == 0 => {
                let divisor = self.f.constant(b).filter(|divisor| divisor.is_power_of_two())?;
                let rest = self.make_with(Op::And, a, divisor - 1);
                self.compare_with(cond, rest, 0)
            }
            _ => None,
        }
    }

    /// Whether an integer is a condition, widened.
    pub(super) fn is_truth(&self, value: Value) -> bool {
        self.as_unary(value, Op::ZExt).is_some_and(|source| self.f.ty(source) == Type::I1)
    }

    fn compare_pointers(&mut self, cond: Cond, x: Value, y: Value) -> Option<Rewrite> {
        let ((base, offset), (other, other_offset)) = (self.f.split_offset(x), self.f.split_offset(y));
        let inside =
            |pointer: Value| pointer == base || self.f[pointer].has(Flags::INBOUNDS) && self.f[pointer].args[0] == base;
        if base == other && (cond.is_equality() || !cond.is_signed() && inside(x) && inside(y)) {
            let order = |offset: i64| self.f.ty(x).signed(offset as u64) as u64 ^ 1 << 63;
            return self.truth(fold::compare(cond, Type::I64, order(offset), order(other_offset)));
        }
        // Shared and local memory start at 0, but no generic address of an object is null.
        let object = self.f[self.as_unary(base, Op::SpaceCast).unwrap_or(base)];
        let exists = object.op == Op::Alloca
            || object.op == Op::Global && self.f.program.symbols[object.symbol()].linkage != Linkage::ExternWeak;
        if exists && cond.is_equality() && self.f.ty(x) == Type::PTR && self.f.constant(y) == Some(0) && inside(x) {
            return self.truth(cond == Cond::Ne);
        }
        None
    }

    /// What `inner` gives where `condition` is `holds`, if it is a select on that or on its opposite.
    fn arm_under(&self, inner: &Inst, condition: Value, holds: bool) -> Option<Value> {
        if inner.op != Op::Select {
            return None;
        }
        let (own, test) = (&self.f[inner.args[0]], &self.f[condition]);
        let is_opposite =
            own.op == Op::ICmp && test.op == Op::ICmp && own.args == test.args && own.cond() == test.cond().inverse();
        (inner.args[0] == condition || is_opposite).then(|| inner.args[if holds != is_opposite { 1 } else { 2 }])
    }

    /// Whether a select on `test` may give `arm` where it gave `undef`. Poison is worse than `undef`, so the arm must be
    /// poison only where the test, and with it the whole select, is.
    fn may_replace_undef(&self, arm: Value, test: &Inst) -> bool {
        let is_tested = test.op == Op::ICmp && test.args[..2].contains(&arm);
        is_tested || self.f[arm].op == Op::Undef || is_never_poison(&self.f, arm)
    }

    pub(super) fn simplify_select(&mut self, inst: &Inst) -> Option<Rewrite> {
        let (ty, [condition, x, y]) = (inst.ty, inst.args);
        let (test, if_true, if_false) = (self.f[condition], self.f[x], self.f[y]);
        let select = |condition, x, y| to(Inst { args: [condition, x, y], ..*inst });
        match () {
            _ if matches!(test.op, Op::Const | Op::Undef) => return to(if test.bits() != 0 { x } else { y }),
            _ if x == y => return to(x),
            _ if if_false.op == Op::Undef && self.may_replace_undef(x, &test) => return to(x),
            _ if if_true.op == Op::Undef && self.may_replace_undef(y, &test) => return to(y),
            _ if self.as_with(condition, Op::Xor).is_some() => return select(test.args[0], y, x),
            _ if let Some(arm) = self.arm_under(&if_true, condition, true) => return select(condition, arm, y),
            _ if let Some(arm) = self.arm_under(&if_false, condition, false) => return select(condition, x, arm),
            _ if !ty.is_int() => return None,
            _ if self.is_truth(x) && self.is_truth(y) => {
                let args = [condition, if_true.args[0], if_false.args[0]];
                return to(Inst::new(Op::ZExt, ty, [self.make(Inst::new(Op::Select, Type::I1, args))]));
            }
            _ => {}
        }
        match (self.f.constant(x), self.f.constant(y)) {
            (Some(1), _) if ty == Type::I1 => return to(Inst::new(Op::Or, ty, [condition, y])),
            (_, Some(0)) if ty == Type::I1 => return to(Inst::new(Op::And, ty, [condition, x])),
            (Some(_), _) if ty == Type::I1 => {
                return to(Inst::new(Op::And, ty, [self.make_with(Op::Xor, condition, 1), y]));
            }
            (_, Some(_)) if ty == Type::I1 => {
                return to(Inst::new(Op::Or, ty, [self.make_with(Op::Xor, condition, 1), x]));
            }
            (Some(1), Some(0)) => return to(Inst::new(Op::ZExt, ty, [condition])),
            _ => {}
        }
        if test.op != Op::ICmp {
            return None;
        }
        // The first step of a lexicographic order: a strict test of two values says that they differ.
        let (differing, equal) = if test.cond() == Cond::Ne { (x, y) } else { (y, x) };
        if let strict = self.f[differing]
            && test.cond().is_equality()
            && strict.op == Op::ICmp
            && strict.args == test.args
            && matches!(strict.cond().unsigned(), Cond::Ult | Cond::Ugt)
        {
            let same = self.make(test.with_aux(Cond::Eq as u8));
            return to(Inst::new(Op::Or, ty, [differing, self.binary(Op::And, same, equal)]));
        }
        // Seen as `tested cond limit ? tested : other`.
        let [left, right, _] = test.args;
        let (cond, limit, tested, other) = match () {
            _ if left == x => (test.cond(), right, x, y),
            _ if left == y => (test.cond().inverse(), right, y, x),
            _ => return None,
        };
        let is_below = matches!(cond.unsigned(), Cond::Ult | Cond::Ule);
        // A strict test against one past the other arm, or a loose one against one short of it, is the same choice.
        let step = if matches!(cond.unsigned(), Cond::Ult | Cond::Uge) { u64::MAX } else { 1 };
        let next_to_limit = self.f.constant(limit).map(|bits| bits.wrapping_add(step) & ty.mask());
        let is_next = !cond.is_equality() && next_to_limit.is_some() && next_to_limit == self.f.constant(other);
        if limit == other || is_next {
            let op = match (cond, cond.is_signed(), is_below) {
                (Cond::Eq, ..) => return to(other),
                (Cond::Ne, ..) => return to(tested),
                (_, true, true) => Op::SMin,
                (_, true, false) => Op::SMax,
                (_, false, true) => Op::UMin,
                (_, false, false) => Op::UMax,
            };
            return to(Inst::new(op, ty, [tested, other]));
        }
        let negated = self.f[other];
        let is_negation =
            negated.op == Op::Sub && negated.args[1] == tested && self.f.constant(negated.args[0]) == Some(0);
        let from_zero =
            matches!((cond, self.f.signed_constant(limit)), (Cond::Sgt, Some(0 | -1)) | (Cond::Sge, Some(0 | 1)));
        (is_negation && from_zero).then(|| Inst::new(Op::Abs, ty, [tested]).into())
    }
}
