//! Turns each access to a promoted object into reads and writes of its pieces.

use heddle_components::prelude::*;
use smallvec::SmallVec;

use super::pieces::{Piece, Pieces};
use super::survey::{Address, Fate, Survey};
use crate::scalar::ssa::Ssa;

pub fn rewrite(f: &mut Func, survey: &Survey, pieces: &Pieces, ssa: &mut Ssa) {
    let fate = |address: Address| survey.objects[address.object].fate();
    for &value in &survey.touches {
        let inst = f[value];
        let address = survey.address(inst.args[0]);
        let mut rewriter = Rewriter { b: f.before(value), pieces, ssa };
        match (inst.op, fate(address)) {
            (Op::Memcpy | Op::Memmove, Fate::Stays | Fate::Split) => {
                let source = survey.address(inst.args[1]);
                let promoted = |address| (fate(address) == Fate::Split).then_some(address);
                if !rewriter.copy(inst, promoted(address), promoted(source)) {
                    continue;
                }
            }
            (_, Fate::Stays) => continue,
            (Op::Load, _) => {
                let loaded = rewriter.read(address, inst.ty);
                f.replace(value, loaded);
                continue;
            }
            (_, Fate::Unread) => {}
            (Op::Store, _) => rewriter.write(address, inst.args[1]),
            (Op::Memset, _) => rewriter.fill(inst, address),
            (Op::LifetimeStart, _) => {
                for piece in pieces.of(address.object) {
                    let undefined = rewriter.b.f.add_undef(piece.ty);
                    rewriter.ssa.write(piece.variable, rewriter.b.block, undefined);
                }
            }
            _ => {}
        }
        f.remove(value);
    }
}

struct Rewriter<'r, 'f, 'a> {
    b: Builder<'f, 'a>,
    pieces: &'r Pieces,
    ssa: &'r mut Ssa,
}

impl Rewriter<'_, '_, '_> {
    #[inline]
    fn current(&mut self, piece: &Piece) -> Value {
        self.ssa.read(self.b.f, piece.variable, self.b.block)
    }

    /// The bytes that `value` at offset `from` shares with an integer of type `to` at offset `at`, in their place
    /// in that integer, and zeros around them.
    fn align_bytes(&mut self, value: Value, from: u32, to: Type, at: u32) -> Value {
        let bits = self.b.bits_of(value);
        if from < at && (at - from) * 8 >= self.b.f.ty(bits).bits() || from > at && (from - at) * 8 >= to.bits() {
            return self.b.constant(to, 0);
        }
        let bits = self.b.binary_with(Op::LShr, bits, u64::from(at.saturating_sub(from)) * 8);
        let bits = self.b.resize(Op::ZExt, bits, to);
        self.b.binary_with(Op::Shl, bits, u64::from(from.saturating_sub(at)) * 8)
    }

    #[inline]
    fn read(&mut self, address: Address, ty: Type) -> Value {
        let under = self.pieces.under(address, ty.bytes());
        if let [piece] = under
            && piece.start == address.offset
        {
            let value = self.current(piece);
            return self.b.reinterpret(value, ty);
        }
        let mut bits = Value::NONE;
        for piece in under {
            let value = self.current(piece);
            let part = self.align_bytes(value, piece.start, Type::int(ty.total_bits()), address.offset);
            bits = if bits.is_none() { part } else { self.b.binary(Op::Or, bits, part) };
        }
        self.b.reinterpret(bits, ty)
    }

    #[inline]
    fn write(&mut self, address: Address, value: Value) {
        let ty = self.b.f.ty(value);
        let start = address.offset;
        let end = address.offset + ty.bytes();
        for piece in self.pieces.under(address, ty.bytes()) {
            let is_covered = start <= piece.start && piece.end <= end;
            // A later write of some bytes would keep the others, and poison in those would spread over it.
            let value = if is_covered && piece.is_partly_written { self.b.unary(Op::Freeze, value) } else { value };
            let mut new = value;
            if (piece.start, piece.end) != (start, end) {
                let int = Type::int(piece.ty.total_bits());
                new = self.align_bytes(value, start, int, piece.start);
                if !is_covered {
                    let low = start.max(piece.start) - piece.start;
                    let high = end.min(piece.end) - piece.start;
                    let old = self.current(piece);
                    let old = self.b.bits_of(old);
                    let kept = self.b.binary_with(Op::And, old, !(Type::int((high - low) * 8).mask() << (low * 8)));
                    new = self.b.binary(Op::Or, kept, new);
                }
            }
            let new = self.b.reinterpret(new, piece.ty);
            self.ssa.write(piece.variable, self.b.block, new);
        }
    }

    /// The part of a copy or a fill that falls on each piece, as a distance from `address` and a type.
    fn parts_of_transfer(&self, inst: Inst, address: Address) -> SmallVec<[(u32, Type); 16]> {
        let length = self.b.f.constant(inst.args[2]).unwrap_or(0) as u32;
        let clip = |piece: &Piece| {
            let start = piece.start.max(address.offset);
            let end = piece.end.min(address.offset + length);
            let is_whole = end - start == piece.end - piece.start;
            (start - address.offset, if is_whole { piece.ty } else { Type::int((end - start) * 8) })
        };
        self.pieces.under(address, length).iter().map(clip).collect()
    }

    fn fill(&mut self, inst: Inst, address: Address) {
        for (distance, ty) in self.parts_of_transfer(inst, address) {
            const SPREAD: u64 = u64::MAX / 255;
            let value = match self.b.f.constant(inst.args[1]) {
                Some(byte) => self.b.constant(ty, byte * SPREAD),
                None => {
                    let byte = self.b.resize(Op::ZExt, inst.args[1], Type::int(ty.total_bits()));
                    self.b.binary_with(Op::Mul, byte, SPREAD)
                }
            };
            self.write(Address { offset: address.offset + distance, ..address }, value);
        }
    }

    /// Each side is given where it is promoted. Tells whether either is.
    fn copy(&mut self, inst: Inst, to: Option<Address>, from: Option<Address>) -> bool {
        let Some(guide) = to.or(from) else { return false };
        let shifted = |address: Address, distance| Address { offset: address.offset + distance, ..address };
        let mut values = SmallVec::<[(u32, Value); 16]>::new();
        for (distance, ty) in self.parts_of_transfer(inst, guide) {
            let value = match from {
                Some(from) => self.read(shifted(from, distance), ty),
                None => {
                    let pointer = self.b.offset(inst.args[1], distance.into());
                    let load = Inst::load(ty, pointer, align_at(inst.source_align(), distance.into()));
                    self.b.emit(load.with_imm(inst.copied_tbaa().0))
                }
            };
            values.push((distance, value));
        }
        for (distance, value) in values {
            match to {
                Some(to) => self.write(shifted(to, distance), value),
                None => {
                    let pointer = self.b.offset(inst.args[0], distance.into());
                    let store = Inst::store(pointer, value, align_at(inst.aux, distance.into()));
                    self.b.emit(store.with_imm(inst.copied_tbaa().0));
                }
            }
        }
        true
    }
}
