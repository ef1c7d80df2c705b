//! The components of the function entity, and those that place its values in blocks.

use std::sync::Arc;

use bevy_ecs::prelude::*;

use crate::contracts::{Analysis, Forms};
use crate::ids::SymbolId;
use crate::ir::*;
use crate::kind;
use crate::program::Program;
use crate::range::ValueRange;
use crate::report::Report;
use crate::symbol::FunctionInfo;
use crate::table::Table;

/// Where an instruction stands. A floating or removed value has `Block::NONE`.
#[derive(Component, Clone, Copy, Debug)]
pub struct Link {
    pub block: Block,
    pub previous: Value,
    pub next: Value,
    /// The number of the last walk of the simplifier that saw the value as it is now; 0 for none. Any edit or move clears it.
    pub numbered_in: u32,
}

impl Default for Link {
    fn default() -> Self {
        Self { block: Block::NONE, previous: Value::NONE, next: Value::NONE, numbered_in: 0 }
    }
}

kind!(Value: Inst, Link, Loc, ValueRange);

/// A block that was removed has no instructions. Phis come first in a block, and one terminator last.
#[derive(Clone, Copy, Debug, Default)]
pub struct BlockData {
    pub first: Value,
    pub last: Value,
    pub hints: LoopHints,
}

/// What the function entity holds besides its analyses.
#[derive(Component, Default)]
pub struct FunctionState {
    pub blocks: Table<Block, BlockData>,
    pub pool: Vec<Value>,
    /// By `Loc`; empty where the function has no locations.
    pub locations: Vec<Location>,
    /// Whether any call was inlined into it.
    pub has_inlined: bool,
    /// The size of the stack objects that inlining has added since the function was loaded.
    pub inlined_stack_bytes: u64,
    /// The highest domain of any `NoaliasScope`.
    pub noalias_domains: u32,
    /// Every opcode that the function holds, and perhaps some that it once held.
    pub ops: OpSet,
    /// Whether some value did not fit a register when the function was loaded.
    pub has_multi_register_values: bool,
    /// Whether some value was a pair of 16-bit floats when the function was loaded.
    pub has_packed_values: bool,
    /// Whether the signature has a `byval` parameter that `lower-params` has not yet seen.
    pub has_byval_params: bool,
    /// Whether the flow graph had a cycle when it was last analysed.
    pub has_cycles: bool,
    /// Changes whenever the flow graph may have. An analysis notes the one that it saw.
    pub cfg_epoch: u64,
    /// Changes whenever an instruction is placed or replaced. Removing one does not count.
    pub placements: u64,
    /// How many values were removed or replaced since the function was loaded or compacted.
    pub gaps: usize,
    /// Whether some operand may still name a `Forward`.
    pub has_replacements: bool,
    /// Whether no value was added, changed or replaced since `gvn`.
    pub is_numbered: bool,
    /// How many walks the simplifier has made since the function was loaded.
    pub numberings: u32,
    /// Whether that `gvn` took in loads too.
    pub loads_are_numbered: bool,
    /// Whether any has since the function was loaded.
    pub had_memory_sweep: bool,
    /// Whether the function is a kernel, which is never inlined.
    pub is_kernel: bool,
    /// Whether the column of [`ValueRange`] is this function's.
    pub has_ranges: bool,
    /// How often `unroll` has run since the function was loaded.
    pub unrolling_rounds: usize,
    /// Whether another round of full unrolling would find nothing new.
    pub unrolling_is_done: bool,
    /// Whether the last run of `sroa` left a stack object whose index is loaded from one.
    pub has_loaded_indices: bool,
    /// The size of the smallest stack object that the last run of `sroa` left, or else 0.
    pub least_stack_object: u32,
    /// Whether `inline` has met a call through a pointer since the function was loaded.
    pub has_indirect_calls: bool,
    /// Whether `jump-thread` has changed an edge since the last `simplify-cfg`.
    pub was_threaded: bool,
    /// Whether the last run of `unswitch` copied a loop.
    pub was_unswitched: bool,
    /// What the passes so far say that they leave. Only `--verify-each` keeps it.
    pub forms: Forms,
    pub report: Report,
    /// Of the function being compiled.
    pub info: FunctionInfo,
}

/// Stays the same while instructions are only removed, which leaves what the memory analyses say true.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Version {
    cfg_epoch: u64,
    placements: u64,
    numberings: u32,
}

impl Version {
    /// Whether an analysis that was true of the `earlier` version still is.
    pub fn keeps(self, analysis: Analysis, earlier: Self) -> bool {
        match analysis {
            Analysis::Cfg | Analysis::Loops => self.cfg_epoch == earlier.cfg_epoch,
            Analysis::Uses | Analysis::Alias | Analysis::MemorySsa => self == earlier,
            Analysis::Ranges => true,
        }
    }
}

impl FunctionState {
    pub fn version(&self) -> Version {
        Version { cfg_epoch: self.cfg_epoch, placements: self.placements, numberings: self.numberings }
    }
}

/// The program and the function that the world is working on.
#[derive(Component, Default)]
pub struct Job {
    pub program: Option<Arc<Program>>,
    pub symbol: SymbolId,
}
