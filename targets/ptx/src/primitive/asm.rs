//! Inline assembly: its constraints and template, and what its text shows about its effects.

use heddle_components::prelude::*;
use smallvec::SmallVec;

use super::{Lowering, Passing, Piece, Port};
use crate::kind::Class;
use crate::version;

/// What a piece of inline assembly does. `no_memory` says that the call is `readnone` or `memory(none)`.
///
/// Instructions that are known to touch only registers are taken at their word. For the others the text outweighs
/// `no_memory`, since much CUDA code loads from memory without saying so.
pub fn asm_effects(text: &str, constraints: &str, volatile: bool, no_memory: bool) -> Effects {
    if constraints.contains("~{memory}") {
        return Effects::OPAQUE;
    }
    let stays = Effects::SIDE | Effects::CONVERGENT | Effects::DIVERGENT;
    let mut effects = if volatile || !constraints.contains('=') { stays } else { Effects::empty() };
    if text.contains('%') {
        let reads_any = |registers: &[&str]| registers.iter().any(|name| text.contains(name));
        // What lies between two readings of a timer or a counter is what they measure.
        if reads_any(&["%clock", "%globaltimer", "%pm"]) {
            return Effects::OPAQUE;
        }
        effects |= if reads_any(&["%smid", "%warpid"]) { stays } else { Effects::DIVERGENT };
    }
    let (mut depth, mut carry_is_set) = (0, false);
    let code: String = text.lines().flat_map(|line| [line.split("//").next().unwrap_or(""), " "]).collect();
    for statement in code.split(';') {
        let body = statement.trim_start_matches(|it: char| it.is_whitespace() || it == '{' || it == '}');
        let braces = &statement[..statement.len() - body.len()];
        depth += braces.matches('{').count() as isize - braces.matches('}').count() as isize;
        let Some(opcode) = body.split_whitespace().find(|word| !word.starts_with('@')) else { continue };
        let name = opcode.split('.').next().unwrap_or("");
        if matches!(name, "addc" | "subc" | "madc") && !std::mem::take(&mut carry_is_set) {
            effects |= stays;
        }
        carry_is_set |= opcode.contains(".cc");
        effects |= match name {
            // A register that is declared outside braces is there for other statements to use.
            "" if opcode.starts_with(".reg") && depth > 0 => Effects::empty(),
            _ if ARITHMETIC.contains(&name) => Effects::empty(),
            "shfl" | "vote" | "match" | "redux" | "activemask" | "elect" | "mma" | "movmatrix" => {
                Effects::CONVERGENT | Effects::DIVERGENT
            }
            "ld" | "ldu" | "ldmatrix"
                if no_memory && !volatile && !ORDERED.iter().any(|word| opcode.contains(word)) =>
            {
                Effects::READS | Effects::MAY_TRAP | Effects::CONVERGENT | Effects::DIVERGENT
            }
            _ => return Effects::OPAQUE,
        };
    }
    match () {
        // Empty volatile assembly is written as a barrier to the optimiser.
        _ if volatile && code.trim().is_empty() => Effects::OPAQUE,
        _ if carry_is_set => effects | stays,
        _ => effects,
    }
}

const ARITHMETIC: &[&str] = &[
    "cvt",
    "mov",
    "add",
    "sub",
    "mul",
    "fma",
    "setp",
    "selp",
    "abs",
    "neg",
    "min",
    "max",
    "and",
    "or",
    "xor",
    "not",
    "shl",
    "shr",
    "shf",
    "mad",
    "madc",
    "addc",
    "subc",
    "mul24",
    "mad24",
    "sad",
    "div",
    "rem",
    "rcp",
    "sqrt",
    "rsqrt",
    "sin",
    "cos",
    "lg2",
    "ex2",
    "tanh",
    "set",
    "slct",
    "testp",
    "copysign",
    "cnot",
    "lop3",
    "prmt",
    "popc",
    "clz",
    "bfind",
    "fns",
    "brev",
    "bfe",
    "bfi",
    "bmsk",
    "szext",
    "dp4a",
    "dp2a",
    "cvta",
    "isspacep",
    "vadd",
    "vsub",
    "vabsdiff",
    "vmin",
    "vmax",
    "vshl",
    "vshr",
    "vmad",
    "vset",
    "vadd2",
    "vsub2",
    "vavrg2",
    "vabsdiff2",
    "vmin2",
    "vmax2",
    "vset2",
    "vadd4",
    "vsub4",
    "vavrg4",
    "vabsdiff4",
    "vmin4",
    "vmax4",
    "vset4",
];
const ORDERED: &[&str] = &[".volatile", ".relaxed", ".acquire", ".mmio", ".cv"];

/// The text with a stand-in of the right form for each operand.
fn specimen(lowering: &Lowering) -> String {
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

fn ports(types: &Types, of: impl Iterator<Item = Type>) -> Vec<Port> {
    let (mut ports, mut first) = (Vec::new(), 0);
    for ty in of {
        let mut parts = SmallVec::new();
        types.for_each_part(ty, &mut |part, _| parts.push(part));
        first += parts.len();
        ports.push(Port { first: first - parts.len(), parts, class: None, passing: Passing::Register });
    }
    ports
}

pub fn lower(types: &Types, target: Target, asm: &Intrinsic, signature: &Signature) -> Result<Lowering> {
    let refuse = |why: String| Error::unsupported(format!("in the inline assembly `{}`: {why}", asm.text.trim()));
    let mut results = Vec::new();
    types.for_each_leaf(signature.result.ty, 0, &mut |leaf, _| results.push(leaf));
    let mut lowering = Lowering {
        outputs: ports(types, results.into_iter()),
        inputs: ports(types, signature.params.iter().map(|param| param.ty)),
        ..Lowering::default()
    };

    // What `$N` stands for: whether it is an output, its index, and whether it is an address.
    let mut numbered = Vec::new();
    let (mut outputs, mut inputs) = (0, 0);
    for constraint in asm.constraints.split(',').filter(|it| !it.is_empty() && !it.starts_with('~')) {
        let code = constraint.trim_start_matches(['=', '&', '%', '*']);
        let is_output = constraint.starts_with('=') && !constraint.contains('*');
        let tied = code.parse::<usize>().ok().filter(|&output| output < outputs && !is_output);
        if tied.is_some_and(|output| lowering.inputs.iter().any(|input| input.passing == Passing::Tied(output))) {
            return Err(refuse(format!("two operands are tied to result {code}")));
        }
        let tied_class = tied.and_then(|output| lowering.outputs[output].class);
        let (list, count) =
            if is_output { (&mut lowering.outputs, &mut outputs) } else { (&mut lowering.inputs, &mut inputs) };
        let Some(port) = list.get_mut(*count).filter(|port| !port.parts.is_empty()) else {
            return Err(refuse(format!("the constraint `{constraint}` has no operand")));
        };
        let is_address = code == "m" && !is_output;
        // A code of several letters allows what any of them does. One in braces names a register, which PTX cannot.
        let letters = if code.starts_with('{') { "" } else { code };
        let allows_constant = !is_output && letters.contains(['n', 'i', 's']);
        match (letters.bytes().find_map(register_class), tied) {
            (_, Some(output)) => (port.passing, port.class) = (Passing::Tied(output), tied_class),
            _ if is_address => {}
            _ if constraint.contains('*') => return Err(refuse(format!("the constraint `{constraint}` is indirect"))),
            (Some(class), _) if allows_constant => (port.passing, port.class) = (Passing::Either, Some(class)),
            (Some(class), _) => port.class = Some(class),
            _ if allows_constant => port.passing = Passing::Constant,
            _ if code == "X" && !is_output => port.passing = Passing::Any,
            _ => return Err(refuse(format!("PTX has no constraint `{constraint}`"))),
        }
        let bits: u32 = port.parts.iter().map(|part| part.total_bits()).sum();
        let is_split = port.parts.len() > 1 || port.class == Some(Class::B128);
        if is_split
            && (port.class.map(Class::bits) != Some(bits) || port.parts.iter().any(|&part| part != port.parts[0]))
        {
            return Err(refuse(format!("an operand of {bits} bits does not fit the constraint `{constraint}`")));
        }
        numbered.push((is_output, *count, is_address));
        *count += 1;
    }
    if (outputs, inputs) != (lowering.outputs.len(), lowering.inputs.len()) {
        return Err(refuse("it has more operands than constraints".to_owned()));
    }

    let mut rest = &*asm.text;
    while let Some((before, after)) = rest.split_once('$') {
        lowering.push_text(before);
        if let Some(at) = "$(|)".find(|it| after.starts_with(it)) {
            lowering.push_text(&"${|}"[at..=at]);
            rest = &after[1..];
            continue;
        }
        let reference;
        (reference, rest) = match after.strip_prefix('{').and_then(|inner| inner.split_once('}')) {
            Some(braced) => braced,
            None => after.split_at(after.bytes().take_while(u8::is_ascii_digit).count()),
        };
        let (number, modifier) = reference.split_once(':').unwrap_or((reference, ""));
        match number.parse::<usize>().ok().and_then(|number| numbered.get(number)) {
            Some(&(false, input, _)) if modifier == "n" && lowering.inputs[input].passing == Passing::Constant => {
                lowering.push_text("-(");
                lowering.pieces.push(Piece::Input(input));
                lowering.push_text(")");
            }
            Some(&(true, output, _)) => lowering.pieces.push(Piece::Output(output)),
            Some(&(false, input, is_address)) => {
                lowering.push_text(if is_address { "[" } else { "" });
                lowering.pieces.push(Piece::Input(input));
                lowering.push_text(if is_address { "]" } else { "" });
            }
            None if reference == ":uid" => lowering.pieces.push(Piece::Serial),
            None if reference == ":comment" => lowering.push_text("//"),
            None => return Err(refuse(format!("`${reference}` names no operand"))),
        }
    }
    lowering.push_text(rest.trim_end());
    lowering.needs.ptx = version::of_assembly(&specimen(&lowering), target);
    Ok(lowering)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_arithmetic_is_speculatable() {
        let is_free = |text| asm_effects(text, "=r,r", false, true).is_speculatable();
        assert!(is_free("{.reg .f16 low,high;\n mov.b32 {low,high},$1;\n cvt.f32.f16 $0, low;}\n"));
        assert!(is_free("{ mad.lo.cc.u32 $0, $1, $1, $1; madc.hi.u32 $0, $1, $1, 0; }"));
        assert!(is_free("mov.u32 $0, %laneid;"));
        for text in [
            "add.cc.u32 $0, $1, $1;",
            "addc.u32 $0, $1, $1;",
            "mov.u32 $0, %clock;",
            "ld.shared.u32 $0, [$1];",
            "{ .reg .pred p; @p st.shared.u32 [$1], $1; }",
            ".reg .pred p; mov.u32 $0, $1;",
            "shfl.sync.idx.b32 $0, $1, 0, 31, -1;",
        ] {
            assert!(!is_free(text), "{text}");
        }
        assert!(!asm_effects("mov.u32 $0, $1;", "=r,r", true, true).is_removable());
        assert_eq!(asm_effects("mov.u32 $0, $1;", "=r,r,~{memory}", false, false), Effects::OPAQUE);
    }
}
