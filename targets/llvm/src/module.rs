//! One input, indexed: which symbols it has, and where to find the rest.

use std::borrow::Cow;
use std::sync::Arc;

use heddle_components::prelude::*;

use crate::model::contents::{Contents, Entry, EntryKind};
use crate::model::names::{Bytes, Names};
use crate::{bitcode, text};

/// Offsets into an input take 31 bits.
const INPUT_BYTES: usize = i32::MAX as usize;

/// LLVM IR, as text or bitcode. It belongs to no program, so many may share it.
pub struct Module {
    pub(super) name: String,
    bytes: Bytes,
    pub(super) contents: Arc<Contents>,
    pub(super) format: Format,
}

pub(super) enum Format {
    Text(Box<text::Index>),
    Bitcode(Box<bitcode::Index>),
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

    /// `initial_contents` gives what is known before the scan.
    fn open_with(name: &str, bytes: Bytes, initial_contents: &dyn Fn() -> Result<Contents>) -> Result<Self> {
        let bytes = from_utf16((*bytes).as_ref()).unwrap_or(bytes);
        let bytes = from_carriage_returns((*bytes).as_ref()).unwrap_or(bytes);
        let data = (*bytes).as_ref();
        let scanned = Self::scan(name, bytes.clone(), initial_contents()?);
        // A brace or a quote in a block comment misleads the scan, which does not spend time looking for those.
        if scanned.is_err()
            && !bitcode::is_bitcode(data)
            && let Some(plain) = text::without_block_comments(data)
        {
            return Self::scan(name, Arc::new(plain), initial_contents()?);
        }
        scanned
    }

    fn scan(name: &str, bytes: Bytes, mut contents: Contents) -> Result<Self> {
        let data = (*bytes).as_ref();
        contents.names = Names::within(bytes.clone());
        let format = if data.len() > INPUT_BYTES {
            Err(Error::limit("an input may be at most 2 GiB long"))
        } else if bitcode::is_bitcode(data) {
            bitcode::Index::scan(data, &mut contents).map(|index| Format::Bitcode(Box::new(index)))
        } else {
            text::Index::scan(data, &mut contents).map(|index| Format::Text(Box::new(index)))
        };
        let format = format.map_err(|error| error.in_file(name))?;
        Ok(Self { name: name.to_owned(), bytes, contents: Arc::new(contents), format })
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
        let external = (0..).zip(&self.contents.entries).filter(move |(_, entry)| is_external(entry));
        external.map(|(number, _)| self.contents.name(number))
    }

    pub(super) fn bytes(&self) -> &[u8] {
        (*self.bytes).as_ref()
    }

    /// Gives `error` the file, and in text the line, of an entry.
    pub(super) fn locate(&self, entry: u32, mut error: Error) -> Error {
        if let Format::Text(index) = &self.format
            && error.0.file.is_none()
        {
            error = error.at(index.position(self.bytes(), entry));
        }
        error.in_file(&self.name)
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
