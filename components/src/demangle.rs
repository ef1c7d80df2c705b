//! The names of C++ and Rust, as their authors wrote them.

use std::borrow::Cow;
use std::fmt::{self, Write};

use cpp_demangle::{DemangleOptions, Symbol};

/// A few bytes of a mangled name can stand for very many. Past this, the name is left as it is.
const LONGEST: usize = 4096;

struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > LONGEST { Err(fmt::Error) } else { Ok(()) }
    }
}

/// `text` with each mangled name of C++ or Rust in it demangled, as in `void scale<float>(float*)`.
pub fn demangle(text: &str) -> Cow<'_, str> {
    if !text.contains("_Z") && !text.contains("_R") {
        return text.into();
    }
    let is_in_name = |letter: char| letter.is_ascii_alphanumeric() || matches!(letter, '_' | '$');
    let mut result = String::new();
    for piece in text.split_inclusive(|letter| !is_in_name(letter)) {
        let word = piece.trim_end_matches(|letter| !is_in_name(letter));
        match written(word, &DemangleOptions::new()) {
            Some(name) => {
                result.truncate(result.strip_suffix('@').unwrap_or(&result).len());
                result.extend([&name, &piece[word.len()..]]);
            }
            None => result += piece,
        }
    }
    result.into()
}

/// Those of `symbols` that a person means by `name`.
///
/// That is the one with just this name, or else all that demangle to it. Spaces do not count, and the result type, the
/// parameters and the template arguments can be left out: `ns::scale` names each `void ns::scale<T>(T*)`.
pub fn symbols_named<'s>(name: &str, symbols: impl IntoIterator<Item = &'s str>) -> Vec<&'s str> {
    let symbols = Vec::from_iter(symbols);
    if let Some(&exact) = symbols.iter().find(|&&symbol| symbol == name) {
        return vec![exact];
    }
    let squeezed = |text: &str| text.replace(' ', "");
    let wanted = squeezed(name);
    let whole = DemangleOptions::new();
    let is_named = |symbol: &&str| {
        let bare = written(symbol, &whole.no_return_type().no_params());
        let template = bare.as_deref().and_then(without_arguments).map(str::to_owned);
        let forms = [written(symbol, &whole), written(symbol, &whole.no_return_type()), bare, template];
        forms.iter().flatten().any(|form| squeezed(form) == wanted)
    };
    symbols.into_iter().filter(is_named).collect()
}

fn written(symbol: &str, options: &DemangleOptions) -> Option<String> {
    if symbol.len() > LONGEST || !(symbol.starts_with("_Z") || symbol.starts_with("_R")) {
        return None;
    }
    // Clang adds these to a static name in relocatable code.
    let symbol = symbol.split("__intern__").next()?.split("__static__").next()?;
    let mut name = Bounded(String::new());
    match rustc_demangle::try_demangle(symbol) {
        Ok(rust) => write!(name, "{rust:#}").ok()?,
        Err(_) => Symbol::new(symbol).ok()?.structured_demangle(&mut name, options).ok()?,
    }
    Some(name.0)
}

/// `ns::scale`, for `ns::scale<pair<int, int>>`.
fn without_arguments(name: &str) -> Option<&str> {
    let mut depth = 0;
    let is_outermost = |letter| {
        depth += i32::from(letter == '>') - i32::from(letter == '<');
        depth == 0
    };
    name.rfind(is_outermost).filter(|_| name.ends_with('>')).map(|opening| &name[..opening])
}
