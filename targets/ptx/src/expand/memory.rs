//! Loads, stores, atomics and fences.

use heddle_components::machine::*;
use heddle_components::prelude::*;

use super::Expander;
use crate::kind::{access_type, class_of};
use crate::opcodes::{ATOMIC_SCOPES, CLUSTERS, MEMORY_MODEL, NON_COHERENT_LOADS, atomic_opcode, needs_of};

/// The most registers that one access moves.
const MOST_LANES: usize = 4;
/// The PTX version that has 128-bit atomic loads and stores, and such atomics over the whole system.
const WIDE_ATOMICS_VERSION: u16 = 84;

#[derive(Clone, Copy)]
pub struct MemoryOperand {
    /// A register, a variable or a parameter.
    pub base: Operand,
    pub offset: i32,
    pub space: Space,
}

impl MemoryOperand {
    #[inline]
    fn operands(self) -> [Operand; 2] {
        [Operand::Address(self.offset), self.base]
    }
}

/// An access whose opcode has its order, scope and space. Any fence that goes ahead of it has been made.
struct OrderedAccess {
    opcode: Opcode,
    fence_follows: bool,
}

/// The modifier of an access that moves so many registers.
#[inline]
fn vector_modifier(lanes: usize) -> Modifiers {
    match lanes {
        2 => Modifiers::VECTOR_2,
        4 => Modifiers::VECTOR_4,
        _ => Modifiers::empty(),
    }
}

/// Whether an access to this type takes one 128-bit register, and not a vector.
#[inline]
fn is_wide_atomic(inst: &Inst, ty: Type) -> bool {
    ty == Type::I128 && inst.order() != MemoryOrder::Plain
}

impl Expander<'_> {
    /// A named object is reached in its own space, even through a generic pointer. `offset` fits 32 bits.
    #[inline]
    pub(super) fn address(&mut self, base: Value, offset: i64) -> MemoryOperand {
        let space = self.f.ty(base).space();
        if self.f[base].op == Op::Alloca {
            let frame = &self.scratch.frame;
            if let Ok(offset) = i32::try_from(offset + frame.offsets[base] as i64) {
                return MemoryOperand { base: frame.base.read(), offset, space: Space::LOCAL };
            }
        } else if self.is_named_address(base)
            && let Some(home) = self.home_of(base)
            && (home == space || space == Space::GENERIC)
        {
            return MemoryOperand { base: self.name_of(base), offset: offset as i32, space: home };
        }
        MemoryOperand { base: self.register(base).read(), offset: offset as i32, space }
    }

    #[inline]
    fn address_of(&mut self, access: Value) -> MemoryOperand {
        let choice = &self.selection.choices[access];
        self.address(choice.leaves[0], choice.number)
    }

    fn thread_scope(&mut self, scope: Scope) -> ThreadScope {
        match scope {
            Scope::System => ThreadScope::System,
            Scope::Cluster if self.can_use(CLUSTERS) => ThreadScope::Cluster,
            Scope::Device | Scope::Cluster => ThreadScope::Device,
            Scope::Block | Scope::Thread => ThreadScope::Block,
        }
    }

    pub(super) fn fence(&mut self, order: MemoryOrder, scope: Scope) {
        if scope == Scope::Thread {
            return;
        }
        let scope = self.thread_scope(scope);
        let opcode = if self.can_use(MEMORY_MODEL) {
            let semantics = if order == MemoryOrder::SeqCst { Semantics::SeqCst } else { Semantics::AcqRel };
            Opcode { semantics, scope, ..Opcode::new(Operation::Fence) }
        } else {
            let scope = if scope == ThreadScope::Device { ThreadScope::Global } else { scope };
            Opcode { scope, ..Opcode::new(Operation::Membar) }
        };
        self.push(opcode, &[]);
    }

    #[inline]
    fn begin_access(&mut self, opcode: Opcode, inst: &Inst, space: Space) -> OrderedAccess {
        let opcode = opcode.in_space(self.space(space));
        let is_read_only = matches!(space, Space::CONSTANT | Space::PARAM);
        if is_read_only && inst.op != Op::Load {
            let message = format!("{} cannot write to .{} memory", inst.op.name(), opcode.space.word());
            self.fail(Error::unsupported(message));
        }
        let is_plain = inst.is_plain_access() && opcode.operation != Operation::Atom;
        if is_plain || is_read_only || space == Space::LOCAL {
            return OrderedAccess { opcode, fence_follows: false };
        }
        self.begin_ordered_access(opcode, inst)
    }

    fn begin_ordered_access(&mut self, mut opcode: Opcode, inst: &Inst) -> OrderedAccess {
        let is_atom = opcode.operation == Operation::Atom;
        let order = inst.order();
        let is_both = matches!(order, MemoryOrder::AcqRel | MemoryOrder::SeqCst);
        let acquires = inst.op != Op::Store && (is_both || order == MemoryOrder::Acquire);
        let releases = inst.op != Op::Load && (is_both || order == MemoryOrder::Release);
        // ptxas may merge or drop any load or store but a volatile one, which takes its order from fences.
        let states_order = self.can_use(MEMORY_MODEL) && (is_atom || !inst.has(Flags::VOLATILE));
        if order == MemoryOrder::SeqCst || (releases && !states_order) {
            self.fence(order, inst.scope());
        }
        opcode.semantics = match (acquires, releases) {
            _ if !states_order && is_atom => Semantics::None,
            _ if !states_order => Semantics::Volatile,
            // The fence has released already.
            (true, true) if order == MemoryOrder::SeqCst => Semantics::Acquire,
            (true, true) => Semantics::AcqRel,
            (true, false) => Semantics::Acquire,
            (false, true) => Semantics::Release,
            (false, false) if is_atom => Semantics::None,
            (false, false) => Semantics::Relaxed,
        };
        let states_scope = match opcode.semantics {
            Semantics::Volatile => false,
            // A relaxed `atom` reaches the device by default, and nothing beyond that sees shared memory.
            Semantics::None => {
                inst.scope() != Scope::Device && opcode.space != StateSpace::Shared && self.can_use(ATOMIC_SCOPES)
            }
            _ => true,
        };
        if states_scope {
            opcode.scope = self.thread_scope(inst.scope());
        }
        OrderedAccess { opcode, fence_follows: acquires && !states_order }
    }

    /// The type of the parts of what is accessed, and their number.
    #[inline]
    fn lanes_of(&self, ty: Type) -> (Type, usize) {
        if ty.fits_register() {
            return (ty, 1);
        }
        let mut lane = ty;
        let mut count = 0;
        self.f.types().for_each_part(ty, &mut |part, _| {
            lane = part;
            count += 1;
        });
        (lane, count.min(MOST_LANES))
    }

    /// Adds a load or a store of one register or of a vector.
    fn push_access(&mut self, opcode: Opcode, address: MemoryOperand, lanes: &[Operand]) {
        let id = self.opcode_id(opcode.with(vector_modifier(lanes.len())));
        let operands = &mut self.machine.state.operands;
        let first_operand = operands.len();
        if opcode.operation == Operation::Store {
            operands.extend(address.operands());
        }
        if lanes.len() != 1 {
            operands.push(Operand::Group(Grouping::Vector, lanes.len() as u32));
        }
        for &lane in lanes {
            operands.push(lane);
        }
        if opcode.operation == Operation::Load {
            operands.extend(address.operands());
        }
        self.machine.push_pooled(id, Guard::ALWAYS, first_operand);
    }

    pub(super) fn load(&mut self, value: Value) {
        let inst = &self.f[value];
        let address = self.address_of(value);
        let (lane, count) = self.lanes_of(inst.ty);
        let mut results = [Operand::Sink; MOST_LANES];
        for (index, result) in results[..count].iter_mut().enumerate() {
            *result = self.define_part(value, index, lane).written();
        }
        let is_wide = is_wide_atomic(inst, inst.ty);
        let ty = if is_wide { DataType::B128 } else { access_type(lane) };
        let OrderedAccess { mut opcode, fence_follows } =
            self.begin_access(Opcode::typed(Operation::Load, ty), inst, address.space);
        let is_invariant = inst.has(Flags::INVARIANT) && inst.is_plain_access() && address.space == Space::GLOBAL;
        if is_invariant && self.can_use(NON_COHERENT_LOADS) {
            opcode = opcode.with(Modifiers::NON_COHERENT);
        }
        if is_wide {
            let wide = self.temporary(Class::B128);
            self.require(ANY.ptx(WIDE_ATOMICS_VERSION), "a 128-bit atomic load");
            self.push_access(opcode, address, &[wide.written()]);
            self.scatter(wide, value, 0, &[Type::I64; 2]);
        } else {
            self.push_access(opcode, address, &results[..count]);
        }
        if fence_follows {
            self.fence(MemoryOrder::Acquire, inst.scope());
        }
    }

    pub(super) fn store(&mut self, value: Value) {
        let f = self.f;
        let inst = &f[value];
        let address = self.address_of(value);
        let stored = f.ty(inst.args[1]);
        let parts = self.parts_of(&inst.args[1], f);
        let mut data = [Operand::Sink; MOST_LANES];
        let (ty, count) = if is_wide_atomic(inst, stored) {
            self.require(ANY.ptx(WIDE_ATOMICS_VERSION), "a 128-bit atomic store");
            data[0] = self.gather(parts, Class::B128).read();
            (DataType::B128, 1)
        } else {
            for (operand, &part) in data.iter_mut().zip(parts) {
                *operand = self.source(part);
            }
            let (lane, count) = self.lanes_of(stored);
            (access_type(lane), count)
        };
        let access = self.begin_access(Opcode::typed(Operation::Store, ty), inst, address.space);
        self.push_access(access.opcode, address, &data[..count]);
    }

    pub(super) fn atomic(&mut self, value: Value) {
        let f = self.f;
        let inst = &f[value];
        let address = self.address_of(value);
        let is_wide = inst.ty == Type::I128;
        let class = class_of(inst.ty);
        let opcode = if inst.op == Op::Rmw {
            atomic_opcode(inst.rmw_op(), inst.ty)
        } else if is_wide || matches!(class, Class::B32 | Class::B64) {
            Some(Opcode::typed(Operation::Atom, class.untyped()).with_mode(Mode::CompareAndSwap))
        } else {
            None
        };
        let Some(opcode) = opcode else {
            let word = if inst.op == Op::Rmw { inst.rmw_op().word() } else { "cmpxchg" };
            return self.fail(Error::unsupported(format!("PTX has no atomic {word} on {}", f.types().name(inst.ty))));
        };
        // `legalize` has rewritten any narrower one that the target lacks.
        let mut needs = needs_of(opcode);
        if is_wide && inst.scope() == Scope::System {
            needs = needs.ptx(WIDE_ATOMICS_VERSION);
        }
        self.require(needs, "a 128-bit atomic");

        // The result, the address, and one or two values.
        let mut operands = [Operand::Sink; 5];
        let values = &f.operands(value)[1..];
        operands[1..3].copy_from_slice(&address.operands());
        for (operand, value) in operands[3..].iter_mut().zip(values) {
            let parts = self.parts_of(value, f);
            *operand = if is_wide { self.gather(parts, Class::B128).read() } else { self.source(*value) };
        }
        let result = if is_wide { self.temporary(Class::B128) } else { self.define(value) };
        operands[0] = result.written();
        let access = self.begin_access(opcode, inst, address.space);
        self.push(access.opcode, &operands[..3 + values.len()]);
        if is_wide {
            self.scatter(result, value, 0, &[Type::I64; 2]);
        }
        if access.fence_follows {
            self.fence(MemoryOrder::Acquire, inst.scope());
        }
    }
}
