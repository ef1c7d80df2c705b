//! Loop versioning: where only a possible overlap keeps a location in a loop, checks for it at run time and picks
//! one of two copies. `licm` then treats the original as free of overlap.
//!
//! A check covers all that a pointer sweeps over the loop, whatever the sign of its stride. A loop that needs more
//! checks than the limit is not versioned at all, and neither is one with a convergent operation or a divergent
//! branch.

use heddle_components::prelude::*;
use smallvec::SmallVec;

use super::affine::Affine;
use super::closed::Closer;
use super::copy::{Copier, add_block_beside};
use super::licm::{Scope, cost};
use super::trips::Counter;
use crate::analysis::alias::Site;
use crate::analysis::divergence::Divergence;

pub static ENABLED: Knob = Knob::switch("licm.versioning", true, "Copy loops behind run-time overlap checks");
pub static INVARIANT_THRESHOLD: Knob = Knob::number(
    "licm.invariant-threshold",
    25,
    0,
    100,
    "The least percentage of a loop's accesses that must be invariant",
);
pub static MAX_DEPTH: Knob = Knob::number("licm.max-depth", 2, 0, 100, "The deepest loop to version");
pub static MAX_CHECKS: Knob = Knob::number("licm.max-checks", 8, 0, 100, "The most overlap checks for one loop");
pub static MAX_VERSIONS: Knob =
    Knob::number("licm.max-versions", 3, 0, 1000, "The most loops to version in one function");
pub static ASSUMED_TRIPS: Knob =
    Knob::number("licm.assumed-trips", 10, 1, 1 << 20, "The trip count by which benefit is judged");
pub static MERGE_THRESHOLD: Knob = Knob::number(
    "licm.check-merge-threshold",
    100,
    0,
    1 << 16,
    "The most checks to merge into others of the same bases",
);
pub static HOIST_CHECKS: Knob =
    Knob::switch("licm.hoist-checks", true, "Move checks out of the loop around a versioned one");
pub static ANNOTATE_NOALIAS: Knob =
    Knob::switch("licm.annotate-noalias", true, "Treat the checked accesses of the fast copy as free of overlap");
pub static CHECK_COST: Knob = Knob::number("licm.check-cost", 2, 0, 1000, "The cost of one check");
pub static BENEFIT: Knob =
    Knob::number("licm.benefit", 2, 0, 1000, "How many times the checks' cost the saving must be");

#[derive(Default)]
pub struct Versioner {
    divergence: Divergence,
    closer: Closer,
    copier: Copier,
    is_prepared: bool,
    pub is_closed: bool,
    /// The headers of the loops versioned so far.
    versioned: Vec<Block>,
}

pub struct Plan {
    counter: Counter,
    /// Pairs that must not overlap: one with a fixed address, and one that may sweep.
    checks: SmallVec<[[Span; 2]; 8]>,
    /// The loop around this one, if checks may move out of it.
    around: Option<Loop>,
    /// The sites of the fixed ones.
    pub sites: SmallVec<[Site; 8]>,
}

/// How far from its pointer a span may reach. With the margins in `may_wrap`, no sum wraps even in 32 bits.
const MOST_SPAN: i64 = 1 << 28;

/// The bytes from `low` to `high` past a pointer, which is `offset` past `base`.
#[derive(Clone, Copy)]
struct Span {
    pointer: Value,
    base: Value,
    offset: i64,
    low: i64,
    high: i64,
    /// Whether some iterations may skip the access. Its address need not be valid in those, so its sweep may wrap.
    is_guarded: bool,
}

impl Span {
    /// Widened to hold another of the same base.
    fn with(self, other: Self) -> Self {
        let shift = other.offset.wrapping_sub(self.offset);
        Self {
            low: self.low.min(shift.saturating_add(other.low)),
            high: self.high.max(shift.saturating_add(other.high)),
            is_guarded: self.is_guarded || other.is_guarded,
            ..self
        }
    }
}

impl Versioner {
    pub fn reset(&mut self, f: &Func) {
        (self.is_prepared, self.is_closed) = (false, false);
        self.versioned.clear();
        self.copier.reset(f);
    }

    pub fn has_changed(&self, nest: &LoopNest, the_loop: &Loop) -> bool {
        self.versioned.iter().any(|&header| nest.contains(the_loop, header))
    }

    pub(super) fn plan(&mut self, f: &mut Func, scope: &Scope, loops: &Column<Loop>) -> Option<Plan> {
        let the_loop = &scope.the_loop;
        if !the_loop.is_innermost() || f.settings().level != Level::O3 || !f.settings().is_on(&ENABLED) {
            return None;
        }
        let outcome = self.find_checks(f, scope)?.and_then(|plan| {
            if !std::mem::replace(&mut self.is_prepared, true) {
                self.divergence.compute(f, scope.cfg);
            }
            let mut ends = scope.nest.blocks_of(the_loop).iter().map(|&block| f.terminator(block));
            if ends.any(|end| self.divergence.is_divergent(end)) {
                return Err("its branches are divergent");
            }
            self.is_closed =
                self.is_closed || !scope.cfg.irreducible && self.closer.close(f, scope.cfg, scope.nest, loops);
            let has_outer = the_loop.parent != LoopId::NONE && f.settings().is_on(&HOIST_CHECKS);
            let around = has_outer.then(|| loops[the_loop.parent]).filter(super::is_simple);
            if self.is_closed { Ok(Plan { around, ..plan }) } else { Err("the function's loops are irregular") }
        });
        let at = f.terminator(the_loop.latch);
        outcome.map_err(|reason| f.remark("licm", at, |_| format!("a loop is not versioned: {reason}"))).ok()
    }

    /// `None` where nothing is held back by a possible overlap.
    fn find_checks(&self, f: &Func, scope: &Scope) -> Option<Result<Plan, &'static str>> {
        let (settings, the_loop) = (f.settings(), &scope.the_loop);
        let accesses = || scope.accesses.iter().filter(|(value, _)| !scope.is_invariant(f, *value));
        let is_plain = |value: Value| matches!(f[value].op, Op::Load | Op::Store) && f[value].is_plain_access();
        if scope.accesses.len() > 64 || !accesses().all(|(value, _)| is_plain(*value)) {
            return None;
        }
        let is_fixed = |(value, _): &&(Value, Site)| {
            scope.is_invariant(f, f[*value].args[0]) && scope.always_runs(f.block_of(*value))
        };
        let span = |access: Value, site: &Site| Span {
            pointer: f[access].args[0],
            base: site.base,
            offset: site.offset,
            low: 0,
            high: site.size.into(),
            is_guarded: !scope.always_runs(f.block_of(access)),
        };
        let is_stored = |pointer| accesses().any(|(it, _)| f[*it].op == Op::Store && f[*it].args[0] == pointer);
        let mut checks = SmallVec::<[[Span; 2]; 8]>::new();
        let mut freed = SmallVec::<[Value; 16]>::new();
        let mut merges = settings.number(&MERGE_THRESHOLD);
        for (fixed, site) in accesses().filter(is_fixed) {
            let is_written = is_stored(f[*fixed].args[0]);
            for (other, other_site) in accesses().filter(|(it, _)| is_written || f[*it].op == Op::Store) {
                if other_site.base == site.base || !scope.may_meet(f, site, other_site) {
                    continue;
                }
                if other_site.space != site.space
                    || (Affine { nest: scope.nest, the_loop }).cost(f, f[*other].args[0]).is_none()
                {
                    return Some(Err("an address does not move by a fixed stride"));
                }
                let pair = [span(*fixed, site), span(*other, other_site)];
                match checks.iter_mut().find(|check| merges > 0 && check.map(|it| it.base) == pair.map(|it| it.base)) {
                    Some(check) => {
                        *check = [check[0].with(pair[0]), check[1].with(pair[1])];
                        merges -= 1;
                    }
                    None => checks.push(pair),
                }
                if freed.last() != Some(fixed) {
                    freed.push(*fixed);
                }
            }
        }
        if checks.is_empty() {
            return None;
        }
        let annotated = freed.iter().filter(|_| settings.is_on(&ANNOTATE_NOALIAS));
        let sites = annotated.map(|&value| scope.objects.site_of(f, value)).collect();
        let invariant = freed.len();
        let instructions = || scope.nest.blocks_of(the_loop).iter().flat_map(|&block| f.values_of(block));
        for value in instructions().filter(|&value| f[value].op != Op::Phi && f[value].effects().is_pure()) {
            if freed.len() < 64
                && f.operands(value).iter().all(|operand| scope.is_invariant(f, *operand) || freed.contains(operand))
            {
                freed.push(value);
            }
        }
        let saving = freed.iter().map(|&value| cost(&f[value])).sum::<usize>() * settings.number(&ASSUMED_TRIPS);
        let counter =
            Counter::find(f, scope.nest, the_loop).filter(|_| super::exit_edges(f, scope.nest, the_loop).count() == 1);
        Some(match counter {
            _ if f.state.blocks[the_loop.header].hints.no_versioning => Err("the source forbids it"),
            _ if instructions().any(|value| f[value].effects().contains(Effects::CONVERGENT)) => {
                Err("it holds a convergent operation")
            }
            _ if the_loop.depth as usize > settings.number(&MAX_DEPTH) => Err("it is deeper than licm.max-depth"),
            _ if self.versioned.len() >= settings.number(&MAX_VERSIONS) => {
                Err("the function has reached licm.max-versions")
            }
            _ if checks.iter().flatten().any(|span| span.low < -MOST_SPAN || span.high > MOST_SPAN) => {
                Err("its accesses lie too far apart")
            }
            _ if checks.len() > settings.number(&MAX_CHECKS) => Err("it needs more than licm.max-checks"),
            _ if invariant * 100 < accesses().count() * settings.number(&INVARIANT_THRESHOLD) => {
                Err("too few of its accesses are invariant")
            }
            _ if saving <= checks.len() * settings.number(&CHECK_COST) * settings.number(&BENEFIT) => {
                Err("the checks would cost too much")
            }
            Some(counter) => Ok(Plan { counter, checks, around: None, sites }),
            None => Err("no single counter with a constant step ends it"),
        })
    }

    /// Puts the checks and a slow copy beside the loop. Returns the loop's new preheader.
    pub fn version(&mut self, f: &mut Func, nest: &mut LoopNest, the_loop: &Loop, plan: &Plan) -> Block {
        let Loop { header, preheader, latch, .. } = *the_loop;
        let loc = f.loc(f.terminator(preheader));
        f.state.blocks[header].hints.no_versioning = true;
        f.remove(f.terminator(preheader));
        let mut b = f.at_end(preheader, loc);
        let repeats = plan.counter.repeats(&mut b);
        let mut overlaps = b.constant(Type::I1, 0);
        for check in &plan.checks {
            let [fixed, swept] = check.map(|span| extent(&mut b, Affine { nest, the_loop }, span, repeats));
            let starts_before = b.icmp(Cond::Slt, fixed.low, swept.high);
            let ends_after = b.icmp(Cond::Slt, swept.low, fixed.high);
            let both = b.binary(Op::And, starts_before, ends_after);
            overlaps = b.binary(Op::Or, overlaps, both);
            if let Some(wraps) = swept.wraps {
                overlaps = b.binary(Op::Or, overlaps, wraps);
            }
        }
        if let Some(outer) = &plan.around {
            let mut walk = f.walk(preheader);
            while let Some(value) = walk.next(f) {
                let is_invariant = f.operands(value).iter().all(|&operand| !nest.contains(outer, f.block_of(operand)));
                if is_invariant && f[value].effects().is_speculatable() && !f[value].is_list() {
                    f.move_before(value, f.terminator(outer.preheader));
                }
            }
        }
        self.copier.start(f, nest, the_loop);
        let (slow, _) = self.copier.new_loop(f, nest, preheader, 1, None);
        self.copier.finish(f);
        f.state.blocks[slow].hints.unroll = Unroll::Disable;

        let [entry, exit] = [preheader, plan.counter.exit].map(|beside| add_block_beside(f, nest, beside));
        f.append(preheader, Inst::cond_br(overlaps, slow, entry), loc);
        for (from, middle, to) in [(preheader, entry, header), (latch, exit, plan.counter.exit)] {
            f.append(middle, Inst::br(to), loc);
            f.redirect(from, to, middle);
            f.rename_predecessor(to, from, middle);
        }
        self.versioned.push(header);
        f.count("licm.versioned", 1);
        entry
    }
}

/// The bytes that a span touches in all iterations. The addresses are signed integers, since the sweep of a guarded
/// access may start below address 0 of shared or local memory.
struct Extent {
    low: Value,
    /// One past the last byte.
    high: Value,
    /// True at run time where the other two cannot be trusted.
    wraps: Option<Value>,
}

fn extent(b: &mut Builder, affine: Affine, span: Span, repeats: Value) -> Extent {
    let (start, stride) = affine.start_and_stride(b, span.pointer);
    let first = b.bits_of(start);
    let mut extent = Extent { low: first, high: first, wraps: None };
    if stride.is_some() {
        let steps = b.resize(Op::ZExt, repeats, b.f.ty(stride));
        let distance = b.binary(Op::Mul, steps, stride);
        let last = b.binary(Op::Add, first, distance);
        extent.low = b.binary(Op::SMin, first, last);
        extent.high = b.binary(Op::SMax, first, last);
        extent.wraps = span.is_guarded.then(|| may_wrap(b, first, stride, repeats));
    }
    extent.low = b.binary_with(Op::Add, extent.low, span.low as u64);
    extent.high = b.binary_with(Op::Add, extent.high, span.high as u64);
    extent
}

/// Whether `first`, or `repeats` times `stride`, is further from 0 than an eighth of the address space.
fn may_wrap(b: &mut Builder, first: Value, stride: Value, repeats: Value) -> Value {
    let margin = 1 << (b.f.ty(first).bits() - 3);
    let start = b.unary(Op::Abs, first);
    let starts_far = b.icmp_with(Cond::Ugt, start, margin);

    let step = b.unary(Op::Abs, stride);
    let step = b.resize(Op::ZExt, step, Type::I64);
    let repeats = b.resize(Op::ZExt, repeats, Type::I64);
    let low_word = b.binary(Op::Mul, step, repeats);
    let high_word = b.binary(Op::MulHiU, step, repeats);
    let is_long = b.icmp_with(Cond::Ugt, low_word, margin);
    let overflows = b.icmp_with(Cond::Ne, high_word, 0);

    let goes_far = b.binary(Op::Or, is_long, overflows);
    b.binary(Op::Or, starts_far, goes_far)
}
