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

use heddle_components::prelude::*;
use smallvec::SmallVec;

use super::family::{Member, parse_needs};
use super::{Lowering, Passing, Piece, Port};
use crate::kind::Class;

fn ports(types: &Types, of: impl Iterator<Item = Type>) -> Vec<Port> {
    let (mut ports, mut first) = (Vec::new(), 0);
    let mut add = |parts: SmallVec<[Type; 2]>, class| {
        first += parts.len();
        ports.push(Port { first: first - parts.len(), parts, class, passing: Passing::Unused });
    };
    for ty in of {
        match ty {
            Type::I128 => add(SmallVec::from_elem(Type::I64, 2), Some(Class::B128)),
            _ if ty == Type::I8.vector(4) => add(SmallVec::from_elem(Type::I8, 4), Some(Class::B32)),
            _ => types.for_each_part(ty, &mut |part, _| add(SmallVec::from_elem(part, 1), None)),
        }
    }
    ports
}

pub fn compile(types: &Types, member: &Member, signature: &Signature) -> Result<Lowering> {
    let lowering = Lowering {
        pieces: Vec::new(),
        inputs: ports(types, signature.params.iter().map(|param| param.ty)),
        outputs: ports(types, [signature.result.ty].into_iter()),
        needs: member.needs,
    };
    let mut compiler =
        Compiler { lowering, rest: &member.template, depth: 0, converts: member.template.contains("cvt.") };
    match compiler.sequence(false) {
        Some(()) => {
            compiler
                .lowering
                .pieces
                .push(Piece::Text(if member.template.ends_with("; }") { "" } else { ";" }.to_owned()));
            Ok(compiler.lowering)
        }
        None => Err(Error::invalid(format!("an intrinsic's types do not fit its instruction, `{}`", member.template))),
    }
}

struct Compiler<'a> {
    lowering: Lowering,
    rest: &'a str,
    /// How many brackets and braces of operands are open.
    depth: i32,
    converts: bool,
}

impl Compiler<'_> {
    fn take(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn number(&mut self) -> Option<usize> {
        let digits;
        (digits, self.rest) = self.rest.split_at(self.rest.bytes().take_while(u8::is_ascii_digit).count());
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
                let (byte, rest) = self.rest.split_at_checked(1)?;
                self.depth += i32::from("[{".contains(byte)) - i32::from("]}".contains(byte));
                self.lowering.push_text(byte);
                self.rest = rest;
            }
        }
        Some(())
    }

    fn list(&mut self, pieces: impl Iterator<Item = Piece>) {
        for (index, piece) in pieces.enumerate() {
            self.lowering.push_text(if index == 0 { "" } else { ", " });
            self.lowering.pieces.push(piece);
        }
    }

    fn placeholder(&mut self) -> Option<()> {
        let piece = if self.take("d") {
            let count = self.lowering.outputs.len();
            let Some(index) = self.number() else {
                self.list((0..count).map(Piece::Output));
                return Some(());
            };
            (index < count).then_some(Piece::Output(index))?
        } else if self.take("r") {
            Piece::Input(self.input(Passing::Register)?)
        } else if self.take("i") {
            Piece::Input(self.input(Passing::Constant)?)
        } else if self.take("s") {
            Piece::Space(self.input(Passing::Unused)?)
        } else if self.take("wd") {
            let bits = self.lowering.outputs.first()?.parts[0].bits();
            self.lowering.push_text(&bits.to_string());
            return Some(());
        } else if self.take("w") {
            Piece::Width(self.input(Passing::Unused)?)
        } else if self.take("@") {
            let needs;
            (needs, self.rest) = self.rest.split_once(';')?;
            Piece::Require(parse_needs(needs))
        } else if self.take("f<") {
            return self.if_flushing();
        } else if self.take("?") {
            return self.choice();
        } else {
            let passing = if self.depth > 0 || self.converts { Passing::Register } else { Passing::Either };
            let first = self.number()?;
            let end = if self.take("*") {
                self.number().map_or(self.lowering.inputs.len(), |count| first + count)
            } else {
                first + 1
            };
            (first..end).try_for_each(|index| self.pass(index, passing).map(drop))?;
            self.list((first..end).map(Piece::Input));
            return Some(());
        };
        self.lowering.pieces.push(piece);
        Some(())
    }

    fn if_flushing(&mut self) -> Option<()> {
        let at = self.lowering.pieces.len();
        self.lowering.pieces.push(Piece::Jump(0));
        self.sequence(true)?;
        // This keeps the text that follows from joining the optional text.
        let end = self.lowering.pieces.len() + 1;
        self.lowering.pieces.push(Piece::Jump(end));
        self.lowering.pieces[at] = Piece::UnlessFlushing(end);
        self.take(">").then_some(())
    }

    fn choice(&mut self) -> Option<()> {
        let (input, at) = (self.input(Passing::Constant)?, self.lowering.pieces.len());
        self.lowering.pieces.push(Piece::Jump(0));
        let (mut starts, mut exits) = (Vec::new(), Vec::new());
        while self.take(if starts.is_empty() { "<" } else { "|" }) {
            starts.push((!self.take("!")).then_some(self.lowering.pieces.len()));
            self.sequence(true)?;
            exits.push(self.lowering.pieces.len());
            self.lowering.pieces.push(Piece::Jump(0));
        }
        let end = self.lowering.pieces.len();
        exits.into_iter().for_each(|exit| self.lowering.pieces[exit] = Piece::Jump(end));
        self.lowering.pieces[at] = Piece::Choose(input, starts);
        self.take(">").then_some(())
    }
}
