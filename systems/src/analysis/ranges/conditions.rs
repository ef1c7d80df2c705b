//! What branches and assumptions say about values in the blocks that they dominate.

use heddle_components::prelude::*;

use super::{PRECISION, RangeTracker, transfer};

/// Past this many refinements in force, no more are made.
const MOST_REFINEMENTS: usize = 200;
/// How many levels of `and`, `or` and `not` to look through in a condition.
const MOST_DEPTH: u32 = 3;

/// A range that is narrower under some block than elsewhere.
struct Refinement {
    value: Value,
    /// The range to go back to.
    before: ValueRange,
    /// It holds in the blocks that this one dominates.
    under: Block,
}

/// That a value is below some other as an unsigned number, which no range of signed numbers can say.
struct UpperBound {
    value: Value,
    under: Block,
}

/// The conditions in force at a point of the walk, innermost last.
#[derive(Default)]
pub struct Conditions {
    is_enabled: bool,
    refinements: Vec<Refinement>,
    /// How many of `refinements` each value has.
    counts: Table<Value, u8>,
    upper_bounds: Vec<UpperBound>,
    /// How many refinements fix a boolean.
    fixed_booleans: usize,
    /// How many fix a wider integer to one number.
    fixed_integers: usize,
}

impl Conditions {
    pub(super) fn reset(&mut self, f: &Func) {
        self.is_enabled = f.settings().number(&PRECISION) == 0;
        self.upper_bounds.clear();
        self.fixed_booleans = 0;
        self.fixed_integers = 0;
    }

    #[inline(always)]
    pub(super) fn is_refined(&self, value: Value) -> bool {
        self.counts.get(value).is_some_and(|&count| count != 0)
    }

    pub(super) fn is_enabled(&self) -> bool {
        self.is_enabled
    }

    /// If so, adding 1 to it cannot wrap.
    pub(super) fn is_below_another(&self, value: Value) -> bool {
        self.upper_bounds.iter().rev().take(8).any(|bound| bound.value == value)
    }

    /// Widens what will be restored. What the conditions said of the value still holds.
    pub(super) fn widen_unrefined(&mut self, value: Value, range: ValueRange) {
        for refinement in self.refinements.iter_mut().filter(|refinement| refinement.value == value) {
            refinement.before = refinement.before.union(range);
        }
    }

    fn fixed_count(&mut self, ty: Type) -> &mut usize {
        if ty == Type::I1 { &mut self.fixed_booleans } else { &mut self.fixed_integers }
    }
}

impl RangeTracker<'_> {
    /// Forgets what held only under other blocks, and learns from the branch that leads here.
    pub fn enter_block(&mut self, f: &Func, cfg: &Cfg, block: Block) {
        self.block = block;
        while self.conditions.refinements.last().is_some_and(|last| !cfg.dominates(last.under, block)) {
            self.undo_refinement(f);
        }
        while self.conditions.upper_bounds.last().is_some_and(|last| !cfg.dominates(last.under, block)) {
            self.conditions.upper_bounds.pop();
        }
        if let &[from] = cfg.predecessors(block)
            && let Some(branch) = f.conditional_branch(from)
            && branch.if_true != branch.if_false
        {
            self.assume(f, branch.condition, branch.if_true == block);
        }
    }

    pub(super) fn leave_all_blocks(&mut self, f: &Func) {
        while !self.conditions.refinements.is_empty() {
            self.undo_refinement(f);
        }
    }

    /// Takes `condition` to be `holds` from here on.
    pub fn assume(&mut self, f: &Func, condition: Value, holds: bool) {
        if self.conditions.is_enabled {
            self.assume_within(f, condition, holds, MOST_DEPTH);
        }
    }

    /// The values of which the current block has learnt something.
    #[inline]
    pub fn refined_in_block(&self) -> impl Iterator<Item = Value> {
        let own = self.conditions.refinements.iter().rev().take_while(|refinement| refinement.under == self.block);
        own.map(|refinement| refinement.value)
    }

    #[inline(always)]
    pub fn has_fixed_booleans(&self) -> bool {
        self.conditions.fixed_booleans != 0
    }

    #[inline(always)]
    pub fn has_fixed_integers(&self) -> bool {
        self.conditions.fixed_integers != 0
    }

    /// The one number that the conditions leave for `value`, sign-extended.
    #[inline(always)]
    pub fn fixed_value(&self, value: Value) -> Option<i64> {
        if self.conditions.is_refined(value) { self.column[value].single() } else { None }
    }

    fn assume_within(&mut self, f: &Func, condition: Value, holds: bool, depth: u32) {
        let inst = f[condition];
        if inst.op == Op::Undef {
            return;
        }
        self.refine(f, condition, ValueRange::constant(Type::I1, holds.into()));
        let [left, right, _] = inst.args;
        match inst.op {
            Op::And | Op::Or if depth > 0 && holds == (inst.op == Op::And) => {
                self.assume_within(f, left, holds, depth - 1);
                self.assume_within(f, right, holds, depth - 1);
            }
            Op::Xor if depth > 0 && f.constant(right) == Some(1) => self.assume_within(f, left, !holds, depth - 1),
            Op::ICmp if f.ty(left).is_int() => {
                let cond = if holds { inst.cond() } else { inst.cond().inverse() };
                self.assume_comparison(f, left, cond, right);
                self.assume_comparison(f, right, cond.swapped(), left);
            }
            _ => {}
        }
    }

    /// Refines `value`, given `value cond other`.
    fn assume_comparison(&mut self, f: &Func, value: Value, cond: Cond, other: Value) {
        if cond == Cond::Ult {
            self.conditions.upper_bounds.push(UpperBound { value, under: self.block });
        }
        if matches!(f[value].op, Op::Const | Op::Undef) {
            return;
        }
        let before = self.of(f, value);
        if let Some(range) = transfer::assuming(cond, f.ty(value), before, self.of(f, other))
            && range != before
        {
            self.refine(f, value, range);
        }
    }

    fn refine(&mut self, f: &Func, value: Value, range: ValueRange) {
        let conditions = &mut *self.conditions;
        if range == self.column[value] || f[value].op == Op::Const || conditions.refinements.len() >= MOST_REFINEMENTS {
            return;
        }
        let before = std::mem::replace(&mut self.column[value], range);
        conditions.refinements.push(Refinement { value, before, under: self.block });
        conditions.counts.grow(value.index() + 1, 0);
        conditions.counts[value] += 1;
        if range.single().is_some() {
            *conditions.fixed_count(f.ty(value)) += 1;
        }
    }

    fn undo_refinement(&mut self, f: &Func) {
        let Some(Refinement { value, before, .. }) = self.conditions.refinements.pop() else { return };
        let refined = std::mem::replace(&mut self.column[value], before);
        self.conditions.counts[value] -= 1;
        if refined.single().is_some() {
            let count = self.conditions.fixed_count(f.ty(value));
            *count = count.saturating_sub(1);
        }
    }
}
