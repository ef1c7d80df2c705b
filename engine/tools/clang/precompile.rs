//! Choosing, building and keeping precompiled headers.
//!
//! The longest prefix of a file that has one is used. A longer one is built once it has been seen again, and the
//! parsing that it would have saved so far is as much as building it repeats.
//! So a project's common headers are precompiled with its first file, and
//! no file's own few lines ever are.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use blake3::Hash;

use super::directives::Scan;
use super::inputs::{Inputs, Run};
use super::prefix::{Prefix, Walk};
use super::search::{Project, absolute, folder_of};
use super::session::{Session, Source, front_end};
use super::setup::Setup;
use super::{Side, host_uses, stamp};
use crate::tools::Cache;
use crate::tools::cache::Key;

/// Of the prefixes that save nearly the most, the shortest is the likeliest to be shared.
const NEARLY_PERCENT: u64 = 92;

/// Once so many files have found no header to share, their common start is precompiled in place of their own.
const UNLIKE_FILES: u64 = 4;

/// These headers of intrinsics are very large, and nearly always stand under a condition that is false.
const INTRINSICS_HEADERS: [&str; 5] = ["arm_", "altivec", "riscv_", "immintrin", "x86intrin"];

pub struct Precompiler<'p> {
    pub session: &'p Session<'p>,
    pub setup: &'p Setup,
    pub cache: &'p Cache,
}

pub struct Header {
    pub key: Hash,
    pub path: PathBuf,
    pub inputs: Inputs,
    /// As clang spelt them.
    pub dependencies: Vec<PathBuf>,
    /// The warnings that building it gave.
    pub log: String,
}

#[derive(Default)]
pub struct Choice {
    /// With the bytes of the source that it covers.
    pub header: Option<(Header, usize)>,
    /// The keys of the prefixes that could not be precompiled.
    pub failed: Vec<Hash>,
}

/// Why there is no header for a prefix.
enum Failure {
    /// Such as a header that was being written.
    ForNow,
    Lasting,
}

struct Candidate {
    prefix: Prefix,
    key: Hash,
    /// How many files have begun with it since it was last built, this one included.
    sightings: u64,
}

pub fn encode_paths(paths: &[PathBuf]) -> Vec<u8> {
    paths.iter().flat_map(|path| [path.as_os_str().as_encoded_bytes(), b"\n"]).flatten().copied().collect()
}

pub fn decode_paths(bytes: &[u8]) -> Vec<PathBuf> {
    String::from_utf8_lossy(bytes).lines().map(PathBuf::from).collect()
}

impl Precompiler<'_> {
    /// The header to use for `text`, which is a file in `folder`.
    pub fn choose(&self, text: &[u8], folder: &Path) -> Choice {
        let is_of_project = |path: &Path| self.setup.is_in_project_folder(path) && !self.session.is_of_toolkit(path);
        let Setup { search, flags, .. } = self.setup;
        let walk = Walk { project: Project { search, flags, holds: &is_of_project }, prelude: self.session.prelude };
        let mut candidates = Vec::new();
        let mut counted = HashSet::new();
        for prefix in walk.prefixes(text, folder) {
            let key = self.key_of(&prefix);
            if counted.insert(key) {
                candidates.push(Candidate { prefix, key, sightings: self.cache.count(key) });
            }
        }

        let fitting = |candidate: &Candidate, header: Header| {
            let files = header.inputs.paths().filter(|path| *path != header.path && !self.session.is_of_toolkit(path));
            let fits = candidate.prefix.can_be_hoisted(files, &self.setup.flags);
            fits.then_some((header, candidate.prefix.covered))
        };
        let mut choice = Choice::default();
        let mut longer = &candidates[..];
        for (index, candidate) in candidates.iter().enumerate().rev() {
            let Some(header) = self.load(candidate.key) else { continue };
            choice.header = fitting(candidate, header);
            if choice.header.is_some() {
                longer = longer.get(index + 1..).unwrap_or_default();
                break;
            }
            longer = &candidates[..index];
        }

        let Some(index) = self.worth_building(longer, choice.header.as_ref().map(|(header, _)| header)) else {
            return choice;
        };
        match self.obtain(&longer[index].prefix) {
            Ok(header) => choice.header = fitting(&longer[index], header).or(choice.header),
            Err(Failure::Lasting) => choice.failed.extend(longer[index..].iter().map(|candidate| candidate.key)),
            Err(Failure::ForNow) => {}
        }
        choice
    }

    /// Has these prefixes passed over for the rest of the day.
    pub fn reject(&self, keys: &[Hash]) {
        for &key in keys {
            self.cache.insert(rejection(key), &[]);
        }
    }

    fn key_of(&self, prefix: &Prefix) -> Hash {
        let key = self.setup.key.clone().with("header").with(&prefix.text);
        prefix.headers.iter().fold(key, |key, header| key.with_path(absolute(header))).finish()
    }

    /// Which of the candidates to build, where `present` is the header that there is already.
    fn worth_building(&self, candidates: &[Candidate], present: Option<&Header>) -> Option<usize> {
        // What is seen once may never be seen again, so it is precompiled only if all must be parsed anyway.
        let is_wanted = |candidate: &&Candidate| {
            (present.is_none() || candidate.sightings > 1) && self.cache.get::<0>(rejection(candidate.key)).is_none()
        };
        let candidates: Vec<_> = candidates.iter().take_while(is_wanted).collect();
        if candidates.len() <= usize::from(present.is_none()) {
            return candidates.len().checked_sub(1);
        }
        let mut seen = HashSet::from_iter(present.iter().flat_map(|header| header.inputs.paths()).filter_map(identity));
        let mut weight = if present.is_none() { self.weigh(&self.session.prelude.header(), &mut seen) } else { 0 };
        let mut savings = Vec::new();
        for candidate in candidates {
            weight += candidate.prefix.headers.iter().map(|header| self.weigh(header, &mut seen)).sum::<u64>();
            // Where all must be parsed anyway, a long prefix costs no more than a short one.
            let is_settled = present.is_some() || candidate.sightings >= UNLIKE_FILES;
            savings.push(if is_settled { weight * candidate.sightings } else { weight });
        }
        let repeated = present.map_or(0, |header| header.inputs.weight);
        let most = savings.iter().copied().max().filter(|&most| most >= repeated)?;
        savings.iter().position(|&saving| saving * 100 >= most * NEARLY_PERCENT)
    }

    /// An estimate of what a header adds to those in `seen`, as if each condition were true.
    fn weigh(&self, header: &Path, seen: &mut HashSet<String>) -> u64 {
        let mut weight = 0;
        let mut pending = vec![header.to_owned()];
        while let Some(path) = pending.pop() {
            if !identity(&path).is_some_and(|identity| seen.insert(identity)) {
                continue;
            }
            let scan = Scan::of(&fs::read(&path).unwrap_or_default());
            weight += scan.weight;
            let names = scan.directives.iter().filter_map(|directive| directive.header());
            let names = names.filter(|name| !INTRINSICS_HEADERS.iter().any(|start| name.text.starts_with(start)));
            pending.extend(names.filter_map(|name| self.setup.search.find(name, folder_of(&path))).map(|it| it.path));
        }
        weight
    }

    fn load(&self, key: Hash) -> Option<Header> {
        let [inputs, dependencies, log, suffix] = self.cache.get(key)?;
        let path = self.cache.path(key, str::from_utf8(&suffix).ok()?);
        let mut inputs = Inputs::decode(&inputs).filter(Inputs::are_unchanged)?;
        // A result outlasts the header that it was made with.
        inputs.remove_file(&path);
        let log = String::from_utf8(log).ok()?;
        Some(Header { key, path, inputs, dependencies: decode_paths(&dependencies), log })
    }

    /// Builds the header, unless another process does so first.
    fn obtain(&self, prefix: &Prefix) -> Result<Header, Failure> {
        let key = self.key_of(prefix);
        let _lock = self.cache.lock(key, &self.session.clang.cancel).ok_or(Failure::ForNow)?;
        if let Some(header) = self.load(key) {
            return Ok(header);
        }
        if self.cache.get::<0>(rejection(key)).is_some() {
            return Err(Failure::Lasting);
        }
        if self.session.side == Side::Host {
            // What a header would lose shows only in device code.
            let Session { clang, options, prelude, scratch, .. } = *self.session;
            let session = Session::new(clang, Side::Device, options, prelude, scratch);
            let setup = Setup::of(&session, self.cache).ok_or(Failure::Lasting)?;
            Precompiler { session: &session, setup: &setup, cache: self.cache }.obtain(prefix)?;
        }
        self.build(prefix, key)
    }

    fn build(&self, prefix: &Prefix, key: Hash) -> Result<Header, Failure> {
        // Each build has a file of its own, since another process may be reading the last one's.
        let stem = format!("{key}-");
        let file = tempfile::Builder::new()
            .prefix(&stem)
            .suffix(".pch")
            .make_in(self.cache.entries(), |name| fs::File::create_new(name));
        let path = file.map_err(|_| Failure::ForNow)?.into_temp_path();
        let mut words = Vec::from(
            ["-c", "-emit-llvm", "-fuse-cuid=none", "-fpch-instantiate-templates", "-fno-temp-file", "-o"]
                .map(OsString::from),
        );
        words.push(path.to_path_buf().into());
        // The contents of the headers are checked here, so clang need not refuse one that was only touched.
        words.extend(front_end(["-emit-pch".as_ref(), "-fno-pch-timestamp".as_ref()]));
        let source = Source::Text { name: "<stdin>", text: prefix.text.as_bytes() };
        let started = SystemTime::now();
        let built = self.session.run(source, &words, None).map_err(|_| Failure::Lasting)?;

        let main = (prefix.text.as_bytes(), Path::new(""));
        let run = Run {
            started,
            search: &self.setup.search,
            main,
            headers: &built.dependencies,
            prelude: self.session.prelude,
        };
        let inputs = Inputs::default().extended(&run);
        let is_settled =
            |header: &PathBuf| fs::metadata(header).is_ok_and(|file| !stamp::may_have_changed_since(&file, started));
        let inputs = inputs.ok_or_else(|| {
            if built.dependencies.iter().all(is_settled) { Failure::Lasting } else { Failure::ForNow }
        })?;
        let size = fs::metadata(&path).map_err(|_| Failure::ForNow)?.len();
        if size > self.cache.limit() / 3 || host_uses::are_lost(self.session, source, &path, &built.dependencies) {
            return Err(Failure::Lasting);
        }

        let mut with_file = inputs.clone();
        let encoded = with_file.add_own_file(&path).and_then(|()| with_file.encode()).ok_or(Failure::Lasting)?;
        let path = path.keep().map_err(|_| Failure::ForNow)?;
        if let Some([_, _, _, old_suffix]) = self.cache.get(key) {
            let _ = fs::remove_file(self.cache.path(key, &String::from_utf8_lossy(&old_suffix)));
        }
        let name = path.file_name().unwrap_or_default().as_encoded_bytes();
        let suffix = &name[stem.len() - 1..];
        self.cache.insert(key, &[&encoded, &encode_paths(&built.dependencies), built.log.as_bytes(), suffix]);
        let _ = fs::remove_file(self.cache.path(key, ".count"));
        self.cache.note_added(size);
        Ok(Header { key, path, inputs, dependencies: built.dependencies, log: built.log })
    }
}

/// The same for each path to one file.
fn identity(path: &Path) -> Option<String> {
    fs::metadata(path).ok().map(|metadata| stamp::describe(&metadata))
}

/// The key under which a prefix is marked as one that cannot be precompiled. It changes each day.
fn rejection(key: Hash) -> Hash {
    let day = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() / (24 * 3600);
    Key::default().with(key.as_bytes()).with(day.to_le_bytes()).finish()
}
