//! Parameters, results and calls, through `.param` variables.

use heddle_components::limits::BYVAL_BYTES;
use heddle_components::machine::*;
use heddle_components::prelude::*;
use smallvec::SmallVec;

use super::Expander;
use crate::abi::param_layout;
use crate::kind::{access_type, class_of};
use crate::select::split_address;

/// A `.param` variable.
#[derive(Clone, Copy)]
struct ParamVariable {
    name: Operand,
    layout: ParamLayout,
}

/// How a part moves to or from a variable: in one access, or byte by byte.
struct Accesses {
    unit: Type,
    count: u32,
}

impl Accesses {
    fn of(layout: ParamLayout, ty: Type, offset: u64) -> Self {
        let room = (layout.size - offset).min(8) as u32;
        let wanted = if layout.scalar.is_some() { ty.bytes().next_power_of_two() } else { ty.bytes() };
        let bytes = wanted.min(room);
        let is_aligned = bytes.is_power_of_two() && bytes.ilog2() <= align_at(layout.align, offset as i64).into();
        if !is_aligned {
            Self { unit: Type::I8, count: bytes }
        } else if bytes * 8 == ty.total_bits() {
            Self { unit: ty, count: 1 }
        } else {
            Self { unit: Type::int(bytes * 8), count: 1 }
        }
    }
}

/// The class in which the bytes of a part are put together or taken apart.
fn word_class(ty: Type) -> Class {
    if ty.total_bits() > 32 { Class::B64 } else { Class::B32 }
}

impl Expander<'_> {
    pub(super) fn load_params(&mut self) {
        let f = self.f;
        for (index, param) in f.signature().params.iter().enumerate() {
            let value = Value::param(index);
            if param.byval.is_none() && self.selection.uses[value] != 0 {
                let layout = param_layout(f.types(), param, f.is_kernel());
                self.receive(value, Some(ParamVariable { name: Operand::Parameter(index as u32), layout }));
            }
        }
    }

    pub(super) fn return_value(&mut self, operand: Value) {
        let result = &self.f.signature().result;
        let layout = param_layout(self.f.types(), result, false);
        self.send(operand, ParamVariable { name: Operand::Result, layout }, result.extension);
    }

    /// A direct call follows the callee's own signature, whatever the call site declared.
    pub(super) fn call(&mut self, call: Value) {
        let f = self.f;
        let program = f.program;
        let target = f.operands(call)[0];
        let callee = f.callee(call).and_then(|symbol| Some((&program.symbols[symbol], program.function(symbol)?)));
        let signature = match callee {
            Some((kernel, _)) if kernel.kind == SymbolKind::Kernel => {
                let name = &kernel.name;
                let message = format!("the kernel @{name} can be called only by its name, where it is defined");
                return self.fail(Error::unsupported(message));
            }
            Some((_, info)) => &program.signatures[info.signature],
            None => &program.signatures[f[call].signature()],
        };
        let is_direct = callee.is_some();
        let target = if is_direct { self.name_of(target) } else { self.register(target).read() };

        self.push(Opcode::new(Operation::BeginCall), &[]);
        for (index, param) in signature.params.iter().enumerate() {
            let variable = self.declare(Operand::Argument(index as u32), param);
            self.send_argument(call, index, param, variable);
            if self.is_too_large() {
                return;
            }
        }
        let has_result = signature.result.ty != Type::VOID;
        let result = has_result.then(|| self.declare(Operand::Returned, &signature.result));

        let mut operands = SmallVec::<[Operand; 16]>::new();
        if has_result {
            operands.extend([Operand::Group(Grouping::List, 1), Operand::Returned]);
        }
        let count = signature.params.len() as u32;
        operands.extend([target, Operand::Group(Grouping::List, count)]);
        operands.extend((0..count).map(Operand::Argument));
        if is_direct {
            self.push(Opcode::new(Operation::Call).with(Modifiers::UNIFORM), &operands);
        } else {
            self.emitted.calls_indirectly = true;
            self.prototype(signature);
            operands.push(Operand::Prototype);
            self.push(Opcode::new(Operation::Call), &operands);
        }
        self.receive(call, result);
        self.push(Opcode::new(Operation::EndCall), &[]);
    }

    fn declare(&mut self, name: Operand, param: &AbiParam) -> ParamVariable {
        let layout = param_layout(self.f.types(), param, false);
        let operands = [name, self.machine.state.layout(layout)];
        self.push(Opcode::new(Operation::DeclareParameter), &operands);
        ParamVariable { name, layout }
    }

    fn prototype(&mut self, signature: &Signature) {
        let results = if signature.result.ty == Type::VOID { &[] } else { std::slice::from_ref(&signature.result) };
        let mut operands = SmallVec::<[Operand; 16]>::new();
        for list in [results, &signature.params[..]] {
            operands.push(Operand::Group(Grouping::List, list.len() as u32));
            for param in list {
                operands.push(self.machine.state.layout(param_layout(self.f.types(), param, false)));
            }
        }
        self.push(Opcode::new(Operation::Prototype), &operands);
    }

    /// `param` is the callee's. Where the call site has no such argument, the variable stays unset.
    fn send_argument(&mut self, call: Value, index: usize, param: &AbiParam, variable: ParamVariable) {
        let f = self.f;
        let Some(&argument) = f.operands(call).get(1 + index) else { return };
        let Some(site) = f.program.signatures[f[call].signature()].params.get(index) else { return };
        match param.byval.or(site.byval).filter(|_| f.ty(argument).is_ptr()) {
            Some(object) => {
                let align = site.align.or(param.align).unwrap_or(f.types().align(object));
                self.send_object(argument, variable, f.types().size(object).min(variable.layout.size), align);
            }
            None if param.extension == Extension::None => self.send(argument, variable, site.extension),
            None => self.send(argument, variable, param.extension),
        }
    }

    /// Loads those parts of `value` that are used. What the variable is too small for reads as zero.
    fn receive(&mut self, value: Value, variable: Option<ParamVariable>) {
        if self.selection.uses[value] == 0 {
            return;
        }
        let types = self.f.types();
        let mut index = 0;
        types.for_each_part(types.passed(self.f.ty(value)), &mut |_, offset| {
            let part = self.selection.part(self.f, value, index);
            index += 1;
            if part.is_none() {
                return;
            }
            let to = self.define(part);
            match variable.filter(|variable| offset < variable.layout.size) {
                Some(variable) => self.receive_part(to, self.f.ty(part), variable, offset),
                None => self.copy(to, Operand::Integer(0)),
            }
        });
    }

    fn receive_part(&mut self, to: Register, ty: Type, variable: ParamVariable, offset: u64) {
        let Accesses { unit, count } = Accesses::of(variable.layout, ty, offset);
        if count == 1 && class_of(unit) == self.machine.class(to) {
            return self.load_param(to, unit, variable, offset);
        }
        let mut whole = Register::NONE;
        for byte in 0..count {
            let bits = self.temporary(word_class(ty));
            self.load_param(bits, unit, variable, offset + u64::from(byte));
            whole = if byte == 0 { bits } else { self.insert_bits(whole, bits, byte * 8) };
        }
        self.convert(to, whole);
    }

    /// Stores the parts of `operand`, as far as the variable has room.
    fn send(&mut self, operand: Value, variable: ParamVariable, extension: Extension) {
        let f = self.f;
        let layout = variable.layout;
        let mut parts = self.parts_of(&operand, f).iter();
        f.types().for_each_part(f.types().passed(f.ty(operand)), &mut |_, offset| {
            let Some(&part) = parts.next() else { return };
            if offset >= layout.size || f[part].op == Op::Undef {
                return;
            }
            let is_promoted =
                layout.scalar.is_some() && f.ty(operand).is_int() && u64::from(f.ty(part).bits()) < layout.size * 8;
            if is_promoted {
                let word = Type::int(layout.size as u32 * 8);
                let wide = self.extended(part, class_of(word), extension == Extension::Sign);
                self.store_param(variable, offset, word, wide);
            } else {
                self.send_part(part, variable, offset);
            }
        });
    }

    fn send_part(&mut self, part: Value, variable: ParamVariable, offset: u64) {
        let ty = self.f.ty(part);
        let Accesses { unit, count } = Accesses::of(variable.layout, ty, offset);
        if unit == ty {
            let from = self.register(part);
            return self.store_param(variable, offset, unit, from);
        }
        let whole = self.extended(part, word_class(ty), false);
        for byte in 0..count {
            let bits = self.bits_from(whole, byte * 8);
            self.store_param(variable, offset + u64::from(byte), unit, bits);
        }
    }

    /// Copies the object behind a `byval` argument.
    fn send_object(&mut self, pointer: Value, variable: ParamVariable, size: u64, align: u8) {
        /// Log2 of the bytes in the widest copy.
        const WIDEST: u8 = 3;
        if size > BYVAL_BYTES {
            return self.fail(Error::limit(format!("a byval argument is larger than {BYVAL_BYTES} bytes")));
        }
        // Only a named base is sure to have been kept.
        let (base, start) = split_address(self.f, pointer);
        let address = if self.is_named_address(base) { self.address(base, start) } else { self.address(pointer, 0) };
        let space = self.space(address.space);
        let align = align.min(variable.layout.align).min(WIDEST);
        let mut offset = 0;
        while offset < size {
            let bytes = 1 << (size - offset).ilog2().min(align.into());
            let unit = Type::int(bytes * 8);
            let bits = self.temporary(class_of(unit));
            let from = Operand::Address(address.offset.wrapping_add(offset as i32));
            let opcode = Opcode::typed(Operation::Load, access_type(unit)).in_space(space);
            self.push(opcode, &[bits.written(), from, address.base]);
            self.store_param(variable, offset, unit, bits);
            offset += u64::from(bytes);
        }
    }

    fn load_param(&mut self, to: Register, ty: Type, variable: ParamVariable, offset: u64) {
        let opcode = Opcode::typed(Operation::Load, access_type(ty)).in_space(StateSpace::Param);
        let address = self.param_offset(offset);
        self.push(opcode, &[to.written(), address, variable.name]);
    }

    fn store_param(&mut self, variable: ParamVariable, offset: u64, ty: Type, from: Register) {
        let opcode = Opcode::typed(Operation::Store, access_type(ty)).in_space(StateSpace::Param);
        let address = self.param_offset(offset);
        self.push(opcode, &[address, variable.name, from.read()]);
    }

    fn param_offset(&mut self, offset: u64) -> Operand {
        if offset > i32::MAX as u64 {
            self.fail(Error::limit("a parameter is larger than 2 GiB"));
        }
        Operand::Address(offset as i32)
    }
}
