//! Calls of intrinsics. `classify` says by name what each one becomes, and the other files expand those that become
//! ordinary instructions or calls. The rest are left to the back end.

mod classify;
mod constrained;
mod expand;
mod fixed_point;
mod float_class;
mod lanes;
mod library;
mod loops;
mod masked;
mod names;
mod overflow;
mod predicated;

use std::sync::OnceLock;

use heddle_components::prelude::*;

use self::classify::Expansion;
pub use self::classify::needs_library;
pub use self::names::is_ignored;
use super::{Arguments, Builder, CallSite, Callee};
use crate::model::attributes::{FunctionFlags, Param};

/// What is remembered of an intrinsic from one call to the next.
#[derive(Clone, Copy)]
pub struct KnownIntrinsic {
    expansion: Expansion,
    /// What the last call that was left to the back end ran.
    last_used: Option<IntrinsicId>,
}

impl KnownIntrinsic {
    fn named(name: &str) -> Self {
        Self { expansion: Expansion::of(name), last_used: None }
    }
}

impl Builder<'_> {
    pub(super) fn call_declared_intrinsic(&mut self, entry: u32, site: &CallSite) -> Result<Value> {
        let contents = self.input.contents();
        if self.cache.intrinsics.is_empty() {
            self.cache.intrinsics.resize(contents.entries.len(), None);
        }
        let cached = self.cache.intrinsics[entry as usize];
        let mut known = cached.unwrap_or_else(|| KnownIntrinsic::named(&contents.name(entry)));
        let value = self.call_intrinsic(contents.names.get(entry), &mut known, site)?;
        self.cache.intrinsics[entry as usize] = Some(known);
        Ok(value)
    }

    pub(super) fn call_undeclared_intrinsic(&mut self, name: &str, site: &CallSite) -> Result<Value> {
        self.call_intrinsic(name.as_bytes(), &mut KnownIntrinsic::named(name), site)
    }

    fn call_intrinsic(&mut self, name: &[u8], known: &mut KnownIntrinsic, site: &CallSite) -> Result<Value> {
        let text = || String::from_utf8_lossy(name);
        let value = match known.expansion.under(self.input.program.settings.ftz, self.info.ftz) {
            Expansion::Backend | Expansion::Library if let Some(ty) = bfloat_type_behind_bits(name, site) => {
                return self.call_on_bits(&text(), ty, site);
            }
            Expansion::Backend => {
                let intrinsic = self.backend_intrinsic(name, known, site)?;
                return Ok(self.emit_intrinsic(Op::Intrinsic, intrinsic, site));
            }
            Expansion::Library => {
                let approximation = self.backend_intrinsic(name, known, site);
                return self.call_mathematics(&text(), approximation, site);
            }
            Expansion::Constrained => self.expand_constrained(&text(), site)?,
            Expansion::Predicated => self.expand_predicated(&text(), site)?,
            expansion => self.expand(expansion, site),
        };
        match value {
            Some(value) if self.ty(value) == site.result.ty => Ok(value),
            _ => {
                self.check_computable_arguments(site)?;
                let given = site.spell(self.types());
                Err(Error::invalid(format!("@{} cannot be called as {given}", name.escape_ascii())))
            }
        }
    }

    /// `llvm.sin` and its kin. The back end may have an `approximation`; otherwise libdevice is called.
    fn call_mathematics(&mut self, name: &str, approximation: Result<IntrinsicId>, site: &CallSite) -> Result<Value> {
        let may_approximate = site.flags.contains(Flags::AFN) || self.info.unsafe_math;
        if may_approximate && let Ok(intrinsic) = approximation {
            return Ok(self.emit_intrinsic(Op::Intrinsic, intrinsic, site));
        }
        self.check_computable_arguments(site)?;
        if let Some(value) = self.call_library(name, site) {
            return Ok(value);
        }
        match approximation {
            // That one is as close as libdevice's.
            Ok(intrinsic) if name.starts_with("llvm.exp2.") => Ok(self.emit_intrinsic(Op::Intrinsic, intrinsic, site)),
            _ => {
                let message = format!("@{name} needs libdevice, with a function for {}", site.spell(self.types()));
                Err(Error::new(ErrorKind::Link, message))
            }
        }
    }

    fn check_computable_arguments(&self, site: &CallSite) -> Result<()> {
        site.arguments.params.iter().try_for_each(|param| self.check_computable(param.ty))
    }

    /// The back end's intrinsic of this name for the types of `site`.
    #[inline]
    fn backend_intrinsic(&self, name: &[u8], known: &mut KnownIntrinsic, site: &CallSite) -> Result<IntrinsicId> {
        let program = self.input.program;
        if let Some(id) = known.last_used
            && site.has_types_of(&program.signatures[program.intrinsics[id].signature])
        {
            return Ok(id);
        }
        let name = String::from_utf8_lossy(name);
        let signature = program.signatures.intern(site.plain_signature());
        let id = program.intrinsics.intern(Intrinsic {
            effects: self.input.backend().intrinsic_effects(program, &name, signature)?,
            text: name.into(),
            constraints: "".into(),
            volatile: false,
            signature,
            lowering: OnceLock::new(),
        });
        known.last_used = Some(id);
        Ok(id)
    }

    /// Calls an intrinsic on `ty`, for a site that has the bits of that type as integers.
    fn call_on_bits(&mut self, name: &str, ty: Type, site: &CallSite) -> Result<Value> {
        let operands = site.arguments.values.iter().map(|&bits| self.cast(Op::Bitcast, Flags::empty(), bits, ty));
        let operands = operands.collect::<Result<Vec<_>>>()?;
        let result = self.call_by_name(name, ty, &operands, site.flags)?;
        self.cast(Op::Bitcast, Flags::empty(), result, site.result.ty)
    }

    /// A call that another intrinsic is expanded into.
    fn call_with_values(&mut self, callee: Callee, ty: Type, values: &[Value], flags: Flags) -> Result<Value> {
        let mut arguments = Arguments::default();
        for &value in values {
            arguments.push(value, Param::of(self.ty(value)));
        }
        let result = Param::of(ty);
        let function_flags = FunctionFlags::NO_MEMORY;
        self.call(callee, &mut CallSite { result, arguments: &mut arguments, fixed: None, flags, function_flags })
    }

    fn call_by_name(&mut self, intrinsic: &str, ty: Type, values: &[Value], flags: Flags) -> Result<Value> {
        self.call_with_values(Callee::Undeclared(intrinsic.to_owned()), ty, values, flags)
    }
}

/// Until LLVM 17, NVVM's arithmetic on `bfloat` took and gave integers. For such a call, the type that they stand for.
#[inline]
fn bfloat_type_behind_bits(name: &[u8], site: &CallSite) -> Option<Type> {
    let ty = match site.result.ty {
        Type::I16 if name.ends_with(b".bf16") => Type::BF16,
        Type::I32 if name.ends_with(b".bf16x2") => Type::BF16X2,
        _ => return None,
    };
    let takes_bits = site.arguments.params.iter().all(|param| param.ty == site.result.ty);
    takes_bits.then_some(ty)
}
