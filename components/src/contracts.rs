//! The terms in which a pass states what it needs and what it leaves.
//!
//! A test walks the pipeline table with them, and `--verify-each` holds each function against them.

/// Something that is worked out about a function, and stays true only while certain parts of it stay as they are.
///
/// Each may read those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Analysis {
    /// Predecessors and dominators.
    Cfg,
    /// Def-use chains.
    Uses,
    /// Natural loops.
    Loops,
    /// The object behind each pointer.
    Alias,
    MemorySsa,
    /// The range and known bits of each value. A pass may add values, which then have none.
    Ranges,
}

impl Analysis {
    pub const ALL: &[Self] = &[Self::Cfg, Self::Uses, Self::Loops, Self::Alias, Self::MemorySsa, Self::Ranges];
    /// What a pass keeps if it edits no branch.
    pub const OF_THE_FLOW_GRAPH: &[Self] = &[Self::Cfg, Self::Loops];
}

/// The groups of rows in the pipeline table, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// Each function, straight after it is read.
    Read,
    /// The same, in the same task.
    Clean,
    /// Each function that has calls or stack objects, after its callees. The result is what the inliner copies.
    Inline,
    /// The whole program, once.
    Program,
    /// Each function that is written out.
    Optimise,
    /// The same, in the same task: the back end.
    Emit,
}

impl Stage {
    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Clean => "clean",
            Self::Inline => "inline",
            Self::Program => "program",
            Self::Optimise => "optimise",
            Self::Emit => "emit",
        }
    }
}

/// A property of a whole function, which some pass establishes and later ones rely on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// Each value fits a register, but for those that a call, a return or an access takes or gives whole.
    Scalar,
    /// It no longer asks `__nvvm_reflect`.
    ReflectAnswered,
    /// Its `byval` parameters are read in parameter space, so it can no longer be inlined.
    ParamsLowered,
    /// It has no `memcpy`, `memmove` or `memset`.
    MemoryLowered,
    /// Each natural loop has a preheader and one latch.
    LoopsSimplified,
    /// Whatever the target lacks has been rewritten in terms of what it has.
    Legal,
    /// Each live instruction has its pattern. From here on the IR stays as it is.
    Selected,
    /// The values around each phi have their registers, and each edge has its copies.
    Coalesced,
    /// It exists as machine instructions on virtual registers, with no phis.
    Machine,
    /// Its registers keep the limit, if there is one.
    Allocated,
}

/// A set of [`Form`]s.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Forms(u32);

impl Forms {
    #[inline]
    pub fn contains(self, form: Form) -> bool {
        self.0 & 1 << form as u32 != 0
    }

    #[inline]
    pub fn with(self, forms: &[Form]) -> Self {
        Self(forms.iter().fold(self.0, |bits, &form| bits | 1 << form as u32))
    }

    pub fn intersection(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    #[inline]
    pub fn without(self, forms: &[Form]) -> Self {
        Self(self.0 & !Self::default().with(forms).0)
    }
}
