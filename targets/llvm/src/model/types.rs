//! Which types and address spaces are accepted.

use heddle_components::limits;
use heddle_components::prelude::*;

/// Added to an address space, for a pointer into it of the other width than the data layout gives. Only Heddle's
/// own dumps have these.
pub const OTHER_WIDTH: u8 = 200;

/// The message for a struct without a body, which only a declared variable may have as its type.
pub const OPAQUE: &str = "an opaque type has no size";

pub fn integer_type(bits: u64) -> Result<Type> {
    match bits {
        0 => Err(Error::invalid("an integer type needs at least one bit")),
        _ if bits <= limits::INTEGER_BITS.into() => Ok(Type::int(bits as u32)),
        _ => Err(Error::limit(format!("i{bits} is wider than the limit of {} bits", limits::INTEGER_BITS))),
    }
}

pub fn unsupported_type(name: &str) -> Error {
    Error::unsupported(format!("the type `{name}` is not supported on a GPU"))
}

pub fn address_space(number: u64) -> Result<Space> {
    match number {
        0 | 1 | 3..=7 | 101 => Ok(Space(number as u8)),
        _ => Err(Error::unsupported(format!("NVPTX has no address space {number}"))),
    }
}

/// How many members a struct, array or vector has.
pub fn member_count(types: &Types, ty: Type) -> Option<u64> {
    match types.aggregate(ty).map(|aggregate| &aggregate.shape) {
        Some(Shape::Struct { fields, .. }) => Some(fields.len() as u64),
        Some(Shape::Array { count, .. }) => Some(*count),
        None => ty.is_vector().then(|| ty.lanes().into()),
    }
}

/// The type of a member of a struct, an array or a vector.
pub fn member_type(types: &Types, ty: Type, index: u64) -> Type {
    types.field(ty, index).map_or(ty.scalar(), |field| field.ty)
}

pub fn too_deep() -> Error {
    Error::limit(format!("a type, constant or metadata node is nested more than {} levels deep", limits::NESTING))
}
