//! Floating point. An identity must hold for NaN, for -0 and where subnormals are flushed, unless a flag waives that.

use heddle_components::prelude::*;

use super::{Rewrite, Simplifier, fold};

impl Simplifier<'_> {
    #[inline]
    pub(super) fn rewrite_float(&mut self, inst: &Inst) -> Option<Rewrite> {
        let inner = self.f[inst.args[0]];
        match inst.op {
            // -(-a) = a
            Op::FNeg if inner.op == Op::FNeg => rule!("fneg-twice", inner.args[0]),
            // |-a| = |a|
            Op::FAbs if matches!(inner.op, Op::FNeg | Op::FAbs) => {
                rule!("fabs-ignores-sign", Inst::new(Op::FAbs, inst.ty, [inner.args[0]]))
            }
            Op::FCmp if matches!(inst.float_cond(), FloatCond::False | FloatCond::True) => {
                rule!("fcmp-constant", self.boolean(inst.float_cond() == FloatCond::True))
            }
            // fpext a < fpext b = a < b
            Op::FCmp if inner.ty == Type::F64 => {
                rule!("narrow-fcmp", Inst { args: self.narrow_floats(inst)?, ..*inst })
            }
            Op::FAdd | Op::FSub | Op::FMul | Op::FDiv if inst.ty.is_float() => self.float_with_constant(inst),
            _ => None,
        }
    }

    fn float_with_constant(&mut self, inst: &Inst) -> Option<Rewrite> {
        let Inst { ty, args: [x, y, _], .. } = *inst;
        let c = fold::to_double(ty, self.f.constant(y)?);
        // Even adding nothing flushes a subnormal.
        let keeps_subnormals = ty == Type::F64 || !self.f.flushes_subnormals();
        let keeps_zeros_sign = c.is_sign_negative() == (inst.op == Op::FAdd) || inst.has(Flags::NSZ);
        match inst.op {
            // x + -0 = x, and x - 0 = x
            Op::FAdd | Op::FSub if c == 0.0 && keeps_subnormals && keeps_zeros_sign => rule!("fadd-zero", x),
            Op::FMul | Op::FDiv if c == 1.0 && keeps_subnormals => rule!("fmul-one", x),
            Op::FMul if c == -1.0 && keeps_subnormals => rule!("fmul-minus-one", Inst::new(Op::FNeg, ty, [x])),
            Op::FMul if c == 0.0 && inst.has(Flags::NNAN | Flags::NSZ) => rule!("fmul-zero", y),
            // x / c = x * (1 / c)
            Op::FDiv if ty.bits() >= 32 && (1e-30..1e30).contains(&c.abs()) => {
                let is_power_of_two = c.to_bits() << 12 == 0;
                if !is_power_of_two && !inst.has(Flags::ARCP) {
                    return None;
                }
                let reciprocal = self.constant(ty, fold::from_double(ty, 1.0 / c)?);
                rule!("fdiv-by-reciprocal", Inst::new(Op::FMul, ty, [x, reciprocal]).with_flags(inst.flags))
            }
            _ => None,
        }
    }

    /// The two operands of an operation on doubles as floats, where both are such.
    pub(super) fn narrow_floats(&mut self, inst: &Inst) -> Option<[Value; 3]> {
        let is_float = |value: Value| match self.f[value] {
            Inst { op: Op::FExt, args: [source, ..], .. } => self.f.ty(source) == Type::F32,
            constant @ Inst { op: Op::Const, .. } => {
                f64::from(f64::from_bits(constant.bits()) as f32).to_bits() == constant.bits()
            }
            _ => false,
        };
        let [x, y, _] = inst.args;
        if self.f.flushes_subnormals() || !is_float(x) || !is_float(y) {
            return None;
        }
        Some([self.cast(Op::FTrunc, x, Type::F32), self.cast(Op::FTrunc, y, Type::F32), Value::NONE])
    }
}
