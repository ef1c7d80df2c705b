//! Identities of floats, addresses and packed pairs, and what can be said of instructions with effects.
//!
//! A float identity must hold for NaN, for -0 and where subnormals are flushed, unless a flag waives that.

use heddle_components::prelude::*;

use super::{Rewrite, SPLIT_OFFSETS, Sweep, to};
use crate::analysis::alias;
use crate::analysis::speculation::is_never_poison;
use crate::scalar::fold;

impl Sweep<'_> {
    #[inline]
    pub(super) fn simplify_other(&mut self, inst: &Inst) -> Option<Rewrite> {
        let [x, y, _] = inst.args;
        let inner = self.f[x];
        match inst.op {
            Op::PtrAdd if inner.op == Op::Select && self.chosen_arm(x) != x => {
                to(Inst { args: [self.chosen_arm(x), y, Value::NONE], ..*inst })
            }
            Op::PtrAdd => {
                let offset = self.f.constant(y)?;
                if offset == 0 {
                    return to(x);
                }
                let (base, earlier) = self.as_with(x, Op::PtrAdd)?;
                to(self
                    .with(Op::PtrAdd, base, earlier.wrapping_add(offset))
                    .with_flags(inst.flags & inner.flags & Flags::INBOUNDS))
            }
            Op::Part if inner.op == Op::Pack => to(self.f.operands(x)[inst.imm as usize]),
            Op::ExtractLane if inner.op == Op::Build => to(*self.f.operands(x).get(self.f.constant(y)? as usize)?),
            Op::Freeze if is_never_poison(&self.f, x) => to(x),
            Op::FNeg if inner.op == Op::FNeg => to(inner.args[0]),
            Op::FAbs if matches!(inner.op, Op::FNeg | Op::FAbs) => to(Inst::new(Op::FAbs, inst.ty, [inner.args[0]])),
            Op::FCmp if matches!(inst.float_cond(), FloatCond::False | FloatCond::True) => {
                to(self.constant(Type::I1, u64::from(inst.aux != 0)))
            }
            Op::FCmp if self.f.ty(x) == Type::F64 => to(Inst { args: self.narrow_floats(inst)?, ..*inst }),
            Op::FAdd | Op::FSub | Op::FMul | Op::FDiv if inst.ty.is_float() => self.simplify_float(inst),
            _ => None,
        }
    }

    /// The two operands of a double operation as floats, where both are such.
    pub(super) fn narrow_floats(&mut self, inst: &Inst) -> Option<[Value; 3]> {
        let is_float = |value: Value| match self.f[value].op {
            Op::FExt => self.f.ty(self.f[value].args[0]) == Type::F32,
            Op::Const => f64::from(f64::from_bits(self.f[value].bits()) as f32).to_bits() == self.f[value].bits(),
            _ => false,
        };
        let [x, y, _] = inst.args;
        if self.f.flushes_subnormals() || !is_float(x) || !is_float(y) {
            return None;
        }
        let [x, y] = [x, y].map(|value| self.make(Inst::new(Op::FTrunc, Type::F32, [value])));
        Some([x, y, Value::NONE])
    }

    fn simplify_float(&mut self, inst: &Inst) -> Option<Rewrite> {
        let (ty, [x, y, _]) = (inst.ty, inst.args);
        let c = fold::to_double(ty, self.f.constant(y)?);
        // Even adding nothing flushes a subnormal.
        let keeps = ty == Type::F64 || !self.f.flushes_subnormals();
        match inst.op {
            Op::FAdd | Op::FSub if c == 0.0 && keeps => {
                (c.is_sign_negative() == (inst.op == Op::FAdd) || inst.has(Flags::NSZ)).then(|| x.into())
            }
            Op::FMul | Op::FDiv if c == 1.0 && keeps => to(x),
            Op::FMul if c == -1.0 && keeps => to(Inst::new(Op::FNeg, ty, [x])),
            Op::FMul if c == 0.0 && inst.has(Flags::NNAN | Flags::NSZ) => to(y),
            Op::FDiv if ty.bits() >= 32 => {
                let is_exact = c.to_bits() << 12 == 0;
                if !(is_exact || inst.has(Flags::ARCP)) || !(1e-30..1e30).contains(&c.abs()) {
                    return None;
                }
                let reciprocal = self.constant(ty, fold::from_double(ty, 1.0 / c)?);
                to(Inst::new(Op::FMul, ty, [x, reciprocal]).with_flags(inst.flags))
            }
            _ => None,
        }
    }

    pub(super) fn simplify_list(&mut self, inst: &Inst) -> Option<Rewrite> {
        let (Op::Build, &[low, high]) = (inst.op, inst.operands(&self.f.state.pool)) else { return None };
        if let (Some(low), Some(high)) = (self.f.constant(low), self.f.constant(high)) {
            return inst.ty.is_packed().then(|| self.constant(inst.ty, low | high << 16).into());
        }
        match (self.as_with(low, Op::ExtractLane)?, self.as_with(high, Op::ExtractLane)?) {
            ((pair, 0), (same, 1)) if pair == same && self.f.ty(pair) == inst.ty => to(pair),
            _ => None,
        }
    }

    /// Returns what stands for the instruction: itself, another value, or none where it does nothing.
    #[inline]
    pub(super) fn visit_effect(&mut self, inst: Inst, value: Value) -> Value {
        let [first, second, third] = inst.args;
        match inst.op {
            Op::Load | Op::Store if inst.is_plain_access() => {
                let (pointer, access) = (self.chosen_arm(first), self.f.inst_mut(value));
                access.args[0] = pointer;
                access.aux = access.aux.max(self.facts[pointer].trailing_zeros().min(4) as u8);
                if self.memory.is_some() && self.f.settings().is_on(&SPLIT_OFFSETS) {
                    self.split_address(value);
                    self.share_alignment(value);
                }
                match inst.op {
                    Op::Load => self.visit_load(value),

                    _ => self.visit_access(value),
                }
            }
            Op::Memcpy | Op::Memmove | Op::Memset if inst.is_plain_access() => {
                let copy = self.f.inst_mut(value);
                copy.aux = copy.aux.max(self.facts[first].trailing_zeros().min(4) as u8);
                if inst.op != Op::Memset {
                    copy.imm = copy.imm.max(self.facts[second].trailing_zeros().min(4));
                }
                if first == second || self.f.constant(third) == Some(0) { Value::NONE } else { value }
            }
            Op::Assume if self.f[first].op == Op::Const => Value::NONE,
            Op::Assume => {
                self.assume(first, true, 3);
                value
            }
            _ => value,
        }
    }

    fn visit_load(&mut self, load: Value) -> Value {
        let inst = self.f[load];
        if !inst.ty.is_simple() {
            return load;
        }
        // An earlier sweep may have seen a range that the load has lost since.
        self.facts[load] = match inst.bound().filter(|&bound| inst.ty.is_int() && u64::from(bound) <= inst.ty.mask()) {
            Some(bound) => Facts::between_unsigned(inst.ty, 0, u64::from(bound) - 1).with_zeros(inst.ty, 0),
            None => Facts::default(),
        };
        let (base, offset) = self.f.split_offset(inst.args[0]);
        let (base, further) = self.as_unary(base, Op::SpaceCast).map_or((base, 0), |cast| self.f.split_offset(cast));
        if self.f[base].op == Op::Global
            && let Some((found, addend)) =
                fold::constant_load(self.f.program, self.f[base].symbol(), offset.wrapping_add(further), inst.ty)
        {
            let found = self.floating(found);
            return if addend == 0 { found } else { self.make_with(Op::PtrAdd, found, addend as u64) };
        }
        if !inst.has(Flags::INVARIANT) && !alias::is_constant(self.f.ty(inst.args[0]).space()) {
            return self.visit_access(load);
        }
        self.number_load(load)
    }

    /// Merges a load with an equal one from memory that never changes.
    fn number_load(&mut self, load: Value) -> Value {
        let inst = self.f[load];
        let probe = self.scratch.expressions.find(&self.f, &inst);
        if probe.leader.is_none() || !self.is_available(probe.leader) {
            self.scratch.expressions.lead(probe, load);
            return load;
        }
        self.reuse_result(probe.leader, load);
        self.f.count("gvn.loads", 1);
        probe.leader
    }
}
