//! `--depfile`: what each output was made from, as rules that make and Ninja read.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use heddle::{Error, ErrorKind, Result};

use crate::arguments::Compile;
use crate::files;

/// Without the flag, it records nothing.
pub struct Depfile(Option<(PathBuf, Mutex<Rules>)>);

type Lists = BTreeMap<PathBuf, BTreeSet<PathBuf>>;

#[derive(Default)]
struct Rules {
    libdevice: Option<PathBuf>,
    /// By output.
    inputs: Lists,
    /// By input.
    headers: Lists,
}

impl Depfile {
    pub fn new(arguments: &Compile) -> Self {
        Self(arguments.depfile.clone().map(|path| {
            let libdevice = arguments.find_libdevice();
            (path, Mutex::new(Rules { libdevice, ..Rules::default() }))
        }))
    }

    fn rules(&self) -> Option<MutexGuard<'_, Rules>> {
        self.0.as_ref().map(|(_, rules)| rules.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn add_headers(&self, input: &Path, headers: Vec<PathBuf>) {
        if let Some(mut rules) = self.rules() {
            rules.headers.entry(input.to_owned()).or_default().extend(headers.into_iter().filter(|it| it != input));
        }
    }

    pub fn add_output(&self, output: &Path, inputs: &[PathBuf]) {
        if let Some(mut rules) = self.rules() {
            rules
                .inputs
                .insert(output.to_owned(), inputs.iter().filter(|it| !files::is_standard(it)).cloned().collect());
        }
    }

    pub fn write(&self) -> Result<()> {
        let (Some((path, _)), Some(rules)) = (&self.0, self.rules()) else { return Ok(()) };
        let mut text = Vec::new();
        let mut found = BTreeSet::new();
        for (output, inputs) in &rules.inputs {
            let headers = inputs.iter().filter_map(|input| rules.headers.get(input)).flatten();
            let others: BTreeSet<_> = headers.chain(&rules.libdevice).collect();
            let mut prerequisites: Vec<_> = inputs.iter().chain(others.iter().copied()).collect();
            prerequisites.sort_by_key(|path| has_equals_sign(path));
            text.extend(escape(output, Role::Target)?);
            text.push(b':');
            for (index, path) in prerequisites.into_iter().enumerate() {
                text.extend(b" \\\n  ");
                text.extend(escape(path, if index == 0 { Role::FirstPrerequisite } else { Role::Prerequisite })?);
            }
            text.push(b'\n');
            found.extend(others);
        }
        // With a rule of its own, a header that has been deleted causes a rebuild and not an error. A rule that
        // Ninja would misread is left out.
        for header in found {
            let target = escape(header, Role::Target)?;
            if target == escape(header, Role::Prerequisite)? {
                text.extend(target);
                text.extend(b":\n");
            }
        }
        files::write(path, &text)
    }
}

/// Where a name stands in a rule. Up to the first prerequisite, make takes an `=` for an assignment.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Target,
    FirstPrerequisite,
    Prerequisite,
}

fn has_equals_sign(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().contains(&b'=')
}

fn escape(path: &Path, role: Role) -> Result<Vec<u8>> {
    let mut text = Vec::new();
    for &byte in path.as_os_str().as_encoded_bytes() {
        let is_quoted =
            matches!(byte, b' ' | b'#') || (byte == b':' && cfg!(unix)) || (byte == b'%' && role == Role::Target);
        if is_quoted {
            // The backslashes just before it are doubled.
            let backslashes = text.iter().rev().take_while(|&&earlier| earlier == b'\\').count();
            text.extend(std::iter::repeat_n(b'\\', backslashes + 1));
        }
        match byte {
            b'$' => text.extend(b"$$"),
            b'=' if role != Role::Prerequisite => text.extend(b"$(strip =)"),
            b'\n' | b'\r' | b'\t' | b';' | b'|' => {
                let message = format!("a depfile cannot name it, because of the {:?}", char::from(byte));
                return Err(Error::new(ErrorKind::Io, message).in_file(&path.to_string_lossy()));
            }
            _ => text.push(byte),
        }
    }
    Ok(text)
}
