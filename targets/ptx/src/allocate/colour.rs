//! Colouring: builds the interference graph, coalesces conservatively, simplifies, and selects optimistically.
//!
//! A variable of two or four units takes an aligned run of them, so a neighbour can deny it as many as the wider of
//! the two has. Degrees are counted in such units.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use bevy_ecs::prelude::Component;
use fixedbitset::FixedBitSet;
use heddle_components::kind;
use heddle_components::prelude::*;

use super::code::{Code, Role, Variable};
use super::liveness::{Live, Liveness, Point};
use super::spill::Plan;

/// The component of a live range in the interference graph.
#[derive(Component, Clone, Copy, Default)]
pub struct Node {
    /// The node that it was merged into, or itself.
    leader: Variable,
    width: u32,
    degree: u32,
    cost: f32,
    is_removed: bool,
    /// Its first unit.
    colour: Option<u32>,
}

kind!(Variable: Node);

/// Nodes with more neighbours than this are not coalesced, which keeps the time linear.
const COALESCE_NEIGHBOURS: usize = 1024;

/// The first unit of each variable, and the variables for which that lies beyond `limit`.
pub fn colour(code: &Code, plan: &Plan, limit: u32, nodes: &mut Column<Node>) -> (Table<Variable, u32>, Vec<Variable>) {
    nodes.clear();
    for leader in (0..code.variable_count()).map(Variable::new) {
        nodes.push(Node { leader, width: code.width(leader), cost: plan.cost(code, leader), ..Node::default() });
    }
    let liveness = Liveness::complete(code);
    let mut graph = Graph { nodes, limit, neighbours: Neighbours::default() };
    graph.connect(code, &liveness);
    if graph.coalesce(code) {
        graph.connect(code, &liveness);
    }
    let order = graph.simplify();
    graph.select(&order);

    let mut colours = Table::default();
    for variable in graph.nodes.ids() {
        let leader = graph.leader(variable);
        colours.0.push(graph.nodes[leader].colour.unwrap_or(0));
    }
    let failed = graph.nodes.ids().filter(|&variable| colours[variable] + code.width(variable) > limit).collect();
    (colours, failed)
}

/// Each variable meets those that are live where it is written, except the one that it is a copy of.
fn for_each_interference(code: &Code, liveness: &Liveness, mut visit: impl FnMut(Variable, Variable)) {
    let mut live = Live::new(code);
    liveness.for_each_block(code, |statements, live_out| {
        live.start(live_out.iter().copied());
        for statement in code.statements[statements].iter().rev() {
            let source = (statement.role == Role::Copy).then(|| code.operands_of(statement)[1].variable);
            live.step(statement, |live, point| {
                for written in code.named(statement, true).filter(|_| point == Point::Writing) {
                    let others = live.members.iter().filter(|&&other| other != written && Some(other) != source);
                    others.for_each(|&other| visit(written, other));
                }
            });
        }
    });
}

/// The adjacency lists, in one array.
#[derive(Default)]
struct Neighbours {
    spans: Table<Variable, Range<usize>>,
    all: Vec<Variable>,
}

impl Neighbours {
    fn of(&self, variable: Variable) -> &[Variable] {
        &self.all[self.spans[variable].clone()]
    }
}

struct Graph<'g, 'a> {
    nodes: &'g mut Column<'a, Node>,
    limit: u32,
    neighbours: Neighbours,
}

impl Graph<'_, '_> {
    fn leader(&mut self, mut variable: Variable) -> Variable {
        while self.nodes[variable].leader != variable {
            self.nodes[variable].leader = self.nodes[self.nodes[variable].leader].leader;
            variable = self.nodes[variable].leader;
        }
        variable
    }

    /// How many units each of two neighbours can deny the other.
    fn weight(&self, one: Variable, other: Variable) -> u32 {
        self.nodes[one].width.max(self.nodes[other].width)
    }

    /// Whether a node of this degree is sure to find a colour.
    fn fits(&self, variable: Variable, degree: u32) -> bool {
        degree + self.nodes[variable].width <= self.limit
    }

    /// Lists the neighbours of each leader without repeats, and counts the degrees. The edges can outnumber the
    /// statements hundreds of times, so they are found twice, to count and to place them, rather than kept.
    fn connect(&mut self, code: &Code, liveness: &Liveness) {
        let leaders: Vec<_> = self.nodes.ids().map(|variable| self.leader(variable)).collect();
        let mut counts = vec![0; leaders.len()];
        for_each_interference(code, liveness, |one, other| {
            counts[leaders[one.index()].index()] += 1;
            counts[leaders[other.index()].index()] += 1;
        });
        let Neighbours { mut spans, mut all } = std::mem::take(&mut self.neighbours);
        spans.0.clear();
        let mut total = 0;
        for count in counts {
            spans.0.push(total..total);
            total += count;
        }
        all.resize(total, Variable(0));
        for_each_interference(code, liveness, |one, other| {
            let (one, other) = (leaders[one.index()], leaders[other.index()]);
            for (from, to) in [(one, other), (other, one)] {
                all[spans[from].end] = to;
                spans[from].end += 1;
            }
        });

        let mut seen_by = vec![None; leaders.len()];
        for variable in self.nodes.ids() {
            let mut kept = spans[variable].start;
            let mut degree = 0;
            for at in spans[variable].clone() {
                let other = all[at];
                if seen_by[other.index()].replace(variable) != Some(variable) {
                    degree += self.weight(variable, other);
                    all[kept] = other;
                    kept += 1;
                }
            }
            spans[variable].end = kept;
            self.nodes[variable].degree = degree;
        }
        self.neighbours = Neighbours { spans, all };
    }

    /// Merges the two sides of a copy where the result's neighbours of high degree leave it a colour. Returns whether
    /// it merged any.
    fn coalesce(&mut self, code: &Code) -> bool {
        let mut copies = Vec::new();
        for (statements, &depth) in code.blocks.iter().zip(&code.depths) {
            let own = code.statements[statements.clone()].iter().filter(|statement| statement.role == Role::Copy);
            copies.extend(
                own.map(|copy| {
                    (Reverse(depth), code.operands_of(copy)[0].variable, code.operands_of(copy)[1].variable)
                }),
            );
        }
        copies.sort_by_key(|&(depth, ..)| depth);
        let mut merged = FastMap::<Variable, Vec<Variable>>::default();
        for (_, to, from) in copies {
            let (to, from) = (self.leader(to), self.leader(from));
            let [first, second] = [to, from].map(|it| merged.get(&it).map_or(self.neighbours.of(it), Vec::as_slice));
            if to == from || first.len() + second.len() > COALESCE_NEIGHBOURS {
                continue;
            }
            let mut all = [first, second].concat();
            all.iter_mut().for_each(|other| *other = self.leader(*other));
            all.sort_unstable();
            all.dedup();
            let is_significant = |&&other: &&Variable| !self.fits(other, self.nodes[other].degree);
            let significant = all.iter().filter(is_significant).map(|&other| self.weight(to, other)).sum();
            if all.contains(&to) || !self.fits(to, significant) {
                continue;
            }
            self.nodes[from].leader = to;
            self.nodes[to].degree = all.iter().map(|&other| self.weight(to, other)).sum();
            self.nodes[to].cost += self.nodes[from].cost;
            merged.remove(&from);
            merged.insert(to, all);
        }
        !merged.is_empty()
    }

    /// Takes the nodes out one by one: any that is sure of a colour, or else the one that is cheapest to spill.
    fn simplify(&mut self) -> Vec<Variable> {
        // The bits of positive floats sort as the floats do.
        let rank = |node: &Node| (node.cost / (0.8 * node.degree.max(1) as f32)).to_bits();
        let leaders = self.nodes.ids().filter(|&variable| self.nodes[variable].leader == variable);
        let (mut easy, hard): (Vec<_>, Vec<_>) = leaders.partition(|&it| self.fits(it, self.nodes[it].degree));
        let mut hard: BinaryHeap<_> = hard.into_iter().map(|it| Reverse((rank(&self.nodes[it]), it))).collect();
        let mut order = Vec::new();
        loop {
            let variable = match easy.pop() {
                Some(variable) => variable,
                None => match hard.pop() {
                    None => return order,
                    Some(Reverse((_, variable))) if self.nodes[variable].is_removed => continue,
                    Some(Reverse((was, variable))) if was == rank(&self.nodes[variable]) => variable,
                    Some(Reverse((_, variable))) => {
                        hard.push(Reverse((rank(&self.nodes[variable]), variable)));
                        continue;
                    }
                },
            };
            self.nodes[variable].is_removed = true;
            order.push(variable);
            for &other in self.neighbours.of(variable) {
                let before = self.nodes[other].degree;
                self.nodes[other].degree -= self.weight(variable, other);
                if !self.nodes[other].is_removed
                    && !self.fits(other, before)
                    && self.fits(other, self.nodes[other].degree)
                {
                    easy.push(other);
                }
            }
        }
    }

    /// Wide variables take the lowest free run and single ones the highest free unit, so that runs stay whole.
    fn select(&mut self, order: &[Variable]) {
        let mut taken = FixedBitSet::with_capacity(self.limit as usize);
        for &variable in order.iter().rev() {
            taken.clear();
            for node in self.neighbours.of(variable).iter().map(|&other| &self.nodes[other]) {
                if let Some(first) = node.colour {
                    (first..first + node.width).for_each(|unit| taken.grow_and_insert(unit as usize));
                }
            }
            let width = self.nodes[variable].width;
            let is_free = |&first: &u32| (first..first + width).all(|unit| !taken.contains(unit as usize));
            let single = (0..self.limit).rev().filter(|_| width == 1).find(is_free);
            self.nodes[variable].colour = single.or_else(|| (0..).step_by(width as usize).find(is_free));
        }
    }
}
