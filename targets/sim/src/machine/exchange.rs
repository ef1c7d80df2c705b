//! Shuffles, votes, matches and reductions within a warp.
//!
//! A lane waits until all living members of its mask stand at an exchange of the same kind with the same mask. That
//! need not be the same instruction.

use super::{Result, Turn, stop};
use crate::FailureKind;
use crate::decode::min_or_max;
use crate::program::{Exchange, Flags, Instruction, Mode, Op, Row, lanes};

/// What a lane waits for, and with whom.
#[derive(Clone, Copy, PartialEq)]
struct Request {
    exchange: Exchange,
    members: u32,
}

impl<'p> Turn<'_, 'p> {
    fn instruction_of(&self, lane: usize) -> &'p Instruction {
        &self.machine.program.code[self.warp.pc[lane] as usize]
    }

    /// None for a matrix instruction.
    fn request(&self, lane: usize) -> Option<Request> {
        let instruction = self.instruction_of(lane);
        let Op::Warp(exchange) = instruction.op else { return None };
        Some(Request { exchange, members: self.warp.get(lane, instruction.last_source()) as u32 })
    }

    pub fn complete_exchanges(&mut self) -> Result<()> {
        let mut unseen = self.warp.exchanging;
        while let Some(first) = lanes(unseen).next() {
            let instruction = self.instruction_of(first);
            let request = self.request(first);
            let group = match request {
                Some(_) => lanes(unseen).filter(|&lane| self.request(lane) == request).map(|lane| 1 << lane).sum(),
                None => self.warp.standing_at(unseen, self.warp.pc[first]),
            };
            unseen &= !group;
            let members = request.map_or(u32::MAX, |request| request.members);
            if let Some(lane) = lanes(group & !members).next() {
                return stop(FailureKind::Fault, lane, format!("lane {lane} is not in its own mask, {members:#010x}"));
            }
            if group != members & self.warp.alive {
                continue;
            }
            match instruction.op {
                Op::Matrix(_) if group != u32::MAX => {
                    return stop(FailureKind::Fault, first, "a matrix instruction needs all 32 threads of the warp");
                }
                Op::Matrix(matrix) => self.matrix(instruction, matrix)?,
                Op::Warp(exchange) => self.exchange(exchange, &instruction.mode, group),
                _ => {}
            }
            self.warp.exchanging &= !group;
            lanes(group).for_each(|lane| self.warp.pc[lane] += 1);
        }
        Ok(())
    }

    fn exchange(&mut self, exchange: Exchange, mode: &Mode, group: u32) {
        use Exchange::*;
        // PTX leaves open what a shuffle reads from a lane that takes no part. Here it is zero.
        let mut offered: Row = [0; 32];
        lanes(group).for_each(|lane| offered[lane] = self.warp.get(lane, self.instruction_of(lane).sources[0]));
        let first = group.trailing_zeros() as usize;
        let values = lanes(group).map(|lane| offered[lane]);
        // The lanes that offer `value`, in the bits of `mask`.
        let having = |value: u64, mask: u64| -> u32 {
            lanes(group).filter(|&lane| (offered[lane] ^ value) & mask == 0).map(|lane| 1 << lane).sum()
        };
        let pick = |a: u64, b: u64| match mode.ty.format() {
            Some(_) => min_or_max(mode, a, b),
            None if (mode.ty.rank(b) > mode.ty.rank(a)) == mode.has(Flags::HIGH) => b,
            None => a,
        };
        let common = match exchange {
            All => u64::from(having(1, 1) == group),
            Any => u64::from(having(1, 1) != 0),
            Uniform => u64::from(having(offered[first], 1) == group),
            Ballot => having(1, 1).into(),
            MatchAll if having(offered[first], mode.ty.mask()) == group => group.into(),
            Elect => first as u64,
            Sum => values.fold(0, u64::wrapping_add),
            Least | Greatest => values.fold(offered[first], pick),
            And => values.fold(u64::MAX, |a, b| a & b),
            Or => values.fold(0, |a, b| a | b),
            Xor => values.fold(0, |a, b| a ^ b),
            _ => 0,
        };
        for lane in lanes(group) {
            let instruction = self.instruction_of(lane);
            let (value, predicate) = match exchange {
                ShuffleUp | ShuffleDown | ShuffleButterfly | ShuffleIndex => {
                    let [b, c] = [1, 2].map(|source| self.warp.get(lane, instruction.sources[source]) as i32);
                    let source = shuffle_source(exchange, lane as i32, b, c);
                    (offered[source.unwrap_or(lane)], source.is_some())
                }
                MatchAny => (having(offered[lane], mode.ty.mask()).into(), false),
                Elect => (common, lane == first),
                _ => (common, common != 0),
            };
            self.warp.set(lane, instruction.results[0], value);
            self.warp.set(lane, instruction.results[1], predicate.into());
        }
    }
}

/// The lane to read, if it is in range.
fn shuffle_source(exchange: Exchange, lane: i32, b: i32, c: i32) -> Option<usize> {
    let amount = b & 31;
    let segment = c >> 8 & 31;
    let bound = (lane & segment) | (c & 31 & !segment);
    let source = match exchange {
        Exchange::ShuffleUp => return (lane - amount >= bound).then_some((lane - amount) as usize),
        Exchange::ShuffleDown => lane + amount,
        Exchange::ShuffleButterfly => lane ^ amount,
        _ => (lane & segment) | (amount & !segment),
    };
    (source <= bound).then_some(source as usize)
}
