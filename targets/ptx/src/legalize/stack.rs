//! Atomic operations on stack objects.
//!
//! `atom` does not reach local memory, and no other thread does either, so there a load and a store do the work.
//! Where a generic pointer may or may not point into the stack, `isspacep` decides at run time.

use heddle_components::prelude::*;
use smallvec::{SmallVec, smallvec};

use super::atomics::updated;
use crate::intrinsics::intern_intrinsic;

/// How many values are visited in search of what a pointer comes from.
const MOST_SOURCES: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
enum OnStack {
    Always,
    Never,
    Perhaps,
}

/// Rewrites the atomics of one function.
#[derive(Default)]
pub struct StackAtomics {
    /// What [`stack_is_exposed`] says, once that is needed.
    is_exposed: Option<bool>,
}

impl StackAtomics {
    /// Goes from last to first, so that no instruction moves twice.
    pub fn expand_block(&mut self, f: &mut Func, block: Block) {
        let mut value = f.terminator(block);
        while value.is_some() {
            let previous = f.previous(value);
            if matches!(f[value].op, Op::Rmw | Op::CmpXchg) {
                f.resolve_operands(value);
                match self.classify(f, f[value].args[0]) {
                    OnStack::Always => replace_with_plain_accesses(f, value),
                    OnStack::Perhaps => decide_at_run_time(f, value),
                    OnStack::Never => {}
                }
            }
            value = previous;
        }
    }

    fn classify(&mut self, f: &Func, pointer: Value) -> OnStack {
        let mut sources: SmallVec<[Value; 8]> = smallvec![pointer];
        let mut verdict = None;
        let mut next = 0;
        while let Some(&source) = sources.get(next) {
            next += 1;
            let operands = derived_from(f, source);
            let found = if sources.len() + operands.len() > MOST_SOURCES {
                self.of_unknown_pointer(f)
            } else if operands.is_empty() {
                self.of_source(f, source)
            } else {
                for &operand in operands {
                    let operand = f.resolve(operand);
                    if f[operand].op != Op::Undef && !sources.contains(&operand) {
                        sources.push(operand);
                    }
                }
                continue;
            };
            if *verdict.get_or_insert(found) != found {
                return OnStack::Perhaps;
            }
        }
        verdict.unwrap_or(OnStack::Never)
    }

    /// Of a pointer that is not derived from others.
    fn of_source(&mut self, f: &Func, source: Value) -> OnStack {
        let inst = &f[source];
        match inst.op {
            Op::Alloca | Op::DynAlloca => OnStack::Always,
            _ if inst.ty.space() == Space::LOCAL => OnStack::Always,
            _ if inst.ty.space() != Space::GENERIC => OnStack::Never,
            Op::Global | Op::Const | Op::Undef => OnStack::Never,
            Op::Param if f.is_kernel() => OnStack::Never,
            _ => self.of_unknown_pointer(f),
        }
    }

    fn of_unknown_pointer(&mut self, f: &Func) -> OnStack {
        if *self.is_exposed.get_or_insert_with(|| stack_is_exposed(f)) { OnStack::Perhaps } else { OnStack::Never }
    }
}

/// The pointers that a generic pointer is an offset from, a cast of, or a choice among.
fn derived_from<'f>(f: &'f Func, pointer: Value) -> &'f [Value] {
    let operands = f.operands(pointer);
    match f[pointer].op {
        _ if f.ty(pointer).space() != Space::GENERIC => &[],
        Op::PtrAdd | Op::SpaceCast | Op::Freeze => &operands[..1],
        Op::Select => &operands[1..],
        Op::Phi => operands,
        _ => &[],
    }
}

/// Whether a pointer of unknown origin can point into a frame. A kernel has no caller, so in one it can only if the
/// address of one of its own objects is used for more than accesses.
fn stack_is_exposed(f: &Func) -> bool {
    let exposes = |user: Value| {
        let inst = &f[user];
        f.operands(user).iter().enumerate().any(|(index, &operand)| {
            let operand = &f[f.resolve(operand)];
            let is_local = operand.ty.is_ptr() && operand.ty.space() == Space::LOCAL;
            match inst.op {
                _ if !is_local && !matches!(operand.op, Op::Alloca | Op::DynAlloca) => false,
                Op::Load | Op::Store | Op::Rmw | Op::CmpXchg => index != 0,
                Op::ICmp | Op::LifetimeStart | Op::LifetimeEnd | Op::Declare => false,
                // The result is examined in its turn, if its type tells where it points.
                Op::PtrAdd | Op::Phi | Op::Select => !is_local,
                _ => true,
            }
        })
    };
    !f.is_kernel() || f.all_blocks().flat_map(|block| f.values_of(block)).any(exposes)
}

/// The registers of a value: itself, or the halves of an `i128`.
type ValueParts = SmallVec<[Value; 2]>;

fn split(b: &mut Builder, value: Value) -> ValueParts {
    if b.f.ty(value).fits_register() {
        return smallvec![value];
    }
    (0..2).map(|half| b.emit(Inst::new(Op::Part, Type::I64, [value]).with_imm(half))).collect()
}

fn join(b: &mut Builder, ty: Type, words: &[Value]) -> Value {
    if ty.fits_register() {
        return words[0];
    }
    let pack = b.f.list(Op::Pack, ty, words, &[]);
    b.emit(pack)
}

/// Does what `atomic` does with loads and stores. Returns the old value.
fn update_in_place(b: &mut Builder, atomic: &Inst) -> ValueParts {
    let pointer = atomic.args[0];
    if atomic.ty.fits_register() {
        let old = b.emit(Inst::load(atomic.ty, pointer, atomic.aux));
        let new = updated(b, atomic, old);
        b.emit(Inst::store(pointer, new, atomic.aux));
        return smallvec![old];
    }
    // `scalarize` leaves only exchanges on `i128`, with or without a comparison.
    let align = atomic.aux.min(3);
    let places = [pointer, b.offset(pointer, 8)];
    let old = places.map(|place| b.emit(Inst::load(Type::I64, place, align)));
    let mut new = split(b, atomic.args[1]);
    if atomic.op == Op::CmpXchg {
        let same = [0, 1].map(|half| b.icmp(Cond::Eq, old[half], new[half]));
        let both_same = b.binary(Op::And, same[0], same[1]);
        let desired = split(b, atomic.args[2]);
        new = (0..2).map(|half| b.select(both_same, desired[half], old[half])).collect();
    }
    for (place, half) in places.into_iter().zip(new) {
        b.emit(Inst::store(place, half, align));
    }
    old.into_iter().collect()
}

fn replace_with_plain_accesses(f: &mut Func, atomic: Value) {
    let inst = f[atomic];
    let b = &mut f.before(atomic);
    let old = update_in_place(b, &inst);
    let old = join(b, inst.ty, &old);
    f.replace(atomic, old);
}

fn decide_at_run_time(f: &mut Func, atomic: Value) {
    let inst = f[atomic];
    let pointer = inst.args[0];
    let is_local = match intern_intrinsic(f.program, "llvm.nvvm.isspacep.local", Type::I1, &[Type::PTR]) {
        Ok(intrinsic) => f.list(Op::Intrinsic, Type::I1, &[pointer], &[]).with_imm(intrinsic.0),
        Err(error) => return f.fail(atomic, error),
    };
    let loc = f.loc(atomic);
    let head = f.block_of(atomic);
    let tail = f.split_block(atomic);
    let on_stack = f.add_block();
    let elsewhere = f.add_block();

    let b = &mut f.at_end(head, loc);
    let is_local = b.emit(is_local);
    b.emit(Inst::cond_br(is_local, on_stack, elsewhere));

    let b = &mut f.at_end(on_stack, loc);
    let loaded = update_in_place(b, &inst);
    b.emit(Inst::br(tail));

    let b = &mut f.at_end(elsewhere, loc);
    let result = b.emit(inst);
    let fetched = split(b, result);
    b.emit(Inst::br(tail));

    let merge = |(loaded, fetched)| f.add_phi(tail, f.ty(loaded), &[loaded, fetched], &[on_stack, elsewhere]);
    let old: ValueParts = loaded.into_iter().zip(fetched).map(merge).collect();
    let old = join(&mut f.before(atomic), inst.ty, &old);
    f.replace(atomic, old);
}
