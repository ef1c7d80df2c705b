//! Reads one function's forms back from the log that `print_after` writes.

use std::collections::BTreeSet;

use crate::ir_text;

#[derive(PartialEq)]
pub struct Line {
    pub text: String,
    /// The registers that are live after it.
    pub live: Option<u64>,
}

/// The function as a pass left it.
pub struct Snapshot<'l> {
    pub pass: &'l str,
    pub lines: Vec<Line>,
}

impl Snapshot<'_> {
    pub fn size(&self) -> usize {
        self.lines.iter().filter(|line| line.text.starts_with("  ")).count()
    }

    pub fn peak(&self) -> u64 {
        self.lines.iter().filter_map(|line| line.live).max().unwrap_or(0)
    }
}

/// The names of the functions in the log, without the copies that the compiler makes of a mangled one.
pub fn functions(log: &str) -> BTreeSet<String> {
    let headers = log.lines().filter(|line| line.starts_with("define "));
    let names = headers.filter_map(|header| ir_text::names(header, "@").next()).map(|(_, name)| unquote(&name[1..]));
    let names = BTreeSet::from_iter(names);
    let is_copy = |name: &str| {
        name.rsplit_once('.').is_some_and(|(original, _)| original.starts_with("_Z") && names.contains(original))
    };
    names.iter().filter(|name| !is_copy(name)).cloned().collect()
}

/// The name and the stages of the function `name`, or else of the first kernel, without those that changed nothing.
pub fn of_function<'l>(log: &'l str, name: Option<&str>) -> Option<(String, Vec<Snapshot<'l>>)> {
    let mut name = name.map(str::to_owned);
    let mut stages = Vec::<Snapshot>::new();
    let mut lines = log.lines().peekable();
    while let Some(pass) = lines.find_map(|line| line.strip_prefix("; after ")) {
        let header = *lines.peek()?;
        let (start, defined) = ir_text::names(header, "@").next()?;
        let defined = Some(unquote(&defined[1..]));
        if name.is_none() && header[..start].contains("ptx_kernel") {
            name.clone_from(&defined);
        }
        if name != defined {
            continue;
        }
        let body = lines.by_ref().take_while(|line| *line != "}").filter(|line| !line.is_empty());
        let lines: Vec<_> = body.chain(["}"]).map(line).collect();
        if stages.last().is_none_or(|last| last.lines != lines) {
            stages.push(Snapshot { pass, lines });
        }
    }
    if stages.is_empty() { None } else { Some((name?, stages)) }
}

fn line(printed: &str) -> Line {
    let counted = printed.rsplit_once(" ; live ").and_then(|(text, live)| Some((text, live.parse().ok()?)));
    let (text, live) = counted.map_or((printed, None), |(text, live)| (text, Some(live)));
    Line { text: ir_text::without_metadata(text), live }
}

/// A name without its quotes, and with each backslash and two hexadecimal digits as their byte.
fn unquote(name: &str) -> String {
    let mut pieces = name.trim_matches('"').split('\\');
    let mut bytes = pieces.next().unwrap_or_default().as_bytes().to_vec();
    for (code, rest) in pieces.filter_map(|piece| piece.split_at_checked(2)) {
        bytes.extend(u8::from_str_radix(code, 16).into_iter().chain(rest.bytes()));
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
