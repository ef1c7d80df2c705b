//! Running clang on CUDA C++, as nvcc would read it. For the device no LLVM pass runs: what comes back is the IR as
//! clang first writes it.
//!
//! `session` runs clang, with `flags` and the `prelude`. With a cache, `reuse` first looks for the result itself, and
//! then asks `precompile` for a header that covers the start of the file. What clang refuses goes to `retry`.

mod advice;
mod directives;
mod flags;
mod host_uses;
mod inputs;
mod ir_names;
mod managed;
mod marks;
mod precompile;
mod prefix;
mod prelude;
mod retry;
mod reuse;
mod search;
mod session;
mod setup;
mod stamp;
mod standard_headers;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::{Cache, Tool, scratch, scratch_failure, version};
use crate::{Cancel, ErrorKind, Input, Options, Result};
use prelude::Prelude;
use session::{Session, Source};

/// Clang, as a compiler of CUDA C++ in nvcc's dialect.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Clang {
    /// The program's path.
    pub program: PathBuf,
    /// A toolkit with NVIDIA's headers. Without one, a kernel has only the qualifiers, the indices, `printf`, and
    /// the mathematics and intrinsics that clang declares itself.
    pub headers: Option<PathBuf>,
    /// Passed after Heddle's own, such as `-Iinclude`, `-DSIZE=4` or `-std=c++20`.
    pub arguments: Vec<OsString>,
    /// Passed after those, for the device alone.
    pub device_arguments: Vec<OsString>,
    /// Passed after those, for the host alone.
    pub host_arguments: Vec<OsString>,
    /// Whether the device code will be linked with that of other files, as under nvcc's `-rdc=true`.
    pub relocatable: bool,
    /// Where to keep precompiled headers and results, such as in [`Cache::of_user`].
    pub cache: Option<Cache>,
    /// Ends the program once it is cancelled, as [`run_until`](super::run_until) does.
    pub cancel: Option<Cancel>,
}

/// One of the two ways in which a file of CUDA C++ is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// For the GPU, with `__CUDA_ARCH__`.
    Device,
    /// For the CPU.
    Host,
}

/// The device code that clang made of a source file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Translated {
    /// The IR, under the name of the source file. It is for the one target that was asked for.
    pub input: Input,
    /// Every file that was read, the source file included.
    pub dependencies: Vec<PathBuf>,
    /// Its warnings.
    pub log: String,
}

/// A file that clang made.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Compiled {
    /// Its contents.
    pub bytes: Vec<u8>,
    /// Every file that was read, the source file included.
    pub dependencies: Vec<PathBuf>,
    /// Its warnings.
    pub log: String,
}

impl Clang {
    /// The one at this path, with the headers that [`Tool::find`] finds, if any, and no cache.
    pub fn new(program: impl Into<PathBuf>) -> Self {
        Self {
            program: program.into(),
            headers: Tool::CudaHeaders.find().ok(),
            arguments: Vec::new(),
            device_arguments: Vec::new(),
            host_arguments: Vec::new(),
            relocatable: false,
            cache: None,
            cancel: None,
        }
    }

    /// The one that [`Tool::find`] finds.
    pub fn find() -> Result<Self> {
        Tool::Clang.find().map(Self::new)
    }

    /// Asks it for its version.
    pub fn version(&self) -> Result<String> {
        version(&self.program, "version", &self.cancel)
    }

    /// Translates the device code of `source` for the target, level and contraction of `options`.
    pub fn translate(&self, source: &Path, options: &Options) -> Result<Translated> {
        self.translate_source(Source::File(source), options)
    }

    /// As [`translate`](Self::translate), for text that stands for a file `name` in the current folder.
    pub fn translate_text(&self, name: &str, text: &str, options: &Options) -> Result<Translated> {
        self.translate_source(Source::Text { name, text: text.as_bytes() }, options)
    }

    /// Compiles the host code of `source` to an object file, which holds `fatbin` and registers it with the CUDA
    /// runtime. `options` are those for one of the targets in it.
    pub fn compile_host(&self, source: &Path, fatbin: &[u8], options: &Options) -> Result<Compiled> {
        self.compile(Source::File(source), Side::Host, fatbin, options)
    }

    /// Preprocesses `source`.
    pub fn preprocess(&self, source: &Path, side: Side, options: &Options) -> Result<Compiled> {
        let source = Source::File(source);
        self.in_session(source, side, options, |session, _| {
            let compiled = session.run(source, &["-E".into()], None)?;
            Ok(Compiled { bytes: session.prelude.anonymise(&compiled.bytes), ..compiled })
        })
    }

    /// The words that clang is given for a side, but for the input, the output and Heddle's own headers.
    pub fn flags(&self, side: Side, options: &Options) -> Vec<OsString> {
        flags::for_side(self, side, options)
    }

    fn translate_source(&self, source: Source, options: &Options) -> Result<Translated> {
        let Compiled { bytes, dependencies, log } = self.compile(source, Side::Device, &[], options)?;
        Ok(Translated { input: Input::translated(source.name(), bytes), dependencies, log })
    }

    fn compile(&self, source: Source, side: Side, fatbin: &[u8], options: &Options) -> Result<Compiled> {
        self.in_session(source, side, options, |session, cache| match cache {
            Some(cache) => reuse::compile(session, cache, source, fatbin),
            None => session.compile(source, fatbin, None).or_else(|error| retry::after(error, session, source, fatbin)),
        })
    }

    /// `work` is given the cache only if that can be written.
    fn in_session(
        &self,
        source: Source,
        side: Side,
        options: &Options,
        work: impl FnOnce(&Session, Option<&Cache>) -> Result<Compiled>,
    ) -> Result<Compiled> {
        let folder = scratch(&[])?;
        let install = |parent: &Path| Prelude::install(parent, self.headers.is_some());
        let (prelude, cache) = match self.cache.as_ref().map(|cache| (install(&cache.entries()), cache)) {
            Some((Ok(prelude), cache)) => (prelude, Some(cache)),
            _ => (install(folder.path()).map_err(scratch_failure)?, None),
        };
        work(&Session::new(self, side, options, &prelude, folder.path()), cache).map_err(|mut error| {
            if error.kind == ErrorKind::Tool {
                error.0.message += &advice::for_failure(&error.message, self.headers.is_some());
            }
            error.in_file(&source.name())
        })
    }
}
