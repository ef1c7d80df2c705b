//! Intrinsics and inline assembly: readies the operands of a call, and instantiates its template.

use heddle_components::machine::*;
use heddle_components::prelude::*;

use super::Expander;
use crate::intrinsics::lowering_of;
use crate::select::split_address;
use crate::template::{OperandSlot, Outline, Template, Traits};
use crate::text::{Qualifier, put};

/// By intrinsic: a template for each set of values of its `Lowering::selectors` that has been used.
#[derive(Default)]
pub struct IntrinsicTemplates(Vec<Vec<Specialized>>);

struct Specialized {
    selected: Vec<u64>,
    template: Template,
}

/// Of the call being expanded.
#[derive(Default)]
pub struct CallOperands {
    /// The parts of all its operands.
    parts: Vec<Value>,
    /// One for each of `Lowering::inputs`, and then the number for `Piece::Serial`.
    inputs: Vec<Operand>,
    outputs: Vec<Register>,
    /// The value of each of `Lowering::selectors`.
    selected: Vec<u64>,
}

impl Expander<'_> {
    pub(super) fn intrinsic(&mut self, value: Value) {
        let f = self.f;
        let is_assembly = f[value].op == Op::Asm;
        let intrinsic = &f.program.intrinsics[f[value].intrinsic()];
        let lowering = match lowering_of(f.program, intrinsic, is_assembly) {
            Ok(lowering) => lowering,
            Err(error) => return self.fail(error.clone()),
        };
        if is_assembly {
            // The version may be higher than its text needs, so one that the user states has the last word.
            self.can_use(lowering.needs);
        } else {
            self.require(lowering.needs, &intrinsic.text);
        }

        let mut call = std::mem::take(&mut self.scratch.call);
        call.parts.clear();
        for operand in f.operands(value) {
            call.parts.extend_from_slice(self.parts_of(operand, f));
        }
        let expected_parts = lowering.inputs.last().map_or(0, |input| input.first + input.parts.len());
        if call.parts.len() == expected_parts {
            self.ready_outputs(&mut call, value, lowering);
            self.ready_inputs(&mut call, lowering, &intrinsic.text);
            self.instantiate(&mut call, value, lowering);
            self.collect_outputs(&call, value, lowering);
        } else {
            self.fail(Error::invalid(format!("the operands of {} do not match its declaration", intrinsic.text)));
        }
        self.scratch.call = call;
    }

    fn ready_outputs(&mut self, call: &mut CallOperands, value: Value, lowering: &Lowering) {
        call.outputs.clear();
        for output in &lowering.outputs {
            call.outputs.push(match output.conversion() {
                Some(class) => self.temporary(class),
                None => self.define_part(value, output.first, output.parts[0]),
            });
        }
    }

    fn collect_outputs(&mut self, call: &CallOperands, value: Value, lowering: &Lowering) {
        for (output, &register) in lowering.outputs.iter().zip(&call.outputs) {
            if output.conversion().is_some() {
                self.scatter(register, value, output.first, &output.parts);
            }
        }
    }

    fn ready_inputs(&mut self, call: &mut CallOperands, lowering: &Lowering, name: &str) {
        call.inputs.clear();
        let mut has_ties = false;
        for input in &lowering.inputs {
            let operand = self.input_operand(input, &call.parts[input.first..][..input.parts.len()], name);
            if let Passing::Tied(output) = input.passing {
                has_ties = true;
                if let Operand::Register(_, source) = operand {
                    self.scratch.copies.add(call.outputs[output], source);
                }
            }
            call.inputs.push(operand);
        }
        if has_ties {
            self.copy_tied_inputs(call, lowering);
        }
        call.inputs.push(Operand::Integer(self.new_label(LabelKind::Extra).number as i32));
    }

    /// Registers are copied all at once, and constants after them.
    fn copy_tied_inputs(&mut self, call: &mut CallOperands, lowering: &Lowering) {
        self.make_parallel_copy();
        for (input, operand) in lowering.inputs.iter().zip(&mut call.inputs) {
            if let Passing::Tied(output) = input.passing {
                if !matches!(operand, Operand::Register(..)) {
                    self.copy(call.outputs[output], *operand);
                }
                *operand = Operand::Register(Role::Tied, call.outputs[output]);
            }
        }
    }

    #[inline]
    fn input_operand(&mut self, input: &Port, parts: &[Value], name: &str) -> Operand {
        if matches!(input.passing, Passing::Constant | Passing::Any)
            && let Some(symbol) = self.as_symbol(parts[0])
        {
            return symbol;
        }
        match (input.passing, input.conversion()) {
            (Passing::Unused, _) => Operand::Sink,
            (Passing::Constant, _) => match self.constant_bits(parts[0]) {
                Some(bits) if self.f.ty(parts[0]) == Type::I1 => Operand::Integer(bits as i32),
                Some(bits) => self.immediate(self.f.ty(parts[0]), bits),
                None => {
                    self.fail(Error::invalid(format!("operand {} of `{name}` must be a constant", input.first + 1)));
                    Operand::Sink
                }
            },
            (_, Some(class)) => self.gather(parts, class).read(),
            (Passing::RegisterOrImmediate | Passing::Any, None) => self.source(parts[0]),
            (Passing::Register, None) => self.register(parts[0]).read(),
            (Passing::Tied(_), None) => self.operand(parts[0]),
        }
    }

    /// An operand as a symbol and an offset, where it is one.
    fn as_symbol(&mut self, operand: Value) -> Option<Operand> {
        let f = self.f;
        // The name stands for the symbol in its own space, whichever space the pointer is in.
        let uncast = |value: Value| match f[value].op {
            Op::SpaceCast | Op::PtrToInt => f[value].args[0],
            _ => value,
        };
        let (base, offset) = split_address(f, uncast(uncast(operand)));
        let base = &f[uncast(base)];
        (base.op == Op::Global).then(|| self.machine.state.symbol(base.symbol(), offset))
    }

    fn instantiate(&mut self, call: &mut CallOperands, value: Value, lowering: &Lowering) {
        let id = self.f[value].intrinsic().index();
        call.selected.clear();
        for &selector in &lowering.selectors {
            call.selected.push(self.value_of_selector(selector, &call.parts, lowering));
        }
        let known = self.scratch.cache.intrinsics.0.get(id).map_or(&[][..], Vec::as_slice);
        let found = known.iter().position(|known| known.selected.iter().eq(&call.selected));
        let Some(index) = found.or_else(|| self.add_intrinsic_template(call, value, lowering)) else { return };
        let template = &self.scratch.cache.intrinsics.0[id][index].template;
        let needs = self.machine.state.descriptors[template.first_opcode()].needs;
        self.emitted.version = self.emitted.version.max(needs.ptx);
        template.instantiate(&mut self.machine, &call.inputs, &call.outputs);
    }

    fn value_of_selector(&self, selector: Selector, parts: &[Value], lowering: &Lowering) -> u64 {
        match selector {
            Selector::Constant(input) => self.constant_bits(parts[lowering.inputs[input].first]).unwrap_or(0),
            Selector::Space(input) => self.f.ty(parts[lowering.inputs[input].first]).space().0.into(),
            Selector::Width(input) => self.f.ty(parts[lowering.inputs[input].first]).bits().into(),
            Selector::Flushing => self.f.flushes_subnormals().into(),
        }
    }

    /// Returns its index among the intrinsic's, unless the function is refused.
    #[cold]
    fn add_intrinsic_template(&mut self, call: &CallOperands, value: Value, lowering: &Lowering) -> Option<usize> {
        let f = self.f;
        let id = f[value].intrinsic().index();
        let intrinsic = &f.program.intrinsics[f[value].intrinsic()];
        let is_assembly = f[value].op == Op::Asm;
        // Assembly may write a result before it has read its operands.
        let result_role = if is_assembly { Role::EarlyClobber } else { Role::Def };
        let mut outline = Outline::default();
        let needs = self.outline_call(&mut outline, call, lowering, result_role, &intrinsic.text);
        if self.failure.is_some() {
            return None;
        }

        let mut properties = Properties::INTRINSIC;
        if outline.contains("wgmma.mma_async") || outline.contains("tcgen05.ld") {
            properties |= Properties::ASYNCHRONOUS;
        }
        let traits = Traits { properties, effects: intrinsic.effects, needs };
        // It writes every result and reads the tied ones, whether it names them or not.
        let results = (0..lowering.outputs.len() as u32).map(|output| OperandSlot::Result(result_role, output));
        let tied = lowering.inputs.iter().zip(0..).filter(|(input, _)| matches!(input.passing, Passing::Tied(_)));
        let implicit: Vec<_> = results.chain(tied.map(|(_, index)| OperandSlot::Input(index))).collect();
        let template = if is_assembly {
            outline.to_assembly(self.machine.state, traits, &implicit)
        } else {
            outline.to_intrinsic(self.machine.state, traits, &implicit)
        };

        let table = &mut self.scratch.cache.intrinsics.0;
        if table.len() <= id {
            table.resize_with(id + 1, Vec::new);
        }
        table[id].push(Specialized { selected: call.selected.clone(), template });
        Some(table[id].len() - 1)
    }

    /// Follows the pieces that this call selects, and returns what they need.
    fn outline_call(
        &mut self,
        outline: &mut Outline,
        call: &CallOperands,
        lowering: &Lowering,
        result_role: Role,
        name: &str,
    ) -> Needs {
        let mut needs = if lowering.needs.are_met(self.f.settings()) { lowering.needs } else { ANY };
        let mut at = 0;
        while let Some(piece) = lowering.pieces.get(at) {
            at += 1;
            let value_of = |selector| self.value_of_selector(selector, &call.parts, lowering);
            match *piece {
                Piece::Text(ref text) => put!(&mut outline.text, text.as_str()),
                Piece::Input(input) => outline.push_hole(OperandSlot::Input(input as u32)),
                Piece::Output(output) => outline.push_hole(OperandSlot::Result(result_role, output as u32)),
                Piece::Serial => outline.push_hole(OperandSlot::Input(lowering.inputs.len() as u32)),
                Piece::Space(input) => {
                    let space = Space(value_of(Selector::Space(input)) as u8);
                    put!(&mut outline.text, Qualifier(self.space(space).word()));
                }
                Piece::Width(input) => put!(&mut outline.text, value_of(Selector::Width(input))),
                Piece::Choose(input, ref starts) => {
                    let choice = value_of(Selector::Constant(input));
                    let Some(&Some(start)) = starts.get(choice as usize) else {
                        self.fail(Error::invalid(format!("operand {} of {name} cannot be {choice}", input + 1)));
                        break;
                    };
                    at = start;
                }
                Piece::Jump(to) => at = to,
                Piece::UnlessFlushing(to) => {
                    if !self.f.flushes_subnormals() {
                        at = to;
                    }
                }
                Piece::Require(more) => {
                    self.require(more, name);
                    needs = needs.and(more);
                }
            }
        }
        needs
    }
}
