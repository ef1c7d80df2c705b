//! What to compile and where to write it, independent of the command line that asked for it.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use heddle::{Options, Result, Target};

use crate::kinds::FileKind;
use crate::report::ReportFormat;
use crate::usage;

pub struct Request {
    pub inputs: Vec<PathBuf>,
    pub output: Option<PathBuf>,
    /// With it, the inputs are a batch, and are not linked.
    pub out_dir: Option<PathBuf>,
    /// At least one.
    pub targets: Vec<Target>,
    /// For the first target, and without libdevice.
    pub options: Options,
    pub format: OutputFormat,
    /// Without it, an installed one is looked for.
    pub libdevice: Option<PathBuf>,
    pub clang: ToolRequest,
    pub ptxas: ToolRequest,
    pub keeps_device_functions: bool,
    pub cache: Option<PathBuf>,
    pub cache_bytes: u64,
    pub depfile: Option<PathBuf>,
    pub html: Option<PathBuf>,
    pub threads: Option<NonZeroUsize>,
    pub quiet: bool,
    pub time_passes: Option<ReportFormat>,
    pub remarks: Option<ReportFormat>,
}

/// How to run clang or ptxas.
pub struct ToolRequest {
    /// Without it, an installed one is looked for.
    pub program: Option<PathBuf>,
    pub arguments: Vec<OsString>,
    /// The first flag that was given for it, to name in the error if the tool does not run.
    pub first_flag: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum OutputFormat {
    Ptx,
    Cubin,
    Sass,
    Llvm,
}

impl OutputFormat {
    pub fn extension(self) -> &'static str {
        match self {
            Self::Ptx => "ptx",
            Self::Cubin => "cubin",
            Self::Sass => "sass",
            Self::Llvm => "ll",
        }
    }
}

impl Request {
    pub fn output_kind(&self) -> FileKind {
        match self.format {
            _ if self.options.split_kernels => FileKind::Manifest,
            OutputFormat::Ptx => FileKind::Ptx,
            OutputFormat::Cubin => FileKind::Cubin,
            OutputFormat::Sass => FileKind::Sass,
            OutputFormat::Llvm => FileKind::Llvm,
        }
    }

    pub fn extension(&self) -> &'static str {
        if self.options.split_kernels { "json" } else { self.format.extension() }
    }

    /// Where the output for `target` goes: to `path`, with the target ahead of the extension if there are several.
    pub fn path_for(&self, path: &Path, target: Target) -> PathBuf {
        if self.targets.len() == 1 {
            return path.to_owned();
        }
        let extension = path.extension().unwrap_or(self.extension().as_ref());
        path.with_extension(target.to_string()).with_added_extension(extension)
    }

    /// The libdevice that a compilation would read.
    pub fn find_libdevice(&self) -> Option<PathBuf> {
        self.libdevice.clone().or_else(heddle::find_libdevice).filter(|path| path.is_file())
    }

    pub fn check_libdevice(&self) -> Result<()> {
        match &self.libdevice {
            Some(path) if !path.is_file() => Err(usage(format!("--libdevice {} is not a file", path.display()))),
            _ => Ok(()),
        }
    }
}

/// Refuses a flag that would have no effect, if there is one.
pub fn refuse_flag(flag: Option<&str>, reason: &str) -> Result<()> {
    match flag {
        Some(flag) => Err(usage(format!("{flag} has no effect {reason}"))),
        None => Ok(()),
    }
}
