//! Gives each loop a preheader, a single latch, and exit blocks that nothing outside the loop leads to.

use heddle_components::prelude::*;
use heddle_components::system;
use smallvec::SmallVec;

use crate::analysis::{cfg, loops};

pub static PASS: Pass = Pass {
    name: "loop-simplify",
    summary: "Give each loop a preheader, one latch and exits of its own",
    needs: &["cfg", "loops"],
    wanted: super::has_loops,
    install: system!(simplify_loops),
    ..Pass::BASE
};

type Blocks = SmallVec<[Block; 8]>;

fn simplify_loops(
    mut function: Function,
    mut loops: Write<Loop>,
    mut entity: Single<(&mut Cfg, &mut LoopNest)>,
    mut builders: Local<(cfg::Builder, loops::Builder)>,
) {
    let (f, loops, (cfg, nest)) = (&mut function.open(), &mut loops.open(), &mut *entity);
    for the_loop in loops.ids().map(|id| loops[id]).filter(|the_loop| !super::is_simple(the_loop)) {
        let (inside, outside): (Blocks, Blocks) =
            cfg.predecessors(the_loop.header).iter().copied().partition(|&from| nest.contains(&the_loop, from));
        for (present, sources) in [(the_loop.preheader, outside), (the_loop.latch, inside)] {
            if present == Block::NONE {
                gather_edges(f, sources, the_loop.header);
            }
        }
    }
    builders.0.refresh(f, cfg);
    builders.1.refresh(f, cfg, loops, nest);

    for &block in cfg.order.iter().filter(|&&block| cfg.predecessors(block).len() > 1) {
        let left = |from: Block| {
            Some(nest.innermost[from]).filter(|&id| id != LoopId::NONE && !nest.contains(&loops[id], block))
        };
        let mut exits: SmallVec<[(LoopId, Block); 8]> =
            cfg.predecessors(block).iter().filter_map(|&from| Some((left(from)?, from))).collect();
        exits.sort_unstable();
        for group in exits.chunk_by(|one, other| one.0 == other.0) {
            if group.len() < cfg.predecessors(block).len() {
                gather_edges(f, group.iter().map(|&(_, from)| from).collect(), block);
            }
        }
    }
}

/// Sends the edges from `sources` to `target` through one new block.
fn gather_edges(f: &mut Func, mut sources: Blocks, target: Block) {
    if let [only] = sources[..] {
        f.split_edge(only, target);
        return;
    }
    sources.sort_unstable();
    let middle = f.add_block();
    f.append(middle, Inst::br(target), f.loc(f.terminator(sources[0])));
    sources.iter().for_each(|&from| f.redirect(from, target, middle));
    let mut walk = f.walk(target);
    while let Some(phi) = walk.next_phi(f) {
        let (mut values, mut from) = (SmallVec::<[Value; 8]>::new(), Blocks::new());
        f.retain_entries(phi, |value, block| {
            let moves = sources.binary_search(&block).is_ok();
            if moves {
                values.push(value);
                from.push(block);
            }
            !moves
        });
        let is_same = values.iter().all(|&value| value == values[0]);
        let value = if is_same { values[0] } else { f.add_phi(middle, f.ty(phi), &values, &from) };
        f.add_incoming(phi, value, middle);
    }
}
