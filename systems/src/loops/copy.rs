//! Copies the body of a closed loop, one iteration at a time, folding constants on the way so that the branches
//! not taken never come to exist.

use heddle_components::prelude::*;

use crate::scalar::fold;

/// What became of an original block in the current iteration.
#[derive(Clone, Copy)]
struct Image {
    /// `Block::NONE` where no edge reached it.
    block: Block,
    /// The only successor that it kept, or `Block::NONE` where it kept them all.
    only: Block,
    edges: u32,
    /// The source of the latest edge into it.
    from: Block,
    is_header: bool,
}

const UNREACHED: Image = Image { block: Block::NONE, only: Block::NONE, edges: 0, from: Block::NONE, is_header: false };

const CACHED_CONSTANTS: usize = 128;

#[derive(Default)]
pub struct Copier {
    the_loop: Loop,
    /// The loop's blocks as they are now, each after its dominators.
    pub blocks: Vec<Block>,
    images: Table<Block, Image>,
    values: Table<Value, Value>,
    /// The instructions whose first copy serves every iteration.
    shared: Table<Value, bool>,
    has_copied: bool,
    /// The rows of copies that were themselves copied and removed, the next to use last. Without them, a nest of loops
    /// would take several times the memory of its final code.
    spare: Vec<Value>,
    /// The rows below this were there before `reset`, and may have facts.
    first_copy: Value,
    /// Recent results of folding, by their low bits.
    constants: Vec<Value>,
    /// The header's phis, each with what it takes from the latch.
    pub phis: Vec<(Value, Value)>,
    /// The values of the header's phis in the next iteration to be copied.
    pub carried: Vec<Value>,
    inner_phis: Vec<Value>,
    branches: Vec<Value>,
    /// New entries for the phis of the exits.
    exit_entries: Vec<(Value, Value, Block)>,
    stack: Vec<(Block, usize)>,
    entries: (Vec<Value>, Vec<Block>),
}

impl Copier {
    /// Forgets the previous function.
    pub fn reset(&mut self, f: &Func) {
        self.first_copy = Value::new(f.value_count());
        self.spare.clear();
        self.blocks.clear();
        self.images.0.clear();
        self.values.0.clear();
        self.shared.0.clear();
        self.constants.clear();
        self.constants.resize(CACHED_CONSTANTS, Value::NONE);
    }

    /// Takes up a loop, whose inner loops may have been copied since `nest` was made. `carried` starts as the
    /// values from the preheader.
    pub fn start(&mut self, f: &Func, nest: &LoopNest, the_loop: &Loop) {
        const OPEN: u32 = 1;
        self.the_loop = *the_loop;
        self.images.grow(f.block_count(), UNREACHED);
        self.values.grow(f.value_count(), Value::NONE);
        self.shared.grow(f.value_count(), false);
        self.has_copied = false;
        self.blocks.drain(..).for_each(|block| self.images[block] = UNREACHED);
        self.images[the_loop.header].edges = OPEN;
        self.stack.push((the_loop.header, 0));
        while let Some((block, seen)) = self.stack.pop() {
            let Some(&next) = f.successors(block).iter().rev().nth(seen) else {
                self.images[block].edges = OPEN + 1;
                self.blocks.push(block);
                continue;
            };
            self.stack.push((block, seen + 1));
            match self.images[next].edges {
                0 if nest.contains(the_loop, next) => {
                    self.images[next].edges = OPEN;
                    self.stack.push((next, 0));
                }
                OPEN => self.images[next].is_header = true,
                _ => {}
            }
        }
        self.blocks.reverse();

        // Unrolling an inner loop may have changed which block ends this one, or leads to it.
        let latch = self.blocks.iter().find(|&&block| f.successors(block).contains(&the_loop.header));
        self.the_loop.latch = latch.copied().unwrap_or(Block::NONE);
        self.phis.clear();
        self.carried.clear();
        for phi in f.phis_of(the_loop.header) {
            self.phis.push((phi, f.incoming(phi, self.the_loop.latch)));
            self.carried.push(f.incoming(phi, the_loop.preheader));
        }
    }

    pub fn has_inner_loop(&self) -> bool {
        self.blocks[1..].iter().any(|&block| self.images[block].is_header)
    }

    pub fn instructions<'f>(&'f self, f: &'f Func) -> impl Iterator<Item = Value> {
        self.blocks.iter().flat_map(|&block| f.values_of(block))
    }

    /// The copy of `value` in the latest iteration; a value from outside the loop is its own.
    #[inline(always)]
    pub fn copy_of(&self, f: &Func, nest: &LoopNest, value: Value) -> Value {
        if nest.contains(&self.the_loop, f.block_of(value)) { self.values[value] } else { value }
    }

    /// Writes one iteration at the end of `open`, a block without a terminator. `forced` names a block and the only
    /// successor that it keeps. Returns the copy of the latch, which branches to the original header, unless no
    /// path goes round.
    pub fn iteration(
        &mut self,
        f: &mut Func,
        nest: &mut LoopNest,
        open: Block,
        forced: Option<(Block, Block)>,
    ) -> Option<Block> {
        let Loop { header, latch, .. } = self.the_loop;
        for &block in &self.blocks {
            self.images[block] = Image { is_header: self.images[block].is_header, ..UNREACHED };
        }
        self.phis.iter().zip(&self.carried).for_each(|(&(phi, _), &value)| self.values[phi] = value);
        // The edges taken so far that have yet to arrive. With none, a block is on every way round.
        let mut under_way = 0;
        for index in 0..self.blocks.len() {
            let block = self.blocks[index];
            let image = self.images[block];
            let is_plain = image.edges == 1 && !image.is_header;
            let copy = match () {
                _ if block == header => open,
                _ if image.edges == 0 => continue,
                _ if is_plain && self.images[image.from].only == block => {
                    let copy = self.images[image.from].block;
                    f.remove(f.terminator(copy));
                    copy
                }
                _ => {
                    let copy = add_block_beside(f, nest, block);
                    f.state.blocks[copy].hints = f.state.blocks[block].hints;
                    copy
                }
            };
            self.images[block].block = copy;
            under_way -= image.edges;
            let mut walk = f.walk(block);
            while let Some(phi) = walk.next_phi(f) {
                if block != header && is_plain {
                    self.values[phi] = self.copy_of(f, nest, f.incoming(phi, image.from));
                } else if block != header {
                    self.values[phi] = f.add_phi(copy, f.ty(phi), &[], &[]);
                    self.inner_phis.push(phi);
                }
            }
            while let Some(value) = walk.next(f) {
                if value == f.terminator(block) {
                    under_way +=
                        self.copy_terminator(f, nest, block, forced.filter(|(at, _)| *at == block).map(|(_, to)| to));
                } else if !self.has_copied {
                    let is_same =
                        |&operand: &Value| !nest.contains(&self.the_loop, f.block_of(operand)) || self.shared[operand];
                    self.shared[value] = under_way == 0
                        && f[value].effects().is_pure()
                        && f.ty(value).is_simple()
                        && f.operands(value).iter().all(is_same);
                    self.values[value] = self.copy_instruction(f, nest, value, copy);
                } else if !self.shared[value] {
                    self.values[value] = self.copy_instruction(f, nest, value, copy);
                }
            }
        }
        self.connect(f, nest);
        self.has_copied = true;
        if latch == Block::NONE || !self.takes_edge(latch, header) {
            return None;
        }
        for index in 0..self.phis.len() {
            self.carried[index] = self.copy_of(f, nest, self.phis[index].1);
        }
        Some(self.images[latch].block)
    }

    #[inline(always)]
    fn copy_instruction(&mut self, f: &mut Func, nest: &LoopNest, value: Value, block: Block) -> Value {
        let mut inst = f.duplicate(value);
        if inst.is_list() {
            for at in inst.operand_span() {
                f.state.pool[at] = self.copy_of(f, nest, f.state.pool[at]);
            }
            return self.append(f, block, inst, value);
        }
        let count = inst.op.operand_count() as usize;
        let (mut bits, mut known) = ([0; 3], 0);
        for (operand, bits) in inst.args[..count].iter_mut().zip(&mut bits) {
            *operand = self.copy_of(f, nest, *operand);
            known += usize::from(f[*operand].op == Op::Const);
            *bits = f[*operand].bits();
        }
        if inst.op == Op::Select && f[inst.args[0]].op == Op::Const {
            return inst.args[if bits[0] != 0 { 1 } else { 2 }];
        }
        if known == count
            && count > 0
            && inst.op.effects().is_pure()
            && let Some(result) = fold::instruction(&inst, f.ty(inst.args[0]), bits, f.flushes_subnormals())
        {
            let cached =
                &mut self.constants[(result ^ result >> 7 ^ u64::from(inst.ty.bits())) as usize % CACHED_CONSTANTS];
            if f[*cached] != Inst::constant(inst.ty, result) {
                *cached = f.add_constant(inst.ty, result);
            }
            return *cached;
        }
        self.append(f, block, inst, value)
    }

    #[inline(always)]
    fn append(&mut self, f: &mut Func, block: Block, inst: Inst, original: Value) -> Value {
        let Some(row) = self.spare.pop() else { return f.append(block, inst, f.loc(original)) };
        f.reuse(row, inst, f.loc(original));
        f.place(row, block, Value::NONE);
        row
    }

    /// Deletes the loop that was copied, once nothing leads to it.
    pub fn remove_original(&mut self, f: &mut Func, nest: &LoopNest) {
        let spare = self.spare.len();
        for &block in &self.blocks {
            for index in 0..f.successors(block).len() {
                let exit = f.successors(block)[index];
                let mut walk = f.walk(exit);
                while !nest.contains(&self.the_loop, exit)
                    && let Some(phi) = walk.next_phi(f)
                {
                    f.retain_entries(phi, |_, from| from != block);
                }
            }
            for value in f.values_of(block).filter(|&value| value >= self.first_copy) {
                self.shared[value] = false;
                self.spare.push(value);
            }
            f.clear_block(block);
        }
        self.spare[spare..].reverse();
    }

    /// The copy names the original targets until `connect`. Returns how many edges lead on through the body.
    fn copy_terminator(&mut self, f: &mut Func, nest: &LoopNest, block: Block, forced: Option<Block>) -> u32 {
        let (end, copy) = (f.terminator(block), self.images[block].block);
        let only = forced.or_else(|| match f[end].op {
            Op::Br => Some(f.successors(block)[0]),
            Op::CondBr | Op::Switch => {
                Some(fold::branch_target(f, end, f.constant(self.copy_of(f, nest, f.operands(end)[0]))?))
            }
            _ => None,
        });
        let branch = match only {
            Some(target) => f.append(copy, Inst::br(target), f.loc(end)),
            None => self.copy_instruction(f, nest, end, copy),
        };
        self.images[block].only = only.unwrap_or(Block::NONE);
        self.branches.push(branch);
        let mut onwards = 0;
        for &next in f.blocks_of(branch) {
            if !nest.contains(&self.the_loop, next) {
                for phi in f.phis_of(next) {
                    self.exit_entries.push((phi, self.copy_of(f, nest, f.incoming(phi, block)), copy));
                }
            } else if next != self.the_loop.header {
                self.images[next].edges += 1;
                self.images[next].from = block;
                onwards += u32::from(self.images[next].block == Block::NONE);
            }
        }
        onwards
    }

    fn takes_edge(&self, from: Block, to: Block) -> bool {
        let image = self.images[from];
        image.block != Block::NONE && (image.only == Block::NONE || image.only == to)
    }

    fn connect(&mut self, f: &mut Func, nest: &LoopNest) {
        for branch in self.branches.drain(..) {
            for target in f.blocks_of_mut(branch) {
                if *target != self.the_loop.header && nest.contains(&self.the_loop, *target) {
                    *target = self.images[*target].block;
                }
            }
        }
        while let Some(phi) = self.inner_phis.pop() {
            let (mut values, mut blocks) = std::mem::take(&mut self.entries);
            for (&value, &from) in f.operands(phi).iter().zip(f.blocks_of(phi)) {
                if self.images.get(from).is_some() && self.takes_edge(from, f.block_of(phi)) {
                    values.push(self.copy_of(f, nest, value));
                    blocks.push(self.images[from].block);
                }
            }
            let inst = f.list(Op::Phi, f.ty(phi), &values, &blocks);
            f.set(self.values[phi], inst);
            values.clear();
            blocks.clear();
            self.entries = (values, blocks);
        }
    }

    /// Gives the exits' phis the entries of all copies.
    pub fn finish(&mut self, f: &mut Func) {
        self.exit_entries.sort_unstable_by_key(|&(phi, _, from)| (phi, from));
        self.exit_entries.dedup();
        for group in self.exit_entries.chunk_by(|one, other| one.0 == other.0) {
            let (phi, (values, blocks)) = (group[0].0, &mut self.entries);
            values.extend(f.operands(phi).iter().copied().chain(group.iter().map(|entry| entry.1)));
            blocks.extend(f.blocks_of(phi).iter().copied().chain(group.iter().map(|entry| entry.2)));
            let inst = f.list(Op::Phi, f.ty(phi), values, blocks);
            f.set(phi, inst);
            values.clear();
            blocks.clear();
        }
        self.exit_entries.clear();
    }

    /// Writes a new loop of `times` iterations in a row, entered from `entry`, whose terminator is left to the
    /// caller. `forced` applies to each iteration. Returns the new header and latch; `carried` then has the values
    /// after a trip. `None`, with the copies left as straight code, where constants show that it cannot go round.
    pub fn new_loop(
        &mut self,
        f: &mut Func,
        nest: &mut LoopNest,
        entry: Block,
        times: usize,
        forced: Option<(Block, Block)>,
    ) -> (Block, Option<Block>) {
        let original = self.the_loop.header;
        let header = add_block_beside(f, nest, original);
        f.state.blocks[header].hints = f.state.blocks[original].hints;
        let mut phis = Vec::with_capacity(self.carried.len());
        for value in &mut self.carried {
            let inst = f.list(Op::Phi, f.ty(*value), &[*value], &[entry]);
            *value = f.append(header, inst, Loc(0));
            phis.push(*value);
        }
        let mut latch = self.iteration(f, nest, header, forced);
        for _ in 1..times {
            latch = latch
                .map(|latch| self.continue_after(f, nest, latch))
                .and_then(|open| self.iteration(f, nest, open, forced));
        }
        if let Some(latch) = latch {
            f.redirect(latch, original, header);
            phis.iter().zip(&self.carried).for_each(|(&phi, &value)| f.add_incoming(phi, value, latch));
        }
        (header, latch)
    }

    /// The open block in which the next iteration follows a copy of the latch.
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
