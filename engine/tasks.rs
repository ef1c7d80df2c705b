//! Running a wave of tasks, on the calling thread or on a rayon pool.

use std::sync::{Mutex, MutexGuard, PoisonError};

use rayon::{Scope, ThreadPool};

use crate::stack::Stack;
use crate::worker::Worker;

/// Every lock here guards plain data that a panic cannot leave half changed.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The workers and stacks that no task is using. Each thread of the pool has a shelf, so that it meets its own again.
pub struct Idle(Box<[Mutex<Shelf>]>);

#[derive(Default)]
struct Shelf {
    workers: Vec<Worker>,
    stacks: Vec<Stack>,
}

impl Idle {
    pub fn new(threads: usize) -> Self {
        Self((0..threads).map(|_| Mutex::default()).collect())
    }

    fn shelf(&self) -> &Mutex<Shelf> {
        &self.0[rayon::current_thread_index().unwrap_or(0) % self.0.len()]
    }

    pub fn on_own_stack<R>(&self, work: impl FnOnce() -> R) -> R {
        let shelf = self.shelf();
        let idle = lock(shelf).stacks.pop();
        let mut stack = idle.unwrap_or_default();
        let result = stack.run(work);
        lock(shelf).stacks.push(stack);
        result
    }

    fn with_worker(&self, work: impl FnOnce(&mut Worker)) {
        let shelf = self.shelf();
        let idle = lock(shelf).workers.pop();
        let mut worker = idle.unwrap_or_default();
        work(&mut worker);
        worker.release();
        lock(shelf).workers.push(worker);
    }

    /// Frees the workers whose buffers an unusually large function has enlarged.
    pub fn drop_oversized(&self) {
        let mut oversized = Vec::new();
        for shelf in &self.0 {
            oversized.extend(lock(shelf).workers.extract_if(.., |worker| worker.is_oversized()));
        }
        if !oversized.is_empty() {
            drop(oversized);
            // glibc would keep much of it: all that lies below any block that is still in use.
            // SAFETY: the call takes no pointer, and gives back only pages that are free.
            #[cfg(all(target_os = "linux", target_env = "gnu"))]
            unsafe {
                libc::malloc_trim(0)
            };
        }
    }
}

#[derive(Clone, Copy)]
pub struct Tasks<'e> {
    pub idle: &'e Idle,
    /// None to stay on the calling thread.
    pub pool: Option<&'e ThreadPool>,
}

impl Tasks<'_> {
    /// Runs `task` on each of `first`, and on whatever a task adds to its last argument.
    pub fn run<T: Send>(self, mut first: Vec<T>, task: impl Fn(&mut Worker, T, &mut Vec<T>) + Sync) {
        match self.pool {
            _ if first.is_empty() => {}
            Some(pool) => pool.scope(|scope| self.spawn(scope, first, &task)),
            None => self.idle.with_worker(|worker| {
                first.reverse();
                while let Some(item) = first.pop() {
                    let known = first.len();
                    task(worker, item, &mut first);
                    // Clang writes callees in this order, so the text and the symbols are read from front to back.
                    first[known..].reverse();
                }
            }),
        }
    }

    fn spawn<'s, T: Send + 's, F>(self, scope: &Scope<'s>, items: Vec<T>, task: &'s F)
    where
        F: Fn(&mut Worker, T, &mut Vec<T>) + Sync,
        Self: 's,
    {
        for item in items {
            scope.spawn(move |scope| {
                let mut more = Vec::new();
                self.idle.on_own_stack(|| self.idle.with_worker(|worker| task(worker, item, &mut more)));
                self.spawn(scope, more, task);
            });
        }
    }
}
