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
//! ```
//!
//! Unless it is `unchanged`, an `error` or run, the output must also equal `NAME.expected`. `HEDDLE_BLESS=1 cargo test
//! --test files` rewrites those files, and `HEDDLE_FILES=gvn/` runs only the tests whose paths hold that text.
//! A line `; ---` parts a file into inputs that are compiled and checked one by one.

mod common;

use std::fs;
use std::path::{Path, PathBuf};

use common::{Ran, heddle, run};

#[test]
fn files_give_what_they_expect() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/files");
    let filter = std::env::var("HEDDLE_FILES").unwrap_or_default();
    let is_chosen =
        |path: &PathBuf| path.extension() == Some("ll".as_ref()) && path.to_string_lossy().contains(&filter);
    let paths: Vec<_> = entries(&root).iter().flat_map(|folder| entries(folder)).filter(is_chosen).collect();
    assert!(!paths.is_empty(), "no file test matches `{filter}`");
    let failure = |path: &PathBuf| check_file(path).err().map(|why| format!("{}: {why}", path.display()));
    let failures: Vec<_> = paths.iter().filter_map(failure).collect();
    assert!(failures.is_empty(), "{} of {} failed\n\n{}", failures.len(), paths.len(), failures.join("\n\n"));
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

fn directives<'t>(text: &'t str, name: &'t str) -> impl Iterator<Item = &'t str> {
    text.lines().filter_map(move |line| line.trim_start().strip_prefix("; ")?.strip_prefix(name)).map(str::trim)
}

fn check_file(path: &Path) -> Result<(), String> {
    let text = fs::read_to_string(path).unwrap().replace("\r\n", "\n");
    let mut flags = directives(&text, "flags:").next().ok_or("it has no `; flags:` line")?;
    let mut outputs = Vec::new();
    for input in text.split("\n; ---\n") {
        flags = directives(input, "flags:").next().unwrap_or(flags);
        outputs.extend(check_input(input, flags)?);
    }
    if outputs.is_empty() {
        return Ok(());
    }
    let (expected_path, found) = (path.with_extension("expected"), outputs.join("\n; ---\n"));
    if std::env::var_os("HEDDLE_BLESS").is_some() {
        return fs::write(expected_path, found).map_err(|error| error.to_string());
    }
    let expected = fs::read_to_string(expected_path).map_err(|_| "it has no .expected file; set HEDDLE_BLESS=1")?;
    same(&expected.replace("\r\n", "\n"), &found)
}

fn compile(input: &str, flags: &str) -> Ran {
    let words: Vec<_> = ["compile", "-", "--verify-each"].into_iter().chain(flags.split_whitespace()).collect();
    run(&mut heddle(&std::env::temp_dir(), &words), input)
}

/// Returns the output, where it is to be compared with the `.expected` file.
fn check_input(input: &str, flags: &str) -> Result<Option<String>, String> {
    let Ran { status, stdout, stderr } = compile(input, flags);
    if let Some(wanted) = directives(input, "error:").find(|wanted| status != Some(1) || !stderr.contains(wanted)) {
        return Err(format!("expected the error `{wanted}`, but the status is {status:?}\n{stderr}"));
    }
    if directives(input, "error:").next().is_some() {
        return Ok(None);
    }
    if status != Some(0) {
        return Err(format!("the status is {status:?}\n{stderr}"));
    }
    let mut rest = stdout.as_str();
    for wanted in directives(input, "has:") {
        rest = rest.split_once(wanted).ok_or_else(|| format!("the output lacks `{wanted}`\n{stdout}"))?.1;
    }
    if let Some(unwanted) = directives(input, "lacks:").find(|unwanted| stdout.contains(unwanted)) {
        return Err(format!("the output has `{unwanted}`\n{stdout}"));
    }
    for counter in directives(input, "counts:") {
        let stats = compile(input, &format!("{flags} --stats")).stderr;
        if !stats.split_whitespace().any(|word| word == counter) {
            return Err(format!("nothing is counted as `{counter}`\n{stats}"));
        }
    }
    let runs: Vec<_> = input.split("; run:").skip(1).collect();
    runs.iter().try_for_each(|comments| check_run(input, flags, comments))?;
    if directives(input, "unchanged").any(str::is_empty) {
        return same(&compile(input, "--passes scalarize --emit llvm").stdout, &stdout).map(|()| None);
    }
    Ok(runs.is_empty().then_some(stdout))
}

/// `comments` starts with the launch, and holds what is expected of it.
fn check_run(input: &str, flags: &str, comments: &str) -> Result<(), String> {
    let launch = comments.lines().next().unwrap_or_default();
    let wanted: Vec<_> = directives(comments, "gives:").flat_map(str::split_whitespace).collect();
    let flags = flags.replace("--emit llvm", "");
    let own: Vec<_> = flags.split_whitespace().collect();
    let is_pass_list = |index: usize| own[index.saturating_sub(1)..=index].contains(&"--passes");
    let at_level =
        |level| (0..own.len()).filter(|&index| !is_pass_list(index)).map(|index| own[index]).chain([level]).collect();
    for flags in [own.clone(), at_level("-O0"), at_level("-O3")] {
        let mut command = heddle(&std::env::temp_dir(), &["run", "-", "--verify-each", "--device", "simulator", "-q"]);
        let Ran { status, stdout, stderr } = run(command.args(&flags).args(launch.split_whitespace()), input);
        let is_right = match directives(comments, "stops:").next() {
            Some(text) => matches!(status, Some(1 | 2)) && stderr.contains(text),
            None => status == Some(0) && stdout.split_whitespace().eq(wanted.iter().copied()),
        };
        if !is_right {
            return Err(format!("with `{}`, the run `{launch}` gives\n{stdout}{stderr}", flags.join(" ")));
        }
    }
    Ok(())
}

fn same(expected: &str, found: &str) -> Result<(), String> {
    if expected == found {
        return Ok(());
    }
    let line = expected.lines().zip(found.lines()).take_while(|(one, other)| one == other).count();
    let from_there = |text: &str| text.lines().skip(line).take(8).collect::<Vec<_>>().join("\n");
    Err(format!("from line {}, expected\n{}\nbut found\n{}", line + 1, from_there(expected), from_there(found)))
}
