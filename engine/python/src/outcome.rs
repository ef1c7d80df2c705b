//! Heddle's outputs and errors, as the fields of the package's classes.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::Debug;

use heddle::{Error, Kernel, Output, Parameter, Remark};
use pyo3::prelude::*;

/// The fields of `heddle.Result`.
#[derive(IntoPyObject)]
pub struct Compiled {
    text: String,
    cubin: Option<Cow<'static, [u8]>>,
    assembler: Option<&'static str>,
    kernels: Vec<KernelFields>,
    /// The function, the pass, the message and the source.
    remarks: Vec<(String, &'static str, String, Option<Place>)>,
    counters: BTreeMap<&'static str, u64>,
    log: String,
}

type Place = (String, u32, u32);
type Axes = Option<(u32, u32, u32)>;

#[derive(IntoPyObject)]
struct KernelFields {
    name: String,
    /// The kind, the size, the alignment and the offset.
    parameters: Vec<(String, u64, u64, u64)>,
    required_threads: Axes,
    max_threads: Axes,
    cluster: Axes,
    shared_bytes: Option<u64>,
    local_bytes: Option<u64>,
    registers: Option<u32>,
}

impl Compiled {
    pub fn new(output: Output, assembled: Option<heddle::tools::Assembled>) -> Self {
        let (cubin, log) = assembled.map(|assembled| (assembled.cubin.into(), assembled.log)).unzip();
        Self {
            text: output.text,
            assembler: output.cubin.as_ref().map(|_| "heddle").or(cubin.as_ref().map(|_| "ptxas")),
            cubin: output.cubin.map(Cow::from).or(cubin),
            kernels: output.kernels.into_iter().map(kernel_fields).collect(),
            remarks: output
                .remarks
                .into_iter()
                .map(|Remark { function, pass, message, source, .. }| (function, pass, message, source))
                .collect(),
            counters: output.counters,
            log: output.log + &log.unwrap_or_default(),
        }
    }
}

fn kernel_fields(kernel: Kernel) -> KernelFields {
    KernelFields {
        name: kernel.name,
        parameters: kernel.parameters.iter().map(parameter_fields).collect(),
        required_threads: kernel.required_threads.map(Into::into),
        max_threads: kernel.max_threads.map(Into::into),
        cluster: kernel.cluster.map(Into::into),
        shared_bytes: kernel.resources.map(|resources| resources.shared_bytes),
        local_bytes: kernel.resources.map(|resources| resources.local_bytes),
        registers: kernel.resources.and_then(|resources| resources.registers).map(|registers| registers.pressure),
    }
}

fn parameter_fields(parameter: &Parameter) -> (String, u64, u64, u64) {
    (variant_name(parameter.kind), parameter.size, parameter.align, parameter.offset)
}

/// The name of a variant, in lower case.
pub fn variant_name(variant: impl Debug) -> String {
    format!("{variant:?}").to_lowercase()
}

/// An instance of one of the classes in `heddle._errors`.
pub fn exception<'py>(py: Python<'py>, class: &str, fields: impl pyo3::call::PyCallArgs<'py>) -> PyErr {
    let instance = py.import("heddle._errors").and_then(|errors| errors.call_method1(class, fields));
    instance.map_or_else(|error| error, PyErr::from_value)
}

pub fn raise(py: Python<'_>, error: &Error) -> PyErr {
    let (line, column) = error.position.as_ref().map(|at| (at.line, at.column)).unzip();
    exception(
        py,
        "CompileError",
        (error.to_string(), variant_name(error.kind), &error.file, line, column, &error.function),
    )
}
