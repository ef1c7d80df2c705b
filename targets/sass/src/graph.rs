//! Lists by key, and dominators of any graph.

use crate::code::{NONE, reset};

/// A list of numbers for each key.
#[derive(Default)]
pub struct Lists {
    starts: Vec<u32>,
    items: Vec<u32>,
}

impl Lists {
    /// Each list keeps the order of `pairs`.
    pub fn fill(&mut self, keys: usize, pairs: impl Iterator<Item = (u32, u32)> + Clone) {
        reset(&mut self.starts, keys + 2, 0);
        for (key, _) in pairs.clone() {
            self.starts[key as usize + 2] += 1;
        }
        let mut total = 0;
        for start in &mut self.starts {
            total += *start;
            *start = total;
        }
        reset(&mut self.items, total as usize, 0);
        for (key, item) in pairs {
            let next = &mut self.starts[key as usize + 1];
            self.items[*next as usize] = item;
            *next += 1;
        }
    }

    #[inline]
    pub fn of(&self, key: usize) -> &[u32] {
        &self.items[self.starts[key] as usize..self.starts[key + 1] as usize]
    }
}

/// The dominator tree, by the method of Cooper, Harvey and Kennedy.
#[derive(Default)]
pub struct Dominators {
    pub successors: Lists,
    pub predecessors: Lists,
    /// The nodes that the root reaches, in reverse postorder.
    pub order: Vec<u32>,
    /// `NONE` for a node that is not reached. The root is its own.
    pub parent: Vec<u32>,
    /// Each node's place in `order`.
    rank: Vec<u32>,
    /// A node's subtree has the numbers from its own on, and so many of them.
    numbers: Vec<u32>,
    sizes: Vec<u32>,
    path: Vec<(u32, u32)>,
}

impl Dominators {
    pub fn compute(&mut self, nodes: usize, root: usize, edges: &[(u32, u32)]) {
        self.successors.fill(nodes, edges.iter().copied());
        self.predecessors.fill(nodes, edges.iter().map(|&(from, to)| (to, from)));
        self.sort(nodes, root);
        reset(&mut self.parent, nodes, NONE);
        self.parent[root] = root as u32;
        while self.refine() {}
        self.number_subtrees();
    }

    fn sort(&mut self, nodes: usize, root: usize) {
        reset(&mut self.rank, nodes, NONE);
        self.order.clear();
        self.rank[root] = 0;
        self.path.push((root as u32, 0));
        while let Some((node, visited)) = self.path.pop() {
            let Some(&next) = self.successors.of(node as usize).get(visited as usize) else {
                self.order.push(node);
                continue;
            };
            self.path.push((node, visited + 1));
            if self.rank[next as usize] == NONE {
                self.rank[next as usize] = 0;
                self.path.push((next, 0));
            }
        }
        self.order.reverse();
        for (rank, &node) in self.order.iter().enumerate() {
            self.rank[node as usize] = rank as u32;
        }
    }

    /// Returns whether another round is needed.
    fn refine(&mut self) -> bool {
        let mut has_changed = false;
        let mut has_cycle = false;
        let mut known = std::mem::take(&mut self.path);
        for at in 1..self.order.len() {
            let node = self.order[at] as usize;
            for &from in self.predecessors.of(node) {
                let rank = self.rank[from as usize];
                has_cycle |= rank != NONE && rank >= at as u32;
                if self.parent[from as usize] != NONE {
                    known.push((rank, from));
                }
            }
            // Starting from the deepest, the answer climbs the tree once, however many predecessors there are.
            known.sort_unstable();
            let deepest_first = known.drain(..).rev().map(|(_, from)| from);
            let parent = deepest_first.reduce(|left, right| self.common(left, right)).unwrap_or(NONE);
            has_changed |= std::mem::replace(&mut self.parent[node], parent) != parent;
        }
        self.path = known;
        has_changed && has_cycle
    }

    fn number_subtrees(&mut self) {
        reset(&mut self.sizes, self.parent.len(), 1);
        reset(&mut self.numbers, self.parent.len(), 0);
        // First each node's offset among its siblings, which the size of its parent so far gives.
        for &node in self.order[1..].iter().rev() {
            let parent = self.parent[node as usize] as usize;
            self.numbers[node as usize] = self.sizes[parent];
            self.sizes[parent] += self.sizes[node as usize];
        }
        for &node in &self.order[1..] {
            self.numbers[node as usize] += self.numbers[self.parent[node as usize] as usize];
        }
    }

    /// The nearest node that dominates both. Both must be reached.
    pub fn common(&self, mut left: u32, mut right: u32) -> u32 {
        while left != right {
            if self.rank[left as usize] > self.rank[right as usize] {
                left = self.parent[left as usize];
            } else {
                right = self.parent[right as usize];
            }
        }
        left
    }

    #[inline]
    pub fn is_reached(&self, node: usize) -> bool {
        self.parent[node] != NONE
    }

    #[inline]
    pub fn dominates(&self, upper: usize, lower: usize) -> bool {
        self.numbers[lower].wrapping_sub(self.numbers[upper]) < self.sizes[upper]
    }

    /// A dominator has a lower one than what it dominates.
    #[inline]
    pub fn rank(&self, node: usize) -> u32 {
        self.rank[node]
    }
}
