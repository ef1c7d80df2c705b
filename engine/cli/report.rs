//! What the command says: errors, timings and the pipeline.

use std::collections::BTreeMap;
use std::io::Write;
use std::time::Duration;

use heddle::{Error, ErrorKind, Kernel, Output, Parallelism, Registers, Resources, Timing};
use serde_json::json;

use crate::arguments::{Format, LEVELS};

/// Writes to standard error, if that is still open.
pub fn say(text: &str) {
    let _ = std::io::stderr().write_all(text.as_bytes());
}

pub fn plural(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Spells out control characters, so that a name from the input cannot steer a terminal or forge a line.
fn printable(text: &str) -> String {
    let is_shown = |letter: char| !letter.is_control() || letter == '\t';
    text.chars().map(|it| if is_shown(it) { it.to_string() } else { format!("\\{:02X}", u32::from(it)) }).collect()
}

/// The message, and under it the source line with a mark at the column.
pub fn error(error: &Error) -> String {
    /// Characters of a long line to show on each side of the column.
    const CONTEXT: usize = 100;
    let mut message = match error.function {
        Some(_) => printable(&error.to_string()),
        // Such as what clang or ptxas said, which has lines of its own.
        None => error.to_string().split('\n').map(printable).collect::<Vec<_>>().join("\n"),
    };
    if error.kind == ErrorKind::Internal {
        message +=
            "\nThis is a fault in Heddle. `heddle reduce`, with the same input and flags, makes a small case of it.";
    }
    let Some(position) = &error.position else { return format!("error: {message}\n") };
    let column = position.column.saturating_sub(1) as usize;
    let skipped = column.saturating_sub(CONTEXT);
    let visible = position.text.chars().skip(skipped).take(2 * CONTEXT);
    let line: String = visible.map(|it| if it.is_control() { ' ' } else { it }).collect();
    let (before, after) = (skipped > 0, position.text.chars().count() > skipped + 2 * CONTEXT);
    let [before, after] = [before, after].map(|is_cut| if is_cut { "..." } else { "" });
    let (number, indent) = (position.line.to_string(), " ".repeat(before.len() + column - skipped));
    format!("error: {message}\n {number} | {before}{line}{after}\n {} | {indent}^\n", " ".repeat(number.len()))
}

/// The log and the remarks of one module. As JSON, each remark is an object on a line of its own.
pub fn notes(output: &Output, format: Option<Format>) -> String {
    let remarks = output.remarks.iter().map(|remark| {
        if let Some(Format::Json) = format {
            let source = remark.source.as_ref().map(|(file, line, column)| json!({ "file": file, "line": line, "column": column }));
            let fields = json!({ "function": remark.function, "pass": remark.pass, "message": remark.message, "source": source });
            return format!("{fields}\n");
        }
        let place = remark.source.as_ref().map(|(file, line, column)| format!("{file}:{line}:{column}: "));
        let text = format!("{}in @{}: {}: {}", place.unwrap_or_default(), remark.function, remark.pass, remark.message);
        format!("remark: {}\n", printable(&text))
    });
    output.log.clone() + &remarks.collect::<String>()
}

/// Sums over modules.
#[derive(Default)]
pub struct Totals {
    pub kernels: usize,
    pub instructions: u64,
    timings: Vec<Timing>,
    parallelism: Parallelism,
    counters: BTreeMap<&'static str, u64>,
    /// The rows of the table of resources.
    usage: String,
}

impl Totals {
    pub fn add(&mut self, output: &Output) {
        self.kernels += output.kernels.len();
        self.instructions += output.instructions;
        self.parallelism.add(&output.parallelism);
        self.usage.extend(output.kernels.iter().filter_map(usage_row));
        output.counters.iter().for_each(|(name, amount)| *self.counters.entry(name).or_default() += amount);
        // Each module has the same order, but not every row.
        let mut at = 0;
        for timing in &output.timings {
            match self.timings.iter().position(|total| total.name == timing.name) {
                Some(found) => {
                    self.timings[found].add(timing);
                    at = found;
                }
                None => self.timings.insert(at, *timing),
            }
            at += 1;
        }
    }

    /// The counters, and the timings if they were asked for.
    pub fn tables(&self, format: Option<Format>) -> String {
        let counters: String = self.counters.iter().map(|(name, amount)| format!("{amount:>12}  {name}\n")).collect();
        let total: Duration = self.timings.iter().map(|timing| timing.time).sum();
        let rate = |instructions: u64, time: Duration| instructions as f64 / time.as_secs_f64().max(1e-9);
        let timings = match format {
            None => String::new(),
            Some(Format::Table) => {
                let row = |name: &str, time: Duration, runs: String, instructions: u64| {
                    let (milliseconds, share) = (time.as_secs_f64() * 1e3, 100.0 * time.div_duration_f64(total));
                    let millions = rate(instructions, time) / 1e6;
                    format!("{name:<20}{milliseconds:>10.3}{share:>7.1}%{runs:>9}{instructions:>14}{millions:>12.2}\n")
                };
                let rows = self.timings.iter().map(|it| row(it.name, it.time, it.runs.to_string(), it.instructions));
                let head = "pass                        ms   share     runs  instructions  million/s\n";
                let sum = row("total", total, String::new(), self.instructions);
                format!("{head}{}{sum}{}", rows.collect::<String>(), parallelism_lines(&self.parallelism))
            }
            Some(Format::Json) => {
                let cost = |instructions: u64, time: Duration| {
                    let (seconds, rate) = (time.as_secs_f64(), rate(instructions, time));
                    format!(
                        r#""seconds": {seconds:.9}, "instructions": {instructions}, "instructions_per_second": {rate:.0}"#
                    )
                };
                let row = |it: &Timing| {
                    format!(
                        "\n  {{\"name\": \"{}\", \"runs\": {}, {}}}",
                        it.name,
                        it.runs,
                        cost(it.instructions, it.time)
                    )
                };
                let rows: Vec<_> = self.timings.iter().map(row).collect();
                let (sum, parallelism) = (cost(self.instructions, total), parallelism_object(&self.parallelism));
                format!("{{{sum}, \"parallelism\": {parallelism}, \"passes\": [{}\n]}}\n", rows.join(","))
            }
        };
        let head =
            if self.usage.is_empty() { "" } else { "pressure  spills  reloads   local  shared  occupancy  kernel\n" };
        counters + head + &self.usage + &timings
    }
}

fn usage_row(kernel: &Kernel) -> Option<String> {
    let Resources { local_bytes, shared_bytes, registers, .. } = kernel.resources?;
    let (Registers { pressure, spills, reloads, occupancy, .. }, name) = (registers?, &kernel.name);
    Some(format!("{pressure:>8}{spills:>8}{reloads:>9}{local_bytes:>8}{shared_bytes:>8}{occupancy:>10}%  {name}\n"))
}

const PROJECTED_CORES: [u32; 2] = [16, 64];

fn parallelism_lines(found: &Parallelism) -> String {
    let row = |name: &str, time: Duration| {
        let share = 100.0 * time.div_duration_f64(found.work.max(Duration::from_nanos(1)));
        format!("{name:<20}{:>10.3}{share:>7.1}%\n", time.as_secs_f64() * 1e3)
    };
    let gains = PROJECTED_CORES.map(|cores| {
        let (least, most) = found.projected_gain(cores);
        format!("{least:.1} to {most:.1} on {cores} cores")
    });
    let (serial, path) = (row("serial", found.serial), row("critical path", found.critical_path));
    format!("{serial}{path}projected gain, not measured: {}\n", gains.join(", "))
}

fn parallelism_object(found: &Parallelism) -> serde_json::Value {
    let gains = PROJECTED_CORES.map(|cores| {
        let (least, most) = found.projected_gain(cores);
        json!({ "cores": cores, "least": least, "most": most })
    });
    json!({
        "work_seconds": found.work.as_secs_f64(),
        "serial_seconds": found.serial.as_secs_f64(),
        "critical_path_seconds": found.critical_path.as_secs_f64(),
        "projected_gain": gains,
    })
}

/// The text of `heddle targets`.
pub fn targets() -> String {
    let row = |heddle::TargetInfo { target, adds, checked, .. }| {
        let (version, checked) = (target.least_ptx_version(), if checked { "yes" } else { "no" });
        format!("{:<9}{}.{}  {checked:<9}{adds}", target.to_string(), version / 10, version % 10).trim_end().to_owned()
            + "\n"
    };
    ["target   PTX  checked  adds\n".to_owned()].into_iter().chain(heddle::targets().map(row)).collect()
}

/// The text of `heddle passes`.
pub fn pipeline() -> String {
    let (passes, mut text) = (heddle::passes(), format!("{:<10}{:<20}{:<10}what it does\n", "stage", "pass", "-O"));
    let mut options = BTreeMap::new();
    for (index, pass) in passes.iter().enumerate() {
        let stage = if index > 0 && passes[index - 1].stage == pass.stage { "" } else { pass.stage };
        let levels = LEVELS.iter().map(|(word, level)| if pass.levels.contains(level) { *word } else { "-" });
        let levels = if pass.required { "required".to_owned() } else { levels.collect() };
        text += &format!("{stage:<10}{:<20}{levels:<10}{}\n", pass.name, pass.summary);
        options.extend(pass.options.iter().map(|option| (option.name, option)));
    }
    text += "\nOptions for --set, with their defaults:\n";
    for option in options.values() {
        text += &format!("  {}={} ({})\n      {}\n", option.name, option.default, option.values, option.summary);
    }
    text
}
