//! A warp's registers, and which of its lanes run next.
//!
//! Each lane has its own program counter. Those that stand at the same instruction run it together. Of the groups that
//! can run, the one that is deepest in calls and earliest in the code goes first, which brings diverged lanes back
//! together. A group that keeps polling memory lets the others pass, since it may be waiting for one of them.
//!
//! A function has one window of registers for the whole warp, so lanes at one instruction run together however deep
//! each is. Only a lane that calls a function from within itself saves its part of that window.

use std::cmp::Reverse;

use super::thread::Thread;
use crate::address::STACK;
use crate::program::{FRAME, Program, Row, lanes};

#[derive(Default)]
pub struct Warp {
    /// In its block.
    pub index: usize,
    /// Each function that the warp has called has one window of these.
    pub rows: Vec<Row>,
    /// By function: where its window starts.
    pub windows: Vec<Option<usize>>,
    pub pc: [u32; 32],
    /// Where the window of each lane's function starts.
    pub window: [usize; 32],
    pub threads: [Thread; 32],

    // Sets of lanes.
    pub alive: u32,
    /// Waiting for others of the warp, at an exchange or a matrix instruction.
    pub exchanging: u32,
    pub at_barrier: u32,
    /// These have polled, and go on when no other can.
    pub polling: u32,
    /// These stand at `activemask`, and let others catch up first.
    pub pausing: u32,
    /// How often it has polled since a group last gave way.
    pub polls: u32,
    /// Whether its barrier has counted it.
    pub has_arrived: bool,
}

/// Lanes that stand at one instruction, and run it together.
#[derive(Clone, Copy)]
pub struct Group {
    pub lanes: u32,
    /// One of them.
    pub leader: usize,
    /// The next instruction at which other lanes stand; `u32::MAX` if there is none.
    pub meeting: u32,
}

impl Warp {
    pub fn start(&mut self, program: &Program, kernel: usize, index: usize, threads: usize) {
        self.index = index;
        self.alive = u32::MAX >> (32 - threads);
        self.exchanging = 0;
        self.at_barrier = 0;
        self.polling = 0;
        self.pausing = 0;
        self.has_arrived = false;
        self.polls = 0;
        let window = self.window_of(program, kernel);
        for lane in 0..threads {
            self.threads[lane].clear();
            self.enter(program, kernel, window, lane, 0);
        }
    }

    pub fn ready(&self) -> u32 {
        self.alive & !self.exchanging & !self.at_barrier
    }

    #[inline]
    pub fn get(&self, lane: usize, row: u32) -> u64 {
        self.rows[self.window[lane] + row as usize][lane]
    }

    #[inline]
    pub fn set(&mut self, lane: usize, row: u32, value: u64) {
        self.rows[self.window[lane] + row as usize][lane] = value;
    }

    #[inline]
    pub fn jump(&mut self, mask: u32, target: u32) {
        match mask {
            u32::MAX => self.pc = [target; 32],
            _ => lanes(mask).for_each(|lane| self.pc[lane] = target),
        }
    }

    /// The lanes of `mask` that stand at `pc`.
    pub fn standing_at(&self, mask: u32, pc: u32) -> u32 {
        (0..32).fold(0, |found, lane| found | u32::from(self.pc[lane] == pc) << lane) & mask
    }

    /// The group to run next; none if every lane waits or polls.
    pub fn choose_group(&self) -> Option<Group> {
        let ready = self.ready();
        let candidates = ready & !self.polling;
        let lowest = lanes(candidates).next()?;
        if self.standing_at(ready, self.pc[lowest]) == ready {
            return Some(Group { lanes: ready, leader: lowest, meeting: u32::MAX });
        }
        let leader = lanes(candidates).min_by_key(|&lane| {
            let is_pausing = self.pausing & (1 << lane) != 0;
            (is_pausing, Reverse(self.threads[lane].depth()), self.pc[lane])
        })?;
        let group = self.standing_at(ready, self.pc[leader]);
        let ahead = lanes(ready & !group).map(|lane| self.pc[lane]).filter(|&pc| pc > self.pc[leader]);
        Some(Group { lanes: group, leader, meeting: ahead.min().unwrap_or(u32::MAX) })
    }

    /// Where the window of the function with this index starts. It is made on first use.
    pub fn window_of(&mut self, program: &Program, index: usize) -> usize {
        self.windows.resize(self.windows.len().max(index + 1), None);
        *self.windows[index].get_or_insert_with(|| {
            let function = &program.functions[index];
            let start = self.rows.len();
            self.rows.resize(start + function.rows as usize, [0; 32]);
            for constant in &function.constants {
                self.rows[start + constant.row as usize] = [constant.value; 32];
            }
            start
        })
    }

    /// Gives a lane a frame for a function that has a body, and sends it there.
    pub fn enter(&mut self, program: &Program, index: usize, window: usize, lane: usize, call: u32) {
        let function = &program.functions[index];
        let thread = &mut self.threads[lane];
        let frame = thread.push_frame(index, function, call);
        if frame.is_recursive {
            thread.saved.extend(self.rows[window..][..function.rows as usize].iter().map(|row| row[lane]));
        }
        self.pc[lane] = function.entry.unwrap_or_default();
        self.window[lane] = window;
        self.set(lane, FRAME, STACK + frame.start as u64);
    }
}
