//! What each kernel takes of a multiprocessor.

use heddle_components::prelude::*;
use slotmap::SecondaryMap;

use super::emit::Emitted;

/// Of one function, without its callees.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    /// Measured only under `Settings::stats` or a register limit.
    pub pressure: u32,
    pub spills: u32,
    pub reloads: u32,
    pub local_bytes: u64,
}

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
    let graph = Graph { program, bodies: functions.iter().copied().collect() };
    let kernels: Vec<_> = functions.iter().map(|&(symbol, _)| symbol).filter(|&it| graph.is_kernel(it)).collect();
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
        totals.iter_mut().for_each(|total| total.add(&common));
    }
    for (&kernel, total) in kernels.iter().zip(&mut totals) {
        let bounds = program.function(kernel).map(|info| info.bounds).unwrap_or_default();
        let threads = block_threads(&bounds).unwrap_or(256);
        total.occupancy = occupancy(program.settings.target, total.pressure, total.shared_bytes, threads);
    }
    totals
}

/// Which symbols each function names.
struct Graph<'g> {
    program: &'g Program,
    bodies: SecondaryMap<SymbolId, &'g Emitted>,
}

impl Graph<'_> {
    fn is_kernel(&self, symbol: SymbolId) -> bool {
        self.program.symbols[symbol].kind == SymbolKind::Kernel
    }

    /// Another kernel is only launched, and takes its own resources.
    fn successors(&self, symbol: SymbolId) -> impl Iterator<Item = SymbolId> {
        let named = self.bodies.get(symbol).map_or(&[][..], |body| &body.references);
        named.iter().copied().filter(|&it| !self.is_kernel(it))
    }

    fn own_usage(&self, symbol: SymbolId) -> KernelUsage {
        if let Some(body) = self.bodies.get(symbol) {
            let Usage { pressure, spills, reloads, local_bytes } = body.usage;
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
                if let Some(next) = successors.find(|&it| !reached_by.contains_key(it)) {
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
                    pending.extend(passed_on.contains_key(&next).then_some(next));
                }
            }
        }
        postorder
    }
}

/// No target gives a thread more.
pub const MOST_REGISTERS: u32 = 255;

/// The most registers that a thread may have under a kernel's bounds.
pub fn registers_allowed(target: Target, bounds: &LaunchBounds) -> u32 {
    let stated = bounds.max_registers.map_or(MOST_REGISTERS, |stated| stated.min(MOST_REGISTERS));
    let Some(threads) = block_threads(bounds) else { return stated };
    let (per_block, per_multiprocessor) = match target.sm {
        ..30 => (32_768, 32_768),
        32 | 53 | 62 => (32_768, 65_536),
        37 => (65_536, 131_072),
        _ => (65_536, 65_536),
    };
    // Warps are spread over four schedulers with a quarter of the registers each, and a thread takes eight at a time.
    let share = |registers: u32, warps: u32| registers / (warps.next_multiple_of(4) * 32) / 8 * 8;
    let block_warps = threads.clamp(1, 1024).div_ceil(32);
    // ptxas ignores a number of blocks that could never be resident.
    let (most_warps, _) = capacity(target);
    let blocks = bounds.min_blocks.filter(|blocks| (1..=most_warps / block_warps).contains(blocks)).unwrap_or(1);
    stated.min(share(per_block, block_warps)).min(share(per_multiprocessor, block_warps * blocks))
}

/// The most threads that a block may have, if the bounds say.
fn block_threads(bounds: &LaunchBounds) -> Option<u32> {
    bounds.required_threads.or(bounds.max_threads).map(|axes| axes.into_iter().fold(1, u32::saturating_mul))
}

/// The resident warps and the KiB of shared memory that a multiprocessor has room for.
fn capacity(target: Target) -> (u32, u64) {
    match target.sm {
        ..30 => (48, 48),
        30..50 => (64, 48),
        50..70 => (64, 64),
        75 => (32, 64),
        70..80 => (64, 96),
        80 => (64, 164),
        87 => (48, 164),
        90 | 100 | 103 | 107 => (64, 228),
        101 | 110 => (48, 228),
        _ => (48, 100),
    }
}

/// A multiprocessor has 65,536 registers, which warps take 256 at a time.
fn occupancy(target: Target, registers: u32, shared_bytes: u64, block_threads: u32) -> u32 {
    let (most_warps, shared_kib) = capacity(target);
    let block_warps = block_threads.div_ceil(32).max(1);
    let warps = (65_536 / (registers.clamp(1, MOST_REGISTERS) * 32).next_multiple_of(256)).min(most_warps);
    let blocks = u64::from(warps / block_warps).min(shared_kib * 1024 / shared_bytes.max(1));
    blocks as u32 * block_warps * 100 / most_warps
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected numbers are those that ptxas uses for a kernel that could use any number.
    #[test]
    fn launch_bounds_limit_registers() {
        for (target, threads, blocks, expected) in [
            ("sm_90", 1024, 1, 64),
            ("sm_90", 544, 1, 96),
            ("sm_90", 288, 1, 168),
            ("sm_90", 96, 7, 80),
            ("sm_90", 256, 7, 32),
            ("sm_90", 1024, 3, 64),
            ("sm_86", 256, 7, 255),
            ("sm_53", 288, 1, 80),
        ] {
            let bounds =
                LaunchBounds { max_threads: Some([threads, 1, 1]), min_blocks: Some(blocks), ..Default::default() };
            assert_eq!(registers_allowed(target.parse().unwrap(), &bounds), expected, "{target} {threads} {blocks}");
        }
    }

    #[test]
    fn registers_and_shared_memory_both_limit_occupancy() {
        let hopper = "sm_90".parse().unwrap();
        assert_eq!(occupancy(hopper, 32, 0, 256), 100);
        assert_eq!(occupancy(hopper, 33, 0, 256), 75);
        assert_eq!(occupancy(hopper, 128, 0, 256), 25);
        assert_eq!(occupancy(hopper, 32, 100 << 10, 128), 12);
    }
}
