//! The operands of machine instructions.

use super::opcode::DataType;
use crate::id;
use crate::ir::{Loc, Sreg};

/// The width of a register. Integers and floats share the untyped classes, so a bitcast costs nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Class {
    #[default]
    Pred,
    B16,
    B32,
    B64,
    B128,
}

impl Class {
    pub const ALL: [Self; 5] = [Self::Pred, Self::B16, Self::B32, Self::B64, Self::B128];

    #[inline]
    pub fn bits(self) -> u32 {
        match self {
            Self::Pred => 1,
            Self::B16 => 16,
            Self::B32 => 32,
            Self::B64 => 64,
            Self::B128 => 128,
        }
    }

    /// The type that declares and moves it.
    #[inline]
    pub fn untyped(self) -> DataType {
        match self {
            Self::Pred => DataType::Pred,
            Self::B16 => DataType::B16,
            Self::B32 => DataType::B32,
            Self::B64 => DataType::B64,
            Self::B128 => DataType::B128,
        }
    }
}

/// Something for each class, by `class as usize`.
pub type PerClass<T> = [T; Class::ALL.len()];

id!(
    /// A virtual register. 0 means none.
    Register
);

impl Register {
    pub const NONE: Self = Self(0);

    #[inline(always)]
    pub fn is_none(self) -> bool {
        self.0 == 0
    }

    #[inline(always)]
    pub fn is_some(self) -> bool {
        self.0 != 0
    }

    #[inline(always)]
    pub fn read(self) -> Operand {
        Operand::Register(Role::Use, self)
    }

    #[inline(always)]
    pub fn written(self) -> Operand {
        Operand::Register(Role::Def, self)
    }
}

/// What an instruction does with a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Use,
    /// Read, and the same register as one of the results.
    Tied,
    /// Written after every operand has been read.
    Def,
    /// Perhaps written before every operand has been read, so it cannot share a register with one.
    EarlyClobber,
}

impl Role {
    #[inline]
    pub fn writes(self) -> bool {
        matches!(self, Self::Def | Self::EarlyClobber)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LabelKind {
    /// Of a block of the IR, numbered by its place in the layout.
    Block,
    /// Of a block that expansion added: the copies on an edge, or one half of a switch.
    Extra,
    JumpTable,
    /// Where the source scope changes. Only debug information names it.
    Scope,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label {
    pub kind: LabelKind,
    pub number: u32,
}

/// How the operands of a group belong together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grouping {
    /// `{a, b}`: the lanes of a vector, the lowest first.
    Vector,
    /// `[a, b]`: a texture, a surface or a tensor, and coordinates in it.
    Coordinates,
    /// `a|b`: a result, and a predicate that comes with it.
    Pair,
    /// `(a, b)`: the arguments or the result of a call.
    List,
}

id!(
    /// A row of `MachineState::constants`.
    ConstantId
);
id!(
    /// A row of `MachineState::symbols`.
    SymbolOperandId
);
id!(
    /// A row of `MachineState::layouts`.
    LayoutId
);
id!(
    /// A row of `MachineState::special_registers`.
    SpecialRegisterId
);

/// An instruction's operands stand in PTX's order, which puts the results first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    Register(Role, Register),
    Integer(i32),
    LongInteger(ConstantId),
    Float32(u32),
    Float64(ConstantId),
    /// A bit pattern, written with so many hexadecimal digits.
    Bits {
        digits: u8,
        bits: u32,
    },
    /// The address of a variable or a function, in its own space.
    Symbol(SymbolOperandId),
    /// The start of the stack frame, in local space.
    Frame,
    /// The start of the spill slots, in local space.
    SpillArea,
    /// The function's own parameter with this index.
    Parameter(u32),
    /// The function's own result.
    Result,
    /// Of the call being made.
    Argument(u32),
    /// The result of the call being made.
    Returned,
    /// Of the indirect call being made.
    Prototype,
    Layout(LayoutId),
    Label(LabelKind, u32),
    Location(Loc),
    Sreg(Sreg),
    /// One that [`Sreg`] lacks.
    SpecialRegister(SpecialRegisterId),
    /// In place of a result that is not wanted.
    Sink,
    /// The memory at this offset from the next operand.
    Address(i32),
    /// The next so many entries, those of inner groups included, form one operand.
    Group(Grouping, u32),
    /// The operands from here on are read or written without being named.
    Implicit,
}

const _: () = assert!(size_of::<Operand>() == 8);

impl From<Label> for Operand {
    #[inline]
    fn from(label: Label) -> Self {
        Self::Label(label.kind, label.number)
    }
}

/// How a parameter or a result lies in the variable that carries it.
#[derive(Clone, Copy, Debug)]
pub struct ParamLayout {
    pub size: u64,
    /// Log2 of the alignment.
    pub align: u8,
    /// Its type, unless it is an array of bytes.
    pub scalar: Option<DataType>,
}
