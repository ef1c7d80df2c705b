//! Moves long vectors to the stack where their lanes are picked at run time.
//!
//! In registers, each such `extractelement` or `insertelement` takes a select for every lane. In memory it takes one
//! access, and the vector is stored once, where it is defined.
//!
//! ```text
//! %v = ...                               store %v, ptr %slot
//! %x = extractelement %v, %i      =>     %x = load (%slot + min(%i, last) * size)
//! ```

use heddle_components::prelude::*;

/// A vector of more lanes than this is long.
const MOST_LANES_IN_REGISTERS: u32 = 32;

#[derive(Clone, Copy, Default)]
struct Vector {
    /// Its uses by an instruction with a variable index that have yet to be rewritten.
    indexed_uses: u32,
    has_other_uses: bool,
    /// The stack object that holds it.
    slot: Value,
}

pub fn move_to_stack(f: &mut Func, cfg: &Cfg) {
    if !f.state.ops.has_any(&[Op::ExtractLane, Op::InsertLane]) {
        return;
    }
    let instructions = || f.values_in(&cfg.order);
    let indexed: Vec<Value> = instructions().filter(|&value| variable_index(f, value).is_some()).collect();
    if indexed.is_empty() {
        return;
    }
    let mut vectors = Table::<Value, Vector>::default();
    vectors.reset(f.value_count(), Vector::default());
    for user in instructions() {
        let is_indexed = variable_index(f, user).is_some();
        for (position, &operand) in f.operands(user).iter().enumerate() {
            if is_indexed && position == 0 {
                vectors[operand].indexed_uses += 1;
            } else {
                vectors[operand].has_other_uses = true;
            }
        }
    }
    // Those that nothing reads whole keep their rows until the end, for their types and blocks.
    let mut unread = Vec::new();
    for value in indexed {
        let source = f[value].args[0];
        if vectors[source].slot.is_none() {
            vectors[source].slot = store_at_definition(f, source);
        }
        vectors[source].indexed_uses -= 1;
        if f[value].op == Op::ExtractLane {
            extract(f, value, vectors[source].slot);
            continue;
        }
        vectors[value].slot = insert(f, value, vectors[source]);
        if vectors[value].has_other_uses {
            let ty = f.ty(value);
            let mut b = f.before(value);
            let stored = b.emit(Inst::load(in_memory(ty), vectors[value].slot, lane_align(ty)));
            let whole = b.cast(Op::Trunc, stored, ty);
            f.set(value, Inst::new(Op::Freeze, ty, [whole]));
        } else {
            unread.push(value);
        }
    }
    unread.into_iter().for_each(|value| f.remove(value));
}

/// The index of an `ExtractLane` or an `InsertLane` on a long vector, unless it is a constant.
fn variable_index(f: &Func, value: Value) -> Option<Value> {
    let inst = &f[value];
    let index = match inst.op {
        Op::ExtractLane => inst.args[1],
        Op::InsertLane => inst.args[2],
        _ => return None,
    };
    (f.ty(inst.args[0]).lanes() > MOST_LANES_IN_REGISTERS && f[index].op != Op::Const).then_some(index)
}

/// The type in which a vector is stored, so that each lane has an aligned address.
fn in_memory(ty: Type) -> Type {
    if ty.kind() == TypeKind::Int { Type::int(ty.bits().next_power_of_two().max(8)).vector(ty.lanes()) } else { ty }
}

fn lane_align(ty: Type) -> u8 {
    in_memory(ty).scalar().bytes().ilog2().min(3) as u8
}

fn new_slot(b: &mut Builder, ty: Type) -> Value {
    b.emit(Inst::alloca(Type::PTR, in_memory(ty).bytes(), lane_align(ty)))
}

fn store_at_definition(f: &mut Func, vector: Value) -> Value {
    let ty = f.ty(vector);
    let next = match f[vector].op {
        op if op.is_floating() => f.first(Block::ENTRY),
        Op::Phi => f.first_after_phis(f.block_of(vector)),
        _ => f.next(vector),
    };
    let mut b = f.before(next);
    let slot = new_slot(&mut b, ty);
    let stored = b.cast(Op::ZExt, vector, in_memory(ty));
    b.emit(Inst::store(slot, stored, lane_align(ty)));
    slot
}

/// An index past the last lane gives poison, but must not fault.
fn lane_address(b: &mut Builder, slot: Value, ty: Type, index: Value) -> Value {
    let index = b.resize(Op::ZExt, index, Type::I64);
    let index = b.binary_with(Op::UMin, index, u64::from(ty.lanes() - 1));
    let offset = b.binary_with(Op::Mul, index, in_memory(ty).scalar().bytes().into());
    b.emit(Inst::new(Op::PtrAdd, Type::PTR, [slot, offset]).with_flags(Flags::INBOUNDS))
}

fn extract(f: &mut Func, value: Value, slot: Value) {
    let [vector, index, _] = f[value].args;
    let ty = f.ty(vector);
    let mut b = f.before(value);
    let address = lane_address(&mut b, slot, ty, index);
    let stored = b.emit(Inst::load(in_memory(ty).scalar(), address, lane_align(ty)));
    let lane = b.cast(Op::Trunc, stored, ty.scalar());
    f.set(value, Inst::new(Op::Freeze, ty.scalar(), [lane]));
}

/// Returns the slot of the new vector: that of the old one if nothing will read it again, and otherwise a copy.
fn insert(f: &mut Func, value: Value, source: Vector) -> Value {
    let Inst { ty, args: [vector, lane, index], .. } = f[value];
    let is_last_use = source.indexed_uses == 0 && f.block_of(vector) == f.block_of(value);
    let mut b = f.before(value);
    let mut slot = source.slot;
    if !is_last_use {
        slot = new_slot(&mut b, ty);
        let length = b.constant(Type::I64, in_memory(ty).bytes().into());
        let copy = Inst::new(Op::Memcpy, Type::VOID, [slot, source.slot, length]);
        b.emit(copy.with_aux(lane_align(ty)).with_imm(lane_align(ty).into()));
    }
    let address = lane_address(&mut b, slot, ty, index);
    let stored = b.cast(Op::ZExt, lane, in_memory(ty).scalar());
    b.emit(Inst::store(address, stored, lane_align(ty)));
    slot
}
