//! How LLVM spells an operation for each class of type.

use super::value::{Class, Type};

/// `None` where the operation does not exist for that class.
#[derive(Clone, Copy, Default)]
pub(super) struct Spellings {
    signed: Option<&'static str>,
    unsigned: Option<&'static str>,
    float: Option<&'static str>,
    boolean: Option<&'static str>,
    pointer: Option<&'static str>,
}

impl Spellings {
    pub fn integers(signed: &'static str, unsigned: &'static str) -> Self {
        Self { signed: Some(signed), unsigned: Some(unsigned), ..Self::default() }
    }

    pub fn floats(float: &'static str) -> Self {
        Self { float: Some(float), ..Self::default() }
    }

    pub fn numbers(signed: &'static str, unsigned: &'static str, float: &'static str) -> Self {
        Self { float: Some(float), ..Self::integers(signed, unsigned) }
    }

    pub fn signed_numbers(signed: &'static str, float: &'static str) -> Self {
        Self { signed: Some(signed), ..Self::floats(float) }
    }

    /// For integers and Booleans.
    pub fn bitwise(name: &'static str) -> Self {
        Self { boolean: Some(name), ..Self::integers(name, name) }
    }

    /// For numbers, and for pointers as if they were unsigned.
    pub fn ordering(signed: &'static str, unsigned: &'static str, float: &'static str) -> Self {
        Self { pointer: Some(unsigned), ..Self::numbers(signed, unsigned, float) }
    }

    /// For every type.
    pub fn equality(integer: &'static str, float: &'static str) -> Self {
        Self { boolean: Some(integer), ..Self::ordering(integer, integer, float) }
    }

    pub fn of(self, ty: Type) -> Option<&'static str> {
        match ty.class() {
            Class::Signed => self.signed,
            Class::Unsigned => self.unsigned,
            Class::Float | Class::BFloat => self.float,
            Class::Bool => self.boolean,
            Class::Pointer => self.pointer,
        }
    }
}
