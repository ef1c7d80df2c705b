//! Loads, stores and atomics of values that do not fit a register.

use heddle_components::prelude::*;
use smallvec::SmallVec;

use super::{Parts, Splitter};

/// Types, each with its byte offset.
type Pieces = SmallVec<[(Type, u64); 12]>;

/// How a scalar or a vector moves to and from memory.
enum Transfer {
    /// One access for each of its parts.
    Parts,
    /// Its lanes do not start on bytes, so it moves as these integers.
    Words(SmallVec<[Type; 12]>),
    /// One access, of this type.
    Whole(Type),
}

fn transfer(types: &Types, access: &Inst, ty: Type, align: u8) -> Result<Transfer> {
    let is_aligned = ty.bytes().is_power_of_two() && ty.bytes() <= 16 && ty.bytes().ilog2() <= align.into();
    Ok(if types.part_count(ty) == 1 {
        Transfer::Parts
    } else if access.order() != MemoryOrder::Plain {
        Transfer::Whole(atomic_word(ty, align)?)
    } else if ty.is_vector() && !ty.bits().is_multiple_of(8) {
        let bits = ty.bytes() * 8;
        Transfer::Words((0..bits).step_by(64).map(|low| Type::int((bits - low).min(64))).collect())
    } else if access.has(Flags::VOLATILE) && is_aligned && ty.bits().is_power_of_two() {
        Transfer::Whole(match types.part_count(ty) {
            2 | 4 if ty.lanes() != 1 => ty,
            _ => Type::I32.vector(ty.bytes() / 4),
        })
    } else {
        Transfer::Parts
    })
}

/// The integer type through which an atomic operation reaches a value.
pub(super) fn atomic_word(ty: Type, align: u8) -> Result<Type> {
    if ty.is_aggregate() || !ty.bytes().is_power_of_two() || ty.bytes() > 16 || ty.bytes().ilog2() > align.into() {
        let rule = "one must be of 1, 2, 4, 8 or 16 bytes, and aligned to its size";
        return Err(Error::unsupported(format!("an atomic access to {ty} with align {}: {rule}", 1u64 << align)));
    }
    Ok(Type::int(ty.bytes() * 8))
}

impl Splitter<'_, '_, '_> {
    /// The type and byte offset of each access that moves `ty`, and whether its bits must be repacked for them.
    fn pieces(&mut self, access: &Inst, leaf: Type, offset: u64) -> Result<(Pieces, bool)> {
        let types = self.b.f.types();
        let mut pieces = SmallVec::new();
        let repacked = match transfer(types, access, leaf, align_at(access.aux, offset as i64))? {
            Transfer::Parts => {
                types.for_each_part(leaf, &mut |part, at| pieces.push((part, offset + at)));
                false
            }
            Transfer::Words(words) => {
                pieces.extend(words.into_iter().zip((offset..).step_by(8)));
                true
            }
            Transfer::Whole(ty) => {
                pieces.push((ty, offset));
                ty != leaf
            }
        };
        Ok((pieces, repacked))
    }

    fn leaves(&self, access: &Inst, ty: Type) -> Result<Pieces> {
        if access.order() != MemoryOrder::Plain {
            atomic_word(ty, access.aux)?;
        }
        let mut leaves = SmallVec::new();
        self.b.f.types().for_each_leaf(ty, 0, &mut |leaf, offset| leaves.push((leaf, offset)));
        Ok(leaves)
    }

    /// A copy of `access` that is `offset` bytes further on.
    fn emit_access(&mut self, access: &Inst, offset: u64, ty: Type, stored: Value) -> Value {
        let args = [self.b.offset(access.args[0], offset as i64), stored, Value::NONE];
        self.b.emit(Inst { ty, args, aux: align_at(access.aux, offset as i64), ..*access })
    }

    pub(super) fn load(&mut self, load: &Inst) -> Result<Parts> {
        let mut parts = Parts::new();
        for (leaf, offset) in self.leaves(load, load.ty)? {
            if leaf.fits_register() {
                parts.push(self.emit_access(load, offset, leaf, Value::NONE));
                continue;
            }
            let (pieces, repacked) = self.pieces(load, leaf, offset)?;
            let mut loaded = Parts::new();
            for (ty, offset) in pieces {
                let piece = self.emit_access(load, offset, ty, Value::NONE);
                loaded.extend(self.take_apart(piece, self.b.next));
            }
            parts.extend(if repacked { self.repack(&loaded, leaf) } else { loaded });
        }
        Ok(parts)
    }

    pub(super) fn store(&mut self, store: &Inst) -> Result<()> {
        let types = self.b.f.types();
        let all = self.parts(store.args[1]);
        let mut rest = &all[..];
        for (leaf, offset) in self.leaves(store, self.b.f.ty(store.args[1]))? {
            let (parts, after) = rest.split_at(types.part_count(leaf) as usize);
            rest = after;
            if leaf.fits_register() {
                self.emit_access(store, offset, Type::VOID, parts[0]);
                continue;
            }
            let (pieces, repacked) = self.pieces(store, leaf, offset)?;
            let parts = if repacked {
                let part_types: Vec<_> = pieces.iter().flat_map(|&(ty, _)| self.part_types(ty)).collect();
                self.repack_as(parts, &part_types)
            } else {
                Parts::from_slice(parts)
            };
            for (&(ty, offset), parts) in pieces.iter().zip(parts.chunks(parts.len() / pieces.len())) {
                let piece = self.pack(ty, parts);
                self.emit_access(store, offset, Type::VOID, piece);
            }
        }
        Ok(())
    }

    /// An `atomicrmw` or a `cmpxchg`.
    pub(super) fn atomic(&mut self, value: Value) -> Result<()> {
        let inst = self.b.f[value];
        atomic_word(inst.ty, inst.aux)?;
        if inst.op == Op::CmpXchg || inst.rmw_op() == RmwOp::Xchg {
            self.keep_whole(value);
        } else {
            let operand = self.parts(inst.args[1]);
            let parts = self.update_in_a_loop(&inst, operand);
            self.define(value, &parts);
        }
        Ok(())
    }
}
