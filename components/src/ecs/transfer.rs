//! Moving a function between a [`Body`] and the world, and renumbering it within the world.

use super::{BlockData, Column, Func, Link};
use crate::facts::Facts;
use crate::ir::*;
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
        self.links.reset(body.insts.len(), Link::default());
        if body.locs.is_empty() {
            self.locs.reset(body.insts.len(), Loc(0));
        } else {
            self.locs.assign(&body.locs);
        }
        self.state.has_byval_params = self.signature().params.iter().any(|param| param.byval.is_some());
        let state = &mut *self.state;
        (state.has_packed_values, state.gaps) = (false, 0);
        state.pool.clone_from(&body.pool);
        (state.restricted_calls, state.has_inlined, state.sweeps) = (body.restricted_calls, body.has_inlined, 0);
        state.locations.clone_from(&body.locations);
        (state.ops, state.has_compound_values, state.has_cycles) = (OpSet::default(), false, true);
        (state.unsettled, state.cfg_epoch) = (false, state.cfg_epoch + 1);
        (state.is_numbered, state.has_facts, state.unrolling_is_done) = (false, false, false);
        for inst in &body.insts {
            state.ops.insert(inst.op);
            state.has_compound_values |= !inst.ty.is_simple();
            state.has_packed_values |= inst.ty.is_packed();
        }
        state.blocks.0.clear();
        for (index, span) in body.blocks.iter().enumerate() {
            let block = Block::new(index);
            let values = body.values_of(block);
            let mut previous = Value::NONE;
            for (at, &value) in values.iter().enumerate() {
                self.links[value] =
                    Link { block, previous, next: values.get(at + 1).copied().unwrap_or_default(), swept: 0 };
                previous = value;
            }
            let first = values.first().copied().unwrap_or_default();
            state.blocks.0.push(BlockData { first, last: previous, hints: span.hints });
        }
    }

    /// Moves the values that are in use down to the first rows, in their order, and settles every operand.
    pub fn compact(&mut self, facts: &mut Column<Facts>, Renumbering { values: numbers, pool, .. }: &mut Renumbering) {
        const KEPT: Value = Value(1);
        numbers.reset(self.value_count(), Value::NONE);
        numbers.0[..=self.state.info.params.len()].fill(KEPT);
        let unsettled = std::mem::take(&mut self.state.unsettled);
        for value in self.all_values() {
            if self.block_of(value) != Block::NONE {
                if unsettled {
                    self.resolve_operands(value);
                }
                numbers[value] = KEPT;
                self.operands(value).iter().for_each(|&operand| numbers[operand] = KEPT);
            }
        }
        let mut kept = 0;
        for number in &mut numbers.0 {
            let is_kept = number.0;
            *number = Value(kept * is_kept);
            kept += is_kept;
        }

        pool.clear();
        let (known, mut still_known) = (if self.state.has_facts { facts.len() } else { 0 }, 1);
        for old in self.all_values().filter(|&old| numbers[old].is_some()) {
            let (new, mut inst, link) = (numbers[old], self[old], self.links[old]);
            if inst.is_list() {
                inst.args = Inst::list(inst.op, inst.ty, self.operands(old), self.blocks_of(old), pool).args;
            }
            inst.operands_mut(pool).iter_mut().for_each(|operand| *operand = numbers[*operand]);
            (self.insts[new], self.locs[new]) = (inst, self.locs[old]);
            self.links[new] = Link { previous: numbers[link.previous], next: numbers[link.next], ..link };
            if old.index() < known {
                (facts[new], still_known) = (facts[old], new.index() + 1);
            }
        }
        facts.truncate(still_known);
        self.insts.truncate(kept as usize);
        self.links.truncate(kept as usize);
        self.locs.truncate(kept as usize);
        for block in &mut self.state.blocks.0 {
            (block.first, block.last) = (numbers[block.first], numbers[block.last]);
        }
        std::mem::swap(&mut self.state.pool, pool);
        self.state.gaps = 0;
        self.state.placements += 1;
    }

    /// Writes the function to `body` without its dead rows, and with its blocks numbered as in `order`, which
    /// must list every block that is referred to, and each after its dominators.
    ///
    /// Every operand then has a lower number than its user, except in a phi.
    pub fn store(&self, order: &[Block], body: &mut Body, numbers: &mut Renumbering) {
        let params = self.state.info.params.len();
        body.start((0..params).map(|index| self.ty(Value::param(index))));
        (body.restricted_calls, body.has_inlined) = (self.state.restricted_calls, self.state.has_inlined);
        let located = !self.state.locations.is_empty();
        body.locations.clone_from(&self.state.locations);
        numbers.values.reset(self.value_count(), Value::NONE);
        (1..=params).map(Value::new).for_each(|param| numbers.values[param] = param);
        numbers.blocks.reset(self.block_count(), Block::NONE);
        order.iter().enumerate().for_each(|(index, &block)| numbers.blocks[block] = Block::new(index));

        let number = |values: &mut Table<Value, Value>, insts: &mut Vec<Inst>, operand: Value| {
            if values[operand].is_none() {
                debug_assert!(self[operand].op.is_floating() && self[operand].op != Op::Forward);
                values[operand] = Value::new(insts.len());
                insts.push(self[operand]);
            }
            values[operand]
        };
        let mut has_phis = false;
        for &block in order {
            let start = body.order.len() as u32;
            for value in self.values_of(block) {
                let mut inst = self[value];
                if inst.is_list() {
                    let list =
                        Inst::list(inst.op, inst.ty, self.operands(value), self.blocks_of(value), &mut body.pool);
                    inst.args = list.args;
                }
                if inst.op == Op::Phi {
                    has_phis = true;
                } else {
                    for operand in inst.operands_mut(&mut body.pool) {
                        *operand = number(&mut numbers.values, &mut body.insts, *operand);
                    }
                }
                inst.blocks_mut(&mut body.pool).iter_mut().for_each(|target| *target = numbers.blocks[*target]);
                numbers.values[value] = Value::new(body.insts.len());
                body.order.push(numbers.values[value]);
                if located {
                    body.locs.resize(body.insts.len(), Loc(0));
                    body.locs.push(self.loc(value));
                }
                body.insts.push(inst);
            }
            body.blocks.push(BlockSpan { start, end: body.order.len() as u32, hints: self.state.blocks[block].hints });
        }
        for index in 0..if has_phis { order.len() } else { 0 } {
            for at in body.blocks[index].start as usize.. {
                let phi = body[body.order[at]];
                if phi.op != Op::Phi {
                    break;
                }
                for operand in &mut body.pool[phi.operand_span()] {
                    *operand = number(&mut numbers.values, &mut body.insts, *operand);
                }
            }
        }
        if located {
            body.locs.resize(body.insts.len(), Loc(0));
        }
    }
}
