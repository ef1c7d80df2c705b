//! What a reader knows of the program that it reads into: the module at hand, and how its names were resolved.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use heddle_components::backend::Backend;
use heddle_components::limits;
use heddle_components::prelude::*;
use slotmap::SecondaryMap;

use crate::model::contents::{Contents, EntryKind};
use crate::model::layout::{Layout, ShortSpaces};
use crate::model::types::{OTHER_WIDTH, address_space};

/// An entry of one of the linked modules.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Origin {
    pub module: u32,
    pub entry: u32,
}

/// A module within one program.
pub struct LinkedModule {
    pub contents: Arc<Contents>,
    /// By entry; null for a reserved name.
    pub symbols: Vec<SymbolId>,
}

/// What the linker decided.
pub struct LinkResult {
    pub backend: &'static dyn Backend,
    pub modules: Vec<LinkedModule>,
    pub origins: SecondaryMap<SymbolId, Origin>,
    /// For each defined kernel, the function that a call of it runs.
    pub callable_kernels: FastMap<SymbolId, SymbolId>,
    pub short_spaces: ShortSpaces,
    pub initializer_budget: InitializerBudget,
}

/// How many bytes the initialisers of a program may have together.
pub struct InitializerBudget {
    limit: u64,
    spent: AtomicU64,
}

impl InitializerBudget {
    pub fn new(input_bytes: u64) -> Self {
        Self { limit: limits::INITIALISER_BYTES + limits::INITIALISER_GROWTH * input_bytes, spent: AtomicU64::new(0) }
    }

    pub fn left(&self) -> u64 {
        self.limit.saturating_sub(self.spent.load(Ordering::Relaxed))
    }

    pub fn spend(&self, bytes: u64) -> Result<()> {
        let spent = self.spent.fetch_add(bytes, Ordering::Relaxed) + bytes;
        if spent > self.limit { Err(self.exceeded()) } else { Ok(()) }
    }

    pub fn exceeded(&self) -> Error {
        let limit = self.limit;
        Error::limit(format!("the initialisers together, without their trailing zeros, are longer than {limit} bytes"))
    }
}

/// The entry being read, and the program that it is read into.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub program: &'a Program,
    linked: &'a LinkResult,
    module: &'a LinkedModule,
    pub origin: Origin,
}

impl<'a> Input<'a> {
    #[inline]
    pub fn new(program: &'a Program, linked: &'a LinkResult, origin: Origin) -> Self {
        Self { program, linked, module: &linked.modules[origin.module as usize], origin }
    }

    #[inline]
    pub fn contents(self) -> &'a Contents {
        &self.module.contents
    }

    #[inline]
    pub fn layout(self) -> Layout<'a> {
        Layout { types: &self.program.types, data: &self.contents().layout }
    }

    pub fn backend(self) -> &'a dyn Backend {
        self.linked.backend
    }

    pub fn initializer_budget(self) -> &'a InitializerBudget {
        &self.linked.initializer_budget
    }

    #[inline]
    pub fn pointer(self, space: Space) -> Type {
        if self.linked.short_spaces.contains(space) { Type::short_ptr(space) } else { Type::ptr(space) }
    }

    /// The pointer type for `addrspace(number)`.
    pub fn pointer_in(self, number: u64) -> Result<Type> {
        let space = match number.wrapping_sub(OTHER_WIDTH.into()) {
            space @ 3..=7 => Space(space as u8),
            _ => return address_space(number).map(|space| self.pointer(space)),
        };
        Ok(if self.pointer(space).bits() == 32 { Type::ptr(space) } else { Type::short_ptr(space) })
    }

    /// Null for a reserved name.
    #[inline]
    pub fn symbol(self, entry: u32) -> SymbolId {
        self.module.symbols[entry as usize]
    }

    /// The symbol of an entry that is used as a value of type `ty`.
    #[inline]
    pub fn address_of(self, entry: u32, ty: Type) -> Result<SymbolId> {
        let symbol = self.symbol(entry);
        let name = || self.contents().name(entry);
        match self.program.symbols.get(symbol).map(|symbol| self.pointer(symbol.space)) {
            Some(own) if own == ty => Ok(symbol),
            Some(own) => Err(Error::invalid(format!("@{} has type {own}, but is used as {ty}", name()))),
            None => Err(Error::invalid(format!("the address of @{} cannot be taken", name()))),
        }
    }

    /// The function that a call of `kernel` runs; the kernel itself if it has no body here.
    pub fn callable_kernel(self, kernel: SymbolId) -> SymbolId {
        self.linked.callable_kernels.get(&kernel).copied().unwrap_or(kernel)
    }

    /// Whether the symbol has its type from the module being read.
    pub fn is_own(self, symbol: SymbolId) -> bool {
        self.linked.origins[symbol].module == self.origin.module
    }

    /// A function that another module defines under this name. Libraries come last, and are searched first.
    pub fn find_function(self, name: &str) -> Option<SymbolId> {
        let mut others = self.linked.modules.iter().rev().filter(|&module| !std::ptr::eq(module, self.module));
        others.find_map(|module| {
            let number = module.contents.names.find(name.as_bytes())? as usize;
            let entry = module.contents.entries[number];
            (entry.defined && entry.kind == EntryKind::Function).then(|| module.symbols[number])
        })
    }
}
