//! The interference graph, and the system that builds it.
//!
//! A range of two or four units takes an aligned run of them, so a neighbour can deny it as many as the wider of the
//! two has. Degrees are counted in such units.

use std::ops::Range;

use bevy_ecs::prelude::Component;
use heddle_components::kind;
use heddle_components::prelude::*;

use super::spill::SpillPlan;
use super::state::Rewritten;
use crate::machine::liveness::{LiveSet, Point};
use crate::machine::skeleton::{Behaviour, LiveRange};

/// The component of a live range in the interference graph.
#[derive(Component, Clone, Copy, Default)]
pub struct GraphNode {
    /// The node that it was merged into, or itself.
    pub leader: LiveRange,
    pub width: u32,
    pub degree: u32,
    pub cost: f32,
    /// Whether `simplify` has taken it out of the graph.
    pub is_removed: bool,
    /// Its first unit.
    pub colour: Option<u32>,
}

kind!(LiveRange: GraphNode);

impl GraphNode {
    /// How many units each of two neighbours can deny the other.
    pub fn weight(&self, other: &Self) -> u32 {
        self.width.max(other.width)
    }

    /// Whether, with this degree, it is sure to find a colour among `units`.
    pub fn fits(&self, degree: u32, units: u32) -> bool {
        degree + self.width <= units
    }

    /// Once `select` has run.
    pub fn first_unit(&self) -> u32 {
        self.colour.unwrap_or(0)
    }
}

/// The node that stands for `range`. It shortens the way for the next time.
pub fn leader_of(nodes: &mut Column<GraphNode>, mut range: LiveRange) -> LiveRange {
    while nodes[range].leader != range {
        nodes[range].leader = nodes[nodes[range].leader].leader;
        range = nodes[range].leader;
    }
    range
}

#[derive(Resource, Default)]
pub struct Graph {
    /// Where each node's neighbours are in `adjacent`.
    spans: Table<LiveRange, Range<usize>>,
    adjacent: Vec<LiveRange>,
    /// The nodes in the order in which `simplify` removed them.
    pub stack: Vec<LiveRange>,
}

pub fn build(rewritten: Res<Rewritten>, plan: Res<SpillPlan>, mut graph: ResMut<Graph>, mut nodes: Write<GraphNode>) {
    let nodes = &mut nodes.open();
    nodes.clear();
    for range in rewritten.code.all_ranges() {
        let info = rewritten.code.ranges[range];
        nodes.push(GraphNode { leader: range, width: info.width, cost: plan.cost(info.owner), ..GraphNode::default() });
    }
    graph.connect(&rewritten, nodes);
}

impl Graph {
    pub fn neighbours(&self, range: LiveRange) -> &[LiveRange] {
        &self.adjacent[self.spans[range].clone()]
    }

    /// Lists the neighbours of each leader, and counts the degrees. The edges can outnumber the statements hundreds
    /// of times, so they are found twice, to count and to place them, rather than kept.
    pub fn connect(&mut self, rewritten: &Rewritten, nodes: &mut Column<GraphNode>) {
        let mut leaders = Table::<LiveRange, _>::default();
        leaders.0.extend(nodes.ids().map(|range| leader_of(nodes, range)));
        let mut counts = Table::default();
        counts.reset(nodes.len(), 0);
        for_each_interference(rewritten, |one, other| {
            counts[leaders[one]] += 1;
            counts[leaders[other]] += 1;
        });
        self.spans.0.clear();
        let mut total = 0;
        for count in counts.0 {
            self.spans.0.push(total..total);
            total += count;
        }
        self.adjacent.resize(total, LiveRange(0));
        for_each_interference(rewritten, |one, other| {
            self.add_neighbour(leaders[one], leaders[other]);
            self.add_neighbour(leaders[other], leaders[one]);
        });
        self.drop_repeats(nodes);
    }

    #[inline]
    fn add_neighbour(&mut self, range: LiveRange, neighbour: LiveRange) {
        let span = &mut self.spans[range];
        self.adjacent[span.end] = neighbour;
        span.end += 1;
    }

    fn drop_repeats(&mut self, nodes: &mut Column<GraphNode>) {
        let mut last_seen_by = Table::default();
        last_seen_by.reset(nodes.len(), None);
        for range in nodes.ids() {
            let mut end = self.spans[range].start;
            let mut degree = 0;
            for at in self.spans[range].clone() {
                let neighbour = self.adjacent[at];
                if last_seen_by[neighbour] != Some(range) {
                    last_seen_by[neighbour] = Some(range);
                    degree += nodes[range].weight(&nodes[neighbour]);
                    self.adjacent[end] = neighbour;
                    end += 1;
                }
            }
            self.spans[range].end = end;
            nodes[range].degree = degree;
        }
    }
}

/// Each range meets those that are live where it is written, except the one that it is a copy of.
fn for_each_interference(rewritten: &Rewritten, mut visit: impl FnMut(LiveRange, LiveRange)) {
    let code = &rewritten.code;
    let mut live = LiveSet::new(code);
    rewritten.liveness.for_each_block(code, |block, live_out| {
        live.reset(live_out.iter().copied());
        for statement in code.statements_of(block).iter().rev() {
            let source = (statement.behaviour == Behaviour::Copy).then(|| code.references_of(statement)[1].range);
            live.step_back(statement, |live, point| {
                if point == Point::Reading {
                    return;
                }
                for written in code.written_by(statement) {
                    for &other in live.members.iter().filter(|&&other| other != written && Some(other) != source) {
                        visit(written, other);
                    }
                }
            });
        }
    });
}
