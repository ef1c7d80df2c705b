//! Functions and variables of a linked program.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use crate::error::Result;
use crate::ids::SymbolId;
use crate::ir::{Body, SignatureId, Space, Type};
use crate::range::ValueRange;

/// What the first scan of the inputs learns. The rest is read on demand, through `Program`.
#[derive(Debug)]
pub struct Symbol {
    /// Unique in the program: the linker renames internal symbols that clash. Not yet a valid PTX name.
    pub name: Box<str>,
    pub kind: SymbolKind,
    pub linkage: Linkage,
    /// The address space of a variable, as declared.
    pub space: Space,
    /// Whether some input gives it a body or an initialiser.
    pub defined: bool,
    /// Listed in `llvm.used` or `llvm.compiler.used`.
    pub used: bool,
    pub(crate) detail: OnceLock<Result<Detail>>,
    /// A function's body once its callees are inlined and it is simplified.
    pub simplified: OnceLock<Arc<Body>>,
    /// For a function whose callers are all known, what they agree on.
    pub arguments: OnceLock<Box<[KnownArgument]>>,
    /// Whether the function lies on a cycle of direct calls. It is set before any inlining, and forbids it.
    pub recursive: AtomicBool,
    /// Whether nothing writes the variable, though it is not declared constant. It is set before the third wave.
    pub never_written: AtomicBool,
}

impl Symbol {
    pub fn new(name: Box<str>, kind: SymbolKind, linkage: Linkage, space: Space, defined: bool) -> Self {
        let (detail, simplified, arguments, recursive, never_written) = Default::default();
        Self {
            name,
            kind,
            linkage,
            space,
            defined,
            used: false,
            detail,
            simplified,
            arguments,
            recursive,
            never_written,
        }
    }

    /// Known once the first wave is over.
    #[inline]
    pub fn is_recursive(&self) -> bool {
        self.recursive.load(Ordering::Relaxed)
    }

    #[inline]
    pub fn is_of_libdevice(&self) -> bool {
        self.name.starts_with("__nv_")
    }

    /// Whether the symbol is written out even if nothing in the program refers to it.
    pub fn is_root(&self) -> bool {
        let exported = matches!(self.linkage, Linkage::External | Linkage::Weak | Linkage::WeakOdr | Linkage::Common);
        let here = self.defined && self.linkage != Linkage::AvailableExternally;
        here && (exported || self.used || self.kind == SymbolKind::Kernel)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SymbolKind {
    Kernel,
    Function,
    Variable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    External,
    /// Also LLVM's `private`, and whatever is taken from a library such as libdevice.
    Internal,
    LinkOnce,
    LinkOnceOdr,
    Weak,
    WeakOdr,
    Common,
    ExternWeak,
    AvailableExternally,
}

impl Linkage {
    /// Whether a later link may put a different definition in this one's place.
    pub fn is_interposable(self) -> bool {
        matches!(self, Self::LinkOnce | Self::Weak | Self::Common | Self::ExternWeak)
    }
}

#[derive(Debug)]
pub enum Detail {
    Function(FunctionInfo),
    Variable(VariableInfo),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct FunctionInfo {
    pub signature: SignatureId,
    /// One for each parameter of the signature.
    pub params: smallvec::SmallVec<[ParamAttributes; 2]>,
    pub inlining: Inlining,
    pub no_return: bool,
    /// The function's attributes ask for `f32` subnormals to be flushed.
    pub ftz: bool,
    /// The function's attributes allow approximate floating point (`"unsafe-fp-math"`).
    pub unsafe_math: bool,
    pub bounds: LaunchBounds,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Inlining {
    #[default]
    Default,
    Always,
    Never,
}

/// What a parameter's attributes state. Those that change the ABI are in its `Signature`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ParamAttributes {
    pub noalias: bool,
    pub readonly: bool,
    pub grid_constant: bool,
    /// Log2 of the alignment of what a pointer points to.
    pub align: u8,
    pub dereferenceable: u32,
    /// The first range of the `initializes` attribute, in bytes; empty where there is none.
    pub initializes: (u32, u32),
    /// What an OpenCL kernel's image or sampler is.
    pub role: VariableRole,
}

/// What holds of an argument in every call.
#[derive(Clone, Copy, Debug, Default)]
pub struct KnownArgument {
    /// Where a generic pointer points.
    pub space: Space,
    pub range: ValueRange,
}

impl KnownArgument {
    pub fn union(self, other: Self) -> Self {
        Self {
            space: if self.space == other.space { self.space } else { Space::GENERIC },
            range: self.range.union(other.range),
        }
    }
}

/// From a kernel's attributes or `!nvvm.annotations`. An axis that was left out is 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LaunchBounds {
    pub max_threads: Option<[u32; 3]>,
    pub required_threads: Option<[u32; 3]>,
    pub min_blocks: Option<u32>,
    pub max_registers: Option<u32>,
    pub cluster: Option<[u32; 3]>,
    pub max_cluster_rank: Option<u32>,
    pub blocks_are_clusters: bool,
}

#[derive(Clone, Debug, Default)]
pub struct VariableInfo {
    pub size: u64,
    /// Log2 of the alignment.
    pub align: u8,
    /// Declared `constant`.
    pub constant: bool,
    /// The host may write it before a launch, so its initialiser says nothing about loads.
    pub externally_initialized: bool,
    pub role: VariableRole,
    /// `None` for a declaration, and for `undef` or `poison`.
    pub initializer: Option<Initializer>,
}

/// What `!nvvm.annotations` say a variable or a parameter is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum VariableRole {
    #[default]
    Plain,
    Managed,
    Texture,
    Surface,
    Sampler,
}

#[derive(Clone, Debug, Default)]
pub struct Initializer {
    /// Little-endian. Bytes past the end, and those under a relocation, are zero.
    pub bytes: Vec<u8>,
    /// In order of offset.
    pub relocations: Vec<Relocation>,
}

/// An address inside an initialiser.
#[derive(Clone, Copy, Debug)]
pub struct Relocation {
    pub offset: u64,
    pub symbol: SymbolId,
    pub addend: i64,
    /// The type of the pointer that is stored: generic, or in the symbol's own space.
    pub ty: Type,
}
