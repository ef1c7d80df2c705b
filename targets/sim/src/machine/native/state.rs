//! What a warp holds: its registers, and its lanes in groups that run together.

use std::collections::VecDeque;

use crate::cubin::instruction::*;
use crate::program::lanes;

pub const JUNK: u32 = 0xCDCD_CDCD;
/// After so many turns that it gave up, a warp lets the lanes at a convergence barrier go on, as the hardware does.
const PATIENCE: u32 = 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Waiting {
    No,
    /// At this convergence barrier.
    ToConverge(u8),
    /// For the lanes of a mask. If it `is_collective`, they run their next instructions as one.
    ForLanes {
        mask: u32,
        is_collective: bool,
    },
    /// At one of the block's barriers, for the rest of the warp.
    ToArrive {
        barrier: u8,
        threads: u32,
        waits: bool,
    },
    /// There, for the other warps.
    ForOthers(u8),
}

#[derive(Clone, Copy)]
pub struct Group {
    /// The index of its next instruction.
    pub next: usize,
    pub lanes: u32,
    pub waiting: Waiting,
}

/// One of a block's barriers, as far as warps have arrived.
#[derive(Clone, Copy, Default)]
pub struct Barrier {
    pub warps: u32,
    /// 0 for all that have not exited.
    pub expected: u32,
    pub voters: u32,
    pub votes: u32,
}

/// An asynchronous copy that has not landed: its address in shared memory, and its bytes.
pub type Copy = (usize, Vec<u8>);

pub struct Warp {
    pub first_thread: usize,
    pub alive: u32,
    pub groups: Vec<Group>,
    /// The instruction that ran last.
    pub at: usize,
    pub registers: Box<[[u32; 32]; 256]>,
    pub uniforms: [u32; 64],
    /// Each as a mask of lanes.
    pub predicates: [u32; 8],
    /// For each convergence barrier and each lane, the lanes that it is to meet.
    pub convergence: [[u32; 32]; 16],
    /// The lanes that brought a true predicate to a barrier, how the last barrier's are reduced, and what came of it.
    pub votes: u32,
    pub reduction: u8,
    pub barrier_outcome: Barrier,
    /// Each lane's stack, from its top down, in pieces of 16 bytes.
    pub stacks: [Vec<[u8; 16]>; 32],
    /// Each lane's groups of copies, of which the last is still open.
    pub copies: [VecDeque<Vec<Copy>>; 32],
    turn: usize,
    spins: u32,
}

impl Warp {
    pub fn new(first_thread: usize, count: usize) -> Self {
        let alive = u32::MAX >> (32 - count);
        let mut registers = Box::new([[JUNK; 32]; 256]);
        registers[usize::from(ZERO_REGISTER)] = [0; 32];
        let mut predicates = [JUNK; 8];
        predicates[usize::from(TRUE_PREDICATE)] = u32::MAX;
        Self {
            first_thread,
            alive,
            groups: vec![Group { next: 0, lanes: alive, waiting: Waiting::No }],
            at: 0,
            registers,
            uniforms: [JUNK; 64],
            predicates,
            convergence: [[0; 32]; 16],
            votes: 0,
            reduction: 0,
            barrier_outcome: Barrier::default(),
            stacks: Default::default(),
            copies: Default::default(),
            turn: 0,
            spins: 0,
        }
    }

    /// The lanes in which a predicate holds.
    #[inline]
    pub fn mask(&self, operand: Operand) -> u32 {
        let Operand::Predicate(number, is_negated) = operand else { return 0 };
        self.predicates[usize::from(number)] ^ if is_negated { u32::MAX } else { 0 }
    }

    /// An operand's bits, without its marks. A predicate gives 0 or 1.
    #[inline]
    pub fn get(&self, operand: Operand, lane: usize) -> u128 {
        let join = |count: u8, word: &dyn Fn(usize) -> u32| {
            (0..count.into()).fold(0, |whole, index| whole | u128::from(word(index)) << (32 * index))
        };
        match operand {
            Operand::Register(first, 1, _) | Operand::Register(first @ ZERO_REGISTER, ..) => {
                self.registers[usize::from(first)][lane].into()
            }
            Operand::Register(first, count, _) => {
                join(count, &|index| self.registers[usize::from(first) + index][lane])
            }
            Operand::Uniform(first, count, _) => join(count, &|index| self.uniforms[usize::from(first) + index]),
            Operand::Predicate(..) => (self.mask(operand) >> lane & 1).into(),
            Operand::Predicates => {
                (0..TRUE_PREDICATE).map(|number| self.get(Operand::Predicate(number, false), lane) << number).sum()
            }
            Operand::Immediate(bits) => bits.into(),
            Operand::Target(index) => (index as u128).wrapping_mul(crate::cubin::INSTRUCTION_BYTES as u128),
            Operand::Address { base, words, offset, .. } => {
                let address =
                    self.get(Operand::Register(base, words, Marks::default()), lane).wrapping_add_signed(offset.into());
                address & (u128::MAX >> (128 - 32 * words))
            }
            _ => 0,
        }
    }

    #[inline]
    pub fn set(&mut self, operand: Operand, lane: usize, value: u128) {
        let word = |index: usize| (value >> (32 * index)) as u32;
        match operand {
            Operand::Register(ZERO_REGISTER, ..) | Operand::Predicate(TRUE_PREDICATE, _) => {}
            Operand::Register(first, count, _) => {
                (0..count.into()).for_each(|index| self.registers[usize::from(first) + index][lane] = word(index))
            }
            Operand::Uniform(first, count, _) => {
                (0..count.into()).for_each(|index| self.uniforms[usize::from(first) + index] = word(index))
            }
            Operand::Predicate(number, _) => {
                let predicate = &mut self.predicates[usize::from(number)];
                *predicate = *predicate & !(1 << lane) | (word(0) & 1) << lane;
            }
            Operand::Predicates => (0..TRUE_PREDICATE)
                .for_each(|number| self.set(Operand::Predicate(number, false), lane, value >> number)),
            _ => {}
        }
    }

    /// Sets an instruction's results, as many as it has.
    #[inline]
    pub fn give(&mut self, instruction: &Instruction, lane: usize, values: [u128; 2]) {
        for (&result, value) in instruction.results.iter().zip(values) {
            self.set(result, lane, value);
        }
    }

    /// Takes some lanes out of a group, as a group of their own, unless they are all of it.
    pub fn split(&mut self, group: usize, lanes: u32) -> &mut Group {
        if self.groups[group].lanes != lanes {
            self.groups[group].lanes &= !lanes;
            self.groups.push(Group { lanes, ..self.groups[group] });
            let last = self.groups.len() - 1;
            return &mut self.groups[last];
        }
        &mut self.groups[group]
    }

    /// Sets what the groups with any of these lanes wait for. Those that are at one place become one.
    pub fn release(&mut self, lanes: u32, waiting: Waiting) {
        let (released, mut groups): (Vec<_>, Vec<_>) =
            self.groups.drain(..).partition(|group| group.lanes & lanes != 0);
        let first = groups.len();
        for group in released {
            match groups[first..].iter_mut().find(|other| other.next == group.next) {
                Some(other) => other.lanes |= group.lanes,
                None => groups.push(Group { waiting, ..group }),
            }
        }
        self.groups = groups;
        self.spins = 0;
    }

    pub fn lanes_that(&self, wait: impl Fn(Waiting) -> bool) -> u32 {
        self.groups.iter().filter(|group| wait(group.waiting)).fold(0, |all, group| all | group.lanes)
    }

    /// The groups take turns. Where none can run, lanes at a convergence barrier stop waiting for those that cannot come.
    pub fn next_group(&mut self) -> Option<usize> {
        loop {
            let count = self.groups.len();
            self.turn += 1;
            let ready = (0..count)
                .map(|step| (self.turn + step) % count)
                .find(|&index| self.groups[index].waiting == Waiting::No);
            if ready.is_some() || !self.abandon_convergence() {
                return ready;
            }
        }
    }

    pub fn note_spinning(&mut self) {
        self.spins += 1;
        if self.spins > PATIENCE {
            self.abandon_convergence();
        }
    }

    /// Returns whether any lanes waited to converge.
    fn abandon_convergence(&mut self) -> bool {
        let waiting = self.groups.iter().filter(|group| matches!(group.waiting, Waiting::ToConverge(_)));
        let Some(&Group { next, waiting: Waiting::ToConverge(barrier), .. }) =
            waiting.clone().min_by_key(|group| group.next)
        else {
            return false;
        };
        let leaving = waiting.filter(|group| group.next == next).fold(0, |all, group| all | group.lanes);
        lanes(self.alive).for_each(|lane| self.convergence[usize::from(barrier)][lane] &= !leaving);
        self.release(leaving, Waiting::No);
        true
    }
}
