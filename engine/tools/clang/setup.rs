//! What decides a run of clang apart from the files that it reads: the installation, the flags and the environment.
//!
//! `clang -v` says all of it. Its answer is kept in the cache too, with the stamps of the places that it came from.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::inputs::is_untracked;
use super::search::{SearchPath, absolute, folder_of};
use super::session::Session;
use super::stamp;
use crate::tools::Cache;
use crate::tools::cache::Key;

/// Raise it when an entry's meaning changes within a version of Heddle.
const FORMAT: &str = "1";
const VARIABLES: [&str; 5] =
    ["CPATH", "CPLUS_INCLUDE_PATH", "C_INCLUDE_PATH", "CCC_OVERRIDE_OPTIONS", "SOURCE_DATE_EPOCH"];

/// With a flag that starts like this, clang reads or writes files of which nothing is known here.
const UNTRACKED_FLAGS: &[&str] = &[
    "@",
    "-#",
    "-H",
    "-M",
    "-Wa,",
    "-Wp,",
    "-X",
    "-v",
    "--v",
    "--config",
    "--coverage",
    "-coverage",
    "-fmodule",
    "-fpass-plugin",
    "-fplugin",
    "-fprofile",
    "-fsanitize-blacklist",
    "-fsanitize-ignorelist",
    "-fsave-",
    "-fstack-usage",
    "-ftest-coverage",
    "-ftime-",
    "-gsplit-dwarf",
    "-include-pch",
    "-ivfsoverlay",
    "-mllvm",
    "-save-",
    "-working-directory",
];

pub struct Setup {
    /// The start of the key of all that clang makes under it.
    pub key: Key,
    pub search: SearchPath,
    /// The flags, as one text.
    pub flags: String,
    /// Those that `-I` names.
    project_folders: Vec<PathBuf>,
}

impl Setup {
    /// It gives `None` where results cannot be kept.
    pub fn of(session: &Session, cache: &Cache) -> Option<Self> {
        let clang = session.clang;
        let own_flags = clang.arguments.iter().chain(&clang.device_arguments).chain(&clang.host_arguments);
        if own_flags.into_iter().any(is_untracked_flag) {
            return None;
        }
        let flags: Vec<_> = session.flags.iter().map(|flag| flag.to_str()).collect::<Option<_>>()?;
        let joined = flags.join(" ");

        let mut key = Key::default().with(FORMAT).with(env!("CARGO_PKG_VERSION")).with_path(session.prelude.folder());
        key = flags.iter().fold(key, Key::with).with_path(&clang.program).with(stamp::of(&clang.program));
        for name in VARIABLES {
            key = key.with_path(std::env::var_os(name).unwrap_or_default());
        }
        if joined.contains("=native") {
            key = key.with(describe_processor()?);
        }
        let here = std::env::current_dir().ok()?;
        let mut question = key.clone().with("setup").with_path(&here);
        if clang.program.components().count() == 1 {
            question = question.with_path(std::env::var_os("PATH").unwrap_or_default());
        }
        let description = describe(session, cache, &question)?;
        let search = SearchPath::parse(&description)?;

        key = key.with(&description).with(stamp::of(front_end_program(&description)?));
        let reads_here = flags.iter().any(|flag| flag.contains("-include") || flag.contains("-imacros"));
        if reads_here || search.folders().iter().any(|folder| folder.is_relative()) {
            key = key.with_path(&here);
        }
        let mut project_folders = Vec::new();
        for (index, flag) in flags.iter().enumerate() {
            let folder = if *flag == "-I" { flags.get(index + 1).copied() } else { flag.strip_prefix("-I") };
            project_folders.extend(folder.map(|folder| absolute(folder.as_ref())));
        }
        Some(Self { key, search, flags: joined, project_folders })
    }

    pub fn is_in_project_folder(&self, path: &Path) -> bool {
        let path = absolute(path);
        self.project_folders.iter().any(|folder| path.starts_with(folder))
    }
}

fn is_untracked_flag(flag: &OsString) -> bool {
    let flag = flag.as_encoded_bytes();
    is_untracked(flag) || UNTRACKED_FLAGS.iter().any(|start| flag.starts_with(start.as_bytes()))
}

/// What `-march=native` goes by.
fn describe_processor() -> Option<String> {
    let text = std::fs::read_to_string("/proc/cpuinfo").ok()?;
    let first_core = text.lines().take_while(|line| !line.is_empty());
    let telling = ["model", "flags", "Features", "CPU part"];
    Some(first_core.filter(|line| telling.iter().any(|name| line.starts_with(name))).collect())
}

fn describe(session: &Session, cache: &Cache, question: &Key) -> Option<String> {
    if let Some([description, stamps]) = cache.get(question.finish())
        && let Ok(description) = String::from_utf8(description)
        && stamps_of(&description)?.as_bytes() == stamps
    {
        return Some(description);
    }
    const END: &str = "End of search list.";
    let description = format!("{}{END}", session.describe().split_once(END)?.0);
    cache.insert(question.finish(), &[description.as_bytes(), stamps_of(&description)?.as_bytes()]);
    Some(description)
}

/// Of the places whose change could change the description.
fn stamps_of(description: &str) -> Option<String> {
    let mut places = SearchPath::parse(description)?.missing;
    places.push(front_end_program(description)?.to_owned());
    for (label, path) in description.lines().filter_map(|line| line.split_once(": ")) {
        match label {
            "InstalledDir" | "Configuration file" => places.push(path.into()),
            "Selected GCC installation" => places.push(folder_of(path.as_ref()).to_owned()),
            _ => {}
        }
    }
    Some(places.iter().map(|path| stamp::of(path) + " ").collect())
}

/// The program that does the work, which is another where `clang` is a script.
fn front_end_program(description: &str) -> Option<&Path> {
    let (program, _) = description.lines().find_map(|line| line.split_once(" -cc1 -triple "))?;
    Some(program.trim().trim_matches('"').as_ref())
}
