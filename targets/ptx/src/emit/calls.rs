//! Parameters, results and calls, through `.param` variables.

use heddle_components::limits::BYVAL_BYTES;
use heddle_components::prelude::*;

use super::Emitter;
use super::memory::access_type;
use crate::abi::Slot;
use crate::kind::{Class, Register};
use crate::select::split_address;
use crate::text::{Offset, put};

#[derive(Clone, Copy)]
enum Variable {
    /// The function's own parameter.
    Param(usize),
    Result,
    /// Of the call being made.
    Argument(usize),
    Returned,
}

impl Emitter<'_, '_> {
    fn put_place(&mut self, variable: Variable, offset: u64) {
        match variable {
            Variable::Param(index) => put!(&mut self.out, "[", &*self.name, "_param_", index),
            Variable::Result => put!(&mut self.out, "[func_retval0"),
            Variable::Argument(index) => put!(&mut self.out, "[$param", index),
            Variable::Returned => put!(&mut self.out, "[$retval"),
        }
        put!(&mut self.out, Offset(offset as i64), "]");
    }

    fn load_param(&mut self, to: Register, ty: Type, variable: Variable, offset: u64) {
        put!(&mut self.out, "\tld.param.", access_type(ty), " ", to, ", ");
        self.put_place(variable, offset);
        put!(&mut self.out, ";\n");
    }

    fn store_param(&mut self, variable: Variable, offset: u64, ty: Type, from: Register) {
        put!(&mut self.out, "\tst.param.", access_type(ty), " ");
        self.put_place(variable, offset);
        put!(&mut self.out, ", ", from, ";\n");
    }

    /// Loads those parts of `value` that are used. What the slot is too small for reads as zero.
    fn receive(&mut self, value: Value, variable: Variable, slot: Option<Slot>) {
        let (types, mut index) = (self.f.types(), 0);
        types.for_each_part(types.passed(self.f.ty(value)), &mut |_, offset| {
            let part = self.selection.part(self.f, value, index);
            index += 1;
            if part.is_none() || self.selection.uses[value] == 0 {
                return;
            }
            let (to, ty) = (self.define(part), self.f.ty(part));
            let Some(slot) = slot.filter(|slot| offset < slot.size) else { return self.copy(to, 0u32) };
            let (unit, count) = pieces(slot, ty, offset);
            if count == 1 && Class::of(unit) == to.class() {
                return self.load_param(to, unit, variable, offset);
            }
            let mut whole = Register::default();
            for piece in 0..count {
                let mut bits = self.temporary(if ty.total_bits() > 32 { Class::B64 } else { Class::B32 });
                self.load_param(bits, unit, variable, offset + u64::from(piece));
                if piece != 0 {
                    bits = self.compute("shl.b", bits, piece * 8);
                    bits = self.compute("or.b", bits, whole);
                }
                whole = bits;
            }
            self.convert(to, whole);
        });
    }

    /// Stores the parts of `operand`, as far as the slot has room.
    fn send(&mut self, operand: Value, variable: Variable, slot: Slot, extension: Extension) {
        let f = self.f;
        let mut parts = self.parts_of(&operand, f).iter();
        f.types().for_each_part(f.types().passed(f.ty(operand)), &mut |_, offset| {
            let Some(&part) = parts.next().filter(|&&part| offset < slot.size && f[part].op != Op::Undef) else {
                return;
            };
            let ty = f.ty(part);
            if slot.scalar.is_some() && f.ty(operand).is_int() && u64::from(ty.bits()) < slot.size * 8 {
                let word = Type::int(slot.size as u32 * 8);
                let wide = self.extended(part, Class::of(word), extension == Extension::Sign);
                return self.store_param(variable, offset, word, wide);
            }
            let (unit, count) = pieces(slot, ty, offset);
            if unit == ty {
                let from = self.register(part);
                return self.store_param(variable, offset, unit, from);
            }
            let whole = self.extended(part, if ty.total_bits() > 32 { Class::B64 } else { Class::B32 }, false);
            for piece in 0..count {
                let bits = if piece == 0 { whole } else { self.compute("shr.u", whole, piece * 8) };
                self.store_param(variable, offset + u64::from(piece), unit, bits);
            }
        });
    }

    /// Copies the object behind a `byval` argument.
    fn send_object(&mut self, pointer: Value, variable: Variable, slot: Slot, size: u64, align: u8) {
        if size > BYVAL_BYTES {
            return self.fail(Error::limit(format!("a byval argument is larger than {BYVAL_BYTES} bytes")));
        }
        // Only a named base is sure to have been kept.
        let (base, start) =
            Some(split_address(self.f, pointer)).filter(|&(base, _)| self.is_computed(base)).unwrap_or((pointer, 0));
        let mut address = self.address(base, start);
        let (space, mut offset) = (self.space(address.space), 0);
        while offset < size {
            let bytes = 1 << (size - offset).ilog2().min(align.min(slot.align).min(3).into());
            let unit = Type::int(bytes * 8);
            let bits = self.temporary(Class::of(unit));
            put!(&mut self.out, "\tld", space, ".", access_type(unit), " ", bits, ", ");
            self.put_address(address);
            put!(&mut self.out, ";\n");
            self.store_param(variable, offset, unit, bits);
            offset += u64::from(bytes);
            address.offset += i64::from(bytes);
        }
    }

    pub(super) fn load_params(&mut self) {
        let f = self.f;
        for (index, param) in f.signature().params.iter().enumerate() {
            let value = Value::param(index);
            if param.byval.is_none() && self.selection.uses[value] != 0 {
                self.receive(value, Variable::Param(index), Some(Slot::of(f.types(), param, f.is_kernel())));
            }
        }
    }

    pub(super) fn return_value(&mut self, operand: Value) {
        let result = &self.f.signature().result;
        self.send(operand, Variable::Result, Slot::of(self.f.types(), result, false), result.extension);
    }

    /// A direct call follows the callee's own signature, whatever the call site declared.
    pub(super) fn call(&mut self, call: Value) {
        let (f, program) = (self.f, self.f.program);
        let (target, arguments) = (f.operands(call)[0], &f.operands(call)[1..]);
        let stated = &program.signatures[f[call].signature()];
        let callee = f.callee(call).and_then(|symbol| Some((&program.symbols[symbol], program.function(symbol)?)));
        if let Some((kernel, _)) = callee.filter(|(symbol, _)| symbol.kind == SymbolKind::Kernel) {
            return self.fail(Error::unsupported(format!(
                "the kernel @{} can be called only by its name, where it is defined",
                kernel.name
            )));
        }
        let signature = callee.map_or(stated, |(_, info)| &program.signatures[info.signature]);
        let pointer = callee.is_none().then(|| self.register(target));
        let slot_of = |param: &AbiParam| Slot::of(f.types(), param, false);
        let result = (signature.result.ty != Type::VOID).then(|| slot_of(&signature.result));

        put!(&mut self.out, "\t{\n");
        for (index, param) in signature.params.iter().enumerate() {
            let (slot, variable) = (slot_of(param), Variable::Argument(index));
            put!(&mut self.out, "\t");
            slot.declare(&mut self.out, |out| put!(out, "$param", index));
            put!(&mut self.out, ";\n");
            let (Some(&argument), Some(site)) = (arguments.get(index), stated.params.get(index)) else { continue };
            match param.byval.or(site.byval).filter(|_| f.ty(argument).is_ptr()) {
                Some(object) => {
                    let align = site.align.or(param.align).unwrap_or(f.types().align(object));
                    self.send_object(argument, variable, slot, f.types().size(object).min(slot.size), align);
                }
                None if param.extension == Extension::None => self.send(argument, variable, slot, site.extension),
                None => self.send(argument, variable, slot, param.extension),
            }
        }
        if let Some(result) = result {
            put!(&mut self.out, "\t");
            result.declare(&mut self.out, |out| put!(out, "$retval"));
            put!(&mut self.out, ";\n");
        }
        if pointer.is_some() {
            self.prototype(result, signature.params.iter().map(slot_of));
        }
        put!(&mut self.out, if pointer.is_some() { "\tcall " } else { "\tcall.uni " });
        put!(&mut self.out, if result.is_some() { "($retval), " } else { "" });
        match pointer {
            Some(pointer) => put!(&mut self.out, pointer),
            None => self.name_of(target),
        }
        put!(&mut self.out, ", (");
        (0..signature.params.len()).for_each(|at| put!(&mut self.out, if at == 0 { "$param" } else { ", $param" }, at));
        put!(&mut self.out, if pointer.is_some() { "), $prototype;\n" } else { ");\n" });
        self.receive(call, Variable::Returned, result);
        put!(&mut self.out, "\t}\n");
    }

    fn prototype(&mut self, result: Option<Slot>, params: impl Iterator<Item = Slot>) {
        self.emitted.calls_indirectly = true;
        let out = &mut self.out;
        put!(out, "\t$prototype: .callprototype (");
        result.iter().for_each(|slot| slot.declare(out, |out| put!(out, "_")));
        put!(out, ") _ (");
        for (index, slot) in params.enumerate() {
            put!(out, if index == 0 { "" } else { ", " });
            slot.declare(out, |out| put!(out, "_"));
        }
        put!(out, ");\n");
    }
}

/// How to move a part at `offset` in a slot: as one access, or as so many bytes.
fn pieces(slot: Slot, ty: Type, offset: u64) -> (Type, u32) {
    let room = (slot.size - offset).min(8) as u32;
    let bytes = if slot.scalar.is_some() { ty.bytes().next_power_of_two() } else { ty.bytes() }.min(room);
    match bytes.is_power_of_two() && bytes.ilog2() <= align_at(slot.align, offset as i64).into() {
        true if bytes * 8 == ty.total_bits() => (ty, 1),
        true => (Type::int(bytes * 8), 1),
        false => (Type::I8, bytes),
    }
}
