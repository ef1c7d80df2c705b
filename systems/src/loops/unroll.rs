//! Full unrolling: replaces a loop of known trip count by its iterations, inner loops first.
//!
//! This is what lets `sroa` keep an array in registers, so a loop that indexes one is allowed to grow more, and
//! `#pragma unroll` more again. A loop whose count depends on an outer one is left to the next round, and so is a
//! large one around loops that were just unrolled.

use heddle_components::prelude::*;
use heddle_components::{costs, system};
use smallvec::SmallVec;

use super::Edge;
use super::cloner::{LoopCloner, add_block_beside};
use super::lcssa::Lcssa;
use super::trip_count::TripCount;

pub static SIZE: PassOption =
    PassOption::number("unroll.size", 600, 0, 1 << 20, "The largest size to unroll a loop to unasked");
pub static ARRAY_SIZE: PassOption =
    PassOption::number("unroll.array-size", 3000, 0, 1 << 20, "The same, for a loop that indexes a stack object");
pub static PRAGMA_SIZE: PassOption =
    PassOption::number("unroll.pragma-size", 200_000, 0, 1 << 22, "The same, for a loop under #pragma unroll");
pub static PLAIN_PRAGMA_SIZE: PassOption = PassOption::number(
    "unroll.plain-pragma-size",
    8192,
    0,
    1 << 22,
    "The same, where that loop has over eight trips and indexes no stack object",
);
pub static MAX_GROWTH: PassOption = PassOption::number(
    "unroll.max-growth",
    1_000_000,
    0,
    1 << 23,
    "The most values that a function may have to be unrolled",
);

pub static WAITING_SIZE: PassOption = PassOption::number(
    "unroll.waiting-size",
    1000,
    0,
    1 << 30,
    "The size from which a loop waits until its unrolled inner loops are simplified",
);
pub static ROUNDS_TO_WAIT: PassOption =
    PassOption::number("unroll.rounds-to-wait", 1, 0, 2, "In how many rounds a loop may wait");

pub static PASS: Pass = Pass {
    name: "unroll",
    summary: "Replace loops of known trip count by their iterations",
    options: &[&SIZE, &ARRAY_SIZE, &PRAGMA_SIZE, &PLAIN_PRAGMA_SIZE, &MAX_GROWTH, &WAITING_SIZE, &ROUNDS_TO_WAIT],
    needs: &[Analysis::Cfg, Analysis::Loops, Analysis::Ranges],
    requires: &[Form::Scalar, Form::LoopsSimplified],
    breaks: &[Form::LoopsSimplified],
    wanted: |state, _| may_unroll(state),
    install: system!(unroll_loops),
    ..Pass::BASE
};

/// Cloning an exit costs the length of the phis there, which grows with the number of exits.
const MOST_EXITS: usize = 512;
/// How many blocks above the latch are tried for an exit test.
const MOST_TESTS: usize = 32;
const FEW_TRIPS: usize = 8;
const MOST_TRIPS_UNASKED: usize = 256;
const MOST_TRIPS_ASKED: usize = 1 << 16;

/// Whether another round may find a loop to unroll.
pub fn may_unroll(state: &FunctionState) -> bool {
    state.has_cycles && !state.unrolling_is_done
}

fn unroll_loops(
    mut function: Function,
    mut loops: Write<Loop>,
    ranges: Read<ValueRange>,
    mut entity: Single<(&Cfg, &mut LoopNest)>,
    mut lcssa: Local<Lcssa>,
    mut cloner: Local<LoopCloner>,
) {
    let f = &mut function.open();
    let loops = loops.open();
    let (cfg, nest) = &mut *entity;
    lcssa.reset();
    cloner.reset(f);
    let mut may_find_more = false;
    let mut waiting =
        Waiting { is_allowed: f.state.unrolling_rounds < f.settings().number(&ROUNDS_TO_WAIT), ..Waiting::default() };
    f.state.unrolling_rounds += 1;
    for the_loop in loops.ids().rev().map(|id| loops[id]).filter(super::is_candidate) {
        let mut choice = choose(f, ranges.open(), cfg, nest, &the_loop, &mut cloner);
        if choice.is_ok() && !lcssa.is_formed() {
            if cfg.irreducible || !lcssa.form(f, cfg, nest, &loops) {
                break;
            }
            // The loop may now start from the phis of an earlier one's exit.
            choice = choose(f, ranges.open(), cfg, nest, &the_loop, &mut cloner);
        }
        match choice {
            Ok(trips) if waiting.holds_back(f, nest, &the_loop, &trips, &cloner) => may_find_more = true,
            Ok(trips) if overflows_cache(f, &the_loop, &cloner, &trips) => {
                f.state.blocks[the_loop.header].hints.refusal = Refusal::TooLarge;
            }
            Ok(trips) => {
                waiting.unrolled.push(the_loop.preheader);
                may_find_more |= cloner.inner_headers().any(|inner| varies_with(f, nest, &the_loop, inner, &loops));
                unroll(f, nest, &the_loop, &trips, &mut cloner);
                f.count("unroll.loops", 1);
            }
            Err(refusal) => f.state.blocks[the_loop.header].hints.refusal = refusal,
        }
    }
    f.state.unrolling_is_done = !may_find_more;
}

/// Keeps a loop for the next round where its inner loops were just unrolled. `sroa` and `gvn` then shrink its body once,
/// in place of each copy.
#[derive(Default)]
struct Waiting {
    is_allowed: bool,
    /// The preheaders of the loops that this round has unrolled, and of those that it has held back. Inner ones come last.
    unrolled: Vec<Block>,
    held: Vec<Block>,
}

impl Waiting {
    fn holds_back(
        &mut self,
        f: &Func,
        nest: &LoopNest,
        the_loop: &Loop,
        trips: &TripCount,
        cloner: &LoopCloner,
    ) -> bool {
        let holds_latest =
            |preheaders: &[Block]| preheaders.last().is_some_and(|&block| nest.contains(the_loop, block));
        let is_large = || f.values_in(&cloner.blocks).count() * trips.last >= f.settings().number(&WAITING_SIZE);
        let waits = self.is_allowed
            && (holds_latest(&self.held) || holds_latest(&self.unrolled) && trips.last > 2 && is_large());
        if waits {
            self.held.push(the_loop.preheader);
        }
        waits
    }
}

/// Whether the trips of the loop that `header` heads may be known in the copies of `outer`: whether one of its exit tests
/// draws on a phi or a stack load of `outer`'s own.
fn varies_with(f: &Func, nest: &LoopNest, outer: &Loop, header: Block, loops: &Column<Loop>) -> bool {
    const MOST_VALUES: usize = 32;
    // A copy from this round is not in `nest`.
    let Some(&id) = nest.innermost.get(header) else { return true };
    let inner = &loops[id];
    let tests = super::exit_edges(f, nest, inner).filter(|edge| !f.is_removed(edge.from));
    let mut values: SmallVec<[Value; MOST_VALUES]> =
        tests.map(|edge| f.terminator(edge.from)).take(MOST_VALUES).collect();
    let mut visited = 0;
    while let Some(&value) = values.get(visited) {
        let is_outer_phi = f[value].op == Op::Phi && !nest.contains(inner, f.block_of(value));
        let is_stack_load = f[value].op == Op::Load && is_on_stack(f, f[value].args[0]);
        if is_outer_phi || is_stack_load || values.len() >= MOST_VALUES {
            return true;
        }
        visited += 1;
        for &operand in f.operands(value).iter().filter(|_| f[value].op != Op::Load) {
            if nest.contains(outer, f.block_of(operand)) && !values.contains(&operand) {
                values.push(operand);
            }
        }
    }
    values.is_empty()
}

/// Leaves `cloner` started on the loop where it is to be unrolled.
fn choose(
    f: &Func,
    ranges: Rows<ValueRange>,
    cfg: &Cfg,
    nest: &LoopNest,
    the_loop: &Loop,
    cloner: &mut LoopCloner,
) -> Result<TripCount, Refusal> {
    let hint = f.state.blocks[the_loop.header].hints.unroll;
    let most_trips = match hint {
        Unroll::Disable => return Err(Refusal::Disabled),
        Unroll::Count(count) => count.into(),
        Unroll::Enable | Unroll::Full => MOST_TRIPS_ASKED,
        Unroll::Unstated => MOST_TRIPS_UNASKED,
    };
    // The blocks that run in every iteration are those that dominate the latch. The header is the likeliest.
    let below_header = cfg.dominators(the_loop.latch).take_while(|&block| block != the_loop.header).take(MOST_TESTS);
    let is_own = |&block: &Block| nest.innermost[block] == nest.innermost[the_loop.header];
    let mut exiting_blocks = std::iter::once(the_loop.header).chain(below_header.filter(is_own));
    let trips = exiting_blocks.find_map(|block| TripCount::of(f, ranges, nest, the_loop, block, most_trips));
    let trips = trips.ok_or(Refusal::UnknownTrips)?;
    if super::exit_edges(f, nest, the_loop).nth(MOST_EXITS).is_some() {
        return Err(Refusal::TooLarge);
    }
    cloner.start(f, nest, the_loop);
    if is_small_enough(f, the_loop, cloner, &trips) { Ok(trips) } else { Err(Refusal::TooLarge) }
}

struct BodySurvey {
    size: usize,
    indexes_stack: bool,
}

impl BodySurvey {
    fn of(f: &Func, cloner: &LoopCloner) -> Self {
        let mut size = 0;
        let mut indexes_stack = false;
        for value in f.values_in(&cloner.blocks) {
            size += costs::size(f, value);
            indexes_stack |= f[value].op == Op::PtrAdd && f[f[value].args[1]].op != Op::Const && is_on_stack(f, value);
        }
        Self { size, indexes_stack }
    }
}

/// Whether a plain pragma asks for many copies that would free no array, and not fit the instruction cache. It is asked
/// only of a loop that does not wait, whose size is then that of simplified code.
fn overflows_cache(f: &Func, the_loop: &Loop, cloner: &LoopCloner, trips: &TripCount) -> bool {
    let is_plain = f.state.blocks[the_loop.header].hints.unroll == Unroll::Enable;
    is_plain && trips.last > FEW_TRIPS && {
        let BodySurvey { size, indexes_stack } = BodySurvey::of(f, cloner);
        !indexes_stack && size * trips.last > f.settings().number(&PLAIN_PRAGMA_SIZE)
    }
}

fn is_small_enough(f: &Func, the_loop: &Loop, cloner: &LoopCloner, trips: &TripCount) -> bool {
    let BodySurvey { size, indexes_stack } = BodySurvey::of(f, cloner);
    let settings = f.settings();
    let limit = match f.state.blocks[the_loop.header].hints.unroll {
        Unroll::Unstated if settings.level == Level::Os => size * 2,
        Unroll::Unstated if indexes_stack => settings.number(&ARRAY_SIZE),
        Unroll::Unstated if trips.last - trips.passes > 2 => 0,
        // Copies of a loop that stays one would save next to nothing.
        Unroll::Unstated if cloner.inner_headers().next().is_some() && trips.last > FEW_TRIPS => 0,
        Unroll::Unstated => settings.number(&SIZE),
        _ => settings.number(&PRAGMA_SIZE),
    };
    // Where the test is at the top, the last trip runs the header alone.
    let tests_first = trips.exiting == the_loop.header && trips.stay != the_loop.header;
    let copies = if tests_first { trips.last } else { trips.last + 1 };
    copies <= 1 || size * copies <= limit && f.value_count() + size * copies <= settings.number(&MAX_GROWTH)
}

fn is_on_stack(f: &Func, pointer: Value) -> bool {
    let source = |&at: &Value| matches!(f[at].op, Op::PtrAdd | Op::SpaceCast).then(|| f[at].args[0]);
    std::iter::successors(Some(pointer), source).take(8).any(|at| f[at].op == Op::Alloca)
}

fn unroll(f: &mut Func, nest: &mut LoopNest, the_loop: &Loop, trips: &TripCount, cloner: &mut LoopCloner) {
    let mut open = add_block_beside(f, nest, the_loop.header);
    f.redirect(the_loop.preheader, the_loop.header, open);
    for trip in 0..=trips.last {
        let known_target =
            if trip == trips.last { Some(trips.leave) } else { (trip < trips.passes).then_some(trips.stay) };
        let forced = known_target.map(|to| Edge { from: trips.exiting, to });
        let Some(latch) = cloner.clone_iteration(f, nest, open, forced) else { break };
        open = cloner.continue_after(f, nest, latch);
    }
    cloner.finish(f);
    cloner.remove_original(f, nest);
}
