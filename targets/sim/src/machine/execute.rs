//! One warp's turn: the loop over instructions.

use super::warp::Group;
use super::{Result, Turn, coordinates, stop};
use crate::FailureKind;
use crate::program::{Flags, Instruction, Op, Relations, Row, Special, ZERO, lanes};

/// After so many instructions, a turn ends at the next jump.
const TURN: u32 = 1 << 13;

/// A group that reads volatile or atomic memory so often, and then jumps back, is taken to be waiting.
const POLLS: u32 = 32;

/// Where the lanes that ran an instruction go.
enum Flow {
    Next,
    /// They have their own program counters set, or wait.
    Elsewhere,
}

impl Turn<'_, '_> {
    pub fn run(&mut self, step_limit: u64) -> Result<()> {
        let mut steps = 0;
        while steps < TURN {
            let Some(group) = self.warp.choose_group() else {
                self.warp.polling = 0;
                break;
            };
            self.warp.polling &= !group.lanes;
            if self.machine.counts.instructions > step_limit {
                return stop(FailureKind::Limit, group.leader, format!("the limit of {step_limit} steps is reached"));
            }
            steps += self.run_group(group)?;
            if self.warp.exchanging != 0 {
                self.complete_exchanges()?;
            }
        }
        Ok(())
    }

    /// Runs until the group splits, waits, or meets other lanes. Returns how many instructions that took.
    fn run_group(&mut self, group: Group) -> Result<u32> {
        let Group { lanes: group, leader: first, meeting } = group;
        let program = self.machine.program;
        let window = self.warp.window[first];
        let size = u64::from(group.count_ones());
        let mut pc = self.warp.pc[first];
        let mut steps = 0;
        loop {
            let instruction = &program.code[pc as usize];
            let rows = &mut self.warp.rows[window..];
            if matches!(instruction.op, Op::ActiveMask) {
                if steps > 0 || self.warp.pausing & group != group {
                    self.warp.pausing |= group;
                    break;
                }
                self.warp.pausing &= !group;
            }
            steps += 1;
            if instruction.is_counted {
                self.machine.counts.instructions += size;
            }
            let mask = if instruction.guard == ZERO { group } else { guarded(rows, instruction, group) };
            match instruction.op {
                _ if mask == 0 => {}
                Op::Rows(operation) => operation(rows, instruction, mask),
                Op::Branch if mask == group => {
                    let is_waiting = instruction.list <= pc && self.warp.polls >= POLLS;
                    if is_waiting {
                        self.warp.polling |= group;
                        self.warp.polls = 0;
                        self.has_given_way = true;
                    }
                    pc = instruction.list;
                    if is_waiting || pc >= meeting || steps >= TURN {
                        break;
                    }
                    continue;
                }
                _ => match self.execute(instruction, window, mask, pc) {
                    Ok(Flow::Next) => {}
                    Ok(Flow::Elsewhere) => {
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

    fn execute(&mut self, instruction: &Instruction, window: usize, mask: u32, pc: u32) -> Result<Flow> {
        let program = self.machine.program;
        let mode = &instruction.mode;
        let first = mask.trailing_zeros() as usize;
        let [a, b, c, d] = instruction.sources.map(|row| row as usize);
        let [result, second] = instruction.results.map(|row| row as usize);
        let rows = &mut self.warp.rows[window..];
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
            Op::Pack => pack(rows, instruction, program.list(instruction, mode.count.into()), mask),
            Op::Unpack => unpack(rows, instruction, program.list(instruction, mode.count.into()), mask),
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
                let pending = rows[a][first];
                lanes(mask).try_for_each(|lane| self.finish_copies(lane, Some(pending)))?;
            }
            Op::AwaitAllCopies => lanes(mask).try_for_each(|lane| self.finish_copies(lane, None))?,
            Op::Allocate | Op::SaveStack | Op::RestoreStack => {
                lanes(mask).try_for_each(|lane| self.change_stack(instruction, lane))?;
            }

            Op::Trap => return stop(FailureKind::Trap, first, "the kernel trapped"),
            Op::Unsupported => {
                let statement = program.statement(pc);
                let name = statement.split(' ').find(|word| !word.starts_with('@')).unwrap_or_default();
                return stop(FailureKind::Unsupported, first, format!("the simulator does not cover this `{name}`"));
            }
            _ => return self.transfer(instruction, mask, pc).map(|()| Flow::Elsewhere),
        }
        Ok(Flow::Next)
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
            Special::LaneMask(relations) => lane_mask(relations, lane),
            Special::Warp => self.warp.index as u32,
            Special::DynamicShared => grid.shared_bytes,
            Special::Clock => return self.machine.counts.instructions,
            Special::Fixed(value) => value,
        })
    }
}

/// The lanes of `group` whose predicate lets them run the instruction.
#[inline]
fn guarded(rows: &[Row], instruction: &Instruction, group: u32) -> u32 {
    let row = &rows[instruction.guard as usize];
    let add_lane = |set: u32, lane: usize| set | ((row[lane] as u32 & 1) << lane);
    // For many lanes, a loop over all of them is the faster.
    let set = if group.count_ones() < 8 { lanes(group).fold(0, add_lane) } else { (0..32).fold(0, add_lane) };
    if instruction.is_guard_negated { group & !set } else { group & set }
}

/// `mov` from a vector of pieces to a register. One of 128 bits has two rows.
fn pack(rows: &mut [Row], instruction: &Instruction, pieces: &[u32], mask: u32) {
    let width = instruction.mode.ty.width();
    let bits = width / pieces.len() as u32;
    let result = instruction.results[0] as usize;
    for lane in lanes(mask) {
        let mut whole = 0u128;
        for &piece in pieces.iter().rev() {
            whole = (whole << bits) | u128::from(rows[piece as usize][lane] & (u64::MAX >> (64 - bits)));
        }
        rows[result][lane] = whole as u64;
        if width > 64 {
            rows[result + 1][lane] = (whole >> 64) as u64;
        }
    }
}

/// `mov` from a register to a vector of its pieces.
fn unpack(rows: &mut [Row], instruction: &Instruction, pieces: &[u32], mask: u32) {
    let width = instruction.mode.ty.width();
    let bits = width / pieces.len() as u32;
    let source = instruction.sources[0] as usize;
    for lane in lanes(mask) {
        let high = if width > 64 { rows[source + 1][lane] } else { 0 };
        let mut whole = (u128::from(high) << 64) | u128::from(rows[source][lane]);
        for &piece in pieces {
            rows[piece as usize][lane] = whole as u64;
            whole >>= bits;
        }
    }
}

fn lane_mask(relations: Relations, lane: usize) -> u32 {
    let own = 1u32 << lane;
    let lower = own - 1;
    let part = |relation, lanes| if relations.contains(relation) { lanes } else { 0 };
    part(Relations::LESS, lower) | part(Relations::EQUAL, own) | part(Relations::GREATER, !(lower | own))
}
