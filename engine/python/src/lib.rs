//! `heddle._native`. It takes and gives plain tuples and dictionaries, which the package's Python half wraps, and
//! it holds the GIL only to convert them.

mod engine;
mod launch;
mod library;
mod outcome;
mod request;

use std::path::PathBuf;

use heddle::tools::{Ptxas, Tool};
use pyo3::prelude::*;

use outcome::raise;

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    // A panic becomes an exception. This hook belongs to the module's own copy of `std`.
    if std::env::var_os("RUST_BACKTRACE").is_none() {
        std::panic::set_hook(Box::new(|_| {}));
    }
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<engine::Engine>()?;
    module.add_function(wrap_pyfunction!(demangle, module)?)?;
    module.add_function(wrap_pyfunction!(symbols_named, module)?)?;
    module.add_function(wrap_pyfunction!(find, module)?)?;
    module.add_function(wrap_pyfunction!(ptxas_version, module)?)?;
    module.add_function(wrap_pyfunction!(launch::launch, module)?)
}

/// `text` with each mangled name of C++ or Rust in it demangled.
#[pyfunction]
fn demangle(text: &str) -> String {
    heddle::demangle(text).into_owned()
}

#[pyfunction]
fn symbols_named(name: &str, symbols: Vec<String>) -> Vec<String> {
    heddle::symbols_named(name, symbols.iter().map(String::as_str)).into_iter().map(String::from).collect()
}

#[pyfunction]
fn find(py: Python<'_>, name: &str, prefixes: Vec<PathBuf>) -> PyResult<PathBuf> {
    let tools = [Tool::Libdevice, Tool::Ptxas, Tool::Clang, Tool::CudaHeaders].map(|tool| (tool.name(), tool));
    let found = request::one_of("the tool", name, &tools).and_then(|tool| tool.find_with(&prefixes));
    found.map_err(|error| raise(py, &error))
}

#[pyfunction]
fn ptxas_version(py: Python<'_>, program: PathBuf) -> PyResult<String> {
    py.detach(|| Ptxas::new(program).version()).map_err(|error| raise(py, &error))
}
