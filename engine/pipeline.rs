//! The pipeline table: which passes run, in what order and at which levels.

use heddle_components::prelude::*;
use heddle_systems::{analysis, gpu, loops, lower, machine, memory, program, scalar};
use heddle_target_ptx as ptx;
use heddle_target_sass::passes as sass;

pub static TABLE: [(Stage, &[Item]); 6] = [
    (Stage::Read, &[required(&analysis::verify::PASS), required(&lower::scalarize::PASS)]),
    (
        Stage::Clean,
        &[
            for_reflect(&scalar::promote::PASS),
            required(&gpu::reflect::PASS),
            for_reflect(&scalar::gvn::PASS),
            for_reflect(&scalar::simplify_cfg::PASS),
            only_if(has_no_calls, OPTIMISING, &scalar::jump_thread::PASS),
            only_if(was_threaded, OPTIMISING, &scalar::simplify_cfg::PASS),
            for_reflect(&scalar::dce::PASS),
            at(OPTIMISING, &scalar::tail_recursion::PASS),
        ],
    ),
    (
        Stage::Inline,
        &[
            at(EVERY_LEVEL, &scalar::inline::PASS),
            only_if(may_be_inlined, OPTIMISING, &scalar::sroa::PASS),
            only_if(may_be_inlined, OPTIMISING, &scalar::gvn::PASS),
            only_if(may_be_inlined, OPTIMISING, &scalar::simplify_cfg::PASS),
            only_if(may_be_inlined, OPTIMISING, &scalar::jump_thread::PASS),
            only_if(was_threaded, OPTIMISING, &scalar::simplify_cfg::PASS),
            only_if(may_be_inlined, OPTIMISING, &scalar::dce::PASS),
        ],
    ),
    (
        Stage::Program,
        &[whole_program(OPTIMISING, &program::arguments::PASS), whole_program(OPTIMISING, &program::read_only::PASS)],
    ),
    (
        Stage::Optimise,
        &[
            // Specialise the function for its callers and its launch.
            at(EVERY_LEVEL, &scalar::inline::PASS),
            required(&gpu::launch::PASS),
            at(OPTIMISING, &scalar::sroa::PASS),
            at(OPTIMISING, &scalar::gvn::PASS),
            // A call through a pointer may have become a direct one.
            only_if(had_indirect_calls, OPTIMISING, &scalar::inline::PASS),
            only_if(had_indirect_calls, OPTIMISING, &scalar::sroa::PASS),
            only_if(had_indirect_calls, OPTIMISING, &scalar::gvn::PASS),
            required(&lower::params::PASS),
            only_if(has_piled_up_stack, &[Level::O0], &scalar::sroa::PASS),
            only_if(has_stack, OPTIMISING, &scalar::sroa::PASS),
            at(OPTIMISING, &scalar::simplify_cfg::PASS),
            at(OPTIMISING, &scalar::jump_thread::PASS),
            only_if(was_threaded, OPTIMISING, &scalar::simplify_cfg::PASS),
            only_if(has_loops, THOROUGH, &gpu::infer_spaces::PASS),
            only_if(has_loops, THOROUGH, &scalar::gvn::TIDY_PASS),
            at(OPTIMISING, &scalar::dce::PASS),
            // Unroll in full. A large loop waits until its inner ones are simplified, and an inner loop's trip count may
            // become known only in the copies of the outer one.
            at(THOROUGH, &loops::simplify::PASS),
            at(THOROUGH, &loops::unroll::PASS),
            repeat_while(
                loops::unroll::may_unroll,
                3,
                &[
                    at(THOROUGH, &scalar::sroa::PASS),
                    at(THOROUGH, &scalar::gvn::PASS),
                    at(THOROUGH, &scalar::dce::PASS),
                    at(THOROUGH, &scalar::compact::PASS),
                    at(THOROUGH, &loops::simplify::PASS),
                    at(THOROUGH, &loops::unroll::PASS),
                ],
            ),
            // Split the arrays whose indices have become constants.
            at(OPTIMISING, &scalar::sroa::PASS),
            only_if(has_loaded_indices, OPTIMISING, &scalar::gvn::STACK_PASS),
            only_if(has_foldable_indices, OPTIMISING, &scalar::gvn::PASS),
            only_if(has_foldable_indices, OPTIMISING, &scalar::simplify_cfg::PASS),
            only_if(has_foldable_indices, OPTIMISING, &scalar::dce::PASS),
            only_if(has_foldable_indices, OPTIMISING, &scalar::sroa::PASS),
            at(OPTIMISING, &scalar::compact::PASS),
            // Give each access its address space, and remove redundant loads.
            required(&lower::memory::PASS),
            at(OPTIMISING, &gpu::infer_spaces::PASS),
            at(THOROUGH, &loops::simplify::PASS),
            at(THOROUGH, &loops::rotate::PASS),
            at(OPTIMISING, &scalar::gvn::MEMORY_PASS),
            at(THOROUGH, &memory::merge_stores::PASS),
            at(OPTIMISING, &scalar::simplify_cfg::PASS),
            at(OPTIMISING, &scalar::jump_thread::PASS),
            only_if(was_threaded, OPTIMISING, &scalar::simplify_cfg::PASS),
            at(OPTIMISING, &scalar::dce::PASS),
            only_if(has_stack, OPTIMISING, &scalar::sroa::PASS),
            at(THOROUGH, &scalar::select_elements::PASS),
            only_if(had_tiny_arrays, THOROUGH, &scalar::sroa::PASS),
            at(OPTIMISING, &scalar::compact::PASS),
            // Improve the loops that are left.
            at(THOROUGH, &loops::simplify::PASS),
            at(THOROUGH, &loops::licm::PASS),
            at(THOROUGH, &loops::simplify::PASS),
            at(THOROUGH, &loops::hoist_regions::PASS),
            at(GROWING, &loops::unswitch::PASS),
            only_if(was_unswitched, GROWING, &scalar::gvn::PASS),
            only_if(was_unswitched, GROWING, &scalar::simplify_cfg::PASS),
            only_if(was_unswitched, GROWING, &scalar::dce::PASS),
            at(GROWING, &loops::simplify::PASS),
            at(THOROUGH, &loops::strength::PASS),
            at(THOROUGH, &loops::partial_unroll::PASS),
            at(OPTIMISING, &loops::simplify::PASS),
            at(OPTIMISING, &gpu::division::PASS),
            // Clean up after them, and widen the accesses.
            at(OPTIMISING, &scalar::gvn::MEMORY_PASS),
            at(OPTIMISING, &scalar::simplify_cfg::PASS),
            at(THOROUGH, &memory::dse::PASS),
            at(OPTIMISING, &memory::vectorize::PASS),
            at(OPTIMISING, &scalar::gvn::TIDY_PASS),
            at(OPTIMISING, &scalar::dce::PASS),
            at(THOROUGH, &scalar::simplify_cfg::PASS),
            at(THOROUGH, &memory::cluster::PASS),
            at(THOROUGH, &scalar::sink::PASS),
            at(THOROUGH, &scalar::rematerialize::PASS),
            at(THOROUGH, &gpu::pair_floats::PASS),
            at(OPTIMISING, &gpu::explain::PASS),
            at(OPTIMISING, &memory::stack_slots::PASS),
        ],
    ),
    (
        Stage::Emit,
        &[
            required(&ptx::legalize::PASS),
            required(&ptx::select::PASS),
            required(&ptx::coalesce::PASS),
            required(&ptx::expand::PASS),
            for_cubin(&sass::SELECT),
            for_cubin(&sass::COMBINE),
            for_cubin(&sass::COALESCE),
            for_cubin(&sass::CONVERGE),
            for_cubin(&sass::SCHEDULE),
            for_cubin(&sass::ALLOCATE),
            for_cubin(&sass::ENCODE),
            required(&machine::allocate::PASS),
            required(&ptx::emit::PASS),
        ],
    ),
];

/// The back end's forms that have a verifier of their own, which `--verify-each` runs while the form holds.
pub static FORM_VERIFIERS: &[(Form, &Pass)] =
    &[(Form::Legal, &ptx::legalize::verify::PASS), (Form::Machine, &machine::verify::PASS)];

/// The passes that have no row, and run only where `--passes` names them.
static ON_REQUEST: &[&Pass] = &[&analysis::crash::PASS];

pub const EVERY_LEVEL: &[Level] = &[Level::O0, Level::O1, Level::O2, Level::O3, Level::Os];
const OPTIMISING: &[Level] = &[Level::O1, Level::O2, Level::O3, Level::Os];
const THOROUGH: &[Level] = &[Level::O2, Level::O3, Level::Os];

const GROWING: &[Level] = &[Level::O3];

/// Inlining puts the variables of all callees in one frame, and a thread can have no more than 512 KiB.
fn has_piled_up_stack(state: &FunctionState) -> bool {
    state.inlined_stack_bytes > 16 << 10
}

fn had_indirect_calls(state: &FunctionState) -> bool {
    state.has_indirect_calls
}

fn has_loaded_indices(state: &FunctionState) -> bool {
    state.has_loaded_indices
}

/// Once its calls are inlined, a branch may become a select, which threading would rule out.
fn has_no_calls(state: &FunctionState) -> bool {
    !state.ops.has(Op::Call)
}

fn was_threaded(state: &FunctionState) -> bool {
    state.was_threaded
}

/// A kernel is simplified in the next stage anyway, and no caller gains from its being small before.
fn may_be_inlined(state: &FunctionState) -> bool {
    !state.is_kernel
}

/// Whether a stack object may be left only for an index or a length that `gvn` would find, and that `lower-memory` should
/// not see first. Any other waits for the `sroa` after `gvn-memory`.
fn has_foldable_indices(state: &FunctionState) -> bool {
    has_stack(state) && (state.has_loaded_indices || state.ops.has_any(&[Op::Memcpy, Op::Memset, Op::Memmove]))
}

fn has_loops(state: &FunctionState) -> bool {
    state.has_cycles
}

fn had_tiny_arrays(state: &FunctionState) -> bool {
    state.least_stack_object <= scalar::select_elements::MOST_BYTES
}

fn was_unswitched(state: &FunctionState) -> bool {
    state.was_unswitched
}

fn has_stack(state: &FunctionState) -> bool {
    state.ops.has(Op::Alloca)
}

/// An item of the table.
#[derive(Clone, Copy)]
pub enum Item {
    Row(Row),
    /// Rows that run up to `times` times. The condition is tested before each of them.
    Repeat {
        times: usize,
        condition: Condition,
        rows: &'static [Item],
    },
}

pub type Condition = fn(&FunctionState) -> bool;

#[derive(Clone, Copy)]
pub struct Row {
    pub action: Action,
    pub role: Role,
    pub levels: &'static [Level],
    /// The pass runs only on a function of which this holds.
    pub condition: Option<Condition>,
}

#[derive(Clone, Copy)]
pub enum Action {
    Function(&'static Pass),
    Program(&'static ProgramPass),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// PTX cannot be written without it.
    Required,
    /// It runs only for Heddle's own assembler, which cannot do without it.
    ForCubin,
    Optimisation,
    /// An optimisation that `-O0` also runs on a function that asks `__nvvm_reflect`, since the branches that the
    /// answer rules out may hold what the target lacks.
    ForReflect,
}

const fn required(pass: &'static Pass) -> Item {
    Item::Row(Row { role: Role::Required, ..Row::new(EVERY_LEVEL, Action::Function(pass)) })
}

const fn for_cubin(pass: &'static Pass) -> Item {
    Item::Row(Row { role: Role::ForCubin, ..Row::new(EVERY_LEVEL, Action::Function(pass)) })
}

const fn for_reflect(pass: &'static Pass) -> Item {
    Item::Row(Row { role: Role::ForReflect, ..Row::new(OPTIMISING, Action::Function(pass)) })
}

const fn at(levels: &'static [Level], pass: &'static Pass) -> Item {
    Item::Row(Row::new(levels, Action::Function(pass)))
}

const fn only_if(condition: Condition, levels: &'static [Level], pass: &'static Pass) -> Item {
    Item::Row(Row { condition: Some(condition), ..Row::new(levels, Action::Function(pass)) })
}

const fn whole_program(levels: &'static [Level], pass: &'static ProgramPass) -> Item {
    Item::Row(Row::new(levels, Action::Program(pass)))
}

const fn repeat_while(condition: Condition, times: usize, rows: &'static [Item]) -> Item {
    Item::Repeat { times, condition, rows }
}

impl Row {
    pub const fn new(levels: &'static [Level], action: Action) -> Self {
        Self { action, role: Role::Optimisation, levels, condition: None }
    }
}

impl Action {
    pub fn name(self) -> &'static str {
        match self {
            Self::Function(pass) => pass.name,
            Self::Program(pass) => pass.name,
        }
    }

    pub fn summary(self) -> &'static str {
        match self {
            Self::Function(pass) => pass.summary,
            Self::Program(pass) => pass.summary,
        }
    }

    pub fn options(self) -> &'static [&'static PassOption] {
        match self {
            Self::Function(pass) => pass.options,
            Self::Program(_) => &[],
        }
    }
}

/// The rows of the table in the order in which they run, with each repetition written out.
pub fn rows() -> Vec<(Stage, Row)> {
    let mut all = Vec::with_capacity(96);
    for &(stage, items) in &TABLE {
        write_out(stage, items, None, &mut all);
    }
    all
}

fn write_out(stage: Stage, items: &[Item], outer_condition: Option<Condition>, all: &mut Vec<(Stage, Row)>) {
    for &item in items {
        match item {
            Item::Row(row) => all.push((stage, Row { condition: row.condition.or(outer_condition), ..row })),
            Item::Repeat { times, condition, rows } => {
                for _ in 0..times {
                    write_out(stage, rows, Some(condition), all);
                }
            }
        }
    }
}

/// Every pass once: those of the table in the order in which each first runs, and then the analyses.
pub fn registry() -> Vec<Action> {
    let in_table = rows().into_iter().map(|(_, row)| row.action);
    let analyses = Analysis::ALL.iter().map(|&analysis| heddle_systems::pass_for(analysis));
    let others = analyses.chain(ON_REQUEST.iter().copied()).map(Action::Function);
    let mut registry = Vec::<Action>::with_capacity(64);
    for action in in_table.chain(others) {
        if registry.iter().all(|known| known.name() != action.name()) {
            registry.push(action);
        }
    }
    registry
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The forms that hold after `items` whichever of their conditions are met, or the first broken contract.
    fn forms_after(items: &[Item], runs: &dyn Fn(&Row) -> bool, mut forms: Forms) -> Result<Forms, String> {
        for item in items {
            match *item {
                Item::Row(row @ Row { action: Action::Function(pass), .. }) if runs(&row) => {
                    if let Some(missing) = pass.requires.iter().find(|&&form| !forms.contains(form)) {
                        return Err(format!("{} requires {missing:?}", pass.name));
                    }
                    let after = pass.forms_after(forms);
                    forms = if row.condition.is_some() { forms.intersection(after) } else { after };
                }
                Item::Row(_) => {}
                Item::Repeat { times, rows, .. } => {
                    for _ in 0..times {
                        forms = forms.intersection(forms_after(rows, runs, forms)?);
                    }
                }
            }
        }
        Ok(forms)
    }

    #[test]
    fn each_pass_finds_the_forms_that_it_requires() {
        let all: Vec<Item> = TABLE.iter().flat_map(|(_, items)| items.iter().copied()).collect();
        for level in EVERY_LEVEL {
            assert_eq!(forms_after(&all, &|row| row.levels.contains(level), Forms::default()).err(), None, "{level:?}");
        }
        assert_eq!(forms_after(&all, &|row| row.role == Role::Required, Forms::default()).err(), None);
    }

    #[test]
    fn a_wrong_order_is_found() {
        let scalarize = required(&lower::scalarize::PASS);
        let simplify = at(THOROUGH, &loops::simplify::PASS);
        let licm = at(THOROUGH, &loops::licm::PASS);
        let check = |items: &[Item]| forms_after(items, &|_| true, Forms::default()).err();
        let broken = Some("licm requires LoopsSimplified".to_owned());
        assert_eq!(check(&[scalarize, simplify, licm]), None);
        assert_eq!(check(&[scalarize, licm]), broken);
        assert_eq!(check(&[scalarize, simplify, at(THOROUGH, &scalar::simplify_cfg::PASS), licm]), broken);
        assert_eq!(check(&[scalarize, only_if(has_stack, THOROUGH, &loops::simplify::PASS), licm]), broken);
    }

    #[test]
    fn no_pass_stands_before_its_earliest_stage() {
        for (stage, row) in rows() {
            match row.action {
                Action::Function(pass) => assert!(stage.max(Stage::Clean) >= pass.earliest_stage, "{}", pass.name),
                action => assert_eq!(stage, Stage::Program, "{}", action.name()),
            }
        }
    }

    #[test]
    fn each_pass_lists_the_analyses_that_its_analyses_read() {
        for action in registry() {
            let Action::Function(pass) = action else { continue };
            for (position, &analysis) in pass.needs.iter().enumerate() {
                for read in heddle_systems::pass_for(analysis).needs {
                    assert!(pass.needs[..position].contains(read), "{} needs {read:?} before {analysis:?}", pass.name);
                }
            }
        }
    }

    #[test]
    fn options_bear_the_name_of_their_pass() {
        for action in registry() {
            for option in action.options() {
                assert!(option.name.starts_with(&format!("{}.", action.name())), "{}", option.name);
                assert_eq!(option.parse(&option.show(option.default)), Ok(option.default));
            }
        }
    }
}
