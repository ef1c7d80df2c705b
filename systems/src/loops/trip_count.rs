//! How often a loop runs, as a number: found by running the instructions behind its exit test, trip by trip.
//!
//! They run on ranges, so that a start such as `threadIdx.x` can still give an exact count. A pointer is taken as its
//! offset from one base.

use heddle_components::prelude::*;
use smallvec::SmallVec;

use super::ExitTest;
use crate::analysis::ranges::transfer::{self, Interval};
use crate::simplify::fold;

/// The most values that an exit test may depend on.
const MOST_SLOTS: usize = 24;
/// The test may stay undecided in one in so many of the most trips asked about.
const UNDECIDED_SHARE: usize = 16;
const MOST_UNDECIDED: usize = 256;
/// The largest offset from a base. With it, no sum wraps in 32 bits.
const MOST_OFFSET: i64 = 1 << 29;
/// The address that stands for a base pointer: far from zero, so that offsets either side compare as addresses do.
const BASE_ADDRESS: i64 = 1 << 30;

/// An exit test that is known to end its loop.
pub struct TripCount {
    pub exiting: Block,
    pub stay: Block,
    pub leave: Block,
    /// In how many iterations, from the first on, the test is known to pass.
    pub passes: usize,
    /// The test fails in this iteration at the latest, counted from 0.
    pub last: usize,
}

impl TripCount {
    /// By the test in `exiting`, which must run in every iteration, if the trips are at most `most`.
    pub fn of(
        f: &Func,
        ranges: Rows<ValueRange>,
        nest: &LoopNest,
        the_loop: &Loop,
        exiting: Block,
        most: usize,
    ) -> Option<Self> {
        let test = ExitTest::of(f, nest, the_loop, exiting)?;
        let attempt = |integers| {
            let interpreter = Interpreter {
                f,
                ranges,
                nest,
                the_loop,
                slots: SmallVec::new(),
                steps: SmallVec::new(),
                phis: SmallVec::new(),
                base: Value::NONE,
                integers,
            };
            interpreter.run(exiting, &test, most)
        };
        let condition = &f[test.condition];
        if condition.op == Op::ICmp {
            let no_wrap = if condition.cond().is_signed() { Flags::NSW } else { Flags::NUW };
            if let Some(count) = attempt(Integers::Relative { no_wrap }) {
                return Some(count);
            }
        }
        attempt(Integers::Absolute)
    }

    pub fn is_exact(&self) -> bool {
        self.passes == self.last
    }
}

/// How integers from outside the loop are taken.
#[derive(Clone, Copy, PartialEq)]
enum Integers {
    /// By their ranges.
    Absolute,
    /// As offsets from one base, as in `for (i = start; i < start + 4; ++i)`. Each sum must have this flag.
    Relative { no_wrap: Flags },
}

/// A value, with its range in the current iteration.
struct Slot {
    value: Value,
    range: ValueRange,
}

/// An instruction to run in each iteration, by the indices of its slots.
struct Step {
    result: usize,
    operands: [usize; 3],
}

/// What a header phi takes from the latch, by the indices of their slots.
struct Update {
    phi: usize,
    next: usize,
}

struct Interpreter<'s, 'a> {
    f: &'s Func<'a>,
    ranges: Rows<'s, ValueRange>,
    nest: &'s LoopNest,
    the_loop: &'s Loop,
    slots: SmallVec<[Slot; MOST_SLOTS]>,
    /// Operands first.
    steps: SmallVec<[Step; MOST_SLOTS]>,
    /// The slots of header phis.
    phis: SmallVec<[usize; 4]>,
    base: Value,
    integers: Integers,
}

impl Interpreter<'_, '_> {
    fn run(mut self, exiting: Block, test: &ExitTest, most: usize) -> Option<TripCount> {
        let condition = self.slot_of(test.condition, 0)?;
        let updates = self.find_updates()?;
        let mut passes = 0;
        let mut first_gaps = [[0; 2]; 3];
        for last in 0..=most {
            self.run_steps();
            if last < first_gaps.len() {
                first_gaps[last] = self.gaps(condition);
            } else if last == first_gaps.len() && closes_too_slowly(first_gaps, most) {
                return None;
            }
            let stays = self.slots[condition].range.single().map(|outcome| (outcome != 0) == test.stays_if);
            match stays {
                Some(false) => return Some(TripCount { exiting, stay: test.stay, leave: test.leave, passes, last }),
                Some(true) if passes == last => passes += 1,
                None if last - passes >= (most / UNDECIDED_SHARE).min(MOST_UNDECIDED) => return None,
                _ => {}
            }
            // Ranges that have widened to all there is say the same of every later trip.
            if !self.advance(&updates) {
                return None;
            }
        }
        None
    }

    /// What a phi takes from the latch may bring in further phis.
    fn find_updates(&mut self) -> Option<SmallVec<[Update; 4]>> {
        let mut updates = SmallVec::new();
        while let Some(&phi) = self.phis.get(updates.len()) {
            let mut entries = self.f.entries_of(self.slots[phi].value);
            let (from_latch, _) = entries.find(|&(_, from)| self.nest.contains(self.the_loop, from))?;
            updates.push(Update { phi, next: self.slot_of(from_latch, 1)? });
        }
        Some(updates)
    }

    /// Gives the phis their next values, all at once. Tells whether any changed.
    fn advance(&mut self, updates: &[Update]) -> bool {
        let next: SmallVec<[ValueRange; 4]> = updates.iter().map(|update| self.slots[update.next].range).collect();
        let mut changed = false;
        for (update, range) in updates.iter().zip(next) {
            changed |= std::mem::replace(&mut self.slots[update.phi].range, range) != range;
        }
        changed
    }

    /// Whether `base` is the one base of all that comes from outside. The first to ask decides.
    fn adopt_base(&mut self, base: Value) -> bool {
        let earlier = std::mem::replace(&mut self.base, base);
        earlier.is_none() || earlier == base
    }

    fn range_from_outside(&mut self, value: Value) -> Option<ValueRange> {
        let ty = self.f.ty(value);
        if ty.is_ptr() {
            let (base, offset) = self.f.split_offset(value);
            let is_near = self.adopt_base(base) && offset.unsigned_abs() < MOST_OFFSET as u64;
            return is_near.then(|| ValueRange::constant(ty, (BASE_ADDRESS + offset) as u64));
        }
        let Integers::Relative { no_wrap } = self.integers else {
            return ty.is_int().then(|| self.f.range_of(self.ranges, value));
        };
        let sum = self.f.as_binary_with(value, Op::Add).filter(|_| self.f[value].has(no_wrap));
        let (base, offset) = sum.unwrap_or((value, 0));
        let is_near = self.adopt_base(base) && ty.bits() >= 32 && offset < MOST_OFFSET as u64;
        is_near.then(|| ValueRange::constant(ty, offset))
    }

    fn add_slot(&mut self, value: Value, range: ValueRange) -> usize {
        self.slots.push(Slot { value, range });
        self.slots.len() - 1
    }

    fn add_step(&mut self, value: Value, operands: [usize; 3]) -> usize {
        let result = self.add_slot(value, ValueRange::default());
        self.steps.push(Step { result, operands });
        result
    }

    /// Makes the slot of a value, and those of all that it depends on.
    fn slot_of(&mut self, value: Value, depth: usize) -> Option<usize> {
        if let Some(slot) = self.slots.iter().position(|slot| slot.value == value) {
            return Some(slot);
        }
        if self.slots.len() >= MOST_SLOTS || depth > MOST_SLOTS {
            return None;
        }
        let f = self.f;
        let inst = f[value];
        let home = f.block_of(value);
        if !self.nest.contains(self.the_loop, home) {
            let range = self.range_from_outside(value)?;
            return Some(self.add_slot(value, range));
        }
        match (inst.op, self.integers) {
            (Op::Phi, _) if home == self.the_loop.header => {
                let start = self.range_from_outside(f.incoming(value, self.the_loop.preheader))?;
                let slot = self.add_slot(value, start);
                self.phis.push(slot);
                Some(slot)
            }
            (Op::Phi, _) if f.operands(value).len() == 1 => self.slot_of(f.operands(value)[0], depth + 1),
            (Op::Add, Integers::Relative { no_wrap }) if inst.has(no_wrap) => {
                let step = f.constant(inst.args[1]).filter(|&step| step < 1 << 16)?;
                let from = self.slot_of(inst.args[0], depth + 1)?;
                let step = self.add_slot(Value::NONE, ValueRange::constant(inst.ty, step));
                Some(self.add_step(value, [from, step, 0]))
            }
            // Of offsets, only sums and the comparison itself mean anything.
            (_, Integers::Relative { .. }) if depth > 0 => None,
            (op, _)
                if op.is_int_arithmetic()
                    || matches!(op, Op::ICmp | Op::Trunc | Op::ZExt | Op::SExt | Op::PtrAdd | Op::Select) =>
            {
                let mut operands = [0; 3];
                for (slot, &operand) in operands.iter_mut().zip(f.operands(value)) {
                    *slot = self.slot_of(operand, depth + 1)?;
                }
                Some(self.add_step(value, operands))
            }
            _ if inst.ty.is_int() => Some(self.add_slot(value, f.range_of(self.ranges, value))),
            _ => None,
        }
    }

    fn run_steps(&mut self) {
        for step in &self.steps {
            // A flag holds only in the iterations that do run.
            let inst = self.f[self.slots[step.result].value].with_flags(Flags::empty());
            let operands = step.operands.map(|slot| self.slots[slot].range);
            self.slots[step.result].range = evaluate(inst, self.f.ty(inst.args[0]), operands);
        }
    }

    /// How far each side of the comparison in `slot` has to rise to be above the other for sure; 0 for another test.
    fn gaps(&self, slot: usize) -> [i128; 2] {
        let inst = &self.f[self.slots[slot].value];
        let Some(step) = self.steps.iter().find(|step| step.result == slot && inst.op == Op::ICmp) else {
            return [0; 2];
        };
        let side = |index: usize| {
            Interval::under(inst.cond(), self.f.ty(inst.args[0]), self.slots[step.operands[index]].range)
        };
        [side(1).high - side(0).low, side(0).high - side(1).low]
    }
}

/// The range of an instruction whose first operand has the type `from`.
fn evaluate(mut inst: Inst, from: Type, operands: [ValueRange; 3]) -> ValueRange {
    let [first, second, third] = operands;
    let count = usize::from(inst.op.operand_count());
    let exactly = |ty, bits: Option<u64>| bits.map_or(ValueRange::full(ty), |bits| ValueRange::constant(ty, bits));
    match inst.op {
        Op::Select => match first.single() {
            Some(0) => third,
            Some(_) => second,
            None => second.union(third),
        },
        _ if operands[..count].iter().all(|range| range.single().is_some()) => exactly(
            inst.ty,
            fold::instruction(&inst, from, operands.map(|range| range.low as u64 & from.mask()), false),
        ),
        Op::PtrAdd => ValueRange::full(inst.ty),
        Op::ICmp => exactly(Type::I1, transfer::decide(inst.cond(), from, first, second).map(u64::from)),
        op if op.is_cast() => transfer::cast(&mut inst, from, first),
        _ => transfer::arithmetic(&mut inst, first, if count > 1 { second } else { first }),
    }
}

/// Whether the sides of a comparison close in at a steady pace, at which they take more than `most` trips to pass each
/// other. Saying so wrongly costs only the unrolling.
fn closes_too_slowly([first, second, third]: [[i128; 2]; 3], most: usize) -> bool {
    (0..2).any(|side| {
        let pace = first[side] - second[side];
        pace > 0 && pace == second[side] - third[side] && first[side] > pace * (most as i128 + 1)
    })
}
