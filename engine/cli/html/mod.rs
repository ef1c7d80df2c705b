//! `--html`: one page, which needs no other file, on how a kernel went through the passes.
//!
//! All that comes from the input goes into the page through `escape`.

mod changes;
mod stages;

use std::time::Duration;

use heddle::{Emit, Engine, Input, Options, Output, Remark, Result, Timing};

use crate::request::Request;
use crate::toolchain::Toolchain;
use crate::usage;
use changes::{DiffLine, Mark};
use stages::Snapshot;

/// Compiles the inputs, and gives the module and its page.
pub fn compile(engine: &Engine, request: &Request, options: &Options, tools: &Toolchain) -> Result<(Output, String)> {
    let inputs = request.inputs.iter().map(|input| tools.open(input, options)).collect::<Result<Vec<_>>>()?;
    let output = engine.compile(&inputs, options)?;
    let page = page(engine, &inputs, options, &output)?;
    Ok((output, page))
}

/// `output` is what `inputs` gave under `options`, which asked for timings.
fn page(engine: &Engine, inputs: &[Input], options: &Options, output: &Output) -> Result<String> {
    // Printing would distort the timings, so it has a compilation of its own.
    let print_after = vec!["all".to_owned()];
    let watching = Options { print_after, stats: true, resources: true, remarks: true, ..options.clone() };
    let kept = options.keep.first().filter(|_| options.keep.len() == 1);
    let count = output.kernels.len();
    if kept.is_none() && count != 1 {
        return Err(usage(format!("--html shows one kernel, and there are {count}; name one function with --keep")));
    }
    let watched = engine.compile(inputs, &watching)?;
    let functions = stages::functions(&watched.log);
    let meant = kept.map(|name| (name, heddle::symbols_named(name, functions.iter().map(String::as_str))));
    if let Some((name, several @ [_, _, ..])) = meant.as_ref().map(|(name, symbols)| (name, &symbols[..])) {
        let list = several.join("; ");
        return Err(usage(format!("--html shows one function, and {name} could be any of {list}")));
    }
    let kept = meant.as_ref().map(|(name, symbols)| symbols.first().copied().unwrap_or(name));
    let Some((name, stages)) = stages::of_function(&watched.log, kept) else {
        return Err(usage("--html shows a function, but --keep names a variable".to_owned()));
    };

    let highest = stages.iter().map(Snapshot::peak).max().unwrap_or(0).max(1);
    let mut links = String::new();
    let mut sections = String::new();
    for (index, stage) in stages.iter().enumerate() {
        let previous = &stages[index.saturating_sub(1)];
        let diff = changes::between(&previous.lines, &stage.lines);
        links += &stage_link(index, stage, &diff, highest);
        sections += &stage_section(index, stage, &diff, highest);
    }
    let form = if options.emit == Emit::Ptx { "PTX" } else { "Module" };
    let remarks: Vec<_> = watched.remarks.iter().filter(|remark| remark.function == name).collect();
    Ok(format!(
        "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width\">\n<title>{name} · Heddle</title>\n\
         <style>\n{style}</style>\n\
         <header><h1>{name}</h1><p>{target}, -{level:?}{resources}</p>\
         <label><input type=\"checkbox\" id=\"only-changes\"> Only changes</label></header>\n\
         <nav><p><b>Pass</b><ins></ins><del></del><i>Size</i><span>Registers</span></p>\n\
         {links}<a href=\"#output\"><b>{form}</b></a></nav>\n\
         <main>\n{sections}<section id=\"output\"><h2>{form}</h2><pre>{text}</pre></section></main>\n\
         <aside><h2>Remarks</h2>{remarks}<h2>Time by pass<small>for the module</small></h2>{times}</aside>\n\
         <script>\n{script}</script>\n</html>\n",
        name = escape(&heddle::demangle(&name)),
        style = include_str!("page.css"),
        target = options.target,
        level = options.level,
        resources = resources(&watched),
        text = escape(&output.text),
        remarks = remark_list(&remarks),
        times = time_table(&output.timings),
        script = include_str!("page.js"),
    ))
}

/// `highest` is the most registers that are live in any stage.
fn stage_link(index: usize, stage: &Snapshot, diff: &[DiffLine], highest: u64) -> String {
    let count = |mark: Mark| diff.iter().filter(|line| line.mark == mark).count();
    format!(
        "<a href=\"#stage-{index}\"><b>{title}</b><ins>+{added}</ins><del>−{removed}</del><i>{size}</i>{bar}</a>\n",
        title = if index == 0 { "as read" } else { stage.pass },
        added = count(Mark::Added),
        removed = count(Mark::Removed),
        size = stage.size(),
        bar = bar(stage.peak(), highest),
    )
}

fn stage_section(index: usize, stage: &Snapshot, diff: &[DiffLine], highest: u64) -> String {
    format!(
        "<section id=\"stage-{index}\"><h2>{title}<small>{size} instructions, at most {peak} registers live</small>\
         </h2>\n<div class=\"code\">\n{code}</div></section>\n",
        title = if index == 0 { "as read".to_owned() } else { format!("after {}", stage.pass) },
        size = stage.size(),
        peak = stage.peak(),
        code = diff.iter().map(|line| code_row(line, highest)).collect::<String>(),
    )
}

fn escape(text: &str) -> String {
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;");
    text.replace(|letter: char| letter.is_control() && !matches!(letter, '\n' | '\t'), "\u{FFFD}")
}

fn bar(registers: u64, highest: u64) -> String {
    format!("<span style=\"--share:{}%\">{registers}</span>", 100 * registers / highest)
}

fn code_row(row: &DiffLine, highest: u64) -> String {
    let (tag, live) = match row.mark {
        Mark::Kept => ("p", row.line.live),
        Mark::Added => ("ins", row.line.live),
        Mark::Removed => ("del", None),
    };
    let gutter = live.map_or_else(|| "<span></span>".to_owned(), |live| bar(live, highest));
    format!("<{tag}>{gutter}<code>{}</code></{tag}>\n", escape(&row.line.text))
}

fn resources(output: &Output) -> String {
    let [kernel] = &output.kernels[..] else { return String::new() };
    let Some(resources) = kernel.resources else { return String::new() };
    let Some(registers) = resources.registers else { return String::new() };
    format!(
        " · {} registers live in the PTX · {} spills · {} local and {} shared bytes · about {}% occupancy",
        registers.pressure, registers.spills, resources.local_bytes, resources.shared_bytes, registers.occupancy
    )
}

fn remark_list(remarks: &[&Remark]) -> String {
    let item = |remark: &&Remark| {
        let place = remark.source.as_ref().map(|(file, line, column)| format!("{}:{line}:{column}", escape(file)));
        format!(
            "<li><b>{}</b> {} <small>{}</small></li>\n",
            remark.pass,
            escape(&heddle::demangle(&remark.message)),
            place.unwrap_or_default()
        )
    };
    match remarks {
        [] => "<p>No pass has anything to say.</p>".to_owned(),
        _ => format!("<ul>\n{}</ul>", remarks.iter().map(item).collect::<String>()),
    }
}

fn time_table(timings: &[Timing]) -> String {
    let mut timings = timings.to_vec();
    timings.sort_by_key(|timing| std::cmp::Reverse(timing.time));
    let longest = timings.first().map_or(Duration::ZERO, |timing| timing.time).max(Duration::from_nanos(1));
    let row = |name: &str, time: Duration, share: f64| {
        format!("<tr><th>{name}</th><td style=\"--share:{share:.0}%\">{:.3} ms</td></tr>\n", time.as_secs_f64() * 1e3)
    };
    let rows: String = timings
        .iter()
        .map(|timing| row(timing.name, timing.time, 100.0 * timing.time.div_duration_f64(longest)))
        .collect();
    format!("<table>\n{}{rows}</table>", row("total", timings.iter().map(|timing| timing.time).sum(), 0.0))
}
