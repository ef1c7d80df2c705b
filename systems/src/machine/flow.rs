//! The blocks of a machine function, the edges between them, and how deep in loops each is.

use std::ops::Range;

use heddle_components::machine::*;
use heddle_components::prelude::*;

/// Blocks are numbered in layout order. One starts at each label and after each terminator.
#[derive(Clone, Debug, Default)]
pub struct FlowGraph {
    /// The instructions of each block.
    pub rows: Table<Block, Range<usize>>,
    pub predecessors: Lists<Block, Block>,
    pub loop_depths: Table<Block, u32>,
}

impl FlowGraph {
    pub fn of(insts: &[MachineInst], state: &MachineState) -> Self {
        let mut graph = Self::default();
        graph.rows.0.push(0..0);
        let mut block = Block::ENTRY;
        // Each edge as its end and then its start, which is what `Lists::fill` takes.
        let mut edges = Vec::new();
        let mut jumps = Vec::new();
        let mut labelled = FastMap::default();
        let mut is_ended = false;
        let mut falls_through = true;
        for (row, inst) in insts.iter().enumerate() {
            let descriptor = &state.descriptors[inst.opcode];
            let is_label = descriptor.opcode.operation == Operation::Label;
            if is_label || is_ended {
                let next = Block::new(graph.rows.0.len());
                if falls_through {
                    edges.push((next, block));
                }
                graph.rows.0.push(row..row);
                block = next;
            }
            graph.rows[block].end += 1;
            is_ended = descriptor.properties.contains(Properties::TERMINATOR);
            falls_through = !is_ended || inst.guard != Guard::ALWAYS;
            for &operand in state.operands_of(inst) {
                let Operand::Label(kind, number) = operand else { continue };
                if is_label {
                    labelled.insert(Label { kind, number }, block);
                } else if kind != LabelKind::JumpTable {
                    jumps.push((Label { kind, number }, block));
                }
            }
        }
        edges.extend(jumps.iter().map(|(label, from)| (labelled[label], *from)));
        graph.predecessors.fill(graph.rows.0.len(), &edges);
        graph.find_loop_depths();
        graph
    }

    pub fn blocks(&self) -> impl DoubleEndedIterator<Item = Block> + use<> {
        (0..self.block_count()).map(Block::new)
    }

    pub fn block_count(&self) -> usize {
        self.rows.0.len()
    }

    /// Counts the backward edges, to different blocks, that span each block.
    fn find_loop_depths(&mut self) {
        let mut steps = vec![0i32; self.block_count() + 1];
        for header in self.blocks() {
            if let Some(latch) = self.predecessors.of(header).iter().max().filter(|&&latch| latch >= header) {
                steps[header.index()] += 1;
                steps[latch.index() + 1] -= 1;
            }
        }
        let mut depth = 0;
        for block in self.blocks() {
            depth += steps[block.index()];
            self.loop_depths.0.push(depth as u32);
        }
    }
}
