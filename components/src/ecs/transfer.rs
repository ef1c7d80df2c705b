//! Moving a function between a [`Body`] and the world, and renumbering it within the world.

use super::{BlockData, Column, Func, Link};
use crate::ir::*;
use crate::range::ValueRange;
use crate::symbol::SymbolKind;
use crate::table::{Id, Table};

/// The buffers that [`Func::store`] and [`Func::compact`] reuse.
#[derive(Default)]
pub struct Renumbering {
    values: Table<Value, Value>,
    blocks: Table<Block, Block>,
    pool: Vec<Value>,
}

impl Func<'_> {
    /// Makes the world hold `body`. Values and blocks keep their numbers.
    pub fn load(&mut self, body: &Body) {
        self.insts.assign(&body.insts);
        if body.locs.is_empty() {
            self.locs.reset(body.insts.len(), Loc(0));
        } else {
            self.locs.assign(&body.locs);
        }
        self.load_blocks(body);

        let has_byval_params = self.signature().params.iter().any(|param| param.byval.is_some());
        let state = &mut *self.state;
        state.pool.clone_from(&body.pool);
        state.locations.clone_from(&body.locations);
        state.noalias_domains = body.noalias_domains;
        state.has_inlined = body.has_inlined;
        state.forms = body.forms;
        state.has_byval_params = has_byval_params;

        // Nothing that was known of the previous function holds.
        state.cfg_epoch += 1;
        state.has_cycles = true;
        state.gaps = 0;
        state.numberings = 0;
        state.has_replacements = false;
        state.is_numbered = false;
        state.had_memory_sweep = false;
        state.is_kernel = self.program.symbols[self.symbol].kind == SymbolKind::Kernel;
        state.has_ranges = false;
        state.unrolling_is_done = false;
        state.unrolling_rounds = 0;
        state.was_unswitched = false;
        state.least_stack_object = 0;
        state.was_threaded = false;
        state.has_indirect_calls = false;
        state.inlined_stack_bytes = 0;
        state.has_loaded_indices = false;
        state.ops = OpSet::default();
        state.has_multi_register_values = false;
        state.has_packed_values = false;
        for inst in &body.insts {
            state.ops.insert(inst.op);
            state.has_multi_register_values |= !inst.ty.fits_register();
            state.has_packed_values |= inst.ty.is_packed();
        }
    }

    fn load_blocks(&mut self, body: &Body) {
        self.links.reset(body.insts.len(), Link::default());
        self.state.blocks.0.clear();
        for (index, span) in body.blocks.iter().enumerate() {
            let block = Block::new(index);
            let values = body.values_of(block);
            let mut previous = Value::NONE;
            for (at, &value) in values.iter().enumerate() {
                let next = values.get(at + 1).copied().unwrap_or_default();
                self.links[value] = Link { block, previous, next, numbered_in: 0 };
                previous = value;
            }
            let first = values.first().copied().unwrap_or_default();
            self.state.blocks.0.push(BlockData { first, last: previous, hints: span.hints });
        }
    }

    /// Moves the values that are in use down to the first rows, in their order, and resolves replacements.
    pub fn compact(&mut self, ranges: &mut Column<ValueRange>, renumbering: &mut Renumbering) {
        let Renumbering { values: numbers, pool, .. } = renumbering;
        let kept = self.number_used_values(numbers);
        pool.clear();
        let old_ranges = if self.state.has_ranges { ranges.len() } else { 0 };
        let mut new_ranges = 1;
        for old in self.all_values().filter(|&old| numbers[old].is_some()) {
            let new = numbers[old];
            let mut inst = self[old];
            if inst.is_list() {
                inst.args = Inst::list(inst.op, inst.ty, self.operands(old), self.blocks_of(old), pool).args;
                for operand in inst.operands_mut(pool) {
                    *operand = numbers[*operand];
                }
            } else {
                inst = inst.with_operands(|operand| numbers[operand]);
            }
            self.insts[new] = inst;
            self.locs[new] = self.locs[old];
            let link = self.links[old];
            self.links[new] = Link { previous: numbers[link.previous], next: numbers[link.next], ..link };
            if old.index() < old_ranges {
                ranges[new] = ranges[old];
                new_ranges = new.index() + 1;
            }
        }
        ranges.truncate(new_ranges);
        self.insts.truncate(kept);
        self.links.truncate(kept);
        self.locs.truncate(kept);
        for block in &mut self.state.blocks.0 {
            block.first = numbers[block.first];
            block.last = numbers[block.last];
        }
        std::mem::swap(&mut self.state.pool, pool);
        self.state.gaps = 0;
        self.state.placements += 1;
    }

    /// Gives each value that is in use its new number, and the others none. Returns how many rows that takes.
    fn number_used_values(&mut self, numbers: &mut Table<Value, Value>) -> usize {
        const USED: Value = Value(1);
        numbers.reset(self.value_count(), Value::NONE);
        numbers.0[..=self.state.info.params.len()].fill(USED);
        let has_replacements = std::mem::take(&mut self.state.has_replacements);
        for value in self.all_values() {
            if self.block_of(value) != Block::NONE {
                if has_replacements {
                    self.resolve_operands(value);
                }
                numbers[value] = USED;
                self.for_each_operand(value, |operand| numbers[operand] = USED);
            }
        }
        // A branch here would be mispredicted half of the time.
        let mut rows = 0;
        for number in &mut numbers.0 {
            let is_used = number.0;
            *number = Value(rows * is_used);
            rows += is_used;
        }
        rows as usize
    }

    /// Writes the function to `body` without its dead rows, and with its blocks numbered as in `order`, which
    /// must list every block that is referred to, and each after its dominators.
    ///
    /// Every operand then has a lower number than its user, except in a phi.
    pub fn store(&self, order: &[Block], body: &mut Body, numbers: &mut Renumbering) {
        let params = (0..self.state.info.params.len()).map(Value::param);
        body.start(params.clone().map(|param| self.ty(param)));
        body.noalias_domains = self.state.noalias_domains;
        body.has_inlined = self.state.has_inlined;
        body.forms = self.state.forms;
        body.locations.clone_from(&self.state.locations);
        numbers.values.reset(self.value_count(), Value::NONE);
        for param in params {
            numbers.values[param] = param;
        }
        numbers.blocks.reset(self.block_count(), Block::NONE);
        for (index, &block) in order.iter().enumerate() {
            numbers.blocks[block] = Block::new(index);
        }

        for &block in order {
            let start = body.order.len() as u32;
            for value in self.values_of(block) {
                self.store_instruction(value, body, numbers);
            }
            body.blocks.push(BlockSpan { start, end: body.order.len() as u32, hints: self.state.blocks[block].hints });
        }
        if self.state.ops.has(Op::Phi) {
            for phi in order.iter().flat_map(|&block| self.phis_of(block)) {
                let span = body[numbers.values[phi]].operand_span();
                for operand in &mut body.pool[span] {
                    *operand = self.stored_number(*operand, &mut body.insts, numbers);
                }
            }
        }
        if !body.locations.is_empty() {
            body.locs.resize(body.insts.len(), Loc(0));
        }
    }

    /// A phi keeps its old operands for now.
    #[inline(always)]
    fn store_instruction(&self, value: Value, body: &mut Body, numbers: &mut Renumbering) {
        let mut inst = self[value];
        if inst.is_list() {
            inst.args = Inst::list(inst.op, inst.ty, self.operands(value), self.blocks_of(value), &mut body.pool).args;
        }
        if inst.op != Op::Phi {
            for operand in inst.operands_mut(&mut body.pool) {
                *operand = self.stored_number(*operand, &mut body.insts, numbers);
            }
        }
        for target in inst.blocks_mut(&mut body.pool) {
            *target = numbers.blocks[*target];
        }
        numbers.values[value] = Value::new(body.insts.len());
        body.order.push(numbers.values[value]);
        if !body.locations.is_empty() {
            body.locs.resize(body.insts.len(), Loc(0));
            body.locs.push(self.loc(value));
        }
        body.insts.push(inst);
    }

    /// A floating value is stored on first use.
    #[inline(always)]
    fn stored_number(&self, value: Value, insts: &mut Vec<Inst>, numbers: &mut Renumbering) -> Value {
        if numbers.values[value].is_none() {
            debug_assert!(self[value].op.is_floating() && self[value].op != Op::Forward);
            numbers.values[value] = Value::new(insts.len());
            insts.push(self[value]);
        }
        numbers.values[value]
    }
}
