//! Parts a compiled module into units that can be assembled and loaded one by one.
//!
//! A unit has a kernel and a copy of all that it reaches. What must exist once cannot be copied, so the kernels that
//! reach it share a unit: a variable that a kernel or the host can write, and another kernel. A function's address is
//! good only within its unit, so in a module with an indirect call, all kernels that name a function share one too.
//! A module with assembly at its top level stays whole.

use std::sync::atomic::Ordering::Relaxed;

use heddle_components::prelude::*;
use heddle_target_ptx::{self as ptx, Emitted};
use slotmap::SecondaryMap;

/// A whole PTX module with some of the kernels of another.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Unit {
    /// The PTX.
    pub text: String,
    /// The names of its kernels. Only the last unit can have none: it holds what no kernel reaches.
    pub kernels: Vec<String>,
    /// The names of the variables that can be written, and so are in no other unit.
    pub variables: Vec<String>,
}

/// `functions` and `variables` are those of the whole module.
pub(crate) fn split(
    program: &Program,
    functions: &[(SymbolId, &Emitted)],
    variables: &[SymbolId],
) -> Result<Vec<Unit>> {
    // The nodes are the functions, the variables, and last the addresses of functions.
    let symbols: Vec<_> = functions.iter().map(|function| function.0).chain(variables.iter().copied()).collect();
    let edges = references(program, functions, &symbols);
    let is_kernel = |node: usize| node < functions.len() && program.symbols[symbols[node]].kind == SymbolKind::Kernel;
    let is_single = |node: usize| symbols.get(node).is_none_or(|&symbol| is_kernel(node) || is_state(program, symbol));
    // Module assembly may declare anything, for any function to use.
    let groups = if program.assembly.is_empty() { group(&edges, is_single) } else { vec![0; edges.len()] };

    let mut marks = vec![usize::MAX; edges.len()];
    let kernels: Vec<_> = (0..functions.len()).filter(|&node| is_kernel(node)).collect();
    reach(&edges, kernels.clone(), &mut marks, usize::MAX - 1);
    let (mut roots, mut unit_of_group, mut rest) = (Vec::<Vec<usize>>::new(), vec![None; edges.len()], Vec::new());
    for kernel in kernels {
        let unit = *unit_of_group[groups[kernel]].get_or_insert(roots.len());
        roots.resize(roots.len().max(unit + 1), Vec::new());
        roots[unit].push(kernel);
    }
    for node in (0..symbols.len()).filter(|&node| marks[node] == usize::MAX) {
        unit_of_group[groups[node]].map_or(&mut rest, |unit| &mut roots[unit]).push(node);
    }
    roots.extend(Some(rest).filter(|rest| !rest.is_empty()));

    let write = |(unit, roots)| {
        let nodes = reach(&edges, roots, &mut marks, unit);
        let (own_functions, own_variables) = nodes.split_at(nodes.partition_point(|&node| node < functions.len()));
        let own_functions: Vec<_> = own_functions.iter().map(|&node| functions[node]).collect();
        let own_variables: Vec<_> = own_variables.iter().filter_map(|&node| symbols.get(node).copied()).collect();
        let name = |&symbol: &SymbolId| ptx::identifier(&program.symbols[symbol].name).into_owned();
        Ok(Unit {
            text: String::from_utf8_lossy(&ptx::write_module(program, &own_functions, &own_variables)?).into_owned(),
            kernels: nodes.iter().filter(|&&node| is_kernel(node)).map(|&node| name(&symbols[node])).collect(),
            variables: own_variables.iter().filter(|&&symbol| is_state(program, symbol)).map(name).collect(),
        })
    };
    roots.into_iter().enumerate().map(write).collect()
}

/// Whether it is a variable of which two copies could come to differ. Shared memory does not outlive a block.
fn is_state(program: &Program, symbol: SymbolId) -> bool {
    let entry = &program.symbols[symbol];
    program.variable(symbol).is_some_and(|info| {
        let is_fixed = (info.constant || entry.never_written.load(Relaxed)) && !info.externally_initialized;
        entry.space != Space::SHARED && !(is_fixed && info.role == VariableRole::Plain)
    })
}

fn references(program: &Program, functions: &[(SymbolId, &Emitted)], symbols: &[SymbolId]) -> Vec<Vec<usize>> {
    let nodes: SecondaryMap<SymbolId, usize> = symbols.iter().copied().zip(0..).collect();
    let calls_indirectly: Vec<_> = functions.iter().map(|(_, emitted)| emitted.calls_indirectly).collect();
    let addresses_matter = calls_indirectly.contains(&true);
    let edges_of = |(node, &symbol): (usize, &SymbolId)| {
        let initializer = program.variable(symbol).and_then(|info| info.initializer.as_ref());
        let named = initializer.into_iter().flat_map(|data| &data.relocations).map(|relocation| relocation.symbol);
        let named = named.chain(functions.get(node).into_iter().flat_map(|it| it.1.references.iter().copied()));
        let mut edges: Vec<_> = named.filter_map(|symbol| nodes.get(symbol).copied()).collect();
        let names_function = addresses_matter && edges.iter().any(|&other| other < functions.len());
        edges.extend((names_function || calls_indirectly.get(node) == Some(&true)).then_some(symbols.len()));
        edges
    };
    symbols.iter().enumerate().map(edges_of).chain([Vec::new()]).collect()
}

/// Gives the same number to the nodes that are joined by reaching a node which `is_single`.
fn group(edges: &[Vec<usize>], is_single: impl Fn(usize) -> bool) -> Vec<usize> {
    let mut users = vec![Vec::new(); edges.len()];
    edges.iter().enumerate().for_each(|(user, named)| named.iter().for_each(|&node| users[node].push(user)));
    let (mut marks, singles) = (vec![usize::MAX; edges.len()], (0..edges.len()).filter(|&node| is_single(node)));
    let bound = reach(&users, singles.collect(), &mut marks, 0);
    for &node in &bound {
        users[node].extend(edges[node].iter().filter(|&&other| marks[other] == 0));
    }
    let mut groups: Vec<_> = (0..edges.len()).map(|node| if marks[node] == 0 { usize::MAX } else { node }).collect();
    for node in bound {
        if groups[node] == usize::MAX {
            reach(&users, vec![node], &mut groups, node);
        }
    }
    groups
}

/// The nodes that `pending` reach, in order. Each gets `mark`, which none has yet.
fn reach(edges: &[Vec<usize>], mut pending: Vec<usize>, marks: &mut [usize], mark: usize) -> Vec<usize> {
    let mut found = Vec::new();
    while let Some(node) = pending.pop() {
        if std::mem::replace(&mut marks[node], mark) != mark {
            found.push(node);
            pending.extend(&edges[node]);
        }
    }
    found.sort_unstable();
    found
}
