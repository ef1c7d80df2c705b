//! Loads and stores that PTX cannot do in one piece: odd sizes, too little alignment, and unusual vectors.

use heddle_components::prelude::*;
use smallvec::SmallVec;

use super::integers::word_for;
use super::{Kept, Outcome, Removed, Replaced};
use crate::select::split_address;

/// Whether one access has this size.
#[inline]
pub fn is_whole_bytes(ty: Type) -> bool {
    matches!(ty.total_bits(), 8 | 16 | 32 | 64)
}

#[inline]
pub fn access(f: &mut Func, value: Value) -> Outcome {
    let inst = &f[value];
    let ty = if inst.op == Op::Load { inst.ty } else { f.ty(inst.args[1]) };
    if ty.fits_register() && is_whole_bytes(ty) && ty.bytes() <= 1 << inst.aux.min(4) {
        Kept
    } else {
        unusual(f, value, ty)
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

fn unusual(f: &mut Func, value: Value, ty: Type) -> Outcome {
    let inst = f[value].with_aux(f[value].aux.max(object_alignment(f, f[value].args[0])).min(4));
    let mut parts = SmallVec::<[(Type, u64); 4]>::new();
    f.types().for_each_part(ty, &mut |part, offset| parts.push((part, offset)));
    let uniform =
        matches!(parts.len(), 1 | 2 | 4) && parts.iter().all(|&(part, _)| part == parts[0].0 && is_whole_bytes(part));
    if uniform && !ty.is_aggregate() && ty.bytes() <= 1 << inst.aux {
        return Kept;
    }
    let refusal = if inst.order() != MemoryOrder::Plain {
        Some("an atomic access must be aligned to its size, which must be 1, 2, 4, 8 or 16 bytes")
    } else {
        (ty.is_vector() && !ty.bits().is_multiple_of(8)).then_some("a volatile vector must have lanes of whole bytes")
    };
    if let Some(refusal) = refusal {
        f.fail(value, Error::unsupported(format!("cannot {} {}: {refusal}", inst.op.name(), f.types().name(ty))));
        return Kept;
    }
    let b = &mut f.before(value);
    // The same access for `ty` at `offset`; `data` is none for a load.
    let piece = |b: &mut Builder, ty: Type, offset: u64, data: Value| {
        let (pointer, align) = (b.offset(inst.args[0], offset as i64), align_at(inst.aux, offset as i64));
        let access = if data.is_none() { Inst::load(ty, pointer, align) } else { Inst::store(pointer, data, align) };
        b.emit(access.with_flags(inst.flags))
    };
    let is_load = inst.op == Op::Load;
    if !ty.fits_register() {
        let mut results = Vec::new();
        for (&(part, offset), index) in parts.iter().zip(0..) {
            let data =
                if is_load { Value::NONE } else { b.emit(Inst::new(Op::Part, part, [inst.args[1]]).with_imm(index)) };
            results.push(piece(b, part, offset, data));
        }
        if !is_load {
            return Removed;
        }
        let pack = b.f.list(Op::Pack, ty, &results, &[]);
        return Replaced(b.emit(pack));
    }

    let word = word_for(Type::int(ty.total_bits()));
    let mut bits = if is_load { Value::NONE } else { b.reinterpret(inst.args[1], word) };
    let mut offset = 0;
    while offset < ty.bytes() {
        let bytes = 1 << (ty.bytes() - offset).ilog2().min(align_at(inst.aux, offset.into()).into());
        let (unit, shift) = (Type::int(bytes * 8), u64::from(offset * 8));
        if is_load {
            let loaded = piece(b, unit, offset.into(), Value::NONE);
            let wide = b.cast(Op::ZExt, loaded, word);
            let placed = b.binary_with(Op::Shl, wide, shift);
            bits = if bits.is_none() { placed } else { b.binary(Op::Or, bits, placed) };
        } else {
            let low = b.binary_with(Op::LShr, bits, shift);
            let data = b.cast(Op::Trunc, low, unit);
            piece(b, unit, offset.into(), data);
        }
        offset += bytes;
    }
    if is_load { Replaced(b.reinterpret(bits, ty)) } else { Removed }
}
