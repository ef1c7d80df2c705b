//! The files of one compilation: which it may write, and the depfile that follows them.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use heddle::Result;

use crate::arguments::Compile;
use crate::claims::Claims;
use crate::depfile::Depfile;
use crate::files;
use crate::kinds::Kind;

pub struct Outputs {
    pub claims: Claims,
    pub depfile: Depfile,
    /// Whether clang may yet report headers after an output is ready, as in a batch.
    pub expects_headers: bool,
    /// The outputs that wait for those headers, since the file that each would replace may be one.
    waiting: Mutex<Vec<(PathBuf, Vec<u8>)>>,
}

impl Outputs {
    pub fn new(arguments: &Compile, inputs: &[&Path]) -> Result<Self> {
        arguments.check_libdevice()?;
        let claims = Claims::default();
        inputs.iter().try_for_each(|input| claims.add_input(input))?;
        Ok(Self { claims, depfile: Depfile::new(arguments), expects_headers: false, waiting: Mutex::default() })
    }

    /// Claims the depfile and the page, which come after the modules, and then libdevice.
    pub fn add_side_files(&self, arguments: &Compile) -> Result<()> {
        for (path, what, kind) in
            [(&arguments.depfile, "--depfile", Kind::Depfile), (&arguments.html, "--html", Kind::Page)]
        {
            if let Some(path) = path {
                self.claims.add_output(path, what)?;
                kind.check_name(path)?;
            }
        }
        self.claims.add_libdevice(arguments)
    }

    pub fn add_headers(&self, source: &Path, headers: Vec<PathBuf>) -> Result<()> {
        headers.iter().try_for_each(|header| self.claims.add_input(header))?;
        self.depfile.add_headers(source, headers);
        Ok(())
    }

    /// Writes a module, a unit or a manifest, which has been claimed.
    pub fn write(&self, path: &Path, contents: &[u8]) -> Result<()> {
        if self.expects_headers && is_foreign(path, contents) {
            self.waiting.lock().unwrap_or_else(PoisonError::into_inner).push((path.to_owned(), contents.to_vec()));
            return Ok(());
        }
        files::write(path, contents)
    }

    /// Writes the outputs that have waited, and the depfile, unless one of them has turned out to be a header.
    pub fn finish(&self) -> Result<()> {
        self.claims.check()?;
        for (path, contents) in self.waiting.lock().unwrap_or_else(PoisonError::into_inner).drain(..) {
            files::write(&path, &contents)?;
        }
        self.depfile.write()
    }
}

/// Whether there is a file at `path` that is no earlier output. All outputs of one kind begin alike.
fn is_foreign(path: &Path, contents: &[u8]) -> bool {
    const ALIKE: usize = 14;
    let begins_alike = || {
        let mut start = [0; ALIKE];
        File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && contents.starts_with(&start)
    };
    fs::metadata(path).is_ok_and(|old| old.is_file()) && !begins_alike()
}
