//! Chains of casts, and arithmetic that can be done at the width of its result.

use heddle_components::prelude::Op::{
    Add, And, Bitcast, Const, FAdd, FDiv, FExt, FMul, FSub, FTrunc, IntToPtr, Mul, Or, PtrAdd, PtrToInt, SExt, SToF,
    Select, Shl, SpaceCast, Sub, Trunc, UToF, Xor, ZExt,
};
use heddle_components::prelude::*;

use super::{Rewrite, Simplifier};

/// How deep to look into arithmetic that may be narrowed.
const MOST_DEPTH: u32 = 3;

impl Simplifier<'_> {
    #[inline]
    pub(super) fn rewrite_cast(&mut self, inst: &Inst) -> Option<Rewrite> {
        let Inst { op, ty, args: [x, ..], .. } = *inst;
        let inner = self.f[x];
        let [a, b, c] = inner.args;
        if inner.ty == ty {
            return rule!("cast-to-same", x);
        }
        match (op, inner.op) {
            // zext(zext a) = zext a, and so on
            (Bitcast, Bitcast) | (ZExt, ZExt) | (SExt, SExt) | (Trunc, Trunc) | (FExt, FExt) => {
                rule!("cast-twice", Inst::new(op, ty, [a]))
            }
            // sext(zext a) = zext a
            (SExt, ZExt) => rule!("sext-of-zext", Inst::new(ZExt, ty, [a])),
            // trunc(ext a) = a, resized
            (Trunc, ZExt | SExt) => rule!("trunc-of-extension", self.resize(inner.op, a, ty)),
            // inttoptr(ptrtoint a) = a, and so on
            (IntToPtr, PtrToInt) | (PtrToInt, IntToPtr) | (SpaceCast, SpaceCast) if self.f.ty(a) == ty => {
                rule!("pointer-round-trip", a)
            }
            // fptrunc(fpext a) = a
            (FTrunc, FExt) if self.f.ty(a) == ty && !self.f.flushes_subnormals() => rule!("float-round-trip", a),
            // fptrunc(fpext a + fpext b) = a + b. A double has more than twice a float's digits, so rounding once more
            // changes nothing.
            (FTrunc, FAdd | FSub | FMul | FDiv)
                if inner.ty == Type::F64
                    && ty == Type::F32
                    && (inner.op != FDiv || self.f.settings().precise_division) =>
            {
                rule!("narrow-float-arithmetic", Inst { ty, args: self.narrow_floats(&inner)?, ..inner })
            }
            // zext(trunc a) = a & mask
            (ZExt, Trunc) if self.f.ty(a) == ty => rule!("zext-of-trunc", self.inst_with(And, a, inner.ty.mask())),
            // sext(trunc a) = a, resized, where the truncation loses nothing
            (SExt, Trunc) if self.fits_signed(a, inner.ty) => rule!("sext-of-trunc", self.resize(SExt, a, ty)),
            // cast(a ? b : c) = a ? cast b : cast c, where both fold
            (Trunc | ZExt | SExt | UToF | SToF, Select) if self.f[b].op == Const && self.f[c].op == Const => {
                rule!("cast-of-select", self.cast_arms(op, &inner, ty))
            }
            // ptrtoint(a ? b : null) = a ? ptrtoint b : 0
            (PtrToInt, Select) if self.f[b].op == Const || self.f[c].op == Const => {
                rule!("ptrtoint-of-select", self.cast_arms(op, &inner, ty))
            }
            // ptrtoint(long pointer of a) = zext(ptrtoint a), for a 32-bit pointer into the same space
            (PtrToInt, SpaceCast) if self.f.ty(a) == Type::short_ptr(inner.ty.space()) => {
                rule!("ptrtoint-of-short", Inst::new(ZExt, ty, [self.cast(PtrToInt, a, Type::I32)]))
            }
            // sext x = zext x, where x >= 0
            (SExt, _) if self.range(x).is_non_negative() => rule!("sext-of-non-negative", Inst::new(ZExt, ty, [x])),
            // uitofp(zext a) = uitofp a, and so on
            (UToF, ZExt) | (SToF, SExt | ZExt) if self.f.ty(a).bits() >= 32 => {
                rule!("float-of-extension", Inst::new(if inner.op == ZExt { UToF } else { SToF }, ty, [a]))
            }
            // trunc(a & b) = trunc a, where b keeps all the low bits
            (Trunc, And) if self.f.constant(b).is_some_and(|mask| mask & ty.mask() == ty.mask()) => {
                rule!("trunc-of-mask", Inst::new(Trunc, ty, [a]))
            }
            // trunc(a | b) = trunc a, where b has no low bits
            (Trunc, Or) if self.has_no_bits_in(b, ty) || self.has_no_bits_in(a, ty) => {
                rule!("trunc-of-or", Inst::new(Trunc, ty, [if self.has_no_bits_in(b, ty) { a } else { b }]))
            }
            // trunc(a + b) = trunc a + trunc b, where both truncations fold
            (Trunc, _) if ty == Type::I32 && self.narrows_freely(x, MOST_DEPTH) => {
                let left = self.resize(ZExt, a, ty);
                let right = self.resize(ZExt, b, ty);
                rule!("narrow-arithmetic", Inst::new(inner.op, ty, [left, right]))
            }
            // inttoptr(ptrtoint p + b) = p + b, for a constant b
            (IntToPtr, Add) if self.f[b].op == Const => {
                let pointer = self.f.as_unary(a, PtrToInt).filter(|&pointer| self.f.ty(pointer) == ty)?;
                rule!("offset-through-integer", Inst::new(PtrAdd, ty, [pointer, b]))
            }
            _ => None,
        }
    }

    fn cast_arms(&mut self, op: Op, select: &Inst, to: Type) -> Inst {
        let [condition, if_true, if_false] = select.args;
        Inst::new(Select, to, [condition, self.cast(op, if_true, to), self.cast(op, if_false, to)])
    }

    fn has_no_bits_in(&self, value: Value, narrow: Type) -> bool {
        self.range(value).zeros & narrow.mask() == narrow.mask()
    }

    pub(super) fn fits_signed(&self, value: Value, narrow: Type) -> bool {
        let range = self.range(value);
        ValueRange::full(narrow).contains(range.low.into(), range.high.into())
    }

    /// Whether truncating `value` to 32 bits leaves no cast.
    pub(super) fn truncates_freely(&self, value: Value) -> bool {
        matches!(self.f[value].op, Const | ZExt | SExt) || self.narrows_freely(value, MOST_DEPTH - 1)
    }

    /// Whether the low 32 bits of `value` can be computed without its high ones, and with no cast that stays.
    fn narrows_freely(&self, value: Value, depth: u32) -> bool {
        let Inst { op, args: [left, right, _], .. } = self.f[value];
        let is_free = |operand: Value| match self.f[operand].op {
            Const | ZExt | SExt => true,
            _ => depth > 0 && self.narrows_freely(operand, depth - 1),
        };
        match op {
            Add | Sub | Mul | And | Or | Xor => is_free(left) && is_free(right),
            Shl => self.f.constant(right).is_some_and(|by| by < 32) && is_free(left),
            _ => false,
        }
    }
}
