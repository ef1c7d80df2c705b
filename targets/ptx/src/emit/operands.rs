//! Values as operands: registers, immediates, and the addresses that are computed where they are used.

use heddle_components::prelude::*;

use super::Emitter;
use crate::features::sm;
use crate::kind::{Class, Kind, Register, home_space, space_name};
use crate::text::{Hex, Put, identifier, put};

#[derive(Clone, Copy, Debug)]
pub enum Operand {
    Register(Register),
    Immediate(Type, u64),
}

impl Put for Operand {
    #[inline]
    fn put(self, out: &mut Vec<u8>) {
        match self {
            Self::Register(register) => register.put(out),
            Self::Immediate(Type::F32, bits) => put!(out, "0f", Hex(bits, 8)),
            Self::Immediate(Type::F64, bits) => put!(out, "0d", Hex(bits, 16)),
            Self::Immediate(ty, bits) => match Kind::of(ty) {
                Kind::Pred | Kind::I16 | Kind::I32 | Kind::I64 => ty.signed(bits).put(out),
                Kind::Odd | Kind::OddLong => bits.put(out),
                _ => put!(out, "0x", Hex(bits, ty.total_bits() / 4)),
            },
        }
    }
}

impl Emitter<'_, '_> {
    #[inline]
    pub(super) fn temporary(&mut self, class: Class) -> Register {
        self.assignment.file.fresh(class)
    }

    /// The register that an instruction writes.
    #[inline]
    pub(super) fn define(&mut self, value: Value) -> Register {
        let register = &mut self.assignment.registers[value];
        if !register.is_some() {
            *register = self.assignment.file.fresh(Class::of(self.f.ty(value)));
        }
        *register
    }

    /// The register for part `index` of the result of `value`, which has the type `part`.
    pub(super) fn define_part(&mut self, value: Value, index: usize, part: Type) -> Register {
        match self.selection.part(self.f, value, index) {
            Value::NONE => self.temporary(Class::of(part)),
            part => self.define(part),
        }
    }

    /// The parts of an operand.
    pub(super) fn parts_of<'v>(&mut self, operand: &'v Value, f: &'v Func) -> &'v [Value] {
        match f[*operand].op {
            Op::Pack => f.operands(*operand),
            _ if f.ty(*operand).fits_register() => std::slice::from_ref(operand),
            _ if f.types().part_count(f.ty(*operand)) == 0 => &[],
            _ => {
                let name = f.types().name(f.ty(*operand));
                self.fail(Error::unsupported(format!("a value of type {name} was not split; `scalarize` must run")));
                &[]
            }
        }
    }

    /// A register or an immediate, for an instruction that takes either whatever the type.
    #[inline]
    pub(super) fn operand(&mut self, value: Value) -> Operand {
        let root = self.selection.root(value);
        let inst = &self.f[root];
        match inst.op {
            Op::Const => Operand::Immediate(self.f.ty(value), inst.bits() & self.f.ty(value).mask()),
            Op::Undef => Operand::Immediate(self.f.ty(value), 0),
            _ if self.is_computed(root) => Operand::Register(self.computed(root)),
            _ => Operand::Register(self.assignment.registers[root]),
        }
    }

    /// An operand of arithmetic, which takes no immediate for a predicate or a 16-bit float.
    #[inline]
    pub(super) fn source(&mut self, value: Value) -> Operand {
        match self.operand(value) {
            Operand::Immediate(ty, _) if !Kind::of(ty).takes_immediates() => Operand::Register(self.register(value)),
            operand => operand,
        }
    }

    #[inline]
    pub(super) fn register(&mut self, value: Value) -> Register {
        match self.operand(value) {
            Operand::Register(register) => register,
            Operand::Immediate(ty, _) => {
                let register = self.temporary(Class::of(ty));
                self.set(register, value);
                register
            }
        }
    }

    /// Whether `value` is an address that has no register until something wants one.
    #[inline]
    pub(super) fn is_computed(&self, value: Value) -> bool {
        let inst = &self.f[value];
        matches!(inst.op, Op::Global | Op::Alloca) || (inst.op == Op::Param && self.is_in_param_space(inst))
    }

    fn is_in_param_space(&self, param: &Inst) -> bool {
        self.f.signature().params[param.imm as usize].byval.is_some()
    }

    /// Each block computes such an address once, so that none stays live for long.
    fn computed(&mut self, value: Value) -> Register {
        if std::mem::replace(&mut self.scratch.set_in[value], self.block) != self.block {
            let register = self.temporary(Class::of(self.f.ty(value)));
            self.assignment.registers[value] = register;
            self.set(register, value);
        }
        self.assignment.registers[value]
    }

    #[inline]
    pub(super) fn copy(&mut self, to: Register, from: impl Put) {
        put!(&mut self.out, "\tmov.", to.class().name(), " ", to, ", ", from, ";\n");
    }

    /// Gives `to` the value of anything simple.
    pub(super) fn set(&mut self, to: Register, value: Value) {
        let root = self.selection.root(value);
        let inst = self.f[root];
        if !self.is_computed(root) {
            let operand = self.operand(value);
            return self.copy(to, operand);
        }
        if inst.op == Op::Alloca {
            return self.stack_address(to, root);
        }
        let wanted = inst.ty.space();
        let home = self.home_of(root).unwrap_or(wanted);
        let direct = home == wanted && (to.class() == Class::B64 || matches!(home, Space::SHARED | Space::CONSTANT));
        let address = if direct { to } else { self.temporary(Class::B64) };
        put!(&mut self.out, "\tmov.u", address.class().bits(), " ", address, ", ");
        self.name_of(root);
        put!(&mut self.out, ";\n");
        if !direct {
            self.cast_space(to, wanted, address, home);
        }
    }

    /// The space that holds what a `Global` or a `byval` parameter names; none for a function.
    pub(super) fn home_of(&self, value: Value) -> Option<Space> {
        if self.f[value].op == Op::Param {
            return Some(Space::PARAM);
        }
        let symbol = &self.f.program.symbols[self.f[value].symbol()];
        (symbol.kind == SymbolKind::Variable).then(|| home_space(symbol))
    }

    /// Prints the name of a `Global` or of a parameter.
    pub(super) fn name_of(&mut self, value: Value) {
        let inst = &self.f[value];
        if inst.op == Op::Param {
            return put!(&mut self.out, &*self.name, "_param_", inst.imm);
        }
        if self.emitted.references.last() != Some(&inst.symbol()) {
            self.emitted.references.push(inst.symbol());
        }
        put!(&mut self.out, &*identifier(&self.f.program.symbols[inst.symbol()].name));
    }

    /// The qualifier of a space that an instruction names.
    #[inline]
    pub(super) fn space(&mut self, space: Space) -> &'static str {
        if space == Space::SHARED_CLUSTER {
            self.require(sm(90), "the shared memory of a cluster");
        }
        space_name(space).unwrap_or_else(|| {
            self.fail(Error::unsupported(format!("address space {} cannot be accessed or cast in PTX", space.0)));
            ""
        })
    }

    /// Converts an address between spaces and widths.
    pub(super) fn cast_space(&mut self, to: Register, to_space: Space, from: Register, from_space: Space) {
        // An address of the block's own shared memory is also one in the cluster's window.
        if to_space == from_space || (from_space, to_space) == (Space::SHARED, Space::SHARED_CLUSTER) {
            return self.convert(to, from);
        }
        if to_space == Space::PARAM || from_space == Space::PARAM {
            self.require(sm(70).ptx(77), "the generic address of a kernel parameter");
        }
        let mut address = self.converted(from, Class::B64);
        for (verb, space) in [("\tcvta", from_space), ("\tcvta.to", to_space)] {
            if space != Space::GENERIC {
                let is_last = (space == to_space || to_space == Space::GENERIC) && to.class() == Class::B64;
                let (next, name) = (if is_last { to } else { self.temporary(Class::B64) }, self.space(space));
                put!(&mut self.out, verb, name, ".u64 ", next, ", ", address, ";\n");
                address = next;
            }
        }
        if address != to {
            self.convert(to, address);
        }
    }

    /// Copies between registers of any two classes up to 64 bits, truncating or extending with zeros.
    pub(super) fn convert(&mut self, to: Register, from: Register) {
        let (to_bits, from_bits) = (to.class().bits(), from.class().bits());
        match (to.class(), from.class()) {
            _ if to_bits == from_bits => self.copy(to, from),
            (_, Class::Pred) => put!(&mut self.out, "\tselp.u", to_bits, " ", to, ", 1, 0, ", from, ";\n"),
            (Class::Pred, class) => {
                let low = self.temporary(class);
                put!(&mut self.out, "\tand.b", from_bits, " ", low, ", ", from, ", 1;\n");
                put!(&mut self.out, "\tsetp.ne.b", from_bits, " ", to, ", ", low, ", 0;\n");
            }
            _ => put!(&mut self.out, "\tcvt.u", to_bits, ".u", from_bits, " ", to, ", ", from, ";\n"),
        }
    }

    pub(super) fn converted(&mut self, from: Register, class: Class) -> Register {
        if from.class() == class {
            return from;
        }
        let to = self.temporary(class);
        self.convert(to, from);
        to
    }

    /// Prints `op.bN result, left, right` into a new register, with `op` ending in the letter of the type.
    pub(super) fn compute(&mut self, op: &str, left: Register, right: impl Put) -> Register {
        let result = self.temporary(left.class());
        put!(&mut self.out, "\t", op, left.class().bits(), " ", result, ", ", left, ", ", right, ";\n");
        result
    }

    /// A value in a register of `class`, with zeros or copies of its sign above it.
    pub(super) fn extended(&mut self, value: Value, class: Class, signed: bool) -> Register {
        let (ty, register) = (self.f.ty(value), self.register(value));
        let wide = self.converted(register, class);
        match class.bits().saturating_sub(ty.total_bits()) {
            0 => wide,
            spare if signed => {
                let high = self.compute("shl.b", wide, spare);
                self.compute("shr.s", high, spare)
            }
            _ if ty.total_bits() == register.class().bits() => wide,
            _ => self.compute("and.b", wide, ty.mask()),
        }
    }
}
