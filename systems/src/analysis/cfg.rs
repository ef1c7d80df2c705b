//! The flow graph and its dominator tree.
//!
//! Dominators come from one round of Cooper, Harvey and Kennedy's iteration, which is all that a reducible graph
//! needs. Where the graph is irreducible, or the round goes over a linear budget, Lengauer and Tarjan's algorithm takes
//! over. The pass also tidies up after those that edit branches: it empties unreachable blocks, and drops the phi
//! entries of edges that are gone.

use heddle_components::prelude::*;
use heddle_components::system;

use super::lengauer_tarjan;

pub static PASS: Pass = Pass {
    name: "cfg",
    summary: "Find predecessors and dominators, and drop unreachable blocks",
    requires: &[],
    install: system!(find_dominators),
    resolves_replacements: true,
    ..Pass::BASE
};

fn find_dominators(mut function: Function, mut cfg: Single<&mut Cfg>, mut builder: Local<Builder>) {
    builder.refresh(&mut function.open(), &mut cfg);
}

const UNSEEN: u32 = u32::MAX;
/// How many steps up the dominator tree the round may take for each edge.
const STEPS_PER_EDGE: usize = 8;

#[derive(Default)]
pub struct Builder {
    postorder: Vec<Block>,
    /// Each block's index in `postorder`.
    number: Table<Block, u32>,
    stack: Vec<(Block, u32)>,
    edges: Vec<(Block, Block)>,
    /// The edges that lead to a block still on the search's stack, as target and source.
    retreating: Vec<(Block, Block)>,
    marks: Table<Block, u32>,
}

impl Builder {
    /// Brings `cfg` up to date, and drops what cannot be reached.
    pub fn refresh(&mut self, f: &mut Func, cfg: &mut Cfg) {
        if cfg.epoch != f.state.cfg_epoch {
            self.compute(f, cfg);
            self.prune(f, cfg);
            f.state.has_cycles = !self.retreating.is_empty();
            cfg.epoch = f.state.cfg_epoch;
        }
    }

    /// Describes the function as it is. The result counts as stale, since nothing was dropped.
    pub fn compute(&mut self, f: &Func, cfg: &mut Cfg) {
        cfg.epoch = 0;
        self.search(f);
        self.find_predecessors(f, cfg);
        cfg.nodes.reset(f.block_count(), DomNode { parent: Block::NONE, position: UNSEEN, size: 0 });
        let is_done = self.intersect_predecessors(cfg);
        if !is_done {
            lengauer_tarjan::find_dominators(f, cfg);
        }
        self.number_tree(cfg);
        cfg.irreducible = self.retreating.iter().any(|&(target, source)| !cfg.dominates(target, source));
        if cfg.irreducible && is_done {
            lengauer_tarjan::find_dominators(f, cfg);
            self.number_tree(cfg);
        }
    }

    /// Takes successors last to first, so that a branch's first target comes first in the reverse postorder.
    fn search(&mut self, f: &Func) {
        const OPEN: u32 = UNSEEN - 1;
        self.postorder.clear();
        self.number.reset(f.block_count(), UNSEEN);
        self.number[Block::ENTRY] = OPEN;
        self.stack.push((Block::ENTRY, f.successors(Block::ENTRY).len() as u32));
        self.retreating.clear();
        while let Some((block, left)) = self.stack.last_mut() {
            let block = *block;
            if *left == 0 {
                self.number[block] = self.postorder.len() as u32;
                self.postorder.push(block);
                self.stack.pop();
                continue;
            }
            *left -= 1;
            let next = f.successors(block)[*left as usize];
            match self.number[next] {
                UNSEEN => {
                    self.number[next] = OPEN;
                    self.stack.push((next, f.successors(next).len() as u32));
                }
                OPEN => self.retreating.push((next, block)),
                _ => {}
            }
        }
    }

    fn find_predecessors(&mut self, f: &Func, cfg: &mut Cfg) {
        self.edges.clear();
        self.marks.reset(f.block_count(), UNSEEN);
        for &block in self.postorder.iter().rev() {
            for &next in f.successors(block) {
                if std::mem::replace(&mut self.marks[next], block.0) != block.0 {
                    self.edges.push((next, block));
                }
            }
        }
        cfg.predecessors.fill(f.block_count(), &self.edges);
    }

    /// The one round; false if it ran out of budget. Taking the latest predecessor first keeps a ladder linear.
    fn intersect_predecessors(&self, cfg: &mut Cfg) -> bool {
        let mut budget = self.edges.len() * STEPS_PER_EDGE;
        for &block in self.postorder.iter().rev().skip(1) {
            let mut found = Block::NONE;
            for &predecessor in cfg.predecessors.of(block).iter().rev() {
                if predecessor != Block::ENTRY && cfg.nodes[predecessor].parent == Block::NONE {
                    continue;
                }
                let mut other = predecessor;
                if found == Block::NONE {
                    found = other;
                }
                while found != other {
                    if budget == 0 {
                        return false;
                    }
                    budget -= 1;
                    let lower = if self.number[found] < self.number[other] { &mut found } else { &mut other };
                    *lower = cfg.nodes[*lower].parent;
                }
            }
            cfg.nodes[block].parent = found;
        }
        true
    }

    fn number_tree(&mut self, cfg: &mut Cfg) {
        self.postorder.iter().for_each(|&block| cfg.nodes[block].size = 1);
        for &block in &self.postorder[..self.postorder.len() - 1] {
            let DomNode { parent, size, .. } = cfg.nodes[block];
            cfg.nodes[parent].size += size;
        }
        cfg.order.clear();
        cfg.order.resize(self.postorder.len(), Block::ENTRY);
        let next_free = &mut self.marks;
        for &block in self.postorder.iter().rev() {
            let node = &mut cfg.nodes[block];
            node.position = 0;
            if node.parent != Block::NONE {
                node.position = next_free[node.parent];
                next_free[node.parent] += node.size;
            }
            next_free[block] = node.position + 1;
            cfg.order[node.position as usize] = block;
        }
    }

    fn prune(&mut self, f: &mut Func, cfg: &Cfg) {
        self.marks.reset(f.block_count(), UNSEEN);
        for block in f.all_blocks() {
            if !cfg.is_reachable(block) {
                if f.first(block).is_some() {
                    f.clear_block(block);
                }
                continue;
            }
            let predecessors = cfg.predecessors(block);
            let mut walk = f.walk(block);
            while let Some(phi) = walk.next_phi(f) {
                if f.operands(phi).len() != predecessors.len() {
                    predecessors.iter().for_each(|&from| self.marks[from] = block.0);
                    f.retain_entries(phi, |_, from| self.marks[from] == block.0);
                }
            }
        }
    }
}
