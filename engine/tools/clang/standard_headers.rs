//! Finds the standard headers that a file begins with, where its next header includes them anyway.
//!
//! Files differ in those more than in anything else, so a prefix leaves them out. The library's headers may come in any
//! order, unless a macro that configures them is set on the way, or one of theirs is tested.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::directives::{Directive, HeaderName, Scan};
use super::search::{Project, folder_of};

const MOST_FILES: usize = 64;
/// The starts of the macros by which code can tell which of the library's headers were read.
const LIBRARY_MACROS: [&str; 3] = ["__cpp_lib", "_GLIBCXX", "_LIBCPP"];
/// The starts of reserved names that portable headers set, and that only the headers of Windows read.
const WINDOWS_MACROS: [&str; 3] = ["_WIN32_", "_CRT_", "_USE_MATH_DEFINES"];

/// How many of the first `directives`, of a file in `folder`, only include what the one after them does.
pub fn count_repeated(project: &Project, directives: &[&Directive], folder: &Path) -> usize {
    let names = directives.iter().map_while(|directive| standard_header(project, directive));
    let wanted: Vec<_> = names.map(|name| name.text).collect();
    let count = wanted.len();
    let mut search = Search { project, wanted, seen: HashSet::new() };
    let next = directives.get(count).filter(|_| count > 0);
    let is_repeated = next.is_some_and(|next| search.follow(next, folder, true).is_some() && search.wanted.is_empty());
    if is_repeated { count } else { 0 }
}

/// `<cassert>` is meant to be read again, and so is not among them.
fn standard_header<'d>(project: &Project, directive: &'d Directive) -> Option<HeaderName<'d>> {
    let name = directive.header().filter(|name| directive.name == "include" && !name.is_quoted)?;
    let is_plain = name.text != "cassert" && !name.text.contains(['.', '/']);
    (is_plain && !project.owns(&project.search.find(name, Path::new(""))?)).then_some(name)
}

fn may_configure_library(name: &str) -> bool {
    name.starts_with('_') && (cfg!(windows) || !WINDOWS_MACROS.iter().any(|start| name.starts_with(start)))
}

struct Search<'s> {
    project: &'s Project<'s>,
    /// The names that no unconditional directive has included yet.
    wanted: Vec<&'s str>,
    seen: HashSet<PathBuf>,
}

impl Search<'_> {
    /// Goes through a directive, and the project's header that it reads. None where the order might matter.
    fn follow(&mut self, directive: &Directive, folder: &Path, is_certain: bool) -> Option<()> {
        let sets_macro = matches!(directive.name.as_str(), "define" | "undef");
        let configures = sets_macro && may_configure_library(&directive.rest);
        if configures || LIBRARY_MACROS.iter().any(|start| directive.rest.contains(start)) {
            return None;
        }
        if !directive.reads_file() {
            return Some(());
        }
        if let Some(name) = standard_header(self.project, directive).filter(|_| is_certain) {
            self.wanted.retain(|&wanted| wanted != name.text);
        }
        match self.project.search.find(directive.header()?, folder) {
            Some(found) if self.project.owns(&found) => self.read(&found.path, is_certain),
            _ => Some(()),
        }
    }

    fn read(&mut self, path: &Path, is_certain: bool) -> Option<()> {
        if !self.seen.insert(path.to_owned()) {
            return Some(());
        }
        let scan = Scan::of(&fs::read(path).ok().filter(|_| self.seen.len() <= MOST_FILES)?);
        // A header whose guard is defined has been read, unless a flag defined it.
        let guard = scan.guard_macro().filter(|guard| !self.project.flags.contains(guard));
        let mut open_conditions = 0;
        let directives = scan.directives.iter().filter(|directive| !directive.is_pragma_once());
        for directive in directives.skip(if guard.is_some() { 2 } else { 0 }) {
            if self.wanted.is_empty() {
                break;
            }
            match directive.name.as_str() {
                "if" | "ifdef" | "ifndef" => open_conditions += 1,
                "endif" => open_conditions -= 1,
                _ => {}
            }
            self.follow(directive, folder_of(path), is_certain && open_conditions == 0)?;
        }
        Some(())
    }
}
