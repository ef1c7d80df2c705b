//! A listing of a function between two passes, for `--print-after`.

use std::fmt::{self, Display, Write};

use crate::code::*;
use crate::isa::Op;

/// The hardware's registers are `R` and `P`, and virtual ones `v` and `p`.
struct Shown(Operand, bool);

impl Display for Shown {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self(operand @ Operand { value, width, part, .. }, is_allocated) = *self;
        let bars = if operand.marks & ABSOLUTE != 0 { "|" } else { "" };
        if operand.is_negated() {
            out.write_str(if matches!(operand.kind, Kind::Predicate | Kind::True) { "!" } else { "-" })?;
        }
        out.write_str(bars)?;
        match operand.kind {
            Kind::Register if !is_allocated => write!(out, "v{value}"),
            Kind::Predicate if !is_allocated => write!(out, "p{value}"),
            Kind::Register | Kind::Fixed => write!(out, "R{value}"),
            Kind::Predicate => write!(out, "P{}", value - FIRST_PREDICATE),
            Kind::Uniform => write!(out, "UR{value}"),
            Kind::Immediate => write!(out, "{value:#x}"),
            Kind::True => write!(out, "PT"),
            Kind::Constant => write!(out, "c[{value:#x}]"),
            Kind::Link => write!(out, "link{value}"),
            Kind::Label => write!(out, "L{value}"),
            Kind::Absent => write!(out, "_"),
        }?;
        out.write_str(bars)?;
        if width > 1 {
            write!(out, ":{width}")?;
        }
        if part != 0 { write!(out, ".H{}", u8::from(part == UPPER_HALF)) } else { Ok(()) }
    }
}

pub fn print_code(out: &mut String, code: &Code, is_allocated: bool) -> fmt::Result {
    let list = |operands: &[Operand]| {
        let count = operands.iter().rposition(|operand| operand.is_present()).map_or(0, |last| last + 1);
        operands[..count].iter().map(|&operand| Shown(operand, is_allocated).to_string()).collect::<Vec<_>>().join(", ")
    };
    for (index, block) in code.blocks.iter().enumerate() {
        writeln!(out, "B{index}:{}", if block.is_converged { " ; converged" } else { "" })?;
        for inst in code.insts[block.span()].iter().filter(|inst| inst.op != Op::Removed) {
            out.push('\t');
            if inst.guard().is_present() {
                write!(out, "@{} ", Shown(inst.guard(), is_allocated))?;
            }
            if inst.results.iter().any(|result| result.is_present()) {
                write!(out, "{} = ", list(&inst.results))?;
            }
            out.push_str(inst.op.row().name);
            if inst.modifiers != 0 {
                write!(out, ".{:x}", inst.modifiers)?;
            }
            let targets = block.successors().filter(|_| inst.op == Op::Jump).map(|next| format!(" B{next}"));
            writeln!(
                out,
                "{}",
                format!(" {}{}", list(&inst.sources[..GUARD]), targets.collect::<String>().trim_start()).trim_end()
            )?;
        }
    }
    Ok(())
}
