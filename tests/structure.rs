//! The rules on what each source file may import, which the compiler cannot enforce.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use walkdir::WalkDir;

/// The command is a binary of the library's package, so Cargo offers it the library's dependencies.
#[test]
fn clients_use_only_the_public_api() {
    const CLIENTS: [&str; 3] = ["engine/cli", "engine/nvvm", "engine/python"];
    let is_internal = |name: &str| name.starts_with("heddle_") || name == "bevy_ecs";
    let sources = Sources::of_workspace();
    for client in CLIENTS {
        let files: Vec<_> = sources.0.iter().filter(|(file, _)| file.starts_with(client)).collect();
        assert!(!files.is_empty(), "{client} has no sources");
        for (file, source) in files {
            for path in &source.paths {
                assert!(!is_internal(&path[0]), "{} uses {}", file.display(), path.join("::"));
            }
        }
    }
}

#[test]
fn no_files_import_each_other_in_a_cycle() {
    let cycles = Sources::of_workspace().cycles();
    assert!(cycles.is_empty(), "these files import each other:\n{}", cycles.join("\n"));
}

#[test]
fn cycles_are_found_through_reexports_and_folders() {
    let cycles = |last_file: &str| {
        let files = [
            ("lib.rs", "mod a; mod b; pub use b::Second;"),
            ("a.rs", "use crate::{Second, Root}; mod tests { use super::*; }"),
            ("b/mod.rs", "mod c; pub struct Second(c::Third);"),
            ("b/c.rs", last_file),
        ];
        Sources(files.into_iter().map(|(file, text)| (file.into(), Source::parse(text))).collect()).cycles()
    };
    assert_eq!(cycles("use super::Second; // crate::a::First"), Vec::<String>::new());
    assert_eq!(cycles("fn f() { crate::a::first() }"), ["a.rs -> b/mod.rs -> b/c.rs -> a.rs"]);
}

/// A Rust path such as `crate::ir::Type`, as its segments.
type ItemPath = Vec<String>;

/// What one file names.
#[derive(Default)]
struct Source {
    paths: Vec<ItemPath>,
    /// What each name from a `use` stands for.
    imports: BTreeMap<String, ItemPath>,
}

impl Source {
    fn parse(text: &str) -> Self {
        let mut source = Self::default();
        source.scan(text.parse().unwrap(), 0);
        source
    }

    /// `depth` counts the inline modules around `tokens`.
    fn scan(&mut self, tokens: TokenStream, depth: usize) {
        let tokens: Vec<_> = tokens.into_iter().collect();
        let mut rest = tokens.as_slice();
        loop {
            rest = match rest {
                [] => return,
                [TokenTree::Ident(keyword), _, TokenTree::Group(body), rest @ ..] if keyword == "mod" => {
                    self.scan(body.stream(), depth + 1);
                    rest
                }
                [TokenTree::Ident(keyword), rest @ ..] if keyword == "use" => self.read_path(rest, &[], depth, true),
                [TokenTree::Ident(_), after @ ..] if strip_colons(after).is_some() => {
                    self.read_path(rest, &[], depth, false)
                }
                [TokenTree::Group(group), rest @ ..] => {
                    self.scan(group.stream(), depth);
                    rest
                }
                [_, rest @ ..] => rest,
            };
        }
    }

    /// Records the path or the tree of paths that `rest` starts with, and returns the tokens after it.
    fn read_path<'t>(
        &mut self,
        mut rest: &'t [TokenTree],
        prefix: &[String],
        depth: usize,
        is_import: bool,
    ) -> &'t [TokenTree] {
        let mut path = prefix.to_vec();
        while let [TokenTree::Ident(segment), after @ ..] = rest {
            if segment != "self" {
                path.push(segment.to_string());
            }
            rest = after;
            let Some(next) = strip_colons(after) else { break };
            rest = next;
        }
        if let [TokenTree::Group(list), after @ ..] = rest
            && is_import
            && list.delimiter() == Delimiter::Brace
        {
            let tokens: Vec<_> = list.stream().into_iter().collect();
            for member in tokens.split(|token| token.to_string() == ",").filter(|member| !member.is_empty()) {
                self.read_path(member, &path, depth, true);
            }
            return after;
        }

        // Within an inline module, `super` is still this file.
        let inner_supers = path.iter().take(depth).take_while(|segment| *segment == "super").count();
        path.drain(..inner_supers);
        let name = match rest {
            [TokenTree::Ident(keyword), alias, ..] if keyword == "as" => Some(alias.to_string()),
            _ => path.last().cloned(),
        };
        if let Some(name) = name.filter(|_| !path.is_empty()) {
            if is_import && depth == 0 && path[0] != name {
                self.imports.insert(name, path.clone());
            }
            self.paths.push(path);
        }
        rest
    }
}

fn strip_colons(tokens: &[TokenTree]) -> Option<&[TokenTree]> {
    match tokens {
        [TokenTree::Punct(first), TokenTree::Punct(second), rest @ ..]
            if first.as_char() == ':' && second.as_char() == ':' =>
        {
            Some(rest)
        }
        _ => None,
    }
}

/// Rust files, by their paths from the workspace's root.
struct Sources(BTreeMap<PathBuf, Source>);

type ImportGraph<'s> = BTreeMap<&'s Path, BTreeSet<&'s Path>>;

impl Sources {
    /// Cargo runs a test in the root of its package.
    fn of_workspace() -> Self {
        let mut files = BTreeMap::new();
        for folder in ["components", "systems", "targets", "engine", "tests", "fuzz"] {
            for entry in WalkDir::new(folder) {
                let path = entry.unwrap().into_path();
                if path.extension().is_some_and(|extension| extension == "rs") {
                    let source = Source::parse(&fs::read_to_string(&path).unwrap());
                    files.insert(path, source);
                }
            }
        }
        Self(files)
    }

    fn first_existing(&self, candidates: &[PathBuf]) -> Option<&Path> {
        candidates.iter().find_map(|file| self.0.get_key_value(file)).map(|(file, _)| file.as_path())
    }

    fn child(&self, file: &Path, name: &str) -> Option<&Path> {
        let is_folder_root = ["mod.rs", "lib.rs", "main.rs"].iter().any(|root| file.ends_with(root));
        let folder = if is_folder_root { file.parent()?.to_owned() } else { file.with_extension("") };
        self.first_existing(&[folder.join(format!("{name}.rs")), folder.join(name).join("mod.rs")])
    }

    fn parent(&self, file: &Path) -> Option<&Path> {
        if file.ends_with("lib.rs") || file.ends_with("main.rs") {
            return None;
        }
        let folder = if file.ends_with("mod.rs") { file.parent()?.parent()? } else { file.parent()? };
        let [module, library, binary] = ["mod.rs", "lib.rs", "main.rs"].map(|root| folder.join(root));
        self.first_existing(&[module, library, binary, folder.with_extension("rs")])
    }

    /// The file itself, its parent, and so on to the root of its crate.
    fn ancestors<'s>(&'s self, file: &'s Path) -> impl Iterator<Item = &'s Path> {
        std::iter::successors(Some(file), |file| self.parent(file))
    }

    /// The file that defines what `path` means in `file`, or `file` itself for an item of another crate.
    fn resolve<'s>(&'s self, mut file: &'s Path, path: &[String]) -> &'s Path {
        for segment in path {
            let next = match segment.as_str() {
                "crate" => self.ancestors(file).last(),
                "super" => self.parent(file),
                name => {
                    let imported = || self.0[file].imports.get(name).map(|import| self.resolve(file, import));
                    self.child(file, name).or_else(imported).filter(|next| *next != file)
                }
            };
            let Some(next) = next else { break };
            file = next;
        }
        file
    }

    /// A module and its descendants may import each other, so a cycle that goes both down and up the tree of
    /// modules does not count.
    fn cycles(&self) -> Vec<String> {
        let mut without_upward = ImportGraph::new();
        let mut without_downward = ImportGraph::new();
        for (file, source) in &self.0 {
            let imported: BTreeSet<_> = source.paths.iter().map(|path| self.resolve(file, path)).collect();
            for other in imported {
                if !self.ancestors(file).any(|ancestor| ancestor == other) {
                    without_upward.entry(file).or_default().insert(other);
                }
                if !self.ancestors(other).any(|ancestor| ancestor == file) {
                    without_downward.entry(file).or_default().insert(other);
                }
            }
        }
        let mut cycles = BTreeSet::new();
        for graph in [without_upward, without_downward] {
            for mut cycle in graph.keys().filter_map(|start| shortest_cycle(&graph, start)) {
                let first = (0..cycle.len()).min_by_key(|&index| cycle[index]).unwrap();
                cycle.rotate_left(first);
                cycle.push(cycle[0]);
                let names: Vec<_> = cycle.iter().map(|file| file.to_string_lossy().replace('\\', "/")).collect();
                cycles.insert(names.join(" -> "));
            }
        }
        Vec::from_iter(cycles)
    }
}

/// A breadth-first search for a way from `start` back to it.
fn shortest_cycle<'s>(graph: &ImportGraph<'s>, start: &'s Path) -> Option<Vec<&'s Path>> {
    let mut seen = BTreeSet::new();
    let mut routes = VecDeque::from([vec![start]]);
    while let Some(route) = routes.pop_front() {
        for &next in graph.get(route.last()?).into_iter().flatten() {
            if next == start {
                return Some(route);
            }
            if seen.insert(next) {
                routes.push_back([&route[..], &[next]].concat());
            }
        }
    }
    None
}
