//! Checks that a kernel's control bits keep each instruction from those that it depends on.
//!
//! It follows along every path what is *pending*: a result that is still in a pipeline of fixed length, or a read or a
//! write that a scoreboard barrier stands for. It asks more than the hardware does in two ways, both of which Heddle's
//! code keeps to: nothing is pending at a call or a return, and no unit is counted on to finish in order.

use std::collections::{BTreeMap, BTreeSet};

use super::Code;
use super::instruction::*;

/// No fixed latency is longer.
const HORIZON: u8 = 32;
/// The hardware takes these from the top of the registers that a kernel declares.
const HIDDEN_REGISTERS: usize = 2;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Pending {
    /// It was written so many cycles ago. The lower word of a wide product comes early.
    Result {
        place: u16,
        unit: Unit,
        is_early: bool,
        age: u8,
    },
    /// A tensor core took it as an operand so many cycles ago.
    Factor {
        place: u16,
        age: u8,
    },
    /// These two last until a wait for one of the barriers.
    Write {
        place: u16,
        barriers: u8,
    },
    Read {
        place: u16,
        barriers: u8,
    },
    /// The instruction before set these barriers in the last cycle.
    JustHeld {
        barriers: u8,
    },
}

/// Gives the index of the first instruction at fault, and the reason.
pub fn check(code: &Code) -> Result<(), (usize, String)> {
    let targets: BTreeSet<_> = code.instructions.iter().filter_map(branch_target).collect();
    let starts = code.functions.iter().map(|&(_, start)| start).chain([0]);
    let mut entries: BTreeMap<usize, BTreeSet<Pending>> = starts.map(|start| (start, BTreeSet::new())).collect();
    let mut unvisited: BTreeSet<_> = entries.keys().copied().collect();
    while let Some(start) = unvisited.pop_first() {
        let mut pending: Vec<_> = entries[&start].iter().copied().collect();
        let mut go_to = |target: usize, pending: &[Pending]| {
            let is_new = !entries.contains_key(&target);
            let known = entries.entry(target).or_default();
            let before = known.len();
            known.extend(pending);
            unvisited.extend((is_new || known.len() != before).then_some(target));
        };
        for at in start.. {
            let instruction = code.instructions.get(at).ok_or((at, "control runs off the end".to_owned()))?;
            check_form(instruction, code).and_then(|()| step(instruction, &mut pending)).map_err(|why| (at, why))?;
            if let Some(target) = branch_target(instruction) {
                go_to(target, &pending);
            }
            let is_sure = instruction.guard == Operand::Predicate(TRUE_PREDICATE, false);
            if is_sure && matches!(instruction.op, Op::Flow(Flow::Branch | Flow::Exit | Flow::Return)) {
                break;
            }
            if targets.contains(&(at + 1)) {
                go_to(at + 1, &pending);
                break;
            }
        }
    }
    Ok(())
}

fn branch_target(instruction: &Instruction) -> Option<usize> {
    match (instruction.op, instruction.sources.last()) {
        (Op::Flow(Flow::Branch | Flow::BranchIfSplit), Some(&Operand::Target(target))) => Some(target),
        _ => None,
    }
}

fn name_of(place: u16) -> String {
    match usize::from(place) {
        place @ FIRST_UNIFORM.. => format!("UR{}", place - FIRST_UNIFORM),
        place @ FIRST_PREDICATE.. => format!("P{}", place - FIRST_PREDICATE),
        place => format!("R{place}"),
    }
}

fn has_variable_time(unit: Unit) -> bool {
    matches!(unit, Unit::Function | Unit::Memory)
}

/// What can be told from the instruction alone.
fn check_form(instruction: &Instruction, code: &Code) -> Result<(), String> {
    let Control { stall, yields, holds_until_written, holds_until_read, .. } = instruction.control;
    let least_stall = match instruction.op {
        Op::Flow(Flow::StartRegion) => 1,
        Op::Flow(Flow::Barrier { .. }) => 6,
        Op::Access(Access::AwaitCopies, _) => 4,
        _ if instruction.unit == Unit::Branch => 5,
        _ => 0,
    };
    let holds = holds_until_written | holds_until_read;
    let problem = if instruction.op == Op::Unknown {
        "the instruction is not known"
    } else if stall < least_stall {
        "the stall is too short for such an instruction"
    } else if !yields && !(1..=11).contains(&stall) {
        "a stall of 0, or of more than 11, needs a yield"
    } else if holds >= 1 << 6 || (holds != 0 && !has_variable_time(instruction.unit)) {
        "it cannot hold that scoreboard barrier"
    } else {
        for &operand in instruction.results.iter().chain(&instruction.sources) {
            if let Operand::Register(first, count, _) | Operand::Address { base: first, words: count, .. } = operand
                && first != ZERO_REGISTER
                && (first % count != 0 || usize::from(first + count) + HIDDEN_REGISTERS > code.registers)
            {
                return Err(format!("R{first} is not aligned, or is beyond the registers that the kernel declares"));
            }
        }
        return Ok(());
    };
    Err(problem.to_owned())
}

/// The least cycles from a write to a read. A guard's reader is `Unit::Branch`.
fn latency(place: u16, writer: Unit, is_early: bool, reader: Unit) -> u8 {
    use Unit::*;
    let is_predicate = (FIRST_PREDICATE..FIRST_UNIFORM).contains(&place.into());
    match (writer, reader) {
        (Uniform, _) => 2,
        (Doubles, Logic) if is_predicate => 6,
        (_, Logic | Multiplier | WideMultiplier) if is_predicate => 4 + u8::from(writer == Logic && reader != Logic),
        _ if is_predicate => 13,
        (Tensor(cycles), Function) => cycles - 2,
        (Tensor(cycles), Memory) => cycles - 1,
        (Tensor(cycles), _) => cycles,
        (Doubles, Doubles) => 8,
        (Doubles, Function) => 6,
        (Doubles, Memory) => 7,
        (Doubles, _) => 10,
        (_, Tensor(_)) => 7,
        (_, Doubles) => 6,
        (_, Function | Branch) => 4,
        (WideMultiplier, Logic) if is_early => 3,
        (Logic, Logic) | (Halves, Halves) | (Multiplier | WideMultiplier, Multiplier | WideMultiplier) => 4,
        _ => 5,
    }
}

/// The least cycles between two writes, so that they land in order.
fn overwrite_latency(first: Unit, second: Unit) -> u8 {
    match (first, second) {
        (Unit::Tensor(cycles), _) => cycles - 4,
        (Unit::Doubles, Unit::Doubles) => 2,
        (Unit::Doubles, _) => 6,
        (Unit::Uniform, _) => 2,
        (_, Unit::Function | Unit::Memory | Unit::Tensor(_)) => 6,
        _ => 1,
    }
}

fn step(instruction: &Instruction, pending: &mut Vec<Pending>) -> Result<(), String> {
    let Control { stall, holds_until_written, holds_until_read, waits_for, .. } = instruction.control;
    let places = |operands: &[Operand]| {
        operands.iter().flat_map(|operand| operand.places()).map(|place| place as u16).collect::<Vec<_>>()
    };
    let (reads, writes, guard) =
        (places(&instruction.sources), places(&instruction.results), places(&[instruction.guard]));
    pending.retain(|entry| !matches!(entry, Pending::Write { barriers, .. } | Pending::Read { barriers, .. } if barriers & waits_for != 0));

    let unit = instruction.unit;
    let leaves = matches!(instruction.op, Op::Flow(Flow::Call | Flow::CallDriver | Flow::Return));
    for &entry in &*pending {
        let is_read = |place| leaves || reads.contains(&place) || guard.contains(&place);
        let is_written = |place| leaves || writes.contains(&place);
        let (place, problem) = match entry {
            Pending::Result { place, unit: writer, is_early, age } => {
                let readers =
                    [(reads.contains(&place), unit), (guard.contains(&place), Unit::Branch), (leaves, Unit::Tensor(0))];
                let for_reads = readers
                    .into_iter()
                    .filter(|&(reads, _)| reads)
                    .map(|(_, reader)| latency(place, writer, is_early, reader));
                let needed = for_reads
                    .chain(writes.contains(&place).then(|| overwrite_latency(writer, unit)))
                    .max()
                    .unwrap_or(0);
                if age >= needed {
                    continue;
                }
                (place, format!("was written {age} cycles before, and needs {needed}"))
            }
            Pending::Factor { place, age } if age < 4 && is_written(place) && !has_variable_time(unit) => {
                (place, "may still be read by a tensor core".to_owned())
            }
            Pending::Write { place, .. } if is_read(place) || is_written(place) => {
                (place, "may still be written, and nothing waits for that".to_owned())
            }
            Pending::Read { place, .. } if is_written(place) => {
                (place, "may still be read, and nothing waits for that".to_owned())
            }
            Pending::JustHeld { barriers } if barriers & waits_for != 0 => {
                return Err("it waits for a barrier that was set a cycle before".to_owned());
            }
            _ => continue,
        };
        return Err(format!("{} {problem}", name_of(place)));
    }

    if guard.is_empty() {
        pending.retain(|entry| !matches!(entry, Pending::Result { place, .. } if writes.contains(place)));
    }
    let registers = reads.iter().copied().filter(|&place| usize::from(place) < FIRST_PREDICATE);
    if has_variable_time(unit) {
        pending.extend(writes.iter().map(|&place| Pending::Write { place, barriers: holds_until_written }));
        pending
            .extend(registers.map(|place| Pending::Read { place, barriers: holds_until_written | holds_until_read }));
    } else {
        let is_whole_product = matches!(instruction.op, Op::Integer(Integer::Multiply { part: Product::Whole, .. }));
        pending.extend(writes.iter().enumerate().map(|(index, &place)| Pending::Result {
            place,
            unit,
            is_early: is_whole_product && index == 0,
            age: 0,
        }));
        pending.extend(
            registers.filter(|_| matches!(unit, Unit::Tensor(_))).map(|place| Pending::Factor { place, age: 0 }),
        );
    }
    pending.retain_mut(|entry| match entry {
        Pending::Result { age, unit, .. } => {
            *age += stall.max(1);
            *age < if matches!(unit, Unit::Tensor(_)) { HORIZON } else { HORIZON / 2 }
        }
        Pending::Factor { age, .. } => {
            *age += stall.max(1);
            *age < 4
        }
        Pending::JustHeld { .. } => false,
        _ => true,
    });
    if stall == 1 && holds_until_written | holds_until_read != 0 {
        pending.push(Pending::JustHeld { barriers: holds_until_written | holds_until_read });
    }
    // A register that is read again and again, such as a base, should not make the list ever longer.
    if has_variable_time(unit) {
        pending.sort_unstable();
        pending.dedup();
    }
    Ok(())
}
