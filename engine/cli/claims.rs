//! The files that one command reads and writes, so that no output takes the place of an input or of another output.
//!
//! Files are told apart as the file system does it, whatever path or link leads to them.

use std::collections::HashMap;
use std::fs;
use std::io::Read;
use std::path::{Component, Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use heddle::tools::Tool;
use heddle::{Error, Result};

use crate::files::{self, Destination};
use crate::request::Request;
use crate::usage;

#[derive(Default)]
pub struct Claims(Mutex<Names>);

/// What messages call each file.
#[derive(Default)]
struct Names {
    inputs: HashMap<FileId, String>,
    /// The outputs, by the files that are there now. Two may share one as hard links, which renaming separates.
    overwritten: HashMap<FileId, String>,
    outputs: HashMap<Place, String>,
    replaces_bitcode: bool,
    /// The first input that came to light after an output had claimed it.
    clash: Option<Error>,
}

#[derive(PartialEq, Eq, Hash)]
enum Place {
    /// A path below a folder that exists.
    Entry(FileId, PathBuf),
    /// A file that is written in place.
    File(FileId),
    StandardOutput,
}

impl Claims {
    fn names(&self) -> MutexGuard<'_, Names> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn add_input(&self, path: &Path) -> Result<()> {
        let is_standard = files::is_standard(path);
        let file = if is_standard { Path::new("/dev/stdin") } else { path };
        let Some(id) = FileId::of(file).filter(|_| file.is_file()) else { return Ok(()) };
        let name = if is_standard { "standard input".to_owned() } else { path.display().to_string() };

        let mut names = self.names();
        let clash = names.overwritten.get(&id).map(|output| overwritten(&name, output));
        names.inputs.insert(id, name);
        if let Some(clash) = clash {
            names.clash.get_or_insert(clash.clone());
            return Err(clash);
        }
        Ok(())
    }

    /// Call it after the outputs are added. The search for an installed libdevice takes longer than a small module,
    /// so it is made only if an output would replace bitcode.
    pub fn add_libdevice(&self, request: &Request) -> Result<()> {
        let is_named = request.libdevice.is_some() || std::env::var_os(Tool::Libdevice.variable()).is_some();
        let is_at_risk = is_named || self.names().replaces_bitcode;
        if is_at_risk && let Some(path) = request.find_libdevice() {
            self.add_input(&path)?;
        }
        Ok(())
    }

    /// Gives again the first error of `add_input`, if there was one.
    pub fn check(&self) -> Result<()> {
        self.names().clash.clone().map_or(Ok(()), Err)
    }

    /// `what` names the output in messages, as in "the depfile".
    pub fn add_output(&self, path: &Path, what: &str) -> Result<()> {
        let is_standard = files::is_standard(path);
        let file = if is_standard { Path::new("/dev/stdout") } else { path };
        let old = FileId::of(file);
        let mut places = Vec::new();
        if is_standard {
            places.push(Place::StandardOutput);
        }
        let mut is_in_place = true;
        match files::destination(file) {
            Destination::Entry(entry, metadata) if !is_standard => {
                if metadata.is_some() && is_bitcode(&entry) {
                    self.names().replaces_bitcode = true;
                }
                places.extend(place_of(&entry));
                is_in_place = false;
            }
            _ => places.extend(old.clone().map(Place::File)),
        }

        let mut names = self.names();
        let mut rival = places.iter().find_map(|place| names.outputs.get(place));
        if let Some(old) = &old {
            if let Some(input) = names.inputs.get(old) {
                return Err(overwritten(input, what));
            }
            let writer =
                if is_in_place { names.overwritten.get(old) } else { names.outputs.get(&Place::File(old.clone())) };
            rival = rival.or(writer);
        }
        if let Some(rival) = rival {
            let name = if is_standard { Path::new("standard output") } else { path };
            return Err(usage(format!("{rival} and {what} would both be written to {}", name.display())));
        }
        names.overwritten.extend(old.map(|old| (old, what.to_owned())));
        names.outputs.extend(places.into_iter().map(|place| (place, what.to_owned())));
        Ok(())
    }

    /// Whether the command reads or writes the file at `path`.
    pub fn has(&self, path: &Path) -> bool {
        let names = self.names();
        FileId::of(path).is_some_and(|id| names.inputs.contains_key(&id))
            || place_of(path).is_some_and(|place| names.outputs.contains_key(&place))
    }
}

pub fn is_same_file(one: &Path, other: &Path) -> bool {
    FileId::of(one).is_some_and(|one| Some(one) == FileId::of(other))
}

fn overwritten(input: &str, output: &str) -> Error {
    usage(format!("{input} would be overwritten by {output}"))
}

fn is_bitcode(path: &Path) -> bool {
    let mut magic = [0; 4];
    fs::File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok() && magic == *b"BC\xC0\xDE"
}

/// The folders on the way to `entry` may be yet to be made.
fn place_of(entry: &Path) -> Option<Place> {
    let folder = files::folder_of(entry);
    if let Some(id) = FileId::of(folder) {
        return Some(Place::Entry(id, entry.file_name()?.into()));
    }
    let mut resolved = PathBuf::new();
    for component in std::path::absolute(entry).ok()?.components() {
        if component == Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(component);
            resolved = fs::canonicalize(&resolved).unwrap_or(resolved);
        }
    }
    for folder in resolved.ancestors().skip(1) {
        if let Some(id) = FileId::of(folder) {
            return Some(Place::Entry(id, resolved.strip_prefix(folder).ok()?.into()));
        }
    }
    None
}

#[cfg(unix)]
#[derive(Clone, PartialEq, Eq, Hash)]
struct FileId {
    device: u64,
    inode: u64,
}

#[cfg(not(unix))]
#[derive(Clone, PartialEq, Eq, Hash)]
struct FileId(PathBuf);

impl FileId {
    /// A device such as `/dev/null` or a terminal has none, since any number of outputs can go there.
    #[cfg(unix)]
    fn of(path: &Path) -> Option<Self> {
        use std::os::unix::fs::{FileTypeExt, MetadataExt};
        let file = fs::metadata(path).ok().filter(|file| !file.file_type().is_char_device())?;
        Some(Self { device: file.dev(), inode: file.ino() })
    }

    #[cfg(not(unix))]
    fn of(path: &Path) -> Option<Self> {
        fs::canonicalize(path).ok().map(Self)
    }
}
