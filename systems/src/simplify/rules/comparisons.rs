//! Comparisons of integers and pointers.

use heddle_components::prelude::*;

use super::{Rewrite, Simplifier, fold};
use crate::analysis::ranges::transfer;

pub static BOUNDS_CHECKS: PassOption =
    PassOption::switch("gvn.eliminate-bounds-checks", true, "Decide comparisons by ranges");

impl Simplifier<'_> {
    pub(super) fn rewrite_comparison(&mut self, inst: &mut Inst) -> Option<Rewrite> {
        let rank = |value: Value| (self.f[value].op == Op::Const, value);
        if rank(inst.args[0]) > rank(inst.args[1]) {
            *inst = Inst::icmp(inst.cond().swapped(), inst.args[1], inst.args[0]);
        }
        let cond = inst.cond();
        let [x, y, _] = inst.args;
        let left = self.f[x];
        let right = self.f[y];
        let ty = left.ty;
        if x == y {
            return rule!("compare-with-itself", self.boolean(fold::compare(cond, ty, 0, 0)));
        }
        if ty.is_ptr() {
            return self.compare_pointers(cond, x, y);
        }
        if let Some(holds) = self.decide_by_ranges(cond, x, y).or_else(|| self.decide_by_opposite(inst)) {
            self.f.count("gvn.bounds-checks", 1);
            return rule!("compare-known", self.boolean(holds));
        }
        if right.op == Op::Const {
            return self.compare_with_constant(cond, x, right.bits());
        }
        let no_wrap = if cond.is_signed() { Flags::NSW } else { Flags::NUW };
        match (left.op, right.op) {
            // ext a < ext b = a < b
            (Op::ZExt, Op::ZExt) | (Op::SExt, Op::SExt) if self.f.ty(left.args[0]) == self.f.ty(right.args[0]) => {
                let cond = if left.op == Op::ZExt { cond.unsigned() } else { cond };
                rule!("compare-extensions", Inst::icmp(cond, left.args[0], right.args[0]))
            }
            // ext a < y = a < trunc y, where both fit 32 bits
            (Op::ZExt | Op::SExt, _) | (_, Op::ZExt | Op::SExt)
                if ty == Type::I64 && self.fits_signed(x, Type::I32) && self.fits_signed(y, Type::I32) =>
            {
                let x = self.resize(Op::ZExt, x, Type::I32);
                rule!("compare-in-32-bits", Inst::icmp(cond, x, self.resize(Op::ZExt, y, Type::I32)))
            }
            // x < x + b = 0 < b
            (_, Op::Add) if right.args[0] == x && right.has(no_wrap) => {
                rule!("compare-with-own-sum", Inst::icmp(cond, self.constant(ty, 0), right.args[1]))
            }
            // tid.x < ntid.x
            (Op::Sreg, Op::Sreg)
                if left.sreg().extent() == Some(right.sreg()) || right.sreg().extent() == Some(left.sreg()) =>
            {
                let (left, right) = if left.sreg().extent().is_some() { (0, 1) } else { (1, 0) };
                rule!("index-below-extent", self.boolean(fold::compare(cond, ty, left, right)))
            }
            _ => None,
        }
    }

    pub(super) fn boolean(&mut self, holds: bool) -> Value {
        self.constant(Type::I1, holds.into())
    }

    fn icmp_with(&mut self, cond: Cond, x: Value, bits: u64) -> Inst {
        Inst::icmp(cond, x, self.constant(self.f.ty(x), bits))
    }

    fn negated_unless(&mut self, same: bool, condition: Value) -> Inst {
        self.inst_with(Op::Xor, condition, u64::from(!same))
    }

    fn decide_by_ranges(&self, cond: Cond, x: Value, y: Value) -> Option<bool> {
        let ty = self.f.ty(x);
        let uses_ranges = self.f.settings().is_on(&BOUNDS_CHECKS);
        let range =
            |value| if uses_ranges || self.f[value].op == Op::Const { self.range(value) } else { ValueRange::full(ty) };
        transfer::decide(cond, ty, range(x), range(y))
    }

    /// The outcome of a comparison whose opposite a condition has fixed.
    pub(super) fn decide_by_opposite(&self, inst: &Inst) -> Option<bool> {
        if !self.ranges.has_fixed_booleans() {
            return None;
        }
        let opposite = self.expressions.find(&self.f, &inst.with_aux(inst.cond().inverse() as u8)).leader;
        Some(self.ranges.fixed_value(opposite)? == 0)
    }

    /// The ranges have decided any test against an end of the type, so `c + 1` and `c - 1` do not wrap here.
    fn compare_with_constant(&mut self, cond: Cond, x: Value, c: u64) -> Option<Rewrite> {
        let inner = self.f[x];
        let ty = inner.ty;
        let [a, b, _] = inner.args;
        let is_zero_test = cond.is_equality() && c == 0;
        match (cond, inner.op) {
            // x == true = x, and so on
            _ if ty == Type::I1 => rule!("compare-boolean", self.negated_unless(fold::compare(cond, ty, 1, c), x)),
            // x <= c = x < c + 1
            (Cond::Ule | Cond::Sle, _) => rule!("strict-less", self.icmp_with(cond.strict(), x, c.wrapping_add(1))),
            // x >= c = x > c - 1
            (Cond::Uge | Cond::Sge, _) => rule!("strict-greater", self.icmp_with(cond.strict(), x, c.wrapping_sub(1))),
            (Cond::Ult, _) if c == 1 => rule!("below-one", self.icmp_with(Cond::Eq, x, 0)),
            (Cond::Ugt, _) if c == 0 => rule!("above-zero", self.icmp_with(Cond::Ne, x, 0)),
            // zext a < c = a < c
            (_, Op::ZExt) if c <= self.f.ty(a).mask() => rule!("compare-zext", self.icmp_with(cond.unsigned(), a, c)),
            // sext a < c = a < c
            (_, Op::SExt) if self.f.ty(a).signed(c) == ty.signed(c) => {
                rule!("compare-sext", self.icmp_with(cond, a, c))
            }
            (_, Op::Select) => self.compare_select(cond, &inner, c),
            // a - b == 0 = a == b
            (_, Op::Sub | Op::Xor) if is_zero_test => rule!("difference-is-zero", Inst::icmp(cond, a, b)),
            // a % 8 == 0 = (a & 7) == 0
            (_, Op::SRem) if is_zero_test => {
                let divisor = self.f.constant(b).filter(|divisor| divisor.is_power_of_two())?;
                let low_bits = self.binary_with(Op::And, a, divisor - 1);
                rule!("is-multiple", self.icmp_with(cond, low_bits, 0))
            }
            _ => None,
        }
    }

    /// `(condition ? if_true : if_false) cond c`
    fn compare_select(&mut self, cond: Cond, select: &Inst, c: u64) -> Option<Rewrite> {
        let ty = select.ty;
        let [condition, if_true, if_false] = select.args;
        let outcome = |arm| transfer::decide(cond, ty, self.range(arm), ValueRange::constant(ty, c));
        // Whether an optional address is there is a test of the condition and of the address.
        let is_cheap = |arm| self.is_widened_boolean(arm) || self.f[arm].op == Op::PtrToInt;
        match (outcome(if_true), outcome(if_false)) {
            (Some(first), Some(second)) if first == second => rule!("compare-arms-alike", self.boolean(first)),
            (Some(first), Some(_)) => rule!("compare-arms-apart", self.negated_unless(first, condition)),
            (Some(_), None) | (None, Some(_)) if is_cheap(if_true) || is_cheap(if_false) => {
                let limit = self.constant(ty, c);
                let if_true = self.build(Inst::icmp(cond, if_true, limit));
                let if_false = self.build(Inst::icmp(cond, if_false, limit));
                rule!("compare-each-arm", Inst::new(Op::Select, Type::I1, [condition, if_true, if_false]))
            }
            _ => None,
        }
    }

    fn compare_pointers(&mut self, cond: Cond, x: Value, y: Value) -> Option<Rewrite> {
        let ty = self.f.ty(x);
        let (base, offset) = self.f.split_offset(x);
        let (other_base, other_offset) = self.f.split_offset(y);
        let is_inside =
            |pointer: Value| pointer == base || self.f[pointer].has(Flags::INBOUNDS) && self.f[pointer].args[0] == base;

        // p + 4 < p + 8
        if base == other_base && (cond.is_equality() || !cond.is_signed() && is_inside(x) && is_inside(y)) {
            let as_address = |offset: i64| ty.signed(offset as u64) as u64 ^ 1 << 63;
            let holds = fold::compare(cond, Type::I64, as_address(offset), as_address(other_offset));
            return rule!("compare-offsets", self.boolean(holds));
        }

        // &object != null. Shared and local memory start at 0, so this holds only of a generic address.
        let object = self.f[self.f.as_unary(base, Op::SpaceCast).unwrap_or(base)];
        let exists = match object.op {
            Op::Alloca => true,
            Op::Global => self.f.program.symbols[object.symbol()].linkage != Linkage::ExternWeak,
            _ => false,
        };
        if exists && cond.is_equality() && ty == Type::PTR && self.f.constant(y) == Some(0) && is_inside(x) {
            return rule!("object-is-not-null", self.boolean(cond == Cond::Ne));
        }
        None
    }
}
