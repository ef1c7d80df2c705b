//! The runs of directives that a file begins with, each of which a precompiled header could stand for.
//!
//! A project's files seldom begin alike: each includes its own header, and those include the common one. So the walk
//! also goes into each header of the project, as far as that only includes others.
//!
//! ```text
//! norm.cu:   #include "norm.cuh"      prefixes: (none)
//! norm.cuh:  #pragma once                       common.cuh
//!            #include "common.cuh"              norm.cuh
//! ```
//!
//! Clang is told to skip the directives of the file itself that a prefix covers. It still reads those within headers,
//! so what they include must be guarded.

use std::fs;
use std::path::{Component, Path, PathBuf};

use super::directives::{Directive, Scan};
use super::prelude::Prelude;
use super::search::{Found, Project, folder_of};
use super::standard_headers;

const DEEPEST: usize = 4;
const MOST_PREFIXES: usize = 64;

#[derive(Clone, Default)]
pub struct Prefix {
    /// Directives that have the same effect, for a file in the current folder.
    pub text: String,
    /// The files that they include.
    pub headers: Vec<PathBuf>,
    /// Those, and the files that the walk found them to begin with.
    reached: Vec<PathBuf>,
    /// How many bytes of the file it covers.
    pub covered: usize,
    /// The headers that it ends within.
    open_headers: Vec<OpenHeader>,
}

#[derive(Clone)]
struct OpenHeader {
    path: PathBuf,
    guard: Option<String>,
}

pub struct Walk<'w> {
    pub project: Project<'w>,
    pub prelude: &'w Prelude,
}

impl Prefix {
    /// Whether the headers read the same ahead of those that the prefix ends within as they do inside them.
    /// `files` are all that they read.
    pub fn can_be_hoisted<'f>(&self, files: impl Iterator<Item = &'f Path>, flags: &str) -> bool {
        let guards: Vec<_> = self.open_headers.iter().filter_map(|header| header.guard.as_deref()).collect();
        let is_open = |file: &Path| {
            let is_file = |open: &OpenHeader| fs::canonicalize(&open.path).ok() == fs::canonicalize(file).ok();
            self.open_headers.iter().any(|open| open.path.file_name() == file.file_name() && is_file(open))
        };
        let names_guard = |file: &Path| {
            let holds = |text: &[u8]| guards.iter().any(|guard| has_word(text, guard));
            !guards.is_empty() && fs::read(file).map_or(true, |text| holds(&text))
        };
        let is_defined_outside = |guard: &&str| self.text.contains(guard) || flags.contains(guard);
        !guards.iter().any(is_defined_outside) && !files.into_iter().any(|file| is_open(file) || names_guard(file))
    }
}

impl Walk<'_> {
    /// From the shortest, which is empty.
    pub fn prefixes(&self, text: &[u8], folder: &Path) -> Vec<Prefix> {
        let mut prefix = Prefix::default();
        let mut prefixes = vec![prefix.clone()];
        let scan = Scan::of(text);
        let directives: Vec<_> = scan.leading().collect();
        let repeated = standard_headers::count_repeated(&self.project, &directives, folder);
        for &directive in &directives[repeated..] {
            if matches!(directive.name.as_str(), "define" | "undef") {
                // The scan does not keep such text as it was.
                if directive.rest.contains(['\n', char::REPLACEMENT_CHARACTER]) {
                    break;
                }
                prefix.text += &format!("#{} {}\n", directive.name, directive.rest);
                prefix.covered = directive.end;
            } else if self.include(directive, folder, &mut prefix, &mut prefixes).is_none() {
                break;
            }
        }
        prefixes
    }

    /// Extends `prefix` by a directive, and notes each prefix on the way. It gives `None` where the walk must end.
    fn include(&self, directive: &Directive, folder: &Path, prefix: &mut Prefix, all: &mut Vec<Prefix>) -> Option<()> {
        let name = directive.header().filter(|_| directive.name == "include" && all.len() < MOST_PREFIXES)?;
        let found = self.project.search.find(name, folder)?;
        let is_of_project = self.project.owns(&found);
        if !is_of_project && self.prelude.includes(name.text) {
            return Some(());
        }
        let scan = Scan::of(&fs::read(&found.path).ok()?);
        let is_in_header = !prefix.open_headers.is_empty();
        let continues_search = scan.directives.iter().any(|directive| directive.name == "include_next");
        let path = if is_of_project && !continues_search { plain_spelling(&found.path) } else { found.path.clone() };
        if scan.is_guarded() && prefix.reached.contains(&path) {
            return Some(());
        }
        let mut reached = prefix.reached.clone();
        if is_of_project && prefix.open_headers.len() < DEEPEST {
            reached = self.enter(&found.path, &scan, prefix.clone(), all);
        }
        if (is_in_header && !scan.is_guarded()) || leaves_macros_pushed(&scan) {
            return None;
        }
        prefix.text += &spell(&found, &path, name.text)?;
        reached.push(path.clone());
        prefix.reached = reached;
        prefix.headers.push(path);
        if !is_in_header {
            prefix.covered = directive.end;
        }
        all.push(prefix.clone());
        Some(())
    }

    /// Walks the start of a header, and gives the files that have been reached by then.
    fn enter(&self, path: &Path, scan: &Scan, mut prefix: Prefix, all: &mut Vec<Prefix>) -> Vec<PathBuf> {
        let guard = scan.guard_macro().map(str::to_owned);
        let guard_directives = if guard.is_some() { 2 } else { 0 };
        prefix.open_headers.push(OpenHeader { path: path.to_owned(), guard });
        for directive in scan.leading().filter(|directive| !directive.is_pragma_once()).skip(guard_directives) {
            if self.include(directive, folder_of(path), &mut prefix, all).is_none() {
                break;
            }
        }
        prefix.reached
    }
}

fn has_word(text: &[u8], word: &str) -> bool {
    let is_in_word = |byte: Option<&u8>| byte.is_some_and(|&byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let is_whole = |start: usize| !is_in_word(text[..start].last()) && !is_in_word(text.get(start + word.len()));
    memchr::memmem::find_iter(text, word).any(is_whole)
}

/// A precompiled header does not keep the stack of `#pragma push_macro`.
fn leaves_macros_pushed(scan: &Scan) -> bool {
    let pragmas = scan.directives.iter().filter(|directive| directive.name == "pragma");
    let count = |word: &str| pragmas.clone().filter(|pragma| pragma.rest.starts_with(word)).count();
    count("push_macro") > count("pop_macro")
}

/// A directive that includes the header from any folder. A system header stays one only if it is searched for.
fn spell(found: &Found, path: &Path, name: &str) -> Option<String> {
    let is_of_search = !found.needs_quotes && found.path == *path;
    let text = if is_of_search { name } else { path.strip_prefix(".").unwrap_or(path).to_str()? };
    if text.contains(['"', '>', '\n']) {
        return None;
    }
    Some(if is_of_search { format!("#include <{text}>\n") } else { format!("#include \"{text}\"\n") })
}

/// The path without its detours, so that `instances/../common.cuh` and `common.cuh` share a precompiled header.
fn plain_spelling(path: &Path) -> PathBuf {
    let plain = || {
        let folder = fs::canonicalize(Path::new(".").join(folder_of(path))).ok()?;
        if path.is_absolute() {
            return Some(folder.join(path.file_name()?));
        }
        let here = fs::canonicalize(".").ok()?;
        Some(folder.strip_prefix(here).ok()?.join(path.file_name()?))
    };
    let has_detour = path.components().any(|component| component == Component::ParentDir);
    has_detour.then(plain).flatten().unwrap_or_else(|| path.to_owned())
}
