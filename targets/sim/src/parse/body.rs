//! The statements of a function: scopes, labels, instructions and calls.

use std::ops::Range;

use super::lexer::Result;
use super::names::{Name, Symbol};
use super::{Map, Parser, map};
use crate::address::Space;
use crate::decode::decode;
use crate::program::{Call, Function, Instruction, LineMark, Op};
use crate::{Failure, FailureKind};

const DEEPEST_SCOPE: usize = 256;

pub struct Body<'t> {
    pub function: Function,
    /// The row of each constant.
    pub constants: Map<u64, u32>,
    pub frame_end: u64,
    /// Labels that are named and not yet found.
    unresolved: Vec<(&'t str, LabelUse)>,
    scopes: Vec<OpenScope>,
}

/// The state of the body where a scope opened.
#[derive(Default)]
struct OpenScope {
    unresolved: usize,
    frame_end: u64,
}

#[derive(Clone, Copy)]
enum LabelUse {
    /// In `Program::code`.
    Branch(usize),
    /// In `Program::lists`.
    Table(usize),
}

impl Body<'_> {
    pub fn new() -> Self {
        Self {
            function: Function::default(),
            constants: map(64),
            frame_end: 0,
            unresolved: Vec::new(),
            scopes: Vec::new(),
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
        self.body.constants = map(64);
        self.body.frame_end = 0;
        self.program.lines.push(LineMark { pc: entry, file: 0, line: 0 });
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
        if let Some(&(label, _)) = self.body.unresolved.first() {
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
        self.body.scopes.push(OpenScope { unresolved: self.body.unresolved.len(), frame_end: self.body.frame_end });
    }

    fn close_scope(&mut self) {
        let scope = self.body.scopes.pop().unwrap_or_default();
        let objects_end = self.body.function.objects.last().map_or(0, |object| object.end);
        self.body.frame_end = scope.frame_end.max(objects_end.into());
        for (label, place) in self.body.unresolved.split_off(scope.unresolved) {
            match (self.names.get_here(label), place) {
                (Some(Name::Label(target)), LabelUse::Branch(pc)) => self.program.code[pc].list = target,
                (Some(Name::Label(target)), LabelUse::Table(index)) => self.program.lists[index] = target,
                // An outer scope may define it.
                _ => self.body.unresolved.push((label, place)),
            }
        }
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
        let file = self.lexer.integer()?;
        let line = self.lexer.integer()?;
        let _column = self.lexer.integer()?;
        self.program.lines.push(LineMark { pc: self.program.code.len() as u32, file, line });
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
            instruction.is_guard_negated = self.lexer.eat(b'!');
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
        let is_covered = match *self.mnemonics.entry(word).or_insert_with(|| decode(word)) {
            Some(semantics) => {
                instruction.op = semantics.op;
                instruction.mode = semantics.mode;
                match semantics.operands {
                    "*" => self.lexer.skip_past(b';').map(|()| true)?,
                    "l" | "st" => self.branch(&mut instruction).map(|()| true)?,
                    "f" => self.call(&mut instruction)?,
                    _ => self.bind(&semantics, &mut instruction)?,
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
                let labels = self.separated(|parser| parser.lexer.name())?;
                let first = self.program.lists.len();
                self.names.define(name, Name::Table { start: first as u32, length: labels.len() as u32 });
                self.program.lists.resize(first + labels.len(), 0);
                self.body.unresolved.extend(labels.into_iter().zip((first..).map(LabelUse::Table)));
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
            self.body.unresolved.push((self.lexer.name()?, LabelUse::Branch(self.program.code.len())));
        } else {
            instruction.sources[0] = self.lone_source(instruction)?.ok_or_else(|| self.lexer.expected("an index"))?;
            self.lexer.expect(b',')?;
            let name = self.lexer.name()?;
            let Some(Name::Table { start: first, length }) = self.names.get(name) else {
                return Err(self.undeclared(name));
            };
            instruction.list = first;
            instruction.offset = length.into();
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
        let result = match &results[..] {
            [] => Some(0..0),
            [only] => only.clone(),
            _ => None,
        };
        let (Some(arguments), Some(result)) = (arguments, result) else { return Ok(false) };
        // The prototype, or the list of targets.
        self.lexer.eat(b',');
        self.lexer.word();
        instruction.sources[0] = callee;
        instruction.list = self.program.calls.len() as u32;
        self.program.calls.push(Call { arguments, result });
        self.lexer.expect(b';').map(|()| true)
    }

    /// Where an argument or a result lies in the frame; none if it is no `.param` variable.
    fn passed(&mut self) -> Result<Option<Range<u32>>> {
        let name = self.lexer.name()?;
        Ok(match self.names.get(name) {
            Some(Name::Symbol(Symbol { space: Space::Frame, address, size })) => {
                Some(address as u32..(address + size) as u32)
            }
            _ => None,
        })
    }
}
