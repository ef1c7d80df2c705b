//! Compiling one linked program, in three waves with a task for each function.
//!
//! 1. From the roots down: read, verify and clean each function, and go on to what it still names.
//! 2. Callees first: inline and simplify. A function waits for those that it may inline, and for no other.
//! 3. From the roots down again: optimise and emit, and go on to what the emitted code names.
//!
//! A task sees only what was finished before it in every possible order, so the output does not depend on threads.

use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use heddle_components::prelude::*;
use heddle_systems::gpu::arguments::survey_callers;
use heddle_systems::gpu::read_only::find_unwritten;
use heddle_systems::scalar::inline::Available;
use heddle_target_llvm as llvm;
use heddle_target_ptx as ptx;
use slotmap::SecondaryMap;

use crate::parallelism::Wave;
use crate::plan::Plan;
use crate::tasks::{Tasks, lock};
use crate::visit::{Journal, Visit};
use crate::worker::Worker;
use crate::{Emit, Output, calls, kernel, profile};

/// How far a symbol has come. Most are a library's and are never reached, so what is large is boxed.
#[derive(Default)]
struct Unit {
    /// Whether the first wave has reached it.
    reached: AtomicBool,
    /// Whether the third has.
    live: AtomicBool,
    /// A function that waits for the second wave.
    cleaned: Mutex<Option<Box<Body>>>,
    /// The defined functions that it calls directly, sorted.
    callees: OnceLock<Vec<SymbolId>>,
    /// How many of them it still waits for.
    waiting: AtomicU32,
    finished: OnceLock<Box<Finished>>,
}

enum Finished {
    Ptx(ptx::Emitted),
    Llvm(Body),
}

#[derive(PartialEq)]
enum Order {
    FromRoots,
    CalleesFirst,
}

struct Driver<'c> {
    plan: &'c Plan<'c>,
    program: Arc<Program>,
    journal: &'c Journal,
    units: SecondaryMap<SymbolId, Unit>,
    /// Whether the linker had a library to look in, or needed none.
    has_library: bool,
    instructions: AtomicU64,
}

pub fn compile(plan: &Plan, program: Program, has_library: bool, journal: &Journal, tasks: Tasks) -> Result<Output> {
    let driver = Driver::new(plan, program, has_library, journal);
    let roots = driver.roots()?;
    driver.check_launches()?;

    let mut first = Vec::new();
    driver.claim(roots.iter().copied(), |unit| &unit.reached, &mut first);
    driver.wave(tasks, first, Order::FromRoots, |worker, symbol, next| driver.clean(worker, symbol, next));
    if plan.options.verify_each || plan.options.verify_unused {
        driver.verify_all_unused(tasks);
    }
    journal.check()?;

    let (ready, callers) = driver.order_callees_first();
    driver
        .wave(tasks, ready, Order::CalleesFirst, |worker, symbol, next| driver.inline(worker, symbol, &callers, next));
    journal.check()?;

    if plan.options.level != Level::O0 && plan.options.passes.is_none() {
        if journal.may_optimise(plan, || "the survey of what callers pass".to_owned()) {
            survey_callers(&driver.program, &roots);
        }
        if journal.may_optimise(plan, || "the search for variables that nothing writes".to_owned()) {
            let reached = driver.units.iter().filter(|(_, unit)| unit.reached.load(Relaxed));
            find_unwritten(&driver.program, &reached.map(|(symbol, _)| symbol).collect::<Vec<_>>());
        }
    }
    let mut first = Vec::new();
    driver.claim(roots, |unit| &unit.live, &mut first);
    // Idle threads steal from the front, so the largest functions do not start last.
    let size = |symbol| driver.program.symbols[symbol].simplified.get().map_or(0, |body: &Body| body.order.len());
    first.sort_by_key(|&symbol| std::cmp::Reverse(size(symbol)));
    driver.wave(tasks, first, Order::FromRoots, |worker, symbol, next| driver.finish(worker, symbol, next));
    journal.check()?;
    driver.join()
}

/// Reads and verifies every symbol, and compiles nothing.
pub fn verify(plan: &Plan, program: Program, tasks: Tasks) -> Result<()> {
    let journal = Journal::default();
    Driver::new(plan, program, false, &journal).verify_all_unused(tasks);
    journal.check()
}

impl<'c> Driver<'c> {
    fn new(plan: &'c Plan<'c>, program: Program, has_library: bool, journal: &'c Journal) -> Self {
        let mut units = SecondaryMap::with_capacity(program.symbols.len());
        units.extend(program.symbols.keys().map(|symbol| (symbol, Unit::default())));
        Self { plan, program: Arc::new(program), journal, units, has_library, instructions: 0.into() }
    }

    /// Runs a wave of tasks, and times them where that is wanted.
    fn wave(
        &self,
        tasks: Tasks,
        first: Vec<SymbolId>,
        order: Order,
        task: impl Fn(&mut Worker, SymbolId, &mut Vec<SymbolId>) + Sync,
    ) {
        let wave = self.plan.options.time_passes.then(|| Wave::start(self.units.keys()));
        tasks.run(first, |worker, symbol, next| {
            let (known, started) = (next.len(), wave.as_ref().map(|wave| (wave, Instant::now())));
            task(worker, symbol, next);
            if let Some((wave, started)) = started {
                let earlier = self.inlinable_callees(symbol).filter(|_| order == Order::CalleesFirst);
                wave.note(symbol, started.elapsed(), earlier, &next[known..]);
            }
        });
        if let Some(wave) = wave {
            lock(&self.journal.waves).add(wave);
        }
    }

    fn roots(&self) -> Result<Vec<SymbolId>> {
        let (symbols, keep) = (&self.program.symbols, &self.plan.options.keep);
        if keep.is_empty() {
            return Ok(symbols.iter().filter(|(_, symbol)| symbol.is_root()).map(|(id, _)| id).collect());
        }
        let defined: FastMap<_, _> =
            symbols.iter().filter(|(_, it)| it.defined).map(|(id, it)| (&*it.name, id)).collect();
        let missing = |name| Error::new(ErrorKind::Link, format!("there is no definition of @{name} to keep"));
        keep.iter().map(|name| defined.get(name.as_str()).copied().ok_or_else(|| missing(name))).collect()
    }

    fn check_launches(&self) -> Result<()> {
        let is_kernel =
            |name: &str| self.program.symbols.values().any(|it| it.kind == SymbolKind::Kernel && *it.name == *name);
        match self
            .plan
            .options
            .launches
            .iter()
            .filter_map(|launch| launch.kernel.as_deref())
            .find(|name| !is_kernel(name))
        {
            Some(name) => {
                Err(Error::new(ErrorKind::Link, format!("a launch is stated for @{name}, but there is no such kernel")))
            }
            None => Ok(()),
        }
    }

    /// Adds to `next` the symbols whose flag no task has set before.
    fn claim(
        &self,
        symbols: impl IntoIterator<Item = SymbolId>,
        flag: fn(&Unit) -> &AtomicBool,
        next: &mut Vec<SymbolId>,
    ) {
        let is_new = |flag: &AtomicBool| !flag.load(Relaxed) && !flag.swap(true, Relaxed);
        next.extend(symbols.into_iter().filter(|&symbol| is_new(flag(&self.units[symbol]))));
    }

    fn visit(&self, worker: &mut Worker, symbol: SymbolId, work: impl FnOnce(&mut Visit) -> Result<()>) {
        Visit::run((self.plan, &self.program, self.journal), worker, symbol, work);
    }

    fn has_body(&self, symbol: SymbolId) -> bool {
        let symbol = &self.program.symbols[symbol];
        symbol.defined && symbol.kind != SymbolKind::Variable
    }

    /// The symbols whose addresses a variable's initialiser holds.
    fn relocations(&self, symbol: SymbolId) -> impl Iterator<Item = SymbolId> {
        let initializer = self.program.variable(symbol).and_then(|variable| variable.initializer.as_ref());
        initializer.into_iter().flat_map(|it| &it.relocations).map(|relocation| relocation.symbol)
    }

    /// The first wave.
    fn clean(&self, worker: &mut Worker, symbol: SymbolId, next: &mut Vec<SymbolId>) {
        self.visit(worker, symbol, |visit| {
            if !self.has_body(symbol) {
                self.claim(self.relocations(symbol), |unit| &unit.reached, next);
                return Ok(());
            }
            self.instructions.fetch_add(visit.read()? as u64, Relaxed);
            visit.run_stage(&self.plan.clean)?;
            // With nothing to wait for, it takes the second stage while it is in the world.
            let waits = visit.worker.has_calls_to_inline();
            if !waits && (visit.worker.has_allocas() || self.plan.options.passes.is_some()) {
                visit.worker.world().insert_resource(Available::Only(Vec::new()));
                visit.run_stage(&self.plan.inline)?;
            }
            let body = visit.store()?;
            self.claim(body.symbols(), |unit| &unit.reached, next);
            if waits {
                self.units[symbol].callees.get_or_init(|| self.callees(&body));
                *lock(&self.units[symbol].cleaned) = Some(Box::new(body));
            } else {
                self.program.symbols[symbol].simplified.get_or_init(|| body);
            }
            Ok(())
        });
    }

    /// Only `verify_each` takes in the libraries.
    fn verify_all_unused(&self, tasks: Tasks) {
        let count = if self.plan.options.verify_each { usize::MAX } else { self.program.input_symbols };
        let unused = self.units.iter().take(count).filter(|(_, unit)| !unit.reached.load(Relaxed));
        tasks.run(unused.map(|(symbol, _)| symbol).collect(), |worker, symbol, _| self.verify_unused(worker, symbol));
    }

    /// What Heddle could not compile is no fault in a function that it need not compile.
    fn verify_unused(&self, worker: &mut Worker, symbol: SymbolId) {
        match self.program.detail(symbol) {
            Err(error) if error.kind == ErrorKind::Invalid => self.journal.fail(symbol, error),
            Ok(_) if self.has_body(symbol) => {
                self.visit(worker, symbol, |visit| match visit.read().and_then(|_| visit.run_pass(self.plan.verify)) {
                    Err(error) if error.kind == ErrorKind::Invalid => Err(error),
                    _ => Ok(()),
                })
            }
            _ => {}
        }
    }

    fn callees(&self, body: &Body) -> Vec<SymbolId> {
        let calls = body.insts.iter().filter(|inst| inst.op == Op::Call);
        let direct = calls.map(|call| &body[call.operands(&body.pool)[0]]).filter(|callee| callee.op == Op::Global);
        let mut callees: Vec<_> = direct.map(Inst::symbol).filter(|&callee| self.has_body(callee)).collect();
        callees.sort_unstable();
        callees.dedup();
        callees
    }

    fn callees_of(&self, symbol: SymbolId) -> &[SymbolId] {
        self.units[symbol].callees.get().map_or(&[], Vec::as_slice)
    }

    /// A function on a cycle is never inlined, so nothing waits for it, and what is left has no cycles.
    fn inlinable_callees(&self, symbol: SymbolId) -> impl Iterator<Item = SymbolId> {
        self.callees_of(symbol).iter().copied().filter(|&callee| !self.program.symbols[callee].recursive.load(Relaxed))
    }

    /// Sets the counters of the second wave. Returns the functions that can start, and who waits for each.
    fn order_callees_first(&self) -> (Vec<SymbolId>, Vec<(SymbolId, SymbolId)>) {
        let is_pending = |symbol| self.units[symbol].callees.get().is_some();
        let mut pending: Vec<_> = self.units.keys().filter(|&symbol| is_pending(symbol)).collect();
        for symbol in calls::recursive(&pending, |symbol| self.callees_of(symbol)) {
            self.program.symbols[symbol].recursive.store(true, Relaxed);
        }
        let mut callers = Vec::new();
        pending.retain(|&caller| {
            let before = callers.len();
            callers.extend(self.inlinable_callees(caller).filter(|&it| is_pending(it)).map(|callee| (callee, caller)));
            self.units[caller].waiting.store((callers.len() - before) as u32, Relaxed);
            callers.len() == before
        });
        callers.sort_unstable();
        (pending, callers)
    }

    /// The second wave.
    fn inline(
        &self,
        worker: &mut Worker,
        symbol: SymbolId,
        callers: &[(SymbolId, SymbolId)],
        next: &mut Vec<SymbolId>,
    ) {
        let Some(body) = lock(&self.units[symbol].cleaned).take() else { return };
        self.visit(worker, symbol, |visit| {
            visit.load(&body);
            visit.worker.world().insert_resource(Available::Only(self.inlinable_callees(symbol).collect()));
            visit.run_stage(&self.plan.inline)?;
            let body = visit.store()?;
            self.program.symbols[symbol].simplified.get_or_init(|| body);
            let callers = &callers[callers.partition_point(|&(callee, _)| callee < symbol)..];
            let callers = callers.iter().take_while(|&&(callee, _)| callee == symbol).map(|&(_, caller)| caller);
            next.extend(callers.filter(|&caller| self.units[caller].waiting.fetch_sub(1, AcqRel) == 1));
            Ok(())
        });
    }

    /// The third wave.
    fn finish(&self, worker: &mut Worker, symbol: SymbolId, next: &mut Vec<SymbolId>) {
        let entry = &self.program.symbols[symbol];
        if entry.kind == SymbolKind::Variable {
            return self.claim(self.relocations(symbol), |unit| &unit.live, next);
        }
        self.visit(worker, symbol, |visit| {
            if !entry.defined {
                return self.check_undefined(entry);
            }
            let unread = || Error::new(ErrorKind::Internal, "internal error: a function was needed but never read");
            visit.load(entry.simplified.get().ok_or_else(unread)?);
            visit.worker.world().insert_resource(Available::All);
            visit.run_stage(&self.plan.optimise)?;
            let finished = match self.plan.options.emit {
                Emit::Ptx => Finished::Ptx(std::mem::take(&mut *visit.worker.world().resource_mut())),
                Emit::Llvm => Finished::Llvm(visit.store()?),
            };
            match &**self.units[symbol].finished.get_or_init(|| Box::new(finished)) {
                Finished::Ptx(emitted) => self.claim(emitted.references.iter().copied(), |unit| &unit.live, next),
                Finished::Llvm(body) => self.claim(body.symbols(), |unit| &unit.live, next),
            }
            Ok(())
        });
    }

    /// A function may stay undefined for a later link, but no later link brings libdevice.
    fn check_undefined(&self, function: &Symbol) -> Result<()> {
        if self.plan.options.emit == Emit::Llvm || !function.name.starts_with("__nv_") || self.has_library {
            return Ok(());
        }
        let message = format!(
            "@{} is in libdevice, which was not found. Install it with `pip install nvidia-nvvm`, conda's \
             `cuda-nvvm-tools` or the CUDA toolkit, or name its libdevice.10.bc with --libdevice",
            function.name
        );
        Err(Error::new(ErrorKind::Link, message))
    }

    /// Puts the live symbols together in source order.
    fn join(&self) -> Result<Output> {
        let (_zone, started) = (profile::zone("write", "", 0), Instant::now());
        let (mut emitted, mut bodies, mut variables, mut kernels) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (symbol, unit) in self.units.iter().filter(|(_, unit)| unit.live.load(Relaxed)) {
            let entry = &self.program.symbols[symbol];
            kernels.extend((entry.kind == SymbolKind::Kernel && entry.defined).then_some(symbol));
            match unit.finished.get().map(Box::as_ref) {
                Some(Finished::Ptx(function)) => emitted.push((symbol, function)),
                Some(Finished::Llvm(body)) => bodies.push((symbol, body)),
                None if entry.kind == SymbolKind::Variable => variables.push(symbol),
                None => {}
            }
        }
        let bytes = match self.plan.options.emit {
            Emit::Ptx => ptx::write_module(&self.program, &emitted, &variables)?,
            Emit::Llvm => llvm::print_module(&self.program, &bodies, &variables)?,
        };
        let text = String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into());
        let is_split = self.plan.options.split_kernels && self.plan.options.emit == Emit::Ptx;
        let units = if is_split { crate::split::split(&self.program, &emitted, &variables)? } else { Vec::new() };
        let instructions = self.instructions.load(Relaxed);
        self.journal.time("write", started, instructions);
        let kernels =
            kernel::describe(&self.program, &kernels, if self.plan.options.resources { &emitted } else { &[] });
        let mut output = Output { text, kernels, units, instructions, ..self.journal.finish(self.plan) };
        // These two ran before anything was counted.
        let early = output.timings.iter_mut().filter(|timing| matches!(timing.name, "index" | "link"));
        early.for_each(|timing| timing.instructions = instructions);
        Ok(output)
    }
}
