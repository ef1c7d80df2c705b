//! The instructions that stand for the intrinsics of `recipes`.

use heddle_components::prelude::*;

use super::recipes::Recipe;
use super::{Builder, CallSite};
use crate::attributes::alignment;

fn is_integral(ty: Type) -> bool {
    ty.kind() == TypeKind::Int
}

fn is_floating(ty: Type) -> bool {
    ty.scalar().is_float()
}

impl Builder<'_> {
    /// `None` where the arguments do not suit the intrinsic. The caller checks the type of the result.
    pub(super) fn expand(&mut self, recipe: Recipe, site: &CallSite) -> Option<Value> {
        let (arguments, ty, none) = (&site.arguments.values[..], site.result.ty, Flags::empty());
        let first = site.arguments.params.first().map_or(Type::VOID, |param| param.ty);
        let alike = |count: usize| site.arguments.params.iter().take(count).all(|param| param.ty == first);
        Some(match (recipe, arguments) {
            (Recipe::Lifetime(op), &[pointer] | &[_, pointer]) if self.ty(pointer).is_ptr() => {
                self.emit(Inst::new(op, Type::VOID, [pointer]))
            }
            (Recipe::Sreg(register), []) => {
                self.emit(Inst::new(Op::Sreg, Type::I32, []).with_aux(register as u8).with_bound(site.result.bound))
            }
            (Recipe::Plain { op, .. }, _) if first.is_aggregate() => self.change_foreign_sign(op, arguments)?,
            (Recipe::Plain { op, aux, hints, .. }, _) => {
                let count = usize::from(op.operand_count());
                let suits = if op.is_int_arithmetic() { is_integral(ty) } else { is_floating(ty) };
                if !suits || arguments.len() != count + usize::from(hints) || !alike(count) {
                    return None;
                }
                let mut inst = Inst::new(op, first, []).with_aux(aux).with_flags(site.flags);
                inst.args[..count].copy_from_slice(&arguments[..count]);
                self.emit(inst)
            }
            (Recipe::Transfer(op), &[target, source, length, volatile]) if first.is_ptr() => {
                let align = |at: usize| site.arguments.params[at].align.unwrap_or(0);
                let flags = if self.known(volatile)? != 0 { Flags::VOLATILE } else { none };
                let inst = Inst::new(op, Type::VOID, [target, source, length]).with_flags(flags);
                self.emit(inst.with_aux(align(0)).with_imm(align(1).into()))
            }
            // Until LLVM 7, the alignment was an argument.
            (Recipe::Transfer(op), &[target, source, length, align, volatile]) if first.is_ptr() => {
                let align = alignment(self.known(align)?.max(1)).ok()?;
                let flags = if self.known(volatile)? != 0 { Flags::VOLATILE } else { none };
                let inst = Inst::new(op, Type::VOID, [target, source, length]).with_flags(flags);
                self.emit(inst.with_aux(align).with_imm(if op == Op::Memset { 0 } else { align.into() }))
            }
            (Recipe::Masked(recipe), _) => self.expand_masked(recipe, site)?,
            (Recipe::Lanes(recipe), _) => self.expand_lanes(recipe, site)?,
            (Recipe::Loop(recipe), _) => self.call_loop(recipe, site)?,
            (Recipe::Constant(number), _) if ty.is_int() || ty.is_ptr() => match ty.is_ptr() {
                true => self.number(ty, number.into()),
                false => self.integer(ty, number.into()),
            },
            (Recipe::Ignore, _) if ty == Type::VOID => Value::NONE,
            (Recipe::Ignore, _) => self.undef(ty),
            (Recipe::Identity, &[value, ..]) => value,
            (Recipe::Cast { op: Op::SpaceCast, .. }, &[value]) if first == ty => value,
            (Recipe::Cast { op, flags, .. }, &[value]) => self.cast(op, flags, value, ty).ok()?,
            (Recipe::Reflect, &[name]) if first.is_ptr() => self.emit(Inst::new(Op::Reflect, Type::I32, [name])),
            (Recipe::Assume, &[condition]) => self.emit(Inst::new(Op::Assume, Type::VOID, [condition])),
            (Recipe::Trap, [] | [_]) => self.emit(Inst::new(Op::Trap, Type::VOID, [])),
            (Recipe::IsConstant, &[value]) => self.number(Type::I1, (self.body[value].op == Op::Const).into()),
            (Recipe::ObjectSize, &[_, least, ..]) if ty.is_int() => {
                self.integer(ty, if self.known(least)? == 0 { -1 } else { 0 })
            }
            (Recipe::VaStart, &[list]) if !self.info.params.is_empty() => {
                self.store(list, Value::param(self.info.params.len() - 1), None, none)
            }
            (Recipe::VaCopy, &[target, source]) => {
                let next = self.load(Type::PTR, source, None, none);
                self.store(target, next, None, none)
            }
            _ if first.kind() == TypeKind::Ptr => return self.expand_on_pointer(recipe, arguments, ty),
            _ if is_integral(first) => return self.expand_on_integer(recipe, arguments, ty),
            _ if is_floating(first) => return self.expand_on_float(recipe, arguments, ty, site.flags),
            _ => return None,
        })
    }

    pub(super) fn known(&self, value: Value) -> Option<u64> {
        (self.body[value].op == Op::Const).then(|| self.body[value].bits())
    }

    pub(super) fn convert(&mut self, op: Op, value: Value, to: Type) -> Value {
        self.emit(Inst::new(op, to, [value]))
    }

    pub(super) fn icmp(&mut self, cond: Cond, left: Value, right: Value) -> Value {
        self.compare(Op::ICmp, cond as u8, Flags::empty(), left, right)
    }

    pub(super) fn icmp_with(&mut self, cond: Cond, left: Value, right: i64) -> Value {
        let right = self.integer(self.ty(left), right);
        self.icmp(cond, left, right)
    }

    pub(super) fn binary_with(&mut self, op: Op, left: Value, right: i64) -> Value {
        let right = self.integer(self.ty(left), right);
        self.binary(op, left, right)
    }

    /// All ones for a negative number, and otherwise zero.
    pub(super) fn sign_mask(&mut self, value: Value) -> Value {
        self.binary_with(Op::AShr, value, i64::from(self.ty(value).bits() - 1))
    }

    fn expand_on_pointer(&mut self, recipe: Recipe, arguments: &[Value], ty: Type) -> Option<Value> {
        let relaxed = |scope| Flags::atomic(MemoryOrder::Relaxed, scope);
        Some(match (recipe, arguments) {
            (Recipe::Atomic(op, scope), &[pointer, value]) => self.rmw(op, pointer, value, None, relaxed(scope)),
            (Recipe::CompareAndSwap(scope), &[pointer, expected, new]) => {
                self.exchange([pointer, expected, new], None, relaxed(scope))
            }
            (Recipe::LoadInvariant, &[mut pointer, align]) if ty != Type::VOID => {
                if self.ty(pointer) == Type::PTR {
                    pointer = self.convert(Op::SpaceCast, pointer, Type::ptr(Space::GLOBAL));
                }
                let align = self.known(align).and_then(|bytes| alignment(bytes).ok());
                self.load(ty, pointer, align, Flags::INVARIANT)
            }
            (Recipe::LoadRelative, &[table, offset]) => {
                let entry = self.index(Type::I8, Flags::empty(), table, &[offset]).ok()?;
                let distance = self.load(Type::I32, entry, None, Flags::empty());
                self.index(Type::I8, Flags::empty(), table, &[distance]).ok()?
            }
            // As an offset, so that the result still points into the same object.
            (Recipe::PointerMask, &[pointer, mask]) if self.ty(mask) == self.ty(pointer).as_int() => {
                let masked = self.by_lane(self.ty(pointer).lanes(), |this, lane| {
                    let (pointer, mask) = (this.lane(pointer, lane), this.lane(mask, lane));
                    let address = this.convert(Op::PtrToInt, pointer, this.ty(mask));
                    let masked = this.binary(Op::And, address, mask);
                    let step = this.binary(Op::Sub, masked, address);
                    Ok(this.binary(Op::PtrAdd, pointer, step))
                });
                masked.ok()?
            }
            _ => return None,
        })
    }

    fn expand_on_integer(&mut self, recipe: Recipe, arguments: &[Value], ty: Type) -> Option<Value> {
        let first = self.ty(arguments[0]);
        let alike = arguments.iter().all(|&argument| self.ty(argument) == first);
        Some(match (recipe, arguments) {
            (Recipe::Count(op), &[value]) if first.is_int() && ty.is_int() => {
                let count = self.unary(op, value);
                self.resize(Op::ZExt, count, ty)
            }
            (Recipe::Rotate(op), &[value, amount]) if first.is_int() && self.ty(amount).is_int() => {
                let amount = self.resize(Op::ZExt, amount, first);
                self.emit(Inst::new(op, first, [value, value, amount]))
            }
            (Recipe::SwapHalves, &[value]) if first == Type::I64 => {
                let half = self.number(first, 32);
                self.emit(Inst::new(Op::Fshl, first, [value, value, half]))
            }
            (Recipe::Overflow(op, signed), &[left, right]) if alike => {
                let (result, overflowed) = self.with_overflow(op, signed, left, right);
                let member = |index| self.types().field(ty, index).map(|field| field.ty);
                if [member(0), member(1), member(2)] != [Some(first), Some(self.ty(overflowed)), None] {
                    return None;
                }
                self.emit_list(Op::Build, ty, &[result, overflowed])
            }
            (Recipe::Saturate(op, signed), &[left, right]) if alike => self.saturate(op, signed, left, right),
            (Recipe::ThreeWay(less), &[left, right]) if alike && is_integral(ty) && ty.bits() > 1 => {
                let [above, below] = [less.swapped(), less].map(|cond| {
                    let holds = self.icmp(cond, left, right);
                    self.convert(Op::ZExt, holds, ty)
                });
                self.binary(Op::Sub, above, below)
            }
            (Recipe::FixedPoint(kind), &[left, right, scale]) if self.ty(right) == first => {
                self.fixed_point(kind, left, right, self.known(scale)?)?
            }
            (Recipe::CarrylessProduct, &[left, right]) if alike => self.carryless_product(left, right),
            (Recipe::Reduce(op), &[vector]) if op.is_int_arithmetic() => {
                self.reduce(op, Flags::empty(), None, vector)?
            }
            (Recipe::FromHalfBits, &[bits]) if first == Type::I16 && ty.is_float() => {
                let half = self.convert(Op::Bitcast, bits, Type::F16);
                self.convert(Op::FExt, half, ty)
            }
            (Recipe::DoubleFromHalves, &[low, high]) if alike && first == Type::I32 => {
                let [low, high] = [low, high].map(|half| self.convert(Op::ZExt, half, Type::I64));
                let high = self.binary_with(Op::Shl, high, 32);
                let bits = self.flagged(Op::Or, Flags::DISJOINT, high, low);
                self.convert(Op::Bitcast, bits, Type::F64)
            }
            _ => return None,
        })
    }

    fn expand_on_float(&mut self, recipe: Recipe, arguments: &[Value], ty: Type, flags: Flags) -> Option<Value> {
        let first = self.ty(arguments[0]);
        Some(match (recipe, arguments) {
            (Recipe::MulAdd, &[left, right, addend]) if self.input.program.settings.contraction == Contraction::Off => {
                let product = self.flagged(Op::FMul, flags, left, right);
                self.flagged(Op::FAdd, flags, product, addend)
            }
            (Recipe::MulAdd, &[left, right, addend]) => {
                self.emit(Inst::new(Op::Fma, first, [left, right, addend]).with_flags(flags))
            }
            // Quiets a NaN, and flushes a subnormal where arithmetic does.
            (Recipe::Canonicalize, &[value]) => self.flagged(Op::FMin, flags, value, value),
            (Recipe::RoundToInt(rounding), &[value]) if is_integral(ty) => {
                let rounded = self.emit(Inst::new(Op::FRound, first, [value]).with_aux(rounding as u8));
                self.convert(Op::FToS, rounded, ty)
            }
            (Recipe::Reduce(op @ (Op::FAdd | Op::FMul)), &[start, vector]) => {
                self.reduce(op, flags, Some(start), vector)?
            }
            (Recipe::Reduce(op), &[vector]) if op >= Op::FMin => self.reduce(op, flags, None, vector)?,
            (Recipe::FloatClass, &[value, classes]) => self.float_class(value, self.known(classes)?),
            (Recipe::ToHalfBits, &[value]) if first.is_float() => {
                let half = self.convert(Op::FTrunc, value, Type::F16);
                self.convert(Op::Bitcast, half, Type::I16)
            }
            (Recipe::DoubleHalf(shift), &[value]) if first == Type::F64 => {
                let bits = self.convert(Op::Bitcast, value, Type::I64);
                let bits = if shift == 0 { bits } else { self.binary_with(Op::LShr, bits, shift.into()) };
                self.convert(Op::Trunc, bits, Type::I32)
            }
            _ => return None,
        })
    }

    /// The wrapped result, and whether it differs from the true one.
    fn with_overflow(&mut self, op: Op, signed: bool, left: Value, right: Value) -> (Value, Value) {
        let (ty, result) = (self.ty(left), self.binary(op, left, right));
        let overflowed = match (op, signed) {
            (Op::Add, false) => self.icmp(Cond::Ult, result, left),
            (Op::Sub, false) => self.icmp(Cond::Ult, left, right),
            (Op::Add | Op::Sub, true) => {
                let fell = self.icmp(Cond::Slt, result, left);
                let should_fall = self.icmp_with(if op == Op::Add { Cond::Slt } else { Cond::Sgt }, right, 0);
                self.binary(Op::Xor, fell, should_fall)
            }
            (Op::Shl, _) => {
                let back = self.binary(if signed { Op::AShr } else { Op::LShr }, result, right);
                self.icmp(Cond::Ne, back, left)
            }
            _ if matches!(ty, Type::I32 | Type::I64) => {
                let high = self.binary(if signed { Op::MulHiS } else { Op::MulHiU }, left, right);
                let expected = if signed { self.sign_mask(result) } else { self.zero(ty) };
                self.icmp(Cond::Ne, high, expected)
            }
            _ => {
                let (extend, wide) = (if signed { Op::SExt } else { Op::ZExt }, Type::int(ty.bits() * 2));
                let [left, right, wrapped] =
                    [left, right, result].map(|value| self.convert(extend, value, wide.vector(ty.lanes())));
                let exact = self.binary(Op::Mul, left, right);
                self.icmp(Cond::Ne, exact, wrapped)
            }
        };
        (result, overflowed)
    }

    pub(super) fn saturate(&mut self, op: Op, signed: bool, left: Value, right: Value) -> Value {
        let ty = self.ty(left);
        if (op, signed) == (Op::Sub, false) {
            let larger = self.binary(Op::UMax, left, right);
            return self.binary(Op::Sub, larger, right);
        }
        let (result, overflowed) = self.with_overflow(op, signed, left, right);
        let mut limit = self.integer(ty, -1);
        if signed {
            // Each of these can overflow only in the direction of its left operand's sign.
            let (least, sign) = (self.sign_bit(ty), self.sign_mask(left));
            let greatest = self.binary(Op::Xor, least, limit);
            limit = self.binary(Op::Xor, sign, greatest);
        }
        self.select(Flags::empty(), overflowed, limit, result)
    }

    /// Combines the lanes from first to last.
    fn reduce(&mut self, op: Op, flags: Flags, start: Option<Value>, vector: Value) -> Option<Value> {
        (0..self.ty(vector).lanes()).fold(start, |so_far, index| {
            let lane = self.lane(vector, index);
            Some(so_far.map_or(lane, |so_far| self.flagged(op, flags, so_far, lane)))
        })
    }

    /// `llvm.is.fpclass`. Each class is a range of the bits, so that flushing cannot change the answer.
    fn float_class(&mut self, value: Value, classes: u64) -> Value {
        let ty = self.ty(value);
        let fraction = match ty.kind() {
            TypeKind::Half => 10,
            TypeKind::BFloat => 7,
            TypeKind::Float => 23,
            _ => 52,
        };
        let (sign, normal) = (1u64 << (ty.bits() - 1), 1u64 << fraction);
        let (infinity, quiet) = (sign - normal, sign - normal / 2);
        // From zero up: where each class starts, and its bit for positive and for negative numbers.
        let kinds = [(0, 6, 5), (1, 7, 4), (normal, 8, 3), (infinity, 9, 2), (infinity + 1, 0, 0), (quiet, 1, 1)];
        let mut bits = self.convert(Op::Bitcast, value, ty.as_int());
        let symmetric = kinds.iter().all(|&(_, plus, minus)| classes >> plus & 1 == classes >> minus & 1);
        let mut steps: Vec<(u64, bool)> = kinds.iter().map(|&(at, plus, _)| (at, classes >> plus & 1 != 0)).collect();
        if symmetric {
            bits = self.binary_with(Op::And, bits, (sign - 1) as i64);
        } else {
            steps.extend(kinds.iter().map(|&(at, _, minus)| (sign + at, classes >> minus & 1 != 0)));
        }
        // The answer flips at each step that is left.
        steps.dedup_by_key(|step| step.1);
        let mut answer = self.integer(Type::I1.vector(ty.lanes()), steps[0].1.into());
        for &(start, _) in &steps[1..] {
            let reached = self.icmp_with(Cond::Uge, bits, start as i64);
            answer = self.binary(Op::Xor, reached, answer);
        }
        answer
    }
}
