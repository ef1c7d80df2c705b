//! Arithmetic, comparisons and casts.

use heddle_components::prelude::*;

use super::Builder;

impl Builder<'_> {
    #[inline]
    pub fn unary(&mut self, op: Op, operand: Value) -> Value {
        self.emit(Inst::new(op, self.ty(operand), [operand]))
    }

    #[inline]
    pub fn binary(&mut self, op: Op, left: Value, right: Value) -> Value {
        self.binary_with_flags(op, Flags::empty(), left, right)
    }

    #[inline(always)]
    pub fn binary_with_flags(&mut self, op: Op, flags: Flags, left: Value, right: Value) -> Value {
        self.emit(Inst::new(op, self.ty(left), [left, right]).with_flags(flags))
    }

    /// With a constant on the right.
    pub(super) fn binary_imm(&mut self, op: Op, left: Value, right: i64) -> Value {
        let right = self.integer(self.ty(left), right);
        self.binary(op, left, right)
    }

    /// All ones for a negative number, and otherwise zero.
    pub(super) fn sign_mask(&mut self, value: Value) -> Value {
        self.binary_imm(Op::AShr, value, i64::from(self.ty(value).bits() - 1))
    }

    /// `op` is `ICmp` or `FCmp`.
    #[inline]
    pub fn compare(&mut self, op: Op, cond: u8, flags: Flags, left: Value, right: Value) -> Value {
        let ty = Type::I1.vector(self.ty(left).lanes());
        self.emit(Inst::new(op, ty, [left, right]).with_aux(cond).with_flags(flags & Flags::FAST))
    }

    pub(super) fn icmp(&mut self, cond: Cond, left: Value, right: Value) -> Value {
        self.compare(Op::ICmp, cond as u8, Flags::empty(), left, right)
    }

    pub(super) fn icmp_imm(&mut self, cond: Cond, left: Value, right: i64) -> Value {
        let right = self.integer(self.ty(left), right);
        self.icmp(cond, left, right)
    }

    #[inline]
    pub fn select(&mut self, flags: Flags, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.emit(Inst::new(Op::Select, self.ty(if_true), [condition, if_true, if_false]).with_flags(flags))
    }

    /// A cast of the input's. Those between pointers and integers go through an integer of the pointer's width.
    #[inline]
    pub fn cast(&mut self, op: Op, flags: Flags, value: Value, to: Type) -> Result<Value> {
        let from = self.ty(value);
        let converts = |from: Type, to: Type| {
            from.kind() == TypeKind::Ptr && to.kind() == TypeKind::Int && from.lanes() == to.lanes()
        };
        Ok(match op {
            _ if from.is_aggregate() || to.is_aggregate() => self.cast_foreign_float(op, value, to)?,
            Op::Bitcast if from == to => value,
            Op::PtrToInt if converts(from, to) => {
                let address = self.emit(Inst::new(op, from.as_int(), [value]));
                self.resize(Op::ZExt, address, to)
            }
            Op::IntToPtr if converts(to, from) => {
                let address = self.resize(Op::ZExt, value, to.as_int());
                self.emit(Inst::new(op, to, [address]))
            }
            _ if to == Type::VOID => return Err(Error::invalid("a value cannot be cast to void")),
            _ => self.emit(Inst::new(op, to, [value]).with_flags(flags)),
        })
    }

    /// A cast that is one instruction.
    pub(super) fn convert(&mut self, op: Op, value: Value, to: Type) -> Value {
        self.emit(Inst::new(op, to, [value]))
    }

    /// Truncates an integer, or widens it with `extend`.
    #[inline]
    pub(super) fn resize(&mut self, extend: Op, value: Value, to: Type) -> Value {
        let from = self.ty(value);
        if from == to {
            return value;
        }
        let op = if to.bits() < from.bits() { Op::Trunc } else { extend };
        self.emit(Inst::new(op, to, [value]))
    }
}
