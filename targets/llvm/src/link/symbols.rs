//! Makes a symbol of each prevailing entry, and gives it a name that no other has.

use std::borrow::Cow;

use heddle_components::backend::Backend;
use heddle_components::prelude::*;
use slotmap::{Key, SecondaryMap, SlotMap};

use super::resolve::Resolver;
use crate::build::{LinkedModule, Origin};
use crate::model::contents::EntryKind;

pub struct SymbolTable {
    pub symbols: SlotMap<SymbolId, Symbol>,
    /// The entry that each symbol is read from.
    pub origins: SecondaryMap<SymbolId, Origin>,
    pub modules: Vec<LinkedModule>,
}

impl SymbolTable {
    /// The symbols are in source order.
    pub fn new(resolver: &Resolver) -> Result<Self> {
        // Each kernel will get a callable copy.
        let kernels = resolver.prevailing.iter().filter(|&&origin| resolver.entry(origin).kind == EntryKind::Kernel);
        let capacity = resolver.prevailing.len() + kernels.count();
        let mut table = Self {
            symbols: SlotMap::with_capacity_and_key(capacity),
            origins: SecondaryMap::with_capacity(capacity),
            modules: Vec::with_capacity(resolver.modules.len()),
        };
        let mut maker = SymbolMaker::new(resolver);
        for (number, module) in (0..).zip(&resolver.modules) {
            let mut symbols = vec![SymbolId::null(); module.contents.entries.len()];
            for (entry, symbol) in (0..).zip(&mut symbols) {
                if let Some((made, origin)) = maker.make(Origin { module: number, entry }) {
                    *symbol = table.insert(made, origin);
                }
            }
            table.modules.push(LinkedModule { contents: module.contents.clone(), symbols });
        }
        table.map_references(resolver)?;
        Ok(table)
    }

    #[inline]
    fn insert(&mut self, symbol: Symbol, origin: Origin) -> SymbolId {
        let id = self.symbols.insert(symbol);
        self.origins.insert(id, origin);
        id
    }

    /// Makes every entry lead to the symbol that a use of it means.
    fn map_references(&mut self, resolver: &Resolver) -> Result<()> {
        for (number, module) in (0..).zip(&resolver.modules) {
            let is_input = !resolver.is_library(number);
            for (index, entry) in (0..).zip(&module.contents.entries) {
                if entry.kind == EntryKind::Reserved {
                    continue;
                }
                let origin = Origin { module: number, entry: index };
                let target = resolver.follow_aliases(origin).map_err(|fault| resolver.alias_error(origin, fault))?;
                let id = self.modules[target.module as usize].symbols[target.entry as usize];
                self.modules[number as usize].symbols[index as usize] = id;
                if is_input && entry.used {
                    self.symbols[id].used = true;
                }
                if is_input && entry.kind == EntryKind::Kernel && self.symbols[id].kind == SymbolKind::Function {
                    self.symbols[id].kind = SymbolKind::Kernel;
                }
            }
        }
        Ok(())
    }

    /// PTX cannot call a kernel, so each gets an internal function with the same body, which is read only if it is
    /// called. Returns that function for each kernel.
    pub fn add_callable_kernels(&mut self) -> FastMap<SymbolId, SymbolId> {
        const SUFFIX: &str = ".called";
        let mut kernels = Vec::new();
        let mut suffix = SUFFIX.to_owned();
        for (id, symbol) in &self.symbols {
            if symbol.kind == SymbolKind::Kernel && symbol.defined {
                kernels.push(id);
            }
            // The suffix gets more underscores than any name has after it.
            let stem = symbol.name.trim_end_matches('_');
            let underscores = symbol.name.len() - stem.len();
            if stem.ends_with(SUFFIX) && SUFFIX.len() + underscores >= suffix.len() {
                suffix = SUFFIX.to_owned() + &"_".repeat(underscores + 1);
            }
        }
        let add_function = |kernel: SymbolId| {
            let name = [&*self.symbols[kernel].name, &suffix].concat();
            let function = Symbol::new(name.into(), SymbolKind::Function, Linkage::Internal, Space::GENERIC, true);
            (kernel, self.insert(function, self.origins[kernel]))
        };
        kernels.into_iter().map(add_function).collect()
    }

    /// Renames each internal symbol that the back end would spell as it does another, such as `.str` beside `_$_str`.
    pub fn separate_spellings(&mut self, backend: &dyn Backend) {
        let can_rename = |symbol: &Symbol| symbol.linkage == Linkage::Internal && symbol.kind != SymbolKind::Kernel;
        let spell = |name: &str| backend.identifier(name).into_owned();
        // Each spelling, with the last suffix that was tried for it.
        let mut taken = FastMap::<String, u32>::default();
        for symbol in self.symbols.values().filter(|symbol| !can_rename(symbol)) {
            taken.insert(spell(&symbol.name), 0);
        }
        for symbol in self.symbols.values_mut().filter(|symbol| can_rename(symbol)) {
            let spelling = spell(&symbol.name);
            if let Some(mut suffix) = taken.get(&spelling).copied() {
                let name = next_free_name(&symbol.name, &mut suffix, |name| taken.contains_key(&spell(name)));
                symbol.name = name.into();
                taken.insert(spelling, suffix);
            }
            taken.insert(spell(&symbol.name), 0);
        }
    }
}

/// `name` with the first number after `suffix` that makes it free. `suffix` becomes that number.
fn next_free_name(name: &str, suffix: &mut u32, is_taken: impl Fn(&str) -> bool) -> String {
    loop {
        *suffix += 1;
        let candidate = format!("{name}.{suffix}");
        if !is_taken(&candidate) {
            return candidate;
        }
    }
}

struct SymbolMaker<'a> {
    resolver: &'a Resolver<'a>,
    /// For each private entry that an exported alias names, the first such alias. It gives the entry its name.
    naming_aliases: FastMap<Origin, Origin>,
    /// Each internal name so far, with the last suffix that was tried for it.
    internal_names: FastMap<Cow<'a, str>, u32>,
}

impl<'a> SymbolMaker<'a> {
    fn new(resolver: &'a Resolver<'a>) -> Self {
        let mut naming_aliases = FastMap::default();
        for &alias in &resolver.prevailing {
            let entry = resolver.entry(alias);
            if entry.is_alias()
                && entry.linkage != Linkage::Internal
                && let Ok(target) = resolver.follow_aliases(alias)
                && resolver.entry(target).private
            {
                naming_aliases.entry(target).or_insert(alias);
            }
        }
        Self { resolver, naming_aliases, internal_names: FastMap::default() }
    }

    /// The symbol that an entry becomes, if any, and the entry that it is read from.
    #[inline]
    fn make(&mut self, origin: Origin) -> Option<(Symbol, Origin)> {
        let resolver = self.resolver;
        if resolver.prevailing_entry(origin) != Some(origin) {
            return None;
        }
        let entry = resolver.entry(origin);
        let is_from_library = resolver.is_library(origin.module) && entry.defined;
        let (kind, source) = match entry.kind {
            EntryKind::Kernel if !is_from_library => (SymbolKind::Kernel, origin),
            EntryKind::Variable => (SymbolKind::Variable, origin),
            EntryKind::Alias(_) if is_from_library || entry.linkage == Linkage::Internal => return None,
            EntryKind::Alias(_) => self.exported_alias(origin)?,
            _ => (SymbolKind::Function, origin),
        };

        let named_by = if entry.private { self.naming_aliases.get(&origin).copied().unwrap_or(origin) } else { origin };
        let stated_linkage = resolver.entry(named_by).linkage;
        let mut name = resolver.modules[named_by.module as usize].contents.name(named_by.entry);
        if resolver.modules.len() > 1 && (stated_linkage == Linkage::Internal || name.starts_with("__unnamed_")) {
            name = self.unique_name(name);
        }
        let linkage = if is_from_library { Linkage::Internal } else { stated_linkage };
        Some((Symbol::new(name.into(), kind, linkage, entry.space, entry.defined), source))
    }

    /// The kind of symbol that such an alias becomes, and the entry that it is read from.
    fn exported_alias(&self, alias: Origin) -> Option<(SymbolKind, Origin)> {
        let target = self.resolver.follow_aliases(alias).ok()?;
        if self.naming_aliases.get(&target) == Some(&alias) {
            return None;
        }
        match self.resolver.entry(target).kind {
            // A function that calls its target.
            EntryKind::Function => Some((SymbolKind::Function, alias)),
            // A second kernel with the same body.
            EntryKind::Kernel => Some((SymbolKind::Kernel, target)),
            _ => None,
        }
    }

    fn unique_name(&mut self, name: Cow<'a, str>) -> Cow<'a, str> {
        let is_taken = |name: &str| self.resolver.exports(name.as_bytes()) || self.internal_names.contains_key(name);
        if !is_taken(&name) {
            self.internal_names.insert(name.clone(), 0);
            return name;
        }
        let mut suffix = self.internal_names.get(&name).copied().unwrap_or(0);
        let unique = Cow::from(next_free_name(&name, &mut suffix, is_taken));
        self.internal_names.insert(unique.clone(), 0);
        self.internal_names.insert(name, suffix);
        unique
    }
}
