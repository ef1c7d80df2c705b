//! What the first scan of a module learns: its symbols, its target, and the few lists that the linker needs.

use std::borrow::Cow;

use heddle_components::debug::DebugFlags;
use heddle_components::prelude::*;

use super::annotations::Annotations;
use super::layout::DataLayout;
use super::metadata::{NodeId, Nodes, Operand};
use super::names::{Insertion, Names};

/// What the linker needs of a module, in either format.
#[derive(Default)]
pub struct Contents {
    /// Numbered as `entries` are. A symbol with no name has `@` and its number.
    pub names: Names,
    pub entries: Vec<Entry>,
    pub annotations: FastMap<u32, Annotations>,
    /// The target's, unless `has_layout`.
    pub layout: DataLayout,
    pub has_layout: bool,
    /// The lines of `module asm`, each with its line end.
    pub assembly: String,
    /// The constructors and destructors, as they are listed.
    pub startup: Vec<Routine>,
    /// The triple names NVIDIA's OpenCL driver.
    pub for_opencl: bool,
    /// The module flag `nvvm-reflect-ftz`.
    pub reflect_ftz: bool,
    /// Some compile unit asks for full debug information.
    pub full_debug: bool,
    pub has_triple: bool,
    /// The caller has given the triple and the data layout, so the module's own are passed over.
    pub is_retargeted: bool,
    pub nvvm_ir_version: Option<(u32, u32)>,
}

/// A function, a variable or an alias of a module. Entries are numbered in the order of the input.
#[derive(Clone, Copy)]
pub struct Entry {
    pub kind: EntryKind,
    pub linkage: Linkage,
    pub space: Space,
    pub defined: bool,
    pub used: bool,
    /// Internal, and not even the host knows its name.
    pub private: bool,
}

impl Entry {
    pub fn new(kind: EntryKind, linkage: Linkage, space: Space, defined: bool) -> Self {
        Self { kind, linkage, space, defined, used: false, private: false }
    }

    pub fn is_alias(self) -> bool {
        matches!(self.kind, EntryKind::Alias(_))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum EntryKind {
    Function,
    Kernel,
    Variable,
    /// Another name for this entry.
    Alias(u32),
    /// An intrinsic, or a list such as `llvm.used`. It becomes no symbol.
    Reserved,
}

/// When a routine runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Construct,
    Destroy,
}

impl Phase {
    /// The phase whose routines the variable with this name lists.
    pub fn of_list(name: &[u8]) -> Option<Self> {
        match name {
            b"llvm.global_ctors" => Some(Self::Construct),
            b"llvm.global_dtors" => Some(Self::Destroy),
            _ => None,
        }
    }
}

/// A constructor or a destructor.
#[derive(Clone, Copy)]
pub struct Routine {
    pub phase: Phase,
    pub priority: u32,
    pub entry: u32,
}

impl Contents {
    /// The name of an entry, as messages and the program spell it.
    pub fn name(&self, entry: u32) -> Cow<'_, str> {
        // `from_utf8` is much the faster of the two on ASCII.
        let decode = |name| str::from_utf8(name).map_or_else(|_| String::from_utf8_lossy(name), Cow::Borrowed);
        match self.names.get(entry) {
            [b'@', number @ ..] => format!("__unnamed_{}", decode(number)).into(),
            // A leading byte 1 only tells LLVM not to add a prefix.
            [1, name @ ..] | name => decode(name),
        }
    }

    pub fn add(&mut self, name: &[u8], mut entry: Entry) -> Result<u32> {
        let Insertion { number, is_new } = self.names.insert(name);
        if !is_new {
            return Err(Error::invalid(format!("@{} is defined twice", self.name(number))));
        }
        let is_reflect = !entry.defined && matches!(name, b"__nvvm_reflect" | b"__nvvm_reflect_ocl");
        if name.starts_with(b"llvm.") || is_reflect {
            entry.kind = EntryKind::Reserved;
        }
        self.entries.push(entry);
        Ok(number)
    }

    /// Takes in a variable such as `llvm.used`, given the entries that its initialiser names.
    pub fn add_list(&mut self, list: u32, members: &[u32]) {
        if matches!(self.names.get(list), b"llvm.used" | b"llvm.compiler.used") {
            for &member in members {
                self.entries[member as usize].used = true;
            }
        }
    }

    pub fn add_assembly(&mut self, text: &[u8]) {
        if !text.trim_ascii().is_empty() {
            self.assembly += &String::from_utf8_lossy(text);
            if !text.ends_with(b"\n") {
                self.assembly.push('\n');
            }
        }
    }

    /// Takes in one member of a named metadata list.
    pub fn add_named_node(&mut self, list: &[u8], node: NodeId, nodes: &dyn Nodes) -> Result<()> {
        if list == b"llvm.dbg.cu" {
            self.full_debug |= nodes.describe(node).is_ok_and(|unit| unit.flags.contains(DebugFlags::FULL));
            return Ok(());
        }
        match (list, nodes.node(node)?.operands()) {
            (b"llvm.module.flags", [_, Operand::Text(key), Operand::Int(value)]) if key == "nvvm-reflect-ftz" => {
                self.reflect_ftz = *value != 0;
            }
            (b"nvvmir.version", &[Operand::Int(major), Operand::Int(minor), ..]) => {
                self.nvvm_ir_version = self.nvvm_ir_version.max(Some((major as u32, minor as u32)));
            }
            (b"nvvm.annotations", [Operand::Global(entry), pairs @ ..]) => self.annotate(*entry, pairs, nodes)?,
            _ => {}
        }
        Ok(())
    }

    /// `pairs` has a key, its value, the next key, and so on.
    fn annotate(&mut self, entry: u32, pairs: &[Operand], nodes: &dyn Nodes) -> Result<()> {
        for [key, value] in pairs.as_chunks().0 {
            let Operand::Text(key) = key else { continue };
            let kind = &mut self.entries[entry as usize].kind;
            if key != "kernel" {
                self.annotations.entry(entry).or_default().add(key, value, nodes)?;
            } else if *kind == EntryKind::Function && value.int() != Some(0) {
                *kind = EntryKind::Kernel;
            }
        }
        Ok(())
    }

    pub fn set_layout(&mut self, layout: &[u8]) -> Result<()> {
        if layout.is_empty() || self.is_retargeted {
            return Ok(());
        }
        self.layout = DataLayout::parse(&String::from_utf8_lossy(layout))?;
        self.has_layout = true;
        Ok(())
    }

    pub fn set_triple(&mut self, triple: &[u8]) -> Result<()> {
        if self.is_retargeted {
            return Ok(());
        }
        self.has_triple = !triple.is_empty();
        self.for_opencl = triple.split(|&byte| byte == b'-').any(|part| part == b"nvcl");
        if triple.is_empty() || triple.starts_with(b"nvptx64") {
            return Ok(());
        }
        let triple = String::from_utf8_lossy(triple);
        Err(Error::unsupported(format!("the target triple is `{triple}`; Heddle compiles only `nvptx64-nvidia-cuda`")))
    }
}

pub fn offset_alias() -> Error {
    Error::unsupported("an alias must name a whole function or variable")
}
