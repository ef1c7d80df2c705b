//! Address-space inference: gives generic pointers the space that they are known to point into, so that accesses
//! through them need no run-time decision, and alias analysis can tell them apart.
//!
//! ```text
//! %g = addrspacecast ptr addrspace(3) @tile to ptr      %p = getelementptr i8, ptr addrspace(3) @tile, i32 %i
//! %p = getelementptr i8, ptr %g, i64 %i            =>   %x = load float, ptr addrspace(3) %p
//! %x = load float, ptr %p
//! ```
//!
//! Spaces start at casts, stack objects, variables, a kernel's parameters and the arguments that all callers agree on,
//! and flow through offsets, phis and selects. Null counts as generic, since it is a valid address in shared memory.
//! Shared pointers become 32 bits wide. A use that needs a generic pointer gets a cast back.
//!
//! An offset without `inbounds` may take a pointer out of its space's window, where casts and 32-bit comparisons lose
//! its high bits. Such a *stray* pointer still serves accesses, whose addresses are back inside the object. For any
//! other use, it is computed a second time as a generic pointer.

use fixedbitset::FixedBitSet;
use heddle_components::prelude::*;
use heddle_components::system;

use super::space_tests;

pub static PASS: Pass = Pass {
    name: "infer-spaces",
    summary: "Give generic pointers the address space that they point into",
    needs: &[Analysis::Cfg],
    keeps: Analysis::OF_THE_FLOW_GRAPH,
    install: system!(infer_spaces),
    ..Pass::BASE
};

/// No evidence yet: a pointer that may still turn out to be in any one space.
const OPEN: Space = Space::NONE;
/// Sweeps after which the phis that are still changing are taken to be generic.
const MOST_SWEEPS: usize = 8;
/// How many levels of an offset are computed again in 32 bits.
const MOST_NARROWED: u32 = 4;

#[derive(Default)]
struct Inference {
    spaces: Table<Value, Space>,
    /// The offsets, phis and selects of generic type, in order.
    derived: Vec<Value>,
    /// The other instructions with a generic pointer operand.
    users: Vec<Value>,
    stack_objects: Vec<Value>,
    /// For each source of a space, the same address in that space.
    specific: Table<Value, Value>,
    strays: FixedBitSet,
    /// For a stray pointer, its generic copy.
    generic_copies: Table<Value, Value>,
}

fn infer_spaces(mut function: Function, cfg: Single<&Cfg>, mut inference: Local<Inference>) {
    let f = &mut function.open();
    inference.collect(f, &cfg);
    if inference.derived.len() + inference.users.len() > 0 {
        inference.solve(f);
        if inference.find_strays(f) {
            inference.keep_strays_generic(f);
        }
        inference.rewrite(f);
    }
}

fn pointer_type(space: Space) -> Type {
    if space == Space::SHARED { Type::short_ptr(space) } else { Type::ptr(space) }
}

/// The space of a generic pointer that does not come from other generic pointers.
fn source_space(f: &Func, value: Value) -> Space {
    let plain = |space| match space {
        Space::GLOBAL | Space::SHARED | Space::CONSTANT | Space::LOCAL => space,
        _ => Space::GENERIC,
    };
    let inst = &f[value];
    match inst.op {
        Op::Undef => OPEN,
        Op::Alloca => Space::LOCAL,
        Op::Global if f.program.symbols[inst.symbol()].kind == SymbolKind::Variable => {
            let is_plain = |info: &VariableInfo| matches!(info.role, VariableRole::Plain | VariableRole::Managed);
            if f.program.variable(inst.symbol()).is_some_and(is_plain) { Space::GLOBAL } else { Space::GENERIC }
        }
        Op::SpaceCast => plain(f.ty(inst.args[0]).space()),
        Op::Param if !f.is_kernel() => plain(f.known_argument(inst.imm).space),
        Op::IntToPtr if is_from_host(f, inst.args[0]) => Space::GLOBAL,
        _ if is_from_host(f, value) => Space::GLOBAL,
        _ => Space::GENERIC,
    }
}

/// Whether a value is, or is part of, a kernel's argument. The host can only pass global addresses.
fn is_from_host(f: &Func, value: Value) -> bool {
    let inst = &f[value];
    let is_argument = match inst.op {
        Op::Param => f.signature().params[inst.imm as usize].byval.is_none(),
        Op::Part => f[inst.args[0]].op == Op::Param,
        Op::Load => f.ty(inst.args[0]).space() == Space::PARAM,
        _ => false,
    };
    is_argument && f.is_kernel()
}

/// The space of a pointer that is in one or the other.
fn meet(one: Space, other: Space) -> Space {
    if one == OPEN {
        other
    } else if other == OPEN || one == other {
        one
    } else {
        Space::GENERIC
    }
}

impl Inference {
    fn collect(&mut self, f: &Func, cfg: &Cfg) {
        self.spaces.reset(f.value_count(), OPEN);
        self.derived.clear();
        self.users.clear();
        for value in f.values_in(&cfg.order) {
            let inst = &f[value];
            if inst.op.is_arithmetic() {
                continue;
            }
            let mut has_pointer = false;
            for &operand in f.operands(value).iter().filter(|&&operand| f.ty(operand) == Type::PTR) {
                has_pointer = true;
                if self.spaces[operand] == OPEN && !is_derived(f, operand) {
                    self.spaces[operand] = source_space(f, operand);
                    if f[operand].op == Op::Alloca {
                        self.stack_objects.push(operand);
                    }
                }
            }
            if has_pointer {
                if is_derived(f, value) { self.derived.push(value) } else { self.users.push(value) }
            }
        }
    }

    fn solve(&mut self, f: &Func) {
        let has_cycles = f.state.has_cycles;
        for sweep in 1.. {
            let mut changed = false;
            for &value in &self.derived {
                let pointers = f.operands(value).iter().filter(|&&operand| f.ty(operand) == Type::PTR);

                let start =
                    if sweep > MOST_SWEEPS && f[value].op == Op::Phi { Space::GENERIC } else { self.spaces[value] };
                let space = pointers.map(|&operand| self.spaces[operand]).fold(start, meet);
                changed |= std::mem::replace(&mut self.spaces[value], space) != space;
            }
            if !changed || !has_cycles {
                break;
            }
        }
    }

    /// Tells whether there are any. The global window is all of the generic space, so nothing strays from it.
    fn find_strays(&mut self, f: &Func) -> bool {
        self.strays.reset(f.value_count());
        for sweep in 1.. {
            let mut changed = false;
            for &value in &self.derived {
                if self.known(value).is_none_or(|space| space == Space::GLOBAL) {
                    continue;
                }
                let strays = leaves_object(&f[value])
                    || sweep > MOST_SWEEPS && f[value].op == Op::Phi
                    || f.operands(value).iter().any(|&operand| self.is_stray(f, operand));
                changed |= strays && !self.strays.put(value.index());
            }
            if !changed || !f.state.has_cycles {
                break;
            }
        }
        !self.strays.is_clear()
    }

    /// Of a value that was there before the pass. A source strays if it is the cast of a long pointer that may.
    fn is_stray(&self, f: &Func, value: Value) -> bool {
        let inst = &f[value];
        if inst.op == Op::SpaceCast {
            let source = &f[inst.args[0]];
            let is_inside = matches!(source.op, Op::Global | Op::Alloca | Op::PtrAdd) && !leaves_object(source);
            return !is_inside && source.ty.bits() == 64 && source.ty.space() != Space::GLOBAL;
        }
        self.strays.contains(value.index())
    }

    /// Gives each use of a stray pointer that needs all of its bits a generic copy, and likewise the copies' operands.
    fn keep_strays_generic(&mut self, f: &mut Func) {
        self.generic_copies.reset(f.value_count(), Value::NONE);
        let mut work = self.users.clone();
        work.extend(self.derived.iter().filter(|&&value| self.known(value).is_none()));
        while let Some(user) = work.pop() {
            let inst = f[user];
            for index in 0..f.operands(user).len() {
                let operand = f.operands(user)[index];
                let Some(space) = self.known(operand).filter(|_| self.strays.contains(operand.index())) else {
                    continue;
                };
                let needs_high_bits = inst.op == Op::SpaceCast && inst.ty.bits() == 64;
                if takes_space(&inst, index, space) && !needs_high_bits || self.space_test(f, user).is_some() {
                    continue;
                }
                if self.generic_copies[operand].is_none() {
                    let copy = f.duplicate(operand);
                    self.generic_copies[operand] = f.insert_before(operand, copy);
                    self.users.push(self.generic_copies[operand]);
                    work.push(self.generic_copies[operand]);
                }
                f.operands_mut(user)[index] = self.generic_copies[operand];
            }
        }
    }

    fn known(&self, value: Value) -> Option<Space> {
        self.spaces.get(value).copied().filter(|&space| space != OPEN && space != Space::GENERIC)
    }

    fn rewrite(&mut self, f: &mut Func) {
        self.specific.reset(f.value_count(), Value::NONE);
        let derived = std::mem::take(&mut self.derived);
        let users = std::mem::take(&mut self.users);
        let stack_objects = std::mem::take(&mut self.stack_objects);
        for &value in derived.iter().chain(&stack_objects) {
            if let Some(space) = self.known(value) {
                f.inst_mut(value).ty = pointer_type(space);
                self.specific[value] = value;
            }
        }
        for &user in derived.iter().chain(&users) {
            self.rewrite_operands(f, user);
        }
        self.derived = derived;
        self.users = users;
    }

    #[inline]
    fn rewrite_operands(&mut self, f: &mut Func, user: Value) {
        let inst = f[user];
        if let Some(holds) = self.space_test(f, user) {
            let outcome = f.add_constant(Type::I1, holds.into());
            f.count("infer-spaces.tests", 1);
            return f.replace(user, outcome);
        }
        let is_retyped = self.specific[user] == user;
        let compared_in = if inst.op == Op::ICmp { self.common_space(f, &inst) } else { None };
        if compared_in == Some(Space::SHARED) {
            // A pointer just before an array at the start of shared memory wraps round.
            f.inst_mut(user).aux = inst.cond().signed() as u8;
        }
        for index in 0..f.operands(user).len() {
            let operand = f.operands(user)[index];
            f.operands_mut(user)[index] = match self.known(operand) {
                Some(space) if is_retyped => self.in_space(f, operand, space),
                Some(space) if compared_in.is_some() || takes_space(&inst, index, space) => {
                    f.count("infer-spaces.uses", 1);
                    self.in_space(f, operand, space)
                }
                // The operand was retyped, but this use needs a generic pointer.
                Some(_) if self.specific[operand] == operand => {
                    let at = if inst.op == Op::Phi { f.terminator(f.blocks_of(user)[index]) } else { user };
                    f.before(at).cast(Op::SpaceCast, operand, Type::PTR)
                }
                None if is_retyped && f.ty(operand) == Type::PTR => f.add_undef(inst.ty),
                None if is_retyped && inst.op == Op::PtrAdd && f.ty(operand) != inst.ty.as_int() => {
                    narrow_offset(&mut f.before(user), operand, MOST_NARROWED)
                }
                _ => continue,
            };
        }
        if inst.op == Op::SpaceCast && f.ty(f[user].args[0]) == inst.ty {
            f.replace(user, f[user].args[0]);
        }
    }

    /// The outcome of a test of an address space. It goes by the pointer's object, as in LLVM, so a stray one will do.
    #[inline]
    fn space_test(&self, f: &Func, user: Value) -> Option<bool> {
        let (Op::Intrinsic, &[pointer]) = (f[user].op, f.operands(user)) else { return None };
        space_tests::outcome(f, &f[user], self.known(pointer)?)
    }

    fn common_space(&self, f: &Func, comparison: &Inst) -> Option<Space> {
        if comparison.args[..2].iter().any(|&operand| self.is_stray(f, operand)) {
            return None;
        }
        self.known(comparison.args[0]).filter(|&space| self.known(comparison.args[1]) == Some(space))
    }

    /// The address `value` as a pointer of the type for its space.
    fn in_space(&mut self, f: &mut Func, value: Value, space: Space) -> Value {
        if self.specific[value].is_none() {
            let inst = f[value];
            let ty = pointer_type(space);
            let source = if inst.op == Op::SpaceCast { inst.args[0] } else { value };
            self.specific[value] = match f[source].op {
                _ if f.ty(source) == ty => source,
                Op::Global => f.add(Inst { ty, ..f[source] }, Loc(0)),
                _ if inst.op.is_floating() => f.before(f.first(Block::ENTRY)).cast(Op::SpaceCast, source, ty),
                _ => f.before(f.next(value)).cast(Op::SpaceCast, source, ty),
            };
        }
        self.specific[value]
    }
}

/// Whether an instruction may move a pointer out of its object.
pub fn leaves_object(inst: &Inst) -> bool {
    inst.op == Op::PtrAdd && !inst.has(Flags::INBOUNDS)
}

fn is_derived(f: &Func, value: Value) -> bool {
    matches!(f[value].op, Op::PtrAdd | Op::Phi | Op::Select)
}

/// Whether an instruction can take its operand at `index` as a pointer into `space`.
fn takes_space(inst: &Inst, index: usize, space: Space) -> bool {
    let is_ordinary = matches!(space, Space::GLOBAL | Space::SHARED);
    let can_write = is_ordinary || space == Space::LOCAL && inst.is_plain_access();
    match inst.op {
        Op::Load => is_ordinary || inst.is_plain_access(),
        Op::Store | Op::Memset => index == 0 && can_write,
        Op::Memcpy | Op::Memmove => can_write || index == 1 && inst.is_plain_access(),
        Op::Rmw | Op::CmpXchg => index == 0 && is_ordinary,
        Op::LifetimeStart | Op::LifetimeEnd => true,
        Op::SpaceCast => inst.ty.space() == space,
        Op::Intrinsic => is_ordinary && inst.effects().contains(Effects::ANY_SPACE),
        _ => false,
    }
}

/// The low 32 bits of an offset, with the truncation moved inwards so that constants stay in sight.
fn narrow_offset(b: &mut Builder, offset: Value, depth: u32) -> Value {
    let Inst { op, args: [left, right, _], .. } = b.f[offset];
    match op {
        Op::Const => b.constant(Type::I32, b.f[offset].bits()),
        Op::ZExt | Op::SExt => b.resize(op, left, Type::I32),
        Op::Add | Op::Sub | Op::Mul | Op::Shl
            if depth > 0 && (op != Op::Shl || b.f.constant(right).is_some_and(|by| by < 32)) =>
        {
            let left = narrow_offset(b, left, depth - 1);
            let right = narrow_offset(b, right, depth - 1);
            b.binary(op, left, right)
        }
        _ => b.cast(Op::Trunc, offset, Type::I32),
    }
}
