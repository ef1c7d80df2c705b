//! Resolves the names of several modules into the symbols of one program.

use std::collections::hash_map;
use std::sync::Arc;

use heddle_components::backend::Backend;
use heddle_components::limits::NESTING;
use heddle_components::prelude::*;
use slotmap::{Key, SecondaryMap, SlotMap};

use super::build::needs_library;
use super::module::{Entry, EntryKind, Format, Module};
use super::source::{Linked, Origin, Twins, Unit};
use super::startup::Startup;
use super::text;

/// The functions that some intrinsics become calls of.
const SUPPORT: &str = include_str!("support.ll");

/// Links `inputs`, with what they need from the `libraries`, which are asked for only if a definition is missing.
///
/// Nothing is read but names. The program's `source` reads the rest on demand.
pub fn link(
    inputs: &[Arc<Module>],
    libraries: &dyn Fn() -> Result<Vec<Arc<Module>>>,
    settings: Arc<Settings>,
    backend: &'static dyn Backend,
) -> Result<Program> {
    let startup = Startup::of(inputs)?;
    let mut linker = Linker::default();
    linker.exported.reserve(inputs.iter().map(|module| module.contents.entries.len()).sum());
    inputs.iter().try_for_each(|module| linker.add(module, &[]))?;
    if let Some(startup) = &startup {
        linker.add(&startup.module, &startup.routines)?;
    }
    linker.inputs = linker.modules.len();
    let libraries = if linker.lacks_definition() {
        with_support(libraries()?)?
    } else if inputs.iter().any(|module| has_library_intrinsic(module)) {
        // The back end may have its own way to lower these, so the library is welcome but not required.
        with_support(libraries().unwrap_or_default())?
    } else {
        Vec::new()
    };
    linker.exported.reserve(libraries.iter().map(|module| module.contents.entries.len()).sum());
    libraries.iter().try_for_each(|module| linker.add(module, &[]))?;

    let short_spaces = pointer_layout(inputs)?;
    let (mut symbols, mut origins, mut maps) = linker.make_symbols();
    linker.map_references(&mut symbols, &mut maps)?;
    let input_symbols = origins.values().take_while(|origin| !linker.is_library(origin.unit)).count();
    let twins = linker.add_twins(&mut symbols, &mut origins);
    if inputs.iter().any(|module| module.contents.names.may_hold(b"_$")) {
        separate_spellings(&mut symbols, backend);
    }
    let modules = inputs.iter().chain(startup.iter().map(|startup| &startup.module)).chain(&libraries);
    let units: Vec<_> = modules.cloned().zip(maps).map(|(module, symbols)| Unit { module, symbols }).collect();
    let assembly = units.iter().map(|unit| unit.module.contents.assembly.as_str()).collect();
    let mut program =
        Program::new(settings, symbols, Arc::new(Linked::new(units, origins, twins, short_spaces, backend)));
    program.input_symbols = input_symbols;
    program.short_pointers = short_spaces >> Space::SHARED.0 & 1 != 0;
    program.reflect_ftz = inputs.iter().any(|module| module.contents.reflect_ftz);
    program.for_opencl = inputs.iter().any(|module| module.contents.for_opencl);
    program.assembly = assembly;
    let stated = inputs.iter().find(|module| module.has_data_layout());
    program.alignments = stated.map(|module| module.contents.layout.alignments.clone());
    Ok(program)
}

fn with_support(mut libraries: Vec<Arc<Module>>) -> Result<Vec<Arc<Module>>> {
    libraries.push(Arc::new(Module::open("<support>", Arc::new(SUPPORT))?));
    Ok(libraries)
}

/// Whether some intrinsic, such as `llvm.sin.f32`, is best served by a library function.
fn has_library_intrinsic(module: &Module) -> bool {
    let is_served = |name: &[u8]| str::from_utf8(name).is_ok_and(needs_library);
    // Text need not declare an intrinsic.
    let is_text = matches!(module.format, Format::Text(_));
    module.contents.names.iter().filter(|name| name.starts_with(b"llvm.")).any(is_served)
        || (is_text && text::intrinsic_names(module.bytes()).any(is_served))
}

/// Renames each internal symbol that PTX would spell as it does another, such as `.str` beside `_$_str`.
fn separate_spellings(symbols: &mut Symbols, backend: &dyn Backend) {
    let is_internal = |symbol: &Symbol| symbol.linkage == Linkage::Internal && symbol.kind != SymbolKind::Kernel;
    let fixed = symbols.values().filter(|symbol| !is_internal(symbol));
    // Each spelling, with the last suffix that was tried for it.
    let mut taken: FastMap<String, u32> =
        fixed.map(|symbol| (backend.identifier(&symbol.name).into_owned(), 0)).collect();
    for symbol in symbols.values_mut().filter(|symbol| is_internal(symbol)) {
        let spelling = backend.identifier(&symbol.name).into_owned();
        if let Some(mut suffix) = taken.get(&spelling).copied() {
            symbol.name = loop {
                suffix += 1;
                let name = format!("{}.{suffix}", symbol.name);
                if !taken.contains_key(&*backend.identifier(&name)) {
                    break name.into();
                }
            };
            taken.insert(spelling, suffix);
        }
        taken.insert(backend.identifier(&symbol.name).into_owned(), 0);
    }
}

/// The spaces whose pointers have 32 bits. Libraries take the inputs' layout, and tensor memory is always short.
fn pointer_layout(inputs: &[Arc<Module>]) -> Result<u8> {
    const TENSOR: u8 = 1 << Space::TENSOR.0;
    let stated = inputs.iter().filter(|module| module.has_data_layout());
    let mut stated = stated.map(|module| (module.contents.layout.short_spaces | TENSOR, &module.name));
    let Some((spaces, first)) = stated.next() else { return Ok(TENSOR) };
    match stated.find(|other| other.0 != spaces) {
        Some((_, other)) => {
            let message = format!("its data layout gives pointers other sizes than that of {first}");
            Err(Error::new(ErrorKind::Link, message).in_file(other))
        }
        None => Ok(spaces),
    }
}

#[derive(Default)]
struct Linker<'a> {
    modules: Vec<&'a Module>,
    /// How many of the modules are not libraries; 0 until all of those are added.
    inputs: usize,
    /// For each name that is not internal, its place in `winners`.
    exported: FastMap<&'a [u8], u32>,
    /// The entry that gives each symbol its definition, or else its first declaration.
    winners: Vec<Origin>,
    /// By module and entry: a place in `winners`, or `u32::MAX` for a reserved name.
    places: Vec<Vec<u32>>,
}

/// Of two entries with one name, the stronger is kept.
fn strength(entry: Entry) -> u8 {
    match entry.linkage {
        _ if !entry.defined => u8::from(entry.linkage != Linkage::ExternWeak),
        Linkage::AvailableExternally => 2,
        Linkage::LinkOnce | Linkage::LinkOnceOdr => 3,
        Linkage::Weak | Linkage::WeakOdr | Linkage::ExternWeak => 4,
        Linkage::Common => 5,
        Linkage::External | Linkage::Internal => 6,
    }
}

type Symbols = SlotMap<SymbolId, Symbol>;

impl<'a> Linker<'a> {
    fn entry(&self, origin: Origin) -> Entry {
        self.modules[origin.unit as usize].contents.entries[origin.entry as usize]
    }

    fn is_library(&self, unit: u32) -> bool {
        self.inputs != 0 && unit as usize >= self.inputs
    }

    fn error(&self, origin: Origin, problem: &str) -> Error {
        let module = self.modules[origin.unit as usize];
        let message = format!("@{} {problem}", module.contents.name(origin.entry));
        module.locate(origin.entry, Error::new(ErrorKind::Link, message))
    }

    /// The first entries of `module` stand for the `bound` entries of earlier modules, whatever their names.
    fn add(&mut self, module: &'a Module, bound: &[Origin]) -> Result<()> {
        let unit = self.modules.len() as u32;
        self.modules.push(module);
        let mut places = Vec::with_capacity(module.contents.entries.len());
        for (&entry, number) in module.contents.entries.iter().zip(0..) {
            let (origin, name) = (Origin { unit, entry: number }, module.contents.names.get(number));
            let mut place = self.winners.len() as u32;
            if let Some(other) = bound.get(number as usize) {
                place = self.places[other.unit as usize][other.entry as usize];
            } else if entry.kind == EntryKind::Reserved {
                place = u32::MAX;
            } else if entry.linkage == Linkage::Internal || name.starts_with(b"@") {
                self.winners.push(origin);
            } else {
                match self.exported.entry(name) {
                    hash_map::Entry::Vacant(vacant) => {
                        vacant.insert(place);
                        self.winners.push(origin);
                    }
                    hash_map::Entry::Occupied(taken) => {
                        place = *taken.get();
                        self.winners[place as usize] = self.choose(self.winners[place as usize], origin)?;
                    }
                }
            }
            places.push(place);
        }
        self.places.push(places);
        Ok(())
    }

    fn choose(&self, old: Origin, new: Origin) -> Result<Origin> {
        let (first, second) = (self.entry(old), self.entry(new));
        let other = &self.modules[old.unit as usize].name;
        let is_alias = |entry: Entry| matches!(entry.kind, EntryKind::Alias(_));
        let is_variable = |entry: Entry| entry.kind == EntryKind::Variable;
        if !is_alias(first) && !is_alias(second) {
            if is_variable(first) != is_variable(second) {
                return Err(self.error(new, &format!("is a function in one of this file and {other}, but not both")));
            }
            if first.space != second.space {
                return Err(self.error(new, &format!("is in another address space in {other}")));
            }
        }
        if self.is_library(new.unit) {
            return Ok(if second.defined && !first.defined { new } else { old });
        }
        if first.defined && second.defined && (first.linkage, second.linkage) == (Linkage::External, Linkage::External)
        {
            return Err(self.error(new, &format!("is defined twice: here and in {other}")));
        }
        Ok(if strength(second) > strength(first) { new } else { old })
    }

    /// Shared memory that is only declared is the launch's to give, and a weak variable, such as clang declares for
    /// `threadIdx`, need not exist.
    fn lacks_definition(&self) -> bool {
        let is_optional = |it: Entry| {
            it.space == Space::SHARED || (it.kind, it.linkage) == (EntryKind::Variable, Linkage::ExternWeak)
        };
        self.winners.iter().map(|&origin| self.entry(origin)).any(|it| !it.defined && !is_optional(it))
    }

    /// The entry that an alias stands for in the end; any other entry itself.
    fn follow_aliases(&self, mut origin: Origin) -> Result<Origin, ErrorKind> {
        for _ in 0..NESTING {
            let winner = self.winners.get(self.places[origin.unit as usize][origin.entry as usize] as usize);
            origin = *winner.ok_or(ErrorKind::Link)?;
            match self.entry(origin).kind {
                EntryKind::Alias(target) => origin.entry = target,
                _ => return Ok(origin),
            }
        }
        Err(ErrorKind::Limit)
    }

    fn alias_error(&self, alias: Origin, kind: ErrorKind) -> Error {
        let too_long = format!("leads through more than {NESTING} levels of aliases, or to itself");
        let mut error = self.error(alias, if kind == ErrorKind::Limit { &too_long } else { "is an alias of nothing" });
        error.0.kind = kind;
        error
    }

    /// For each private entry that an exported alias names, the first such alias. It gives the entry its name.
    fn public_names(&self) -> FastMap<Origin, Origin> {
        let mut names = FastMap::default();
        for &alias in &self.winners {
            let entry = self.entry(alias);
            if matches!(entry.kind, EntryKind::Alias(_))
                && entry.linkage != Linkage::Internal
                && let Ok(target) = self.follow_aliases(alias)
                && self.entry(target).private
            {
                names.entry(target).or_insert(alias);
            }
        }
        names
    }

    /// The kind of the symbol that a winner becomes, and the entry that it is read from. None where it becomes none.
    fn role(&self, winner: Origin, public_names: &FastMap<Origin, Origin>) -> Option<(SymbolKind, Origin)> {
        let entry = self.entry(winner);
        let from_library = self.is_library(winner.unit) && entry.defined;
        Some(match entry.kind {
            EntryKind::Kernel if !from_library => (SymbolKind::Kernel, winner),
            EntryKind::Variable => (SymbolKind::Variable, winner),
            EntryKind::Alias(_) => {
                let target = self.follow_aliases(winner).ok()?;
                if from_library || entry.linkage == Linkage::Internal || public_names.get(&target) == Some(&winner) {
                    return None;
                }
                match self.entry(target).kind {
                    // It becomes a function that calls its target.
                    EntryKind::Function => (SymbolKind::Function, winner),
                    // It becomes a second kernel with the same body.
                    EntryKind::Kernel => (SymbolKind::Kernel, target),
                    _ => return None,
                }
            }
            _ => (SymbolKind::Function, winner),
        })
    }

    /// Makes a symbol of each winner, in source order.
    fn make_symbols(&self) -> (Symbols, SecondaryMap<SymbolId, Origin>, Vec<Vec<SymbolId>>) {
        let twins = self.winners.iter().filter(|&&winner| self.entry(winner).kind == EntryKind::Kernel).count();
        let mut symbols = Symbols::with_capacity_and_key(self.winners.len() + twins);
        let mut origins = SecondaryMap::with_capacity(self.winners.len() + twins);
        let mut maps = Vec::with_capacity(self.modules.len());
        let mut internal = FastMap::default();
        let public_names = self.public_names();
        for ((module, places), unit) in self.modules.iter().zip(&self.places).zip(0..) {
            let mut map = vec![SymbolId::null(); places.len()];
            for ((entry, &place), number) in module.contents.entries.iter().zip(places).zip(0..) {
                let winner = Origin { unit, entry: number };
                if self.winners.get(place as usize) != Some(&winner) {
                    continue;
                }
                let Some((kind, origin)) = self.role(winner, &public_names) else { continue };
                let named = public_names.get(&winner).copied().unwrap_or(winner);
                let stated = self.entry(named).linkage;
                let linkage = if self.is_library(unit) && entry.defined { Linkage::Internal } else { stated };
                let mut name = self.modules[named.unit as usize].contents.name(named.entry);
                if self.modules.len() > 1 && (stated == Linkage::Internal || name.starts_with("__unnamed_")) {
                    name = self.unique_name(&name, &mut internal).into();
                }
                let symbol = symbols.insert(Symbol::new(name.into(), kind, linkage, entry.space, entry.defined));
                origins.insert(symbol, origin);
                map[number as usize] = symbol;
            }
            maps.push(map);
        }
        (symbols, origins, maps)
    }

    /// PTX cannot call a kernel, so each gets an internal function with the same body, which is read only if it is
    /// called. Returns the twin of each kernel.
    fn add_twins(&self, symbols: &mut Symbols, origins: &mut SecondaryMap<SymbolId, Origin>) -> Twins {
        let kernels = symbols.iter().filter(|(_, symbol)| symbol.kind == SymbolKind::Kernel && symbol.defined);
        let kernels: Vec<_> = kernels.map(|(kernel, _)| kernel).collect();
        let mut suffix = ".called".to_owned();
        while self.modules[..self.inputs].iter().any(|module| module.contents.names.may_hold(suffix.as_bytes())) {
            suffix += &"_".repeat(suffix.len());
        }
        let add_twin = |kernel: SymbolId| {
            let name = [&*symbols[kernel].name, &suffix].concat();
            let twin = Symbol::new(name.into(), SymbolKind::Function, Linkage::Internal, Space::GENERIC, true);
            let twin = symbols.insert(twin);
            origins.insert(twin, origins[kernel]);
            (kernel, twin)
        };
        kernels.into_iter().map(add_twin).collect()
    }

    /// `taken` holds each internal name so far, with the last suffix that was tried for it.
    fn unique_name(&self, name: &str, taken: &mut FastMap<String, u32>) -> String {
        let mut suffix = taken.get(name).copied().unwrap_or(0);
        let mut unique = name.to_owned();
        while self.exported.contains_key(unique.as_bytes()) || taken.contains_key(&unique) {
            suffix += 1;
            unique = format!("{name}.{suffix}");
        }
        taken.insert(unique.clone(), 0);
        if suffix != 0 {
            taken.insert(name.to_owned(), suffix);
        }
        unique
    }

    /// Makes every entry lead to the symbol that a use of it means.
    fn map_references(&self, symbols: &mut Symbols, maps: &mut [Vec<SymbolId>]) -> Result<()> {
        for (module, unit) in self.modules.iter().zip(0..) {
            for (entry, number) in module.contents.entries.iter().zip(0..) {
                if entry.kind == EntryKind::Reserved {
                    continue;
                }
                let origin = Origin { unit, entry: number };
                let target = self.follow_aliases(origin).map_err(|kind| self.alias_error(origin, kind))?;
                let symbol = maps[target.unit as usize][target.entry as usize];
                maps[unit as usize][number as usize] = symbol;
                if !self.is_library(unit) {
                    symbols[symbol].used |= entry.used;
                    if entry.kind == EntryKind::Kernel && symbols[symbol].kind == SymbolKind::Function {
                        symbols[symbol].kind = SymbolKind::Kernel;
                    }
                }
            }
        }
        Ok(())
    }
}
