//! Natural loops, each an entity, and how they nest.

use heddle_components::prelude::*;
use heddle_components::system;

pub static PASS: Pass = Pass {
    name: "loops",
    summary: "Find the natural loops",
    needs: &[Analysis::Cfg],
    keeps: Analysis::ALL,
    install: system!(find_loops),
    ..Pass::BASE
};

fn find_loops(
    mut function: Function,
    mut loops: Write<Loop>,
    mut entity: Single<(&Cfg, &mut LoopNest)>,
    mut builder: Local<Builder>,
) {
    let (cfg, nest) = &mut *entity;
    builder.refresh(&function.open(), cfg, &mut loops.open(), nest);
}

/// The loop that `header` heads, if any, as if it were one block and stood alone.
pub fn loop_at(f: &Func, cfg: &Cfg, header: Block) -> Option<Loop> {
    let predecessors = || cfg.predecessors(header).iter().copied();
    let is_inside = |from: &Block| cfg.dominates(header, *from);
    predecessors().find(is_inside)?;
    let entry = only(predecessors().filter(|from| !is_inside(from)));
    let is_preheader = entry != Block::NONE && f.successors(entry).len() == 1;
    Some(Loop {
        header,
        parent: LoopId::NONE,
        depth: 1,
        preheader: if is_preheader { entry } else { Block::NONE },
        latch: only(predecessors().filter(is_inside)),
        height: 0,
        first_block: 0,
        block_count: 1,
    })
}

/// The one block of `blocks`, or `Block::NONE` where there are more or none.
fn only(mut blocks: impl Iterator<Item = Block>) -> Block {
    match (blocks.next(), blocks.next()) {
        (Some(block), None) => block,
        _ => Block::NONE,
    }
}

#[derive(Default)]
pub struct Builder {
    stack: Vec<Block>,
    /// A union-find forest: for each loop, one around it on the way to the outermost found so far.
    around: Table<LoopId, LoopId>,
    /// For each loop, the position in `LoopNest::blocks` for its next block.
    next_position: Table<LoopId, u32>,
}

impl Builder {
    /// Brings the loops up to date with `cfg`.
    pub fn refresh(&mut self, f: &Func, cfg: &Cfg, loops: &mut Column<Loop>, nest: &mut LoopNest) {
        if nest.epoch == cfg.epoch {
            return;
        }
        nest.epoch = cfg.epoch;
        loops.clear();
        nest.innermost.reset(f.block_count(), LoopId::NONE);
        for &header in &cfg.order {
            if let Some(found) = loop_at(f, cfg, header) {
                nest.innermost[header] = loops.push(found);
            }
        }
        self.around.reset(loops.len(), LoopId::NONE);
        for id in loops.ids().rev() {
            self.gather_blocks(id, cfg, loops, nest);
        }
        self.lay_out(f, cfg, loops, nest);
    }

    /// Walks back from the latches, stepping over the inner loops, which are done already.
    fn gather_blocks(&mut self, id: LoopId, cfg: &Cfg, loops: &mut Column<Loop>, nest: &mut LoopNest) {
        let header = loops[id].header;
        self.stack.extend(cfg.predecessors(header).iter().filter(|&&from| cfg.dominates(header, from)));
        while let Some(block) = self.stack.pop() {
            if nest.innermost[block] == LoopId::NONE {
                nest.innermost[block] = id;
                loops[id].block_count += 1;
                self.stack.extend(cfg.predecessors(block));
                continue;
            }
            let mut inner = nest.innermost[block];
            while inner != id && self.around[inner] != LoopId::NONE {
                inner = std::mem::replace(&mut self.around[inner], id);
            }
            if inner != id {
                self.around[inner] = id;
                loops[inner].parent = id;
                loops[id].height = loops[id].height.max(loops[inner].height + 1);
                loops[id].block_count += loops[inner].block_count;
                self.stack.extend(cfg.predecessors(loops[inner].header));
            }
        }
    }

    /// Orders the blocks so that each loop's stand together.
    fn lay_out(&mut self, f: &Func, cfg: &Cfg, loops: &mut Column<Loop>, nest: &mut LoopNest) {
        nest.blocks.clone_from(&cfg.order);
        nest.position.reset(f.block_count(), u32::MAX);
        self.next_position.reset(loops.len(), 0);
        let mut next_outside = 0;
        let mut reserve = |next_position: &mut Table<LoopId, u32>, within: LoopId, count: u32| {
            let next = if within == LoopId::NONE { &mut next_outside } else { &mut next_position[within] };
            std::mem::replace(next, *next + count)
        };
        for &block in &cfg.order {
            let id = nest.innermost[block];
            if id != LoopId::NONE && loops[id].header == block {
                let Loop { parent, block_count, .. } = loops[id];
                loops[id].first_block = reserve(&mut self.next_position, parent, block_count);
                loops[id].depth = if parent == LoopId::NONE { 1 } else { loops[parent].depth + 1 };
                self.next_position[id] = loops[id].first_block;
            }
            let position = reserve(&mut self.next_position, id, 1);
            nest.position[block] = position;
            nest.blocks[position as usize] = block;
        }
    }
}
