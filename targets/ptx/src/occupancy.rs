//! How many registers a thread may have, and how many warps a multiprocessor then holds.

use heddle_components::machine::{MachineInst, MachineState, Operand, Properties, VirtualRegister};
use heddle_components::prelude::*;

/// No target gives a thread more.
pub const MOST_REGISTERS: u32 = 255;

const WARP_THREADS: u32 = 32;

/// The number for `.maxnreg` under a register limit. ptxas fails if that leaves no room for some instruction, and lets
/// it outweigh the launch bounds, so that too high a number gives a kernel that cannot be launched.
///
/// `peak` is the pressure that is left, and `widest` the most registers that one instruction names.
pub fn max_registers_directive(f: &Func, limit: u32, peak: u32, widest: u32) -> u32 {
    /// What ptxas takes beside the operands of a matrix instruction, and beside the accumulators of a `wgmma`.
    const BESIDE_OPERANDS: u32 = 18;
    const BESIDE_ACCUMULATORS: u32 = 26;
    /// An instruction with up to this many registers of operands fits the floor.
    const FEW_OPERANDS: u32 = 6;
    let need = if peak > limit {
        peak.max(widest) + BESIDE_ACCUMULATORS
    } else if widest > FEW_OPERANDS {
        widest + BESIDE_OPERANDS
    } else {
        0
    };
    let target = f.settings().target;
    let floor = if target.sm >= 70 { 24 } else { 16 };
    limit.max(floor).max(need).min(registers_allowed(target, &f.state.info.bounds))
}

/// The most units that the results and operands of one intrinsic or piece of assembly take.
pub fn widest_intrinsic(insts: &[MachineInst], registers: &[VirtualRegister], state: &MachineState) -> u32 {
    let units = |operands: &[Operand], written: bool| {
        let units_of = |operand: &Operand| match *operand {
            Operand::Register(role, register) if role.writes() == written => {
                state.register_file.units[registers[register.index()].class as usize]
            }
            _ => 0,
        };
        operands.iter().map(units_of).sum::<u32>()
    };
    let mut widest = 0;
    for inst in insts {
        if state.descriptors[inst.opcode].properties.contains(Properties::INTRINSIC) {
            let operands = state.operands_of(inst);
            let named = operands.iter().position(|&operand| operand == Operand::Implicit);
            let (named, implicit) = operands.split_at(named.unwrap_or(operands.len()));
            widest = widest.max(units(named, false) + units(implicit, true));
        }
    }
    widest
}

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
    let share = |registers: u32, warps: u32| registers / (warps.next_multiple_of(4) * WARP_THREADS) / 8 * 8;
    let block_warps = threads.clamp(1, 1024).div_ceil(WARP_THREADS);
    // ptxas ignores a number of blocks that could never be resident.
    let most_blocks = Capacity::of(target).warps / block_warps;
    let blocks = bounds.min_blocks.filter(|blocks| (1..=most_blocks).contains(blocks)).unwrap_or(1);
    stated.min(share(per_block, block_warps)).min(share(per_multiprocessor, block_warps * blocks))
}

/// The most threads that a block may have, if the bounds say.
pub fn block_threads(bounds: &LaunchBounds) -> Option<u32> {
    bounds.required_threads.or(bounds.max_threads).map(|axes| axes.into_iter().fold(1, u32::saturating_mul))
}

/// The threads of a block, for an estimate of occupancy.
pub fn usual_block_threads(bounds: &LaunchBounds) -> u32 {
    block_threads(bounds).unwrap_or(256)
}

/// What a multiprocessor has room for.
struct Capacity {
    warps: u32,
    shared_bytes: u64,
}

impl Capacity {
    fn of(target: Target) -> Self {
        let (warps, shared_kib) = match target.sm {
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
        Self { warps, shared_bytes: shared_kib * 1024 }
    }
}

/// In percent. A multiprocessor has 65,536 registers, which warps take 256 at a time.
pub fn occupancy(target: Target, registers: u32, shared_bytes: u64, block_threads: u32) -> u32 {
    let capacity = Capacity::of(target);
    let block_warps = block_threads.div_ceil(WARP_THREADS).max(1);
    let warp_registers = (registers.clamp(1, MOST_REGISTERS) * WARP_THREADS).next_multiple_of(256);
    let warps = (65_536 / warp_registers).min(capacity.warps);
    let blocks = u64::from(warps / block_warps).min(capacity.shared_bytes / shared_bytes.max(1));
    blocks as u32 * block_warps * 100 / capacity.warps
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
