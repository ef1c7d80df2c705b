//! Simplifies the flow of control:
//!
//! - joins a block to its only predecessor;
//! - sends an edge past a block that does nothing;
//! - drops edges to blocks that only say `unreachable`;
//! - turns a short diamond or triangle into selects, and nested tests with one way out into a single test.
//!
//! It duplicates no instruction and leaves the edges into a loop's header alone, so it neither splits a convergent
//! operation nor gives a loop a second entry. Each block is visited a fixed number of times.

use fixedbitset::FixedBitSet;
use heddle_components::prelude::*;
use heddle_components::system;
use smallvec::SmallVec;

pub static SELECT_COST: Knob =
    Knob::number("simplify-cfg.select-cost", 4, 0, 100, "How much work may run needlessly so that a branch goes");

pub static PASS: Pass = Pass {
    name: "simplify-cfg",
    summary: "Join blocks, skip empty ones and form selects",
    needs: &["cfg"],
    knobs: &[&SELECT_COST],
    wanted: |state, _| state.ops.has_any(&[Op::Br, Op::CondBr, Op::Switch]),
    install: system!(simplify_flow),
    settles: true,
};

/// Editing a phi costs its length, so a block with more edges than this keeps them.
const MOST_EDGES: u32 = 64;
/// The longest block that is joined while walking backwards, where a chain would move it again and again.
const SHORT_BLOCK: usize = 24;

#[derive(Default)]
struct Flow {
    /// How many edges lead to each block.
    edges: Table<Block, u32>,
    is_header: FixedBitSet,
    dead: Vec<Block>,
    changes: usize,
}

fn simplify_flow(mut function: Function, cfg: Single<&Cfg>, mut flow: Local<Flow>) {
    let f = &mut function.open();
    flow.count_edges(f, &cfg);
    flow.join_chains(f, &cfg);
    if f.state.ops.has_any(&[Op::CondBr, Op::Switch]) {
        let before = flow.changes;
        for &block in cfg.order.iter().rev() {
            for _ in 0..4 {
                if f.first(block).is_none() || !flow.improve(f, block) {
                    break;
                }
            }
        }
        if flow.changes != before {
            flow.join_chains(f, &cfg);
        }
    }
    f.count("simplify-cfg.changes", std::mem::take(&mut flow.changes));
}

impl Flow {
    fn count_edges(&mut self, f: &Func, cfg: &Cfg) {
        self.edges.reset(f.block_count(), 0);
        self.is_header.clear();
        self.is_header.grow(f.block_count());
        for &block in &cfg.order {
            for &next in f.successors(block) {
                self.edges[next] += 1;
                if cfg.position(next) <= cfg.position(block) {
                    self.is_header.insert(next.index());
                }
            }
        }
    }

    fn join_chains(&mut self, f: &mut Func, cfg: &Cfg) {
        for &block in &cfg.order {
            while self.join(f, block, usize::MAX) {}
        }
    }

    fn join(&mut self, f: &mut Func, block: Block, longest: usize) -> bool {
        let branch = f.terminator(block);
        if f[branch].op != Op::Br {
            return false;
        }
        let next = f.successors(block)[0];
        if next == block || self.edges[next] != 1 || (longest != usize::MAX && f.values_of(next).nth(longest).is_some())
        {
            return false;
        }
        let mut walk = f.walk(next);
        while let Some(phi) = walk.next_phi(f) {
            let value = f.resolve(f.incoming(phi, block));
            // Only a cycle that was just cut off can make a phi its own operand.
            let value = if value == phi { f.add_undef(f.ty(phi)) } else { value };
            f.replace(phi, value);
        }
        f.remove(branch);
        f.move_tail(f.first(next), block);
        self.edges[next] = 0;
        self.changes += 1;
        true
    }

    fn improve(&mut self, f: &mut Func, block: Block) -> bool {
        let before = self.changes;
        for slot in 0..f.successors(block).len() {
            for _ in 0..8 {
                if f.first(block).is_none() || !self.skip_block(f, block, slot) {
                    break;
                }
            }
        }
        match f[f.terminator(block)].op {
            Op::CondBr => {
                _ = self.drop_needless_test(f, block) || self.form_selects(f, block) || self.join_tests(f, block)
            }
            Op::Switch => self.narrow_switch(f, block),
            _ => {}
        }
        self.join(f, block, SHORT_BLOCK);
        self.changes != before
    }

    /// Notes that one edge is gone, once the terminator says so.
    fn forget_edge(&mut self, f: &mut Func, from: Block, to: Block) {
        self.changes += 1;
        self.edges[to] -= 1;
        if self.edges[to] == 0 {
            self.dead.push(to);
        } else if f[f.first(to)].op == Op::Phi && !f.successors(from).contains(&to) {
            remove_entries(f, from, to);
        }
        while let Some(block) = self.dead.pop() {
            let targets = SmallVec::<[Block; 4]>::from_slice(f.successors(block));
            f.clear_block(block);
            for next in targets {
                self.edges[next] -= 1;
                if self.edges[next] == 0 { self.dead.push(next) } else { remove_entries(f, block, next) }
            }
        }
    }

    /// The successor of a block that holds nothing but phis for that successor's sake. Where other edges lead there
    /// too, and it heads no loop, the block dominates no other, so only the successor's phis can use its own.
    fn passes_on_to(&self, f: &Func, block: Block) -> Option<Block> {
        let end = f.terminator(block);
        let next = (f[end].op == Op::Br).then(|| f.successors(block)[0])?;
        let has_only_phis =
            || self.edges[next] > 1 && self.edges[block] <= MOST_EDGES && f.first_after_phis(block) == end;
        (!self.is_header[next.index()] && (f.first(block) == end || has_only_phis())).then_some(next)
    }

    fn skip_block(&mut self, f: &mut Func, from: Block, slot: usize) -> bool {
        let through = f.successors(from)[slot];
        if self.is_header[through.index()] {
            return false;
        }
        let Some(to) = self.passes_on_to(f, through) else { return false };
        if f[f.first(to)].op == Op::Phi {
            if self.edges[to] > MOST_EDGES {
                return false;
            }
            let entries: SmallVec<[(Value, Value); 8]> =
                f.phis_of(to).map(|phi| (phi, translate(f, f.incoming(phi, through), from, through))).collect();
            let is_new = f.incoming(entries[0].0, from).is_none();
            let fits = |&(phi, value): &(Value, Value)| {
                f.block_of(value) != through && (is_new || f.resolve(f.incoming(phi, from)) == value)
            };
            if !entries.iter().all(fits) {
                return false;
            }
            if is_new {
                entries.iter().for_each(|&(phi, value)| f.add_incoming(phi, value, from));
            }
        }
        f.blocks_of_mut(f.terminator(from))[slot] = to;
        self.edges[to] += 1;
        self.forget_edge(f, from, through);
        true
    }

    fn drop_needless_test(&mut self, f: &mut Func, block: Block) -> bool {
        let end = f.terminator(block);
        let (if_true, if_false) = (f.successors(block)[0], f.successors(block)[1]);
        let is_true = match f.constant(f.resolve(f[end].args[0])) {
            Some(known) => known != 0,
            None if if_true == if_false || is_impossible(f, if_false) => true,
            None if is_impossible(f, if_true) => false,
            None => return false,
        };
        let (kept, dropped) = if is_true { (if_true, if_false) } else { (if_false, if_true) };
        f.set(end, Inst::br(kept));
        self.forget_edge(f, block, dropped);
        true
    }

    /// Drops the cases that lead to the default, and turns a switch with one case or none into a branch.
    fn narrow_switch(&mut self, f: &mut Func, block: Block) {
        let end = f.terminator(block);
        let (old_default, last) = (f.successors(block)[0], f.successors(block)[f.successors(block).len() - 1]);
        if is_impossible(f, old_default) && last != old_default {
            f.blocks_of_mut(end)[0] = last;
            self.edges[last] += 1;
            self.forget_edge(f, block, old_default);
            if f.first(block).is_none() {
                return;
            }
        }
        let (default, before) = (f.successors(block)[0], f.successors(block).len());
        let mut is_first = true;
        f.retain_entries(end, |_, target| std::mem::take(&mut is_first) || target != default);
        self.edges[default] -= (before - f.successors(block).len()) as u32;
        let branch = match (f.operands(end), f.successors(block)) {
            ([_], _) => Inst::br(default),
            (&[value, case], &[_, target]) => Inst::cond_br(f.before(end).icmp(Cond::Eq, value, case), target, default),
            _ => return,
        };
        f.set(end, branch);
        self.changes += 1;
    }

    /// The cost of running all of `arm` before the branch that is the only way into it.
    fn speculation_cost(&self, f: &Func, arm: Block, budget: usize) -> Option<usize> {
        let mut cost = 0;
        for value in f.values_of(arm).take_while(|&value| value != f.terminator(arm)) {
            cost += match f[value].op {
                _ if !f[value].effects().is_speculatable() => return None,
                Op::Phi | Op::FDiv | Op::FRem | Op::Sqrt | Op::Pack | Op::Part => return None,
                Op::Intrinsic | Op::Asm => 3,
                _ => 1,
            };
            if cost > budget {
                return None;
            }
        }
        (self.edges[arm] == 1).then_some(cost)
    }

    fn hoist_all(f: &mut Func, arm: Block, next: Value) {
        while f.first(arm) != f.terminator(arm) {
            f.move_before(f.first(arm), next);
        }
    }

    fn form_selects(&mut self, f: &mut Func, block: Block) -> bool {
        let budget = f.settings().number(&SELECT_COST);
        let end = f.terminator(block);
        // Each side as the block from which it enters the join, the join, and its cost.
        let side = |target: Block| match self.speculation_cost(f, target, budget) {
            Some(cost) if f[f.terminator(target)].op == Op::Br => (target, f.successors(target)[0], cost),
            _ => (block, target, 0),
        };
        let (if_true, if_false) = (side(f.successors(block)[0]), side(f.successors(block)[1]));
        let join = if_true.1;
        if join != if_false.1 || self.edges[join] > MOST_EDGES || if_true.2 + if_false.2 > budget {
            return false;
        }
        let choice = |f: &Func, phi| (f.resolve(f.incoming(phi, if_true.0)), f.resolve(f.incoming(phi, if_false.0)));
        if f.phis_of(join).map(|phi| choice(f, phi)).filter(|(one, other)| one != other).count() > budget.max(2) {
            return false;
        }
        let arms: SmallVec<[Block; 2]> = [if_true.0, if_false.0].into_iter().filter(|&arm| arm != block).collect();
        arms.iter().for_each(|&arm| Self::hoist_all(f, arm, end));
        let condition = f[end].args[0];
        let mut walk = f.walk(join);
        while let Some(phi) = walk.next_phi(f) {
            let (one, other) = choice(f, phi);
            let value = if one == other { one } else { f.before(end).select(condition, one, other) };
            f.retain_entries(phi, |_, from| from != if_true.0 && from != if_false.0);
            f.add_incoming(phi, value, block);
        }
        arms.iter().for_each(|&arm| f.clear_block(arm));
        arms.iter().for_each(|&arm| self.edges[arm] = 0);
        f.set(end, Inst::br(join));
        self.edges[join] -= 1;
        self.changes += 1;
        true
    }

    /// `if (a) { if (b) X else Y } else Y` becomes `if (a & b) X else Y`, and likewise for `or`.
    fn join_tests(&mut self, f: &mut Func, block: Block) -> bool {
        let end = f.terminator(block);
        for (slot, op) in [(0, Op::And), (1, Op::Or)] {
            let (inner, common) = (f.successors(block)[slot], f.successors(block)[1 - slot]);
            let inner_end = f.terminator(inner);
            if f[inner_end].op != Op::CondBr
                || f.successors(inner).iter().filter(|&&target| target == common).count() != 1
                || self.edges[common] > MOST_EDGES
                || self.speculation_cost(f, inner, f.settings().number(&SELECT_COST).min(2)).is_none()
                || f.phis_of(common).any(|phi| f.resolve(f.incoming(phi, block)) != f.resolve(f.incoming(phi, inner)))
            {
                continue;
            }
            let agrees = f.successors(inner)[1 - slot] == common;
            let other = f.successors(inner)[if agrees { slot } else { 1 - slot }];
            Self::hoist_all(f, inner, end);
            let (first, second) = (f[end].args[0], f[inner_end].args[0]);
            let mut b = f.before(end);
            let second = b.binary_with(Op::Xor, second, u64::from(!agrees));
            let both = b.binary(op, first, second);
            f.set(end, if slot == 0 { Inst::cond_br(both, other, common) } else { Inst::cond_br(both, common, other) });
            f.rename_predecessor(other, inner, block);
            remove_entries(f, inner, common);
            f.clear_block(inner);
            self.edges[inner] = 0;
            self.edges[common] -= 1;
            self.changes += 1;
            return true;
        }
        false
    }
}

/// What `value` is on the edge from `from` to `block`.
fn translate(f: &Func, value: Value, from: Block, block: Block) -> Value {
    let value = f.resolve(value);
    if f[value].op == Op::Phi && f.block_of(value) == block { f.resolve(f.incoming(value, from)) } else { value }
}

fn is_impossible(f: &Func, block: Block) -> bool {
    f[f.first(block)].op == Op::Unreachable
}

fn remove_entries(f: &mut Func, from: Block, to: Block) {
    let mut walk = f.walk(to);
    while let Some(phi) = walk.next_phi(f) {
        f.retain_entries(phi, |_, block| block != from);
    }
}
