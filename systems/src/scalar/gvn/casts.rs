//! Chains of casts, and arithmetic that can be done at the width of its result.

use heddle_components::prelude::*;

use super::{Rewrite, Sweep, to};

impl Sweep<'_> {
    #[inline]
    pub(super) fn simplify_cast(&mut self, inst: &Inst) -> Option<Rewrite> {
        use {Op::*, Option::None};
        let (op, ty, x) = (inst.op, inst.ty, inst.args[0]);
        let inner = self.f[x];
        let [source, second, third] = inner.args;
        if inner.ty == ty {
            return to(x);
        }
        match (op, inner.op) {
            (Bitcast, Bitcast) | (ZExt, ZExt) | (SExt, SExt) | (Trunc, Trunc) | (FExt, FExt) => {
                to(Inst::new(op, ty, [source]))
            }
            (SExt, ZExt) => to(Inst::new(ZExt, ty, [source])),
            (Trunc, ZExt | SExt) => to(self.resize(inner.op, source, ty)),
            (IntToPtr, PtrToInt) | (PtrToInt, IntToPtr) | (SpaceCast, SpaceCast) if self.f.ty(source) == ty => {
                to(source)
            }
            (FTrunc, FExt) if self.f.ty(source) == ty && !self.f.flushes_subnormals() => to(source),
            // A double has more than twice a float's digits, so rounding once more changes nothing.
            (FTrunc, FAdd | FSub | FMul | FDiv)
                if (inner.ty, ty) == (Type::F64, Type::F32)
                    && (inner.op != FDiv || self.f.settings().precise_division) =>
            {
                to(Inst { ty, args: self.narrow_floats(&inner)?, ..inner })
            }
            (ZExt, Trunc) if self.f.ty(source) == ty => to(self.with(And, source, inner.ty.mask())),
            (SExt, Trunc) if self.fits(source, inner.ty) => to(self.resize(SExt, source, ty)),
            (Trunc | ZExt | SExt | UToF | SToF, Select) if self.f[second].op == Const && self.f[third].op == Const => {
                let (if_true, if_false) =
                    (self.make(Inst::new(op, ty, [second])), self.make(Inst::new(op, ty, [third])));
                to(Inst::new(Select, ty, [source, if_true, if_false]))
            }
            (PtrToInt, Select) if self.f[second].op == Const || self.f[third].op == Const => {
                let [if_true, if_false] = [second, third].map(|arm| self.make(Inst::new(op, ty, [arm])));
                to(Inst::new(Select, ty, [source, if_true, if_false]))
            }
            (SExt, _) if self.known(x).is_non_negative() => to(Inst::new(ZExt, ty, [x])),
            (UToF, ZExt) | (SToF, SExt) if self.f.ty(source).bits() >= 32 => to(Inst::new(op, ty, [source])),
            (SToF, ZExt) if self.f.ty(source).bits() >= 32 => to(Inst::new(UToF, ty, [source])),
            (Trunc, And) if self.f.constant(second).is_some_and(|mask| mask & ty.mask() == ty.mask()) => {
                to(Inst::new(Trunc, ty, [source]))
            }
            (Trunc, Or) if self.known(second).zeros & ty.mask() == ty.mask() => to(Inst::new(Trunc, ty, [source])),
            (Trunc, Or) if self.known(source).zeros & ty.mask() == ty.mask() => to(Inst::new(Trunc, ty, [second])),
            (Trunc, _) if ty == Type::I32 && self.narrows(x, 3) => {
                let (left, right) = (self.resize(ZExt, source, ty), self.resize(ZExt, second, ty));
                to(Inst::new(inner.op, ty, [left, right]))
            }
            (IntToPtr, Add) => {
                // Arithmetic on an address that went through an integer.
                let (pointer, offset) = [(source, second), (second, source)]
                    .into_iter()
                    .find_map(|(address, offset)| Some((self.as_unary(address, PtrToInt)?, offset)))?;
                (self.f.ty(pointer) == ty && self.f[offset].op == Const)
                    .then(|| Inst::new(PtrAdd, ty, [pointer, offset]).into())
            }
            _ => None,
        }
    }

    /// Whether `value`, as a signed number, is one of the type `narrow`.
    fn fits(&self, value: Value, narrow: Type) -> bool {
        let facts = self.known(value);
        Facts::any(narrow).contains(facts.low.into(), facts.high.into())
    }

    /// Whether the low 32 bits of `value` can be computed without its high ones, and with no cast that stays.
    fn narrows(&self, value: Value, depth: u32) -> bool {
        let Inst { op, args: [left, right, _], .. } = self.f[value];
        let is_free = |operand: Value| match self.f[operand].op {
            Op::Const | Op::ZExt | Op::SExt => true,
            _ => depth > 0 && self.narrows(operand, depth - 1),
        };
        match op {
            Op::Add | Op::Sub | Op::Mul | Op::And | Op::Or | Op::Xor => is_free(left) && is_free(right),
            Op::Shl => self.f.constant(right).is_some_and(|by| by < 32) && is_free(left),
            _ => false,
        }
    }
}
