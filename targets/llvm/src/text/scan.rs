//! The one pass over a whole text, which notes where each top-level entity is and skips its inside.

use heddle_components::prelude::*;
use memchr::{memchr, memchr3, memmem};

use super::cursor::{Cursor, is_name_byte, unescape};
use super::metadata::TextNodes;
use super::{Extent, Index};
use crate::module::{Contents, Entry, EntryKind, address_space, offset_alias};
use crate::startup::{Phase, Routine};

struct Scanner<'a> {
    cursor: Cursor<'a>,
    index: Index,
    contents: &'a mut Contents,
    /// Aliases and variables such as `llvm.used`, whose initialisers name other entries.
    referrers: Vec<u32>,
    /// The named metadata that matters, each with the offset of its list.
    lists: Vec<(&'a [u8], usize)>,
    /// The end of the last line that was not simply one entity. No line is searched twice.
    searched: usize,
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
        let cursor = Cursor::new(text, if text.starts_with(b"\xef\xbb\xbf") { 3 } else { 0 });
        if cursor.at_end() {
            return Err(Error::invalid("the input is empty"));
        }
        let mut scanner =
            Scanner { cursor, index: Self::default(), contents, referrers: Vec::new(), lists: Vec::new(), searched: 0 };
        while !scanner.cursor.at_end() {
            let start = scanner.cursor.at;
            scanner.entity().map_err(|error| cursor.place(start, error))?;
        }
        scanner.index.group_bodies.sort_unstable();
        scanner.resolve_references()?;
        Ok(scanner.index)
    }
}

impl Scanner<'_> {
    fn entity(&mut self) -> Result<()> {
        let cursor = &mut self.cursor;
        let start = cursor.at;
        match cursor.peek() {
            b'!' => return self.metadata(),
            b'@' => return self.variable(),
            b'%' => {
                let name = cursor.name()?;
                cursor.expect(b'=')?;
                cursor.expect_word(b"type")?;
                if !self.index.type_names.insert(&name).1 {
                    return Err(Error::invalid(format!("the type {} is defined twice", cursor.token_at(start))));
                }
                self.index.type_bodies.push(cursor.at as u32);
            }
            // A comdat, or an entry of a link-time summary.
            b'$' | b'^' => {
                cursor.name()?;
                cursor.expect(b'=')?;
            }
            _ => match cursor.word() {
                b"define" => return self.function(true),
                b"declare" => return self.function(false),
                b"attributes" => {
                    cursor.expect(b'#')?;
                    let number = cursor.number()?;
                    cursor.expect(b'=')?;
                    self.index.group_bodies.push((number, cursor.at as u32));
                    return cursor.skip_group();
                }
                b"target" => {
                    let is_triple = cursor.eat_word(b"triple");
                    if !is_triple {
                        cursor.expect_word(b"datalayout")?;
                    }
                    cursor.expect(b'=')?;
                    let value = cursor.raw_string()?;
                    return if is_triple { self.contents.set_triple(value) } else { self.contents.set_layout(value) };
                }
                b"module" if cursor.eat_word(b"asm") => {
                    self.contents.add_assembly(&unescape(cursor.raw_string()?));
                    return Ok(());
                }
                b"source_filename" => return cursor.expect(b'=').and_then(|()| cursor.raw_string()).map(drop),
                b"deplibs" | b"uselistorder" | b"uselistorder_bb" => {}
                _ => return Err(self.not_llvm(start)),
            },
        }
        self.skip_entity().map(drop)
    }

    /// Says what the file seems to be instead, where that is plain.
    fn not_llvm(&mut self, start: usize) -> Error {
        self.cursor.at = start;
        let text = self.cursor.text;
        let has = |needle: &str| memmem::find(text, needle.as_bytes()).is_some();
        let kind = match () {
            () if !self.contents.entries.is_empty() => None,
            () if text.starts_with(b"\x7fELF") => Some("a compiled object file"),
            () if has(".version ") && has(".target ") => Some("PTX already"),
            () if has("__global__") || has("__device__") || has("#include") => {
                Some("CUDA C++ source; `heddle compile` runs clang on a file whose name ends in .cu")
            }
            () if has("llvm.func") || has("func.func") => {
                Some("MLIR; `mlir-translate --mlir-to-llvmir` makes IR from it")
            }
            () => None,
        };
        match kind {
            Some(kind) => Error::invalid(format!("this is not LLVM IR, but {kind}")),
            None => self.cursor.expected("a definition or declaration of LLVM IR"),
        }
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
        let (start, cursor) = (self.cursor.at, &mut self.cursor);
        if let Some((number, end)) = cursor.digits_at(start + 1) {
            cursor.seek(end);
            cursor.expect(b'=')?;
            let slot = if number < cursor.text.len() as u64 / 8 {
                let nodes = &mut self.index.nodes;
                nodes.resize(nodes.len().max(number as usize + 1), 0);
                &mut nodes[number as usize]
            } else {
                self.index.far_nodes.entry(number).or_default()
            };
            if std::mem::replace(slot, cursor.at as u32) != 0 {
                return Err(Error::invalid(format!("!{number} is defined twice")));
            }
        } else {
            let name = cursor.word_at(start + 1);
            cursor.seek(cursor.find(b'=', start, cursor.text.len())?);
            cursor.expect(b'=')?;
            if matches!(name, b"nvvm.annotations" | b"llvm.module.flags" | b"llvm.dbg.cu" | b"nvvmir.version") {
                self.lists.push((name, cursor.at));
            }
        }
        self.skip_entity().map(drop)
    }

    fn variable(&mut self) -> Result<()> {
        let cursor = &mut self.cursor;
        let name = cursor.name()?;
        cursor.expect(b'=')?;
        let mut extent = Extent { start: cursor.at as u32, ..Extent::default() };
        let defined = !cursor.is_word(b"external") && !cursor.is_word(b"extern_weak");
        let linkage = linkage(cursor.peek_word()).unwrap_or(Linkage::External);
        let mut entry = Entry::new(EntryKind::Variable, linkage, Space::GENERIC, defined);
        entry.private = cursor.is_word(b"private");
        loop {
            match cursor.word() {
                b"global" | b"constant" => break,
                b"alias" => {
                    (entry.kind, entry.defined) = (EntryKind::Alias(0), true);
                    break;
                }
                b"ifunc" => return Err(Error::unsupported("`ifunc` is not supported")),
                b"addrspace" => entry.space = address_space(cursor.number_in_parentheses()?)?,
                b"" => return Err(cursor.expected("`global` or `constant`")),
                _ if cursor.peek() == b'(' => cursor.skip_group()?,
                _ => {}
            }
        }
        extent.end = self.skip_entity()? as u32;
        extent.body = extent.end;
        let number = self.contents.add(&name, entry)?;
        self.index.extents.push(extent);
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
                    None => break,
                },
            }
            cursor.advance(word.len());
        }
        let mut extent = Extent { start: cursor.at as u32, ..Extent::default() };
        cursor.at = cursor.find(b'@', cursor.at, cursor.text.len())?;
        let name = cursor.name()?;
        if cursor.peek() != b'(' {
            return Err(cursor.expected("`(`"));
        }
        extent.params = cursor.at as u32;
        if defined {
            let body = cursor.find(b'{', parameters_end(cursor)?, cursor.text.len())?;
            let Some(end) = body_end(cursor, body)? else {
                let message = "met the end of the file before the `}` that closes this function";
                return Err(Error::invalid(message).in_function(&String::from_utf8_lossy(&name)));
            };
            (extent.body, extent.end) = (body as u32, end as u32);
            cursor.seek(end);
        } else {
            extent.end = self.skip_entity()? as u32;
            extent.body = extent.end;
        }
        self.contents.add(&name, entry)?;
        self.index.extents.push(extent);
        Ok(())
    }

    /// Reads the few things that the linker must know and that may name later entries.
    fn resolve_references(&mut self) -> Result<()> {
        let mut cursor = self.cursor;
        for &referrer in &self.referrers {
            let Extent { start, end, .. } = self.index.extents[referrer as usize];
            let (start, end, mut named) = (start as usize, end as usize, Vec::new());
            cursor.at = start;
            if let Some(phase) = Phase::of_list(self.contents.names.get(referrer)) {
                read_startup_list(cursor, end, phase, self.contents).map_err(|error| cursor.place(start, error))?;
                continue;
            }
            while let at = cursor.find(b'@', cursor.at, end)?
                && at < end
            {
                cursor.at = at;
                named.push(cursor.entry(self.contents)?);
            }
            let whole = memmem::find(&cursor.text[start..end], b"getelementptr").is_none();
            match (&mut self.contents.entries[referrer as usize].kind, &named[..]) {
                (EntryKind::Alias(target), &[only]) if whole => *target = only,
                (EntryKind::Alias(_), _) => return Err(cursor.place(start, offset_alias())),
                _ => self.contents.add_list(referrer, &named),
            }
        }
        // The nodes need the names while the rest of the contents change.
        let names = std::mem::take(&mut self.contents.names);
        let nodes = TextNodes { text: cursor.text, index: &self.index, names: &names };
        for &(list, at) in &self.lists {
            for member in nodes.list(at)? {
                self.contents.add_named_node(list, member, &nodes).map_err(|error| cursor.place(at, error))?;
            }
        }
        self.contents.names = names;
        Ok(())
    }
}

/// Takes in the constructors or destructors before `end`. Each is the first symbol after a number, its priority.
fn read_startup_list(mut cursor: Cursor, end: usize, phase: Phase, contents: &mut Contents) -> Result<()> {
    let mut priority = None;
    while cursor.at < end {
        if cursor.eat_word(b"i32") {
            priority = cursor.signed_number().or(priority);
        } else if cursor.peek() == b'@' {
            let entry = cursor.entry(contents)?;
            contents.startup.extend(priority.take().map(|priority| Routine {
                phase,
                priority: priority as u32,
                entry,
            }));
        } else if cursor.eat_word(b"null") {
            priority = None;
        } else if cursor.peek() == b'"' {
            cursor.raw_string()?;
        } else {
            cursor.advance(cursor.peek_word().len().max(1));
        }
    }
    Ok(())
}

impl Cursor<'_> {
    /// The entry that the `@name` at the cursor means.
    #[inline]
    pub fn entry(&mut self, contents: &Contents) -> Result<u32> {
        let start = self.at;
        contents.names.find(&self.name()?).ok_or_else(|| self.undeclared(start))
    }

    #[cold]
    pub fn undeclared(&self, at: usize) -> Error {
        self.error_at(at, format!("{} is neither declared nor defined", self.token_at(at)))
    }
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

/// The offset just past the parameter list that opens at the cursor.
fn parameters_end(cursor: &Cursor) -> Result<usize> {
    let (mut at, mut depth) = (cursor.at, 0usize);
    while let Some(found) = memchr3(b'(', b')', b'"', &cursor.text[at..]) {
        at += found + 1;
        match cursor.text[at - 1] {
            b'(' => depth += 1,
            b'"' => at = cursor.string_end(at - 1)?,
            _ if depth > 1 => depth -= 1,
            // A comment may hold any of these, so a list that has one is walked again with more care.
            _ if memchr(b';', &cursor.text[cursor.at..at]).is_none() => return Ok(at),
            _ => break,
        }
    }
    cursor.group_end()
}

/// The offset just past the `}` that closes the `{` at `open`.
fn body_end(cursor: &Cursor, open: usize) -> Result<Option<usize>> {
    let (mut at, mut depth) = (open + 1, 1usize);
    // Each round takes the text up to the next `}`, which may turn out to be in a string or a comment.
    while let Some(found) = cursor.text.get(at..).and_then(|text| memchr(b'}', text)) {
        let close = at + found;
        while {
            at = cursor.find(b'{', at, close)?;
            at < close
        } {
            (at, depth) = (at + 1, depth + 1);
        }
        if at == close {
            (at, depth) = (at + 1, depth - 1);
            if depth == 0 {
                return Ok(Some(at));
            }
        }
    }
    Ok(None)
}
