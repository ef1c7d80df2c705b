//! Reads PTX in one pass. This file has the statements of a module.
//!
//! An instruction that the simulator does not cover is no error here: it stops the thread that reaches it.

mod body;
mod lexer;
mod names;
mod operands;
mod variables;

use std::collections::HashMap;
use std::ops::Range;

use crate::address::{DYNAMIC_SLOT, PARAMETER_SLOT, Space, function_address, function_index, slot_start};
use crate::decode::Semantics;
use crate::program::{Function, Kernel, Program, Variable};
use crate::{Failure, FailureKind};
use body::Body;
use lexer::{Lexer, Result};
use names::{Name, Names, Symbol};
use operands::Operand;
use variables::Declaration;

type Map<K, V> = HashMap<K, V, ahash::RandomState>;

fn map<K, V>(capacity: usize) -> Map<K, V> {
    Map::with_capacity_and_hasher(capacity, ahash::RandomState::with_seeds(1, 2, 3, 4))
}

struct Parser<'t> {
    lexer: Lexer<'t>,
    program: Program,
    names: Names<'t>,
    mnemonics: Map<&'t str, Option<Semantics>>,
    body: Body<'t>,
    /// Those of the instruction that is being read.
    operands: Vec<Operand>,
    /// The sizes of all variables so far.
    variable_bytes: u64,
    declared_registers: u64,
}

impl Program {
    /// `name` stands for the text in messages.
    pub fn parse(name: &str, text: &str) -> std::result::Result<Self, Failure> {
        let mut program = Program { name: name.to_owned(), text: text.to_owned(), ..Program::default() };
        program.code.reserve(text.len() / 28);
        program.globals.push(Variable::default());
        program.slots.resize(DYNAMIC_SLOT + 1, Variable::default());
        let lexer = Lexer::new(name, text);
        let names = Names::new();
        let body = Body::new();
        let mut parser = Parser {
            lexer,
            program,
            names,
            mnemonics: map(64),
            body,
            operands: Vec::new(),
            variable_bytes: 0,
            declared_registers: 0,
        };
        parser.module().map_err(|failure| *failure)?;
        Ok(parser.program)
    }
}

impl<'t> Parser<'t> {
    fn module(&mut self) -> Result<()> {
        if self.program.text.len() > i32::MAX as usize {
            return Err(self.lexer.failure(FailureKind::Limit, "the simulator reads at most 2 GiB of PTX"));
        }
        let start = self.lexer.position;
        if self.lexer.directive() != Some("version") {
            self.lexer.position = start;
            return Err(self.lexer.expected("`.version`, with which PTX starts"));
        }
        self.lexer.name()?;
        while !self.lexer.is_done() {
            let start = self.lexer.position;
            match self.lexer.directive() {
                Some("visible" | "extern" | "weak" | "common") => {}
                Some("target") => drop(self.separated(|parser| parser.lexer.name())?),
                Some("address_size") if self.lexer.integer()? == 64 => {}
                Some("address_size") => return Err(self.unsupported("32-bit addresses")),
                Some("file") => self.file()?,
                Some("section") => self.lexer.skip_past(b'}')?,
                Some("pragma") => self.lexer.skip_past(b';')?,
                Some("alias") => self.alias()?,
                Some(kind @ ("entry" | "func")) => self.function(kind == "entry")?,
                Some("global") => self.variables(Space::Global)?,
                Some("shared") => self.variables(Space::Shared)?,
                Some("const") => self.variables(Space::Constant)?,
                _ => {
                    self.lexer.position = start;
                    return Err(self.lexer.expected("a function, a variable or a directive"));
                }
            }
        }
        Ok(())
    }

    fn unsupported(&self, what: &str) -> Box<Failure> {
        self.lexer.failure(FailureKind::Unsupported, &format!("the simulator does not cover {what}"))
    }

    /// One item or more, with commas between.
    fn separated<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.lexer.eat(b',') {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Any number of items in parentheses, which may be absent too.
    fn parenthesised<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        if !self.lexer.eat(b'(') || self.lexer.eat(b')') {
            return Ok(Vec::new());
        }
        let items = self.separated(item)?;
        self.lexer.expect(b')').map(|()| items)
    }

    fn file(&mut self) -> Result<()> {
        let number = self.lexer.integer()?;
        let name = self.lexer.string()?;
        self.program.files.entry(number).or_insert_with(|| name.replace("\\\\", "\\"));
        while self.lexer.eat(b',') {
            self.lexer.integer()?;
        }
        Ok(())
    }

    fn alias(&mut self) -> Result<()> {
        let names = self.separated(|parser| parser.lexer.name())?;
        let indices: Vec<_> = names.iter().map(|name| self.function_named(name)).collect();
        let [Some(alias), Some(original)] = indices[..] else {
            return Err(self.lexer.invalid("an alias takes two declared functions"));
        };
        self.program.functions[alias].original = Some(original);
        self.lexer.expect(b';')
    }

    fn function_named(&mut self, name: &str) -> Option<usize> {
        match self.names.get(name)? {
            Name::Symbol(Symbol { space: Space::Generic, address, .. }) => function_index(address),
            _ => None,
        }
    }

    fn function(&mut self, is_kernel: bool) -> Result<()> {
        let results = self.parenthesised(Self::parameter)?;
        let name = self.lexer.name()?;
        let parameters = self.parenthesised(Self::parameter)?;
        let index = self.function_named(name).unwrap_or_else(|| {
            let index = self.program.functions.len();
            let address = function_address(index);
            self.names.define(name, Name::Symbol(Symbol { space: Space::Generic, address, size: 0 }));
            self.program.functions.push(Function { name: name.to_owned(), ..Function::default() });
            index
        });
        let sizes = parameters.iter().map(|parameter| parameter.size as usize).collect();
        let mut kernel = Kernel {
            name: name.to_owned(),
            parameters: sizes,
            function: index,
            required_block: None,
            max_threads: None,
        };
        self.attributes(&mut kernel)?;
        if self.lexer.eat(b';') {
            return Ok(());
        }
        let max_results = if is_kernel { 0 } else { 1 };
        if self.program.functions[index].entry.is_some() || results.len() > max_results {
            return Err(self.lexer.invalid(&format!("{name} is defined twice, or has too many results")));
        }

        self.lexer.expect(b'{')?;
        self.begin_body(name, is_kernel);
        if let Some(result) = results.first() {
            self.body.function.result = self.place_in_frame(result, Space::Frame, true)?;
        }
        for parameter in &parameters {
            let place = if is_kernel {
                self.place_kernel_parameter(parameter)?
            } else {
                self.place_in_frame(parameter, Space::Frame, true)?
            };
            self.body.function.parameters.push(place);
        }
        self.program.functions[index] = self.statements()?;
        if is_kernel {
            self.program.kernels.push(kernel);
        }
        Ok(())
    }

    /// Puts it in parameter space, after those before it.
    fn place_kernel_parameter(&mut self, parameter: &Declaration<'t>) -> Result<Range<u32>> {
        let used = self.body.function.parameters.last().map_or(0, |last| u64::from(last.end));
        let start = used.next_multiple_of(parameter.alignment);
        let end = start + parameter.size;
        self.check_slot(parameter.name, end)?;
        let symbol =
            Symbol { space: Space::Parameter, address: slot_start(PARAMETER_SLOT, 0) + start, size: parameter.size };
        self.names.define(parameter.name, Name::Symbol(symbol));
        Ok(start as u32..end as u32)
    }

    /// The directives between a function's parameters and its body.
    fn attributes(&mut self, kernel: &mut Kernel) -> Result<()> {
        while let Some(directive) = self.lexer.directive() {
            if directive == "pragma" {
                self.lexer.skip_past(b';')?;
            } else if self.lexer.starts_literal() {
                let numbers = self.separated(|parser| parser.lexer.integer())?;
                let size: [u64; 3] = std::array::from_fn(|axis| numbers.get(axis).copied().unwrap_or(1));
                match directive {
                    "reqntid" => kernel.required_block = Some(size),
                    "maxntid" => kernel.max_threads = Some(size.into_iter().fold(1, u64::saturating_mul)),
                    _ => {}
                }
            }
        }
        Ok(())
    }
}
