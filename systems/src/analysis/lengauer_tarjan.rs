//! Immediate dominators by Lengauer and Tarjan's algorithm, in its simple form: O(m log n) on any flow graph.
//!
//! Vertices are named by their numbers in a depth-first preorder.

use heddle_components::prelude::*;

const NONE: usize = usize::MAX;

/// Sets `DomNode::parent` of each reachable block, from `Cfg::predecessors`.
#[cold]
pub fn find_dominators(f: &Func, cfg: &mut Cfg) {
    let search = Search::run(f);
    let count = search.blocks.len();
    let mut forest = Forest {
        semidominator: (0..count).collect(),
        ancestor: vec![NONE; count],
        least: (0..count).collect(),
        path: Vec::new(),
    };
    // For each vertex, a linked list of those whose semidominator it is.
    let mut bucket = vec![NONE; count];
    let mut next_in_bucket = vec![NONE; count];
    let mut dominator = vec![0; count];

    for vertex in (1..count).rev() {
        for &predecessor in cfg.predecessors(search.blocks[vertex]) {
            let least = forest.evaluate(search.number[predecessor]);
            forest.semidominator[vertex] = forest.semidominator[vertex].min(forest.semidominator[least]);
        }
        next_in_bucket[vertex] = std::mem::replace(&mut bucket[forest.semidominator[vertex]], vertex);
        let parent = search.parent[vertex];
        forest.ancestor[vertex] = parent;
        let mut waiting = std::mem::replace(&mut bucket[parent], NONE);
        while waiting != NONE {
            let least = forest.evaluate(waiting);
            dominator[waiting] = if forest.semidominator[least] < parent { least } else { parent };
            waiting = next_in_bucket[waiting];
        }
    }
    for vertex in 1..count {
        if dominator[vertex] != forest.semidominator[vertex] {
            dominator[vertex] = dominator[dominator[vertex]];
        }
        cfg.nodes[search.blocks[vertex]].parent = search.blocks[dominator[vertex]];
    }
}

/// A depth-first spanning tree.
struct Search {
    blocks: Vec<Block>,
    number: Table<Block, usize>,
    parent: Vec<usize>,
}

impl Search {
    fn run(f: &Func) -> Self {
        let mut search = Self { blocks: Vec::new(), number: Table::default(), parent: Vec::new() };
        search.number.reset(f.block_count(), NONE);
        let mut stack = vec![(Block::ENTRY, NONE)];
        while let Some((block, parent)) = stack.pop() {
            if search.number[block] == NONE {
                let vertex = search.blocks.len();
                search.number[block] = vertex;
                search.blocks.push(block);
                search.parent.push(parent);
                stack.extend(f.successors(block).iter().map(|&next| (next, vertex)));
            }
        }
        search
    }
}

/// The vertices done so far, each linked to its parent, with path compression.
struct Forest {
    semidominator: Vec<usize>,
    ancestor: Vec<usize>,
    /// The vertex with the least semidominator on the way to `ancestor`.
    least: Vec<usize>,
    path: Vec<usize>,
}

impl Forest {
    /// The vertex with the least semidominator between `vertex` and the root of its tree, that root apart.
    fn evaluate(&mut self, vertex: usize) -> usize {
        let mut at = vertex;
        while self.ancestor[at] != NONE && self.ancestor[self.ancestor[at]] != NONE {
            self.path.push(at);
            at = self.ancestor[at];
        }
        while let Some(below) = self.path.pop() {
            let above = self.ancestor[below];
            if self.semidominator[self.least[above]] < self.semidominator[self.least[below]] {
                self.least[below] = self.least[above];
            }
            self.ancestor[below] = self.ancestor[above];
        }
        self.least[vertex]
    }
}
