//! Partial and run-time unrolling of counted inner loops.
//!
//! ```text
//! do body while (test)      =>      repeat trips / 4 times: body body body body
//!                                   if (trips % 4 != 0) do body while (test)
//! ```
//!
//! The remainder loop is the original. Where the count is a constant that the factor divides, `gvn` then removes it.
//! `strided` takes the loops whose step is not a constant.

use heddle_components::prelude::*;
use heddle_components::{costs, system};

use super::cloner::LoopCloner;
use super::induction::Counter;
use super::lcssa::Lcssa;
use super::strided::{self, StridedCounter};
use super::trip_count::TripCount;
use super::unroll;

pub static FACTOR: PassOption =
    PassOption::number("partial-unroll.factor", 8, 1, 64, "The most copies of a body to make unasked");
pub static STRIDED_FACTOR: PassOption =
    PassOption::number("partial-unroll.strided-factor", 4, 1, 64, "The same, where the step is not a constant");
pub static SIZE: PassOption =
    PassOption::number("partial-unroll.size", 150, 0, 1 << 16, "The largest body to repeat unasked");
pub static MAX_LOOPS: PassOption =
    PassOption::number("partial-unroll.max-loops", 256, 0, 1 << 20, "The most loops to unroll in one function");

pub static PASS: Pass = Pass {
    name: "partial-unroll",
    summary: "Run several iterations of a counted loop between its tests",
    options: &[&FACTOR, &STRIDED_FACTOR, &SIZE, &MAX_LOOPS],
    needs: &[Analysis::Cfg, Analysis::Loops, Analysis::Ranges],
    requires: &[Form::Scalar, Form::LoopsSimplified],
    breaks: &[Form::LoopsSimplified],
    wanted: super::has_loops,
    install: system!(unroll_partly),
    ..Pass::BASE
};

/// The largest constant trip count that is looked for.
const MOST_TRIPS: usize = 1024;

fn unroll_partly(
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
    let mut loops_left = f.settings().number(&MAX_LOOPS);
    for the_loop in loops.ids().map(|id| loops[id]).filter(Loop::is_simplified) {
        let choice = match loops_left {
            0 => Err("the function has reached partial-unroll.max-loops"),
            _ => choose_factor(f, ranges.open(), nest, &the_loop),
        };
        let factor = match choice {
            Ok(factor) => factor,
            Err(reason) => {
                let why_not_fully = f.state.blocks[the_loop.header].hints.refusal.reason();
                let at = f.terminator(the_loop.latch);
                f.remark("unroll", at, |_| format!("a loop is not unrolled: {why_not_fully}, and {reason}"));
                continue;
            }
        };
        if cfg.irreducible || !lcssa.form(f, cfg, nest, &loops) {
            return;
        }
        // LCSSA may have renamed the counter's start and bound.
        if let Some(counter) = Counter::find(f, nest, &the_loop) {
            unroll_by(f, nest, &the_loop, &counter, factor, &mut cloner);
        } else if let Some(counter) = StridedCounter::find(f, nest, &the_loop) {
            strided::unroll_by(f, nest, &the_loop, &counter, factor, &mut cloner);
            f.count("partial-unroll.strided", 1);
        }
        loops_left -= 1;
        f.count("partial-unroll.loops", 1);
    }
}

fn choose_factor(f: &Func, ranges: Rows<ValueRange>, nest: &LoopNest, the_loop: &Loop) -> Result<usize, &'static str> {
    let settings = f.settings();
    let hints = f.state.blocks[the_loop.header].hints;
    if matches!(hints.unroll, Unroll::Disable | Unroll::Count(0 | 1)) {
        return Err("no copies may be made");
    }
    if !the_loop.is_innermost() {
        return Err("it holds another loop");
    }
    let counter = Counter::find(f, nest, the_loop);
    if counter.is_none() && StridedCounter::find(f, nest, the_loop).is_none() {
        return Err("no single counter ends it");
    }
    let size: usize = f.values_in(nest.blocks_of(the_loop)).map(|value| costs::size(f, value)).sum();
    let is_asked = matches!(hints.unroll, Unroll::Count(_));
    let mut factor = match hints.unroll {
        Unroll::Count(count) => usize::from(count).min(settings.number(&unroll::PRAGMA_SIZE) / size.max(1)),
        // Each doubling saves half as much as the last, and leaves more trips to the remainder.
        _ => 1 << (settings.number(&SIZE) * 4 / size.max(1)).isqrt().clamp(1, settings.number(&FACTOR)).ilog2(),
    };
    if !is_asked && f.values_in(nest.blocks_of(the_loop)).any(|value| is_costly_division(f, nest, the_loop, value)) {
        return Err("a division outweighs its tests");
    }
    if counter.is_none() && !is_asked {
        let overlapping = strided::iterations_to_overlap(f, nest, the_loop);
        if overlapping == 1 {
            return Err("its step is not a constant, and none of its loads could overlap");
        }
        factor = factor.min(overlapping).min(settings.number(&STRIDED_FACTOR));
    }
    // A remainder loop would split the threads that must run a convergent operation together, unless all of them make
    // the same trips.
    let is_convergent = super::is_convergent(f, nest, the_loop);
    match TripCount::of(f, ranges, nest, the_loop, the_loop.latch, MOST_TRIPS).filter(TripCount::is_exact) {
        Some(trips) if counter.is_some() && (is_convergent || !is_asked) => {
            factor = (1..=factor).rev().find(|factor| (trips.last + 1) % factor == 0).unwrap_or(1);
        }
        Some(_) if counter.is_some() => {}
        _ if is_convergent && !counter.is_some_and(|counter| counter.is_uniform(f)) => {
            return Err("it holds a convergent operation");
        }
        _ if hints.no_runtime_unroll || !is_asked && settings.level != Level::O3 => {
            return Err("run-time unrolling is off");
        }
        _ => {}
    }
    let fits = f.value_count() + size * factor <= settings.number(&unroll::MAX_GROWTH);
    if factor > 1 && fits { Ok(factor) } else { Err("its body is too large to repeat") }
}

/// Whether `value` divides by an integer that changes in the loop, so that each trip must find a reciprocal.
fn is_costly_division(f: &Func, nest: &LoopNest, the_loop: &Loop, value: Value) -> bool {
    let Inst { op, args: [_, divisor, _], .. } = f[value];
    matches!(op, Op::UDiv | Op::SDiv | Op::URem | Op::SRem) && nest.contains(the_loop, f.block_of(divisor))
}

/// How a loop's trips divide between the unrolled loop and the remainder loop.
struct Division {
    /// Whether the unrolled loop gets none.
    is_short: Value,
    /// What the counter's test sees in the last trip of the unrolled loop.
    end: Value,
    remainder: Value,
}

/// The trips are one more than the backedge count, which may wrap; a test for equality with the end does not care.
fn divide_trips(b: &mut Builder, counter: &Counter, factor: u64) -> Division {
    let backedges = counter.backedge_count(b);
    let trips = b.binary_with(Op::Add, backedges, 1);
    let remainder = if factor.is_power_of_two() {
        b.binary_with(Op::URem, trips, factor)
    } else {
        // The factor does not divide the amount by which `trips` wraps.
        let short_by_one = b.binary_with(Op::URem, backedges, factor);
        let at_most_factor = b.binary_with(Op::Add, short_by_one, 1);
        b.binary_with(Op::URem, at_most_factor, factor)
    };
    let unrolled_trips = b.binary(Op::Sub, trips, remainder);
    let end = counter.tested_after(b, unrolled_trips);
    Division { is_short: b.icmp_with(Cond::Ult, backedges, factor - 1), end, remainder }
}

fn unroll_by(
    f: &mut Func,
    nest: &mut LoopNest,
    the_loop: &Loop,
    counter: &Counter,
    factor: usize,
    cloner: &mut LoopCloner,
) {
    let Loop { preheader, latch, .. } = *the_loop;
    let loc = f.loc(f.terminator(latch));
    let Some(unrolled) = cloner.unrolled_loop(f, nest, the_loop, factor) else { return };

    f.remove(f.terminator(preheader));
    let division = divide_trips(&mut f.at_end(preheader, loc), counter, factor as u64);
    f.append(preheader, Inst::cond_br(division.is_short, unrolled.resume, unrolled.before), loc);

    let reached = cloner.clone_of(counter.tested);
    f.remove(f.terminator(unrolled.latch));
    let mut b = f.at_end(unrolled.latch, loc);
    let goes_on = b.icmp(Cond::Ne, reached, division.end);
    b.emit(Inst::cond_br(goes_on, unrolled.header, unrolled.after));

    let mut b = f.at_end(unrolled.after, loc);
    let has_remainder = b.icmp_with(Cond::Ne, division.remainder, 0);
    b.emit(Inst::cond_br(has_remainder, unrolled.resume, counter.exit));
    cloner.resume_original(f, &unrolled, counter.exit);
}
