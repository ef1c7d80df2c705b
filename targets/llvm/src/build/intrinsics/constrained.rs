//! `llvm.experimental.constrained.*` and `llvm.fptrunc.round`.
//!
//! A GPU has no floating-point exceptions and no rounding mode to set, so `round.dynamic` is to nearest. Each
//! instruction names its own rounding instead, and one that does is never fused with another.

use heddle_components::prelude::*;

use super::names::{constrained_operation, stem};
use crate::build::{Assembly, Builder, CallSite, Callee};
use crate::model::opcodes::cast_op;

/// PTX's modifier for a rounding; none for the one that it lacks.
fn modifier(rounding: Rounding) -> Option<&'static str> {
    match rounding {
        Rounding::NearestEven => Some("rn"),
        Rounding::Trunc => Some("rz"),
        Rounding::Floor => Some("rm"),
        Rounding::Ceil => Some("rp"),
        Rounding::NearestAway => None,
    }
}

/// What the metadata argument `round.*` says; none for a mode that is not known.
fn stated_rounding(site: &CallSite) -> Option<Rounding> {
    match site.arguments.words.iter().find_map(|word| word.strip_prefix("round.")) {
        None | Some("dynamic" | "tonearest") => Some(Rounding::NearestEven),
        Some("towardzero") => Some(Rounding::Trunc),
        Some("downward") => Some(Rounding::Floor),
        Some("upward") => Some(Rounding::Ceil),
        Some("tonearestaway") => Some(Rounding::NearestAway),
        Some(_) => None,
    }
}

fn no_such_rounding(what: &str) -> Error {
    Error::unsupported(format!("the target has no instruction for {what} with the rounding that is asked for"))
}

impl Builder<'_> {
    /// `None` where the arguments do not suit the intrinsic.
    pub(super) fn expand_constrained(&mut self, name: &str, site: &CallSite) -> Result<Option<Value>> {
        let Some(rounding) = stated_rounding(site) else { return Ok(None) };
        let name = constrained_operation(name).unwrap_or("fptrunc");
        let operation = stem(name);
        let operands = &site.arguments.values[..];
        let ty = site.result.ty;
        let is_nearest = rounding == Rounding::NearestEven;
        Ok(Some(match (operation, operands) {
            ("fma" | "fmuladd", [_, _, _]) if is_nearest => self.call_by_name("llvm.fma", ty, operands, site.flags)?,
            ("fma" | "fmuladd", [_, _, _]) => return self.rounded_arithmetic("fma", rounding, site),
            ("sqrt", [_]) => return self.rounded_arithmetic("sqrt", rounding, site),
            ("fadd" | "fsub" | "fmul" | "fdiv", [_, _]) => {
                return self.rounded_arithmetic(&operation[1..], rounding, site);
            }
            ("frem", &[left, right]) => self.binary_with_flags(Op::FRem, site.flags, left, right),
            ("fcmp" | "fcmps", &[left, right]) => return Ok(self.named_comparison("fcmp", site, left, right)),
            ("rint" | "nearbyint" | "lrint" | "llrint", &[value]) => {
                let rounded = self.emit(Inst::new(Op::FRound, self.ty(value), [value]).with_aux(rounding as u8));
                if operation.starts_with('l') { self.convert(Op::FToS, rounded, ty) } else { rounded }
            }
            (_, &[value]) if let Some(op) = cast_op(operation.as_bytes()).filter(|&op| op != Op::Trunc) => {
                if is_nearest || !matches!(op, Op::FTrunc | Op::SToF | Op::UToF) {
                    return self.cast(op, Flags::empty(), value, ty).map(Some);
                }
                if self.ty(value).lanes() != ty.lanes() || self.ty(value).is_aggregate() || !ty.scalar().is_float() {
                    return Ok(None);
                }
                self.by_lane(ty.lanes(), |this, index| {
                    let lane = this.lane(value, index);
                    this.directed_conversion(op, rounding, lane, ty.scalar())
                })?
            }
            _ if operation.contains("experimental.") || operation.contains("vp.") => return Ok(None),
            _ => self.call_by_name(&format!("llvm.{name}"), ty, operands, site.flags)?,
        }))
    }

    fn flush_modifier(&self, ty: Type) -> &'static str {
        if ty == Type::F32 && (self.info.ftz || self.input.program.settings.ftz) { ".ftz" } else { "" }
    }

    /// A 16-bit float is computed as a `float`, which is wide enough that rounding twice changes nothing.
    fn rounded_arithmetic(&mut self, operation: &str, rounding: Rounding, site: &CallSite) -> Result<Option<Value>> {
        let ty = site.result.ty;
        let lane_type = site.result.ty.scalar();
        if !lane_type.is_float() || site.arguments.params.iter().any(|param| param.ty != ty) {
            return Ok(None);
        }
        let mode = modifier(rounding).ok_or_else(|| no_such_rounding(operation))?;
        let (working, suffix) = if lane_type == Type::F64 { (Type::F64, "d") } else { (Type::F32, "f") };
        let name = format!("llvm.nvvm.{operation}.{mode}{}.{suffix}", self.flush_modifier(lane_type));
        let result = self.by_lane(ty.lanes(), |this, index| {
            let operands = this.widened_lanes(&site.arguments.values, index, working);
            let result = this.call_by_name(&name, working, &operands, Flags::empty())?;
            match rounding {
                _ if lane_type == working => Ok(result),
                Rounding::NearestEven => Ok(this.convert(Op::FTrunc, result, lane_type)),
                _ => this.directed_conversion(Op::FTrunc, rounding, result, lane_type),
            }
        });
        result.map(Some)
    }

    /// A scalar `fptrunc`, `sitofp` or `uitofp`, as one `cvt`.
    fn directed_conversion(&mut self, op: Op, rounding: Rounding, mut value: Value, to: Type) -> Result<Value> {
        let from = self.ty(value);
        let refusal = || no_such_rounding(&format!("{} from {from} to {to}", op.name()));
        let mode = modifier(rounding).ok_or_else(refusal)?;
        let (letter, bits) = match (op, from) {
            (Op::FTrunc, Type::F32 | Type::F64) if from.bits() > to.bits() => ('f', from.bits()),
            (Op::SToF | Op::UToF, _) if from.is_int() && from.fits_register() => {
                let (letter, extend) = if op == Op::SToF { ('s', Op::SExt) } else { ('u', Op::ZExt) };
                let bits = from.bits().next_multiple_of(32);
                value = self.resize(extend, value, Type::int(bits));
                (letter, bits)
            }
            _ => return Err(refusal()),
        };
        let (target, output) = match to {
            Type::F16 => ("f16", 'h'),
            Type::BF16 if self.input.program.settings.target.sm >= 90 => ("bf16", 'h'),
            Type::F32 => ("f32", 'r'),
            Type::F64 => ("f64", 'l'),
            _ => return Err(refusal()),
        };
        let flush = if op == Op::FTrunc { self.flush_modifier(to) } else { "" };
        let assembly = Assembly {
            text: format!("cvt.{mode}{flush}.{target}.{letter}{bits} $0, $1;").into(),
            constraints: format!("={output},{}", if bits == 64 { 'l' } else { 'r' }).into(),
            volatile: false,
        };
        self.call_with_values(Callee::Assembly(assembly), to, &[value], Flags::empty())
    }
}
