//! The mathematical intrinsics, as calls of libdevice.

use heddle_components::prelude::*;
use smallvec::SmallVec;

use super::names::library_function;
use crate::build::{Builder, CallSite};
use crate::model::attributes::FunctionFlags;

/// The type that libdevice computes a float in.
fn working_type(ty: Type) -> Type {
    if ty == Type::F64 { Type::F64 } else { Type::F32 }
}

impl Builder<'_> {
    /// `None` where no library has a function of this name and these types.
    pub(super) fn call_named_function(&mut self, name: &str, result: Type, arguments: &[Value]) -> Option<Value> {
        let program = self.input.program;
        let symbol = self.input.find_function(name)?;
        let id = program.function(symbol)?.signature;
        let signature = &program.signatures[id];
        let given = arguments.iter().map(|&argument| self.ty(argument));
        if signature.result.ty != result || !signature.params.iter().map(|param| param.ty).eq(given) {
            return None;
        }
        let callee = self.address(Type::PTR, symbol);
        Some(self.emit_call(callee, id, arguments, FunctionFlags::empty()))
    }

    /// The function of libdevice for the type of the first argument.
    fn call_libdevice(&mut self, stem: &str, result: Type, arguments: &[Value]) -> Option<Value> {
        let suffix = if self.ty(arguments[0]) == Type::F64 { "" } else { "f" };
        self.call_named_function(&format!("__nv_{stem}{suffix}"), result, arguments)
    }

    /// An intrinsic such as `llvm.sin` as calls of libdevice, lane by lane and in `float` at least.
    pub(super) fn call_library(&mut self, name: &str, site: &CallSite) -> Option<Value> {
        let stem = library_function(name)?;
        let ty = self.ty(*site.arguments.values.first()?);
        let is_lane_wise = |lanes| lanes == 0 || lanes == ty.lanes();
        let suits = |operand: Type| operand == ty || (operand.kind() == TypeKind::Int && is_lane_wise(operand.lanes()));
        if !ty.scalar().is_float() || !site.arguments.params.iter().all(|param| suits(param.ty)) {
            return None;
        }
        // Of an intrinsic that returns a pair, the type of the second member's lanes.
        let second_field = self.types().field(site.result.ty, 1);
        let second = second_field.filter(|field| !field.ty.is_aggregate()).map(|field| field.ty.scalar());
        let mut firsts = Vec::new();
        let mut seconds = Vec::new();
        for index in 0..ty.lanes().max(1) {
            let operands = self.widened_lanes(&site.arguments.values, index, working_type(ty.scalar()));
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

    /// One lane of each operand, with floats widened to `working`.
    pub(super) fn widened_lanes(&mut self, operands: &[Value], index: u32, working: Type) -> SmallVec<[Value; 3]> {
        let mut lanes = SmallVec::new();
        for &operand in operands {
            let lane = self.lane(operand, index);
            lanes.push(if self.ty(lane).is_float() { self.resize(Op::FExt, lane, working) } else { lane });
        }
        lanes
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
        let ty = self.ty(value);
        let second_type = if stem == "frexp" { Type::I32 } else { ty };
        let second_slot = self.stack_slot(second_type);
        let first = if stem.starts_with("sincos") {
            let first_slot = self.stack_slot(ty);
            self.call_libdevice(stem, Type::VOID, &[value, first_slot, second_slot])?;
            self.load(ty, first_slot, None, Flags::empty())
        } else {
            self.call_libdevice(stem, ty, &[value, second_slot])?
        };
        Some((first, self.load(second_type, second_slot, None, Flags::empty())))
    }

    /// Past the range of an `i32`, an exponent of two has long taken any float to zero or infinity.
    fn clamped_exponent(&mut self, mut exponent: Value) -> Option<Value> {
        let ty = Some(self.ty(exponent)).filter(|ty| ty.is_int())?;
        if ty.bits() > 32 {
            exponent = self.binary_imm(Op::SMax, exponent, i32::MIN.into());
            exponent = self.binary_imm(Op::SMin, exponent, i32::MAX.into());
        }
        Some(self.resize(Op::SExt, exponent, Type::I32))
    }

    fn integer_power(&mut self, base: Value, exponent: Value, flags: Flags) -> Option<Value> {
        let ty = self.ty(base);
        let exponent_type = self.ty(exponent);
        if !exponent_type.is_int() {
            return None;
        }
        if let Some(bits) = self.constant_bits(exponent) {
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
        let mut square = base;
        let mut bits = exponent.unsigned_abs();
        let mut power = None;
        while bits != 0 {
            if bits & 1 != 0 {
                power = Some(power.map_or(square, |power| self.binary_with_flags(Op::FMul, flags, power, square)));
            }
            bits >>= 1;
            if bits != 0 {
                square = self.binary_with_flags(Op::FMul, flags, square, square);
            }
        }
        let power = power.unwrap_or(one);
        if exponent < 0 { self.binary_with_flags(Op::FDiv, flags, one, power) } else { power }
    }
}
