//! What can be said of instructions with effects, without MemorySSA.

use heddle_components::prelude::*;

use super::{Gvn, SPLIT_OFFSETS};
use crate::analysis::{alias, ranges};
use crate::simplify::fold;

/// Log2 of the widest access, past which alignment gains nothing.
const MOST_ALIGN: u32 = 4;

impl Gvn<'_> {
    /// Returns what stands for the instruction: itself, another value, or none where it does nothing.
    #[inline]
    pub(super) fn visit_effect(&mut self, inst: Inst, value: Value) -> Value {
        let [first, second, third] = inst.args;
        match inst.op {
            Op::Load | Op::Store if inst.is_plain_access() => {
                self.b.f.inst_mut(value).aux = inst.aux.max(self.known_alignment(first));
                if self.splits_offsets() {
                    if !(self.skips_unchanged && self.was_split(first)) {
                        self.shorten_address(value);
                        self.split_address(value);
                    }
                    self.share_alignment(value);
                }
                if inst.op == Op::Load { self.visit_load(value) } else { self.visit_access(value) }
            }
            Op::Memcpy | Op::Memmove | Op::Memset if inst.is_plain_access() => {
                let mut transfer = inst.with_aux(inst.aux.max(self.known_alignment(first)));
                if inst.op != Op::Memset {
                    transfer.set_source_align(inst.source_align().max(self.known_alignment(second)));
                }
                *self.b.f.inst_mut(value) = transfer;
                if first == second || self.b.f.constant(third) == Some(0) { Value::NONE } else { value }
            }
            Op::Asm | Op::Intrinsic if self.splits_offsets() && !self.skips_unchanged && inst.may_take_addresses() => {
                self.split_operands(value);
                value
            }
            Op::Assume if self.b.f[first].op == Op::Const && !inst.starts_noalias_run() => Value::NONE,
            Op::Assume => {
                self.b.ranges.assume(&self.b.f, first, true);
                self.note_fixed_conditions();
                value
            }
            _ => value,
        }
    }

    #[inline]
    fn splits_offsets(&self) -> bool {
        self.memory.is_some() && self.b.f.settings().is_on(&SPLIT_OFFSETS)
    }

    /// Whether an earlier walk left the pointer as it is.
    #[inline]
    fn was_split(&self, pointer: Value) -> bool {
        (1..self.b.f.state.numberings).contains(&self.b.f.numbered_in(pointer))
    }

    #[inline]
    fn known_alignment(&self, pointer: Value) -> u8 {
        self.b.ranges.row(pointer).trailing_zeros().min(MOST_ALIGN) as u8
    }

    fn visit_load(&mut self, load: Value) -> Value {
        let inst = self.b.f[load];
        if !inst.ty.fits_register() {
            return load;
        }
        // An earlier walk may have seen a range that the load has lost since.
        self.b.ranges.set(load, ranges::loaded_range(&inst));
        if let Some(constant) = self.load_from_initialiser(&inst) {
            return constant;
        }
        if let Some(bits) = self.stack.as_ref().and_then(|stack| stack.load(&self.b.f, load)) {
            self.b.f.count("gvn-stack.loads", 1);
            return self.b.constant(inst.ty, bits);
        }
        let never_changes = inst.has(Flags::INVARIANT) || alias::is_constant(self.b.f.ty(inst.args[0]).space());
        if never_changes { self.number_invariant_load(load) } else { self.visit_access(load) }
    }

    fn load_from_initialiser(&mut self, load: &Inst) -> Option<Value> {
        let f = &self.b.f;
        let (mut base, mut offset) = f.split_offset(load.args[0]);
        if let Some(source) = f.as_unary(base, Op::SpaceCast) {
            let (inner_base, inner_offset) = f.split_offset(source);
            base = inner_base;
            offset = offset.wrapping_add(inner_offset);
        }
        if f[base].op != Op::Global {
            return None;
        }
        let (constant, addend) = fold::constant_load(f.program, f[base].symbol(), offset, load.ty)?;
        let constant = self.b.floating(constant);
        Some(if addend == 0 { constant } else { self.b.binary_with(Op::PtrAdd, constant, addend as u64) })
    }

    /// A load from memory that never changes is numbered as a pure instruction is.
    fn number_invariant_load(&mut self, load: Value) -> Value {
        let probe = self.b.expressions.find(&self.b.f, &self.b.f[load]);
        if probe.leader.is_none() || !self.b.is_available(probe.leader) {
            self.b.expressions.insert(probe, load);
            return load;
        }
        self.b.f.count("gvn.loads", 1);
        self.take_content(probe.leader, load)
    }
}
