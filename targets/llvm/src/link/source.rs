//! The linked modules as a program's [`Source`]: it hands each request to the reader of the right format.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use heddle_components::prelude::*;

use crate::build::{self, Builder, Input, LinkResult, Trace, function_info, variable_info};
use crate::model::attributes::Header;
use crate::module::{Format, Module};
use crate::{bitcode, text};

pub struct LinkedSource {
    /// Numbered as those of `linked` are.
    modules: Vec<Arc<Module>>,
    linked: LinkResult,
    /// A thread takes one for the length of a request, so the readers themselves need no locks.
    idle: Mutex<ScratchPool>,
}

/// A scratch is large, and moves twice for each request.
type ScratchPool = Vec<Box<Scratch>>;

/// Buffers to reuse, and what has been parsed already.
#[derive(Default)]
struct Scratch {
    header: Header,
    builder: build::Buffers,
    text: text::Buffers,
    bitcode: bitcode::Buffers,
    /// By module.
    caches: Vec<ModuleCaches>,
}

#[derive(Default)]
struct ModuleCaches {
    builder: build::Cache,
    text: text::Cache,
    bitcode: bitcode::Cache,
}

impl Source for LinkedSource {
    fn detail(&self, program: &Program, symbol: SymbolId) -> Result<Detail> {
        if let Some(target) = self.alias_target(symbol) {
            return self.detail(program, target);
        }
        self.with_entry(program, symbol, |module, input, scratch| match &program.symbols[symbol] {
            Symbol { kind: SymbolKind::Variable, .. } => read_variable(module, input, scratch).map(Detail::Variable),
            function => read_header(module, input, scratch, function).map(Detail::Function),
        })
    }

    fn read_body(&self, program: &Program, symbol: SymbolId, body: &mut Body) -> Result<()> {
        self.read_traced_body(program, symbol, body, None)
    }

    fn locate(&self, program: &Program, symbol: SymbolId, at: Value, about: Value, mut error: Error) -> Error {
        let mut body = Body::default();
        let mut trace = Trace::default();
        let needs_trace = at.is_some() || about.is_some();
        if needs_trace && self.read_traced_body(program, symbol, &mut body, Some(&mut trace)).is_err() {
            trace = Trace::default();
        }
        if about.is_some() {
            error.0.message = error.0.message.replacen("{}", &trace.name_of(about, &body), 1);
        }
        if at.index() < body.insts.len()
            && let Some(offset) = trace.offset_of(at)
        {
            error = error.at(Position::in_text(self.module_of(symbol).bytes(), offset));
        }
        self.locate_symbol(program, symbol, error)
    }
}

impl LinkedSource {
    pub fn new(modules: Vec<Arc<Module>>, linked: LinkResult) -> Self {
        Self { modules, linked, idle: Mutex::default() }
    }

    fn module_of(&self, symbol: SymbolId) -> &Module {
        &self.modules[self.linked.origins[symbol].module as usize]
    }

    fn idle(&self) -> MutexGuard<'_, ScratchPool> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    #[cold]
    fn new_scratch(&self) -> Box<Scratch> {
        let caches = self.modules.iter().map(|_| ModuleCaches::default()).collect();
        Box::new(Scratch { caches, ..Scratch::default() })
    }

    /// Runs `read` for the entry behind `symbol`, and gives any error its position.
    fn with_entry<T>(
        &self,
        program: &Program,
        symbol: SymbolId,
        read: impl FnOnce(&Module, Input, &mut Scratch) -> Result<T>,
    ) -> Result<T> {
        let origin = self.linked.origins[symbol];
        let idle = self.idle().pop();
        let mut scratch = idle.unwrap_or_else(|| self.new_scratch());
        let result =
            read(&self.modules[origin.module as usize], Input::new(program, &self.linked, origin), &mut scratch);
        self.idle().push(scratch);
        result.map_err(|error| self.locate_symbol(program, symbol, error))
    }

    fn locate_symbol(&self, program: &Program, symbol: SymbolId, error: Error) -> Error {
        let error = self.module_of(symbol).locate(self.linked.origins[symbol].entry, error);
        match &program.symbols[symbol] {
            Symbol { kind: SymbolKind::Variable, .. } => error,
            function => error.in_function(&function.name),
        }
    }

    /// The function that `symbol` only forwards to, if it was made for an alias.
    fn alias_target(&self, symbol: SymbolId) -> Option<SymbolId> {
        let origin = self.linked.origins[symbol];
        let module = &self.linked.modules[origin.module as usize];
        let entry = origin.entry as usize;
        module.contents.entries[entry].is_alias().then(|| module.symbols[entry])
    }

    fn read_traced_body(
        &self,
        program: &Program,
        symbol: SymbolId,
        body: &mut Body,
        trace: Option<&mut Trace>,
    ) -> Result<()> {
        let info = match program.detail(symbol)? {
            Detail::Function(info) if program.symbols[symbol].defined => info,
            _ => {
                let error = Error::new(ErrorKind::Internal, "the symbol has no body");
                return Err(self.locate_symbol(program, symbol, error));
            }
        };
        self.with_entry(program, symbol, |module, input, scratch| {
            let caches = &mut scratch.caches[input.origin.module as usize];
            let mut builder = Builder::new(input, info, body, &mut scratch.builder, &mut caches.builder);
            if let Some(target) = self.alias_target(symbol) {
                return builder.forward_to(target);
            }
            match &module.format {
                Format::Text(index) => {
                    let parser = index.parser(module.bytes(), input, &mut caches.text);
                    text::read_body(parser, builder, &mut scratch.text, trace)
                }
                Format::Bitcode(index) => {
                    let decoder = index.decoder(module.bytes(), input, &mut caches.bitcode);
                    bitcode::read_body(decoder, builder, &mut scratch.bitcode, trace)
                }
            }
        })
    }
}

fn read_variable(module: &Module, input: Input, scratch: &mut Scratch) -> Result<VariableInfo> {
    let caches = &mut scratch.caches[input.origin.module as usize];
    let variable = match &module.format {
        Format::Text(index) => index.parser(module.bytes(), input, &mut caches.text).variable()?,
        Format::Bitcode(index) => index.decoder(module.bytes(), input, &mut caches.bitcode).variable()?,
    };
    variable_info(input, &variable)
}

fn read_header(module: &Module, input: Input, scratch: &mut Scratch, function: &Symbol) -> Result<FunctionInfo> {
    let caches = &mut scratch.caches[input.origin.module as usize];
    let header = &mut scratch.header;
    header.clear();
    match &module.format {
        Format::Text(index) => index.parser(module.bytes(), input, &mut caches.text).header(header)?,
        Format::Bitcode(index) => index.decoder(module.bytes(), input, &mut caches.bitcode).header(header)?,
    }
    let is_kernel = function.kind == SymbolKind::Kernel;
    if is_kernel && header.result.ty != Type::VOID {
        let name = &function.name;
        let result = input.program.types.name(header.result.ty);
        return Err(Error::invalid(format!("the kernel @{name} returns {result}; a kernel must return void")));
    }
    let mut info = function_info(input, header, &mut scratch.builder.signatures)?;
    if !is_kernel {
        info.bounds = LaunchBounds::default();
    }
    Ok(info)
}
