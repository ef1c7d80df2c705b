//! Loop-closed SSA: a value leaves its loop only through a phi in an exit block, so a pass that clones the loop has
//! only those phis to mend. The next `gvn` removes the ones that stay trivial.
//!
//! Many values that leave through many exits, or out of many loops at once, take a phi for each pair. Past a linear
//! budget the function is left as it is, and its loops are not cloned.

use heddle_components::prelude::*;
use smallvec::{SmallVec, smallvec};

use crate::scalar::ssa::{Ssa, Variable};

/// The work allowed for each value of the function, in phi entries and in exits looked at.
const WORK_PER_VALUE: usize = 16;

#[derive(Default)]
pub struct Lcssa {
    /// Whether the function has the form, once that was tried.
    is_formed: Option<bool>,
    /// In the order of `Cfg::order`.
    exits: Lists<LoopId, Block>,
    exit_pairs: Vec<(LoopId, Block)>,
    /// Each value's index in `live_outs`, plus one.
    live_out_of: Table<Value, u32>,
    live_outs: Vec<LiveOut>,
    ssa: Ssa,
    work_left: usize,
}

/// How a value leaves its innermost loop.
#[derive(Clone, Copy, Default)]
struct LiveOut {
    /// Its latest phi in an exit that dominates a use.
    phi: Value,
    /// For the uses that several exits lead to, the variable that joins a phi in each.
    variable: Option<Variable>,
}

impl Lcssa {
    /// Forgets the previous function.
    pub fn reset(&mut self) {
        self.is_formed = None;
    }

    pub fn is_formed(&self) -> bool {
        self.is_formed == Some(true)
    }

    /// Forms it on the first call. False where some loop is not simplified, or the budget runs out; the function is
    /// still valid then.
    pub fn form(&mut self, f: &mut Func, cfg: &Cfg, nest: &LoopNest, loops: &Column<Loop>) -> bool {
        if self.is_formed.is_none() {
            self.work_left = (f.value_count() + 1024) * WORK_PER_VALUE;
            self.is_formed = Some(self.find_exits(cfg, nest, loops) && self.rewrite_all_uses(f, cfg, nest, loops));
        }
        self.is_formed()
    }

    fn find_exits(&mut self, cfg: &Cfg, nest: &LoopNest, loops: &Column<Loop>) -> bool {
        self.exit_pairs.clear();
        for &block in &cfg.order[1..] {
            let is_exit_of = |id: LoopId| id != LoopId::NONE && !nest.contains(&loops[id], block);
            let mut sources = cfg.predecessors(block).iter().map(|&from| nest.innermost[from]);
            let mut id = sources.next().unwrap_or(LoopId::NONE);
            let is_shared_exit = sources.any(|other| other != id && (is_exit_of(id) || is_exit_of(other)));
            if is_shared_exit {
                return false;
            }
            while is_exit_of(id) {
                if self.exit_pairs.len() > self.work_left {
                    return false;
                }
                self.exit_pairs.push((id, block));
                id = loops[id].parent;
            }
        }
        self.exits.fill(loops.len(), &self.exit_pairs);
        loops.ids().all(|id| loops[id].is_simplified())
    }

    fn rewrite_all_uses(&mut self, f: &mut Func, cfg: &Cfg, nest: &LoopNest, loops: &Column<Loop>) -> bool {
        keep_multi_register_values_local(f);
        // Joining several exits makes phis that may themselves be used outside a loop further out.
        loop {
            self.live_out_of.reset(f.value_count(), 0);
            self.live_outs.clear();
            for &block in &cfg.order {
                let own_loop = nest.innermost[block];
                let mut walk = f.walk(block);
                while let Some(user) = walk.next(f) {
                    let mut may_leave_loop = f[user].op == Op::Phi;
                    f.for_each_operand(user, |operand| {
                        let home = nest.innermost.get(f.block_of(operand));
                        may_leave_loop |= home.is_some_and(|&home| home != own_loop && home != LoopId::NONE);
                    });
                    if may_leave_loop {
                        self.rewrite_uses(f, cfg, nest, loops, user);
                    }
                }
            }
            self.ssa.finish(f, cfg);
            let has_joined = f.state.has_replacements;
            f.resolve_replacements();
            if self.work_left == 0 || !has_joined {
                return self.work_left > 0;
            }
        }
    }

    fn rewrite_uses(&mut self, f: &mut Func, cfg: &Cfg, nest: &LoopNest, loops: &Column<Loop>, user: Value) {
        for index in 0..f.operands(user).len() {
            let at = f.block_of_use(user, index);
            // One level of the nest at a time.
            while self.work_left > 0 {
                let operand = f.operands(user)[index];
                let id = nest.innermost.get(f.block_of(operand)).copied().unwrap_or(LoopId::NONE);
                if id == LoopId::NONE || nest.contains(&loops[id], at) {
                    break;
                }
                f.operands_mut(user)[index] = self.value_outside(f, cfg, operand, id, at);
            }
        }
    }

    /// What stands for `value` in the block `at`, outside its loop `id`.
    fn value_outside(&mut self, f: &mut Func, cfg: &Cfg, value: Value, id: LoopId, at: Block) -> Value {
        self.live_out_of.grow(f.value_count(), 0);
        if self.live_out_of[value] == 0 {
            self.live_outs.push(LiveOut::default());
            self.live_out_of[value] = self.live_outs.len() as u32;
        }
        let live_out = &mut self.live_outs[self.live_out_of[value] as usize - 1];
        let mut spend = |work: usize| self.work_left = self.work_left.saturating_sub(work);
        spend(1);

        // No exit dominates another, so only the last one before `at` can dominate that.
        let exits = self.exits.of(id);
        let before = exits.partition_point(|&exit| cfg.position(exit) <= cfg.position(at));
        if let Some(&exit) = exits[..before].last()
            && cfg.dominates(exit, at)
        {
            if f.block_of(live_out.phi) != exit {
                live_out.phi = add_exit_phi(f, cfg, value, exit);
                spend(cfg.predecessors(exit).len());
            }
            return live_out.phi;
        }

        let variable = *live_out.variable.get_or_insert_with(|| {
            let variable = self.ssa.variable(f.ty(value));
            for &exit in exits {
                spend(cfg.predecessors(exit).len());
                if cfg.dominates(f.block_of(value), exit) {
                    self.ssa.write(variable, exit, add_exit_phi(f, cfg, value, exit));
                }
            }
            variable
        });
        self.ssa.read(f, variable, at)
    }
}

fn add_exit_phi(f: &mut Func, cfg: &Cfg, value: Value, exit: Block) -> Value {
    let predecessors = cfg.predecessors(exit);
    let values: SmallVec<[Value; 4]> = smallvec![value; predecessors.len()];
    f.add_phi(exit, f.ty(value), &values, predecessors)
}

/// No phi may carry a value that does not fit a register, so each `Part` moves to its source and each `Pack` to its users.
fn keep_multi_register_values_local(f: &mut Func) {
    if !f.state.ops.has_any(&[Op::Part, Op::Pack]) {
        return;
    }
    for user in f.all_values() {
        if f[user].op.takes_only_numbers() || f[user].op == Op::PtrAdd || f.block_of(user) == Block::NONE {
            continue;
        }
        for index in 0..f.operands(user).len() {
            let whole = f.operands(user)[index];
            if f.ty(whole).fits_register() || f[whole].op.is_floating() || f.block_of(whole) == f.block_of(user) {
                continue;
            }
            if f[whole].op == Op::Pack {
                let copy = f.duplicate(whole);
                f.operands_mut(user)[index] = f.insert_before(user, copy);
            } else {
                f.move_before(user, f.next(whole));
            }
        }
    }
}
