//! Compiling, with the GIL released.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::time::Duration;

use heddle::tools::Ptxas;
use heddle::{Cancel, LibraryId, Options, Output, Result};
use pyo3::prelude::*;

use crate::outcome::{Compiled, raise};
use crate::request::{Request, Source};

#[pyclass(frozen)]
pub struct Engine(Arc<heddle::Engine>, NonZeroUsize);

#[pyclass(frozen)]
pub struct Library {
    pub id: LibraryId,
    engine: Arc<heddle::Engine>,
}

impl Drop for Library {
    fn drop(&mut self) {
        self.engine.remove_library(self.id);
    }
}

#[pymethods]
impl Engine {
    #[new]
    fn new(threads: NonZeroUsize) -> Self {
        Self(Arc::new(heddle::Engine::with_threads(threads)), threads)
    }

    fn library(&self, source: Source) -> Library {
        let id = match source {
            Source::File(path) => self.0.add_libdevice(Some(path)),
            Source::Memory(name, bytes) => self.0.add_library(heddle::Input::new(name, bytes.to_vec())),
        };
        Library { id, engine: self.0.clone() }
    }

    fn compile(&self, py: Python<'_>, sources: Vec<Source>, request: Request) -> PyResult<Compiled> {
        let compile = || {
            let (options, clang) = (request.options()?, request.clang());
            let inputs = sources.iter().map(|it| it.open(clang.as_ref(), &options)).collect::<Result<Vec<_>>>()?;
            finish(self.0.compile(&inputs, &options)?, request.ptxas(&options).as_ref(), &options, &sources[0])
        };
        py.detach(compile).map_err(|error| raise(py, &error))
    }

    /// Calls `done` on this thread, with each source's index and its result or error. An exception from it, or
    /// from a signal, cancels the rest.
    fn compile_each(&self, sources: Vec<Source>, request: Request, done: Bound<'_, PyAny>) -> PyResult<()> {
        let (py, cancel, done) = (done.py(), Cancel::new(), done.unbind());
        let options = Options { cancel: Some(cancel.clone()), ..request.options().map_err(|it| raise(py, &it))? };
        let (mut jobs, clang, ptxas) =
            (sources.iter().zip(0..).collect::<Vec<_>>(), request.clang(), request.ptxas(&options));
        jobs.sort_by_cached_key(|(source, _)| std::cmp::Reverse(source.size()));
        let compile_all = |deliver: &(dyn Fn(Finished) + Sync)| {
            let open = |(source, _): &(&Source, _)| source.open(clang.as_ref(), &options);
            self.0.compile_each(&jobs, &options, open, |&(source, index), result| {
                deliver((index, result.and_then(|output| finish(output, ptxas.as_ref(), &options, source))));
            });
        };
        py.detach(|| {
            if self.1.get() == 1 {
                let failure = std::sync::OnceLock::new();
                compile_all(&|finished| {
                    if let Some(Err(error)) = failure.get().is_none().then(|| report(&done, Some(finished))) {
                        failure.get_or_init(|| error);
                        cancel.cancel();
                    }
                });
                return failure.into_inner().map_or(Ok(()), Err);
            }
            let (sender, receiver) = sync_channel(4 * self.1.get());
            std::thread::scope(|scope| {
                scope.spawn(move || compile_all(&|finished| _ = sender.send(finished)));
                report_all(&done, receiver).inspect_err(|_| cancel.cancel())
            })
        })
    }
}

type Finished = (usize, Result<Compiled>);

fn finish(output: Output, ptxas: Option<&Ptxas>, options: &Options, source: &Source) -> Result<Compiled> {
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
        match finished {
            Some((index, Ok(compiled))) => done.call1(py, (index, compiled)).map(drop),
            Some((index, Err(error))) => done.call1(py, (index, raise(py, &error).into_value(py))).map(drop),
            None => Ok(()),
        }
    })
}
