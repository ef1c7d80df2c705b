//! What comes before and after Heddle for a file: clang for a `.cu` input, ptxas for `--emit cubin`, and
//! the cache around Heddle and ptxas.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use heddle::tools::{Clang, Ptxas};
use heddle::{Engine, Input, LibraryId, Options, Output, Result, Target};
use rayon::ThreadPool;

use crate::arguments::{Compile, FOR_CLANG, FOR_PTXAS, Form};
use crate::cache::Cache;
use crate::outputs::Outputs;
use crate::units::Units;
use crate::{files, interrupts, report};

pub struct Stages {
    clang: Option<Clang>,
    ptxas: Option<Ptxas>,
    libdevice: Option<LibraryId>,
    splits: bool,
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
pub fn is_source(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("cu"))
}

fn find_clang(arguments: &Compile) -> Result<Clang> {
    let mut clang = arguments.clang.as_ref().map_or_else(Clang::find, |path| Ok(Clang::new(path)))?;
    clang.arguments = arguments.clang_arguments();
    clang.cancel = Some(interrupts::cancel());
    Ok(clang)
}

fn find_ptxas(arguments: &Compile) -> Result<Ptxas> {
    let mut ptxas = arguments.ptxas.as_ref().map_or_else(Ptxas::find, |path| Ok(Ptxas::new(path)))?;
    ptxas.arguments.clone_from(&arguments.ptxas_arg);
    ptxas.contraction = arguments.fp_contract;
    ptxas.cancel = Some(interrupts::cancel());
    Ok(ptxas)
}

impl Stages {
    /// Finds the programs that are needed, before any work is done.
    pub fn new(
        arguments: &Compile,
        inputs: &[&Path],
        engine: &Engine,
        pool: Option<Arc<ThreadPool>>,
        outputs: Outputs,
    ) -> Result<Self> {
        let has_source = inputs.iter().any(|input| is_source(input));
        let assembles = arguments.form() == Form::Cubin;
        arguments.refuse_idle(|field| !has_source && FOR_CLANG.contains(&field), "without a .cu input")?;
        arguments.refuse_idle(|field| !assembles && FOR_PTXAS.contains(&field), "without --emit cubin")?;
        let clang = has_source.then(|| find_clang(arguments)).transpose()?;
        let ptxas = assembles.then(|| find_ptxas(arguments)).transpose()?;
        for program in clang.iter().map(|it| &it.program).chain(ptxas.iter().map(|it| &it.program)) {
            outputs.claims.add_input(program)?;
        }
        let (cache, libdevice) = match &arguments.cache {
            None => (None, Some(engine.add_libdevice(arguments.libdevice.clone()))),
            // The engine gets the very bytes that the cache's keys are made of.
            Some(folder) => {
                let libdevice = arguments.find_libdevice().map(|path| files::read(&path)).transpose()?;
                let cache = Cache::open(folder, arguments.cache_size, libdevice.as_ref(), ptxas.as_ref())?;
                (Some(cache), libdevice.map(|input| engine.add_library(input)))
            }
        };
        Ok(Self { clang, ptxas, libdevice, splits: arguments.split_kernels, cache, outputs, pool })
    }

    pub fn options(&self, arguments: &Compile) -> Options {
        Options { libraries: Vec::from_iter(self.libdevice), ..arguments.options() }
    }

    /// The hits and misses of the cache, if there is one.
    pub fn summary(&self) -> String {
        self.cache.as_ref().map(Cache::summary).unwrap_or_default()
    }

    pub fn open(&self, path: &Path, options: &Options) -> Result<Input> {
        let Some(clang) = self.clang.as_ref().filter(|_| is_source(path)) else { return files::read(path) };
        let translated = interrupts::put_off(|| clang.translate(path, options))?;
        report::say(&translated.log);
        self.outputs.add_headers(path, translated.dependencies)?;
        Ok(translated.input)
    }

    pub fn compile(&self, engine: &Engine, inputs: &[Input], options: &Options) -> Result<Output> {
        let compile = || engine.compile(inputs, options);
        self.cache.as_ref().map_or_else(compile, |cache| cache.module(inputs, options, compile))
    }

    /// What to write to `path` for a module that came from the input `name`.
    pub fn finish<'o>(&self, output: &'o Output, target: Target, name: &Path, path: PathBuf) -> Result<Finished<'o>> {
        if !self.splits {
            return Ok(Finished { path, contents: Contents::Whole(self.assemble(&output.text, target, name)?) });
        }
        let extension = if self.ptxas.is_some() { "cubin" } else { "ptx" };
        let units = Units::claim(&self.outputs, &path, target, &output.units, extension)?;
        let results: Vec<_> = output.units.iter().map(|_| OnceLock::new()).collect();
        let mut order: Vec<_> = output.units.iter().zip(&results).collect();
        order.sort_by_key(|(unit, _)| std::cmp::Reverse(unit.text.len()));
        self.for_each(&order, |(unit, result)| {
            _ = result.set(self.assemble(&unit.text, target, name).map(Cow::into_owned))
        });
        let contents = results.into_iter().filter_map(OnceLock::into_inner).collect::<Result<_>>()?;
        Ok(Finished { path, contents: Contents::Split(units, contents) })
    }

    pub fn write(&self, finished: &Finished, inputs: &[PathBuf]) -> Result<()> {
        match &finished.contents {
            Contents::Whole(contents) => self.outputs.write(&finished.path, contents)?,
            Contents::Split(units, contents) => units.write(&self.outputs, &finished.path, contents)?,
        }
        self.outputs.depfile.add_output(&finished.path, inputs);
        Ok(())
    }

    fn assemble<'t>(&self, ptx: &'t str, target: Target, name: &Path) -> Result<Cow<'t, [u8]>> {
        let Some(ptxas) = &self.ptxas else { return Ok(ptx.as_bytes().into()) };
        let assemble = || interrupts::put_off(|| ptxas.assemble(ptx, target)).map(|it| (it.cubin, it.log));
        let assembled = self.cache.as_ref().map_or_else(assemble, |cache| cache.cubin(ptx, target, assemble));
        let (cubin, log) = assembled.map_err(|error| error.in_file(&name.to_string_lossy()))?;
        report::say(&log);
        Ok(cubin.into())
    }

    /// Starts the items in order, on the threads of the pool.
    pub fn for_each<T: Sync>(&self, items: &[T], work: impl Fn(&T) + Sync) {
        let next = AtomicUsize::new(0);
        let take = || std::iter::from_fn(|| items.get(next.fetch_add(1, Relaxed))).for_each(&work);
        match &self.pool {
            Some(pool) => pool.scope(|scope| (0..pool.current_num_threads()).for_each(|_| scope.spawn(|_| take()))),
            None => take(),
        }
    }
}
