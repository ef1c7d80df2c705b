//! Constants as values of a body. Those that take instructions are made at the start of the entry block.

use heddle_components::limits;
use heddle_components::prelude::*;
use smallvec::SmallVec;

use super::{Builder, RECENT};
use crate::constant::{Constant, ConstantKind, Operation, little_endian};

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
        let value = self.float(inst);
        self.buffers.recent[slot] = value;
        value
    }

    /// A constant of a simple type.
    #[inline]
    pub fn number(&mut self, ty: Type, bits: u64) -> Value {
        self.shared(Inst::constant(ty, bits))
    }

    pub fn undef(&mut self, ty: Type) -> Value {
        self.float(Inst::undef(ty))
    }

    pub fn zero(&mut self, ty: Type) -> Value {
        if ty.fits_register() { self.number(ty, 0) } else { self.float(Inst::new(Op::Zero, ty, [])) }
    }

    #[inline]
    pub fn address(&mut self, ty: Type, symbol: SymbolId) -> Value {
        self.shared(Inst::global(ty, symbol))
    }

    #[inline]
    pub fn global(&mut self, entry: u32, ty: Type) -> Result<Value> {
        Ok(self.address(ty, self.input.address_of(entry, ty)?))
    }

    fn hoisted<T>(&mut self, make: impl FnOnce(&mut Self) -> T) -> T {
        let before = std::mem::replace(&mut self.hoisting, true);
        let made = make(self);
        self.hoisting = before;
        made
    }

    /// An integer of any width, or a vector of it, from its 64-bit words.
    fn words(&mut self, ty: Type, word: impl Fn(u32) -> u64) -> Value {
        let (scalar, bits) = (ty.scalar(), ty.bits());
        let parts: SmallVec<[Value; 4]> =
            (0..bits.div_ceil(64)).map(|at| self.number(Type::int((bits - at * 64).min(64)), word(at))).collect();
        let lane = if bits <= 64 { parts[0] } else { self.hoisted(|this| this.emit_list(Op::Pack, scalar, &parts)) };
        if ty.is_vector() { self.splat(ty, lane) } else { lane }
    }

    fn splat(&mut self, ty: Type, lane: Value) -> Value {
        self.aggregate(ty, &SmallVec::<[Value; 16]>::from_elem(lane, ty.lanes() as usize))
    }

    /// `value` in any integer type or vector of such.
    pub(super) fn integer(&mut self, ty: Type, value: i64) -> Value {
        self.words(ty, |at| if at == 0 { value } else { value >> 63 } as u64)
    }

    /// The least signed number of an integer type or vector of such.
    pub(super) fn sign_bit(&mut self, ty: Type) -> Value {
        let top = ty.bits() - 1;
        self.words(ty, |at| u64::from(at == top / 64) << (top % 64))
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
        let mut all = |constants: &[Constant]| constants.iter().map(|it| self.constant(it)).collect::<Result<Vec<_>>>();
        Ok(match &constant.kind {
            ConstantKind::Zero => self.zero(ty),
            ConstantKind::Undef => self.undef(ty),
            ConstantKind::Bits(bits) => self.number(ty, *bits),
            ConstantKind::Words(words) => self.words(ty, |at| words.get(at as usize).copied().unwrap_or(0)),
            ConstantKind::Global(entry) => self.global(*entry, ty)?,
            ConstantKind::Data(bytes) => {
                let (lane, size) = self.layout().element(ty).unwrap_or((Type::I8, 1));
                let members: Vec<_> =
                    bytes.chunks(size as usize).map(|it| self.number(lane, little_endian(it))).collect();
                self.aggregate(ty, &members)
            }
            ConstantKind::Members(members) => {
                let members = all(members)?;
                self.aggregate(ty, &members)
            }
            ConstantKind::Splat(lane) => {
                let lane = self.constant(lane)?;
                self.splat(ty, lane)
            }
            ConstantKind::Expression(operation, operands) => {
                let operands = all(operands)?;
                self.hoisted(|this| this.expression(*operation, ty, &operands))?
            }
        })
    }

    fn expression(&mut self, operation: Operation, ty: Type, operands: &[Value]) -> Result<Value> {
        let value = match (operation, operands) {
            (Operation::Cast(op), &[value]) => self.cast(op, Flags::empty(), value, ty)?,
            (Operation::Binary(op, flags), &[left, right]) => self.flagged(op, flags, left, right),
            (Operation::Address(indexed, flags), [base, indices @ ..]) => self.index(indexed, flags, *base, indices)?,
            (Operation::Compare(op, cond), &[left, right]) => self.compare(op, cond, Flags::empty(), left, right),
            (Operation::Select, &[condition, one, other]) => self.select(Flags::empty(), condition, one, other),
            (Operation::ExtractLane, &[vector, index]) => self.extract_lane(vector, index),
            (Operation::InsertLane, &[vector, lane, index]) => self.insert_lane(vector, lane, index),
            (Operation::Shuffle, &[first, second, mask]) => self.shuffle(first, second, mask)?,
            _ => return Err(Error::invalid("a constant expression has the wrong number of operands")),
        };
        if self.ty(value) != ty {
            let (given, wanted) = (self.types().name(self.ty(value)), self.types().name(ty));
            return Err(Error::invalid(format!("a constant expression has type {given}, but is used as {wanted}")));
        }
        Ok(value)
    }
}
