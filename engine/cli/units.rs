//! `--split-kernels`: a folder with a file for each unit, and the manifest beside it that lists them.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use heddle::{Result, Target, Unit};
use serde_json::{Map, Value, json};

use crate::files;
use crate::outputs::Outputs;

const LONGEST_STEM: usize = 100;

/// Named for the first kernel, so that a file keeps its name while others come and go. No name in PTX has a hyphen.
fn stems(units: &[Unit]) -> Vec<String> {
    let names: Vec<_> = units.iter().map(|unit| unit.kernels.first().map_or("no-kernel", String::as_str)).collect();
    // Some file systems do not tell capitals from small letters.
    let mut spellings = HashMap::<String, usize>::new();
    for name in &names {
        *spellings.entry(name.to_lowercase()).or_default() += 1;
    }
    let stem = |name: &str| {
        if name.len() <= LONGEST_STEM && spellings[&name.to_lowercase()] == 1 {
            return name.to_owned();
        }
        let hash = blake3::hash(name.as_bytes()).to_hex();
        format!("{name:.LONGEST_STEM$}-{}", &hash[..16])
    };
    names.into_iter().map(stem).collect()
}

/// The `files` of a manifest that an earlier build wrote, if there is one.
fn listed_files(manifest: &Path) -> Option<Vec<String>> {
    // Reading a pipe would wait for ever.
    if !manifest.is_file() {
        return None;
    }
    let manifest: Value = serde_json::from_slice(&fs::read(manifest).ok()?).ok()?;
    let files = manifest["files"].as_array()?;
    Some(files.iter().filter_map(Value::as_str).map(str::to_owned).collect())
}

/// `NAME.json` has `NAME.kernels`. Any other name gets an ending of another form, so that no two share a folder.
fn folder_for(manifest: &Path) -> PathBuf {
    if manifest.extension().is_some_and(|extension| extension == "json") {
        return manifest.with_extension("kernels");
    }
    let mut folder = manifest.as_os_str().to_owned();
    folder.push("-kernels");
    folder.into()
}

/// The units of one module, and where they go.
pub struct Units<'o> {
    units: &'o [Unit],
    target: Target,
    folder: PathBuf,
    /// For each unit, its file in the folder.
    names: Vec<String>,
}

impl<'o> Units<'o> {
    pub fn claim(
        outputs: &Outputs,
        manifest: &Path,
        target: Target,
        units: &'o [Unit],
        extension: &str,
    ) -> Result<Self> {
        let folder = folder_for(manifest);
        let names: Vec<_> = stems(units).into_iter().map(|stem| format!("{stem}.{extension}")).collect();
        let what = format!("a kernel of {}", manifest.display());
        for name in &names {
            outputs.claims.add_output(&folder.join(name), &what)?;
        }
        Ok(Self { units, target, folder, names })
    }

    /// Writes the units' `contents`, then the manifest, and then removes the files that only the old manifest listed.
    pub fn write(&self, outputs: &Outputs, manifest: &Path, contents: &[Vec<u8>]) -> Result<()> {
        files::make_folder(&self.folder)?;
        for (name, bytes) in self.names.iter().zip(contents) {
            outputs.write(&self.folder.join(name), bytes)?;
        }
        let prefix = format!("{}/", self.folder.file_name().unwrap_or_default().to_string_lossy());
        let old_files = listed_files(manifest).unwrap_or_default();
        outputs.write(manifest, format!("{:#}\n", self.manifest(&prefix)).as_bytes())?;

        let kept: HashSet<_> = self.names.iter().map(String::as_str).collect();
        for name in old_files.iter().filter_map(|file| file.strip_prefix(&prefix)) {
            let may_leave_folder = name.contains(['/', '\\', ':']);
            let stale = self.folder.join(name);
            if !kept.contains(name) && !may_leave_folder && !outputs.claims.has(&stale) {
                let _ = fs::remove_file(stale);
            }
        }
        Ok(())
    }

    fn manifest(&self, prefix: &str) -> Value {
        let files: Vec<_> = self.names.iter().map(|name| Value::from(format!("{prefix}{name}"))).collect();
        let mut kernels = Map::new();
        let mut variables = Map::new();
        for (unit, file) in self.units.iter().zip(&files) {
            kernels.extend(unit.kernels.iter().map(|kernel| (kernel.clone(), file.clone())));
            variables.extend(unit.variables.iter().map(|variable| (variable.clone(), file.clone())));
        }
        json!({ "target": self.target.to_string(), "files": files, "kernels": kernels, "variables": variables })
    }
}
