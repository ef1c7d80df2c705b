//! Instructions as text, much as nvdisasm prints them.

use std::fmt::{self, Display, Write};

use super::instruction::*;
use super::{Code, INSTRUCTION_BYTES};

fn register(number: u8) -> String {
    if number == ZERO_REGISTER { "RZ".to_owned() } else { format!("R{number}") }
}

fn plus(offset: i64) -> String {
    match offset {
        0 => String::new(),
        ..0 => format!("-{:#x}", -offset),
        _ => format!("+{offset:#x}"),
    }
}

fn marked(out: &mut fmt::Formatter, name: &str, marks: Marks) -> fmt::Result {
    let bars = if marks.is_absolute { "|" } else { "" };
    let part = ["", ".F32", ".H0_H0", ".H1_H1"][usize::from(marks.part)];
    write!(out, "{}{bars}{name}{bars}{part}", if marks.is_negated { "-" } else { "" })
}

fn special_register(number: u8) -> Option<&'static str> {
    Some(match number {
        0 => "LANEID",
        2 => "VIRTCFG",
        3 => "VIRTID",
        0x21..=0x23 => ["TID.X", "TID.Y", "TID.Z"][usize::from(number - 0x21)],
        0x25..=0x27 => ["CTAID.X", "CTAID.Y", "CTAID.Z"][usize::from(number - 0x25)],
        0x2f => "SWINHI",
        0x38..=0x3c => ["EQMASK", "LTMASK", "LEMASK", "GTMASK", "GEMASK"][usize::from(number - 0x38)],
        0x43 => "VIRTUALSMID",
        0x50 => "CLOCKLO",
        0x52 => "GLOBALTIMERLO",
        _ => return None,
    })
}

impl Display for Operand {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Register(number, _, marks) => marked(out, &register(number), marks),
            Self::Uniform(number, _, marks) => marked(out, &format!("UR{number}"), marks),
            Self::Predicate(number, is_negated) => {
                write!(out, "{}P{}", if is_negated { "!" } else { "" }, char::from(b"0123456T"[usize::from(number)]))
            }
            Self::Predicates => write!(out, "PR"),
            Self::Immediate(bits) => write!(out, "{bits:#x}"),
            Self::Address { base, words, offset, descriptor } => {
                descriptor.iter().try_for_each(|first| write!(out, "desc[UR{first}]"))?;
                write!(out, "[{}{}{}]", register(base), if words == 2 { ".64" } else { "" }, plus(offset.into()))
            }
            Self::Constant { bank, base: ZERO_REGISTER, offset } => write!(out, "c[{bank:#x}][{offset:#x}]"),
            Self::Constant { bank, base, offset } => {
                write!(out, "c[{bank:#x}][R{base}{}]", plus((offset as i16).into()))
            }
            Self::Target(index) => write!(out, "{:#x}", index.wrapping_mul(INSTRUCTION_BYTES)),
            Self::Special(number) => match special_register(number) {
                Some(name) => write!(out, "SR_{name}"),
                None => write!(out, "SR{number}"),
            },
            Self::Convergence(number) => write!(out, "B{number}"),
        }
    }
}

impl Display for Instruction {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if self.guard != Operand::Predicate(TRUE_PREDICATE, false) {
            write!(out, "@{} ", self.guard)?;
        }
        out.write_str(&self.mnemonic)?;
        // A predicate that takes no result, and a carry that is never set, are left out.
        let is_unused = |operand: &&Operand, unused| **operand == Operand::Predicate(TRUE_PREDICATE, unused);
        let has_carry = matches!(
            self.op,
            Op::Integer(Integer::Add { .. } | Integer::Multiply { .. } | Integer::AddShifted { .. } | Integer::Logic)
        );
        let results = self.results.iter().filter(|result| !is_unused(result, false));
        let sources = self.sources.iter().filter(|source| !(has_carry && is_unused(source, true)));
        for (index, operand) in results.chain(sources).enumerate() {
            write!(out, "{}{operand}", if index == 0 { " " } else { ", " })?;
        }
        Ok(())
    }
}

impl Display for Control {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "stall {}", self.stall)?;
        for (word, set) in
            [("wait", self.waits_for), ("write", self.holds_until_written), ("read", self.holds_until_read)]
        {
            if set != 0 {
                write!(
                    out,
                    ", {word} {}",
                    (0..8)
                        .filter(|barrier| set >> barrier & 1 != 0)
                        .map(|barrier| barrier.to_string())
                        .collect::<String>()
                )?;
            }
        }
        Ok(())
    }
}

pub fn of_kernel(name: &str, code: &Code) -> String {
    let stack = code.stack_bytes.map_or("an unbounded stack".to_owned(), |bytes| format!("{bytes} bytes of stack"));
    let mut text = format!("{name}: // {} registers, {stack}\n", code.registers);
    // The last branch only loops, and padding follows it.
    let length =
        code.instructions.iter().rposition(|instruction| instruction.op == Op::Flow(Flow::Branch)).unwrap_or(0);
    let mut functions = code.functions.iter().peekable();
    for (at, instruction) in code.instructions[..length].iter().enumerate() {
        if let Some((name, _)) = functions.next_if(|&&(_, start)| start <= at) {
            let _ = writeln!(text, "{name}:");
        }
        let _ = writeln!(
            text,
            "  {:04x}  {:<64} // {}",
            at * INSTRUCTION_BYTES,
            instruction.to_string(),
            instruction.control
        );
    }
    text
}
