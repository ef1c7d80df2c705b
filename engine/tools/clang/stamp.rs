//! What the file system says of a file, which differs after any change to it.

use std::fs::{self, Metadata};
use std::path::Path;
use std::time::{Duration, SystemTime};

/// One word that stands for the file's state, or for its absence.
pub fn of(path: &Path) -> String {
    fs::metadata(path).map_or_else(|_| "absent".to_owned(), |metadata| describe(&metadata))
}

/// Whether the file may have changed at `moment` or later. File systems take the time from a coarse clock.
pub fn may_have_changed_since(metadata: &Metadata, moment: SystemTime) -> bool {
    let changed = time_of_change(metadata);
    let tick = if changed.subsec_nanos() == 0 { Duration::from_secs(2) } else { Duration::from_millis(10) };
    SystemTime::UNIX_EPOCH + changed + tick >= moment
}

#[cfg(unix)]
pub fn describe(metadata: &Metadata) -> String {
    use std::os::unix::fs::MetadataExt;
    format!("{}:{}:{}:{}", metadata.len(), metadata.ino(), metadata.mtime(), time_of_change(metadata).as_nanos())
}

/// Unlike the time of modification, no program can set it.
#[cfg(unix)]
fn time_of_change(metadata: &Metadata) -> Duration {
    use std::os::unix::fs::MetadataExt;
    Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32)
}

#[cfg(not(unix))]
pub fn describe(metadata: &Metadata) -> String {
    format!("{}:{}", metadata.len(), time_of_change(metadata).as_nanos())
}

#[cfg(not(unix))]
fn time_of_change(metadata: &Metadata) -> Duration {
    metadata.modified().ok().and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok()).unwrap_or_default()
}
