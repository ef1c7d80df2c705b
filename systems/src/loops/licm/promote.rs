//! Scalar promotion: keeps a location that a loop loads and stores in a register.
//!
//! It is loaded in the preheader and stored in the exits. That adds no store to a path that had none, unless no other
//! thread can see it. The accesses in between become reads and writes of a variable once all loops are done.

use heddle_components::prelude::*;
use smallvec::SmallVec;

use super::context::{Access, LoopContext};
use crate::analysis::alias::Objects;
use crate::analysis::cfg;
use crate::analysis::speculation::safe_alignment;
use crate::loops::exit_edges;
use crate::scalar::ssa::Ssa;

pub static ENABLED: PassOption =
    PassOption::switch("licm.promotion", true, "Keep a location that a loop updates in a register");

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
pub struct Promoter {
    promotions: Vec<Promotion>,
    /// The loops around one with a promotion. They get none, since its accesses are not final yet.
    holds_promotion: Table<LoopId, bool>,
    ssa: Ssa,
    cfg_builder: cfg::Builder,
}

impl Promoter {
    pub fn reset(&mut self, loop_count: usize) {
        self.holds_promotion.reset(loop_count, false);
    }

    /// Adds the loads and stores around the loop `id`.
    pub fn plan(&mut self, f: &mut Func, context: &LoopContext, loops: &Column<Loop>, id: LoopId) {
        if !f.settings().is_on(&ENABLED) || self.holds_promotion[id] || context.has_too_many_accesses(f) {
            return;
        }
        let earlier = self.promotions.len();
        for access in context.accesses {
            let inst = &f[access.value];
            let pointer = inst.args[0];
            let is_done =
                || self.promotions[earlier..].iter().any(|promotion| f[promotion.first_load].args[0] == pointer);
            if inst.op == Op::Store
                && inst.is_plain_access()
                && context.is_invariant(f, pointer)
                && !is_done()
                && let Some(promotion) = plan_for_store(f, context, access)
            {
                self.promotions.push(promotion);
                f.count("licm.promoted", 1);
            }
        }
        let mut outer = loops[id].parent;
        while self.promotions.len() > earlier && outer != LoopId::NONE && !self.holds_promotion[outer] {
            self.holds_promotion[outer] = true;
            outer = loops[outer].parent;
        }
    }

    /// Rewrites the accesses inside all loops.
    pub fn finish(&mut self, f: &mut Func, cfg: &mut Cfg, objects: &Objects) {
        if self.promotions.is_empty() {
            return;
        }
        self.cfg_builder.refresh(f, cfg);
        extend_lifetimes(f, cfg, objects, &self.promotions);
        for promotion in self.promotions.drain(..) {
            rewrite(f, &promotion, &mut self.ssa);
        }
        self.ssa.finish(f, cfg);
    }
}

fn plan_for_store(f: &mut Func, context: &LoopContext, store: &Access) -> Option<Promotion> {
    let inst = f[store.value];
    let pointer = inst.args[0];
    let ty = f.accessed_type(&inst);
    let always_runs = context.always_runs(f.block_of(store.value));
    let align = if always_runs {
        inst.aux
    } else if context.objects.is_private(f, store.location.object) {
        safe_alignment(f, pointer, store.location.size, inst.aux)?
    } else {
        return None;
    };

    let touches = |other: &&Access| {
        let is_copy = matches!(f[other.value].op, Op::Memcpy | Op::Memmove);
        context.may_meet(f, &store.location, &other.location)
            || is_copy && context.objects.may_read(f, other.value, &other.location, &store.location)
    };
    let is_twin = |other: &Inst| {
        matches!(other.op, Op::Load | Op::Store)
            && other.is_plain_access()
            && other.args[0] == pointer
            && f.accessed_type(other) == ty
    };
    if !ty.fits_register() {
        return None;
    }
    let touching = context.accesses.iter().filter(touches).map(|access| access.value);
    let accesses = touching.map(|access| is_twin(&f[access]).then_some(access)).collect::<Option<_>>()?;

    let exits = dedicated_exits(f, context)?;
    let first_load = f.insert_before(f.terminator(context.the_loop.preheader), Inst::load(ty, pointer, align));
    let exit_store = Inst::store(pointer, f.add_undef(ty), align);
    let exit_stores = exits.iter().map(|&exit| f.insert_before(f.first_after_phis(exit), exit_store)).collect();
    Some(Promotion {
        first_load,
        accesses,
        exit_stores,
        speculated_object: (!always_runs).then_some(store.location.object),
    })
}

/// The loop's exits, unless something outside it leads to one.
fn dedicated_exits(f: &Func, context: &LoopContext) -> Option<SmallVec<[Block; 4]>> {
    let LoopContext { cfg, nest, the_loop, .. } = context;
    let mut exits: SmallVec<[Block; 4]> = exit_edges(f, nest, the_loop).map(|edge| edge.to).collect();
    exits.sort_unstable();
    exits.dedup();
    // A versioned loop has just got an exit of its own, which `cfg` does not know.
    let is_versioned = !context.checked.is_empty();
    let is_dedicated = |&exit: &Block| cfg.predecessors(exit).iter().all(|&from| nest.contains(the_loop, from));
    (is_versioned || exits.iter().all(is_dedicated)).then_some(exits)
}

/// Removes the lifetime markers of the objects that are now accessed where they may not be alive. `stack-slots` would
/// otherwise give their memory to another object there.
fn extend_lifetimes(f: &mut Func, cfg: &Cfg, objects: &Objects, promotions: &[Promotion]) {
    let mut extended: SmallVec<[Value; 8]> =
        promotions.iter().filter_map(|promotion| promotion.speculated_object).collect();
    if extended.is_empty() {
        return;
    }
    extended.sort_unstable();
    for &block in &cfg.order {
        let mut walk = f.walk(block);
        while let Some(value) = walk.next(f) {
            if f[value].op.is_lifetime_marker() && extended.binary_search(&objects.object(f, f[value].args[0])).is_ok()
            {
                f.remove(value);
            }
        }
    }
}

/// Turns the accesses into reads and writes of a variable.
fn rewrite(f: &mut Func, promotion: &Promotion, ssa: &mut Ssa) {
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
