//! Sinking: moves work into the branch that needs it, and out of a loop when only its last result is used.
//!
//! Nothing moves into a loop, or into a block that would have run anyway. A load moves only to the next block, and
//! past no write. Loads from global memory that stand in one block stay there, where they wait for it together.

use heddle_components::prelude::*;
use heddle_components::{costs, system};

pub static PASS: Pass = Pass {
    name: "sink",
    summary: "Move instructions down to the branch, or the loop exit, that uses them",
    needs: &[Analysis::Cfg, Analysis::Loops],
    keeps: Analysis::OF_THE_FLOW_GRAPH,
    wanted: |state, _| state.ops.has_any(&[Op::CondBr, Op::Switch]),
    install: system!(sink_instructions),
    ..Pass::BASE
};

/// How far up the dominator tree to look for a place.
const MOST_LEVELS: usize = 32;

/// For each value, a block that dominates the uses seen so far; `Block::NONE` before the first.
#[derive(Default)]
struct UseDominators(Table<Value, Block>);

impl UseDominators {
    #[inline]
    fn add_use(&mut self, f: &Func, cfg: &Cfg, value: Value, at: Block) {
        let home = f.block_of(value);
        let so_far = self.0[value];
        if home == Block::NONE || so_far == home {
            return;
        }
        self.0[value] = if so_far == Block::NONE {
            at
        } else {
            cfg.dominators(at).take(MOST_LEVELS).find(|&block| cfg.dominates(block, so_far)).unwrap_or(home)
        };
    }
}

/// Goes from the last instruction to the first, so that all of a value's users have moved before it does.
fn sink_instructions(
    mut function: Function,
    loops: Read<Loop>,
    entity: Single<(&Cfg, &LoopNest)>,
    mut needed_in: Local<UseDominators>,
) {
    let f = &mut function.open();
    let loops = loops.open();
    let (cfg, nest) = *entity;
    needed_in.0.reset(f.value_count(), Block::NONE);
    for phi in cfg.order.iter().flat_map(|&block| f.phis_of(block)) {
        for (value, from) in f.entries_of(phi) {
            needed_in.add_use(f, cfg, value, from);
        }
    }
    for &home in cfg.order.iter().rev() {
        let runs_less_often = |block: Block| {
            let is_no_deeper =
                nest.innermost[block] == LoopId::NONE || nest.contains(&loops[nest.innermost[block]], home);
            is_no_deeper && cfg.predecessors(block).len() == 1
        };
        let mut keeps_loads_together = None;
        let mut is_before_write = false;
        let mut value = f.terminator(home);
        while value.is_some() && f[value].op != Op::Phi {
            let previous = f.previous(value);
            let inst = f[value];
            let is_movable_load = inst.op == Op::Load
                && inst.is_plain_access()
                && !is_before_write
                && needed_in.0[value] != home
                && !(is_distant(f, &inst) && *keeps_loads_together.get_or_insert_with(|| has_distant_loads(f, home)));
            is_before_write |= inst.effects().contains(Effects::WRITES);
            let lowest = needed_in.0[value];
            if lowest != Block::NONE
                && lowest != home
                && (is_movable_load || inst.effects().is_pure() && inst.op != Op::Part)
            {
                let mut places = cfg.dominators(lowest).take(MOST_LEVELS).take_while(|&block| block != home);
                let suits =
                    |&block: &Block| runs_less_often(block) && (!is_movable_load || cfg.dominator(block) == home);
                if let Some(place) = places.find(suits) {
                    f.move_before(value, f.first_after_phis(place));
                    if is_movable_load {
                        f.inst_mut(value).leave_noalias_run();
                    }
                    f.count("sink.moved", 1);
                }
            }
            let at = f.block_of(value);
            f.for_each_operand(value, |operand| needed_in.add_use(f, cfg, operand, at));
            value = previous;
        }
    }
}

fn has_distant_loads(f: &Func, block: Block) -> bool {
    f.values_of(block).filter(|&value| is_distant(f, &f[value])).nth(1).is_some()
}

/// Whether `inst` is a load that takes hundreds of cycles.
#[inline]
fn is_distant(f: &Func, inst: &Inst) -> bool {
    inst.op == Op::Load && costs::is_distant(f.ty(inst.args[0]))
}
