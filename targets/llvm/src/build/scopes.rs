//! `!alias.scope` and `!noalias`, as the restrictions that alias analysis reads: see `Inst::noalias_scope`.
//!
//! Each domain becomes one call number. An access gets a byte of it only if it is in at most one of the domain's scopes
//! and disclaims all the others, so two accesses with different bytes are apart by LLVM's rule too.

use heddle_components::prelude::*;

use super::Builder;
use crate::metadata::{Attachment, NodeId, Nodes, links};

/// The byte of an access that is in no scope of its domain.
const OUTSIDE: u32 = 255;
/// Only the start of a longer list is read, which promises less.
const LONGEST_LIST: usize = 32;

/// The scopes of the function being read.
#[derive(Default)]
pub struct Scopes {
    /// Each access, with its `!alias.scope` and its `!noalias` as indices of `lists`. List 0 is empty.
    accesses: Vec<(Value, [usize; 2])>,
    /// Pairs of a domain and a scope.
    lists: Vec<Vec<(NodeId, NodeId)>>,
    by_node: FastMap<NodeId, usize>,
}

impl Scopes {
    pub fn clear(&mut self) {
        if !self.lists.is_empty() {
            *self = Self::default();
        }
    }

    #[cold]
    pub fn attach(&mut self, access: Value, kind: Attachment, list: NodeId, nodes: &dyn Nodes) -> Result<()> {
        if !self.by_node.contains_key(&list) {
            let mut scopes = Vec::new();
            for scope in links(nodes, Some(list))?.into_iter().flatten().take(LONGEST_LIST + 1) {
                scopes.extend(links(nodes, Some(scope))?.get(1).copied().flatten().map(|domain| (domain, scope)));
            }
            self.lists.resize(self.lists.len().max(1), Vec::new());
            self.by_node.insert(list, self.lists.len());
            self.lists.push(scopes);
        }
        if self.accesses.last().is_none_or(|&(last, _)| last != access) {
            self.accesses.push((access, [0, 0]));
        }
        let last = self.accesses.len() - 1;
        self.accesses[last].1[usize::from(kind == Attachment::NoAlias)] = self.by_node[&list];
        Ok(())
    }
}

impl Builder<'_> {
    pub(super) fn place_scopes(&mut self) {
        let Scopes { accesses, lists, .. } = &self.buffers.scopes;
        if accesses.is_empty() {
            return;
        }
        // Each domain's number, and the scopes of it that some access is in.
        let mut domains = FastMap::<NodeId, (u32, Vec<NodeId>)>::default();
        for &(domain, scope) in accesses.iter().flat_map(|(_, [within, _])| &lists[*within]) {
            let next = domains.len() as u32 + 1;
            let (_, scopes) = domains.entry(domain).or_insert((next, Vec::new()));
            if scopes.len() <= LONGEST_LIST && !scopes.contains(&scope) {
                scopes.push(scope);
            }
        }
        let noalias_scope = |within: &[(NodeId, NodeId)], apart: &[(NodeId, NodeId)], domain: NodeId| {
            let (number, scopes) = domains.get(&domain).filter(|(_, scopes)| scopes.len() <= LONGEST_LIST)?;
            let mut own = (0..).zip(scopes).filter(|&(_, &scope)| within.contains(&(domain, scope)));
            let byte = own.next().map_or(OUTSIDE, |(byte, _)| byte);
            let disclaims = (0..).zip(scopes).all(|(at, &scope)| at == byte || apart.contains(&(domain, scope)));
            (own.next().is_none() && disclaims && within.len() <= LONGEST_LIST).then_some(number << 8 | byte)
        };
        // A scope that a call declares holds for one run of that call, and so perhaps for one iteration.
        let is_declared = self.input.contents().names.find(b"llvm.experimental.noalias.scope.decl").is_some();
        let mut repeats = vec![false; self.body.insts.len()];
        for block in self.blocks_in_cycles().into_iter().filter(|_| is_declared) {
            self.body.values_of(block).iter().for_each(|value| repeats[value.index()] = true);
        }
        for &(access, [within, apart]) in accesses.iter().filter(|(access, _)| !repeats[access.index()]) {
            let (within, apart) = (&lists[within], &lists[apart]);
            let found = within.iter().chain(apart).find_map(|&(domain, _)| noalias_scope(within, apart, domain));
            if let Some(found) = found.filter(|_| domains.len() < 1 << 20) {
                self.body.insts[access.index()].set_noalias_scope(NoaliasScope(found));
                self.body.noalias_domains = self.body.noalias_domains.max(found >> 8);
            }
        }
    }
}
