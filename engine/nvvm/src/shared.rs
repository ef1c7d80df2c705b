//! What all programs of the process share: the engine, and the libraries that it has indexed.

use std::sync::{Arc, LazyLock, Mutex, MutexGuard, OnceLock, PoisonError};

use heddle::{Engine, Input, LibraryId, Result};

use crate::status::Status;

/// It starts no thread, so a host may fork.
pub static ENGINE: LazyLock<Engine> = LazyLock::new(Engine::new);

/// The latest is last. Clients hand libdevice over anew for each program.
static RECENT: Mutex<Vec<Arc<Library>>> = Mutex::new(Vec::new());
const MOST_RECENT: usize = 8;

/// The libraries of the program that was compiled last.
pub static LAST_USED: Mutex<Vec<Arc<Library>>> = Mutex::new(Vec::new());

/// A panic cannot leave any of these half changed.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn copy(name: &str, bytes: &[u8]) -> Result<Input, Status> {
    let mut copy = Vec::new();
    copy.try_reserve_exact(bytes.len()).map_err(|_| Status::OutOfMemory)?;
    copy.extend_from_slice(bytes);
    Ok(Input::new(name, copy))
}

/// A module that was added lazily.
pub struct Library {
    input: Input,
    id: OnceLock<Result<LibraryId>>,
}

impl Library {
    /// A recent library with this name and these bytes, or else a new one.
    pub fn of(name: &str, bytes: &[u8]) -> Result<Arc<Self>, Status> {
        let candidates = lock(&RECENT).clone();
        let library = match candidates.into_iter().rfind(|it| it.input.name() == name && it.input.bytes() == bytes) {
            Some(library) => library,
            None => Arc::new(Self { input: copy(name, bytes)?, id: OnceLock::new() }),
        };
        let mut recent = lock(&RECENT);
        recent.retain(|other| !Arc::ptr_eq(other, &library));
        if recent.len() == MOST_RECENT {
            recent.remove(0);
        }
        recent.push(library.clone());
        Ok(library)
    }

    /// Indexes it on first use.
    pub fn id(&self) -> Result<LibraryId> {
        self.id.get_or_init(|| Ok(ENGINE.add_library(self.input.indexed()?))).clone()
    }
}

impl Drop for Library {
    fn drop(&mut self) {
        if let Some(&Ok(id)) = self.id.get() {
            ENGINE.remove_library(id);
        }
    }
}

/// The engine's names for `libraries`.
pub fn ids(libraries: &[Arc<Library>]) -> Result<Vec<LibraryId>> {
    libraries.iter().map(|library| library.id()).collect()
}
