//! `heddle run --compare`: a run beside the same at `-O0`, and the search for the pass that makes them differ. With
//! Heddle's assembler, a run of the cubin beside one of the PTX.

use std::process::ExitCode;

use heddle::run::FailureKind;
use heddle::{Level, Options, Output, Result};

use super::{Outcome, Session};
use crate::arguments::LEVELS;
use crate::report;

pub(super) fn compare(session: &Session, options: &Options, outcome: &Outcome) -> Result<ExitCode> {
    let plain = Options { level: Level::O0, passes: None, max_regs: None, bisect: None, ..options.clone() };
    let reference = session.launch(&session.compile(&plain)?, session.flags.max_steps)?;
    let level = LEVELS.iter().find(|(_, level)| *level == options.level).map_or("", |(name, _)| name);
    let title = if options.passes.is_some() { "--passes".to_owned() } else { format!("-O{level}") };
    if could_not_run(&reference) {
        report::say("the run at -O0 did not finish, so nothing was compared\n");
        return session.show(&reference, &[]);
    }
    let Some(difference) = difference(session, &reference, outcome, LEVEL_NAMES) else {
        let status = session.show(outcome, &[("-O0", &reference), (&title, outcome)])?;
        report::say(&format!("-O0 and {title} agree\n"));
        return Ok(status);
    };
    report::say(&format!("-O0 and {title} differ: {difference}\n"));
    report::say(&bisect(session, options, &reference)?);
    Ok(ExitCode::FAILURE)
}

/// On a GPU the driver assembles the PTX, with its own ptxas.
pub(super) fn compare_assemblers(session: &Session, mut module: Output, outcome: &Outcome) -> Result<ExitCode> {
    module.cubin = None;
    let reference = session.launch(&module, session.flags.max_steps)?;
    if could_not_run(&reference) {
        report::say("the run of the PTX did not finish, so nothing was compared\n");
        return session.show(&reference, &[]);
    }
    if let Some(difference) = difference(session, &reference, outcome, ["the PTX", "the cubin"]) {
        report::say(&format!("the PTX and Heddle's cubin differ: {difference}\n"));
        return Ok(ExitCode::FAILURE);
    }
    let status = session.show(outcome, &[("PTX", &reference), ("cubin", outcome)])?;
    report::say("the PTX and Heddle's cubin agree\n");
    Ok(status)
}

/// What could not be run says nothing about the compiler.
fn could_not_run(outcome: &Outcome) -> bool {
    let kind = outcome.report.as_ref().err().map(|failure| failure.kind);
    matches!(kind, Some(FailureKind::Limit | FailureKind::Unsupported | FailureKind::Driver))
}

const LEVEL_NAMES: [&str; 2] = ["the kernel at -O0", "the optimised kernel"];

/// `names` are those of the two runs.
fn difference(session: &Session, reference: &Outcome, other: &Outcome, names: [&str; 2]) -> Option<String> {
    match (&reference.report, &other.report) {
        (Err(one), Err(another)) if one.kind == another.kind => return None,
        (_, Err(failure)) => return Some(format!("{} fails\n{failure}", names[1])),
        (Err(failure), _) => return Some(format!("only {} fails\n{failure}", names[0])),
        _ => {}
    }
    let tolerance = session.flags.tolerance.unwrap_or(0.0);
    for (index, buffer) in session.values.buffers.iter().enumerate() {
        if let Some(text) = buffer.array.difference(&reference.buffers[index], &other.buffers[index], tolerance) {
            return Some(format!("in buffer {index}, {text}"));
        }
    }
    // Threads may print in any order.
    let [mut expected, mut found] = [reference, other].map(|outcome| outcome.printed().lines().collect::<Vec<_>>());
    expected.sort_unstable();
    found.sort_unstable();
    (expected != found).then(|| "they print different lines".to_owned())
}

/// What came of one value of `--bisect`.
struct Attempt {
    differs: bool,
    log: String,
}

/// Says which run of a pass is the first after which the result differs.
fn bisect(session: &Session, options: &Options, reference: &Outcome) -> Result<String> {
    // A miscompiled loop may never end.
    let step_limit = reference.counts().map(|counts| counts.instructions.saturating_mul(20).saturating_add(1 << 24));
    let attempt = |runs: u64| -> Result<Attempt> {
        let output = session.compile(&Options { bisect: Some(runs), print_after: Vec::new(), ..options.clone() })?;
        let outcome = session.launch(&output, step_limit.or(session.flags.max_steps))?;
        Ok(Attempt { differs: difference(session, reference, &outcome, LEVEL_NAMES).is_some(), log: output.log })
    };
    if attempt(0)?.differs {
        return Ok("they differ with no optional pass, so the cause is in lowering or in the back end\n".to_owned());
    }
    let Attempt { differs, mut log } = attempt(u64::MAX)?;
    if !differs {
        return Ok("they agree under --bisect, so the difference does not come with every run\n".to_owned());
    }
    let total_runs = log.split_once("; bisect: made ").and_then(|(_, rest)| rest.split(' ').next()?.parse().ok());
    let mut good = 0;
    let mut bad: u64 = total_runs.unwrap_or(0);
    while good + 1 < bad {
        let middle = good.midpoint(bad);
        let tried = attempt(middle)?;
        if tried.differs {
            bad = middle;
            log = tried.log;
        } else {
            good = middle;
        }
    }
    let culprit = log.split_once("the last was ").and_then(|(_, rest)| rest.lines().next()).unwrap_or("a pass");
    Ok(format!(
        "the difference comes with {culprit}: compare --bisect {good} with --bisect {bad}\n\
         either that pass is wrong, or the kernel's behaviour is undefined or depends on a race\n"
    ))
}
