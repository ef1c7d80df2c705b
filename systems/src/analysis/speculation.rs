//! Which accesses can run where the source did not run them, and which values cannot be poison.

use heddle_components::prelude::*;

use super::alias::is_dynamic_shared;

/// Log2 of the alignment that `pointer` is known to have, if an access of `bytes` there cannot fault: it lies inside
/// an object that exists, and is as aligned as its size, or as `claimed_align` where that is less.
pub fn safe_alignment(f: &Func, pointer: Value, bytes: u32, claimed_align: u8) -> Option<u8> {
    let (base, offset) = f.split_offset(pointer);
    let object = f.as_unary(base, Op::SpaceCast).unwrap_or(base);
    let extent = extent_of(f, &f[object])?;
    let is_inside = u64::try_from(offset).is_ok_and(|offset| offset + u64::from(bytes) <= extent.size);
    let align = align_at(extent.align, offset);
    let needed_align = claimed_align.min(bytes.next_power_of_two().ilog2() as u8);
    (is_inside && align >= needed_align).then_some(align)
}

/// The bytes that are known to be there from an address on.
struct Extent {
    size: u64,
    /// Log2 of the address's alignment.
    align: u8,
}

fn extent_of(f: &Func, object: &Inst) -> Option<Extent> {
    match object.op {
        Op::Alloca => Some(Extent { size: object.imm.into(), align: object.aux }),
        Op::Param => {
            let abi = &f.signature().params[object.imm as usize];
            let attributes = &f.state.info.params[object.imm as usize];
            Some(match abi.byval {
                Some(ty) => Extent { size: f.types().size(ty), align: abi.align.unwrap_or(f.types().align(ty)) },
                None => Extent { size: attributes.dereferenceable.into(), align: attributes.align },
            })
        }
        Op::Global => {
            let symbol = &f.program.symbols[object.symbol()];
            if is_dynamic_shared(symbol) || symbol.linkage == Linkage::ExternWeak {
                return None;
            }
            f.program.variable(object.symbol()).map(|variable| Extent { size: variable.size, align: variable.align })
        }
        _ => None,
    }
}

/// Whether control may fail to go on past the instruction, because it ends the thread or never returns.
pub fn may_not_continue(inst: &Inst) -> bool {
    match inst.op {
        Op::Trap => true,
        Op::Intrinsic => inst.effects().contains(Effects::NO_RETURN),
        Op::Asm => inst.effects().intersects(Effects::WRITES | Effects::NO_RETURN),
        Op::Call => inst.effects().intersects(Effects::WRITES | Effects::SIDE | Effects::NO_RETURN),
        _ => false,
    }
}

/// Whether `value` is known not to be poison.
///
/// The flags of an instruction do not tell: `gvn` may have dropped those of an operand after it drew a range from
/// them. A load may yet be replaced by what was stored, and a parameter by an argument.
pub fn is_never_poison(f: &Func, value: Value) -> bool {
    let inst = &f[value];
    match inst.op {
        Op::Const | Op::Global | Op::Alloca | Op::Freeze | Op::Sreg => true,
        Op::Param => f.is_kernel(),
        Op::SpaceCast => matches!(f[inst.args[0]].op, Op::Global | Op::Alloca),
        Op::PtrAdd => safe_alignment(f, value, 0, 0).is_some() && f[f.split_offset(value).0].op != Op::Param,
        _ => false,
    }
}
