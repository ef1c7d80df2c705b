//! How often a loop runs: as a number, by stepping through its exit test, or as an expression.

use heddle_components::prelude::*;
use smallvec::SmallVec;

use crate::analysis::{divergence, ranges};
use crate::scalar::fold;

/// The most instructions that an exit test may depend on.
const MOST_STEPS: usize = 24;

/// An exit test that is known to end its loop.
pub struct Trips {
    pub exiting: Block,
    pub stay: Block,
    pub leave: Block,
    /// In how many iterations, from the first on, the test is known to pass.
    pub passes: usize,
    /// The test fails in this iteration at the latest, counted from 0.
    pub last: usize,
}

/// Runs the instructions behind an exit test on ranges, so that a start such as `threadIdx.x` can still give an
/// exact count. A pointer is taken as its offset from one base.
struct Stepper<'s, 'a> {
    f: &'s Func<'a>,
    facts: Rows<'s, Facts>,
    nest: &'s LoopNest,
    the_loop: &'s Loop,
    /// Each value with its facts in the current iteration, operands first.
    slots: SmallVec<[(Value, Facts); MOST_STEPS]>,
    /// The slots to compute, each with those of its operands.
    steps: SmallVec<[(usize, [usize; 3]); MOST_STEPS]>,
    /// The slots of header phis.
    phis: SmallVec<[usize; 4]>,
    base: Value,
    /// Whether integers too are taken as offsets from the base, and if so, the flag that says that they do not wrap.
    relative: Option<Flags>,
}

impl Stepper<'_, '_> {
    fn outside(&mut self, value: Value) -> Option<Facts> {
        let ty = self.f.ty(value);
        if ty.is_ptr() {
            let (base, offset) = self.f.split_offset(value);
            let is_same = [Value::NONE, base].contains(&std::mem::replace(&mut self.base, base));
            // Far from zero, so that offsets either side of the base compare as addresses do.
            return (is_same && offset.unsigned_abs() < 1 << 29)
                .then(|| Facts::exactly(ty, (offset + (1 << 30)) as u64));
        }
        if let Some(exact) = self.relative {
            let Inst { op, args: [left, right, _], .. } = self.f[value];
            let offset = if op == Op::Add && self.f[value].has(exact) { self.f.signed_constant(right) } else { None };
            let (base, offset) = offset.map_or((value, 0), |offset| (left, offset));
            let is_same = [Value::NONE, base].contains(&std::mem::replace(&mut self.base, base));
            return (is_same && (0..1 << 29).contains(&offset) && ty.bits() >= 32)
                .then(|| Facts::exactly(ty, offset as u64));
        }
        ty.is_int().then(|| self.f.facts_of(self.facts, value))
    }

    fn slot(&mut self, value: Value, depth: usize) -> Option<usize> {
        if let Some(slot) = self.slots.iter().position(|slot| slot.0 == value) {
            return Some(slot);
        }
        let (inst, home) = (self.f[value], self.f.block_of(value));
        let mut facts = Facts::default();
        match inst.op {
            _ if self.slots.len() >= MOST_STEPS || depth > MOST_STEPS => return None,
            _ if !self.nest.contains(self.the_loop, home) => facts = self.outside(value)?,
            Op::Phi if home == self.the_loop.header => {
                facts = self.outside(self.f.incoming(value, self.the_loop.preheader))?;
                self.phis.push(self.slots.len());
            }
            Op::Phi if self.f.operands(value).len() == 1 => return self.slot(self.f.operands(value)[0], depth + 1),
            Op::Add if self.relative.is_some_and(|exact| inst.has(exact)) => {
                let step = self.f.constant(inst.args[1]).filter(|&step| step < 1 << 16)?;
                let from = self.slot(inst.args[0], depth + 1)?;
                self.slots.push((Value::NONE, Facts::exactly(inst.ty, step)));
                self.steps.push((self.slots.len(), [from, self.slots.len() - 1, 0]));
            }
            _ if self.relative.is_some() && depth > 0 => return None,
            op if op.is_int_arithmetic()
                || matches!(op, Op::ICmp | Op::Trunc | Op::ZExt | Op::SExt | Op::PtrAdd | Op::Select) =>
            {
                let mut operands = [0; 3];
                for (slot, &operand) in operands.iter_mut().zip(self.f.operands(value)) {
                    *slot = self.slot(operand, depth + 1)?;
                }
                self.steps.push((self.slots.len(), operands));
            }
            _ if inst.ty.is_int() => facts = self.f.facts_of(self.facts, value),
            _ => return None,
        }
        self.slots.push((value, facts));
        Some(self.slots.len() - 1)
    }

    /// How far each side of the comparison in `slot` has to rise to be above the other for sure; 0 for another test.
    fn gaps(&self, slot: usize) -> [i128; 2] {
        let inst = &self.f[self.slots[slot].0];
        let Some(&(_, [left, right, _])) = self.steps.iter().find(|step| step.0 == slot && inst.op == Op::ICmp) else {
            return [0; 2];
        };
        let [left, right] = [left, right].map(|side| match self.slots[side].1 {
            facts if inst.cond().is_signed() || inst.cond().is_equality() => [facts.low, facts.high].map(i128::from),
            facts => <[u64; 2]>::from(facts.unsigned(self.f.ty(inst.args[0]))).map(i128::from),
        });
        [right[1] - left[0], left[1] - right[0]]
    }

    fn step(&mut self) {
        for &(slot, operands) in &self.steps {
            let mut inst = self.f[self.slots[slot].0];
            let (from, known) = (self.f.ty(inst.args[0]), operands.map(|at| self.slots[at].1));
            let is_exact = known[..inst.op.operand_count() as usize].iter().all(|facts| facts.low == facts.high);
            let bits = known.map(|facts| facts.low as u64 & from.mask());
            let [a, b, c] = known;
            // A flag holds only in the iterations that do run.
            inst.flags = Flags::empty();
            self.slots[slot].1 = match inst.op {
                Op::Select if a.low == a.high => {
                    if a.low != 0 {
                        b
                    } else {
                        c
                    }
                }
                Op::Select => b.either(c),
                _ if is_exact => fold::instruction(&inst, from, bits, false)
                    .map_or(Facts::any(inst.ty), |bits| Facts::exactly(inst.ty, bits)),
                Op::PtrAdd => Facts::any(inst.ty),
                Op::ICmp => ranges::decide(inst.cond(), from, a, b)
                    .map_or(Facts::any(Type::I1), |holds| Facts::exactly(Type::I1, holds.into())),
                op if op.is_cast() => ranges::cast(&mut inst, from, a),
                op => ranges::arithmetic(&mut inst, a, if op.operand_count() > 1 { b } else { a }),
            };
        }
    }
}

/// The trips of a loop by the test in `exiting`, which must run in every iteration, if they are at most `most`.
pub fn count(
    f: &Func,
    facts: Rows<Facts>,
    nest: &LoopNest,
    the_loop: &Loop,
    exiting: Block,
    most: usize,
) -> Option<Trips> {
    let condition = &f[exit_test(f, nest, the_loop, exiting)?.0];
    let attempt = |relative| {
        let (slots, steps, phis) = Default::default();
        run(Stepper { f, facts, nest, the_loop, slots, steps, phis, base: Value::NONE, relative }, exiting, most)
    };
    // As in `for (i = start; i < start + 4; ++i)`.
    let exact = (condition.op == Op::ICmp).then(|| if condition.cond().is_signed() { Flags::NSW } else { Flags::NUW });
    exact.and_then(|exact| attempt(Some(exact))).or_else(|| attempt(None))
}

fn run(mut stepper: Stepper, exiting: Block, most: usize) -> Option<Trips> {
    let Stepper { f, nest, the_loop, .. } = stepper;
    let (condition, stays_if, stay, leave) = exit_test(f, nest, the_loop, exiting)?;
    let test = stepper.slot(condition, 0)?;
    let mut updates = SmallVec::<[(usize, usize); 4]>::new();
    while let Some(&slot) = stepper.phis.get(updates.len()) {
        let phi = stepper.slots[slot].0;
        let from_latch = f.blocks_of(phi).iter().position(|&from| nest.contains(the_loop, from))?;
        updates.push((slot, stepper.slot(f.operands(phi)[from_latch], 1)?));
    }
    let (mut passes, mut gaps) = (0, [[0; 2]; 3]);
    for last in 0..=most {
        stepper.step();
        let outcome = stepper.slots[test].1;
        if last < gaps.len() {
            gaps[last] = stepper.gaps(test);
        } else if last == gaps.len() && is_far(gaps, most) {
            return None;
        }
        match (outcome.low == outcome.high).then_some((outcome.low != 0) == stays_if) {
            Some(false) => return Some(Trips { exiting, stay, leave, passes, last }),
            Some(true) if passes == last => passes += 1,
            None if last - passes >= most / UNSURE_SHARE => return None,
            _ => {}
        }
        let next: SmallVec<[Facts; 4]> = updates.iter().map(|&(_, from)| stepper.slots[from].1).collect();
        // Ranges that have widened to all there is say the same of every later trip.
        if updates.iter().zip(&next).all(|(&(slot, _), &facts)| stepper.slots[slot].1 == facts) {
            return None;
        }
        updates.iter().zip(next).for_each(|(&(slot, _), facts)| stepper.slots[slot].1 = facts);
    }
    None
}

/// Whether the sides of a comparison close in at a steady pace, at which they take more than `most` trips to pass each
/// other. Saying so wrongly costs only the unrolling.
fn is_far([first, second, third]: [[i128; 2]; 3], most: usize) -> bool {
    let pace = |side: usize| Some(first[side] - second[side]).filter(|&pace| pace == second[side] - third[side]);
    (0..2).any(|side| pace(side).is_some_and(|pace| pace > 0 && first[side] > pace * (most as i128 + 1)))
}

/// The test may stay open in one in so many of the most trips asked about.
const UNSURE_SHARE: usize = 16;

/// The condition of a branch that can leave the loop, the outcome that stays, and where each outcome leads.
pub fn exit_test(f: &Func, nest: &LoopNest, the_loop: &Loop, block: Block) -> Option<(Value, bool, Block, Block)> {
    let branch = f[f.terminator(block)];
    let (Op::CondBr, &[if_true, if_false]) = (branch.op, f.successors(block)) else { return None };
    match (nest.contains(the_loop, if_true), nest.contains(the_loop, if_false)) {
        (true, false) => Some((branch.args[0], true, if_true, if_false)),
        (false, true) => Some((branch.args[0], false, if_false, if_true)),
        _ => None,
    }
}

/// A variable that moves by a constant step towards a fixed bound, and whose test in the latch ends the loop.
#[derive(Clone, Copy)]
pub struct Counter {
    start: Value,
    step: i64,
    /// The variable after its step.
    next: Value,
    /// The variable as the test sees it: before or after its step. Only this is sure not to be poison in the last trip.
    pub tested: Value,
    bound: Value,
    /// The loop goes round while the variable stands so to the bound.
    cond: Cond,

    pub exit: Block,
}

/// The start of a header phi, and the instruction that adds a step from outside the loop to it, with that step.
pub fn induction(f: &Func, nest: &LoopNest, the_loop: &Loop, phi: Value) -> Option<(Value, Value, Value)> {
    if f[phi].op != Op::Phi || f.block_of(phi) != the_loop.header {
        return None;
    }
    let next = f.incoming(phi, the_loop.latch);
    let Inst { op: Op::Add | Op::PtrAdd, args: [left, right, _], .. } = f[next] else { return None };
    let step = if left == phi { right } else { (right == phi).then_some(left)? };
    (!nest.contains(the_loop, f.block_of(step))).then(|| (f.incoming(phi, the_loop.preheader), next, step))
}

impl Counter {
    pub fn find(f: &Func, nest: &LoopNest, the_loop: &Loop) -> Option<Self> {
        let (condition, stays_if, _, exit) = exit_test(f, nest, the_loop, the_loop.latch)?;
        let Inst { op: Op::ICmp, args: [left, right, _], .. } = f[condition] else { return None };
        let cond = if stays_if { f[condition].cond() } else { f[condition].cond().inverse() };
        let is_fixed = |value| !nest.contains(the_loop, f.block_of(value));
        let (tested, bound, cond) = if is_fixed(right) { (left, right, cond) } else { (right, left, cond.swapped()) };
        let phi = if matches!(f[tested].op, Op::Add | Op::PtrAdd) { f[tested].args[0] } else { tested };
        let (start, next, step) = induction(f, nest, the_loop, phi)?;
        let step = f.signed_constant(step)?;
        let is_strict = matches!(cond.unsigned(), Cond::Ult | Cond::Ugt);
        let never_wraps = match f[next].op {
            Op::PtrAdd => f[next].has(Flags::INBOUNDS),
            _ if cond.is_signed() => f[next].has(Flags::NSW),
            _ => f[next].has(Flags::NUW) && step > 0 || f[next].has(Flags::NSW) && cond == Cond::Ne,
        };
        let arrives = match cond.unsigned() {
            Cond::Eq => false,
            Cond::Ne => step.unsigned_abs() == 1 || step != 0 && never_wraps,
            Cond::Ult | Cond::Ule => step > 0 && (never_wraps || is_strict && step == 1),
            _ => step < 0 && (never_wraps || is_strict && step == -1),
        };
        let fits = arrives && is_fixed(bound) && (tested == phi || tested == next) && f.ty(phi).bits() >= 32;
        fits.then_some(Self { start, step, next, tested, bound, cond, exit })
    }

    /// Whether every thread of the grid is sure to make the same trips.
    pub fn is_uniform(&self, f: &Func) -> bool {
        [self.start, self.bound].iter().all(|&value| divergence::is_surely_uniform(f, value))
    }

    /// Computes `tested` as it is in the last of so many trips.
    pub fn tested_after(&self, b: &mut Builder, trips: Value) -> Value {
        let steps = b.binary_with(Op::Sub, trips, u64::from(self.tested != self.next));
        let distance = b.binary_with(Op::Mul, steps, self.step as u64);
        b.binary(b.f[self.next].op, self.start, distance)
    }

    /// Computes how often the loop goes back to its header, as an unsigned number.
    pub fn repeats(&self, b: &mut Builder) -> Value {
        let (start, bound) = (b.bits_of(self.start), b.bits_of(self.bound));
        let first = b.binary_with(Op::Add, start, if self.tested == self.next { self.step as u64 } else { 0 });
        let is_strict = matches!(self.cond.unsigned(), Cond::Ult | Cond::Ugt);
        let is_unit = is_strict && self.step.unsigned_abs() == 1;
        let farther = [[Op::UMin, Op::UMax], [Op::SMin, Op::SMax]][usize::from(self.cond.is_signed())]
            [usize::from(self.step > 0)];
        let bound = if is_unit { b.binary(farther, bound, first) } else { bound };
        let distance = if self.step > 0 { b.binary(Op::Sub, bound, first) } else { b.binary(Op::Sub, first, bound) };
        if self.cond == Cond::Ne || is_unit {
            return b.binary_with(Op::UDiv, distance, self.step.unsigned_abs());
        }
        let distance = b.binary_with(Op::Sub, distance, is_strict.into());
        let steps = b.binary_with(Op::UDiv, distance, self.step.unsigned_abs());
        let (repeats, none) = (b.binary_with(Op::Add, steps, 1), b.constant(b.f.ty(start), 0));
        let goes_round = b.icmp(self.cond, first, bound);
        b.select(goes_round, repeats, none)
    }
}
