//! Global value numbering: one walk in dominator order that puts each instruction through the [`Simplifier`], and drops
//! the branches that this decides.
//!
//! ```text
//! %a = add i32 %x, 0
//! %b = mul i32 %y, %a
//! %c = mul i32 %x, %y    =>    ret i32 0
//! %d = sub i32 %b, %c
//! ret i32 %d
//! ```
//!
//! The simplifier takes the pure instructions. This pass adds what needs the whole flow graph: `phis`, `effects` for
//! the instructions that touch memory, with MemorySSA also `loads` and `addresses`, and in `gvn-stack`, `stack`.
//! Convergent and volatile
//! operations never merge.

mod addresses;
mod effects;
mod loads;
mod phis;
mod stack;

use fixedbitset::FixedBitSet;
use heddle_components::prelude::*;
use heddle_components::system;

use crate::analysis::alias::Objects;
use crate::analysis::memory_ssa::{Memory, MemoryAnalyses};
use crate::analysis::ranges;
use crate::simplify::{self, Sharing, Simplifier, fold};
use stack::Stack;

pub static SPLIT_OFFSETS: PassOption = PassOption::switch(
    "gvn-memory.split-offsets",
    true,
    "Take constants out of addresses, so that accesses share a base",
);

pub static PASS: Pass = Pass {
    name: "gvn",
    summary: "Fold constants, apply identities and ranges, and merge equal expressions",
    options: &[
        &simplify::ROTATION,
        &ranges::THREAD_RANGES,
        &ranges::INLINED_RANGES,
        &simplify::BOUNDS_CHECKS,
        &ranges::MAX_ITERATIONS,
        &ranges::PRECISION,
    ],
    needs: &[Analysis::Cfg],
    breaks: &[Form::LoopsSimplified],
    wanted: |state, _| !state.is_numbered,
    install: system!(number_values),
    resolves_replacements: true,
    ..Pass::BASE
};

/// The same walk, with the rules that need MemorySSA. After its first run on a function, it passes over the pure
/// instructions that have not changed.
pub static MEMORY_PASS: Pass = Pass {
    name: "gvn-memory",
    summary: "As gvn, and split offsets from addresses, mark read-only loads and remove redundant ones",
    options: &[&SPLIT_OFFSETS],
    needs: &[Analysis::Cfg, Analysis::Alias, Analysis::MemorySsa],
    breaks: &[Form::LoopsSimplified],
    wanted: |state, _| !state.is_numbered || !state.loads_are_numbered,
    install: system!(number_values_and_loads),
    ..Pass::BASE
};

/// The same walk, with the constants in stack objects.
pub static STACK_PASS: Pass = Pass {
    name: "gvn-stack",
    summary: "As gvn, and follow the constants in stack objects, so that sroa finds constant indices",
    needs: &[Analysis::Cfg, Analysis::Loops, Analysis::Alias],
    breaks: &[Form::LoopsSimplified],
    wanted: |state, _| state.ops.has(Op::Alloca),
    install: system!(number_values_and_stack_loads),
    ..Pass::BASE
};

/// The same walk, for a function that has changed in few places since the last.
pub static TIDY_PASS: Pass = Pass {
    name: "gvn-tidy",
    summary: "As gvn, for the instructions that are new or changed since its last sweep",
    options: &[],
    install: system!(number_changed_values),
    ..PASS
};

/// How many of a phi's entries are searched for that of one block.
const MOST_ENTRIES: usize = 4;

fn number_values(
    mut function: Function,
    mut ranges: Write<ValueRange>,
    cfg: Single<&Cfg>,
    mut buffers: Local<Buffers>,
) {
    Gvn::new(function.open(), ranges.open(), &cfg, &mut buffers).run();
}

fn number_changed_values(
    mut function: Function,
    mut ranges: Write<ValueRange>,
    cfg: Single<&Cfg>,
    mut buffers: Local<Buffers>,
) {
    let mut gvn = Gvn::new(function.open(), ranges.open(), &cfg, &mut buffers);
    gvn.skips_unchanged = true;
    gvn.run();
}

fn number_values_and_loads(
    mut function: Function,
    mut ranges: Write<ValueRange>,
    cfg: Single<&Cfg>,
    mut memory: MemoryAnalyses,
    mut buffers: Local<Buffers>,
) {
    buffers.tables.accesses.clear();
    buffers.tables.addresses.clear();
    let mut gvn = Gvn::new(function.open(), ranges.open(), &cfg, &mut buffers);
    gvn.memory = Some(memory.open());
    gvn.b.sharing = Sharing::Siblings;
    gvn.skips_unchanged = std::mem::replace(&mut gvn.b.f.state.had_memory_sweep, true);
    gvn.run();
}

fn number_values_and_stack_loads(
    mut function: Function,
    mut ranges: Write<ValueRange>,
    loops: Read<Loop>,
    entity: Single<(&Cfg, &LoopNest)>,
    objects: Res<Objects>,
    mut buffers: Local<Buffers>,
    mut contents: Local<stack::Contents>,
) {
    let f = function.open();
    let (cfg, nest) = *entity;
    contents.reset(&f);
    let mut gvn = Gvn::new(f, ranges.open(), cfg, &mut buffers);
    if !cfg.irreducible {
        gvn.stack = Some(Stack { contents: &mut contents, objects: &objects, cfg, nest, loops: loops.open() });
    }
    gvn.run();
}

#[derive(Default)]
struct Buffers {
    simplifier: simplify::Buffers,
    tables: Tables,
}

#[derive(Default)]
struct Tables {
    /// The blocks that an edge taken so far leads to.
    reached: FixedBitSet,
    /// The conditions of the selects that the walk has passed.
    select_conditions: FixedBitSet,
    edges_taken: Table<Block, EdgesTaken>,
    /// The phis with an operand that the walk had yet to reach.
    open_phis: Vec<Value>,
    accesses: loads::AccessLists,
    addresses: addresses::Evidence,
}

/// Which of a block's edges are left once the walk has passed it.
#[derive(Clone, Copy, PartialEq)]
enum EdgesTaken {
    None,
    Only(Block),
    All,
}

impl Tables {
    /// The block that leads only to this one, if no other does.
    fn follows(&self, cfg: &Cfg, block: Block) -> Option<Block> {
        let may_lead_here = |&&from: &&Block| cfg.is_retreating(from, block) || self.takes_edge(from, block);
        let mut predecessors = cfg.predecessors(block).iter().filter(may_lead_here);
        let &only = predecessors.next()?;
        (predecessors.next().is_none() && self.edges_taken[only] == EdgesTaken::Only(block)).then_some(only)
    }

    fn takes_edge(&self, from: Block, to: Block) -> bool {
        self.edges_taken[from] == EdgesTaken::All || self.edges_taken[from] == EdgesTaken::Only(to)
    }
}

struct Gvn<'s> {
    /// It builds ahead of the instruction that is being visited.
    b: Simplifier<'s>,
    tables: &'s mut Tables,
    memory: Option<Memory<'s>>,
    stack: Option<Stack<'s>>,
    /// Whether to pass over what an earlier walk saw as it is now.
    skips_unchanged: bool,
    /// The outermost block around this one in which the condition of an earlier select is fixed, if any.
    decides_selects: Block,
    /// The first instruction of this block that is no phi, once a phi has needed it.
    after_phis: Value,
    replaced: usize,
    replaced_by_constants: usize,
}

impl<'s> Gvn<'s> {
    fn new(f: Func<'s>, ranges: Column<'s, ValueRange>, cfg: &'s Cfg, buffers: &'s mut Buffers) -> Self {
        let tables = &mut buffers.tables;
        tables.edges_taken.reset(f.block_count(), EdgesTaken::None);
        tables.select_conditions.reset(f.value_count());
        tables.reached.clear();
        tables.reached.grow(f.block_count());
        tables.reached.insert(Block::ENTRY.index());
        Self {
            b: Simplifier::start(f, ranges, cfg, &mut buffers.simplifier),
            tables,
            memory: None,
            stack: None,
            skips_unchanged: false,
            decides_selects: Block::NONE,
            after_phis: Value::NONE,

            replaced: 0,
            replaced_by_constants: 0,
        }
    }

    fn run(mut self) {
        let cfg = self.b.cfg;
        for &block in &cfg.order {
            // In an irreducible graph, the only edge into a block may come from one further on.
            if !self.tables.reached[block.index()] && !cfg.irreducible {
                if let Some(memory) = &mut self.memory {
                    memory.map.blocks[block].is_dead = true;
                }
                self.b.f.clear_block(block);
                self.b.f.count("gvn.blocks", 1);
                continue;
            }
            self.b.enter_block(block);
            self.after_phis = Value::NONE;
            self.note_fixed_conditions();
            if let Some(stack) = &mut self.stack {
                stack.enter_block(&self.b.f, block, self.tables.follows(cfg, block));
            }
            let mut walk = self.b.f.walk(block);
            while let Some(value) = walk.next(&self.b.f) {
                self.b.next = value;
                self.visit(value);
            }
        }
        let f = &mut self.b.f;
        self.b.ranges.finish(f);
        while let Some(phi) = self.tables.open_phis.pop() {
            f.resolve_operands(phi);
        }
        f.state.loads_are_numbered = self.memory.is_some();
        f.state.has_replacements = false;
        f.state.is_numbered = true;
        f.count("gvn.replaced", self.replaced);
        f.count("gvn.constants", self.replaced_by_constants);
    }

    #[inline(always)]
    fn visit(&mut self, value: Value) {
        let op = self.b.f[value].op;
        if op == Op::Phi {
            return self.visit_phi(value);
        }
        self.number_operands(value);
        if op == Op::Select {
            self.tables.select_conditions.grow_and_insert(self.b.f[value].args[0].index());
        }
        if self.skips_unchanged && self.is_unchanged(value) {
            return;
        }
        self.substitute_fixed_operands(value);
        let inst = self.b.f[value];
        if inst.op.is_terminator() {
            return self.visit_terminator(value);
        }

        let result = if !inst.effects().is_pure() {
            let result = self.visit_effect(inst, value);
            if let Some(stack) = &mut self.stack
                && inst.effects().contains(Effects::WRITES)
            {
                stack.write(&self.b.f, value);
            }
            result
        } else if self.is_unchanged(value) && inst.op != Op::ICmp {
            // The rules have nothing new to say of what they saw before, but a comparison may be under new conditions.
            self.b.number_into(inst, self.b.ranges.row(value), value)
        } else {
            self.b.simplify_into(inst, value)
        };
        if result != value {
            self.replace(value, result);
        }
    }

    /// Whether an earlier walk saw the instruction as it is now. Edits to a list of operands are not tracked.
    #[inline(always)]
    fn is_unchanged(&self, value: Value) -> bool {
        self.b.f.numbered_in(value) != 0 && !self.b.f[value].is_list()
    }

    /// `with` is none for an instruction that has no result and no effect.
    #[inline(always)]
    fn replace(&mut self, value: Value, with: Value) {
        self.replaced += 1;
        self.replaced_by_constants += usize::from(self.b.f[with].op == Op::Const);
        if with.is_none() { self.b.f.remove(value) } else { self.b.f.replace(value, with) }
    }

    /// Makes an instruction's operands name their leaders.
    #[inline(always)]
    fn number_operands(&mut self, value: Value) {
        let b = &mut self.b;
        let inst = b.f[value];
        if inst.is_list() {
            for at in inst.operand_span() {
                b.f.state.pool[at] = b.leader_of(b.f.state.pool[at]);
            }
            return;
        }
        let mut has_changed = false;
        let numbered = inst.with_operands(
            #[inline(always)]
            |operand| {
                let leader = b.leader_of(operand);
                has_changed |= leader != operand;
                leader
            },
        );
        if has_changed {
            b.f.inst_mut(value).args = numbered.args;
        }
    }

    /// Puts constants in place of the operands that a condition has fixed.
    #[inline(always)]
    fn substitute_fixed_operands(&mut self, value: Value) {
        if self.decides_selects != Block::NONE {
            self.substitute_chosen_arms(value);
        }
        let b = &mut self.b;
        let may_take_boolean =
            || matches!(b.f[value].op, Op::Select | Op::CondBr | Op::ZExt | Op::SExt) || b.f.ty(value) == Type::I1;
        let mut has_fixed = false;
        if b.ranges.has_fixed_integers() || b.ranges.has_fixed_booleans() && may_take_boolean() {
            b.f.for_each_operand(value, |operand| has_fixed |= b.ranges.fixed_value(operand).is_some());
        }
        if has_fixed {
            for index in 0..b.f.operands(value).len() {
                let operand = b.f.operands(value)[index];
                if let Some(number) = b.ranges.fixed_value(operand) {
                    b.f.operands_mut(value)[index] = b.constant(b.f.ty(operand), number as u64);
                }
            }
        }
    }

    /// Brings `decides_selects` up to date with what the current block has learnt.
    #[inline]
    fn note_fixed_conditions(&mut self) {
        if self.decides_selects == Block::NONE || !self.b.cfg.dominates(self.decides_selects, self.b.block) {
            let mut refined = self.b.ranges.refined_in_block();
            let decides = refined.any(|value| self.tables.select_conditions.contains(value.index()));
            self.decides_selects = if decides { self.b.block } else { Block::NONE };
        }
    }

    /// Looks through the selects whose condition is fixed here.
    #[inline]
    fn substitute_chosen_arms(&mut self, value: Value) {
        let b = &mut self.b;
        for index in 0..b.f.operands(value).len() {
            let operand = b.f.operands(value)[index];
            let arm = b.chosen_arm(operand);
            if arm != operand {
                b.f.operands_mut(value)[index] = arm;
            }
        }
    }

    /// The same, for what the current block gives to the phis of `next`. On that edge, `tested` is `holds`.
    fn substitute_arms_on_edge(&mut self, next: Block, tested: Value, holds: bool) {
        let b = &mut self.b;
        let mut walk = b.f.walk(next);
        while let Some(phi) = walk.next_phi(&b.f) {
            let Some(entry) = b.f.blocks_of(phi).iter().take(MOST_ENTRIES).position(|&from| from == b.block) else {
                return;
            };
            let operand = b.f.resolve(b.f.operands(phi)[entry]);
            let arm =
                match b.f[operand] {
                    Inst { op: Op::Select, args: [condition, if_true, if_false], .. } if condition == tested => {
                        if holds { if_true } else { if_false }
                    }
                    _ => b.chosen_arm(operand),
                };
            if arm != operand {
                b.f.operands_mut(phi)[entry] = arm;
            }
        }
    }

    fn visit_terminator(&mut self, value: Value) {
        let f = &mut self.b.f;
        let Inst { op, args: [condition, if_true, if_false], .. } = f[value];
        if matches!(op, Op::CondBr | Op::Switch) {
            let tested = f[f.operands(value)[0]];
            if matches!(tested.op, Op::Const | Op::Undef) {
                f.set(value, Inst::br(fold::branch_target(f, value, tested.bits())));
                f.count("gvn.branches", 1);
            } else if op == Op::CondBr
                && let Some((negated, 1)) = f.as_binary_with(condition, Op::Xor)
            {
                f.inst_mut(value).args = [negated, if_false, if_true];
            }
        }
        if let Some(branch) = f.conditional_branch(self.b.block) {
            let decides = self.tables.select_conditions.contains(branch.condition.index());
            if (decides || self.decides_selects != Block::NONE) && branch.if_true != branch.if_false {
                self.substitute_arms_on_edge(branch.if_true, branch.condition, true);
                self.substitute_arms_on_edge(branch.if_false, branch.condition, false);
            }
        } else if let Some(next) = f.jump_target(self.b.block).filter(|_| self.decides_selects != Block::NONE) {
            self.substitute_arms_on_edge(next, Value::NONE, true);
        }
        let targets = self.b.f.blocks_of(value);
        self.tables.reached.extend(targets.iter().map(|next| next.index()));
        self.tables.edges_taken[self.b.block] =
            if let &[only] = targets { EdgesTaken::Only(only) } else { EdgesTaken::All };
    }
}
