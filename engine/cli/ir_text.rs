//! The names in a line of LLVM IR, for the tools that work on its text.

/// Each name that starts with one of `sigils`, with its sigil, and where it starts. Strings and comments hold none.
pub fn names<'t>(line: &'t str, sigils: &'t str) -> impl Iterator<Item = (usize, &'t str)> {
    let mut at = 0;
    let after_string = |start: usize| line[start + 1..].find('"').map_or(line.len(), |length| start + length + 2);
    std::iter::from_fn(move || {
        loop {
            let start = at + line[at..].find(|letter| matches!(letter, '"' | ';') || sigils.contains(letter))?;
            match (line.as_bytes()[start], line.as_bytes().get(start + 1)) {
                (b';', _) if !sigils.contains(';') => return None,
                (b'"', _) => {
                    at = after_string(start);
                    continue;
                }
                (b'%' | b'@' | b'$', Some(b'"')) => at = after_string(start + 1),
                _ => {
                    let ends_name = |letter: char| !letter.is_ascii_alphanumeric() && !"$._-".contains(letter);
                    at = line[start + 1..].find(ends_name).map_or(line.len(), |length| start + 1 + length);
                }
            }
            return Some((start, &line[start..at]));
        }
    })
}

/// The line, with whatever `new_name` gives in place of each local name.
pub fn rename<'n>(line: &str, new_name: impl Fn(&str) -> Option<&'n str>) -> String {
    let (mut text, mut done) = (String::new(), 0);
    for (start, name) in names(line, "%") {
        text.extend([&line[done..start], new_name(name).unwrap_or(name)]);
        done = start + name.len();
    }
    text + &line[done..]
}

pub fn without_comment(line: &str) -> &str {
    names(line, ";").next().map_or(line, |(start, _)| &line[..start]).trim_end()
}

/// An instruction or a function's header, without attachments such as `!dbg !7`.
pub fn without_metadata(line: &str) -> String {
    let is_attachment = |&(start, name): &(usize, &str)| line[start + name.len()..].starts_with(" !");
    match names(line, "!").find(is_attachment) {
        Some((start, _)) => {
            format!("{}{}", line[..start].trim_end_matches([' ', ',']), if line.ends_with('{') { " {" } else { "" })
        }
        None => line.to_owned(),
    }
}
