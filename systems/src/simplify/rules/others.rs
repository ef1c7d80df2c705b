//! Addresses, `freeze`, and values that are put together from parts.

use heddle_components::prelude::*;

use super::{Rewrite, Simplifier};
use crate::analysis::speculation::is_never_poison;

impl Simplifier<'_> {
    #[inline]
    pub(super) fn rewrite_other(&mut self, inst: &Inst) -> Option<Rewrite> {
        let [x, y, _] = inst.args;
        let inner = self.f[x];
        match inst.op {
            Op::PtrAdd if self.f.constant(y)? == 0 => rule!("offset-zero", x),
            // (p + a) + b = p + (a + b), for constants
            Op::PtrAdd => {
                let (base, first) = self.f.as_binary_with(x, Op::PtrAdd)?;
                let sum = self.inst_with(Op::PtrAdd, base, first.wrapping_add(self.f[y].bits()));
                rule!("offset-twice", sum.with_flags(inst.flags & inner.flags & Flags::INBOUNDS))
            }

            Op::ExtractLane if inner.op == Op::Build => {
                rule!("lane-of-pair", *self.f.operands(x).get(self.f.constant(y)? as usize)?)
            }
            Op::Freeze if is_never_poison(&self.f, x) => rule!("freeze-of-defined", x),
            _ => None,
        }
    }

    /// Of the instructions with a list of operands, only a pair of 16-bit floats has rules.
    pub(super) fn rewrite_list(&mut self, inst: &Inst) -> Option<Rewrite> {
        let (Op::Build, &[low, high]) = (inst.op, inst.operands(&self.f.state.pool)) else { return None };
        if let (Some(low), Some(high)) = (self.f.constant(low), self.f.constant(high))
            && inst.ty.is_packed()
        {
            return rule!("pair-of-constants", self.constant(inst.ty, low | high << 16));
        }
        // <p[0], p[1]> = p
        match (self.f.as_binary_with(low, Op::ExtractLane)?, self.f.as_binary_with(high, Op::ExtractLane)?) {
            ((pair, 0), (same, 1)) if pair == same && self.f.ty(pair) == inst.ty => rule!("pair-of-own-lanes", pair),
            _ => None,
        }
    }
}
