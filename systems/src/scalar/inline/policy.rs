//! Which calls stay calls.

use heddle_components::prelude::*;

use super::Callee;

pub static SIZE_LIMIT: PassOption =
    PassOption::number("inline.size-limit", 150, 0, 1 << 20, "Under -Os, the largest callee to inline unasked");

/// Why a call is not inlined, for the remarks. `budget` is how many instructions may still be.
pub(super) fn obstacle(f: &Func, call: Value, callee: &Callee, budget: usize) -> Option<&'static str> {
    let Callee { symbol, info, body, .. } = callee;
    let level = f.settings().level;
    let is_asked = info.inlining == Inlining::Always;
    let is_interposable = symbol.linkage.is_interposable();
    let has_callers_types = has_callers_types(f, call, info);
    let holds = |op: Op| body.insts.iter().any(|inst| inst.op == op);

    // A panic handler that only traps is inlined even if it says `noinline`, so that the message for it can go.
    let only_traps = matches!(body.order[..], [first, _] if body[first].op == Op::Trap);
    if only_traps && has_callers_types && level != Level::O0 && !is_interposable && budget > 1 {
        None
    } else if info.inlining == Inlining::Never || f[call].effects().contains(Effects::NO_INLINE) {
        Some("it is noinline")
    } else if symbol.is_recursive() || callee.id == f.symbol {
        Some("it is recursive")
    } else if symbol.kind == SymbolKind::Kernel {
        Some("it is a kernel")
    } else if is_interposable && !is_asked {
        Some("a later link may replace it")
    } else if !has_callers_types {
        Some("the call's types differ from its own")
    } else if needs_own_flushing(f, callee) {
        Some("it treats subnormals otherwise than its caller")
    } else if !is_asked && level == Level::O0 {
        Some("optimisation is off")
    } else if !is_asked && level == Level::Os && callee.size() > f.settings().number(&SIZE_LIMIT) {
        Some("it is large")
    } else if callee.size() > budget {
        Some("the caller has reached inline.max-growth")
    } else if !is_asked && info.no_return && holds(Op::Alloca) && holds(Op::Call) {
        Some("it reports a failure")
    } else if !is_asked && holds(Op::DynAlloca) {
        Some("it has a dynamic alloca")
    } else {
        None
    }
}

/// Whether the call is sure to return, with a result that depends on its arguments alone, and to do nothing else.
pub(super) fn is_pure_call(f: &Func, call: Value, Callee { symbol, info, body, .. }: &Callee) -> bool {
    /// The body is searched for each call.
    const MOST_INSTRUCTIONS: usize = 1000;
    let only_computes = |inst: &Inst| {
        matches!(inst.op, Op::Br | Op::CondBr | Op::Switch | Op::Ret)
            || inst.effects().is_pure() && inst.op != Op::Alloca
    };
    f.settings().level != Level::O0
        && !symbol.linkage.is_interposable()
        && f[call].signature() == info.signature
        && body.order.len() <= MOST_INSTRUCTIONS
        && body.insts.iter().all(only_computes)
        && !body.has_cycles()
}

/// A result may be missing on either side, and a pointer may be passed for an `i64`, as the OpenMP runtime does.
fn has_callers_types(f: &Func, call: Value, info: &FunctionInfo) -> bool {
    let Signature { result, params } = &f.program.signatures[info.signature];
    let argument_types = f.operands(call)[1..].iter().map(|&argument| f.ty(argument));
    let is_result_alike = result.ty == f.ty(call) || result.ty == Type::VOID || f.ty(call) == Type::VOID;
    let is_word = |ty: Type| ty == Type::PTR || ty == Type::I64;
    let fits =
        |(param, ty): (&AbiParam, Type)| param.ty == ty || param.byval.is_none() && is_word(param.ty) && is_word(ty);
    is_result_alike && params.len() == argument_types.len() && params.iter().zip(argument_types).all(fits)
}

/// Whether the callee would compute something else under its caller's rule for subnormals, which holds for a whole
/// function.
fn needs_own_flushing(f: &Func, Callee { symbol, info, body, .. }: &Callee) -> bool {
    // libdevice has no rule of its own: it is written to take its caller's.
    let takes_callers_rule = Symbol::is_of_libdevice;
    if f.settings().ftz || info.ftz == f.state.info.ftz || takes_callers_rule(symbol) {
        return false;
    }
    // Where the target lacks them, 16-bit floats are computed as `f32`.
    let can_flush = |ty: Type| ty.scalar().is_float() && ty.scalar() != Type::F64;
    body.insts.iter().any(|inst| match inst.op {
        Op::Global => takes_callers_rule(&f.program.symbols[inst.symbol()]),
        op if op.is_float_arithmetic() => can_flush(inst.ty),
        Op::FCmp | Op::FTrunc | Op::FExt | Op::FToS | Op::FToU | Op::Rmw | Op::Intrinsic => {
            can_flush(inst.ty) || inst.operands(&body.pool).iter().any(|&operand| can_flush(body[operand].ty))
        }
        _ => false,
    })
}
