//! Sinking: moves work into the branch that needs it, and out of a loop when only its last result is used.
//!
//! Nothing moves into a loop, or into a block that would have run anyway. A load moves only to the next block, and
//! past no write.

use heddle_components::prelude::*;
use heddle_components::system;

pub static PASS: Pass = Pass {
    name: "sink",
    summary: "Move instructions down to the branch, or the loop exit, that uses them",
    needs: &["cfg", "loops"],
    wanted: |state, _| state.ops.has_any(&[Op::CondBr, Op::Switch]),
    install: system!(sink_instructions),
    ..Pass::BASE
};

/// How far up the dominator tree to look for a place.
const REACH: usize = 32;

fn sink_instructions(
    mut function: Function,
    loops: Read<Loop>,
    entity: Single<(&Cfg, &LoopNest)>,
    mut needed_in: Local<Table<Value, Block>>,
) {
    let (f, loops, (cfg, nest)) = (&mut function.open(), loops.open(), *entity);
    let above = |block: Block| std::iter::successors(Some(block), |&block| Some(cfg.dominator(block))).take(REACH);
    // Keeps a block that dominates all the uses of a value.
    let note_use = |needed_in: &mut Table<Value, Block>, f: &Func, value: Value, at: Block| {
        let (home, so_far) = (f.block_of(value), needed_in[value]);
        if home != Block::NONE && so_far != home {
            let common = || above(at).find(|&block| cfg.dominates(block, so_far)).unwrap_or(home);
            needed_in[value] = if so_far == Block::NONE { at } else { common() };
        }
    };
    needed_in.reset(f.value_count(), Block::NONE);
    for phi in cfg.order.iter().flat_map(|&block| f.phis_of(block)) {
        f.operands(phi)
            .iter()
            .zip(f.blocks_of(phi))
            .for_each(|(&value, &from)| note_use(&mut needed_in, f, value, from));
    }

    let mut moved = 0;
    for &home in cfg.order.iter().rev() {
        let is_better = |&block: &Block| {
            let id = nest.innermost[block];
            let is_no_deeper = id == LoopId::NONE || nest.contains(&loops[id], home);
            is_no_deeper && cfg.predecessors(block).len() == 1
        };
        let (mut value, mut is_before_write) = (f.terminator(home), false);
        while value.is_some() && f[value].op != Op::Phi {
            let (previous, inst, mut at) = (f.previous(value), f[value], home);
            let is_load = inst.op == Op::Load && inst.is_plain_access() && !is_before_write;
            is_before_write |= inst.effects().contains(Effects::WRITES);
            if ![Block::NONE, home].contains(&needed_in[value])
                && (is_load || inst.effects().is_pure() && inst.op != Op::Part)
            {
                let mut places = above(needed_in[value]).take_while(|&block| block != home).filter(is_better);
                if let Some(place) = places.find(|&block| !is_load || cfg.dominator(block) == home) {
                    f.move_before(value, f.first_after_phis(place));
                    (at, moved) = (place, moved + 1);
                }
            }
            f.operands(value).iter().for_each(|&operand| note_use(&mut needed_in, f, operand, at));
            value = previous;
        }
    }
    f.count("sink.moved", moved);
}
