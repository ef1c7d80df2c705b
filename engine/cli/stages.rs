//! What comes before and after Heddle for a file: clang for a `.cu` input, ptxas for `--emit cubin`, and
//! the cache around Heddle and ptxas.

use std::borrow::Cow;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use heddle::tools::{Clang, Ptxas};
use heddle::{Engine, Input, Options, Output, Result, Target, Unit};
use rayon::ThreadPool;

use crate::arguments::{Compile, Form};
use crate::cache::Cache;
use crate::depfile::Depfile;
use crate::{files, report, units};

pub struct Stages {
    clang: Option<Clang>,
    ptxas: Option<Ptxas>,
    splits: bool,
    pub cache: Option<Cache>,
    pub depfile: Depfile,
    /// The engine's own, where there is other work for it.
    pub pool: Option<Arc<ThreadPool>>,
}

pub enum Finished<'o> {
    Whole(Cow<'o, [u8]>),
    /// With the contents of each unit's file.
    Split(&'o [Unit], Vec<Vec<u8>>),
}

/// CUDA C++ is told by its name, and is translated anew for each target.
pub fn is_source(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("cu"))
}

impl Stages {
    /// Finds the programs that are needed, before any work is done.
    pub fn new<'p>(arguments: &Compile, mut inputs: impl Iterator<Item = &'p Path>) -> Result<Self> {
        let clang = || -> Result<Clang> {
            let mut clang = arguments.clang.as_ref().map_or_else(Clang::find, |path| Ok(Clang::new(path)))?;
            clang.arguments = arguments.clang_arguments();
            Ok(clang)
        };
        let ptxas = || -> Result<Ptxas> {
            let mut ptxas = arguments.ptxas.as_ref().map_or_else(Ptxas::find, |path| Ok(Ptxas::new(path)))?;
            ptxas.arguments.clone_from(&arguments.ptxas_arg);
            Ok(ptxas)
        };
        let ptxas = (arguments.emit == Form::Cubin).then(ptxas).transpose()?;
        Ok(Self {
            clang: inputs.any(is_source).then(clang).transpose()?,
            cache: arguments.cache.as_ref().map(|it| Cache::open(it, arguments, ptxas.as_ref())).transpose()?,
            ptxas,
            splits: arguments.split_kernels,
            pool: None,
            depfile: Depfile::new(arguments),
        })
    }

    /// The hits and misses of the cache, if there is one.
    pub fn summary(&self) -> String {
        self.cache.as_ref().map(Cache::summary).unwrap_or_default()
    }

    pub fn open(&self, path: &Path, options: &Options) -> Result<Input> {
        let Some(clang) = self.clang.as_ref().filter(|_| is_source(path)) else { return files::read(path) };
        let translated = clang.translate(path, options)?;
        report::say(&translated.log);
        self.depfile.add_headers(path, translated.dependencies);
        Ok(translated.input)
    }

    pub fn compile(&self, engine: &Engine, inputs: &[Input], options: &Options) -> Result<Output> {
        let compile = || engine.compile(inputs, options);
        self.cache.as_ref().map_or_else(compile, |cache| cache.module(inputs, options, compile))
    }

    /// What to write for a module that came from the input `name`.
    pub fn finish<'o>(&self, output: &'o Output, target: Target, name: &Path) -> Result<Finished<'o>> {
        if !self.splits {
            return self.assemble(&output.text, target, name).map(Finished::Whole);
        }
        let results: Vec<_> = output.units.iter().map(|_| OnceLock::new()).collect();
        let mut order: Vec<_> = output.units.iter().zip(&results).collect();
        order.sort_by_key(|(unit, _)| std::cmp::Reverse(unit.text.len()));
        self.for_each(&order, |(unit, result)| {
            _ = result.set(self.assemble(&unit.text, target, name).map(Cow::into_owned))
        });
        let contents = results.into_iter().filter_map(OnceLock::into_inner).collect::<Result<_>>()?;
        Ok(Finished::Split(&output.units, contents))
    }

    pub fn write(&self, finished: &Finished, path: &Path, target: Target) -> Result<()> {
        match finished {
            Finished::Whole(contents) => files::write(path, contents),
            Finished::Split(all, contents) => {
                units::write(path, target, all, contents, if self.ptxas.is_some() { "cubin" } else { "ptx" })
            }
        }
    }

    fn assemble<'t>(&self, ptx: &'t str, target: Target, name: &Path) -> Result<Cow<'t, [u8]>> {
        let Some(ptxas) = &self.ptxas else { return Ok(ptx.as_bytes().into()) };
        let assemble = || ptxas.assemble(ptx, target).map(|assembled| (assembled.cubin, assembled.log));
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
