//! Reading inputs and writing outputs. `-` is standard input or output.

use std::fs::{self, File, Metadata};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use heddle::{Error, ErrorKind, Input, Result};

use crate::interrupts;

/// The most that the library takes. An endless input such as `/dev/zero` is read only this far.
const LONGEST_INPUT: u64 = i32::MAX as u64;

pub fn is_standard(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// Whatever the case of its letters.
pub fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

/// With any folders above it that are missing.
pub fn make_folder(path: &Path) -> Result<()> {
    fs::create_dir_all(path).map_err(|error| failure("make", path, &error))
}

pub fn failure(action: &str, path: &Path, error: &io::Error) -> Error {
    Error::new(ErrorKind::Io, format!("cannot {action} it: {error}")).in_file(&path.display().to_string())
}

pub fn read(path: &Path) -> Result<Input> {
    if is_standard(path) {
        let name = "<stdin>";
        let mut bytes = Vec::new();
        let mut stdin = io::stdin().take(LONGEST_INPUT + 1);
        stdin.read_to_end(&mut bytes).map_err(|error| failure("read", name.as_ref(), &error))?;
        return Ok(Input::new(name, bytes));
    }
    open(path).map_err(|error| failure("read", path, &error))
}

/// The file is copied and not mapped, so that it cannot change or shrink while it is compiled.
fn open(path: &Path) -> io::Result<Input> {
    let file = File::open(path)?;
    let length = file.metadata()?.len();
    if length > LONGEST_INPUT {
        return Err(io::Error::other("an input may be at most 2 GiB long"));
    }
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(length as usize + 1)?;
    file.take(LONGEST_INPUT + 1).read_to_end(&mut bytes)?;
    Ok(Input::new(path.display().to_string(), bytes))
}

pub fn write(path: &Path, contents: &(impl AsRef<[u8]> + ?Sized)) -> Result<()> {
    let text = contents.as_ref();
    if !is_standard(path) {
        return replace(path, text).map_err(|error| failure("write", path, &error));
    }
    let mut out = io::stdout().lock();
    match out.write_all(text).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(failure("write", Path::new("<stdout>"), &error)),
        _ => Ok(()),
    }
}

const TEMPORARY_PREFIX: &str = ".heddle-";
const TEMPORARY_SUFFIX: &str = ".tmp";

/// Whether it is the name of a file that [`write()`] has not yet renamed.
pub fn is_temporary(name: &std::ffi::OsStr) -> bool {
    name.to_str().is_some_and(|name| name.starts_with(TEMPORARY_PREFIX) && name.ends_with(TEMPORARY_SUFFIX))
}

/// How a path is written.
pub enum Destination {
    /// A new file is renamed to this path, which is no link. The old file, if there is one, has the metadata.
    Entry(PathBuf, Option<Metadata>),
    /// A device, a pipe or an open descriptor, in whose place a rename would put a plain file.
    InPlace,
}

pub fn destination(path: &Path) -> Destination {
    const MOST_LINKS: usize = 40;
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        let Ok(old) = fs::symlink_metadata(&path) else { return Destination::Entry(path, None) };
        if old.is_file() && !path.starts_with("/dev/fd") {
            return Destination::Entry(path, Some(old));
        }
        let folder = folder_of(&path);
        let is_descriptor = fs::canonicalize(folder).is_ok_and(|folder| folder.starts_with("/proc"));
        match fs::read_link(&path) {
            Ok(target) if !is_descriptor => path = folder.join(target),
            _ => break,
        }
    }
    Destination::InPlace
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Writes beside the file and renames, so that a reader sees the old text or the new, and never a part.
fn replace(path: &Path, text: &[u8]) -> io::Result<()> {
    let Destination::Entry(path, old) = destination(path) else { return fs::write(path, text) };
    interrupts::defer_during(|| {
        // The name is random, since processes in different containers can have one id. It is not made from the
        // file's, which may already be as long as a name can be.
        let mut builder = tempfile::Builder::new();
        builder.prefix(TEMPORARY_PREFIX).suffix(TEMPORARY_SUFFIX).rand_bytes(12);
        let mut temporary = builder.make_in(folder_of(&path), |name| create_like(name, old.as_ref()))?;
        temporary.as_file_mut().write_all(text)?;
        match temporary.persist(&path) {
            // The file is itself a mount point, as when a container is given just that file.
            Err(failure) if failure.error.kind() == io::ErrorKind::ResourceBusy => fs::write(&path, text),
            result => result.map(drop).map_err(|failure| failure.error),
        }
    })
}

/// A new file with the permissions of `old`, and with its owner and group as far as this process may give them.
#[cfg(unix)]
fn create_like(path: &Path, old: Option<&Metadata>) -> io::Result<File> {
    use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
    let Some(old) = old else { return File::create_new(path) };
    let file = File::options().write(true).create_new(true).mode(old.mode() & 0o700).open(path)?;
    // Some file systems have neither owners nor modes.
    let _ = fchown(&file, Some(old.uid()), Some(old.gid())).or_else(|_| fchown(&file, None, Some(old.gid())));
    let _ = file.set_permissions(PermissionsExt::from_mode(old.mode() & 0o777));
    Ok(file)
}

#[cfg(not(unix))]
fn create_like(path: &Path, _old: Option<&Metadata>) -> io::Result<File> {
    File::create_new(path)
}
