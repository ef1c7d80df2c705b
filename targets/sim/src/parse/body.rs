//! The statements of a function: scopes, labels, instructions and calls.

use std::ops::Range;

use super::lexer::Result;
use super::names::Name;
use super::{Map, Parser, map};
use crate::address::Space;
use crate::decode::decode;
use crate::program::{Call, Function, Instruction, Mode, Op, SINK, ZERO};
use crate::{Failure, FailureKind};

const DEEPEST_SCOPE: usize = 256;

pub struct Body<'t> {
    pub function: Function,
    /// The row of each constant.
    pub constants: Map<u64, u32>,
    pub frame_end: u64,
    /// Labels that are named and not yet found.
    wanted: Vec<(&'t str, Use)>,
    /// For each open scope: where it starts in `wanted`, and in the frame.
    scopes: Vec<(usize, u64)>,
}

#[derive(Clone, Copy)]
enum Use {
    Branch(usize),
    Table(usize),
}

impl Body<'_> {
    pub fn new() -> Self {
        Self { function: Function::default(), constants: map(64), frame_end: 0, wanted: Vec::new(), scopes: Vec::new() }
    }
}

impl Instruction {
    pub fn new(op: Op, position: usize) -> Self {
        Self {
            op,
            mode: Mode::default(),
            guard: ZERO,
            unless: true,
            is_counted: true,
            results: [SINK; 2],
            sources: [ZERO; 4],
            list: 0,
            offset: 0,
            position: position as u32,
        }
    }
}

impl<'t> Parser<'t> {
    pub(super) fn begin_body(&mut self, name: &str, is_kernel: bool) {
        let entry = self.program.code.len() as u32;
        self.body.function = Function {
            name: name.to_owned(),
            entry: Some(entry),
            is_kernel,
            frame_alignment: 16,
            ..Function::default()
        };
        (self.body.constants, self.body.frame_end) = (map(64), 0);
        self.program.lines.push((entry, 0, 0));
        self.open_scope();
    }

    /// Reads up to the brace that ends the function.
    pub(super) fn statements(&mut self) -> Result<Function> {
        let mut start = self.lexer.position;
        while self.names.depth() > 0 {
            start = self.lexer.position;
            if self.lexer.eat(b'{') {
                self.open_scope();
                if self.names.depth() > DEEPEST_SCOPE {
                    let message = format!("blocks are nested more than {DEEPEST_SCOPE} deep");
                    return Err(self.lexer.failure(FailureKind::Limit, &message));
                }
            } else if self.lexer.eat(b'}') {
                self.close_scope();
            } else if let Some(directive) = self.lexer.directive() {
                self.body_directive(directive)?;
            } else if !self.lexer.eat(b';') {
                self.statement()?;
            }
        }
        if let Some(&(label, _)) = self.body.wanted.first() {
            self.lexer.position = start;
            return Err(self.undeclared(label));
        }
        self.program.code.push(Instruction::new(Op::Return, start));
        self.body.function.rows = self.names.rows;
        Ok(std::mem::take(&mut self.body.function))
    }

    pub(super) fn undeclared(&self, name: &str) -> Box<Failure> {
        self.lexer.invalid(&format!("`{name}` is not declared"))
    }

    fn open_scope(&mut self) {
        self.names.open();
        self.body.scopes.push((self.body.wanted.len(), self.body.frame_end));
    }

    fn close_scope(&mut self) {
        let (first_wanted, frame_end) = self.body.scopes.pop().unwrap_or_default();
        let objects_end = self.body.function.objects.last().map_or(0, |object| object.end);
        self.body.frame_end = frame_end.max(objects_end.into());
        let resolve = |&mut (label, place): &mut (&str, Use)| {
            let Some(Name::Label(target)) = self.names.get_here(label) else { return false };
            match place {
                Use::Branch(pc) => self.program.code[pc].list = target,
                Use::Table(index) => self.program.lists[index] = target,
            }
            true
        };
        self.body.wanted.extract_if(first_wanted.., resolve).for_each(drop);
        self.names.close();
    }

    fn body_directive(&mut self, directive: &str) -> Result<()> {
        match directive {
            "reg" => self.registers(),
            "param" => self.variables(Space::Frame),
            "pragma" => self.lexer.skip_past(b';'),
            "loc" => self.location(),
            _ => match Space::named(directive) {
                Some(space) => self.variables(space),
                None => Err(self.lexer.invalid(&format!("`.{directive}` cannot stand in a function"))),
            },
        }
    }

    fn location(&mut self) -> Result<()> {
        let (file, line, _column) = (self.lexer.integer()?, self.lexer.integer()?, self.lexer.integer()?);
        self.program.lines.push((self.program.code.len() as u32, file, line));
        while self.lexer.eat(b',') {
            if self.lexer.name()? == "function_name" {
                self.lexer.directive().map_or_else(|| self.lexer.name(), Ok)?;
                self.lexer.offset()?;
            } else {
                (0..3).try_for_each(|_| self.lexer.integer().map(drop))?;
            }
        }
        Ok(())
    }

    fn statement(&mut self) -> Result<()> {
        let mut instruction = Instruction::new(Op::Unsupported, self.lexer.position);
        if self.lexer.eat(b'@') {
            instruction.unless = self.lexer.eat(b'!');
            let name = self.lexer.name()?;
            let Some(Name::Register(guard)) = self.names.get(name) else { return Err(self.undeclared(name)) };
            instruction.guard = guard.row;
        }
        let word = self.lexer.word();
        if word.is_empty() {
            return Err(self.lexer.expected("an instruction"));
        }
        if self.lexer.eat(b':') {
            return self.label(word);
        }
        let unsupported = instruction;
        let is_covered = match *self.forms.entry(word).or_insert_with(|| decode(word)) {
            Some(form) => {
                (instruction.op, instruction.mode) = (form.op, form.mode);
                match form.operands {
                    "*" => self.lexer.skip_past(b';').map(|()| true)?,
                    "l" | "st" => self.branch(&mut instruction).map(|()| true)?,
                    "f" => self.call(&mut instruction)?,
                    _ => self.bind(&form, &mut instruction)?,
                }
            }
            None => false,
        };
        if !is_covered {
            self.lexer.skip_past(b';')?;
        }
        self.program.code.push(if is_covered { instruction } else { unsupported });
        Ok(())
    }

    fn label(&mut self, name: &'t str) -> Result<()> {
        if matches!(self.names.get_here(name), Some(Name::Label(_))) {
            return Err(self.lexer.invalid(&format!("the label `{name}` is defined twice")));
        }
        let start = self.lexer.position;
        match self.lexer.directive() {
            Some("callprototype" | "calltargets") => self.lexer.skip_past(b';'),
            Some("branchtargets") => {
                let (labels, first) = (self.separated(|parser| parser.lexer.name())?, self.program.lists.len());
                self.names.define(name, Name::Table(first as u32, labels.len() as u32));
                self.program.lists.resize(first + labels.len(), 0);
                self.body.wanted.extend(labels.into_iter().zip((first..).map(Use::Table)));
                self.lexer.expect(b';')
            }
            _ => {
                self.lexer.position = start;
                self.names.define(name, Name::Label(self.program.code.len() as u32));
                Ok(())
            }
        }
    }

    fn branch(&mut self, instruction: &mut Instruction) -> Result<()> {
        if matches!(instruction.op, Op::Branch) {
            self.body.wanted.push((self.lexer.name()?, Use::Branch(self.program.code.len())));
        } else {
            instruction.sources[0] = self.lone_source(instruction)?.ok_or_else(|| self.lexer.expected("an index"))?;
            self.lexer.expect(b',')?;
            let name = self.lexer.name()?;
            let Some(Name::Table(first, length)) = self.names.get(name) else { return Err(self.undeclared(name)) };
            (instruction.list, instruction.offset) = (first, length.into());
        }
        self.lexer.expect(b';')
    }

    /// Returns whether it is covered, which it is if all that it passes is in `.param` variables.
    fn call(&mut self, instruction: &mut Instruction) -> Result<bool> {
        let has_results = self.lexer.peek() == b'(';
        let results = self.parenthesised(Self::passed)?;
        if has_results {
            self.lexer.expect(b',')?;
        }
        let Some(callee) = self.lone_source(instruction)? else { return Ok(false) };
        self.lexer.eat(b',');
        let arguments: Option<Vec<_>> = self.parenthesised(Self::passed)?.into_iter().collect();
        let result = if results.len() > 1 { None } else { results.into_iter().next().unwrap_or(Some(0..0)) };
        let (Some(arguments), Some(result)) = (arguments, result) else { return Ok(false) };
        // The prototype, or the list of targets.
        self.lexer.eat(b',');
        self.lexer.word();
        (instruction.sources[0], instruction.list) = (callee, self.program.calls.len() as u32);
        self.program.calls.push(Call { arguments, result });
        self.lexer.expect(b';').map(|()| true)
    }

    fn passed(&mut self) -> Result<Option<Range<u32>>> {
        let name = self.lexer.name()?;
        Ok(match self.names.get(name) {
            Some(Name::Symbol(it)) if it.space == Space::Frame => {
                Some(it.address as u32..(it.address + it.size) as u32)
            }
            _ => None,
        })
    }
}
