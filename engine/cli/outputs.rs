//! The files of one compilation: which it may write, and the depfile that follows them.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use heddle::Result;

use crate::claims::Claims;
use crate::depfile::Depfile;
use crate::files;
use crate::kinds::FileKind;
use crate::request::Request;

pub struct Outputs {
    pub claims: Claims,
    pub depfile: Option<Depfile>,
    /// Whether clang may yet report headers after an output is ready, as in a batch.
    pub expects_headers: bool,
    /// The outputs that wait for those headers, since the file that each would replace may be one.
    waiting: Mutex<Vec<DeferredWrite>>,
}

struct DeferredWrite {
    path: PathBuf,
    contents: Vec<u8>,
}

impl Outputs {
    pub fn new(request: &Request, inputs: &[&Path]) -> Result<Self> {
        request.check_libdevice()?;
        let claims = Claims::default();
        for input in inputs {
            claims.add_input(input)?;
        }
        let depfile = request.depfile.clone().map(|path| Depfile::new(path, request.find_libdevice()));
        Ok(Self { claims, depfile, expects_headers: false, waiting: Mutex::default() })
    }

    /// Claims the depfile and the page, which come after the modules, and then libdevice.
    pub fn add_side_files(&self, request: &Request) -> Result<()> {
        if let Some(path) = &request.depfile {
            self.claims.add_output(path, "--depfile")?;
            FileKind::Depfile.check_name(path)?;
        }
        if let Some(path) = &request.html {
            self.claims.add_output(path, "--html")?;
            FileKind::Page.check_name(path)?;
        }
        self.claims.add_libdevice(request)
    }

    pub fn add_headers(&self, source: &Path, headers: Vec<PathBuf>) -> Result<()> {
        for header in &headers {
            self.claims.add_input(header)?;
        }
        if let Some(depfile) = &self.depfile {
            depfile.add_headers(source, headers);
        }
        Ok(())
    }

    /// Writes a module, a unit or a manifest, which has been claimed.
    pub fn write(&self, path: &Path, contents: &[u8]) -> Result<()> {
        if self.expects_headers && is_foreign(path, contents) {
            let write = DeferredWrite { path: path.to_owned(), contents: contents.to_vec() };
            self.waiting.lock().unwrap_or_else(PoisonError::into_inner).push(write);
            return Ok(());
        }
        files::write(path, contents)
    }

    /// Writes the outputs that have waited, and the depfile, unless one of them has turned out to be a header.
    pub fn finish(&self) -> Result<()> {
        self.claims.check()?;
        for DeferredWrite { path, contents } in self.waiting.lock().unwrap_or_else(PoisonError::into_inner).drain(..) {
            files::write(&path, &contents)?;
        }
        self.depfile.as_ref().map_or(Ok(()), Depfile::write)
    }
}

/// Whether there is a file at `path` that is no earlier output. All outputs of one kind begin alike.
fn is_foreign(path: &Path, contents: &[u8]) -> bool {
    const COMMON_PREFIX_BYTES: usize = 14;
    if !path.is_file() {
        return false;
    }
    let mut prefix = [0; COMMON_PREFIX_BYTES];
    let is_read = File::open(path).and_then(|mut file| file.read_exact(&mut prefix)).is_ok();
    !is_read || !contents.starts_with(&prefix)
}
