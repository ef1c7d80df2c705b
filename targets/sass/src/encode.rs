//! Turns the finished instructions into words, by the rows of the instruction table.

use heddle_components::prelude::{LaunchBounds, Location, Str};

use crate::code::*;
use crate::finish::{Control, Finisher};
use crate::isa::abi::{FEWEST_REGISTERS, HIDDEN_REGISTERS, INSTRUCTION_BYTES};
use crate::isa::{Op, Slot, Traits};

const ZERO_REGISTER: u32 = 255;
const TRUE_PREDICATE: u32 = 7;
const NO_BARRIER: u8 = 7;

/// One function's machine code, and what the linker must know of it.
#[derive(Debug, Default)]
pub struct Object {
    pub(crate) words: Vec<u128>,
    pub(crate) fixups: Vec<Fixup>,
    /// The indices of its `EXIT`s, and of its calls into the driver.
    pub(crate) exits: Vec<u32>,
    pub(crate) driver_calls: Vec<u32>,
    pub(crate) lines: Vec<Line>,
    /// How many it must declare.
    pub(crate) registers: u32,
    pub(crate) register_limit: u32,
    pub(crate) bounds: LaunchBounds,
    pub(crate) frame: Frame,
    pub(crate) call_bytes: u32,
    pub(crate) features: Features,
    pub(crate) spills: u32,
    pub(crate) reloads: u32,
}

/// A field that takes a number from the linker. A `Link::Label` here holds an offset in the function.
#[derive(Clone, Copy, Debug)]
pub struct Fixup {
    pub index: u32,
    pub slot: Slot,
    pub link: Link,
}

/// The source line of the instructions from one on.
#[derive(Clone, Copy, Debug)]
pub struct Line {
    pub index: u32,
    pub file: Str,
    pub line: u32,
}

#[inline(always)]
fn field(at: u8, bits: u8, value: u64) -> u128 {
    u128::from(value & (u64::MAX >> (64 - bits))) << at
}

/// The bits of a number in its slot. For `Slot::Target` it is the distance from the next instruction.
#[inline]
pub fn number_in(slot: Slot, number: i64) -> u128 {
    match slot {
        Slot::Target => field(16, 8, (number >> 2) as u64) | field(34, 48, (number >> 10) as u64),
        Slot::Field(at, bits) => field(at, bits, number as u64),
        _ => field(32, 32, number as u64),
    }
}

/// `used` is how many registers the code names. `locations` is empty where no line table is wanted.
pub fn encode(code: &Code, finished: &Finisher, used: u32, locations: &[Location], offsets: &mut Vec<u32>) -> Object {
    reset(offsets, finished.labels as usize, 0);
    let mut count = 0;
    let mut has_calls = !code.is_kernel;
    for inst in &code.insts {
        if inst.op == Op::Label {
            offsets[inst.sources[0].value as usize] = count * INSTRUCTION_BYTES;
        } else {
            count += 1;
            has_calls |= matches!(inst.op, Op::CallRel | Op::CallIndirect | Op::CallAbs);
        }
    }
    let least = if has_calls {
        FEWEST_REGISTERS
    } else if code.frame.has_pointer() {
        8
    } else {
        0
    };
    let mut object = Object {
        words: Vec::with_capacity(count as usize),
        registers: least.max(used + HIDDEN_REGISTERS),
        register_limit: code.register_limit,
        frame: code.frame,
        call_bytes: finished.call_bytes,
        features: code.features,
        spills: code.spills,
        reloads: code.reloads,
        ..Object::default()
    };
    for (inst, control) in code.insts.iter().zip(&finished.controls).filter(|(inst, _)| inst.op != Op::Label) {
        let index = object.words.len() as u32;
        match inst.op {
            Op::Exit => object.exits.push(index),
            Op::CallAbs => object.driver_calls.push(index),
            _ => {}
        }
        if let Some(&Location { file, line, .. }) = locations.get(inst.location as usize).filter(|_| inst.location != 0)
            && object.lines.last().is_none_or(|last| (last.file, last.line) != (file, line))
        {
            object.lines.push(Line { index, file, line });
        }
        let word = word_of(inst, control, |operand, slot| match operand.kind {
            Kind::Label => i64::from(offsets[operand.value as usize]) - i64::from((index + 1) * INSTRUCTION_BYTES),
            Kind::Link => {
                let link = match code.links[operand.value as usize] {
                    Link::Label(label) => Link::Label(offsets[label as usize]),
                    other => other,
                };
                object.fixups.push(Fixup { index, slot, link });
                0
            }
            _ => operand.value.into(),
        });
        object.words.push(word);
    }
    object
}

/// What follows a kernel's code: a branch to itself, and then instructions that do nothing.
pub fn padding() -> [u128; 2] {
    let control = Control { stall: 0, write_barrier: None, read_barrier: None, waits: 0 };
    [Inst::plain(Op::Bra, &[Operand::ZERO]), Inst::plain(Op::Nop, &[])]
        .map(|inst| word_of(&inst, &control, |_, _| -i64::from(INSTRUCTION_BYTES)))
}

#[inline(always)]
fn register(operand: Operand) -> u64 {
    u64::from(if matches!(operand.kind, Kind::Register | Kind::Uniform) { operand.value } else { ZERO_REGISTER })
}

#[inline(always)]
fn predicate(operand: Operand) -> u64 {
    u64::from(if operand.kind == Kind::Predicate { operand.value - FIRST_PREDICATE } else { TRUE_PREDICATE })
        | u64::from(operand.is_negated()) << 3
}

/// An operand of arithmetic in the field at bit 24, 32 or 64, with its marks.
#[inline(always)]
fn marked(operand: Operand, at: u8, is_halves: bool) -> u128 {
    let (negated, absolute, part) = match at {
        24 => (72, 73, 74),
        32 => (63, 62, 60),
        _ if is_halves => (84, 83, 81),
        _ => (75, 74, 81),
    };
    let plain = field(at, 8, register(operand));
    if operand.marks | operand.part == 0 {
        return plain;
    }
    plain
        | field(negated, 1, operand.marks.into())
        | field(absolute, 1, u64::from(operand.marks / ABSOLUTE))
        | field(part, 2, operand.part.into())
}

#[inline]
fn word_of(inst: &Inst, control: &Control, mut number_of: impl FnMut(Operand, Slot) -> i64) -> u128 {
    const TAKES_CARRY: u8 = 74;
    const HAS_UNIFORM: u8 = 91;
    let row = inst.op.row();
    let is_halves = row.traits.contains(Traits::HALVES);
    let mut word = row.bits | u128::from(inst.modifiers) << 72 | u128::from(inst.extra) << row.extra_at;
    word |= field(12, 4, predicate(inst.guard())) | control_bits(control);
    for (&slot, &result) in row.results.iter().zip(&inst.results) {
        match slot {
            Slot::Register(at) => word |= field(at, 8, register(result)),
            Slot::Predicate(at) => word |= field(at, 3, predicate(result)),
            _ => {}
        }
    }

    // What bits 9 to 11 say where an operand is no register. If that is C, it takes B's field, and B takes its.
    let mut form = None;
    let c_is_special = row.sources[2] == Slot::C && !inst.sources[2].fits_register_field();
    for (&slot, &operand) in row.sources.iter().zip(&inst.sources) {
        word |= match slot {
            Slot::Unused => 0,
            Slot::Register(at) => field(at, 8, register(operand)),
            Slot::A => marked(operand, 24, is_halves),
            Slot::B | Slot::BorC | Slot::C if operand.fits_register_field() => {
                marked(operand, if slot == Slot::C || c_is_special { 64 } else { 32 }, is_halves)
            }
            Slot::B | Slot::BorC | Slot::C if operand.kind == Kind::Uniform => {
                form = Some(if slot == Slot::B { 6 } else { 7 });
                marked(operand, 32, is_halves) | 1 << HAS_UNIFORM
            }
            Slot::B | Slot::BorC | Slot::C => {
                form = Some(if slot == Slot::B { 4 } else { 2 });
                number_in(slot, number_of(operand, slot))
            }
            Slot::Predicate(at) => field(at, 4, predicate(operand)),
            Slot::Carry if operand.is_present() => field(87, 4, predicate(operand)) | 1 << TAKES_CARRY,
            Slot::Carry => field(87, 4, predicate(Operand::FALSE)),
            Slot::Either { field: at, bits, forms, .. } if operand.kind == Kind::Immediate => {
                form = Some(forms[usize::from(form.is_some())]);
                field(at, bits, operand.value.into())
            }
            Slot::Either { at, .. } => field(at, 8, register(operand)),
            Slot::TruthTable => field(64, 3, operand.value.into()) | field(72, 5, u64::from(operand.value >> 3)),
            Slot::Field(..) | Slot::Target => number_in(slot, number_of(operand, slot)),
        };
    }
    form.map_or(word, |form| word & !field(9, 3, 7) | field(9, 3, form.into()))
}

#[inline]
fn control_bits(control: &Control) -> u128 {
    // The warp keeps its turn over a short stall, as in ptxas's code. A long one must yield.
    let keeps_turn = matches!(control.stall, 1..=2);
    field(105, 4, control.stall.into())
        | field(109, 1, keeps_turn.into())
        | field(110, 3, control.write_barrier.unwrap_or(NO_BARRIER).into())
        | field(113, 3, control.read_barrier.unwrap_or(NO_BARRIER).into())
        | field(116, 6, control.waits.into())
}
