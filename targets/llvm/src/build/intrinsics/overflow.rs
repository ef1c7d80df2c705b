//! Integer arithmetic that reports overflow, or saturates.

use heddle_components::prelude::*;

use crate::build::Builder;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Signedness {
    Signed,
    Unsigned,
}

impl Builder<'_> {
    /// The wrapped result, and whether it differs from the true one.
    pub(super) fn with_overflow(
        &mut self,
        op: Op,
        signedness: Signedness,
        left: Value,
        right: Value,
    ) -> (Value, Value) {
        let signed = signedness == Signedness::Signed;
        let ty = self.ty(left);
        let result = self.binary(op, left, right);
        let overflowed = match (op, signed) {
            (Op::Add, false) => self.icmp(Cond::Ult, result, left),
            (Op::Sub, false) => self.icmp(Cond::Ult, left, right),
            (Op::Add | Op::Sub, true) => {
                let fell = self.icmp(Cond::Slt, result, left);
                let should_fall = self.icmp_imm(if op == Op::Add { Cond::Slt } else { Cond::Sgt }, right, 0);
                self.binary(Op::Xor, fell, should_fall)
            }
            (Op::Shl, _) => {
                let back = self.binary(if signed { Op::AShr } else { Op::LShr }, result, right);
                self.icmp(Cond::Ne, back, left)
            }
            _ if matches!(ty, Type::I32 | Type::I64) => {
                let high = self.binary(if signed { Op::MulHiS } else { Op::MulHiU }, left, right);
                let expected = if signed { self.sign_mask(result) } else { self.zero(ty) };
                self.icmp(Cond::Ne, high, expected)
            }
            _ => {
                let extend = if signed { Op::SExt } else { Op::ZExt };
                let wide = Type::int(ty.bits() * 2);
                let [left, right, wrapped] =
                    [left, right, result].map(|value| self.convert(extend, value, wide.vector(ty.lanes())));
                let exact = self.binary(Op::Mul, left, right);
                self.icmp(Cond::Ne, exact, wrapped)
            }
        };
        (result, overflowed)
    }

    pub(super) fn saturate(&mut self, op: Op, signedness: Signedness, left: Value, right: Value) -> Value {
        let signed = signedness == Signedness::Signed;
        let ty = self.ty(left);
        if op == Op::Sub && !signed {
            let larger = self.binary(Op::UMax, left, right);
            return self.binary(Op::Sub, larger, right);
        }
        let (result, overflowed) = self.with_overflow(op, signedness, left, right);
        let mut limit = self.integer(ty, -1);
        if signed {
            // Each of these can overflow only in the direction of its left operand's sign.
            let least = self.sign_bit(ty);
            let sign = self.sign_mask(left);
            let greatest = self.binary(Op::Xor, least, limit);
            limit = self.binary(Op::Xor, sign, greatest);
        }
        self.select(Flags::empty(), overflowed, limit, result)
    }
}
