//! Tail recursion elimination: a function that calls itself last becomes a loop. It then needs no stack, and can be inlined.
//!
//! ```text
//! f(n) = n > 1 ? 1 + f(n / 2) : 0      =>      for (sum = 0; n > 1; n /= 2) sum += 1; return sum + 0
//! ```
//!
//! One associative integer operation may stand between the call and the return. It goes into an accumulator.

use heddle_components::prelude::*;
use heddle_components::system;
use smallvec::SmallVec;

pub static PASS: Pass = Pass {
    name: "tail-recursion",
    summary: "Turn a function that calls itself last into a loop",
    needs: &[Analysis::Cfg],
    breaks: &[Form::LoopsSimplified],
    // The callee might be given the address of a stack object, which each level must have for itself.
    wanted: |state, _| state.ops.has(Op::Call) && !state.ops.has_any(&[Op::Alloca, Op::DynAlloca]),
    install: system!(eliminate_tail_calls),
    ..Pass::BASE
};

/// How many instructions may stand between a call and the end of its block.
const MOST_AFTER_CALL: usize = 16;

struct TailCall {
    call: Value,
    /// The operation that joins the call's result with another value; none where it is returned as it is.
    accumulation: Value,
}

fn eliminate_tail_calls(mut function: Function, cfg: Single<&Cfg>) {
    let f = &mut function.open();
    let names_itself = f.all_values().any(|value| f[value].op == Op::Global && f[value].symbol() == f.symbol);
    if !names_itself || !can_loop(f, &cfg) {
        return;
    }
    let mut calls: Vec<TailCall> = cfg.order.iter().filter_map(|&block| tail_call_in(f, block)).collect();
    // There is one accumulator, so all must agree on its operation.
    let op = calls.iter().find(|call| call.accumulation.is_some()).map(|call| f[call.accumulation].op);
    calls.retain(|call| call.accumulation.is_none() || Some(f[call.accumulation].op) == op);
    if !calls.is_empty() {
        form_loop(f, &calls, op);
        f.count("tail-recursion.calls", calls.len());
    }
}

fn is_own_call(f: &Func, value: Value) -> bool {
    f[value].op == Op::Call && f.callee(value) == Some(f.symbol) && f[value].signature() == f.state.info.signature
}

fn can_loop(f: &Func, cfg: &Cfg) -> bool {
    let Signature { result, params } = f.signature();
    // Threads that leave a loop in different trips may meet again, where those of different calls could not.
    let is_convergent = |value| f[value].effects().contains(Effects::CONVERGENT) && !is_own_call(f, value);
    !f.is_kernel()
 // A `noalias` scope holds within one call.
 && f.state.noalias_domains == 0
        && !f.program.symbols[f.symbol].linkage.is_interposable()
        && (result.ty == Type::VOID || result.ty.fits_register())
        && params.iter().all(|param| param.ty.fits_register() && param.byval.is_none())
        && !f.values_in(&cfg.order).any(is_convergent)
}

/// What the function returns by way of the end of `block`, if it then does nothing else; none for `ret void`.
fn returned_from(f: &Func, block: Block) -> Option<Value> {
    let last = f.jump_target(block).unwrap_or(block);
    if last != block && f.first_after_phis(last) != f.terminator(last) {
        return None;
    }
    let Inst { op, args: [result, ..], .. } = f[f.terminator(last)];
    match op {
        Op::RetVoid => Some(Value::NONE),
        Op::Ret if last != block && f.block_of(result) == last => Some(f.incoming(result, block)),
        Op::Ret => Some(result),
        _ => None,
    }
}

fn tail_call_in(f: &Func, block: Block) -> Option<TailCall> {
    let returned = returned_from(f, block)?;
    let mut after_call = SmallVec::<[Value; MOST_AFTER_CALL]>::new();
    let mut call = f.previous(f.terminator(block));
    while !is_own_call(f, call) {
        if call.is_none() || after_call.len() == MOST_AFTER_CALL || !f[call].effects().is_speculatable() {
            return None;
        }
        after_call.push(call);
        call = f.previous(call);
    }
    let mut users = after_call.into_iter().filter(|&value| f.operands(value).contains(&call));
    let Some(user) = users.next() else {
        return (returned == call || returned.is_none()).then_some(TailCall { call, accumulation: Value::NONE });
    };
    let Inst { op, args: [left, right, _], .. } = f[user];
    let is_last = user == returned && f.next(user) == f.terminator(block) && users.next().is_none();
    // The rules for booleans let `false & poison` be false, which holds in one order only.
    let accumulates = identity(op).is_some() && left != right && f.ty(user) != Type::I1;
    (is_last && accumulates).then_some(TailCall { call, accumulation: user })
}

/// Of an associative and commutative operation.
fn identity(op: Op) -> Option<u64> {
    match op {
        Op::Add | Op::Or | Op::Xor | Op::UMax => Some(0),
        Op::Mul => Some(1),
        Op::And | Op::UMin => Some(u64::MAX),
        _ => None,
    }
}

fn form_loop(f: &mut Func, calls: &[TailCall], op: Option<Op>) {
    let header = f.split_block(f.first(Block::ENTRY));
    f.append(Block::ENTRY, Inst::br(header), Loc(0));
    let params: Vec<Value> = (0..f.signature().params.len()).map(Value::param).collect();
    let users: Vec<Value> = f.all_values().filter(|&value| f.block_of(value) != Block::NONE).collect();
    let phis: Vec<Value> =
        params.iter().map(|&param| f.add_phi(header, f.ty(param), &[param], &[Block::ENTRY])).collect();
    for &user in &users {
        f.map_operands(
            user,
            |f, operand| if f[operand].op == Op::Param { phis[f[operand].imm as usize] } else { operand },
        );
    }
    let accumulator = op.and_then(identity).map(|start| {
        let ty = f.signature().result.ty;
        let start = f.add_constant(ty, start & ty.mask());
        f.add_phi(header, ty, &[start], &[Block::ENTRY])
    });

    for &TailCall { call, accumulation } in calls {
        let block = f.block_of(call);
        for (index, &phi) in phis.iter().enumerate() {
            f.add_incoming(phi, f.operands(call)[1 + index], block);
        }
        if let Some(accumulator) = accumulator {
            let mut next = accumulator;
            if accumulation.is_some() {
                let Inst { op, ty, args: [left, right, _], .. } = f[accumulation];
                f.set(accumulation, Inst::new(op, ty, [accumulator, if left == call { right } else { left }]));
                next = accumulation;
            }
            f.add_incoming(accumulator, next, block);
        }
        if let Some(last) = f.jump_target(block) {
            f.remove_entries(block, last);
        }
        f.set(f.terminator(block), Inst::br(header));
        f.remove(call);
    }

    if let (Some(op), Some(accumulator)) = (op, accumulator) {
        for user in users {
            if f[user].op == Op::Ret {
                let result = f[user].args[0];
                f.inst_mut(user).args[0] = f.before(user).binary(op, accumulator, result);
            }
        }
    }
}
