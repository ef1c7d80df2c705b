//! The blocks of a machine function, the edges between them, and how deep in loops each is.

use std::ops::Range;

use heddle_components::machine::*;
use heddle_components::prelude::*;

/// Blocks are numbered in layout order. One starts at each label that can be jumped to, and after each terminator.
#[derive(Clone, Debug, Default)]
pub struct MachineCfg {
    /// The instructions of each block.
    pub rows: Table<Block, Range<usize>>,
    pub predecessors: Lists<Block, Block>,
    pub loop_depths: Table<Block, u32>,
}

impl MachineCfg {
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
            let operands = state.operands_of(inst);
            // Debug information must not change the code.
            if let [Operand::Label(LabelKind::Scope, _) | Operand::Location(_), ..] = operands {
                graph.rows[block].end += 1;
                continue;
            }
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
            for &operand in operands {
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

    /// Only an edge that closes a cycle leads backwards in the layout. Its loop is what reaches it without passing the
    /// header. Inner loops come later, so they are found first, and then each counts as one block.
    fn find_loop_depths(&mut self) {
        let mut loops = Table::default();
        loops.0.extend(self.blocks().map(|block| Nesting { is_header: false, header: None, merged_into: block }));
        let mut pending = Vec::new();
        for header in self.blocks().rev() {
            pending.extend(self.predecessors.of(header).iter().filter(|&&latch| latch >= header));
            loops[header].is_header = !pending.is_empty();
            while let Some(block) = pending.pop() {
                let block = outermost(&mut loops, block);
                // One ahead of the header is another entry into the cycle.
                if block > header {
                    loops[block].header = Some(header);
                    loops[block].merged_into = header;
                    pending.extend_from_slice(self.predecessors.of(block));
                }
            }
        }
        for Nesting { is_header, header, .. } in loops.0 {
            let around = header.map_or(0, |header| self.loop_depths[header]);
            self.loop_depths.0.push(if is_header { around + 1 } else { around });
        }
    }
}

struct Nesting {
    is_header: bool,
    /// Of the innermost loop that holds the block, and that it does not head itself.
    header: Option<Block>,
    /// A step toward the header of the outermost loop so far, or the block itself.
    merged_into: Block,
}

/// The header of the outermost loop found so far around a block, or the block. It halves the way for the next time.
fn outermost(loops: &mut Table<Block, Nesting>, mut block: Block) -> Block {
    while loops[block].merged_into != block {
        loops[block].merged_into = loops[loops[block].merged_into].merged_into;
        block = loops[block].merged_into;
    }
    block
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::machine::sample::Sample;

    #[test]
    fn an_exit_that_lies_among_the_blocks_of_a_loop_is_outside_it() {
        let mut sample = Sample::new();
        sample.label(1);
        sample.label(2);
        sample.branch_if(2);
        sample.branch_if(3);
        sample.push(Operation::Return, &[]);
        sample.label(3);
        sample.branch_if(1);
        sample.push(Operation::Return, &[]);
        let graph = MachineCfg::of(&sample.insts, &sample.state);
        assert_eq!(graph.loop_depths.0, [0, 1, 2, 1, 0, 1, 0]);
    }
}
