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

macro_rules! scalars {
    ($($name:ident $class:ident $bits:literal $doc:literal),*) => {$(
        #[doc = $doc]
        pub const $name: Self = Self { class: Class::$class, bits: $bits, indirections: 0 };
    )*};
}

impl Type {
    scalars!(
        BOOL Bool 1 "`bool`. In memory it takes a byte.",
        I8 Signed 8 "`i8`.", I16 Signed 16 "`i16`.", I32 Signed 32 "`i32`.", I64 Signed 64 "`i64`.",
        U8 Unsigned 8 "`u8`.", U16 Unsigned 16 "`u16`.", U32 Unsigned 32 "`u32`.", U64 Unsigned 64 "`u64`.",
        F16 Float 16 "IEEE 754's half precision.", BF16 BFloat 16 "The upper half of an `f32`.",
        F32 Float 32 "`f32`.", F64 Float 64 "`f64`."
    );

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
    pub(super) form: Form,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Form {
    /// The bits of a number; for a float of any width, those of an `f64`.
    Constant(u64),
    Register(Owner, usize),
}

impl Value {
    /// The zero, `false` or null pointer of a type.
    pub fn zero(ty: Type) -> Self {
        Self { ty, form: Form::Constant(0) }
    }

    /// Its type.
    pub fn ty(self) -> Type {
        self.ty
    }

    /// As an operand that does not state its type.
    pub(super) fn bare(self) -> impl fmt::Display {
        fmt::from_fn(move |out| match self.form {
            Form::Register(_, number) => write!(out, "%v{number}"),
            Form::Constant(0) => out.write_str("zeroinitializer"),
            Form::Constant(bits) if self.ty.is_float() => write!(out, "0x{bits:016X}"),
            Form::Constant(bits) => write!(out, "{}", bits as i64),
        })
    }

    pub(super) fn typed(self) -> impl fmt::Display {
        fmt::from_fn(move |out| write!(out, "{} {}", self.ty.llvm(), self.bare()))
    }
}

macro_rules! constants {
    ($($rust:ident $ty:ident),* => $number:ident $bits:expr) => {$(
        impl From<$rust> for Value {
            fn from($number: $rust) -> Self {
                Self { ty: Type::$ty, form: Form::Constant($bits) }
            }
        }
    )*};
}

constants!(bool BOOL, i8 I8, i16 I16, i32 I32, i64 I64, u8 U8, u16 U16, u32 U32, u64 U64 => number number as u64);
constants!(f32 F32 => number f64::from(number).to_bits());
constants!(f64 F64 => number number.to_bits());
