//! Sets the stalls that keep each instruction far enough from those of fixed latency that it depends on.
//!
//! One pass follows the code as it is laid out. A branch also looks at the first instructions of its target, and is
//! itself held back until none of those could come too soon.

use super::{Control, FIRST_UNIFORM, PLACES, branch_target, leaves_function, places_of};
use crate::code::*;
use crate::isa::Op;
use crate::isa::latency::*;

const LONGEST_STALL: u32 = 15;
/// Time starts here, so that what was never written lies far in the past.
const START: u32 = 64;
const PREDICATES: std::ops::Range<usize> = FIRST_PREDICATE as usize..FIRST_UNIFORM;

#[derive(Clone, Copy, Default)]
struct Touch {
    cycle: u32,
    unit: Unit,
}

#[derive(Clone, Copy, Default)]
struct History {
    written: Touch,
    read: Touch,
    /// A tensor core reads for longer than a later instruction does.
    read_by_tensor: Touch,
}

#[derive(Default)]
pub struct Stalls {
    places: Vec<History>,
    /// From this cycle on, nothing is too soon.
    settled_at: u32,
    label_at: Vec<u32>,
    /// Each instruction that needs more than one stall can give, and the cycles that are missing after it.
    long_gaps: Vec<(usize, u32)>,
}

impl Stalls {
    pub fn run(&mut self, code: &mut Code, labels: u32, controls: &mut Vec<Control>) {
        reset(&mut self.places, PLACES, History::default());
        reset(&mut self.label_at, labels as usize, 0);
        for (at, label) in code.insts.iter().enumerate().filter(|(_, inst)| inst.op == Op::Label) {
            self.label_at[label.sources[0].value as usize] = at as u32;
        }
        self.long_gaps.clear();
        self.settled_at = 0;

        let mut previous: Option<usize> = None;
        let mut cycle = START;
        for (at, inst) in code.insts.iter().enumerate().filter(|(_, inst)| inst.op != Op::Label) {
            if let Some(previous) = previous {
                let before = controls[previous];
                let is_awaited = [before.write_barrier, before.read_barrier]
                    .iter()
                    .flatten()
                    .any(|barrier| controls[at].waits >> barrier & 1 != 0);
                let least = before.stall.max(if is_awaited { BARRIER_DELAY } else { 1 });
                let gap = self.earliest(&code.insts, inst, cycle).saturating_sub(cycle).max(least.into());
                // A stall of 0 lasts until the instruction is done, but is not counted on for anything else.
                if before.stall == 0 && gap > 1 {
                    self.long_gaps.push((previous, gap));
                } else if before.stall != 0 {
                    controls[previous].stall = gap.min(LONGEST_STALL) as u8;
                    self.long_gaps.extend((gap > LONGEST_STALL).then(|| (previous, gap - LONGEST_STALL)));
                }
                cycle += gap;
            }
            self.record(inst, cycle);
            previous = Some(at);
        }
        if !self.long_gaps.is_empty() {
            self.insert_padding(code, controls);
        }
    }

    fn earliest(&self, insts: &[Inst], inst: &Inst, cycle: u32) -> u32 {
        if self.settled_at <= cycle {
            return 0;
        }
        if leaves_function(inst) {
            return self.settled_at;
        }
        let mut earliest = self.operands_ready(inst);
        let Some(label) = branch_target(inst) else { return earliest };
        let mut distance = u32::from(inst.op.row().stall);
        for next in insts[self.label_at[label] as usize..].iter().filter(|next| next.op != Op::Label) {
            if earliest.max(cycle) + distance >= self.settled_at {
                break;
            }
            earliest = earliest.max(self.operands_ready(next).saturating_sub(distance));
            if next.op == Op::Exit && !next.guard().is_present() {
                break;
            }
            if leaves_function(next) || branch_target(next).is_some() {
                return earliest.max(
                    self.settled_at - distance - if leaves_function(next) { 0 } else { u32::from(next.op.row().stall) },
                );
            }
            distance += u32::from(next.op.row().stall.max(1));
        }
        earliest
    }

    #[inline]
    fn operands_ready(&self, inst: &Inst) -> u32 {
        let unit = inst.op.row().unit;
        let mut ready = 0;
        let mut after = |touch: Touch, distances: &Distances, port: Unit| {
            ready = ready.max(touch.cycle + distances.between(touch.unit, port))
        };
        for (index, &source) in inst.sources.iter().enumerate() {
            let (distances, port) = match source.kind {
                Kind::Predicate => (&PREDICATE_READ, if index == GUARD { Unit::Branch } else { unit }),
                _ if unit == Unit::Wide && index == 2 && source.kind == Kind::Register => {
                    (&READ_AFTER_WRITE, Unit::WideLow)
                }
                _ => (&READ_AFTER_WRITE, unit),
            };
            places_of(source).for_each(|place| after(self.places[place].written, distances, port));
        }
        if matches!(inst.op, Op::P2r | Op::R2p) {
            PREDICATES.for_each(|place| after(self.places[place].written, &PREDICATE_READ, Unit::Branch));
        }
        let mut settled = 0;
        for &result in &inst.results {
            let is_predicate = result.kind == Kind::Predicate;
            for history in &self.places[places_of(result)] {
                after(history.written, if is_predicate { &PREDICATE_WRITE } else { &WRITE_AFTER_WRITE }, unit);
                after(history.read, &WRITE_AFTER_READ, unit);
                after(history.read_by_tensor, &WRITE_AFTER_READ, unit);
                // Where the guard fails, readers get the earlier result, but only this write is remembered.
                if inst.guard().is_present() && !unit.is_variable() && history.written.unit != unit {
                    settled = settled.max(
                        (history.written.cycle + settling_time(history.written.unit, is_predicate)).saturating_sub(3),
                    );
                }
            }
        }
        ready.max(settled)
    }

    #[inline]
    fn record(&mut self, inst: &Inst, cycle: u32) {
        let unit = inst.op.row().unit;
        if unit.is_variable() {
            return;
        }
        let touch = Touch { cycle, unit };
        let is_tensor = matches!(unit, Unit::ShortTensor | Unit::Tensor | Unit::LongTensor);
        for source in inst.sources.iter().filter(|source| source.kind == Kind::Register) {
            for history in &mut self.places[source.numbers()] {
                *(if is_tensor { &mut history.read_by_tensor } else { &mut history.read }) = touch;
            }
        }
        let mut writes_predicate = inst.op == Op::R2p;
        if writes_predicate {
            self.places[PREDICATES].iter_mut().for_each(|history| history.written = touch);
        }
        for &result in &inst.results {
            writes_predicate |= result.kind == Kind::Predicate;
            self.places[places_of(result)].iter_mut().for_each(|history| history.written = touch);
        }
        if inst.op == Op::ImadWide && inst.results[0].is_present() {
            self.places[inst.results[0].value as usize].written.unit = Unit::WideLow;
        }
        self.settled_at = self.settled_at.max(cycle + settling_time(unit, writes_predicate).max(2));
    }

    fn insert_padding(&self, code: &mut Code, controls: &mut Vec<Control>) {
        let old = code.take_insts();
        let old_controls = std::mem::take(controls);
        let mut done = 0;
        for &(after, mut cycles) in &self.long_gaps {
            code.insts.extend_from_slice(&old[done..=after]);
            controls.extend_from_slice(&old_controls[done..=after]);
            done = after + 1;
            while cycles != 0 {
                let stall = cycles.min(LONGEST_STALL);
                code.insts.push(Inst { location: old[after].location, ..Inst::plain(Op::Nop, &[]) });
                controls.push(Control { stall: stall as u8, write_barrier: None, read_barrier: None, waits: 0 });
                cycles -= stall;
            }
        }
        code.insts.extend_from_slice(&old[done..]);
        controls.extend_from_slice(&old_controls[done..]);
        code.recycle(old);
    }
}
