//! What the command says on standard error: errors and remarks.

use std::collections::HashSet;
use std::io::Write;

use heddle::{Error, ErrorKind, Output, Position, Remark, demangle};
use serde_json::json;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum ReportFormat {
    #[value(name = "text", alias = "table")]
    Table,
    Json,
}

/// Writes to standard error, if that is still open.
pub fn say(text: &str) {
    let _ = std::io::stderr().write_all(text.as_bytes());
}

pub fn plural(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Escapes control characters, so that a name from the input cannot steer a terminal or forge a line.
fn printable(text: &str) -> String {
    let mut escaped = String::new();
    for letter in text.chars() {
        if letter.is_control() && letter != '\t' {
            escaped += &format!("\\{:02X}", u32::from(letter));
        } else {
            escaped.push(letter);
        }
    }
    escaped
}

/// The message, and under it the source line with a caret at the column.
pub fn error(error: &Error) -> String {
    let mut message = match error.function {
        Some(_) => printable(&error.to_string()),
        // Such as what clang or ptxas said, which has lines of its own.
        None => error.to_string().split('\n').map(printable).collect::<Vec<_>>().join("\n"),
    };
    if error.kind == ErrorKind::Internal {
        message +=
            "\nThis is a fault in Heddle. `heddle reduce`, with the same input and flags, makes a small case of it.";
    }
    let snippet = error.position.as_ref().map(source_snippet).unwrap_or_default();
    format!("error: {message}\n{snippet}")
}

fn source_snippet(position: &Position) -> String {
    /// Characters of a long line to show on each side of the column.
    const CONTEXT: usize = 100;
    let column = position.column.saturating_sub(1) as usize;
    let skipped = column.saturating_sub(CONTEXT);
    let visible = position.text.chars().skip(skipped).take(2 * CONTEXT);
    let line: String = visible.map(|letter| if letter.is_control() { ' ' } else { letter }).collect();
    let before = if skipped > 0 { "..." } else { "" };
    let after = if position.text.chars().count() > skipped + 2 * CONTEXT { "..." } else { "" };

    let number = position.line.to_string();
    let margin = " ".repeat(number.len());
    let indent = " ".repeat(before.len() + column - skipped);
    format!(" {number} | {before}{line}{after}\n {margin} | {indent}^\n")
}

/// The log and the remarks of one module. As JSON, each remark is an object on a line of its own.
pub fn notes(output: &Output, format: Option<ReportFormat>) -> String {
    new_notes(output, format, &mut HashSet::new())
}

/// As [`notes`], without the remarks that were `said` of the module for another target.
pub fn new_notes(output: &Output, format: Option<ReportFormat>, said: &mut HashSet<Remark>) -> String {
    let mut text = output.log.clone();
    for remark in output.remarks.iter().filter(|&remark| said.insert(remark.clone())) {
        text += &match format {
            Some(ReportFormat::Json) => remark_as_json(remark),
            _ => remark_as_text(remark),
        };
        text.push('\n');
    }
    text
}

fn remark_as_json(remark: &Remark) -> String {
    let Remark { function, pass, message, source, .. } = remark;
    let source = source.as_ref().map(|(file, line, column)| json!({ "file": file, "line": line, "column": column }));
    json!({ "function": function, "pass": pass, "message": message, "source": source }).to_string()
}

fn remark_as_text(remark: &Remark) -> String {
    let Remark { function, pass, message, source, .. } = remark;
    let place = source.as_ref().map(|(file, line, column)| format!("{file}:{line}:{column}: ")).unwrap_or_default();
    printable(&format!("remark: {place}{}", demangle(&format!("in @{function}: {pass}: {message}"))))
}
