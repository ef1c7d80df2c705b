//! One input, indexed: which symbols it has, and where to find the rest.

use std::borrow::Cow;
use std::sync::Arc;

use heddle_components::debug::DebugFlags;
use heddle_components::prelude::*;

use super::attributes::Annotations;
use super::layout::DataLayout;
use super::metadata::{Node, NodeId, Nodes, Operand};
use super::names::Names;
use super::startup::Routine;
use super::{bitcode, text};

/// The contents of an input, wherever they are kept.
pub type Bytes = Arc<dyn AsRef<[u8]> + Send + Sync>;

/// Offsets into an input take 31 bits.
const INPUT_BYTES: usize = i32::MAX as usize;

/// LLVM IR, as text or bitcode. It belongs to no program, so many may share it.
pub struct Module {
    pub(super) name: String,
    bytes: Bytes,
    pub(super) contents: Contents,
    pub(super) format: Format,
}

pub(super) enum Format {
    Text(text::Index),
    Bitcode(Box<bitcode::Index>),
}

/// What the linker needs of a module, in either format.
#[derive(Default)]
pub(super) struct Contents {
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

#[derive(Clone, Copy)]
pub(super) struct Entry {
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
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum EntryKind {
    Function,
    Kernel,
    Variable,
    /// Another name for this entry.
    Alias(u32),
    /// An intrinsic, or a list such as `llvm.used`. It becomes no symbol.
    Reserved,
}

impl Module {
    /// Indexes an input, which is told to be text or bitcode by its first bytes. `name` is for messages.
    pub fn open(name: &str, bytes: Bytes) -> Result<Self> {
        Self::open_with(name, bytes, &|| Ok(Contents::default()))
    }

    /// As [`open`](Self::open), with this triple and data layout in place of the module's own.
    pub fn open_for(name: &str, bytes: Bytes, triple: &str, layout: &str) -> Result<Self> {
        Self::open_with(name, bytes, &|| {
            let mut contents = Contents::default();
            contents.set_triple(triple.as_bytes())?;
            contents.set_layout(layout.as_bytes())?;
            contents.is_retargeted = true;
            Ok(contents)
        })
    }

    /// `start` gives what is known before the scan.
    fn open_with(name: &str, bytes: Bytes, start: &dyn Fn() -> Result<Contents>) -> Result<Self> {
        let bytes = from_utf16((*bytes).as_ref()).unwrap_or(bytes);
        let bytes = from_carriage_returns((*bytes).as_ref()).unwrap_or(bytes);
        let data = (*bytes).as_ref();
        Self::scan(name, bytes.clone(), start()?).or_else(|error| {
            // A brace or a quote in a block comment misleads the scan, which does not spend time looking for those.
            let plain = if bitcode::is_bitcode(data) { None } else { text::without_block_comments(data) };
            Self::scan(name, Arc::new(plain.ok_or(error)?), start()?)
        })
    }

    fn scan(name: &str, bytes: Bytes, mut contents: Contents) -> Result<Self> {
        let data = (*bytes).as_ref();
        let format = if data.len() > INPUT_BYTES {
            Err(Error::limit("an input may be at most 2 GiB long"))
        } else if bitcode::is_bitcode(data) {
            bitcode::Index::scan(data, &mut contents).map(|index| Format::Bitcode(Box::new(index)))
        } else {
            text::Index::scan(data, &mut contents).map(Format::Text)
        };
        Ok(Self { name: name.to_owned(), format: format.map_err(|error| error.in_file(name))?, bytes, contents })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn has_triple(&self) -> bool {
        self.contents.has_triple
    }

    pub fn has_data_layout(&self) -> bool {
        self.contents.has_layout
    }

    /// The highest in `!nvvmir.version`.
    pub fn nvvm_ir_version(&self) -> Option<(u32, u32)> {
        self.contents.nvvm_ir_version
    }

    /// The names that other modules or the host can refer to.
    pub fn external_names(&self) -> impl Iterator<Item = Cow<'_, str>> {
        let is_external = |entry: &Entry| entry.kind != EntryKind::Reserved && entry.linkage != Linkage::Internal;
        let entries = self.contents.entries.iter().zip(0..).filter(move |(entry, _)| is_external(entry));
        entries.map(|(_, number)| self.contents.name(number))
    }

    pub(super) fn bytes(&self) -> &[u8] {
        (*self.bytes).as_ref()
    }

    /// Gives `error` the file, and in text the line, of an entry.
    pub(super) fn locate(&self, entry: u32, error: Error) -> Error {
        match &self.format {
            Format::Text(index) if error.0.file.is_none() => error.at(index.position(self.bytes(), entry)),
            _ => error,
        }
        .in_file(&self.name)
    }
}

/// UTF-8 for text that starts with a UTF-16 byte order mark, as PowerShell writes it.
fn from_utf16(data: &[u8]) -> Option<Bytes> {
    let decode = match data {
        [0xff, 0xfe, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] => u16::from_be_bytes,
        _ => return None,
    };
    let units: Vec<u16> = data[2..].as_chunks().0.iter().copied().map(decode).collect();
    Some(Arc::new(String::from_utf16_lossy(&units).into_bytes()))
}

/// Text whose lines end in a lone CR, with LF in its place.
fn from_carriage_returns(data: &[u8]) -> Option<Bytes> {
    if bitcode::is_bitcode(data) || memchr::memchr(b'\n', data).is_some() {
        return None;
    }
    Some(Arc::new(data.iter().map(|&byte| if byte == b'\r' { b'\n' } else { byte }).collect::<Vec<_>>()))
}

impl Contents {
    /// The name of an entry, as messages and the program spell it.
    pub fn name(&self, entry: u32) -> Cow<'_, str> {
        let text = |name| str::from_utf8(name).map_or_else(|_| String::from_utf8_lossy(name), Cow::Borrowed);
        match self.names.get(entry) {
            [b'@', number @ ..] => format!("__unnamed_{}", text(number)).into(),
            // A leading byte 1 only tells LLVM not to add a prefix.
            [1, name @ ..] | name => text(name),
        }
    }

    pub fn add(&mut self, name: &[u8], mut entry: Entry) -> Result<u32> {
        let (number, new) = self.names.insert(name);
        if !new {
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
            members.iter().for_each(|&member| self.entries[member as usize].used = true);
        }
    }

    pub fn add_assembly(&mut self, text: &[u8]) {
        if !text.trim_ascii().is_empty() {
            self.assembly += &String::from_utf8_lossy(text);
            self.assembly += if text.ends_with(b"\n") { "" } else { "\n" };
        }
    }

    /// Takes in one member of a named metadata list.
    pub fn add_named_node(&mut self, list: &[u8], node: NodeId, nodes: &dyn Nodes) -> Result<()> {
        if list == b"llvm.dbg.cu" {
            self.full_debug |= nodes.describe(node).is_ok_and(|unit| unit.flags.contains(DebugFlags::FULL));
            return Ok(());
        }
        let Node::Tuple(operands) = nodes.node(node)? else { return Ok(()) };
        match (list, &operands[..]) {
            (b"llvm.module.flags", [_, Operand::Text(key), Operand::Int(value)]) if key == "nvvm-reflect-ftz" => {
                self.reflect_ftz = *value != 0;
            }
            (b"nvvmir.version", &[Operand::Int(major), Operand::Int(minor), ..]) => {
                self.nvvm_ir_version = self.nvvm_ir_version.max(Some((major as u32, minor as u32)));
            }
            (b"nvvm.annotations", [Operand::Global(entry), pairs @ ..]) => {
                for [key, value] in pairs.as_chunks().0 {
                    let Operand::Text(key) = key else { continue };
                    let kind = &mut self.entries[*entry as usize].kind;
                    if key != "kernel" {
                        self.annotations.entry(*entry).or_default().add(key, value, nodes)?;
                    } else if *kind == EntryKind::Function && !matches!(value, Operand::Int(0)) {
                        *kind = EntryKind::Kernel;
                    }
                }
            }
            _ => {}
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

pub(super) fn offset_alias() -> Error {
    Error::unsupported("an alias must name a whole function or variable")
}

pub(super) fn address_space(number: u64) -> Result<Space> {
    match number {
        0 | 1 | 3..=7 | 101 => Ok(Space(number as u8)),
        _ => Err(Error::unsupported(format!("NVPTX has no address space {number}"))),
    }
}
