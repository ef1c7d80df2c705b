//! Register allocation under a limit, after Chaitin and Briggs. Without a limit the pass only measures the pressure.
//!
//! Each step is a system. `analyse` finds the live ranges. Then, in each round, `spill` brings the pressure down to
//! the limit, `build` makes the interference graph, `coalesce` merges copies, and `simplify` and `select` colour it.
//! What finds no colour is spilled in the next round. At last `check` proves the result, under `--verify-each`, and
//! `assign` writes the instructions anew. A colour is an aligned run of units.

mod assign;
mod check;
mod coalesce;
mod colour;
mod graph;
mod rewrite;
mod spill;
mod state;

use bevy_ecs::prelude::{FromWorld, IntoSystem, World};
use bevy_ecs::system::BoxedSystem;
use heddle_components::machine::*;
use heddle_components::prelude::*;

use super::liveness::RangeLiveness;
use super::skeleton::{LiveRange, Skeleton};
use graph::{Graph, GraphNode};
use spill::SpillPlan;
use state::{Original, Rewritten};

pub static PASS: Pass = Pass {
    name: "allocate",
    summary: "Fit the function into --max-regs registers, by colouring, spilling and rematerialising",
    options: &[&LOOP_WEIGHT, &ROUNDS],
    keeps: Analysis::ALL,
    requires: &[Form::Machine],
    gives: &[Form::Allocated],
    wanted: |_, settings| settings.max_regs.is_some() || settings.stats,
    install: |world| {
        MachineInstId::register(world);
        LiveRange::register(world);
        world.init_resource::<Original>();
        world.init_resource::<SpillPlan>();
        world.init_resource::<Rewritten>();
        world.init_resource::<Graph>();
        boxed(allocate)
    },
    ..Pass::BASE
};

static LOOP_WEIGHT: PassOption =
    PassOption::number("allocate.loop-weight", 4, 2, 100, "How many times dearer a spill is for each loop around it");
static ROUNDS: PassOption =
    PassOption::number("allocate.rounds", 3, 1, 20, "How often to colour, spilling more after each failure");

/// The systems of the pass.
struct Steps {
    analyse: BoxedSystem<(), Option<usize>>,
    round: [BoxedSystem; 5],
    spill_uncoloured: BoxedSystem<(), bool>,
    finish: [BoxedSystem; 2],
}

impl FromWorld for Steps {
    fn from_world(world: &mut World) -> Self {
        Self {
            analyse: prepare(world, analyse),
            round: [
                prepare(world, spill),
                prepare(world, graph::build),
                prepare(world, coalesce::coalesce),
                prepare(world, colour::simplify),
                prepare(world, colour::select),
            ],
            spill_uncoloured: prepare(world, spill_uncoloured),
            finish: [prepare(world, check::check), prepare(world, assign::assign)],
        }
    }
}

fn prepare<Out: 'static, Marker>(world: &mut World, system: impl IntoSystem<(), Out, Marker>) -> BoxedSystem<(), Out> {
    let mut system: BoxedSystem<(), Out> = Box::new(IntoSystem::into_system(system));
    system.initialize(world);
    system
}

fn run<Out: 'static>(world: &mut World, system: &mut BoxedSystem<(), Out>) -> Out {
    system.run((), world).expect("the pass installs what its systems ask for")
}

fn allocate(world: &mut World, mut steps: Local<Steps>) {
    let Some(rounds) = run(world, &mut steps.analyse) else { return };
    for round in 1..=rounds {
        for system in &mut steps.round {
            run(world, system);
        }
        // What fails in the end gets a name beyond the limit. That costs nothing, since the pressure is within it.
        if round == rounds || !run(world, &mut steps.spill_uncoloured) {
            break;
        }
    }
    for system in &mut steps.finish {
        run(world, system);
    }
    // These can be far larger than the function, so they are not kept for the next one.
    *world.resource_mut::<Original>() = Original::default();
    *world.resource_mut::<Rewritten>() = Rewritten::default();
    *world.resource_mut::<Graph>() = Graph::default();
}

/// Finds the live ranges and their costs. Returns the most rounds to take, or none where there is no limit.
fn analyse(
    mut function: Function,
    insts: Read<MachineInst>,
    registers: Read<VirtualRegister>,
    mut state: SoleMut<MachineState>,
    mut original: ResMut<Original>,
    mut plan: ResMut<SpillPlan>,
) -> Option<usize> {
    let settings = function.open().settings();
    let code = Skeleton::of(insts.open().0, registers.open(), &state);
    let liveness = RangeLiveness::of(&code);
    let Some(asked) = settings.max_regs else {
        state.usage.pressure = liveness.peak(&code);
        return None;
    };
    *plan = SpillPlan::new(&code, &liveness, settings.number(&LOOP_WEIGHT) as f32);
    *original = Original { code, liveness, limit: asked.min(state.register_file.most_units) };
    Some(settings.number(&ROUNDS))
}

/// Spills until the pressure keeps the limit, or nothing more can be spilled.
fn spill(
    original: Res<Original>,
    state: Sole<MachineState>,
    mut plan: ResMut<SpillPlan>,
    mut rewritten: ResMut<Rewritten>,
) {
    let Original { code, liveness, limit } = &*original;
    let mut pressure = plan.choose_spills(code, liveness, *limit);
    let spill_bytes = plan.assign_slots(code, liveness, state.register_file.unit_bytes);
    let code = rewrite::insert_spill_code(code, &plan, *limit, &mut pressure);
    let peak = pressure.into_iter().max().unwrap_or(0);
    *rewritten =
        Rewritten { liveness: RangeLiveness::complete(&code), code, spill_bytes, peak, units: peak.max(*limit) };
}

/// Marks the ranges whose colours lie beyond the limit for spilling. Returns whether that changes anything.
fn spill_uncoloured(rewritten: Res<Rewritten>, nodes: Read<GraphNode>, mut plan: ResMut<SpillPlan>) -> bool {
    let code = &rewritten.code;
    let nodes = nodes.open();
    let mut is_changed = false;
    for range in code.all_ranges() {
        if nodes[range].first_unit() + code.width(range) > rewritten.units {
            is_changed |= plan.spill_harder(code.ranges[range].owner);
        }
    }
    is_changed
}
