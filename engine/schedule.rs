//! The pipeline table and a caller's options, worked out into the steps of each stage.

use std::sync::Arc;

use heddle_components::prelude::*;
use heddle_systems::analysis::verify;
use heddle_systems::pass_for;

use crate::assembly;
use crate::options::{Emit, Options};
use crate::pipeline::{self, Action, Role, Row};
use crate::settings::{invalid_options, settings};

/// A pass, with its place in `pipeline::registry`, and so in each worker's list of systems.
#[derive(Clone, Copy)]
pub struct Registered {
    pub pass: &'static Pass,
    pub index: usize,
}

/// One run of a pass on a function.
pub struct Step {
    pub system: Registered,
    /// `Options::bisect` counts it, and may skip it.
    pub optional: bool,
    /// It runs only if the function asked `__nvvm_reflect` when the stage began.
    pub only_for_reflect: bool,
    pub condition: Option<fn(&FunctionState) -> bool>,
    pub print: bool,
    pub verify: bool,
}

pub struct Schedule<'o> {
    pub options: &'o Options,
    pub settings: Arc<Settings>,
    pub registry: Vec<Action>,
    pub verifier: Registered,
    pub program_passes: Vec<&'static ProgramPass>,
    /// By `Analysis`.
    analyses: Vec<Registered>,
    /// By `Stage`.
    steps: [Vec<Step>; pipeline::TABLE.len()],
}

impl Options {
    /// Gives the error that any compilation with these options would, such as for the name of no pass.
    pub fn check(&self) -> Result<()> {
        Schedule::new(self).map(drop)
    }
}

impl<'o> Schedule<'o> {
    pub fn new(options: &'o Options) -> Result<Self> {
        let registry = pipeline::registry();
        check_names(options, &registry)?;
        let rows = match &options.passes {
            None => pipeline::rows(),
            Some(names) => chosen_rows(names, options.emit, &registry)?,
        };
        let analyses = Analysis::ALL.iter().map(|&analysis| register(&registry, pass_for(analysis)));
        let mut schedule = Self {
            options,
            settings: Arc::new(settings(options, &registry)?),
            verifier: register(&registry, &verify::PASS),
            program_passes: Vec::new(),
            analyses: analyses.collect(),
            steps: Default::default(),
            registry,
        };
        for (stage, row) in rows {
            if stage != Stage::Emit || options.emit == Emit::Ptx {
                schedule.add(stage, row)?;
            }
        }
        if let Some(name) = options.print_after.iter().find(|name| *name != "all" && !schedule.has_step(name)) {
            let message = format!("nothing can be printed after `{name}`, since these options run it on no function");
            return Err(invalid_options(message));
        }
        Ok(schedule)
    }

    #[inline]
    pub fn steps(&self, stage: Stage) -> &[Step] {
        &self.steps[stage as usize]
    }

    #[inline]
    pub fn analysis(&self, analysis: Analysis) -> Registered {
        self.analyses[analysis as usize]
    }

    /// The back end's verifiers for these forms. They have no rows, and follow the registry in a worker's list.
    pub fn form_verifiers(&self, forms: Forms) -> impl Iterator<Item = Registered> {
        let numbered = pipeline::FORM_VERIFIERS.iter().zip(self.registry.len()..);
        numbered
            .filter(move |((form, _), _)| forms.contains(*form))
            .map(|(&(_, pass), index)| Registered { pass, index })
    }

    fn add(&mut self, stage: Stage, row: Row) -> Result<()> {
        let options = self.options;
        let name = row.action.name();
        if row.role == Role::ForCubin && !assembly::is_attempted(options) {
            return Ok(());
        }
        let is_required = matches!(row.role, Role::Required | Role::ForCubin);
        if lists(&options.disable, name) {
            // Every other pass counts on those of the first stage.
            if is_required && (options.emit == Emit::Ptx || stage == Stage::Read) {
                return Err(invalid_options(format!("the pass `{name}` is required, and cannot be disabled")));
            }
            return Ok(());
        }
        let only_for_reflect = row.role == Role::ForReflect && !row.levels.contains(&options.level);
        if !row.levels.contains(&options.level) && !only_for_reflect {
            return Ok(());
        }
        match row.action {
            Action::Function(pass) => self.steps[stage as usize].push(Step {
                system: register(&self.registry, pass),
                optional: !is_required && !only_for_reflect,
                only_for_reflect,
                condition: row.condition,
                print: lists(&options.print_after, name)
                    || (stage != Stage::Emit && lists(&options.print_after, "all")),
                verify: options.verify_each && name != verify::PASS.name,
            }),
            Action::Program(pass) => self.program_passes.push(pass),
        }
        Ok(())
    }

    fn has_step(&self, name: &str) -> bool {
        self.steps.iter().flatten().any(|step| step.system.pass.name == name)
    }
}

fn lists(names: &[String], name: &str) -> bool {
    names.iter().any(|listed| listed == name)
}

fn register(registry: &[Action], pass: &'static Pass) -> Registered {
    let index = registry.iter().position(|action| action.name() == pass.name);
    Registered { pass, index: index.expect("the registry holds every pass") }
}

fn find(registry: &[Action], name: &str) -> Result<Action> {
    let found = registry.iter().find(|action| action.name() == name);
    found.copied().ok_or_else(|| invalid_options(format!("there is no pass `{name}`; `heddle passes` lists them")))
}

fn check_names(options: &Options, registry: &[Action]) -> Result<()> {
    for name in options.print_after.iter().filter(|name| *name != "all") {
        find(registry, name)?;
    }
    for name in &options.disable {
        find(registry, name)?;
        if Analysis::ALL.iter().any(|&analysis| pass_for(analysis).name == name) {
            return Err(invalid_options(format!("`{name}` is an analysis that passes need, and cannot be disabled")));
        }
    }
    Ok(())
}

/// The rows for `Options::passes`: each pass in the earliest stage that it and those before it allow. A pass over
/// the whole program has only its own stage. For PTX, the required rows of each stage follow them.
fn chosen_rows(names: &[String], emit: Emit, registry: &[Action]) -> Result<Vec<(Stage, Row)>> {
    let table = pipeline::rows();
    let stage_of = |name: &str| table.iter().find(|(_, row)| row.action.name() == name).map(|&(stage, _)| stage);

    let mut rows = Vec::new();
    let mut stage = Stage::Clean;
    for name in names {
        let action = find(registry, name)?;
        let row = Row::new(pipeline::EVERY_LEVEL, action);
        match (action, stage_of(name)) {
            (_, Some(Stage::Read)) => {}
            (_, Some(Stage::Emit)) => {
                let message = format!("the pass `{name}` belongs to the back end, which runs as a whole");
                return Err(invalid_options(message));
            }
            (Action::Program(_), _) => {
                rows.push((Stage::Program, row));
                stage = Stage::Optimise;
            }
            (Action::Function(pass), _) => {
                stage = stage.max(pass.earliest_stage);
                rows.push((stage, row));
            }
        }
    }

    // `--passes verify` writes the input back with its wide types whole.
    let only_verifies = emit == Emit::Llvm && names.iter().all(|name| name == verify::PASS.name);
    let is_needed = |stage, row: &Row| match stage {
        Stage::Read => !only_verifies || row.action.name() == verify::PASS.name,
        _ => emit == Emit::Ptx && matches!(row.role, Role::Required | Role::ForCubin),
    };
    rows.extend(table.iter().filter(|(stage, row)| is_needed(*stage, row)));
    Ok(rows)
}
