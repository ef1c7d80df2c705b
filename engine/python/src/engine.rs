//! Compiling, with the GIL released.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::time::Duration;

use heddle::tools::Ptxas;
use heddle::{Cancel, Options, Output, Result};
use pyo3::prelude::*;

use crate::library::Library;
use crate::outcome::{Compiled, raise};
use crate::request::{Request, Source};

#[pyclass(frozen)]
pub struct Engine {
    engine: Arc<heddle::Engine>,
    threads: NonZeroUsize,
}

#[pymethods]
impl Engine {
    #[new]
    fn new(threads: NonZeroUsize) -> Self {
        Self { engine: Arc::new(heddle::Engine::with_threads(threads)), threads }
    }

    fn library(&self, source: Source) -> Library {
        let id = match source {
            Source::File(path) => self.engine.add_libdevice(Some(path)),
            Source::Memory(name, bytes) => self.engine.add_library(heddle::Input::new(name, bytes.to_vec())),
        };
        Library { id, engine: self.engine.clone() }
    }

    fn compile(&self, py: Python<'_>, sources: Vec<Source>, request: Request) -> PyResult<Compiled> {
        let compile = || {
            let options = request.options(&sources)?;
            let clang = request.clang()?;
            let open = |source: &Source| source.open(clang.as_ref(), &options);
            let inputs = sources.iter().map(open).collect::<Result<Vec<_>>>()?;
            let output = self.engine.compile(&inputs, &options)?;
            finish(output, request.ptxas(&options).as_ref(), &options, &sources[0])
        };
        py.detach(compile).map_err(|error| raise(py, &error))
    }

    /// Calls `done` on this thread, with each source's index and its result or error. An exception from it, or
    /// from a signal, cancels the rest.
    fn compile_each(&self, sources: Vec<Source>, request: Request, done: Bound<'_, PyAny>) -> PyResult<()> {
        let py = done.py();
        let done = done.unbind();
        let cancel = Cancel::new();
        let options = request.options(&sources).map_err(|error| raise(py, &error))?;
        let options = Options { cancel: Some(cancel.clone()), ..options };
        let clang = request.clang().map_err(|error| raise(py, &error))?;
        let ptxas = request.ptxas(&options);
        let mut order: Vec<_> = (0..sources.len()).collect();
        order.sort_by_cached_key(|&index| std::cmp::Reverse(sources[index].size()));

        let compile_all = |deliver: &(dyn Fn(Finished) + Sync)| {
            let open = |&index: &usize| sources[index].open(clang.as_ref(), &options);
            self.engine.compile_each(&order, &options, open, |&index, output| {
                let result = output.and_then(|output| finish(output, ptxas.as_ref(), &options, &sources[index]));
                deliver(Finished { index, result });
            });
        };
        let on_this_thread = || {
            let failure = std::sync::OnceLock::new();
            compile_all(&|finished| {
                if failure.get().is_none()
                    && let Err(error) = report(&done, Some(finished))
                {
                    failure.get_or_init(|| error);
                    cancel.cancel();
                }
            });
            failure.into_inner().map_or(Ok(()), Err)
        };
        let on_other_threads = || {
            let (sender, receiver) = sync_channel(4 * self.threads.get());
            std::thread::scope(|scope| {
                scope.spawn(move || compile_all(&|finished| _ = sender.send(finished)));
                report_all(&done, receiver).inspect_err(|_| cancel.cancel())
            })
        };
        if self.threads.get() == 1 { py.detach(on_this_thread) } else { py.detach(on_other_threads) }
    }
}

/// What became of one source of a batch.
struct Finished {
    index: usize,
    result: Result<Compiled>,
}

fn finish(output: Output, ptxas: Option<&Ptxas>, options: &Options, source: &Source) -> Result<Compiled> {
    let ptxas = ptxas.filter(|_| output.cubin.is_none());
    let assembled = ptxas.map(|ptxas| ptxas.assemble(&output.text, options.target)).transpose();
    Ok(Compiled::new(output, assembled.map_err(|error| error.in_file(&source.name()))?))
}

fn report_all(done: &Py<PyAny>, receiver: Receiver<Finished>) -> PyResult<()> {
    const BETWEEN_SIGNAL_CHECKS: Duration = Duration::from_millis(50);
    loop {
        match receiver.recv_timeout(BETWEEN_SIGNAL_CHECKS) {
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
            received => report(done, received.ok())?,
        }
    }
}

fn report(done: &Py<PyAny>, finished: Option<Finished>) -> PyResult<()> {
    Python::attach(|py| {
        py.check_signals()?;
        let Some(Finished { index, result }) = finished else { return Ok(()) };
        match result {
            Ok(compiled) => done.call1(py, (index, compiled))?,
            Err(error) => done.call1(py, (index, raise(py, &error).into_value(py)))?,
        };
        Ok(())
    })
}
