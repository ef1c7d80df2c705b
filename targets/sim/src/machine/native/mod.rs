//! Runs a launch of a cubin, instruction by instruction, as if each result were there at once. That the control bits
//! allow this is checked first.
//!
//! It is as strict as the hardware may be. Registers start with junk, a split warp stays split until it is told to join,
//! a collective sees only the lanes that are there, and an asynchronous copy lands only when it is waited for.

mod accesses;
mod collectives;
mod floats;
mod flow;
mod integers;
mod state;

use std::collections::VecDeque;

use super::memory::UNWRITTEN;
use super::{MAX_POLLING_ROUNDS, MAX_WARPS, Machine, Result, Stop, coordinates, stop, triple, volume};
use crate::address::Space;
use crate::cubin::instruction::*;
use crate::cubin::{CONSTANT_REGION, Code, Cubin, PARAMETERS};
use crate::program::{Kernel, lanes};
use crate::{Failure, FailureKind};
pub use floats::Estimates;
use state::{Barrier, Waiting, Warp};

/// The stack pointer starts here, and the first KB of shared memory is the system's.
const STACK_TOP: u32 = 1 << 23;
const SHARED_START: usize = 0x400;
/// What the driver gives for the descriptor of global memory, which means nothing here.
const DESCRIPTOR: u64 = 0x5eed_5eed_0000_0001;
/// How many instructions a group of lanes runs before others get a turn.
const SLICE: u32 = 4096;

/// What all the blocks of a launch share.
struct Launch<'l> {
    cubin: &'l Cubin,
    code: &'l Code,
    kernel: &'l Kernel,
    /// Constant bank 0.
    bank: Vec<u8>,
    estimates: Estimates,
    step_limit: u64,
}

struct Block {
    index: [u32; 3],
    warps: Vec<Warp>,
    shared: Vec<u8>,
    barriers: [Barrier; 16],
}

/// A warp, with all that it can touch.
struct Turn<'t, 'p> {
    machine: &'t mut Machine<'p>,
    launch: &'t Launch<'t>,
    warp: &'t mut Warp,
    shared: &'t mut [u8],
    block: [u32; 3],
}

impl Machine<'_> {
    /// As `run`, for a machine that was made for the cubin's program.
    pub fn run_native(
        &mut self,
        cubin: &Cubin,
        kernel: &Kernel,
        parameters: &[Vec<u8>],
        estimates: Estimates,
        step_limit: u64,
    ) -> std::result::Result<(), Failure> {
        kernel.check(&self.grid)?;
        cubin.check_kernel(kernel).map_err(|why| Failure::new(FailureKind::Fault, why))?;
        let code = &cubin.code[kernel.function];
        let launch = Launch { cubin, code, kernel, bank: self.launch_bank(code, parameters), estimates, step_limit };
        self.run_native_blocks(&launch).map_err(|failure| Failure { printed: self.printed(), ..failure })
    }

    fn launch_bank(&mut self, code: &Code, parameters: &[Vec<u8>]) -> Vec<u8> {
        let mut bank = vec![0; code.launch_bank_bytes];
        for (&offset, value) in code.parameter_offsets.iter().zip(parameters) {
            bank[offset..].iter_mut().zip(value).for_each(|(to, from)| *to = *from);
        }
        let generic_parameters = self.add_buffer("the parameters".to_owned(), &bank) + PARAMETERS as u64;
        let mut put = |offset: usize, bytes: &[u8]| bank[offset..][..bytes.len()].copy_from_slice(bytes);
        put(
            0,
            [self.grid.threads, self.grid.blocks]
                .map(|extents| extents.map(u32::to_le_bytes))
                .as_flattened()
                .as_flattened(),
        );
        put(0x20, &Space::Local.window().to_le_bytes());
        put(0x28, &STACK_TOP.to_le_bytes());
        put(0x2c, &self.grid.shared_bytes.to_le_bytes());
        put(0x30, &1u64.to_le_bytes());
        put(0xd0, &self.memory.regions[CONSTANT_REGION].start.to_le_bytes());
        put(0x10c, &1u32.to_le_bytes());
        put(0x198, &generic_parameters.to_le_bytes());
        put(0x208, &DESCRIPTOR.to_le_bytes());
        bank
    }

    /// In the order that `run_blocks` has.
    fn run_native_blocks(&mut self, launch: &Launch) -> std::result::Result<(), Failure> {
        let threads = volume(self.grid.threads) as usize;
        let shared_bytes = launch.code.shared_bytes.max(SHARED_START) + self.grid.shared_bytes as usize;
        let mut unstarted = 0..volume(self.grid.blocks);
        let mut waiting = VecDeque::new();
        loop {
            if waiting.len() < MAX_WARPS / threads.div_ceil(32)
                && let Some(linear) = unstarted.next()
            {
                let warps = (0..threads).step_by(32).map(|first| Warp::new(first, (threads - first).min(32))).collect();
                let index = coordinates(linear, self.grid.blocks);
                waiting.push_front(Block {
                    index,
                    warps,
                    shared: vec![UNWRITTEN; shared_bytes],
                    barriers: Default::default(),
                });
            }
            if waiting.is_empty() {
                return Ok(());
            }
            for _ in 0..waiting.len() {
                let Some(mut block) = waiting.pop_front() else { break };
                if !self.run_native_block(launch, &mut block)? {
                    waiting.push_back(block);
                }
            }
        }
    }

    /// Returns whether the block has ended. If not, it seems to wait for another.
    fn run_native_block(&mut self, launch: &Launch, block: &mut Block) -> std::result::Result<bool, Failure> {
        let mut polling_rounds = 0;
        while polling_rounds < MAX_POLLING_ROUNDS {
            let (mut has_run, mut has_yielded) = (false, false);
            for index in 0..block.warps.len() {
                let mut turn = Turn {
                    machine: self,
                    launch,
                    warp: &mut block.warps[index],
                    shared: &mut block.shared,
                    block: block.index,
                };
                match turn.run() {
                    Ok(None) => continue,
                    Ok(Some(yielded)) => (has_run, has_yielded) = (true, has_yielded || yielded),
                    Err(stop) => return Err(self.blame_native(launch, block, index, *stop)),
                }
                block.update_barriers(index);
            }
            match block.warps.iter().position(|warp| warp.alive != 0) {
                None => return Ok(true),
                Some(index) if !has_run => {
                    let warp = &mut block.warps[index];
                    warp.at = warp.groups[0].next - 1;
                    let lane = warp.groups[0].lanes.trailing_zeros() as usize;
                    let stop =
                        Stop { kind: FailureKind::Deadlock, message: "its block is in a deadlock".to_owned(), lane };
                    return Err(self.blame_native(launch, block, index, stop));
                }
                Some(_) => polling_rounds += u32::from(has_yielded),
            }
        }
        Ok(false)
    }

    fn blame_native(&self, launch: &Launch, block: &Block, warp: usize, Stop { kind, message, lane }: Stop) -> Failure {
        let place = launch.code.place(&launch.kernel.name, block.warps[warp].at);
        Failure::new(
            kind,
            format!("thread {} of block {}: {message}{place}", self.thread(warp, lane), triple(block.index)),
        )
    }
}

impl Block {
    /// Lets a warp arrive once all its lanes have, and opens each barrier at which all that it counts have.
    fn update_barriers(&mut self, index: usize) {
        let warp = &mut self.warps[index];
        if let Some(&Waiting::ToArrive { barrier, threads, waits }) = warp.groups.first().map(|group| &group.waiting)
            && warp
                .groups
                .iter()
                .all(|group| matches!(group.waiting, Waiting::ToArrive { barrier: other, .. } if other == barrier))
        {
            let state = &mut self.barriers[usize::from(barrier)];
            state.warps += 1;
            state.expected = threads.div_ceil(32);
            state.voters += warp.alive.count_ones();
            state.votes += (std::mem::take(&mut warp.votes) & warp.alive).count_ones();
            warp.release(warp.alive, if waits { Waiting::ForOthers(barrier) } else { Waiting::No });
        }
        let alive = self.warps.iter().filter(|warp| warp.alive != 0).count() as u32;
        for (state, barrier) in self.barriers.iter_mut().zip(0..) {
            if state.warps != 0 && state.warps >= if state.expected == 0 { alive } else { state.expected } {
                let outcome = std::mem::take(state);
                for warp in self.warps.iter_mut().filter(|warp| {
                    warp.groups.first().is_some_and(|group| group.waiting == Waiting::ForOthers(barrier))
                }) {
                    warp.barrier_outcome = outcome;
                    warp.release(warp.alive, Waiting::No);
                }
            }
        }
    }
}

impl Turn<'_, '_> {
    /// Runs the warp's groups until none can go on or one gives way. Says whether one did, or gives `None` if none ran.
    fn run(&mut self) -> Result<Option<bool>> {
        let mut outcome = None;
        while let Some(group) = self.warp.next_group() {
            let gives_way = self.run_group(group)?;
            self.join_groups()?;
            if gives_way {
                self.warp.note_spinning();
                return Ok(Some(true));
            }
            outcome = Some(false);
        }
        Ok(outcome)
    }

    /// Returns whether the group gave way while it could still run.
    fn run_group(&mut self, index: usize) -> Result<bool> {
        for _ in 0..SLICE {
            let group = &mut self.warp.groups[index];
            let (at, all) = (group.next, group.lanes);
            if all == 0 || group.waiting != Waiting::No {
                return Ok(false);
            }
            group.next += 1;
            self.warp.at = at;
            let first = all.trailing_zeros() as usize;
            let Some(instruction) = self.launch.code.instructions.get(at) else {
                return stop(FailureKind::Fault, first, "control leaves the code");
            };
            self.machine.counts.instructions += u64::from(all.count_ones());
            if self.machine.counts.instructions > self.launch.step_limit {
                return stop(
                    FailureKind::Limit,
                    first,
                    format!("the kernel has not ended after {} instructions", self.launch.step_limit),
                );
            }
            let active = all & self.warp.mask(instruction.guard);
            match instruction.op {
                Op::Unknown => {
                    return stop(FailureKind::Unsupported, first, "the simulator does not cover this instruction");
                }
                _ if active == 0 => {}
                Op::Flow(Flow::Yield) => return Ok(true),
                Op::Flow(flow) => self.control(instruction, flow, index, active)?,
                _ => self.execute(instruction, active)?,
            }
        }
        Ok(true)
    }

    fn execute(&mut self, instruction: &Instruction, active: u32) -> Result<()> {
        match instruction.op {
            Op::Access(access, place) => return self.access(instruction, access, place, active),
            Op::Matrix(matrix) => return self.matrix(instruction, matrix, active),
            Op::Exchange(exchange) => self.warp.exchange(exchange, active, &[instruction; 32]),
            Op::Integer(op) => lanes(active).for_each(|lane| self.warp.compute_integer(instruction, op, lane)),
            Op::Float(op, mode) => lanes(active)
                .for_each(|lane| self.warp.compute_float(instruction, op, mode, self.launch.estimates, lane)),
            Op::ReadSpecial => {
                for lane in lanes(active) {
                    let value = self.special(instruction.sources[0], lane)?;
                    self.warp.set(instruction.results[0], lane, value.into());
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn special(&self, operand: Operand, lane: usize) -> Result<u64> {
        let thread = self.warp.first_thread + lane;
        let own = 1u32 << lane;
        let Operand::Special(number) = operand else { return Ok(0) };
        Ok(u64::from(match usize::from(number) {
            0 => lane as u32,
            2 => 64 << 8,
            3 => ((thread / 32) << 8 | lane) as u32,
            number @ 0x21..=0x23 => coordinates(thread as u64, self.machine.grid.threads)[number - 0x21],
            number @ 0x25..=0x27 => self.block[number - 0x25],
            0x2f => (Space::Shared.window() >> 32) as u32,
            number @ 0x38..=0x3c => [own, own - 1, own | (own - 1), !(own | (own - 1)), !(own - 1)][number - 0x38],
            0x43 => 0,
            0x50 | 0x52 => return Ok(self.machine.counts.instructions),
            _ => return stop(FailureKind::Unsupported, lane, "the simulator does not cover this special register"),
        }))
    }
}
