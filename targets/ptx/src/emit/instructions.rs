//! Instructions, directives and their operands.

use heddle_components::machine::*;
use heddle_components::prelude::*;

use super::PtxPrinter;
use crate::abi::declare_param;
use crate::emitted::{FRAME_NAME, Numbered, ScopeLabel};
use crate::text::{Hex, Offset, identifier, put};

/// Each operand is printed with this after it, and whoever ends a list takes the last one back.
const SEPARATOR: &str = ", ";

impl PtxPrinter<'_> {
    #[inline(always)]
    pub(super) fn instruction(&mut self, inst: &MachineInst) {
        let descriptor = &self.state.descriptors[inst.opcode];
        let operands = self.state.operands_of(inst);
        match &descriptor.spelling {
            Spelling::Mnemonic(mnemonic) => {
                if inst.guard == Guard::ALWAYS {
                    self.out.extend_from_slice(mnemonic);
                } else {
                    self.guard(inst.guard);
                    self.out.extend_from_slice(&mnemonic["\t".len()..]);
                }
                if operands.is_empty() {
                    self.out.pop();
                } else {
                    self.operand_list(operands);
                }
                put!(&mut self.out, ";\n");
            }
            Spelling::Text(pieces) => self.text(pieces, operands),
            Spelling::Directive => self.directive(descriptor.opcode.operation, operands),
        }
    }

    fn guard(&mut self, guard: Guard) {
        put!(&mut self.out, if guard.is_negated() { "\t@!" } else { "\t@" });
        self.lone_operand(guard.predicate().read());
        put!(&mut self.out, " ");
    }

    fn text(&mut self, pieces: &[Vec<u8>], operands: &[Operand]) {
        let Some((first, others)) = pieces.split_first() else { return };
        self.out.extend_from_slice(first);
        for (&operand, piece) in operands.iter().zip(others) {
            self.lone_operand(operand);
            self.out.extend_from_slice(piece);
        }
    }

    fn directive(&mut self, operation: Operation, operands: &[Operand]) {
        match (operation, operands) {
            (Operation::Label, &[label]) => {
                self.lone_operand(label);
                put!(&mut self.out, ":\n");
            }
            (Operation::Location, &[Operand::Location(loc), ref call @ ..]) => {
                put!(&mut self.out, "\t.loc ");
                self.location(loc);
                if let &[Operand::Location(call)] = call {
                    put!(&mut self.out, ", function_name $L__info_string");
                    self.fixup(Numbered::InlinedFunction(self.f.state.locations[loc.index()].function));
                    put!(&mut self.out, ", inlined_at ");
                    self.location(call);
                }
                put!(&mut self.out, "\n");
            }
            (Operation::NoUnroll, []) => put!(&mut self.out, "\t.pragma \"nounroll\";\n"),
            (Operation::JumpTable, &[label, ref targets @ ..]) => {
                self.lone_operand(label);
                put!(&mut self.out, ": .branchtargets ");
                self.operand_list(targets);
                put!(&mut self.out, ";\n");
            }
            (Operation::BeginCall, []) => put!(&mut self.out, "\t{\n"),
            (Operation::EndCall, []) => put!(&mut self.out, "\t}\n"),
            (Operation::DeclareParameter, &[variable, Operand::Layout(layout)]) => {
                put!(&mut self.out, "\t");
                declare_param(&mut self.out, self.state.layouts[layout], |out| match variable {
                    Operand::Argument(index) => put!(out, "$param", index),
                    _ => put!(out, "$retval"),
                });
                put!(&mut self.out, ";\n");
            }
            (Operation::Prototype, &[Operand::Group(_, results), ..]) => {
                let (result, params) = operands.split_at(1 + results as usize);
                put!(&mut self.out, "\t$prototype: .callprototype ");
                self.operand_list(result);
                put!(&mut self.out, " _ ");
                self.operand_list(params);
                put!(&mut self.out, ";\n");
            }
            _ => unreachable!("the directive {operation:?} does not take {operands:?}"),
        }
    }

    fn location(&mut self, loc: Loc) {
        let location = &self.f.state.locations[loc.index()];
        self.fixup(Numbered::File(location.file));
        put!(&mut self.out, " ", location.line, " ", location.column);
    }

    /// Prints operands, of which there is at least one, with commas between them.
    #[inline(always)]
    fn operand_list(&mut self, mut operands: &[Operand]) {
        while let &[operand, ref rest @ ..] = operands {
            operands = rest;
            match operand {
                Operand::Register(_, register) => self.register_names.put(&mut self.out, self.registers[register]),
                Operand::Address(offset) => {
                    put!(&mut self.out, "[");
                    self.lone_operand(rest[0]);
                    put!(&mut self.out, Offset(offset.into()), "], ");
                    operands = &rest[1..];
                }
                Operand::Group(grouping, length) => {
                    let (members, rest) = rest.split_at(length as usize);
                    self.group(grouping, members);
                    operands = rest;
                }
                Operand::Implicit => break,
                _ => {
                    self.other_operand(operand);
                    put!(&mut self.out, SEPARATOR);
                }
            }
        }
        self.take_back_separator();
    }

    #[inline(always)]
    fn take_back_separator(&mut self) {
        self.out.truncate(self.out.len() - SEPARATOR.len());
    }

    #[inline(never)]
    fn group(&mut self, grouping: Grouping, members: &[Operand]) {
        let (open, close) = match grouping {
            Grouping::Vector => (b'{', b"}, "),
            Grouping::Coordinates => (b'[', b"], "),
            Grouping::List => (b'(', b"), "),
            Grouping::Pair => {
                self.lone_operand(members[0]);
                put!(&mut self.out, "|");
                self.lone_operand(members[1]);
                return put!(&mut self.out, SEPARATOR);
            }
        };
        self.out.push(open);
        if !members.is_empty() {
            self.operand_list(members);
        }
        self.out.extend_from_slice(close);
    }

    /// Prints an operand that is no group, without a separator.
    #[inline]
    fn lone_operand(&mut self, operand: Operand) {
        if let Operand::Register(_, register) = operand {
            self.register_names.put(&mut self.out, self.registers[register]);
            self.take_back_separator();
        } else {
            self.other_operand(operand);
        }
    }

    /// The same, for one that is no register either.
    fn other_operand(&mut self, operand: Operand) {
        let state = self.state;
        let out = &mut self.out;
        match operand {
            Operand::Integer(number) => put!(out, i64::from(number)),
            Operand::LongInteger(constant) => put!(out, state.constants[constant] as i64),
            Operand::Float32(bits) => put!(out, "0f", Hex(bits.into(), 8)),
            Operand::Float64(constant) => put!(out, "0d", Hex(state.constants[constant], 16)),
            Operand::Bits { digits, bits } => put!(out, "0x", Hex(bits.into(), digits.into())),
            Operand::Symbol(id) => {
                let (symbol, offset) = state.symbols[id];
                put!(out, &*identifier(&self.f.program.symbols[symbol].name), Offset(offset));
            }
            Operand::Frame => self.frame_name(),
            Operand::SpillArea => put!(out, "__spill_area"),
            Operand::Parameter(index) => put!(out, &*self.name, "_param_", index),
            Operand::Result => put!(out, "func_retval0"),
            Operand::Argument(index) => put!(out, "$param", index),
            Operand::Returned => put!(out, "$retval"),
            Operand::Prototype => put!(out, "$prototype"),
            Operand::Layout(layout) => declare_param(out, state.layouts[layout], |out| put!(out, "_")),
            Operand::Label(LabelKind::Block, number) => put!(out, "$B", number),
            Operand::Label(LabelKind::Extra | LabelKind::JumpTable, number) => put!(out, "$E", number),
            Operand::Label(LabelKind::Scope, number) => put!(out, ScopeLabel(self.f.symbol, number as usize)),
            Operand::Sreg(Sreg::WarpSize) => put!(out, "WARP_SZ"),
            Operand::Sreg(sreg) => put!(out, "%", sreg.word()),
            Operand::SpecialRegister(id) => put!(out, "%", &*state.special_registers[id]),
            Operand::Sink => put!(out, "_"),
            Operand::Register(..)
            | Operand::Location(_)
            | Operand::Address(_)
            | Operand::Group(..)
            | Operand::Implicit => unreachable!("{operand:?} is not printed alone"),
        }
    }

    pub(super) fn frame_name(&mut self) {
        put!(&mut self.out, FRAME_NAME);
        self.fixup(Numbered::Frame);
    }
}
