//! Taking one function through a stage: its passes and their analyses, and the aids to debugging between them.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use heddle_components::limits;
use heddle_components::prelude::*;
use heddle_target_llvm as llvm;

use crate::parallelism::Waves;
use crate::plan::{Plan, Slot, Step};
use crate::tasks::lock;
use crate::worker::Worker;
use crate::{Output, Remark, Timing, cancel, profile};

/// What the tasks of one compilation have to say, besides the code that they make.
#[derive(Default)]
pub struct Journal {
    entries: Mutex<Entries>,
    /// The runs of optional passes so far, under `Options::bisect`.
    optional_runs: AtomicU64,
    /// Toward `limits::PROGRAM_VALUES`.
    values: AtomicU64,
    /// Toward `limits::SPLIT_VALUES`.
    split_values: AtomicU64,
    pub waves: Mutex<Waves>,
}

#[derive(Default)]
struct Entries {
    errors: Vec<(SymbolId, Error)>,
    dumps: Vec<(SymbolId, Vec<u8>)>,
    remarks: Vec<(SymbolId, Remark)>,
    last_optional_run: String,
    output: Output,
}

impl Journal {
    pub fn fail(&self, symbol: SymbolId, error: Error) {
        lock(&self.entries).errors.push((symbol, error));
    }

    /// The limit on the whole program that the tasks so far have passed, if any.
    fn passed_limit(&self) -> Option<Error> {
        let message = if self.split_values.load(Relaxed) > limits::SPLIT_VALUES as u64 {
            format!("splitting wide types into registers adds more than {} values", limits::SPLIT_VALUES)
        } else if self.values.load(Relaxed) > limits::PROGRAM_VALUES {
            format!("the functions together grow past {} values", limits::PROGRAM_VALUES)
        } else {
            return None;
        };
        Some(Error::limit(message))
    }

    /// The first error in source order, which does not depend on the order that tasks ran in.
    pub fn check(&self) -> Result<()> {
        // This comes first, since the tasks that it stopped may have held the other errors.
        if let Some(error) = self.passed_limit() {
            return Err(error);
        }
        let errors = std::mem::take(&mut lock(&self.entries).errors);
        errors.into_iter().min_by_key(|(symbol, _)| *symbol).map_or(Ok(()), |(_, error)| Err(error))
    }

    /// Counts one run of an optimisation toward `Options::bisect`, and says whether it is to be made.
    #[inline]
    pub fn may_optimise(&self, plan: &Plan, describe: impl FnOnce() -> String) -> bool {
        let Some(limit) = plan.options.bisect else { return true };
        let allowed = self.optional_runs.fetch_add(1, Relaxed) < limit;
        if allowed {
            lock(&self.entries).last_optional_run = format!("; the last was {}", describe());
        }
        allowed
    }

    pub fn time(&self, name: &'static str, started: Instant, instructions: u64) {
        self.add_timings(&[Timing { name, time: started.elapsed(), runs: 1, instructions }]);
    }

    fn add_timings(&self, timings: &[Timing]) {
        let totals = &mut lock(&self.entries).output.timings;
        for timing in timings {
            match totals.iter_mut().find(|total| total.name == timing.name) {
                Some(total) => total.add(timing),
                None => totals.push(*timing),
            }
        }
    }

    /// All of the output but the code.
    pub fn finish(&self, plan: &Plan) -> Output {
        let Entries { mut dumps, mut remarks, last_optional_run, mut output, .. } =
            std::mem::take(&mut *lock(&self.entries));
        dumps.sort_by_key(|(symbol, _)| *symbol);
        output.log = dumps.iter().map(|(_, text)| String::from_utf8_lossy(text)).collect();
        if let Some(limit) = plan.options.bisect {
            let runs = self.optional_runs.load(Relaxed);
            output.log += &format!("; bisect: made {} of {runs} runs{last_optional_run}\n", limit.min(runs));
        }
        remarks.sort_by_key(|(symbol, _)| *symbol);
        output.remarks = remarks.into_iter().map(|(_, remark)| remark).collect();
        let steps = ["index", "link", "read"].into_iter().chain(plan.passes.iter().map(|pass| pass.name));
        let order: Vec<_> = steps.chain(["load", "store", "write"]).collect();
        output.timings.sort_by_key(|timing| order.iter().position(|name| *name == timing.name));
        output.timings.retain(|_| plan.options.time_passes);
        output
    }
}

/// Runs `work`, and turns a panic into an error, so that a fault of Heddle's does not end its host.
pub fn guarded<R>(work: impl FnOnce() -> Result<R>) -> Result<R, Fault> {
    let panic = match catch_unwind(AssertUnwindSafe(work)) {
        Ok(result) => return result.map_err(Fault::Error),
        Err(panic) => panic,
    };
    let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    Err(Fault::Panic(message.unwrap_or("a panic").to_owned()))
}

pub enum Fault {
    Error(Error),
    Panic(String),
}

impl Fault {
    pub fn during(self, step: &str) -> Error {
        match self {
            Self::Error(error) => error,
            Self::Panic(message) => Error::new(ErrorKind::Internal, format!("internal error in {step}: {message}")),
        }
    }
}

/// One task's work on one function.
pub struct Visit<'t> {
    pub worker: &'t mut Worker,
    plan: &'t Plan<'t>,
    program: &'t Arc<Program>,
    journal: &'t Journal,
    symbol: SymbolId,
    /// The pass or step that is running.
    doing: &'static str,
    /// Values below this are numbered as the reader numbered them, so it can say where they are.
    values_read: u32,
    timings: Vec<Timing>,
}

impl<'t> Visit<'t> {
    /// Runs `work` on a function. An error goes to the journal.
    pub fn run(
        (plan, program, journal): (&'t Plan<'t>, &'t Arc<Program>, &'t Journal),
        worker: &'t mut Worker,
        symbol: SymbolId,
        work: impl FnOnce(&mut Visit) -> Result<()>,
    ) {
        if let Err(error) = cancel::check(&plan.options.cancel) {
            return journal.fail(symbol, error);
        }
        if journal.passed_limit().is_some() {
            return;
        }
        let mut visit =
            Self { worker, plan, program, journal, symbol, doing: "read", values_read: 0, timings: Vec::new() };
        let result = guarded(|| {
            if let Detail::Function(info) = program.detail(symbol)? {
                visit.worker.begin(program, symbol, info);
            }
            work(&mut visit)
        });
        match result {
            Ok(()) => visit.publish(),
            Err(fault) => {
                // A pass that stopped half way may have left its buffers in any state.
                *visit.worker = Worker::default();
                let error = fault.during(visit.doing);
                let error = if error.file.is_some() { error } else { visit.locate(Value::NONE, Value::NONE, error) };
                journal.fail(symbol, error);
            }
        }
    }

    fn name(&self) -> &'t str {
        &self.program.symbols[self.symbol].name
    }

    #[cold]
    fn locate(&self, at: Value, about: Value, error: Error) -> Error {
        let [at, about] = [at, about].map(|value| if value.0 < self.values_read { value } else { Value::NONE });
        let located = guarded(|| Ok(self.program.source.locate(self.program, self.symbol, at, about, error.clone())));
        located.unwrap_or_else(|_| error.in_function(self.name()))
    }

    fn publish(&mut self) {
        let options = self.plan.options;
        if options.time_passes {
            self.journal.add_timings(&self.timings);
        }
        if options.stats || options.remarks {
            let report = std::mem::take(&mut self.worker.state_mut().report);
            let mut entries = lock(&self.journal.entries);
            for (name, amount) in report.counters {
                *entries.output.counters.entry(name).or_default() += amount;
            }
            for RemarkRecord { pass, message, source } in report.remarks {
                entries.remarks.push((self.symbol, Remark { function: self.name().into(), pass, message, source }));
            }
        }
    }

    /// Does a step under its name, with a timer and a zone where those are wanted.
    #[inline]
    fn step<R>(&mut self, name: &'static str, size: Option<usize>, work: impl FnOnce(&mut Worker) -> R) -> R {
        self.doing = name;
        if !self.plan.options.time_passes && !profile::ENABLED {
            return work(self.worker);
        }
        let size = size.unwrap_or_else(|| self.worker.size());
        let (_zone, started) = (profile::zone(name, self.name(), size), Instant::now());
        let result = work(self.worker);
        self.timings.push(Timing { name, time: started.elapsed(), runs: 1, instructions: size as u64 });
        result
    }

    /// Reads the function from its input, and returns its size.
    pub fn read(&mut self) -> Result<usize> {
        let (program, symbol) = (self.program, self.symbol);
        let size = self.step("read", Some(0), |worker| worker.read(program, symbol))?;
        if let Some(timing) = self.timings.last_mut() {
            timing.instructions = size as u64;
        }
        self.step("load", Some(size), |worker| worker.load(None));
        self.values_read = self.worker.value_count() as u32;
        Ok(size)
    }

    pub fn load(&mut self, body: &Body) {
        self.step("load", Some(body.order.len()), |worker| worker.load(Some(body)));
    }

    /// A copy of the function as it stands, with no spare capacity.
    pub fn store(&mut self) -> Result<Body> {
        self.run_pass(self.plan.cfg)?;
        Ok(self.step("store", None, |worker| worker.store().clone()))
    }

    pub fn run_stage(&mut self, steps: &[Step]) -> Result<()> {
        let asks_reflect = self.worker.state().ops.has(Op::Reflect);
        for step in steps {
            cancel::check(&self.plan.options.cancel)?;
            let pass = self.plan.passes[step.slot];
            let state = self.worker.state();
            let is_wanted = (pass.wanted)(state, &self.plan.settings) && (step.condition)(state);
            if is_wanted && (asks_reflect || !step.only_for_reflect) && (!step.optional || self.may_optimise(pass)) {
                step.needs.iter().try_for_each(|&need| self.run_pass(need))?;
                self.run_pass(step.slot)?;
                if step.verify {
                    self.verify_after(pass)?;
                }
            }
            if step.print {
                self.print_after(pass)?;
            }
        }
        let values = self.worker.value_count();
        self.journal.values.fetch_add(values as u64, Relaxed);
        if std::ptr::eq(steps, &self.plan.clean[..]) {
            let split_values = values.saturating_sub(self.values_read as usize * limits::SPLIT_FACTOR);
            self.journal.split_values.fetch_add(split_values as u64, Relaxed);
        }
        if values > limits::FUNCTION_VALUES {
            return Err(Error::limit(format!("the function has more than {} values", limits::FUNCTION_VALUES)));
        }
        Ok(())
    }

    #[inline]
    pub fn run_pass(&mut self, slot: Slot) -> Result<()> {
        if slot == self.plan.cfg && self.worker.has_current_cfg() {
            return Ok(());
        }
        let pass = self.plan.passes[slot];
        match self.step(pass.name, None, |worker| worker.run(slot, pass)) {
            None => Ok(()),
            Some(Failure { error, at, about }) => Err(self.locate(at, about, error)),
        }
    }

    fn may_optimise(&self, pass: &Pass) -> bool {
        self.journal.may_optimise(self.plan, || format!("{} on @{}", pass.name, self.name()))
    }

    #[cold]
    fn verify_after(&mut self, pass: &Pass) -> Result<()> {
        self.run_pass(self.plan.cfg)?;
        let (slot, verifier) = (self.plan.verify, self.plan.passes[self.plan.verify]);
        let Some(Failure { error, at, about }) = self.step(verifier.name, None, |worker| worker.run(slot, verifier))
        else {
            return Ok(());
        };
        let fault = error.message.replace("{}", &self.worker.describe(about));
        let message = format!("internal error: {} broke {}: {fault}", pass.name, self.worker.describe(at));
        Err(Error::new(ErrorKind::Internal, message))
    }

    #[cold]
    fn print_after(&mut self, pass: &Pass) -> Result<()> {
        let (body, mut text) = (self.store()?, format!("; after {}\n", pass.name).into_bytes());
        llvm::print_function(self.program, self.symbol, &body, &mut text);
        text.push(b'\n');
        lock(&self.journal.entries).dumps.push((self.symbol, text));
        Ok(())
    }
}
