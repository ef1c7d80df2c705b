//! Briggs's optimistic colouring: `simplify` orders the nodes, and `select` colours them in reverse.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use fixedbitset::FixedBitSet;
use heddle_components::prelude::*;

use super::graph::{Graph, GraphNode, leader_of};
use super::spill::SpillRank;
use super::state::Rewritten;
use crate::machine::skeleton::LiveRange;

/// The share of a node's edges that spilling it is taken to remove, since its carriers keep the others. It is the
/// same for every node, so it scales the ranks and leaves their order as it is.
const EDGES_REMOVED: f32 = 0.8;

/// `cost / (0.8 * degree)`.
fn rank(node: &GraphNode) -> SpillRank {
    SpillRank::new(node.cost, EDGES_REMOVED * node.degree.max(1) as f32)
}

/// The nodes of high degree, each under the rank that it had when it was queued.
type Candidates = BinaryHeap<Reverse<(SpillRank, LiveRange)>>;

/// Takes the nodes out one by one: any that is sure of a colour, or else the one that is cheapest to spill.
pub fn simplify(rewritten: Res<Rewritten>, mut graph: ResMut<Graph>, mut nodes: Write<GraphNode>) {
    let nodes = &mut nodes.open();
    let units = rewritten.units;
    let mut low_degree = Vec::new();
    let mut candidates = Candidates::new();
    for range in nodes.ids().filter(|&range| nodes[range].leader == range) {
        let node = &nodes[range];
        if node.fits(node.degree, units) {
            low_degree.push(range);
        } else {
            candidates.push(Reverse((rank(node), range)));
        }
    }
    graph.stack.clear();
    while let Some(range) = low_degree.pop().or_else(|| cheapest(&mut candidates, nodes)) {
        nodes[range].is_removed = true;
        graph.stack.push(range);
        let removed = nodes[range];
        for &other in graph.neighbours(range) {
            let neighbour = &mut nodes[other];
            let was_low = neighbour.fits(neighbour.degree, units);
            neighbour.degree -= removed.weight(neighbour);
            if !neighbour.is_removed && !was_low && neighbour.fits(neighbour.degree, units) {
                low_degree.push(other);
            }
        }
    }
}

/// A rank only rises as its node loses neighbours, so one that is out of date is queued again when it comes up.
fn cheapest(candidates: &mut Candidates, nodes: &Column<GraphNode>) -> Option<LiveRange> {
    loop {
        let Reverse((queued_rank, range)) = candidates.pop()?;
        let node = &nodes[range];
        if node.is_removed {
            continue;
        }
        if rank(node) == queued_rank {
            return Some(range);
        }
        candidates.push(Reverse((rank(node), range)));
    }
}

/// Wide ranges take the lowest free run and single ones the highest free unit, so that runs stay whole. A range
/// that finds none within the limit takes one beyond it.
pub fn select(rewritten: Res<Rewritten>, graph: Res<Graph>, mut nodes: Write<GraphNode>) {
    let nodes = &mut nodes.open();
    let mut taken = FixedBitSet::with_capacity(rewritten.units as usize);
    for &range in graph.stack.iter().rev() {
        taken.clear();
        for neighbour in graph.neighbours(range).iter().map(|&other| &nodes[other]) {
            if let Some(first) = neighbour.colour {
                for unit in first..first + neighbour.width {
                    taken.grow_and_insert(unit as usize);
                }
            }
        }
        let width = nodes[range].width;
        let is_free = |&first: &u32| (first..first + width).all(|unit| !taken.contains(unit as usize));
        let highest = if width == 1 { (0..rewritten.units).rev().find(is_free) } else { None };
        nodes[range].colour = highest.or_else(|| (0..).step_by(width as usize).find(is_free));
    }
    for range in nodes.ids() {
        let leader = leader_of(nodes, range);
        nodes[range].colour = nodes[leader].colour;
    }
}
