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

/// One for each kernel among `functions`, in their order.
pub fn kernel_usage(program: &Program, functions: &[(SymbolId, &Emitted)]) -> Vec<KernelUsage> {
    let bodies: SecondaryMap<SymbolId, &Emitted> = functions.iter().copied().collect();
    let mut reached_by = SecondaryMap::new();
    let kernels = functions.iter().filter(|&&(symbol, _)| program.symbols[symbol].kind == SymbolKind::Kernel);
    let describe = |&(kernel, _): &(SymbolId, _)| {
        let mut total = KernelUsage::default();
        let mut stack = vec![kernel];
        while let Some(id) = stack.pop() {
            let symbol = &program.symbols[id];
            if reached_by.insert(id, kernel) == Some(kernel) || (id != kernel && symbol.kind == SymbolKind::Kernel) {
                continue;
            }
            if let Some(Emitted { usage, references, .. }) = bodies.get(id) {
                total.pressure = total.pressure.max(usage.pressure);
                total.spills += usage.spills;
                total.reloads += usage.reloads;
                total.local_bytes += usage.local_bytes;
                stack.extend(references);
            } else if symbol.space == Space::SHARED {
                total.shared_bytes =
                    total.shared_bytes.saturating_add(program.variable(id).map_or(0, |info| info.size));
            }
        }
        let bounds = program.function(kernel).map(|info| info.bounds).unwrap_or_default();
        let threads =
            bounds.required_threads.or(bounds.max_threads).map(|axes| axes.into_iter().fold(1, u32::saturating_mul));
        total.occupancy =
            occupancy(program.settings.target, total.pressure, total.shared_bytes, threads.unwrap_or(256));
        total
    };
    kernels.map(describe).collect()
}

/// A multiprocessor has 65,536 registers, which warps take 256 at a time.
fn occupancy(target: Target, registers: u32, shared_bytes: u64, block_threads: u32) -> u32 {
    let (most_warps, shared_kib) = match target.sm {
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
    };
    let block_warps = block_threads.div_ceil(32).max(1);
    let warps = (65_536 / (registers.clamp(1, 255) * 32).next_multiple_of(256)).min(most_warps);
    let blocks = u64::from(warps / block_warps).min(shared_kib * 1024 / shared_bytes.max(1));
    blocks as u32 * block_warps * 100 / most_warps
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn registers_and_shared_memory_both_limit_occupancy() {
        let hopper = "sm_90".parse().unwrap();
        assert_eq!(occupancy(hopper, 32, 0, 256), 100);
        assert_eq!(occupancy(hopper, 33, 0, 256), 75);
        assert_eq!(occupancy(hopper, 128, 0, 256), 25);
        assert_eq!(occupancy(hopper, 32, 100 << 10, 128), 12);
    }
}
