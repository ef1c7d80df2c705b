//! The cache's folder: entries by key, within a limit on their total size.
//!
//! An entry is one file, named by its key, which is written aside and renamed into place. It starts with a checksum of
//! its name and its contents, so one that is damaged or misplaced is a miss. Nothing is locked: processes that race
//! write the same bytes. Each of sixteen shards holds a sixteenth of the limit, so that eviction lists only one folder.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use blake3::{Hash, Hasher};
use heddle::Result;

use crate::{files, report};

const SHARDS: usize = 16;
/// A temporary file of this age was left by a process that was killed.
const ABANDONED: Duration = Duration::from_secs(3600);

pub struct Store {
    folder: PathBuf,
    shard_limit: u64,
    /// The bytes that each shard has gained since its last eviction.
    added: [AtomicU64; SHARDS],
    has_warned: AtomicBool,
}

/// An entry as eviction sees it. The order is that of last use.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Listed {
    last_used: SystemTime,
    size: u64,
    path: PathBuf,
}

/// Each part's length is hashed too, so that no two lists run together into the same bytes.
pub fn hash<'p>(parts: impl IntoIterator<Item = &'p [u8]>) -> Hash {
    let mut hasher = Hasher::new();
    for part in parts {
        hasher.update(&(part.len() as u64).to_le_bytes());
        hasher.update(part);
    }
    hasher.finalize()
}

fn checksum(key: Hash, entry: &[u8]) -> Hash {
    hash([key.as_bytes(), entry])
}

fn shard_of(key: Hash) -> usize {
    usize::from(key.as_bytes()[0]) % SHARDS
}

impl Store {
    pub fn open(folder: &Path, size: u64) -> Result<Self> {
        files::make_folder(folder)?;
        Ok(Self {
            folder: folder.to_owned(),
            shard_limit: size / SHARDS as u64,
            added: Default::default(),
            has_warned: AtomicBool::new(false),
        })
    }

    pub fn get(&self, key: Hash) -> Option<Vec<u8>> {
        let mut file = File::open(self.path_of(key)).ok()?;
        let mut stored_checksum = [0; blake3::OUT_LEN];
        file.read_exact(&mut stored_checksum).ok()?;
        let mut entry = Vec::new();
        file.read_to_end(&mut entry).ok()?;
        // The time says which entries were used last. A cache that is read-only works without it.
        let _ = file.set_modified(SystemTime::now());
        (checksum(key, &entry) == stored_checksum).then_some(entry)
    }

    /// A failure to store is no failure to compile, and gives one warning.
    pub fn insert(&self, key: Hash, entry: &[u8]) {
        let contents = [checksum(key, entry).as_bytes(), entry].concat();
        let size = contents.len() as u64;
        if size > self.shard_limit {
            return;
        }
        let shard = shard_of(key);
        let _ = fs::create_dir(self.shard_folder(shard));
        if let Err(error) = files::write(&self.path_of(key), &contents)
            && !self.has_warned.swap(true, Relaxed)
        {
            report::say(&format!("warning: the cache is not filled: {error}\n"));
        }
        if self.added[shard].fetch_add(size, Relaxed) > self.shard_limit / 4 {
            self.evict(shard);
        }
    }

    fn shard_folder(&self, shard: usize) -> PathBuf {
        self.folder.join(format!("{shard:x}"))
    }

    fn path_of(&self, key: Hash) -> PathBuf {
        self.shard_folder(shard_of(key)).join(key.to_hex())
    }

    /// Removes the entries that were used least recently. It touches no file that a cache did not write.
    fn evict(&self, shard: usize) {
        self.added[shard].store(0, Relaxed);
        let Ok(listing) = fs::read_dir(self.shard_folder(shard)) else { return };
        let mut entries = Vec::new();
        for file in listing.flatten() {
            let Ok(metadata) = file.metadata() else { continue };
            let Ok(last_used) = metadata.modified() else { continue };
            let name = file.file_name();
            if Hash::from_hex(name.as_encoded_bytes()).is_ok() {
                entries.push(Listed { last_used, size: metadata.len(), path: file.path() });
            } else if files::is_temporary(&name) && last_used.elapsed().is_ok_and(|age| age > ABANDONED) {
                let _ = fs::remove_file(file.path());
            }
        }
        entries.sort_unstable();
        let mut total = 0;
        for entry in entries.iter().rev() {
            total += entry.size;
            if total > self.shard_limit {
                let _ = fs::remove_file(&entry.path);
            }
        }
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        for shard in 0..SHARDS {
            if self.added[shard].load(Relaxed) > 0 {
                self.evict(shard);
            }
        }
    }
}
