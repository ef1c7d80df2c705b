//! Loop versioning: where only a possible overlap keeps a location in a loop, checks for it at run time and picks
//! one of two copies. The rest of `licm` then treats the original as free of overlap.
//!
//! A loop that needs more checks than the limit is not versioned at all, and neither is one with a convergent operation
//! or a divergent branch.

use heddle_components::costs;
use heddle_components::prelude::*;
use smallvec::SmallVec;

use super::context::{Access, LoopContext};
use super::overlap::{self, Check, Span};
use crate::analysis::alias::MemoryLocation;
use crate::analysis::divergence::Divergence;
use crate::loops::affine::Affine;
use crate::loops::cloner::{LoopCloner, add_block_beside};
use crate::loops::induction::Counter;
use crate::loops::is_convergent;
use crate::loops::lcssa::Lcssa;

pub static ENABLED: PassOption =
    PassOption::switch("licm.versioning", true, "Copy loops behind run-time overlap checks");
pub static INVARIANT_THRESHOLD: PassOption = PassOption::number(
    "licm.invariant-threshold",
    25,
    0,
    100,
    "The least percentage of a loop's accesses that must be invariant",
);
pub static MAX_DEPTH: PassOption = PassOption::number("licm.max-depth", 2, 0, 100, "The deepest loop to version");
pub static MAX_CHECKS: PassOption =
    PassOption::number("licm.max-checks", 8, 0, 100, "The most overlap checks for one loop");
pub static MAX_VERSIONS: PassOption =
    PassOption::number("licm.max-versions", 3, 0, 1000, "The most loops to version in one function");
pub static ASSUMED_TRIPS: PassOption =
    PassOption::number("licm.assumed-trips", 10, 1, 1 << 20, "The trip count by which benefit is judged");
pub static MERGE_THRESHOLD: PassOption = PassOption::number(
    "licm.check-merge-threshold",
    100,
    0,
    1 << 16,
    "The most checks to merge into others of the same bases",
);
pub static HOIST_CHECKS: PassOption =
    PassOption::switch("licm.hoist-checks", true, "Move checks out of the loop around a versioned one");
pub static ANNOTATE_NOALIAS: PassOption =
    PassOption::switch("licm.annotate-noalias", true, "Treat the checked accesses of the fast copy as free of overlap");
pub static CHECK_COST: PassOption = PassOption::number("licm.check-cost", 2, 0, 1000, "The cost of one check");
pub static BENEFIT: PassOption =
    PassOption::number("licm.benefit", 2, 0, 1000, "How many times the checks' cost the saving must be");

/// The most accesses in a loop to version, since each pair is looked at.
const MOST_ACCESSES: usize = 64;
/// The most instructions to count as saved.
const MOST_SAVED: usize = 64;

/// Why a loop is not versioned, for the remarks.
type Refusal = &'static str;

pub struct VersioningPlan {
    counter: Counter,
    checks: SmallVec<[Check; 8]>,
    /// The loop around this one, if checks may move out of it.
    outer: Option<Loop>,
    /// The fixed locations that the checks free.
    pub checked: SmallVec<[MemoryLocation; 8]>,
}

/// What a possible overlap holds back in a loop.
#[derive(Default)]
struct Conflicts {
    checks: SmallVec<[Check; 8]>,
    /// The accesses with a fixed address that the checks would free.
    freed: SmallVec<[Value; 16]>,
    /// How many accesses are still in the loop.
    access_count: usize,
}

#[derive(Default)]
pub struct Versioner {
    divergence: Divergence,

    lcssa: Lcssa,
    cloner: LoopCloner,
    /// The headers of the loops versioned so far.
    versioned: Vec<Block>,
}

impl Versioner {
    pub fn reset(&mut self, f: &Func) {
        self.divergence.reset();
        self.lcssa.reset();
        self.versioned.clear();
        self.cloner.reset(f);
    }

    pub fn has_lcssa(&self) -> bool {
        self.lcssa.is_formed()
    }

    pub fn has_changed(&self, nest: &LoopNest, the_loop: &Loop) -> bool {
        self.versioned.iter().any(|&header| nest.contains(the_loop, header))
    }

    /// Forms LCSSA if it is to version the loop.
    pub fn plan(&mut self, f: &mut Func, context: &LoopContext, loops: &Column<Loop>) -> Option<VersioningPlan> {
        if !context.the_loop.is_innermost() || f.settings().level != Level::O3 || !f.settings().is_on(&ENABLED) {
            return None;
        }
        match self.try_to_plan(f, context, loops) {
            Ok(plan) => plan,
            Err(refusal) => {
                let at = f.terminator(context.the_loop.latch);
                f.remark("licm", at, |_| format!("a loop is not versioned: {refusal}"));
                None
            }
        }
    }

    /// `None` where no overlap holds anything back.
    fn try_to_plan(
        &mut self,
        f: &mut Func,
        context: &LoopContext,
        loops: &Column<Loop>,
    ) -> Result<Option<VersioningPlan>, Refusal> {
        let LoopContext { cfg, nest, the_loop, .. } = context;
        let conflicts = find_conflicts(f, context)?;
        if conflicts.checks.is_empty() {
            return Ok(None);
        }
        self.check_worth(f, context, &conflicts)?;
        let counter = Counter::find(f, nest, the_loop).ok_or("no single counter with a constant step ends it")?;
        self.divergence.compute(f, cfg);
        if nest.blocks_of(the_loop).iter().any(|&block| self.divergence.is_divergent(f.terminator(block))) {
            return Err("its branches are divergent");
        }
        if cfg.irreducible || !self.lcssa.form(f, cfg, nest, loops) {
            return Err("the function's loops are irregular");
        }
        let hoists_checks = the_loop.parent != LoopId::NONE && f.settings().is_on(&HOIST_CHECKS);
        let outer = hoists_checks.then(|| loops[the_loop.parent]).filter(Loop::is_simplified);
        let mut checked = SmallVec::new();
        if f.settings().is_on(&ANNOTATE_NOALIAS) {
            checked.extend(conflicts.freed.iter().map(|&access| context.objects.location_of(f, access)));
        }
        Ok(Some(VersioningPlan { counter, checks: conflicts.checks, outer, checked }))
    }

    fn check_worth(&self, f: &Func, context: &LoopContext, conflicts: &Conflicts) -> Result<(), Refusal> {
        let the_loop = &context.the_loop;
        let option = |option| f.settings().number(option);
        let refuse_if = |condition: bool, refusal: Refusal| if condition { Err(refusal) } else { Ok(()) };
        refuse_if(f.state.blocks[the_loop.header].hints.no_versioning, "the source forbids it")?;
        refuse_if(is_convergent(f, context.nest, the_loop), "it holds a convergent operation")?;
        refuse_if(the_loop.depth as usize > option(&MAX_DEPTH), "it is deeper than licm.max-depth")?;
        refuse_if(self.versioned.len() >= option(&MAX_VERSIONS), "the function has reached licm.max-versions")?;
        refuse_if(conflicts.checks.iter().any(Check::reaches_too_far), "its accesses lie too far apart")?;
        refuse_if(conflicts.checks.len() > option(&MAX_CHECKS), "it needs more than licm.max-checks")?;
        let is_share_too_small = conflicts.freed.len() * 100 < conflicts.access_count * option(&INVARIANT_THRESHOLD);
        refuse_if(is_share_too_small, "too few of its accesses are invariant")?;
        let saving = saving_per_trip(f, context, &conflicts.freed) * option(&ASSUMED_TRIPS);
        refuse_if(
            saving <= conflicts.checks.len() * option(&CHECK_COST) * option(&BENEFIT),
            "the checks would cost too much",
        )
    }

    /// Puts the checks and a slow copy beside the loop. Returns the loop's new preheader.
    pub fn version(&mut self, f: &mut Func, nest: &mut LoopNest, the_loop: &Loop, plan: &VersioningPlan) -> Block {
        let Loop { header, preheader, latch, .. } = *the_loop;
        let loc = f.loc(f.terminator(preheader));
        f.state.blocks[header].hints.no_versioning = true;
        f.remove(f.terminator(preheader));
        let mut b = f.at_end(preheader, loc);
        let backedges = plan.counter.backedge_count(&mut b);
        let overlaps = overlap::may_overlap(&mut b, Affine { nest, the_loop }, &plan.checks, backedges);
        if let Some(outer) = &plan.outer {
            hoist_checks(f, nest, preheader, outer);
        }

        self.cloner.start(f, nest, the_loop);
        let slow = self.cloner.new_loop(f, nest, preheader, 1, None).header;
        self.cloner.finish(f);
        f.state.blocks[slow].hints.unroll = Unroll::Disable;

        let new_preheader = add_block_beside(f, nest, preheader);
        let new_exit = add_block_beside(f, nest, plan.counter.exit);
        f.append(preheader, Inst::cond_br(overlaps, slow, new_preheader), loc);
        f.put_on_edge(preheader, new_preheader, header, loc);
        f.put_on_edge(latch, new_exit, plan.counter.exit, loc);
        self.versioned.push(header);
        f.count("licm.versioned", 1);
        new_preheader
    }
}

fn find_conflicts(f: &Func, context: &LoopContext) -> Result<Conflicts, Refusal> {
    let mut conflicts = Conflicts::default();
    // Some were hoisted since they were listed.
    let accesses = || context.accesses.iter().filter(|access| !context.is_invariant(f, access.value));
    let is_plain =
        |access: &Access| matches!(f[access.value].op, Op::Load | Op::Store) && f[access.value].is_plain_access();
    if context.accesses.len() > MOST_ACCESSES || !accesses().all(is_plain) {
        return Ok(conflicts);
    }
    conflicts.access_count = accesses().count();
    let pointer_of = |access: &Access| f[access.value].args[0];
    let is_store = |access: &Access| f[access.value].op == Op::Store;
    let always_runs = |access: &Access| context.always_runs(f.block_of(access.value));
    let span_of = |access: &Access| {
        let MemoryLocation { base, offset, size, .. } = access.location;
        Span { pointer: pointer_of(access), base, offset, low: 0, high: size.into(), is_guarded: !always_runs(access) }
    };
    let affine = Affine { nest: context.nest, the_loop: &context.the_loop };
    let mut merges_left = f.settings().number(&MERGE_THRESHOLD);

    for fixed in accesses().filter(|access| context.is_invariant(f, pointer_of(access)) && always_runs(access)) {
        let is_written = accesses().any(|access| is_store(access) && pointer_of(access) == pointer_of(fixed));
        for other in accesses().filter(|access| is_written || is_store(access)) {
            if other.location.base == fixed.location.base || !context.may_meet(f, &fixed.location, &other.location) {
                continue;
            }
            if other.location.space != fixed.location.space || affine.cost(f, pointer_of(other)).is_none() {
                return Err("an address does not move by a fixed stride");
            }
            let check = Check { fixed: span_of(fixed), swept: span_of(other) };
            match conflicts.checks.iter_mut().find(|earlier| earlier.has_same_bases(&check)) {
                Some(earlier) if merges_left > 0 => {
                    earlier.include(&check);
                    merges_left -= 1;
                }
                _ => conflicts.checks.push(check),
            }
            if conflicts.freed.last() != Some(&fixed.value) {
                conflicts.freed.push(fixed.value);
            }
        }
    }
    Ok(conflicts)
}

/// The latency of the freed accesses, and of all that would become invariant with them.
fn saving_per_trip(f: &Func, context: &LoopContext, freed: &[Value]) -> usize {
    let mut saved = SmallVec::<[Value; 16]>::from_slice(freed);
    for value in f.values_in(context.nest.blocks_of(&context.the_loop)) {
        let is_invariant = |operand: &Value| context.is_invariant(f, *operand) || saved.contains(operand);
        let is_movable = f[value].op != Op::Phi && f[value].effects().is_pure();
        if is_movable && saved.len() < MOST_SAVED && f.operands(value).iter().all(is_invariant) {
            saved.push(value);
        }
    }
    saved.iter().map(|&value| costs::latency(&f[value])).sum()
}

/// Moves the parts of the checks in `block` that are invariant in the loop around it to that loop's preheader.
fn hoist_checks(f: &mut Func, nest: &LoopNest, block: Block, outer: &Loop) {
    let mut walk = f.walk(block);
    while let Some(value) = walk.next(f) {
        let is_invariant = f.operands(value).iter().all(|&operand| !nest.contains(outer, f.block_of(operand)));
        if is_invariant && f[value].effects().is_speculatable() && !f[value].is_list() {
            f.move_before(value, f.terminator(outer.preheader));
        }
    }
}
