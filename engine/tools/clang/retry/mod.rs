//! A second attempt at a file that clang refuses, on its preprocessed text, rewritten as nvcc would read it.

mod device_bodies;
mod shared_objects;
mod tokens;

use std::ffi::OsString;

use self::tokens::Tokens;
use super::prelude::NEEDS_TEXTURES;
use super::session::{Session, Source};
use super::{Compiled, Side};
use crate::{Error, ErrorKind, Result};

const CONSTRUCTED_SHARED: &str = "initialization is not supported for __shared__";
/// The flags whose work is done in preprocessed text. Each has its value attached, or in the next word.
const PREPROCESSING: [&str; 3] = ["-D", "-include", "-imacros"];
const CLASHING_TRAITS: [&[u8]; 2] = [b"make_signed", b"make_unsigned"];

/// What comes of the file after its first attempt ended in `error`.
pub fn after(error: Error, session: &Session, source: Source, fatbin: &[u8]) -> Result<Compiled> {
    let has_constructed_shared = error.message.contains(CONSTRUCTED_SHARED);
    let may_help = has_constructed_shared || session.side == Side::Host;
    if !may_help || error.kind != ErrorKind::Tool || error.message.contains(NEEDS_TEXTURES) {
        return Err(error);
    }
    let preprocessed = session.run(source, &["-E".into()], None)?;
    let mut rewritten = None;
    if has_constructed_shared {
        rewritten = shared_objects::with_unconstructed_shared(&preprocessed.bytes);
    }
    if session.side == Side::Host {
        rewritten =
            device_bodies::without_device_bodies(rewritten.as_ref().unwrap_or(&preprocessed.bytes)).or(rewritten);
    }
    let Some(mut text) = rewritten else { return Err(error) };
    rename_clashing_traits(&mut text);

    let plain = Session { flags: flags_for_preprocessed(&session.flags), includes_prelude: false, ..*session };
    let run = |words: &[OsString]| {
        let compiled = plain.run(Source::Text { name: &source.name(), text: &text }, words, None)?;
        Ok(Compiled { dependencies: preprocessed.dependencies.clone(), ..compiled })
    };
    // The first message shows the macros too, so it is the better one unless it has false errors.
    let count = |error: &Error| error.message.matches("error: ").count();
    let is_better = |second: &Error| {
        second.kind != ErrorKind::Tool || second.message.contains(NEEDS_TEXTURES) || count(second) < count(&error)
    };
    session.generate(source, fatbin, run).map_err(|second| if is_better(&second) { second } else { error.clone() })
}

/// libstdc++ has classes with the names of some of clang's built-in traits. Once clang has parsed one, it tells the other
/// headers that it lacks the trait. Its preprocessor alone does not, so this text has both, and the classes must give way.
fn rename_clashing_traits(text: &mut [u8]) {
    let mut tokens = Tokens::of(text);
    let mut classes = Vec::new();
    while let Some(span) = tokens.next() {
        let is_trait = text[span.clone()].strip_prefix(b"__").is_some_and(|name| CLASHING_TRAITS.contains(&name));
        if is_trait && !text[span.end..].trim_ascii_start().starts_with(b"(") {
            classes.push(span.start);
        }
    }
    for start in classes {
        text[start + 1] = b'H';
    }
}

fn flags_for_preprocessed(flags: &[OsString]) -> Vec<OsString> {
    let mut kept = Vec::new();
    let mut flags = flags.iter();
    while let Some(flag) = flags.next() {
        match PREPROCESSING.iter().find(|start| flag.as_encoded_bytes().starts_with(start.as_bytes())) {
            Some(start) if flag == start => _ = flags.next(),
            Some(_) => {}
            None => kept.push(flag.clone()),
        }
    }
    // Expanded macros and empty bodies would earn warnings that the source does not.
    kept.push("-w".into());
    kept
}
