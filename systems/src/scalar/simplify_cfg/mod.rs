//! Simplifies the flow of control:
//!
//! - joins a block to its only predecessor;
//! - sends an edge past a block that does nothing;
//! - drops edges to blocks that only say `unreachable`;
//! - turns a short diamond or triangle into selects, and nested tests with one way out into a single test (`speculate`).
//!
//! It duplicates no instruction and leaves the edges into a loop's header alone, so it neither splits a convergent
//! operation nor gives a loop a second entry. Each block is visited a fixed number of times.

mod speculate;

use fixedbitset::FixedBitSet;
use heddle_components::prelude::*;
use heddle_components::system;
use smallvec::SmallVec;

pub static PASS: Pass = Pass {
    name: "simplify-cfg",
    summary: "Join blocks, skip empty ones and form selects",
    options: &[&speculate::SELECT_COST],
    needs: &[Analysis::Cfg],
    breaks: &[Form::LoopsSimplified],
    wanted: |state, _| state.ops.has_any(&[Op::Br, Op::CondBr, Op::Switch]),
    install: system!(simplify_flow),
    resolves_replacements: true,
    ..Pass::BASE
};

/// Editing a phi costs its length, so a block with more edges than this keeps them.
const MOST_EDGES: u32 = 64;
/// The longest block that is joined while walking backwards, where a chain would move it again and again.
const SHORT_BLOCK: usize = 24;
/// How often one block's branch is improved.
const MOST_ROUNDS: usize = 4;
/// How many empty blocks an edge skips in one round.
const MOST_SKIPS: usize = 8;

/// What the pass keeps current of the flow graph while it edits it.
#[derive(Default)]
struct FlowGraph {
    /// How many edges lead to each block.
    edges: Table<Block, u32>,
    is_header: FixedBitSet,
    unreachable: Vec<Block>,
    changes: usize,
}

fn simplify_flow(mut function: Function, cfg: Single<&Cfg>, mut graph: Local<FlowGraph>) {
    let f = &mut function.open();
    f.state.was_threaded = false;
    graph.count_edges(f, &cfg);
    graph.join_chains(f, &cfg);
    if f.state.ops.has_any(&[Op::CondBr, Op::Switch]) {
        let before = graph.changes;
        for &block in cfg.order.iter().rev() {
            for _ in 0..MOST_ROUNDS {
                if f.is_removed(block) || !graph.improve(f, block) {
                    break;
                }
            }
        }
        if graph.changes != before {
            graph.join_chains(f, &cfg);
        }
    }
    f.count("simplify-cfg.changes", std::mem::take(&mut graph.changes));
}

impl FlowGraph {
    fn count_edges(&mut self, f: &Func, cfg: &Cfg) {
        self.edges.reset(f.block_count(), 0);
        self.is_header.reset(f.block_count());
        for &block in &cfg.order {
            for &next in f.successors(block) {
                self.edges[next] += 1;
                if cfg.is_retreating(block, next) {
                    self.is_header.insert(next.index());
                }
            }
        }
    }

    fn join_chains(&mut self, f: &mut Func, cfg: &Cfg) {
        for &block in &cfg.order {
            while let Some(next) = self.sole_follower(f, block) {
                self.join(f, block, next);
            }
        }
    }

    /// The only successor of `block`, if nothing else leads there.
    #[inline]
    fn sole_follower(&self, f: &Func, block: Block) -> Option<Block> {
        f.jump_target(block).filter(|&next| next != block && self.edges[next] == 1)
    }

    fn join(&mut self, f: &mut Func, block: Block, next: Block) {
        let mut walk = f.walk(next);
        while let Some(phi) = walk.next_phi(f) {
            let value = resolved_incoming(f, phi, block);
            // Only a cycle that was just cut off can make a phi its own operand.
            let value = if value == phi { f.add_undef(f.ty(phi)) } else { value };
            f.replace(phi, value);
        }
        f.remove(f.terminator(block));
        f.move_tail(f.first(next), block);
        self.edges[next] = 0;
        self.changes += 1;
    }

    /// Tells whether anything changed.
    fn improve(&mut self, f: &mut Func, block: Block) -> bool {
        let before = self.changes;
        for edge in 0..f.successors(block).len() {
            for _ in 0..MOST_SKIPS {
                if f.is_removed(block) || !self.skip_block(f, block, edge) {
                    break;
                }
            }
        }
        if let Some(branch) = f.conditional_branch(block) {
            if !self.drop_needless_test(f, block, branch) && !self.form_selects(f, block, branch) {
                self.join_tests(f, block, branch);
            }
        } else if f[f.terminator(block)].op == Op::Switch {
            self.narrow_switch(f, block);
        }
        if let Some(next) = self.sole_follower(f, block)
            && f.values_of(next).nth(SHORT_BLOCK).is_none()
        {
            self.join(f, block, next);
        }
        self.changes != before
    }

    /// Notes that one edge is gone, once the terminator says so, and removes the blocks that only it led to.
    fn forget_edge(&mut self, f: &mut Func, from: Block, to: Block) {
        self.changes += 1;
        self.edges[to] -= 1;
        if self.edges[to] == 0 {
            self.unreachable.push(to);
        } else if f[f.first(to)].op == Op::Phi && !f.successors(from).contains(&to) {
            f.remove_entries(from, to);
        }
        while let Some(block) = self.unreachable.pop() {
            let successors = SmallVec::<[Block; 4]>::from_slice(f.successors(block));
            f.clear_block(block);
            for next in successors {
                self.edges[next] -= 1;
                if self.edges[next] == 0 { self.unreachable.push(next) } else { f.remove_entries(block, next) }
            }
        }
    }

    /// The successor of a block that holds nothing but phis for that successor's sake. Where other edges lead there
    /// too, and it heads no loop, the block dominates no other, so only the successor's phis can use its own.
    fn passes_on_to(&self, f: &Func, block: Block) -> Option<Block> {
        let next = f.jump_target(block)?;
        let jump = f.terminator(block);
        let has_only_phis =
            || self.edges[next] > 1 && self.edges[block] <= MOST_EDGES && f.first_after_phis(block) == jump;
        let touches_header = self.is_header[block.index()] || self.is_header[next.index()];
        (!touches_header && (f.first(block) == jump || has_only_phis())).then_some(next)
    }

    /// Sends the edge of this index past its target, if that does nothing.
    fn skip_block(&mut self, f: &mut Func, from: Block, edge: usize) -> bool {
        let skipped = f.successors(from)[edge];
        let Some(to) = self.passes_on_to(f, skipped) else { return false };
        if f[f.first(to)].op == Op::Phi && (self.edges[to] > MOST_EDGES || !add_entries_past(f, from, skipped, to)) {
            return false;
        }
        f.blocks_of_mut(f.terminator(from))[edge] = to;
        self.edges[to] += 1;
        self.forget_edge(f, from, skipped);
        true
    }

    fn drop_needless_test(&mut self, f: &mut Func, block: Block, branch: ConditionalBranch) -> bool {
        let ConditionalBranch { condition, if_true, if_false } = branch;
        let outcome = match f.constant(f.resolve(condition)) {
            Some(known) => known != 0,
            None if if_true == if_false || is_never_entered(f, if_false) => true,
            None if is_never_entered(f, if_true) => false,
            None => return false,
        };
        let (kept, dropped) = if outcome { (if_true, if_false) } else { (if_false, if_true) };
        f.set(f.terminator(block), Inst::br(kept));
        self.forget_edge(f, block, dropped);
        true
    }

    /// Drops the cases that lead to the default, and turns a switch with one case or none into a branch.
    fn narrow_switch(&mut self, f: &mut Func, block: Block) {
        let switch = f.terminator(block);
        if let &[default, .., last] = f.successors(block)
            && is_never_entered(f, default)
            && last != default
        {
            f.blocks_of_mut(switch)[0] = last;
            self.edges[last] += 1;
            self.forget_edge(f, block, default);
            if f.is_removed(block) {
                return;
            }
        }
        let default = f.successors(block)[0];
        let edges_before = f.successors(block).len();
        let mut is_default_entry = true;
        f.retain_entries(switch, |_, target| std::mem::take(&mut is_default_entry) || target != default);
        self.edges[default] -= (edges_before - f.successors(block).len()) as u32;
        let branch = match (f.operands(switch), f.successors(block)) {
            ([_], _) => Inst::br(default),
            (&[value, case], &[_, target]) => {
                Inst::cond_br(f.before(switch).icmp(Cond::Eq, value, case), target, default)
            }
            _ => return,
        };
        f.set(switch, branch);
        self.changes += 1;
    }
}

/// Gives the phis of `to` the entries for an edge from `from` that skips `skipped`. False, with nothing changed, where
/// another edge from there brings other values.
fn add_entries_past(f: &mut Func, from: Block, skipped: Block, to: Block) -> bool {
    let value_for = |phi| match resolved_incoming(f, phi, skipped) {
        value if f[value].op == Op::Phi && f.block_of(value) == skipped => resolved_incoming(f, value, from),
        value => value,
    };
    let entries: SmallVec<[(Value, Value); 8]> = f.phis_of(to).map(|phi| (phi, value_for(phi))).collect();
    let is_new_edge = f.incoming(f.first(to), from).is_none();
    let fits = |&(phi, value): &(Value, Value)| {
        f.block_of(value) != skipped && (is_new_edge || resolved_incoming(f, phi, from) == value)
    };
    if !entries.iter().all(fits) {
        return false;
    }
    if is_new_edge {
        for (phi, value) in entries {
            f.add_incoming(phi, value, from);
        }
    }
    true
}

fn resolved_incoming(f: &Func, phi: Value, from: Block) -> Value {
    f.resolve(f.incoming(phi, from))
}

fn is_never_entered(f: &Func, block: Block) -> bool {
    f[f.first(block)].op == Op::Unreachable
}
