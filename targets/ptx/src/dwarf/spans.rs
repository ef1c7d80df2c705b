//! Which runs of a function's code each source scope covers.

use heddle_components::debug::DebugId;
use heddle_components::prelude::*;

/// A source scope, and the call through which its function was inlined.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Instance {
    pub scope: DebugId,
    pub call: Loc,
}

/// A scope gets an entry for each unbroken run of its code, up to this many.
const MOST_SPANS: u32 = 64;

/// A scope that has an entry, over one unbroken run of code.
pub struct ScopeSpan {
    pub instance: Instance,
    pub depth: usize,
    pub start_label: usize,
    pub end_label: usize,
}

/// The tree of spans under `root`, with each ahead of those inside it. `runs` has the scope that each run of
/// code is in, and only scopes for which `has_entry` holds get spans.
pub fn find(
    root: Instance,
    runs: impl ExactSizeIterator<Item = Instance>,
    parent: impl Fn(Instance) -> Option<Instance>,
    has_entry: impl Fn(Instance) -> bool,
) -> Vec<ScopeSpan> {
    let end = runs.len() + 1;
    let mut tree = ScopeTree::new(root);
    let mut spans = vec![ScopeSpan { instance: root, depth: 0, start_label: 0, end_label: end }];
    // The nodes around the current run, from the outside in, each with its span.
    let mut open = vec![(ROOT, 0)];
    let mut path = Vec::<usize>::new();
    for (instance, label) in runs.zip(1..) {
        let mut node = tree.node_around(instance, &parent, &has_entry);
        loop {
            let stand_in = tree.skip_spent(node);
            if stand_in != node {
                // What lies inside a spent scope can have no more spans either.
                for inside in path.drain(..) {
                    tree.nodes[inside].stand_in = stand_in;
                }
                node = stand_in;
            }
            if open.get(tree.nodes[node].depth).is_some_and(|&(open, _)| open == node) {
                break;
            }
            path.push(node);
            node = tree.nodes[node].parent;
        }
        for (closed, span) in open.drain(tree.nodes[node].depth + 1..) {
            spans[span].end_label = label;
            let closed = &mut tree.nodes[closed];
            closed.closed_spans += 1;
            if closed.closed_spans == MOST_SPANS {
                closed.stand_in = closed.parent;
            }
        }
        while let Some(node) = path.pop() {
            let ScopeNode { instance, depth, .. } = tree.nodes[node];
            open.push((node, spans.len()));
            spans.push(ScopeSpan { instance, depth, start_label: label, end_label: end });
        }
    }
    spans
}

const ROOT: usize = 0;

/// A scope that has an entry.
struct ScopeNode {
    instance: Instance,
    parent: usize,
    depth: usize,
    closed_spans: u32,
    /// Itself, or once it can have no more spans, a node further out that takes its code.
    stand_in: usize,
}

struct ScopeTree {
    nodes: Vec<ScopeNode>,
    /// For each scope met so far, the innermost node that is it or holds it.
    around: FastMap<Instance, usize>,
    /// The scopes on the way to one that was met before.
    unmet: Vec<Instance>,
}

impl ScopeTree {
    fn new(root: Instance) -> Self {
        let nodes = vec![ScopeNode { instance: root, parent: ROOT, depth: 0, closed_spans: 0, stand_in: ROOT }];
        Self { nodes, around: FastMap::from_iter([(root, ROOT)]), unmet: Vec::new() }
    }

    fn node_around(
        &mut self,
        instance: Instance,
        parent: impl Fn(Instance) -> Option<Instance>,
        has_entry: impl Fn(Instance) -> bool,
    ) -> usize {
        let mut node = ROOT;
        for scope in std::iter::successors(Some(instance), |&scope| parent(scope)) {
            if let Some(&known) = self.around.get(&scope) {
                node = known;
                break;
            }
            // Until its node is known; this ends a cycle in damaged metadata.
            self.around.insert(scope, ROOT);
            self.unmet.push(scope);
        }
        while let Some(instance) = self.unmet.pop() {
            if has_entry(instance) {
                let new = self.nodes.len();
                let depth = self.nodes[node].depth + 1;
                self.nodes.push(ScopeNode { instance, parent: node, depth, closed_spans: 0, stand_in: new });
                node = new;
            }
            self.around.insert(instance, node);
        }
        node
    }

    /// Follows the stand-ins, and halves the way for the next time.
    fn skip_spent(&mut self, mut node: usize) -> usize {
        while self.nodes[node].stand_in != node {
            self.nodes[node].stand_in = self.nodes[self.nodes[node].stand_in].stand_in;
            node = self.nodes[node].stand_in;
        }
        node
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    /// Scope `n` lies in scope `n - 1`, and 0 is the function.
    fn in_nest(runs: &[u32], steps: &Cell<usize>) -> Vec<ScopeSpan> {
        let instance = |scope: u32| Instance { scope: DebugId(scope), call: Loc(0) };
        let parent = |Instance { scope, .. }| {
            steps.set(steps.get() + 1);
            scope.0.checked_sub(1).map(instance)
        };
        find(instance(0), runs.iter().copied().map(instance), parent, |_| true)
    }

    #[test]
    fn each_scope_of_a_deep_nest_is_visited_once() {
        let steps = Cell::new(0);
        let spans = in_nest(&Vec::from_iter(1..=1000), &steps);
        assert_eq!((spans[1000].depth, spans[1000].start_label, spans[1000].end_label), (1000, 1000, 1001));
        assert!(steps.get() <= 2000, "{}", steps.get());
    }

    #[test]
    fn a_scope_that_has_had_its_spans_gives_none_to_those_inside() {
        let mut runs = [1, 0].repeat(MOST_SPANS as usize);
        runs.extend([1, 2, 3]);
        let spans = in_nest(&runs, &Cell::new(0));
        assert_eq!(spans.len(), 1 + MOST_SPANS as usize);
        assert!(spans[1..].iter().all(|span| span.depth == 1 && span.end_label == span.start_label + 1));
    }
}
