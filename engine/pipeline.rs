//! The pipeline: which passes run, in what order and at which levels.

use heddle_components::prelude::*;
use heddle_systems::{analysis, gpu, loops, lower, memory, scalar};
use heddle_target_ptx as ptx;

use Need::*;

/// Each function, straight after it is read, verified and split into registers.
static CLEAN: &[Row] = &[
    Row(&scalar::promote::PASS, ForReflect),
    Row(&gpu::reflect::PASS, Required),
    Row(&scalar::gvn::PASS, ForReflect),
    Row(&scalar::jump_thread::PASS, At(OPTIMISING)),
    Row(&scalar::simplify_cfg::PASS, ForReflect),
    Row(&scalar::dce::PASS, ForReflect),
];

/// Each function that has calls or stack objects, after its callees. The result is what the inliner copies.
static INLINE: &[Row] = &[
    Row(&scalar::inline::PASS, At(EVERY_LEVEL)),
    Row(&scalar::sroa::PASS, At(OPTIMISING)),
    Row(&scalar::gvn::PASS, At(OPTIMISING)),
    Row(&scalar::jump_thread::PASS, At(OPTIMISING)),
    Row(&scalar::simplify_cfg::PASS, At(OPTIMISING)),
    Row(&scalar::dce::PASS, At(OPTIMISING)),
];

/// Each function that is written out. The back end's passes follow.
static OPTIMISE: &[Row] = &[
    Row(&scalar::inline::PASS, At(EVERY_LEVEL)),
    Row(&gpu::launch::PASS, Required),
    Row(&scalar::sroa::PASS, At(OPTIMISING)),
    Row(&scalar::gvn::PASS, At(OPTIMISING)),
    Row(&lower::params::PASS, Required),
    Row(&scalar::sroa::PASS, While(OPTIMISING, has_stack)),
    Row(&scalar::jump_thread::PASS, At(OPTIMISING)),
    Row(&scalar::simplify_cfg::PASS, At(OPTIMISING)),
    Row(&loops::simplify::PASS, At(THOROUGH)),
    Row(&loops::unroll::PASS, At(THOROUGH)),
    Row(&scalar::gvn::PASS, While(THOROUGH, may_unroll)),
    Row(&loops::simplify::PASS, While(THOROUGH, may_unroll)),
    Row(&loops::unroll::PASS, While(THOROUGH, may_unroll)),
    Row(&scalar::gvn::PASS, While(THOROUGH, may_unroll)),
    Row(&loops::simplify::PASS, While(THOROUGH, may_unroll)),
    Row(&loops::unroll::PASS, While(THOROUGH, may_unroll)),
    Row(&scalar::sroa::PASS, At(OPTIMISING)),
    Row(&scalar::gvn::PASS, While(OPTIMISING, has_stack)),
    Row(&scalar::simplify_cfg::PASS, While(OPTIMISING, has_stack)),
    Row(&scalar::dce::PASS, While(OPTIMISING, has_stack)),
    Row(&scalar::sroa::PASS, While(OPTIMISING, has_stack)),
    Row(&scalar::compact::PASS, At(OPTIMISING)),
    Row(&lower::memory::PASS, Required),
    Row(&gpu::infer_spaces::PASS, At(OPTIMISING)),
    Row(&loops::simplify::PASS, At(THOROUGH)),
    Row(&loops::rotate::PASS, At(THOROUGH)),
    Row(&scalar::gvn::MEMORY_PASS, At(OPTIMISING)),
    Row(&scalar::jump_thread::PASS, At(OPTIMISING)),
    Row(&scalar::simplify_cfg::PASS, At(OPTIMISING)),
    Row(&scalar::dce::PASS, At(OPTIMISING)),
    Row(&scalar::compact::PASS, At(OPTIMISING)),
    Row(&loops::simplify::PASS, At(THOROUGH)),
    Row(&loops::licm::PASS, At(THOROUGH)),
    Row(&loops::simplify::PASS, At(THOROUGH)),
    Row(&loops::strength::PASS, At(THOROUGH)),
    Row(&loops::partial_unroll::PASS, At(THOROUGH)),
    Row(&gpu::division::PASS, At(OPTIMISING)),
    Row(&scalar::gvn::MEMORY_PASS, At(OPTIMISING)),
    Row(&scalar::simplify_cfg::PASS, At(OPTIMISING)),
    Row(&memory::dse::PASS, At(THOROUGH)),
    Row(&memory::vectorize::PASS, At(OPTIMISING)),
    Row(&scalar::gvn::TIDY_PASS, At(OPTIMISING)),
    Row(&scalar::dce::PASS, At(OPTIMISING)),
    Row(&scalar::sink::PASS, At(THOROUGH)),
    Row(&gpu::explain::PASS, At(OPTIMISING)),
    Row(&memory::stack_slots::PASS, At(OPTIMISING)),
];

fn has_stack(state: &FunctionState) -> bool {
    state.ops.has(Op::Alloca)
}

fn may_unroll(state: &FunctionState) -> bool {
    state.has_cycles && !state.unrolling_is_done
}

pub(crate) static VERIFY: &Pass = &analysis::verify::PASS;
pub(crate) static SCALARIZE: &Pass = &lower::scalarize::PASS;
pub(crate) static CFG: &Pass = &analysis::cfg::PASS;

pub(crate) const STAGES: [(&str, &[Row]); 3] = [("clean", CLEAN), ("inline", INLINE), ("optimise", OPTIMISE)];

const EVERY_LEVEL: &[Level] = &[Level::O0, Level::O1, Level::O2, Level::O3, Level::Os];
const OPTIMISING: &[Level] = &[Level::O1, Level::O2, Level::O3, Level::Os];
const THOROUGH: &[Level] = &[Level::O2, Level::O3, Level::Os];

pub(crate) struct Row(pub &'static Pass, pub Need);

#[derive(Clone, Copy)]
pub(crate) enum Need {
    /// PTX cannot be written without it.
    Required,
    /// An optimisation of these levels.
    At(&'static [Level]),
    /// An optimisation that `-O0` also runs on a function that asks `__nvvm_reflect`, since the branches that the
    /// answer rules out may hold what the target lacks.
    ForReflect,
    /// An optimisation of these levels that runs only where the condition holds.
    While(&'static [Level], fn(&FunctionState) -> bool),
}

/// Every pass once, in the order in which each first runs, and then the analyses.
pub(crate) fn registry() -> Vec<&'static Pass> {
    let rows = STAGES.iter().flat_map(|(_, rows)| rows.iter().map(|row| row.0));
    let others = ptx::PASSES.iter().chain(heddle_systems::ANALYSES).copied().chain([&analysis::crash::PASS]);
    let mut passes = Vec::<&Pass>::new();
    for pass in [VERIFY, SCALARIZE].into_iter().chain(rows).chain(others) {
        if passes.iter().all(|known| known.name != pass.name) {
            passes.push(pass);
        }
    }
    passes
}

/// A row of the pipeline.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PassInfo {
    /// The group of rows that it runs with: `read`, `clean`, `inline`, `optimise` or `emit`.
    pub stage: &'static str,
    /// A pass may have several rows.
    pub name: &'static str,
    /// What it does, in one line.
    pub summary: &'static str,
    /// The levels at which it runs.
    pub levels: &'static [Level],
    /// Whether PTX cannot be written without it.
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
    let read = [VERIFY, SCALARIZE].map(|pass| ("read", pass, Required));
    let middle = STAGES.iter().flat_map(|&(stage, rows)| rows.iter().map(move |row| (stage, row.0, row.1)));
    let emit = ptx::PASSES.iter().map(|&pass| ("emit", pass, Required));
    let describe = |(stage, pass, need): (_, &Pass, _)| PassInfo {
        stage,
        name: pass.name,
        summary: pass.summary,
        levels: match need {
            Required => EVERY_LEVEL,
            At(levels) | While(levels, _) => levels,
            ForReflect => OPTIMISING,
        },
        required: matches!(need, Required),
        options: pass.knobs.iter().map(|knob| describe_option(knob)).collect(),
    };
    read.into_iter().chain(middle).chain(emit).map(describe).collect()
}

fn describe_option(knob: &Knob) -> OptionInfo {
    let values = match knob.kind {
        KnobKind::Switch => "on|off".to_owned(),
        KnobKind::Number(least, most) => format!("{least}..{most}"),
        KnobKind::Choice(choices) => choices.join("|"),
    };
    OptionInfo { name: knob.name, summary: knob.summary, values, default: knob.show(knob.default) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passes_name_only_what_exists() {
        let all = registry();
        for pass in &all {
            for need in pass.needs {
                assert!(all.iter().any(|other| other.name == *need), "{} needs {need}", pass.name);
            }
            for knob in pass.knobs {
                assert!(knob.name.starts_with(&format!("{}.", pass.name)), "{} is not of {}", knob.name, pass.name);
                assert_eq!(knob.parse(&knob.show(knob.default)), Ok(knob.default));
            }
        }
    }
}
