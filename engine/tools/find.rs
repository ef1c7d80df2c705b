//! Finding what Heddle can use but does not bring, in CUDA toolkits and in pip and conda environments.

use std::env::consts::EXE_SUFFIX;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::variable;
use crate::{Error, ErrorKind, Result};

const PREFIX_VARIABLES: [&str; 5] = ["CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "VIRTUAL_ENV", "CONDA_PREFIX"];
const USUAL_PREFIXES: [&str; 5] = ["/usr/local/cuda", "/opt/cuda", "/usr/lib/cuda", "/usr/local", "/usr"];

/// Something that is installed apart from Heddle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Tool {
    /// NVIDIA's library of mathematical functions, `libdevice.10.bc`.
    Libdevice,
    /// NVIDIA's assembler.
    Ptxas,
    /// The C++ front end.
    Clang,
    /// A CUDA toolkit with the headers that CUDA C++ expects, `include/cuda_runtime.h` among them.
    CudaHeaders,
}

impl Tool {
    /// What messages call it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Libdevice => "libdevice",
            Self::Ptxas => "ptxas",
            Self::Clang => "clang",
            Self::CudaHeaders => "cuda_runtime.h",
        }
    }

    /// The environment variable that names it, and ends the search.
    pub fn variable(self) -> &'static str {
        match self {
            Self::Libdevice => "HEDDLE_LIBDEVICE",
            Self::Ptxas => "HEDDLE_PTXAS",
            Self::Clang => "HEDDLE_CLANG",
            Self::CudaHeaders => "HEDDLE_CUDA_HEADERS",
        }
    }

    fn packages(self) -> &'static str {
        match self {
            Self::Libdevice => "`pip install nvidia-nvvm`, conda's `cuda-nvvm-tools` or the CUDA toolkit",
            Self::Ptxas => "`pip install nvidia-cuda-nvcc`, conda's `cuda-nvcc-tools` or the CUDA toolkit",
            Self::Clang => "`apt install clang-22`, `dnf install clang` or conda's `clangxx`",
            Self::CudaHeaders => {
                "`pip install nvidia-cuda-runtime nvidia-cuda-crt nvidia-cuda-cccl` or the CUDA toolkit"
            }
        }
    }

    /// Looks for it. The error says how to install it.
    ///
    /// Its [variable](Self::variable) comes first. Then come the installs under `CUDA_HOME`, `CUDA_PATH`, `CUDA_ROOT`,
    /// `VIRTUAL_ENV` and `CONDA_PREFIX`; for a program, the `PATH`; the install that this process runs from; those
    /// beside each `nvcc` or `python3` on the `PATH`; and the usual places for the toolkit and for pip's packages.
    pub fn find(self) -> Result<PathBuf> {
        self.find_with(&[])
    }

    /// As [`find`](Self::find), and looks under `prefixes`, such as Python's `sys.prefix`, before the `PATH`.
    pub fn find_with(self, prefixes: &[PathBuf]) -> Result<PathBuf> {
        if let Some(path) = variable(self.variable()) {
            return Ok(path);
        }
        let mut named_prefixes = PREFIX_VARIABLES.into_iter().filter_map(variable).chain(prefixes.iter().cloned());
        let search_path = std::env::var_os("PATH").unwrap_or_default();
        named_prefixes
            .find_map(|prefix| self.under(&prefix))
            .or_else(|| std::env::split_paths(&search_path).find_map(|bin| self.program_in(&bin)))
            .or_else(|| likely_prefixes(&search_path).find_map(|prefix| self.under(&prefix)))
            .ok_or_else(|| Error::new(ErrorKind::Tool, format!("{} was not found. {}", self.name(), self.advice())))
    }

    /// How to install it, as a sentence without its full stop.
    pub fn advice(self) -> String {
        format!("Install it with {}, or name it with {}", self.packages(), self.variable())
    }

    /// Where `root` is a CUDA toolkit, or the prefix of a Python or conda environment.
    fn under(self, root: &Path) -> Option<PathBuf> {
        // On Windows, conda keeps its toolkit in `Library`.
        if let Some(path) = self.in_toolkit(root).or_else(|| self.in_toolkit(&root.join("Library"))) {
            return Some(path);
        }
        let mut pythons = entries_in(&root.join("lib"), "python");
        pythons.push(root.join("Lib"));
        for python in pythons {
            for packages in ["site-packages", "dist-packages"] {
                let toolkits = entries_in(&python.join(packages).join("nvidia"), "cu");
                if let Some(path) = toolkits.iter().find_map(|toolkit| self.in_toolkit(toolkit)) {
                    return Some(path);
                }
            }
        }
        None
    }

    fn in_toolkit(self, toolkit: &Path) -> Option<PathBuf> {
        match self {
            Self::Libdevice => Some(toolkit.join("nvvm/libdevice/libdevice.10.bc")).filter(|path| path.is_file()),
            Self::Ptxas | Self::Clang => self.program_in(&toolkit.join("bin")),
            Self::CudaHeaders => {
                // conda keeps them only in the second place.
                let per_target = toolkit.join(format!("targets/{}-linux", std::env::consts::ARCH));
                let has = |root: &Path, header: &str| root.join("include").join(header).is_file();
                let has_all = |root: &PathBuf| has(root, "cuda_runtime.h") && has(root, "crt/host_config.h");
                [toolkit.to_owned(), per_target].into_iter().find(has_all)
            }
        }
    }

    fn program_in(self, bin: &Path) -> Option<PathBuf> {
        let program = bin.join(format!("{}{EXE_SUFFIX}", self.name()));
        match self {
            Self::Ptxas if program.is_file() => Some(program),
            Self::Clang => newest_clang(bin, program),
            _ => None,
        }
    }
}

/// Distributions install clang as `clang-19` and so on, and make `clang` a link to one that may be old.
fn newest_clang(bin: &Path, plain: PathBuf) -> Option<PathBuf> {
    let version = |path: &PathBuf| path.file_name()?.to_str()?.strip_prefix("clang-")?.parse::<u32>().ok();
    let numbered: Vec<_> = entries_in(bin, "clang-").into_iter().filter(|path| version(path).is_some()).collect();
    let is_link = || numbered.iter().any(|path| path.canonicalize().ok() == plain.canonicalize().ok());
    if plain.is_file() && !is_link() {
        return Some(plain);
    }
    numbered.into_iter().max_by_key(version)
}

/// The installs of this process and of each `nvcc` or `python3` on the `PATH`, and then the usual places.
fn likely_prefixes(search_path: &OsStr) -> impl Iterator<Item = PathBuf> {
    let neighbours = std::env::split_paths(search_path)
        .flat_map(|bin| ["nvcc", "python3"].map(|program| bin.join(format!("{program}{EXE_SUFFIX}"))))
        .filter(|program| program.is_file());
    let programs = std::env::current_exe().into_iter().chain(neighbours);
    let user_prefix = variable("HOME").map(|home| home.join(".local"));
    programs.flat_map(|program| prefixes_of(&program)).chain(user_prefix).chain(USUAL_PREFIXES.map(PathBuf::from))
}

/// Where a program may be installed: above its `bin`, there once links are followed, or among pyenv's versions.
fn prefixes_of(program: &Path) -> Vec<PathBuf> {
    let places = [program.to_owned()].into_iter().chain(program.canonicalize());
    let mut prefixes: Vec<_> = places.filter_map(|program| Some(program.parent()?.parent()?.to_owned())).collect();
    if let Some(prefix) = prefixes.first() {
        prefixes.extend(entries_in(&prefix.join("versions"), ""));
    }
    prefixes
}

/// Sorted, so that the choice does not depend on the file system.
fn entries_in(parent: &Path, prefix: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(parent).into_iter().flatten().flatten();
    let matching = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix));
    let mut paths: Vec<_> = matching.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}
