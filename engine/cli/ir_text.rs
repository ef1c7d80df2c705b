//! The names in a line of LLVM IR, for the tools that work on its text.

/// Each name that starts with one of `sigils`, with its sigil, and where it starts. Strings and comments hold none.
pub fn names<'t>(line: &'t str, sigils: &'t str) -> impl Iterator<Item = (usize, &'t str)> {
    let mut cursor = 0;
    std::iter::from_fn(move || {
        loop {
            let start =
                cursor + line[cursor..].find(|letter| matches!(letter, '"' | ';') || sigils.contains(letter))?;
            cursor = match line.as_bytes()[start..] {
                [b';', ..] if !sigils.contains(';') => return None,
                [b'"', ..] => {
                    cursor = end_of_string(line, start);
                    continue;
                }
                [b'%' | b'@' | b'$', b'"', ..] => end_of_string(line, start + 1),
                _ => end_of_identifier(line, start + 1),
            };
            return Some((start, &line[start..cursor]));
        }
    })
}

fn end_of_string(line: &str, opening_quote: usize) -> usize {
    let start = opening_quote + 1;
    line[start..].find('"').map_or(line.len(), |length| start + length + 1)
}

fn end_of_identifier(line: &str, start: usize) -> usize {
    let ends_name = |letter: char| !letter.is_ascii_alphanumeric() && !"$._-".contains(letter);
    line[start..].find(ends_name).map_or(line.len(), |length| start + length)
}

/// The line, with whatever `new_name` gives in place of each local name.
pub fn rename<'n>(line: &str, new_name: impl Fn(&str) -> Option<&'n str>) -> String {
    let mut text = String::new();
    let mut done = 0;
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
    let Some((start, _)) = names(line, "!").find(is_attachment) else { return line.to_owned() };
    let kept = line[..start].trim_end_matches([' ', ',']);
    let opening_brace = if line.ends_with('{') { " {" } else { "" };
    format!("{kept}{opening_brace}")
}
