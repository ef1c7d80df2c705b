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

use heddle_systems::scalar::inline::Available;
use heddle_target_llvm as llvm;
use heddle_target_ptx as ptx;
use heddle_target_sass as sass;
use slotmap::SecondaryMap;

use crate::assembly::{self, MachineCode};
use crate::calls::Callers;
use crate::journal::Journal;
use crate::options::Options;
use crate::parallelism::Wave;
use crate::schedule::Schedule;
use crate::tasks::{Tasks, lock};
use crate::twins::{Callees, Cleaned, Lookup, Simplified, Twins};
use crate::visit::{Compilation, Visit};
use crate::worker::Worker;
use crate::{Emit, Output, calls, kernel, profile};

/// How far a symbol has come. Most are a library's and are never reached, so what is large is boxed.
#[derive(Default)]
struct SymbolState {
    /// Whether the first wave has reached it.
    reached: AtomicBool,
    /// Whether the third has.
    live: AtomicBool,
    /// A function that waits for the second wave.
    pending: Mutex<Option<Pending>>,
    /// The defined functions that it calls directly, sorted.
    callees: OnceLock<Callees>,
    /// How many of them it still waits for.
    waiting: AtomicU32,
    finished: OnceLock<Box<Finished>>,
}

struct Pending {
    cleaned: Arc<Cleaned>,
    /// Its own, in place of those of its first twin.
    callees: Callees,
}

enum Finished {
    /// With its machine code, where Heddle's assembler ran.
    Ptx(ptx::Emitted, Option<Box<sass::Assembled>>),
    Llvm(Body),
}

/// The order of the second wave.
#[derive(Default)]
struct CalleesFirst {
    /// The functions that wait for none.
    ready: Vec<SymbolId>,
    /// Who waits for whom.
    callers: Callers,
}

#[derive(PartialEq)]
enum Order {
    FromRoots,
    CalleesFirst,
}

struct Driver<'c> {
    schedule: &'c Schedule<'c>,
    program: Arc<Program>,
    journal: &'c Journal,
    states: SecondaryMap<SymbolId, SymbolState>,
    /// Whether the linker had a library to look in, or needed none.
    has_library: bool,
    instructions: AtomicU64,
    /// None where the options ask to see the passes at work on each function.
    twins: Option<Twins>,
}

pub fn compile(
    schedule: &Schedule,
    program: Program,
    has_library: bool,
    journal: &Journal,
    tasks: Tasks,
) -> Result<Output> {
    let driver = Driver::new(schedule, program, has_library, journal);
    let roots = driver.roots()?;
    driver.check_launches()?;

    let mut first = Vec::new();
    driver.claim(roots.iter().copied(), |state| &state.reached, &mut first);
    driver.wave(tasks, first, Order::FromRoots, |worker, symbol, next| driver.clean(worker, symbol, next));
    if schedule.options.verify_each || schedule.options.verify_unused {
        driver.verify_all_unused(tasks);
    }
    journal.check()?;

    let mut order = driver.order_callees_first();
    let ready = std::mem::take(&mut order.ready);
    driver.wave(tasks, ready, Order::CalleesFirst, |worker, symbol, next| driver.inline(worker, symbol, &order, next));
    journal.check()?;

    driver.run_program_passes(&roots);
    let mut first = Vec::new();
    driver.claim(roots, |state| &state.live, &mut first);
    // Idle threads steal from the front, so the largest functions do not start last.
    let size = |symbol| driver.program.symbols[symbol].simplified.get().map_or(0, |body: &Arc<Body>| body.order.len());
    first.sort_by_key(|&symbol| std::cmp::Reverse(size(symbol)));
    driver.wave(tasks, first, Order::FromRoots, |worker, symbol, next| driver.finish(worker, symbol, next));
    journal.check()?;
    driver.join()
}

/// Reads and verifies every symbol, and compiles nothing.
pub fn verify(schedule: &Schedule, program: Program, tasks: Tasks) -> Result<()> {
    let journal = Journal::default();
    Driver::new(schedule, program, false, &journal).verify_all_unused(tasks);
    journal.check()
}

impl<'c> Driver<'c> {
    fn new(schedule: &'c Schedule<'c>, program: Program, has_library: bool, journal: &'c Journal) -> Self {
        let mut states = SecondaryMap::with_capacity(program.symbols.len());
        states.extend(program.symbols.keys().map(|symbol| (symbol, SymbolState::default())));
        let Options { stats, remarks, verify_each, bisect, print_after, .. } = schedule.options;
        let is_watched = *stats || *remarks || *verify_each || bisect.is_some() || !print_after.is_empty();
        let twins = (!is_watched).then(Twins::default);
        Self { schedule, program: Arc::new(program), journal, states, has_library, instructions: 0.into(), twins }
    }

    /// Runs a wave of tasks, and times them where that is wanted.
    fn wave(
        &self,
        tasks: Tasks,
        first: Vec<SymbolId>,
        order: Order,
        task: impl Fn(&mut Worker, SymbolId, &mut Vec<SymbolId>) + Sync,
    ) {
        let wave = self.schedule.options.time_passes.then(|| Wave::start(self.states.keys()));
        tasks.run(first, |worker, symbol, next| {
            let known = next.len();
            let started = wave.as_ref().map(|wave| (wave, Instant::now()));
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
        let symbols = &self.program.symbols;
        let keep = &self.schedule.options.keep;
        if keep.is_empty() {
            return Ok(symbols.iter().filter(|(_, symbol)| symbol.is_root()).map(|(id, _)| id).collect());
        }
        let defined: FastMap<_, _> =
            symbols.iter().filter(|(_, symbol)| symbol.defined).map(|(id, symbol)| (&*symbol.name, id)).collect();
        let missing = |name| Error::new(ErrorKind::Link, format!("there is no definition of @{name} to keep"));
        keep.iter().map(|name| defined.get(name.as_str()).copied().ok_or_else(|| missing(name))).collect()
    }

    fn check_launches(&self) -> Result<()> {
        for name in self.schedule.options.launches.iter().filter_map(|launch| launch.kernel.as_deref()) {
            let mut symbols = self.program.symbols.values();
            if !symbols.any(|symbol| symbol.kind == SymbolKind::Kernel && *symbol.name == *name) {
                let message = format!("a launch is stated for @{name}, but there is no such kernel");
                return Err(Error::new(ErrorKind::Link, message));
            }
        }
        Ok(())
    }

    /// Adds to `next` the symbols whose flag no task has set before.
    fn claim(
        &self,
        symbols: impl IntoIterator<Item = SymbolId>,
        flag: fn(&SymbolState) -> &AtomicBool,
        next: &mut Vec<SymbolId>,
    ) {
        let is_new = |flag: &AtomicBool| !flag.load(Relaxed) && !flag.swap(true, Relaxed);
        next.extend(symbols.into_iter().filter(|&symbol| is_new(flag(&self.states[symbol]))));
    }

    fn visit(&self, worker: &mut Worker, symbol: SymbolId, work: impl FnOnce(&mut Visit) -> Result<()>) {
        let compilation = Compilation { schedule: self.schedule, program: &self.program, journal: self.journal };
        Visit::run(compilation, worker, symbol, work);
    }

    fn has_body(&self, symbol: SymbolId) -> bool {
        let symbol = &self.program.symbols[symbol];
        symbol.defined && symbol.kind != SymbolKind::Variable
    }

    fn run_program_passes(&self, roots: &[SymbolId]) {
        let reached = self.states.iter().filter(|(_, state)| state.reached.load(Relaxed));
        let reachable = Reachable { roots: roots.to_vec(), all: reached.map(|(symbol, _)| symbol).collect() };
        for pass in &self.schedule.program_passes {
            if self.journal.may_optimise(self.schedule, || format!("{} on the whole program", pass.name)) {
                let _zone = profile::zone(pass.name, "", 0);
                let started = Instant::now();
                (pass.run)(&self.program, &reachable);
                self.journal.time(pass.name, started, self.instructions.load(Relaxed));
            }
        }
    }

    /// The first wave.
    fn clean(&self, worker: &mut Worker, symbol: SymbolId, next: &mut Vec<SymbolId>) {
        self.visit(worker, symbol, |visit| {
            if !self.has_body(symbol) {
                self.claim(self.program.addresses_in_initializer(symbol), |state| &state.reached, next);
                return Ok(());
            }
            self.instructions.fetch_add(visit.read()? as u64, Relaxed);
            let Pending { cleaned, callees } = self.clean_or_find_twin(visit, symbol)?;
            self.claim(cleaned.symbols(&callees), |state| &state.reached, next);
            if cleaned.waits {
                self.states[symbol].callees.get_or_init(|| self.callees(&cleaned, &callees));
                *lock(&self.states[symbol].pending) = Some(Pending { cleaned, callees });
            } else {
                self.program.symbols[symbol].simplified.get_or_init(|| cleaned.body_for(&callees));
            }
            Ok(())
        });
    }

    fn clean_or_find_twin(&self, visit: &mut Visit, symbol: SymbolId) -> Result<Pending> {
        let look_up = |twins: &Twins| twins.look_up(&self.program, symbol, visit.worker.read_body());
        let (outline, callees) = match self.twins.as_ref().map_or(Lookup::Unique, look_up) {
            Lookup::Found(cleaned, callees) => {
                self.journal.count_growth(cleaned.growth);
                return Ok(Pending { cleaned, callees });
            }
            Lookup::First(outline, callees) => (Some(outline), callees),
            Lookup::Unique => (None, Callees::new()),
        };
        visit.load_what_was_read();
        visit.run_stages(&[Stage::Read, Stage::Clean])?;
        // With nothing to wait for, it takes the second stage while it is in the world.
        let waits = visit.worker.has_calls_to_inline();
        if !waits && (visit.worker.has_allocas() || self.schedule.options.passes.is_some()) {
            visit.worker.make_available([]);
            visit.run_stages(&[Stage::Inline])?;
        }
        let body = visit.store()?;
        let body = if waits { Arc::new(body) } else { self.share(symbol, body) };
        let cleaned = Arc::new(Cleaned::new(body, outline.is_some().then(|| callees.clone()), waits, visit.growth));
        if let (Some(twins), Some(outline)) = (&self.twins, outline) {
            twins.add_cleaned(*outline, cleaned.clone());
        }
        Ok(Pending { cleaned, callees })
    }

    fn share(&self, symbol: SymbolId, simplified: Body) -> Arc<Body> {
        match &self.twins {
            Some(twins) => twins.intern(&self.program, symbol, simplified),
            None => Arc::new(simplified),
        }
    }

    /// Only `verify_each` takes in the libraries.
    fn verify_all_unused(&self, tasks: Tasks) {
        let count = if self.schedule.options.verify_each { usize::MAX } else { self.program.input_symbols };
        let unused = self.states.iter().take(count).filter(|(_, state)| !state.reached.load(Relaxed));
        tasks.run(unused.map(|(symbol, _)| symbol).collect(), |worker, symbol, _| self.verify_unused(worker, symbol));
    }

    /// What Heddle could not compile is no fault in a function that it need not compile.
    fn verify_unused(&self, worker: &mut Worker, symbol: SymbolId) {
        match self.program.detail(symbol) {
            Err(error) if error.kind == ErrorKind::Invalid => self.journal.fail(symbol, error),
            Ok(_) if self.has_body(symbol) => self.visit(worker, symbol, |visit| {
                let verified = visit.read().and_then(|_| {
                    visit.load_what_was_read();
                    visit.run_pass(self.schedule.verifier)
                });
                match verified {
                    Err(error) if error.kind == ErrorKind::Invalid => Err(error),
                    _ => Ok(()),
                }
            }),
            _ => {}
        }
    }

    fn callees(&self, cleaned: &Cleaned, own: &[SymbolId]) -> Callees {
        let mut callees: Callees = cleaned.called(own).filter(|&callee| self.has_body(callee)).collect();
        callees.sort_unstable();
        callees
    }

    fn callees_of(&self, symbol: SymbolId) -> &[SymbolId] {
        self.states[symbol].callees.get().map_or(&[], Callees::as_slice)
    }

    /// A function on a cycle is never inlined, so nothing waits for it, and what is left has no cycles.
    fn inlinable_callees(&self, symbol: SymbolId) -> impl Iterator<Item = SymbolId> {
        self.callees_of(symbol).iter().copied().filter(|&callee| !self.program.symbols[callee].is_recursive())
    }

    /// Sets the counters of the second wave.
    fn order_callees_first(&self) -> CalleesFirst {
        let is_pending = |symbol| self.states[symbol].callees.get().is_some();
        let pending: Vec<_> = self.states.keys().filter(|&symbol| is_pending(symbol)).collect();
        for symbol in calls::recursive(&pending, |symbol| self.callees_of(symbol)) {
            self.program.symbols[symbol].recursive.store(true, Relaxed);
        }
        let mut order = CalleesFirst::default();
        for caller in pending {
            let mut waiting = 0;
            for callee in self.inlinable_callees(caller).filter(|&callee| is_pending(callee)) {
                order.callers.add(callee, caller);
                waiting += 1;
            }
            self.states[caller].waiting.store(waiting, Relaxed);
            if waiting == 0 {
                order.ready.push(caller);
            }
        }

        order
    }

    /// The second wave.
    fn inline(&self, worker: &mut Worker, symbol: SymbolId, order: &CalleesFirst, next: &mut Vec<SymbolId>) {
        let Some(Pending { cleaned, callees }) = lock(&self.states[symbol].pending).take() else { return };
        let twins = self.twins.as_ref().zip(cleaned.ingredients(&self.program, &callees));
        let finish = |body: Arc<Body>, next: &mut Vec<SymbolId>| {
            self.program.symbols[symbol].simplified.get_or_init(|| body);
            let callers = order.callers.of(symbol);
            next.extend(callers.filter(|&caller| self.states[caller].waiting.fetch_sub(1, AcqRel) == 1));
        };
        if let Some(found) = twins.as_ref().and_then(|(twins, ingredients)| twins.find_simplified(ingredients)) {
            self.journal.count_growth(found.growth);
            return finish(found.body, next);
        }
        self.visit(worker, symbol, |visit| {
            visit.load(&cleaned.body_for(&callees));
            visit.worker.make_available(self.inlinable_callees(symbol));
            visit.run_stages(&[Stage::Inline])?;
            let simplified = Simplified { body: self.share(symbol, visit.store()?), growth: visit.growth };
            if let Some((twins, ingredients)) = twins {
                twins.add_simplified(ingredients, &callees, &simplified);
            }
            finish(simplified.body, next);
            Ok(())
        });
    }

    /// The third wave.
    fn finish(&self, worker: &mut Worker, symbol: SymbolId, next: &mut Vec<SymbolId>) {
        let entry = &self.program.symbols[symbol];
        if entry.kind == SymbolKind::Variable {
            return self.claim(self.program.addresses_in_initializer(symbol), |state| &state.live, next);
        }
        self.visit(worker, symbol, |visit| {
            if !entry.defined {
                return self.check_undefined(entry);
            }
            let unread = || Error::new(ErrorKind::Internal, "internal error: a function was needed but never read");
            visit.load(entry.simplified.get().ok_or_else(unread)?);
            visit.worker.world().insert_resource(Available::All);
            visit.run_stages(&[Stage::Optimise, Stage::Emit])?;
            let finished = match self.schedule.options.emit {
                Emit::Ptx => {
                    let world = visit.worker.world();
                    let assembled =
                        assembly::is_attempted(self.schedule.options).then(|| sass::passes::take_assembled(world));
                    Finished::Ptx(std::mem::take(ptx::emitted(world)), assembled.flatten().map(Box::new))
                }
                Emit::Llvm => Finished::Llvm(visit.store()?),
            };
            match &**self.states[symbol].finished.get_or_init(|| Box::new(finished)) {
                Finished::Ptx(emitted, _) => {
                    self.journal.count_text(emitted.text_bytes());
                    self.claim(emitted.references.iter().copied(), |state| &state.live, next);
                }
                Finished::Llvm(body) => self.claim(body.symbols(), |state| &state.live, next),
            }
            Ok(())
        });
    }

    /// A function may stay undefined for a later link, but no later link brings libdevice.
    fn check_undefined(&self, function: &Symbol) -> Result<()> {
        if self.schedule.options.emit == Emit::Llvm || !function.is_of_libdevice() || self.has_library {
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
        let _zone = profile::zone("write", "", 0);
        let started = Instant::now();
        let mut emitted = Vec::new();
        let mut bodies = Vec::new();
        let mut variables = Vec::new();
        let mut kernels = Vec::new();
        let mut code =
            MachineCode { program: &self.program, options: self.schedule.options, functions: SecondaryMap::new() };
        for (symbol, state) in self.states.iter().filter(|(_, state)| state.live.load(Relaxed)) {
            let entry = &self.program.symbols[symbol];
            kernels.extend((entry.kind == SymbolKind::Kernel && entry.defined).then_some(symbol));
            match state.finished.get().map(Box::as_ref) {
                Some(Finished::Ptx(function, assembled)) => {
                    emitted.push((symbol, function));
                    code.functions.extend(assembled.as_deref().map(|assembled| (symbol, assembled)));
                }
                Some(Finished::Llvm(body)) => bodies.push((symbol, body)),
                None if entry.kind == SymbolKind::Variable => variables.push(symbol),
                None => {}
            }
        }
        let bytes = match self.schedule.options.emit {
            Emit::Ptx => ptx::write_module(&self.program, &emitted, &variables)?,
            Emit::Llvm => llvm::print_module(&self.program, &bodies, &variables)?,
        };
        let text = String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into());
        let is_split = self.schedule.options.split_kernels && self.schedule.options.emit == Emit::Ptx;
        let mut remarks = Vec::new();
        let cubin = code.link(&emitted, &variables, &mut remarks)?;
        let units = if is_split { crate::split::split(&code, &emitted, &variables, &mut remarks)? } else { Vec::new() };
        let instructions = self.instructions.load(Relaxed);
        self.journal.time("write", started, instructions);
        let measured = if self.schedule.options.resources { &emitted[..] } else { &[] };
        let kernels =
            kernel::describe(&self.program, &kernels, measured, cubin.as_ref().map(|cubin| &cubin.kernels[..]));
        let cubin = cubin.map(|cubin| cubin.bytes);
        let mut output = Output { text, cubin, kernels, units, instructions, ..self.journal.finish(self.schedule) };
        output.remarks.extend(remarks);
        // These two ran before anything was counted.
        let early = output.timings.iter_mut().filter(|timing| matches!(timing.name, "index" | "link"));
        early.for_each(|timing| timing.instructions = instructions);
        Ok(output)
    }
}
