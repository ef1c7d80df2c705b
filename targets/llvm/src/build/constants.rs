//! Constants as values of a body. Those that take instructions are made at the start of the entry block.

use heddle_components::limits;
use heddle_components::prelude::*;
use smallvec::SmallVec;

use super::{Builder, RECENT};
use crate::model::constant::{Constant, ConstantKind, Operation, little_endian};
use crate::model::layout::Element;

impl Builder<'_> {
    /// Reuses an equal value if it is still in the cache.
    ///
    /// The cache is never cleared: a value that an earlier function left there is not equal to anything, since
    /// an equal value of this function would have taken the slot.
    #[inline(always)]
    fn shared(&mut self, inst: Inst) -> Value {
        let hash = (inst.bits() ^ u64::from(inst.ty.to_raw()) << 40).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let slot = (hash >> (64 - RECENT.ilog2())) as usize;
        let known = self.buffers.recent[slot];
        if self.body.insts.get(known.index()) == Some(&inst) {
            return known;
        }
        let value = self.add_floating(inst);
        self.buffers.recent[slot] = value;
        value
    }

    /// The bits of `value`, if it is a constant that fits a register.
    pub(super) fn constant_bits(&self, value: Value) -> Option<u64> {
        (self.body[value].op == Op::Const).then(|| self.body[value].bits())
    }

    /// A constant that fits a register.
    #[inline]
    pub fn number(&mut self, ty: Type, bits: u64) -> Value {
        self.shared(Inst::constant(ty, bits))
    }

    pub fn undef(&mut self, ty: Type) -> Value {
        self.add_floating(Inst::undef(ty))
    }

    pub fn zero(&mut self, ty: Type) -> Value {
        if ty.fits_register() { self.number(ty, 0) } else { self.add_floating(Inst::new(Op::Zero, ty, [])) }
    }

    #[inline]
    pub fn address(&mut self, ty: Type, symbol: SymbolId) -> Value {
        self.shared(Inst::global(ty, symbol))
    }

    #[inline]
    pub fn global(&mut self, entry: u32, ty: Type) -> Result<Value> {
        Ok(self.address(ty, self.input.address_of(entry, ty)?))
    }

    /// Puts the instructions that `make` emits at the start of the entry block.
    pub(super) fn hoisted<T>(&mut self, make: impl FnOnce(&mut Self) -> T) -> T {
        let before = std::mem::replace(&mut self.hoisting, true);
        let made = make(self);
        self.hoisting = before;
        made
    }

    /// An integer of any width, or a vector of it, from its 64-bit words.
    fn words(&mut self, ty: Type, word: impl Fn(u32) -> u64) -> Value {
        let mut parts = SmallVec::<[Value; 4]>::new();
        for index in 0..ty.bits().div_ceil(64) {
            let width = (ty.bits() - index * 64).min(64);
            parts.push(self.number(Type::int(width), word(index)));
        }
        let lane = match parts[..] {
            [only] => only,
            _ => self.hoisted(|this| this.emit_list(Op::Pack, ty.scalar(), &parts)),
        };
        if ty.is_vector() { self.splat(ty, lane) } else { lane }
    }

    fn splat(&mut self, ty: Type, lane: Value) -> Value {
        self.aggregate(ty, &SmallVec::<[Value; 16]>::from_elem(lane, ty.lanes() as usize))
    }

    /// `value` in any integer type or vector of such.
    pub(super) fn integer(&mut self, ty: Type, value: i64) -> Value {
        let extension = if value < 0 { u64::MAX } else { 0 };
        self.words(ty, |index| if index == 0 { value as u64 } else { extension })
    }

    /// The least signed number of an integer type or vector of such.
    pub(super) fn sign_bit(&mut self, ty: Type) -> Value {
        let top = ty.bits() - 1;
        self.words(ty, |index| if index == top / 64 { 1 << (top % 64) } else { 0 })
    }

    fn aggregate(&mut self, ty: Type, members: &[Value]) -> Value {
        if ty.is_packed() && members.iter().all(|&member| self.body[member].op == Op::Const) {
            return self.number(ty, self.body[members[0]].bits() | self.body[members[1]].bits() << 16);
        }
        self.hoisted(|this| this.emit_list(Op::Build, ty, members))
    }

    pub fn constant(&mut self, constant: &Constant) -> Result<Value> {
        let ty = constant.ty;
        if self.types().part_count(ty) > limits::VALUE_PARTS {
            return Err(Error::limit(format!("a value takes more than {} registers", limits::VALUE_PARTS)));
        }
        self.check_size()?;

        Ok(match &constant.kind {
            ConstantKind::Zero => self.zero(ty),
            ConstantKind::Undef => self.undef(ty),
            ConstantKind::Bits(bits) => self.number(ty, *bits),
            ConstantKind::Words(words) => self.words(ty, |at| words.get(at as usize).copied().unwrap_or(0)),
            ConstantKind::Global(entry) => self.global(*entry, ty)?,
            ConstantKind::Data(bytes) => {
                let element = self.layout().element(ty).unwrap_or(Element { ty: Type::I8, stride: 1 });
                let chunks = bytes.chunks(element.stride as usize);
                let members: Vec<_> = chunks.map(|chunk| self.number(element.ty, little_endian(chunk))).collect();
                self.aggregate(ty, &members)
            }
            ConstantKind::Members(members) => {
                let members = self.constants(members)?;
                self.aggregate(ty, &members)
            }
            ConstantKind::Splat(lane) => {
                let lane = self.constant(lane)?;
                self.splat(ty, lane)
            }
            ConstantKind::Expression(operation, operands) => {
                let operands = self.constants(operands)?;
                self.hoisted(|this| this.expression(*operation, ty, &operands))?
            }
        })
    }

    fn constants(&mut self, constants: &[Constant]) -> Result<Vec<Value>> {
        constants.iter().map(|constant| self.constant(constant)).collect()
    }

    fn expression(&mut self, operation: Operation, ty: Type, operands: &[Value]) -> Result<Value> {
        let value = match (operation, operands) {
            (Operation::Cast(op), &[value]) => self.cast(op, Flags::empty(), value, ty)?,
            (Operation::Binary(op, flags), &[left, right]) => self.binary_with_flags(op, flags, left, right),
            (Operation::Address(indexed, flags), [base, indices @ ..]) => self.index(indexed, flags, *base, indices)?,
            (Operation::Compare(op, cond), &[left, right]) => self.compare(op, cond, Flags::empty(), left, right),
            (Operation::Select, &[condition, one, other]) => self.select(Flags::empty(), condition, one, other),
            (Operation::ExtractLane, &[vector, index]) => self.extract_lane(vector, index),
            (Operation::InsertLane, &[vector, lane, index]) => self.insert_lane(vector, lane, index),
            (Operation::Shuffle, &[first, second, mask]) => self.shuffle(first, second, mask)?,
            _ => return Err(Error::invalid("a constant expression has the wrong number of operands")),
        };
        if self.ty(value) != ty {
            let given = self.types().name(self.ty(value));
            let wanted = self.types().name(ty);
            return Err(Error::invalid(format!("a constant expression has type {given}, but is used as {wanted}")));
        }
        Ok(value)
    }
}
