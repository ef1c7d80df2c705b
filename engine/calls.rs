//! The call graph: its cycles, and each function's callers.

use heddle_components::prelude::SymbolId;
use slotmap::SecondaryMap;

/// The functions that lie on a cycle, by Tarjan's search for strongly connected components.
pub fn recursive<'g>(functions: &[SymbolId], callees: impl Fn(SymbolId) -> &'g [SymbolId]) -> Vec<SymbolId> {
    const FINISHED: usize = usize::MAX;
    // For each function, the lowest place in `open` that it is known to reach.
    let mut lowest = SecondaryMap::<SymbolId, usize>::new();
    let (mut open, mut path, mut found) = (Vec::new(), Vec::new(), Vec::new());
    for &root in functions {
        let mut entering = (!lowest.contains_key(root)).then_some(root);
        loop {
            if let Some(function) = entering.take() {
                lowest.insert(function, open.len());
                path.push((function, open.len(), callees(function)));
                open.push(function);
            }
            let Some((function, place, rest)) = path.last_mut() else { break };
            let (function, place) = (*function, *place);
            match rest.first().map(|&callee| (callee, lowest.get(callee).copied())) {
                Some((callee, None)) => entering = Some(callee),
                Some((_, Some(reached))) => {
                    lowest[function] = lowest[function].min(reached);
                    *rest = &rest[1..];
                }
                None => {
                    path.pop();
                    if lowest[function] == place {
                        if open.len() - place > 1 || callees(function).contains(&function) {
                            found.extend_from_slice(&open[place..]);
                        }
                        open.drain(place..).for_each(|member| lowest[member] = FINISHED);
                    }
                }
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_functions_on_a_cycle_are_recursive() {
        let graph: [&[usize]; 8] = [&[1, 5], &[2], &[3, 4], &[1], &[], &[6, 4], &[6], &[0, 3]];
        let mut keys = slotmap::SlotMap::<SymbolId, usize>::with_key();
        let ids: Vec<_> = (0..graph.len()).map(|index| keys.insert(index)).collect();
        let edges = graph.map(|callees| callees.iter().map(|&index| ids[index]).collect::<Vec<_>>());
        let mut found: Vec<_> = recursive(&ids, |id| &edges[keys[id]]).into_iter().map(|id| keys[id]).collect();
        found.sort_unstable();
        assert_eq!(found, [1, 2, 3, 6]);
    }
}

/// For each function, a linked list of its callers.
#[derive(Default)]
pub struct Callers {
    latest: SecondaryMap<SymbolId, u32>,
    edges: Vec<Edge>,
}

struct Edge {
    caller: SymbolId,
    /// The index of the callee's previous edge.
    previous: Option<u32>,
}

impl Callers {
    pub fn add(&mut self, callee: SymbolId, caller: SymbolId) {
        let previous = self.latest.insert(callee, self.edges.len() as u32);
        self.edges.push(Edge { caller, previous });
    }

    pub fn of(&self, callee: SymbolId) -> impl Iterator<Item = SymbolId> {
        let edge_at = |index: u32| &self.edges[index as usize];
        let latest = self.latest.get(callee).copied().map(edge_at);
        std::iter::successors(latest, move |edge| edge.previous.map(edge_at)).map(|edge| edge.caller)
    }
}
