//! The folder in which clang's work is kept, within a limit on its size.
//!
//! A file's name starts with its key, and the files of one key are used and removed together. An entry is written
//! aside and renamed into place, and starts with a checksum, so one that is damaged is a miss. Nothing here fails:
//! a folder that cannot be written only leaves the cache empty.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use blake3::{Hash, Hasher};

use super::variable;
use crate::{Cancel, Error, ErrorKind, Result};

/// Each file counts as at least this much, which bounds their number.
const BLOCK_BYTES: u64 = 64 << 10;
/// Eviction leaves this share of the limit free, and runs again once that much has been added.
const SLACK_SHARE: u64 = 16;
/// It has a byte for each block that was added since the last eviction.
const TALLY: &str = "added";
const TEMPORARY_PREFIX: &str = ".heddle-";
/// A temporary file of this age was left by a process that was killed.
const ABANDONED: Duration = Duration::from_secs(3600);

/// A folder for precompiled headers and for what clang made of each file. Any number of processes can share one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cache {
    folder: PathBuf,
    size: u64,
}

/// The files of one key, as eviction sees them.
struct Group {
    last_used: SystemTime,
    size: u64,
    paths: Vec<PathBuf>,
}

/// Makes a key of a list of byte strings. Each one's length is hashed too, so that no two lists run together.
#[derive(Clone, Default)]
pub(super) struct Key(Hasher);

impl Key {
    pub fn with(mut self, part: impl AsRef<[u8]>) -> Self {
        let bytes = part.as_ref();
        self.0.update(&(bytes.len() as u64).to_le_bytes()).update(bytes);
        self
    }

    pub fn with_path(self, path: impl AsRef<Path>) -> Self {
        self.with(path.as_ref().as_os_str().as_encoded_bytes())
    }

    pub fn finish(&self) -> Hash {
        self.0.finalize()
    }
}

impl Cache {
    /// One in `folder`, which is made when it is first needed, and holds at most `size` bytes.
    pub fn new(folder: impl Into<PathBuf>, size: u64) -> Self {
        let folder = folder.into();
        Self { folder: std::path::absolute(&folder).unwrap_or(folder), size }
    }

    /// The user's own, if there is one: the folder that `HEDDLE_CACHE` names, or else `heddle` in `XDG_CACHE_HOME` or
    /// in `~/.cache`. `HEDDLE_CACHE=off` gives none. `HEDDLE_CACHE_SIZE` is its size, which is otherwise `5G`.
    pub fn of_user() -> Result<Option<Self>> {
        let size = variable("HEDDLE_CACHE_SIZE").unwrap_or_else(|| "5G".into());
        let size = Self::parse_size(&size.to_string_lossy()).map_err(|error| error.in_file("HEDDLE_CACHE_SIZE"))?;
        let folder = match variable("HEDDLE_CACHE") {
            Some(word) if word == Path::new("off") => None,
            Some(folder) => Some(folder),
            None => {
                let caches = variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")));
                caches.map(|caches| caches.join("heddle"))
            }
        };
        Ok(folder.map(|folder| Self::new(folder, size)))
    }

    /// Reads a size such as `500M` or `2G`.
    pub fn parse_size(text: &str) -> Result<u64> {
        let expected = || Error::new(ErrorKind::Options, "expected a size such as 500M or 2G");
        let digits = text.trim_end_matches(char::is_alphabetic);
        let unit = match &text[digits.len()..] {
            "" => 1,
            "K" => 1 << 10,
            "M" => 1 << 20,
            "G" => 1 << 30,
            _ => return Err(expected()),
        };
        digits.parse::<u64>().ok().and_then(|count| count.checked_mul(unit)).ok_or_else(expected)
    }

    /// Where it is.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// A subfolder that clang's work leaves alone, with the quarter of the size that it leaves free.
    /// `heddle nvcc` keeps PTX and cubins there.
    pub fn spare(&self) -> (PathBuf, u64) {
        (self.folder.join("modules"), self.size / 4)
    }

    pub(super) fn limit(&self) -> u64 {
        self.size - self.size / 4
    }

    pub(super) fn entries(&self) -> PathBuf {
        self.folder.join("clang")
    }

    /// The file of a key with this suffix. The entry itself has none.
    pub(super) fn path(&self, key: Hash, suffix: &str) -> PathBuf {
        self.entries().join(format!("{key}{suffix}"))
    }

    pub(super) fn get<const PARTS: usize>(&self, key: Hash) -> Option<[Vec<u8>; PARTS]> {
        let path = self.path(key, "");
        let contents = fs::read(&path).ok()?;
        let (checksum, mut rest) = contents.split_first_chunk::<{ blake3::OUT_LEN }>()?;
        if Key::default().with(key.as_bytes()).with(rest).finish() != *checksum {
            return None;
        }
        let mut parts = Vec::new();
        while let Some((length, after)) = rest.split_first_chunk() {
            let (part, after) = after.split_at_checked(u64::from_le_bytes(*length) as usize)?;
            parts.push(part.to_vec());
            rest = after;
        }
        // The time says which entries were used last.
        let _ = File::open(path).and_then(|file| file.set_modified(SystemTime::now()));
        parts.try_into().ok()
    }

    pub(super) fn insert(&self, key: Hash, parts: &[&[u8]]) {
        let mut body = Vec::new();
        for part in parts {
            body.extend((part.len() as u64).to_le_bytes());
            body.extend_from_slice(part);
        }
        let checksum = Key::default().with(key.as_bytes()).with(&body).finish();
        if write_aside(&self.path(key, ""), &[checksum.as_bytes(), &body]).is_ok() {
            self.note_added(body.len() as u64);
        }
    }

    pub(super) fn remove(&self, key: Hash) {
        let _ = fs::remove_file(self.path(key, ""));
    }

    /// Adds one to a count that is kept for `key`, and gives the count.
    pub(super) fn count(&self, key: Hash) -> u64 {
        let count = append(&self.path(key, ".count"), 1).unwrap_or(1);
        if count == 1 {
            self.note_added(1);
        }
        count
    }

    /// Waits until no other process or thread holds the key. It is held until the file is dropped.
    pub(super) fn lock(&self, key: Hash, cancel: &Option<Cancel>) -> Option<File> {
        let file = File::create(self.path(key, ".lock")).ok()?;
        loop {
            match file.try_lock() {
                Err(TryLockError::WouldBlock) if cancel.as_ref().is_some_and(Cancel::is_cancelled) => return None,
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(10)),
                // Where the file system has no locks, the work is only done twice.
                Ok(()) | Err(TryLockError::Error(_)) => return Some(file),
            }
        }
    }

    pub(super) fn note_added(&self, bytes: u64) {
        let tally = self.entries().join(TALLY);
        let blocks = append(&tally, bytes.div_ceil(BLOCK_BYTES) as usize).unwrap_or(0);
        if blocks * BLOCK_BYTES > self.limit() / SLACK_SHARE {
            let _ = fs::remove_file(tally);
            self.evict();
        }
    }

    /// Removes the keys that were used least recently. It touches no file that a cache did not write.
    fn evict(&self) {
        let mut groups = BTreeMap::new();
        for file in fs::read_dir(self.entries()).into_iter().flatten().flatten() {
            let Ok(metadata) = file.metadata() else { continue };
            let Ok(modified) = metadata.modified() else { continue };
            let name = file.file_name().to_string_lossy().into_owned();
            if let Some(Ok(key)) = name.split(['.', '-']).next().map(Hash::from_hex) {
                let group = Group { last_used: modified, size: 0, paths: Vec::new() };
                let group = groups.entry(*key.as_bytes()).or_insert(group);
                group.last_used = group.last_used.max(modified);
                group.size += metadata.len().max(BLOCK_BYTES);
                group.paths.push(file.path());
            } else if name.starts_with(TEMPORARY_PREFIX) && modified.elapsed().is_ok_and(|age| age > ABANDONED) {
                let _ = fs::remove_file(file.path());
            }
        }
        let mut groups: Vec<_> = groups.into_values().collect();
        groups.sort_by_key(|group| std::cmp::Reverse(group.last_used));
        let mut room = self.limit() - self.limit() / SLACK_SHARE;
        for group in groups {
            if group.size <= room {
                room -= group.size;
                continue;
            }
            for path in group.paths {
                let _ = fs::remove_file(path);
            }
        }
    }
}

/// Makes a file longer, and gives its length.
fn append(path: &Path, bytes: usize) -> io::Result<u64> {
    let mut file = File::options().append(true).create(true).open(path)?;
    file.write_all(&vec![0; bytes])?;
    Ok(file.metadata()?.len())
}

/// A reader sees the old file or the new, and never a part.
pub(super) fn write_aside(path: &Path, parts: &[&[u8]]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    let mut file = tempfile::Builder::new().prefix(TEMPORARY_PREFIX).make_in(folder, |name| File::create_new(name))?;
    for part in parts {
        file.write_all(part)?;
    }
    file.persist(path).map(drop).map_err(|failure| failure.error)
}
