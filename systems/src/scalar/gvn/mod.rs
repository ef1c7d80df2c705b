//! Global value numbering: one sweep in dominator order that folds constants, applies identities, tracks ranges,
//! merges equal expressions and drops the branches that it decides.
//!
//! ```text
//! %a = add i32 %x, 0
//! %b = mul i32 %y, %a          %b = mul i32 %x, %y
//! %c = mul i32 %x, %y    =>    ret i32 0
//! %d = sub i32 %b, %c
//! ret i32 %d
//! ```
//!
//! A value's number is its leader. Each instruction is replaced by an earlier equal one as soon as it is met, so
//! operands are always leaders and equality is a comparison of records. A leader must dominate the use, and keeps
//! only the flags that both instructions had. Convergent and volatile operations never merge.
//!
//! A rule builds what it needs through `Sweep::make`, which simplifies and numbers that too.

mod casts;
mod comparisons;
mod conditions;
mod integers;
mod loads;
mod offsets;
mod others;
mod phis;
mod table;

use fixedbitset::FixedBitSet;
use heddle_components::prelude::*;
use heddle_components::system;

use super::fold;
use crate::analysis::memory_ssa::{Memory, MemoryAnalyses};
use crate::analysis::ranges;
use conditions::Conditions;
use table::Expressions;

pub static ROTATION: Knob = Knob::number("gvn.rotation", 7, 5, 13, "The rotation in each step of the hash");
pub static THREAD_RANGES: Knob =
    Knob::switch("gvn.thread-ranges", true, "Use the ranges of the thread and block registers");
pub static INLINED_RANGES: Knob =
    Knob::switch("gvn.post-inline-ranges", true, "Use those ranges again in a function that calls were inlined into");
pub static BOUNDS_CHECKS: Knob = Knob::switch("gvn.eliminate-bounds-checks", true, "Decide comparisons by ranges");
pub static RANGE_ITERATIONS: Knob =
    Knob::number("gvn.max-range-iterations", 10, 1, 50, "How often to go round a loop for a range before giving it up");
pub static RANGE_PRECISION: Knob =
    Knob::choice("gvn.range-precision", &["precise", "fast"], "Whether branches and assumptions refine ranges");

pub static PASS: Pass = Pass {
    name: "gvn",
    summary: "Fold constants, apply identities and ranges, and merge equal expressions",
    needs: &["cfg"],
    knobs: &[&ROTATION, &THREAD_RANGES, &INLINED_RANGES, &BOUNDS_CHECKS, &RANGE_ITERATIONS, &RANGE_PRECISION],
    wanted: |state, _| !state.is_numbered,
    install: system!(number_values),
    settles: true,
};

pub static SPLIT_OFFSETS: Knob =
    Knob::switch("gvn-memory.split-offsets", true, "Take constants out of addresses, so that accesses share a base");

/// The same sweep, with the rules that need MemorySSA.
pub static MEMORY_PASS: Pass = Pass {
    name: "gvn-memory",
    summary: "As gvn, and split offsets from addresses, mark read-only loads and remove redundant ones",
    needs: &["cfg", "alias", "memory-ssa"],
    knobs: &[&SPLIT_OFFSETS],
    wanted: |state, _| !state.is_numbered || !state.loads_are_numbered,
    install: system!(number_values_and_loads),
    ..Pass::BASE
};

/// The same sweep, for a function that has changed in few places since the last.
pub static TIDY_PASS: Pass = Pass {
    name: "gvn-tidy",
    summary: "As gvn, for the instructions that are new or changed since its last sweep",
    needs: &["cfg"],
    wanted: |state, _| !state.is_numbered,
    install: system!(number_changed_values),
    settles: true,
    ..Pass::BASE
};

/// How deep rules may call on rules, and how often one instruction may be rewritten.
const MOST_DEPTH: u32 = 8;

fn number_values(mut function: Function, mut facts: Write<Facts>, cfg: Single<&Cfg>, mut scratch: Local<Scratch>) {
    Sweep::new(function.open(), facts.open(), &cfg, &mut scratch).run();
}

fn number_changed_values(
    mut function: Function,
    mut facts: Write<Facts>,
    cfg: Single<&Cfg>,
    mut scratch: Local<Scratch>,
) {
    Sweep { skips_seen: true, ..Sweep::new(function.open(), facts.open(), &cfg, &mut scratch) }.run();
}

fn number_values_and_loads(
    mut function: Function,
    mut facts: Write<Facts>,
    cfg: Single<&Cfg>,
    mut memory: MemoryAnalyses,
    mut scratch: Local<Scratch>,
) {
    scratch.earlier.0.clear();
    scratch.exact_in.0.clear();
    scratch.aligned_in.0.clear();
    Sweep { memory: Some(memory.open()), ..Sweep::new(function.open(), facts.open(), &cfg, &mut scratch) }.run();
}

#[derive(Default)]
struct Scratch {
    /// The number of this sweep: see `Link::swept`.
    sweep: u32,
    expressions: Expressions,
    conditions: Conditions,
    /// The blocks that an edge taken so far leads to.
    reached: FixedBitSet,
    /// The phis with an operand that the sweep had yet to reach.
    open_phis: Vec<Value>,
    /// For a pointer, its latest access; for an access, the one before it through the same pointer.
    earlier: Table<Value, (Value, Value)>,
    /// For a sum, a block with an access that would be undefined had it wrapped.
    exact_in: Table<Value, Block>,
    /// For a base, log2 of the alignment that an access has claimed for it, and that access's block.
    aligned_in: Table<Value, (u8, Block)>,
}

struct Sweep<'s> {
    f: Func<'s>,
    facts: Column<'s, Facts>,
    cfg: &'s Cfg,
    scratch: &'s mut Scratch,
    block: Block,
    /// The instruction being simplified. What the rules make goes ahead of it.
    current: Value,
    depth: u32,
    memory: Option<Memory<'s>>,
    /// Whether an address is being rebuilt, so that it should share what any other block has computed.
    hoists: bool,
    /// Whether to pass over what an earlier sweep saw as it is now.
    skips_seen: bool,
    /// Whether the sweep has passed a select with an undefined arm.
    has_undefined_arms: bool,
    replaced: usize,
    constants: usize,
}

/// What a rule turns an instruction into.
enum Rewrite {
    Value(Value),
    Inst(Inst),
}

impl From<Value> for Rewrite {
    fn from(value: Value) -> Self {
        Self::Value(value)
    }
}

impl From<Inst> for Rewrite {
    fn from(inst: Inst) -> Self {
        Self::Inst(inst)
    }
}

/// A rule's answer when it applies.
#[inline(always)]
fn to(rewrite: impl Into<Rewrite>) -> Option<Rewrite> {
    Some(rewrite.into())
}

impl<'s> Sweep<'s> {
    fn new(f: Func<'s>, mut facts: Column<'s, Facts>, cfg: &'s Cfg, scratch: &'s mut Scratch) -> Self {
        if !f.state.has_facts {
            facts.clear();
        }
        facts.grow(f.value_count(), Facts::default());
        f.state.sweeps += 1;
        scratch.sweep = f.state.sweeps;
        scratch.expressions.reset(&f, f.settings().number(&ROTATION) as u32);
        scratch.conditions.reset(&f);
        scratch.reached.clear();
        scratch.reached.grow(f.block_count());
        scratch.reached.insert(Block::ENTRY.index());
        Self {
            f,
            facts,
            cfg,
            scratch,
            block: Block::ENTRY,
            current: Value::NONE,
            depth: 0,
            memory: None,
            hoists: false,
            skips_seen: false,
            has_undefined_arms: false,
            replaced: 0,
            constants: 0,
        }
    }

    fn run(mut self) {
        for &block in &self.cfg.order {
            // In an irreducible graph, the only edge into a block may come from one further on.
            if !self.scratch.reached[block.index()] && !self.cfg.irreducible {
                self.f.clear_block(block);
                self.f.count("gvn.blocks", 1);
                continue;
            }
            self.block = block;
            self.enter_block();
            let mut walk = self.f.walk(block);
            while let Some(value) = walk.next(&self.f) {
                self.current = value;
                self.visit(value);
            }
        }
        self.leave_all_blocks();
        while let Some(phi) = self.scratch.open_phis.pop() {
            self.f.resolve_operands(phi);
        }
        let state = &mut *self.f.state;
        state.loads_are_numbered = self.memory.is_some();
        (state.unsettled, state.is_numbered, state.has_facts) = (false, true, true);
        self.f.count("gvn.replaced", self.replaced);
        self.f.count("gvn.constants", self.constants);
    }

    /// Makes an instruction's operands name their leaders. A floating value is numbered when it is first met.
    #[inline(always)]
    fn number_operands(&mut self, value: Value) {
        let inst = &self.f[value];
        if inst.is_list() {
            for at in inst.operand_span() {
                self.f.state.pool[at] = self.leader_of(self.f.state.pool[at]);
            }
            return;
        }
        let (args, count) = (inst.args, inst.op.operand_count());
        for (at, operand) in args.into_iter().enumerate().take(count.into()) {
            let leader = self.leader_of(operand);
            if leader != operand {
                self.f.inst_mut(value).args[at] = leader;
            }
        }
    }

    #[inline(always)]
    fn leader_of(&mut self, value: Value) -> Value {
        let is_leader = !self.f[value].op.is_floating() || *self.f.swept(value) == self.scratch.sweep;
        if is_leader { value } else { self.find_leader(value) }
    }

    fn find_leader(&mut self, value: Value) -> Value {
        let value = self.f.resolve_and_shorten(value);
        let inst = self.f[value];
        if !inst.op.is_floating() || *self.f.swept(value) == self.scratch.sweep {
            return value;
        }
        if matches!(inst.op, Op::Const | Op::Global) {
            let probe = self.scratch.expressions.find(&self.f, &inst);
            if probe.leader.is_some() {
                self.f.set(value, Inst::new(Op::Forward, inst.ty, [probe.leader]));
                return probe.leader;
            }
            self.scratch.expressions.lead(probe, value);
        }
        self.facts[value] = self.floating_facts(&inst);
        *self.f.swept(value) = self.scratch.sweep;
        value
    }

    #[inline(always)]
    fn visit(&mut self, value: Value) {
        if self.f[value].op == Op::Phi {
            return self.visit_phi(value);
        }
        self.number_operands(value);
        if self.skips_seen && *self.f.swept(value) != 0 && !self.f[value].is_list() {
            return;
        }
        self.substitute_known_operands(value);
        let inst = self.f[value];
        if inst.op.is_terminator() {
            return self.visit_terminator(value);
        }
        if inst.op == Op::Select {
            self.has_undefined_arms |= self.has_undefined_arm(&inst);
        }
        let result = match inst.effects().is_pure() {
            // The rules have nothing new to say of what they saw before, but a comparison may be under new conditions.
            true if *self.f.swept(value) != 0 && !inst.is_list() && inst.op != Op::ICmp => {
                self.number(inst, self.facts[value], value)
            }
            true => self.evaluate(inst, value),
            false => self.visit_effect(inst, value),
        };
        if result != value {
            self.replace(value, result);
        }
    }

    /// `with` is none for an instruction that has no result and no effect.
    #[inline(always)]
    fn replace(&mut self, value: Value, with: Value) {
        self.replaced += 1;
        self.constants += usize::from(self.f[with].op == Op::Const);
        if with.is_none() { self.f.remove(value) } else { self.f.replace(value, with) }
    }

    /// Simplifies and numbers a pure instruction. Where nothing stands for it yet, it goes into `home`, or into a
    /// new value if `home` is none.
    #[inline(always)]
    fn evaluate(&mut self, mut inst: Inst, home: Value) -> Value {
        for _ in 0..MOST_DEPTH {
            match self.simplify(&mut inst) {
                Some(Rewrite::Value(value)) => return value,
                Some(Rewrite::Inst(better)) => inst = better,
                None => break,
            }
        }
        let facts = self.facts_of_result(&mut inst);
        if facts.low == facts.high {
            return self.constant(inst.ty, facts.low as u64);
        }
        self.number(inst, facts, home)
    }

    #[inline(always)]
    fn number(&mut self, inst: Inst, facts: Facts, home: Value) -> Value {
        let probe = self.scratch.expressions.find(&self.f, &inst);
        if probe.leader.is_some() && (self.is_available(probe.leader) || self.hoist_leader(probe.leader)) {
            self.merge_into(probe.leader, &inst, facts);
            return probe.leader;
        }
        let value = if home.is_some() {
            if self.f[home] != inst {
                self.f.set(home, inst);
            }
            self.facts[home] = facts;
            home
        } else {
            self.facts.push(facts);
            self.f.insert_before(self.current, inst)
        };
        *self.f.swept(value) = self.scratch.sweep;
        self.scratch.expressions.lead(probe, value);
        value
    }

    #[inline(always)]
    fn is_available(&self, value: Value) -> bool {
        self.cfg.dominates(self.f.block_of(value), self.block)
    }

    /// The leader now serves uses that made fewer promises, so its facts must do without those too.
    #[inline]
    fn merge_into(&mut self, leader: Value, inst: &Inst, facts: Facts) {
        if !inst.is_list() && !inst.has(self.f[leader].flags) {
            self.f.inst_mut(leader).intersect_result_claims(inst);
        }
        self.widen_facts(leader, facts);
    }

    /// Makes the facts of `leader` take in those of a value that it now stands for.
    #[inline]
    fn widen_facts(&mut self, leader: Value, facts: Facts) {
        if !self.scratch.conditions.is_refined(leader) {
            self.facts[leader] = self.facts[leader].either(facts);
        } else {
            self.scratch.conditions.weaken(leader, facts);
        }
    }

    #[inline(always)]
    fn simplify(&mut self, inst: &mut Inst) -> Option<Rewrite> {
        if inst.is_list() {
            return self.simplify_list(inst);
        }
        let count = inst.op.operand_count() as usize;
        let [first, second, third] = inst.args;
        let is_known = |value: Value| matches!(self.f[value].op, Op::Const | Op::Undef);
        if count > 0 && is_known(first) {
            if inst.op != Op::Select && (count < 2 || is_known(second)) && (count < 3 || is_known(third)) {
                if let Some(folded) = self.fold(inst) {
                    return to(folded);
                }
            } else if inst.op.effects().contains(Effects::COMMUTES) && !is_known(second) {
                inst.args.swap(0, 1);
            }
        } else if inst.op.effects().contains(Effects::COMMUTES) && first > second && !is_known(second) {
            inst.args.swap(0, 1);
        }
        if self.depth >= MOST_DEPTH {
            return None;
        }
        match inst.op {
            op if op.is_int_arithmetic() => self.simplify_integer(inst),
            op if op.is_cast() => self.simplify_cast(inst),
            Op::ICmp => self.simplify_comparison(inst),
            Op::Select => self.simplify_select(inst),
            _ => self.simplify_other(inst),
        }
    }

    /// An undefined operand counts as 0.
    fn fold(&mut self, inst: &Inst) -> Option<Value> {
        let operand = self.f[inst.args[0]];
        if operand.op == Op::Undef
            && matches!(inst.op, Op::Trunc | Op::Bitcast | Op::IntToPtr | Op::ExtractLane | Op::Part)
        {
            return Some(self.undefined(inst.ty));
        }
        let bits = inst.args.map(|value| self.f.constant(value).unwrap_or(0));
        let result = fold::instruction(inst, operand.ty, bits, self.f.flushes_subnormals())?;
        Some(self.constant(inst.ty, result))
    }

    /// The value of a new pure instruction.
    fn make(&mut self, inst: Inst) -> Value {
        self.depth += 1;
        let value = self.evaluate(inst, Value::NONE);
        self.depth -= 1;
        value
    }

    fn binary(&mut self, op: Op, left: Value, right: Value) -> Value {
        self.make(Inst::new(op, self.f.ty(left), [left, right]))
    }

    /// An instruction with a constant on the right.
    fn with(&mut self, op: Op, left: Value, right: u64) -> Inst {
        let ty = self.f.ty(left);
        Inst::new(op, ty, [left, self.constant(ty.as_int(), right)])
    }

    fn make_with(&mut self, op: Op, left: Value, right: u64) -> Value {
        let inst = self.with(op, left, right);
        self.make(inst)
    }

    /// Truncates an integer, or widens it with `extend`.
    fn resize(&mut self, extend: Op, value: Value, to: Type) -> Value {
        match self.f.ty(value) {
            from if from == to => value,
            from => self.make(Inst::new(if from.bits() > to.bits() { Op::Trunc } else { extend }, to, [value])),
        }
    }

    fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.floating(Inst::constant(ty, bits))
    }

    fn undefined(&mut self, ty: Type) -> Value {
        self.floating(Inst::undef(ty))
    }

    fn floating(&mut self, inst: Inst) -> Value {
        let probe = self.scratch.expressions.find(&self.f, &inst);
        if probe.leader.is_some() {
            return probe.leader;
        }
        self.facts.push(self.floating_facts(&inst));
        let value = self.f.add(inst, Loc(0));
        *self.f.swept(value) = self.scratch.sweep;
        self.scratch.expressions.lead(probe, value);
        value
    }

    /// The operand and the constant of `value`, if it is `op` with a constant on the right.
    #[inline(always)]
    fn as_with(&self, value: Value, op: Op) -> Option<(Value, u64)> {
        let inst = &self.f[value];
        if inst.op == op { Some((inst.args[0], self.f.constant(inst.args[1])?)) } else { None }
    }

    /// The operand of `value`, if it is the unary `op`.
    #[inline(always)]
    fn as_unary(&self, value: Value, op: Op) -> Option<Value> {
        (self.f[value].op == op).then(|| self.f[value].args[0])
    }

    /// Of an integer or a pointer.
    #[inline(always)]
    fn known(&self, value: Value) -> Facts {
        let facts = self.facts[value];
        let is_unbounded = facts.low == i64::MIN && facts.high == i64::MAX;
        if is_unbounded { Facts { zeros: facts.zeros, ..Facts::any(self.f.ty(value)) } } else { facts }
    }

    fn uses_thread_ranges(&self) -> bool {
        self.f.settings().is_on(&THREAD_RANGES)
            && (!self.f.state.has_inlined || self.f.settings().is_on(&INLINED_RANGES))
    }

    fn floating_facts(&self, inst: &Inst) -> Facts {
        let align = match inst.op {
            Op::Const if inst.ty.is_int() => return Facts::exactly(inst.ty, inst.bits()),
            Op::Param if inst.ty.is_int() => return self.f.argument_facts(inst.imm).range,
            Op::Alloca => inst.aux,
            Op::Param if inst.ty.is_ptr() => self.f.state.info.params[inst.imm as usize].align,
            Op::Global if self.f.program.symbols[inst.symbol()].kind == SymbolKind::Variable => {
                self.f.program.variable(inst.symbol()).map_or(0, |info| info.align)
            }
            _ => 0,
        };
        aligned(align.into())
    }

    #[inline(always)]
    fn facts_of_result(&self, inst: &mut Inst) -> Facts {
        let [first, second, third] = inst.args;
        match inst.op {
            op if op.is_int_arithmetic() => {
                let right = if second.is_some() { self.known(second) } else { Facts::any(inst.ty) };
                if inst.op == Op::Add && (right.low, right.high) == (1, 1) && self.scratch.conditions.is_bounded(first)
                {
                    inst.flags |= Flags::NUW;
                }
                ranges::arithmetic(inst, self.known(first), right)
            }
            Op::Trunc | Op::ZExt | Op::SExt => ranges::cast(inst, self.f.ty(first), self.known(first)),
            Op::PtrAdd => aligned(self.facts[first].trailing_zeros().min(self.facts[second].trailing_zeros())),
            // The windows of the address spaces start on far coarser boundaries than any access needs.
            Op::SpaceCast | Op::PtrToInt | Op::IntToPtr => aligned(self.facts[first].trailing_zeros().min(8)),
            Op::Select if inst.ty.is_int() => self.known(second).either(self.known(third)),
            Op::Select => self.facts[second].either(self.facts[third]),
            Op::Sreg if self.uses_thread_ranges() || inst.sreg() == Sreg::WarpSize => {
                let (low, high) = ranges::special_register(inst.sreg(), &self.f.state.info.bounds);
                let high = inst.bound().map_or(high, |bound| high.min(bound - 1).max(low));
                Facts::between_unsigned(inst.ty, low.into(), high.into()).with_zeros(inst.ty, 0)
            }
            _ => Facts::default(),
        }
    }

    fn visit_terminator(&mut self, value: Value) {
        let Inst { op, args: [condition, if_true, if_false], .. } = self.f[value];
        if matches!(op, Op::CondBr | Op::Switch) {
            let tested = self.f.operands(value)[0];
            if matches!(self.f[tested].op, Op::Const | Op::Undef) {
                let target = fold::branch_target(&self.f, value, self.f[tested].bits());
                self.f.set(value, Inst::br(target));
                self.f.count("gvn.branches", 1);
            } else if op == Op::CondBr
                && let Some((plain, 1)) = self.as_with(condition, Op::Xor)
            {
                self.f.inst_mut(value).args = [plain, if_false, if_true];
            }
        }
        self.f.blocks_of(value).iter().for_each(|next| self.scratch.reached.insert(next.index()));
        self.scratch.conditions.note_exit(self.block, self.f.blocks_of(value));
    }
}

#[inline(always)]
fn aligned(zeros: u32) -> Facts {
    Facts { zeros: ranges::low_bits(zeros.min(12)), ..Facts::default() }
}
