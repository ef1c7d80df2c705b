//! Positions in the layout order, and the spans of it that cycles cover.

use heddle_components::prelude::*;

/// From one instruction's position to the next one's. It reads at its own, and writes at the one after.
pub const STEP: u32 = 2;

#[derive(Clone, Copy, Default)]
pub struct BlockPositions {
    /// Where its phis write.
    pub start: u32,
    /// Where the phis of its successors read, one step after its terminator.
    pub end: u32,
    /// Of a block that a backward edge reaches: the end of all that can lead back to it. Otherwise 0.
    cycle_end: u32,
    /// The nearest such block, this one included, whose cycle holds this one.
    cycle: Option<Block>,
    /// The same, without this one.
    outer_cycle: Option<Block>,
}

impl BlockPositions {
    pub fn new(start: u32, end: u32) -> Self {
        Self { start, end, ..Self::default() }
    }
}

#[derive(Default)]
pub struct BlockLayout {
    pub blocks: Table<Block, BlockPositions>,
    /// The headers of the cycles around the block at hand.
    open: Vec<Block>,
}

impl BlockLayout {
    /// Finds the span of each backward edge, and widens those that overlap until they nest.
    pub fn find_cycles(&mut self, cfg: &Cfg) {
        let Self { blocks, open } = self;
        open.clear();
        for &block in cfg.order.iter().rev() {
            let mut end = cfg.predecessors(block).iter().map(|&from| blocks[from].end).max().unwrap_or(0);
            if end > blocks[block].start {
                while let Some(inner) = open.pop_if(|inner| blocks[*inner].start < end) {
                    end = end.max(blocks[inner].cycle_end);
                }
                blocks[block].cycle_end = end;
                open.push(block);
            }
        }
        open.clear();
        for &block in &cfg.order {
            let start = blocks[block].start;
            while open.pop_if(|outer| blocks[*outer].cycle_end < start).is_some() {}
            blocks[block].outer_cycle = open.last().copied();
            if blocks[block].cycle_end != 0 {
                open.push(block);
            }
            blocks[block].cycle = open.last().copied();
        }
    }

    /// Where a value stops being live. One that is used in a cycle which starts after its definition is live all
    /// round that cycle.
    pub fn end_over_cycles(&self, start: u32, last_use: u32, last_block: Block) -> u32 {
        /// In a deeper nest, it is taken to be live for ever.
        const MOST_CYCLES: usize = 32;
        let mut end = last_use.max(start);
        let mut cycle = self.blocks[last_block].cycle;
        for _ in 0..MOST_CYCLES {
            let Some(header) = cycle.map(|header| &self.blocks[header]).filter(|header| header.start > start) else {
                return end;
            };
            end = end.max(header.cycle_end);
            cycle = header.outer_cycle;
        }
        u32::MAX
    }

    /// Whether an edge leaves the innermost cycle around its first block.
    pub fn leaves_cycle(&self, from: Block, to: Block) -> bool {
        self.blocks[from].cycle.is_some_and(|header| {
            let header = &self.blocks[header];
            !(header.start..header.cycle_end).contains(&self.blocks[to].start)
        })
    }
}
