//! Printing: writes the machine function as PTX text. Earlier passes have decided everything.

mod heading;
mod instructions;
mod registers;

use std::borrow::Cow;

use heddle_components::limits::TEXT_BYTES;
use heddle_components::machine::*;
use heddle_components::prelude::*;

use crate::emitted::{Emitted, Fixup, Numbered};
use crate::install;
use crate::text::{identifier, put};
use registers::RegisterNames;

pub static PASS: Pass = Pass {
    name: "emit",
    summary: "Print the machine instructions as PTX",
    keeps: Analysis::ALL,
    requires: &[Form::Machine, Form::Allocated],
    install: |world| install(world, boxed(emit)),
    ..Pass::BASE
};

/// Buffers that last from one function to the next.
#[derive(Default)]
struct EmitBuffers {
    text: Vec<u8>,
    register_names: RegisterNames,
}

struct PtxPrinter<'p> {
    f: &'p Func<'p>,
    insts: &'p [MachineInst],
    registers: Rows<'p, VirtualRegister>,
    state: &'p MachineState,
    register_names: &'p RegisterNames,
    /// The function's own.
    name: Cow<'p, str>,
    out: Vec<u8>,
    fixups: Vec<Fixup>,
}

fn emit(
    mut function: Function,
    insts: Read<MachineInst>,
    registers: Read<VirtualRegister>,
    state: Sole<MachineState>,
    mut emitted: SoleMut<Emitted>,
    mut scratch: Local<EmitBuffers>,
) {
    let mut f = function.open();
    scratch.register_names.extend_to(&state.register_counts);
    scratch.text.clear();
    let mut printer = PtxPrinter {
        f: &f,
        insts: insts.open().0,
        registers: registers.open(),
        state: &state,
        out: std::mem::take(&mut scratch.text),
        register_names: &scratch.register_names,
        name: identifier(&f.program.symbols[f.symbol].name),
        fixups: Vec::new(),
    };
    printer.function();
    let PtxPrinter { out, fixups, .. } = printer;
    if out.len() > TEXT_BYTES {
        return f.fail(Value::NONE, Error::limit(format!("the function's PTX is longer than {TEXT_BYTES} bytes")));
    }
    emitted.text = out.clone();
    emitted.fixups = fixups;
    emitted.usage = state.usage;
    scratch.text = out;
}

impl PtxPrinter<'_> {
    /// Stops early where the text passes the limit.
    fn function(&mut self) {
        self.heading();
        put!(&mut self.out, "\n{\n");
        self.declarations();
        put!(&mut self.out, "\n");
        for inst in self.insts {
            self.instruction(inst);
            if self.out.len() > TEXT_BYTES {
                return;
            }
        }
        put!(&mut self.out, "}\n");
    }

    /// Leaves room for a number that the module fills in.
    fn fixup(&mut self, number: Numbered) {
        self.fixups.push(Fixup { at: self.out.len(), number });
    }
}
