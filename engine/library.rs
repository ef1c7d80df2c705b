//! Libraries such as libdevice: each is indexed when a program first needs it.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use heddle_components::prelude::{Error, ErrorKind, Result};
use heddle_target_llvm::Module;

use crate::Input;
use crate::tools::Tool;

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

/// Looks for NVIDIA's `libdevice.10.bc`, as [`Tool::find`] does.
pub fn find_libdevice() -> Option<PathBuf> {
    Tool::Libdevice.find().ok()
}
