//! What the steps of `licm` know of one loop.

use heddle_components::prelude::*;

use crate::analysis::alias::{self, MemoryLocation, Objects};
use crate::analysis::speculation::may_not_continue;
use crate::loops::exit_edges;

pub static MAX_WRITES: PassOption =
    PassOption::number("licm.max-writes", 600, 0, 1 << 16, "The most writes to check a load against");

/// An instruction that touches memory.
pub struct Access {
    pub value: Value,
    pub location: MemoryLocation,
}

pub struct LoopContext<'c> {
    pub cfg: &'c Cfg,
    pub nest: &'c LoopNest,
    pub objects: &'c Objects,
    pub the_loop: Loop,
    pub accesses: &'c [Access],
    /// The nearest block that dominates the latch and every way out. What dominates it runs in the first iteration.
    /// `Block::NONE` where some instruction may end the thread first.
    pub gate: Block,
    /// The locations that run-time checks have shown to overlap nothing with another base.
    pub checked: &'c [MemoryLocation],
}

/// Lists a loop's accesses, and returns its `LoopContext::gate`.
pub fn survey(
    f: &Func,
    cfg: &Cfg,
    nest: &LoopNest,
    objects: &Objects,
    the_loop: &Loop,
    accesses: &mut Vec<Access>,
) -> Block {
    accesses.clear();
    let mut gate =
        exit_edges(f, nest, the_loop).fold(the_loop.latch, |gate, edge| cfg.common_dominator(gate, edge.from));
    for value in f.values_in(nest.blocks_of(the_loop)) {
        if f[value].effects().intersects(Effects::READS | Effects::WRITES) {
            accesses.push(Access { value, location: objects.location_of(f, value) });
        }
        if may_not_continue(&f[value]) {
            gate = Block::NONE;
        }
    }
    gate
}

impl LoopContext<'_> {
    #[inline]
    pub fn is_invariant(&self, f: &Func, value: Value) -> bool {
        !self.nest.contains(&self.the_loop, f.block_of(value))
    }

    pub fn always_runs(&self, block: Block) -> bool {
        self.gate != Block::NONE && self.cfg.dominates(block, self.gate)
    }

    pub fn has_too_many_accesses(&self, f: &Func) -> bool {
        self.accesses.len() > f.settings().number(&MAX_WRITES)
    }

    /// Whether another access of the loop, in any iteration, can meet `location`, whose base is invariant.
    pub fn may_meet(&self, f: &Func, location: &MemoryLocation, other: &MemoryLocation) -> bool {
        let is_checked = other.base != location.base && self.checked.contains(location);
        !is_checked && self.objects.may_alias(f, location, other)
    }

    /// Whether nothing in the loop writes what `load`, whose address is invariant, reads.
    pub fn is_never_written(&self, f: &Func, load: Value) -> bool {
        let location = self.objects.location_of(f, load);
        let clobbers = |access: &Access| {
            f[access.value].effects().contains(Effects::WRITES) && self.may_meet(f, &location, &access.location)
        };
        alias::is_constant(location.space) || !self.has_too_many_accesses(f) && !self.accesses.iter().any(clobbers)
    }
}
