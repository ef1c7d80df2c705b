//! What each kernel takes of a multiprocessor.

use heddle_components::machine::Usage;
use heddle_components::prelude::*;
use slotmap::SecondaryMap;

use crate::emitted::Emitted;
use crate::occupancy::{occupancy, usual_block_threads};

/// What a kernel takes, together with the functions that it names. ptxas allocates registers again, so its own
/// figures will differ.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct KernelUsage {
    /// The most 32-bit units that are live at once in any one of the functions.
    pub pressure: u32,
    /// How many instructions store a register that did not fit.
    pub spills: u32,
    /// How many load one again.
    pub reloads: u32,
    /// The frames of the functions, each counted once.
    pub local_bytes: u64,
    /// Without what the launch adds.
    pub shared_bytes: u64,
    /// An estimate, in percent, of how many of a multiprocessor's warps can be resident.
    pub occupancy: u32,
}

impl KernelUsage {
    fn add(&mut self, other: &Self) {
        self.pressure = self.pressure.max(other.pressure);
        self.spills = self.spills.saturating_add(other.spills);
        self.reloads = self.reloads.saturating_add(other.reloads);
        self.local_bytes += other.local_bytes;
        self.shared_bytes = self.shared_bytes.saturating_add(other.shared_bytes);
    }
}

/// A set of the kernels in one batch. They are followed together, so that a callee of many is visited once.
type Kernels = u128;

/// One for each kernel among `functions`, in their order.
pub fn kernel_usage(program: &Program, functions: &[(SymbolId, &Emitted)]) -> Vec<KernelUsage> {
    let graph = ReferenceGraph { program, bodies: functions.iter().copied().collect() };
    let kernels: Vec<_> =
        functions.iter().map(|&(symbol, _)| symbol).filter(|&symbol| graph.is_kernel(symbol)).collect();
    let mut totals = vec![KernelUsage::default(); kernels.len()];
    let mut reached_by = SecondaryMap::new();
    let batch_size = Kernels::BITS as usize;
    for (batch, totals) in kernels.chunks(batch_size).zip(totals.chunks_mut(batch_size)) {
        let everyone = Kernels::MAX >> (batch_size - batch.len());
        let mut common = KernelUsage::default();
        for symbol in graph.reach(batch, &mut reached_by) {
            let own = graph.own_usage(symbol);
            let mut users = reached_by.remove(symbol).unwrap_or(0);
            if users == everyone {
                common.add(&own);
                continue;
            }
            while users != 0 {
                totals[users.trailing_zeros() as usize].add(&own);
                users &= users - 1;
            }
        }
        for total in totals {
            total.add(&common);
        }
    }
    for (&kernel, total) in kernels.iter().zip(&mut totals) {
        let bounds = program.function(kernel).map(|info| info.bounds).unwrap_or_default();
        let threads = usual_block_threads(&bounds);
        total.occupancy = occupancy(program.settings.target, total.pressure, total.shared_bytes, threads);
    }
    totals
}

/// Which symbols each function names.
struct ReferenceGraph<'g> {
    program: &'g Program,
    bodies: SecondaryMap<SymbolId, &'g Emitted>,
}

impl ReferenceGraph<'_> {
    fn is_kernel(&self, symbol: SymbolId) -> bool {
        self.program.symbols[symbol].kind == SymbolKind::Kernel
    }

    /// Another kernel is only launched, and takes its own resources.
    fn successors(&self, symbol: SymbolId) -> impl Iterator<Item = SymbolId> {
        let named = self.bodies.get(symbol).map_or(&[][..], |body| &body.references);
        named.iter().copied().filter(|&named| !self.is_kernel(named))
    }

    fn own_usage(&self, symbol: SymbolId) -> KernelUsage {
        if let Some(body) = self.bodies.get(symbol) {
            let Usage { pressure, spills, reloads, frame_bytes, spill_bytes, .. } = body.usage;
            let local_bytes = frame_bytes + u64::from(spill_bytes);
            return KernelUsage { pressure, spills, reloads, local_bytes, ..KernelUsage::default() };
        }
        let is_shared = self.program.symbols[symbol].space == Space::SHARED;
        let shared_bytes = self.program.variable(symbol).filter(|_| is_shared).map_or(0, |info| info.size);
        KernelUsage { shared_bytes, ..KernelUsage::default() }
    }

    /// Lists what the kernels of `batch` reach, and notes in `reached_by`, which is empty, which of them reach each.
    fn reach(&self, batch: &[SymbolId], reached_by: &mut SecondaryMap<SymbolId, Kernels>) -> Vec<SymbolId> {
        let mut postorder = Vec::new();
        let mut path = Vec::new();
        for (index, &kernel) in batch.iter().enumerate() {
            reached_by.insert(kernel, 1 << index);
            path.push((kernel, self.successors(kernel)));
            while let Some((symbol, successors)) = path.last_mut() {
                if let Some(next) = successors.find(|&next| !reached_by.contains_key(next)) {
                    reached_by.insert(next, 0);
                    path.push((next, self.successors(next)));
                } else {
                    postorder.push(*symbol);
                    path.pop();
                }
            }
        }
        // Callers come off the stack first, so only recursion makes a symbol pass its kernels on twice.
        let mut pending = postorder.clone();
        let mut passed_on = FastMap::default();
        while let Some(symbol) = pending.pop() {
            let users = reached_by[symbol];
            if passed_on.insert(symbol, users) == Some(users) {
                continue;
            }
            for next in self.successors(symbol) {
                if users & !reached_by[next] != 0 {
                    reached_by[next] |= users;
                    if passed_on.contains_key(&next) {
                        pending.push(next);
                    }
                }
            }
        }
        postorder
    }
}
