//! Prints a function again, with its spills and with each register named after its colour.

use heddle_components::prelude::*;

use super::code::{Code, Role, Variable};
use crate::emit::{Emitted, Listing};
use crate::kind::{Class, Register, RegisterFile};
use crate::text::{Offset, put};

/// `most` is the number for `.maxnreg`, in a kernel.
pub fn print(emitted: &mut Emitted, listing: &Listing, code: &Code, colours: &Table<Variable, u32>, most: Option<u32>) {
    let name = |variable: Variable| Register::new(code.classes[variable], colours[variable] + 1);
    let (old, mut text) = (&emitted.text, Vec::with_capacity(emitted.text.len() * 2));
    let out = &mut text;
    out.extend_from_slice(&old[..listing.heading]);
    most.into_iter().for_each(|most| put!(out, "\n.maxnreg ", most));
    out.extend_from_slice(&old[listing.heading..listing.registers]);
    if code.spill_bytes != 0 {
        put!(out, "\t.local .align 16 .b8 __spill_area[", code.spill_bytes, "];\n");
    }
    let mut file = RegisterFile::default();
    file.include(Register::new(Class::Pred, listing.predicates));
    code.operands.iter().for_each(|operand| file.include(name(operand.variable)));
    file.declare(out);
    put!(out, "\n");

    let mut marks = emitted.marks.iter_mut().peekable();
    for statement in &code.statements {
        let operands = code.operands_of(statement);
        let (mut done, end) = (statement.text.start as usize, statement.text.end as usize);
        let register = operands.first().map(|operand| name(operand.variable)).unwrap_or_default();
        match statement.role {
            Role::Dropped => {}
            Role::Copy if register == name(operands[1].variable) => {}
            Role::Spill(slot) => {
                put!(
                    out,
                    "\tst.local.",
                    register.class().name(),
                    " [__spill_area",
                    Offset(slot.into()),
                    "], ",
                    register,
                    ";\n"
                );
            }
            Role::Reload(slot) => {
                put!(
                    out,
                    "\tld.local.",
                    register.class().name(),
                    " ",
                    register,
                    ", [__spill_area",
                    Offset(slot.into()),
                    "];\n"
                );
            }
            _ => {
                // Only `.loc` lines have marks, and they name no registers.
                while let Some(mark) = marks.next_if(|mark| (done..end).contains(&mark.at)) {
                    mark.at = mark.at - done + out.len();
                }
                for operand in operands.iter().filter(|operand| operand.length != 0) {
                    out.extend_from_slice(&old[done..operand.at as usize]);
                    put!(out, name(operand.variable));
                    done = operand.at as usize + usize::from(operand.length);
                }
                out.extend_from_slice(&old[done..end]);
            }
        }
    }
    put!(out, "}\n");
    emitted.text = text;
}
