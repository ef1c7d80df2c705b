//! The sixteen barriers of a block.
//!
//! As the ISA has it, a thread first waits for the rest of its warp, and the warp then counts as 32 threads. Threads
//! that have exited are not waited for.

use super::warp::Warp;
use super::{Block, Result, stop};
use crate::FailureKind;
use crate::program::{Barrier, Flags, Op, Program, lanes};

pub type Barriers = [State; 16];

#[derive(Clone, Copy, Default)]
pub struct State {
    /// How many warps have arrived, and which of them wait.
    arrived: u32,
    waiting: u32,
    /// How many warps take part, where the instruction says so.
    expected: Option<u32>,
    votes: Votes,
}

/// How many threads gave each predicate.
#[derive(Clone, Copy, Default)]
struct Votes {
    yes: u32,
    no: u32,
}

impl Block {
    /// Counts a warp whose turn has ended, and opens the barriers that are then complete.
    pub fn update_barriers(&mut self, program: &Program, index: usize) -> Result<()> {
        let warp = &mut self.warps[index];
        if warp.alive != 0 {
            if warp.at_barrier != warp.alive || warp.has_arrived {
                return Ok(());
            }
            arrive(program, warp, &mut self.barriers)?;
        }
        let alive = self.warps.iter().filter(|warp| warp.alive != 0).count() as u32;
        for state in &mut self.barriers {
            if state.arrived > 0 && state.arrived >= state.expected.unwrap_or(alive) {
                for waiting in lanes(state.waiting) {
                    release(program, &mut self.warps[waiting], state.votes);
                }
                *state = State::default();
            }
        }
        Ok(())
    }
}

fn arrive(program: &Program, warp: &mut Warp, barriers: &mut Barriers) -> Result<()> {
    let first = warp.alive.trailing_zeros() as usize;
    let instruction = &program.code[warp.pc[first] as usize];
    let number = warp.get(first, instruction.sources[0]) as u32;
    let count = warp.get(first, instruction.sources[1]) as u32;
    let Some(state) = barriers.get_mut(number as usize) else {
        return stop(FailureKind::Fault, first, format!("there is no barrier {number}"));
    };
    let is_vote = matches!(instruction.op, Op::Barrier(Barrier::Count | Barrier::All | Barrier::Any));
    for lane in lanes(warp.alive) {
        let own = &program.code[warp.pc[lane] as usize];
        if warp.get(lane, own.sources[0]) as u32 != number {
            // Its lanes wait for each other at different barriers, for ever.
            return Ok(());
        }
        if warp.pc[lane] != warp.pc[first] && own.mode.has(Flags::ALIGNED) {
            let other = program.place(warp.pc[first]);
            let message = format!(
                "a warp must reach an aligned barrier together, but lane {first} waits{other}\nand this thread"
            );
            return stop(FailureKind::Fault, lane, message);
        }
        if is_vote && warp.get(lane, own.last_source()) & 1 != 0 {
            state.votes.yes += 1;
        } else if is_vote {
            state.votes.no += 1;
        }
    }
    let sources_without_count = if is_vote { 2 } else { 1 };
    if instruction.mode.source_count > sources_without_count {
        if count == 0 || !count.is_multiple_of(32) {
            return stop(FailureKind::Fault, first, format!("a barrier counts whole warps, and not {count} threads"));
        }
        state.expected = Some(count / 32);
    }
    state.arrived += 1;
    if matches!(instruction.op, Op::Barrier(Barrier::Arrive)) {
        release(program, warp, Votes::default());
    } else {
        state.waiting |= 1 << warp.index;
        warp.has_arrived = true;
    }
    Ok(())
}

fn release(program: &Program, warp: &mut Warp, votes: Votes) {
    for lane in lanes(warp.at_barrier) {
        let instruction = &program.code[warp.pc[lane] as usize];
        let answer = match instruction.op {
            Op::Barrier(Barrier::All) => u64::from(votes.no == 0),
            Op::Barrier(Barrier::Any) => u64::from(votes.yes != 0),
            _ => votes.yes.into(),
        };
        warp.set(lane, instruction.results[0], answer);
        warp.pc[lane] += 1;
    }
    warp.at_barrier = 0;
    warp.has_arrived = false;
}
