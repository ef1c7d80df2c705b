//! The tables of `--stats` and `--time-passes`, summed over modules.

use std::collections::BTreeMap;
use std::time::Duration;

use heddle::{Kernel, Output, Parallelism, Registers, Resources, Timing};
use serde_json::{Value, json};

use crate::report::ReportFormat;

/// The sizes of machine for which the gain from threads is projected.
const PROJECTED_CORES: [u32; 2] = [16, 64];

#[derive(Default)]
pub struct Totals {
    pub kernels: usize,
    pub instructions: u64,
    timings: Vec<Timing>,
    parallelism: Parallelism,
    counters: BTreeMap<&'static str, u64>,
    resource_rows: String,
}

impl Totals {
    pub fn add(&mut self, output: &Output) {
        self.kernels += output.kernels.len();
        self.instructions += output.instructions;
        self.parallelism.add(&output.parallelism);
        self.resource_rows.extend(output.kernels.iter().filter_map(resource_row));
        for (name, amount) in &output.counters {
            *self.counters.entry(name).or_default() += amount;
        }
        // Each module has the same order, but not every row, so a new row goes after the one before it.
        let mut next_row = 0;
        for timing in &output.timings {
            match self.timings.iter().position(|total| total.name == timing.name) {
                Some(row) => {
                    self.timings[row].add(timing);
                    next_row = row + 1;
                }
                None => {
                    self.timings.insert(next_row, *timing);
                    next_row += 1;
                }
            }
        }
    }

    /// The counters, the kernels' resources, and the timings if they were asked for.
    pub fn tables(&self, timing_format: Option<ReportFormat>) -> String {
        let mut text = String::new();
        for (name, amount) in &self.counters {
            text += &format!("{amount:>12}  {name}\n");
        }
        if !self.resource_rows.is_empty() {
            text += "pressure  spills  reloads   local  shared  occupancy  kernel\n";
            text += &self.resource_rows;
        }
        match timing_format {
            Some(ReportFormat::Table) => text + &self.timing_table() + &parallelism_table(&self.parallelism),
            Some(ReportFormat::Json) => text + &format!("{:#}\n", self.timing_json()),
            None => text,
        }
    }

    fn time(&self) -> Duration {
        self.timings.iter().map(|timing| timing.time).sum()
    }

    fn timing_table(&self) -> String {
        let total = self.time();
        let row = |name: &str, time: Duration, runs: &str, instructions: u64| {
            let millions = per_second(instructions, time) / 1e6;
            format!("{}{runs:>9}{instructions:>14}{millions:>12.2}\n", time_columns(name, time, total))
        };
        let mut table = "pass                        ms   share     runs  instructions  million/s\n".to_owned();
        for timing in &self.timings {
            table += &row(timing.name, timing.time, &timing.runs.to_string(), timing.instructions);
        }
        table + &row("total", total, "", self.instructions)
    }

    fn timing_json(&self) -> Value {
        let mut passes = Vec::new();
        for timing in &self.timings {
            let mut pass = cost_json(timing.instructions, timing.time);
            pass["name"] = timing.name.into();
            pass["runs"] = timing.runs.into();
            passes.push(pass);
        }
        let mut whole = cost_json(self.instructions, self.time());
        whole["parallelism"] = parallelism_json(&self.parallelism);
        whole["passes"] = passes.into();
        whole
    }
}

fn per_second(instructions: u64, time: Duration) -> f64 {
    instructions as f64 / time.as_secs_f64().max(1e-9)
}

/// A row's name, its milliseconds, and its share of `total`.
fn time_columns(name: &str, time: Duration, total: Duration) -> String {
    let milliseconds = time.as_secs_f64() * 1e3;
    let share = 100.0 * time.div_duration_f64(total.max(Duration::from_nanos(1)));
    format!("{name:<20}{milliseconds:>10.3}{share:>7.1}%")
}

fn cost_json(instructions: u64, time: Duration) -> Value {
    json!({
        "seconds": time.as_secs_f64(),
        "instructions": instructions,
        "instructions_per_second": per_second(instructions, time).round() as u64,
    })
}

fn resource_row(kernel: &Kernel) -> Option<String> {
    let Resources { local_bytes, shared_bytes, registers, .. } = kernel.resources?;
    let Registers { pressure, spills, reloads, occupancy, .. } = registers?;
    let name = heddle::demangle(&kernel.name);
    Some(format!("{pressure:>8}{spills:>8}{reloads:>9}{local_bytes:>8}{shared_bytes:>8}{occupancy:>10}%  {name}\n"))
}

fn parallelism_table(parallelism: &Parallelism) -> String {
    let serial = time_columns("serial", parallelism.serial, parallelism.work);
    let critical_path = time_columns("critical path", parallelism.critical_path, parallelism.work);
    let gains = PROJECTED_CORES.map(|cores| {
        let (least, most) = parallelism.projected_gain(cores);
        format!("{least:.1} to {most:.1} on {cores} cores")
    });
    format!("{serial}\n{critical_path}\nprojected gain, not measured: {}\n", gains.join(", "))
}

fn parallelism_json(parallelism: &Parallelism) -> Value {
    let gains = PROJECTED_CORES.map(|cores| {
        let (least, most) = parallelism.projected_gain(cores);
        json!({ "cores": cores, "least": least, "most": most })
    });
    json!({
        "work_seconds": parallelism.work.as_secs_f64(),
        "serial_seconds": parallelism.serial.as_secs_f64(),
        "critical_path_seconds": parallelism.critical_path.as_secs_f64(),
        "projected_gain": gains,
    })
}
