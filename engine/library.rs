//! Libraries such as libdevice: finding one, and indexing it when a program first needs it.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use heddle_components::prelude::{Error, ErrorKind, Result};
use heddle_targets::llvm::Module;

use crate::Input;

slotmap::new_key_type! {
    /// Names a library of the [`Engine`](crate::Engine) that gave it.
    pub struct LibraryId;
}

pub(crate) enum Origin {
    Memory(Input),
    File(PathBuf),
    /// Wherever `find_libdevice` says, or nowhere.
    Installed,
}

pub(crate) struct Library {
    origin: Origin,
    module: OnceLock<Result<Option<Arc<Module>>>>,
}

impl Library {
    pub fn new(origin: Origin) -> Self {
        Self { origin, module: OnceLock::new() }
    }

    /// Whether `module` has found it.
    pub fn is_open(&self) -> bool {
        matches!(self.module.get(), Some(Ok(Some(_))))
    }

    pub fn module(&self) -> Result<Option<Arc<Module>>> {
        let read = |path: &Path| {
            let name = path.display().to_string();
            match std::fs::read(path) {
                Ok(bytes) => Input::new(name, bytes).open(),
                Err(error) => Err(Error::new(ErrorKind::Io, format!("cannot read it: {error}")).in_file(&name)),
            }
        };
        let open = || match &self.origin {
            Origin::Memory(input) => input.open().map(Some),
            Origin::File(path) => read(path).map(Some),
            Origin::Installed => find_libdevice().as_deref().map(read).transpose(),
        };
        self.module.get_or_init(open).clone()
    }
}

/// Looks for NVIDIA's `libdevice.10.bc`.
///
/// `HEDDLE_LIBDEVICE` names the file itself. Otherwise it is looked for under `CUDA_HOME`, `CUDA_PATH`,
/// `CUDA_ROOT`, `VIRTUAL_ENV` and `CONDA_PREFIX`, beside each `nvcc` or `python3` on the `PATH`, and in the usual
/// places for the CUDA toolkit and for pip's packages.
pub fn find_libdevice() -> Option<PathBuf> {
    let variable = |name: &str| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    if let Some(path) = variable("HEDDLE_LIBDEVICE") {
        return Some(path);
    }
    let named = ["CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(variable);
    let path = std::env::var_os("PATH").unwrap_or_default();
    let tools = std::env::split_paths(&path).flat_map(|bin| ["nvcc", "nvcc.exe", "python3"].map(|tool| bin.join(tool)));
    let beside_tools = tools.filter(|tool| tool.is_file()).flat_map(|tool| prefixes_of(&tool));
    let usual = ["/usr/local/cuda", "/opt/cuda", "/usr/lib/cuda", "/usr/local", "/usr"].map(PathBuf::from);
    let users = variable("HOME").map(|home| home.join(".local"));
    named.chain(beside_tools).chain(users).chain(usual).find_map(|root| libdevice_under(&root))
}

/// Where a tool may be installed: above its `bin`, there once links are followed, or among pyenv's versions.
fn prefixes_of(tool: &Path) -> Vec<PathBuf> {
    let places = [tool.to_owned()].into_iter().chain(tool.canonicalize());
    let mut prefixes: Vec<_> = places.filter_map(|tool| Some(tool.parent()?.parent()?.to_owned())).collect();
    prefixes.extend(prefixes.first().map(|prefix| folders_in(&prefix.join("versions"), "")).unwrap_or_default());
    prefixes
}

/// Where `root` is a CUDA toolkit, or the prefix of a Python or conda environment.
fn libdevice_under(root: &Path) -> Option<PathBuf> {
    let in_toolkit = |toolkit: PathBuf| Some(toolkit.join("nvvm/libdevice/libdevice.10.bc")).filter(|it| it.is_file());
    in_toolkit(root.to_owned()).or_else(|| in_toolkit(root.join("Library"))).or_else(|| {
        let pythons = folders_in(&root.join("lib"), "python").into_iter().chain([root.join("Lib")]);
        let packages = pythons.flat_map(|python| ["site-packages", "dist-packages"].map(|it| python.join(it)));
        packages.flat_map(|packages| folders_in(&packages.join("nvidia"), "cu")).find_map(in_toolkit)
    })
}

/// Sorted, so that the choice does not depend on the file system.
fn folders_in(parent: &Path, prefix: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(parent).into_iter().flatten().flatten();
    let matching = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix));
    let mut folders: Vec<_> = matching.map(|entry| entry.path()).collect();
    folders.sort();
    folders
}
