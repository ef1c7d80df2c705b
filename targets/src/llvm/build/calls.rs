//! Calls of functions, of intrinsics and of inline assembly.

use std::sync::OnceLock;

use heddle_components::limits;
use heddle_components::prelude::*;
use slotmap::Key;
use smallvec::SmallVec;

use super::Builder;
use super::recipes::{Recipe, library_function};
use crate::llvm::attributes::{Param, Traits, signature};
use crate::ptx;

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
}

impl Arguments {
    #[inline]
    pub fn clear(&mut self) {
        self.values.clear();
        self.params.clear();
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
    primitive: Option<PrimitiveId>,
}

fn has_types(signature: &Signature, site: &CallSite) -> bool {
    let given = site.arguments.params.iter().map(|param| param.ty);
    signature.result.ty == site.result.ty && signature.params.iter().map(|param| param.ty).eq(given)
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
                let effects = ptx::asm_effects(&text, &constraints, volatile, site.traits.contains(Traits::NO_MEMORY));
                let signature = self.plain_signature(site);
                let primitive =
                    Primitive { text, constraints, volatile, signature, effects, lowering: OnceLock::new() };
                self.emit_primitive(Op::Asm, self.input.program.primitives.intern(primitive), site)
            }
        };
        Ok(if site.result.ty == Type::VOID { Value::NONE } else { value })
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
    fn emit_call(&mut self, callee: Value, signature: SignatureId, arguments: &[Value], traits: Traits) -> Value {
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

    fn call_symbol(&mut self, symbol: SymbolId, site: &mut CallSite) -> Result<Value> {
        let program = self.input.program;
        let name = &program.symbols[symbol].name;
        let Detail::Function(info) = program.detail(symbol)? else {
            return Err(Error::invalid(format!("@{name} is called, but is a variable")));
        };
        let (callee, signature) = (self.address(Type::PTR, symbol), &program.signatures[info.signature]);
        site.traits.set(Traits::NO_RETURN, info.no_return || site.traits.contains(Traits::NO_RETURN));
        if has_types(signature, site) {
            return Ok(self.emit_call(callee, info.signature, &site.arguments.values, site.traits));
        }
        // Modules may declare a function otherwise than it is defined, in ways that the ABI hides.
        let given = self.spell_call(site);
        let mismatch = || {
            let wanted = spell(&program.types, signature.result.ty, signature.params.iter().map(|param| param.ty));
            Error::invalid(format!("@{name} has type {wanted}, but is called as {given}"))
        };
        if signature.params.len() != site.arguments.values.len() {
            return Err(mismatch());
        }
        for (argument, param) in site.arguments.values.iter_mut().zip(&signature.params) {
            *argument = self.coerce(*argument, param.ty, param.extension).ok_or_else(mismatch)?;
        }
        let result = self.emit_call(callee, info.signature, &site.arguments.values, site.traits);
        match (signature.result.ty, site.result.ty) {
            (_, Type::VOID) => Ok(Value::NONE),
            (Type::VOID, ty) => Ok(self.undef(ty)),
            (_, ty) => self.coerce(result, ty, signature.result.extension).ok_or_else(mismatch),
        }
    }

    pub(super) fn spell_call(&self, site: &CallSite) -> String {
        spell(self.types(), site.result.ty, site.arguments.params.iter().map(|param| param.ty))
    }

    /// The same bits in another type that is passed in a register of the same size.
    fn coerce(&mut self, value: Value, to: Type, extension: Extension) -> Option<Value> {
        let (from, none) = (self.ty(value), Flags::empty());
        if from == to {
            return Some(value);
        }
        if !from.is_simple() || !to.is_simple() || (from.total_bits() <= 32) != (to.total_bits() <= 32) {
            return None;
        }
        if from.is_ptr() && to.is_ptr() {
            return None;
        }
        let to_bits = if from.is_ptr() { Op::PtrToInt } else { Op::Bitcast };
        let bits = self.cast(to_bits, none, value, Type::int(from.total_bits())).ok()?;
        let extend = if extension == Extension::Sign { Op::SExt } else { Op::ZExt };
        let bits = self.resize(extend, bits, Type::int(to.total_bits()));
        self.cast(if to.is_ptr() { Op::IntToPtr } else { Op::Bitcast }, none, bits, to).ok()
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
        let layout = types.structure(&members, false)?;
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
        if !matches!(recipe, Recipe::Primitive | Recipe::Library) {
            let value = self.expand(recipe, site).filter(|&value| self.ty(value) == site.result.ty);
            return value.ok_or_else(|| {
                let (name, given) = (name.escape_ascii(), self.spell_call(site));
                Error::invalid(format!("@{name} cannot be called as {given}"))
            });
        }
        let cached =
            known.primitive.filter(|&id| has_types(&program.signatures[program.primitives[id].signature], site));
        let primitive = cached.map_or_else(|| self.intern_intrinsic(&String::from_utf8_lossy(name), site), Ok);
        known.primitive = primitive.as_ref().ok().copied();
        // What the back end has for these is an approximation.
        let may_approximate = site.flags.contains(Flags::AFN) || self.info.unsafe_math;
        if matches!(recipe, Recipe::Library) && (primitive.is_err() || !may_approximate) {
            let name = String::from_utf8_lossy(name);
            match self.call_library(&name, site)? {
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

    fn plain_signature(&self, site: &CallSite) -> SignatureId {
        let params = site.arguments.params.iter().map(|param| AbiParam::plain(param.ty)).collect();
        self.input.program.signatures.intern(Signature { result: AbiParam::plain(site.result.ty), params })
    }

    fn intern_intrinsic(&self, name: &str, site: &CallSite) -> Result<PrimitiveId> {
        let (program, signature) = (self.input.program, self.plain_signature(site));
        let effects = ptx::intrinsic_effects(program, name, signature)?;
        let (text, constraints, lowering) = (name.into(), "".into(), OnceLock::new());
        Ok(program.primitives.intern(Primitive { text, constraints, volatile: false, signature, effects, lowering }))
    }

    fn emit_primitive(&mut self, op: Op, primitive: PrimitiveId, site: &CallSite) -> Value {
        let inst = Inst::list(op, site.result.ty, &site.arguments.values, &[], &mut self.body.pool);
        self.emit(inst.with_imm(primitive.0).with_effects(self.input.program.primitives[primitive].effects))
    }

    /// An intrinsic such as `llvm.sin` as calls of libdevice, lane by lane and in `float` at least.
    fn call_library(&mut self, name: &str, site: &CallSite) -> Result<Option<Value>> {
        let (ty, program) = (site.result.ty, self.input.program);
        if ty.is_aggregate() {
            return self.call_library_for_pair(name, site);
        }
        let (suffix, working) = if ty.scalar() == Type::F64 { ("", Type::F64) } else { ("f", Type::F32) };
        let function = library_function(name).filter(|_| ty.scalar().is_float());
        let Some(symbol) = function.and_then(|stem| self.input.find_function(&format!("__nv_{stem}{suffix}"))) else {
            return Ok(None);
        };
        let Detail::Function(info) = program.detail(symbol)? else { return Ok(None) };
        let (signature, given) = (&program.signatures[info.signature], &site.arguments.params);
        let fits = |(wanted, given): (&AbiParam, &Param)| match wanted.ty == working {
            true => given.ty == ty,
            false => given.ty == wanted.ty || given.ty == wanted.ty.vector(ty.lanes()),
        };
        let same_count = signature.params.len() == given.len();
        if signature.result.ty != working || !same_count || !signature.params.iter().zip(given).all(fits) {
            return Ok(None);
        }
        let callee = self.address(Type::PTR, symbol);
        let result = self.by_lane(ty.lanes(), |this, lane| {
            let widened = |(&argument, param): (&Value, &AbiParam)| {
                let argument = this.lane(argument, lane);
                this.resize(Op::FExt, argument, param.ty)
            };
            let arguments: SmallVec<[Value; 2]> =
                site.arguments.values.iter().zip(&signature.params).map(widened).collect();
            let result = this.emit_call(callee, info.signature, &arguments, Traits::empty());
            if ty.scalar() == working { Ok(result) } else { this.cast(Op::FTrunc, Flags::empty(), result, ty.scalar()) }
        });
        result.map(Some)
    }

    /// `llvm.frexp`, `llvm.modf` and `llvm.sincos`. libdevice gives through pointers what it does not return.
    fn call_library_for_pair(&mut self, name: &str, site: &CallSite) -> Result<Option<Value>> {
        let (program, pair, &[argument]) = (self.input.program, site.result.ty, &site.arguments.values[..]) else {
            return Ok(None);
        };
        let ty = self.ty(argument);
        let (stem, returned, stored) = match library_function(name) {
            Some(stem @ "frexp") => (stem, ty, &[Type::I32][..]),
            Some(stem @ "modf") => (stem, ty, &[ty][..]),
            Some(stem @ "sincos") => (stem, Type::VOID, &[ty, ty][..]),
            _ => return Ok(None),
        };
        let params = [ty].into_iter().chain(stored.iter().map(|_| Type::PTR)).map(AbiParam::plain).collect();
        let signature = program.signatures.intern(Signature { result: AbiParam::plain(returned), params });
        let function = self.input.find_function(&format!("__nv_{stem}{}", if ty == Type::F64 { "" } else { "f" }));
        let Some(function) = function.filter(|&it| program.function(it).is_some_and(|it| it.signature == signature))
        else {
            return Ok(None);
        };
        if pair != program.types.structure(&[ty, stored[0]], false)? {
            return Ok(None);
        }
        let (callee, mut arguments) = (self.address(Type::PTR, function), vec![argument]);
        arguments
            .extend(stored.iter().map(|&ty| self.float(Inst::alloca(Type::PTR, ty.bytes(), program.types.align(ty)))));
        let result = self.emit_call(callee, signature, &arguments, Traits::empty());
        let mut members = Vec::from_iter((returned != Type::VOID).then_some(result));
        members
            .extend(stored.iter().zip(&arguments[1..]).map(|(&ty, &slot)| self.load(ty, slot, None, Flags::empty())));
        Ok(Some(self.emit_list(Op::Build, pair, &members)))
    }
}

fn spell(types: &Types, result: Type, params: impl Iterator<Item = Type>) -> String {
    format!("{} ({})", types.name(result), params.map(|ty| types.name(ty)).collect::<Vec<_>>().join(", "))
}
