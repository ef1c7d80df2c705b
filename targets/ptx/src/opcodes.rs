//! Between opcodes and PTX's mnemonics. Expansion builds opcodes field by field, and they are spelled here; templates
//! hold mnemonics, which are parsed here. Either happens once for each opcode.

use heddle_components::machine::*;
use heddle_components::prelude::*;

use crate::text::{Qualifier, put};

/// Memory orders. Older targets get volatile accesses and `membar`.
pub const MEMORY_MODEL: Needs = sm(70);
pub const CLUSTERS: Needs = sm(90);
pub const ATOMIC_SCOPES: Needs = sm(60);
pub const NON_COHERENT_LOADS: Needs = sm(32);
pub const JUMP_TABLES: Needs = sm(30).ptx(60);
pub const DYNAMIC_ALLOCA: Needs = sm(52).ptx(73);
pub const GENERIC_PARAMETERS: Needs = sm(70).ptx(77);
pub const WIDE_REGISTERS: Needs = sm(70).ptx(83);

/// The descriptor of an opcode that expansion builds.
pub fn describe(opcode: Opcode) -> Descriptor {
    let is_directive = matches!(
        opcode.operation,
        Operation::Label
            | Operation::Location
            | Operation::NoUnroll
            | Operation::JumpTable
            | Operation::BeginCall
            | Operation::EndCall
            | Operation::DeclareParameter
            | Operation::Prototype
    );
    Descriptor {
        opcode,
        properties: properties_of(opcode),
        effects: effects_of(opcode),
        needs: needs_of(opcode),
        spelling: if is_directive { Spelling::Directive } else { spell(opcode) },
    }
}

pub fn properties_of(opcode: Opcode) -> Properties {
    match opcode.operation {
        Operation::Branch | Operation::IndexedBranch | Operation::Return | Operation::Exit => Properties::TERMINATOR,
        Operation::Mov => Properties::MOVE | Properties::REMATERIALIZABLE,
        Operation::Load if opcode.space == StateSpace::Param => Properties::REMATERIALIZABLE,
        _ => Properties::empty(),
    }
}

fn effects_of(opcode: Opcode) -> Effects {
    let ordered = Effects::OPAQUE.difference(Effects::CONVERGENT);
    match opcode.operation {
        Operation::Load | Operation::Store if opcode.semantics != Semantics::None => ordered,
        Operation::Load => Op::Load.effects(),
        Operation::Store => Op::Store.effects(),
        Operation::Atom | Operation::Fence | Operation::Membar => ordered,
        Operation::Alloca => Op::DynAlloca.effects(),
        Operation::Call => Effects::OPAQUE,
        Operation::Trap => Op::Trap.effects(),
        Operation::Branch | Operation::IndexedBranch | Operation::Return | Operation::Exit => Effects::SIDE,
        _ => Effects::empty(),
    }
}

/// What an opcode that expansion builds needs of the target.
pub fn needs_of(opcode: Opcode) -> Needs {
    let mut needs = match opcode.operation {
        Operation::Atom => atomic_needs(opcode),
        Operation::IndexedBranch => JUMP_TABLES,
        Operation::Alloca => DYNAMIC_ALLOCA,
        Operation::Cvta if opcode.space == StateSpace::Param => GENERIC_PARAMETERS,
        _ if opcode.types[0] == DataType::B128 => WIDE_REGISTERS,
        _ => ANY,
    };
    if !matches!(opcode.semantics, Semantics::None | Semantics::Volatile) {
        needs = needs.and(MEMORY_MODEL);
    }
    if opcode.operation == Operation::Atom && opcode.scope != ThreadScope::None {
        needs = needs.and(ATOMIC_SCOPES);
    }
    if opcode.scope == ThreadScope::Cluster || opcode.space == StateSpace::SharedCluster {
        needs = needs.and(CLUSTERS);
    }
    if opcode.modifiers.contains(Modifiers::NON_COHERENT) {
        needs = needs.and(NON_COHERENT_LOADS);
    }
    needs
}

fn atomic_needs(opcode: Opcode) -> Needs {
    match (opcode.modes[0], opcode.types[0]) {
        (_, DataType::B128) => sm(90).ptx(83),
        (Mode::And | Mode::Or | Mode::Xor | Mode::Min | Mode::Max, DataType::B64 | DataType::S64 | DataType::U64) => {
            sm(32)
        }
        (_, DataType::F64) => sm(60),
        (_, DataType::F16) => sm(70).ptx(63),
        (_, DataType::F16x2) => sm(60).ptx(62),
        (_, DataType::Bf16 | DataType::Bf16x2) => sm(90),
        _ => ANY,
    }
}

/// The `atom` for a read-modify-write, without its order, scope and space; none where PTX has none.
pub fn atomic_opcode(op: RmwOp, ty: Type) -> Option<Opcode> {
    use DataType::*;
    let atom = |mode, ty| Opcode::typed(Operation::Atom, ty).with_mode(mode);
    let by_width = |mode, short, long| match ty.total_bits() {
        32 => Some(atom(mode, short)),
        64 => Some(atom(mode, long)),
        _ => Option::None,
    };
    match op {
        RmwOp::Xchg if ty == Type::I128 => Some(atom(Mode::Exchange, B128)),
        _ if !ty.fits_register() => Option::None,
        RmwOp::Xchg => by_width(Mode::Exchange, B32, B64),
        RmwOp::Add => by_width(Mode::Add, U32, U64),
        RmwOp::And => by_width(Mode::And, B32, B64),
        RmwOp::Or => by_width(Mode::Or, B32, B64),
        RmwOp::Xor => by_width(Mode::Xor, B32, B64),
        RmwOp::Max => by_width(Mode::Max, S32, S64),
        RmwOp::Min => by_width(Mode::Min, S32, S64),
        RmwOp::UMax => by_width(Mode::Max, U32, U64),
        RmwOp::UMin => by_width(Mode::Min, U32, U64),
        RmwOp::UIncWrap if ty == Type::I32 => Some(atom(Mode::Inc, U32)),
        RmwOp::UDecWrap if ty == Type::I32 => Some(atom(Mode::Dec, U32)),
        RmwOp::FAdd => Some(match ty {
            Type::F32 => atom(Mode::Add, F32),
            Type::F64 => atom(Mode::Add, F64),
            Type::F16 => atom(Mode::Add, F16).with(Modifiers::NO_FLUSH),
            Type::F16X2 => atom(Mode::Add, F16x2).with(Modifiers::NO_FLUSH),
            Type::BF16 => atom(Mode::Add, Bf16).with(Modifiers::NO_FLUSH),
            _ => atom(Mode::Add, Bf16x2).with(Modifiers::NO_FLUSH),
        }),
        _ => Option::None,
    }
}

/// Spells the fields that expansion sets, in PTX's order.
fn spell(opcode: Opcode) -> Spelling {
    let flag = |modifier, text| if opcode.modifiers.contains(modifier) { text } else { "" };
    let mut bytes = Vec::with_capacity(32);
    let out = &mut bytes;
    put!(out, "\t", opcode.operation.word(), flag(Modifiers::UNIFORM, ".uni"), flag(Modifiers::TO_SPACE, ".to"));
    put!(out, Qualifier(opcode.semantics.word()), Qualifier(opcode.scope.word()), Qualifier(opcode.space.word()));
    put!(out, flag(Modifiers::NON_COHERENT, ".nc"), flag(Modifiers::VECTOR_2, ".v2"), flag(Modifiers::VECTOR_4, ".v4"));
    put!(out, Qualifier(opcode.modes[0].word()), flag(Modifiers::NO_FLUSH, ".noftz"));
    put!(out, Qualifier(opcode.types[0].word()), Qualifier(opcode.types[1].word()), " ");
    Spelling::Mnemonic(bytes)
}

/// The fields of a mnemonic such as `cvt.rn.ftz.f16.f32`.
pub fn parse_mnemonic(mnemonic: &str) -> Opcode {
    let mut words = mnemonic.as_bytes().split(|&byte| byte == b'.');
    let operation = words.next().and_then(Operation::from_word);
    let mut opcode = Opcode::new(operation.unwrap_or(Operation::None));
    for word in words {
        if !add_qualifier(&mut opcode, word) {
            opcode.modifiers |= Modifiers::OTHER;
        }
    }
    opcode
}

/// False where no field has room for the qualifier.
fn add_qualifier(opcode: &mut Opcode, word: &[u8]) -> bool {
    fn fill<T: Default + PartialEq>(fields: &mut [T], value: T) -> bool {
        let Some(empty) = fields.iter_mut().find(|field| **field == T::default()) else { return false };
        *empty = value;
        true
    }
    use std::slice::from_mut;
    if let Some(ty) = DataType::from_word(word) {
        fill(&mut opcode.types, ty)
    } else if let Some(mode) = Mode::from_word(word) {
        fill(&mut opcode.modes, mode)
    } else if let Some(rounding) = RoundingMode::from_word(word) {
        fill(from_mut(&mut opcode.rounding), rounding)
    } else if let Some(space) = StateSpace::from_word(word) {
        fill(from_mut(&mut opcode.space), space)
    } else if let Some(semantics) = Semantics::from_word(word) {
        fill(from_mut(&mut opcode.semantics), semantics)
    } else if let Some(scope) = ThreadScope::from_word(word) {
        fill(from_mut(&mut opcode.scope), scope)
    } else if let Some(shape) = MatrixShape::from_word(word) {
        fill(from_mut(&mut opcode.shape), shape)
    } else if let Some(modifier) = parse_modifier(word) {
        opcode.modifiers |= modifier;
        true
    } else {
        false
    }
}

fn parse_modifier(word: &[u8]) -> Option<Modifiers> {
    Some(match word {
        b"uni" => Modifiers::UNIFORM,
        b"to" => Modifiers::TO_SPACE,
        b"nc" => Modifiers::NON_COHERENT,
        b"v2" => Modifiers::VECTOR_2,
        b"v4" => Modifiers::VECTOR_4,
        b"ftz" => Modifiers::FLUSH,
        b"noftz" => Modifiers::NO_FLUSH,
        b"sat" => Modifiers::SATURATE,
        b"satfinite" => Modifiers::SATURATE_FINITE,
        b"relu" => Modifiers::RELU,
        b"NaN" => Modifiers::PROPAGATE_NAN,
        b"sync" => Modifiers::SYNC,
        b"aligned" => Modifiers::ALIGNED,
        b"async" => Modifiers::ASYNC,
        b"trans" => Modifiers::TRANSPOSE,
        b"x1" => Modifiers::ONE_MATRIX,
        b"x2" => Modifiers::TWO_MATRICES,
        b"x4" => Modifiers::FOUR_MATRICES,
        b"shiftamt" => Modifiers::SHIFT_AMOUNT,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mnemonic_becomes_fields() {
        let conversion = parse_mnemonic("cvt.rn.ftz.f16.f32");
        let expected = Opcode::converting(Operation::Cvt, DataType::F16, DataType::F32).with(Modifiers::FLUSH);
        assert_eq!(conversion, Opcode { rounding: RoundingMode::Nearest, ..expected });

        let product = parse_mnemonic("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32");
        assert_eq!(product.shape, MatrixShape::M16n8k16);
        assert_eq!(product.modes, [Mode::Row, Mode::Column]);
        assert_eq!(product.types, [DataType::F32, DataType::F16, DataType::F16, DataType::F32]);
        assert_eq!(product.modifiers, Modifiers::SYNC | Modifiers::ALIGNED);
    }

    #[test]
    fn a_qualifier_without_a_field_is_flagged() {
        assert!(parse_mnemonic("prmt.b32.f4e").modifiers.contains(Modifiers::OTHER));
        assert!(parse_mnemonic("cp.async.ca.shared.global").modifiers.contains(Modifiers::OTHER));
    }

    #[test]
    fn spelling_undoes_parsing() {
        for mnemonic in ["ld.global.nc.v4.f32", "atom.acq_rel.sys.shared.add.noftz.f16x2", "cvta.to.local.u64"] {
            let Spelling::Mnemonic(bytes) = spell(parse_mnemonic(mnemonic)) else { panic!("{mnemonic} is text") };
            assert_eq!(bytes.trim_ascii(), mnemonic.as_bytes());
        }
    }
}
