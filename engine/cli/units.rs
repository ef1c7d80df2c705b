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
    let names = || units.iter().map(|unit| unit.kernels.first().map_or("no-kernel", String::as_str));
    // Some file systems do not tell capitals from small letters.
    let mut alike = HashMap::<_, usize>::new();
    names().for_each(|name| *alike.entry(name.to_lowercase()).or_default() += 1);
    let stem = |name: &str| match name.len() <= LONGEST_STEM && alike[&name.to_lowercase()] == 1 {
        true => name.to_owned(),
        false => format!("{name:.LONGEST_STEM$}-{:.16}", blake3::hash(name.as_bytes()).to_hex().as_str()),
    };
    names().map(stem).collect()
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
        names.iter().try_for_each(|name| outputs.claims.add_output(&folder.join(name), &what))?;
        Ok(Self { units, target, folder, names })
    }

    /// Writes the units' `contents`, then the manifest, and then removes the files that only the old manifest listed.
    pub fn write(&self, outputs: &Outputs, manifest: &Path, contents: &[Vec<u8>]) -> Result<()> {
        fs::create_dir_all(&self.folder).map_err(|error| files::failure("make", &self.folder, &error))?;
        for (name, bytes) in self.names.iter().zip(contents) {
            outputs.write(&self.folder.join(name), bytes)?;
        }
        let prefix = format!("{}/", self.folder.file_name().unwrap_or_default().to_string_lossy());
        let old = manifest.is_file().then(|| fs::read(manifest).ok()).flatten();
        let old: Value = old.and_then(|text| serde_json::from_slice(&text).ok()).unwrap_or_default();
        outputs.write(manifest, format!("{:#}\n", self.manifest(&prefix)).as_bytes())?;

        let kept: HashSet<_> = self.names.iter().map(String::as_str).collect();
        let listed = old["files"].as_array().into_iter().flatten().filter_map(|it| it.as_str()?.strip_prefix(&prefix));
        for name in listed.filter(|name| !kept.contains(name) && !name.contains(['/', '\\', ':'])) {
            let stale = self.folder.join(name);
            if !outputs.claims.has(&stale) {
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
