//! Fixed-point products and quotients, and the carry-less product.

use heddle_components::prelude::*;

use crate::build::Builder;

#[derive(Clone, Copy)]
pub struct FixedPoint {
    divides: bool,
    signed: bool,
    saturates: bool,
}

impl FixedPoint {
    /// `name` lacks `llvm.` and its types.
    pub fn of(name: &str) -> Option<Self> {
        let plain = name.strip_suffix(".sat");
        let (divides, signed) = match plain.unwrap_or(name) {
            "smul.fix" => (false, true),
            "umul.fix" => (false, false),
            "sdiv.fix" => (true, true),
            "udiv.fix" => (true, false),
            _ => return None,
        };
        Some(Self { divides, signed, saturates: plain.is_some() })
    }
}

impl Builder<'_> {
    /// Computes in twice the width. The LangRef leaves the rounding open; this rounds down, as LLVM does.
    pub(super) fn fixed_point(&mut self, kind: FixedPoint, left: Value, right: Value, scale: u64) -> Option<Value> {
        let ty = Some(self.ty(left)).filter(|ty| scale <= ty.bits().into())?;
        let wide = Type::int(ty.bits() * 2).vector(ty.lanes());
        let (extend, shift_down) = if kind.signed { (Op::SExt, Op::AShr) } else { (Op::ZExt, Op::LShr) };
        let left = self.convert(extend, left, wide);
        let right = self.convert(extend, right, wide);
        let mut exact = if kind.divides {
            let dividend = self.binary_imm(Op::Shl, left, scale as i64);
            if kind.signed { self.floored_quotient(dividend, right) } else { self.binary(Op::UDiv, dividend, right) }
        } else {
            let product = self.binary(Op::Mul, left, right);
            self.binary_imm(shift_down, product, scale as i64)
        };
        if kind.saturates && kind.signed {
            let least = self.sign_bit(ty);
            let least = self.convert(Op::SExt, least, wide);
            let greatest = self.binary_imm(Op::Xor, least, -1);
            exact = self.binary(Op::SMax, exact, least);
            exact = self.binary(Op::SMin, exact, greatest);
        } else if kind.saturates {
            let greatest = self.integer(ty, -1);
            let greatest = self.convert(Op::ZExt, greatest, wide);
            exact = self.binary(Op::UMin, exact, greatest);
        }
        Some(self.convert(Op::Trunc, exact, ty))
    }

    fn floored_quotient(&mut self, dividend: Value, divisor: Value) -> Value {
        let quotient = self.binary(Op::SDiv, dividend, divisor);
        let multiple = self.binary(Op::Mul, quotient, divisor);
        let is_inexact = self.icmp(Cond::Ne, multiple, dividend);
        let signs = self.binary(Op::Xor, dividend, divisor);
        let step = self.sign_mask(signs);
        let lowered = self.binary(Op::Add, quotient, step);
        self.select(Flags::empty(), is_inexact, lowered, quotient)
    }

    pub(super) fn carryless_product(&mut self, left: Value, right: Value) -> Value {
        let ty = self.ty(left);
        let mut product = self.zero(ty);
        for bit in 0..ty.bits() {
            let at_top = self.binary_imm(Op::Shl, right, (ty.bits() - 1 - bit).into());
            let mask = self.sign_mask(at_top);
            let shifted = self.binary_imm(Op::Shl, left, bit.into());
            let term = self.binary(Op::And, shifted, mask);
            product = self.binary(Op::Xor, product, term);
        }
        product
    }
}
