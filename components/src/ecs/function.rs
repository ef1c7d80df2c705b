//! The function that a world holds, as a pass reads it and reports on it. `edit` and `edit_flow` change it.

use std::ops::Index;

use super::column::{Column, Rows};
use super::state::{FunctionState, Link};
use crate::error::Error;
use crate::ids::SymbolId;
use crate::ir::*;
use crate::program::Program;
use crate::range::ValueRange;
use crate::report::{Failure, RemarkRecord};
use crate::settings::{Contraction, Settings};
use crate::symbol::{KnownArgument, SymbolKind};
use crate::table::Id;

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

/// The operands of a `CondBr`.
#[derive(Clone, Copy)]
pub struct ConditionalBranch {
    pub condition: Value,
    pub if_true: Block,
    pub if_false: Block,
}

/// Walks a block without borrowing the function. The instruction just returned may be removed or moved, and
/// what is inserted next to it is not visited.
pub struct Walk(pub(super) Value);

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
    pub fn known_argument(&self, index: u32) -> KnownArgument {
        match self.program.symbols[self.symbol].arguments.get() {
            Some(all) if self.signature().params[index as usize].byval.is_none() => all[index as usize],
            _ => KnownArgument::default(),
        }
    }

    pub fn is_kernel(&self) -> bool {
        self.program.symbols[self.symbol].kind == SymbolKind::Kernel
    }

    /// Whether `f32` arithmetic flushes subnormals here.
    #[inline]
    pub fn flushes_subnormals(&self) -> bool {
        self.settings().ftz || self.state.info.ftz
    }

    /// Whether a product or a sum may be fused with the other.
    #[inline]
    pub fn may_contract(&self, inst: &Inst) -> bool {
        match self.settings().contraction {
            Contraction::Off => false,
            Contraction::On => inst.has(Flags::CONTRACT),
            Contraction::Fast => true,
        }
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

    /// See [`Inst::for_each_operand`].
    #[inline(always)]
    pub fn for_each_operand(&self, value: Value, visit: impl FnMut(Value)) {
        self[value].for_each_operand(&self.state.pool, visit);
    }

    /// The targets of a terminator, repeats included, or the predecessors of a phi in the order of its operands.
    #[inline(always)]
    pub fn blocks_of(&self, value: Value) -> &[Block] {
        self[value].blocks(&self.state.pool)
    }

    /// The entries of a phi, each a value and the predecessor that it comes from.
    #[inline(always)]
    pub fn entries_of(&self, phi: Value) -> impl Iterator<Item = (Value, Block)> {
        self.operands(phi).iter().copied().zip(self.blocks_of(phi).iter().copied())
    }

    /// Where the operand at `index` must be available: for a phi, at the end of a predecessor.
    #[inline]
    pub fn block_of_use(&self, user: Value, index: usize) -> Block {
        if self[user].op == Op::Phi { self.blocks_of(user)[index] } else { self.block_of(user) }
    }

    /// The operand of `value`, if it is the unary `op`.
    #[inline(always)]
    pub fn as_unary(&self, value: Value, op: Op) -> Option<Value> {
        (self[value].op == op).then(|| self[value].args[0])
    }

    /// The operand and the constant of `value`, if it is `op` with a constant on the right.
    #[inline(always)]
    pub fn as_binary_with(&self, value: Value, op: Op) -> Option<(Value, u64)> {
        let inst = &self[value];
        if inst.op == op { Some((inst.args[0], self.constant(inst.args[1])?)) } else { None }
    }

    /// What a `Load` gives or a `Store` stores.
    #[inline]
    pub fn content_of(&self, access: Value) -> Value {
        if self[access].op == Op::Load { access } else { self[access].args[1] }
    }

    /// The type that a `Load` or a `Store` moves.
    #[inline]
    pub fn accessed_type(&self, access: &Inst) -> Type {
        if access.op == Op::Load { access.ty } else { self.ty(access.args[1]) }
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

    #[inline]
    pub fn is_removed(&self, block: Block) -> bool {
        self.first(block).is_none()
    }

    /// Where a block leads, if it ends in a `Br`.
    #[inline]
    pub fn jump_target(&self, block: Block) -> Option<Block> {
        let terminator = &self[self.terminator(block)];
        (terminator.op == Op::Br).then_some(Block(terminator.args[0].0))
    }

    /// The terminator of a block, if it is a `CondBr`.
    #[inline]
    pub fn conditional_branch(&self, block: Block) -> Option<ConditionalBranch> {
        let Inst { op: Op::CondBr, args: [condition, if_true, if_false], .. } = self[self.terminator(block)] else {
            return None;
        };
        Some(ConditionalBranch { condition, if_true: Block(if_true.0), if_false: Block(if_false.0) })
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

    /// The instructions of several blocks, one after another.
    #[inline(always)]
    pub fn values_in(&self, blocks: &[Block]) -> impl Iterator<Item = Value> {
        // `flat_map` does the same, but is not inlined into a `for` loop.
        let mut blocks = blocks.iter();
        let mut walk = Walk(Value::NONE);
        std::iter::from_fn(move || {
            while walk.0.is_none() {
                walk = self.walk(*blocks.next()?);
            }
            walk.next(self)
        })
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

    /// The range of an integer, by the analysis `ranges`. One that is newer than that may have any value.
    pub fn range_of(&self, ranges: Rows<ValueRange>, value: Value) -> ValueRange {
        let ty = self.ty(value);
        if let Some(bits) = self.constant(value) {
            return ValueRange::constant(ty, bits);
        }
        let full = ValueRange::full(ty);
        let found = ranges.0.get(value.index()).filter(|_| self.state.has_ranges);
        found.and_then(|range| range.intersection(full)).unwrap_or(full)
    }

    /// See `Link::numbered_in`.
    #[inline(always)]
    pub fn numbered_in(&self, value: Value) -> u32 {
        self.links[value].numbered_in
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
