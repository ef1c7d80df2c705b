//! What can be done with `fp128` and its kin without arithmetic: they are moved as bits, and their sign is one bit.

use heddle_components::prelude::*;

use super::Builder;

impl Builder<'_> {
    /// Refuses to compute with a foreign float.
    #[inline(always)]
    pub fn check_computable(&self, ty: Type) -> Result<()> {
        match self.types().aggregate(ty).and_then(|aggregate| aggregate.foreign) {
            None => Ok(()),
            Some(name) => Err(Error::unsupported(format!("a GPU cannot compute with {name}, only store and move it"))),
        }
    }

    /// The bits of a foreign float; any other value as it is.
    pub(super) fn unwrapped(&mut self, value: Value) -> Value {
        match self.layout().foreign_bits(self.ty(value)) {
            Some(bits) => self.emit(Inst::new(Op::ExtractValue, bits, [value])),
            None => value,
        }
    }

    /// Undoes `unwrapped`, for a value of type `ty`.
    pub(super) fn wrapped(&mut self, bits: Value, ty: Type) -> Value {
        if self.layout().foreign_bits(ty).is_some() { self.emit_list(Op::Build, ty, &[bits]) } else { bits }
    }

    /// A foreign float has no cast but `bitcast`. Casts of other aggregates are left for the verifier to refuse.
    #[cold]
    pub(super) fn cast_foreign_float(&mut self, op: Op, value: Value, to: Type) -> Result<Value> {
        if op != Op::Bitcast {
            self.check_computable(self.ty(value))?;
            self.check_computable(to)?;
        }
        let mut value = self.unwrapped(value);
        let bits = self.layout().foreign_bits(to).unwrap_or(to);
        if self.ty(value) != bits || bits.is_aggregate() {
            value = self.emit(Inst::new(op, bits, [value]));
        }
        Ok(self.wrapped(value, to))
    }

    /// `fneg`.
    #[inline]
    pub fn negate(&mut self, flags: Flags, value: Value) -> Result<Value> {
        let ty = self.ty(value);
        if let Some(negated) = self.change_foreign_sign(Op::FNeg, &[value]) {
            return Ok(negated);
        }
        self.check_computable(ty)?;
        Ok(self.emit(Inst::new(Op::FNeg, ty, [value]).with_flags(flags)))
    }

    /// `FNeg`, `FAbs` or `CopySign` of an `fp128` or an `x86_fp80`. A `ppc_fp128` has two signs, and is not taken.
    #[inline]
    pub(super) fn change_foreign_sign(&mut self, op: Op, operands: &[Value]) -> Option<Value> {
        let ty = self.ty(*operands.first()?);
        if !matches!(self.types().aggregate(ty)?.foreign?, "fp128" | "x86_fp80") {
            return None;
        }
        let bits = self.unwrapped(operands[0]);
        let sign = self.sign_bit(self.ty(bits));
        let differing = match (op, operands) {
            (Op::FNeg, [_]) => sign,
            (Op::FAbs, [_]) => bits,
            (Op::CopySign, &[_, other]) if self.ty(other) == ty => {
                let other = self.unwrapped(other);
                self.binary(Op::Xor, bits, other)
            }
            _ => return None,
        };
        let flip = self.binary(Op::And, differing, sign);
        let changed = self.binary(Op::Xor, bits, flip);
        Some(self.wrapped(changed, ty))
    }
}
