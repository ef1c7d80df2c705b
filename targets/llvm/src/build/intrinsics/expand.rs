//! The instructions that stand for each `Expansion`.

use heddle_components::prelude::*;

use super::classify::Expansion;
use crate::build::{Builder, CallSite};
use crate::model::attributes::alignment;

fn is_integral(ty: Type) -> bool {
    ty.kind() == TypeKind::Int
}

fn is_floating(ty: Type) -> bool {
    ty.scalar().is_float()
}

impl Builder<'_> {
    /// `None` where the arguments do not suit the intrinsic. The caller checks the type of the result.
    pub(super) fn expand(&mut self, expansion: Expansion, site: &CallSite) -> Option<Value> {
        let arguments = &site.arguments.values[..];
        let ty = site.result.ty;
        let first = site.arguments.params.first().map_or(Type::VOID, |param| param.ty);
        let alike = |count: usize| site.arguments.params.iter().take(count).all(|param| param.ty == first);
        Some(match (expansion, arguments) {
            (Expansion::Lifetime(op), &[pointer] | &[_, pointer]) if self.ty(pointer).is_ptr() => {
                self.mark_lifetime(op, pointer)
            }
            (Expansion::Sreg(register), []) => {
                self.emit(Inst::new(Op::Sreg, Type::I32, []).with_aux(register as u8).with_bound(site.result.bound))
            }
            (Expansion::Plain { op, .. }, _) if first.is_aggregate() => self.change_foreign_sign(op, arguments)?,
            (Expansion::Plain { op, aux, hints, .. }, _) => {
                let count = usize::from(op.operand_count());
                let suits = if op.is_int_arithmetic() { is_integral(ty) } else { is_floating(ty) };
                if !suits || arguments.len() != count + usize::from(hints) || !alike(count) {
                    return None;
                }
                let mut inst = Inst::new(op, first, []).with_aux(aux).with_flags(site.flags);
                inst.args[..count].copy_from_slice(&arguments[..count]);
                self.emit(inst)
            }
            (Expansion::Transfer(op), _) if first.is_ptr() => self.transfer(op, site)?,
            (Expansion::Masked(kind), _) => self.expand_masked(kind, site)?,
            (Expansion::Lanes(kind), _) => self.expand_lanes(kind, site)?,
            (Expansion::Loop(kind), _) => self.call_loop(kind, site)?,
            (Expansion::Constant(number), _) if ty.is_ptr() => self.number(ty, number.into()),
            (Expansion::Constant(number), _) if ty.is_int() => self.integer(ty, number.into()),
            (Expansion::Ignore, _) if ty == Type::VOID => Value::NONE,
            (Expansion::Ignore, _) => self.undef(ty),
            (Expansion::Identity, &[value, ..]) => value,
            (Expansion::Cast { op: Op::SpaceCast, .. }, &[value]) if first == ty => value,
            (Expansion::Cast { op, flags, .. }, &[value]) => self.cast(op, flags, value, ty).ok()?,
            (Expansion::Reflect, &[name]) if first.is_ptr() => self.emit(Inst::new(Op::Reflect, Type::I32, [name])),
            (Expansion::Assume, &[condition]) => self.emit(Inst::new(Op::Assume, Type::VOID, [condition])),
            (Expansion::Trap, [] | [_]) => self.emit(Inst::new(Op::Trap, Type::VOID, [])),
            (Expansion::IsConstant, &[value]) => self.number(Type::I1, (self.body[value].op == Op::Const).into()),
            (Expansion::ObjectSize, &[_, least, ..]) if ty.is_int() => {
                self.integer(ty, if self.constant_bits(least)? == 0 { -1 } else { 0 })
            }
            (Expansion::VaStart, &[list]) if !self.info.params.is_empty() => {
                self.store(list, Value::param(self.info.params.len() - 1), None, Flags::empty())
            }
            (Expansion::VaCopy, &[target, source]) => {
                let next = self.load(Type::PTR, source, None, Flags::empty());
                self.store(target, next, None, Flags::empty())
            }
            _ if first.kind() == TypeKind::Ptr => return self.expand_on_pointer(expansion, arguments, ty),
            _ if is_integral(first) => return self.expand_on_integer(expansion, arguments, ty),
            _ if is_floating(first) => return self.expand_on_float(expansion, arguments, ty, site.flags),
            _ => return None,
        })
    }

    /// `llvm.memcpy`, `llvm.memmove` or `llvm.memset`.
    fn transfer(&mut self, op: Op, site: &CallSite) -> Option<Value> {
        let &[target, source, length, ref rest @ .., volatile] = &site.arguments.values[..] else { return None };
        let stated = |position: usize| site.arguments.params[position].align.unwrap_or(0);
        let (target_align, source_align) = match *rest {
            [] => (stated(0), stated(1)),
            // Until LLVM 7, the alignment was an argument.
            [bytes] => {
                let align = alignment(self.constant_bits(bytes)?.max(1)).ok()?;
                (align, if op == Op::Memset { 0 } else { align })
            }
            _ => return None,
        };
        let inst = Inst::new(op, Type::VOID, [target, source, length]).with_flags(self.volatility(volatile)?);
        Some(self.emit(inst.with_aux(target_align).with_imm(source_align.into())))
    }

    /// The flag that a constant `i1` argument asks for.
    pub(super) fn volatility(&self, argument: Value) -> Option<Flags> {
        Some(if self.constant_bits(argument)? != 0 { Flags::VOLATILE } else { Flags::empty() })
    }

    fn expand_on_pointer(&mut self, expansion: Expansion, arguments: &[Value], ty: Type) -> Option<Value> {
        let relaxed = |scope| Flags::atomic(MemoryOrder::Relaxed, scope);
        Some(match (expansion, arguments) {
            (Expansion::Atomic(op, scope), &[pointer, value]) => self.rmw(op, pointer, value, None, relaxed(scope)),
            (Expansion::CompareAndSwap(scope), &[pointer, expected, new]) => {
                self.exchange([pointer, expected, new], None, relaxed(scope))
            }
            (Expansion::LoadInvariant, &[mut pointer, align]) if ty != Type::VOID => {
                if self.ty(pointer) == Type::PTR {
                    pointer = self.convert(Op::SpaceCast, pointer, Type::ptr(Space::GLOBAL));
                }
                let align = self.constant_bits(align).and_then(|bytes| alignment(bytes).ok());
                self.load(ty, pointer, align, Flags::INVARIANT)
            }
            (Expansion::LoadRelative, &[table, offset]) => {
                let entry = self.index(Type::I8, Flags::empty(), table, &[offset]).ok()?;
                let distance = self.load(Type::I32, entry, None, Flags::empty());
                self.index(Type::I8, Flags::empty(), table, &[distance]).ok()?
            }
            // As an offset, so that the result still points into the same object.
            (Expansion::PointerMask, &[pointer, mask]) if self.ty(mask) == self.ty(pointer).as_int() => {
                let masked = self.by_lane(self.ty(pointer).lanes(), |this, lane| {
                    let pointer = this.lane(pointer, lane);
                    let mask = this.lane(mask, lane);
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

    fn expand_on_integer(&mut self, expansion: Expansion, arguments: &[Value], ty: Type) -> Option<Value> {
        let first = self.ty(arguments[0]);
        let alike = arguments.iter().all(|&argument| self.ty(argument) == first);
        Some(match (expansion, arguments) {
            (Expansion::Count(op), &[value]) if first.is_int() && ty.is_int() => {
                let count = self.unary(op, value);
                self.resize(Op::ZExt, count, ty)
            }
            (Expansion::Rotate(op), &[value, amount]) if first.is_int() && self.ty(amount).is_int() => {
                let amount = self.resize(Op::ZExt, amount, first);
                self.emit(Inst::new(op, first, [value, value, amount]))
            }
            (Expansion::SwapHalves, &[value]) if first == Type::I64 => {
                let half = self.number(first, 32);
                self.emit(Inst::new(Op::Fshl, first, [value, value, half]))
            }
            (Expansion::Overflow(op, signedness), &[left, right]) if alike => {
                let (result, overflowed) = self.with_overflow(op, signedness, left, right);
                let member = |index| self.types().field(ty, index).map(|field| field.ty);
                if [member(0), member(1), member(2)] != [Some(first), Some(self.ty(overflowed)), None] {
                    return None;
                }
                self.emit_list(Op::Build, ty, &[result, overflowed])
            }
            (Expansion::Saturate(op, signedness), &[left, right]) if alike => {
                self.saturate(op, signedness, left, right)
            }
            (Expansion::ThreeWay(less), &[left, right]) if alike && is_integral(ty) && ty.bits() > 1 => {
                let [above, below] = [less.swapped(), less].map(|cond| {
                    let holds = self.icmp(cond, left, right);
                    self.convert(Op::ZExt, holds, ty)
                });
                self.binary(Op::Sub, above, below)
            }
            (Expansion::FixedPoint(kind), &[left, right, scale]) if self.ty(right) == first => {
                self.fixed_point(kind, left, right, self.constant_bits(scale)?)?
            }
            (Expansion::CarrylessProduct, &[left, right]) if alike => self.carryless_product(left, right),
            (Expansion::Reduce(op), &[vector]) if op.is_int_arithmetic() => {
                self.reduce(op, Flags::empty(), None, vector)?
            }
            (Expansion::FromHalfBits, &[bits]) if first == Type::I16 && ty.is_float() => {
                let half = self.convert(Op::Bitcast, bits, Type::F16);
                self.convert(Op::FExt, half, ty)
            }
            (Expansion::DoubleFromHalves, &[low, high]) if alike && first == Type::I32 => {
                let [low, high] = [low, high].map(|half| self.convert(Op::ZExt, half, Type::I64));
                let high = self.binary_imm(Op::Shl, high, 32);
                let bits = self.binary_with_flags(Op::Or, Flags::DISJOINT, high, low);
                self.convert(Op::Bitcast, bits, Type::F64)
            }
            _ => return None,
        })
    }

    fn expand_on_float(&mut self, expansion: Expansion, arguments: &[Value], ty: Type, flags: Flags) -> Option<Value> {
        let first = self.ty(arguments[0]);
        Some(match (expansion, arguments) {
            (Expansion::MulAdd, &[left, right, addend])
                if self.input.program.settings.contraction == Contraction::Off =>
            {
                let product = self.binary_with_flags(Op::FMul, flags, left, right);
                self.binary_with_flags(Op::FAdd, flags, product, addend)
            }
            (Expansion::MulAdd, &[left, right, addend]) => {
                self.emit(Inst::new(Op::Fma, first, [left, right, addend]).with_flags(flags))
            }
            // Quiets a NaN, and flushes a subnormal where arithmetic does.
            (Expansion::Canonicalize, &[value]) => self.binary_with_flags(Op::FMin, flags, value, value),
            (Expansion::RoundToInt(rounding), &[value]) if is_integral(ty) => {
                let rounded = self.emit(Inst::new(Op::FRound, first, [value]).with_aux(rounding as u8));
                self.convert(Op::FToS, rounded, ty)
            }
            (Expansion::Reduce(op @ (Op::FAdd | Op::FMul)), &[start, vector]) => {
                self.reduce(op, flags, Some(start), vector)?
            }
            (Expansion::Reduce(op), &[vector]) if op >= Op::FMin => self.reduce(op, flags, None, vector)?,
            (Expansion::FloatClass, &[value, classes]) => self.float_class(value, self.constant_bits(classes)?),
            (Expansion::ToHalfBits, &[value]) if first.is_float() => {
                let half = self.convert(Op::FTrunc, value, Type::F16);
                self.convert(Op::Bitcast, half, Type::I16)
            }
            (Expansion::DoubleHalf(shift), &[value]) if first == Type::F64 => {
                let bits = self.convert(Op::Bitcast, value, Type::I64);
                let bits = if shift == 0 { bits } else { self.binary_imm(Op::LShr, bits, shift.into()) };
                self.convert(Op::Trunc, bits, Type::I32)
            }
            _ => return None,
        })
    }

    /// Combines the lanes from first to last.
    fn reduce(&mut self, op: Op, flags: Flags, start: Option<Value>, vector: Value) -> Option<Value> {
        let mut result = start;
        for index in 0..self.ty(vector).lanes() {
            let lane = self.lane(vector, index);
            result = Some(match result {
                Some(so_far) => self.binary_with_flags(op, flags, so_far, lane),
                None => lane,
            });
        }
        result
    }
}
