//! What the builder needs to know of a body's control flow, before any analysis has run on it.

use std::ops::Range;

use heddle_components::prelude::*;

pub fn successors(body: &Body, block: Block) -> &[Block] {
    let terminator = body.order[body.blocks[block.index()].end as usize - 1];
    body[terminator].blocks(&body.pool)
}

/// In order, and with some that are in no cycle: a block can be in one only if an edge leads from it or a later block
/// to it or an earlier one.
pub fn blocks_in_cycles(body: &Body) -> Vec<Block> {
    let mut earliest_target = Block::NONE;
    let mut blocks = Vec::new();
    for block in (0..body.blocks.len()).rev().map(Block::new) {
        earliest_target = successors(body, block).iter().copied().fold(earliest_target, Block::min);
        if earliest_target <= block {
            blocks.push(block);
        }
    }
    blocks.reverse();
    blocks
}

/// The dominator tree, as the range of each block's subtree in a preorder.
pub struct Dominators {
    /// By block. That of a block which cannot be reached is empty, and in no other.
    subtrees: Vec<Range<usize>>,
}

impl Dominators {
    pub fn new(body: &Body) -> Self {
        let order = reverse_postorder(body);
        let parents = immediate_dominators(body, &order);
        let mut sizes = vec![1; order.len()];
        for rank in (1..order.len()).rev() {
            sizes[parents[rank]] += sizes[rank];
        }
        // By rank: where the next child's subtree starts.
        let mut next_child = vec![1; order.len()];
        let mut subtrees = vec![0..0; body.blocks.len()];
        for (rank, block) in order.iter().enumerate() {
            let start = next_child[parents[rank]];
            next_child[parents[rank]] += sizes[rank];
            next_child[rank] = start + 1;
            subtrees[block.index()] = start..start + sizes[rank];
        }
        Self { subtrees }
    }

    pub fn dominates(&self, above: Block, below: Block) -> bool {
        self.subtrees[above.index()].contains(&self.subtrees[below.index()].start)
    }
}

fn reverse_postorder(body: &Body) -> Vec<Block> {
    let mut is_seen = vec![false; body.blocks.len()];
    let mut order = Vec::new();
    let mut path = vec![(Block::ENTRY, successors(body, Block::ENTRY).iter())];
    is_seen[Block::ENTRY.index()] = true;
    while let Some((block, targets)) = path.last_mut() {
        if let Some(&target) = targets.find(|target| !is_seen[target.index()]) {
            is_seen[target.index()] = true;
            path.push((target, successors(body, target).iter()));
        } else {
            order.push(*block);
            path.pop();
        }
    }
    order.reverse();
    order
}

/// Cooper, Harvey and Kennedy's iteration. Blocks are named by their rank in `order`, and the entry is its own parent.
fn immediate_dominators(body: &Body, order: &[Block]) -> Vec<usize> {
    const UNKNOWN: usize = usize::MAX;
    let mut ranks = vec![0; body.blocks.len()];
    for (rank, block) in order.iter().enumerate() {
        ranks[block.index()] = rank;
    }
    let mut parents = vec![UNKNOWN; order.len()];
    parents[0] = 0;
    let mut has_changed = true;
    while has_changed {
        has_changed = false;
        for (from, &block) in order.iter().enumerate() {
            for target in successors(body, block) {
                let to = ranks[target.index()];
                let parent = if parents[to] == UNKNOWN { from } else { common_ancestor(&parents, from, parents[to]) };
                has_changed |= parents[to] != parent;
                parents[to] = parent;
            }
        }
    }
    parents
}

fn common_ancestor(parents: &[usize], mut one: usize, mut other: usize) -> usize {
    while one != other {
        if one > other {
            one = parents[one];
        } else {
            other = parents[other];
        }
    }
    one
}
