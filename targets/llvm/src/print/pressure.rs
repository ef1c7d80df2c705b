//! How many 32-bit registers the values that are live after each instruction would take. An `i1` takes none.
//!
//! Liveness is found by walking up from the uses, for a batch of values of one size at a time. Values that are live
//! together then share the walk.

use std::collections::BinaryHeap;

use heddle_components::prelude::*;

/// A set of the values in one batch.
type ValueSet = u128;

#[derive(Clone, Copy)]
struct Use {
    value: Value,
    user: Value,
    /// For a phi, the block that the value comes from, at whose end it is needed.
    block: Block,
}

/// The live values of the current batch, for one block.
#[derive(Clone, Copy, Default)]
struct BlockSets {
    defined: ValueSet,
    live_in: ValueSet,
    live_out: ValueSet,
    /// Those whose last use in the block has been found.
    ended: ValueSet,
    is_pending: bool,
}

struct Liveness<'b> {
    body: &'b Body,
    homes: Vec<Block>,
    predecessors: Vec<Vec<Block>>,
    sets: Vec<BlockSets>,
    /// The blocks whose sets are not empty, with repeats.
    touched: Vec<Block>,
    /// The last comes first, since blocks are in reverse postorder.
    pending: BinaryHeap<usize>,
    /// By block, the registers that are live at its end.
    registers_out: Vec<u64>,
    /// By instruction, the registers that it is the last to read, and those that it fills for a later use.
    registers_freed: Vec<u64>,
    registers_filled: Vec<u64>,
}

/// By value, for the instructions in blocks.
pub fn measure(types: &Types, body: &Body) -> Vec<u64> {
    let registers = |value: Value| match body[value] {
        Inst { op, .. } if op.is_floating() && op != Op::Param => 0,
        Inst { ty: Type::I1 | Type::VOID, .. } => 0,
        Inst { ty, .. } => types.size(ty).div_ceil(4),
    };
    let (mut liveness, mut uses) = Liveness::new(body);
    uses.retain(|usage| registers(usage.value) > 0);
    // The sort is stable, so the uses of a value stay in order.
    uses.sort_by_key(|usage| (registers(usage.value), usage.value));
    let values: Vec<&[Use]> = uses.chunk_by(|one, other| one.value == other.value).collect();
    for same_size in values.chunk_by(|one, other| registers(one[0].value) == registers(other[0].value)) {
        for batch in same_size.chunks(ValueSet::BITS as usize) {
            liveness.add_batch(batch, registers(batch[0][0].value));
        }
    }

    let mut pressure = vec![0; body.insts.len()];
    for (block, mut live) in liveness.registers_out.into_iter().enumerate() {
        for value in body.values_of(Block::new(block)).iter().rev().map(|value| value.index()) {
            pressure[value] = live;
            live = (live + liveness.registers_freed[value]).saturating_sub(liveness.registers_filled[value]);
        }
    }
    pressure
}

impl<'b> Liveness<'b> {
    fn new(body: &'b Body) -> (Self, Vec<Use>) {
        let mut liveness = Self {
            body,
            homes: vec![Block::NONE; body.insts.len()],
            predecessors: vec![Vec::new(); body.blocks.len()],
            sets: vec![BlockSets::default(); body.blocks.len()],
            touched: Vec::new(),
            pending: BinaryHeap::new(),
            registers_out: vec![0; body.blocks.len()],
            registers_freed: vec![0; body.insts.len()],
            registers_filled: vec![0; body.insts.len()],
        };
        let mut uses = Vec::new();
        for block in (0..body.blocks.len()).map(Block::new) {
            for &user in body.values_of(block) {
                let inst = &body[user];
                let operands = inst.operands(&body.pool);
                liveness.homes[user.index()] = block;
                if inst.op == Op::Phi {
                    for (&value, &predecessor) in operands.iter().zip(inst.blocks(&body.pool)) {
                        uses.push(Use { value, user, block: predecessor });
                    }
                } else {
                    uses.extend(operands.iter().map(|&value| Use { value, user, block }));
                    for target in inst.blocks(&body.pool) {
                        liveness.predecessors[target.index()].push(block);
                    }
                }
            }
        }
        (liveness, uses)
    }

    /// `batch` has the uses of each of its values, which all take so many `registers`.
    fn add_batch(&mut self, batch: &[&[Use]], registers: u64) {
        self.mark_definitions_and_uses(batch, registers);
        self.propagate();
        self.find_last_uses(batch, registers);
        for block in self.touched.drain(..) {
            let sets = std::mem::take(&mut self.sets[block.index()]);
            self.registers_out[block.index()] += registers * u64::from(sets.live_out.count_ones());
        }
    }

    fn mark_definitions_and_uses(&mut self, batch: &[&[Use]], registers: u64) {
        for (index, uses) in batch.iter().enumerate() {
            let value = uses[0].value.index();
            self.registers_filled[value] = registers;
            let home = self.homes[value];
            if home != Block::NONE {
                self.sets[home.index()].defined |= 1 << index;
                self.touched.push(home);
            }
            for usage in *uses {
                if self.body[usage.user].op == Op::Phi {
                    self.sets[usage.block.index()].live_out |= 1 << index;
                }
                self.need_in(usage.block, 1 << index);
            }
        }
    }

    /// Carries what is live into each pending block up to its predecessors.
    fn propagate(&mut self) {
        while let Some(block) = self.pending.pop() {
            self.sets[block].is_pending = false;
            let live = self.sets[block].live_in;
            for index in 0..self.predecessors[block].len() {
                let before = self.predecessors[block][index];
                self.sets[before.index()].live_out |= live;
                self.need_in(before, live);
            }
        }
    }

    fn find_last_uses(&mut self, batch: &[&[Use]], registers: u64) {
        for (index, uses) in batch.iter().enumerate() {
            for usage in uses.iter().rev() {
                let sets = &mut self.sets[usage.block.index()];
                let is_needed_later = (sets.live_out | sets.ended) & (1 << index) != 0;
                if !is_needed_later {
                    sets.ended |= 1 << index;
                    self.registers_freed[usage.user.index()] += registers;
                }
            }
        }
    }

    /// Makes live at the start of `block` those of `values` that it does not define.
    fn need_in(&mut self, block: Block, values: ValueSet) {
        let sets = &mut self.sets[block.index()];
        let added = values & !sets.defined & !sets.live_in;
        if added != 0 {
            sets.live_in |= added;
            if !sets.is_pending {
                sets.is_pending = true;
                self.pending.push(block.index());
                self.touched.push(block);
            }
        }
    }
}
