//! What an address means.
//!
//! Objects lie far apart, and the upper bits of an address number the object. So finding it takes a shift, and an
//! access that leaves one object does not land in another. An object is aligned as it asks and no further, so that a
//! wrong claim of alignment shows.
//!
//! | Addresses | Hold |
//! | --- | --- |
//! | Below `STACK` | In their own spaces: kernel parameters, shared and constant variables, one to a *slot* |
//! | From `STACK` | In local space: the thread's stack |
//! | `Space::window` | The generic addresses of those |
//! | From `FUNCTIONS` | Functions |
//! | From `1 << REGION_BITS` | Global memory: buffers, variables and heap blocks, one to a *region* |

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Space {
    #[default]
    Generic,
    Shared,
    Local,
    Constant,
    /// A kernel's parameters.
    Parameter,
    Global,
    /// The parameters of functions and calls, which lie on the stack at offsets checked while parsing.
    Frame,
}

pub const SLOT_BITS: u32 = 18;
pub const PARAMETER_SLOT: usize = 1;
pub const DYNAMIC_SLOT: usize = 2;
pub const MAX_SLOTS: usize = (STACK >> SLOT_BITS) as usize;
pub const LARGEST_ALIGNMENT: u64 = 1 << 13;
pub const LARGEST_SLOT: u64 = (1 << SLOT_BITS) - 2 * LARGEST_ALIGNMENT;
pub const STACK: u64 = 0x7F00_0000;
/// The bytes left free between objects on the stack.
pub const STACK_GAP: u64 = 16;
/// Of one thread, with the registers that recursion saves.
pub const LARGEST_STACK: u64 = 2 << 20;
const FUNCTIONS: u64 = 7 << WINDOW_BITS;
pub const REGION_BITS: u32 = 36;
const WINDOW_BITS: u32 = 33;

/// The distance between the addresses of two functions.
const FUNCTION_STRIDE: u64 = 16;

pub fn function_address(index: usize) -> u64 {
    FUNCTIONS + FUNCTION_STRIDE * index as u64
}

/// Undoes `function_address`. The index may be that of no function.
pub fn function_index(address: u64) -> Option<usize> {
    let offset = address.checked_sub(FUNCTIONS)?;
    offset.is_multiple_of(FUNCTION_STRIDE).then_some((offset / FUNCTION_STRIDE) as usize)
}

pub fn slot_start(slot: usize, alignment: u64) -> u64 {
    ((slot as u64) << SLOT_BITS) + LARGEST_ALIGNMENT + alignment
}

/// In the middle of the region, so that a negative index is still blamed on the right object.
pub fn region_start(region: usize, alignment: u64) -> u64 {
    ((region as u64) << REGION_BITS) + (1 << (REGION_BITS - 1)) + alignment
}

impl Space {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "global" => Self::Global,
            "shared" | "shared::cta" => Self::Shared,
            "local" => Self::Local,
            "const" => Self::Constant,
            "param" | "param::entry" | "param::func" => Self::Parameter,
            _ => return None,
        })
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Generic => "generic",
            Self::Shared => "shared",
            Self::Local => "local",
            Self::Constant => "constant",
            Self::Parameter | Self::Frame => "parameter",
            Self::Global => "global",
        }
    }

    /// What is added to an address in this space to make it generic. Its low half is not zero, so that cutting a
    /// generic address to 32 bits does not convert it by luck.
    #[inline]
    pub fn window(self) -> u64 {
        match self {
            Self::Generic | Self::Global => 0,
            Self::Frame => Self::Local.window(),
            _ => (self as u64) << WINDOW_BITS | 1 << 31,
        }
    }

    /// The space that a generic address points into.
    #[inline]
    pub fn of(generic: u64) -> Self {
        match generic >> WINDOW_BITS {
            1 => Self::Shared,
            2 => Self::Local,
            3 => Self::Constant,
            4 => Self::Parameter,
            _ => Self::Global,
        }
    }
}
