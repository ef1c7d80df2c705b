//! Calls of functions, of intrinsics and of inline assembly.

use std::sync::OnceLock;

use heddle_components::limits;
use heddle_components::prelude::*;
use slotmap::Key;

use super::Builder;
use super::recipes::Recipe;
use crate::attributes::{Param, Traits, alignment, signature};
use crate::metadata::{Node, NodeId, Nodes, Operand};

pub struct Assembly {
    pub text: Box<str>,
    pub constraints: Box<str>,
    pub volatile: bool,
}

pub enum Callee {
    /// A function or intrinsic of the module.
    Entry(u32),
    /// An intrinsic that was not declared, which LLVM allows in text.
    Undeclared(String),
    Pointer(Value),
    Assembly(Assembly),
}

/// The arguments of one call, side by side.
#[derive(Default)]
pub struct Arguments {
    pub values: Vec<Value>,
    pub params: Vec<Param>,
    /// The metadata arguments that are strings. No metadata argument is among the `values`.
    pub words: Vec<String>,
}

impl Arguments {
    #[inline]
    pub fn clear(&mut self) {
        self.values.clear();
        self.params.clear();
        self.words.clear();
    }

    #[inline]
    pub fn push(&mut self, value: Value, param: Param) {
        self.values.push(value);
        self.params.push(param);
    }
}

pub struct CallSite<'a> {
    pub result: Param,
    pub arguments: &'a mut Arguments,
    /// In a variadic call, how many of the arguments are not extra ones.
    pub fixed: Option<usize>,
    pub flags: Flags,
    pub traits: Traits,
}

#[derive(Clone, Copy)]
pub struct KnownIntrinsic {
    recipe: Recipe,
    /// What the last call that was passed on to the back end ran.
    primitive: Option<IntrinsicId>,
}

fn has_types(signature: &Signature, site: &CallSite) -> bool {
    let given = site.arguments.params.iter().map(|param| param.ty);
    signature.result.ty == site.result.ty && signature.params.iter().map(|param| param.ty).eq(given)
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

impl Builder<'_> {
    /// Gives none where the call has no result.
    pub fn call(&mut self, callee: Callee, site: &mut CallSite) -> Result<Value> {
        let value = match callee {
            Callee::Entry(entry) => match self.input.unit.symbols[entry as usize] {
                symbol if symbol.is_null() => self.call_reserved(entry, site)?,
                symbol => {
                    self.gather_extra_arguments(site)?;
                    self.call_symbol(symbol, site)?
                }
            },
            Callee::Undeclared(name) => {
                let mut known = KnownIntrinsic { recipe: Recipe::of(&name), primitive: None };
                self.call_intrinsic(name.as_bytes(), &mut known, site)?
            }
            Callee::Pointer(pointer) => {
                self.gather_extra_arguments(site)?;
                match self.body[pointer] {
                    inst @ Inst { op: Op::Global, .. } => self.call_symbol(inst.symbol(), site)?,
                    _ => self.call_pointer(pointer, site)?,
                }
            }
            Callee::Assembly(Assembly { text, constraints, volatile }) => {
                let effects = self.input.backend().asm_effects(
                    &text,
                    &constraints,
                    volatile,
                    site.traits.contains(Traits::NO_MEMORY),
                );
                let signature = self.plain_signature(site);
                let primitive =
                    Intrinsic { text, constraints, volatile, signature, effects, lowering: OnceLock::new() };
                self.emit_primitive(Op::Asm, self.input.program.intrinsics.intern(primitive), site)
            }
        };
        Ok(if site.result.ty == Type::VOID { Value::NONE } else { value })
    }

    /// A call that another intrinsic is expanded into.
    pub(super) fn call_with_values(
        &mut self,
        callee: Callee,
        ty: Type,
        values: &[Value],
        flags: Flags,
    ) -> Result<Value> {
        let mut arguments = Arguments::default();
        values.iter().for_each(|&value| arguments.push(value, Param::of(self.ty(value))));
        let (result, traits) = (Param::of(ty), Traits::NO_MEMORY);
        self.call(callee, &mut CallSite { result, arguments: &mut arguments, fixed: None, flags, traits })
    }

    pub(super) fn call_by_name(&mut self, intrinsic: &str, ty: Type, values: &[Value], flags: Flags) -> Result<Value> {
        self.call_with_values(Callee::Undeclared(intrinsic.to_owned()), ty, values, flags)
    }

    /// Makes the whole body a call of `target` with the function's own parameters.
    pub fn forward_to(&mut self, target: SymbolId) -> Result<()> {
        let (arguments, signature): (Vec<_>, _) =
            ((0..self.info.params.len()).map(Value::param).collect(), self.info.signature);
        self.start_block();
        let callee = self.address(Type::PTR, target);
        let result = self.emit_call(callee, signature, &arguments, Traits::empty());
        self.ret(if self.ty(result) == Type::VOID { Value::NONE } else { result })?;
        self.finish(None)
    }

    #[inline]
    pub(super) fn emit_call(
        &mut self,
        callee: Value,
        signature: SignatureId,
        arguments: &[Value],
        traits: Traits,
    ) -> Value {
        let mut effects = Effects::OPAQUE;
        effects.set(Effects::NO_INLINE, traits.contains(Traits::NO_INLINE));
        effects.set(Effects::NO_RETURN, traits.contains(Traits::NO_RETURN));
        let span = [Value::new(self.body.pool.len()), Value::new(arguments.len() + 1)];
        self.body.pool.push(callee);
        self.body.pool.extend_from_slice(arguments);
        let ty = self.input.program.signatures[signature].result.ty;
        self.emit(Inst::new(Op::Call, ty, span).with_imm(signature.0).with_effects(effects))
    }

    fn call_pointer(&mut self, pointer: Value, site: &CallSite) -> Result<Value> {
        let signature = signature(self.input.program, &site.result, &site.arguments.params)?;
        Ok(self.emit_call(pointer, signature, &site.arguments.values, site.traits))
    }

    fn call_symbol(&mut self, named: SymbolId, site: &mut CallSite) -> Result<Value> {
        let program = self.input.program;
        let Symbol { name, kind, space, .. } = &program.symbols[named];
        let symbol = if *kind == SymbolKind::Kernel { self.input.callable_twin(named) } else { named };
        let Detail::Function(info) = program.detail(symbol)? else {
            if *space != Space::GENERIC {
                return Err(Error::invalid(format!("@{name} is called, but is a variable")));
            }
            let address = self.address(Type::PTR, symbol);
            return self.call_pointer(address, site);
        };
        let (callee, signature) = (self.address(Type::PTR, symbol), &program.signatures[info.signature]);
        site.traits.set(Traits::NO_RETURN, info.no_return || site.traits.contains(Traits::NO_RETURN));
        if self.reconcile_byval(site, signature, symbol) && has_types(signature, site) {
            return Ok(self.emit_call(callee, info.signature, &site.arguments.values, site.traits));
        }
        if !self.can_coerce(site, signature) {
            // Within a module this is valid, and undefined only if it runs. Between modules it is a link error.
            if self.input.is_own(symbol) {
                return self.call_pointer(callee, site);
            }
            let wanted = spell(&program.types, signature.result.ty, signature.params.iter().map(|param| param.ty));
            let given = self.spell_call(site);
            return Err(Error::invalid(format!("@{name} has type {wanted}, but is called as {given}")));
        }
        let Arguments { values, params, .. } = &mut *site.arguments;
        for ((argument, given), wanted) in values.iter_mut().zip(params).zip(&signature.params) {
            *argument = self.coerce(*argument, &given.abi(), wanted)?;
        }
        let result = self.emit_call(callee, info.signature, values, site.traits);
        match (signature.result.ty, site.result.ty) {
            (_, Type::VOID) => Ok(Value::NONE),
            (Type::VOID, ty) => Ok(self.undef(ty)),
            _ => self.coerce(result, &signature.result, &site.result.abi()),
        }
    }

    /// The signature of a call that has `!callalign`. Each number there has an argument's place, counted from 1 with
    /// 0 for the result, above 16 bits of alignment.
    pub(super) fn aligned_signature(&self, plain: SignatureId, list: NodeId, nodes: &dyn Nodes) -> Result<SignatureId> {
        let Node::Tuple(members) = nodes.node(list)? else { return Ok(plain) };
        let signatures = &self.input.program.signatures;
        let mut signature = signatures[plain].clone();
        for packed in members.iter().filter_map(Operand::int).map(|packed| packed as u32) {
            let param = match packed >> 16 {
                0 => Some(&mut signature.result),
                place => signature.params.get_mut(place as usize - 1),
            };
            if let Some(param) = param.filter(|param| param.ty.is_passed_as_bytes()) {
                param.align = Some(alignment(u64::from(packed & 0xffff))?);
            }
        }
        Ok(signatures.intern(signature))
    }

    pub(super) fn spell_call(&self, site: &CallSite) -> String {
        spell(self.types(), site.result.ty, site.arguments.params.iter().map(|param| param.ty))
    }

    /// Puts the extra arguments of a variadic call in a buffer, and passes its address in their place.
    #[inline]
    fn gather_extra_arguments(&mut self, site: &mut CallSite) -> Result<()> {
        let Some(fixed) = site.fixed else { return Ok(()) };
        let (types, arguments) = (self.types(), &mut *site.arguments);
        if arguments.values.len() < fixed {
            return Err(Error::invalid("a call has fewer arguments than its function type"));
        }
        let extra: Vec<_> = arguments.values.drain(fixed..).zip(arguments.params.drain(fixed..)).collect();
        let members: Vec<_> = extra.iter().map(|(_, param)| param.byval.unwrap_or(param.ty)).collect();
        let layout = self.layout().structure(&members, false)?;
        if types.size(layout) > limits::ALLOCA_BYTES {
            return Err(Error::limit(format!("a call's arguments take more than {} bytes", limits::ALLOCA_BYTES)));
        }
        let buffer = match extra.is_empty() {
            true => self.zero(Type::PTR),
            false => self.float(Inst::alloca(Type::PTR, types.size(layout) as u32, types.align(layout).max(3))),
        };
        for ((value, param), field) in extra.into_iter().zip((0..).map_while(|index| types.field(layout, index))) {
            let slot = self.offset(buffer, field.offset, Flags::INBOUNDS);
            if param.byval.is_some() {
                let length = self.number(Type::I64, types.size(field.ty));
                let copy = Inst::new(Op::Memcpy, Type::VOID, [slot, value, length]).with_aux(types.align(field.ty));
                self.emit(copy.with_imm(param.align.unwrap_or(0).into()));
            } else {
                self.store(slot, value, None, Flags::empty());
            }
        }
        arguments.push(buffer, Param::of(Type::PTR));
        Ok(())
    }

    fn call_reserved(&mut self, entry: u32, site: &mut CallSite) -> Result<Value> {
        let contents = self.input.contents();
        let classify = || KnownIntrinsic { recipe: Recipe::of(&contents.name(entry)), primitive: None };
        self.cache.intrinsics.resize(contents.entries.len(), None);
        let mut known = self.cache.intrinsics[entry as usize].unwrap_or_else(classify);
        let value = self.call_intrinsic(contents.names.get(entry), &mut known, site)?;
        self.cache.intrinsics[entry as usize] = Some(known);
        Ok(value)
    }

    fn call_intrinsic(&mut self, name: &[u8], known: &mut KnownIntrinsic, site: &mut CallSite) -> Result<Value> {
        let program = self.input.program;
        let recipe = known.recipe.under(program.settings.ftz, self.info.ftz);
        if !matches!(recipe, Recipe::Intrinsic | Recipe::Library) {
            let value = match recipe {
                Recipe::Constrained => self.expand_constrained(&String::from_utf8_lossy(name), site)?,
                Recipe::Predicated => self.expand_predicated(&String::from_utf8_lossy(name), site)?,
                _ => self.expand(recipe, site),
            };
            if let Some(value) = value.filter(|&value| self.ty(value) == site.result.ty) {
                return Ok(value);
            }
            site.arguments.params.iter().try_for_each(|param| self.check_computable(param.ty))?;
            let (name, given) = (name.escape_ascii(), self.spell_call(site));
            return Err(Error::invalid(format!("@{name} cannot be called as {given}")));
        }
        if let Some(ty) = bfloat_type_behind_bits(name, site) {
            return self.call_on_bits(&String::from_utf8_lossy(name), ty, site);
        }
        let cached =
            known.primitive.filter(|&id| has_types(&program.signatures[program.intrinsics[id].signature], site));
        let primitive = cached.map_or_else(|| self.intern_intrinsic(&String::from_utf8_lossy(name), site), Ok);
        known.primitive = primitive.as_ref().ok().copied();
        // What the back end has for these is an approximation.
        let may_approximate = site.flags.contains(Flags::AFN) || self.info.unsafe_math;
        if matches!(recipe, Recipe::Library) && (primitive.is_err() || !may_approximate) {
            let name = String::from_utf8_lossy(name);
            site.arguments.params.iter().try_for_each(|param| self.check_computable(param.ty))?;
            match self.call_library(&name, site) {
                Some(value) => return Ok(value),
                // That one is as close as libdevice's.
                None if primitive.is_ok() && name.starts_with("llvm.exp2.") => {}
                None => {
                    let message = format!("@{name} needs libdevice, with a function for {}", self.spell_call(site));
                    return Err(Error::new(ErrorKind::Link, message));
                }
            }
        }
        Ok(self.emit_primitive(Op::Intrinsic, primitive?, site))
    }

    /// Calls an intrinsic on `ty`, for a site that has the bits of that type as integers.
    fn call_on_bits(&mut self, name: &str, ty: Type, site: &CallSite) -> Result<Value> {
        let operands = site.arguments.values.iter().map(|&bits| self.cast(Op::Bitcast, Flags::empty(), bits, ty));
        let operands = operands.collect::<Result<Vec<_>>>()?;
        let result = self.call_by_name(name, ty, &operands, site.flags)?;
        self.cast(Op::Bitcast, Flags::empty(), result, site.result.ty)
    }

    fn plain_signature(&self, site: &CallSite) -> SignatureId {
        let params = site.arguments.params.iter().map(|param| AbiParam::plain(param.ty)).collect();
        self.input.program.signatures.intern(Signature { result: AbiParam::plain(site.result.ty), params })
    }

    fn intern_intrinsic(&self, name: &str, site: &CallSite) -> Result<IntrinsicId> {
        let (program, signature) = (self.input.program, self.plain_signature(site));
        let effects = self.input.backend().intrinsic_effects(program, name, signature)?;
        let (text, constraints, lowering) = (name.into(), "".into(), OnceLock::new());
        Ok(program.intrinsics.intern(Intrinsic { text, constraints, volatile: false, signature, effects, lowering }))
    }

    fn emit_primitive(&mut self, op: Op, primitive: IntrinsicId, site: &CallSite) -> Value {
        let inst = Inst::list(op, site.result.ty, &site.arguments.values, &[], &mut self.body.pool);
        self.emit(inst.with_imm(primitive.0).with_effects(self.input.program.intrinsics[primitive].effects))
    }
}

fn spell(types: &Types, result: Type, params: impl Iterator<Item = Type>) -> String {
    format!("{} ({})", types.name(result), params.map(|ty| types.name(ty)).collect::<Vec<_>>().join(", "))
}
