//! Gives each `byval` parameter the form that PTX has for it.
//!
//! Such a parameter lives in the parameter space, where it can be read but not written, and where a pointer to it
//! is not a generic one. If it is only loaded from, its pointers move to that space. A kernel's `grid_constant`
//! parameter may have its address taken in place, from sm_70 on. Any other is copied to a stack object on entry.

use heddle_components::prelude::*;
use heddle_components::system;

pub static PASS: Pass = Pass {
    name: "lower-params",
    summary: "Read byval parameters in place, or else copy them to the stack",
    needs: &[Analysis::Cfg, Analysis::Uses],
    wanted: |state, _| state.has_byval_params,
    keeps: Analysis::OF_THE_FLOW_GRAPH,
    gives: &[Form::ParamsLowered],
    breaks: &[Form::MemoryLowered],
    // What follows it must not be inlined, since it no longer takes its parameters as callers pass them.
    earliest_stage: Stage::Optimise,
    install: system!(lower_params),
    ..Pass::BASE
};

const PARAM_POINTER: Type = Type::ptr(Space::PARAM);

#[derive(Default)]
struct Scratch {
    /// The parameter, and the pointers that are computed from it.
    pointers: Vec<Value>,
    /// Each use that is not a read: the user, and the pointer.
    escapes: Vec<(Value, Value)>,
}

fn lower_params(mut function: Function, uses: Single<&Uses>, mut scratch: Local<Scratch>) {
    let mut f = function.open();
    for (index, abi) in f.signature().params.iter().enumerate() {
        let param = Value::param(index);
        let Some(object) = abi.byval.filter(|_| f.ty(param) != PARAM_POINTER) else { continue };
        trace(&f, &uses, param, &mut scratch);
        let addressable = f.is_kernel() && f.settings().target.sm >= 70;
        let in_place = addressable && f.state.info.params[index].grid_constant && f.ty(param) == Type::PTR;
        if scratch.escapes.is_empty() || in_place {
            move_to_param_space(&mut f, &scratch);
        } else {
            copy_to_stack(&mut f, uses.of(param), param, object, abi.align);
        }
    }
    f.state.has_byval_params = false;
}

fn trace(f: &Func, uses: &Uses, param: Value, Scratch { pointers, escapes }: &mut Scratch) {
    pointers.clear();
    escapes.clear();
    pointers.push(param);
    let mut next = 0;
    while let Some(&pointer) = pointers.get(next) {
        next += 1;
        for &user in uses.of(pointer) {
            let inst = &f[user];
            let is_constant = |operand| f.constant(operand).is_some();
            match inst.op {
                // Only a kernel's parameters have an address to compute with.
                Op::PtrAdd if f.is_kernel() || is_constant(inst.args[1]) => pointers.push(user),
                Op::SpaceCast if inst.ty == PARAM_POINTER => pointers.push(user),
                Op::Load if inst.is_plain_access() => {}
                Op::Memcpy | Op::Memmove
                    if inst.args[0] != pointer
                        && inst.is_plain_access()
                        && (f.is_kernel() || is_constant(inst.args[2])) => {}
                _ => escapes.push((user, pointer)),
            }
        }
    }
}

fn move_to_param_space(f: &mut Func, Scratch { pointers, escapes }: &Scratch) {
    let mut cast = Value::NONE;
    for &(user, pointer) in escapes {
        if f.ty(pointer) == PARAM_POINTER {
            continue;
        }
        // The escapes of one pointer stand together, and share its cast.
        if f[cast].args[0] != pointer {
            let next = if f[pointer].op == Op::Param { f.first(Block::ENTRY) } else { f.next(pointer) };
            cast = f.insert_before(next, Inst::new(Op::SpaceCast, f.ty(pointer), [pointer]));
        }
        f.map_operands(user, |_, operand| if operand == pointer { cast } else { operand });
    }
    for &pointer in pointers {
        let inst = f[pointer];
        if inst.op == Op::SpaceCast {
            f.replace(pointer, inst.args[0]);
            continue;
        }
        if inst.op == Op::PtrAdd && inst.ty.bits() != PARAM_POINTER.bits() {
            f.inst_mut(pointer).args[1] = match f.signed_constant(inst.args[1]) {
                Some(offset) => f.add_constant(Type::I64, offset as u64),
                None => f.before(pointer).cast(Op::SExt, inst.args[1], Type::I64),
            };
        }
        f.inst_mut(pointer).ty = PARAM_POINTER;
    }
}

fn copy_to_stack(f: &mut Func, users: &[Value], param: Value, object: Type, align: Option<u8>) {
    let size = f.types().size(object);
    let ty = f.ty(param);
    if size > heddle_components::limits::ALLOCA_BYTES {
        return f.fail(Value::NONE, Error::limit(format!("a byval parameter of {size} bytes is too large to copy")));
    }
    let mut b = f.before(f.first(Block::ENTRY));
    let copy = b.copy_to_stack(param, Type::PTR, object, align);
    let copy = b.cast(Op::SpaceCast, copy, ty);
    for &user in users {
        f.map_operands(user, |_, operand| if operand == param { copy } else { operand });
    }
    f.inst_mut(param).ty = PARAM_POINTER;
    f.count("lower-params.copies", 1);
}
