//! Writes the machine function anew, with its spill code, and with each register numbered after its colour.

use heddle_components::machine::*;
use heddle_components::prelude::*;

use super::graph::GraphNode;
use super::state::{Original, Rewritten};
use crate::machine::skeleton::{Behaviour, LiveRange, Reference, Skeleton, Statement};

pub fn assign(
    mut function: Function,
    mut machine: MachineFunction,
    original: Res<Original>,
    rewritten: Res<Rewritten>,
    nodes: Read<GraphNode>,
) {
    let machine = &mut machine.open();
    let code = &rewritten.code;
    let registers = add_coloured_registers(machine, code, nodes.open());
    let old_insts: Vec<_> = machine.insts.ids().map(|row| machine.insts[row]).collect();
    let old_operands = std::mem::take(&mut machine.state.operands);
    machine.insts.clear();
    let mut writer = RowWriter { machine, old_insts, old_operands, registers, next_row: 0 };
    for statement in &code.statements {
        let source = original.code.statements[statement.origin as usize].row;
        writer.statement(statement, source, code.references_of(statement));
    }
    writer.copy_rows_before(writer.old_insts.len());
    report(&mut function.open(), machine.state, &rewritten, original.limit);
}

/// Gives each range a new register, and returns those.
fn add_coloured_registers(
    machine: &mut Machine,
    code: &Skeleton,
    nodes: Rows<GraphNode>,
) -> Table<LiveRange, Register> {
    let coloured = |range| VirtualRegister { class: code.ranges[range].class, number: nodes[range].first_unit() + 1 };
    let state = &mut *machine.state;
    for (count, units) in state.register_counts.iter_mut().zip(state.register_file.units) {
        if units != 0 {
            *count = 0;
        }
    }
    for register in code.references.iter().map(|reference| coloured(reference.range)) {
        let count = &mut state.register_counts[register.class as usize];
        *count = register.number.max(*count);
    }
    let mut registers = Table::default();
    registers.0.extend(code.all_ranges().map(|range| machine.registers.push(coloured(range))));
    registers
}

struct RowWriter<'w, 'm> {
    machine: &'w mut Machine<'m>,
    old_insts: Vec<MachineInst>,
    old_operands: Vec<Operand>,
    registers: Table<LiveRange, Register>,
    /// The first of the old instructions that has been neither written nor passed over.
    next_row: usize,
}

impl RowWriter<'_, '_> {
    /// `source` is the instruction that the statement is or repeats.
    fn statement(&mut self, statement: &Statement, source: MachineInstId, references: &[Reference]) {
        self.copy_rows_before(statement.row.index());
        self.next_row = statement.row.index() + 1;
        let register = |index: usize| self.registers[references[index].range];
        let file = &self.machine.state.register_file;
        match statement.behaviour {
            Behaviour::Dropped => {}
            Behaviour::Copy if self.machine.registers[register(0)] == self.machine.registers[register(1)] => {}
            Behaviour::Spill(slot) => {
                let opcode = file.spill[self.machine.class(register(0)) as usize];
                let operands = [Operand::Address(slot as i32), Operand::SpillArea, register(0).read()];
                self.machine.push(opcode, Guard::ALWAYS, &operands);
            }
            Behaviour::Reload(slot) => {
                let opcode = file.reload[self.machine.class(register(0)) as usize];
                let operands = [register(0).written(), Operand::Address(slot as i32), Operand::SpillArea];
                self.machine.push(opcode, Guard::ALWAYS, &operands);
            }
            _ => self.copy_row(source.index(), references),
        }
    }

    /// Copies the directives, which have no statements.
    fn copy_rows_before(&mut self, end: usize) {
        for row in self.next_row..end {
            self.copy_row(row, &[]);
        }
    }

    /// `references` has a range for each of its registers that is allocated.
    fn copy_row(&mut self, row: usize, references: &[Reference]) {
        let inst = self.old_insts[row];
        let first_operand = self.machine.state.operands.len();
        let mut references = references.iter();
        for &old in &self.old_operands[inst.operand_span()] {
            let mut operand = old;
            if let Operand::Register(_, register) = &mut operand
                && self.machine.state.register_file.units[self.machine.class(*register) as usize] != 0
                && let Some(reference) = references.next()
            {
                *register = self.registers[reference.range];
            }
            self.machine.state.operands.push(operand);
        }
        self.machine.push_pooled(inst.opcode, inst.guard, first_operand);
    }
}

fn report(f: &mut Func, state: &mut MachineState, rewritten: &Rewritten, limit: u32) {
    let usage = &mut state.usage;
    let mut rematerialized = 0;
    for statement in &rewritten.code.statements {
        match statement.behaviour {
            Behaviour::Spill(_) => usage.spills += 1,
            Behaviour::Reload(_) => usage.reloads += 1,
            Behaviour::Rematerialized => rematerialized += 1,
            _ => {}
        }
    }
    let peak = rewritten.peak;
    usage.pressure = peak;
    usage.spill_bytes = rewritten.spill_bytes;
    state.register_limit = Some(limit);
    f.count("allocate.spills", usage.spills as usize);
    f.count("allocate.reloads", usage.reloads as usize);
    f.count("allocate.recomputed", rematerialized);
    if peak > limit {
        let message = |_: &Func| format!("{peak} registers are live at once, since instructions need them");
        f.remark("allocate", Value::NONE, message);
    }
}
