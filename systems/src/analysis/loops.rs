//! Natural loops, each an entity, and how they nest.

use heddle_components::prelude::*;
use heddle_components::system;

pub static PASS: Pass =
    Pass { name: "loops", summary: "Find the natural loops", install: system!(find_loops), ..Pass::BASE };

fn find_loops(
    mut function: Function,
    mut loops: Write<Loop>,
    mut entity: Single<(&Cfg, &mut LoopNest)>,
    mut builder: Local<Builder>,
) {
    let (cfg, nest) = &mut *entity;
    builder.refresh(&function.open(), cfg, &mut loops.open(), nest);
}

#[derive(Default)]
pub struct Builder {
    stack: Vec<Block>,
    /// A loop around each loop, on the way to the outermost one found so far.
    around: Table<LoopId, LoopId>,
    next_free: Table<LoopId, u32>,
}

impl Builder {
    /// Brings the loops up to date with `cfg`.
    pub fn refresh(&mut self, f: &Func, cfg: &Cfg, loops: &mut Column<Loop>, nest: &mut LoopNest) {
        if std::mem::replace(&mut nest.epoch, cfg.epoch) == cfg.epoch {
            return;
        }
        loops.clear();
        nest.innermost.reset(f.block_count(), LoopId::NONE);
        for &header in &cfg.order {
            let inside = |from: &Block| cfg.dominates(header, *from);
            let predecessors = cfg.predecessors(header).iter().copied();
            if predecessors.clone().any(|from| inside(&from)) {
                let entry = only(predecessors.clone().filter(|from| !inside(from)));
                let preheader =
                    if entry != Block::NONE && f.successors(entry).len() == 1 { entry } else { Block::NONE };
                let latch = only(predecessors.filter(inside));
                let found = Loop { header, parent: LoopId::NONE, depth: 1, preheader, latch, height: 0, span: (0, 1) };
                nest.innermost[header] = loops.push(found);
            }
        }
        self.around.reset(loops.len(), LoopId::NONE);
        loops.ids().rev().for_each(|id| self.gather(id, cfg, loops, nest));
        self.lay_out(f, cfg, loops, nest);
    }

    /// Walks back from the latches, stepping over inner loops. Leaves the loop's size in the end of its span.
    fn gather(&mut self, id: LoopId, cfg: &Cfg, loops: &mut Column<Loop>, nest: &mut LoopNest) {
        let header = loops[id].header;
        self.stack.extend(cfg.predecessors(header).iter().filter(|&&from| cfg.dominates(header, from)));
        while let Some(block) = self.stack.pop() {
            if nest.innermost[block] == LoopId::NONE {
                nest.innermost[block] = id;
                loops[id].span.1 += 1;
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
                loops[id].span.1 += loops[inner].span.1;
                self.stack.extend(cfg.predecessors(loops[inner].header));
            }
        }
    }

    fn lay_out(&mut self, f: &Func, cfg: &Cfg, loops: &mut Column<Loop>, nest: &mut LoopNest) {
        nest.blocks.clone_from(&cfg.order);
        nest.position.reset(f.block_count(), u32::MAX);
        self.next_free.reset(loops.len(), 0);
        let mut outside = 0;
        let mut take = |next_free: &mut Table<LoopId, u32>, id: LoopId, rows: u32| {
            let next = if id == LoopId::NONE { &mut outside } else { &mut next_free[id] };
            std::mem::replace(next, *next + rows)
        };
        for &block in &cfg.order {
            let id = nest.innermost[block];
            if id != LoopId::NONE && loops[id].header == block {
                let Loop { parent, span: (_, size), .. } = loops[id];
                let start = take(&mut self.next_free, parent, size);
                self.next_free[id] = start;
                loops[id].span = (start, start + size);
                loops[id].depth = if parent == LoopId::NONE { 1 } else { loops[parent].depth + 1 };
            }
            let position = take(&mut self.next_free, id, 1);
            nest.position[block] = position;
            nest.blocks[position as usize] = block;
        }
    }
}

/// The one block of `blocks`, or `Block::NONE` where there are more or none.
fn only(mut blocks: impl Iterator<Item = Block>) -> Block {
    match (blocks.next(), blocks.next()) {
        (Some(block), None) => block,
        _ => Block::NONE,
    }
}
