//! The attributes that matter to a GPU, and the declarations that carry them.

use heddle_components::prelude::*;

use super::constant::Constant;
use super::layout::Layout;

/// A parameter, a result or an argument: its type and its attributes.
#[derive(Clone, Copy, Default)]
pub struct Param {
    pub ty: Type,
    pub extension: Extension,
    pub byval: Option<Type>,
    pub align: Option<u8>,
    pub stack_align: Option<u8>,
    pub attributes: ParamAttributes,
    /// From `range`: the value is below this, unless it is 0.
    pub bound: u32,
}

impl Param {
    pub fn of(ty: Type) -> Self {
        Self { ty, ..Self::default() }
    }

    #[inline]
    pub fn abi(&self) -> AbiParam {
        let align = match self.byval {
            Some(_) => self.stack_align.or(self.align),
            None => self.stack_align.filter(|_| self.ty.is_passed_as_bytes()),
        };
        let narrow = self.ty.is_int() && self.ty.bits() < 32;
        let extension = if narrow { self.extension } else { Extension::None };
        AbiParam { ty: self.ty, extension, byval: self.byval, align }
    }

    #[inline]
    pub fn set_dereferenceable(&mut self, bytes: u64) {
        self.attributes.dereferenceable = bytes.min(1 << 31) as u32;
    }

    pub fn set_initializes(&mut self, start: i64, end: i64) {
        if let (Ok(start), Ok(end)) = (start.try_into(), end.try_into()) {
            self.attributes.initializes = (start, end);
        }
    }
}

/// The bound that the half-open range from `low` to `high` puts on an unsigned number, or 0.
pub fn range_bound(low: i64, high: i64) -> u32 {
    if 0 <= low && low < high { high.try_into().unwrap_or(0) } else { 0 }
}

/// Log2 of the largest alignment that is kept. LLVM has two more, which say more than any pass can use.
const MAX_ALIGN: u8 = 30;

/// Log2 of an alignment in bytes.
#[inline]
pub fn alignment(bytes: u64) -> Result<u8> {
    if bytes.is_power_of_two() && bytes <= 1 << 32 {
        return Ok(MAX_ALIGN.min(bytes.trailing_zeros() as u8));
    }
    Err(Error::invalid(format!("the alignment {bytes} is not a power of two up to 2^32")))
}

/// Log2 of the alignment of a variable or a stack object. Here a stated one is a demand, and cannot be lowered.
#[inline]
pub fn object_alignment(layout: Layout, ty: Type, stated: Option<u8>) -> Result<u8> {
    match stated {
        None => Ok(layout.preferred_align(ty)),
        Some(MAX_ALIGN..) => Err(Error::limit(format!("an object's alignment must be below 2^{MAX_ALIGN}"))),
        Some(align) => Ok(align),
    }
}

bitflags::bitflags! {
    /// The attributes of a function or a call that have no value.
    #[derive(Clone, Copy, Default)]
    pub struct FunctionFlags: u8 {
        const ALWAYS_INLINE = 1;
        const NO_INLINE = 1 << 1;
        const NO_RETURN = 1 << 2;
        const NO_MEMORY = 1 << 3;
        const UNSAFE_MATH = 1 << 4;
        /// Subnormals of every type are flushed.
        const FLUSH = 1 << 5;
        const FLUSH_F32 = 1 << 6;
        const KEEP_F32 = 1 << 7;
    }
}

#[derive(Clone, Copy, Default)]
pub struct FunctionAttributes {
    pub flags: FunctionFlags,
    pub bounds: LaunchBounds,
}

impl FunctionAttributes {
    pub fn merge(&mut self, other: &Self) {
        self.flags |= other.flags;
        self.add_bounds(&other.bounds);
    }

    /// Takes from `other` the bounds that are not stated yet.
    pub fn add_bounds(&mut self, other: &LaunchBounds) {
        let own = &mut self.bounds;
        own.max_threads = own.max_threads.or(other.max_threads);
        own.required_threads = own.required_threads.or(other.required_threads);
        own.min_blocks = own.min_blocks.or(other.min_blocks);
        own.max_registers = own.max_registers.or(other.max_registers);
        own.cluster = own.cluster.or(other.cluster);
        own.max_cluster_rank = own.max_cluster_rank.or(other.max_cluster_rank);
        own.blocks_are_clusters |= other.blocks_are_clusters;
    }

    /// Takes in the attribute `"key"="value"`.
    pub fn set(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        let malformed =
            || Error::invalid(format!("\"{}\" needs numbers, not \"{}\"", key.escape_ascii(), value.escape_ascii()));
        let axes = || parse_axes(value).ok_or_else(malformed);
        let number = || axes().map(|[first, ..]| first);
        let flushes = value.starts_with(b"preserve-sign") || value == b"true";
        match key {
            b"nvvm.maxntid" => self.bounds.max_threads = Some(axes()?),
            b"nvvm.reqntid" => self.bounds.required_threads = Some(axes()?),
            b"nvvm.cluster_dim" => self.bounds.cluster = Some(axes()?),
            b"nvvm.minctasm" => self.bounds.min_blocks = Some(number()?),
            b"nvvm.maxnreg" => self.bounds.max_registers = Some(number()?),
            b"nvvm.maxclusterrank" => self.bounds.max_cluster_rank = Some(number()?),
            b"nvvm.blocksareclusters" => self.bounds.blocks_are_clusters = true,
            b"unsafe-fp-math" => self.flags.set(FunctionFlags::UNSAFE_MATH, value == b"true"),
            b"denormal-fp-math" => self.flags.set(FunctionFlags::FLUSH, flushes),
            b"denormal-fp-math-f32" | b"nvptx-f32ftz" => {
                self.flags |= if flushes { FunctionFlags::FLUSH_F32 } else { FunctionFlags::KEEP_F32 };
            }
            _ => {}
        }
        Ok(())
    }
}

/// Up to three numbers between commas. An axis that is left out is 1.
fn parse_axes(value: &[u8]) -> Option<[u32; 3]> {
    let mut axes = [1; 3];
    for (axis, number) in str::from_utf8(value).ok()?.split(',').enumerate() {
        *axes.get_mut(axis)? = number.trim().parse().ok()?;
    }
    Some(axes)
}

impl FunctionFlags {
    pub fn inlining(self) -> Inlining {
        if self.contains(Self::NO_INLINE) {
            Inlining::Never
        } else if self.contains(Self::ALWAYS_INLINE) {
            Inlining::Always
        } else {
            Inlining::Default
        }
    }

    /// What is said of `float` overrides what is said of every type.
    pub fn flushes_f32(self) -> bool {
        self.contains(Self::FLUSH_F32) || (self.contains(Self::FLUSH) && !self.contains(Self::KEEP_F32))
    }
}

/// A function's declaration, as either reader finds it.
#[derive(Default)]
pub struct Header {
    pub result: Param,
    pub params: Vec<Param>,
    pub variadic: bool,
    pub attributes: FunctionAttributes,
}

impl Header {
    /// Keeps the capacity of `params`.
    pub fn clear(&mut self) {
        self.result = Param::default();
        self.params.clear();
        self.variadic = false;
        self.attributes = FunctionAttributes::default();
    }
}

/// A variable's declaration, as either reader finds it.
#[derive(Default)]
pub struct Variable {
    pub ty: Type,
    pub align: Option<u8>,
    pub constant: bool,
    pub externally_initialized: bool,
    pub thread_local: bool,
    pub initializer: Option<Constant>,
}
