//! Addresses, stack objects and accesses.

use heddle_components::limits;
use heddle_components::prelude::*;
use smallvec::SmallVec;

use super::Builder;
use crate::model::attributes::object_alignment;
use crate::model::layout::Element;

pub fn sync_scope(name: &[u8]) -> Result<Scope> {
    let unknown = || Error::unsupported(format!("NVPTX has no `syncscope(\"{}\")`", name.escape_ascii()));
    Scope::from_word(name).ok_or_else(unknown)
}

/// The one order that is as strong as both of a `cmpxchg`.
pub fn merged_order(success: MemoryOrder, failure: MemoryOrder) -> MemoryOrder {
    match (success, failure) {
        (MemoryOrder::Release, MemoryOrder::Acquire) => MemoryOrder::AcqRel,
        _ => success.max(failure),
    }
}

impl Builder<'_> {
    /// `getelementptr`. `flags` has `NSW` for `nusw`, which `inbounds` implies.
    pub fn index(&mut self, indexed: Type, flags: Flags, base: Value, indices: &[Value]) -> Result<Value> {
        let mut lanes = self.ty(base).lanes();
        for &index in indices {
            lanes = lanes.max(self.ty(index).lanes());
        }
        if lanes == 0 {
            return self.index_scalar(indexed, flags, base, indices);
        }
        if indices.iter().chain([&base]).any(|&operand| ![0, lanes].contains(&self.ty(operand).lanes())) {
            return Err(Error::invalid("the vectors of a `getelementptr` differ in length"));
        }
        self.by_lane(lanes, |this, lane| {
            let base = this.lane(base, lane);
            let indices: SmallVec<[Value; 8]> = indices.iter().map(|&index| this.lane(index, lane)).collect();
            this.index_scalar(indexed, flags, base, &indices)
        })
    }

    fn index_scalar(&mut self, mut ty: Type, flags: Flags, mut address: Value, indices: &[Value]) -> Result<Value> {
        let types = self.types();
        let layout = self.layout();
        let pointer = self.ty(address);
        if !pointer.is_ptr() || ty == Type::VOID {
            return Err(Error::invalid("`getelementptr` needs a sized type and a pointer"));
        }
        // The steps keep their order, since `inbounds` speaks of each address on the way.
        let width = pointer.as_int();
        let step_flags = flags & (Flags::INBOUNDS | Flags::NUW);
        // The constant bytes that are not added to `address` yet.
        let mut pending = 0u64;
        for (at, &index) in indices.iter().enumerate() {
            let inst = self.body[index];
            if !inst.ty.is_int() {
                return Err(Error::invalid("an index of `getelementptr` is not an integer"));
            }
            let known = (inst.op == Op::Const).then(|| inst.ty.signed(inst.bits()) as u64);
            let Some(Element { ty: element, stride: size }) = layout.indexed_element(ty, at) else {
                let no_field = || Error::invalid(format!("an index does not select a field of {}", types.name(ty)));
                let field = known.and_then(|index| types.field(ty, index)).ok_or_else(no_field)?;
                ty = field.ty;
                pending = pending.wrapping_add(field.offset);
                continue;
            };
            ty = element;
            if let Some(index) = known {
                pending = pending.wrapping_add(index.wrapping_mul(size));
            } else if size != 0 {
                address = self.offset(address, std::mem::take(&mut pending), step_flags);
                let mut bytes = self.resize(Op::SExt, index, width);
                if size != 1 {
                    let size = self.number(width, size);
                    bytes = self.binary_with_flags(Op::Mul, flags & (Flags::NSW | Flags::NUW), bytes, size);
                }
                address = self.binary_with_flags(Op::PtrAdd, step_flags, address, bytes);
            }
        }
        Ok(self.offset(address, pending, step_flags))
    }

    #[inline]
    pub(super) fn offset(&mut self, pointer: Value, bytes: u64, flags: Flags) -> Value {
        if bytes == 0 {
            return pointer;
        }
        let bytes = self.number(self.ty(pointer).as_int(), bytes);
        self.binary_with_flags(Op::PtrAdd, flags, pointer, bytes)
    }

    /// `count` is none for a single object.
    #[inline]
    pub fn alloca(&mut self, ty: Type, count: Value, align: Option<u8>, space: Space) -> Result<Value> {
        if ty == Type::VOID || !matches!(space, Space::GENERIC | Space::LOCAL) {
            return Err(Error::invalid("`alloca` needs a sized type, in the generic or the local address space"));
        }
        let size = self.layout().size(ty);
        let align = object_alignment(self.layout(), ty, align)?;
        let pointer = self.input.pointer(space);
        let bytes = match self.body[count] {
            Inst { op: Op::None, .. } => size,
            inst if !inst.ty.is_int() => return Err(Error::invalid("the count of an `alloca` is not an integer")),
            inst @ Inst { op: Op::Const, .. } => size.saturating_mul(inst.bits()),
            _ => {
                let count = self.resize(Op::ZExt, count, Type::I64);
                let size = self.number(Type::I64, size);
                let bytes = self.binary(Op::Mul, count, size);
                return Ok(self.emit(Inst::new(Op::DynAlloca, pointer, [bytes]).with_aux(align)));
            }
        };
        if bytes > limits::ALLOCA_BYTES {
            return Err(Error::limit(format!("a stack object is larger than {} bytes", limits::ALLOCA_BYTES)));
        }
        if self.body.blocks.len() == 1 {
            return Ok(self.add_floating(Inst::alloca(pointer, bytes as u32, align)));
        }
        // Whether it can run twice is known only at the end.
        let bytes = self.number(Type::I64, bytes);
        let value = self.emit(Inst::new(Op::DynAlloca, pointer, [bytes]).with_aux(align));
        self.buffers.late_allocas.push((value, Block::new(self.body.blocks.len() - 1)));
        Ok(value)
    }

    /// `op` is `LifetimeStart` or `LifetimeEnd`.
    #[inline]
    pub fn mark_lifetime(&mut self, op: Op, object: Value) -> Value {
        self.emit(Inst::new(op, Type::VOID, [object]))
    }

    /// A stack object that the input does not have.
    pub(super) fn stack_object(&mut self, bytes: u32, align: u8) -> Value {
        self.add_floating(Inst::alloca(Type::PTR, bytes, align))
    }

    /// A stack object for a value of type `ty`.
    pub(super) fn stack_slot(&mut self, ty: Type) -> Value {
        let align = self.types().align(ty).max(self.layout().align(ty));
        self.stack_object(self.types().size(ty) as u32, align)
    }

    pub(super) fn copy_object(&mut self, ty: Type, target: Value, target_align: u8, source: Value, source_align: u8) {
        let length = self.number(Type::I64, self.types().size(ty));
        let copy = Inst::new(Op::Memcpy, Type::VOID, [target, source, length]);
        self.emit(copy.with_aux(target_align).with_imm(source_align.into()));
    }

    pub(super) fn generic_pointer(&mut self, pointer: Value) -> Value {
        if self.ty(pointer) == Type::PTR { pointer } else { self.convert(Op::SpaceCast, pointer, Type::PTR) }
    }

    #[inline(always)]
    pub fn load(&mut self, ty: Type, pointer: Value, align: Option<u8>, flags: Flags) -> Value {
        let align = align.unwrap_or_else(|| self.layout().align(ty));
        if flags.intersects(Flags::ORDER)
            && let Some(bits) = self.layout().foreign_bits(ty)
        {
            let bits = self.emit(Inst::load(bits, pointer, align).with_flags(flags));
            return self.wrapped(bits, ty);
        }
        self.emit(Inst::load(ty, pointer, align).with_flags(flags))
    }

    #[inline(always)]
    pub fn store(&mut self, pointer: Value, value: Value, align: Option<u8>, flags: Flags) -> Value {
        let align = align.unwrap_or_else(|| self.layout().align(self.ty(value)));
        let value = if flags.intersects(Flags::ORDER) { self.unwrapped(value) } else { value };
        self.emit(Inst::store(pointer, value, align).with_flags(flags));
        Value::NONE
    }

    pub fn rmw(&mut self, op: RmwOp, pointer: Value, value: Value, align: Option<u8>, flags: Flags) -> Value {
        let ty = self.ty(value);
        let align = align.unwrap_or_else(|| self.types().align(ty));
        if op == RmwOp::Xchg && self.layout().foreign_bits(ty).is_some() {
            let bits = self.unwrapped(value);
            let old = self.rmw(op, pointer, bits, Some(align), flags);
            return self.wrapped(old, ty);
        }
        self.emit(Inst::new(Op::Rmw, ty, [pointer, value]).with_imm(op as u32).with_aux(align).with_flags(flags))
    }

    /// The operands are the pointer, the expected value and the new one. Gives the old value.
    pub(super) fn exchange(&mut self, operands: [Value; 3], align: Option<u8>, flags: Flags) -> Value {
        let ty = self.ty(operands[1]);
        let align = align.unwrap_or_else(|| self.types().align(ty));
        self.emit(Inst::new(Op::CmpXchg, ty, operands).with_aux(align).with_flags(flags))
    }

    /// As `exchange`, and gives LLVM's pair of the old value and whether it was the expected one.
    pub fn cmpxchg(&mut self, operands: [Value; 3], align: Option<u8>, flags: Flags) -> Result<Value> {
        let old = self.exchange(operands, align, flags);
        let same = self.emit(Inst::icmp(Cond::Eq, old, operands[1]));
        let pair = self.layout().structure(&[self.ty(old), Type::I1], false)?;
        Ok(self.emit_list(Op::Build, pair, &[old, same]))
    }

    pub fn fence(&mut self, flags: Flags) -> Value {
        self.emit(Inst::new(Op::Fence, Type::VOID, []).with_flags(flags));
        Value::NONE
    }

    /// A `va_list` is a pointer into the caller's buffer, where each argument has its natural alignment.
    pub fn va_arg(&mut self, list: Value, ty: Type) -> Value {
        let next = self.load(Type::PTR, list, None, Flags::empty());
        let mask = self.number(Type::I64, (1 << self.layout().align(ty)) - 1);
        let address = self.emit(Inst::new(Op::PtrToInt, Type::I64, [next]));
        let zero = self.number(Type::I64, 0);
        let negated = self.binary(Op::Sub, zero, address);
        let padding = self.binary(Op::And, negated, mask);
        let argument = self.binary(Op::PtrAdd, next, padding);
        let after = self.offset(argument, self.layout().size(ty), Flags::empty());
        self.store(list, after, None, Flags::empty());
        self.load(ty, argument, None, Flags::empty())
    }
}
