//! `llvm.vp.*`: operations on the lanes that a mask and an explicit length leave active.
//!
//! The other lanes of a result are poison, so an operation that cannot trap simply runs on all of them.

use heddle_components::prelude::*;

use super::masked::Placement;
use super::names::{predicated_operation, reduction, stem};
use crate::build::{Builder, CallSite};
use crate::model::opcodes::{binary_op, cast_op};

impl Builder<'_> {
    /// `None` where the arguments do not suit the intrinsic.
    pub(super) fn expand_predicated(&mut self, name: &str, site: &CallSite) -> Result<Option<Value>> {
        let name = predicated_operation(name).unwrap_or(name);
        let operation = stem(name);
        let ty = site.result.ty;
        let &[ref operands @ .., mask, length] = &site.arguments.values[..] else { return Ok(None) };
        if self.ty(length) != Type::I32 {
            return Ok(None);
        }
        Ok(match (operation, operands) {
            // These three have another operand where the mask would be.
            ("select" | "merge", &[condition, if_true]) => {
                let if_false = mask;
                let condition =
                    if operation == "merge" { self.active_vector(condition, length) } else { Some(condition) };
                condition.map(|condition| self.select(site.flags, condition, if_true, if_false))
            }
            ("splice", &[first, second, offset, _]) => self.predicated_splice(first, second, offset, mask),
            ("reverse", &[vector]) => self.predicated_reverse(vector, length),
            ("splat", &[lane]) => self.vector_of(&vec![lane; ty.lanes() as usize]),
            ("cttz.elts", &[vector, _]) if ty.is_int() => self.active_lanes(mask, length).and_then(|active| {
                let length = self.resize(Op::ZExt, length, ty);
                self.first_set_lane(vector, Some(&active), length)
            }),
            ("load" | "gather" | "strided.load" | "store" | "scatter" | "strided.store", _) => {
                self.active_lanes(mask, length).and_then(|active| self.predicated_access(operation, site, &active))
            }
            ("load.ff", &[pointer]) => self.load_first_lane(pointer, mask, length, ty),
            (_, &[start, vector]) if operation.starts_with("reduce.") => {
                self.predicated_reduction(operation, site.flags, [start, vector, mask, length])
            }
            ("icmp" | "fcmp", &[left, right]) => self.named_comparison(operation, site, left, right),
            ("fneg", &[value]) => Some(self.emit(Inst::new(Op::FNeg, ty, [value]).with_flags(site.flags))),
            ("udiv" | "sdiv" | "urem" | "srem", &[left, right]) if ty.kind() == TypeKind::Int => {
                self.predicated_division(operation, [left, right, mask, length], ty)
            }
            (_, &[left, right]) if let Some(op) = binary_op(operation.as_bytes()) => {
                Some(self.binary_with_flags(op, site.flags, left, right))
            }
            (_, &[value]) if let Some(op) = cast_op(operation.as_bytes()) => {
                Some(self.cast(op, Flags::empty(), value, ty)?)
            }
            _ if operation.contains("vp.") => None,
            ("roundtozero", _) => Some(self.call_by_name("llvm.trunc", ty, operands, site.flags)?),
            _ => Some(self.call_by_name(&format!("llvm.{name}"), ty, operands, site.flags)?),
        })
    }

    /// An inactive lane divides by one.
    fn predicated_division(&mut self, operation: &str, operands: [Value; 4], ty: Type) -> Option<Value> {
        let [dividend, divisor, mask, length] = operands;
        let active = self.active_vector(mask, length)?;
        let one = self.integer(ty, 1);
        let divisor = self.select(Flags::empty(), active, divisor, one);
        Some(self.binary(binary_op(operation.as_bytes())?, dividend, divisor))
    }

    fn active_lanes(&mut self, mask: Value, length: Value) -> Option<Vec<Value>> {
        let mask = self.lanes_of(mask)?;
        let off = self.number(Type::I1, 0);
        let pairs = self.lanes_below(length, mask.len())?.into_iter().zip(mask);
        Some(pairs.map(|(is_within, is_active)| self.select(Flags::empty(), is_within, is_active, off)).collect())
    }

    fn active_vector(&mut self, mask: Value, length: Value) -> Option<Value> {
        let lanes = self.active_lanes(mask, length)?;
        self.vector_of(&lanes)
    }

    /// An `icmp` or `fcmp` whose condition is the first metadata argument.
    pub(super) fn named_comparison(&mut self, kind: &str, site: &CallSite, left: Value, right: Value) -> Option<Value> {
        let word = site.arguments.words.first()?.as_bytes();
        Some(match kind {
            "icmp" => self.icmp(Cond::from_word(word)?, left, right),
            _ => self.compare(Op::FCmp, FloatCond::from_word(word)? as u8, site.flags, left, right),
        })
    }

    fn predicated_splice(&mut self, first: Value, second: Value, offset: Value, length: Value) -> Option<Value> {
        if self.ty(offset) != Type::I32 || self.ty(length) != Type::I32 {
            return None;
        }
        let is_from_end = Type::I32.signed(self.constant_bits(offset)?) < 0;
        let start = if is_from_end { self.binary(Op::Add, length, offset) } else { offset };
        let lanes = self.splice_at(first, length, second, start);
        self.vector_of(&lanes)
    }

    fn predicated_reverse(&mut self, vector: Value, length: Value) -> Option<Value> {
        let count = self.ty(vector).lanes();
        let pick = |index: u32| {
            let mirrored = self.binary_imm(Op::Sub, length, i64::from(index) + 1);
            self.extract_lane(vector, mirrored)
        };
        let lanes: Vec<_> = (0..count).map(pick).collect();
        self.vector_of(&lanes)
    }

    fn predicated_access(&mut self, operation: &str, site: &CallSite, active: &[Value]) -> Option<Value> {
        let is_store = operation.ends_with("store") || operation == "scatter";
        let (stored, rest) = site.arguments.values.split_at_checked(if is_store { 1 } else { 0 })?;
        let placement = match *rest {
            [pointers, _, _] => Placement::At(pointers),
            [pointer, stride, _, _] => Placement::Strided(pointer, stride),
            _ => return None,
        };
        let ty = stored.first().map_or(site.result.ty, |&data| self.ty(data));
        if !ty.is_vector() {
            return None;
        }
        let align = site.arguments.params[stored.len()].align.unwrap_or(self.layout().align(ty.scalar()));
        if let Some(&data) = stored.first() {
            return self.store_lanes(placement, align, active, data);
        }
        let rest = self.undef(ty);
        self.load_lanes(placement, align, active, rest)
    }

    /// `llvm.vp.load.ff` may stop after any lane but the first, and says how many it read.
    fn load_first_lane(&mut self, pointer: Value, mask: Value, length: Value, pair: Type) -> Option<Value> {
        let count = self.binary_imm(Op::UMin, length, 1);
        let active = self.active_lanes(mask, count)?;
        let rest = self.undef(self.types().field(pair, 0)?.ty);
        let loaded = self.load_lanes(Placement::At(pointer), 0, &active, rest)?;
        Some(self.emit_list(Op::Build, pair, &[loaded, count]))
    }

    fn predicated_reduction(&mut self, operation: &str, flags: Flags, operands: [Value; 4]) -> Option<Value> {
        let [mut result, vector, mask, length] = operands;
        let op = reduction(operation.strip_prefix("reduce.")?)?;
        let active = self.active_lanes(mask, length)?;
        for (lane, is_active) in self.mask_lanes(vector, active.len())?.into_iter().zip(active) {
            let combined = self.binary_with_flags(op, flags, result, lane);
            result = self.select(Flags::empty(), is_active, combined, result);
        }
        Some(result)
    }
}
