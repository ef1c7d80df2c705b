//! The copies that phis leave on their edges, and the order in which a parallel copy is made.

use std::ops::Range;

use heddle_components::machine::*;
use heddle_components::prelude::*;

use super::Expander;
use crate::coalesce::EdgeCopy;

/// Copies that are to be made as if all at once.
#[derive(Default)]
pub struct ParallelCopy {
    /// In the order of adding.
    destinations: Vec<Register>,
    /// Destinations that no remaining copy reads.
    ready: Vec<Register>,
    /// All default between uses.
    registers: Table<Register, Pending>,
}

#[derive(Clone, Copy, Default)]
struct Pending {
    /// What is still to be copied into the register.
    source: Register,
    /// How many remaining copies read it.
    readers: u32,
}

impl ParallelCopy {
    #[inline]
    pub fn add(&mut self, to: Register, from: Register) {
        if from.is_some() && from != to {
            self.registers.grow(to.max(from).index() + 1, Pending::default());
            self.registers[to].source = from;
            self.registers[from].readers += 1;
            self.destinations.push(to);
        }
    }
}

impl Expander<'_> {
    /// Makes the copies that were added, writing each register only when nothing more reads it.
    pub(super) fn make_parallel_copy(&mut self) {
        if self.scratch.copies.destinations.is_empty() {
            return;
        }
        let mut copies = std::mem::take(&mut self.scratch.copies);
        let ParallelCopy { destinations, ready, registers } = &mut copies;
        ready.extend(destinations.iter().rev().filter(|&&to| registers[to].readers == 0));
        while let Some(to) = ready.pop() {
            let from = std::mem::take(&mut registers[to].source);
            self.copy(to, from.read());
            registers[from].readers -= 1;
            if registers[from].readers == 0 && registers[from].source.is_some() {
                ready.push(from);
            }
        }
        // What is left forms cycles. A temporary breaks each.
        for first in destinations.drain(..) {
            if registers[first].source.is_none() {
                continue;
            }
            let saved = self.temporary(self.machine.class(first));
            self.copy(saved, first.read());
            let mut to = first;
            while registers[to].source.is_some() {
                let from = std::mem::take(&mut registers[to]).source;
                self.copy(to, if from == first { saved.read() } else { from.read() });
                to = from;
            }
        }
        self.scratch.copies = copies;
    }

    fn edge_copies(&self) -> &[EdgeCopy] {
        self.assignment.copies.of(self.block)
    }

    /// The span of the current block's copies that is for its edge to `to`.
    fn copies_to(&self, to: Block) -> Range<usize> {
        let copies = self.edge_copies();
        let start = copies.partition_point(|copy| self.cfg.position(copy.to) < self.cfg.position(to));
        start..start + copies[start..].iter().take_while(|copy| copy.to == to).count()
    }

    /// The register that a phi's operand is in; none where it must be computed.
    fn held_in(&self, source: Value) -> Register {
        let root = self.selection.root(source);
        if self.is_named_address(root) { Register::NONE } else { self.assignment.registers[root] }
    }

    /// Whether coalescing left the copy to be made.
    fn is_needed(&self, copy: &EdgeCopy) -> bool {
        self.held_in(copy.source) != self.assignment.registers[copy.phi]
    }

    pub(super) fn has_copies(&self, to: Block) -> bool {
        self.edge_copies()[self.copies_to(to)].iter().any(|copy| self.is_needed(copy))
    }

    pub(super) fn copies_can_precede(&self, to: Block) -> bool {
        self.edge_copies()[self.copies_to(to)].iter().all(|copy| copy.can_precede || !self.is_needed(copy))
    }

    /// Registers are copied all at once, and constants and addresses after them.
    pub(super) fn copy_for_phis(&mut self, to: Block) {
        let span = self.copies_to(to);
        for at in span.clone() {
            let copy = self.edge_copies()[at];
            let source = self.held_in(copy.source);
            self.scratch.copies.add(self.assignment.registers[copy.phi], source);
        }
        self.make_parallel_copy();
        for at in span {
            let copy = self.edge_copies()[at];
            if self.held_in(copy.source).is_none() {
                self.set(self.assignment.registers[copy.phi], copy.source);
            }
        }
    }
}
