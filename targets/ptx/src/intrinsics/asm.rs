//! Inline assembly: its constraints and its template.

use heddle_components::machine::{Class, Lowering, Passing, Piece, Port};
use heddle_components::prelude::*;
use smallvec::SmallVec;

use crate::version;

/// What `$N` stands for.
#[derive(Clone, Copy)]
enum AsmOperand {
    Output(usize),
    Input(usize),
    /// An input that is written in brackets.
    Address(usize),
}

pub fn lower(types: &Types, target: Target, asm: &Intrinsic, signature: &Signature) -> Result<Lowering> {
    let mut results = Vec::new();
    types.for_each_leaf(signature.result.ty, 0, &mut |leaf, _| results.push(leaf));
    let mut lowering = Lowering {
        outputs: ports(types, results.into_iter()),
        inputs: ports(types, signature.params.iter().map(|param| param.ty)),
        ..Lowering::default()
    };
    read_constraints(&mut lowering, &asm.constraints)
        .and_then(|operands| read_template(&mut lowering, &asm.text, &operands))
        .map_err(|why| Error::unsupported(format!("in the inline assembly `{}`: {why}", asm.text.trim())))?;
    lowering.needs.ptx = version::of_assembly(&with_stand_ins(&lowering), target);
    Ok(lowering)
}

fn ports(types: &Types, of: impl Iterator<Item = Type>) -> Vec<Port> {
    let mut ports = Vec::new();
    let mut end = 0;
    for ty in of {
        let mut parts = SmallVec::new();
        types.for_each_part(ty, &mut |part, _| parts.push(part));
        let first = end;
        end += parts.len();
        ports.push(Port { first, parts, class: None, passing: Passing::Register });
    }
    ports
}

struct Constraint<'c> {
    text: &'c str,
    /// Without the signs in front.
    code: &'c str,
    is_output: bool,
    is_indirect: bool,
}

impl<'c> Constraint<'c> {
    fn parse(text: &'c str) -> Self {
        let is_indirect = text.contains('*');
        let code = text.trim_start_matches(['=', '&', '%', '*']);
        Self { text, code, is_output: text.starts_with('=') && !is_indirect, is_indirect }
    }

    fn is_address(&self) -> bool {
        self.code == "m" && !self.is_output
    }

    /// Sets how a port that is not tied is passed.
    fn apply(&self, port: &mut Port) -> Result<(), String> {
        if self.is_address() {
            return Ok(());
        }
        if self.is_indirect {
            return Err(format!("the constraint `{}` is indirect", self.text));
        }
        // A code of several letters allows what any of them does. One in braces names a register, which PTX cannot.
        let letters = if self.code.starts_with('{') { "" } else { self.code };
        let allows_constant = !self.is_output && letters.contains(['n', 'i', 's']);
        port.class = letters.bytes().find_map(register_class);
        port.passing = match port.class {
            Some(_) if allows_constant => Passing::RegisterOrImmediate,
            Some(_) => Passing::Register,
            None if allows_constant => Passing::Constant,
            None if self.code == "X" && !self.is_output => Passing::Any,
            None => return Err(format!("PTX has no constraint `{}`", self.text)),
        };
        Ok(())
    }

    /// An operand of several parts must fill its register with parts of one type.
    fn check_size(&self, port: &Port) -> Result<(), String> {
        let bits: u32 = port.parts.iter().map(|part| part.total_bits()).sum();
        let is_gathered = port.parts.len() > 1 || port.class == Some(Class::B128);
        let is_exact =
            port.class.map(Class::bits) == Some(bits) && port.parts.iter().all(|&part| part == port.parts[0]);
        if is_gathered && !is_exact {
            return Err(format!("an operand of {bits} bits does not fit the constraint `{}`", self.text));
        }
        Ok(())
    }
}

/// The registers that a letter of a constraint stands for.
fn register_class(letter: u8) -> Option<Class> {
    match letter {
        b'b' => Some(Class::Pred),
        b'c' | b'h' => Some(Class::B16),
        b'r' | b'f' => Some(Class::B32),
        b'l' | b'd' | b'N' => Some(Class::B64),
        b'q' => Some(Class::B128),
        _ => None,
    }
}

/// Fills in the ports, and returns the operands in the order of their numbers.
fn read_constraints(lowering: &mut Lowering, constraints: &str) -> Result<Vec<AsmOperand>, String> {
    let mut operands = Vec::new();
    let mut outputs = 0;
    let mut inputs = 0;
    let is_clobber = |text: &str| text.starts_with('~');
    for constraint in constraints.split(',').filter(|text| !text.is_empty() && !is_clobber(text)).map(Constraint::parse)
    {
        let tied = constraint.code.parse::<usize>().ok().filter(|&output| output < outputs && !constraint.is_output);
        if tied.is_some_and(|output| lowering.inputs.iter().any(|input| input.passing == Passing::Tied(output))) {
            return Err(format!("two operands are tied to result {}", constraint.code));
        }
        let tied_class = tied.and_then(|output| lowering.outputs[output].class);
        let port = if constraint.is_output {
            operands.push(AsmOperand::Output(outputs));
            outputs += 1;
            lowering.outputs.get_mut(outputs - 1)
        } else {
            operands.push(if constraint.is_address() {
                AsmOperand::Address(inputs)
            } else {
                AsmOperand::Input(inputs)
            });
            inputs += 1;
            lowering.inputs.get_mut(inputs - 1)
        };
        let Some(port) = port.filter(|port| !port.parts.is_empty()) else {
            return Err(format!("the constraint `{}` has no operand", constraint.text));
        };
        if let Some(output) = tied {
            port.passing = Passing::Tied(output);
            port.class = tied_class;
        } else {
            constraint.apply(port)?;
        }
        constraint.check_size(port)?;
    }
    if outputs != lowering.outputs.len() || inputs != lowering.inputs.len() {
        return Err("it has more operands than constraints".to_owned());
    }
    Ok(operands)
}

fn read_template(lowering: &mut Lowering, mut rest: &str, operands: &[AsmOperand]) -> Result<(), String> {
    while let Some((before, after)) = rest.split_once('$') {
        lowering.push_text(before);
        if let Some(sign) = after.bytes().next().and_then(escaped_sign) {
            lowering.push_text(sign);
            rest = &after[1..];
            continue;
        }
        let braced = after.strip_prefix('{').and_then(|inner| inner.split_once('}'));
        let digits = after.bytes().take_while(u8::is_ascii_digit).count();
        let (reference, after_reference) = braced.unwrap_or(after.split_at(digits));
        push_reference(lowering, reference, operands)?;
        rest = after_reference;
    }
    lowering.push_text(rest.trim_end());
    Ok(())
}

/// What `$` and this byte stand for.
fn escaped_sign(byte: u8) -> Option<&'static str> {
    match byte {
        b'$' => Some("$"),
        b'(' => Some("{"),
        b'|' => Some("|"),
        b')' => Some("}"),
        _ => None,
    }
}

/// `reference` is a number, and perhaps a colon and a modifier.
fn push_reference(lowering: &mut Lowering, reference: &str, operands: &[AsmOperand]) -> Result<(), String> {
    let (number, modifier) = reference.split_once(':').unwrap_or((reference, ""));
    let operand = number.parse::<usize>().ok().and_then(|number| operands.get(number));
    let is_negated = |input: usize| modifier == "n" && lowering.inputs[input].passing == Passing::Constant;
    let (before, piece, after) = match operand.copied() {
        Some(AsmOperand::Input(input)) if is_negated(input) => ("-(", Piece::Input(input), ")"),
        Some(AsmOperand::Input(input)) => ("", Piece::Input(input), ""),
        Some(AsmOperand::Address(input)) => ("[", Piece::Input(input), "]"),
        Some(AsmOperand::Output(output)) => ("", Piece::Output(output), ""),
        None if reference == ":uid" => ("", Piece::Serial, ""),
        None if reference == ":comment" => ("", Piece::Text("//".to_owned()), ""),
        None => return Err(format!("`${reference}` names no operand")),
    };
    lowering.push_text(before);
    lowering.pieces.push(piece);
    lowering.push_text(after);
    Ok(())
}

/// The text with a stand-in of the right form for each operand.
fn with_stand_ins(lowering: &Lowering) -> String {
    let stand_in = |port: &Port| match port.class {
        None => "0",
        Some(Class::Pred) => "%p1",
        Some(Class::B64) => "%rd1",
        Some(_) => "%r1",
    };
    let pieces = lowering.pieces.iter().map(|piece| match *piece {
        Piece::Text(ref text) => text,
        Piece::Input(input) => stand_in(&lowering.inputs[input]),
        Piece::Output(output) => stand_in(&lowering.outputs[output]),
        _ => "0",
    });
    pieces.collect()
}
