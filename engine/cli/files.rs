//! Reading inputs and writing outputs. `-` is standard input or output.

use std::fs;
use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use heddle::{Error, ErrorKind, Input, Result};

pub fn is_standard(path: &Path) -> bool {
    path.as_os_str() == "-"
}

pub fn failure(action: &str, path: &Path, error: &io::Error) -> Error {
    Error::new(ErrorKind::Io, format!("cannot {action} it: {error}")).in_file(&path.display().to_string())
}

pub fn read(path: &Path) -> Result<Input> {
    if is_standard(path) {
        let (name, mut bytes) = ("<stdin>", Vec::new());
        io::stdin().read_to_end(&mut bytes).map_err(|error| failure("read", name.as_ref(), &error))?;
        return Ok(Input::new(name, bytes));
    }
    open(path).map_err(|error| failure("read", path, &error))
}

fn open(path: &Path) -> io::Result<Input> {
    const WORTH_MAPPING: u64 = 64 << 10;
    let (name, mut file, mut bytes) = (path.display().to_string(), fs::File::open(path)?, Vec::new());
    if file.metadata()?.len() >= WORTH_MAPPING
        // SAFETY: nothing may change the file while it is compiled, which other compilers ask too. Copying it into
        // fresh pages instead adds 4% to the time for large text modules.
        && let Ok(mapped) = unsafe { memmap2::MmapOptions::new().populate().map(&file) }
    {
        return Ok(Input::new(name, mapped));
    }
    file.read_to_end(&mut bytes)?;
    Ok(Input::new(name, bytes))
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

/// Whether it is the name of a file that [`write`] has not yet renamed.
pub fn is_temporary(name: &std::ffi::OsStr) -> bool {
    name.to_str().is_some_and(|name| name.starts_with(".heddle-") && name.ends_with(".tmp"))
}

/// Writes beside the file and renames, so that a reader sees the old text or the new, and never a part.
fn replace(path: &Path, text: &[u8]) -> io::Result<()> {
    // A rename would put a plain file in the place of a link, a pipe or a device.
    if fs::symlink_metadata(path).is_ok_and(|old| !old.is_file()) {
        return match fs::canonicalize(path) {
            Ok(target) if target.is_file() && !path.starts_with("/dev") => replace(&target, text),
            Err(error) if error.kind() == io::ErrorKind::NotFound && !path.starts_with("/dev") => {
                replace(&path.with_file_name("").join(fs::read_link(path)?), text)
            }
            _ => fs::write(path, text),
        };
    }
    // The name is not made from the file's, which may already be as long as a name can be.
    static WRITES: AtomicUsize = AtomicUsize::new(0);
    let temporary = path.with_file_name(format!(".heddle-{}-{}.tmp", std::process::id(), WRITES.fetch_add(1, Relaxed)));
    let write = || {
        fs::write(&temporary, text).and_then(|()| fs::rename(&temporary, path)).inspect_err(|_| {
            let _ = fs::remove_file(&temporary);
        })
    };
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    let write = || crate::interrupts::put_off(write);
    write()
}
