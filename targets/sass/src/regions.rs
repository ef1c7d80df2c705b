//! Finds where the lanes that a branch splits can meet again.
//!
//! A region has a head that dominates all its blocks and is in none of its cycles, and a join that every path from the
//! head comes to. Lanes that exit are waited for by no one, so a path that only leads out of the kernel does not count.

use crate::code::*;
use crate::graph::Dominators;
use crate::isa::{Op, Traits};

/// How many blocks may be visited for each block of the function. A branch beyond that gets no region.
const VISITS_PER_BLOCK: usize = 128;

struct Found {
    head: u32,
    join: u32,
    /// In `RegionFinder::members`.
    members: std::ops::Range<usize>,
}

#[derive(Default)]
pub struct RegionFinder {
    pub dominators: Dominators,
    /// Of the graph without the paths that do not count. Its root is one more node, after the blocks.
    post_dominators: Dominators,
    edges: Vec<(u32, u32)>,
    /// Whether a block only ends the thread.
    leaves: Vec<bool>,
    subtrees: Vec<Subtree>,
    found: Vec<Found>,
    members: Vec<u32>,
    /// The join of the last region that was found to hold each block.
    last_join: Vec<u32>,
    visited: Vec<u32>,
    visit: u32,
    budget: usize,
    owners: Vec<u32>,
}

/// Of the blocks that one block dominates.
#[derive(Clone, Copy)]
struct Subtree {
    depth: u32,
    /// The least depth of a block whose subtree holds the target of each edge from here.
    reach: u32,
    insts: u32,
    /// Whether it has a collective, or returns.
    must_rejoin: bool,
}

impl RegionFinder {
    pub fn start(&mut self, code: &Code) {
        let count = code.blocks.len();
        self.edges.clear();
        for (block, from) in code.blocks.iter().zip(0..) {
            self.edges.extend(block.successors().map(|to| (from, to as u32)));
        }
        self.dominators.compute(count, 0, &self.edges);
        self.measure_subtrees(code);
        self.find_post_dominators(code);
        self.found.clear();
        self.members.clear();
        reset(&mut self.last_join, count, NONE);
        reset(&mut self.visited, count, 0);
        self.visit = 0;
        self.budget = VISITS_PER_BLOCK * count;
    }

    fn measure_subtrees(&mut self, code: &Code) {
        self.leaves.clear();
        self.subtrees.clear();
        for block in &code.blocks {
            let insts = &code.insts[block.span()];
            let ending = &code.insts[block.last()];
            let must_rejoin = ending.op == Op::Return || insts.iter().any(|inst| inst.op.is(Traits::COLLECTIVE));
            let is_end = ending.op == Op::Bpt
                || ending.flags.contains(InstFlags::DEAD_END)
                || (ending.op == Op::Exit && insts.len() == 1);
            self.leaves.push(is_end && !must_rejoin);
            self.subtrees.push(Subtree { depth: 0, reach: u32::MAX, insts: insts.len() as u32, must_rejoin });
        }
        let tree = &self.dominators;
        for &block in &tree.order[1..] {
            self.subtrees[block as usize].depth = self.subtrees[tree.parent[block as usize] as usize].depth + 1;
        }
        for &block in tree.order[1..].iter().rev() {
            let block = block as usize;
            let mut own = self.subtrees[block];
            for to in code.blocks[block].successors().filter(|&to| !self.leaves[to]) {
                own.reach = own.reach.min(self.subtrees[to].depth - u32::from(!tree.dominates(to, block)));
            }
            self.subtrees[block] = own;
            let parent = &mut self.subtrees[tree.parent[block] as usize];
            parent.reach = parent.reach.min(own.reach);
            parent.insts += own.insts;
            parent.must_rejoin |= own.must_rejoin;
        }
    }

    /// Whether the lanes that take an edge go on alone until they exit.
    fn is_side_exit(&self, code: &Code, from: usize, to: usize) -> bool {
        let own = self.subtrees[to];
        let is_closed = own.reach >= own.depth && !own.must_rejoin && self.dominators.predecessors.of(to).len() == 1;
        // What follows a loop should run once, however many times its lanes go round.
        is_closed && code.blocks[to].depth >= code.blocks[from].depth
    }

    fn find_post_dominators(&mut self, code: &Code) {
        let end = code.blocks.len() as u32;
        let mut edges = std::mem::take(&mut self.edges);
        edges.clear();
        for (from, block) in code.blocks.iter().enumerate() {
            let stays = || block.successors().filter(|&to| !self.leaves[to]);
            let side_exits = stays().filter(|&to| stays().count() == 2 && self.is_side_exit(code, from, to));
            let dropped = side_exits.min_by_key(|&to| self.subtrees[to].insts);
            let before = edges.len();
            edges.extend(stays().filter(|&to| Some(to) != dropped).map(|to| (to as u32, from as u32)));
            if edges.len() == before {
                edges.push((end, from as u32));
            }
        }
        self.post_dominators.compute(end as usize + 1, end as usize, &edges);

        // A loop that is only left by exiting ends at its last block.
        let before = edges.len();
        let mut reaches_end: Vec<bool> =
            (0..end as usize).map(|block| self.post_dominators.is_reached(block)).collect();
        let mut pending = Vec::new();
        for &last in self.dominators.order.iter().rev() {
            if !std::mem::replace(&mut reaches_end[last as usize], true) {
                edges.push((end, last));
                pending.push(last);
            }
            while let Some(block) = pending.pop() {
                let earlier = self.post_dominators.successors.of(block as usize);
                pending.extend(
                    earlier.iter().filter(|&&earlier| !std::mem::replace(&mut reaches_end[earlier as usize], true)),
                );
            }
        }
        if edges.len() != before {
            self.post_dominators.compute(end as usize + 1, end as usize, &edges);
        }
        self.edges = edges;
    }

    /// Whether one way of a branch only ends the thread, so that the other lanes stay together.
    pub fn only_sheds_lanes(&self, block: &Block) -> bool {
        block.successors().any(|to| self.leaves[to])
    }

    /// Finds a region around a divergent branch, and returns the blocks that it newly holds. Gives `None` where the
    /// lanes never meet again.
    pub fn enclose(&mut self, code: &Code, branch: u32) -> Option<&[u32]> {
        let end = code.blocks.len() as u32;
        let mut head = branch;
        let mut join = self.post_dominators.parent[branch as usize];
        if join == self.last_join[branch as usize] {
            return Some(&[]);
        }
        let start = self.members.len();
        while join != end && self.budget != 0 {
            let lifted = self.collect(code, head, join);
            if lifted == head {
                for &member in &self.members[start..] {
                    self.last_join[member as usize] = join;
                }
                self.found.push(Found { head, join, members: start..self.members.len() });
                return Some(&self.members[start..]);
            }
            self.members.truncate(start);
            head = lifted;
            join = self.post_dominators.common(join, self.post_dominators.parent[head as usize]);
        }
        None
    }

    /// Adds the blocks between a head and a join to `members`, and returns the block that could be their head.
    fn collect(&mut self, code: &Code, head: u32, join: u32) -> u32 {
        self.visit += 1;
        let mut lifted = head;
        let mut next = self.members.len();
        let mut block = head;
        loop {
            for to in code.blocks[block as usize].successors() {
                if to as u32 != join
                    && !self.leaves[to]
                    && std::mem::replace(&mut self.visited[to], self.visit) != self.visit
                {
                    self.members.push(to as u32);
                    let above = self.dominators.parent[to];
                    if !self.dominators.dominates(lifted as usize, above as usize) {
                        lifted = self.dominators.common(lifted, above);
                    }
                }
            }
            self.budget = self.budget.saturating_sub(1);
            let Some(&member) = self.members.get(next) else { return lifted };
            block = member;
            next += 1;
        }
    }

    /// Gives each region a barrier that none around it has, and marks the edges that end it.
    pub fn finish(&mut self, code: &mut Code) {
        let rank = |found: &Found| (self.dominators.rank(found.head as usize), std::cmp::Reverse(found.members.len()));
        self.found.sort_by_key(rank);
        reset(&mut self.owners, code.blocks.len(), NONE);
        for Found { head, join, members } in self.found.drain(..) {
            let outer = code.regions.get(self.owners[head as usize] as usize);
            let barrier = outer.map_or(code.barriers.start, |outer| outer.barrier + 1);
            // The region around it then brings the lanes together.
            if barrier == code.barriers.end || outer.is_some_and(|outer| outer.join == join) {
                continue;
            }
            let region = code.regions.len() as u32;
            code.regions.push(Region { head, join, barrier });
            for &member in self.members[members].iter().chain([&head]) {
                self.owners[member as usize] = region;
                let block = &mut code.blocks[member as usize];
                for (next, ends) in block.next.iter().zip(&mut block.joins) {
                    *ends = if *next == join { region } else { *ends };
                }
            }
        }
    }
}
