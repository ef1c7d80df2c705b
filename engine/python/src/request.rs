//! What Python asks for, as Heddle's inputs and options.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use heddle::tools::{Cache, Clang, Ptxas};
use heddle::{Contraction, Emit, Error, ErrorKind, Input, Level, Options, Result};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::library::Library;

#[derive(FromPyObject)]
pub enum Source {
    Memory(String, PyBackedBytes),
    File(PathBuf),
}

impl Source {
    pub fn name(&self) -> String {
        match self {
            Self::Memory(name, _) => name.clone(),
            Self::File(path) => path.display().to_string(),
        }
    }

    pub fn size(&self) -> u64 {
        match self {
            Self::Memory(_, bytes) => bytes.len() as u64,
            Self::File(path) => path.metadata().map_or(0, |file| file.len()),
        }
    }

    /// Only its name tells CUDA C++ from IR.
    pub fn is_cuda(&self) -> bool {
        Path::new(&self.name()).extension().is_some_and(|extension| extension.eq_ignore_ascii_case("cu"))
    }

    pub fn open(&self, clang: Option<&Clang>, options: &Options) -> Result<Input> {
        let unreadable = |error| Error::new(ErrorKind::Io, format!("cannot read it: {error}")).in_file(&self.name());
        match (self, clang.filter(|_| self.is_cuda())) {
            (Self::Memory(name, bytes), Some(clang)) => {
                Ok(clang.translate_text(name, &String::from_utf8_lossy(bytes), options)?.input)
            }
            (Self::Memory(name, bytes), None) => Ok(Input::new(name, bytes.to_vec())),
            (Self::File(path), Some(clang)) => Ok(clang.translate(path, options)?.input),
            (Self::File(path), None) => Ok(Input::new(self.name(), std::fs::read(path).map_err(unreadable)?)),
        }
    }
}

/// `heddle.Options`, with every key present and the tools that it needs found.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Request {
    arch: String,
    opt: String,
    emit: String,
    assembler: String,
    fp_contract: String,
    ftz: bool,
    prec_div: bool,
    prec_sqrt: bool,
    line_info: bool,
    ptx_version: Option<u16>,
    max_regs: Option<u32>,
    launches: Vec<String>,
    keep: Vec<String>,
    keep_device_functions: bool,
    libraries: Vec<Py<Library>>,
    disable: Vec<String>,
    set: Vec<(String, String)>,
    verify_each: bool,
    remarks: bool,
    stats: bool,
    clang: Option<(PathBuf, Option<PathBuf>)>,
    clang_args: Vec<OsString>,
    ptxas: Option<PathBuf>,
    ptxas_args: Vec<OsString>,
}

fn wrong(message: String) -> Error {
    Error::new(ErrorKind::Options, message)
}

pub fn one_of<T: Copy>(what: &str, word: &str, choices: &[(&str, T)]) -> Result<T> {
    if let Some(&(_, choice)) = choices.iter().find(|(name, _)| *name == word) {
        return Ok(choice);
    }
    let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
    Err(wrong(format!("{what} is one of {}, and not {word}", names.join(", "))))
}

impl Request {
    pub fn options(&self, sources: &[Source]) -> Result<Options> {
        let levels = [("0", Level::O0), ("1", Level::O1), ("2", Level::O2), ("3", Level::O3), ("s", Level::Os)];
        let contractions = [("off", Contraction::Off), ("on", Contraction::On), ("fast", Contraction::Fast)];
        let options = Options {
            target: self.arch.parse().map_err(wrong)?,
            level: one_of("opt", &self.opt, &levels)?,
            emit: one_of("emit", &self.emit, &[("ptx", Emit::Ptx), ("cubin", Emit::Ptx), ("llvm", Emit::Llvm)])?,
            assembler: self.assembler.parse().map_err(wrong)?,
            contraction: one_of("fp_contract", &self.fp_contract, &contractions)?,
            ftz: self.ftz,
            precise_division: self.prec_div,
            precise_sqrt: self.prec_sqrt,
            line_info: self.line_info,
            ptx_version: self.ptx_version,
            max_regs: self.max_regs,
            launches: self.launches.iter().map(|launch| launch.parse().map_err(wrong)).collect::<Result<_>>()?,
            keep: self.keep.clone(),
            whole_program: !self.keep_device_functions && sources.iter().all(Source::is_cuda),
            libraries: self.libraries.iter().map(|library| library.get().id).collect(),
            disable: self.disable.clone(),
            set: self.set.clone(),
            verify_each: self.verify_each,
            remarks: self.remarks,
            stats: self.stats,
            ..Options::default()
        };
        options.check().map(|()| options)
    }

    pub fn clang(&self) -> Result<Option<Clang>> {
        let Some((program, headers)) = self.clang.clone() else { return Ok(None) };
        let mut clang = Clang::new(program);
        clang.headers = headers;
        clang.arguments = self.clang_args.clone();
        clang.cache = Cache::of_user()?;
        Ok(Some(clang))
    }

    pub fn ptxas(&self, options: &Options) -> Option<Ptxas> {
        let mut ptxas = Ptxas::new(self.ptxas.as_ref()?);
        ptxas.arguments.clone_from(&self.ptxas_args);
        ptxas.contraction = options.contraction;
        Some(ptxas)
    }
}
