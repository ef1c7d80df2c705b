//! Module-level variables and their initialisers.

use heddle_components::prelude::*;
use slotmap::SecondaryMap;

use super::abi::{WEAK_VERSION, linkage_directive};
use super::emit::Emitted;
use super::features::ANY;
use super::kind::{home_space, space_name};
use super::text::{Hex, Offset, identifier, put};

/// In bytes.
const WIDEST_ACCESS: u64 = 16;

/// Log2 of the alignment of the widest access that fits into a variable.
pub fn widest_alignment(info: &VariableInfo) -> u8 {
    info.size.clamp(1, WIDEST_ACCESS).ilog2() as u8
}

/// Log2 of the alignment that a variable gets even if no access asks for it.
pub fn least_alignment(symbol: &Symbol, info: &VariableInfo) -> u8 {
    let natural = match home_space(symbol) {
        // Dynamic shared memory holds whatever the kernel puts there.
        Space::SHARED if info.size == 0 => WIDEST_ACCESS.ilog2() as u8,
        _ if !symbol.defined => 0,
        Space::GLOBAL => widest_alignment(info),
        // A host linker gives a packed variable its natural alignment, and code that points into one counts on it.
        Space::CONSTANT => widest_alignment(info).min(3),
        // Padding would take from the little that there is.
        _ => 0,
    };
    info.align.max(natural)
}

/// Declares the variables, each after those that its initialiser names. Returns the PTX version that they need.
pub fn write_all(
    out: &mut Vec<u8>,
    program: &Program,
    functions: &[(SymbolId, &Emitted)],
    variables: &[SymbolId],
) -> Result<u16> {
    #[derive(Clone, Copy, PartialEq)]
    enum State {
        Open,
        /// Open, and declared ahead because its initialiser leads back to it.
        Announced,
        Written,
    }
    let (mut states, mut stack) = (SecondaryMap::new(), Vec::new());
    let mut writer = Writer { out, program, version: 0, accessed: SecondaryMap::new() };
    for &(symbol, align) in functions.iter().flat_map(|(_, emitted)| &emitted.alignments) {
        let so_far = writer.accessed.get(symbol).copied().unwrap_or(0);
        writer.accessed.insert(symbol, align.max(so_far));
    }
    for &root in variables {
        if !states.contains_key(root) {
            states.insert(root, State::Open);
            stack.push((root, 0));
        }
        while let Some((symbol, visited)) = stack.pop() {
            let initializer = program.variable(symbol).and_then(|info| info.initializer.as_ref());
            let Some(relocation) = initializer.and_then(|data| data.relocations.get(visited)) else {
                writer.declare(symbol, true)?;
                states.insert(symbol, State::Written);
                continue;
            };
            stack.push((symbol, visited + 1));
            let named = relocation.symbol;
            match states.get(named) {
                None if program.symbols[named].kind == SymbolKind::Variable => {
                    states.insert(named, State::Open);
                    stack.push((named, 0));
                }
                Some(State::Open) => {
                    writer.announce(named)?;
                    states.insert(named, State::Announced);
                }
                _ => {}
            }
        }
    }
    Ok(writer.version)
}

struct Writer<'a> {
    out: &'a mut Vec<u8>,
    program: &'a Program,
    version: u16,
    /// Log2 of the alignment that the functions need of each variable.
    accessed: SecondaryMap<SymbolId, u8>,
}

impl Writer<'_> {
    fn refuse(&self, symbol: SymbolId, why: &str) -> Error {
        let error = Error::unsupported(format!("@{} {why}", self.program.symbols[symbol].name));
        self.program.source.locate(self.program, symbol, Value::NONE, Value::NONE, error)
    }

    fn require(&mut self, version: u16, what: &str) -> Result<()> {
        self.version = self.version.max(version);
        let (needs, settings) = (ANY.ptx(version), &self.program.settings);
        if needs.are_met(settings) { Ok(()) } else { Err(needs.refuse(what, settings)) }
    }

    /// PTX can only declare a variable ahead as `.extern`, which an internal one cannot be.
    fn announce(&mut self, symbol: SymbolId) -> Result<()> {
        if self.program.symbols[symbol].linkage == Linkage::Internal {
            return Err(
                self.refuse(symbol, "is internal and its initialiser leads back to it, which PTX cannot express")
            );
        }
        self.declare(symbol, false)
    }

    fn declare(&mut self, id: SymbolId, with_definition: bool) -> Result<()> {
        let symbol = &self.program.symbols[id];
        let Detail::Variable(info) = self.program.detail(id)? else { return Ok(()) };
        let (space, name) = (home_space(symbol), identifier(&symbol.name));
        let Some(qualifier) =
            space_name(space).filter(|_| matches!(space, Space::GLOBAL | Space::SHARED | Space::CONSTANT))
        else {
            return Err(self.refuse(id, &format!("is in address space {}, where PTX has no module variables", space.0)));
        };
        let data = info
            .initializer
            .as_ref()
            .filter(|data| !data.relocations.is_empty() || data.bytes.iter().any(|&byte| byte != 0));
        if space == Space::SHARED && data.is_some() {
            return Err(self.refuse(id, "is in shared memory, which cannot have initial values"));
        }
        let defined = with_definition && symbol.defined && symbol.linkage != Linkage::AvailableExternally;
        let mut linkage = linkage_directive(symbol.linkage, defined);
        if defined && symbol.linkage == Linkage::Common && space == Space::GLOBAL && info.role == VariableRole::Plain {
            self.require(50, "common linkage")?;
            linkage = ".common ";
        } else if linkage == ".weak " {
            self.require(WEAK_VERSION, "weak linkage")?;
        }
        put!(self.out, linkage, qualifier);
        let handle = match info.role {
            VariableRole::Plain | VariableRole::Managed => None,
            VariableRole::Texture => Some(" .texref "),
            VariableRole::Surface => Some(" .surfref "),
            VariableRole::Sampler => Some(" .samplerref "),
        };
        if let Some(handle) = handle {
            put!(self.out, handle, &*name, ";\n");
            return Ok(());
        }
        if info.role == VariableRole::Managed {
            self.require(40, "a managed variable")?;
            put!(self.out, " .attribute(.managed)");
        }

        let is_word = |at: &Relocation| at.offset.is_multiple_of(8) && at.ty.bits() == 64;
        let in_words = info.size.is_multiple_of(8)
            && data.is_some_and(|data| !data.relocations.is_empty() && data.relocations.iter().all(is_word));
        let accessed = self.accessed.get(id).filter(|_| symbol.defined).copied().unwrap_or(0);
        let align = least_alignment(symbol, info).max(accessed.min(widest_alignment(info)));
        let (unit, ty, align) = match data {
            _ if in_words => (8, " .u64 ", align.max(3)),
            // The bytes of an address are only taken as unsigned numbers.
            Some(data) if !data.relocations.is_empty() => (1, " .u8 ", align),
            _ => (1, " .b8 ", align),
        };
        put!(self.out, " .align ", 1u64 << align, ty, &*name, "[");
        // An array of no stated size is how dynamic shared memory is declared.
        if defined || info.size != 0 {
            put!(self.out, info.size.max(1) / unit);
        }
        put!(self.out, "]");
        if let Some(data) = data.filter(|_| defined) {
            self.initializer(data, unit as usize)?;
        }
        put!(self.out, ";\n");
        Ok(())
    }

    /// Writes elements of `unit` bytes, as far as the last one that is not zero.
    fn initializer(&mut self, data: &Initializer, unit: usize) -> Result<()> {
        let end_of = |at: &Relocation| at.offset as usize + at.ty.bytes() as usize;
        let last_byte = data.bytes.iter().rposition(|&byte| byte != 0).map_or(0, |at| at + 1);
        let end = last_byte.max(data.relocations.last().map_or(0, end_of));
        let mut relocations = data.relocations.iter().peekable();
        for offset in (0..end).step_by(unit) {
            put!(self.out, if offset == 0 { " = {" } else { ", " });
            while relocations.next_if(|at| end_of(at) <= offset).is_some() {}
            match relocations.peek().filter(|at| at.offset as usize <= offset) {
                Some(at) if unit == 8 => self.address(at)?,
                Some(at) => {
                    self.require(71, "an address that is not aligned in an initialiser")?;
                    let byte = (offset - at.offset as usize) as u32;
                    put!(self.out, "0x", Hex(0xff << (byte * 8), byte * 2 + 2), "(");
                    self.address(at)?;
                    put!(self.out, ")");
                }
                None => {
                    let bytes = data.bytes.iter().skip(offset).take(unit);
                    put!(self.out, bytes.rev().fold(0u64, |word, &byte| word << 8 | u64::from(byte)));
                }
            }
        }
        put!(self.out, "}");
        Ok(())
    }

    fn address(&mut self, relocation: &Relocation) -> Result<()> {
        let symbol = &self.program.symbols[relocation.symbol];
        let (name, is_variable) = (identifier(&symbol.name), symbol.kind == SymbolKind::Variable);
        if is_variable && home_space(symbol) == Space::SHARED {
            return Err(
                self.refuse(relocation.symbol, "is in shared memory, so an initialiser cannot hold its address")
            );
        }
        if is_variable && relocation.ty.space() == Space::GENERIC {
            self.require(31, "a generic address in an initialiser")?;
            put!(self.out, "generic(", &*name, ")");
        } else {
            put!(self.out, &*name);
        }
        put!(self.out, Offset(relocation.addend));
        Ok(())
    }
}
