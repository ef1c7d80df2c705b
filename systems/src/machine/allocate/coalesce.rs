//! Conservative coalescing: merges the two sides of a copy where the merged node's neighbours of high degree leave it
//! a colour.

use std::cmp::Reverse;

use heddle_components::prelude::*;

use super::graph::{Graph, GraphNode, leader_of};
use super::state::Rewritten;
use crate::machine::skeleton::{Behaviour, LiveRange, Skeleton};

/// Nodes with more neighbours than this are not coalesced, which keeps the time linear.
const MOST_NEIGHBOURS: usize = 1024;

struct RangeCopy {
    to: LiveRange,
    from: LiveRange,
    loop_depth: u32,
}

pub fn coalesce(rewritten: Res<Rewritten>, mut graph: ResMut<Graph>, mut nodes: Write<GraphNode>) {
    let nodes = &mut nodes.open();
    let units = rewritten.units;
    // The neighbours of the nodes that others were merged into.
    let mut merged = FastMap::<LiveRange, Vec<LiveRange>>::default();
    for copy in copies_deepest_first(&rewritten.code) {
        let to = leader_of(nodes, copy.to);
        let from = leader_of(nodes, copy.from);
        let neighbours_of = |range| merged.get(&range).map_or(graph.neighbours(range), Vec::as_slice);
        if to == from || neighbours_of(to).len() + neighbours_of(from).len() > MOST_NEIGHBOURS {
            continue;
        }
        let both = neighbours_of(to).iter().chain(neighbours_of(from));
        let mut neighbours: Vec<_> = both.map(|&neighbour| leader_of(nodes, neighbour)).collect();
        neighbours.sort_unstable();
        neighbours.dedup();

        let mut degree = 0;
        let mut significant_degree = 0;
        for neighbour in neighbours.iter().map(|&neighbour| &nodes[neighbour]) {
            let weight = nodes[to].weight(neighbour);
            degree += weight;
            if !neighbour.fits(neighbour.degree, units) {
                significant_degree += weight;
            }
        }
        let interferes = neighbours.contains(&to);
        if interferes || !nodes[to].fits(significant_degree, units) {
            continue;
        }
        nodes[from].leader = to;
        nodes[to].degree = degree;
        nodes[to].cost += nodes[from].cost;
        merged.remove(&from);
        merged.insert(to, neighbours);
    }
    if !merged.is_empty() {
        graph.connect(&rewritten, nodes);
    }
}

fn copies_deepest_first(code: &Skeleton) -> Vec<RangeCopy> {
    let mut copies = Vec::new();
    for block in code.flow.blocks() {
        for statement in code.statements_of(block).iter().filter(|statement| statement.behaviour == Behaviour::Copy) {
            let references = code.references_of(statement);
            let loop_depth = code.flow.loop_depths[block];
            copies.push(RangeCopy { to: references[0].range, from: references[1].range, loop_depth });
        }
    }
    copies.sort_by_key(|copy| Reverse(copy.loop_depth));
    copies
}
