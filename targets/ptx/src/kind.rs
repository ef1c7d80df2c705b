//! How the IR's simple types map to PTX's registers and type names.
//!
//! An integer whose width PTX lacks sits in the low bits of a 32- or 64-bit register. The bits above it hold
//! anything, except straight after a load, which clears them.

use heddle_components::prelude::*;

use super::text::put;

/// A simple type, as far as selection tells types apart. Pointers count as integers.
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
    /// Void, or not simple.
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
        use Class::*;
        [Pred, B16, B32, B64, B32, B64, B16, B16, B32, B64, B32, B32, B128][self as usize]
    }

    /// Whether PTX has no arithmetic at this integer width.
    #[inline]
    pub fn is_narrow(self) -> bool {
        matches!(self, Self::Pred | Self::Odd | Self::OddLong)
    }

    /// The type that arithmetic names; for an integer, the unsigned one.
    #[inline]
    pub fn name(self) -> &'static str {
        ["pred", "u16", "u32", "u64", "u32", "u64", "f16", "bf16", "f32", "f64", "f16x2", "bf16x2", "b128"]
            [self as usize]
    }

    /// The type that moves, loads and stores name.
    #[inline]
    pub fn storage(self) -> &'static str {
        ["pred", "u16", "u32", "u64", "u32", "u64", "b16", "b16", "f32", "f64", "b32", "b32", "b128"][self as usize]
    }

    /// Whether arithmetic on this kind takes a constant in place of a register.
    #[inline]
    pub fn takes_immediates(self) -> bool {
        !matches!(self, Self::Pred | Self::F16 | Self::Bf16 | Self::F16x2 | Self::Bf16x2 | Self::Other)
    }
}

/// The width of a register. Integers and floats share the untyped classes, so a bitcast costs nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Class {
    Pred,
    B16,
    #[default]
    B32,
    B64,
    B128,
}

impl Class {
    pub const ALL: [Self; 5] = [Self::Pred, Self::B16, Self::B32, Self::B64, Self::B128];

    #[inline]
    pub fn of(ty: Type) -> Self {
        Kind::of(ty).class()
    }

    /// The type that declares and moves it.
    #[inline]
    pub fn name(self) -> &'static str {
        ["pred", "b16", "b32", "b64", "b128"][self as usize]
    }

    #[inline]
    pub fn bits(self) -> u32 {
        [1, 16, 32, 64, 128][self as usize]
    }
}

/// A virtual register: its class, and a number that starts at 1. The default is none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Register(u32);

impl Register {
    #[inline]
    pub fn new(class: Class, number: u32) -> Self {
        Self(number << 3 | class as u32)
    }

    /// The register whose name starts `text`.
    pub fn parse(text: &[u8]) -> Option<Self> {
        Class::ALL.into_iter().find_map(|class| {
            let (prefix, length) = Self::prefix(class);
            let digits = text.strip_prefix(&prefix[..length])?.iter().take_while(|byte| byte.is_ascii_digit());
            Some(Self::new(class, digits.fold(0, |number, digit| number * 10 + u32::from(digit - b'0'))))
                .filter(|it| it.number() != 0)
        })
    }

    /// The padded start of a register's name, and its length. These are the names that NVIDIA's and LLVM's compilers
    /// use, which inline assembly knows to avoid.
    #[inline]
    pub fn prefix(class: Class) -> (&'static [u8; 4], usize) {
        [(b"%p  ", 2), (b"%rs ", 3), (b"%r  ", 2), (b"%rd ", 3), (b"%rq ", 3)][class as usize]
    }

    #[inline]
    pub fn is_some(self) -> bool {
        self.0 != 0
    }

    #[inline]
    pub fn class(self) -> Class {
        Class::ALL[self.0 as usize & 7]
    }

    #[inline]
    pub fn number(self) -> u32 {
        self.0 >> 3
    }

    /// Different for each register of a function, and nearly dense.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Numbers the registers of one function.
#[derive(Clone, Copy, Debug, Default)]
pub struct RegisterFile([u32; 5]);

impl RegisterFile {
    #[inline]
    pub fn fresh(&mut self, class: Class) -> Register {
        let count = &mut self.0[class as usize];
        *count += 1;
        Register::new(class, *count)
    }

    pub fn include(&mut self, register: Register) {
        let count = &mut self.0[register.class() as usize];
        *count = register.number().max(*count);
    }

    pub fn declare(&self, out: &mut Vec<u8>) {
        for class in Class::ALL.into_iter().filter(|&class| self.count(class) != 0) {
            let (prefix, length) = Register::prefix(class);
            put!(out, "\t.reg .", class.name(), " ");
            out.extend_from_slice(&prefix[..length]);
            put!(out, "<", self.count(class) + 1, ">;\n");
        }
    }

    pub fn count(&self, class: Class) -> u32 {
        self.0[class as usize]
    }
}

/// The qualifier of a state space, with its dot; empty for the generic space, and none for one that has no name.
#[inline]
pub fn space_name(space: Space) -> Option<&'static str> {
    Some(match space {
        Space::GENERIC => "",
        Space::GLOBAL => ".global",
        Space::SHARED => ".shared",
        Space::CONSTANT => ".const",
        Space::LOCAL => ".local",
        Space::SHARED_CLUSTER => ".shared::cluster",
        Space::PARAM => ".param",
        _ => return None,
    })
}

/// The space that a variable is placed in.
#[inline]
pub fn home_space(symbol: &Symbol) -> Space {
    if symbol.space == Space::GENERIC { Space::GLOBAL } else { symbol.space }
}
