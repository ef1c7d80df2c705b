//! How many threads to use. Under make, Ninja or Cargo, each one past the first takes a token of their jobserver.

use std::num::NonZeroUsize;
use std::sync::Arc;

use jobserver::{Acquired, Client, FromEnvErrorKind};
use rayon::{ThreadPool, ThreadPoolBuilder};

pub struct Jobs {
    pub threads: NonZeroUsize,
    /// They go back when this is dropped.
    _tokens: Vec<Acquired>,
}

impl Jobs {
    /// For the engine to share with other work. One thread needs none.
    pub fn pool(&self) -> Option<Arc<ThreadPool>> {
        if self.threads.get() == 1 {
            return None;
        }
        let builder = ThreadPoolBuilder::new().num_threads(self.threads.get()).stack_size(8 << 20);
        builder.thread_name(|index| format!("heddle-{index}")).build().ok().map(Arc::new)
    }

    /// Call it before any file is opened. It takes the tokens that are free, and waits for none.
    pub fn claim(asked: Option<NonZeroUsize>) -> Self {
        let unshared = |threads| Self { threads, _tokens: Vec::new() };
        if let Some(threads) = asked {
            return unshared(threads);
        }
        let cores = || std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
        // SAFETY: the environment may name two descriptors. This process has opened none yet, so they are either the
        // jobserver's or closed, and `true` has that checked.
        match unsafe { Client::from_env_ext(true) }.client {
            Ok(client) => {
                let tokens: Vec<_> = (1..cores().get()).map_while(|_| client.try_acquire().ok().flatten()).collect();
                Self { threads: NonZeroUsize::MIN.saturating_add(tokens.len()), _tokens: tokens }
            }
            Err(error) if matches!(error.kind(), FromEnvErrorKind::NoEnvVar | FromEnvErrorKind::NoJobserver) => {
                unshared(cores())
            }
            // There is a jobserver, but this recipe was not given it, so it counts as one job.
            Err(_) => unshared(NonZeroUsize::MIN),
        }
    }
}
