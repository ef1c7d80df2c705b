//! The linked modules as a program's [`Source`]: it hands each request to the reader of the right format.

use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, PoisonError};

use heddle_components::backend::Backend;
use heddle_components::limits;
use heddle_components::prelude::*;
use slotmap::SecondaryMap;

use super::attributes::Header;
use super::build::{self, Builder};
use super::layout::Layout;
use super::module::{Contents, EntryKind, Format, Module, address_space};
use super::{bitcode, text};

/// Added to an address space, for a pointer into it of the other width than the data layout gives. Only Heddle's
/// own dumps have these.
pub const OTHER_WIDTH: u8 = 200;

/// An entry of one of the linked modules.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Origin {
    pub unit: u32,
    pub entry: u32,
}

/// A module within one program.
pub struct Unit {
    pub module: Arc<Module>,
    /// By entry; null for a reserved name.
    pub symbols: Vec<SymbolId>,
}

/// For each defined kernel, the function that a call of it runs.
pub type Twins = SecondaryMap<SymbolId, SymbolId>;

pub struct Linked {
    backend: &'static dyn Backend,
    twins: Twins,
    units: Vec<Unit>,
    origins: SecondaryMap<SymbolId, Origin>,
    /// Bit `n` is set where pointers to space `n` have 32 bits.
    short_spaces: u8,
    /// Of the initialisers that have been read.
    initialised_bytes: AtomicU64,
    initialiser_limit: u64,
    /// A thread takes one for the length of a request, so the readers themselves need no locks.
    #[expect(clippy::vec_box, reason = "a scratch is large, and moves twice for each request")]
    idle: Mutex<Vec<Box<Scratch>>>,
}

/// Buffers to reuse, and by unit what has been parsed already.
#[derive(Default)]
struct Scratch {
    header: Header,
    builder: build::Buffers,
    text: text::Buffers,
    bitcode: bitcode::Buffers,
    caches: Vec<Caches>,
}

#[derive(Default)]
struct Caches {
    builder: build::Cache,
    text: text::Cache,
    bitcode: bitcode::Cache,
}

/// The module being read, and the program that it is read into.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub program: &'a Program,
    linked: &'a Linked,
    pub unit: &'a Unit,
    /// The entry being read.
    pub origin: Origin,
}

impl<'a> Input<'a> {
    #[inline]
    pub fn contents(self) -> &'a Contents {
        &self.unit.module.contents
    }

    #[inline]
    pub fn layout(self) -> Layout<'a> {
        Layout { types: &self.program.types, data: &self.contents().layout }
    }

    #[inline]
    pub fn pointer(self, space: Space) -> Type {
        let short = space.0 < 8 && self.linked.short_spaces >> space.0 & 1 != 0;
        if short { Type::short_ptr(space) } else { Type::ptr(space) }
    }

    pub fn backend(self) -> &'a dyn Backend {
        self.linked.backend
    }

    pub fn initialised_bytes(self) -> &'a AtomicU64 {
        &self.linked.initialised_bytes
    }

    /// How many bytes the initialisers may have together.
    pub fn initialiser_limit(self) -> u64 {
        self.linked.initialiser_limit
    }

    /// The pointer type for `addrspace(number)`.
    pub fn pointer_in(self, number: u64) -> Result<Type> {
        let space = match number.wrapping_sub(OTHER_WIDTH.into()) {
            space @ 3..=7 => Space(space as u8),
            _ => return address_space(number).map(|space| self.pointer(space)),
        };
        Ok(if self.pointer(space).bits() == 32 { Type::ptr(space) } else { Type::short_ptr(space) })
    }

    /// The symbol of an entry that is used as a value of type `ty`.
    #[inline]
    pub fn address_of(self, entry: u32, ty: Type) -> Result<SymbolId> {
        let symbol = self.unit.symbols[entry as usize];
        let name = || self.contents().name(entry);
        match self.program.symbols.get(symbol).map(|symbol| self.pointer(symbol.space)) {
            Some(own) if own == ty => Ok(symbol),
            Some(own) => Err(Error::invalid(format!("@{} has type {own}, but is used as {ty}", name()))),
            None => Err(Error::invalid(format!("the address of @{} cannot be taken", name()))),
        }
    }

    /// The function that a call of `kernel` runs; the kernel itself if it has no body here.
    pub fn callable_twin(self, kernel: SymbolId) -> SymbolId {
        self.linked.twins.get(kernel).copied().unwrap_or(kernel)
    }

    /// Whether the symbol has its type from the module being read.
    pub fn is_own(self, symbol: SymbolId) -> bool {
        self.linked.origins[symbol].unit == self.origin.unit
    }

    /// A function that another module defines under this name.
    pub fn find_function(self, name: &str) -> Option<SymbolId> {
        self.linked.units.iter().rev().filter(|&unit| !std::ptr::eq(unit, self.unit)).find_map(|unit| {
            let entry = unit.module.contents.names.find(name.as_bytes())? as usize;
            let found = unit.module.contents.entries[entry];
            (found.defined && found.kind == EntryKind::Function).then(|| unit.symbols[entry])
        })
    }
}

impl Linked {
    pub fn new(
        units: Vec<Unit>,
        origins: SecondaryMap<SymbolId, Origin>,
        twins: Twins,
        short_spaces: u8,
        backend: &'static dyn Backend,
    ) -> Self {
        let input_bytes: u64 = units.iter().map(|unit| unit.module.bytes().len() as u64).sum();
        let initialiser_limit = limits::INITIALISER_BYTES + limits::INITIALISER_GROWTH * input_bytes;
        let (initialised_bytes, idle) = Default::default();
        Self { backend, twins, units, origins, short_spaces, initialised_bytes, initialiser_limit, idle }
    }

    /// Runs `read` for the entry behind `symbol`, and gives any error its place.
    fn with_entry<T>(
        &self,
        program: &Program,
        symbol: SymbolId,
        read: impl FnOnce(Input, Origin, &mut Scratch) -> Result<T>,
    ) -> Result<T> {
        let origin = self.origins[symbol];
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let mut scratch = idle().pop().unwrap_or_default();
        scratch.caches.resize_with(self.units.len(), Caches::default);
        let result = read(
            Input { program, linked: self, unit: &self.units[origin.unit as usize], origin },
            origin,
            &mut scratch,
        );
        idle().push(scratch);
        result.map_err(|error| self.place(program, symbol, error))
    }

    fn place(&self, program: &Program, symbol: SymbolId, error: Error) -> Error {
        let origin = self.origins[symbol];
        let error = self.units[origin.unit as usize].module.locate(origin.entry, error);
        match &program.symbols[symbol] {
            Symbol { kind: SymbolKind::Variable, .. } => error,
            function => error.in_function(&function.name),
        }
    }

    /// The function that `symbol` only forwards to, if it was made for an alias.
    fn aliased(&self, symbol: SymbolId) -> Option<SymbolId> {
        let origin = self.origins[symbol];
        let unit = &self.units[origin.unit as usize];
        let is_alias = matches!(unit.module.contents.entries[origin.entry as usize].kind, EntryKind::Alias(_));
        is_alias.then(|| unit.symbols[origin.entry as usize])
    }

    fn read(&self, program: &Program, symbol: SymbolId, body: &mut Body, trace: Option<&mut Trace>) -> Result<()> {
        let (Detail::Function(info), true) = (program.detail(symbol)?, program.symbols[symbol].defined) else {
            return Err(self.place(program, symbol, Error::new(ErrorKind::Internal, "the symbol has no body")));
        };
        self.with_entry(program, symbol, |input, origin, scratch| {
            let caches = &mut scratch.caches[origin.unit as usize];
            let mut builder = Builder::new(input, info, body, &mut scratch.builder, &mut caches.builder);
            if let Some(target) = self.aliased(symbol) {
                return builder.forward_to(target);
            }
            match &input.unit.module.format {
                Format::Text(index) => {
                    let parser = index.parser(input, origin.entry, &mut caches.text);
                    text::read_body(parser, origin.entry, builder, &mut scratch.text, trace)
                }
                Format::Bitcode(index) => {
                    let decoder = index.decoder(input, &mut caches.bitcode);
                    bitcode::read_body(decoder, origin.entry, builder, &mut scratch.bitcode, trace)
                }
            }
        })
    }
}

/// Where a body's values came from, noted only when an error needs it.
#[derive(Default)]
pub struct Trace {
    /// The first value that each instruction made, and the instruction's offset in the text.
    pub places: Vec<(Value, usize)>,
    pub names: Vec<(Value, String)>,
}

impl Source for Linked {
    fn detail(&self, program: &Program, symbol: SymbolId) -> Result<Detail> {
        if let Some(target) = self.aliased(symbol) {
            return self.detail(program, target);
        }
        let Symbol { kind, name, .. } = &program.symbols[symbol];
        self.with_entry(program, symbol, |input, Origin { unit, entry }, scratch| {
            let (caches, header) = (&mut scratch.caches[unit as usize], &mut scratch.header);
            let format = &input.unit.module.format;
            if *kind == SymbolKind::Variable {
                let variable = match format {
                    Format::Text(index) => index.parser(input, entry, &mut caches.text).variable(entry)?,
                    Format::Bitcode(index) => index.decoder(input, &mut caches.bitcode).variable(entry)?,
                };
                return variable.info(input, entry).map(Detail::Variable);
            }
            header.params.clear();
            *header = Header { params: std::mem::take(&mut header.params), ..Header::default() };
            match format {
                Format::Text(index) => index.parser(input, entry, &mut caches.text).header(entry, header)?,
                Format::Bitcode(index) => index.decoder(input, &mut caches.bitcode).header(entry, header)?,
            }
            if *kind == SymbolKind::Kernel && header.result.ty != Type::VOID {
                let result = program.types.name(header.result.ty);
                return Err(Error::invalid(format!("the kernel @{name} returns {result}; a kernel must return void")));
            }
            let mut info = header.info(input, entry)?;
            if *kind != SymbolKind::Kernel {
                info.bounds = LaunchBounds::default();
            }
            Ok(Detail::Function(info))
        })
    }

    fn read_body(&self, program: &Program, symbol: SymbolId, body: &mut Body) -> Result<()> {
        self.read(program, symbol, body, None)
    }

    fn locate(&self, program: &Program, symbol: SymbolId, at: Value, about: Value, mut error: Error) -> Error {
        let (mut body, mut trace) = (Body::default(), Trace::default());
        if (at.is_some() || about.is_some()) && self.read(program, symbol, &mut body, Some(&mut trace)).is_err() {
            trace = Trace::default();
        }
        if about.is_some() {
            let name = match (trace.names.iter().find(|named| named.0 == about), body.insts.get(about.index())) {
                (Some((_, name)), _) => name.clone(),
                (None, Some(inst)) => format!("an unnamed {}", inst.op.name()),
                (None, None) => "a value".to_owned(),
            };
            error.0.message = error.0.message.replacen("{}", &name, 1);
        }
        let place = trace.places.iter().rev().find(|place| place.0 <= at).filter(|_| at.index() < body.insts.len());
        if let Some(&(_, offset)) = place {
            error = error.at(Position::in_text(self.units[self.origins[symbol].unit as usize].module.bytes(), offset));
        }
        self.place(program, symbol, error)
    }
}
