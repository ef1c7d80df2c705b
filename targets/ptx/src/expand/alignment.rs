//! The alignment that a function's accesses need of module variables.
//!
//! CUDA code reads a `float` array as `float4` without declaring it so aligned, and nvcc's output makes that work.
//! So a variable is aligned for the widest access that is derived from it, and for any access at all once its address
//! goes where it is not followed.

use heddle_components::prelude::*;

use super::Expander;
use crate::variables::{least_alignment, widest_alignment};

#[derive(Default)]
pub struct Origins {
    /// The `Global` that each pointer is derived from, if any.
    of: Table<Value, Value>,
    phis: Vec<Value>,
}

impl Expander<'_> {
    /// Fills in `Emitted::alignments`. The references must be complete.
    pub(super) fn find_alignments(&mut self) {
        let f = self.f;
        let can_gain = |&symbol: &SymbolId| {
            let variable = f.program.variable(symbol);
            variable.is_some_and(|info| least_alignment(&f.program.symbols[symbol], info) < widest_alignment(info))
        };
        if !self.emitted.references.iter().any(can_gain) {
            return;
        }
        self.scratch.origins.follow(f, self.cfg, &mut self.emitted.alignments);
    }
}

/// The alignment of a variable whose address goes where it is not followed.
const ANY_ACCESS: u8 = u8::MAX;

impl Origins {
    fn follow(&mut self, f: &Func, cfg: &Cfg, alignments: &mut Vec<(SymbolId, u8)>) {
        self.of.reset(f.value_count(), Value::NONE);
        self.phis.clear();
        let mut require = |global: Value, align: u8| {
            let entry = (f[global].symbol(), align);
            if alignments.last() != Some(&entry) {
                alignments.push(entry);
            }
        };
        for user in cfg.order.iter().flat_map(|&block| f.values_of(block)) {
            let inst = &f[user];
            if inst.op.is_int_arithmetic() || inst.op.is_float_arithmetic() {
                continue;
            }
            if inst.op == Op::Phi {
                self.phis.push(user);
            }
            for (index, &operand) in f.operands(user).iter().enumerate() {
                let global = self.find(f, operand);
                match inst.op {
                    _ if global.is_none() => {}
                    Op::Load | Op::Store | Op::Rmw | Op::CmpXchg if index == 0 => require(global, inst.aux),
                    Op::PtrAdd | Op::SpaceCast | Op::Select | Op::Phi if self.of[user].is_none() => {
                        self.of[user] = global;
                    }
                    Op::Select if self.of[user] == global => {}
                    Op::Phi | Op::ICmp => {}
                    _ => require(global, ANY_ACCESS),
                }
            }
        }
        // Only now are the operands on backward edges known.
        for &phi in &self.phis {
            for global in f.operands(phi).iter().map(|&operand| self.find(f, operand)) {
                if global.is_some() && global != self.of[phi] {
                    require(global, ANY_ACCESS);
                }
            }
        }
        alignments.sort_unstable();
        alignments.dedup();
    }

    #[inline]
    fn find(&self, f: &Func, pointer: Value) -> Value {
        if f[pointer].op == Op::Global { pointer } else { self.of[pointer] }
    }
}
