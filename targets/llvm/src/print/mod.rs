//! Writes the IR, in any of its forms, as text that LLVM 22 verifies and Heddle reads back.
//!
//! This is for people and tests, so it favours plain code over speed.

mod function;
mod metadata;
mod pressure;
mod symbols;
mod syntax;
mod types;

use std::collections::BTreeSet;

use heddle_components::prelude::*;

use self::metadata::NodePrinter;
use self::syntax::quoted;
use self::types::TypePrinter;

/// Writes one definition, followed by the metadata that it names. Under `stats`, each line says what is live after it.
pub fn print_function(program: &Program, symbol: SymbolId, body: &Body, out: &mut Vec<u8>) {
    let mut printer = Printer::new(program);
    let pressure = if program.settings.stats { pressure::measure(&program.types, body) } else { Vec::new() };
    let definition = function::print(&mut printer, symbol, body, &pressure);
    out.extend(printer.types.definitions().bytes());
    out.extend(definition.bytes());
    out.extend(printer.metadata.numbered().bytes());
}

/// Writes a whole module, with declarations for whatever else it refers to.
pub fn print_module(program: &Program, functions: &[(SymbolId, &Body)], variables: &[SymbolId]) -> Result<Vec<u8>> {
    let mut printer = Printer::new(program);
    let mut defined = BTreeSet::new();
    let mut globals = String::new();
    for &symbol in variables {
        defined.insert(symbol);
        globals += &printer.variable(symbol, true)?;
    }
    let mut definitions = Vec::new();
    for &(symbol, body) in functions {
        defined.insert(symbol);
        definitions.push(function::print(&mut printer, symbol, body, &[]));
    }

    let mut declarations = String::new();
    for &symbol in std::mem::take(&mut printer.references).difference(&defined) {
        match program.detail(symbol)? {
            Detail::Function(info) => declarations += &format!("declare {}\n", printer.header(symbol, info, &[])),
            Detail::Variable(_) => globals += &printer.variable(symbol, false)?,
        }
    }
    for intrinsic in &printer.intrinsics {
        declarations += &format!("declare {intrinsic}\n");
    }
    globals += &printer.used_list(&defined);
    let metadata = printer.metadata.named(program) + &printer.metadata.numbered();

    let mut sections = vec![printer.target(), printer.types.definitions(), globals];
    sections.extend(definitions);
    sections.extend([declarations, metadata]);
    sections.retain(|section| !section.is_empty());
    Ok(sections.join("\n").into_bytes())
}

/// Gathers what the module must declare while its definitions are written.
struct Printer<'a> {
    program: &'a Program,
    types: TypePrinter<'a>,
    metadata: NodePrinter,
    references: BTreeSet<SymbolId>,
    /// Their declarations.
    intrinsics: BTreeSet<String>,
}

impl<'a> Printer<'a> {
    fn new(program: &'a Program) -> Self {
        Self {
            program,
            types: TypePrinter::new(program),
            metadata: NodePrinter::default(),
            references: BTreeSet::new(),
            intrinsics: BTreeSet::new(),
        }
    }

    /// The data layout, the triple and any `module asm`.
    fn target(&self) -> String {
        let driver = if self.program.for_opencl { "nvcl" } else { "cuda" };
        let mut text = format!("target datalayout = \"{}\"\n", self.types.data_layout());
        text += &format!("target triple = \"nvptx64-nvidia-{driver}\"\n");
        for line in self.program.assembly.lines() {
            text += &format!("module asm {}\n", quoted(line.as_bytes()));
        }
        text
    }

    /// `@llvm.used`, if any of the symbols is in it.
    fn used_list(&mut self, symbols: &BTreeSet<SymbolId>) -> String {
        let used = symbols.iter().filter(|&&symbol| self.program.symbols[symbol].used);
        let members: Vec<_> = used.map(|&symbol| format!("ptr {}", self.address(symbol, Type::PTR))).collect();
        match members.len() {
            0 => String::new(),
            count => format!(
                "@llvm.used = appending global [{count} x ptr] [{}], section \"llvm.metadata\"\n",
                members.join(", ")
            ),
        }
    }
}
