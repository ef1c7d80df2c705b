//! Partial and run-time unrolling of counted inner loops.
//!
//! ```text
//! do body while (test)      =>      repeat trips / 4 times: body body body body
//!                                   if (trips % 4 != 0) do body while (test)
//! ```
//!
//! The second loop is the original. Where the count is a constant that the factor divides, `gvn` then removes it.

use heddle_components::prelude::*;
use heddle_components::system;

use super::closed::Closer;
use super::copy::{Copier, add_block_beside};
use super::trips::{self, Counter};
use super::unroll;

pub static FACTOR: Knob = Knob::number("partial-unroll.factor", 8, 1, 64, "The most copies of a body to make unasked");
pub static SIZE: Knob = Knob::number("partial-unroll.size", 150, 0, 1 << 16, "The largest body to repeat unasked");

pub static MAX_LOOPS: Knob =
    Knob::number("partial-unroll.max-loops", 256, 0, 1 << 20, "The most loops to unroll in one function");

pub static PASS: Pass = Pass {
    name: "partial-unroll",
    summary: "Run several iterations of a counted loop between its tests",
    needs: &["cfg", "loops"],
    knobs: &[&FACTOR, &SIZE, &MAX_LOOPS],
    wanted: super::has_loops,
    install: system!(unroll_partly),
    ..Pass::BASE
};

fn unroll_partly(
    mut function: Function,
    mut loops: Write<Loop>,
    facts: Read<Facts>,
    mut entity: Single<(&Cfg, &mut LoopNest)>,
    mut tools: Local<(Closer, Copier)>,
) {
    let (f, loops, (cfg, nest), (closer, copier)) = (&mut function.open(), loops.open(), &mut *entity, &mut *tools);
    copier.reset(f);
    let (mut is_closed, mut budget) = (false, f.settings().number(&MAX_LOOPS));
    for the_loop in loops.ids().map(|id| loops[id]).filter(super::is_simple) {
        let choice = match budget {
            0 => Err("the function has reached partial-unroll.max-loops"),
            _ => choose(f, facts.open(), nest, &the_loop),
        };
        let factor = match choice {
            Ok(factor) => factor,
            Err(reason) => {
                let full = f.state.blocks[the_loop.header].hints.refusal.reason();
                let at = f.terminator(the_loop.latch);
                f.remark("unroll", at, |_| format!("a loop is not unrolled: {full}, and {reason}"));
                continue;
            }
        };
        if !std::mem::replace(&mut is_closed, true) && (cfg.irreducible || !closer.close(f, cfg, nest, &loops)) {
            return;
        }
        if let Some(counter) = Counter::find(f, nest, &the_loop) {
            unroll_by(f, nest, &the_loop, &counter, factor, copier);
            budget -= 1;
            f.count("partial-unroll.loops", 1);
        }
    }
}

fn choose(f: &Func, facts: Rows<Facts>, nest: &LoopNest, the_loop: &Loop) -> Result<usize, &'static str> {
    let (settings, hints) = (f.settings(), f.state.blocks[the_loop.header].hints);
    if matches!(hints.unroll, Unroll::Disable | Unroll::Count(0 | 1)) {
        return Err("no copies may be made");
    }
    if !the_loop.is_innermost() {
        return Err("it holds another loop");
    }
    let counter = Counter::find(f, nest, the_loop).filter(|_| super::exit_edges(f, nest, the_loop).count() == 1);
    let counter = counter.ok_or("no single counter with a constant step ends it")?;
    let instructions = || nest.blocks_of(the_loop).iter().flat_map(|&block| f.values_of(block));
    let size: usize = instructions().map(|value| unroll::weight(f, value)).sum();
    let known = trips::count(f, facts, nest, the_loop, the_loop.latch, 1024).filter(|trips| trips.passes == trips.last);
    let mut factor = match hints.unroll {
        Unroll::Count(count) => usize::from(count).min(settings.number(&unroll::PRAGMA_SIZE) / size.max(1)),
        // Each doubling saves half as much as the last, and leaves more trips to the remainder.
        _ => 1 << (settings.number(&SIZE) * 4 / size.max(1)).isqrt().clamp(1, settings.number(&FACTOR)).ilog2(),
    };
    // A second loop for the remainder would split the threads that must run a convergent operation together, unless
    // all of them make the same trips.
    let is_convergent = instructions().any(|value| f[value].effects().contains(Effects::CONVERGENT));
    let is_asked = matches!(hints.unroll, Unroll::Count(_));
    match known {
        Some(trips) if is_convergent || !is_asked => {
            factor = (1..=factor).rev().find(|factor| (trips.last + 1) % factor == 0).unwrap_or(1);
        }
        None if is_convergent && !counter.is_uniform(f) => return Err("it holds a convergent operation"),
        None if hints.no_runtime_unroll || !is_asked && settings.level != Level::O3 => {
            return Err("run-time unrolling is off");
        }
        _ => {}
    }
    let fits = f.value_count() + size * factor <= settings.number(&unroll::MAX_GROWTH);
    if factor > 1 && fits { Ok(factor) } else { Err("its body is too large to repeat") }
}

fn unroll_by(
    f: &mut Func,
    nest: &mut LoopNest,
    the_loop: &Loop,
    counter: &Counter,
    factor: usize,
    copier: &mut Copier,
) {
    let Loop { header, preheader, latch, .. } = *the_loop;
    let loc = f.loc(f.terminator(latch));
    copier.start(f, nest, the_loop);
    let [entry, between, rest] = [(); 3].map(|()| add_block_beside(f, nest, preheader));
    let (main, Some(main_latch)) = copier.new_loop(f, nest, entry, factor, Some((latch, header))) else {
        // Constants cut the way round, so the loop runs once. The copies are left unreachable.
        return copier.finish(f);
    };
    copier.finish(f);
    f.append(entry, Inst::br(main), loc);
    f.state.blocks[header].hints.unroll = Unroll::Disable;
    f.state.blocks[main].hints.unroll = Unroll::Unstated;

    // The trips are one more than the repeats, which may wrap; a test for equality with the end does not care.
    f.remove(f.terminator(preheader));
    let mut b = f.at_end(preheader, loc);
    let repeats = counter.repeats(&mut b);
    let trips = b.binary_with(Op::Add, repeats, 1);
    let remainder = if factor.is_power_of_two() {
        b.binary_with(Op::URem, trips, factor as u64)
    } else {
        // The factor does not divide the amount by which `trips` wraps.
        let short_by_one = b.binary_with(Op::URem, repeats, factor as u64);
        let at_most_factor = b.binary_with(Op::Add, short_by_one, 1);
        b.binary_with(Op::URem, at_most_factor, factor as u64)
    };
    let whole = b.binary(Op::Sub, trips, remainder);
    let end = counter.tested_after(&mut b, whole);
    let is_short = b.icmp_with(Cond::Ult, repeats, factor as u64 - 1);
    b.emit(Inst::cond_br(is_short, rest, entry));

    let reached = copier.copy_of(f, nest, counter.tested);
    f.remove(f.terminator(main_latch));
    let mut b = f.at_end(main_latch, loc);
    let goes_on = b.icmp(Cond::Ne, reached, end);
    b.emit(Inst::cond_br(goes_on, main, between));

    let mut b = f.at_end(between, loc);
    let has_rest = b.icmp_with(Cond::Ne, remainder, 0);
    b.emit(Inst::cond_br(has_rest, rest, counter.exit));
    let mut walk = f.walk(counter.exit);
    while let Some(phi) = walk.next_phi(f) {
        f.add_incoming(phi, copier.copy_of(f, nest, f.incoming(phi, latch)), between);
    }

    f.append(rest, Inst::br(header), loc);
    for (&(phi, from_latch), &carried) in copier.phis.iter().zip(&copier.carried) {
        let start = f.add_phi(rest, f.ty(phi), &[f.incoming(phi, preheader), carried], &[preheader, between]);
        let inst = f.list(Op::Phi, f.ty(phi), &[start, from_latch], &[rest, latch]);
        f.set(phi, inst);
    }
}
