//! Full unrolling: replaces a loop of known trip count by its iterations, inner loops first.
//!
//! This is what lets `sroa` keep an array in registers, so a loop that indexes one is allowed to grow more, and
//! `#pragma unroll` more again. A loop whose count depends on an outer one is left to the next round.

use heddle_components::prelude::*;
use heddle_components::system;

use super::closed::Closer;
use super::copy::{Copier, add_block_beside};
use super::trips::{self, Trips};

pub static SIZE: Knob = Knob::number("unroll.size", 600, 0, 1 << 20, "The largest size to unroll a loop to unasked");
pub static ARRAY_SIZE: Knob =
    Knob::number("unroll.array-size", 3000, 0, 1 << 20, "The same, for a loop that indexes a stack object");
pub static PRAGMA_SIZE: Knob =
    Knob::number("unroll.pragma-size", 200_000, 0, 1 << 22, "The same, for a loop under #pragma unroll");
pub static MAX_GROWTH: Knob =
    Knob::number("unroll.max-growth", 1_000_000, 0, 1 << 23, "The most values that a function may have to be unrolled");

pub static PASS: Pass = Pass {
    name: "unroll",
    summary: "Replace loops of known trip count by their iterations",
    needs: &["cfg", "loops"],
    knobs: &[&SIZE, &ARRAY_SIZE, &PRAGMA_SIZE, &MAX_GROWTH],
    wanted: |state, _| state.has_cycles && !state.unrolling_is_done,
    install: system!(unroll_loops),
    ..Pass::BASE
};

/// Copying an exit costs the length of the phis there, which grows with the number of exits.
const MOST_EXITS: usize = 512;

#[derive(Default)]
struct Unroller {
    closer: Closer,
    copier: Copier,
}

fn unroll_loops(
    mut function: Function,
    mut loops: Write<Loop>,
    facts: Read<Facts>,
    mut entity: Single<(&Cfg, &mut LoopNest)>,
    mut unroller: Local<Unroller>,
) {
    let (f, loops, facts, (cfg, nest)) = (&mut function.open(), loops.open(), facts.open(), &mut *entity);
    let Unroller { closer, copier } = &mut *unroller;
    copier.reset(f);
    let (mut is_closed, mut unrolled, mut copied_a_loop) = (false, 0, false);
    for the_loop in loops.ids().rev().map(|id| loops[id]).filter(super::is_candidate) {
        let mut plan = choose(f, facts, cfg, nest, &the_loop, copier);
        if plan.is_ok() && !std::mem::replace(&mut is_closed, true) {
            if cfg.irreducible || !closer.close(f, cfg, nest, &loops) {
                break;
            }
            plan = choose(f, facts, cfg, nest, &the_loop, copier);
        }
        match plan {
            Ok(trips) => {
                copied_a_loop |= copier.has_inner_loop();
                unroll(f, nest, &the_loop, &trips, copier);
                unrolled += 1;
            }
            Err(reason) => f.state.blocks[the_loop.header].hints.refusal = reason,
        }
    }
    f.state.unrolling_is_done = !copied_a_loop;
    f.count("unroll.loops", unrolled);
}

/// Leaves `copier` started on the loop where it is to be unrolled.
fn choose(
    f: &Func,
    facts: Rows<Facts>,
    cfg: &Cfg,
    nest: &LoopNest,
    the_loop: &Loop,
    copier: &mut Copier,
) -> Result<Trips, Refusal> {
    let (settings, hint) = (f.settings(), f.state.blocks[the_loop.header].hints.unroll);
    let most_trips = match hint {
        Unroll::Disable => return Err(Refusal::Disabled),
        Unroll::Count(count) => count.into(),
        Unroll::Enable | Unroll::Full => 4096,
        Unroll::Unstated => 256,
    };
    // The blocks that run in every iteration are those that dominate the latch. The header is the likeliest.
    let above_latch = std::iter::successors(Some(the_loop.latch), |&block| Some(cfg.dominator(block)));
    let own = |&block: &Block| nest.innermost[block] == nest.innermost[the_loop.header];
    let tests = above_latch.take_while(|&block| block != the_loop.header).take(32).filter(own);
    let count = |exiting| trips::count(f, facts, nest, the_loop, exiting, most_trips);
    let trips = std::iter::once(the_loop.header).chain(tests).find_map(count).ok_or(Refusal::UnknownTrips)?;

    if super::exit_edges(f, nest, the_loop).nth(MOST_EXITS).is_some() {
        return Err(Refusal::TooLarge);
    }
    copier.start(f, nest, the_loop);
    let (mut size, mut indexes_array) = (0, false);
    for value in copier.instructions(f) {
        size += weight(f, value);
        indexes_array |= f[value].op == Op::PtrAdd && f[f[value].args[1]].op != Op::Const && is_on_stack(f, value);
    }
    let is_exact = trips.passes == trips.last;
    let limit = match hint {
        Unroll::Unstated if settings.level == Level::Os => size * 2,
        Unroll::Unstated if indexes_array => settings.number(&ARRAY_SIZE),
        Unroll::Unstated if !is_exact && trips.last - trips.passes > 2 => 0,
        Unroll::Unstated => settings.number(&SIZE),
        _ => settings.number(&PRAGMA_SIZE),
    };
    let copies = trips.last + usize::from(trips.exiting != the_loop.header || trips.stay == the_loop.header);
    let is_small =
        copies <= 1 || size * copies <= limit && f.value_count() + size * copies <= settings.number(&MAX_GROWTH);
    if is_small { Ok(trips) } else { Err(Refusal::TooLarge) }
}

/// Roughly the machine instructions that an instruction becomes.
pub(super) fn weight(f: &Func, value: Value) -> usize {
    let inst = &f[value];
    match inst.op {
        Op::Phi | Op::Br | Op::Bitcast | Op::Part | Op::Pack | Op::PtrToInt | Op::IntToPtr | Op::Trunc => 0,
        Op::LifetimeStart | Op::LifetimeEnd | Op::Assume => 0,
        Op::PtrAdd if f[inst.args[1]].op == Op::Const => 0,
        Op::UDiv | Op::SDiv | Op::URem | Op::SRem if f[inst.args[1]].op == Op::Const => 2,
        Op::UDiv | Op::SDiv | Op::URem | Op::SRem | Op::FDiv | Op::FRem | Op::Call => 4,
        _ => 1,
    }
}

fn is_on_stack(f: &Func, pointer: Value) -> bool {
    let steps = std::iter::successors(Some(pointer), |&at| {
        matches!(f[at].op, Op::PtrAdd | Op::SpaceCast).then(|| f[at].args[0])
    });
    steps.take(8).any(|at| f[at].op == Op::Alloca)
}

fn unroll(f: &mut Func, nest: &mut LoopNest, the_loop: &Loop, trips: &Trips, copier: &mut Copier) {
    let mut open = add_block_beside(f, nest, the_loop.header);
    f.redirect(the_loop.preheader, the_loop.header, open);
    for trip in 0..=trips.last {
        let target = if trip == trips.last { Some(trips.leave) } else { (trip < trips.passes).then_some(trips.stay) };
        match copier.iteration(f, nest, open, target.map(|target| (trips.exiting, target))) {
            Some(latch) => open = copier.continue_after(f, nest, latch),
            None => break,
        }
    }
    copier.finish(f);
    copier.remove_original(f, nest);
}
