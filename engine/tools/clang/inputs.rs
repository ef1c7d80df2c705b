//! All that the file system told clang in one run. While it still holds, another run would give the same result.
//!
//! That is the contents of each file that was read, and the absence of each file that would have been read in its
//! place, or that `__has_include` asked for. Clang lists only the first kind. The second is found by repeating the
//! search for each name that any directive holds, whether or not its condition was true.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsString;
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use blake3::Hash;

use super::directives::{HeaderName, Scan};
use super::prelude::Prelude;
use super::search::{SearchPath, absolute, folder_of};
use super::stamp;

/// With one of these, the result depends on the time, or on a file that clang does not list.
const UNTRACKED_WORDS: [&str; 5] = ["__BASE_FILE__", "__DATE__", "__TIME__", "__TIMESTAMP__", ".incbin"];

/// All paths are absolute.
#[derive(Clone, Default)]
pub struct Inputs {
    files: Vec<ReadFile>,
    absent_files: BTreeSet<OsString>,
    absent_folders: BTreeSet<OsString>,
    /// Of the files together, as [`Scan::weight`] counts.
    pub weight: u64,
}

#[derive(Clone)]
struct ReadFile {
    path: PathBuf,
    /// While it is the same, the file need not be read again.
    stamp: String,
    contents: Hash,
}

/// A run of clang that has just ended.
pub struct Run<'r> {
    pub started: SystemTime,
    pub search: &'r SearchPath,
    /// The text that it was given, which the caller keeps track of, and the folder of that text.
    pub main: (&'r [u8], &'r Path),
    /// The other files that it read.
    pub headers: &'r [PathBuf],
    /// It cannot change, but names other headers.
    pub prelude: &'r Prelude,
}

pub fn is_untracked(text: &[u8]) -> bool {
    UNTRACKED_WORDS.iter().any(|word| memchr::memmem::find(text, word.as_bytes()).is_some())
}

impl Inputs {
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().map(|file| file.path.as_path())
    }

    pub fn are_unchanged(&self) -> bool {
        let is_unchanged = |file: &ReadFile| {
            stamp::of(&file.path) == file.stamp
                || fs::read(&file.path).is_ok_and(|text| blake3::hash(&text) == file.contents)
        };
        self.files.iter().all(is_unchanged)
            && !self.absent_files.iter().any(|path| Path::new(path).is_file())
            && !self.absent_folders.iter().any(|path| Path::new(path).is_dir())
    }

    /// Adds the inputs of a run to those of the precompiled header that it used, if any.
    ///
    /// It gives `None` where they cannot be known, as when a file changed during the run.
    pub fn extended(mut self, run: &Run) -> Option<Self> {
        let mut known: HashSet<_> = self.paths().map(Path::to_owned).collect();
        let (main_text, main_folder) = run.main;
        let mut scans = vec![(Scan::of(main_text), absolute(main_folder))];
        let mut is_tracked = !is_untracked(main_text);
        for text in run.prelude.texts() {
            scans.push((Scan::of(text.as_bytes()), run.prelude.folder().to_owned()));
        }
        let first_new = self.files.len();
        for path in run.headers.iter().map(|path| absolute(path)) {
            if !known.insert(path.clone()) {
                continue;
            }
            // In this order, a change between the two shows in the time.
            let text = fs::read(&path).ok()?;
            let metadata = fs::metadata(&path).ok()?;
            is_tracked &= metadata.is_file() && !stamp::may_have_changed_since(&metadata, run.started);
            is_tracked &= !is_untracked(&text);
            let scan = Scan::of(&text);
            self.weight += scan.weight;
            scans.push((scan, folder_of(&path).to_owned()));
            self.files.push(ReadFile { path, stamp: stamp::describe(&metadata), contents: blake3::hash(&text) });
        }

        let read: Vec<_> = self.files[first_new..].iter().map(|file| file.path.clone()).collect();
        let mut searcher = Searcher { inputs: &mut self, run, found: HashSet::new(), exists: HashMap::new() };
        // `-include` searches the current folder first.
        let mut computing_folders = BTreeSet::from([absolute(Path::new(""))]);
        for (scan, folder) in &scans {
            for directive in &scan.directives {
                is_tracked &= !directive.tests_computed_header();
                for name in directive.tested_headers() {
                    searcher.search(name, folder, Extent::Everywhere)?;
                }
                match directive.header() {
                    Some(name) if directive.name == "include" => searcher.search(name, folder, Extent::ToFirst)?,
                    Some(name) => searcher.search(name, folder, Extent::Everywhere)?,
                    None if directive.reads_file() => _ = computing_folders.insert(folder.clone()),
                    None => {}
                }
            }
        }
        for path in read {
            searcher.search_unnamed(&path, &computing_folders)?;
        }
        is_tracked.then_some(self)
    }

    /// Adds a file that the caller has just made, and that nothing writes again.
    pub fn add_own_file(&mut self, path: &Path) -> Option<()> {
        let contents = blake3::hash(&fs::read(path).ok()?);
        self.files.push(ReadFile { path: path.to_owned(), stamp: stamp::of(path), contents });
        Some(())
    }

    pub fn remove_file(&mut self, path: &Path) {
        self.files.retain(|file| file.path != path);
    }

    /// It gives `None` for a path that a line of text cannot hold.
    pub fn encode(&self) -> Option<Vec<u8>> {
        let line = |path: &Path| path.to_str().filter(|text| !text.contains(['\n', '\r'])).map(str::to_owned);
        let mut text = format!("weight {}\n", self.weight);
        for file in &self.files {
            writeln!(text, "read {} {} {}", file.stamp, file.contents, line(&file.path)?).ok()?;
        }
        for (kind, paths) in [("no-file", &self.absent_files), ("no-folder", &self.absent_folders)] {
            for path in paths {
                writeln!(text, "{kind} {}", line(path.as_ref())?).ok()?;
            }
        }
        Some(text.into_bytes())
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let mut inputs = Self::default();
        for line in str::from_utf8(bytes).ok()?.lines() {
            match line.split_once(' ')? {
                ("weight", weight) => inputs.weight = weight.parse().ok()?,
                ("read", rest) => {
                    let (stamp, rest) = rest.split_once(' ')?;
                    let (contents, path) = rest.split_once(' ')?;
                    let contents = Hash::from_hex(contents).ok()?;
                    inputs.files.push(ReadFile { path: path.into(), stamp: stamp.into(), contents });
                }
                ("no-file", path) => _ = inputs.absent_files.insert(path.into()),
                ("no-folder", path) => _ = inputs.absent_folders.insert(path.into()),
                _ => return None,
            }
        }
        Some(inputs)
    }
}

/// How far a search goes. `#include_next` and its test start in the middle, so they may reach any folder.
#[derive(Clone, Copy, PartialEq)]
enum Extent {
    ToFirst,
    Everywhere,
}

/// Repeats clang's searches, and notes where they find nothing.
struct Searcher<'s> {
    inputs: &'s mut Inputs,
    run: &'s Run<'s>,
    found: HashSet<PathBuf>,
    exists: HashMap<PathBuf, bool>,
}

impl Searcher<'_> {
    fn search(&mut self, name: HeaderName, beside: &Path, extent: Extent) -> Option<()> {
        for folder in self.run.search.folders_for(name, beside) {
            if self.look(folder, Path::new(name.text))? && extent == Extent::ToFirst {
                break;
            }
        }
        Some(())
    }

    /// A file that no directive names was named by a macro or by a flag, by its path within one of the folders.
    fn search_unnamed(&mut self, path: &Path, computing_folders: &BTreeSet<PathBuf>) -> Option<()> {
        if self.found.contains(path) {
            return Some(());
        }
        let searched = self.run.search.folders().iter().map(|folder| absolute(folder));
        let folders: Vec<_> = searched.chain(computing_folders.iter().cloned()).collect();
        for name in folders.iter().filter_map(|folder| path.strip_prefix(folder).ok()) {
            for folder in &folders {
                self.look(folder, name)?;
            }
        }
        Some(())
    }

    /// Whether the file is there. It gives `None` if the file may have come after clang looked for it.
    fn look(&mut self, folder: &Path, name: &Path) -> Option<bool> {
        let spelt = folder.join(name);
        if let Some(&exists) = self.exists.get(&spelt) {
            return Some(exists);
        }
        let path = absolute(&spelt);
        let metadata = fs::metadata(&path).ok().filter(|metadata| metadata.is_file());
        self.exists.insert(spelt, metadata.is_some());
        if let Some(metadata) = metadata {
            let is_new = stamp::may_have_changed_since(&metadata, self.run.started);
            let is_settled = !is_new || path.starts_with(self.run.prelude.folder());
            self.found.insert(path);
            return is_settled.then_some(true);
        }
        // One absent folder stands for all the names within it.
        let inner_folders = name.components().count().saturating_sub(1);
        let outermost = path.ancestors().skip(1).take(inner_folders).take_while(|folder| !folder.is_dir()).last();
        match outermost {
            Some(folder) => self.inputs.absent_folders.insert(folder.into()),
            None => self.inputs.absent_files.insert(path.into()),
        };
        Some(false)
    }
}
