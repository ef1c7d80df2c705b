//! The folding builder. Before a pure instruction gets a row, [`Simplifier::build`] folds its constants, applies the
//! rewrite rules, finds its range, and looks for an equal value that is there already.
//!
//! A value's number is its *leader*: the first of the equal values. Operands are always leaders, so equality is a
//! comparison of records. A leader must dominate the use, and keeps only the flags that both instructions had.
//!
//! `gvn` walks a function with a `Simplifier`. Passes that copy code, and have no dominators for the copy, use `fold`.

mod expressions;
pub mod fold;
mod rules;

use heddle_components::prelude::*;

use crate::analysis::ranges::{self, Conditions, RangeTracker};
pub use expressions::{Expressions, ROTATION};
pub use rules::BOUNDS_CHECKS;
use rules::Replacement;

/// How deep rules may call on rules, and how often one instruction may be rewritten.
const MOST_DEPTH: u32 = 8;
const RECENT_CONSTANTS: usize = 64;
/// How far up the dominator tree a leader may move.
const MOST_LEVELS_TO_HOIST: usize = 256;

/// The buffers that a [`Simplifier`] reuses.
#[derive(Default)]
pub struct Buffers {
    expressions: Expressions,
    conditions: Conditions,
}

/// Which equal values count as there already, besides those that dominate. They move up to serve both uses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sharing {
    /// None. Keeping a value live costs registers, which pays only once the code is in its final shape.
    Dominating,
    /// Those in a block with the same immediate dominator. Sums are also regrouped to share a neighbour's.
    Siblings,
    /// Any, for the bases of addresses.
    Anywhere,
}

pub struct Simplifier<'s> {
    pub f: Func<'s>,
    pub cfg: &'s Cfg,
    pub ranges: RangeTracker<'s>,
    pub expressions: &'s mut Expressions,
    pub block: Block,
    /// New instructions go ahead of this one.
    pub next: Value,
    pub sharing: Sharing,
    /// The number of this walk: see `Link::numbered_in`.
    walk: u32,
    /// How many rules are building their result.
    depth: u32,
    /// The leaders of some constants, which rules ask for again and again.
    recent_constants: [Value; RECENT_CONSTANTS],
}

impl<'s> Simplifier<'s> {
    /// Starts a walk of the blocks in the order of `cfg`.
    pub fn start(mut f: Func<'s>, ranges: Column<'s, ValueRange>, cfg: &'s Cfg, buffers: &'s mut Buffers) -> Self {
        let ranges = RangeTracker::start(&f, ranges, &mut buffers.conditions);
        buffers.expressions.reset(&f);
        Self {
            walk: f.start_numbering(),
            f,
            cfg,
            ranges,
            expressions: &mut buffers.expressions,
            block: Block::ENTRY,
            next: Value::NONE,
            sharing: Sharing::Dominating,
            depth: 0,
            recent_constants: [Value::NONE; _],
        }
    }

    pub fn enter_block(&mut self, block: Block) {
        self.block = block;
        self.ranges.enter_block(&self.f, self.cfg, block);
    }

    /// The value of a new pure instruction, whose operands are leaders.
    pub fn build(&mut self, inst: Inst) -> Value {
        self.depth += 1;
        let value = self.simplify_into(inst, Value::NONE);
        self.depth -= 1;
        value
    }

    /// As `build`. Where nothing stands for the instruction yet, it goes into `row`, unless that is none.
    #[inline(always)]
    pub fn simplify_into(&mut self, mut inst: Inst, row: Value) -> Value {
        for _ in 0..MOST_DEPTH {
            let Some(rewrite) = self.rewrite(&mut inst) else { break };
            self.f.count(rewrite.rule, 1);
            match rewrite.replacement {
                Replacement::Value(value) => return value,
                Replacement::Inst(better) => inst = better,
            }
        }
        let range = self.ranges.of_result(&self.f, &mut inst);
        match range.single() {
            Some(number) => self.constant(inst.ty, number as u64),
            None => self.number_into(inst, range, row),
        }
    }

    /// The last step of `simplify_into`: finds the instruction's leader, or makes it one.
    #[inline(always)]
    pub fn number_into(&mut self, inst: Inst, range: ValueRange, row: Value) -> Value {
        let probe = self.expressions.find(&self.f, &inst);
        if probe.leader.is_some() && (self.is_available(probe.leader) || self.hoist(probe.leader)) {
            if !inst.is_list() && !inst.has(self.f[probe.leader].flags) {
                self.f.inst_mut(probe.leader).intersect_result_claims(&inst);
            }
            self.ranges.widen(probe.leader, range);
            return probe.leader;
        }
        let value = if row.is_some() {
            if self.f[row] != inst {
                self.f.set(row, inst);
            }
            self.ranges.set(row, range);
            row
        } else {
            self.ranges.push(range);
            self.f.insert_before(self.next, inst)
        };
        self.f.mark_numbered(value, self.walk);
        self.expressions.insert(probe, value);
        value
    }

    /// Whether `value` dominates the current block.
    #[inline(always)]
    pub fn is_available(&self, value: Value) -> bool {
        self.cfg.dominates(self.f.block_of(value), self.block)
    }

    /// Moves a leader from a block beside this one to where it serves both, if its operands are there.
    fn hoist(&mut self, leader: Value) -> bool {
        let cfg = self.cfg;
        let home = self.f.block_of(leader);
        let is_near_enough = match self.sharing {
            Sharing::Dominating => false,
            Sharing::Siblings => cfg.dominator(home) == cfg.dominator(self.block),
            Sharing::Anywhere => true,
        };
        if !is_near_enough || !self.f[leader].effects().is_speculatable() {
            return false;
        }
        let mut dominators = cfg.dominators(home).take(MOST_LEVELS_TO_HOIST);
        let Some(common) = dominators.find(|&block| cfg.dominates(block, self.block)) else { return false };
        if !self.f.operands(leader).iter().all(|&operand| cfg.dominates(self.f.block_of(operand), common)) {
            return false;
        }
        self.f.move_before(leader, self.f.terminator(common));
        true
    }

    /// What an operand stands for. A floating value is numbered when it is first met.
    #[inline(always)]
    pub fn leader_of(&mut self, value: Value) -> Value {
        if self.is_leader(value) { value } else { self.find_leader(value) }
    }

    #[inline(always)]
    fn is_leader(&self, value: Value) -> bool {
        !self.f[value].op.is_floating() || self.f.numbered_in(value) == self.walk
    }

    fn find_leader(&mut self, value: Value) -> Value {
        let value = self.f.resolve_and_shorten(value);
        if self.is_leader(value) {
            return value;
        }
        let inst = self.f[value];
        if matches!(inst.op, Op::Const | Op::Global) {
            let probe = self.expressions.find(&self.f, &inst);
            if probe.leader.is_some() {
                self.f.set(value, Inst::new(Op::Forward, inst.ty, [probe.leader]));
                return probe.leader;
            }
            self.expressions.insert(probe, value);
        }
        self.ranges.set(value, ranges::floating_range(&self.f, &inst));
        self.f.mark_numbered(value, self.walk);
        value
    }

    /// The leader of a constant, an address or `undef`.
    pub fn floating(&mut self, inst: Inst) -> Value {
        let probe = self.expressions.find(&self.f, &inst);
        if probe.leader.is_some() {
            return probe.leader;
        }
        self.ranges.push(ranges::floating_range(&self.f, &inst));
        let value = self.f.add(inst, Loc(0));
        self.f.mark_numbered(value, self.walk);
        self.expressions.insert(probe, value);
        value
    }

    #[inline]
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        let inst = Inst::constant(ty, bits);
        let slot = (bits ^ bits >> 6 ^ u64::from(ty == Type::I64) << 5) as usize % RECENT_CONSTANTS;
        if self.f[self.recent_constants[slot]] != inst {
            self.recent_constants[slot] = self.floating(inst);
        }
        self.recent_constants[slot]
    }

    /// Builds an operation whose result has its first operand's type.
    pub fn binary(&mut self, op: Op, left: Value, right: Value) -> Value {
        self.build(Inst::new(op, self.f.ty(left), [left, right]))
    }

    /// As `binary`, with a constant on the right.
    pub fn binary_with(&mut self, op: Op, left: Value, right: u64) -> Value {
        let inst = self.inst_with(op, left, right);
        self.build(inst)
    }

    /// The record of an operation with a constant on the right.
    pub fn inst_with(&mut self, op: Op, left: Value, right: u64) -> Inst {
        let ty = self.f.ty(left);
        Inst::new(op, ty, [left, self.constant(ty.as_int(), right)])
    }

    pub fn cast(&mut self, op: Op, value: Value, to: Type) -> Value {
        self.build(Inst::new(op, to, [value]))
    }

    /// Truncates an integer, or widens it with `extend`.
    pub fn resize(&mut self, extend: Op, value: Value, to: Type) -> Value {
        let from = self.f.ty(value);
        if from == to {
            return value;
        }
        self.cast(if from.bits() > to.bits() { Op::Trunc } else { extend }, value, to)
    }

    /// The range of an integer or a pointer here.
    #[inline(always)]
    pub fn range(&self, value: Value) -> ValueRange {
        self.ranges.of(&self.f, value)
    }

    /// `value`, or the arm that it is if it is a select whose condition is fixed here.
    #[inline]
    pub fn chosen_arm(&self, value: Value) -> Value {
        let Inst { op: Op::Select, args: [condition, if_true, if_false], .. } = self.f[value] else { return value };
        match self.ranges.fixed_value(condition) {
            None => value,
            Some(0) => if_false,
            Some(_) => if_true,
        }
    }
}
