//! `--depfile`: what each output was made from, as rules that make and Ninja read.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use heddle::{Error, ErrorKind, Result};

use crate::files;

pub struct Depfile {
    path: PathBuf,
    libdevice: Option<PathBuf>,
    rules: Mutex<Rules>,
}

#[derive(Default)]
struct Rules {
    inputs_by_output: BTreeMap<PathBuf, BTreeSet<PathBuf>>,
    headers_by_input: BTreeMap<PathBuf, BTreeSet<PathBuf>>,
}

impl Depfile {
    pub fn new(path: PathBuf, libdevice: Option<PathBuf>) -> Self {
        Self { path, libdevice, rules: Mutex::default() }
    }

    fn rules(&self) -> MutexGuard<'_, Rules> {
        self.rules.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn add_headers(&self, input: &Path, headers: Vec<PathBuf>) {
        let headers = headers.into_iter().filter(|header| header != input);
        self.rules().headers_by_input.entry(input.to_owned()).or_default().extend(headers);
    }

    pub fn add_output(&self, output: &Path, inputs: &[PathBuf]) {
        let named_inputs = inputs.iter().filter(|input| !files::is_standard(input)).cloned().collect();
        self.rules().inputs_by_output.insert(output.to_owned(), named_inputs);
    }

    pub fn write(&self) -> Result<()> {
        let rules = self.rules();
        let mut text = Vec::new();
        let mut all_implicit = BTreeSet::new();
        for (output, inputs) in &rules.inputs_by_output {
            let headers = inputs.iter().filter_map(|input| rules.headers_by_input.get(input)).flatten();
            let implicit: BTreeSet<_> = headers.chain(&self.libdevice).collect();
            write_rule(&mut text, output, inputs.iter().chain(implicit.iter().copied()).collect())?;
            all_implicit.extend(implicit);
        }
        // With a rule of its own, a header that has been deleted causes a rebuild and not an error. A rule that
        // Ninja would misread is left out.
        for header in all_implicit {
            if escape(header, Role::Target)? == escape(header, Role::Prerequisite)? {
                write_rule(&mut text, header, Vec::new())?;
            }
        }
        files::write(&self.path, &text)
    }
}

/// One rule, as a C compiler writes it. `target` is in make's syntax already. With `is_phony`, each header gets a rule.
pub fn compiler_rule(target: &[u8], source: &Path, headers: &[PathBuf], is_phony: bool) -> Result<Vec<u8>> {
    let mut text = [target, b": ", &escape(source, Role::Prerequisite)?].concat();
    for header in headers {
        text.extend(b" \\\n  ");
        text.extend(escape(header, Role::Prerequisite)?);
    }
    text.push(b'\n');
    for header in headers.iter().filter(|_| is_phony) {
        write_rule(&mut text, header, Vec::new())?;
    }
    Ok(text)
}

/// A path in make's syntax.
pub fn as_target(path: &Path) -> Result<Vec<u8>> {
    escape(path, Role::Prerequisite)
}

fn write_rule(text: &mut Vec<u8>, target: &Path, mut prerequisites: Vec<&PathBuf>) -> Result<()> {
    // An `=` needs no escape unless it is in the first of them.
    prerequisites.sort_by_key(|path| has_equals_sign(path));
    text.extend(escape(target, Role::Target)?);
    text.push(b':');
    for (index, path) in prerequisites.into_iter().enumerate() {
        let role = if index == 0 { Role::FirstPrerequisite } else { Role::Prerequisite };
        text.extend(b" \\\n  ");
        text.extend(escape(path, role)?);
    }
    text.push(b'\n');
    Ok(())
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
