//! Register allocation under a limit: Chaitin and Briggs's, on the printed instructions.
//!
//! It runs last because only then are all temporaries known. `code` lists each instruction's registers, `spill` brings
//! the pressure down to the limit, `colour` names the registers and may ask for more spills, and `check` proves the
//! result. A colour is a run of 32-bit units; predicates are left alone. Without a limit the pass only measures.

mod check;
mod code;
mod colour;
mod liveness;
mod print;
mod spill;

use heddle_components::prelude::*;

use super::emit::{Emitted, Listing, Verbatim};
use super::usage::{MOST_REGISTERS, registers_allowed};
use code::{Code, Role, Variable};
use colour::Node;
use liveness::Liveness;
use spill::Plan;

pub static PASS: Pass = Pass {
    name: "allocate",
    summary: "Fit the function into --max-regs registers, by colouring, spilling and recomputing",
    options: &[&LOOP_WEIGHT, &ROUNDS],
    wanted: |_, settings| settings.max_regs.is_some() || settings.stats,
    install: |world| {
        Variable::register(world);
        world.init_resource::<Emitted>();
        world.init_resource::<Listing>();
        boxed(allocate)
    },
    ..Pass::BASE
};

static LOOP_WEIGHT: PassOption =
    PassOption::number("allocate.loop-weight", 4, 2, 100, "How many times dearer a spill is for each loop around it");
static ROUNDS: PassOption =
    PassOption::number("allocate.rounds", 3, 1, 20, "How often to colour, spilling more after each failure");

fn allocate(mut function: Function, listing: Res<Listing>, mut emitted: ResMut<Emitted>, mut nodes: Write<Node>) {
    let f = &mut function.open();
    let original = Code::read(&emitted.text, &listing);
    let liveness = Liveness::of(&original);
    let Some(asked) = f.settings().max_regs else {
        emitted.usage.pressure = liveness.peak(&original);
        return;
    };
    let limit = asked.min(MOST_REGISTERS);
    let mut plan = Plan::new(&original, &liveness, f.settings().number(&LOOP_WEIGHT) as f32);
    let mut rounds = f.settings().number(&ROUNDS);
    let (code, colours, peak) = loop {
        let (code, peak) = plan.apply(&original, &liveness, limit);
        let (colours, failed) = colour::colour(&code, &plan, limit.max(peak), &mut nodes.open());
        rounds -= 1;
        // What fails in the end gets a name beyond the limit. That costs nothing, since the pressure is within it.
        if rounds == 0 || !plan.give_up_on(&code, &failed) {
            break (code, colours, peak);
        }
    };
    if f.settings().verify_each
        && let Err(fault) = check::check(&original, &code, &colours, limit.max(peak))
    {
        return f
            .fail(Value::NONE, Error::new(ErrorKind::Internal, format!("the register allocation is wrong: {fault}")));
    }
    if peak > limit {
        f.remark("allocate", Value::NONE, |_| {
            format!("{peak} registers are live at once, since instructions need them")
        });
    }

    let count = |wanted: fn(Role) -> bool| code.statements.iter().filter(|statement| wanted(statement.role)).count();
    let (spills, reloads) =
        (count(|role| matches!(role, Role::Spill(_))), count(|role| matches!(role, Role::Reload(_))));
    f.count("allocate.spills", spills);
    f.count("allocate.reloads", reloads);
    f.count("allocate.recomputed", count(|role| role == Role::Recompute));
    let usage = &mut emitted.usage;
    (usage.pressure, usage.spills, usage.reloads) = (peak, spills as u32, reloads as u32);
    usage.local_bytes += u64::from(code.spill_bytes);
    let most = f.is_kernel().then(|| register_directive(f, &listing, limit, peak));
    print::print(&mut emitted, &listing, &code, &colours, most);
}

/// The number for `.maxnreg`. ptxas fails if that leaves no room for some instruction, and lets it outweigh the launch
/// bounds, so that too high a number gives a kernel that cannot be launched.
fn register_directive(f: &Func, listing: &Listing, limit: u32, peak: u32) -> u32 {
    /// What ptxas takes beside the operands of a matrix instruction, and beside the accumulators of a `wgmma`.
    const BESIDE_OPERANDS: u32 = 18;
    const BESIDE_ACCUMULATORS: u32 = 26;
    /// An instruction with up to this many units of operands fits the floor.
    const FEW_OPERANDS: u32 = 6;
    // Each result is listed once without a place, and each operand where it is named.
    let units_of = |piece: &Verbatim| {
        let counted = listing.mentions[piece.mentions.clone()].iter().filter(|it| it.writes == it.at.is_none());
        counted.map(|mention| (mention.register.class().bits() + 16) / 32).sum::<u32>()
    };
    let widest = listing.verbatim.iter().map(units_of).max().unwrap_or(0);
    let need = match widest {
        _ if peak > limit => peak.max(widest) + BESIDE_ACCUMULATORS,
        ..=FEW_OPERANDS => 0,
        _ => widest + BESIDE_OPERANDS,
    };
    let floor = if f.settings().target.sm >= 70 { 24 } else { 16 };
    let allowed = registers_allowed(f.settings().target, &f.state.info.bounds);
    limit.max(floor).max(need).min(allowed)
}
