//! Values as operands: registers, immediates, and the addresses that are computed where they are used.

use heddle_components::machine::*;
use heddle_components::prelude::*;

use super::Expander;
use crate::kind::{Kind, class_of, home_space, signed, state_space, unsigned};
use crate::opcodes::{CLUSTERS, GENERIC_PARAMETERS};

impl Expander<'_> {
    #[inline]
    pub(super) fn temporary(&mut self, class: Class) -> Register {
        self.machine.new_register(class)
    }

    /// The register that an instruction writes.
    #[inline]
    pub(super) fn define(&mut self, value: Value) -> Register {
        let register = &mut self.assignment.registers[value];
        if register.is_none() {
            *register = self.machine.new_register(class_of(self.f.ty(value)));
        }
        *register
    }

    /// The register for part `index` of the result of `value`, which has the type `part`.
    pub(super) fn define_part(&mut self, value: Value, index: usize, part: Type) -> Register {
        match self.selection.part(self.f, value, index) {
            Value::NONE => self.temporary(class_of(part)),
            part => self.define(part),
        }
    }

    /// The parts of an operand.
    pub(super) fn parts_of<'v>(&mut self, operand: &'v Value, f: &'v Func) -> &'v [Value] {
        let ty = f.ty(*operand);
        if f[*operand].op == Op::Pack {
            return f.operands(*operand);
        }
        if ty.fits_register() {
            return std::slice::from_ref(operand);
        }
        if f.types().part_count(ty) != 0 {
            let name = f.types().name(ty);
            self.fail(Error::unsupported(format!("a value of type {name} was not split; `scalarize` must run")));
        }
        &[]
    }

    /// The bits of a value that is a constant. `undef` is taken to be zero.
    #[inline(always)]
    pub(super) fn constant_bits(&self, value: Value) -> Option<u64> {
        let inst = &self.f[self.selection.root(value)];
        match inst.op {
            Op::Const => Some(inst.bits() & self.f.ty(value).mask()),
            Op::Undef => Some(0),
            _ => None,
        }
    }

    pub(super) fn immediate(&mut self, ty: Type, bits: u64) -> Operand {
        let state = &mut *self.machine.state;
        match Kind::of(ty) {
            Kind::Pred | Kind::I16 | Kind::I32 | Kind::I64 => state.integer(ty.signed(bits)),
            Kind::Odd | Kind::OddLong => state.integer(bits as i64),
            Kind::F32 => Operand::Float32(bits as u32),
            Kind::F64 => state.float64(bits),
            _ => Operand::Bits { digits: (ty.total_bits().min(32) / 4) as u8, bits: bits as u32 },
        }
    }

    /// A register or an immediate, for an instruction that takes either whatever the type.
    pub(super) fn operand(&mut self, value: Value) -> Operand {
        match self.constant_bits(value) {
            Some(bits) => self.immediate(self.f.ty(value), bits),
            None => self.register(value).read(),
        }
    }

    /// An operand of arithmetic, which takes no immediate for a predicate or a 16-bit float.
    #[inline(always)]
    pub(super) fn source(&mut self, value: Value) -> Operand {
        let root = self.selection.root(value);
        if !self.f[root].op.is_floating() {
            self.assignment.registers[root].read()
        } else if Kind::of(self.f.ty(value)).takes_immediates() {
            self.operand(value)
        } else {
            self.register(value).read()
        }
    }

    /// The register that holds a value. A constant or an address is first put in one.
    #[inline(always)]
    pub(super) fn register(&mut self, value: Value) -> Register {
        let root = self.selection.root(value);
        if self.f[root].op.is_floating() { self.materialize(value, root) } else { self.assignment.registers[root] }
    }

    fn materialize(&mut self, value: Value, root: Value) -> Register {
        if matches!(self.f[root].op, Op::Const | Op::Undef) {
            let register = self.temporary(class_of(self.f.ty(value)));
            self.set(register, value);
            return register;
        }
        // Each block computes an address once, so that none stays live for long.
        if self.is_named_address(root) && self.scratch.set_in[root] != self.block {
            self.scratch.set_in[root] = self.block;
            let register = self.temporary(class_of(self.f.ty(root)));
            self.assignment.registers[root] = register;
            self.set(register, root);
        }
        self.assignment.registers[root]
    }

    /// Whether `value` is the address of a symbol, a stack object or a `byval` parameter. Such a value has no
    /// register until something wants one.
    #[inline]
    pub(super) fn is_named_address(&self, value: Value) -> bool {
        let inst = &self.f[value];
        match inst.op {
            Op::Global | Op::Alloca => true,
            Op::Param => self.f.signature().params[inst.imm as usize].byval.is_some(),
            _ => false,
        }
    }

    pub(super) fn copy(&mut self, to: Register, from: Operand) {
        self.push(Opcode::typed(Operation::Mov, self.machine.class(to).untyped()), &[to.written(), from]);
    }

    /// Gives `to` the value of anything that fits a register.
    pub(super) fn set(&mut self, to: Register, value: Value) {
        let root = self.selection.root(value);
        if !self.is_named_address(root) {
            let operand = self.operand(value);
            return self.copy(to, operand);
        }
        if self.f[root].op == Op::Alloca {
            return self.stack_address(to, root);
        }
        let wanted = self.f.ty(root).space();
        let home = self.home_of(root).unwrap_or(wanted);
        let fits = self.machine.class(to) == Class::B64 || matches!(home, Space::SHARED | Space::CONSTANT);
        let is_direct = home == wanted && fits;
        let address = if is_direct { to } else { self.temporary(Class::B64) };
        let name = self.name_of(root);
        self.push(Opcode::typed(Operation::Mov, unsigned(self.machine.class(address))), &[address.written(), name]);
        if !is_direct {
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

    /// A `Global` or a parameter, by its name.
    pub(super) fn name_of(&mut self, value: Value) -> Operand {
        let inst = &self.f[value];
        if inst.op == Op::Param { Operand::Parameter(inst.imm) } else { self.machine.state.symbol(inst.symbol(), 0) }
    }

    /// The state space that an instruction names for an address space.
    #[inline]
    pub(super) fn space(&mut self, space: Space) -> StateSpace {
        if space == Space::SHARED_CLUSTER {
            self.require(CLUSTERS, "the shared memory of a cluster");
        }
        state_space(space).unwrap_or_else(|| {
            self.fail(Error::unsupported(format!("address space {} cannot be accessed or cast in PTX", space.0)));
            StateSpace::None
        })
    }

    /// Converts an address between spaces and widths.
    pub(super) fn cast_space(&mut self, to: Register, to_space: Space, from: Register, from_space: Space) {
        // An address of the block's own shared memory is also one in the cluster's window.
        if to_space == from_space || (from_space == Space::SHARED && to_space == Space::SHARED_CLUSTER) {
            return self.convert(to, from);
        }
        if to_space == Space::PARAM || from_space == Space::PARAM {
            self.require(GENERIC_PARAMETERS, "the generic address of a kernel parameter");
        }
        let mut address = self.converted(from, Class::B64);
        for (direction, space) in [(Modifiers::empty(), from_space), (Modifiers::TO_SPACE, to_space)] {
            if space == Space::GENERIC {
                continue;
            }
            let is_last = (space == to_space || to_space == Space::GENERIC) && self.machine.class(to) == Class::B64;
            let next = if is_last { to } else { self.temporary(Class::B64) };
            let opcode = Opcode::typed(Operation::Cvta, DataType::U64).in_space(self.space(space)).with(direction);
            self.push(opcode, &[next.written(), address.read()]);
            address = next;
        }
        if address != to {
            self.convert(to, address);
        }
    }

    /// Copies between registers of any two classes up to 64 bits, truncating or extending with zeros.
    pub(super) fn convert(&mut self, to: Register, from: Register) {
        let to_class = self.machine.class(to);
        let from_class = self.machine.class(from);
        if to_class == from_class {
            self.copy(to, from.read());
        } else if from_class == Class::Pred {
            let operands = [to.written(), Operand::Integer(1), Operand::Integer(0), from.read()];
            self.push(Opcode::typed(Operation::Selp, unsigned(to_class)), &operands);
        } else if to_class == Class::Pred {
            let low_bit = self.binary(Operation::And, Class::untyped, from, Operand::Integer(1));
            let opcode = Opcode::typed(Operation::Setp, from_class.untyped()).with_mode(Mode::Ne);
            self.push(opcode, &[to.written(), low_bit.read(), Operand::Integer(0)]);
        } else {
            let opcode = Opcode::converting(Operation::Cvt, unsigned(to_class), unsigned(from_class));
            self.push(opcode, &[to.written(), from.read()]);
        }
    }

    pub(super) fn converted(&mut self, from: Register, class: Class) -> Register {
        if self.machine.class(from) == class {
            return from;
        }
        let to = self.temporary(class);
        self.convert(to, from);
        to
    }

    /// Computes into a new register of the class of `left`. `type_of` gives the operation's type for that class.
    pub(super) fn binary(
        &mut self,
        operation: Operation,
        type_of: fn(Class) -> DataType,
        left: Register,
        right: Operand,
    ) -> Register {
        let class = self.machine.class(left);
        let result = self.temporary(class);
        self.push(Opcode::typed(operation, type_of(class)), &[result.written(), left.read(), right]);
        result
    }

    /// `low | high << shift`.
    pub(super) fn insert_bits(&mut self, low: Register, high: Register, shift: u32) -> Register {
        let shifted = self.binary(Operation::Shl, Class::untyped, high, Operand::Integer(shift as i32));
        self.binary(Operation::Or, Class::untyped, shifted, low.read())
    }

    /// `whole >> shift`, with zeros above.
    pub(super) fn bits_from(&mut self, whole: Register, shift: u32) -> Register {
        if shift == 0 { whole } else { self.binary(Operation::Shr, unsigned, whole, Operand::Integer(shift as i32)) }
    }

    /// A value in a register of `class`, with zeros or copies of its sign above it.
    pub(super) fn extended(&mut self, value: Value, class: Class, is_signed: bool) -> Register {
        let ty = self.f.ty(value);
        let register = self.register(value);
        let wide = self.converted(register, class);
        let spare_bits = class.bits().saturating_sub(ty.total_bits()) as i32;
        if spare_bits == 0 {
            wide
        } else if is_signed {
            let high = self.binary(Operation::Shl, Class::untyped, wide, Operand::Integer(spare_bits));
            self.binary(Operation::Shr, signed, high, Operand::Integer(spare_bits))
        } else if ty.total_bits() == self.machine.class(register).bits() {
            wide
        } else {
            let mask = self.machine.state.integer(ty.mask() as i64);
            self.binary(Operation::And, Class::untyped, wide, mask)
        }
    }

    /// One register of `class` that holds `parts`, the first in its lowest bits.
    pub(super) fn gather(&mut self, parts: &[Value], class: Class) -> Register {
        if class == Class::B128 {
            let (low_parts, high_parts) = parts.split_at(parts.len() / 2);
            let low = self.gather(low_parts, Class::B64);
            let high = self.gather(high_parts, Class::B64);
            let whole = self.temporary(class);
            let operands = [whole.written(), Operand::Group(Grouping::Vector, 2), low.read(), high.read()];
            self.push(Opcode::typed(Operation::Mov, DataType::B128), &operands);
            return whole;
        }
        let mut whole = Register::NONE;
        let mut shift = 0;
        for &part in parts {
            let bits = self.extended(part, class, false);
            whole = if shift == 0 { bits } else { self.insert_bits(whole, bits, shift) };
            shift += self.f.ty(part).total_bits();
        }
        whole
    }

    /// Spreads `whole` over the parts of the result of `value`, from part `first` on.
    pub(super) fn scatter(&mut self, whole: Register, value: Value, first: usize, parts: &[Type]) {
        if self.machine.class(whole) == Class::B128 {
            let low = self.temporary(Class::B64);
            let high = self.temporary(Class::B64);
            let operands = [Operand::Group(Grouping::Vector, 2), low.written(), high.written(), whole.read()];
            self.push(Opcode::typed(Operation::Mov, DataType::B128), &operands);
            let half = parts.len() / 2;
            self.scatter(low, value, first, &parts[..half]);
            return self.scatter(high, value, first + half, &parts[half..]);
        }
        let mut shift = 0;
        for (index, &ty) in parts.iter().enumerate() {
            let bits = self.bits_from(whole, shift);
            let to = self.define_part(value, first + index, ty);
            self.convert(to, bits);
            shift += ty.total_bits();
        }
    }
}
