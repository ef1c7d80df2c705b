//! Running a kernel, with the GIL released. The buffers are copies, so Python may do as it likes meanwhile.

use std::borrow::Cow;
use std::collections::BTreeMap;

use heddle::run::{Accesses, Argument, Counts, Device, Launch, Module};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::outcome::{exception, raise, variant_name};
use crate::request::one_of;

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct LaunchRequest {
    ptx: String,
    /// It runs in place of the PTX.
    cubin: Option<PyBackedBytes>,
    kernel: String,
    grid: [u32; 3],
    block: [u32; 3],
    shared: u32,
    device: String,
    step_limit: Option<u64>,
    arguments: Vec<OwnedArgument>,
}

/// An [`Argument`], as a dictionary with one key.
#[derive(FromPyObject)]
enum OwnedArgument {
    Value {
        #[pyo3(item)]
        value: PyBackedBytes,
    },
    Buffer {
        #[pyo3(item, from_py_with = copy)]
        buffer: Vec<u8>,
    },
    Pointer {
        #[pyo3(item)]
        pointer: (usize, usize),
    },
    Struct {
        #[pyo3(item)]
        fields: Vec<OwnedArgument>,
    },
}

fn copy(bytes: &Bound<'_, PyAny>) -> PyResult<Vec<u8>> {
    Ok(bytes.extract::<PyBackedBytes>()?.to_vec())
}

impl OwnedArgument {
    fn lend(&mut self) -> Argument<'_> {
        match self {
            Self::Value { value } => Argument::Value(value.to_vec()),
            Self::Buffer { buffer } => Argument::Buffer(buffer),
            &mut Self::Pointer { pointer: (buffer, offset) } => Argument::Pointer { buffer, offset },
            Self::Struct { fields } => Argument::Struct(fields.iter_mut().map(Self::lend).collect()),
        }
    }

    fn into_buffers(self) -> Vec<Cow<'static, [u8]>> {
        match self {
            Self::Buffer { buffer } => vec![buffer.into()],
            Self::Struct { fields } => fields.into_iter().flat_map(Self::into_buffers).collect(),
            Self::Value { .. } | Self::Pointer { .. } => Vec::new(),
        }
    }
}

/// The device, what was printed, the counts, and the buffers in order.
type Ran = (String, String, BTreeMap<String, u64>, Vec<Cow<'static, [u8]>>);

#[pyfunction]
pub fn launch(py: Python<'_>, mut request: LaunchRequest) -> PyResult<Ran> {
    let devices = [("auto", Device::Auto), ("simulator", Device::Simulator), ("gpu", Device::Gpu)];
    let mut launch = Launch::new(&request.kernel, request.grid, request.block);
    launch.device = one_of("device", &request.device, &devices).map_err(|error| raise(py, &error))?;
    launch.shared_bytes = request.shared;
    launch.step_limit = request.step_limit.unwrap_or(launch.step_limit);
    let mut arguments: Vec<_> = request.arguments.iter_mut().map(OwnedArgument::lend).collect();
    let load = || match &request.cubin {
        Some(cubin) => Module::load("<cubin>", cubin),
        None => Module::parse("<ptx>", &request.ptx),
    };
    let report = py.detach(|| load()?.launch(&launch, &mut arguments));
    let report = report.map_err(|failure| {
        exception(py, "LaunchError", (failure.message, variant_name(failure.kind), failure.printed))
    })?;
    let buffers = request.arguments.into_iter().flat_map(OwnedArgument::into_buffers).collect();
    Ok((report.device, report.printed, report.counts.map(by_name).unwrap_or_default(), buffers))
}

fn by_name(counts: Counts) -> BTreeMap<String, u64> {
    let Counts { instructions, global, shared, local, constant, .. } = counts;
    let spaces = [("global", global), ("shared", shared), ("local", local), ("constant", constant)];
    let accesses = spaces.into_iter().flat_map(|(space, Accesses { loads, stores, atomics, bytes, .. })| {
        let figures = [("loads", loads), ("stores", stores), ("atomics", atomics), ("bytes", bytes)];
        figures.map(|(name, figure)| (format!("{space}.{name}"), figure))
    });
    accesses.chain([("instructions".to_owned(), instructions)]).collect()
}
