//! Where clang looks for a header, as `clang -v` lists it.

use std::path::{Path, PathBuf};

use super::directives::HeaderName;

#[derive(Default)]
pub struct SearchPath {
    /// In order. Those that only a quoted name searches come first.
    folders: Vec<PathBuf>,
    quoted_only: usize,
    /// Those that clang leaves out because they do not exist.
    pub missing: Vec<PathBuf>,
}

/// A header that was found.
pub struct Found {
    /// As clang spells it.
    pub path: PathBuf,
    /// Whether it lies beside the file that includes it, or in a folder that only quoted names search.
    pub needs_quotes: bool,
}

/// What a walk through a project's headers goes by.
pub struct Project<'p> {
    pub search: &'p SearchPath,
    pub flags: &'p str,
    /// Whether a path is in the project's folders, as against the system's or the toolkit's.
    pub holds: &'p dyn Fn(&Path) -> bool,
}

impl Project<'_> {
    pub fn owns(&self, header: &Found) -> bool {
        (self.holds)(&header.path) || header.needs_quotes
    }
}

impl SearchPath {
    pub fn parse(log: &str) -> Option<Self> {
        let (before, rest) = log.split_once("#include \"...\" search starts here:\n")?;
        let (quoted, rest) = rest.split_once("#include <...> search starts here:\n")?;
        let (angled, _) = rest.split_once("End of search list.")?;
        let folders = quoted.lines().chain(angled.lines()).map(|line| line.strip_prefix(' ').map(PathBuf::from));
        let missing = before.lines().filter_map(|line| line.strip_prefix("ignoring nonexistent directory \""));
        Some(Self {
            folders: folders.collect::<Option<_>>()?,
            quoted_only: quoted.lines().count(),
            missing: missing.filter_map(|rest| rest.strip_suffix('"')).map(PathBuf::from).collect(),
        })
    }

    pub fn folders(&self) -> &[PathBuf] {
        &self.folders
    }

    /// The folders that are searched for `name`, in order, where a file in `beside` names it.
    pub fn folders_for<'s>(&'s self, name: HeaderName, beside: &'s Path) -> impl Iterator<Item = &'s Path> + use<'s> {
        let skipped = if name.is_quoted { 0 } else { self.quoted_only };
        name.is_quoted.then_some(beside).into_iter().chain(self.folders[skipped..].iter().map(PathBuf::as_path))
    }

    pub fn find(&self, name: HeaderName, beside: &Path) -> Option<Found> {
        let paths = self.folders_for(name, beside).map(|folder| folder.join(name.text));
        let (index, path) = paths.enumerate().find(|(_, path)| path.is_file())?;
        Some(Found { path, needs_quotes: name.is_quoted && index <= self.quoted_only })
    }
}

/// The folder of a file, which is empty for the current one.
pub fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(Path::new(""))
}

/// It follows no link, so a path and its absolute form name the same file whatever becomes of the links.
pub fn absolute(path: &Path) -> PathBuf {
    std::path::absolute(Path::new(".").join(path)).unwrap_or_else(|_| path.to_owned())
}
