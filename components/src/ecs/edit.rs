//! Adding, moving, replacing and removing values.
//!
//! There are no use lists. To replace a value, a pass forwards it with [`Func::replace`]; the operands that still name it
//! are rewritten in one sweep before the next pass that cannot cope with them.

use super::function::Func;
use super::state::{BlockData, Link};
use crate::ir::*;
use crate::table::Id;

impl Func<'_> {
    /// Makes a value that is in no block: a floating one, or one to place later.
    #[inline(always)]
    pub fn add(&mut self, inst: Inst, loc: Loc) -> Value {
        self.state.ops.insert(inst.op);
        self.state.is_numbered = false;
        self.links.push(Link::default());
        self.locs.push(loc);
        self.insts.push(inst)
    }

    /// As `add`, in the row of a removed value that nothing names any more, and that `gvn` has never seen.
    #[inline(always)]
    pub fn reuse(&mut self, row: Value, inst: Inst, loc: Loc) {
        self.state.ops.insert(inst.op);
        self.state.gaps -= 1;
        self.insts[row] = inst;
        self.locs[row] = loc;
    }

    /// A new `Const`. Equal constants become one value in the next `gvn`.
    #[inline]
    pub fn add_constant(&mut self, ty: Type, bits: u64) -> Value {
        self.add(Inst::constant(ty, bits), Loc(0))
    }

    #[inline]
    pub fn add_undef(&mut self, ty: Type) -> Value {
        self.add(Inst::undef(ty), Loc(0))
    }

    /// See [`Inst::list`].
    #[inline]
    pub fn list(&mut self, op: Op, ty: Type, operands: &[Value], blocks: &[Block]) -> Inst {
        Inst::list(op, ty, operands, blocks, &mut self.state.pool)
    }

    /// A copy of an instruction's record that shares nothing in the pool with it.
    #[inline]
    pub fn duplicate(&mut self, value: Value) -> Inst {
        let mut inst = self[value];
        if inst.is_list() {
            let span = inst.operand_span();
            let end = if matches!(inst.op, Op::Phi | Op::Switch) { inst.block_span().end } else { span.end };
            inst.args[0] = Value::new(self.state.pool.len());
            self.state.pool.extend_from_within(span.start..end);
        }
        inst
    }

    pub fn add_block(&mut self) -> Block {
        self.state.cfg_epoch += 1;
        self.state.blocks.0.push(BlockData::default());
        Block::new(self.block_count() - 1)
    }

    /// Places `value` in `block`, ahead of `next`, or last where `next` is none.
    #[inline(always)]
    pub fn place(&mut self, value: Value, block: Block, next: Value) {
        self.state.placements += 1;
        let data = &mut self.state.blocks[block];
        let previous = if next.is_none() {
            self.state.cfg_epoch += 1;
            std::mem::replace(&mut data.last, value)
        } else {
            std::mem::replace(&mut self.links[next].previous, value)
        };
        if previous.is_none() {
            data.first = value;
        } else {
            self.links[previous].next = value;
        }
        self.links[value] = Link { block, previous, next, numbered_in: 0 };
    }

    /// Adds an instruction ahead of `next`, with its location.
    #[inline]
    pub fn insert_before(&mut self, next: Value, inst: Inst) -> Value {
        let value = self.add(inst, self.loc(next));
        self.place(value, self.block_of(next), next);
        value
    }

    /// Adds an instruction at the very end of a block.
    #[inline]
    pub fn append(&mut self, block: Block, inst: Inst, loc: Loc) -> Value {
        let value = self.add(inst, loc);
        self.place(value, block, Value::NONE);
        value
    }

    /// Adds a phi at the start of a block.
    pub fn add_phi(&mut self, block: Block, ty: Type, values: &[Value], from: &[Block]) -> Value {
        let inst = self.list(Op::Phi, ty, values, from);
        let phi = self.add(inst, Loc(0));
        self.place(phi, block, self.first(block));
        phi
    }

    /// Takes an instruction out of its block, to be placed again.
    #[inline(always)]
    pub fn unlink(&mut self, value: Value) {
        let Link { block, previous, next, .. } = std::mem::take(&mut self.links[value]);
        if block == Block::NONE {
            return;
        }
        if previous.is_none() {
            self.state.blocks[block].first = next;
        } else {
            self.links[previous].next = next;
        }
        if next.is_none() {
            self.state.cfg_epoch += 1;
            self.state.blocks[block].last = previous;
        } else {
            self.links[next].previous = previous;
        }
    }

    #[inline]
    pub fn move_before(&mut self, value: Value, next: Value) {
        self.unlink(value);
        self.place(value, self.block_of(next), next);
    }

    /// Deletes a value that nothing will use.
    #[inline(always)]
    pub fn remove(&mut self, value: Value) {
        self.unlink(value);
        self.state.gaps += 1;
        self.insts[value] = Inst::default();
    }

    /// Deletes `value` and makes its uses mean `with`. Until [`Func::resolve_replacements`], read operands through `resolve`.
    #[inline(always)]
    pub fn replace(&mut self, value: Value, with: Value) {
        debug_assert!(self.resolve(with) != value, "a value cannot replace itself");
        self.unlink(value);
        self.insts[value] = Inst::new(Op::Forward, self.ty(value), [with]);
        self.state.placements += 1;
        self.state.gaps += 1;
        self.state.has_replacements = true;
        self.state.is_numbered = false;
    }

    /// Changes what an instruction is, in place.
    #[inline(always)]
    pub fn set(&mut self, value: Value, inst: Inst) {
        if inst.op.is_terminator() {
            self.state.cfg_epoch += 1;
        }
        self.state.ops.insert(inst.op);
        self.state.is_numbered = false;
        self.links[value].numbered_in = 0;
        self.insts[value] = inst;
    }

    /// For changing flags, types and the like. A new opcode or branch target goes through [`Func::set`].
    #[inline(always)]
    pub fn inst_mut(&mut self, value: Value) -> &mut Inst {
        self.links[value].numbered_in = 0;
        &mut self.insts[value]
    }

    #[inline(always)]
    pub fn operands_mut(&mut self, value: Value) -> &mut [Value] {
        self.links[value].numbered_in = 0;
        self.insts[value].operands_mut(&mut self.state.pool)
    }

    #[inline]
    pub fn blocks_of_mut(&mut self, value: Value) -> &mut [Block] {
        self.state.cfg_epoch += 1;
        self.insts[value].blocks_mut(&mut self.state.pool)
    }

    /// The number of a new walk of the simplifier.
    pub fn start_numbering(&mut self) -> u32 {
        self.state.numberings += 1;
        self.state.numberings
    }

    /// See `Link::numbered_in`.
    #[inline(always)]
    pub fn mark_numbered(&mut self, value: Value, walk: u32) {
        self.links[value].numbered_in = walk;
    }

    pub fn set_loc(&mut self, value: Value, loc: Loc) {
        self.locs[value] = loc;
    }

    /// Rewrites each operand of an instruction.
    #[inline(always)]
    pub fn map_operands(&mut self, value: Value, mut map: impl FnMut(&mut Self, Value) -> Value) {
        let inst = self[value];
        if inst.is_list() {
            for at in inst.operand_span() {
                self.state.pool[at] = map(self, self.state.pool[at]);
            }
        } else {
            for at in 0..inst.op.operand_count() as usize {
                let operand = map(self, inst.args[at]);
                if operand != inst.args[at] {
                    self.inst_mut(value).args[at] = operand;
                }
            }
        }
    }

    /// Makes an instruction's operands name their replacements.
    #[inline(always)]
    pub fn resolve_operands(&mut self, value: Value) {
        let mut names_replaced = false;
        self.for_each_operand(value, |operand| names_replaced |= self[operand].op == Op::Forward);
        if names_replaced {
            self.resolve_each_operand(value);
        }
    }

    #[inline(never)]
    fn resolve_each_operand(&mut self, value: Value) {
        self.map_operands(value, Self::resolve_and_shorten);
    }

    /// As `resolve`, and shortens the chain so that following it again is one step.
    #[inline(always)]
    pub fn resolve_and_shorten(&mut self, mut value: Value) -> Value {
        let end = self.resolve(value);
        while value != end {
            value = std::mem::replace(&mut self.insts[value].args[0], end);
        }
        end
    }

    /// Makes every operand name its replacement. See `Pass::resolves_replacements`.
    pub fn resolve_replacements(&mut self) {
        if std::mem::take(&mut self.state.has_replacements) {
            for block in self.all_blocks() {
                let mut walk = self.walk(block);
                while let Some(value) = walk.next(self) {
                    self.resolve_operands(value);
                }
            }
        }
    }
}
