//! The builder's types and values, and how LLVM IR spells them.

use std::fmt;
use std::hash::{BuildHasher, RandomState};

/// A number, a Boolean, or a pointer to either or to another pointer.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Type {
    class: Class,
    bits: u8,
    indirections: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Class {
    Bool,
    Signed,
    Unsigned,
    Float,
    BFloat,
    Pointer,
}

impl Type {
    /// `bool`. In memory it takes a byte.
    pub const BOOL: Self = Self::scalar(Class::Bool, 1);
    /// `i8`.
    pub const I8: Self = Self::scalar(Class::Signed, 8);
    /// `i16`.
    pub const I16: Self = Self::scalar(Class::Signed, 16);
    /// `i32`.
    pub const I32: Self = Self::scalar(Class::Signed, 32);
    /// `i64`.
    pub const I64: Self = Self::scalar(Class::Signed, 64);
    /// `u8`.
    pub const U8: Self = Self::scalar(Class::Unsigned, 8);
    /// `u16`.
    pub const U16: Self = Self::scalar(Class::Unsigned, 16);
    /// `u32`.
    pub const U32: Self = Self::scalar(Class::Unsigned, 32);
    /// `u64`.
    pub const U64: Self = Self::scalar(Class::Unsigned, 64);
    /// IEEE 754's half precision.
    pub const F16: Self = Self::scalar(Class::Float, 16);
    /// The upper half of an `f32`.
    pub const BF16: Self = Self::scalar(Class::BFloat, 16);
    /// `f32`.
    pub const F32: Self = Self::scalar(Class::Float, 32);
    /// `f64`.
    pub const F64: Self = Self::scalar(Class::Float, 64);

    const fn scalar(class: Class, bits: u8) -> Self {
        Self { class, bits, indirections: 0 }
    }

    /// A pointer to this type. It may point into any kind of memory, and Heddle works out which.
    pub const fn pointer(self) -> Self {
        Self { indirections: self.indirections.saturating_add(1), ..self }
    }

    /// What a pointer points to.
    pub fn pointee(self) -> Option<Self> {
        Some(Self { indirections: self.indirections.checked_sub(1)?, ..self })
    }

    /// In bytes, which is also its alignment.
    pub fn size(self) -> u32 {
        self.bits().div_ceil(8)
    }

    pub(super) fn bits(self) -> u32 {
        if self.indirections == 0 { self.bits.into() } else { 64 }
    }

    pub(super) fn class(self) -> Class {
        if self.indirections == 0 { self.class } else { Class::Pointer }
    }

    pub(super) fn is_integer(self) -> bool {
        matches!(self.class(), Class::Signed | Class::Unsigned)
    }

    pub(super) fn is_float(self) -> bool {
        matches!(self.class(), Class::Float | Class::BFloat)
    }

    pub(super) fn llvm(self) -> &'static str {
        match (self.class(), self.bits) {
            (Class::Pointer, _) => "ptr",
            (Class::BFloat, _) => "bfloat",
            (Class::Float, 16) => "half",
            (Class::Float, 32) => "float",
            (Class::Float, _) => "double",
            (_, 1) => "i1",
            (_, 8) => "i8",
            (_, 16) => "i16",
            (_, 32) => "i32",
            _ => "i64",
        }
    }

    /// As it ends the name of an intrinsic.
    pub(super) fn suffix(self) -> String {
        if self.is_float() { self.to_string() } else { self.llvm().to_owned() }
    }

    /// The attribute that says how it is widened in a call, with a space after it.
    pub(super) fn extension(self) -> &'static str {
        match self.class() {
            Class::Signed if self.bits < 32 => "signext ",
            Class::Unsigned | Class::Bool if self.bits < 32 => "zeroext ",
            _ => "",
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        (0..self.indirections).try_for_each(|_| out.write_str("*"))?;
        match self.class {
            Class::Signed => write!(out, "i{}", self.bits),
            Class::Unsigned => write!(out, "u{}", self.bits),
            Class::Float => write!(out, "f{}", self.bits),
            Class::BFloat => out.write_str("bf16"),
            Class::Bool | Class::Pointer => out.write_str("bool"),
        }
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

/// Tells a module or a body from every other, so that a handle is refused by those that did not make it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Owner(u64);

impl Owner {
    pub fn new() -> Self {
        Self(RandomState::new().hash_one(0))
    }
}

/// A constant, or the result of an operation. A Rust number or `bool` converts into a constant of the same type.
#[derive(Clone, Copy, Debug)]
pub struct Value {
    pub(super) ty: Type,
    pub(super) definition: Definition,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Definition {
    /// The bits of a number; for a float of any width, those of an `f64`.
    Constant(u64),
    Register(Owner, usize),
}

impl Value {
    /// The zero, `false` or null pointer of a type.
    pub fn zero(ty: Type) -> Self {
        Self { ty, definition: Definition::Constant(0) }
    }

    /// Its type.
    pub fn ty(self) -> Type {
        self.ty
    }

    /// As an operand that does not state its type.
    pub(super) fn bare(self) -> impl fmt::Display {
        fmt::from_fn(move |out| match self.definition {
            Definition::Register(_, number) => write!(out, "%v{number}"),
            Definition::Constant(0) => out.write_str("zeroinitializer"),
            Definition::Constant(bits) if self.ty.is_float() => write!(out, "0x{bits:016X}"),
            Definition::Constant(bits) => write!(out, "{}", bits as i64),
        })
    }

    pub(super) fn typed(self) -> impl fmt::Display {
        fmt::from_fn(move |out| write!(out, "{} {}", self.ty.llvm(), self.bare()))
    }
}

macro_rules! integer_constants {
    ($($rust:ident => $ty:ident),*) => {$(
        impl From<$rust> for Value {
            fn from(number: $rust) -> Self {
                Self { ty: Type::$ty, definition: Definition::Constant(number as u64) }
            }
        }
    )*};
}

integer_constants!(bool => BOOL, i8 => I8, i16 => I16, i32 => I32, i64 => I64);
integer_constants!(u8 => U8, u16 => U16, u32 => U32, u64 => U64);

impl From<f32> for Value {
    fn from(number: f32) -> Self {
        Self { ty: Type::F32, ..f64::from(number).into() }
    }
}

impl From<f64> for Value {
    fn from(number: f64) -> Self {
        Self { ty: Type::F64, definition: Definition::Constant(number.to_bits()) }
    }
}
