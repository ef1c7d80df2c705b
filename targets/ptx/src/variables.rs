//! Module-level variables and their initialisers.

use heddle_components::machine::ANY;
use heddle_components::prelude::*;
use slotmap::SecondaryMap;

use crate::abi::{WEAK_VERSION, handle_type, is_weak, linkage_directive};
use crate::emitted::Emitted;
use crate::kind::home_space;
use crate::text::{Hex, Offset, identifier, put};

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

/// Log2 of the alignment that the functions need of each variable.
struct Accessed(SecondaryMap<SymbolId, u8>);

impl Accessed {
    fn by(functions: &[(SymbolId, &Emitted)]) -> Self {
        let mut accessed = SecondaryMap::new();
        for &(symbol, align) in functions.iter().flat_map(|(_, emitted)| &emitted.alignments) {
            let so_far = accessed.get(symbol).copied().unwrap_or(0);
            accessed.insert(symbol, align.max(so_far));
        }
        Self(accessed)
    }

    /// In bytes.
    fn alignment(&self, id: SymbolId, symbol: &Symbol, info: &VariableInfo) -> u64 {
        let accessed = self.0.get(id).filter(|_| symbol.defined).copied().unwrap_or(0);
        let align = least_alignment(symbol, info).max(accessed.min(widest_alignment(info)));
        (1u64 << align).max(ArrayElement::of(info.size, info.initializer.as_ref()).bytes as u64)
    }
}

/// The alignment in bytes that each variable is declared with.
pub fn variable_alignments(program: &Program, functions: &[(SymbolId, &Emitted)], variables: &[SymbolId]) -> Vec<u64> {
    let accessed = Accessed::by(functions);
    let alignment = |&id| program.variable(id).map_or(1, |info| accessed.alignment(id, &program.symbols[id], info));
    variables.iter().map(alignment).collect()
}

/// Declares the variables, each after those that its initialiser names. Returns the PTX version that they need.
pub fn write_all(
    out: &mut Vec<u8>,
    program: &Program,
    functions: &[(SymbolId, &Emitted)],
    variables: &[SymbolId],
) -> Result<u16> {
    #[derive(Clone, Copy, PartialEq)]
    enum DeclarationState {
        Open,
        /// Open, and declared ahead because its initialiser leads back to it.
        Announced,
        Written,
    }
    let mut states = SecondaryMap::new();
    // A depth-first search: each open variable, and how many of its relocations have been followed.
    let mut stack = Vec::new();
    let mut writer = VariableWriter { out, program, version: 0, accessed: Accessed::by(functions) };
    for &root in variables {
        if !states.contains_key(root) {
            states.insert(root, DeclarationState::Open);
            stack.push((root, 0));
        }
        while let Some((symbol, visited)) = stack.pop() {
            let initializer = program.variable(symbol).and_then(|info| info.initializer.as_ref());
            let Some(relocation) = initializer.and_then(|data| data.relocations.get(visited)) else {
                writer.declare(symbol, true)?;
                states.insert(symbol, DeclarationState::Written);
                continue;
            };
            stack.push((symbol, visited + 1));
            let named = relocation.symbol;
            match states.get(named) {
                None if program.symbols[named].kind == SymbolKind::Variable => {
                    states.insert(named, DeclarationState::Open);
                    stack.push((named, 0));
                }
                Some(DeclarationState::Open) => {
                    writer.announce(named)?;
                    states.insert(named, DeclarationState::Announced);
                }
                _ => {}
            }
        }
    }
    Ok(writer.version)
}

fn is_all_zeros(data: &Initializer) -> bool {
    data.relocations.is_empty() && data.bytes.iter().all(|&byte| byte == 0)
}

/// What a variable is declared as an array of.
struct ArrayElement {
    ty: &'static str,
    bytes: usize,
}

impl ArrayElement {
    fn of(size: u64, data: Option<&Initializer>) -> Self {
        let relocations = data.map_or(&[][..], |data| &data.relocations);
        let is_word = |relocation: &Relocation| relocation.offset.is_multiple_of(8) && relocation.ty.bits() == 64;
        if relocations.is_empty() {
            Self { ty: ".b8", bytes: 1 }
        } else if size.is_multiple_of(8) && relocations.iter().all(is_word) {
            Self { ty: ".u64", bytes: 8 }
        } else {
            // The bytes of an address are only taken as unsigned numbers.
            Self { ty: ".u8", bytes: 1 }
        }
    }
}

struct VariableWriter<'a> {
    out: &'a mut Vec<u8>,
    program: &'a Program,
    version: u16,
    accessed: Accessed,
}

impl VariableWriter<'_> {
    fn refuse(&self, symbol: SymbolId, why: &str) -> Error {
        let error = Error::unsupported(format!("@{} {why}", self.program.symbols[symbol].name));
        self.program.source.locate(self.program, symbol, Value::NONE, Value::NONE, error)
    }

    fn require(&mut self, version: u16, what: &str) -> Result<()> {
        self.version = self.version.max(version);
        let needs = ANY.ptx(version);
        let settings = &self.program.settings;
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
        let space = home_space(symbol);
        let qualifier = match space {
            Space::GLOBAL => ".global",
            Space::SHARED => ".shared",
            Space::CONSTANT => ".const",
            Space(number) => {
                return Err(
                    self.refuse(id, &format!("is in address space {number}, where PTX has no module variables"))
                );
            }
        };
        let data = info.initializer.as_ref().filter(|data| !is_all_zeros(data));
        if space == Space::SHARED && data.is_some() {
            return Err(self.refuse(id, "is in shared memory, which cannot have initial values"));
        }
        let is_defined = with_definition && symbol.defined && symbol.linkage != Linkage::AvailableExternally;
        self.linkage(symbol, info, is_defined)?;
        put!(self.out, qualifier);
        if let Some(handle) = handle_type(info.role) {
            put!(self.out, " ", handle, " ", &*identifier(&symbol.name), ";\n");
            return Ok(());
        }
        if info.role == VariableRole::Managed {
            self.require(40, "a managed variable")?;
            put!(self.out, " .attribute(.managed)");
        }

        let element = ArrayElement::of(info.size, data);
        let align_bytes = self.accessed.alignment(id, symbol, info);
        put!(self.out, " .align ", align_bytes, " ", element.ty, " ", &*identifier(&symbol.name), "[");
        // An array of no stated size is how dynamic shared memory is declared.
        if is_defined || info.size != 0 {
            put!(self.out, info.size.max(1) / element.bytes as u64);
        }
        put!(self.out, "]");
        if let Some(data) = data.filter(|_| is_defined) {
            self.initializer(data, element.bytes)?;
        }
        put!(self.out, ";\n");
        Ok(())
    }

    fn linkage(&mut self, symbol: &Symbol, info: &VariableInfo, is_defined: bool) -> Result<()> {
        let can_be_common = home_space(symbol) == Space::GLOBAL && info.role == VariableRole::Plain;
        if is_defined && symbol.linkage == Linkage::Common && can_be_common {
            put!(self.out, ".common ");
            return self.require(50, "common linkage");
        }
        if is_defined && is_weak(symbol.linkage) {
            self.require(WEAK_VERSION, "weak linkage")?;
        }
        put!(self.out, linkage_directive(symbol.linkage, is_defined));
        Ok(())
    }

    /// Writes elements of `element_bytes`, as far as the last one that is not zero.
    fn initializer(&mut self, data: &Initializer, element_bytes: usize) -> Result<()> {
        let end_of = |relocation: &Relocation| relocation.offset as usize + relocation.ty.bytes() as usize;
        let end_of_bytes = data.bytes.iter().rposition(|&byte| byte != 0).map_or(0, |at| at + 1);
        let end = end_of_bytes.max(data.relocations.last().map_or(0, end_of));
        let mut relocations = data.relocations.iter().peekable();
        for offset in (0..end).step_by(element_bytes) {
            put!(self.out, if offset == 0 { " = {" } else { ", " });
            while relocations.next_if(|relocation| end_of(relocation) <= offset).is_some() {}
            match relocations.peek().filter(|relocation| relocation.offset as usize <= offset) {
                Some(relocation) if element_bytes == 1 => self.address_byte(relocation, offset)?,
                Some(relocation) => self.address(relocation)?,
                None => {
                    let little_endian = data.bytes.iter().skip(offset).take(element_bytes);
                    put!(self.out, little_endian.rev().fold(0u64, |word, &byte| word << 8 | u64::from(byte)));
                }
            }
        }
        put!(self.out, "}");
        Ok(())
    }

    /// The byte of an address that lies at `offset` in the variable, as a mask applied to the address.
    fn address_byte(&mut self, relocation: &Relocation, offset: usize) -> Result<()> {
        self.require(71, "an address that is not aligned in an initialiser")?;
        let byte = (offset - relocation.offset as usize) as u32;
        put!(self.out, "0x", Hex(0xff << (byte * 8), byte * 2 + 2), "(");
        self.address(relocation)?;
        put!(self.out, ")");
        Ok(())
    }

    fn address(&mut self, relocation: &Relocation) -> Result<()> {
        let symbol = &self.program.symbols[relocation.symbol];
        let name = identifier(&symbol.name);
        let is_variable = symbol.kind == SymbolKind::Variable;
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
