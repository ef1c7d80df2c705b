//! `--split-kernels`: a folder with a file for each unit, and the manifest beside it that lists them.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use heddle::{Result, Target, Unit};
use serde_json::{Map, Value, json};

use crate::files;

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

/// Writes the units' `contents`, then the manifest, and then removes the files that only the old manifest listed.
pub fn write(manifest: &Path, target: Target, units: &[Unit], contents: &[Vec<u8>], extension: &str) -> Result<()> {
    let folder = manifest.with_extension("kernels");
    fs::create_dir_all(&folder).map_err(|error| files::failure("make", &folder, &error))?;
    let prefix = format!("{}/", folder.file_name().unwrap_or_default().to_string_lossy());
    let (mut kernels, mut variables, mut listed) = (Map::new(), Map::new(), Vec::new());
    for ((unit, stem), bytes) in units.iter().zip(stems(units)).zip(contents) {
        let name = format!("{stem}.{extension}");
        files::write(&folder.join(&name), bytes)?;
        let file = Value::from(prefix.clone() + &name);
        kernels.extend(unit.kernels.iter().map(|kernel| (kernel.clone(), file.clone())));
        variables.extend(unit.variables.iter().map(|variable| (variable.clone(), file.clone())));
        listed.push(prefix.clone() + &name);
    }
    let old = fs::metadata(manifest).is_ok_and(|it| it.is_file()).then(|| fs::read(manifest).ok()).flatten();
    let old: Value = old.and_then(|text| serde_json::from_slice(&text).ok()).unwrap_or_default();
    let new = json!({ "target": target.to_string(), "files": listed, "kernels": kernels, "variables": variables });
    files::write(manifest, &format!("{new:#}\n"))?;

    listed.sort_unstable();
    let stale = old["files"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let stale = stale.filter(|file| listed.binary_search_by(|kept| kept.as_str().cmp(file)).is_err());
    for name in stale.filter_map(|file| file.strip_prefix(&prefix)).filter(|name| !name.contains(['/', '\\', ':'])) {
        let _ = fs::remove_file(folder.join(name));
    }
    Ok(())
}
