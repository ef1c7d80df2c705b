//! The function that a world holds, and the edits that passes make to it.
//!
//! There are no use lists. To replace a value, a pass forwards it with [`Func::replace`]; the operands that still
//! name it are rewritten in one sweep before the next pass that cannot cope. To change the flow of control, a pass edits terminators
//! and adds phi entries for new edges. The `cfg` analysis then drops unreachable blocks, and the phi entries of
//! edges that are gone.

use std::ops::Index;
use std::sync::Arc;

use bevy_ecs::prelude::*;

use super::{Column, Rows};
use crate::error::Error;
use crate::facts::Facts;
use crate::ir::*;
use crate::kind;
use crate::program::Program;
use crate::report::{Failure, RemarkRecord, Report};
use crate::settings::Settings;
use crate::symbol::{ArgumentFacts, FunctionInfo, SymbolId, SymbolKind};
use crate::table::{Id, Table};

/// Where an instruction stands. A floating or removed value has `Block::NONE`.
#[derive(Component, Clone, Copy, Debug)]
pub struct Link {
    pub block: Block,
    pub previous: Value,
    pub next: Value,
    /// The last sweep of `gvn` that saw the value as it is now; 0 for none. Any edit or move clears it.
    pub swept: u32,
}

impl Default for Link {
    fn default() -> Self {
        Self { block: Block::NONE, previous: Value::NONE, next: Value::NONE, swept: 0 }
    }
}

kind!(Value: Inst, Link, Loc, Facts);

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
    /// The highest call number in any `Inst::restriction`.
    pub restricted_calls: u32,
    /// Every opcode that the function holds, and perhaps some that it once held.
    pub ops: OpSet,
    /// Whether some value had a type that is not simple when the function was loaded.
    pub has_compound_values: bool,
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
    pub unsettled: bool,
    /// Whether no value was added, changed or replaced since `gvn`.
    pub is_numbered: bool,
    /// How many sweeps `gvn` has made since the function was loaded.
    pub sweeps: u32,
    /// Whether that `gvn` took in loads too.
    pub loads_are_numbered: bool,
    /// Whether the column of [`Facts`] is this function's.
    pub has_facts: bool,
    /// Whether another round of full unrolling would find nothing new.
    pub unrolling_is_done: bool,
    pub report: Report,
    /// Of the function being compiled.
    pub info: FunctionInfo,
}

impl FunctionState {
    /// Stays the same while instructions are only removed, which leaves what the memory analyses say true.
    pub fn version(&self) -> (u64, u64, u32) {
        (self.cfg_epoch, self.placements, self.sweeps)
    }
}

/// The program and the function that the world is working on.
#[derive(Component, Default)]
pub struct Job {
    pub program: Option<Arc<Program>>,
    pub symbol: SymbolId,
}

/// The open columns of a function. Indexing it by a [`Value`] gives the [`Inst`].
pub struct Func<'a> {
    pub(super) insts: Column<'a, Inst>,
    pub(super) links: Column<'a, Link>,
    pub(super) locs: Column<'a, Loc>,
    pub state: &'a mut FunctionState,
    pub program: &'a Program,
    pub symbol: SymbolId,
}

impl Index<Value> for Func<'_> {
    type Output = Inst;
    #[inline(always)]
    fn index(&self, value: Value) -> &Inst {
        &self.insts[value]
    }
}

/// Walks a block without borrowing the function. The instruction just returned may be removed or moved, and
/// what is inserted next to it is not visited.
pub struct Walk(Value);

impl Walk {
    #[inline(always)]
    pub fn next(&mut self, f: &Func) -> Option<Value> {
        let current = self.0;
        self.0 = f.next(current);
        current.is_some().then_some(current)
    }

    /// The next instruction, if it is a phi.
    #[inline(always)]
    pub fn next_phi(&mut self, f: &Func) -> Option<Value> {
        if f[self.0].op == Op::Phi { self.next(f) } else { None }
    }
}

/// Reading.
impl<'a> Func<'a> {
    #[inline]
    pub fn settings(&self) -> &'a Settings {
        &self.program.settings
    }

    #[inline]
    pub fn types(&self) -> &'a Types {
        &self.program.types
    }

    pub fn signature(&self) -> &'a Signature {
        &self.program.signatures[self.state.info.signature]
    }

    /// What the callers agree on of a parameter, unless it is the function's own copy of an object.
    pub fn argument_facts(&self, index: u32) -> ArgumentFacts {
        let all = self.program.symbols[self.symbol]
            .arguments
            .get()
            .filter(|_| self.signature().params[index as usize].byval.is_none());
        all.map_or_else(ArgumentFacts::default, |all| all[index as usize])
    }

    pub fn is_kernel(&self) -> bool {
        self.program.symbols[self.symbol].kind == SymbolKind::Kernel
    }

    /// Whether `f32` arithmetic flushes subnormals here.
    #[inline]
    pub fn flushes_subnormals(&self) -> bool {
        self.settings().ftz || self.state.info.ftz
    }

    /// One more than the highest value, dead ones included: the length for a table by value.
    #[inline(always)]
    pub fn value_count(&self) -> usize {
        self.insts.len()
    }

    /// One more than the highest block, removed ones included.
    #[inline(always)]
    pub fn block_count(&self) -> usize {
        self.state.blocks.0.len()
    }

    /// Every value so far, in no useful order, with floating and removed ones.
    pub fn all_values(&self) -> impl DoubleEndedIterator<Item = Value> + use<> {
        self.insts.ids()
    }

    /// Every block so far, in no useful order, with removed ones.
    pub fn all_blocks(&self) -> impl DoubleEndedIterator<Item = Block> + use<> {
        (0..self.block_count()).map(Block::new)
    }

    #[inline(always)]
    pub fn ty(&self, value: Value) -> Type {
        self[value].ty
    }

    /// The bits of a `Const`, zero-extended.
    #[inline(always)]
    pub fn constant(&self, value: Value) -> Option<u64> {
        let inst = &self[value];
        (inst.op == Op::Const).then(|| inst.bits())
    }

    /// An integer `Const`, sign-extended.
    #[inline(always)]
    pub fn signed_constant(&self, value: Value) -> Option<i64> {
        let inst = &self[value];
        (inst.op == Op::Const).then(|| inst.ty.signed(inst.bits()))
    }

    #[inline(always)]
    pub fn operands(&self, value: Value) -> &[Value] {
        self[value].operands(&self.state.pool)
    }

    /// The targets of a terminator, repeats included, or the predecessors of a phi in the order of its operands.
    #[inline(always)]
    pub fn blocks_of(&self, value: Value) -> &[Block] {
        self[value].blocks(&self.state.pool)
    }

    /// The symbol that a `Call` names, unless the call is indirect.
    #[inline]
    pub fn callee(&self, call: Value) -> Option<SymbolId> {
        let callee = &self[self.operands(call)[0]];
        (callee.op == Op::Global).then(|| callee.symbol())
    }

    /// What `phi` takes when control comes from `from`; none where it has no such entry.
    pub fn incoming(&self, phi: Value, from: Block) -> Value {
        self.blocks_of(phi).iter().position(|&block| block == from).map_or(Value::NONE, |at| self.operands(phi)[at])
    }

    /// `Block::NONE` for a floating or removed value.
    #[inline(always)]
    pub fn block_of(&self, value: Value) -> Block {
        self.links[value].block
    }

    #[inline(always)]
    pub fn next(&self, value: Value) -> Value {
        self.links[value].next
    }

    #[inline(always)]
    pub fn previous(&self, value: Value) -> Value {
        self.links[value].previous
    }

    #[inline(always)]
    pub fn first(&self, block: Block) -> Value {
        self.state.blocks[block].first
    }

    #[inline]
    pub fn first_after_phis(&self, block: Block) -> Value {
        self.values_of(block).find(|&value| self[value].op != Op::Phi).unwrap_or_default()
    }

    /// The last instruction of a block.
    #[inline(always)]
    pub fn terminator(&self, block: Block) -> Value {
        self.state.blocks[block].last
    }

    /// With repeats, where several edges lead to one block.
    #[inline(always)]
    pub fn successors(&self, block: Block) -> &[Block] {
        self.blocks_of(self.terminator(block))
    }

    #[inline(always)]
    pub fn walk(&self, block: Block) -> Walk {
        Walk(self.first(block))
    }

    #[inline(always)]
    pub fn values_of(&self, block: Block) -> impl Iterator<Item = Value> {
        let mut walk = self.walk(block);
        std::iter::from_fn(move || walk.next(self))
    }

    #[inline]
    pub fn phis_of(&self, block: Block) -> impl Iterator<Item = Value> {
        let mut walk = self.walk(block);
        std::iter::from_fn(move || walk.next_phi(self))
    }

    #[inline(always)]
    pub fn loc(&self, value: Value) -> Loc {
        self.locs[value]
    }

    /// The value that stands for `value` after any replacements.
    #[inline(always)]
    pub fn resolve(&self, mut value: Value) -> Value {
        while self[value].op == Op::Forward {
            value = self[value].args[0];
        }
        value
    }

    /// What `gvn` found out about an integer, or nothing where it has not seen it.
    pub fn facts_of(&self, facts: Rows<Facts>, value: Value) -> Facts {
        let (ty, found) = (self.ty(value), facts.0.get(value.index()).filter(|_| self.state.has_facts));
        match self.constant(value) {
            Some(bits) => Facts::exactly(ty, bits),
            None => found.and_then(|facts| facts.both(Facts::any(ty))).unwrap_or(Facts::any(ty)),
        }
    }

    /// A pointer as a base and a constant byte offset from it. It looks only so far along a chain, which `gvn` folds.
    #[inline]
    pub fn split_offset(&self, mut pointer: Value) -> (Value, i64) {
        const MOST_STEPS: usize = 64;
        let mut offset = 0i64;
        for _ in 0..MOST_STEPS {
            if self[pointer].op != Op::PtrAdd {
                break;
            }
            let Some(step) = self.signed_constant(self[pointer].args[1]) else { break };
            offset = offset.wrapping_add(step);
            pointer = self[pointer].args[0];
        }
        (pointer, offset)
    }
}

/// Editing.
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
        (self.insts[row], self.locs[row]) = (inst, loc);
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
        self.links[value] = Link { block, previous, next, swept: 0 };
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

    /// Deletes `value` and makes its uses mean `with`. Until [`Func::settle`], read operands through `resolve`.
    #[inline(always)]
    pub fn replace(&mut self, value: Value, with: Value) {
        debug_assert!(self.resolve(with) != value, "a value cannot replace itself");
        self.unlink(value);
        self.insts[value] = Inst::new(Op::Forward, self.ty(value), [with]);
        self.state.placements += 1;
        self.state.gaps += 1;
        (self.state.unsettled, self.state.is_numbered) = (true, false);
    }

    /// Changes what an instruction is, in place.
    #[inline(always)]
    pub fn set(&mut self, value: Value, inst: Inst) {
        self.state.cfg_epoch += u64::from(inst.op.is_terminator());
        self.state.ops.insert(inst.op);
        self.state.is_numbered = false;
        self.links[value].swept = 0;
        self.insts[value] = inst;
    }

    /// For changing flags, types and the like. A new opcode or branch target goes through [`Func::set`].
    #[inline(always)]
    pub fn inst_mut(&mut self, value: Value) -> &mut Inst {
        self.links[value].swept = 0;
        &mut self.insts[value]
    }

    #[inline(always)]
    pub fn operands_mut(&mut self, value: Value) -> &mut [Value] {
        self.links[value].swept = 0;
        self.insts[value].operands_mut(&mut self.state.pool)
    }

    #[inline]
    pub fn blocks_of_mut(&mut self, value: Value) -> &mut [Block] {
        self.state.cfg_epoch += 1;
        self.insts[value].blocks_mut(&mut self.state.pool)
    }

    /// See `Link::swept`.
    #[inline(always)]
    pub fn swept(&mut self, value: Value) -> &mut u32 {
        &mut self.links[value].swept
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

    /// Makes every operand name its replacement. See `Pass::settles`.
    pub fn settle(&mut self) {
        if std::mem::take(&mut self.state.unsettled) {
            for block in self.all_blocks() {
                let mut walk = self.walk(block);
                while let Some(value) = walk.next(self) {
                    self.resolve_operands(value);
                }
            }
        }
    }

    /// Gives a phi one more entry. It copies the others, so build a long phi whole instead.
    pub fn add_incoming(&mut self, phi: Value, value: Value, from: Block) {
        let (inst, pool) = (&mut self.insts[phi], &mut self.state.pool);
        let start = pool.len();
        pool.extend_from_within(inst.operand_span());
        pool.push(value);
        pool.extend_from_within(inst.block_span());
        pool.push(Value(from.0));
        inst.args = [Value::new(start), Value(inst.args[1].0 + 1), Value::NONE];
    }

    /// Keeps the entries of a phi, or the cases of a switch, for which `keep` holds.
    pub fn retain_entries(&mut self, value: Value, mut keep: impl FnMut(Value, Block) -> bool) {
        let (inst, pool) = (&mut self.insts[value], &mut self.state.pool);
        let (start, count) = (inst.operand_span().start, inst.operand_span().len());
        let mut kept = 0;
        for at in start..start + count {
            if keep(pool[at], Block(pool[at + count].0)) {
                (pool[start + kept], pool[start + count + kept]) = (pool[at], pool[at + count]);
                kept += 1;
            }
        }
        if kept < count {
            pool.copy_within(start + count..start + count + kept, start + kept);
            inst.args[1] = Value::new(kept);
            self.state.is_numbered = false;
            self.state.cfg_epoch += u64::from(inst.op == Op::Switch);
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
        self.append(middle, Inst::br(to), self.loc(self.terminator(from)));
        self.redirect(from, to, middle);
        self.rename_predecessor(to, from, middle);
        middle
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

/// Reporting.
impl Func<'_> {
    /// Adds to a counter of `--stats`, named `pass.what`.
    #[inline]
    pub fn count(&mut self, counter: &'static str, amount: usize) {
        if self.program.settings.stats && amount != 0 {
            let counters = &mut self.state.report.counters;
            match counters.iter_mut().find(|(name, _)| *name == counter) {
                Some((_, total)) => *total += amount as u64,
                None => counters.push((counter, amount as u64)),
            }
        }
    }

    /// Says why the code at `at` was left as it is, under `--remarks`.
    #[inline]
    pub fn remark(&mut self, pass: &'static str, at: Value, message: impl FnOnce(&Self) -> String) {
        if self.program.settings.remarks {
            let location = self.state.locations.get(self.loc(at).index()).filter(|location| location.line != 0);
            let source = location.map(|at| (self.program.strings[at.file].to_string(), at.line, at.column));
            let remark = RemarkRecord { pass, message: message(self), source };
            self.state.report.remarks.push(remark);
        }
    }

    /// Refuses the function. The pass should return soon; nothing that it does afterwards is used.
    #[cold]
    pub fn fail(&mut self, at: Value, error: Error) {
        self.state.report.failure.get_or_insert(Failure { error, at, about: Value::NONE });
    }

    pub fn has_failed(&self) -> bool {
        self.state.report.failure.is_some()
    }
}
