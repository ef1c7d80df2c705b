//! What all programs of the process share: the engine, and the libraries that it has indexed.
//!
//! A forked child lacks its parent's other threads, which may have held any lock in here. So it starts afresh, and
//! neither uses nor frees what it inherited.

use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use heddle::{Engine, Input, LibraryId, Result};

use crate::status::Status;

#[derive(Default)]
pub struct Shared {
    /// It starts no thread.
    pub engine: Engine,
    /// The latest is last. Clients hand libdevice over anew for each program.
    recent: Mutex<Vec<Arc<Library>>>,
    /// The libraries of the program that was compiled last.
    pub last_used: Mutex<Vec<Arc<Library>>>,
}

const MOST_RECENT: usize = 8;

/// Null, or a `Shared` that is never freed. It is set without a lock, so that a fork cannot come while one is held.
static CURRENT: AtomicPtr<Shared> = AtomicPtr::new(ptr::null_mut());

pub fn current() -> &'static Shared {
    loop {
        // SAFETY: a pointer in `CURRENT` comes from `Box::into_raw` below.
        if let Some(shared) = unsafe { CURRENT.load(Acquire).as_ref() } {
            return shared;
        }
        #[cfg(unix)]
        forget_in_children();
        // Of threads that race here, all but one leak an empty engine.
        let fresh = Box::into_raw(Box::default());
        let _ = CURRENT.compare_exchange(ptr::null_mut(), fresh, AcqRel, Acquire);
    }
}

#[cfg(unix)]
fn forget_in_children() {
    extern "C" fn forget() {
        CURRENT.store(ptr::null_mut(), Release);
    }
    // SAFETY: the handler only stores to an atomic, so it may run in a child, and any number of times.
    unsafe { libc::pthread_atfork(None, None, Some(forget)) };
}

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
    owner: &'static Shared,
    /// In the owner's engine.
    id: OnceLock<Result<LibraryId>>,
}

impl Library {
    /// A recent library with this name and these bytes, or else a new one.
    pub fn of(name: &str, bytes: &[u8]) -> Result<Arc<Self>, Status> {
        let owner = current();
        let candidates = lock(&owner.recent).clone();
        let is_same = |library: &Arc<Self>| library.input.name() == name && library.input.bytes() == bytes;
        let library = match candidates.into_iter().rfind(is_same) {
            Some(library) => library,
            None => Arc::new(Self { input: copy(name, bytes)?, owner, id: OnceLock::new() }),
        };
        let mut recent = lock(&owner.recent);
        recent.retain(|other| !Arc::ptr_eq(other, &library));
        if recent.len() == MOST_RECENT {
            recent.remove(0);
        }
        recent.push(library.clone());
        Ok(library)
    }

    /// Whether it was added before the fork that made this process.
    pub fn is_inherited(&self) -> bool {
        !ptr::eq(self.owner, current())
    }

    /// The same module, for this process's engine.
    pub fn adopted(&self) -> Arc<Self> {
        Arc::new(Self { input: self.input.clone(), owner: current(), id: OnceLock::new() })
    }

    /// Indexes it on first use.
    fn id(&self) -> Result<LibraryId> {
        self.id.get_or_init(|| Ok(self.owner.engine.add_library(self.input.indexed()?))).clone()
    }
}

impl Drop for Library {
    fn drop(&mut self) {
        if let Some(&Ok(id)) = self.id.get().filter(|_| !self.is_inherited()) {
            self.owner.engine.remove_library(id);
        }
    }
}

/// The engine's names for `libraries`, none of which is inherited.
pub fn ids(libraries: &[Arc<Library>]) -> Result<Vec<LibraryId>> {
    libraries.iter().map(|library| library.id()).collect()
}
