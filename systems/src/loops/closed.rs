//! Loop-closed SSA: a value leaves its loop only through a phi in an exit block, so a pass that copies the loop
//! has only those phis to mend. The next `gvn` removes the ones that stay trivial.
//!
//! Many values that leave through many exits, or out of many loops at once, take a phi for each pair. Past a linear
//! budget the function is left as it is, and its loops are not copied.

use heddle_components::prelude::*;
use smallvec::{SmallVec, smallvec};

use crate::scalar::ssa::{Ssa, Variable};

/// The work allowed for each value of the function, in phi entries and in exits looked at.
const WORK_PER_VALUE: usize = 16;

#[derive(Default)]
pub struct Closer {
    /// In the order of `Cfg::order`.
    exits: Lists<LoopId, Block>,
    pairs: Vec<(LoopId, Block)>,
    /// Each value's index in `closures`, plus one.
    closure_of: Table<Value, u32>,
    closures: Vec<Closure>,
    ssa: Ssa,
    work_left: usize,
}

/// How a value leaves its innermost loop.
#[derive(Clone, Copy, Default)]
struct Closure {
    /// Its latest phi in an exit that dominates a use.
    phi: Value,
    /// For the uses that several exits lead to, the variable that joins a phi in each.
    variable: Option<Variable>,
}

impl Closer {
    /// False where some loop is not in simple form, or the budget runs out. The function is still valid then.
    pub fn close(&mut self, f: &mut Func, cfg: &Cfg, nest: &LoopNest, loops: &Column<Loop>) -> bool {
        self.work_left = (f.value_count() + 1024) * WORK_PER_VALUE;
        if !self.find_exits(cfg, nest, loops) {
            return false;
        }
        keep_compounds_local(f);
        // Joining several exits makes phis that may themselves be used outside a loop further out.
        loop {
            self.closure_of.reset(f.value_count(), 0);
            self.closures.clear();
            for &block in &cfg.order {
                let mut walk = f.walk(block);
                while let Some(user) = walk.next(f) {
                    // Most operands are from their user's own block, or float.
                    let is_near = |&it: &Value| (f.block_of(it) == block) | (f.block_of(it) == Block::NONE);
                    if f[user].op != Op::Phi && f.operands(user).iter().fold(true, |all, it| all & is_near(it)) {
                        continue;
                    }
                    for index in 0..f.operands(user).len() {
                        let at = if f[user].op == Op::Phi { f.blocks_of(user)[index] } else { block };
                        while let operand = f.operands(user)[index]
                            && let Some(&id) = nest.innermost.get(f.block_of(operand))
                            && id != LoopId::NONE
                            && !nest.contains(&loops[id], at)
                            && self.work_left > 0
                        {
                            f.operands_mut(user)[index] = self.outside(f, cfg, operand, id, at);
                        }
                    }
                }
            }
            self.ssa.finish(f, cfg);
            let has_joined = f.state.unsettled;
            f.settle();
            if self.work_left == 0 || !has_joined {
                return self.work_left > 0;
            }
        }
    }

    fn find_exits(&mut self, cfg: &Cfg, nest: &LoopNest, loops: &Column<Loop>) -> bool {
        self.pairs.clear();
        for &block in &cfg.order[1..] {
            let predecessors = cfg.predecessors(block);
            let leaves = |id: LoopId| id != LoopId::NONE && !nest.contains(&loops[id], block);
            let mut id = nest.innermost[predecessors[0]];
            if predecessors
                .iter()
                .any(|&from| nest.innermost[from] != id && (leaves(id) || leaves(nest.innermost[from])))
            {
                return false;
            }
            while leaves(id) {
                if self.pairs.len() > self.work_left {
                    return false;
                }
                self.pairs.push((id, block));
                id = loops[id].parent;
            }
        }
        self.exits.fill(loops.len(), &self.pairs);
        loops.ids().all(|id| super::is_simple(&loops[id]))
    }

    /// What stands for `value` in the block `at`, outside its loop `id`.
    fn outside(&mut self, f: &mut Func, cfg: &Cfg, value: Value, id: LoopId, at: Block) -> Value {
        self.closure_of.grow(f.value_count(), 0);
        if self.closure_of[value] == 0 {
            self.closures.push(Closure::default());
            self.closure_of[value] = self.closures.len() as u32;
        }
        let closure = &mut self.closures[self.closure_of[value] as usize - 1];
        let mut spend = |work: usize| self.work_left = self.work_left.saturating_sub(work);

        spend(1);

        // No exit dominates another, so only the last one before `at` can dominate that.
        let exits = self.exits.of(id);
        let before = exits.partition_point(|&exit| cfg.position(exit) <= cfg.position(at));
        if let Some(&exit) = exits[..before].last()
            && cfg.dominates(exit, at)
        {
            if f.block_of(closure.phi) != exit {
                closure.phi = pass_through(f, value, exit, cfg.predecessors(exit));
                spend(cfg.predecessors(exit).len());
            }
            return closure.phi;
        }

        let variable = *closure.variable.get_or_insert_with(|| {
            let variable = self.ssa.variable(f.ty(value));
            let home = f.block_of(value);
            for &exit in exits {
                spend(cfg.predecessors(exit).len());
                if cfg.dominates(home, exit) {
                    let phi = pass_through(f, value, exit, cfg.predecessors(exit));
                    self.ssa.write(variable, exit, phi);
                }
            }
            variable
        });
        self.ssa.read(f, variable, at)
    }
}

fn pass_through(f: &mut Func, value: Value, block: Block, from: &[Block]) -> Value {
    let values: SmallVec<[Value; 4]> = smallvec![value; from.len()];
    f.add_phi(block, f.ty(value), &values, from)
}

/// No phi may carry a value that is not simple, so each `Part` moves to its source and each `Pack` to its users.
fn keep_compounds_local(f: &mut Func) {
    if !f.state.ops.has_any(&[Op::Part, Op::Pack]) {
        return;
    }
    for user in f.all_values() {
        for index in 0..if f.block_of(user) == Block::NONE { 0 } else { f.operands(user).len() } {
            let whole = f.operands(user)[index];
            if f.ty(whole).is_simple() || f[whole].op.is_floating() || f.block_of(whole) == f.block_of(user) {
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
