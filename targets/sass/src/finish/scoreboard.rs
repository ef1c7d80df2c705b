//! Gives each instruction of a variable unit its scoreboard barriers, and makes others wait for them.
//!
//! A barrier is a counter, so instructions can share one, but a wait is then for them all. Which barrier each gets is
//! a guess at what costs the least. Who waits is exact: it follows what is in flight along every path.

use super::{Control, PLACES, branch_target, leaves_function, places_of};
use crate::code::*;
use crate::isa::Op;
use crate::isa::abi::SCOREBOARD_BARRIERS;
use crate::schedule::expected_latency;

/// The usual time until an instruction has read its operands.
const READ_CYCLES: u32 = 10;
/// The barrier that counts groups of asynchronous copies.
const COPY_BARRIER: u8 = 0;

/// For each register, the barriers that stand for a write of it, and for a read of it.
#[derive(Clone, PartialEq)]
struct InFlight {
    written: [u8; PLACES],
    read: [u8; FIRST_PREDICATE as usize],
    /// All barriers that are held.
    held: u8,
}

impl InFlight {
    const NOTHING: Self = Self { written: [0; PLACES], read: [0; FIRST_PREDICATE as usize], held: 0 };

    fn sets(&self) -> impl Iterator<Item = u8> {
        self.written.iter().chain(&self.read).copied()
    }

    #[inline]
    fn land(&mut self, barriers: u8) {
        if self.held & barriers != 0 {
            self.held &= !barriers;
            self.written.iter_mut().for_each(|set| *set &= !barriers);
            self.read.iter_mut().for_each(|set| *set &= !barriers);
        }
    }

    fn add(&mut self, other: &Self) {
        if other.held != 0 {
            self.held |= other.held;
            self.written.iter_mut().zip(&other.written).for_each(|(set, more)| *set |= more);
            self.read.iter_mut().zip(&other.read).for_each(|(set, more)| *set |= more);
        }
    }

    /// The barriers that stand for something that `other` lacks.
    fn beyond(&self, other: &Self) -> u8 {
        if self.held == 0 {
            0
        } else {
            self.sets().zip(other.sets()).fold(0, |beyond, (own, known)| beyond | own & !known)
        }
    }
}

/// The instructions that share a barrier.
#[derive(Clone, Copy, Default)]
struct Users {
    /// The first instruction that waits for any of them.
    needed_at: u32,
    /// The cycle in which they should all be done.
    done: u32,
}

#[derive(Default)]
pub struct Scoreboard {
    /// For each instruction, the next that needs its results, and the next that overwrites an operand.
    needs: Vec<[u32; 2]>,
    /// What is in flight at each label that is branched to, by its row in `entries`.
    rows: Vec<u32>,
    is_placed: Vec<bool>,
    entries: Vec<InFlight>,
}

/// Whether everything must have landed before it.
#[inline]
fn drains(inst: &Inst) -> bool {
    leaves_function(inst)
        || matches!(inst.op, Op::Nop | Op::Membar | Op::Cctl | Op::WarpsyncCollective | Op::Endcollective)
}

impl Scoreboard {
    pub fn run(&mut self, code: &Code, labels: u32, controls: &mut Vec<Control>) {
        self.find_needs(&code.insts, labels);
        self.choose_barriers(code, controls);
        self.entries.clear();
        reset(&mut self.rows, labels as usize, NONE);
        for target in code.insts.iter().filter_map(branch_target) {
            if self.rows[target] == NONE {
                self.rows[target] = self.entries.len() as u32;
                self.entries.push(InFlight::NOTHING);
            }
        }
        // The first sweep carries what is in flight round each loop. In the second, a jump back waits for the rest.
        if self.place_waits(&code.insts, controls, false) {
            self.place_waits(&code.insts, controls, true);
        }
    }

    /// Takes no account of branches.
    fn find_needs(&mut self, insts: &[Inst], labels: u32) {
        reset(&mut self.needs, insts.len(), [NONE; 2]);
        reset(&mut self.is_placed, labels as usize, false);
        let mut next_use = [NONE; PLACES];
        let mut next_write = [NONE; PLACES];
        let mut next_drain = NONE;
        for (at, inst) in insts.iter().enumerate().rev() {
            if inst.op.row().unit.is_variable() {
                let first_of = |operands: &[Operand], next: &[u32; PLACES]| {
                    operands
                        .iter()
                        .flat_map(|&operand| places_of(operand))
                        .map(|place| next[place])
                        .fold(next_drain, u32::min)
                };
                self.needs[at] = [first_of(&inst.results, &next_use), first_of(&inst.sources[..GUARD], &next_write)];
            }
            for &result in &inst.results {
                for place in places_of(result) {
                    next_use[place] = at as u32;
                    next_write[place] = at as u32;
                }
            }
            for &source in &inst.sources {
                places_of(source).for_each(|place| next_use[place] = at as u32);
            }
            if drains(inst) {
                next_drain = at as u32;
            }
        }
    }

    fn choose_barriers(&self, code: &Code, controls: &mut Vec<Control>) {
        let counts_copies =
            code.features.calls || code.insts.iter().any(|inst| matches!(inst.op, Op::Ldgdepbar | Op::Depbar));
        let first = usize::from(counts_copies);
        let mut barriers = [Users::default(); SCOREBOARD_BARRIERS];
        let mut cycle = 0;
        controls.clear();
        for (inst, at) in code.insts.iter().zip(0..) {
            let mut control = Control { stall: inst.op.row().stall, write_barrier: None, read_barrier: None, waits: 0 };
            cycle =
                barriers.iter().filter(|users| users.needed_at == at).map(|users| users.done).fold(cycle + 2, u32::max);
            if inst.op == Op::Ldgdepbar {
                control.write_barrier = Some(COPY_BARRIER);
            } else if inst.op.row().unit.is_variable() {
                let [result_needed, operand_needed] = self.needs[at as usize];
                let mut take = |needed_at, latency| {
                    first as u8 + share(&mut barriers[first..], Users { needed_at, done: cycle + latency }, at, cycle)
                };
                if inst.results.iter().any(|result| result.is_present()) {
                    control.write_barrier = Some(take(result_needed, expected_latency(inst)));
                }
                let reads_registers = inst.sources.iter().any(|source| source.kind == Kind::Register);
                if reads_registers && (control.write_barrier.is_none() || operand_needed < result_needed) {
                    control.read_barrier = Some(take(operand_needed, READ_CYCLES));
                }
            }
            controls.push(control);
        }
    }

    /// Returns whether a jump back brought anything new to its label.
    fn place_waits(&mut self, insts: &[Inst], controls: &mut [Control], is_last: bool) -> bool {
        self.is_placed.fill(false);
        let mut has_grown = false;
        let mut state = InFlight::NOTHING;
        for (inst, control) in insts.iter().zip(controls) {
            if inst.op == Op::Label {
                let label = inst.sources[0].value as usize;
                self.is_placed[label] = true;
                if let Some(entry) = self.entries.get_mut(self.rows[label] as usize) {
                    state.add(entry);
                    entry.clone_from(&state);
                }
                continue;
            }
            control.waits = if drains(inst) { state.held } else { conflicts(&state, inst) };
            state.land(control.waits);
            if let Some(label) = branch_target(inst) {
                let entry = &mut self.entries[self.rows[label] as usize];
                let unexpected = if self.is_placed[label] { state.beyond(entry) } else { 0 };
                has_grown |= unexpected != 0;
                if is_last {
                    control.waits |= unexpected;
                    state.land(unexpected);
                }
                entry.add(&state);
            }
            if matches!(inst.op, Op::Bra | Op::Exit | Op::Ret) && !inst.guard().is_present() {
                state.land(u8::MAX);
            }
            launch(&mut state, inst, control);
        }
        has_grown
    }
}

/// Picks a barrier for a new user: one whose users it would hardly delay or be delayed by, or else one that is free.
fn share(barriers: &mut [Users], own: Users, at: u32, cycle: u32) -> u8 {
    let goes_on_at = |users: Users| users.done.max(cycle.saturating_add((users.needed_at - at).saturating_mul(2)));
    let cost = |users: Users| {
        if users.needed_at <= at {
            return (own.done - cycle) / 8 + 1;
        }
        let (sooner, later) = if users.needed_at < own.needed_at { (users, own) } else { (own, users) };
        if users.needed_at == own.needed_at { 0 } else { later.done.saturating_sub(goes_on_at(sooner)) }
    };
    let best = (0..barriers.len()).min_by_key(|&barrier| cost(barriers[barrier])).unwrap_or(0);
    let users = &mut barriers[best];
    *users = if users.needed_at <= at {
        own
    } else {
        Users { needed_at: users.needed_at.min(own.needed_at), done: users.done.max(own.done) }
    };
    best as u8
}

#[inline]
fn conflicts(state: &InFlight, inst: &Inst) -> u8 {
    if state.held == 0 {
        return 0;
    }
    let mut waits = 0;
    for &source in &inst.sources {
        places_of(source).for_each(|place| waits |= state.written[place]);
    }
    for &result in &inst.results {
        places_of(result).for_each(|place| waits |= state.written[place] | state.read.get(place).unwrap_or(&0));
    }
    if matches!(inst.op, Op::P2r | Op::R2p) {
        waits |= state.written[FIRST_PREDICATE as usize..super::FIRST_UNIFORM].iter().fold(0, |all, set| all | set);
    }
    waits
}

#[inline]
fn launch(state: &mut InFlight, inst: &Inst, control: &Control) {
    let Some(reading) = control.read_barrier.or(control.write_barrier).filter(|_| inst.op != Op::Ldgdepbar) else {
        return;
    };
    let writing = control.write_barrier.map_or(0, |barrier| 1 << barrier);
    state.held |= writing | 1 << reading;
    for &result in &inst.results {
        places_of(result).for_each(|place| state.written[place] |= writing);
    }
    for source in inst.sources.iter().filter(|source| source.kind == Kind::Register) {
        source.numbers().for_each(|place| state.read[place] |= 1 << reading);
    }
}
