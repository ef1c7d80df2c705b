//! The machine verifier, which `--verify-each` runs after each pass that writes machine instructions. It checks that:
//!
//! - the target has each instruction;
//! - each register exists, and its number is declared;
//! - a guard is a predicate, a move is between registers of one class, and a tied operand is also a result;
//! - groups and addresses are complete;
//! - each label is defined once, and each one that is named is defined;
//! - the scopes of calls open and close in turn, with no label or terminator inside;
//! - control does not run off the end;
//! - after allocation, each register starts at a multiple of its width.
//!
//! It does not check an opcode's types against its operands. The allocator has a checker of its own for the data flow.

use std::collections::HashSet;

use heddle_components::machine::*;
use heddle_components::prelude::*;

pub static PASS: Pass = Pass {
    name: "verify-machine",
    summary: "Check the machine instructions",
    install: |world| {
        MachineInstId::register(world);
        boxed(verify)
    },
    ..Pass::BASE
};

fn verify(
    mut function: Function,
    insts: Read<MachineInst>,
    registers: Read<VirtualRegister>,
    state: Sole<MachineState>,
) {
    let mut f = function.open();
    let insts = insts.open().0;
    if f.state.forms.contains(Form::Allocated) && f.settings().max_regs.is_some() && state.register_limit.is_none() {
        return f.fail(Value::NONE, Error::new(ErrorKind::Internal, "the registers were not allocated"));
    }
    let is_lacking = |inst: &MachineInst| !state.descriptors[inst.opcode].needs.are_met(f.settings());
    let verdict = match insts.iter().position(is_lacking) {
        Some(row) => Err(MachineFault { row, what: "the target lacks it" }),
        None => MachineVerifier { insts, registers: registers.open().0, state: &state }.function(),
    };
    if let Err(MachineFault { row, what }) = verdict {
        let operation = insts.get(row).map(|inst| state.descriptors[inst.opcode].opcode.operation).unwrap_or_default();
        let message = format!("machine instruction {row} ({}): {what}", operation.word());
        f.fail(Value::NONE, Error::new(ErrorKind::Internal, message));
    }
}

#[derive(Debug, PartialEq)]
struct MachineFault {
    row: usize,
    what: &'static str,
}

type Checked = Result<(), &'static str>;

fn ensure(holds: bool, otherwise: &'static str) -> Checked {
    if holds { Ok(()) } else { Err(otherwise) }
}

struct MachineVerifier<'v> {
    insts: &'v [MachineInst],
    registers: &'v [VirtualRegister],
    state: &'v MachineState,
}

impl MachineVerifier<'_> {
    fn function(&self) -> Result<(), MachineFault> {
        let labels = self.defined_labels()?;
        let mut is_in_call = false;
        for (row, inst) in self.insts.iter().enumerate() {
            let verdict = self.instruction(inst, &labels).and_then(|()| self.call_scope(inst, &mut is_in_call));
            verdict.map_err(|what| MachineFault { row, what })?;
        }
        let is_instruction = |inst: &&MachineInst| !matches!(self.descriptor(inst).spelling, Spelling::Directive);
        let last = self.insts.iter().rfind(is_instruction);
        let is_ended = last.is_some_and(|last| self.is_terminator(last) && last.guard == Guard::ALWAYS);
        ensure(is_ended, "control runs off the end").map_err(|what| MachineFault { row: self.insts.len(), what })
    }

    fn descriptor(&self, inst: &MachineInst) -> &Descriptor {
        &self.state.descriptors[inst.opcode]
    }

    fn is_terminator(&self, inst: &MachineInst) -> bool {
        self.descriptor(inst).properties.contains(Properties::TERMINATOR)
    }

    fn defined_labels(&self) -> Result<HashSet<Label>, MachineFault> {
        let mut labels = HashSet::new();
        for (row, inst) in self.insts.iter().enumerate() {
            if matches!(self.descriptor(inst).opcode.operation, Operation::Label | Operation::JumpTable) {
                let Some(&Operand::Label(kind, number)) = self.state.operands_of(inst).first() else {
                    return Err(MachineFault { row, what: "it has no label" });
                };
                if !labels.insert(Label { kind, number }) {
                    return Err(MachineFault { row, what: "its label is defined twice" });
                }
            }
        }
        Ok(labels)
    }

    fn call_scope(&self, inst: &MachineInst, is_in_call: &mut bool) -> Checked {
        let operation = self.descriptor(inst).opcode.operation;
        let verdict = match operation {
            Operation::Call | Operation::DeclareParameter | Operation::Prototype | Operation::EndCall => {
                ensure(*is_in_call, "it is outside the scope of a call")
            }
            _ if matches!(operation, Operation::BeginCall | Operation::Label) || self.is_terminator(inst) => {
                ensure(!*is_in_call, "it is inside the scope of a call")
            }
            _ => Ok(()),
        };
        if matches!(operation, Operation::BeginCall | Operation::EndCall) {
            *is_in_call = operation == Operation::BeginCall;
        }
        verdict
    }

    fn instruction(&self, inst: &MachineInst, labels: &HashSet<Label>) -> Checked {
        let descriptor = self.descriptor(inst);
        let operands = self.state.operands_of(inst);
        if inst.guard != Guard::ALWAYS {
            ensure(self.register(inst.guard.predicate())?.class == Class::Pred, "its guard is no predicate")?;
        }
        for (index, &operand) in operands.iter().enumerate() {
            let following = &operands[index + 1..];
            match operand {
                Operand::Register(role, register) => {
                    let register = self.register(register)?;
                    let is_result = |other: &Operand| match *other {
                        Operand::Register(role, other) => role.writes() && self.register(other) == Ok(register),
                        _ => false,
                    };
                    ensure(role != Role::Tied || operands.iter().any(is_result), "a tied operand is no result")?;
                }
                Operand::Label(kind, number) => {
                    ensure(labels.contains(&Label { kind, number }), "it names a label that is not defined")?;
                }
                Operand::Address(_) => ensure(!following.is_empty(), "an address has no base")?,
                Operand::Group(_, length) => ensure(length as usize <= following.len(), "a group is cut short")?,
                _ => {}
            }
        }
        if let [Operand::Register(_, to), Operand::Register(_, from)] = *operands
            && descriptor.properties.contains(Properties::MOVE)
        {
            ensure(self.register(to)?.class == self.register(from)?.class, "it moves between classes")?;
        }
        if let Spelling::Text(pieces) = &descriptor.spelling {
            ensure(pieces.len() <= operands.len() + 1, "its text names more operands than it has")?;
        }
        Ok(())
    }

    fn register(&self, register: Register) -> Result<VirtualRegister, &'static str> {
        let found = self.registers.get(register.index()).filter(|_| register.is_some());
        let found = *found.ok_or("it names no register")?;
        let class = found.class as usize;
        ensure((1..=self.state.register_counts[class]).contains(&found.number), "a register is not declared")?;
        let width = self.state.register_file.units[class];
        if self.state.register_limit.is_some() && width != 0 {
            ensure((found.number - 1).is_multiple_of(width), "a register is not aligned")?;
        }
        Ok(found)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::machine::sample::Sample;

    fn fault_of(write: impl FnOnce(&mut Sample)) -> Option<&'static str> {
        let mut sample = Sample::new();
        sample.label(1);
        write(&mut sample);
        let verifier = MachineVerifier { insts: &sample.insts, registers: &sample.registers, state: &sample.state };
        verifier.function().err().map(|fault| fault.what)
    }

    #[test]
    fn a_loop_that_returns_passes() {
        let fault = fault_of(|sample| {
            sample.branch_if(1);
            sample.push(Operation::Return, &[]);
        });
        assert_eq!(fault, None);
    }

    #[test]
    fn faults_of_control_are_found() {
        assert_eq!(fault_of(|sample| sample.branch_if(1)), Some("control runs off the end"));
        assert_eq!(fault_of(|sample| sample.branch_if(2)), Some("it names a label that is not defined"));
        assert_eq!(fault_of(|sample| sample.label(1)), Some("its label is defined twice"));
        assert_eq!(fault_of(|sample| sample.push(Operation::Call, &[])), Some("it is outside the scope of a call"));
    }

    #[test]
    fn faults_of_operands_are_found() {
        let with = |operands: fn(Register, Register) -> [Operand; 2]| {
            fault_of(|sample| {
                let operands = operands(sample.register(Class::B32), sample.register(Class::B64));
                sample.push(Operation::Mov, &operands);
            })
        };
        assert_eq!(with(|short, long| [short.written(), long.read()]), Some("it moves between classes"));
        assert_eq!(with(|short, _| [short.written(), Register::NONE.read()]), Some("it names no register"));
        assert_eq!(with(|short, _| [short.written(), Operand::Address(0)]), Some("an address has no base"));
        let tied = |short: Register, long| [short.written(), Operand::Register(Role::Tied, long)];
        assert_eq!(with(tied), Some("a tied operand is no result"));
    }
}
