//! Moves loads from global memory up to join earlier ones, so that a warp waits once for all of them.
//!
//! ```text
//! a = load p; work(a); b = load q; work(b)      =>      a = load p; b = load q; work(a); work(b)
//! ```
//!
//! A load may also pass a short branch whose sides join again ahead of it, since it then runs exactly when it did. Each
//! word that is under way holds a register, so a cluster has a limit.

use heddle_components::prelude::*;
use heddle_components::system;
use smallvec::SmallVec;

use crate::analysis::speculation::may_not_continue;

pub static WORDS: PassOption =
    PassOption::number("cluster-loads.words", 32, 0, 256, "The most registers that a cluster of loads may fill");
pub static WORDS_PAST_BRANCHES: PassOption =
    PassOption::number("cluster-loads.words-past-branches", 16, 0, 256, "The same, once a load has to pass a branch");

pub static PASS: Pass = Pass {
    name: "cluster-loads",
    summary: "Move loads from global memory up to join earlier ones",
    options: &[&WORDS, &WORDS_PAST_BRANCHES],
    needs: &[Analysis::Cfg],
    keeps: Analysis::OF_THE_FLOW_GRAPH,
    wanted: |state, _| state.ops.has(Op::Load),
    install: system!(cluster_loads),
    ..Pass::BASE
};

/// The most instructions of an address that move with its load.
const MOST_MOVED: usize = 8;
/// The most blocks between a branch and its join that a load passes.
const MOST_BLOCKS: usize = 12;

#[derive(Clone, Copy, Default)]
struct Cluster {
    /// The first instruction after it; none where no cluster is open.
    end: Value,
    /// The position of its first load, and of all that has joined it. What stands after it has a higher one.
    position: u32,
    words: usize,
    /// Whether anything since may have written global memory.
    is_behind_write: bool,
}

/// What the walk has learnt of a block.
#[derive(Clone, Copy, Default)]
struct Summary {
    has_load: bool,
    has_write: bool,
    has_obstacle: bool,
    /// The cluster that is open at its end.
    cluster: Cluster,
    /// The position of its terminator.
    last_position: u32,
}

#[derive(Default)]
struct Clusterer {
    /// Rises along the walk; 0 for a floating value.
    positions: Table<Value, u32>,
    current: u32,
    summaries: Table<Block, Summary>,
}

fn cluster_loads(mut function: Function, cfg: Single<&Cfg>, mut clusterer: Local<Clusterer>) {
    let f = &mut function.open();
    clusterer.positions.reset(f.value_count(), 0);
    clusterer.current = 0;
    clusterer.summaries.reset(f.block_count(), Summary::default());
    for &block in &cfg.order {
        let cluster = clusterer.inherited(f, &cfg, block).unwrap_or_default();
        clusterer.summaries[block] = clusterer.visit_block(f, block, cluster);
    }
}

/// Whether no load may pass `inst`, which is no plain store. Even memory that the kernel only reads may be written by the
/// grid before it, until a wait for that.
fn is_obstacle(inst: &Inst) -> bool {
    let effects = inst.effects();
    effects.contains(Effects::WRITES) || effects.contains(Effects::READS | Effects::SIDE) || may_not_continue(inst)
}

/// The blocks between `join` and its dominator, if every way from that leads through them to `join`, with no cycle.
fn blocks_ahead_of<'c>(f: &Func, cfg: &'c Cfg, join: Block) -> Option<&'c [Block]> {
    let fork = cfg.dominator(join);
    if fork == Block::NONE || (cfg.position(join) - cfg.position(fork)) as usize > MOST_BLOCKS {
        return None;
    }
    let region = &cfg.order[cfg.position(fork) as usize..=cfg.position(join) as usize];
    let leads_towards_join = |&block: &Block| {
        let onwards = cfg.position(block) + 1..=cfg.position(join);
        let successors = f.successors(block);
        !successors.is_empty() && successors.iter().all(|&next| onwards.contains(&cfg.position(next)))
    };
    let is_header = |&block: &Block| cfg.predecessors(block).iter().any(|&from| cfg.is_retreating(from, block));
    let last = region.len() - 1;
    (region[..last].iter().all(leads_towards_join) && !region[1..].iter().any(is_header)).then_some(&region[1..last])
}

impl Clusterer {
    /// The cluster ahead of the branch that `block` joins. Where only the sides have loads, it is an empty one.
    fn inherited(&self, f: &Func, cfg: &Cfg, block: Block) -> Option<Cluster> {
        let sides = blocks_ahead_of(f, cfg, block)?.iter().map(|&side| &self.summaries[side]);
        if sides.clone().any(|side| side.has_obstacle) {
            return None;
        }
        let fork = cfg.dominator(block);
        let Summary { mut cluster, last_position, .. } = self.summaries[fork];
        if cluster.end.is_none() && sides.clone().any(|side| side.has_load) {
            cluster = Cluster { end: f.terminator(fork), position: last_position - 1, ..Cluster::default() };
        }
        cluster.is_behind_write |= sides.clone().any(|side| side.has_write);
        Some(cluster)
    }

    fn visit_block(&mut self, f: &mut Func, block: Block, mut cluster: Cluster) -> Summary {
        let mut summary = Summary::default();
        let mut walk = f.walk(block);
        while let Some(value) = walk.next(f) {
            let inst = f[value];
            self.current += 1;
            self.positions[value] = self.current;
            if inst.op == Op::Load && inst.is_plain_access() && f.ty(inst.args[0]).space() == Space::GLOBAL {
                summary.has_load = true;
                let words = inst.ty.bytes().div_ceil(4) as usize;
                let limit = if f.block_of(cluster.end) == block { &WORDS } else { &WORDS_PAST_BRANCHES };
                let may_move = cluster.end.is_some() && (!cluster.is_behind_write || inst.has(Flags::INVARIANT));
                if may_move && cluster.words + words <= f.settings().number(limit) && self.join(f, &mut cluster, value)
                {
                    cluster.words += words;
                } else {
                    cluster = Cluster { end: f.next(value), position: self.current, words, is_behind_write: false };
                }
            } else if inst.op == Op::Store && inst.is_plain_access() {
                let may_be_global = !matches!(f.ty(inst.args[0]).space(), Space::SHARED | Space::LOCAL);
                cluster.is_behind_write |= may_be_global;
                summary.has_write |= may_be_global;
            } else if is_obstacle(&inst) {
                cluster.end = Value::NONE;
                summary.has_obstacle = true;
            }
        }
        Summary { cluster, last_position: self.current, ..summary }
    }

    /// Moves `load` to the end of the cluster, with what its address needs, unless that is too much.
    fn join(&mut self, f: &mut Func, cluster: &mut Cluster, load: Value) -> bool {
        let mut moved = SmallVec::<[Value; MOST_MOVED]>::new();
        if !self.collect(f, cluster, f[load].args[0], &mut moved, MOST_MOVED) {
            return false;
        }
        for value in moved.into_iter().chain([load]) {
            self.positions[value] = cluster.position;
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
    fn collect(
        &self,
        f: &Func,
        cluster: &Cluster,
        value: Value,
        moved: &mut SmallVec<[Value; MOST_MOVED]>,
        depth: usize,
    ) -> bool {
        let inst = &f[value];
        // An address that was just loaded would make the cluster wait.
        if inst.op == Op::Part || inst.op == Op::Load && self.positions[value] >= cluster.position {
            return false;
        }
        if self.positions[value] <= cluster.position || moved.contains(&value) {
            return true;
        }
        let can_move = depth > 0
            && inst.op != Op::Phi
            && inst.effects().is_speculatable()
            && f.operands(value).iter().all(|&operand| self.collect(f, cluster, operand, moved, depth - 1))
            && moved.len() < MOST_MOVED;
        moved.push(value);
        can_move
    }
}
