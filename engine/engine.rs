//! The engine: threads, warm workers and libraries, kept from one compilation to the next.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use heddle_target_llvm::{self as llvm, Module};
use heddle_target_ptx as ptx;
use rayon::{ThreadPool, ThreadPoolBuilder};
use slotmap::SlotMap;

use crate::fault::guarded;
use crate::journal::Journal;
use crate::library::{Library, Origin};
use crate::schedule::Schedule;
use crate::tasks::{Idle, Tasks, lock};
use crate::{Error, ErrorKind, Input, LibraryId, Options, Output, Result, Target, cancel, driver, linked, profile};

/// Below this many bytes of input, waking other threads costs more than they save.
const PARALLEL_BYTES: usize = 32 << 10;

/// How far a batch has come, as [`Engine::compile_batch_with`] reports it.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress<'r> {
    /// Which input has just been finished.
    pub index: usize,
    /// What became of it.
    pub result: &'r Result<Output>,
    /// How many are finished, this one included.
    pub finished: usize,
    /// How many there are.
    pub total: usize,
}

/// A compiler. Any number of threads may use one at once.
pub struct Engine {
    threads: usize,
    /// Started when there is first enough work for it; `None` inside if the system refuses the threads.
    pool: OnceLock<Option<Arc<ThreadPool>>>,
    idle: Idle,
    libraries: Mutex<SlotMap<LibraryId, Arc<Library>>>,
}

fn for_targets(options: &Options, targets: &[Target]) -> Vec<Options> {
    targets.iter().map(|&target| Options { target, ..options.clone() }).collect()
}

fn open_all(inputs: &[Input]) -> Result<Vec<Arc<Module>>> {
    inputs.iter().map(Input::open).collect()
}

fn explain(error: Error, inputs: &[Input]) -> Error {
    inputs.iter().fold(error, |error, input| input.explain(error))
}

fn no_input() -> Error {
    Error::new(ErrorKind::Options, "there is no input")
}

impl std::fmt::Debug for Engine {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Engine").field("threads", &self.threads).finish_non_exhaustive()
    }
}

impl Default for Engine {
    fn default() -> Self {
        Self::new()
    }
}

impl Engine {
    /// An engine that works on the thread that calls it, and starts none.
    pub fn new() -> Self {
        Self::with_threads(NonZeroUsize::MIN)
    }

    /// An engine with a thread for each core. They start when there is first enough work for them.
    pub fn with_all_cores() -> Self {
        Self::with_threads(std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN))
    }

    /// An engine with so many threads. With one, it works on the caller's and starts none.
    pub fn with_threads(threads: NonZeroUsize) -> Self {
        let threads = threads.get().min(rayon::max_num_threads());
        Self { threads, pool: OnceLock::new(), idle: Idle::new(threads), libraries: Mutex::default() }
    }

    /// An engine that works in a pool of the caller's.
    pub fn with_pool(pool: Arc<ThreadPool>) -> Self {
        let threads = pool.current_num_threads();
        Self { threads, pool: Some(pool).into(), idle: Idle::new(threads), libraries: Mutex::default() }
    }

    /// Adds a library for [`Options::libraries`]. It is indexed once, when a program first needs it.
    pub fn add_library(&self, input: Input) -> LibraryId {
        self.add(Origin::Memory(input))
    }

    /// Adds libdevice from `path`, or else from wherever [`find_libdevice`](crate::find_libdevice) finds it.
    /// The file is not looked for or read until a program needs it.
    pub fn add_libdevice(&self, path: Option<PathBuf>) -> LibraryId {
        self.add(path.map_or(Origin::Installed, Origin::File))
    }

    fn add(&self, origin: Origin) -> LibraryId {
        lock(&self.libraries).insert(Arc::new(Library::new(origin)))
    }

    /// Frees a library, once the compilations that use it have ended.
    pub fn remove_library(&self, library: LibraryId) {
        lock(&self.libraries).remove(library);
    }

    /// Links `inputs` and compiles them to one module.
    pub fn compile(&self, inputs: &[Input], options: &Options) -> Result<Output> {
        self.compile_with(inputs, &OnceLock::new(), &Schedule::new(options)?)
    }

    /// Links `inputs` and checks that all of their functions and variables are well formed, used or not.
    ///
    /// A function may be left undefined, and what is well formed may still be more than Heddle can compile.
    pub fn verify(&self, inputs: &[Input]) -> Result<()> {
        let Some(first) = inputs.first() else { return Err(no_input()) };
        let options = Options::default();
        let verify = || {
            let schedule = Schedule::new(&options)?;
            let modules = open_all(inputs)?;
            let program = llvm::link(&modules, &|| Ok(Vec::new()), schedule.settings.clone(), &ptx::Ptx)?;
            driver::verify(&schedule, program, Tasks { idle: &self.idle, pool: None })
        };
        self.isolated(first, None, verify).map_err(|error| explain(error, inputs))
    }

    /// Links `inputs` and compiles them for each of `targets`, in place of [`Options::target`]. They are indexed once.
    pub fn compile_for(&self, inputs: &[Input], options: &Options, targets: &[Target]) -> Vec<Result<Output>> {
        let options = for_targets(options, targets);
        let modules = OnceLock::new();
        options.iter().map(|options| self.compile_with(inputs, &modules, &Schedule::new(options)?)).collect()
    }

    /// Compiles each input to a module of its own.
    pub fn compile_batch(&self, inputs: &[Input], options: &Options) -> Vec<Result<Output>> {
        self.compile_batch_with(inputs, options, |_| {})
    }

    /// As [`compile_batch`](Self::compile_batch), and calls `progress` as each input is finished, one call at a time.
    pub fn compile_batch_with(
        &self,
        inputs: &[Input],
        options: &Options,
        progress: impl FnMut(Progress<'_>) + Send,
    ) -> Vec<Result<Output>> {
        let mut order: Vec<_> = (0..inputs.len()).collect();
        order.sort_by_key(|&index| std::cmp::Reverse(inputs[index].size()));
        let results: Vec<_> = inputs.iter().map(|_| OnceLock::new()).collect();
        let finished = AtomicUsize::new(0);
        let progress = Mutex::new(progress);
        let done = |&index: &usize, result| {
            let result = results[index].get_or_init(|| result);
            // Counted under the lock, so that the calls see it rise.
            let mut report = lock(&progress);
            report(Progress { index, result, finished: finished.fetch_add(1, Relaxed) + 1, total: inputs.len() });
        };
        self.compile_each(&order, options, |&index| Ok(inputs[index].clone()), done);
        results.into_iter().filter_map(OnceLock::into_inner).collect()
    }

    /// Compiles a batch that need not fit in memory. For each job, `open` gives the input and `done` takes the result.
    ///
    /// Jobs start in order, so put the largest first. No more are open at once than there are threads.
    pub fn compile_each<J: Sync>(
        &self,
        jobs: &[J],
        options: &Options,
        open: impl Fn(&J) -> Result<Input> + Sync,
        done: impl Fn(&J, Result<Output>) + Sync,
    ) {
        self.compile_each_for(jobs, options, &[options.target], open, |job, _, result| done(job, result));
    }

    /// As [`compile_each`](Self::compile_each), for each of `targets`. A job is opened once, and `done` takes its
    /// results in the order of the targets.
    pub fn compile_each_for<J: Sync>(
        &self,
        jobs: &[J],
        options: &Options,
        targets: &[Target],
        open: impl Fn(&J) -> Result<Input> + Sync,
        done: impl Fn(&J, Target, Result<Output>) + Sync,
    ) {
        let options = for_targets(options, targets);
        let next = AtomicUsize::new(0);
        let schedules: Vec<_> = options.iter().map(Schedule::new).collect();
        let take_jobs = || {
            while let Some(job) = jobs.get(next.fetch_add(1, Relaxed)) {
                let input = OnceLock::new();
                let modules = OnceLock::new();
                for (schedule, &target) in schedules.iter().zip(targets) {
                    let result = schedule.as_ref().map_err(Error::clone).and_then(|schedule| {
                        cancel::check(&schedule.options.cancel)?;
                        self.compile_with(&[input.get_or_init(|| open(job)).clone()?], &modules, schedule)
                    });
                    done(job, target, result);
                }
            }
        };
        let threads = self.threads.min(jobs.len());
        let pool = if threads > 1 { self.pool() } else { None };
        let Some(pool) = pool else { return take_jobs() };
        // A thread that runs out of jobs goes on to steal functions from the others.
        pool.scope(|scope| {
            for _ in 0..threads {
                scope.spawn(|_| take_jobs());
            }
        });
    }

    fn pool(&self) -> Option<&ThreadPool> {
        if self.threads == 1 {
            return None;
        }
        let start = || {
            let name = |index| format!("heddle-{index}");
            let builder = ThreadPoolBuilder::new().num_threads(self.threads).thread_name(name).stack_size(8 << 20);
            builder.build().ok().map(Arc::new)
        };
        self.pool.get_or_init(start).as_deref()
    }

    /// `modules` keeps the indexed inputs for the next target.
    fn compile_with(
        &self,
        inputs: &[Input],
        modules: &OnceLock<Result<Vec<Arc<Module>>>>,
        schedule: &Schedule,
    ) -> Result<Output> {
        let Some(first) = inputs.first() else { return Err(no_input()) };
        let size = inputs.iter().map(Input::size).sum();
        let _zone = profile::zone("module", first.name(), size);
        let started = Instant::now();
        // Bisection counts runs, so they must come in one order.
        let is_parallel = size >= PARALLEL_BYTES && schedule.options.bisect.is_none();
        let pool = if is_parallel { self.pool() } else { None };
        let compile = || {
            cancel::check(&schedule.options.cancel)?;
            let journal = Journal::default();
            let libraries = self.libraries(schedule.options)?;
            let modules = modules.get_or_init(|| open_all(inputs)).as_ref().map_err(Error::clone)?;
            journal.time("index", started, 0);
            let mut program = {
                let _zone = profile::zone("link", first.name(), size);
                let started = Instant::now();
                let open_libraries = || libraries.iter().filter_map(|library| library.module().transpose()).collect();
                let program = llvm::link(modules, &open_libraries, schedule.settings.clone(), &ptx::Ptx)?;
                journal.time("link", started, 0);
                program
            };
            let resolved = linked::resolve_names(&program, schedule.options);
            let resolved = resolved.as_ref().map(Schedule::new).transpose()?;
            let schedule = resolved.as_ref().unwrap_or(schedule);
            program.settings = schedule.settings.clone();
            if schedule.options.whole_program {
                linked::close_program(&mut program, schedule.options);
            }
            if schedule.options.keep_variables {
                linked::keep_variables(&mut program);
            }
            let has_library = !schedule.options.require_libdevice || libraries.iter().any(|library| library.is_open());
            let mut output =
                driver::compile(schedule, program, has_library, &journal, Tasks { idle: &self.idle, pool })?;
            if schedule.options.time_passes {
                output.parallelism = lock(&journal.waves).within(started.elapsed());
            }
            Ok(output)
        };
        let output = self.isolated(first, pool, compile).map_err(|error| explain(error, inputs))?;
        profile::plot_throughput(output.instructions, started.elapsed());
        Ok(output)
    }

    /// Works on a module so that the host meets no panic, needs little stack, and gets its memory back.
    fn isolated<R: Send>(
        &self,
        input: &Input,
        pool: Option<&ThreadPool>,
        work: impl FnOnce() -> Result<R> + Send,
    ) -> Result<R> {
        let work = || self.idle.on_own_stack(|| guarded(work));
        let result = match pool {
            Some(pool) => pool.install(work),
            None => work(),
        };
        self.idle.drop_oversized();
        result.map_err(|fault| fault.during("the driver").in_file(input.name()))
    }

    fn libraries(&self, options: &Options) -> Result<Vec<Arc<Library>>> {
        let unknown = || Error::new(ErrorKind::Options, "a library was removed, or belongs to another engine");
        let libraries = lock(&self.libraries);
        options.libraries.iter().map(|&id| libraries.get(id).cloned().ok_or_else(unknown)).collect()
    }
}
