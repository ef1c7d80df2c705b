//! Moves loads from global memory up to join earlier ones in their block, so that a warp waits once for all of them.
//!
//! ```text
//! a = load p; work(a); b = load q; work(b)      =>      a = load p; b = load q; work(a); work(b)
//! ```
//!
//! ptxas does the same where registers are plenty, and keeps to the order that it is given where they are not. Each word
//! that is under way holds a register, so a cluster has a limit.

use heddle_components::prelude::*;
use heddle_components::system;
use smallvec::SmallVec;

use crate::analysis::speculation::may_not_continue;

pub static WORDS: PassOption =
    PassOption::number("cluster-loads.words", 32, 0, 256, "The most registers that a cluster of loads may fill");

pub static PASS: Pass = Pass {
    name: "cluster-loads",
    summary: "Move loads from global memory up to join earlier ones",
    options: &[&WORDS],
    needs: &[Analysis::Cfg],
    keeps: Analysis::OF_THE_FLOW_GRAPH,
    wanted: |state, _| state.ops.has(Op::Load),
    install: system!(cluster_loads),
    ..Pass::BASE
};

/// The most instructions of an address that move with its load.
const MOST_MOVED: usize = 8;

#[derive(Default)]
struct Cluster {
    /// The first instruction after it; none where no cluster is open.
    end: Value,
    words: usize,
    /// Whether anything since may have written global memory.
    is_behind_write: bool,
}

/// For each instruction that stands after a cluster, that cluster's number.
#[derive(Default)]
struct Followers {
    cluster_before: Table<Value, u32>,
    current: u32,
}

fn cluster_loads(mut function: Function, cfg: Single<&Cfg>, mut followers: Local<Followers>) {
    let f = &mut function.open();
    let most_words = f.settings().number(&WORDS);
    followers.cluster_before.reset(f.value_count(), 0);
    followers.current = 0;
    for &block in &cfg.order {
        let mut cluster = Cluster::default();
        let mut walk = f.walk(block);
        while let Some(value) = walk.next(f) {
            let inst = f[value];
            followers.cluster_before[value] = followers.current;
            if inst.op == Op::Load && inst.is_plain_access() && f.ty(inst.args[0]).space() == Space::GLOBAL {
                let words = inst.ty.bytes().div_ceil(4) as usize;
                let may_move = !cluster.is_behind_write || inst.has(Flags::INVARIANT);
                if cluster.end.is_some()
                    && may_move
                    && cluster.words + words <= most_words
                    && followers.join(f, &mut cluster, value)
                {
                    cluster.words += words;
                } else {
                    followers.current += 1;
                    cluster = Cluster { end: f.next(value), words, is_behind_write: false };
                }
            } else if inst.op == Op::Store && inst.is_plain_access() {
                cluster.is_behind_write |= !matches!(f.ty(inst.args[0]).space(), Space::SHARED | Space::LOCAL);
            } else if is_obstacle(&inst) {
                cluster.end = Value::NONE;
            }
        }
    }
}

/// Whether no load may pass `inst`, which is no plain store. Even memory that the kernel only reads may be written by the
/// grid before it, until a wait for that.
fn is_obstacle(inst: &Inst) -> bool {
    let effects = inst.effects();
    effects.contains(Effects::WRITES) || effects.contains(Effects::READS | Effects::SIDE) || may_not_continue(inst)
}

impl Followers {
    /// Moves `load` to the end of the cluster, with what its address needs, unless that is too much.
    fn join(&mut self, f: &mut Func, cluster: &mut Cluster, load: Value) -> bool {
        let mut moved = SmallVec::<[Value; MOST_MOVED]>::new();
        if !self.collect(f, f[load].args[0], &mut moved, MOST_MOVED) {
            return false;
        }
        for value in moved.into_iter().chain([load]) {
            self.cluster_before[value] = self.current - 1;
            if value == cluster.end {
                cluster.end = f.next(value);
            } else {
                f.move_before(value, cluster.end);
            }
        }
        f.inst_mut(load).leave_noalias_run();
        f.count("cluster-loads.loads", 1);
        true
    }

    /// Lists the instructions after the cluster that `value` needs, operands first. False if one cannot move.
    fn collect(&self, f: &Func, value: Value, moved: &mut SmallVec<[Value; MOST_MOVED]>, depth: usize) -> bool {
        let inst = &f[value];
        // An address that was just loaded would make the cluster wait.
        if inst.op == Op::Part || inst.op == Op::Load && self.cluster_before[value] + 1 >= self.current {
            return false;
        }
        if self.cluster_before[value] != self.current || moved.contains(&value) {
            return true;
        }
        let can_move = depth > 0
            && inst.effects().is_speculatable()
            && f.operands(value).iter().all(|&operand| self.collect(f, operand, moved, depth - 1))
            && moved.len() < MOST_MOVED;
        moved.push(value);
        can_move
    }
}
