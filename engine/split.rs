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

use crate::Remark;
use crate::assembly::MachineCode;

/// A whole PTX module with some of the kernels of another.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Unit {
    /// The PTX.
    pub text: String,
    /// Its machine code, as in [`Output::cubin`](crate::Output::cubin).
    pub cubin: Option<Vec<u8>>,
    /// The names of its kernels. Only the last unit can have none: it holds what no kernel reaches.
    pub kernels: Vec<String>,
    /// The names of the variables that can be written, and so are in no other unit.
    pub variables: Vec<String>,
}

/// `functions` and `variables` are those of the whole module.
pub(crate) fn split(
    code: &MachineCode,
    functions: &[(SymbolId, &Emitted)],
    variables: &[SymbolId],
    remarks: &mut Vec<Remark>,
) -> Result<Vec<Unit>> {
    let module = SymbolGraph::new(code.program, functions, variables);
    let mut search = GraphSearch::new(module.edges.len());
    let roots = module.roots_of_units(&mut search);
    roots.into_iter().map(|roots| module.write_unit(&search.reach(&module.edges, roots), code, remarks)).collect()
}

/// The functions are numbered first, then the variables. The last node stands for the addresses of functions.
type SymbolNode = usize;

/// The nodes that each node leads to.
type Edges = Vec<Vec<SymbolNode>>;

/// A module as the graph of what names what.
struct SymbolGraph<'m> {
    program: &'m Program,
    functions: &'m [(SymbolId, &'m Emitted)],
    /// Of each node but the last.
    symbols: Vec<SymbolId>,
    edges: Edges,
}

impl<'m> SymbolGraph<'m> {
    fn new(program: &'m Program, functions: &'m [(SymbolId, &'m Emitted)], variables: &[SymbolId]) -> Self {
        let symbols: Vec<_> = functions.iter().map(|&(symbol, _)| symbol).chain(variables.iter().copied()).collect();
        let node_of: SecondaryMap<SymbolId, SymbolNode> = symbols.iter().copied().zip(0..).collect();
        let function_addresses = symbols.len();
        let has_indirect_calls = functions.iter().any(|(_, emitted)| emitted.calls_indirectly);

        let mut edges = Edges::new();
        for (node, &symbol) in symbols.iter().enumerate() {
            let emitted = functions.get(node).map(|&(_, emitted)| emitted);
            let initializer = program.variable(symbol).and_then(|info| info.initializer.as_ref());
            let in_data = initializer.iter().flat_map(|data| &data.relocations).map(|relocation| relocation.symbol);
            let in_code = emitted.iter().flat_map(|emitted| emitted.references.iter().copied());
            let mut named: Vec<_> = in_data.chain(in_code).filter_map(|symbol| node_of.get(symbol).copied()).collect();

            let names_function = has_indirect_calls && named.iter().any(|&other| other < functions.len());
            let is_indirect_caller = emitted.is_some_and(|emitted| emitted.calls_indirectly);
            if names_function || is_indirect_caller {
                named.push(function_addresses);
            }
            edges.push(named);
        }
        edges.push(Vec::new());
        Self { program, functions, symbols, edges }
    }

    fn is_kernel(&self, node: SymbolNode) -> bool {
        self.functions.get(node).is_some_and(|&(symbol, _)| self.program.symbols[symbol].kind == SymbolKind::Kernel)
    }

    /// Whether it is a variable of which two copies could come to differ. Shared memory does not outlive a block.
    fn is_mutable(&self, symbol: SymbolId) -> bool {
        let Some(info) = self.program.variable(symbol) else { return false };
        let entry = &self.program.symbols[symbol];
        let is_fixed = (info.constant || entry.never_written.load(Relaxed)) && !info.externally_initialized;
        entry.space != Space::SHARED && !(is_fixed && info.role == VariableRole::Plain)
    }

    fn must_exist_once(&self, node: SymbolNode) -> bool {
        self.symbols.get(node).is_none_or(|&symbol| self.is_kernel(node) || self.is_mutable(symbol))
    }

    /// For each node, one node of its group. Nodes are in one group if they reach something that must exist once.
    fn groups(&self, search: &mut GraphSearch) -> Vec<SymbolNode> {
        let nodes = 0..self.edges.len();
        // Module assembly may declare anything, for any function to use.
        if !self.program.assembly.is_empty() {
            return vec![0; nodes.len()];
        }
        let mut links = vec![Vec::new(); nodes.len()];
        for user in nodes.clone() {
            for &named in &self.edges[user] {
                links[named].push(user);
            }
        }
        let bound = search.reach(&links, nodes.clone().filter(|&node| self.must_exist_once(node)).collect());
        // Among those, follow the edges both ways.
        for &node in &bound {
            links[node].extend(self.edges[node].iter().filter(|&&named| search.has_reached(named)));
        }
        let mut groups = vec![None; nodes.len()];
        for node in bound {
            if groups[node].is_none() {
                for member in search.reach(&links, vec![node]) {
                    groups[member] = Some(node);
                }
            }
        }
        nodes.map(|node| groups[node].unwrap_or(node)).collect()
    }

    /// A unit for each group that has kernels. What no kernel reaches joins its group's unit, or else a last one.
    fn roots_of_units(&self, search: &mut GraphSearch) -> Vec<Vec<SymbolNode>> {
        let groups = self.groups(search);
        let kernels: Vec<_> = (0..self.functions.len()).filter(|&node| self.is_kernel(node)).collect();
        let mut units: Vec<Vec<SymbolNode>> = Vec::new();
        let mut unit_of_group = vec![None; self.edges.len()];
        for &kernel in &kernels {
            let unit = *unit_of_group[groups[kernel]].get_or_insert_with(|| {
                units.push(Vec::new());
                units.len() - 1
            });
            units[unit].push(kernel);
        }
        search.reach(&self.edges, kernels);
        let mut rest = Vec::new();
        for node in (0..self.symbols.len()).filter(|&node| !search.has_reached(node)) {
            match unit_of_group[groups[node]] {
                Some(unit) => units[unit].push(node),
                None => rest.push(node),
            }
        }
        if !rest.is_empty() {
            units.push(rest);
        }
        units
    }

    /// `nodes` are in order.
    fn write_unit(&self, nodes: &[SymbolNode], code: &MachineCode, remarks: &mut Vec<Remark>) -> Result<Unit> {
        let (functions, variables) = nodes.split_at(nodes.partition_point(|&node| node < self.functions.len()));
        let kernels = functions.iter().filter(|&&node| self.is_kernel(node)).map(|&node| &self.symbols[node]);
        let functions: Vec<_> = functions.iter().map(|&node| self.functions[node]).collect();
        let variables: Vec<_> = variables.iter().filter_map(|&node| self.symbols.get(node).copied()).collect();
        let text = ptx::write_module(self.program, &functions, &variables)?;
        let name = |&symbol: &SymbolId| ptx::identifier(&self.program.symbols[symbol].name).into_owned();
        Ok(Unit {
            text: String::from_utf8_lossy(&text).into_owned(),
            cubin: code.link(&functions, &variables, remarks)?.map(|cubin| cubin.bytes),
            kernels: kernels.map(name).collect(),
            variables: variables.iter().filter(|&&symbol| self.is_mutable(symbol)).map(name).collect(),
        })
    }
}

/// Searches a graph again and again, each time for the cost of what it finds.
struct GraphSearch {
    /// The number of the last search that reached each node.
    reached_in: Vec<usize>,
    searches: usize,
}

impl GraphSearch {
    fn new(nodes: usize) -> Self {
        Self { reached_in: vec![0; nodes], searches: 0 }
    }

    /// The nodes that `pending` reach, in order.
    fn reach(&mut self, edges: &Edges, mut pending: Vec<SymbolNode>) -> Vec<SymbolNode> {
        self.searches += 1;
        let mut found = Vec::new();
        while let Some(node) = pending.pop() {
            if !self.has_reached(node) {
                self.reached_in[node] = self.searches;
                found.push(node);
                pending.extend(&edges[node]);
            }
        }
        found.sort_unstable();
        found
    }

    /// In the last search.
    fn has_reached(&self, node: SymbolNode) -> bool {
        self.reached_in[node] == self.searches
    }
}
