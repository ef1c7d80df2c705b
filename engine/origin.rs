//! Leads from an error in a built module's text back to the call that wrote it.
//!
//! Each line of the text ends in a comment with the place of that call.

use std::fmt;
use std::panic::Location;

use crate::Error;

const MARK: &str = " ;@ ";

pub(crate) fn comment(place: &Location<'_>) -> impl fmt::Display {
    fmt::from_fn(move |out| {
        write!(out, "{MARK}{}:{}:{}", place.file().replace('\n', " "), place.line(), place.column())
    })
}

fn place_of(line: &str) -> Option<&str> {
    line.rsplit_once(MARK).map(|(_, place)| place)
}

/// Takes all that names the text out of an error in `module`, and puts the caller's places there.
pub(crate) fn blame_caller(mut error: Error, module: &str) -> Error {
    error.0.message = without_registers(&error.message, module, error.function.as_deref());
    let Some(mut position) = error.0.position.take() else { return error };
    let text = std::mem::take(&mut position.text);
    let mut parts = place_of(&text).unwrap_or_default().rsplitn(3, ':');
    let mut number = || parts.next()?.parse().ok();
    if let (Some(column), Some(line), Some(file)) = (number(), number(), parts.next()) {
        position.line = line;
        position.column = column;
        error.0.position = Some(position);
        error.0.file = Some(file.to_owned());
    }
    error
}

/// Calls each `%v7` in a message by the place that computed it.
fn without_registers(message: &str, module: &str, function: Option<&str>) -> String {
    let header = format!(" @{}(", function.unwrap_or_default());
    let body = module.lines().skip_while(|line| !(line.starts_with("define ") && line.contains(&header)));
    let describe = |word: &str| {
        let name = word.trim_end_matches(|letter: char| !letter.is_ascii_digit());
        let is_numbered = |prefix| name.strip_prefix(prefix).is_some_and(|digits| digits.parse::<u32>().is_ok());
        let definition = format!("  {name} = ");
        let place = || {
            body.clone().take_while(|line| *line != "}").find(|line| line.starts_with(&definition)).and_then(place_of)
        };
        let meaning = match (is_numbered("%v"), is_numbered("%b")) {
            (true, _) => place().map_or("a parameter".to_owned(), |place| format!("the value from {place}")),
            (_, true) => "a block".to_owned(),
            _ => return word.to_owned(),
        };
        meaning + &word[name.len()..]
    };
    message.split(' ').map(describe).collect::<Vec<_>>().join(" ")
}
