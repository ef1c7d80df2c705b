//! One warp's turn: the loop over instructions.
//!
//! Each lane has its own program counter. Those that stand at the same instruction run it together. Of the groups that
//! can run, the one that is deepest in calls and earliest in the code goes first, which brings diverged lanes back
//! together. A group that keeps polling memory lets the others pass, since it may be waiting for one of them.

use super::calls::Thread;
use super::{Machine, Result, coordinates, stop};
use crate::FailureKind;
use crate::program::{Flags, Instruction, Op, Program, Row, Special, ZERO, lanes};

/// After so many instructions, a turn ends at the next jump.
const TURN: u32 = 1 << 13;
/// A group that reads volatile or atomic memory so often, and then jumps back, is taken to be waiting.
const POLLS: u32 = 32;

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
    polling: u32,
    /// These stand at `activemask`, and let others catch up first.
    pausing: u32,
    /// How often it has polled since a group last gave way.
    polls: u32,
    /// Whether its barrier has counted it.
    pub has_arrived: bool,
}

/// A warp, with all that it can touch.
pub struct Turn<'t, 'p> {
    pub machine: &'t mut Machine<'p>,
    pub warp: &'t mut Warp,
    pub shared: &'t mut [Vec<u8>],
    pub block: [u32; 3],
    pub has_given_way: bool,
}

impl Warp {
    pub fn start(&mut self, program: &Program, kernel: usize, index: usize, threads: usize) {
        (self.index, self.alive) = (index, u32::MAX >> (32 - threads));
        (self.exchanging, self.at_barrier, self.polling, self.pausing, self.has_arrived) = (0, 0, 0, 0, false);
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

    /// The group to run, its first lane, and the next instruction at which other lanes stand.
    fn choose(&self) -> Option<(u32, usize, u32)> {
        let ready = self.ready();
        let first = lanes(ready & !self.polling).next()?;
        if self.standing_at(ready, self.pc[first]) == ready {
            return Some((ready, first, u32::MAX));
        }
        let order = |&lane: &usize| (self.pausing >> lane & 1, !self.threads[lane].depth(), self.pc[lane]);
        let first = lanes(ready & !self.polling).min_by_key(order)?;
        let group = self.standing_at(ready, self.pc[first]);
        let ahead = lanes(ready & !group).map(|lane| self.pc[lane]).filter(|&pc| pc > self.pc[first]);
        Some((group, first, ahead.min().unwrap_or(u32::MAX)))
    }
}

impl Turn<'_, '_> {
    pub fn run(&mut self, step_limit: u64) -> Result<()> {
        let mut steps = 0;
        while steps < TURN {
            let Some((group, first, meeting)) = self.warp.choose() else {
                self.warp.polling = 0;
                break;
            };
            self.warp.polling &= !group;
            if self.machine.counts.instructions > step_limit {
                return stop(FailureKind::Limit, first, format!("the limit of {step_limit} steps is reached"));
            }
            steps += self.run_group(group, first, meeting)?;
            if self.warp.exchanging != 0 {
                self.complete_exchanges()?;
            }
        }
        Ok(())
    }

    /// Runs until the group splits, waits, or comes to `meeting`. Returns how many instructions that took.
    fn run_group(&mut self, group: u32, first: usize, meeting: u32) -> Result<u32> {
        let (program, window, size) = (self.machine.program, self.warp.window[first], u64::from(group.count_ones()));
        let (mut pc, mut steps) = (self.warp.pc[first], 0);
        loop {
            let (instruction, rows) = (&program.code[pc as usize], &mut self.warp.rows[window..]);
            if matches!(instruction.op, Op::ActiveMask) {
                if steps > 0 || self.warp.pausing & group != group {
                    self.warp.pausing |= group;
                    break;
                }
                self.warp.pausing &= !group;
            }
            steps += 1;
            self.machine.counts.instructions += size * u64::from(instruction.is_counted);
            let mask = if instruction.guard == ZERO { group } else { guarded(rows, instruction, group) };
            match instruction.op {
                _ if mask == 0 => {}
                Op::Rows(operation) => operation(rows, instruction, mask),
                Op::Branch if mask == group => {
                    let is_waiting = instruction.list <= pc && self.warp.polls >= POLLS;
                    if is_waiting {
                        (self.warp.polling, self.warp.polls, self.has_given_way) = (self.warp.polling | group, 0, true);
                    }
                    pc = instruction.list;
                    if is_waiting || pc >= meeting || steps >= TURN {
                        break;
                    }
                    continue;
                }
                _ => match self.execute(instruction, window, mask, pc) {
                    Ok(true) => {}
                    Ok(false) => {
                        self.warp.jump(group & !mask, pc + 1);
                        return Ok(steps);
                    }
                    Err(stop) => {
                        self.warp.jump(group, pc);
                        return Err(stop);
                    }
                },
            }
            pc += 1;
            if pc == meeting {
                break;
            }
        }
        self.warp.jump(group, pc);
        Ok(steps)
    }

    /// Returns whether the lanes of `mask` go on to the next instruction. If not, their counters are set.
    fn execute(&mut self, instruction: &Instruction, window: usize, mask: u32, pc: u32) -> Result<bool> {
        let (program, mode, first) = (self.machine.program, &instruction.mode, mask.trailing_zeros() as usize);
        let (sources, [result, second]) =
            (instruction.sources.map(|row| row as usize), instruction.results.map(|row| row as usize));
        let ([a, b, c, d], rows) = (sources, &mut self.warp.rows[window..]);
        let operands = |rows: &[Row], lane: usize| [rows[a][lane], rows[b][lane], rows[c][lane], rows[d][lane]];
        if mode.has(Flags::POLLS) && !matches!(instruction.op, Op::Store) {
            self.warp.polls = POLLS.min(self.warp.polls + 1);
        }
        match instruction.op {
            Op::Rows(operation) => operation(rows, instruction, mask),
            Op::Scalar(operation) => {
                lanes(mask).for_each(|lane| rows[result][lane] = operation(mode, operands(rows, lane)));
            }
            Op::Pair(operation) => {
                for lane in lanes(mask) {
                    [rows[result][lane], rows[second][lane]] = operation(mode, operands(rows, lane));
                }
            }
            Op::Pack | Op::Unpack => repack(rows, instruction, program.list(instruction, mode.count.into()), mask),
            Op::Special(special) => {
                lanes(mask).for_each(|lane| self.warp.rows[window + result][lane] = self.special(special, lane));
            }
            Op::ActiveMask => lanes(mask).for_each(|lane| rows[result][lane] = mask.into()),
            Op::Nothing => {}

            Op::Load => self.load(instruction, window, mask)?,
            Op::Store => self.store(instruction, window, mask)?,
            Op::Atomic(_) | Op::CompareAndSwap => lanes(mask).try_for_each(|lane| self.atomic(instruction, lane))?,
            Op::Copy => lanes(mask).try_for_each(|lane| self.start_copy(instruction, lane))?,
            Op::CommitCopies => lanes(mask).for_each(|lane| self.warp.threads[lane].committed += 1),
            Op::AwaitCopies => {
                let pending = rows[sources[0]][first];
                lanes(mask).try_for_each(|lane| self.finish_copies(lane, Some(pending)))?;
            }
            Op::AwaitAllCopies => lanes(mask).try_for_each(|lane| self.finish_copies(lane, None))?,
            Op::Allocate | Op::SaveStack | Op::RestoreStack => {
                lanes(mask).try_for_each(|lane| self.warp.change_stack(program, instruction, lane))?;
            }

            Op::Trap => return stop(FailureKind::Trap, first, "the kernel trapped"),
            Op::Unsupported => {
                let statement = program.statement(pc);
                let name = statement.split(' ').find(|word| !word.starts_with('@')).unwrap_or_default();
                return stop(FailureKind::Unsupported, first, format!("the simulator does not cover this `{name}`"));
            }
            _ => return self.transfer(instruction, mask, pc).map(|()| false),
        }
        Ok(true)
    }

    /// The instructions after which lanes are elsewhere, or wait.
    fn transfer(&mut self, instruction: &Instruction, mask: u32, pc: u32) -> Result<()> {
        self.warp.jump(mask, if matches!(instruction.op, Op::Branch) { instruction.list } else { pc });
        match instruction.op {
            Op::Switch => {
                let table = self.machine.program.list(instruction, instruction.offset as usize);
                for lane in lanes(mask) {
                    let index = self.warp.get(lane, instruction.sources[0]) as u32;
                    let Some(&target) = table.get(index as usize) else {
                        return stop(FailureKind::Fault, lane, format!("the jump table has no entry {index}"));
                    };
                    self.warp.pc[lane] = target;
                }
            }
            Op::Call => lanes(mask).try_for_each(|lane| self.call(instruction, lane))?,
            Op::Return => lanes(mask).try_for_each(|lane| self.leave(lane))?,
            Op::Exit => lanes(mask).try_for_each(|lane| self.exit(lane))?,
            Op::Warp(_) | Op::Matrix(_) => self.warp.exchanging |= mask,
            Op::Barrier(_) => self.warp.at_barrier |= mask,
            _ => {}
        }
        Ok(())
    }

    fn special(&self, special: Special, lane: usize) -> u64 {
        let grid = &self.machine.grid;
        u64::from(match special {
            Special::Thread(axis) => coordinates((32 * self.warp.index + lane) as u64, grid.threads)[usize::from(axis)],
            Special::BlockSize(axis) => grid.threads[usize::from(axis)],
            Special::Block(axis) => self.block[usize::from(axis)],
            Special::GridSize(axis) => grid.blocks[usize::from(axis)],
            Special::Lane => lane as u32,
            Special::LaneMask(parts) => {
                let own = 1u32 << lane;
                lanes(parts.into()).map(|part| [own - 1, own, !(own | (own - 1))][part]).sum()
            }
            Special::Warp => self.warp.index as u32,
            Special::DynamicShared => grid.shared_bytes,
            Special::Clock => return self.machine.counts.instructions,
            Special::Fixed(value) => value,
        })
    }
}

#[inline]
fn guarded(rows: &[Row], instruction: &Instruction, group: u32) -> u32 {
    let row = &rows[instruction.guard as usize];
    let set = match group.count_ones() {
        ..8 => lanes(group).fold(0, |set, lane| set | (row[lane] as u32 & 1) << lane),
        _ => (0..32).fold(0, |set, lane| set | (row[lane] as u32 & 1) << lane),
    };
    group & if instruction.unless { !set } else { set }
}

/// `mov` between a register and a vector of its pieces.
fn repack(rows: &mut [Row], instruction: &Instruction, pieces: &[u32], mask: u32) {
    let (is_packing, width) = (matches!(instruction.op, Op::Pack), instruction.mode.ty.width());
    let bits = width / pieces.len() as u32;
    let low = if is_packing { instruction.results[0] } else { instruction.sources[0] } as usize;
    let high = low + usize::from(width > 64);
    for lane in lanes(mask) {
        if is_packing {
            let piece = |&row: &u32| u128::from(rows[row as usize][lane] & u64::MAX >> (64 - bits));
            let whole = pieces.iter().rev().fold(0, |whole, row| whole << bits | piece(row));
            rows[high][lane] = (whole >> 64) as u64;
            rows[low][lane] = whole as u64;
        } else {
            let whole = u128::from(rows[high][lane]) << 64 | u128::from(rows[low][lane]);
            pieces
                .iter()
                .zip(0..)
                .for_each(|(&row, index)| rows[row as usize][lane] = (whole >> (bits * index)) as u64);
        }
    }
}
