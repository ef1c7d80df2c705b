//! Gives each loop a preheader, a single latch, and dedicated exits: ones that nothing outside the loop leads to.

use heddle_components::prelude::*;
use heddle_components::system;
use smallvec::SmallVec;

use crate::analysis::{cfg, loops};

pub static PASS: Pass = Pass {
    name: "loop-simplify",
    summary: "Give each loop a preheader, one latch and exits of its own",
    needs: &[Analysis::Cfg, Analysis::Loops],
    gives: &[Form::LoopsSimplified],
    wanted: super::has_loops,
    install: system!(simplify_loops),
    ..Pass::BASE
};

type Blocks = SmallVec<[Block; 8]>;

fn simplify_loops(
    mut function: Function,
    mut loops: Write<Loop>,
    mut entity: Single<(&mut Cfg, &mut LoopNest)>,
    mut cfg_builder: Local<cfg::Builder>,
    mut loop_builder: Local<loops::Builder>,
) {
    let f = &mut function.open();
    let loops = &mut loops.open();
    let (cfg, nest) = &mut *entity;
    for the_loop in loops.ids().map(|id| loops[id]).filter(|the_loop| !the_loop.is_simplified()) {
        let predecessors = cfg.predecessors(the_loop.header).iter().copied();
        let (inside, outside): (Blocks, Blocks) = predecessors.partition(|&from| nest.contains(&the_loop, from));
        if the_loop.preheader == Block::NONE {
            gather_edges(f, outside, the_loop.header);
        }
        if the_loop.latch == Block::NONE {
            gather_edges(f, inside, the_loop.header);
        }
    }
    cfg_builder.refresh(f, cfg);
    loop_builder.refresh(f, cfg, loops, nest);
    for &block in cfg.order.iter().filter(|&&block| cfg.predecessors(block).len() > 1) {
        dedicate_exits(f, cfg.predecessors(block), nest, loops, block);
    }
}

/// Gives each loop that leaves for `block` an exit of its own on the way, unless nothing else leads there.
fn dedicate_exits(f: &mut Func, predecessors: &[Block], nest: &LoopNest, loops: &Column<Loop>, block: Block) {
    let leaves_a_loop =
        |&from: &Block| nest.innermost[from] != LoopId::NONE && !nest.contains(&loops[nest.innermost[from]], block);
    let mut exiting: Blocks = predecessors.iter().copied().filter(leaves_a_loop).collect();
    exiting.sort_unstable_by_key(|&from| nest.innermost[from]);
    for of_one_loop in exiting.chunk_by(|&one, &other| nest.innermost[one] == nest.innermost[other]) {
        if of_one_loop.len() < predecessors.len() {
            gather_edges(f, of_one_loop.into(), block);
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
    for &from in &sources {
        f.redirect(from, target, middle);
    }
    let mut walk = f.walk(target);
    while let Some(phi) = walk.next_phi(f) {
        let is_gathered = |from: Block| sources.binary_search(&from).is_ok();
        let (values, blocks): (SmallVec<[Value; 8]>, Blocks) =
            f.entries_of(phi).filter(|&(_, from)| is_gathered(from)).unzip();
        f.retain_entries(phi, |_, from| !is_gathered(from));
        let are_all_same = values.iter().all(|&value| value == values[0]);
        let value = if are_all_same { values[0] } else { f.add_phi(middle, f.ty(phi), &values, &blocks) };
        f.add_incoming(phi, value, middle);
    }
}
