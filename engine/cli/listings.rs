//! The texts of `heddle targets` and `heddle passes`.

use std::collections::BTreeMap;

use heddle::{PassInfo, TargetInfo};

use crate::arguments::LEVELS;

pub fn targets() -> String {
    let mut text = "target   PTX  checked  adds\n".to_owned();
    for TargetInfo { target, adds, checked, .. } in heddle::targets() {
        let version = target.least_ptx_version();
        let checked = if checked { "yes" } else { "no" };
        let row = format!("{:<9}{}.{}  {checked:<9}{adds}", target.to_string(), version / 10, version % 10);
        text += row.trim_end();
        text.push('\n');
    }
    text
}

pub fn passes() -> String {
    let passes = heddle::passes();
    let mut text = format!("{:<10}{:<20}{:<10}what it does\n", "stage", "pass", "-O");
    let mut options = BTreeMap::new();
    let mut last_stage = "";
    for pass in &passes {
        let stage = if pass.stage == last_stage { "" } else { pass.stage };
        last_stage = pass.stage;
        text += &format!("{stage:<10}{:<20}{:<10}{}\n", pass.name, levels_column(pass), pass.summary);
        options.extend(pass.options.iter().map(|option| (option.name, option)));
    }
    text += "\nOptions for --set, with their defaults:\n";
    for option in options.values() {
        text += &format!("  {}={} ({})\n      {}\n", option.name, option.default, option.values, option.summary);
    }
    text
}

/// The levels at which a pass runs, as in `--23s`.
fn levels_column(pass: &PassInfo) -> String {
    if pass.required {
        return "required".to_owned();
    }
    LEVELS.iter().map(|(name, level)| if pass.levels.contains(level) { *name } else { "-" }).collect()
}
