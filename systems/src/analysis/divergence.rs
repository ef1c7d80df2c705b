//! Which values can differ between the threads of a warp.
//!
//! Divergence starts at the thread's index and at the instructions that the opcode table marks, and flows through
//! operands, and from a branch to the phis where its paths meet. The answer guides choices of cost, never of
//! correctness, so a join is charged only to the branch of its immediate dominator.

use fixedbitset::FixedBitSet;
use heddle_components::prelude::*;

#[derive(Default)]
pub struct Divergence {
    divergent: FixedBitSet,
    is_computed: bool,
}

/// Each sweep carries divergence round one more loop.
const MOST_SWEEPS: usize = 4;

impl Divergence {
    /// Forgets the previous function.
    pub fn reset(&mut self) {
        self.is_computed = false;
    }

    /// Does nothing where it has run since `reset`.
    pub fn compute(&mut self, f: &Func, cfg: &Cfg) {
        if std::mem::replace(&mut self.is_computed, true) {
            return;
        }
        self.divergent.reset(f.value_count());
        if !f.is_kernel() {
            self.divergent.insert_range(1..f.state.info.params.len() + 1);
        }
        for _ in 0..MOST_SWEEPS {
            let before = self.divergent.count_ones(..);
            for &block in &cfg.order {
                let is_split = block != Block::ENTRY && self.is_divergent(f.terminator(cfg.dominator(block)));
                let is_header = cfg.predecessors(block).iter().any(|&from| cfg.dominates(block, from));
                for value in f.values_of(block) {
                    let inst = &f[value];
                    let is_source = match inst.op {
                        Op::Sreg => matches!(inst.sreg(), Sreg::TidX | Sreg::TidY | Sreg::TidZ | Sreg::LaneId),
                        Op::Load => f.ty(inst.args[0]).space() == Space::LOCAL,
                        Op::Phi => is_split && !is_header,
                        _ => inst.effects().contains(Effects::DIVERGENT),
                    };
                    if is_source || f.operands(value).iter().any(|&operand| self.is_divergent(operand)) {
                        self.divergent.insert(value.index());
                    }
                }
            }
            if self.divergent.count_ones(..) == before {
                break;
            }
        }
    }

    pub fn is_divergent(&self, value: Value) -> bool {
        self.divergent.contains(value.index())
    }
}

/// A proof, for where correctness is at stake: `value` is plain arithmetic on constants, a kernel's scalar parameters
/// and the extents of the launch.
pub fn is_surely_uniform(f: &Func, value: Value) -> bool {
    fn follow(f: &Func, value: Value, depth: u32) -> bool {
        match f[value].op {
            Op::Const => true,
            Op::Param => f.is_kernel(),
            Op::Sreg => matches!(
                f[value].sreg(),
                Sreg::NtidX | Sreg::NtidY | Sreg::NtidZ | Sreg::NctaidX | Sreg::NctaidY | Sreg::NctaidZ
            ),
            op if op.is_int_arithmetic() || matches!(op, Op::Trunc | Op::ZExt | Op::SExt | Op::ICmp) => {
                depth > 0 && f.operands(value).iter().all(|&operand| follow(f, operand, depth - 1))
            }
            _ => false,
        }
    }
    follow(f, value, 4)
}
