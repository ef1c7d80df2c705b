//! Cutting a row of bits into parts of other widths.

use heddle_components::prelude::*;

use super::{Parts, Splitter};

impl Splitter<'_, '_, '_> {
    /// The parts of a value of type `to` that has the bits of `parts`, lowest first, with zeros above them.
    pub(super) fn repack(&mut self, parts: &[Value], to: Type) -> Parts {
        let types = self.part_types(to);
        self.repack_as(parts, &types)
    }

    pub(super) fn repack_as(&mut self, mut parts: &[Value], types: &[Type]) -> Parts {
        let b = &mut self.b;
        let mut result = Parts::new();
        // How many bits of the first of `parts` are already placed, and those bits as an integer.
        let mut taken = 0;
        let mut source = Value::NONE;
        for &ty in types {
            let width = ty.total_bits();
            let mut filled = 0;
            let mut word = Value::NONE;
            while let Some(&part) = parts.first().filter(|_| filled < width) {
                let available = b.f.ty(part).total_bits() - taken;
                let piece = if taken == 0 && filled == 0 && available == width {
                    part
                } else {
                    if taken == 0 {
                        source = b.bits_of(part);
                    }
                    let piece = b.binary_with(Op::LShr, source, taken.into());
                    let piece = b.resize(Op::ZExt, piece, Type::int(width));
                    b.binary_with(Op::Shl, piece, filled.into())
                };
                word = match word {
                    Value::NONE => piece,
                    _ => b.emit(Inst::new(Op::Or, Type::int(width), [word, piece]).with_flags(Flags::DISJOINT)),
                };
                let count = available.min(width - filled);
                filled += count;
                taken += count;
                if count == available {
                    parts = &parts[1..];
                    taken = 0;
                }
            }
            result.push(if word.is_none() { b.constant(ty, 0) } else { b.reinterpret(word, ty) });
        }
        result
    }
}
