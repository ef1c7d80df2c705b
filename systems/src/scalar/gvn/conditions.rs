//! What branches and assumptions say about values in the blocks that they dominate.

use heddle_components::prelude::*;

use super::{RANGE_PRECISION, Sweep};
use crate::analysis::ranges;

#[derive(Clone, Copy, PartialEq)]
enum Exit {
    /// The block was not reached.
    Nowhere,
    Only(Block),
    AsBefore,
}

#[derive(Default)]
pub struct Conditions {
    enabled: bool,
    /// A value, its facts before they were refined, and the block under which the refinement holds.
    undo: Vec<(Value, Facts, Block)>,
    /// How many entries of `undo` each value has.
    depth: Table<Value, u8>,
    /// How many refined values are down to one number: those of `i1`, and the others.
    constants: [usize; 2],
    /// Values known to be below some other as unsigned numbers, each under a block.
    bounded: Vec<(Value, Block)>,
    exits: Table<Block, Exit>,
}

/// Past this many refinements in force, no more are made.
const MOST_REFINEMENTS: usize = 200;

impl Conditions {
    pub fn reset(&mut self, f: &Func) {
        self.enabled = f.settings().number(&RANGE_PRECISION) == 0;
        self.bounded.clear();
        self.constants = [0; 2];
        self.exits.reset(f.block_count(), Exit::Nowhere);
    }

    pub fn note_exit(&mut self, block: Block, targets: &[Block]) {
        self.exits[block] = if let &[only] = targets { Exit::Only(only) } else { Exit::AsBefore };
    }

    /// Whether an edge from a block that the sweep has passed is still there.
    pub fn takes_edge(&self, from: Block, to: Block) -> bool {
        self.exits[from] == Exit::AsBefore || self.exits[from] == Exit::Only(to)
    }

    #[inline(always)]
    pub fn is_refined(&self, value: Value) -> bool {
        self.depth.get(value).is_some_and(|&depth| depth != 0)
    }

    /// Whether adding 1 to `value` cannot wrap, as a range of signed numbers cannot say.
    pub fn is_bounded(&self, value: Value) -> bool {
        self.bounded.iter().rev().take(8).any(|&(bounded, _)| bounded == value)
    }

    /// Widens what will be restored. What the conditions said of the value still holds.
    pub fn weaken(&mut self, value: Value, facts: Facts) {
        self.undo.iter_mut().filter(|entry| entry.0 == value).for_each(|entry| entry.1 = entry.1.either(facts));
    }
}

impl Sweep<'_> {
    /// Forgets what held only under other blocks, and learns from the branch that leads here.
    pub(super) fn enter_block(&mut self) {
        let (cfg, block) = (self.cfg, self.block);
        while self.scratch.conditions.undo.last().is_some_and(|&(.., under)| !cfg.dominates(under, block)) {
            self.undo_refinement();
        }
        while self.scratch.conditions.bounded.pop_if(|&mut (_, under)| !cfg.dominates(under, block)).is_some() {}
        if let &[from] = cfg.predecessors(block)
            && let branch = self.f[self.f.terminator(from)]
            && branch.op == Op::CondBr
            && branch.args[1] != branch.args[2]
        {
            self.assume(branch.args[0], branch.args[1].0 == block.0, 3);
        }
    }

    pub(super) fn leave_all_blocks(&mut self) {
        while !self.scratch.conditions.undo.is_empty() {
            self.undo_refinement();
        }
    }

    fn undo_refinement(&mut self) {
        let conditions = &mut self.scratch.conditions;
        if let Some((value, facts, _)) = conditions.undo.pop() {
            let refined = std::mem::replace(&mut self.facts[value], facts);
            conditions.depth[value] -= 1;
            let count = &mut conditions.constants[usize::from(self.f.ty(value) != Type::I1)];
            *count = count.saturating_sub(usize::from(refined.low == refined.high));
        }
    }

    fn refine(&mut self, value: Value, facts: Facts) {
        let conditions = &mut self.scratch.conditions;
        if facts != self.facts[value] && self.f[value].op != Op::Const && conditions.undo.len() < MOST_REFINEMENTS {
            conditions.undo.push((value, std::mem::replace(&mut self.facts[value], facts), self.block));
            conditions.depth.grow(value.index() + 1, 0);
            conditions.depth[value] += 1;
            conditions.constants[usize::from(self.f.ty(value) != Type::I1)] += usize::from(facts.low == facts.high);
        }
    }

    /// Takes `condition` to be `holds` from here on.
    pub(super) fn assume(&mut self, condition: Value, holds: bool, depth: u32) {
        if !self.scratch.conditions.enabled || self.f[condition].op == Op::Undef {
            return;
        }
        self.refine(condition, Facts::exactly(Type::I1, holds.into()));
        let inst = self.f[condition];
        let [left, right, _] = inst.args;
        match inst.op {
            Op::And | Op::Or if depth > 0 && holds == (inst.op == Op::And) => {
                self.assume(left, holds, depth - 1);
                self.assume(right, holds, depth - 1);
            }
            Op::Xor if depth > 0 && self.f.constant(right) == Some(1) => self.assume(left, !holds, depth - 1),
            Op::ICmp if self.f.ty(left).is_int() => {
                let (cond, ty) = (if holds { inst.cond() } else { inst.cond().inverse() }, self.f.ty(left));
                for (cond, one, other) in [(cond, left, right), (cond.swapped(), right, left)] {
                    if cond == Cond::Ult {
                        self.scratch.conditions.bounded.push((one, self.block));
                    }
                    if !matches!(self.f[one].op, Op::Const | Op::Undef)
                        && let Some(facts) = ranges::assuming(cond, ty, self.known(one), self.known(other))
                        && facts != self.known(one)
                    {
                        self.refine(one, facts);
                    }
                }
            }
            _ => {}
        }
    }

    /// Puts constants in place of the operands that a condition has fixed.
    #[inline(always)]
    pub(super) fn substitute_known_operands(&mut self, value: Value) {
        let [truths, numbers] = self.scratch.conditions.constants;
        if self.has_undefined_arms && truths != 0 {
            self.substitute_defined_arms(value);
        }
        let may_take_truth = || {
            matches!(self.f[value].op, Op::Select | Op::CondBr | Op::ZExt | Op::SExt) || self.f.ty(value) == Type::I1
        };
        if numbers == 0 && (truths == 0 || !may_take_truth()) {
            return;
        }
        for index in 0..self.f.operands(value).len() {
            let operand = self.f.operands(value)[index];
            if self.scratch.conditions.is_refined(operand) && self.facts[operand].low == self.facts[operand].high {
                let constant = self.constant(self.f.ty(operand), self.facts[operand].low as u64);
                self.f.operands_mut(value)[index] = constant;
            }
        }
    }

    pub(super) fn has_undefined_arm(&self, select: &Inst) -> bool {
        self.f[select.args[1]].op == Op::Undef || self.f[select.args[2]].op == Op::Undef
    }

    /// Looks through the selects that stand for a variable that was set on one path only, where this is that path.
    fn substitute_defined_arms(&mut self, value: Value) {
        for index in 0..self.f.operands(value).len() {
            let operand = self.f.operands(value)[index];
            if self.f[operand].op == Op::Select && self.has_undefined_arm(&self.f[operand]) {
                self.f.operands_mut(value)[index] = self.chosen_arm(operand);
            }
        }
    }

    /// `value`, or the arm that it is if it is a select whose condition is fixed here.
    #[inline]
    pub(super) fn chosen_arm(&self, value: Value) -> Value {
        let Inst { op: Op::Select, args: [condition, if_true, if_false], .. } = self.f[value] else { return value };
        match self.facts[condition] {
            Facts { low, high, .. } if low != high || !self.scratch.conditions.is_refined(condition) => value,
            Facts { low: 0, .. } => if_false,
            _ => if_true,
        }
    }

    /// The outcome of a comparison whose opposite a condition has fixed.
    pub(super) fn known_by_opposite(&self, inst: &Inst) -> Option<bool> {
        if self.scratch.conditions.constants[0] == 0 {
            return None;
        }
        let opposite = self.scratch.expressions.find(&self.f, &inst.with_aux(inst.cond().inverse() as u8)).leader;
        let facts = self.facts[opposite];
        (self.scratch.conditions.is_refined(opposite) && facts.low == facts.high).then_some(facts.low == 0)
    }
}
