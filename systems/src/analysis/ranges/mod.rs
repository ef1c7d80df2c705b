//! Range propagation: gives each integer a signed range and known zero bits, and each pointer its alignment.
//!
//! One walk in dominator order does it, with a [`RangeTracker`]. Ranges start at constants, special registers and
//! `!range`, flow through instructions by the rules in `transfer`, are refined under branches and assumptions by
//! `conditions`, and go round loops in `phis`. What is left in the `ValueRange` column holds of each value wherever it
//! is used, unless it is poison.
//!
//! `gvn` drives the same tracker in its own walk, so this system has work only where `gvn` has not run.

mod conditions;
mod phis;
pub mod transfer;

use heddle_components::prelude::*;
use heddle_components::system;

pub use conditions::Conditions;

pub static THREAD_RANGES: PassOption =
    PassOption::switch("gvn.thread-ranges", true, "Use the ranges of the thread and block registers");
pub static INLINED_RANGES: PassOption = PassOption::switch(
    "gvn.post-inline-ranges",
    true,
    "Use those ranges again in a function that calls were inlined into",
);
pub static MAX_ITERATIONS: PassOption = PassOption::number(
    "gvn.max-range-iterations",
    10,
    1,
    50,
    "How often to go round a loop for a range before giving it up",
);
pub static PRECISION: PassOption =
    PassOption::choice("gvn.range-precision", &["precise", "fast"], "Whether branches and assumptions refine ranges");

pub static PASS: Pass = Pass {
    name: "ranges",
    summary: "Find the range and the known bits of each value",
    needs: &[Analysis::Cfg],
    keeps: Analysis::ALL,
    wanted: |state, _| !state.has_ranges,
    install: system!(propagate_ranges),
    ..Pass::BASE
};

fn propagate_ranges(
    mut function: Function,
    mut column: Write<ValueRange>,
    cfg: Single<&Cfg>,
    mut conditions: Local<Conditions>,
) {
    let f = &mut function.open();
    let mut ranges = RangeTracker::start(f, column.open(), &mut conditions);
    for value in f.all_values().filter(|&value| f[value].op.is_floating()) {
        ranges.set(value, floating_range(f, &f[value]));
    }
    for &block in &cfg.order {
        ranges.enter_block(f, &cfg, block);
        for value in f.values_of(block) {
            let mut inst = f[value];
            match inst.op {
                Op::Assume => ranges.assume(f, inst.args[0], true),
                Op::Phi if inst.ty.is_int() || inst.ty.is_ptr() => ranges.set(value, ranges.of_phi(f, &cfg, value)),
                Op::Load => ranges.set(value, loaded_range(&inst)),
                _ => ranges.set(value, ranges.of_result(f, &mut inst)),
            }
        }
    }
    ranges.finish(f);
}

/// The column of ranges during a walk in dominator order. While the walk is under a condition, the column holds what
/// that says too.
pub struct RangeTracker<'r> {
    column: Column<'r, ValueRange>,
    conditions: &'r mut Conditions,
    /// The block that the walk is in.
    block: Block,
}

impl<'r> RangeTracker<'r> {
    /// Keeps the ranges of an earlier walk over this function.
    pub fn start(f: &Func, mut column: Column<'r, ValueRange>, conditions: &'r mut Conditions) -> Self {
        if !f.state.has_ranges {
            column.clear();
        }
        column.grow(f.value_count(), ValueRange::default());
        conditions.reset(f);
        Self { column, conditions, block: Block::ENTRY }
    }

    pub fn finish(&mut self, f: &mut Func) {
        self.leave_all_blocks(f);
        f.state.has_ranges = true;
    }

    /// The row of a value as it stands, which is `ValueRange::default` where nothing is known.
    #[inline(always)]
    pub fn row(&self, value: Value) -> ValueRange {
        self.column[value]
    }

    /// The range of an integer or a pointer here, within the bounds of its type.
    #[inline(always)]
    pub fn of(&self, f: &Func, value: Value) -> ValueRange {
        let range = self.column[value];
        let is_unbounded = range.low == i64::MIN && range.high == i64::MAX;
        if is_unbounded { ValueRange { zeros: range.zeros, ..ValueRange::full(f.ty(value)) } } else { range }
    }

    #[inline(always)]
    pub fn set(&mut self, value: Value, range: ValueRange) {
        self.column[value] = range;
    }

    /// Adds the row of the next new value.
    #[inline(always)]
    pub fn push(&mut self, range: ValueRange) {
        self.column.push(range);
    }

    /// Makes the range of `value` take in that of another value, which it now stands for.
    #[inline]
    pub fn widen(&mut self, value: Value, range: ValueRange) {
        if self.conditions.is_refined(value) {
            self.conditions.widen_unrefined(value, range);
        } else {
            self.column[value] = self.column[value].union(range);
        }
    }

    /// The range of what an instruction computes here. Adds the flags that its operands' ranges prove.
    #[inline(always)]
    pub fn of_result(&self, f: &Func, inst: &mut Inst) -> ValueRange {
        let [first, second, third] = inst.args;
        match inst.op {
            op if op.is_int_arithmetic() => {
                let right = if second.is_some() { self.of(f, second) } else { ValueRange::full(inst.ty) };
                let is_increment = inst.op == Op::Add && right.low == 1 && right.high == 1;
                if is_increment && self.conditions.is_below_another(first) {
                    inst.flags |= Flags::NUW;
                }
                transfer::arithmetic(inst, self.of(f, first), right)
            }
            Op::Trunc | Op::ZExt | Op::SExt => transfer::cast(inst, f.ty(first), self.of(f, first)),
            Op::PtrAdd => aligned(self.row(first).trailing_zeros().min(self.row(second).trailing_zeros())),
            // The windows of the address spaces start on far coarser boundaries than any access needs.
            Op::SpaceCast | Op::PtrToInt | Op::IntToPtr => aligned(self.row(first).trailing_zeros().min(8)),
            Op::Select if inst.ty.is_int() => self.of(f, second).union(self.of(f, third)),
            Op::Select => self.row(second).union(self.row(third)),
            Op::Sreg if uses_thread_ranges(f) || inst.sreg() == Sreg::WarpSize => {
                let (low, mut high) = transfer::special_register(inst.sreg(), &f.state.info.bounds);
                if let Some(bound) = inst.bound() {
                    high = high.min(bound - 1).max(low);
                }
                ValueRange::between_unsigned(inst.ty, low.into(), high.into()).with_zeros(inst.ty, 0)
            }
            _ => ValueRange::default(),
        }
    }
}

fn uses_thread_ranges(f: &Func) -> bool {
    f.settings().is_on(&THREAD_RANGES) && (!f.state.has_inlined || f.settings().is_on(&INLINED_RANGES))
}

/// The range of a constant, a parameter or the address of an object.
pub fn floating_range(f: &Func, inst: &Inst) -> ValueRange {
    let align = match inst.op {
        Op::Const if inst.ty.is_int() => return ValueRange::constant(inst.ty, inst.bits()),
        Op::Param if inst.ty.is_int() => return f.known_argument(inst.imm).range,
        Op::Alloca => inst.aux,
        Op::Param if inst.ty.is_ptr() => f.state.info.params[inst.imm as usize].align,
        Op::Global if f.program.symbols[inst.symbol()].kind == SymbolKind::Variable => {
            f.program.variable(inst.symbol()).map_or(0, |info| info.align)
        }
        _ => 0,
    };
    aligned(align.into())
}

/// What a load's `!range` says.
#[inline]
pub fn loaded_range(load: &Inst) -> ValueRange {
    match load.bound() {
        Some(bound) if load.ty.is_int() && load.ty.fits_register() && u64::from(bound) <= load.ty.mask() => {
            ValueRange::between_unsigned(load.ty, 0, u64::from(bound) - 1).with_zeros(load.ty, 0)
        }
        _ => ValueRange::default(),
    }
}

#[inline(always)]
fn aligned(log2: u32) -> ValueRange {
    ValueRange { zeros: transfer::low_bits(log2.min(12)), ..ValueRange::default() }
}
