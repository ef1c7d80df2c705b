//! Changing edges, blocks and the entries of phis.
//!
//! A pass edits terminators and adds phi entries for new edges. The `cfg` analysis then drops unreachable blocks, and the
//! phi entries of edges that are gone.

use super::function::{Func, Walk};
use super::state::{BlockData, Link};
use crate::ir::*;
use crate::table::Id;

impl Func<'_> {
    /// Gives a phi one more entry. It copies the others, so build a long phi whole instead.
    pub fn add_incoming(&mut self, phi: Value, value: Value, from: Block) {
        let inst = &mut self.insts[phi];
        let pool = &mut self.state.pool;
        let start = pool.len();
        pool.extend_from_within(inst.operand_span());
        pool.push(value);
        pool.extend_from_within(inst.block_span());
        pool.push(Value(from.0));
        inst.args = [Value::new(start), Value(inst.args[1].0 + 1), Value::NONE];
    }

    /// Gives a phi these entries in place of its own.
    pub fn set_entries(&mut self, phi: Value, values: &[Value], from: &[Block]) {
        let inst = self.list(Op::Phi, self.ty(phi), values, from);
        self.set(phi, inst);
    }

    /// Drops the entries for `from` from the phis of `to`.
    pub fn remove_entries(&mut self, from: Block, to: Block) {
        let mut walk = self.walk(to);
        while let Some(phi) = walk.next_phi(self) {
            self.retain_entries(phi, |_, block| block != from);
        }
    }

    /// Keeps the entries of a phi, or the cases of a switch, for which `keep` holds.
    pub fn retain_entries(&mut self, value: Value, mut keep: impl FnMut(Value, Block) -> bool) {
        let inst = &mut self.insts[value];
        let pool = &mut self.state.pool;
        let start = inst.operand_span().start;
        let count = inst.operand_span().len();
        let mut kept = 0;
        for at in start..start + count {
            if keep(pool[at], Block(pool[at + count].0)) {
                pool[start + kept] = pool[at];
                pool[start + count + kept] = pool[at + count];
                kept += 1;
            }
        }
        if kept < count {
            pool.copy_within(start + count..start + count + kept, start + kept);
            inst.args[1] = Value::new(kept);
            self.state.is_numbered = false;
            if inst.op == Op::Switch {
                self.state.cfg_epoch += 1;
            }
        }
    }

    /// Makes the phis of `block` name `new` as the predecessor that was `old`.
    pub fn rename_predecessor(&mut self, block: Block, old: Block, new: Block) {
        let mut walk = self.walk(block);
        while let Some(phi) = walk.next_phi(self) {
            if let Some(from) = self.blocks_of_mut(phi).iter_mut().find(|from| **from == old) {
                *from = new;
            }
        }
    }

    /// Sends the edges from `block` to `old` to `new` instead. Phis are left to the caller.
    pub fn redirect(&mut self, block: Block, old: Block, new: Block) {
        let targets = self.blocks_of_mut(self.terminator(block));
        targets.iter_mut().filter(|target| **target == old).for_each(|target| *target = new);
    }

    /// Puts a new block on the edges from `from` to `to`, and returns it.
    pub fn split_edge(&mut self, from: Block, to: Block) -> Block {
        let middle = self.add_block();
        self.put_on_edge(from, middle, to, self.loc(self.terminator(from)));
        middle
    }

    /// Puts the empty block `middle` on the edges from `from` to `to`.
    pub fn put_on_edge(&mut self, from: Block, middle: Block, to: Block, loc: Loc) {
        self.append(middle, Inst::br(to), loc);
        self.redirect(from, to, middle);
        self.rename_predecessor(to, from, middle);
    }

    /// Moves `first` and all after it in its block to the end of `to`, and mends the phis of the successors.
    /// It costs time for each instruction moved, so split a block at many places from last to first.
    pub fn move_tail(&mut self, first: Value, to: Block) {
        let from = self.block_of(first);
        let mut walk = Walk(first);
        while let Some(value) = walk.next(self) {
            self.unlink(value);
            self.place(value, to, Value::NONE);
        }
        for index in 0..self.successors(to).len() {
            self.rename_predecessor(self.successors(to)[index], from, to);
        }
    }

    /// Starts a new block at `first`, and returns it. The old block is left without a terminator.
    pub fn split_block(&mut self, first: Value) -> Block {
        let tail = self.add_block();
        self.move_tail(first, tail);
        tail
    }

    /// Deletes every instruction of a block.
    pub fn clear_block(&mut self, block: Block) {
        let mut walk = self.walk(block);
        while let Some(value) = walk.next(self) {
            self.state.gaps += 1;
            self.links[value] = Link::default();
            self.insts[value] = Inst::undef(self.ty(value));
        }
        self.state.blocks[block] = BlockData::default();
        self.state.cfg_epoch += 1;
    }
}
