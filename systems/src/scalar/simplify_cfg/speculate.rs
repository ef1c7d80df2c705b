//! Removes a branch by running a little work on the path that does not need it.

use heddle_components::costs;
use heddle_components::prelude::*;

use super::{FlowGraph, MOST_EDGES, resolved_incoming};

pub static SELECT_COST: PassOption =
    PassOption::number("simplify-cfg.select-cost", 4, 0, 100, "How much work may run needlessly so that a branch goes");

/// The most work ahead of an inner test that is joined with the outer one.
const MOST_BEFORE_INNER_TEST: usize = 2;

/// One side of a diamond or a triangle.
struct Side {
    /// The block from which it enters `join`: its own, or the branch's where it has none.
    from: Block,
    join: Block,
    cost: usize,
}

impl FlowGraph {
    /// The cost of running all of `block` before the branch that is the only way into it.
    fn speculation_cost(&self, f: &Func, block: Block, budget: usize) -> Option<usize> {
        if self.edges[block] != 1 {
            return None;
        }
        let mut cost = 0;
        for value in f.values_of(block).take_while(|&value| value != f.terminator(block)) {
            let inst = &f[value];
            if !inst.effects().is_speculatable() || matches!(inst.op, Op::Phi | Op::Pack | Op::Part) {
                return None;
            }
            cost += costs::speculation(inst)?;
            if cost > budget {
                return None;
            }
        }
        Some(cost)
    }

    /// `if (c) x = a; else x = b;` becomes `x = c ? a : b`.
    pub(super) fn form_selects(&mut self, f: &mut Func, block: Block, branch: ConditionalBranch) -> bool {
        let budget = f.settings().number(&SELECT_COST);
        let side = |target: Block| match (f.jump_target(target), self.speculation_cost(f, target, budget)) {
            (Some(join), Some(cost)) => Side { from: target, join, cost },
            _ => Side { from: block, join: target, cost: 0 },
        };
        let if_true = side(branch.if_true);
        let if_false = side(branch.if_false);
        let join = if_true.join;
        if join != if_false.join || self.edges[join] > MOST_EDGES || if_true.cost + if_false.cost > budget {
            return false;
        }
        let arms = |f: &Func, phi| (resolved_incoming(f, phi, if_true.from), resolved_incoming(f, phi, if_false.from));
        let selects = f.phis_of(join).map(|phi| arms(f, phi)).filter(|(one, other)| one != other).count();
        if selects > budget.max(2) {
            return false;
        }

        let terminator = f.terminator(block);
        let own_blocks = [if_true.from, if_false.from].into_iter().filter(|&from| from != block);
        for own in own_blocks.clone() {
            hoist_all(f, own, terminator);
        }
        let mut walk = f.walk(join);
        while let Some(phi) = walk.next_phi(f) {
            let (one, other) = arms(f, phi);
            let value = if one == other { one } else { f.before(terminator).select(branch.condition, one, other) };
            f.retain_entries(phi, |_, from| from != if_true.from && from != if_false.from);
            f.add_incoming(phi, value, block);
        }
        for own in own_blocks {
            f.clear_block(own);
            self.edges[own] = 0;
        }
        f.set(terminator, Inst::br(join));
        self.edges[join] -= 1;
        self.changes += 1;
        true
    }

    /// `if (a) { if (b) X else Y } else Y` becomes `if (a & b) X else Y`, and likewise for `or`.
    pub(super) fn join_tests(&mut self, f: &mut Func, block: Block, outer: ConditionalBranch) {
        let (op, inner_block, common) = if self.can_join_tests(f, block, outer.if_true, outer.if_false) {
            (Op::And, outer.if_true, outer.if_false)
        } else if self.can_join_tests(f, block, outer.if_false, outer.if_true) {
            (Op::Or, outer.if_false, outer.if_true)
        } else {
            return;
        };
        let Some(inner) = f.conditional_branch(inner_block) else { return };
        let other = if inner.if_true == common { inner.if_false } else { inner.if_true };
        let (if_true, if_false) = if op == Op::And { (other, common) } else { (common, other) };
        let terminator = f.terminator(block);
        hoist_all(f, inner_block, terminator);
        let mut b = f.before(terminator);
        let second =
            if inner.if_true == if_true { inner.condition } else { b.binary_with(Op::Xor, inner.condition, 1) };
        let joined = b.binary(op, outer.condition, second);
        f.set(terminator, Inst::cond_br(joined, if_true, if_false));
        f.rename_predecessor(other, inner_block, block);
        f.remove_entries(inner_block, common);
        f.clear_block(inner_block);
        self.edges[inner_block] = 0;
        self.edges[common] -= 1;
        self.changes += 1;
    }

    /// Whether `inner` is a cheap test that leads to `common` on one side, with the same values as `outer` does.
    fn can_join_tests(&self, f: &Func, outer: Block, inner: Block, common: Block) -> bool {
        let budget = f.settings().number(&SELECT_COST).min(MOST_BEFORE_INNER_TEST);
        f.conditional_branch(inner).is_some_and(|test| (test.if_true == common) != (test.if_false == common))
            && self.edges[common] <= MOST_EDGES
            && self.speculation_cost(f, inner, budget).is_some()
            && f.phis_of(common).all(|phi| resolved_incoming(f, phi, outer) == resolved_incoming(f, phi, inner))
    }
}

fn hoist_all(f: &mut Func, block: Block, next: Value) {
    while f.first(block) != f.terminator(block) {
        f.move_before(f.first(block), next);
    }
}
