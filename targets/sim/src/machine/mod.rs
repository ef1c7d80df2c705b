//! Runs a launch. This file has its set-up, and the order in which blocks and warps take turns.
//!
//! Blocks run one after another. Only when one keeps polling memory does the next start beside it, so that blocks which
//! wait for each other finish too. The order is fixed, so a launch always gives the same result.

mod access;
mod barrier;
mod caller;
mod calls;
mod exchange;
mod execute;
mod loads;
mod matrix;
mod memory;
mod native;
mod printf;
mod runtime;
mod thread;
mod warp;

use std::collections::VecDeque;
use std::fmt::Write;

use crate::address::LARGEST_SLOT;
use crate::program::{Kernel, Program, lanes};
use crate::{Counts, Failure, FailureKind};
use barrier::Barriers;
use memory::Memory;
pub use native::Estimates;
use warp::Warp;

/// In how many rounds a block's threads may seem to wait before other blocks get a turn.
const MAX_POLLING_ROUNDS: u32 = 16;
/// How many warps may be under way at once, which is about what a large GPU holds.
const MAX_WARPS: usize = 8192;
/// And how many registers they may have together, which is 1 GiB.
const MAX_ROWS: usize = 1 << 22;

/// The shape of a launch.
#[derive(Clone, Copy)]
pub struct Grid {
    pub blocks: [u32; 3],
    pub threads: [u32; 3],
    pub shared_bytes: u32,
    /// Shared variables count as aligned to this, even if they declare less.
    pub shared_alignment: u32,
}

/// The memory of one launch, and what it has counted and printed.
pub struct Machine<'p> {
    program: &'p Program,
    grid: Grid,
    memory: Memory,
    counts: Counts,
    printed: Vec<u8>,
}

#[derive(Default)]
struct Block {
    index: [u32; 3],
    warps: Vec<Warp>,
    /// By slot. Each is empty until it is touched.
    shared: Vec<Vec<u8>>,
    barriers: Barriers,
}

/// A warp, with all that it can touch.
struct Turn<'t, 'p> {
    machine: &'t mut Machine<'p>,
    warp: &'t mut Warp,
    shared: &'t mut [Vec<u8>],
    block: [u32; 3],
    /// Whether some lanes polled for so long that they let others pass.
    has_given_way: bool,
}

enum BlockState {
    Ended,
    /// It seems to wait for another block.
    Polling,
}

/// Why a thread cannot go on.
struct Stop {
    kind: FailureKind,
    message: String,
    lane: usize,
}

type Result<T> = std::result::Result<T, Box<Stop>>;

#[cold]
fn stop<T>(kind: FailureKind, lane: usize, message: impl Into<String>) -> Result<T> {
    Err(Box::new(Stop { kind, message: message.into(), lane }))
}

/// The place of the `linear`th thread or block among `size`.
fn coordinates(linear: u64, size: [u32; 3]) -> [u32; 3] {
    let [x, y, _] = size.map(u64::from);
    [linear % x, linear / x % y, linear / x / y].map(|coordinate| coordinate as u32)
}

fn volume(size: [u32; 3]) -> u64 {
    size.into_iter().map(u64::from).fold(1, u64::saturating_mul)
}

fn triple([x, y, z]: [u32; 3]) -> String {
    format!("({x}, {y}, {z})")
}

impl Kernel {
    /// Refuses what a GPU would refuse.
    pub fn check(&self, grid: &Grid) -> std::result::Result<(), Failure> {
        let name = &self.name;
        let threads = volume(grid.threads);
        let message = if threads == 0 || threads > 1024 || grid.threads[2] > 64 {
            format!("a block has 1 to 1024 threads, at most 64 deep, and not {}", triple(grid.threads))
        } else if volume(grid.blocks) == 0
            || grid.blocks[0] > i32::MAX as u32
            || grid.blocks[1].max(grid.blocks[2]) > 65535
        {
            format!("a grid has from (1, 1, 1) to (2147483647, 65535, 65535) blocks, and not {}", triple(grid.blocks))
        } else if u64::from(grid.shared_bytes) > LARGEST_SLOT {
            format!("no GPU has {} bytes of shared memory for a block", grid.shared_bytes)
        } else if let Some([x, y, z]) = self.required_block.filter(|&size| size != grid.threads.map(u64::from)) {
            format!("{name} requires blocks of ({x}, {y}, {z}) threads, and not {}", triple(grid.threads))
        } else if let Some(most) = self.max_threads.filter(|&most| threads > most) {
            format!("{name} allows at most {most} threads in a block, and not {threads}")
        } else {
            return Ok(());
        };
        Err(Failure::new(FailureKind::Launch, message))
    }
}

impl<'p> Machine<'p> {
    pub fn new(program: &'p Program, grid: Grid) -> Self {
        let memory = Memory::new(program, grid.shared_bytes);
        Self { program, grid, memory, counts: Counts::default(), printed: Vec::new() }
    }

    /// Copies `bytes` into global memory, and returns their address. `name` stands for them in messages.
    pub fn add_buffer(&mut self, name: String, bytes: &[u8]) -> u64 {
        self.memory.add_buffer(name, bytes)
    }

    /// What the buffer at `address` holds now.
    pub fn buffer(&self, address: u64) -> &[u8] {
        self.memory.buffer(address)
    }

    pub fn counts(&self) -> Counts {
        self.counts
    }

    pub fn printed(&self) -> String {
        String::from_utf8_lossy(&self.printed).into_owned()
    }

    /// Runs `kernel`, a kernel of the program, with the bytes of each of its parameters.
    pub fn run(
        &mut self,
        kernel: &Kernel,
        parameters: &[Vec<u8>],
        step_limit: u64,
    ) -> std::result::Result<(), Failure> {
        kernel.check(&self.grid)?;
        self.memory.set_parameters(&self.program.functions[kernel.function].parameters, parameters);
        self.run_blocks(kernel, step_limit).map_err(|failure| Failure { printed: self.printed(), ..failure })
    }

    fn run_blocks(&mut self, kernel: &Kernel, step_limit: u64) -> std::result::Result<(), Failure> {
        let mut unstarted = 0..volume(self.grid.blocks);
        let mut waiting = VecDeque::new();
        let mut spare = None;
        let max_warps = MAX_WARPS.min(MAX_ROWS / self.program.functions[kernel.function].rows as usize);
        let max_blocks = (max_warps / volume(self.grid.threads).div_ceil(32) as usize).max(1);
        // Each round gives one new block, and then each waiting block, a turn.
        loop {
            if waiting.len() < max_blocks
                && let Some(linear) = unstarted.next()
            {
                waiting.push_front(self.start_block(spare.take().unwrap_or_default(), linear, kernel));
            }
            if waiting.is_empty() {
                return Ok(());
            }
            for _ in 0..waiting.len() {
                let Some(mut block) = waiting.pop_front() else { break };
                match self.run_block(&mut block, step_limit)? {
                    BlockState::Ended => spare = Some(block),
                    BlockState::Polling => waiting.push_back(block),
                }
            }
        }
    }

    fn start_block(&self, mut block: Block, linear: u64, kernel: &Kernel) -> Block {
        let threads = volume(self.grid.threads) as usize;
        block.index = coordinates(linear, self.grid.blocks);
        block.barriers = Barriers::default();
        block.shared.resize(self.program.slots.len(), Vec::new());
        block.shared.iter_mut().for_each(Vec::clear);
        block.warps.resize_with(threads.div_ceil(32), Warp::default);
        for (index, warp) in block.warps.iter_mut().enumerate() {
            warp.start(self.program, kernel.function, index, (threads - 32 * index).min(32));
        }
        block
    }

    /// Gives each warp of the block turns, until the block ends or keeps polling.
    fn run_block(&mut self, block: &mut Block, step_limit: u64) -> std::result::Result<BlockState, Failure> {
        let mut polling_rounds = 0;
        while polling_rounds < MAX_POLLING_ROUNDS {
            let mut has_run = false;
            let mut has_polled = false;
            for index in 0..block.warps.len() {
                if block.warps[index].ready() != 0 {
                    has_run = true;
                    has_polled |=
                        self.run_warp(block, index, step_limit).map_err(|stop| self.blame(block, index, *stop))?;
                }
            }
            if !has_run {
                let has_ended = block.warps.iter().all(|warp| warp.alive == 0);
                return if has_ended { Ok(BlockState::Ended) } else { Err(self.deadlock(block)) };
            }
            if has_polled {
                polling_rounds += 1;
            }
        }
        Ok(BlockState::Polling)
    }

    /// Gives a warp one turn. Returns whether it kept polling.
    fn run_warp(&mut self, block: &mut Block, index: usize, step_limit: u64) -> Result<bool> {
        let warp = &mut block.warps[index];
        let mut turn =
            Turn { machine: self, warp, shared: &mut block.shared, block: block.index, has_given_way: false };
        turn.run(step_limit)?;
        let has_polled = turn.has_given_way;
        block.update_barriers(self.program, index)?;
        Ok(has_polled)
    }

    fn thread(&self, warp: usize, lane: usize) -> String {
        triple(coordinates((32 * warp + lane) as u64, self.grid.threads))
    }

    fn blame(&self, block: &Block, warp: usize, Stop { kind, message, lane }: Stop) -> Failure {
        let thread = self.thread(warp, lane);
        let place = self.program.place(block.warps[warp].pc[lane]);
        Failure::new(kind, format!("thread {thread} of block {}: {message}{place}", triple(block.index)))
    }

    /// Names the first few places at which threads wait.
    fn deadlock(&self, block: &Block) -> Failure {
        let waiting = || block.warps.iter().flat_map(|warp| lanes(warp.alive).map(move |lane| (warp, lane)));
        let mut message = format!("block {} is in a deadlock", triple(block.index));
        let mut seen = Vec::new();
        for (warp, lane) in waiting() {
            let pc = warp.pc[lane];
            if seen.len() < 4 && !seen.contains(&pc) {
                seen.push(pc);
                let others = waiting().filter(|(warp, lane)| warp.pc[*lane] == pc).count() - 1;
                let thread = self.thread(warp.index, lane);
                let place = self.program.place(pc);
                let _ = write!(message, "\nthread {thread} waits, with {others} more{place}");
            }
        }
        Failure::new(FailureKind::Deadlock, message)
    }
}
