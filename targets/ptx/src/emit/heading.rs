//! What stands ahead of a function's instructions: its heading, a kernel's bounds, and the declarations.

use heddle_components::machine::*;

use super::{PtxPrinter, registers};
use crate::abi::write_heading;
use crate::occupancy::{max_registers_directive, widest_intrinsic};
use crate::opcodes::CLUSTERS;
use crate::text::put;

impl PtxPrinter<'_> {
    pub(super) fn heading(&mut self) {
        let f = self.f;
        write_heading(&mut self.out, f.program, &f.program.symbols[f.symbol], &self.name, &f.state.info, true);
        if !f.is_kernel() {
            return;
        }
        self.launch_bounds();
        if let Some(limit) = self.state.register_limit {
            let most = max_registers_directive(
                f,
                limit,
                self.state.usage.pressure,
                widest_intrinsic(self.insts, self.registers.0, self.state),
            );
            put!(&mut self.out, "\n.maxnreg ", most);
        }
    }

    fn launch_bounds(&mut self) {
        let bounds = self.f.state.info.bounds;
        let out = &mut self.out;
        // ptxas refuses the two together, and an exact size says more.
        if let Some(required) = bounds.required_threads {
            put_extents(out, ".reqntid", required);
        } else if let Some(most) = bounds.max_threads {
            put_extents(out, ".maxntid", most);
        }
        if let Some(blocks) = bounds.min_blocks.filter(|&blocks| blocks != 0) {
            put!(out, "\n.minnctapersm ", blocks);
        }
        if let Some(registers) = bounds.max_registers.filter(|_| self.state.register_limit.is_none()) {
            put!(out, "\n.maxnreg ", registers);
        }
        // As in LLVM, a target without clusters ignores their bounds.
        if CLUSTERS.are_met(self.f.settings()) {
            if bounds.cluster.is_some() && !bounds.blocks_are_clusters {
                put!(out, "\n.explicitcluster");
            }
            // A size of zero leaves it to the launch. ptxas refuses a size together with a bound on it.
            if let Some(size) = bounds.cluster.filter(|size| size[0] != 0) {
                put_extents(out, ".reqnctapercluster", size);
            } else if let Some(rank) = bounds.max_cluster_rank {
                put!(out, "\n.maxclusterrank ", rank);
            }
        }
        if bounds.blocks_are_clusters {
            put!(out, "\n.blocksareclusters");
        }
    }

    pub(super) fn declarations(&mut self) {
        let usage = self.state.usage;
        if usage.frame_bytes != 0 {
            put!(&mut self.out, "\t.local .align ", 1u64 << usage.frame_align, " .b8 ");
            self.frame_name();
            put!(&mut self.out, "[", usage.frame_bytes, "];\n");
        }
        if usage.spill_bytes != 0 {
            put!(&mut self.out, "\t.local .align 16 .b8 __spill_area[", usage.spill_bytes, "];\n");
        }
        for class in Class::ALL {
            let count = self.state.register_counts[class as usize];
            if count != 0 {
                put!(&mut self.out, "\t.reg .", class.untyped().word(), " ", registers::prefix(class));
                put!(&mut self.out, "<", count + 1, ">;\n");
            }
        }
    }
}

fn put_extents(out: &mut Vec<u8>, directive: &str, [x, y, z]: [u32; 3]) {
    put!(out, "\n", directive, " ", x, ", ", y, ", ", z);
}
