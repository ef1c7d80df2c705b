//! Loads, stores, atomics and fences.

use heddle_components::prelude::*;

use super::Emitter;
use super::operands::Operand;
use crate::features::{ANY, Needs, sm};
use crate::kind::{Class, Kind, Register};
use crate::legalize::atomics::native;
use crate::text::{Offset, put};

/// What has memory orders. Older targets get volatile accesses and `membar`.
const MEMORY_MODEL: Needs = sm(70);

#[derive(Clone, Copy)]
pub struct Address {
    base: Base,
    pub offset: i64,
    pub space: Space,
}

#[derive(Clone, Copy)]
enum Base {
    Register(Register),
    /// A variable or a parameter.
    Named(Value),
}

/// The type that an access to a whole number of bytes names.
#[inline]
pub fn access_type(ty: Type) -> &'static str {
    if ty == Type::I8 { "u8" } else { Kind::of(ty).storage() }
}

impl Emitter<'_, '_> {
    /// A named object is reached in its own space, even through a generic pointer.
    #[inline]
    pub(super) fn address(&mut self, base: Value, offset: i64) -> Address {
        let space = self.f.ty(base).space();
        if self.f[base].op == Op::Alloca {
            let total = offset + self.scratch.frame.offsets[base] as i64;
            if i32::try_from(total).is_ok() {
                return Address { base: Base::Register(self.scratch.frame.base), offset: total, space: Space::LOCAL };
            }
        } else if self.is_computed(base)
            && let Some(home) = self.home_of(base).filter(|&home| home == space || space == Space::GENERIC)
        {
            return Address { base: Base::Named(base), offset, space: home };
        }
        Address { base: Base::Register(self.register(base)), offset, space }
    }

    #[inline]
    fn address_of(&mut self, access: Value) -> Address {
        let choice = &self.selection.choices[access];
        self.address(choice.leaves[0], choice.number)
    }

    #[inline]
    pub(super) fn put_address(&mut self, address: Address) {
        put!(&mut self.out, "[");
        match address.base {
            Base::Register(register) => put!(&mut self.out, register),
            Base::Named(value) => self.name_of(value),
        }
        put!(&mut self.out, Offset(address.offset), "]");
    }

    fn scope_name(&mut self, scope: Scope) -> &'static str {
        match scope {
            Scope::System => ".sys",
            Scope::Cluster if self.can_use(sm(90)) => ".cluster",
            Scope::Device | Scope::Cluster => ".gpu",
            Scope::Block | Scope::Thread => ".cta",
        }
    }

    pub(super) fn fence(&mut self, order: MemoryOrder, scope: Scope) {
        if scope == Scope::Thread {
            return;
        }
        let name = self.scope_name(scope);
        if self.can_use(MEMORY_MODEL) {
            put!(
                &mut self.out,
                if order == MemoryOrder::SeqCst { "\tfence.sc" } else { "\tfence.acq_rel" },
                name,
                ";\n"
            );
        } else {
            put!(&mut self.out, "\tmembar", if name == ".gpu" { ".gl" } else { name }, ";\n");
        }
    }

    /// Prints the fence that goes ahead of an access, then `verb` with its order, scope and space. Returns whether
    /// a fence must follow.
    #[inline]
    fn begin_access(&mut self, verb: &str, inst: &Inst, space: Space) -> bool {
        let name = self.space(space);
        if inst.op != Op::Load && (space == Space::CONSTANT || space == Space::PARAM) {
            self.fail(Error::unsupported(format!("{} cannot write to {name} memory", inst.op.name())));
        }
        let is_atom = matches!(inst.op, Op::Rmw | Op::CmpXchg);
        if (inst.is_plain_access() && !is_atom) || matches!(space, Space::LOCAL | Space::CONSTANT | Space::PARAM) {
            put!(&mut self.out, verb, name);
            return false;
        }
        let (order, scope) = (inst.order(), inst.scope());
        let acquires =
            inst.op != Op::Store && matches!(order, MemoryOrder::Acquire | MemoryOrder::AcqRel | MemoryOrder::SeqCst);
        let releases =
            inst.op != Op::Load && matches!(order, MemoryOrder::Release | MemoryOrder::AcqRel | MemoryOrder::SeqCst);
        // ptxas may merge or drop any load or store but a volatile one, which takes its order from fences.
        let states_order = self.can_use(MEMORY_MODEL) && (is_atom || !inst.has(Flags::VOLATILE));
        if order == MemoryOrder::SeqCst || (releases && !states_order) {
            self.fence(order, scope);
        }
        let semantics = match (acquires, releases) {
            _ if !states_order && !is_atom => ".volatile",
            _ if !states_order => "",
            // The fence has released already.
            (true, true) if order == MemoryOrder::SeqCst => ".acquire",
            (true, true) => ".acq_rel",
            (true, false) => ".acquire",
            (false, true) => ".release",
            (false, false) if is_atom => "",
            (false, false) => ".relaxed",
        };
        // A relaxed `atom` reaches the device by default, and nothing beyond that sees shared memory.
        let implied =
            semantics.is_empty() && (scope == Scope::Device || space == Space::SHARED || !self.can_use(sm(60)));
        let scope = if implied || semantics == ".volatile" { "" } else { self.scope_name(scope) };
        put!(&mut self.out, verb, semantics, scope, name);
        acquires && !states_order
    }

    /// Prints `.v4.f32` or the like; `Type::VOID` stands for one 128-bit register.
    #[inline]
    fn put_shape(&mut self, ty: Type) {
        let (part, count) = self.shape(ty);
        put!(&mut self.out, ["", "", ".v2", "", ".v4"][count], ".", access_type(part), " ");
    }

    /// The type of the parts of what is accessed, and their number.
    #[inline]
    fn shape(&self, ty: Type) -> (Type, usize) {
        if ty.fits_register() {
            return (ty, 1);
        }
        let mut shape = (ty, 0);
        self.f.types().for_each_part(ty, &mut |part, _| shape = (part, (shape.1 + 1).min(4)));
        shape
    }

    #[inline]
    fn put_list(&mut self, operands: &[Operand]) {
        if let [only] = operands {
            return put!(&mut self.out, *only);
        }
        for (index, &operand) in operands.iter().enumerate() {
            put!(&mut self.out, if index == 0 { "{" } else { ", " }, operand);
        }
        put!(&mut self.out, "}");
    }

    pub(super) fn load(&mut self, value: Value) {
        let (inst, address) = (&self.f[value], self.address_of(value));
        let is_wide = inst.ty == Type::I128 && inst.order() != MemoryOrder::Plain;
        let (part, count) = self.shape(inst.ty);
        let mut results = [Operand::Immediate(part, 0); 4];
        for (index, result) in results[..count].iter_mut().enumerate() {
            *result = Operand::Register(self.define_part(value, index, part));
        }
        let fence_follows = self.begin_access("\tld", inst, address.space);
        if inst.has(Flags::INVARIANT)
            && inst.is_plain_access()
            && address.space == Space::GLOBAL
            && self.can_use(sm(32))
        {
            put!(&mut self.out, ".nc");
        }
        let wide = is_wide.then(|| self.temporary(Class::B128));
        if let Some(wide) = wide {
            self.require(ANY.ptx(84), "a 128-bit atomic load");
            put!(&mut self.out, ".b128 ", wide);
        } else {
            self.put_shape(inst.ty);
            self.put_list(&results[..count]);
        }
        put!(&mut self.out, ", ");
        self.put_address(address);
        put!(&mut self.out, ";\n");
        if let Some(wide) = wide {
            self.scatter(wide, value, 0, &[Type::I64; 2]);
        }
        if fence_follows {
            self.fence(MemoryOrder::Acquire, inst.scope());
        }
    }

    pub(super) fn store(&mut self, value: Value) {
        let (f, address) = (self.f, self.address_of(value));
        let inst = &f[value];
        let (mut ty, mut parts) = (f.ty(inst.args[1]), self.parts_of(&inst.args[1], f));
        let mut data = [Operand::Immediate(ty, 0); 4];
        if ty == Type::I128 && inst.order() != MemoryOrder::Plain {
            self.require(ANY.ptx(84), "a 128-bit atomic store");
            data[0] = Operand::Register(self.gather(parts, Class::B128));
            (ty, parts) = (Type::VOID, &parts[..parts.len().min(1)]);
        } else {
            data.iter_mut().zip(parts).for_each(|(operand, &part)| *operand = self.source(part));
        }
        self.begin_access("\tst", inst, address.space);
        self.put_shape(ty);
        self.put_address(address);
        put!(&mut self.out, ", ");
        self.put_list(&data[..parts.len().min(4)]);
        put!(&mut self.out, ";\n");
    }

    pub(super) fn atomic(&mut self, value: Value) {
        let (f, address) = (self.f, self.address_of(value));
        let inst = &f[value];
        let operation = match (inst.op, Class::of(inst.ty)) {
            (Op::Rmw, _) => native(inst.rmw_op(), inst.ty),
            _ if inst.ty == Type::I128 => Some(("cas.b128", sm(90).ptx(83))),
            (_, Class::B32) => Some(("cas.b32", ANY)),
            (_, Class::B64) => Some(("cas.b64", ANY)),
            _ => None,
        };
        let Some((operation, needs)) = operation else {
            let word = if inst.op == Op::Rmw { inst.rmw_op().word() } else { "cmpxchg" };
            return self.fail(Error::unsupported(format!("PTX has no atomic {word} on {}", f.types().name(inst.ty))));
        };
        let is_wide = inst.ty == Type::I128;
        self.require(if is_wide && inst.scope() == Scope::System { needs.ptx(84) } else { needs }, "a 128-bit atomic");
        let mut data = [None; 2];
        for (slot, operand) in data.iter_mut().zip(&f.operands(value)[1..]) {
            let parts = self.parts_of(operand, f);
            *slot =
                Some(if is_wide { Operand::Register(self.gather(parts, Class::B128)) } else { self.source(*operand) });
        }
        let result = if is_wide { self.temporary(Class::B128) } else { self.define(value) };
        let fence_follows = self.begin_access("\tatom", inst, address.space);
        put!(&mut self.out, ".", operation, " ", result, ", ");
        self.put_address(address);
        data.into_iter().flatten().for_each(|operand| put!(&mut self.out, ", ", operand));
        put!(&mut self.out, ";\n");
        if is_wide {
            self.scatter(result, value, 0, &[Type::I64; 2]);
        }
        if fence_follows {
            self.fence(MemoryOrder::Acquire, inst.scope());
        }
    }
}
