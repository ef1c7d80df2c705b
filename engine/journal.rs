//! What the tasks of one compilation have to say, besides the code that they make.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use heddle_components::limits;
use heddle_components::prelude::*;

use crate::output::{Output, Timing};
use crate::parallelism::Waves;
use crate::remark::Remark;
use crate::schedule::Schedule;
use crate::tasks::lock;

/// What the work on one function counts towards the limits of the whole program.
#[derive(Clone, Copy, Default)]
pub struct Growth {
    pub values: usize,
    /// Those that splitting wide types added, beyond the function's own allowance.
    pub split_values: usize,
}

#[derive(Default)]
pub struct Journal {
    entries: Mutex<Entries>,
    /// The runs of optional passes so far, under `Options::bisect`.
    optional_runs: AtomicU64,
    /// Toward `limits::PROGRAM_VALUES`.
    values: AtomicU64,
    /// Toward `limits::SPLIT_VALUES`.
    split_values: AtomicU64,
    /// Toward `limits::TEXT_BYTES`.
    text_bytes: AtomicU64,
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

    pub fn count_growth(&self, growth: Growth) {
        self.values.fetch_add(growth.values as u64, Relaxed);
        if growth.split_values != 0 {
            self.split_values.fetch_add(growth.split_values as u64, Relaxed);
        }
    }

    /// Counts the PTX of a function.
    pub fn count_text(&self, bytes: usize) {
        self.text_bytes.fetch_add(bytes as u64, Relaxed);
    }

    /// The limit on the whole program that the tasks so far have passed, if any.
    pub fn passed_limit(&self) -> Option<Error> {
        let message = if self.split_values.load(Relaxed) > limits::SPLIT_VALUES as u64 {
            format!("splitting wide types into registers adds more than {} values", limits::SPLIT_VALUES)
        } else if self.values.load(Relaxed) > limits::PROGRAM_VALUES {
            format!("the functions together grow past {} values", limits::PROGRAM_VALUES)
        } else if self.text_bytes.load(Relaxed) > limits::TEXT_BYTES as u64 {
            format!("the PTX of the functions together is longer than {} bytes", limits::TEXT_BYTES)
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
    pub fn may_optimise(&self, schedule: &Schedule, describe: impl FnOnce() -> String) -> bool {
        let Some(limit) = schedule.options.bisect else { return true };
        let allowed = self.optional_runs.fetch_add(1, Relaxed) < limit;
        if allowed {
            lock(&self.entries).last_optional_run = format!("; the last was {}", describe());
        }
        allowed
    }

    pub fn time(&self, name: &'static str, started: Instant, instructions: u64) {
        self.add_timings(&[Timing { name, time: started.elapsed(), runs: 1, instructions }]);
    }

    pub fn add_timings(&self, timings: &[Timing]) {
        let totals = &mut lock(&self.entries).output.timings;
        for timing in timings {
            match totals.iter_mut().find(|total| total.name == timing.name) {
                Some(total) => total.add(timing),
                None => totals.push(*timing),
            }
        }
    }

    /// Takes in the counters and remarks of one function.
    pub fn add_report(&self, symbol: SymbolId, function: &str, report: Report) {
        let mut entries = lock(&self.entries);
        for (name, amount) in report.counters {
            *entries.output.counters.entry(name).or_default() += amount;
        }
        for RemarkRecord { pass, message, source } in report.remarks {
            entries.remarks.push((symbol, Remark { function: function.into(), pass, message, source }));
        }
    }

    pub fn add_dump(&self, symbol: SymbolId, text: Vec<u8>) {
        lock(&self.entries).dumps.push((symbol, text));
    }

    /// All of the output but the code.
    pub fn finish(&self, schedule: &Schedule) -> Output {
        let Entries { mut dumps, mut remarks, last_optional_run, mut output, .. } =
            std::mem::take(&mut *lock(&self.entries));
        dumps.sort_by_key(|(symbol, _)| *symbol);
        output.log = dumps.iter().map(|(_, text)| String::from_utf8_lossy(text)).collect();
        if let Some(limit) = schedule.options.bisect {
            let runs = self.optional_runs.load(Relaxed);
            output.log += &format!("; bisect: made {} of {runs} runs{last_optional_run}\n", limit.min(runs));
        }
        remarks.sort_by_key(|(symbol, _)| *symbol);
        // A pass that runs twice, or meets the copies of an unrolled loop, says the same again.
        let mut said = std::collections::HashSet::new();
        output.remarks = remarks.into_iter().map(|(_, remark)| remark).filter(|it| said.insert(it.clone())).collect();
        if schedule.options.time_passes {
            let passes = schedule.registry.iter().map(|action| action.name());
            let order: Vec<_> =
                ["index", "link", "read"].into_iter().chain(passes).chain(["load", "store", "write"]).collect();
            output.timings.sort_by_key(|timing| order.iter().position(|name| *name == timing.name));
        } else {
            output.timings.clear();
        }
        output
    }
}
