//! The intrinsics that become calls: of libdevice for mathematics, and of `support.ll` for those that need a loop.

use heddle_components::prelude::*;
use smallvec::SmallVec;

use super::constrained::constrained_operation;
use super::recipes::stem;
use super::{Builder, CallSite};
use crate::attributes::Traits;

/// The intrinsics that `support.ll` does.
#[derive(Clone, Copy)]
pub enum LoopRecipe {
    Pattern,
    MoveElements,
    SetElements,
}

impl LoopRecipe {
    /// `name` lacks `llvm.` and its types.
    pub fn of(name: &str) -> Option<Self> {
        Some(match name {
            "experimental.memset.pattern" => Self::Pattern,
            "memcpy.element.unordered.atomic" | "memmove.element.unordered.atomic" => Self::MoveElements,
            "memset.element.unordered.atomic" => Self::SetElements,
            _ => return None,
        })
    }
}

/// For an intrinsic such as `llvm.sin.f32`, what follows `__nv_` in the name of libdevice's `double` function.
pub fn library_function(name: &str) -> Option<&str> {
    Some(stem(name.strip_prefix("llvm.")?)).filter(|stem| is_mathematics(stem))
}

#[rustfmt::skip]
fn is_mathematics(stem: &str) -> bool {
    matches!(
        stem,
        "sin" | "cos" | "tan" | "asin" | "acos" | "atan" | "atan2" | "sinh" | "cosh" | "tanh" | "exp" | "exp2" | "exp10"
            | "log" | "log2" | "log10" | "pow" | "powi" | "ldexp" | "frexp" | "modf" | "sincos" | "sincospi"
    )
}

/// Whether a call of the intrinsic may become one of a library function.
pub fn needs_library(name: &str) -> bool {
    let Some(rest) = constrained_operation(name).or_else(|| name.strip_prefix("llvm.")) else { return false };
    // These are by far the commonest.
    if rest.starts_with("nvvm.") || rest.starts_with("lifetime.") {
        return false;
    }
    is_mathematics(stem(rest)) || LoopRecipe::of(stem(rest)).is_some()
}

/// The type that libdevice computes a float in.
fn working_type(ty: Type) -> Type {
    if ty == Type::F64 { Type::F64 } else { Type::F32 }
}

impl Builder<'_> {
    /// `None` where no library has a function of this name and these types.
    fn call_named_function(&mut self, name: &str, result: Type, arguments: &[Value]) -> Option<Value> {
        let (program, symbol) = (self.input.program, self.input.find_function(name)?);
        let id = program.function(symbol)?.signature;
        let (signature, given) = (&program.signatures[id], arguments.iter().map(|&argument| self.ty(argument)));
        if signature.result.ty != result || !signature.params.iter().map(|param| param.ty).eq(given) {
            return None;
        }
        let callee = self.address(Type::PTR, symbol);
        Some(self.emit_call(callee, id, arguments, Traits::empty()))
    }

    /// The function of libdevice for the type of the first argument.
    fn call_libdevice(&mut self, stem: &str, result: Type, arguments: &[Value]) -> Option<Value> {
        let suffix = if self.ty(arguments[0]) == Type::F64 { "" } else { "f" };
        self.call_named_function(&format!("__nv_{stem}{suffix}"), result, arguments)
    }

    /// An intrinsic such as `llvm.sin` as calls of libdevice, lane by lane and in `float` at least.
    pub(super) fn call_library(&mut self, name: &str, site: &CallSite) -> Option<Value> {
        let (stem, ty) = (library_function(name)?, self.ty(*site.arguments.values.first()?));
        let is_lane_wise = |lanes| lanes == 0 || lanes == ty.lanes();
        let suits = |operand: Type| operand == ty || (operand.kind() == TypeKind::Int && is_lane_wise(operand.lanes()));
        if !ty.scalar().is_float() || !site.arguments.params.iter().all(|param| suits(param.ty)) {
            return None;
        }
        let member = |index| self.types().field(site.result.ty, index).map(|field| field.ty);
        let second = member(1).filter(|second| !second.is_aggregate()).map(Type::scalar);
        let (mut firsts, mut seconds) = (Vec::new(), Vec::new());
        for index in 0..ty.lanes().max(1) {
            let mut operands = SmallVec::<[Value; 2]>::new();
            for &argument in &site.arguments.values {
                let lane = self.lane(argument, index);
                let is_float = self.ty(lane).is_float();
                operands.push(if is_float { self.resize(Op::FExt, lane, working_type(ty.scalar())) } else { lane });
            }
            let first = match (stem, &operands[..], second) {
                ("frexp" | "modf" | "sincos" | "sincospi", &[value], Some(second)) => {
                    let (first, other) = self.call_for_pair(stem, value)?;
                    seconds.push(self.narrowed(other, second)?);
                    first
                }
                (_, _, Some(_)) => return None,
                ("powi", &[base, exponent], _) => self.integer_power(base, exponent, site.flags)?,
                ("ldexp", &[value, exponent], _) => {
                    let exponent = self.clamped_exponent(exponent)?;
                    self.call_libdevice(stem, self.ty(value), &[value, exponent])?
                }
                _ => self.call_libdevice(stem, self.ty(operands[0]), &operands)?,
            };
            firsts.push(self.narrowed(first, ty.scalar())?);
        }
        let mut whole = |lanes: &[Value]| if ty.is_vector() { self.vector_of(lanes) } else { lanes.first().copied() };
        let first = whole(&firsts)?;
        if second.is_none() {
            return Some(first).filter(|_| site.result.ty == ty);
        }
        let second = whole(&seconds)?;
        Some(self.emit_list(Op::Build, site.result.ty, &[first, second]))
    }

    /// A result of libdevice's, in the type that the intrinsic gives it.
    fn narrowed(&mut self, value: Value, to: Type) -> Option<Value> {
        match self.ty(value) {
            from if from == to => Some(value),
            from if from.is_int() && to.is_int() => Some(self.resize(Op::SExt, value, to)),
            from if from.is_float() && to.is_float() => Some(self.convert(Op::FTrunc, value, to)),
            _ => None,
        }
    }

    /// libdevice gives through pointers what it does not return.
    fn call_for_pair(&mut self, stem: &str, value: Value) -> Option<(Value, Value)> {
        let (ty, none) = (self.ty(value), Flags::empty());
        let second_type = if stem == "frexp" { Type::I32 } else { ty };
        let second_slot = self.stack_slot(second_type);
        let first = if stem.starts_with("sincos") {
            let first_slot = self.stack_slot(ty);
            self.call_libdevice(stem, Type::VOID, &[value, first_slot, second_slot])?;
            self.load(ty, first_slot, None, none)
        } else {
            self.call_libdevice(stem, ty, &[value, second_slot])?
        };
        Some((first, self.load(second_type, second_slot, None, none)))
    }

    fn stack_slot(&mut self, ty: Type) -> Value {
        let align = self.types().align(ty).max(self.layout().align(ty));
        self.float(Inst::alloca(Type::PTR, self.types().size(ty) as u32, align))
    }

    /// Past the range of an `i32`, an exponent of two has long taken any float to zero or infinity.
    fn clamped_exponent(&mut self, mut exponent: Value) -> Option<Value> {
        let ty = Some(self.ty(exponent)).filter(|ty| ty.is_int())?;
        if ty.bits() > 32 {
            exponent = self.binary_with(Op::SMax, exponent, i32::MIN.into());
            exponent = self.binary_with(Op::SMin, exponent, i32::MAX.into());
        }
        Some(self.resize(Op::SExt, exponent, Type::I32))
    }

    fn integer_power(&mut self, base: Value, exponent: Value, flags: Flags) -> Option<Value> {
        let (ty, exponent_type) = (self.ty(base), Some(self.ty(exponent)).filter(|ty| ty.is_int())?);
        if let Some(bits) = self.known(exponent) {
            return Some(self.constant_power(base, exponent_type.signed(bits), flags));
        }
        if exponent_type.bits() <= 32 {
            let exponent = self.resize(Op::SExt, exponent, Type::I32);
            return self.call_libdevice("powi", ty, &[base, exponent]);
        }
        // A `double` may not hold the exponent's last bit, so the sign is worked out apart.
        let wide = self.resize(Op::FExt, base, Type::F64);
        let operands = [self.unary(Op::FAbs, wide), self.convert(Op::SToF, exponent, Type::F64)];
        let magnitude = self.call_libdevice("pow", Type::F64, &operands)?;
        let signed = self.binary(Op::CopySign, magnitude, wide);
        let is_odd = self.convert(Op::Trunc, exponent, Type::I1);
        let power = self.select(Flags::empty(), is_odd, signed, magnitude);
        self.narrowed(power, ty)
    }

    /// By repeated squaring.
    fn constant_power(&mut self, base: Value, exponent: i64, flags: Flags) -> Value {
        let ty = self.ty(base);
        let one = self.number(ty, if ty == Type::F64 { 1f64.to_bits() } else { 1f32.to_bits().into() });
        let (mut square, mut bits, mut power) = (base, exponent.unsigned_abs(), None);
        while bits != 0 {
            if bits & 1 != 0 {
                power = Some(power.map_or(square, |power| self.flagged(Op::FMul, flags, power, square)));
            }
            bits >>= 1;
            if bits != 0 {
                square = self.flagged(Op::FMul, flags, square, square);
            }
        }
        let power = power.unwrap_or(one);
        if exponent < 0 { self.flagged(Op::FDiv, flags, one, power) } else { power }
    }

    /// `None` where the arguments do not suit the intrinsic.
    pub(super) fn call_loop(&mut self, recipe: LoopRecipe, site: &CallSite) -> Option<Value> {
        let &[target, source, length, last] = &site.arguments.values[..] else { return None };
        let source_type = self.ty(source);
        if !self.ty(length).is_int() || source_type.is_aggregate() {
            return None;
        }
        let (target, length) = (self.generic_pointer(target), self.resize(Op::ZExt, length, Type::I64));
        if let LoopRecipe::Pattern = recipe {
            let pattern = self.stack_slot(source_type);
            self.store(pattern, source, None, Flags::empty());
            let size = self.number(Type::I64, source_type.bytes().into());
            let stride = self.number(Type::I64, self.layout().size(source_type));
            return self.call_named_function(
                "__heddle_fill",
                Type::VOID,
                &[target, pattern, size, stride, length, last],
            );
        }
        // No plain access is sure to move more than eight bytes at once.
        let size = self.known(last).filter(|size| matches!(size, 1 | 2 | 4 | 8))?;
        let (source, spread) = match recipe {
            LoopRecipe::SetElements => {
                let (byte, element) = (self.convert(Op::ZExt, source, Type::I64), self.stack_slot(Type::I64));
                let bytes = self.binary_with(Op::Mul, byte, 0x0101_0101_0101_0101);
                self.store(element, bytes, None, Flags::empty());
                (element, 0)
            }
            _ => (self.generic_pointer(source), 1),
        };
        let (size, spread) = (self.number(Type::I64, size), self.number(Type::I64, spread));
        self.call_named_function("__heddle_move_elements", Type::VOID, &[target, source, length, size, spread])
    }
}
