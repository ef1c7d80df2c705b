//! Calls through another type than the function's own, as where the modules of two front ends are linked.
//!
//! What counts is the bits that the ABI carries. Where the call and the function have as many for each argument,
//! the values are converted, and the call is an ordinary one that can be inlined.

use heddle_components::limits::BYVAL_BYTES;
use heddle_components::prelude::*;

use super::{Builder, CallSite};

/// The type of what is passed, be it a value or the object behind a `byval` pointer.
fn carried(param: &AbiParam) -> Type {
    param.byval.unwrap_or(param.ty)
}

impl Builder<'_> {
    /// A call fills whole words of 32 bits.
    fn has_same_bits(&self, one: &AbiParam, other: &AbiParam) -> bool {
        let types = self.types();
        let one = carried(one);
        let other = carried(other);
        let words = |ty: Type| types.size(types.passed(ty)).div_ceil(4);
        let is_plain = |ty: Type| types.passed(ty) == ty && types.size(ty) <= BYVAL_BYTES;
        one == other || (words(one) == words(other) && is_plain(one) && is_plain(other))
    }

    /// Gives `site` each `byval` that it leaves to the `callee` to state. Returns whether the two then agree.
    ///
    /// A pointer that another module takes as a `byval` object of a pointer's size is that object, not its address.
    #[inline]
    pub(super) fn reconcile_byval(&self, site: &mut CallSite, signature: &Signature, callee: SymbolId) -> bool {
        let mut agree = true;
        for (given, wanted) in site.arguments.params.iter_mut().zip(&signature.params) {
            if given.byval.is_some() == wanted.byval.is_some() {
                continue;
            }
            let is_omitted = given.byval.is_none() && given.ty == wanted.ty;
            if is_omitted && (self.input.is_own(callee) || !self.has_same_bits(&given.abi(), wanted)) {
                given.byval = wanted.byval;
                given.align = wanted.align;
            } else {
                agree = false;
            }
        }
        agree
    }

    /// Whether `site` passes and takes the bits that `signature` does. A result may be missing on either side.
    pub(super) fn can_coerce(&self, site: &CallSite, signature: &Signature) -> bool {
        let given = &site.arguments.params;
        let passes = |(given, wanted): (AbiParam, _)| self.has_same_bits(&given, wanted);
        let lacks_result = site.result.ty == Type::VOID || signature.result.ty == Type::VOID;
        given.len() == signature.params.len()
            && given.iter().map(|param| param.abi()).zip(&signature.params).all(passes)
            && (lacks_result || self.has_same_bits(&signature.result, &site.result.abi()))
    }

    /// What is received as `to` where `value` was sent as `from`.
    pub(super) fn coerce(&mut self, value: Value, from: &AbiParam, to: &AbiParam) -> Result<Value> {
        if (from.ty, from.byval) == (to.ty, to.byval) {
            return Ok(value);
        }
        let is_register = |param: &AbiParam| param.byval.is_none() && param.ty.fits_register();
        if is_register(from) && is_register(to) {
            return self.coerce_register(value, from.extension, to.ty);
        }
        let types = self.types();
        let size = types.size(carried(from)).max(types.size(carried(to))).next_multiple_of(4);
        let natural_align = types.align(carried(from)).max(types.align(carried(to)));
        let align = natural_align.max(to.align.unwrap_or(0)).max(types.align(Type::I32));
        let buffer = self.stack_object(size as u32, align);
        if let Some(object) = from.byval {
            self.copy_object(object, buffer, align, value, from.align.unwrap_or(0));
        } else {
            let is_narrow = from.ty.is_int() && from.ty.bits() < 32;
            let sent = if is_narrow { self.coerce_register(value, from.extension, Type::I32)? } else { value };
            self.store(buffer, sent, Some(align), Flags::empty());
        }
        match to.byval {
            Some(_) if to.ty == Type::PTR => Ok(buffer),
            Some(_) => self.cast(Op::SpaceCast, Flags::empty(), buffer, to.ty),
            None if to.ty.is_int() && to.ty.bits() < 32 => {
                let word = self.load(Type::I32, buffer, Some(align), Flags::empty());
                Ok(self.resize(Op::ZExt, word, to.ty))
            }
            None => Ok(self.load(to.ty, buffer, Some(align), Flags::empty())),
        }
    }

    /// `extension` is the sender's, and says how a narrow integer fills its register.
    fn coerce_register(&mut self, value: Value, extension: Extension, to: Type) -> Result<Value> {
        let from = self.ty(value);
        let to_bits = if from.is_ptr() { Op::PtrToInt } else { Op::Bitcast };
        let from_bits = if to.is_ptr() { Op::IntToPtr } else { Op::Bitcast };
        let extend = if extension == Extension::Sign { Op::SExt } else { Op::ZExt };
        let bits = self.cast(to_bits, Flags::empty(), value, Type::int(from.total_bits()))?;
        let bits = self.resize(extend, bits, Type::int(to.total_bits()));
        self.cast(from_bits, Flags::empty(), bits, to)
    }
}
