//! Branches, calls, and the ways in which lanes wait for each other.

use super::super::caller::Caller;
use super::super::{Result, stop};
use super::Turn;
use super::state::{JUNK, Waiting};
use crate::FailureKind;
use crate::address::function_index;
use crate::cubin::instruction::*;
use crate::cubin::{DRIVER_FUNCTIONS, INSTRUCTION_BYTES};
use crate::program::lanes;

/// The first uniform register that a function of the driver keeps.
const FIRST_KEPT_UNIFORM: usize = 36;

fn pair(first: u8) -> Operand {
    Operand::Register(first, 2, Marks::default())
}

impl Turn<'_, '_> {
    pub(super) fn control(&mut self, instruction: &Instruction, flow: Flow, group: usize, active: u32) -> Result<()> {
        let first = active.trailing_zeros() as usize;
        let sources = &instruction.sources;
        let barrier = if let Some(&Operand::Convergence(barrier)) = sources.first() { barrier } else { 0 };
        let warp = &mut *self.warp;
        match flow {
            Flow::BranchIfSplit if warp.get(sources[0], first) as u32 & warp.alive == warp.groups[group].lanes => {}
            Flow::Branch | Flow::BranchIfSplit => self.jump(&sources[sources.len() - 1..], group, active),
            Flow::Call | Flow::Return => self.jump(sources, group, active),
            Flow::CallDriver => lanes(active).try_for_each(|lane| self.call_driver(sources[0], lane))?,
            Flow::NextAddress => {
                lanes(active).for_each(|lane| warp.set(instruction.results[0], lane, warp.get(sources[0], lane)))
            }
            Flow::Exit => {
                warp.alive &= !active;
                warp.groups[group].lanes &= !active;
                lanes(active).for_each(|lane| self.land_copies(lane, 0));
            }
            Flow::Trap => return stop(FailureKind::Trap, first, "trap"),
            Flow::Yield => {}
            Flow::StartRegion => lanes(active).for_each(|lane| warp.convergence[usize::from(barrier)][lane] = active),
            Flow::EndRegion => warp.split(group, active).waiting = Waiting::ToConverge(barrier),
            Flow::SaveConvergence => {
                for lane in lanes(active) {
                    let members = std::mem::take(&mut warp.convergence[usize::from(barrier)][lane]);
                    warp.set(instruction.results[0], lane, members.into());
                }
            }
            Flow::RestoreConvergence => lanes(active)
                .for_each(|lane| warp.convergence[usize::from(barrier)][lane] = warp.get(sources[1], lane) as u32),
            Flow::Meet { is_exclusive, is_collective } => {
                let masks: [u32; 32] =
                    std::array::from_fn(|lane| sources.first().map_or(u32::MAX, |&mask| warp.get(mask, lane) as u32));
                for same in by_value(active, |lane| if is_exclusive { masks[lane].into() } else { 0 }) {
                    let mask = lanes(same).fold(0, |all, lane| all | masks[lane]);
                    warp.split(group, same).waiting = Waiting::ForLanes { mask, is_collective };
                }
            }
            Flow::Barrier { waits, reduction } => {
                return self.come_to_barrier(instruction, waits, reduction, group, active);
            }
            Flow::BarrierResult => {
                let outcome = warp.barrier_outcome;
                let result = [outcome.votes, (outcome.votes == outcome.voters).into(), (outcome.votes != 0).into()]
                    [usize::from(warp.reduction)];
                lanes(active).for_each(|lane| warp.give(instruction, lane, [result.into(), (result != 0).into()]));
            }
        }
        Ok(())
    }

    /// The target is the sum of the operands.
    fn jump(&mut self, operands: &[Operand], group: usize, active: u32) {
        let target_of =
            |lane| operands.iter().fold(0u32, |sum, &operand| sum.wrapping_add(self.warp.get(operand, lane) as u32));
        let targets: [u32; 32] = std::array::from_fn(target_of);
        for same in by_value(active, |lane| targets[lane].into()) {
            let target = targets[same.trailing_zeros() as usize] as usize;
            self.warp.split(group, same).next =
                if target.is_multiple_of(INSTRUCTION_BYTES) { target / INSTRUCTION_BYTES } else { usize::MAX / 2 };
        }
    }

    fn call_driver(&mut self, target: Operand, lane: usize) -> Result<()> {
        let name = function_index(self.warp.get(target, lane) as u64).and_then(|index| DRIVER_FUNCTIONS.get(index));
        let returns_here = self.warp.get(pair(20), lane) == ((self.warp.at + 1) * INSTRUCTION_BYTES) as u128;
        let Some(&name) = name.filter(|_| returns_here) else {
            return stop(FailureKind::Fault, lane, "the call has no target in the driver, or no return address");
        };
        let mut arguments = [4, 6, 8, 10].map(|first| self.warp.get(pair(first), lane) as u64);
        // The line of an assertion has one word.
        arguments[2] &= u64::from(u32::MAX);
        let count = match name {
            "vprintf" => 2,
            "__assertfail" => 4,
            _ => 1,
        };
        let result = (self as &mut dyn Caller).run_driver_function(name, &arguments[..count], lane)?;

        let warp = &mut *self.warp;
        let is_kept = |number: &usize| matches!(number, 1 | 2 | 16..32) || (*number >= 32 && number % 8 >= 4);
        (0..usize::from(ZERO_REGISTER))
            .filter(|number| !is_kept(number))
            .for_each(|number| warp.registers[number][lane] = JUNK);
        warp.uniforms[..FIRST_KEPT_UNIFORM].fill(JUNK);
        warp.set(Operand::Predicates, lane, !warp.get(Operand::Predicates, lane));
        warp.set(pair(4), lane, result.into());
        Ok(())
    }

    fn come_to_barrier(
        &mut self,
        instruction: &Instruction,
        waits: bool,
        reduction: Option<u8>,
        group: usize,
        active: u32,
    ) -> Result<()> {
        let first = active.trailing_zeros() as usize;
        let warp = &mut *self.warp;
        let [number, count] = [0, 1].map(|index| warp.get(instruction.sources[index], first) as u32);
        let is_packed = matches!(instruction.sources[..2], [Operand::Register(..), Operand::Register(..)]);
        let before = self.launch.code.instructions.get(warp.at.wrapping_sub(1)).map(|before| before.op);
        if active != warp.alive && !matches!(before, Some(Op::Flow(Flow::Meet { is_collective: true, .. }))) {
            return stop(FailureKind::Fault, first, "only part of the warp comes to a barrier");
        }
        if number % 16 >= self.launch.code.barriers {
            return stop(FailureKind::Fault, first, format!("the kernel does not declare barrier {}", number % 16));
        }
        if let Some(reduction) = reduction {
            warp.reduction = reduction;
            warp.votes |= active & warp.mask(instruction.sources[2]);
        }
        warp.split(group, active).waiting = Waiting::ToArrive {
            barrier: number as u8 % 16,
            threads: if is_packed { count >> 16 } else { count },
            waits,
        };
        Ok(())
    }

    /// Lets go each set of groups whose lanes have all come.
    pub(super) fn join_groups(&mut self) -> Result<()> {
        self.warp.groups.retain(|group| group.lanes != 0);
        let mut index = 0;
        while let Some(&group) = self.warp.groups.get(index) {
            index += 1;
            let warp = &mut *self.warp;
            let (awaited, there) = match group.waiting {
                Waiting::ToConverge(barrier) => {
                    let members =
                        lanes(group.lanes).fold(0, |all, lane| all | warp.convergence[usize::from(barrier)][lane]);
                    (members, warp.lanes_that(|waiting| waiting == group.waiting))
                }
                Waiting::ForLanes { mask, .. } => {
                    (mask, warp.lanes_that(|waiting| matches!(waiting, Waiting::ForLanes { .. })))
                }
                _ => continue,
            };
            let awaited = (awaited | group.lanes) & warp.alive;
            if awaited & !there == 0 {
                warp.release(awaited, Waiting::No);
                if matches!(group.waiting, Waiting::ForLanes { is_collective: true, .. }) {
                    self.exchange_across_groups(awaited)?;
                }
                index = 0;
            }
        }
        Ok(())
    }

    /// The groups with these lanes have met, perhaps each at an instruction of its own, and run those as one.
    fn exchange_across_groups(&mut self, members: u32) -> Result<()> {
        let code = &self.launch.code.instructions;
        let mut instructions = [&code[self.warp.at]; 32];
        let mut all = 0;
        for group in self.warp.groups.iter().filter(|group| group.lanes & members != 0) {
            lanes(group.lanes).for_each(|lane| instructions[lane] = code.get(group.next).unwrap_or(&code[0]));
            all |= group.lanes;
        }
        let first = all.trailing_zeros() as usize;
        let Op::Exchange(exchange) = instructions[first].op else { return Ok(()) };
        if lanes(all).any(|lane| instructions[lane].op != Op::Exchange(exchange)) {
            return stop(FailureKind::Fault, first, "lanes meet for different operations");
        }
        self.warp.exchange(exchange, all, &instructions);
        self.warp.groups.iter_mut().filter(|group| group.lanes & members != 0).for_each(|group| group.next += 1);
        Ok(())
    }
}

/// Parts some lanes into those that agree on a value.
fn by_value(mut rest: u32, value_of: impl Fn(usize) -> u64) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || {
        let value = value_of(lanes(rest).next()?);
        let same = lanes(rest).filter(|&lane| value_of(lane) == value).fold(0, |all, lane| all | 1 << lane);
        rest &= !same;
        Some(same)
    })
}
