//! How the IR's types and address spaces map to PTX's registers, types and state spaces.
//!
//! An integer whose width PTX lacks sits in the low bits of a 32- or 64-bit register. The bits above it hold
//! anything, except straight after a load, which clears them.

use heddle_components::machine::{Class, DataType, StateSpace};
use heddle_components::prelude::*;

/// A type that fits a register, as far as selection tells types apart. Pointers count as integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Pred,
    I16,
    I32,
    I64,
    /// 2 to 15 bits, or 17 to 31.
    Odd,
    /// 33 to 63 bits.
    OddLong,
    F16,
    Bf16,
    F32,
    F64,
    F16x2,
    Bf16x2,
    /// Void, or too large for a register.
    Other,
}

pub const KINDS: usize = Kind::Other as usize + 1;

impl Kind {
    #[inline]
    pub fn of(ty: Type) -> Self {
        match ty {
            Type::I32 => Self::I32,
            Type::F32 => Self::F32,
            Type::I64 => Self::I64,
            _ if ty.is_int() || ty.is_ptr() => match ty.bits() {
                64 => Self::I64,
                1 => Self::Pred,
                32 => Self::I32,
                16 => Self::I16,
                bits if bits < 32 => Self::Odd,
                33..64 => Self::OddLong,
                _ => Self::Other,
            },
            Type::F16 => Self::F16,
            Type::BF16 => Self::Bf16,
            Type::F64 => Self::F64,
            Type::F16X2 => Self::F16x2,
            Type::BF16X2 => Self::Bf16x2,
            _ => Self::Other,
        }
    }

    /// This kind as a member of a set.
    #[inline]
    pub const fn bit(self) -> u16 {
        1 << self as u16
    }

    #[inline]
    pub fn class(self) -> Class {
        match self {
            Self::Pred => Class::Pred,
            Self::I16 | Self::F16 | Self::Bf16 => Class::B16,
            Self::I32 | Self::Odd | Self::F32 | Self::F16x2 | Self::Bf16x2 => Class::B32,
            Self::I64 | Self::OddLong | Self::F64 => Class::B64,
            Self::Other => Class::B128,
        }
    }

    /// Whether PTX has no arithmetic at this integer width.
    #[inline]
    pub fn is_narrow(self) -> bool {
        matches!(self, Self::Pred | Self::Odd | Self::OddLong)
    }

    /// The type that arithmetic names; for an integer, the unsigned one.
    #[inline]
    pub fn arithmetic_type(self) -> DataType {
        match self {
            Self::Pred => DataType::Pred,
            Self::I16 => DataType::U16,
            Self::I32 | Self::Odd => DataType::U32,
            Self::I64 | Self::OddLong => DataType::U64,
            Self::F16 => DataType::F16,
            Self::Bf16 => DataType::Bf16,
            Self::F32 => DataType::F32,
            Self::F64 => DataType::F64,
            Self::F16x2 => DataType::F16x2,
            Self::Bf16x2 => DataType::Bf16x2,
            Self::Other => DataType::B128,
        }
    }

    /// The type that moves, loads and stores name.
    #[inline]
    pub fn storage_type(self) -> DataType {
        match self {
            Self::F16 | Self::Bf16 => DataType::B16,
            Self::F16x2 | Self::Bf16x2 => DataType::B32,
            _ => self.arithmetic_type(),
        }
    }

    /// Whether arithmetic on this kind takes a constant in place of a register.
    #[inline]
    pub fn takes_immediates(self) -> bool {
        !matches!(self, Self::Pred | Self::F16 | Self::Bf16 | Self::F16x2 | Self::Bf16x2 | Self::Other)
    }
}

/// The class of the register that holds a value of this type.
#[inline]
pub fn class_of(ty: Type) -> Class {
    Kind::of(ty).class()
}

/// The type that an access to a whole number of bytes names.
#[inline]
pub fn access_type(ty: Type) -> DataType {
    if ty == Type::I8 { DataType::U8 } else { Kind::of(ty).storage_type() }
}

/// The unsigned integer that fills a register, where there is one.
#[inline]
pub fn unsigned(class: Class) -> DataType {
    match class {
        Class::B16 => DataType::U16,
        Class::B32 => DataType::U32,
        Class::B64 => DataType::U64,
        Class::Pred | Class::B128 => class.untyped(),
    }
}

/// The signed integer that fills a register, where there is one.
#[inline]
pub fn signed(class: Class) -> DataType {
    match class {
        Class::B16 => DataType::S16,
        Class::B32 => DataType::S32,
        Class::B64 => DataType::S64,
        Class::Pred | Class::B128 => class.untyped(),
    }
}

/// None for an address space that PTX has no name for.
#[inline]
pub fn state_space(space: Space) -> Option<StateSpace> {
    match space {
        Space::GENERIC => Some(StateSpace::None),
        Space::GLOBAL => Some(StateSpace::Global),
        Space::SHARED => Some(StateSpace::Shared),
        Space::CONSTANT => Some(StateSpace::Constant),
        Space::LOCAL => Some(StateSpace::Local),
        Space::SHARED_CLUSTER => Some(StateSpace::SharedCluster),
        Space::PARAM => Some(StateSpace::Param),
        _ => None,
    }
}

/// The space that a variable is placed in.
#[inline]
pub fn home_space(symbol: &Symbol) -> Space {
    if symbol.space == Space::GENERIC { Space::GLOBAL } else { symbol.space }
}
