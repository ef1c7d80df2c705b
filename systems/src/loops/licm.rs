//! Loop-invariant code motion, inner loops first: hoists what does not change, and keeps a location that the loop
//! loads and stores in a register. `version` frees what only a possible overlap holds back.
//!
//! A load or a division moves only if it would have run, or cannot fault. A load that might not have run loses its
//! claims. Promotion adds no store to a path that had none, unless no other thread can see it. Cheap work stays in the
//! loop once the values hoisted past it would cost the kernel occupancy.

use heddle_components::prelude::*;
use heddle_components::system;
use smallvec::SmallVec;

use super::version::{self, Versioner};
use crate::analysis::alias::{self, Alias, Objects, Site};
use crate::analysis::cfg;
use crate::analysis::speculation::{may_not_continue, safe_alignment};
use crate::scalar::ssa::Ssa;

pub static PROMOTION: Knob = Knob::switch("licm.promotion", true, "Keep a location that a loop updates in a register");
pub static MAX_WRITES: Knob =
    Knob::number("licm.max-writes", 600, 0, 1 << 16, "The most writes to check a load against");
pub static REGISTER_SHARE: Knob = Knob::number(
    "licm.register-share",
    50,
    0,
    100,
    "The percentage of a thread's registers at the stated occupancy that cheap hoisted values may hold",
);

pub static PASS: Pass = Pass {
    name: "licm",
    summary: "Hoist invariant work out of loops, promote locations, and version loops behind overlap checks",
    needs: &["cfg", "loops", "alias"],
    knobs: &[
        &PROMOTION,
        &MAX_WRITES,
        &REGISTER_SHARE,
        &version::ENABLED,
        &version::INVARIANT_THRESHOLD,
        &version::MAX_DEPTH,
        &version::MAX_CHECKS,
        &version::MAX_VERSIONS,
        &version::ASSUMED_TRIPS,
        &version::CHECK_COST,
        &version::BENEFIT,
        &version::MERGE_THRESHOLD,
        &version::HOIST_CHECKS,
        &version::ANNOTATE_NOALIAS,
    ],
    wanted: super::has_loops,
    install: system!(move_invariants),
    ..Pass::BASE
};

/// The cost of running an instruction once.
pub(super) fn cost(inst: &Inst) -> usize {
    match inst.op {
        Op::Add | Op::Sub | Op::And | Op::Or | Op::Xor | Op::Shl | Op::LShr | Op::AShr | Op::PtrAdd | Op::Store => 1,
        Op::Mul | Op::FMul => 3,
        Op::UDiv | Op::SDiv | Op::URem | Op::SRem | Op::FDiv | Op::FRem | Op::Sqrt => 20,
        Op::Load => 4,
        Op::Call => 100,
        _ => 2,
    }
}

/// The cost of keeping one more value live across a loop.
const LIVE_COST: usize = 2;

/// One loop, with what its instructions do to memory.
pub(super) struct Scope<'s> {
    pub cfg: &'s Cfg,
    pub nest: &'s LoopNest,
    pub objects: &'s Objects,
    pub the_loop: Loop,
    /// Each instruction that touches memory, with its site.
    pub accesses: &'s [(Value, Site)],
    /// The nearest block that dominates the latch and every way out. What dominates it runs in the first iteration.
    gate: Block,
    /// The sites that run-time checks have shown to overlap nothing with another base.
    checked: &'s [Site],
}

impl Scope<'_> {
    #[inline]
    pub fn is_invariant(&self, f: &Func, value: Value) -> bool {
        !self.nest.contains(&self.the_loop, f.block_of(value))
    }

    pub fn always_runs(&self, block: Block) -> bool {
        self.gate != Block::NONE && self.cfg.dominates(block, self.gate)
    }

    /// Whether another access of the loop, in any iteration, can meet `site`, whose base is invariant.
    pub fn may_meet(&self, f: &Func, site: &Site, other: &Site) -> bool {
        (other.base == site.base || !self.checked.contains(site)) && self.objects.alias(f, site, other) != Alias::No
    }

    fn is_never_written(&self, f: &Func, load: Value) -> bool {
        let site = self.objects.site_of(f, load);
        let mut writes = self.accesses.iter().filter(|(value, _)| f[*value].effects().contains(Effects::WRITES));
        f[load].has(Flags::INVARIANT)
            || alias::is_constant(site.space)
            || self.accesses.len() <= f.settings().number(&MAX_WRITES)
                && !writes.any(|(_, other)| self.may_meet(f, &site, other))
    }
}

/// A location that a loop will keep in a register.
struct Promotion {
    /// Its load in the preheader.
    first_load: Value,
    /// Its loads and stores in the loop.
    accesses: Vec<Value>,
    /// Its stores in the exits, which wait for their value.
    exit_stores: SmallVec<[Value; 2]>,
    /// The stack object that is now accessed where the source might not have, so perhaps outside its lifetime.
    speculated_object: Option<Value>,
}

#[derive(Default)]
struct Mover {
    accesses: Vec<(Value, Site)>,
    versioner: Versioner,
    promotions: Vec<Promotion>,
    /// The loops around one with a promotion. They get none, since its accesses are not final yet.
    holds_promotion: Table<LoopId, bool>,
    ssa: Ssa,
    builder: cfg::Builder,
}

fn move_invariants(
    mut function: Function,
    mut loops: Write<Loop>,
    mut entity: Single<(&mut Cfg, &mut LoopNest)>,
    objects: Res<Objects>,
    mut mover: Local<Mover>,
) {
    let (f, loops, (cfg, nest), mover) = (&mut function.open(), loops.open(), &mut *entity, &mut *mover);
    mover.versioner.reset(f);
    mover.holds_promotion.reset(loops.len(), false);
    let (mut pending, mut again) = (loops.ids().rev().map(|id| loops[id]).filter(super::is_candidate), None);
    while let Some(mut the_loop) = again.take().or_else(|| pending.next()) {
        // The blocks of a loop around a versioned one are no longer all listed.
        if mover.versioner.has_changed(nest, &the_loop) {
            continue;
        }
        mover.accesses.clear();
        let mut gate = super::exit_edges(f, nest, &the_loop)
            .fold(the_loop.latch, |gate, (from, _)| cfg.common_dominator(gate, from));
        for value in nest.blocks_of(&the_loop).iter().flat_map(|&block| f.values_of(block)) {
            let effects = f[value].effects();
            if effects.intersects(Effects::READS | Effects::WRITES) {
                mover.accesses.push((value, objects.site_of(f, value)));
            }
            if may_not_continue(&f[value]) {
                gate = Block::NONE;
            }
        }
        let accesses = &mover.accesses;
        let scope = Scope { cfg, nest, objects: &objects, the_loop, accesses, gate, checked: &[] };
        hoist(f, &scope);
        let was_closed = mover.versioner.is_closed;
        let plan = mover.versioner.plan(f, &scope, &loops);
        // Closing the loops renames what comes out of earlier ones, so the sites and the plan are stale.
        if mover.versioner.is_closed != was_closed {
            again = Some(the_loop);
            continue;
        }
        if let Some(plan) = &plan {
            the_loop.preheader = mover.versioner.version(f, nest, &the_loop, plan);
        }
        let scope = Scope {
            cfg,
            nest,
            objects: &objects,
            the_loop,
            accesses,
            gate,
            checked: plan.as_ref().map_or(&[], |plan| &plan.sites),
        };
        if plan.is_some() {
            hoist(f, &scope);
        }
        let earlier = mover.promotions.len();
        if f.settings().is_on(&PROMOTION) && !mover.holds_promotion[nest.innermost[the_loop.header]] {
            plan_promotions(f, &scope, &mut mover.promotions);
        }
        let mut outer = the_loop.parent;
        while mover.promotions.len() > earlier && outer != LoopId::NONE && !mover.holds_promotion[outer] {
            mover.holds_promotion[outer] = true;
            outer = loops[outer].parent;
        }
    }
    if !mover.promotions.is_empty() {
        mover.builder.refresh(f, cfg);
        extend_lifetimes(f, cfg, &objects, &mover.promotions);
        for promotion in mover.promotions.drain(..) {
            promote(f, &promotion, &mut mover.ssa);
        }
        mover.ssa.finish(f, cfg);
    }
}

/// The registers that a thread can have: an SM has 65,536, given to warps in units of 256.
fn registers_per_thread(bounds: &LaunchBounds) -> usize {
    let block = bounds
        .required_threads
        .or(bounds.max_threads)
        .map_or(256, |extents| extents.iter().map(|&n| n as usize).fold(1, usize::saturating_mul));
    let warps = block.div_ceil(32).saturating_mul(bounds.min_blocks.unwrap_or(2) as usize).max(1);
    (65_536 / warps / 256 * 8).min(bounds.max_registers.unwrap_or(255) as usize)
}

fn hoist(f: &mut Func, scope: &Scope) {
    let (the_loop, nest) = (&scope.the_loop, scope.nest);
    let target = f.terminator(the_loop.preheader);
    let mut room = registers_per_thread(&f.state.info.bounds) * f.settings().number(&REGISTER_SHARE) / 100;
    let mut hoisted = 0;
    for &block in
        nest.blocks_of(the_loop).iter().filter(|&&block| nest.innermost[block] == nest.innermost[the_loop.header])
    {
        let mut walk = f.walk(block);
        while let Some(value) = walk.next(f) {
            let (inst, effects) = (&f[value], f[value].effects());
            if inst.op == Op::Phi
                || inst.op == Op::Pack
                || !f.operands(value).iter().all(|&operand| scope.is_invariant(f, operand))
            {
                continue;
            }
            let mut speculated = None;
            let can_move = match inst.op {
                Op::Load if !inst.is_plain_access() => false,
                Op::Load if scope.always_runs(block) => scope.is_never_written(f, value),
                Op::Load => {
                    speculated =
                        safe_alignment(f, inst.args[0], inst.ty.bytes(), inst.aux).map(|align| inst.speculated(align));
                    speculated.is_some() && scope.is_never_written(f, value)
                }
                _ => {
                    effects.is_speculatable() && (cost(inst) < 20 || scope.always_runs(block))
                        || effects.is_pure() && (scope.always_runs(block) || has_safe_divisor(f, inst))
                }
            };
            // A constant offset ends up inside its access, and takes no register.
            let is_free = inst.op == Op::PtrAdd && f[inst.args[1]].op == Op::Const || inst.op == Op::Part;
            let continues_chain = f.operands(value).contains(&f.previous(target));
            if !can_move || room == 0 && !is_free && !continues_chain && cost(inst) <= LIVE_COST {
                continue;
            }
            if !is_free && !continues_chain {
                room = room.saturating_sub(1);
            }
            if let Some(load) = speculated {
                f.set(value, load);
            }
            f.move_before(value, target);
            hoisted += 1;
        }
    }
    f.state.is_numbered &= hoisted == 0;
    f.count("licm.hoisted", hoisted);
}

fn has_safe_divisor(f: &Func, inst: &Inst) -> bool {
    if !inst.op.is_int_arithmetic() {
        return false;
    }
    // An `or` with a constant is not 0, though it may be -1.
    let divisor = &f[inst.args[1]];
    let is_unsigned_or = matches!(inst.op, Op::UDiv | Op::URem) && divisor.op == Op::Or;
    let least = if is_unsigned_or { divisor.args[1] } else { inst.args[1] };
    f.signed_constant(least).is_some_and(|least| least > 0)
}

/// Loads each promotable location in the preheader, and stores it in the exits. The accesses in between become
/// reads and writes of a variable once all loops are done.
fn plan_promotions(f: &mut Func, scope: &Scope, promotions: &mut Vec<Promotion>) {
    if scope.accesses.len() > f.settings().number(&MAX_WRITES) {
        return;
    }
    let (the_loop, earlier) = (&scope.the_loop, promotions.len());
    for (store, site) in scope.accesses {
        let inst = f[*store];
        let [pointer, stored, _] = inst.args;
        let is_done = promotions[earlier..].iter().any(|promotion| f[promotion.first_load].args[0] == pointer);
        if inst.op != Op::Store || !inst.is_plain_access() || is_done || !scope.is_invariant(f, pointer) {
            continue;
        }
        let always_runs = scope.always_runs(f.block_of(*store));
        let align = if always_runs {
            Some(inst.aux)
        } else if scope.objects.is_private(f, site.object) {
            safe_alignment(f, pointer, site.size, inst.aux)
        } else {
            None
        };
        let Some(align) = align else { continue };
        let ty = f.ty(stored);
        let is_twin = |other: &Inst| {
            matches!(other.op, Op::Load | Op::Store)
                && other.is_plain_access()
                && other.args[0] == pointer
                && ty == if other.op == Op::Load { other.ty } else { f.ty(other.args[1]) }
        };
        let touches = |(value, other): &&(Value, Site)| {
            scope.may_meet(f, site, other)
                || matches!(f[*value].op, Op::Memcpy | Op::Memmove) && scope.objects.may_read(f, *value, other, site)
        };
        let accesses: Vec<Value> = scope.accesses.iter().filter(touches).map(|(value, _)| *value).collect();
        let mut exits: SmallVec<[(Block, Block); 4]> = super::exit_edges(f, scope.nest, the_loop).collect();
        let is_own = |exit: Block| scope.cfg.predecessors(exit).iter().all(|&from| scope.nest.contains(the_loop, from));
        if !ty.is_simple()
            || !accesses.iter().all(|&value| is_twin(&f[value]))
            || scope.checked.is_empty() && !exits.iter().all(|&(_, exit)| is_own(exit))
        {
            continue;
        }
        let first_load = f.insert_before(f.terminator(the_loop.preheader), Inst::load(ty, pointer, align));
        exits.sort_unstable_by_key(|&(_, exit)| exit);
        exits.dedup_by_key(|&mut (_, exit)| exit);
        let exit_store = Inst::store(pointer, f.add_undef(ty), align);
        let exit_stores =
            exits.iter().map(|&(_, exit)| f.insert_before(f.first_after_phis(exit), exit_store)).collect();
        let speculated_object = (!always_runs).then_some(site.object);
        promotions.push(Promotion { first_load, accesses, exit_stores, speculated_object });
        f.count("licm.promoted", 1);
    }
}

/// Removes the lifetime markers of the objects that are now accessed where they may not be alive. `stack-slots` would
/// otherwise give their memory to another object there.
fn extend_lifetimes(f: &mut Func, cfg: &Cfg, objects: &Objects, promotions: &[Promotion]) {
    let mut extended: SmallVec<[Value; 8]> = promotions.iter().filter_map(|it| it.speculated_object).collect();
    if extended.is_empty() {
        return;
    }
    extended.sort_unstable();
    for &block in &cfg.order {
        let mut walk = f.walk(block);
        while let Some(value) = walk.next(f) {
            let is_marker = matches!(f[value].op, Op::LifetimeStart | Op::LifetimeEnd);
            if is_marker && extended.binary_search(&objects.object(f, f[value].args[0])).is_ok() {
                f.remove(value);
            }
        }
    }
}

/// Turns the accesses into reads and writes of a variable.
fn promote(f: &mut Func, promotion: &Promotion, ssa: &mut Ssa) {
    let variable = ssa.variable(f.ty(promotion.first_load));
    ssa.write(variable, f.block_of(promotion.first_load), promotion.first_load);
    for &access in &promotion.accesses {
        let block = f.block_of(access);
        if f[access].op == Op::Store {
            ssa.write(variable, block, f[access].args[1]);
            f.remove(access);
        } else {
            let current = ssa.read(f, variable, block);
            f.replace(access, current);
        }
    }
    for &store in &promotion.exit_stores {
        f.inst_mut(store).args[1] = ssa.read(f, variable, f.block_of(store));
    }
}
