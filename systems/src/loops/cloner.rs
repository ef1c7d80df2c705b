//! Clones the body of a loop in LCSSA form, one iteration at a time. It folds constants on the way, so that the branches
//! not taken never come to exist.

use heddle_components::prelude::*;

use super::Edge;
use crate::simplify::fold::{self, Folder};

/// What became of an original block in the current iteration.
#[derive(Clone, Copy)]
struct BlockClone {
    /// `Block::NONE` where no edge reached it.
    block: Block,
    /// The only successor that it kept, or `Block::NONE` where it kept them all.
    only_successor: Block,
    /// How many of the edges into it were kept.
    edges: u32,
    /// The source of the latest of those.
    from: Block,
}

const UNREACHED: BlockClone =
    BlockClone { block: Block::NONE, only_successor: Block::NONE, edges: 0, from: Block::NONE };

/// What became of an original value in the current iteration.
#[derive(Clone, Copy, Default)]
struct ValueClone {
    /// The `LoopCloner::loop_number` under which it was cloned. With any other, it is from outside the loop.
    loop_number: u32,
    value: Value,
    /// Whether the first clone serves every iteration.
    is_invariant: bool,
}

/// How far the search for the loop's blocks has come with one.
#[derive(Clone, Copy, Default)]
struct Visit {
    is_seen: bool,
    is_on_stack: bool,
    /// Whether it heads this loop or an inner one.
    is_header: bool,
}

/// A phi of the loop's header.
#[derive(Clone, Copy)]
struct HeaderPhi {
    phi: Value,
    from_latch: Value,
    /// Its value in the next iteration to be cloned.
    carried: Value,
}

/// A new entry for a phi in an exit.
#[derive(Clone, Copy, PartialEq)]
struct ExitEntry {
    phi: Value,
    value: Value,
    from: Block,
}

/// A loop of clones.
pub struct NewLoop {
    pub header: Block,
    /// `None`, with the clones left as straight code, where constants show that it cannot go round.
    pub latch: Option<Block>,
}

/// A loop of several iterations in a row, ahead of the original. Its tests are left to the caller.
pub struct UnrolledLoop {
    /// It leads to the header.
    pub before: Block,
    pub header: Block,
    pub latch: Block,
    /// An empty block, for the latch to leave to.
    pub after: Block,
    /// An empty block, from which the original is to go on.
    pub resume: Block,
}

#[derive(Default)]
pub struct LoopCloner {
    the_loop: Loop,
    /// The loop's blocks as they are now, each after its dominators.
    pub blocks: Vec<Block>,
    header_phis: Vec<HeaderPhi>,
    visits: Table<Block, Visit>,
    block_clones: Table<Block, BlockClone>,
    value_clones: Table<Value, ValueClone>,
    /// How many loops of this function have been taken up.
    loop_number: u32,
    is_first_iteration: bool,
    /// The rows of clones that were themselves cloned and removed, the next to use last. Without them, a nest of loops
    /// would take several times the memory of its final code.
    spare_rows: Vec<Value>,
    /// The rows below this were there before `reset`, and may have ranges.
    first_new_row: Value,
    folder: Folder,
    /// The original phis whose clones wait for their entries.
    open_phis: Vec<Value>,
    /// The cloned branches, which still name the original blocks.
    open_branches: Vec<Value>,
    exit_entries: Vec<ExitEntry>,
    stack: Vec<(Block, usize)>,
    phi_values: Vec<Value>,
    phi_blocks: Vec<Block>,
}

impl LoopCloner {
    /// Forgets the previous function.
    pub fn reset(&mut self, f: &Func) {
        self.first_new_row = Value::new(f.value_count());
        self.spare_rows.clear();
        self.blocks.clear();
        self.visits.0.clear();
        self.value_clones.0.clear();
        self.loop_number = 0;
        self.block_clones.0.clear();
        self.folder.reset();
    }

    /// Takes up a loop, whose inner loops may have been cloned since `nest` was made.
    pub fn start(&mut self, f: &Func, nest: &LoopNest, the_loop: &Loop) {
        self.the_loop = *the_loop;
        self.visits.grow(f.block_count(), Visit::default());
        self.block_clones.grow(f.block_count(), UNREACHED);
        self.value_clones.grow(f.value_count(), ValueClone::default());
        self.loop_number += 1;
        self.is_first_iteration = true;
        self.find_blocks(f, nest);
        // Unrolling an inner loop may have changed which block ends this one.
        let latch = self.blocks.iter().copied().find(|&block| f.successors(block).contains(&the_loop.header));
        self.the_loop.latch = latch.unwrap_or(Block::NONE);
        self.header_phis.clear();
        for phi in f.phis_of(the_loop.header) {
            let from_latch = f.incoming(phi, self.the_loop.latch);
            self.header_phis.push(HeaderPhi { phi, from_latch, carried: f.incoming(phi, the_loop.preheader) });
        }
    }

    /// In reverse postorder.
    fn find_blocks(&mut self, f: &Func, nest: &LoopNest) {
        const ENTERED: Visit = Visit { is_seen: true, is_on_stack: true, is_header: false };
        for block in self.blocks.drain(..) {
            self.visits[block] = Visit::default();
            self.block_clones[block] = UNREACHED;
        }
        self.visits[self.the_loop.header] = ENTERED;
        self.stack.push((self.the_loop.header, 0));
        while let Some((block, successors_done)) = self.stack.pop() {
            let Some(&next) = f.successors(block).iter().rev().nth(successors_done) else {
                self.visits[block].is_on_stack = false;
                self.blocks.push(block);
                continue;
            };
            self.stack.push((block, successors_done + 1));
            if self.visits[next].is_on_stack {
                self.visits[next].is_header = true;
            } else if !self.visits[next].is_seen && nest.contains(&self.the_loop, next) {
                self.visits[next] = ENTERED;
                self.stack.push((next, 0));
            }
        }
        self.blocks.reverse();
    }

    pub fn inner_headers(&self) -> impl Iterator<Item = Block> {
        self.blocks[1..].iter().copied().filter(|&block| self.visits[block].is_header)
    }

    /// The clone of `value` in the latest iteration; a value from outside the loop is its own.
    #[inline(always)]
    pub fn clone_of(&self, value: Value) -> Value {
        self.latest_clone(value).map_or(value, |clone| clone.value)
    }

    #[inline(always)]
    fn latest_clone(&self, value: Value) -> Option<&ValueClone> {
        self.value_clones.get(value).filter(|clone| clone.loop_number == self.loop_number)
    }

    #[inline(always)]
    fn set_clone(&mut self, original: Value, value: Value, is_invariant: bool) {
        self.value_clones[original] = ValueClone { loop_number: self.loop_number, value, is_invariant };
    }

    /// Writes one iteration at the end of `open`, a block without a terminator. The source of `forced` keeps that edge
    /// alone. Returns the clone of the latch, which branches to the original header, unless no path goes round.
    pub fn clone_iteration(
        &mut self,
        f: &mut Func,
        nest: &mut LoopNest,
        open: Block,
        forced: Option<Edge>,
    ) -> Option<Block> {
        let Loop { header, latch, .. } = self.the_loop;
        for &block in &self.blocks {
            self.block_clones[block] = UNREACHED;
        }
        for index in 0..self.header_phis.len() {
            let HeaderPhi { phi, carried, .. } = self.header_phis[index];
            self.set_clone(phi, carried, false);
        }
        // The edges taken so far that have yet to arrive. With none, a block is on every way round.
        let mut edges_under_way = 0;
        for index in 0..self.blocks.len() {
            let block = self.blocks[index];
            if block == header {
                self.block_clones[block].block = open;
            } else if self.block_clones[block].edges == 0 {
                continue;
            } else {
                self.start_block(f, nest, block);
            }
            edges_under_way -= self.block_clones[block].edges;
            self.clone_body(f, block, edges_under_way == 0);
            let forced_target = forced.filter(|edge| edge.from == block).map(|edge| edge.to);
            edges_under_way += self.clone_terminator(f, nest, block, forced_target);
        }
        self.connect_branches(f, nest);
        self.fill_phis(f);
        self.is_first_iteration = false;
        if latch == Block::NONE || !self.keeps_edge(latch, header) {
            return None;
        }
        for index in 0..self.header_phis.len() {
            self.header_phis[index].carried = self.clone_of(self.header_phis[index].from_latch);
        }
        Some(self.block_clones[latch].block)
    }

    /// Finds the block in which the clone of `block` goes, and clones its phis.
    fn start_block(&mut self, f: &mut Func, nest: &mut LoopNest, block: Block) {
        let BlockClone { edges, from, .. } = self.block_clones[block];
        let has_one_way_in = edges == 1 && !self.visits[block].is_header;
        let clone = if has_one_way_in && self.block_clones[from].only_successor == block {
            let predecessor = self.block_clones[from].block;
            f.remove(f.terminator(predecessor));
            predecessor
        } else {
            let clone = add_block_beside(f, nest, block);
            f.state.blocks[clone].hints = f.state.blocks[block].hints;
            clone
        };
        self.block_clones[block].block = clone;
        let mut walk = f.walk(block);
        while let Some(phi) = walk.next_phi(f) {
            if has_one_way_in {
                self.set_clone(phi, self.clone_of(f.incoming(phi, from)), false);
            } else {
                self.set_clone(phi, f.add_phi(clone, f.ty(phi), &[], &[]), false);
                self.open_phis.push(phi);
            }
        }
    }

    /// Clones what stands between the phis and the terminator.
    #[inline]
    fn clone_body(&mut self, f: &mut Func, block: Block, always_runs: bool) {
        let clone = self.block_clones[block].block;
        let terminator = f.terminator(block);
        let mut value = f.first_after_phis(block);
        while value != terminator {
            if self.is_first_iteration || !self.latest_clone(value).is_some_and(|first| first.is_invariant) {
                let is_invariant = self.is_first_iteration && always_runs && self.is_invariant(f, value);
                let copy = self.clone_instruction(f, value, clone);
                self.set_clone(value, copy, is_invariant);
            }
            value = f.next(value);
        }
    }

    /// Whether an instruction that runs in every iteration gives the same in each.
    #[inline]
    fn is_invariant(&self, f: &Func, value: Value) -> bool {
        let is_same = |&operand: &Value| self.latest_clone(operand).is_none_or(|clone| clone.is_invariant);
        f[value].effects().is_pure() && f.ty(value).fits_register() && f.operands(value).iter().all(is_same)
    }

    #[inline(always)]
    fn clone_instruction(&mut self, f: &mut Func, value: Value, block: Block) -> Value {
        let mut inst = f[value];
        if inst.is_list() {
            inst = f.duplicate(value);
            for operand in &mut f.state.pool[inst.operand_span()] {
                *operand = self.clone_of(*operand);
            }
        } else {
            inst = inst.with_operands(|operand| self.clone_of(operand));
            if let Some(folded) = self.folder.fold(f, inst) {
                return folded;
            }
        }
        let Some(row) = self.spare_rows.pop() else { return f.append(block, inst, f.loc(value)) };
        f.reuse(row, inst, f.loc(value));
        f.place(row, block, Value::NONE);
        row
    }

    /// Returns how many edges lead on through the body.
    fn clone_terminator(&mut self, f: &mut Func, nest: &LoopNest, block: Block, forced: Option<Block>) -> u32 {
        let terminator = f.terminator(block);
        let clone = self.block_clones[block].block;
        let only_successor = forced.or_else(|| match f[terminator].op {
            Op::Br => Some(f.successors(block)[0]),
            Op::CondBr | Op::Switch => {
                let tested = self.clone_of(f.operands(terminator)[0]);
                Some(fold::branch_target(f, terminator, f.constant(tested)?))
            }
            _ => None,
        });
        let branch = match only_successor {
            Some(target) => f.append(clone, Inst::br(target), f.loc(terminator)),
            None => self.clone_instruction(f, terminator, clone),
        };
        self.block_clones[block].only_successor = only_successor.unwrap_or(Block::NONE);
        self.open_branches.push(branch);
        let mut edges_onwards = 0;
        for &next in f.blocks_of(branch) {
            if !nest.contains(&self.the_loop, next) {
                for phi in f.phis_of(next) {
                    let value = self.clone_of(f.incoming(phi, block));
                    self.exit_entries.push(ExitEntry { phi, value, from: clone });
                }
            } else if next != self.the_loop.header {
                self.block_clones[next].edges += 1;
                self.block_clones[next].from = block;
                if self.block_clones[next].block == Block::NONE {
                    edges_onwards += 1;
                }
            }
        }
        edges_onwards
    }

    fn keeps_edge(&self, from: Block, to: Block) -> bool {
        let clone = self.block_clones.get(from).unwrap_or(&UNREACHED);
        clone.block != Block::NONE && (clone.only_successor == Block::NONE || clone.only_successor == to)
    }

    fn connect_branches(&mut self, f: &mut Func, nest: &LoopNest) {
        for branch in self.open_branches.drain(..) {
            for target in f.blocks_of_mut(branch) {
                if *target != self.the_loop.header && nest.contains(&self.the_loop, *target) {
                    *target = self.block_clones[*target].block;
                }
            }
        }
    }

    fn fill_phis(&mut self, f: &mut Func) {
        while let Some(phi) = self.open_phis.pop() {
            self.phi_values.clear();
            self.phi_blocks.clear();
            for (value, from) in f.entries_of(phi) {
                if self.keeps_edge(from, f.block_of(phi)) {
                    self.phi_values.push(self.clone_of(value));
                    self.phi_blocks.push(self.block_clones[from].block);
                }
            }
            f.set_entries(self.clone_of(phi), &self.phi_values, &self.phi_blocks);
        }
    }

    /// Gives the exits' phis the entries of all clones.
    pub fn finish(&mut self, f: &mut Func) {
        self.exit_entries.sort_unstable_by_key(|entry| (entry.phi, entry.from));
        self.exit_entries.dedup();
        for entries in self.exit_entries.chunk_by(|one, other| one.phi == other.phi) {
            let phi = entries[0].phi;
            self.phi_values.clear();
            self.phi_values.extend(f.operands(phi).iter().copied().chain(entries.iter().map(|entry| entry.value)));
            self.phi_blocks.clear();
            self.phi_blocks.extend(f.blocks_of(phi).iter().copied().chain(entries.iter().map(|entry| entry.from)));
            f.set_entries(phi, &self.phi_values, &self.phi_blocks);
        }
        self.exit_entries.clear();
    }

    /// Deletes the loop that was cloned, once nothing leads to it.
    pub fn remove_original(&mut self, f: &mut Func, nest: &LoopNest) {
        let first_freed = self.spare_rows.len();
        for &block in &self.blocks {
            for index in 0..f.successors(block).len() {
                let next = f.successors(block)[index];
                if !nest.contains(&self.the_loop, next) {
                    f.remove_entries(block, next);
                }
            }
            self.spare_rows.extend(f.values_of(block).filter(|&value| value >= self.first_new_row));
            f.clear_block(block);
        }
        self.spare_rows[first_freed..].reverse();
    }

    /// Writes a new loop of `times` iterations in a row, entered from `entry`, whose terminator is left to the caller.
    /// `forced` applies to each iteration. The header phis then carry the values after a trip.
    pub fn new_loop(
        &mut self,
        f: &mut Func,
        nest: &mut LoopNest,
        entry: Block,
        times: usize,
        forced: Option<Edge>,
    ) -> NewLoop {
        let original = self.the_loop.header;
        let header = add_block_beside(f, nest, original);
        f.state.blocks[header].hints = f.state.blocks[original].hints;
        let mut phis = Vec::with_capacity(self.header_phis.len());
        for HeaderPhi { carried, .. } in &mut self.header_phis {
            let phi = f.list(Op::Phi, f.ty(*carried), &[*carried], &[entry]);
            *carried = f.append(header, phi, Loc(0));
            phis.push(*carried);
        }
        let mut latch = self.clone_iteration(f, nest, header, forced);
        for _ in 1..times {
            let Some(previous) = latch else { break };
            let open = self.continue_after(f, nest, previous);
            latch = self.clone_iteration(f, nest, open, forced);
        }
        if let Some(latch) = latch {
            f.redirect(latch, original, header);
            for (&phi, header_phi) in phis.iter().zip(&self.header_phis) {
                f.add_incoming(phi, header_phi.carried, latch);
            }
        }
        NewLoop { header, latch }
    }

    /// Takes up a loop that tests at its latch, and writes one of `factor` iterations. `None` where constants cut the way
    /// round: the loop then runs once, and the clones are left unreachable.
    pub fn unrolled_loop(
        &mut self,
        f: &mut Func,
        nest: &mut LoopNest,
        the_loop: &Loop,
        factor: usize,
    ) -> Option<UnrolledLoop> {
        let loc = f.loc(f.terminator(the_loop.latch));
        self.start(f, nest, the_loop);
        let [before, after, resume] = [(); 3].map(|()| add_block_beside(f, nest, the_loop.preheader));
        let goes_round = Edge { from: the_loop.latch, to: the_loop.header };
        let NewLoop { header, latch } = self.new_loop(f, nest, before, factor, Some(goes_round));
        self.finish(f);
        let latch = latch?;
        f.append(before, Inst::br(header), loc);
        f.state.blocks[the_loop.header].hints.unroll = Unroll::Disable;
        f.state.blocks[header].hints.unroll = Unroll::Unstated;
        Some(UnrolledLoop { before, header, latch, after, resume })
    }

    /// Lets the original loop do the trips that are left. `unrolled.after` must lead to `exit` and, as the preheader does,
    /// to `unrolled.resume`.
    pub fn resume_original(&self, f: &mut Func, unrolled: &UnrolledLoop, exit: Block) {
        let UnrolledLoop { after: after_clones, resume, .. } = *unrolled;
        let Loop { header, preheader, latch, .. } = self.the_loop;
        let mut walk = f.walk(exit);
        while let Some(phi) = walk.next_phi(f) {
            f.add_incoming(phi, self.clone_of(f.incoming(phi, latch)), after_clones);
        }
        f.append(resume, Inst::br(header), f.loc(f.terminator(latch)));
        for &HeaderPhi { phi, from_latch, carried } in &self.header_phis {
            let start =
                f.add_phi(resume, f.ty(phi), &[f.incoming(phi, preheader), carried], &[preheader, after_clones]);
            f.set_entries(phi, &[start, from_latch], &[resume, latch]);
        }
    }

    /// The open block in which the next iteration follows a clone of the latch.
    pub fn continue_after(&self, f: &mut Func, nest: &mut LoopNest, latch: Block) -> Block {
        if f[f.terminator(latch)].op == Op::Br {
            f.remove(f.terminator(latch));
            return latch;
        }
        let next = add_block_beside(f, nest, self.the_loop.header);
        f.redirect(latch, self.the_loop.header, next);
        next
    }
}

/// A new block that `LoopNest::contains` counts in the same loops as `original`.
pub fn add_block_beside(f: &mut Func, nest: &mut LoopNest, original: Block) -> Block {
    let block = f.add_block();
    nest.position.grow(f.block_count(), u32::MAX);
    nest.position[block] = nest.position[original];
    block
}
