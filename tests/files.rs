//! File tests: each `tests/files/FOLDER/NAME.ll` goes through the command, as its comments direct.
//!
//! ```text
//! ; flags: --passes gvn --emit llvm   the flags; --verify-each is always added
//! ; has: TEXT                         the output holds this, after what the last `has` matched
//! ; lacks: TEXT                       the output does not hold this
//! ; unchanged                         the output is what `--passes scalarize` gives
//! ; error: TEXT                       the input is refused, with this in the message
//! ; counts: dse.merged                `--stats` has this counter, so the pass did that
//! ; run: --block 2 -- i32:2           the kernel runs on the simulator: with the flags, at -O0 and at -O3
//! ; gives: buffer 0 = 1 2             that run shows this, and where no such line follows it, nothing
//! ; stops: TEXT                       that run fails, with this in the message
//! ; uncovered: TEXT                   Heddle's assembler refuses that run's input, with this in the message
//! ```
//!
//! Unless it is `unchanged`, an `error` or run, the output must also equal `NAME.expected`, which `HEDDLE_BLESS=1`
//! rewrites. A line `; ---` divides a file into cases that are compiled and checked one by one.
//!
//! A run that must succeed is also made as a cubin from Heddle's assembler, unless the flags name another target.
//!
//! Each file is a test named `FOLDER/NAME.ll`, so `cargo test --test files gvn/` runs one folder.

mod common;

use std::fs;
use std::path::Path;
use std::process::ExitCode;

use common::{Ran, heddle, run};
use libtest_mimic::{Arguments, Trial};
use similar::TextDiff;
use walkdir::WalkDir;

const SEPARATOR: &str = "\n; ---\n";

fn main() -> ExitCode {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/files");
    let mut tests = Vec::new();
    for entry in WalkDir::new(&root).sort_by_file_name() {
        let path = entry.unwrap().into_path();
        if path.extension().is_some_and(|extension| extension == "ll") {
            let name = path.strip_prefix(&root).unwrap().to_string_lossy().replace('\\', "/");
            tests.push(Trial::test(name, move || Ok(check_file(&path)?)));
        }
    }
    assert!(!tests.is_empty(), "{} holds no tests", root.display());
    tests.push(Trial::test("wrong_directives_are_errors", || {
        wrong_directives_are_errors();
        Ok(())
    }));
    libtest_mimic::run(&Arguments::from_args(), tests).exit_code()
}

/// One input of a file, and what its directives ask.
#[derive(Default)]
struct Case<'t> {
    input: &'t str,
    flags: Option<&'t str>,
    has: Vec<&'t str>,
    lacks: Vec<&'t str>,
    errors: Vec<&'t str>,
    counters: Vec<&'t str>,
    is_unchanged: bool,
    runs: Vec<Run<'t>>,
}

#[derive(Default)]
struct Run<'t> {
    launch: &'t str,
    /// The words that it must print.
    gives: Vec<&'t str>,
    stops: Option<&'t str>,
    uncovered: Option<&'t str>,
}

/// The name and the value of a directive: a comment that starts with one word and a colon, or is one lower-case word.
fn split_directive(line: &str) -> Option<(&str, &str)> {
    let comment = line.trim().strip_prefix(';')?.trim_start();
    let (name, value) = match comment.split_once(':') {
        Some(parts) => parts,
        None if comment.starts_with(char::is_lowercase) => (comment, ""),
        None => return None,
    };
    let is_word = !name.is_empty() && name.chars().all(|letter| letter.is_ascii_alphabetic() || "-_".contains(letter));
    is_word.then_some((name, value.trim()))
}

impl<'t> Case<'t> {
    fn parse(input: &'t str) -> Result<Self, String> {
        let mut case = Self { input, ..Self::default() };
        for (name, value) in input.lines().filter_map(split_directive) {
            match (name, case.runs.last_mut()) {
                ("flags", _) if case.flags.is_some() => return Err("a case has `; flags:` twice".to_owned()),
                ("flags", _) => case.flags = Some(value),
                ("has", _) => case.has.push(value),
                ("lacks", _) => case.lacks.push(value),
                ("error", _) => case.errors.push(value),
                ("counts", _) => case.counters.push(value),
                ("unchanged", _) => case.is_unchanged = true,
                ("run", _) => case.runs.push(Run { launch: value, ..Run::default() }),
                ("gives", Some(run)) => run.gives.extend(value.split_whitespace()),
                ("stops", Some(run)) => run.stops = Some(value),
                ("uncovered", Some(run)) => run.uncovered = Some(value),
                ("gives" | "stops" | "uncovered", None) => return Err(format!("`; {name}:` follows no `; run:`")),
                _ => return Err(format!("unknown directive `{name}`")),
            }
        }
        Ok(case)
    }
}

fn check_file(path: &Path) -> Result<(), String> {
    let text = fs::read_to_string(path).unwrap().replace("\r\n", "\n");
    let outputs = check_cases(&text)?;
    if outputs.is_empty() {
        return Ok(());
    }
    let found = outputs.join(SEPARATOR);
    let expected_path = path.with_extension("expected");
    if std::env::var_os("HEDDLE_BLESS").is_some() {
        return fs::write(expected_path, found).map_err(|error| error.to_string());
    }
    let expected = fs::read_to_string(expected_path).map_err(|_| "it has no .expected file; set HEDDLE_BLESS=1")?;
    check_equal(&expected.replace("\r\n", "\n"), &found)
}

/// Returns the outputs that are to be compared with the `.expected` file.
fn check_cases(text: &str) -> Result<Vec<String>, String> {
    let mut last_flags = None;
    let mut outputs = Vec::new();
    let mut first_line = 1;
    for input in text.split(SEPARATOR) {
        let locate = |problem: String| format!("in the case from line {first_line}: {problem}");
        let case = Case::parse(input).map_err(locate)?;
        last_flags = case.flags.or(last_flags);
        let flags = last_flags.ok_or("it has no `; flags:` line")?;
        outputs.extend(check_case(&case, flags).map_err(locate)?);
        first_line += input.matches('\n').count() + SEPARATOR.matches('\n').count();
    }
    Ok(outputs)
}

fn compile(input: &str, flags: &str) -> Ran {
    let mut command = heddle(&std::env::temp_dir(), &["compile", "-", "--verify-each"]);
    run(command.args(flags.split_whitespace()), input)
}

fn check_case(case: &Case, flags: &str) -> Result<Option<String>, String> {
    let Ran { status, stdout, stderr } = compile(case.input, flags);
    if !case.errors.is_empty() {
        for wanted in &case.errors {
            if status != Some(1) || !stderr.contains(wanted) {
                return Err(format!("expected the error `{wanted}`, but the status is {status:?}\n{stderr}"));
            }
        }
        return Ok(None);
    }
    if status != Some(0) {
        return Err(format!("the status is {status:?}\n{stderr}"));
    }

    let mut rest = stdout.as_str();
    for wanted in &case.has {
        (_, rest) = rest.split_once(wanted).ok_or_else(|| format!("the output lacks `{wanted}`\n{stdout}"))?;
    }
    if let Some(unwanted) = case.lacks.iter().find(|unwanted| stdout.contains(*unwanted)) {
        return Err(format!("the output has `{unwanted}`\n{stdout}"));
    }
    check_counters(case, flags)?;
    for launch in &case.runs {
        check_run(case.input, flags, launch)?;
    }
    if case.is_unchanged {
        check_equal(&compile(case.input, "--passes scalarize --emit llvm").stdout, &stdout)?;
        return Ok(None);
    }
    Ok(case.runs.is_empty().then_some(stdout))
}

fn check_counters(case: &Case, flags: &str) -> Result<(), String> {
    if case.counters.is_empty() {
        return Ok(());
    }
    let stats = compile(case.input, &format!("{flags} --stats")).stderr;
    for counter in &case.counters {
        if !stats.split_whitespace().any(|word| word == *counter) {
            return Err(format!("nothing is counted as `{counter}`\n{stats}"));
        }
    }
    Ok(())
}

fn check_run(input: &str, flags: &str, expected: &Run) -> Result<(), String> {
    let flags = flags.replace("--emit llvm", "");
    let own_flags: Vec<_> = flags.split_whitespace().collect();
    let mut ways = vec![own_flags.clone(), at_level(&own_flags, "-O0"), at_level(&own_flags, "-O3")];
    // What stops a run is told in terms of the PTX.
    if expected.stops.is_none() {
        ways.extend([&ways[1], &ways[2]].map(|flags| as_machine_code(flags)).into_iter().flatten().collect::<Vec<_>>());
    }
    for flags in ways {
        let mut command = heddle(&std::env::temp_dir(), &["run", "-", "--verify-each", "--device", "simulator", "-q"]);
        command.args(&flags).args(expected.launch.split_whitespace());
        let Ran { status, stdout, stderr } = run(&mut command, input);
        let is_right = match expected.stops.or(expected.uncovered.filter(|_| flags.contains(&"--assembler"))) {
            Some(message) => matches!(status, Some(1 | 2)) && stderr.contains(message),
            None => status == Some(0) && stdout.split_whitespace().eq(expected.gives.iter().copied()),
        };
        if !is_right {
            return Err(format!("with `{}`, the run `{}` gives\n{stdout}{stderr}", flags.join(" "), expected.launch));
        }
    }
    Ok(())
}

/// The flags, with the whole pipeline of `level` in place of any `--passes LIST`.
fn at_level<'t>(flags: &[&'t str], level: &'t str) -> Vec<&'t str> {
    let mut flags = flags.to_vec();
    if let Some(start) = flags.iter().position(|flag| *flag == "--passes") {
        flags.drain(start..start + 2);
    }
    flags.push(level);
    flags
}

/// The flags for a cubin from Heddle's assembler, unless they name another target than it has.
fn as_machine_code<'t>(flags: &[&'t str]) -> Option<Vec<&'t str>> {
    let target = flags.iter().skip_while(|flag| **flag != "--arch").nth(1);
    match target {
        None => Some([flags, &["--arch", "sm_90", "--assembler", "heddle"]].concat()),
        Some(target) if target.starts_with("sm_90") => Some([flags, &["--assembler", "heddle"]].concat()),
        Some(_) => None,
    }
}

fn check_equal(expected: &str, found: &str) -> Result<(), String> {
    if expected == found {
        return Ok(());
    }
    Err(TextDiff::from_lines(expected, found).unified_diff().header("expected", "found").to_string())
}

fn wrong_directives_are_errors() {
    let check = |line: &str| check_cases(&format!("; flags: -O0\n{line}\ndefine void @f() {{\n  ret void\n}}\n"));
    for (line, message) in [
        ("; hass: ret", "unknown directive `hass`"),
        ("  ;CHECK-NOT: ret", "unknown directive `CHECK-NOT`"),
        ("; unchaged", "unknown directive `unchaged`"),
        ("; gives: buffer 0 = 1", "follows no `; run:`"),
        ("; flags: -O3", "twice"),
        (";has: mul", "the output lacks `mul`"),
    ] {
        let problem = check(line).expect_err(line);
        assert!(problem.contains(message), "{line}: {problem}");
    }
    check("; Plain prose: a comment like any other.").unwrap();
}
