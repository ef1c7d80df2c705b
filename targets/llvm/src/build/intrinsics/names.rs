//! The parts of intrinsics' names.

use heddle_components::prelude::*;

/// Whether calls of this intrinsic are dropped unread, since they take metadata as arguments.
#[inline]
pub fn is_ignored(name: &[u8]) -> bool {
    name.starts_with(b"llvm.dbg.") || name == b"llvm.experimental.noalias.scope.decl"
}

/// An intrinsic's name without the types that it is overloaded on.
pub fn stem(mut name: &str) -> &str {
    while let Some((rest, last)) = name.rsplit_once('.')
        && is_mangled_type(last)
    {
        name = rest;
    }
    name
}

/// An integer, a float, a vector, a pointer, an array or a literal struct.
fn is_mangled_type(part: &str) -> bool {
    matches!(part.as_bytes(), [b'i' | b'f' | b'v' | b'p' | b'a', b'0'..=b'9', ..] | [b's', b'l', b'_', ..] | b"bf16")
}

/// What follows `constrained.` in the name of such an intrinsic.
pub fn constrained_operation(name: &str) -> Option<&str> {
    name.strip_prefix("llvm.experimental.constrained.")
}

/// What follows `vp.` in the name of such an intrinsic.
pub fn predicated_operation(name: &str) -> Option<&str> {
    name.strip_prefix("llvm.vp.").or_else(|| name.strip_prefix("llvm.experimental.vp."))
}

/// For an intrinsic such as `llvm.sin.f32`, what follows `__nv_` in the name of libdevice's `double` function.
pub fn library_function(name: &str) -> Option<&str> {
    Some(stem(name.strip_prefix("llvm.")?)).filter(|stem| is_mathematics(stem))
}

#[rustfmt::skip]
pub fn is_mathematics(stem: &str) -> bool {
    matches!(
        stem,
        "sin" | "cos" | "tan" | "asin" | "acos" | "atan" | "atan2" | "sinh" | "cosh" | "tanh" | "exp" | "exp2" | "exp10"
            | "log" | "log2" | "log10" | "pow" | "powi" | "ldexp" | "frexp" | "modf" | "sincos" | "sincospi"
    )
}

/// The operation that follows `reduce.` in a name.
pub fn reduction(operation: &str) -> Option<Op> {
    use Op::*;
    match operation {
        "fmin" => Some(FMin),
        "fmax" => Some(FMax),
        "fminimum" => Some(FMinimum),
        "fmaximum" => Some(FMaximum),
        _ => [Add, Mul, And, Or, Xor, SMin, SMax, UMin, UMax, FAdd, FMul].into_iter().find(|op| op.name() == operation),
    }
}
