//! What the options make of a program's symbols, once it is linked.

use heddle_components::demangle::symbols_named;
use heddle_components::prelude::{Linkage, Program, Space, SymbolId, SymbolKind};

use crate::Options;

/// The options with each demangled name replaced by the symbols that it means, if there is such a name.
pub(crate) fn resolve_names(program: &Program, options: &Options) -> Option<Options> {
    if options.keep.is_empty() && options.launches.iter().all(|launch| launch.kernel.is_none()) {
        return None;
    }
    let resolve = |name: &String, only_kernels: bool| {
        let symbols = program.symbols.values().filter(|symbol| symbol.defined);
        let symbols = symbols.filter(|symbol| !only_kernels || symbol.kind == SymbolKind::Kernel);
        let names = symbols_named(name, symbols.map(|symbol| &*symbol.name));
        // The driver reports one that means none.
        if names.is_empty() { vec![name.clone()] } else { names.into_iter().map(String::from).collect() }
    };
    let keep = options.keep.iter().flat_map(|name| resolve(name, false)).collect();
    let mut launches = Vec::new();
    for launch in &options.launches {
        let Some(name) = &launch.kernel else {
            launches.push(launch.clone());
            continue;
        };
        for kernel in resolve(name, true) {
            let mut resolved = launch.clone();
            resolved.kernel = Some(kernel);
            launches.push(resolved);
        }
    }
    (keep != options.keep || launches != options.launches).then(|| Options { keep, launches, ..options.clone() })
}

/// Makes the inputs' functions internal, since nothing else will call them.
pub(crate) fn close_program(program: &mut Program, options: &Options) {
    if !program.symbols.values().any(|symbol| symbol.kind == SymbolKind::Kernel) {
        return;
    }
    let inputs: Vec<_> = program.symbols.keys().take(program.input_symbols).collect();
    for id in inputs {
        let symbol = &mut program.symbols[id];
        let is_kept = symbol.used || options.keep.iter().any(|name| *name == *symbol.name);
        if symbol.kind == SymbolKind::Function && symbol.defined && symbol.is_root() && !is_kept {
            symbol.linkage = Linkage::Internal;
        }
    }
}

/// Treats the inputs' variables that the host may write as if `llvm.used` listed them.
pub(crate) fn keep_variables(program: &mut Program) {
    let is_writable = |&symbol: &SymbolId| {
        let entry = &program.symbols[symbol];
        entry.kind == SymbolKind::Variable
            && entry.linkage == Linkage::Internal
            && [Space::GENERIC, Space::GLOBAL, Space::CONSTANT].contains(&entry.space)
            && program.variable(symbol).is_some_and(|info| !info.constant || info.externally_initialized)
    };
    let writable: Vec<_> = program.symbols.keys().take(program.input_symbols).filter(is_writable).collect();
    for symbol in writable {
        program.symbols[symbol].used = true;
    }
}
