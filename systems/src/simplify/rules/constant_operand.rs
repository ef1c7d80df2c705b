//! Integer operations `x op c`, whose right operand is a constant.

use heddle_components::prelude::Op::{
    AShr, Add, And, Const, FCmp, ICmp, LShr, Mul, MulHiS, MulHiU, Or, SDiv, SMax, SMin, SRem, Select, Shl, Sub, UDiv,
    UMax, UMin, URem, Xor,
};
use heddle_components::prelude::*;

use super::{Rewrite, Simplifier, fold};
use crate::analysis::ranges::transfer::low_bits;

impl Simplifier<'_> {
    pub(super) fn with_constant_operand(&mut self, inst: &Inst, c: u64) -> Option<Rewrite> {
        if let rewrite @ Some(_) = self.with_special_constant(inst, c) {
            return rewrite;
        }
        let inner = self.f[inst.args[0]];
        match inner.op {
            // !(a < b) = a >= b
            ICmp if inst.op == Xor => rule!("not-of-icmp", inner.with_aux(inner.cond().inverse() as u8)),
            FCmp if inst.op == Xor => rule!("not-of-fcmp", inner.with_aux(inner.float_cond().inverse() as u8)),
            Select => self.on_each_arm(inst, &inner, c),
            Or if let rewrite @ Some(_) = self.field_of_or(inst, &inner, c) => rewrite,
            op if op.is_int_arithmetic() && op.operand_count() == 2 => self.after_another(inst, &inner, c),
            _ => None,
        }
    }

    /// The rules that need not look at how `x` was computed.
    #[inline]
    fn with_special_constant(&mut self, inst: &Inst, c: u64) -> Option<Rewrite> {
        let Inst { op, ty, args: [x, constant, _], .. } = *inst;
        let ones = ty.mask();
        let log = u64::from(c.trailing_zeros());
        let is_positive_power = c.is_power_of_two() && ty.signed(c) > 0;
        match op {
            Add | Sub | Or | Xor | Shl | LShr | AShr if c == 0 => rule!("identity-zero", x),
            Mul | UDiv | SDiv if c == 1 && (op != SDiv || ty != Type::I1) => rule!("identity-one", x),
            Mul | And | MulHiU | MulHiS if c == 0 => rule!("absorb-zero", constant),
            Or if c == ones => rule!("absorb-ones", constant),
            // x & c = x, where c has every bit that x can have
            And if !self.range(x).zeros & !c & ones == 0 => rule!("needless-mask", x),
            // This is poison.
            Shl | LShr | AShr if c >= ty.bits().into() => rule!("shift-too-far", self.constant(ty, 0)),
            // x - c = x + -c
            Sub => {
                let negation_wraps = c == c.wrapping_neg() & ones;
                let flags = if negation_wraps { Flags::empty() } else { inst.flags & Flags::NSW };
                rule!("sub-constant", self.inst_with(Add, x, c.wrapping_neg()).with_flags(flags))
            }
            // x * -1 = 0 - x
            Mul | SDiv if c == ones => rule!("times-minus-one", Inst::new(Sub, ty, [self.constant(ty, 0), x])),
            Mul if is_positive_power => rule!("mul-power-of-two", self.inst_with(Shl, x, log).with_flags(inst.flags)),
            MulHiU if c.is_power_of_two() && c > 1 => {
                rule!("mulhi-power-of-two", self.inst_with(LShr, x, u64::from(ty.bits()) - log))
            }
            UDiv if c.is_power_of_two() => rule!("udiv-power-of-two", self.inst_with(LShr, x, log)),
            URem if c.is_power_of_two() => rule!("urem-power-of-two", self.inst_with(And, x, c - 1)),
            SRem if ty.signed(c).unsigned_abs() == 1 => rule!("srem-one", self.constant(ty, 0)),
            SDiv if is_positive_power && self.divides_exactly(inst, log) => {
                rule!("sdiv-exact", self.inst_with(AShr, x, log))
            }
            SRem if is_positive_power && self.divides_exactly(inst, log) => rule!("srem-exact", self.constant(ty, 0)),
            _ => None,
        }
    }

    fn divides_exactly(&self, division: &Inst, log: u64) -> bool {
        division.has(Flags::EXACT) || u64::from(self.range(division.args[0]).trailing_zeros()) >= log
    }

    /// (condition ? a : b) op c = condition ? a op c : b op c, where both fold
    fn on_each_arm(&mut self, inst: &Inst, select: &Inst, c: u64) -> Option<Rewrite> {
        let Inst { op, ty, .. } = *inst;
        let [condition, a, b] = select.args;
        let masks_away = |arm| self.is_widened_boolean(arm) || self.f[arm].op == Const;
        if op == And && masks_away(a) && masks_away(b) {
            let args = [condition, self.binary_with(And, a, c), self.binary_with(And, b, c)];
            return rule!("mask-each-arm", Inst::new(Select, ty, args));
        }
        let if_true = fold::integer(op, ty, [self.f.constant(a)?, c, 0])?;
        let if_false = fold::integer(op, ty, [self.f.constant(b)?, c, 0])?;
        rule!(
            "fold-each-arm",
            Inst::new(Select, ty, [condition, self.constant(ty, if_true), self.constant(ty, if_false)])
        )
    }

    /// (a | b) & c = b & c, where a has none of those bits. It takes a field back out of a word that was put together.
    fn field_of_or(&self, inst: &Inst, or: &Inst, c: u64) -> Option<Rewrite> {
        let wanted = match inst.op {
            And => c,
            LShr => inst.ty.mask() << c & inst.ty.mask(),
            _ => return None,
        };
        let [a, b, _] = or.args;
        let has_none = |side| wanted & !self.range(side).zeros == 0;
        let kept = if has_none(a) {
            b
        } else if has_none(b) {
            a
        } else {
            return None;
        };
        rule!("field-of-or", Inst::new(inst.op, inst.ty, [kept, inst.args[1]]))
    }

    /// `(a inner d) op c`
    fn after_another(&mut self, inst: &Inst, inner: &Inst, c: u64) -> Option<Rewrite> {
        let Inst { op, ty, .. } = *inst;
        let [a, b, _] = inner.args;
        // (k - b) + c = (k + c) - b
        if op == Add
            && inner.op == Sub
            && self.f[b].op != Const
            && let Some(k) = self.f.constant(a)
        {
            return rule!("add-to-minuend", Inst::new(Sub, ty, [self.constant(ty, k.wrapping_add(c)), b]));
        }
        // (x + d + b) >> c = (x + b + d) >> c, so that the next rule can take d out
        if op == LShr
            && inner.op == Add
            && let Some(regrouped) = self.with_constant_last(inner, c)
        {
            return rule!("shift-of-regrouped-sum", Inst::new(LShr, ty, [regrouped, inst.args[1]]));
        }
        // (x + d + y) & c = (x + y) & c, where d has only higher bits
        if op == And && inner.op == Add {
            for (offset, y) in [(a, b), (b, a)] {
                if let Some((x, d)) = self.f.as_binary_with(offset, Add)
                    && low_bits(64 - c.leading_zeros()) & d == 0
                {
                    let sum = self.binary(Add, x, y);
                    return rule!("mask-of-longer-sum", self.inst_with(And, sum, c));
                }
            }
        }
        let d = self.f.constant(b)?;
        let bits = u64::from(ty.bits());
        let ones = ty.mask();
        let no_wrap = inst.flags & inner.flags & (Flags::NSW | Flags::NUW);
        match (op, inner.op) {
            // (a + d) + c = a + (d + c)
            (Add, Add) | (Mul, Mul) => rule!("reassociate-arithmetic", self.reassociate(op, a, d, c, no_wrap)),
            // (a << d) * c = a * (c << d)
            (Mul, Shl) if d < bits - 1 => rule!("mul-of-shl", self.reassociate(Mul, a, 1 << d, c, no_wrap)),
            // (a * d) << c = a * (d << c)
            (Shl, Mul) if c < bits - 1 => rule!("shl-of-mul", self.reassociate(Mul, a, d, 1 << c, no_wrap)),
            // (a & d) & c = a & (d & c)
            (And, And) | (Or, Or) | (Xor, Xor) | (SMin, SMin) | (SMax, SMax) | (UMin, UMin) | (UMax, UMax) => {
                rule!("reassociate-logic", self.inst_with(op, a, fold::integer(op, ty, [c, d, 0])?))
            }
            // (a << d) << c = a << (d + c)
            (Shl, Shl) if d < bits - c => rule!("shl-twice", self.inst_with(Shl, a, c + d).with_flags(no_wrap)),
            (LShr, LShr) if d < bits - c => rule!("lshr-twice", self.inst_with(LShr, a, c + d)),
            (AShr, AShr) => rule!("ashr-twice", self.inst_with(AShr, a, c.saturating_add(d).min(bits - 1))),
            // (a << c) >> c = a & low bits
            (LShr, Shl) if c == d => rule!("shift-up-and-down", self.inst_with(And, a, ones >> c)),
            // (a >> c) << c = a & high bits
            (Shl, LShr | AShr) if c == d => rule!("shift-down-and-up", self.inst_with(And, a, ones << c)),
            // (a << d) >> c = a shifted by the difference, where no bit was lost
            (LShr | AShr, Shl) if inner.has(if op == LShr { Flags::NUW } else { Flags::NSW }) => {
                let shift = if c > d {
                    self.inst_with(op, a, c - d)
                } else {
                    self.inst_with(Shl, a, d - c).with_flags(inner.flags)
                };
                rule!("shift-back-exactly", shift)
            }
            // (a + d) >> c = (a >> c) + (d >> c), where the bits that are shifted out carry nothing
            (LShr | AShr, Add) if self.shifts_each_term(op, inner, d, c) => {
                let shifted = self.binary_with(op, a, c);
                let sum = self.inst_with(Add, shifted, fold::integer(op, ty, [d, c, 0])?);
                rule!("shift-of-sum", sum.with_flags(if op == LShr { Flags::NUW } else { Flags::NSW }))
            }
            // (a / d) / c = a / (d * c)
            (UDiv, UDiv) => {
                rule!("udiv-twice", self.inst_with(UDiv, a, c.checked_mul(d).filter(|&product| product <= ones)?))
            }
            // (a * d) / c = a * (d / c)
            (UDiv, Mul) if inner.has(Flags::NUW) && c != 0 && d % c == 0 => {
                rule!("udiv-of-multiple", self.inst_with(Mul, a, d / c).with_flags(Flags::NUW))
            }
            // (a + d) & c = a & c, where d has only higher bits
            (And, Add) if low_bits(64 - c.leading_zeros()) & d == 0 => rule!("mask-of-sum", self.inst_with(And, a, c)),
            _ => None,
        }
    }

    /// `(x + d) + y` as `(x + y) + d`, where nothing wraps and a shift by `count` can then take each term.
    fn with_constant_last(&mut self, sum: &Inst, count: u64) -> Option<Value> {
        let [left, right, _] = sum.args;
        let (offset, y) = if self.f.as_binary_with(left, Add).is_some() { (left, right) } else { (right, left) };
        let (x, d) = self.f.as_binary_with(offset, Add)?;
        let lost = low_bits(count as u32);
        let most_lost = |value: Value| u128::from(!self.range(value).zeros & lost);
        let carries = d & lost != 0 && most_lost(x) + most_lost(y) + u128::from(d & lost) > lost.into();
        if carries || self.f[y].op == Const || !sum.has(Flags::NUW) || !self.f[offset].has(Flags::NUW) {
            return None;
        }
        let variable = self.build(Inst::new(Add, sum.ty, [x, y]).with_flags(Flags::NUW));
        let regrouped = self.inst_with(Add, variable, d).with_flags(Flags::NUW);
        Some(self.build(regrouped))
    }

    fn shifts_each_term(&self, shift: Op, sum: &Inst, addend: u64, count: u64) -> bool {
        let lost = low_bits(count as u32);
        let most_lost = !self.range(sum.args[0]).zeros & lost;
        sum.has(if shift == LShr { Flags::NUW } else { Flags::NSW }) && most_lost + (addend & lost) <= lost
    }

    /// `(x op first) op second` as one `Add` or `Mul`, with the flags that still hold.
    fn reassociate(&mut self, op: Op, x: Value, first: u64, second: u64, mut flags: Flags) -> Inst {
        let ty = self.f.ty(x);
        let exactly = |a: i128, b: i128| if op == Add { Some(a + b) } else { a.checked_mul(b) };
        let wrapped = fold::integer(op, ty, [first, second, 0]).unwrap_or_default();
        if exactly(ty.signed(first).into(), ty.signed(second).into()) != Some(ty.signed(wrapped).into()) {
            flags.remove(Flags::NSW);
        }
        if exactly(first.into(), second.into()) != Some(wrapped.into()) {
            flags.remove(Flags::NUW);
        }
        self.inst_with(op, x, wrapped).with_flags(flags)
    }
}
