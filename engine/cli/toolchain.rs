//! What comes before and after Heddle for a file: clang for a `.cu` input, ptxas for `--emit cubin`, and
//! the cache around Heddle and ptxas.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use heddle::run::Module;
use heddle::tools::{Clang, Ptxas};
use heddle::{Assembler, Engine, Error, ErrorKind, Input, LibraryId, Options, Output, Result, Target, Unit};
use rayon::ThreadPool;

use crate::cache::{Cache, Cubin};
use crate::outputs::Outputs;
use crate::request::{OutputFormat, Request, refuse_flag};
use crate::units::Units;
use crate::{files, interrupts, report};

pub struct Toolchain {
    clang: Option<Clang>,
    /// Where a cubin may need it. Under `--assembler auto`, its absence is an error only once one does.
    ptxas: Option<Result<Ptxas>>,
    format: OutputFormat,
    libdevice: Option<LibraryId>,
    splits_kernels: bool,
    pub cache: Option<Cache>,
    pub outputs: Outputs,
    /// The engine's own, where there is other work for it.
    pool: Option<Arc<ThreadPool>>,
}

/// A module that is ready to be written.
pub struct Finished<'o> {
    path: PathBuf,
    contents: Contents<'o>,
}

enum Contents<'o> {
    Whole(Cow<'o, [u8]>),
    /// With the contents of each unit's file.
    Split(Units<'o>, Vec<Vec<u8>>),
}

/// CUDA C++ is told by its name, and is translated anew for each target.
pub fn is_cuda_source(path: &Path) -> bool {
    files::has_extension(path, "cu")
}

fn find_clang(request: &Request) -> Result<Clang> {
    let mut clang = match &request.clang.program {
        Some(program) => Clang::new(program),
        None => Clang::find()?,
    };
    clang.arguments.clone_from(&request.clang.arguments);
    clang.cache = heddle::tools::Cache::of_user()?;
    clang.cancel = Some(interrupts::cancel());
    Ok(clang)
}

fn find_ptxas(request: &Request) -> Result<Ptxas> {
    let mut ptxas = match &request.ptxas.program {
        Some(program) => Ptxas::new(program),
        None => Ptxas::find()?,
    };
    ptxas.arguments.clone_from(&request.ptxas.arguments);
    ptxas.contraction = request.options.contraction;
    ptxas.cancel = Some(interrupts::cancel());
    Ok(ptxas)
}

impl Toolchain {
    /// Finds the programs that are needed, before any work is done.
    pub fn new(
        request: &Request,
        inputs: &[&Path],
        engine: &Engine,
        pool: Option<Arc<ThreadPool>>,
        outputs: Outputs,
    ) -> Result<Self> {
        let needs_clang = inputs.iter().any(|input| is_cuda_source(input));
        let assembler = request.options.assembler;
        let needs_ptxas = request.format == OutputFormat::Cubin && assembler != Assembler::Heddle;
        if !needs_clang {
            refuse_flag(request.clang.first_flag.as_deref(), "without a .cu input")?;
        }
        if !needs_ptxas {
            refuse_flag(
                request.ptxas.first_flag.as_deref(),
                if assembler == Assembler::Heddle { "with --assembler heddle" } else { "without --emit cubin" },
            )?;
        }
        let clang = if needs_clang { Some(find_clang(request)?) } else { None };
        let ptxas = match needs_ptxas.then(|| find_ptxas(request)) {
            Some(Err(error)) if assembler == Assembler::Ptxas => return Err(error),
            ptxas => ptxas,
        };
        let found_ptxas = ptxas.iter().flatten().next();
        if let Some(clang) = &clang {
            outputs.claims.add_input(&clang.program)?;
        }
        if let Some(ptxas) = found_ptxas {
            outputs.claims.add_input(&ptxas.program)?;
        }

        let mut cache = None;
        let libdevice = match &request.cache {
            None => Some(engine.add_libdevice(request.libdevice.clone())),
            // The engine gets the very bytes that the cache's keys are made of.
            Some(folder) => {
                let input = request.find_libdevice().map(|path| files::read(&path)).transpose()?;
                cache = Some(Cache::open(folder, request.cache_bytes, input.as_ref(), found_ptxas)?);
                input.map(|input| engine.add_library(input))
            }
        };
        Ok(Self {
            clang,
            ptxas,
            format: request.format,
            libdevice,
            splits_kernels: request.options.split_kernels,
            cache,
            outputs,
            pool,
        })
    }

    /// The request's options for a module that is linked of `inputs`, with libdevice.
    pub fn options(&self, request: &Request, inputs: &[&Path]) -> Options {
        let whole_program = !request.keeps_device_functions && inputs.iter().all(|input| is_cuda_source(input));
        Options { whole_program, libraries: Vec::from_iter(self.libdevice), ..request.options.clone() }
    }

    /// The hits and misses of the cache, if there is one.
    pub fn summary(&self) -> String {
        self.cache.as_ref().map(Cache::summary).unwrap_or_default()
    }

    pub fn open(&self, path: &Path, options: &Options) -> Result<Input> {
        let Some(clang) = self.clang.as_ref().filter(|_| is_cuda_source(path)) else { return files::read(path) };
        let translated = interrupts::defer_during(|| clang.translate(path, options))?;
        report::say(&translated.log);
        self.outputs.add_headers(path, translated.dependencies)?;
        Ok(translated.input)
    }

    pub fn compile(&self, engine: &Engine, inputs: &[Input], options: &Options) -> Result<Output> {
        let compile = || engine.compile(inputs, options);
        match &self.cache {
            Some(cache) => cache.module(inputs, options, compile),
            None => compile(),
        }
    }

    /// What to write to `path` for a module that came from the input `name`.
    pub fn finish<'o>(&self, output: &'o Output, target: Target, name: &Path, path: PathBuf) -> Result<Finished<'o>> {
        if !self.splits_kernels {
            return Ok(Finished {
                path,
                contents: Contents::Whole(self.assemble(&output.text, output.cubin.as_deref(), target, name)?),
            });
        }
        let extension = self.format.extension();
        let units = Units::claim(&self.outputs, &path, target, &output.units, extension)?;
        let contents = self.assemble_units(&output.units, target, name)?;
        Ok(Finished { path, contents: Contents::Split(units, contents) })
    }

    /// In parallel, and the largest first.
    fn assemble_units(&self, units: &[Unit], target: Target, name: &Path) -> Result<Vec<Vec<u8>>> {
        let results: Vec<_> = units.iter().map(|_| OnceLock::new()).collect();
        let mut order: Vec<_> = (0..units.len()).collect();
        order.sort_by_key(|&index| std::cmp::Reverse(units[index].text.len()));
        self.for_each(&order, |&index| {
            let Unit { text, cubin, .. } = &units[index];
            results[index].get_or_init(|| self.assemble(text, cubin.as_deref(), target, name).map(Cow::into_owned));
        });
        results.into_iter().filter_map(OnceLock::into_inner).collect()
    }

    pub fn write(&self, finished: &Finished, inputs: &[PathBuf]) -> Result<()> {
        match &finished.contents {
            Contents::Whole(contents) => self.outputs.write(&finished.path, contents)?,
            Contents::Split(units, contents) => units.write(&self.outputs, &finished.path, contents)?,
        }
        if let Some(depfile) = &self.outputs.depfile {
            depfile.add_output(&finished.path, inputs);
        }
        Ok(())
    }

    /// The contents of a module's file. `own` is the cubin that Heddle made of it, if it made one.
    fn assemble<'t>(&self, ptx: &'t str, own: Option<&'t [u8]>, target: Target, name: &Path) -> Result<Cow<'t, [u8]>> {
        let ptxas = match (own, &self.ptxas) {
            (Some(cubin), _) if self.format == OutputFormat::Sass => {
                let module = Module::load("the cubin", cubin)
                    .map_err(|failure| Error::new(ErrorKind::Internal, failure.message))?;
                return Ok(module.listing().into_bytes().into());
            }
            (Some(cubin), _) => return Ok(cubin.into()),
            (None, None) => return Ok(ptx.as_bytes().into()),
            (None, Some(ptxas)) => ptxas.as_ref().map_err(Clone::clone)?,
        };
        let assemble = || {
            let assembled = interrupts::defer_during(|| ptxas.assemble(ptx, target))?;
            Ok(Cubin { bytes: assembled.cubin, log: assembled.log })
        };
        let result = match &self.cache {
            Some(cache) => cache.cubin(ptx, target, assemble),
            None => assemble(),
        };
        let cubin = result.map_err(|error| error.in_file(&name.to_string_lossy()))?;
        report::say(&cubin.log);
        Ok(cubin.bytes.into())
    }

    /// Starts the items in order, on the threads of the pool.
    pub fn for_each<T: Sync>(&self, items: &[T], work: impl Fn(&T) + Sync) {
        let next = AtomicUsize::new(0);
        let take_items = || {
            while let Some(item) = items.get(next.fetch_add(1, Relaxed)) {
                work(item);
            }
        };
        let Some(pool) = &self.pool else { return take_items() };
        pool.scope(|scope| {
            for _ in 0..pool.current_num_threads() {
                scope.spawn(|_| take_items());
            }
        });
    }
}
