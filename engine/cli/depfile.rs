//! `--depfile`: what each output was made from, as rules that make and Ninja read.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use heddle::Result;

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
            let libdevice = arguments.libdevice.clone().or_else(heddle::find_libdevice).filter(|path| path.is_file());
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
        let (mut text, mut found) = (String::new(), BTreeSet::new());
        for (output, inputs) in &rules.inputs {
            let headers = inputs.iter().filter_map(|input| rules.headers.get(input)).flatten();
            let others: BTreeSet<_> = headers.chain(&rules.libdevice).collect();
            text += &format!("{}:", escape(output));
            text.extend(inputs.iter().chain(others.iter().copied()).map(|path| format!(" \\\n  {}", escape(path))));
            text += "\n";
            found.extend(others);
        }
        // With a rule of its own, a header that has been deleted causes a rebuild and not an error.
        text.extend(found.into_iter().map(|path| format!("{}:\n", escape(path))));
        files::write(path, &text)
    }
}

fn escape(path: &Path) -> String {
    path.to_string_lossy().replace(' ', "\\ ").replace('#', "\\#").replace('$', "$$")
}
