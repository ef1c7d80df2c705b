//! Writing a sequence of instructions at one place. It folds nothing but what costs no time to see.

use super::Func;
use crate::ir::*;

pub struct Builder<'f, 'a> {
    pub f: &'f mut Func<'a>,
    pub block: Block,
    /// New instructions go ahead of this one, or at the end of the block where it is none.
    pub next: Value,
    pub loc: Loc,
}

impl<'a> Func<'a> {
    /// A builder that writes ahead of `next`, with its location.
    #[inline]
    pub fn before(&mut self, next: Value) -> Builder<'_, 'a> {
        Builder { block: self.block_of(next), loc: self.loc(next), next, f: self }
    }

    /// A builder that writes at the end of a block that has no terminator yet.
    #[inline]
    pub fn at_end(&mut self, block: Block, loc: Loc) -> Builder<'_, 'a> {
        Builder { f: self, block, next: Value::NONE, loc }
    }
}

impl Builder<'_, '_> {
    #[inline]
    pub fn emit(&mut self, inst: Inst) -> Value {
        let value = self.f.add(inst, self.loc);
        if !inst.op.is_floating() {
            self.f.place(value, self.block, self.next);
        }
        value
    }

    /// An instruction whose operands are a list.
    #[inline]
    pub fn emit_list(&mut self, op: Op, ty: Type, operands: &[Value]) -> Value {
        let inst = self.f.list(op, ty, operands, &[]);
        self.emit(inst)
    }

    #[inline]
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.f.add_constant(ty, bits)
    }

    /// An operation whose result has its operand's type.
    #[inline]
    pub fn unary(&mut self, op: Op, operand: Value) -> Value {
        self.emit(Inst::new(op, self.f.ty(operand), [operand]))
    }

    /// An operation whose result has its first operand's type.
    #[inline]
    pub fn binary(&mut self, op: Op, left: Value, right: Value) -> Value {
        self.emit(Inst::new(op, self.f.ty(left), [left, right]))
    }

    /// As `binary`, with a constant on the right.
    #[inline]
    pub fn binary_with(&mut self, op: Op, left: Value, right: u64) -> Value {
        if right == 0 && matches!(op, Op::Add | Op::Sub | Op::Or | Op::Xor | Op::Shl | Op::LShr | Op::AShr) {
            return left;
        }
        let right = self.constant(self.f.ty(left), right);
        self.binary(op, left, right)
    }

    #[inline]
    pub fn icmp(&mut self, cond: Cond, left: Value, right: Value) -> Value {
        self.emit(Inst::icmp(cond, left, right))
    }

    #[inline]
    pub fn icmp_with(&mut self, cond: Cond, left: Value, right: u64) -> Value {
        let right = self.constant(self.f.ty(left), right);
        self.icmp(cond, left, right)
    }

    #[inline]
    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.emit(Inst::new(Op::Select, self.f.ty(if_true), [condition, if_true, if_false]))
    }

    /// A cast, or the value itself where it has the type already.
    #[inline]
    pub fn cast(&mut self, op: Op, value: Value, to: Type) -> Value {
        if self.f.ty(value) == to { value } else { self.emit(Inst::new(op, to, [value])) }
    }

    /// Truncates an integer, or widens it with `extend`.
    #[inline]
    pub fn resize(&mut self, extend: Op, value: Value, to: Type) -> Value {
        self.cast(if to.bits() < self.f.ty(value).bits() { Op::Trunc } else { extend }, value, to)
    }

    /// The bits of a value that fits a register, as an integer.
    pub fn bits_of(&mut self, value: Value) -> Value {
        let ty = self.f.ty(value);
        self.cast(if ty.is_ptr() { Op::PtrToInt } else { Op::Bitcast }, value, Type::int(ty.total_bits()))
    }

    /// The value of type `to` that has the low bits of `value`, with zeros above them.
    pub fn reinterpret(&mut self, value: Value, to: Type) -> Value {
        if self.f.ty(value) == to {
            return value;
        }
        let bits = self.bits_of(value);
        let bits = self.resize(Op::ZExt, bits, Type::int(to.total_bits()));
        self.cast(if to.is_ptr() { Op::IntToPtr } else { Op::Bitcast }, bits, to)
    }

    /// A new stack object of pointer type `ty`, with a copy of the `object` at `source`. `align` is log2 of the source's
    /// alignment, where it is not the object's own.
    pub fn copy_to_stack(&mut self, source: Value, ty: Type, object: Type, align: Option<u8>) -> Value {
        let size = self.f.types().size(object);
        let natural = self.f.types().align(object);
        let align = align.unwrap_or(natural);
        let copy = self.emit(Inst::alloca(ty, size as u32, align.max(natural)));
        let length = self.constant(Type::I64, size);
        self.emit(Inst::new(Op::Memcpy, Type::VOID, [copy, source, length]).with_aux(align).with_imm(align.into()));
        copy
    }

    /// A pointer plus a constant that keeps it inside its object.
    #[inline]
    pub fn offset(&mut self, pointer: Value, bytes: i64) -> Value {
        if bytes == 0 {
            return pointer;
        }
        let ty = self.f.ty(pointer);
        let bytes = self.constant(ty.as_int(), bytes as u64);
        self.emit(Inst::new(Op::PtrAdd, ty, [pointer, bytes]).with_flags(Flags::INBOUNDS))
    }
}

/// Log2 of the alignment at `offset` bytes from an address aligned to `1 << align`.
#[inline]
pub fn align_at(align: u8, offset: i64) -> u8 {
    align.min(offset.trailing_zeros() as u8)
}
