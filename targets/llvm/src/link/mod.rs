//! The linker. `resolve` picks the entry that prevails for each name, `symbols` makes the program's symbols of those,
//! and `source` reads what lies behind a symbol when the compilation asks.

mod resolve;
mod source;
mod startup;
mod symbols;

use std::sync::Arc;

use heddle_components::backend::Backend;
use heddle_components::prelude::*;

use self::resolve::Resolver;
use self::source::LinkedSource;
use self::startup::Startup;
use self::symbols::SymbolTable;
use crate::build::{InitializerBudget, LinkResult, needs_library};
use crate::model::layout::ShortSpaces;
use crate::module::{Format, Module};
use crate::text;

/// The functions that some intrinsics become calls of, and those of C++'s run-time library.
const SUPPORT: &str = include_str!("support.ll");

/// Links `inputs`, with what they need from the `libraries`, which are asked for only if a definition is missing.
///
/// Nothing is read but names. The program's `source` reads the rest on demand.
pub fn link(
    inputs: &[Arc<Module>],
    libraries: &dyn Fn() -> Result<Vec<Arc<Module>>>,
    settings: Arc<Settings>,
    backend: &'static dyn Backend,
) -> Result<Program> {
    let startup = Startup::of(inputs)?;
    let mut resolver = Resolver::default();
    for module in inputs {
        resolver.add(module, &[])?;
    }
    if let Some(startup) = &startup {
        resolver.add(&startup.module, &startup.routines)?;
    }
    let libraries = if resolver.lacks_definition() {
        with_support(libraries()?)?
    } else if inputs.iter().any(|module| has_library_intrinsic(module)) {
        // The back end may have its own way to lower these, so the library is welcome but not required.
        with_support(libraries().unwrap_or_default())?
    } else {
        Vec::new()
    };
    resolver.start_libraries();
    for module in &libraries {
        resolver.add(module, &[])?;
    }

    let short_spaces = common_short_spaces(inputs)?;
    let mut table = SymbolTable::new(&resolver)?;
    let input_symbols = table.origins.values().take_while(|origin| !resolver.is_library(origin.module)).count();
    let callable_kernels = table.add_callable_kernels();
    // Two names can be spelled alike only if one of them has the back end's escape in it.
    if inputs.iter().any(|module| module.contents.names.may_contain(b"_$")) {
        table.separate_spellings(backend);
    }

    let modules: Vec<Arc<Module>> = resolver.modules.into_iter().cloned().collect();
    let assembly = modules.iter().map(|module| module.contents.assembly.as_str()).collect();
    let linked = LinkResult {
        backend,
        modules: table.modules,
        origins: table.origins,
        callable_kernels,
        short_spaces,
        initializer_budget: InitializerBudget::new(modules.iter().map(|module| module.bytes().len() as u64).sum()),
    };
    let mut program = Program::new(settings, table.symbols, Arc::new(LinkedSource::new(modules, linked)));
    program.input_symbols = input_symbols;
    program.short_pointers = short_spaces.contains(Space::SHARED);
    program.reflect_ftz = inputs.iter().any(|module| module.contents.reflect_ftz);
    program.for_opencl = inputs.iter().any(|module| module.contents.for_opencl);
    program.assembly = assembly;
    let first_with_layout = inputs.iter().find(|module| module.has_data_layout());
    program.alignments = first_with_layout.map(|module| module.contents.layout.alignments.clone());
    Ok(program)
}

fn with_support(mut libraries: Vec<Arc<Module>>) -> Result<Vec<Arc<Module>>> {
    libraries.push(Arc::new(Module::open("<support>", Arc::new(SUPPORT))?));
    Ok(libraries)
}

/// Whether some intrinsic, such as `llvm.sin.f32`, is best served by a library function.
fn has_library_intrinsic(module: &Module) -> bool {
    let is_served = |name: &[u8]| str::from_utf8(name).is_ok_and(needs_library);
    // Text need not declare an intrinsic.
    let is_text = matches!(module.format, Format::Text(_));
    module.contents.names.iter().filter(|name| name.starts_with(b"llvm.")).any(is_served)
        || (is_text && text::intrinsic_names(module.bytes()).any(is_served))
}

/// The inputs that have a data layout must agree. Libraries follow them, and tensor memory is always short.
fn common_short_spaces(inputs: &[Arc<Module>]) -> Result<ShortSpaces> {
    let spaces = |module: &Module| module.contents.layout.short_spaces.with(Space::TENSOR);
    let mut with_layout = inputs.iter().filter(|module| module.has_data_layout());
    let Some(first) = with_layout.next() else { return Ok(ShortSpaces::default().with(Space::TENSOR)) };
    if let Some(other) = with_layout.find(|other| spaces(other) != spaces(first)) {
        let message = format!("its data layout gives pointers other sizes than that of {}", first.name);
        return Err(Error::new(ErrorKind::Link, message).in_file(&other.name));
    }
    Ok(spaces(first))
}
