//! Symbol resolution: of the entries that share a name, which one prevails.

use std::sync::Arc;

use heddle_components::limits::NESTING;
use heddle_components::prelude::*;

use crate::build::Origin;
use crate::model::contents::{Entry, EntryKind};
use crate::module::Module;

/// A set of entries that share a name. An internal entry is alone in its group.
#[derive(Clone, Copy)]
struct Group(u32);

#[derive(Default)]
pub struct Resolver<'a> {
    pub modules: Vec<&'a Arc<Module>>,
    /// The modules from this one on are libraries.
    first_library: Option<u32>,
    /// The names that the modules after the first have added. The first has a table of its names already, so a
    /// program of one input hashes none of them again.
    later_names: FastMap<&'a [u8], Group>,
    /// By group: the entry that gives the definition, or else the first declaration.
    pub prevailing: Vec<Origin>,
    /// By module and entry. A reserved name has none.
    groups: Vec<Vec<Option<Group>>>,
}

/// Why an alias has no target.
pub enum BrokenAlias {
    Dangling,
    TooDeep,
}

/// Of two entries with one name, the stronger prevails.
#[derive(PartialEq, PartialOrd)]
enum Strength {
    WeakDeclaration,
    Declaration,
    AvailableExternally,
    LinkOnce,
    Weak,
    Common,
    Strong,
}

fn strength(entry: Entry) -> Strength {
    match entry.linkage {
        Linkage::ExternWeak if !entry.defined => Strength::WeakDeclaration,
        _ if !entry.defined => Strength::Declaration,
        Linkage::AvailableExternally => Strength::AvailableExternally,
        Linkage::LinkOnce | Linkage::LinkOnceOdr => Strength::LinkOnce,
        Linkage::Weak | Linkage::WeakOdr | Linkage::ExternWeak => Strength::Weak,
        Linkage::Common => Strength::Common,
        Linkage::External | Linkage::Internal => Strength::Strong,
    }
}

/// Whether other modules can refer to the entry by its name. They cannot to one that has only a number.
fn is_exported(entry: Entry, name: &[u8]) -> bool {
    entry.linkage != Linkage::Internal && !name.starts_with(b"@")
}

impl<'a> Resolver<'a> {
    /// The first entries of `module` stand for the `bound` entries of earlier modules, whatever their names.
    pub fn add(&mut self, module: &'a Arc<Module>, bound: &[Origin]) -> Result<()> {
        let number = self.modules.len() as u32;
        let entries = &module.contents.entries;
        self.modules.push(module);
        self.prevailing.reserve(entries.len());
        if number != 0 {
            self.later_names.reserve(entries.len());
        }
        let mut groups = Vec::with_capacity(entries.len());
        groups.extend(bound.iter().map(|&origin| self.group(origin)));
        for (entry, index) in entries.iter().zip(0..).skip(bound.len()) {
            let origin = Origin { module: number, entry: index };
            let group = match entry.kind {
                EntryKind::Reserved => None,
                _ if number == 0 => Some(self.new_group(origin)),
                _ => Some(self.join_group(origin, module.contents.names.get(index))?),
            };
            groups.push(group);
        }
        self.groups.push(groups);
        Ok(())
    }

    /// The modules that are added from now on are libraries.
    pub fn start_libraries(&mut self) {
        self.first_library = Some(self.modules.len() as u32);
    }

    pub fn is_library(&self, module: u32) -> bool {
        self.first_library.is_some_and(|first| module >= first)
    }

    #[inline]
    pub fn entry(&self, origin: Origin) -> Entry {
        self.modules[origin.module as usize].contents.entries[origin.entry as usize]
    }

    #[inline]
    fn group(&self, origin: Origin) -> Option<Group> {
        self.groups[origin.module as usize][origin.entry as usize]
    }

    /// The entry that prevails over `origin`, which may be itself. None for a reserved name.
    #[inline]
    pub fn prevailing_entry(&self, origin: Origin) -> Option<Origin> {
        self.group(origin).map(|group| self.prevailing[group.0 as usize])
    }

    pub fn exports(&self, name: &[u8]) -> bool {
        self.find_group(name).is_some()
    }

    fn find_group(&self, name: &[u8]) -> Option<Group> {
        if let Some(entry) = self.modules[0].contents.names.find(name)
            && let origin = (Origin { module: 0, entry })
            && is_exported(self.entry(origin), name)
            && let Some(group) = self.group(origin)
        {
            return Some(group);
        }
        self.later_names.get(name).copied()
    }

    fn new_group(&mut self, origin: Origin) -> Group {
        self.prevailing.push(origin);
        Group(self.prevailing.len() as u32 - 1)
    }

    fn join_group(&mut self, origin: Origin, name: &'a [u8]) -> Result<Group> {
        if !is_exported(self.entry(origin), name) {
            return Ok(self.new_group(origin));
        }
        if let Some(group) = self.find_group(name) {
            let index = group.0 as usize;
            self.prevailing[index] = self.choose(self.prevailing[index], origin)?;
            return Ok(group);
        }
        let group = self.new_group(origin);
        self.later_names.insert(name, group);
        Ok(group)
    }

    /// Which of two entries with one name prevails.
    fn choose(&self, old: Origin, new: Origin) -> Result<Origin> {
        let old_entry = self.entry(old);
        let new_entry = self.entry(new);
        let old_file = &self.modules[old.module as usize].name;
        let conflict = |problem: String| Err(self.error(new, ErrorKind::Link, &problem));
        if !old_entry.is_alias() && !new_entry.is_alias() {
            if (old_entry.kind == EntryKind::Variable) != (new_entry.kind == EntryKind::Variable) {
                return conflict(format!("is a function in one of this file and {old_file}, but not both"));
            }
            if old_entry.space != new_entry.space {
                return conflict(format!("is in another address space in {old_file}"));
            }
        }
        if self.is_library(new.module) {
            return Ok(if new_entry.defined && !old_entry.defined { new } else { old });
        }
        let is_unique_definition = |entry: Entry| entry.defined && entry.linkage == Linkage::External;
        if is_unique_definition(old_entry) && is_unique_definition(new_entry) {
            return conflict(format!("is defined twice: here and in {old_file}"));
        }
        Ok(if strength(new_entry) > strength(old_entry) { new } else { old })
    }

    /// Shared memory that is only declared is the launch's to give, and a weak variable, such as clang declares for
    /// `threadIdx`, need not exist.
    pub fn lacks_definition(&self) -> bool {
        self.prevailing.iter().any(|&origin| {
            let entry = self.entry(origin);
            let is_weak_variable = entry.kind == EntryKind::Variable && entry.linkage == Linkage::ExternWeak;
            !entry.defined && entry.space != Space::SHARED && !is_weak_variable
        })
    }

    /// The prevailing entry that a use of `origin` means, through any aliases.
    pub fn follow_aliases(&self, mut origin: Origin) -> Result<Origin, BrokenAlias> {
        for _ in 0..NESTING {
            origin = self.prevailing_entry(origin).ok_or(BrokenAlias::Dangling)?;
            match self.entry(origin).kind {
                EntryKind::Alias(target) => origin.entry = target,
                _ => return Ok(origin),
            }
        }
        Err(BrokenAlias::TooDeep)
    }

    pub fn alias_error(&self, alias: Origin, fault: BrokenAlias) -> Error {
        match fault {
            BrokenAlias::Dangling => self.error(alias, ErrorKind::Link, "is an alias of nothing"),
            BrokenAlias::TooDeep => {
                let problem = format!("leads through more than {NESTING} levels of aliases, or to itself");
                self.error(alias, ErrorKind::Limit, &problem)
            }
        }
    }

    fn error(&self, origin: Origin, kind: ErrorKind, problem: &str) -> Error {
        let module = self.modules[origin.module as usize];
        let message = format!("@{} {problem}", module.contents.name(origin.entry));
        module.locate(origin.entry, Error::new(kind, message))
    }
}
