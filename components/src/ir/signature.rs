//! How a function is called.

use super::Type;
use crate::id;

id!(
    /// Equal signatures have equal ids.
    SignatureId
);

/// The types of a function, and the attributes that change its ABI.
///
/// A variadic function takes a pointer to its extra arguments as one more parameter; the reader arranges that.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Signature {
    pub result: AbiParam,
    pub params: Box<[AbiParam]>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct AbiParam {
    pub ty: Type,
    pub extension: Extension,
    /// For a `byval` pointer, the type of the object that is passed.
    pub byval: Option<Type>,
    /// Log2 of the alignment that the input asks for, of a `byval` object or of an aggregate passed as a value.
    pub align: Option<u8>,
}

impl AbiParam {
    pub fn plain(ty: Type) -> Self {
        Self { ty, ..Self::default() }
    }
}

/// How an integer narrower than 32 bits is widened in a call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Extension {
    #[default]
    None,
    Zero,
    Sign,
}
