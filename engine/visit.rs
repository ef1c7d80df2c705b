//! Taking one function through a stage: its passes and their analyses, and the aids to debugging between them.

use std::sync::Arc;
use std::time::Instant;

use heddle_components::limits;
use heddle_components::prelude::*;
use heddle_target_llvm as llvm;
use heddle_target_ptx as ptx;
use heddle_target_sass::passes as sass;

use crate::fault::guarded;
use crate::journal::{Growth, Journal};
use crate::output::Timing;
use crate::schedule::{Registered, Schedule, Step};
use crate::worker::Worker;
use crate::{cancel, profile};

/// What the tasks of one compilation share.
#[derive(Clone, Copy)]
pub struct Compilation<'c> {
    pub schedule: &'c Schedule<'c>,
    pub program: &'c Arc<Program>,
    pub journal: &'c Journal,
}

/// One task's work on one function.
pub struct Visit<'t> {
    pub worker: &'t mut Worker,
    schedule: &'t Schedule<'t>,
    program: &'t Arc<Program>,
    journal: &'t Journal,
    symbol: SymbolId,
    /// The pass or step that is running.
    doing: &'static str,
    /// Values below this are numbered as the reader numbered them, so it can say where they are.
    values_read: u32,
    timings: Vec<Timing>,
    /// Of the stages so far.
    pub growth: Growth,
}

impl<'t> Visit<'t> {
    /// Runs `work` on a function. An error goes to the journal.
    pub fn run(
        Compilation { schedule, program, journal }: Compilation<'t>,
        worker: &'t mut Worker,
        symbol: SymbolId,
        work: impl FnOnce(&mut Visit) -> Result<()>,
    ) {
        if let Err(error) = cancel::check(&schedule.options.cancel) {
            return journal.fail(symbol, error);
        }
        if journal.passed_limit().is_some() {
            return;
        }
        let mut visit = Self {
            worker,
            schedule,
            program,
            journal,
            symbol,
            doing: "read",
            values_read: 0,
            timings: Vec::new(),
            growth: Growth::default(),
        };
        let result = guarded(|| program.detail(symbol).and_then(|_| work(&mut visit)));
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
        let options = self.schedule.options;
        if options.time_passes {
            self.journal.add_timings(&self.timings);
        }
        if options.stats || options.remarks {
            let report = std::mem::take(&mut self.worker.state_mut().report);
            self.journal.add_report(self.symbol, self.name(), report);
        }
    }

    /// Does a step under its name, with a timer and a zone where those are wanted.
    #[inline]
    fn timed<R>(&mut self, name: &'static str, size: Option<usize>, work: impl FnOnce(&mut Worker) -> R) -> R {
        self.doing = name;
        if !self.schedule.options.time_passes && !profile::ENABLED {
            return work(self.worker);
        }
        let size = size.unwrap_or_else(|| self.worker.size());
        let _zone = profile::zone(name, self.name(), size);
        let started = Instant::now();
        let result = work(self.worker);
        self.timings.push(Timing { name, time: started.elapsed(), runs: 1, instructions: size as u64 });
        result
    }

    /// Reads the function from its input, and returns its size. `load_what_was_read` puts it into the world.
    pub fn read(&mut self) -> Result<usize> {
        let Self { program, symbol, .. } = *self;
        let size = self.timed("read", Some(0), |worker| worker.read(program, symbol))?;
        if let Some(timing) = self.timings.last_mut() {
            timing.instructions = size as u64;
        }
        Ok(size)
    }

    pub fn load_what_was_read(&mut self) {
        self.begin();
        let size = self.worker.read_body().order.len();
        self.timed("load", Some(size), |worker| worker.load(None));
        self.values_read = self.worker.value_count() as u32;
    }

    fn begin(&mut self) {
        if let Some(info) = self.program.function(self.symbol) {
            self.worker.begin(self.program, self.symbol, info);
        }
    }

    pub fn load(&mut self, body: &Body) {
        self.begin();
        self.timed("load", Some(body.order.len()), |worker| worker.load(Some(body)));
    }

    /// A copy of the function as it stands, with no spare capacity.
    pub fn store(&mut self) -> Result<Body> {
        self.refresh(Analysis::Cfg)?;
        Ok(self.timed("store", None, |worker| worker.store().clone()))
    }

    /// Runs the steps of some stages in turn, and holds the result against the limits.
    pub fn run_stages(&mut self, stages: &[Stage]) -> Result<()> {
        for &stage in stages {
            let asks_reflect = self.worker.state().ops.has(Op::Reflect);
            for step in self.schedule.steps(stage) {
                if asks_reflect || !step.only_for_reflect {
                    self.run_step(step)?;
                }
                if step.print {
                    self.print_after(step.system.pass)?;
                }
            }
        }
        let values = self.worker.value_count();
        let allowance = self.values_read as usize * limits::SPLIT_FACTOR;
        let split_values = if stages.contains(&Stage::Read) { values.saturating_sub(allowance) } else { 0 };
        self.journal.count_growth(Growth { values, split_values });
        self.growth.values += values;
        self.growth.split_values += split_values;
        if values > limits::FUNCTION_VALUES {
            return Err(Error::limit(format!("the function has more than {} values", limits::FUNCTION_VALUES)));
        }
        Ok(())
    }

    #[inline]
    fn run_step(&mut self, step: &Step) -> Result<()> {
        let pass = step.system.pass;
        let state = self.worker.state();
        if step.condition.is_some_and(|condition| !condition(state)) {
            return Ok(());
        }
        if !(pass.wanted)(state, &self.schedule.settings) {
            if step.verify {
                let forms = &mut self.worker.state_mut().forms;
                *forms = forms.with(pass.gives);
            }
            return Ok(());
        }
        if step.optional && !self.may_optimise(pass) {
            return Ok(());
        }
        cancel::check(&self.schedule.options.cancel)?;
        for &analysis in pass.needs {
            self.refresh(analysis)?;
        }
        if step.verify { self.run_and_verify(step.system) } else { self.run_pass(step.system) }
    }

    /// Brings an analysis up to date. Most find out for themselves whether they are.
    #[inline]
    fn refresh(&mut self, analysis: Analysis) -> Result<()> {
        let system = self.schedule.analysis(analysis);
        let is_current = match analysis {
            Analysis::Cfg => self.worker.has_current_cfg(),
            _ => !(system.pass.wanted)(self.worker.state(), &self.schedule.settings),
        };
        if is_current { Ok(()) } else { self.run_pass(system) }
    }

    #[inline]
    pub fn run_pass(&mut self, system: Registered) -> Result<()> {
        match self.timed(system.pass.name, None, |worker| worker.run(system)) {
            None => Ok(()),
            Some(Failure { error, at, about }) => Err(self.locate(at, about, error)),
        }
    }

    fn may_optimise(&self, pass: &Pass) -> bool {
        self.journal.may_optimise(self.schedule, || format!("{} on @{}", pass.name, self.name()))
    }

    /// Runs a pass, and then holds the function against the verifier and the pass against its contract.
    #[cold]
    fn run_and_verify(&mut self, system: Registered) -> Result<()> {
        let pass = system.pass;
        let internal = |message| Error::new(ErrorKind::Internal, format!("internal error: {} {message}", pass.name));
        let before = self.worker.state().version();
        self.run_pass(system)?;

        let state = self.worker.state_mut();
        state.forms = pass.forms_after(state.forms);
        if let Some(analysis) = pass.keeps.iter().find(|&&analysis| !state.version().keeps(analysis, before)) {
            return Err(internal(format!("did not keep the analysis `{}`", heddle_systems::pass_for(*analysis).name)));
        }

        for verifier in self.schedule.form_verifiers(self.worker.state().forms) {
            if let Some(failure) = self.timed(verifier.pass.name, None, |worker| worker.run(verifier)) {
                return Err(internal(format!("broke its form: {}", failure.error.message)));
            }
        }
        if self.worker.state().forms.contains(Form::Selected) {
            return Ok(());
        }

        self.refresh(Analysis::Cfg)?;
        let verifier = self.schedule.verifier;
        if let Some(Failure { error, at, about }) = self.timed(verifier.pass.name, None, |worker| worker.run(verifier))
        {
            let fault = error.message.replace("{}", &self.worker.describe(about));
            return Err(internal(format!("broke {}: {fault}", self.worker.describe(at))));
        }
        let Err(violation) = self.worker.check_forms() else { return Ok(()) };
        Err(internal(format!("broke {}: {}", self.worker.describe(violation.at), violation.message)))
    }

    #[cold]
    fn print_after(&mut self, pass: &Pass) -> Result<()> {
        let mut text = format!("; after {}\n", pass.name).into_bytes();
        let has_machine_code = pass.requires.contains(&Form::Machine) || pass.gives.contains(&Form::Machine);
        if pass.name.starts_with(sass::PREFIX) {
            sass::print_function(self.worker.world(), &mut text);
        } else if has_machine_code && let Some(printer) = self.schedule.steps(Stage::Emit).last() {
            self.run_pass(printer.system)?;
            ptx::write_function(&mut text, ptx::emitted(self.worker.world()));
        } else {
            let body = self.store()?;
            llvm::print_function(self.program, self.symbol, &body, &mut text);
        }
        text.push(b'\n');
        self.journal.add_dump(self.symbol, text);
        Ok(())
    }
}
