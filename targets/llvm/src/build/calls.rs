//! Calls of functions and of inline assembly.

use std::sync::OnceLock;

use heddle_components::limits;
use heddle_components::prelude::*;
use slotmap::Key;

use super::Builder;
use super::call_site::{Arguments, Assembly, CallSite, Callee, spell_signature};
use crate::model::attributes::{FunctionFlags, Param};

impl Builder<'_> {
    /// Gives none where the call has no result.
    pub fn call(&mut self, callee: Callee, site: &mut CallSite) -> Result<Value> {
        let value = match callee {
            Callee::Entry(entry) => match self.input.symbol(entry) {
                symbol if symbol.is_null() => self.call_declared_intrinsic(entry, site)?,
                symbol => {
                    self.gather_extra_arguments(site)?;
                    self.call_symbol(symbol, site)?
                }
            },
            Callee::Undeclared(name) => self.call_undeclared_intrinsic(&name, site)?,
            Callee::Pointer(pointer) => {
                self.gather_extra_arguments(site)?;
                match self.body[pointer] {
                    inst @ Inst { op: Op::Global, .. } => self.call_symbol(inst.symbol(), site)?,
                    _ => self.call_pointer(pointer, site)?,
                }
            }
            Callee::Assembly(assembly) => self.call_assembly(assembly, site),
        };
        Ok(if site.result.ty == Type::VOID { Value::NONE } else { value })
    }

    fn call_assembly(&mut self, assembly: Assembly, site: &CallSite) -> Value {
        let program = self.input.program;
        let Assembly { text, constraints, volatile } = assembly;
        if let Some(register) = special_register(&text).filter(|_| !volatile && &*constraints == "=r")
            && site.result.ty == Type::I32
        {
            return self.emit(Inst::new(Op::Sreg, Type::I32, []).with_aux(register as u8));
        }
        let no_memory = site.function_flags.contains(FunctionFlags::NO_MEMORY);
        let effects = self.input.backend().asm_effects(&text, &constraints, volatile, no_memory);
        let signature = program.signatures.intern(site.plain_signature());
        let intrinsic = Intrinsic { text, constraints, volatile, signature, effects, lowering: OnceLock::new() };
        self.emit_intrinsic(Op::Asm, program.intrinsics.intern(intrinsic), site)
    }

    /// Makes the whole body a call of `target` with the function's own parameters.
    pub fn forward_to(&mut self, target: SymbolId) -> Result<()> {
        let arguments: Vec<_> = (0..self.info.params.len()).map(Value::param).collect();
        self.start_block();
        let callee = self.address(Type::PTR, target);
        let result = self.emit_call(callee, self.info.signature, &arguments, FunctionFlags::empty());
        self.ret(if self.ty(result) == Type::VOID { Value::NONE } else { result })?;
        self.finish(None)
    }

    /// Whatever its attributes say of memory, a call may not return, so it is never removed or speculated.
    #[inline]
    pub(super) fn emit_call(
        &mut self,
        callee: Value,
        signature: SignatureId,
        arguments: &[Value],
        function_flags: FunctionFlags,
    ) -> Value {
        let mut effects = Effects::OPAQUE;
        effects.set(Effects::NO_INLINE, function_flags.contains(FunctionFlags::NO_INLINE));
        effects.set(Effects::NO_RETURN, function_flags.contains(FunctionFlags::NO_RETURN));
        let span = [Value::new(self.body.pool.len()), Value::new(arguments.len() + 1)];
        self.body.pool.push(callee);
        self.body.pool.extend_from_slice(arguments);
        let ty = self.input.program.signatures[signature].result.ty;
        self.emit(Inst::new(Op::Call, ty, span).with_imm(signature.0).with_effects(effects))
    }

    fn call_pointer(&mut self, pointer: Value, site: &CallSite) -> Result<Value> {
        let signature = self.buffers.signatures.intern(self.input.program, &site.result, &site.arguments.params)?;
        Ok(self.emit_call(pointer, signature, &site.arguments.values, site.function_flags))
    }

    fn call_symbol(&mut self, named: SymbolId, site: &mut CallSite) -> Result<Value> {
        let program = self.input.program;
        let Symbol { name, kind, space, .. } = &program.symbols[named];
        let symbol = if *kind == SymbolKind::Kernel { self.input.callable_kernel(named) } else { named };
        let Detail::Function(info) = program.detail(symbol)? else {
            if *space != Space::GENERIC {
                return Err(Error::invalid(format!("@{name} is called, but is a variable")));
            }
            let address = self.address(Type::PTR, symbol);
            return self.call_pointer(address, site);
        };
        let callee = self.address(Type::PTR, symbol);
        let signature = &program.signatures[info.signature];
        if info.no_return {
            site.function_flags |= FunctionFlags::NO_RETURN;
        }
        if self.reconcile_byval(site, signature, symbol) && site.has_types_of(signature) {
            return Ok(self.emit_call(callee, info.signature, &site.arguments.values, site.function_flags));
        }
        if !self.can_coerce(site, signature) {
            // Within a module this is valid, and undefined only if it runs. Between modules it is a link error.
            if self.input.is_own(symbol) {
                return self.call_pointer(callee, site);
            }
            let wanted = spell_signature(&program.types, signature);
            let given = site.spell(&program.types);
            return Err(Error::invalid(format!("@{name} has type {wanted}, but is called as {given}")));
        }
        self.call_with_coercion(callee, info.signature, site)
    }

    /// Converts the arguments to the types of the signature, and the result back.
    fn call_with_coercion(&mut self, callee: Value, id: SignatureId, site: &mut CallSite) -> Result<Value> {
        let signature = &self.input.program.signatures[id];
        let Arguments { values, params, .. } = &mut *site.arguments;
        for ((argument, given), wanted) in values.iter_mut().zip(params).zip(&signature.params) {
            *argument = self.coerce(*argument, &given.abi(), wanted)?;
        }
        let result = self.emit_call(callee, id, values, site.function_flags);
        match (signature.result.ty, site.result.ty) {
            (_, Type::VOID) => Ok(Value::NONE),
            (Type::VOID, ty) => Ok(self.undef(ty)),
            _ => self.coerce(result, &signature.result, &site.result.abi()),
        }
    }

    /// Puts the extra arguments of a variadic call in a buffer, and passes its address in their place.
    #[inline]
    fn gather_extra_arguments(&mut self, site: &mut CallSite) -> Result<()> {
        let Some(fixed) = site.fixed else { return Ok(()) };
        let arguments = &mut *site.arguments;
        if arguments.values.len() < fixed {
            return Err(Error::invalid("a call has fewer arguments than its function type"));
        }
        let buffer = self.variadic_buffer(&arguments.values[fixed..], &arguments.params[fixed..])?;
        arguments.values.truncate(fixed);
        arguments.params.truncate(fixed);
        arguments.push(buffer, Param::of(Type::PTR));
        Ok(())
    }

    /// A stack object that holds the arguments as a struct would; null where there are none.
    fn variadic_buffer(&mut self, values: &[Value], params: &[Param]) -> Result<Value> {
        const MIN_ALIGN: u8 = 3;
        if values.is_empty() {
            return Ok(self.zero(Type::PTR));
        }
        let types = self.types();
        let members: Vec<_> = params.iter().map(|param| param.byval.unwrap_or(param.ty)).collect();
        let record = self.layout().structure(&members, false)?;
        if types.size(record) > limits::ALLOCA_BYTES {
            return Err(Error::limit(format!("a call's arguments take more than {} bytes", limits::ALLOCA_BYTES)));
        }
        let buffer = self.stack_object(types.size(record) as u32, types.align(record).max(MIN_ALIGN));
        let fields = (0..).map_while(|index| types.field(record, index));
        for ((&value, param), field) in values.iter().zip(params).zip(fields) {
            let address = self.offset(buffer, field.offset, Flags::INBOUNDS);
            if param.byval.is_some() {
                self.copy_object(field.ty, address, types.align(field.ty), value, param.align.unwrap_or(0));
            } else {
                self.store(address, value, None, Flags::empty());
            }
        }
        Ok(buffer)
    }

    /// `op` is `Intrinsic` or `Asm`.
    pub(super) fn emit_intrinsic(&mut self, op: Op, id: IntrinsicId, site: &CallSite) -> Value {
        let inst = Inst::list(op, site.result.ty, &site.arguments.values, &[], &mut self.body.pool);
        self.emit(inst.with_imm(id.0).with_effects(self.input.program.intrinsics[id].effects))
    }
}

/// The register that assembly such as CUB's `mov.u32 $0, %laneid;` reads, so that its range is known.
fn special_register(assembly: &str) -> Option<Sreg> {
    Sreg::from_word(assembly.strip_prefix("mov.u32 $0, %")?.strip_suffix(';')?.as_bytes())
}
