//! What comes before and after Heddle for a file: clang for a `.cu` input, and ptxas for `--emit cubin`.

use std::borrow::Cow;
use std::path::Path;

use heddle::tools::{Clang, Ptxas};
use heddle::{Input, Options, Output, Result, Target};

use crate::arguments::{Compile, Form};
use crate::depfile::Depfile;
use crate::{files, report};

pub struct Stages {
    clang: Option<Clang>,
    ptxas: Option<Ptxas>,
    pub depfile: Depfile,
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
        Ok(Self {
            clang: inputs.any(is_source).then(clang).transpose()?,
            ptxas: (arguments.emit == Form::Cubin).then(ptxas).transpose()?,
            depfile: Depfile::new(arguments),
        })
    }

    pub fn open(&self, path: &Path, options: &Options) -> Result<Input> {
        let Some(clang) = self.clang.as_ref().filter(|_| is_source(path)) else { return files::read(path) };
        let translated = clang.translate(path, options)?;
        report::say(&translated.log);
        self.depfile.add_headers(path, translated.dependencies);
        Ok(translated.input)
    }

    /// The bytes to write for a module that came from the input `name`.
    pub fn finish<'o>(&self, output: &'o Output, target: Target, name: &Path) -> Result<Cow<'o, [u8]>> {
        let Some(ptxas) = &self.ptxas else { return Ok(output.text.as_bytes().into()) };
        let assembled = ptxas.assemble(&output.text, target).map_err(|error| error.in_file(&name.to_string_lossy()))?;
        report::say(&assembled.log);
        Ok(assembled.cubin.into())
    }
}
