//! The live intervals of the values that take part in copies.

use heddle_components::id;
use heddle_components::machine::Register;
use heddle_components::prelude::*;

use super::layout::{BlockLayout, BlockPositions, STEP};
use crate::intrinsics::ties;
use crate::select::Selection;

id!(IntervalId);

impl IntervalId {
    /// Of every value that is in no copy. Its row takes what is noted of them, and is never read.
    pub const NONE: Self = Self(0);
}

#[derive(Clone, Copy, Default)]
pub struct LiveInterval {
    pub value: Value,
    pub start: u32,
    /// Its last use.
    pub end: u32,
    /// The block that holds `end`.
    pub last_block: Block,
    /// The first copy that is made of it.
    pub feeds: IntervalId,
    /// Its register; before it has one, that of the first operand to get one.
    pub register: Register,
}

#[derive(Default)]
pub struct Intervals {
    pub all: Table<IntervalId, LiveInterval>,
    of: Table<Value, IntervalId>,
    /// Of one piece of assembly.
    inputs: Vec<Value>,
}

impl Intervals {
    pub fn reset(&mut self, f: &Func) {
        self.of.reset(f.value_count(), IntervalId::NONE);
        self.all.reset(1, LiveInterval::default());
    }

    pub fn ids(&self) -> impl Iterator<Item = IntervalId> + use<> {
        (1..self.all.0.len()).map(IntervalId::new)
    }

    /// Gives a value an interval, unless it has one.
    pub fn add(&mut self, value: Value) -> IntervalId {
        if self.of[value] == IntervalId::NONE {
            self.of[value] = IntervalId::new(self.all.0.len());
            self.all.0.push(LiveInterval { value, ..LiveInterval::default() });
        }
        self.of[value]
    }

    pub fn add_copy(&mut self, f: &Func, from: Value, to: Value) {
        if f[from].op.is_floating() {
            return;
        }
        let from = self.add(from);
        let to = self.add(to);
        if self.all[from].feeds == IntervalId::NONE {
            self.all[from].feeds = to;
        }
    }

    /// A tied operand of inline assembly is copied into its result.
    pub fn add_ties(&mut self, f: &Func, cfg: &Cfg, selection: &Selection) {
        if !f.state.ops.has(Op::Asm) {
            return;
        }
        let values = cfg.order.iter().flat_map(|&block| f.values_of(block));
        for asm in values.filter(|&value| f[value].op == Op::Asm && selection.is_computed(value)) {
            self.inputs.clear();
            selection.for_each_input(f, asm, |input| self.inputs.push(selection.root(input)));
            for tie in ties(f.program, &f[asm]) {
                let result = selection.part(f, asm, tie.result);
                if let Some(&source) = self.inputs.get(tie.operand).filter(|_| result.is_some()) {
                    self.add_copy(f, source, result);
                }
            }
        }
    }

    /// Numbers the instructions, and finds where each interval starts and its last use.
    pub fn measure(&mut self, f: &Func, cfg: &Cfg, selection: &Selection, layout: &mut BlockLayout) {
        layout.blocks.reset(f.block_count(), BlockPositions::default());
        let mut position = STEP;
        for &block in &cfg.order {
            let start = position;
            for value in f.values_of(block).filter(|&value| selection.is_computed(value)) {
                position += STEP;
                let written = match f[value].op {
                    Op::Phi => start,
                    // Assembly may write a result before it has read its operands.
                    Op::Asm => {
                        self.note_assembly_uses(f, selection, value, position);
                        position
                    }
                    _ => {
                        selection
                            .for_each_input(f, value, |input| self.note_use(selection.root(input), position, block));
                        position + 1
                    }
                };
                selection.for_each_result(f, value, |result| self.all[self.of[result]].start = written);
            }
            layout.blocks[block] = BlockPositions::new(start, position + STEP);
            position += 2 * STEP;
        }
        self.note_phi_uses(f, cfg, selection, layout);
    }

    /// Uses are noted in layout order.
    #[inline(always)]
    fn note_use(&mut self, value: Value, position: u32, block: Block) {
        let id = self.of[value];
        if id != IntervalId::NONE {
            let interval = &mut self.all[id];
            interval.end = interval.end.max(position);
            interval.last_block = block;
        }
    }

    /// The tied operands are copied first, so they end ahead of the others.
    fn note_assembly_uses(&mut self, f: &Func, selection: &Selection, asm: Value, position: u32) {
        let mut ties = ties(f.program, &f[asm]).peekable();
        let mut index = 0;
        selection.for_each_input(f, asm, |input| {
            let is_tied = ties.next_if(|tie| tie.operand == index).is_some();
            self.note_use(selection.root(input), if is_tied { position - 1 } else { position }, f.block_of(asm));
            index += 1;
        });
    }

    /// A phi reads its operand at the end of the edge's first block, even where that operand is the phi itself.
    fn note_phi_uses(&mut self, f: &Func, cfg: &Cfg, selection: &Selection, layout: &BlockLayout) {
        for &to in &cfg.order {
            for phi in f.phis_of(to).filter(|&phi| selection.is_computed(phi)) {
                for (&operand, &from) in f.operands(phi).iter().zip(f.blocks_of(phi)) {
                    let interval = &mut self.all[self.of[selection.root(operand)]];
                    if interval.end < layout.blocks[from].end {
                        interval.end = layout.blocks[from].end;
                        interval.last_block = from;
                    }
                }
            }
        }
    }
}
