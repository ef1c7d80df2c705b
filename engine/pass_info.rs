//! The pipeline as the API describes it.

use heddle_components::prelude::*;

use crate::pipeline::{self, Role, Row};

/// A row of the pipeline.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PassInfo {
    /// The group of rows that it runs with: `read`, `clean`, `inline`, `program`, `optimise` or `emit`.
    pub stage: &'static str,
    /// A pass may have several rows.
    pub name: &'static str,
    /// What it does, in one line.
    pub summary: &'static str,
    /// The levels at which it runs.
    pub levels: &'static [Level],
    /// Whether PTX, or a cubin from Heddle's assembler, cannot be written without it.
    pub required: bool,
    /// What [`Options::set`](crate::Options::set) can change.
    pub options: Vec<OptionInfo>,
}

/// An option of a pass.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OptionInfo {
    /// As `pass.option`.
    pub name: &'static str,
    /// What it does, in one line.
    pub summary: &'static str,
    /// The values that it takes, as in `on|off` or `0..100`.
    pub values: String,
    /// The value that it has unless it is set.
    pub default: String,
}

/// The pipeline, in order.
pub fn passes() -> Vec<PassInfo> {
    pipeline::rows().into_iter().map(|(stage, row)| describe_row(stage, row)).collect()
}

fn describe_row(stage: Stage, row: Row) -> PassInfo {
    PassInfo {
        stage: stage.name(),
        name: row.action.name(),
        summary: row.action.summary(),
        levels: row.levels,
        required: matches!(row.role, Role::Required | Role::ForCubin),
        options: row.action.options().iter().map(|option| describe_option(option)).collect(),
    }
}

fn describe_option(option: &PassOption) -> OptionInfo {
    let values = match option.kind {
        OptionKind::Switch => "on|off".to_owned(),
        OptionKind::Number(least, most) => format!("{least}..{most}"),
        OptionKind::Choice(choices) => choices.join("|"),
    };
    OptionInfo { name: option.name, summary: option.summary, values, default: option.show(option.default) }
}
