//! Compiles the template of an intrinsic into pieces.
//!
//! Operands and results are numbered part by part, except that an `i128` or a `<4 x i8>` is one register.
//!
//! | In a template | Stands for |
//! | --- | --- |
//! | `$d`, `$d1` | all the results, or one; they are written last, since they can share registers with operands |
//! | `$3`, `$3*2`, `$3*` | one operand, two, or all the rest; a register inside brackets or braces, and in a `cvt` |
//! | `$r3`, `$i3` | an operand that must be a register, or a constant |
//! | `$s3`, `$w3`, `$wd` | the state space of a pointer operand, its width, and the width of the result |
//! | `$?3<a\|b\|!>` | `a` where the constant operand is 0, and `b` where it is 1; `!` is an error |
//! | `$f<a>` | `a` where the function flushes subnormals, and otherwise nothing |
//! | `$@90,80;` | that from here on it needs sm_90 and PTX 8.0 |

use heddle_components::machine::{Class, Lowering, Passing, Piece, Port, Selector};
use heddle_components::prelude::*;
use smallvec::SmallVec;

use super::family::{FamilyMember, parse_needs};

fn ports(types: &Types, of: impl Iterator<Item = Type>) -> Vec<Port> {
    let mut ports = Vec::new();
    let mut first = 0;
    let mut add = |part: Type, count: usize, class: Option<Class>| {
        ports.push(Port { first, parts: SmallVec::from_elem(part, count), class, passing: Passing::Unused });
        first += count;
    };
    for ty in of {
        if ty == Type::I128 {
            add(Type::I64, 2, Some(Class::B128));
        } else if ty == Type::I8.vector(4) {
            add(Type::I8, 4, Some(Class::B32));
        } else {
            types.for_each_part(ty, &mut |part, _| add(part, 1, None));
        }
    }
    ports
}

pub fn compile(types: &Types, member: &FamilyMember, signature: &Signature) -> Result<Lowering> {
    let template = &member.template;
    let lowering = Lowering {
        inputs: ports(types, signature.params.iter().map(|param| param.ty)),
        outputs: ports(types, [signature.result.ty].into_iter()),
        needs: member.needs,
        ..Lowering::default()
    };
    let mut compiler = Compiler { lowering, rest: template, depth: 0, converts: template.contains("cvt.") };
    if compiler.sequence(false).is_none() {
        return Err(Error::invalid(format!("an intrinsic's types do not fit its instruction, `{template}`")));
    }
    if !template.ends_with("; }") {
        compiler.lowering.push_text(";");
    }
    Ok(compiler.lowering)
}

/// Each method gives `None` where the template names an operand that the call lacks.
struct Compiler<'a> {
    lowering: Lowering,
    rest: &'a str,
    /// How many brackets and braces of operands are open.
    depth: i32,
    /// Whether the template has a `cvt`, which takes no immediates.
    converts: bool,
}

impl Compiler<'_> {
    fn take(&mut self, prefix: &str) -> bool {
        let Some(rest) = self.rest.strip_prefix(prefix) else { return false };
        self.rest = rest;
        true
    }

    fn number(&mut self) -> Option<usize> {
        let (digits, rest) = self.rest.split_at(self.rest.bytes().take_while(u8::is_ascii_digit).count());
        self.rest = rest;
        digits.parse().ok()
    }

    /// Reads the number of an input, and notes how it is passed.
    fn input(&mut self, passing: Passing) -> Option<usize> {
        let index = self.number()?;
        self.pass(index, passing)
    }

    fn pass(&mut self, index: usize, passing: Passing) -> Option<usize> {
        let input = self.lowering.inputs.get_mut(index)?;
        input.passing = input.passing.max(passing);
        Some(index)
    }

    /// Compiles up to the end of the template, or of one option of a choice.
    fn sequence(&mut self, in_choice: bool) -> Option<()> {
        while !(self.rest.is_empty() || (in_choice && self.rest.starts_with(['|', '>']))) {
            if self.take("$") {
                self.placeholder()?;
            } else if self.take("; ") {
                self.lowering.push_text(";\n\t");
                self.depth = 0;
            } else if self.take("{ ") {
                self.lowering.push_text("{ ");
            } else {
                let (letter, rest) = self.rest.split_at_checked(1)?;
                match letter {
                    "[" | "{" => self.depth += 1,
                    "]" | "}" => self.depth -= 1,
                    _ => {}
                }
                self.lowering.push_text(letter);
                self.rest = rest;
            }
        }
        Some(())
    }

    fn list(&mut self, pieces: impl Iterator<Item = Piece>) {
        for (index, piece) in pieces.enumerate() {
            if index != 0 {
                self.lowering.push_text(", ");
            }
            self.lowering.pieces.push(piece);
        }
    }

    /// What follows a `$`.
    fn placeholder(&mut self) -> Option<()> {
        let piece = if self.take("d") {
            return self.results();
        } else if self.take("r") {
            Piece::Input(self.input(Passing::Register)?)
        } else if self.take("i") {
            Piece::Input(self.input(Passing::Constant)?)
        } else if self.take("s") {
            Piece::Space(self.selector(Passing::Unused, Selector::Space)?)
        } else if self.take("wd") {
            Piece::Text(self.lowering.outputs.first()?.parts[0].bits().to_string())
        } else if self.take("w") {
            Piece::Width(self.selector(Passing::Unused, Selector::Width)?)
        } else if self.take("@") {
            let (needs, rest) = self.rest.split_once(';')?;
            self.rest = rest;
            Piece::Require(parse_needs(needs))
        } else if self.take("f<") {
            return self.if_flushing();
        } else if self.take("?") {
            return self.choice();
        } else {
            return self.operands();
        };
        self.lowering.pieces.push(piece);
        Some(())
    }

    /// Reads the number of an input that the instruction depends on.
    fn selector(&mut self, passing: Passing, selector: fn(usize) -> Selector) -> Option<usize> {
        let input = self.input(passing)?;
        self.lowering.add_selector(selector(input));
        Some(input)
    }

    fn results(&mut self) -> Option<()> {
        let count = self.lowering.outputs.len();
        match self.number() {
            None => self.list((0..count).map(Piece::Output)),
            Some(index) if index < count => self.lowering.pieces.push(Piece::Output(index)),
            Some(_) => return None,
        }
        Some(())
    }

    fn operands(&mut self) -> Option<()> {
        let passing = if self.depth > 0 || self.converts { Passing::Register } else { Passing::RegisterOrImmediate };
        let first = self.number()?;
        let mut end = first + 1;
        if self.take("*") {
            end = self.number().map_or(self.lowering.inputs.len(), |count| first + count);
        }
        for index in first..end {
            self.pass(index, passing)?;
        }
        self.list((first..end).map(Piece::Input));
        Some(())
    }

    /// Adds a piece that is replaced once its target is known, and returns its index.
    fn reserve(&mut self) -> usize {
        self.lowering.pieces.push(Piece::Jump(0));
        self.lowering.pieces.len() - 1
    }

    fn if_flushing(&mut self) -> Option<()> {
        self.lowering.add_selector(Selector::Flushing);
        let test = self.reserve();
        self.sequence(true)?;
        // This keeps the text that follows from joining the optional text.
        let exit = self.reserve();
        self.lowering.pieces[exit] = Piece::Jump(exit + 1);
        self.lowering.pieces[test] = Piece::UnlessFlushing(exit + 1);
        self.take(">").then_some(())
    }

    fn choice(&mut self) -> Option<()> {
        let input = self.selector(Passing::Constant, Selector::Constant)?;
        let test = self.reserve();
        let mut starts = Vec::new();
        let mut exits = Vec::new();
        while self.take(if starts.is_empty() { "<" } else { "|" }) {
            let is_error = self.take("!");
            starts.push(if is_error { None } else { Some(self.lowering.pieces.len()) });
            self.sequence(true)?;
            exits.push(self.reserve());
        }
        let end = self.lowering.pieces.len();
        for exit in exits {
            self.lowering.pieces[exit] = Piece::Jump(end);
        }
        self.lowering.pieces[test] = Piece::Choose(input, starts);
        self.take(">").then_some(())
    }
}
