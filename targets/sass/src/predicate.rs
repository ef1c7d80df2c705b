//! Replaces a branch around a few instructions with guards on them, and joins blocks that follow each other.
//!
//! A branch costs the warp some twenty cycles, a divergent one a convergence barrier too, and the scheduler moves
//! nothing across either. A guarded instruction costs a cycle where no lane runs it.

use crate::code::*;
use crate::isa::{Op, Traits};
use crate::liveness::Intervals;

/// The most instructions that get a guard in place of one branch, and the same where a load is among them.
const MOST_GUARDED: usize = 10;
const MOST_GUARDED_WITH_LOAD: usize = 20;

#[derive(Default)]
pub struct PredicateBuffers {
    /// How many edges lead to each block. With none, it is gone.
    entries: Vec<u32>,
    /// Where an edge to each block can go instead, and later each block's new index.
    forwards: Vec<u32>,
    blocks: Vec<Block>,
    pending: Vec<usize>,
}

/// A branch whose two ways meet again at once.
struct Fork {
    /// For the guard holding and failing. `NONE` is a way without instructions.
    arms: [u32; 2],
    join: u32,
}

struct Converter<'c> {
    old: &'c [Inst],
    blocks: &'c [Block],
    entries: &'c mut [u32],
    registers: &'c [VirtualRegister],
    intervals: &'c Intervals,
}

pub fn predicate(code: &mut Code, intervals: &Intervals, buffers: &mut PredicateBuffers) {
    bypass_empty_blocks(code, buffers);
    let PredicateBuffers { entries, forwards: numbers, blocks, .. } = buffers;
    let old = code.take_insts();
    std::mem::swap(blocks, &mut code.blocks);
    code.blocks.clear();
    let mut converter = Converter { old: &old, blocks, entries, registers: &code.registers, intervals };
    for first in 0..blocks.len() {
        if converter.entries[first] != 0 {
            numbers[first] = code.blocks.len() as u32;
            let start = code.insts.len();
            let next = converter.write_chain(first, &mut code.insts);
            code.blocks.push(Block { depth: blocks[first].depth, ..Block::new(start..code.insts.len(), next) });
        }
    }
    for next in code.blocks.iter_mut().flat_map(|block| &mut block.next).filter(|next| **next != NONE) {
        *next = numbers[*next as usize];
    }
    code.recycle(old);
}

/// Also counts the edges into each block that is still reached.
fn bypass_empty_blocks(code: &mut Code, PredicateBuffers { entries, forwards, pending, .. }: &mut PredicateBuffers) {
    forwards.clear();
    forwards.extend(0..code.blocks.len() as u32);
    for (index, block) in code.blocks.iter().enumerate().skip(1).rev() {
        let is_empty = code.insts[block.start as usize..block.last()].iter().all(|inst| inst.op == Op::Removed);
        if is_empty && block.next[0] != NONE && block.next[1] == NONE {
            forwards[index] = forwards[block.next[0] as usize];
        }
    }
    reset(entries, code.blocks.len(), 0);
    entries[0] = 1;
    pending.push(0);
    while let Some(index) = pending.pop() {
        let block = &mut code.blocks[index];
        block.next = block.next.map(|next| forwards.get(next as usize).copied().unwrap_or(NONE));
        if block.next[0] == block.next[1] {
            block.next[1] = NONE;
            code.insts[block.last()].sources[GUARD] = Operand::ABSENT;
        }
        for next in block.successors() {
            entries[next] += 1;
            pending.extend((entries[next] == 1).then_some(next));
        }
    }
}

impl Converter<'_> {
    fn body(&self, block: u32) -> impl Iterator<Item = &Inst> + Clone {
        let span = self.blocks.get(block as usize).map_or(0..0, |block| block.start as usize..block.last());
        self.old[span].iter().filter(|inst| inst.op != Op::Removed)
    }

    /// Writes a block and those that can be joined to it, and returns the successors of the whole.
    fn write_chain(&mut self, first: usize, out: &mut Vec<Inst>) -> [u32; 2] {
        let mut block = first;
        loop {
            out.extend(self.body(block as u32));
            let mut ending = self.old[self.blocks[block].last()];
            let mut next = self.blocks[block].next;
            if let Some(fork) = self.fork(first, next, ending.guard()) {
                self.write_arms(&fork, ending.guard(), out);
                self.entries[fork.join as usize] -= 1;
                next = [fork.join, NONE];
                ending.sources[GUARD] = Operand::ABSENT;
            }
            if next[1] != NONE || !self.is_private(next[0], first) {
                out.push(ending);
                return next;
            }
            block = next[0] as usize;
            self.entries[block] = 0;
        }
    }

    /// Whether a block has one way in, and has not been written yet.
    fn is_private(&self, block: u32, first: usize) -> bool {
        block as usize > first && self.entries.get(block as usize) == Some(&1)
    }

    fn fork(&self, first: usize, [taken, other]: [u32; 2], guard: Operand) -> Option<Fork> {
        let after = |arm: u32| {
            self.is_private(arm, first)
                .then(|| self.blocks[arm as usize].next)
                .filter(|next| next[0] != NONE && next[1] == NONE)
        };
        let fork = match (after(taken), after(other)) {
            _ if other == NONE => return None,
            (Some([join, _]), Some([same, _])) if join == same => Fork { arms: [taken, other], join },
            (Some([join, _]), _) if join == other => Fork { arms: [taken, NONE], join },
            (_, Some([join, _])) if join == taken => Fork { arms: [NONE, other], join },
            _ => return None,
        };
        let insts = self.body(fork.arms[0]).chain(self.body(fork.arms[1])).take(MOST_GUARDED_WITH_LOAD + 1);
        let can_be_guarded = |inst: &Inst| {
            let changes_guard = inst.results.iter().any(|result| result.unmarked() == guard.unmarked());
            let is_plain =
                inst.op == Op::Undefined || !inst.op.is(Traits::PSEUDO | Traits::COLLECTIVE | Traits::ORDERED);
            is_plain && !changes_guard && !inst.guard().is_present()
        };
        let most =
            if insts.clone().any(|inst| inst.op.is(Traits::LOADS)) { MOST_GUARDED_WITH_LOAD } else { MOST_GUARDED };
        (insts.clone().count() <= most && insts.clone().all(can_be_guarded)).then_some(fork)
    }

    fn write_arms(&mut self, fork: &Fork, guard: Operand, out: &mut Vec<Inst>) {
        for (side, &arm) in fork.arms.iter().enumerate().filter(|&(_, &arm)| arm != NONE) {
            // What the other lanes hold meanwhile is what the code after this arm needs.
            let following = if side == 0 && fork.arms[1] != NONE { fork.arms[1] } else { fork.join };
            let position = 2 * self.blocks[following as usize].start;
            for inst in self.body(arm) {
                let mut merges = false;
                inst.for_each_write(|register| {
                    merges |= self.registers[register].is_variable && self.intervals.is_live_at(register, position);
                });
                let mut inst = inst.guarded(guard.negated_if(side == 1));
                inst.flags.set(InstFlags::MERGES, merges);
                if inst.op != Op::Undefined {
                    out.push(inst);
                } else if !merges {
                    out.push(inst.guarded(Operand::ABSENT));
                }
            }
            self.entries[arm as usize] = 0;
        }
    }
}
