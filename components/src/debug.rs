//! Source-level scopes, variables and types, which are kept only at `-O0` and for modules with full debug metadata.

use std::hash::{Hash, Hasher};
use std::sync::OnceLock;

use crate::id;
use crate::ids::Str;

id!(
    /// A node of the debug metadata. 0 means none, or `void`.
    DebugId
);

/// DWARF's numbers for the kinds of entry.
pub mod tag {
    pub const ARRAY: u16 = 0x01;
    pub const CLASS: u16 = 0x02;
    pub const ENUMERATION: u16 = 0x04;
    pub const PARAMETER: u16 = 0x05;
    pub const BLOCK: u16 = 0x0b;
    pub const MEMBER: u16 = 0x0d;
    pub const POINTER: u16 = 0x0f;
    pub const REFERENCE: u16 = 0x10;
    pub const UNIT: u16 = 0x11;
    pub const STRUCTURE: u16 = 0x13;
    pub const FUNCTION_TYPE: u16 = 0x15;
    pub const TYPEDEF: u16 = 0x16;
    pub const UNION: u16 = 0x17;
    pub const VARIANT: u16 = 0x19;
    pub const INHERITANCE: u16 = 0x1c;
    pub const INLINED_CALL: u16 = 0x1d;
    pub const SUBRANGE: u16 = 0x21;
    pub const BASE: u16 = 0x24;
    pub const CONST: u16 = 0x26;
    pub const ENUMERATOR: u16 = 0x28;
    pub const FUNCTION: u16 = 0x2e;
    pub const VARIANT_PART: u16 = 0x33;
    pub const VARIABLE: u16 = 0x34;
    pub const VOLATILE: u16 = 0x35;
    pub const RESTRICT: u16 = 0x37;
    pub const UNSPECIFIED: u16 = 0x3b;
    pub const RVALUE_REFERENCE: u16 = 0x42;
    pub const ATOMIC: u16 = 0x47;
}

bitflags::bitflags! {
    /// LLVM's `DIFlags`, as far as they are kept, and in the top bits what it keeps elsewhere.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct DebugFlags: u32 {
        const DECLARATION = 1 << 2;
        const ARTIFICIAL = 1 << 6;
        const STATIC_MEMBER = 1 << 12;
        const BIT_FIELD = 1 << 19;
        /// Of a function that other units cannot name.
        const LOCAL = 1 << 29;
        /// Of an enumerator's value.
        const UNSIGNED = 1 << 30;
        /// Of a unit that asks for more than line tables.
        const FULL = 1 << 31;
    }
}

/// What a node says. `Link` leads to another node, and `File` to a source file.
#[derive(Clone, Debug, Default)]
pub struct Description<Link = DebugId, File = Str> {
    /// 0 for a kind of node that is not kept.
    pub tag: u16,
    pub flags: DebugFlags,
    /// Of a unit, its producer.
    pub name: String,
    pub linkage_name: String,
    pub file: File,
    pub line: u32,
    /// The scope around a block or a variable, the unit of a function, or the discriminator of a variant part.
    pub parent: Link,
    /// Its type, or the one that it is derived from.
    pub ty: Link,
    /// Members, dimensions or enumerators; of a function type, the result and then the parameters.
    pub elements: Vec<Link>,
    /// In bits.
    pub size: u64,
    pub offset: u64,
    /// An encoding, a language, a parameter's position from 1, a count, the value of an enumerator or of a
    /// variant's discriminator, or a pointer's address class.
    pub number: Option<i64>,
}

/// A node, known by where it came from. Nodes form cycles, so each gets its id before its description.
#[derive(Debug, Default)]
pub struct DebugNode {
    pub origin: Option<[u32; 3]>,
    /// Set for all that a body leads to, by the time that every body has been read.
    pub description: OnceLock<Description>,
}

impl PartialEq for DebugNode {
    fn eq(&self, other: &Self) -> bool {
        self.origin == other.origin
    }
}

impl Eq for DebugNode {}

impl Hash for DebugNode {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.origin.hash(state);
    }
}
