//! The one pass over a whole text, which notes where each top-level entity is and skips its inside.

use heddle_components::prelude::*;
use memchr::{memchr3, memmem};

use super::characters::{is_name_byte, unescape};
use super::cursor::Cursor;
use super::index::{AttributeGroup, EntrySpan, Index};
use super::metadata::TextNodes;
use super::search::{body_end, body_start};
use crate::model::contents::{Contents, Entry, EntryKind, Phase, Routine, offset_alias};
use crate::model::metadata::{NodeId, member_nodes};
use crate::model::types::address_space;

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

struct Scanner<'a> {
    cursor: Cursor<'a>,
    index: Index,
    contents: &'a mut Contents,
    /// Aliases and variables such as `llvm.used`, whose initialisers name other entries.
    referrers: Vec<u32>,
    /// The named metadata that matters.
    lists: Vec<NamedList<'a>>,
    /// The end of the last line that was not simply one entity. No line is searched twice.
    searched: usize,
}

struct NamedList<'a> {
    name: &'a [u8],
    /// What follows the `=`.
    offset: usize,
}

fn linkage(word: &[u8]) -> Option<Linkage> {
    Some(match word {
        b"linkonce_odr" => Linkage::LinkOnceOdr,
        b"internal" | b"private" => Linkage::Internal,
        b"external" | b"appending" => Linkage::External,
        b"linkonce" => Linkage::LinkOnce,
        b"weak" => Linkage::Weak,
        b"weak_odr" => Linkage::WeakOdr,
        b"common" => Linkage::Common,
        b"extern_weak" => Linkage::ExternWeak,
        b"available_externally" => Linkage::AvailableExternally,
        _ => return None,
    })
}

impl Index {
    pub fn scan(text: &[u8], contents: &mut Contents) -> Result<Self> {
        let cursor = Cursor::new(text, if text.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 });
        if cursor.at_end() {
            return Err(Error::invalid("the input is empty"));
        }
        let mut scanner =
            Scanner { cursor, index: Self::default(), contents, referrers: Vec::new(), lists: Vec::new(), searched: 0 };
        while !scanner.cursor.at_end() {
            let start = scanner.cursor.at;
            scanner.entity().map_err(|error| cursor.place(start, error))?;
        }
        scanner.index.groups.sort_unstable();
        scanner.resolve_referrers()?;
        scanner.read_named_lists()?;
        Ok(scanner.index)
    }
}

impl Scanner<'_> {
    /// Takes in one top-level entity.
    fn entity(&mut self) -> Result<()> {
        let start = self.cursor.at;
        match self.cursor.peek() {
            b'!' => self.metadata(),
            b'@' => self.variable(),
            b'%' => self.named_type(),
            b'$' => self.comdat(),
            // An entry of a link-time summary.
            b'^' => {
                self.cursor.name()?;
                self.cursor.expect(b'=')?;
                self.skip_entity().map(drop)
            }
            _ => match self.cursor.word() {
                b"define" => self.function(true),
                b"declare" => self.function(false),
                b"attributes" => self.attribute_group(),
                b"target" => self.target(),
                b"module" if self.cursor.eat_word(b"asm") => {
                    self.contents.add_assembly(&unescape(self.cursor.raw_string()?));
                    Ok(())
                }
                b"source_filename" => {
                    self.cursor.expect(b'=')?;
                    self.cursor.raw_string().map(drop)
                }
                b"deplibs" | b"uselistorder" | b"uselistorder_bb" => self.skip_entity().map(drop),
                _ => Err(self.not_llvm(start)),
            },
        }
    }

    fn named_type(&mut self) -> Result<()> {
        let cursor = &mut self.cursor;
        let start = cursor.at;
        let name = cursor.name()?;
        cursor.expect(b'=')?;
        cursor.expect_word(b"type")?;
        if !self.index.type_names.insert(&name).is_new {
            return Err(Error::invalid(format!("the type {} is defined twice", cursor.token_at(start))));
        }
        self.index.type_bodies.push(cursor.at as u32);
        self.skip_entity().map(drop)
    }

    /// `$name = comdat any`. C++ has one for each inline function, so its name is passed over, not parsed.
    fn comdat(&mut self) -> Result<()> {
        let cursor = &mut self.cursor;
        let start = cursor.at;
        cursor.at = cursor.find(b'=', start, cursor.text.len())?;
        if !cursor.eat(b'=') || !cursor.eat_word(b"comdat") {
            return Err(self.not_llvm(start));
        }
        cursor.word();
        Ok(())
    }

    fn attribute_group(&mut self) -> Result<()> {
        let cursor = &mut self.cursor;
        cursor.expect(b'#')?;
        let number = cursor.number()?;
        cursor.expect(b'=')?;
        self.index.groups.push(AttributeGroup { number, body: cursor.at as u32 });
        cursor.skip_group()
    }

    fn target(&mut self) -> Result<()> {
        let cursor = &mut self.cursor;
        let is_triple = cursor.eat_word(b"triple");
        if !is_triple {
            cursor.expect_word(b"datalayout")?;
        }
        cursor.expect(b'=')?;
        let value = cursor.raw_string()?;
        if is_triple { self.contents.set_triple(value) } else { self.contents.set_layout(value) }
    }

    /// Says what the file seems to be instead, where that is plain.
    fn not_llvm(&mut self, start: usize) -> Error {
        self.cursor.at = start;
        if self.contents.entries.is_empty()
            && let Some(kind) = guess_file_kind(self.cursor.text)
        {
            return Error::invalid(format!("this is not LLVM IR, but {kind}"));
        }
        self.cursor.expected("a definition or declaration of LLVM IR")
    }

    /// Moves past the rest of an entity that has no body, and returns its end.
    #[inline]
    fn skip_entity(&mut self) -> Result<usize> {
        // It nearly always ends with its line. Any other entity on that line would have one of these marks.
        let cursor = &mut self.cursor;
        if cursor.at >= self.searched {
            let line_end = cursor.find(b'\n', cursor.at, cursor.text.len())?;
            let next = Cursor::new(cursor.text, line_end);
            if starts_entity(next) && memchr3(b'=', b'@', b'/', &cursor.text[cursor.at..line_end]).is_none() {
                *cursor = next;
                return Ok(line_end);
            }
            self.searched = line_end;
        }
        while !cursor.at_end() && !starts_entity(*cursor) {
            if matches!(cursor.peek(), b'!' | b'@' | b'%') && is_name_byte(cursor.byte(cursor.at + 1)) {
                cursor.name()?;
            } else {
                cursor.skip_token()?;
            }
        }
        Ok(cursor.at)
    }

    fn metadata(&mut self) -> Result<()> {
        let cursor = &mut self.cursor;
        let start = cursor.at;
        if let Some((number, end)) = cursor.digits_at(start + 1) {
            cursor.seek(end);
            cursor.expect(b'=')?;
            self.numbered_node(number)?;
        } else {
            let name = cursor.word_at(start + 1);
            cursor.seek(cursor.find(b'=', start, cursor.text.len())?);
            cursor.expect(b'=')?;
            if matches!(name, b"nvvm.annotations" | b"llvm.module.flags" | b"llvm.dbg.cu" | b"nvvmir.version") {
                self.lists.push(NamedList { name, offset: cursor.at });
            }
        }
        self.skip_entity().map(drop)
    }

    /// Notes that `!number` is the node at the cursor.
    #[inline]
    fn numbered_node(&mut self, number: u64) -> Result<()> {
        // No definition is shorter, so the table stays in proportion to the text.
        const SHORTEST_DEFINITION: u64 = "!0 = !{}".len() as u64;
        let offset = if number < self.cursor.text.len() as u64 / SHORTEST_DEFINITION {
            let nodes = &mut self.index.nodes;
            nodes.resize(nodes.len().max(number as usize + 1), 0);
            &mut nodes[number as usize]
        } else {
            self.index.far_nodes.entry(number).or_default()
        };
        if *offset != 0 {
            return Err(Error::invalid(format!("!{number} is defined twice")));
        }
        *offset = self.cursor.at as u32;
        Ok(())
    }

    fn variable(&mut self) -> Result<()> {
        let cursor = &mut self.cursor;
        let name = cursor.name()?;
        cursor.expect(b'=')?;
        let mut span = EntrySpan { start: cursor.at as u32, ..EntrySpan::default() };
        let defined = !cursor.is_word(b"external") && !cursor.is_word(b"extern_weak");
        let linkage = linkage(cursor.peek_word()).unwrap_or(Linkage::External);
        let mut entry = Entry::new(EntryKind::Variable, linkage, Space::GENERIC, defined);
        entry.private = cursor.is_word(b"private");
        loop {
            match cursor.word() {
                b"global" | b"constant" => break,
                b"alias" => {
                    entry.kind = EntryKind::Alias(0);
                    entry.defined = true;
                    break;
                }
                b"ifunc" => return Err(Error::unsupported("`ifunc` is not supported")),
                b"addrspace" => entry.space = address_space(cursor.number_in_parentheses()?)?,
                b"" => return Err(cursor.expected("`global` or `constant`")),
                _ if cursor.peek() == b'(' => cursor.skip_group()?,
                _ => {}
            }
        }
        span.end = self.skip_entity()? as u32;
        span.body = span.end;
        let number = self.contents.add(&name, entry)?;
        self.index.spans.push(span);
        if self.contents.entries[number as usize].kind != EntryKind::Variable {
            self.referrers.push(number);
        }
        Ok(())
    }

    fn function(&mut self, defined: bool) -> Result<()> {
        let cursor = &mut self.cursor;
        while cursor.peek() == b'!' {
            cursor.name()?;
            cursor.skip_node()?;
        }
        let entry = function_prefix(cursor, defined);
        let mut span = EntrySpan { start: cursor.at as u32, ..EntrySpan::default() };
        cursor.at = cursor.find(b'@', cursor.at, cursor.text.len())?;
        let name = cursor.name()?;
        if cursor.peek() != b'(' {
            return Err(cursor.expected("`(`"));
        }
        span.params = cursor.at as u32;
        if defined {
            let body = body_start(cursor)?;
            let Some(end) = body_end(cursor, body)? else {
                let message = "met the end of the file before the `}` that closes this function";
                return Err(Error::invalid(message).in_function(&String::from_utf8_lossy(&name)));
            };
            span.body = body as u32;
            span.end = end as u32;
            cursor.seek(end);
        } else {
            span.end = self.skip_entity()? as u32;
            span.body = span.end;
        }
        self.contents.add(&name, entry)?;
        self.index.spans.push(span);
        Ok(())
    }

    /// Finds the entries that aliases and variables such as `llvm.used` name, which may come after them.
    fn resolve_referrers(&mut self) -> Result<()> {
        for &referrer in &self.referrers {
            let span = self.index.spans[referrer as usize];
            let start = span.start as usize;
            let end = span.end as usize;
            let cursor = Cursor { at: start, ..self.cursor };
            if let Some(phase) = Phase::of_list(self.contents.names.get(referrer)) {
                read_startup_list(cursor, end, phase, self.contents).map_err(|error| cursor.place(start, error))?;
                continue;
            }
            let named = named_entries(cursor, end, self.contents)?;
            if let EntryKind::Alias(target) = &mut self.contents.entries[referrer as usize].kind {
                let has_offset = memmem::find(&cursor.text[start..end], b"getelementptr").is_some();
                match named[..] {
                    [only] if !has_offset => *target = only,
                    _ => return Err(cursor.place(start, offset_alias())),
                }
            } else {
                self.contents.add_list(referrer, &named);
            }
        }
        Ok(())
    }

    fn read_named_lists(&mut self) -> Result<()> {
        // The nodes need the names while the rest of the contents change.
        let names = std::mem::take(&mut self.contents.names);
        let nodes = TextNodes { text: self.cursor.text, index: &self.index, names: &names };
        for list in &self.lists {
            for member in member_nodes(&nodes, Some(NodeId(list.offset as u32)))?.into_iter().flatten() {
                let added = self.contents.add_named_node(list.name, member, &nodes);
                added.map_err(|error| self.cursor.place(list.offset, error))?;
            }
        }
        self.contents.names = names;
        Ok(())
    }
}

/// Reads a function's linkage, visibility and calling convention, as far as they come before its attributes.
#[inline]
fn function_prefix(cursor: &mut Cursor, defined: bool) -> Entry {
    let mut entry = Entry::new(EntryKind::Function, Linkage::External, Space::GENERIC, defined);
    entry.private = cursor.is_word(b"private");
    loop {
        let word = cursor.peek_word();
        match word {
            b"dso_local" | b"dso_preemptable" | b"default" | b"hidden" | b"protected" => {}
            b"dllimport" | b"dllexport" | b"ptx_device" | b"cc" => {}
            b"ptx_kernel" | b"cc71" | b"71" => entry.kind = EntryKind::Kernel,
            [b'0'..=b'9', ..] => {}
            _ => match linkage(word) {
                Some(linkage) => entry.linkage = linkage,
                None => return entry,
            },
        }
        cursor.advance(word.len());
    }
}

/// The entries that the text names between the cursor and `end`.
fn named_entries(mut cursor: Cursor, end: usize, contents: &Contents) -> Result<Vec<u32>> {
    let mut entries = Vec::new();
    loop {
        cursor.at = cursor.find(b'@', cursor.at, end)?;
        if cursor.at >= end {
            return Ok(entries);
        }
        entries.push(cursor.entry(&contents.names)?);
    }
}

/// Takes in the constructors or destructors before `end`. Each is the first symbol after a number, its priority.
fn read_startup_list(mut cursor: Cursor, end: usize, phase: Phase, contents: &mut Contents) -> Result<()> {
    let mut priority = None;
    while cursor.at < end {
        if cursor.eat_word(b"i32") {
            priority = cursor.signed_number().or(priority);
        } else if cursor.peek() == b'@' {
            let entry = cursor.entry(&contents.names)?;
            if let Some(priority) = priority.take() {
                contents.startup.push(Routine { phase, priority: priority as u32, entry });
            }
        } else if cursor.eat_word(b"null") {
            priority = None;
        } else if cursor.peek() == b'"' {
            cursor.raw_string()?;
        } else {
            cursor.skip_word_or_mark();
        }
    }
    Ok(())
}

/// Whether the cursor is on the start of a top-level entity, and not in the middle of one.
#[inline]
fn starts_entity(mut cursor: Cursor) -> bool {
    match cursor.peek() {
        b'!' | b'@' | b'%' | b'$' | b'^' => {
            let has_name = cursor.byte(cursor.at + 1) == b'"' || is_name_byte(cursor.byte(cursor.at + 1));
            has_name && cursor.name().is_ok() && cursor.peek() == b'='
        }
        _ => match cursor.word() {
            // A field of a metadata node.
            _ if cursor.peek() == b':' => false,
            b"define" | b"declare" | b"attributes" | b"module" | b"source_filename" | b"deplibs" => true,
            b"uselistorder" | b"uselistorder_bb" => true,
            // With parentheses it is a type.
            b"target" => cursor.peek() != b'(',
            _ => false,
        },
    }
}

/// What a file that is not LLVM IR seems to be.
fn guess_file_kind(text: &[u8]) -> Option<&'static str> {
    let has = |needle: &str| memmem::find(text, needle.as_bytes()).is_some();
    if text.starts_with(b"\x7fELF") {
        Some("a compiled object file")
    } else if has(".version ") && has(".target ") {
        Some("PTX already")
    } else if has("__global__") || has("__device__") || has("#include") {
        Some("CUDA C++ source; `heddle compile` runs clang on a file whose name ends in .cu")
    } else if has("llvm.func") || has("func.func") {
        Some("MLIR; `mlir-translate --mlir-to-llvmir` makes IR from it")
    } else {
        None
    }
}
