//! Intrinsics and inline assembly: readies their operands, and prints the pieces of their templates.

use heddle_components::prelude::*;

use super::operands::Operand;
use super::{Emitter, Mention, Verbatim};
use crate::kind::{Class, Register};
use crate::primitive::{Lowering, Passing, Piece, lowering_of};
use crate::select::split_address;
use crate::text::{Offset, put};

impl Emitter<'_, '_> {
    pub(super) fn primitive(&mut self, value: Value) {
        let f = self.f;
        let primitive = &f.program.intrinsics[f[value].intrinsic()];
        let lowering = match lowering_of(f.program, primitive, f[value].op == Op::Asm) {
            Ok(lowering) => lowering,
            Err(error) => return self.fail(error.clone()),
        };
        if f[value].op == Op::Asm {
            // The version may be higher than its text needs, so one that the user states has the last word.
            self.can_use(lowering.needs);
        } else {
            self.require(lowering.needs, &primitive.text);
        }

        let mut parts = std::mem::take(&mut self.scratch.parts);
        parts.clear();
        for operand in f.operands(value) {
            parts.extend_from_slice(self.parts_of(operand, f));
        }
        if parts.len() == lowering.inputs.iter().map(|input| input.parts.len()).sum() {
            self.ready_outputs(value, lowering);
            self.ready_inputs(&parts, lowering, &primitive.text);
            let (start, first) = (self.out.len(), self.listing.mentions.len());
            self.put_pieces(&parts, lowering, &primitive.text);
            self.list(lowering, start, first, f[value].op == Op::Asm);
            self.collect_outputs(value, lowering);
        } else {
            self.fail(Error::invalid(format!("the operands of {} do not match its declaration", primitive.text)));
        }
        self.scratch.parts = parts;
    }

    fn ready_outputs(&mut self, value: Value, lowering: &Lowering) {
        self.scratch.outputs.clear();
        for output in &lowering.outputs {
            let register = match output.conversion() {
                Some(class) => self.temporary(class),
                None => self.define_part(value, output.first, output.parts[0]),
            };
            self.scratch.outputs.push(register);
        }
    }

    fn collect_outputs(&mut self, value: Value, lowering: &Lowering) {
        for (index, output) in lowering.outputs.iter().enumerate() {
            if output.conversion().is_some() {
                self.scatter(self.scratch.outputs[index], value, output.first, &output.parts);
            }
        }
    }

    fn ready_inputs(&mut self, parts: &[Value], lowering: &Lowering, name: &str) {
        self.scratch.inputs.clear();
        for input in &lowering.inputs {
            let parts = &parts[input.first..input.first + input.parts.len()];
            let operand = match (input.passing, input.conversion()) {
                (Passing::Unused, _) => Operand::Immediate(Type::I32, 0),
                // `put_pieces` prints its name.
                _ if self.as_symbol(input.passing, parts[0]).is_some() => Operand::Immediate(Type::I32, 0),
                (Passing::Constant, _) => match self.operand(parts[0]) {
                    Operand::Immediate(Type::I1, bits) => Operand::Immediate(Type::I32, bits),
                    Operand::Register(_) => {
                        let message = format!("operand {} of `{name}` must be a constant", input.first + 1);
                        self.fail(Error::invalid(message));
                        Operand::Immediate(Type::I32, 0)
                    }
                    immediate => immediate,
                },
                (_, Some(class)) => Operand::Register(self.gather(parts, class)),
                (Passing::Either | Passing::Any, None) => self.source(parts[0]),
                (Passing::Register, None) => Operand::Register(self.register(parts[0])),
                (Passing::Tied(_), None) => self.operand(parts[0]),
            };
            if let (Passing::Tied(output), Operand::Register(source)) = (input.passing, operand) {
                self.plan_copy(self.scratch.outputs[output], source);
            }
            self.scratch.inputs.push(operand);
        }
        self.copy_all();
        for (index, input) in lowering.inputs.iter().enumerate() {
            if let Passing::Tied(output) = input.passing {
                let output = self.scratch.outputs[output];
                if let constant @ Operand::Immediate(..) = self.scratch.inputs[index] {
                    self.copy(output, constant);
                }
                self.scratch.inputs[index] = Operand::Register(output);
            }
        }
    }

    fn put_pieces(&mut self, parts: &[Value], lowering: &Lowering, name: &str) {
        let f = self.f;
        let type_of = |input: usize| f.ty(parts[lowering.inputs[input].first]);
        let serial = self.new_label();
        put!(&mut self.out, "\t");
        let mut at = 0;
        while let Some(piece) = lowering.pieces.get(at) {
            at += 1;
            match *piece {
                Piece::Text(ref text) => put!(&mut self.out, &**text),
                Piece::Input(input) => {
                    let port = &lowering.inputs[input];
                    match self.as_symbol(port.passing, parts[port.first]) {
                        Some((global, offset)) => {
                            self.name_of(global);
                            put!(&mut self.out, Offset(offset));
                        }
                        None => self.put_operand(self.scratch.inputs[input], false),
                    }
                }
                Piece::Output(output) => self.put_operand(Operand::Register(self.scratch.outputs[output]), true),
                Piece::Space(input) => {
                    let space = self.space(type_of(input).space());
                    put!(&mut self.out, space);
                }
                Piece::Width(input) => put!(&mut self.out, type_of(input).bits()),
                Piece::Serial => put!(&mut self.out, serial),
                Piece::Choose(input, ref starts) => {
                    let Operand::Immediate(_, choice) = self.scratch.inputs[input] else { continue };
                    match starts.get(choice as usize).copied().flatten() {
                        Some(start) => at = start,
                        None => {
                            return self
                                .fail(Error::invalid(format!("operand {} of {name} cannot be {choice}", input + 1)));
                        }
                    }
                }
                Piece::Jump(to) => at = to,
                Piece::UnlessFlushing(_) if f.flushes_subnormals() => {}
                Piece::UnlessFlushing(to) => at = to,
                Piece::Require(needs) => self.require(needs, name),
            }
        }
        put!(&mut self.out, "\n");
    }

    /// The `Global` and the offset from it that an operand is, where it may be written so.
    #[inline]
    fn as_symbol(&self, passing: Passing, operand: Value) -> Option<(Value, i64)> {
        let f = self.f;
        if !matches!(passing, Passing::Constant | Passing::Any) {
            return None;
        }
        // The name stands for the symbol in its own space, whichever space the pointer is in.
        let uncast = |value: Value| match f[value].op {
            Op::SpaceCast | Op::PtrToInt => f[value].args[0],
            _ => value,
        };
        let (base, offset) = split_address(f, uncast(uncast(operand)));
        let base = uncast(base);
        (f[base].op == Op::Global).then_some((base, offset))
    }

    fn put_operand(&mut self, operand: Operand, writes: bool) {
        if let Operand::Register(register) = operand {
            self.listing.mentions.push(Mention { at: Some(self.out.len()), register, writes });
        }
        put!(&mut self.out, operand);
    }

    /// Lists what was printed from `start` on. It writes every result and reads the tied ones, named or not.
    fn list(&mut self, lowering: &Lowering, start: usize, first: usize, is_asm: bool) {
        let (mentions, outputs) = (&mut self.listing.mentions, &self.scratch.outputs);
        mentions.extend(outputs.iter().map(|&register| Mention { at: None, register, writes: true }));
        for input in &lowering.inputs {
            if let Passing::Tied(output) = input.passing {
                mentions.push(Mention { at: None, register: outputs[output], writes: false });
            }
        }
        self.listing.verbatim.push(Verbatim { text: start..self.out.len(), mentions: first..mentions.len(), is_asm });
    }

    /// One register of `class` that holds `parts`, the first in its lowest bits.
    pub(super) fn gather(&mut self, parts: &[Value], class: Class) -> Register {
        if class == Class::B128 {
            let (low, high) = parts.split_at(parts.len() / 2);
            let (low, high) = (self.gather(low, Class::B64), self.gather(high, Class::B64));
            let whole = self.temporary(class);
            put!(&mut self.out, "\tmov.b128 ", whole, ", {", low, ", ", high, "};\n");
            return whole;
        }
        let (mut whole, mut shift) = (Register::default(), 0);
        for &part in parts {
            let mut bits = self.extended(part, class, false);
            if shift != 0 {
                bits = self.compute("shl.b", bits, shift);
                bits = self.compute("or.b", bits, whole);
            }
            (whole, shift) = (bits, shift + self.f.ty(part).total_bits());
        }
        whole
    }

    /// Spreads `whole` over the parts of the result of `value`, from part `first` on.
    pub(super) fn scatter(&mut self, whole: Register, value: Value, first: usize, parts: &[Type]) {
        if whole.class() == Class::B128 {
            let (low, high, half) = (self.temporary(Class::B64), self.temporary(Class::B64), parts.len() / 2);
            put!(&mut self.out, "\tmov.b128 {", low, ", ", high, "}, ", whole, ";\n");
            self.scatter(low, value, first, &parts[..half]);
            return self.scatter(high, value, first + half, &parts[half..]);
        }
        let mut shift = 0;
        for (index, &ty) in parts.iter().enumerate() {
            let bits = if shift == 0 { whole } else { self.compute("shr.u", whole, shift) };
            let to = self.define_part(value, first + index, ty);
            self.convert(to, bits);
            shift += ty.total_bits();
        }
    }
}
