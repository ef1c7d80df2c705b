//! Keeps the constructors of `__shared__` variables from running, as nvcc does. Clang refuses such a variable.
//!
//! ```text
//! __shared__ T name[2];      =>      __shared__ union U { U() {} ~U() {} T name[2]; } storage;
//!                                    static constexpr auto &name = storage.name;
//! ```
//!
//! The reference is static so that no lambda captures a copy.

use std::ops::Range;

use super::tokens::Tokens;

/// The preprocessed text with each such variable in a union, or none if it has none. It takes the declarations of one
/// name without an initialiser, outside system headers.
pub fn with_unconstructed_shared(text: &[u8]) -> Option<Vec<u8>> {
    let mut tokens = Tokens::of(text);
    let mut rewritten = Vec::new();
    let mut copied = 0;
    let mut declaration = Declaration::default();
    while let Some(span) = tokens.next() {
        let start = *declaration.start.get_or_insert(span.start);
        let token = &text[span.clone()];
        if token == b";"
            && let Some(name) = declaration.shared_variable().filter(|_| !tokens.is_in_system_header)
        {
            let name = String::from_utf8_lossy(name);
            let union = format!("__heddle_{name}");
            let empty = "__attribute__((host, device))";
            rewritten.extend(&text[copied..start]);
            rewritten.extend(
                format!(
                    "static __attribute__((shared)) union {union} {{ {empty} {union}() {{}} {empty} ~{union}() {{}} "
                )
                .bytes(),
            );
            copied = start;
            for storage in &declaration.storage_words {
                rewritten.extend(&text[copied..storage.start]);
                copied = storage.end;
            }
            rewritten.extend(&text[copied..span.end]);
            rewritten.extend(
                format!(" }} {union}_storage; static constexpr auto &{name} = {union}_storage.{name};").bytes(),
            );
            copied = span.end;
        }
        match token {
            b";" | b"{" | b"}" => declaration = Declaration::default(),
            b"__attribute__" => {
                tokens.next()?;
                let words = tokens.rest_of_group(b"(", b")")?;
                if let [_, word, _] = &words[..]
                    && matches!(&text[word.clone()], b"shared" | b"device")
                {
                    declaration.is_shared |= &text[word.clone()] == b"shared";
                    declaration.storage_words.push(span.start..tokens.at);
                }
            }
            b"static" => declaration.storage_words.push(span),
            b"[" => _ = tokens.rest_of_group(b"[", b"]")?,
            b"(" => {
                tokens.rest_of_group(b"(", b")")?;
                declaration.last = b")";
            }
            token => declaration.note(token),
        }
    }
    (copied != 0).then(|| [&rewritten, &text[copied..]].concat())
}

/// What the tokens since the last brace or semicolon say.
#[derive(Default)]
struct Declaration<'t> {
    start: Option<usize>,
    is_shared: bool,
    /// Whether it is `extern`, has an initialiser, or declares several names.
    is_irregular: bool,
    /// Where `static` and the memory spaces stand, which a member cannot have.
    storage_words: Vec<Range<usize>>,
    open_angles: i32,
    /// The last token but for attributes and array bounds.
    last: &'t [u8],
}

impl<'t> Declaration<'t> {
    fn note(&mut self, token: &'t [u8]) {
        self.open_angles += i32::from(token == b"<") - i32::from(token == b">");
        self.is_irregular |= token == b"extern" || self.open_angles == 0 && matches!(token, b"=" | b",");
        self.last = token;
    }

    fn shared_variable(&self) -> Option<&'t [u8]> {
        let is_name = self.last.first().is_some_and(|&first| first.is_ascii_alphabetic() || first == b'_');
        (self.is_shared && !self.is_irregular && is_name).then_some(self.last)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rewritten(text: &str) -> Option<String> {
        let bytes = with_unconstructed_shared(text.replace("SHARED", "__attribute__((shared))").as_bytes())?;
        Some(String::from_utf8(bytes).unwrap())
    }

    #[test]
    fn the_member_keeps_its_type_bounds_and_alignment() {
        let text = rewritten("{ int x; static SHARED alignas(16) Pair<A, B> both[N + 1]; use(both); }").unwrap();
        assert!(text.starts_with("{ int x; static __attribute__((shared)) union __heddle_both {"), "{text}");
        assert!(text.contains("{}   alignas(16) Pair<A, B> both[N + 1]; } __heddle_both_storage;"), "{text}");
        assert!(text.ends_with("&both = __heddle_both_storage.both; use(both); }"), "{text}");
    }

    #[test]
    fn other_declarations_stay() {
        for text in ["extern SHARED T all[];", "SHARED T a, b;", "SHARED T a = 1;", "SHARED T a(1);", "static T a;"] {
            assert_eq!(rewritten(text), None, "{text}");
        }
    }
}
