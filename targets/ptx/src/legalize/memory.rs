//! Loads and stores that PTX cannot do in one piece: odd sizes, too little alignment, and unusual vectors.

use heddle_components::prelude::*;
use smallvec::SmallVec;

use super::integers::word_for;
use super::{Kept, Legalized, Removed, Replaced};
use crate::select::split_address;

/// Whether one access has this size.
#[inline]
pub fn is_whole_bytes(ty: Type) -> bool {
    matches!(ty.total_bits(), 8 | 16 | 32 | 64)
}

/// Log2 of the bytes in the widest access.
const WIDEST: u8 = 4;

#[inline]
pub fn access(f: &mut Func, value: Value) -> Legalized {
    let inst = &f[value];
    // Memory may keep what it holds. The optimiser cannot say so, since that may be poison.
    if inst.op == Op::Store && is_undefined(f, inst.args[1]) && inst.is_plain_access() {
        return Removed;
    }
    let ty = if inst.op == Op::Load { inst.ty } else { f.ty(inst.args[1]) };
    let is_legal = ty.fits_register() && is_whole_bytes(ty) && ty.bytes() <= 1 << inst.aux.min(WIDEST);
    if is_legal { Kept } else { unusual(f, value, ty) }
}

#[inline]
fn is_undefined(f: &Func, value: Value) -> bool {
    match f[value].op {
        Op::Pack => f.operands(value).iter().all(|&part| f[f.resolve(part)].op == Op::Undef),
        op => op == Op::Undef,
    }
}

/// Log2 of the alignment that the object behind a pointer gives it.
fn object_alignment(f: &Func, pointer: Value) -> u8 {
    let (base, offset) = split_address(f, pointer);
    let align = match f[base].op {
        Op::Alloca => f[base].aux,
        Op::Global => f.program.variable(f[base].symbol()).map_or(0, |variable| variable.align),
        _ => 0,
    };
    align_at(align, offset)
}

struct PartAt {
    ty: Type,
    offset: u64,
}

fn unusual(f: &mut Func, value: Value, ty: Type) -> Legalized {
    let align = f[value].aux.max(object_alignment(f, f[value].args[0])).min(WIDEST);
    let access = f[value].with_aux(align);
    let mut parts = SmallVec::<[PartAt; 4]>::new();
    f.types().for_each_part(ty, &mut |ty, offset| parts.push(PartAt { ty, offset }));
    let is_uniform = parts.iter().all(|part| part.ty == parts[0].ty && is_whole_bytes(part.ty));
    if matches!(parts.len(), 1 | 2 | 4) && is_uniform && !ty.is_aggregate() && ty.bytes() <= 1 << align {
        return Kept;
    }
    if let Some(why) = why_indivisible(&access, ty) {
        f.fail(value, Error::unsupported(format!("cannot {} {}: {why}", access.op.name(), f.types().name(ty))));
        return Kept;
    }
    let b = &mut f.before(value);
    match access.op {
        Op::Load if ty.fits_register() => return Replaced(load_in_pieces(b, &access, ty)),
        Op::Load => return Replaced(load_parts(b, &access, &parts)),
        _ if ty.fits_register() => store_in_pieces(b, &access, ty),
        _ => store_parts(b, &access, &parts),
    }
    Removed
}

fn why_indivisible(access: &Inst, ty: Type) -> Option<&'static str> {
    if access.order() != MemoryOrder::Plain {
        Some("an atomic access must be aligned to its size, which must be 1, 2, 4, 8 or 16 bytes")
    } else if ty.is_vector() && !ty.bits().is_multiple_of(8) {
        Some("a volatile vector must have lanes of whole bytes")
    } else {
        None
    }
}

/// A load like `access`, of `ty` at `offset` from its address.
fn load_at(b: &mut Builder, access: &Inst, ty: Type, offset: u64) -> Value {
    let pointer = b.offset(access.args[0], offset as i64);
    b.emit(Inst::load(ty, pointer, align_at(access.aux, offset as i64)).with_flags(access.flags))
}

fn store_at(b: &mut Builder, access: &Inst, data: Value, offset: u64) {
    let pointer = b.offset(access.args[0], offset as i64);
    b.emit(Inst::store(pointer, data, align_at(access.aux, offset as i64)).with_flags(access.flags));
}

fn load_parts(b: &mut Builder, access: &Inst, parts: &[PartAt]) -> Value {
    let loaded: Vec<_> = parts.iter().map(|part| load_at(b, access, part.ty, part.offset)).collect();
    let pack = b.f.list(Op::Pack, access.ty, &loaded, &[]);
    b.emit(pack)
}

fn store_parts(b: &mut Builder, access: &Inst, parts: &[PartAt]) {
    for (part, index) in parts.iter().zip(0..) {
        let data = b.emit(Inst::new(Op::Part, part.ty, [access.args[1]]).with_imm(index));
        store_at(b, access, data, part.offset);
    }
}

/// The widest aligned integers that make up a value of one register, in order.
fn aligned_pieces(ty: Type, align: u8) -> impl Iterator<Item = PartAt> {
    let mut offset = 0;
    std::iter::from_fn(move || {
        let most = (ty.bytes() - offset).checked_ilog2()?;
        let bytes = 1 << most.min(align_at(align, offset.into()).into());
        let piece = PartAt { ty: Type::int(bytes * 8), offset: offset.into() };
        offset += bytes;
        Some(piece)
    })
}

fn load_in_pieces(b: &mut Builder, access: &Inst, ty: Type) -> Value {
    let word = word_for(Type::int(ty.total_bits()));
    let mut bits = Value::NONE;
    for piece in aligned_pieces(ty, access.aux) {
        let loaded = load_at(b, access, piece.ty, piece.offset);
        let wide = b.cast(Op::ZExt, loaded, word);
        let placed = b.binary_with(Op::Shl, wide, piece.offset * 8);
        bits = if bits.is_none() { placed } else { b.binary(Op::Or, bits, placed) };
    }
    b.reinterpret(bits, ty)
}

fn store_in_pieces(b: &mut Builder, access: &Inst, ty: Type) {
    let bits = b.reinterpret(access.args[1], word_for(Type::int(ty.total_bits())));
    for piece in aligned_pieces(ty, access.aux) {
        let low = b.binary_with(Op::LShr, bits, piece.offset * 8);
        let data = b.cast(Op::Trunc, low, piece.ty);
        store_at(b, access, data, piece.offset);
    }
}
