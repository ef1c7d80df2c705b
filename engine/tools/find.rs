//! Finding what Heddle can use but does not bring, in CUDA toolkits and in pip and conda environments.

use std::env::consts::EXE_SUFFIX;
use std::path::{Path, PathBuf};

use crate::{Error, ErrorKind, Result};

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
        self.facts().0
    }

    /// The environment variable that names it, and ends the search.
    pub fn variable(self) -> &'static str {
        self.facts().1
    }

    fn facts(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Libdevice => (
                "libdevice",
                "HEDDLE_LIBDEVICE",
                "`pip install nvidia-nvvm`, conda's `cuda-nvvm-tools` or the CUDA toolkit",
            ),
            Self::Ptxas => (
                "ptxas",
                "HEDDLE_PTXAS",
                "`pip install nvidia-cuda-nvcc`, conda's `cuda-nvcc-tools` or the CUDA toolkit",
            ),
            Self::Clang => ("clang", "HEDDLE_CLANG", "`apt install clang`, `dnf install clang` or conda's `clangxx`"),
            Self::CudaHeaders => (
                "cuda_runtime.h",
                "HEDDLE_CUDA_HEADERS",
                "`pip install nvidia-cuda-runtime nvidia-cuda-crt nvidia-cuda-cccl` or the CUDA toolkit",
            ),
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
        let named = ["CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "VIRTUAL_ENV", "CONDA_PREFIX"];
        let mut named = named.into_iter().filter_map(variable).chain(prefixes.iter().cloned());
        let path = std::env::var_os("PATH").unwrap_or_default();
        let bins = || std::env::split_paths(&path);
        let found = named.find_map(|root| self.under(&root));
        let found = found.or_else(|| bins().find_map(|bin| self.program_in(&bin))).or_else(|| {
            let tools = bins().flat_map(|bin| ["nvcc", "python3"].map(|tool| bin.join(format!("{tool}{EXE_SUFFIX}"))));
            let tools = std::env::current_exe().into_iter().chain(tools.filter(|tool| tool.is_file()));
            let users = variable("HOME").map(|home| home.join(".local"));
            let usual = ["/usr/local/cuda", "/opt/cuda", "/usr/lib/cuda", "/usr/local", "/usr"].map(PathBuf::from);
            tools.flat_map(|tool| prefixes_of(&tool)).chain(users).chain(usual).find_map(|root| self.under(&root))
        });
        found.ok_or_else(|| Error::new(ErrorKind::Tool, format!("{} was not found. {}", self.name(), self.advice())))
    }

    /// How to install it, as a sentence without its full stop.
    pub fn advice(self) -> String {
        let (_, variable, packages) = self.facts();
        format!("Install it with {packages}, or name it with {variable}")
    }

    /// Where `root` is a CUDA toolkit, or the prefix of a Python or conda environment.
    fn under(self, root: &Path) -> Option<PathBuf> {
        self.in_toolkit(root).or_else(|| self.in_toolkit(&root.join("Library"))).or_else(|| {
            let pythons = entries_in(&root.join("lib"), "python").into_iter().chain([root.join("Lib")]);
            let packages = pythons.flat_map(|python| ["site-packages", "dist-packages"].map(|it| python.join(it)));
            let mut toolkits = packages.flat_map(|packages| entries_in(&packages.join("nvidia"), "cu"));
            toolkits.find_map(|toolkit| self.in_toolkit(&toolkit))
        })
    }

    fn in_toolkit(self, toolkit: &Path) -> Option<PathBuf> {
        match self {
            Self::Libdevice => Some(toolkit.join("nvvm/libdevice/libdevice.10.bc")).filter(|path| path.is_file()),
            Self::Ptxas | Self::Clang => self.program_in(&toolkit.join("bin")),
            Self::CudaHeaders => {
                let has = |header: &&str| toolkit.join("include").join(header).is_file();
                ["cuda_runtime.h", "crt/host_config.h"].iter().all(has).then(|| toolkit.to_owned())
            }
        }
    }

    /// Distributions install clang as `clang-19` and so on; of those, the newest is taken.
    fn program_in(self, bin: &Path) -> Option<PathBuf> {
        let plain = Some(bin.join(format!("{}{EXE_SUFFIX}", self.name())));
        let number = |path: &PathBuf| path.file_name()?.to_str()?.strip_prefix("clang-")?.parse::<u32>().ok();
        let newest = || entries_in(bin, "clang-").into_iter().filter(|it| number(it).is_some()).max_by_key(number);
        match self {
            Self::Ptxas => plain.filter(|path| path.is_file()),
            Self::Clang => plain.filter(|path| path.is_file()).or_else(newest),
            Self::Libdevice | Self::CudaHeaders => None,
        }
    }
}

fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// Where a program may be installed: above its `bin`, there once links are followed, or among pyenv's versions.
fn prefixes_of(program: &Path) -> Vec<PathBuf> {
    let places = [program.to_owned()].into_iter().chain(program.canonicalize());
    let mut prefixes: Vec<_> = places.filter_map(|program| Some(program.parent()?.parent()?.to_owned())).collect();
    prefixes.extend(prefixes.first().map(|prefix| entries_in(&prefix.join("versions"), "")).unwrap_or_default());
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
