//! Identities of integer arithmetic. A constant operand of a commutative operation is on the right by now.

use heddle_components::prelude::*;

use super::{Rewrite, Sweep, to};
use crate::analysis::ranges::{self, low_bits};
use crate::scalar::fold;

const WRAPS: Flags = Flags::NSW.union(Flags::NUW);

impl Sweep<'_> {
    #[inline]
    pub(super) fn simplify_integer(&mut self, inst: &Inst) -> Option<Rewrite> {
        let (op, ty, [x, y, z]) = (inst.op, inst.ty, inst.args);
        if op.operand_count() != 2 {
            return match op {
                Op::Abs if self.known(x).is_non_negative() => to(x),
                Op::Fshl | Op::Fshr if self.f.constant(z)? % u64::from(ty.bits()) == 0 => {
                    to(if op == Op::Fshl { x } else { y })
                }
                _ => None,
            };
        }
        let with_constant = match self.f[y].op {
            Op::Const => self.with_constant(inst, x, self.f[y].bits()),
            Op::Undef if !op.effects().contains(Effects::MAY_TRAP) => to(self.with(op, x, 0)),
            _ => self.with_variables(inst, x, y),
        };
        with_constant.or_else(|| self.by_ranges(inst, x, y)).or_else(|| self.share_with_neighbour(inst))
    }

    /// `(a + c) op y` from an `a op y` that is there already, as in consecutive iterations. It would lose an
    /// operation's flags, so it takes only those that have none.
    #[inline]
    fn share_with_neighbour(&mut self, inst: &Inst) -> Option<Rewrite> {
        if self.memory.is_none()
            || !inst.flags.is_empty() && inst.op == Op::Add
            || !matches!(inst.op, Op::Add | Op::Shl | Op::Mul)
        {
            return None;
        }
        let [x, y, _] = inst.args;
        let ((a, c), y) = self
            .as_with(x, Op::Add)
            .map(|sum| (sum, y))
            .or_else(|| Some((self.as_with(y, Op::Add).filter(|_| inst.op == Op::Add)?, x)))?;
        let (addend, args) = match self.f.constant(y) {
            None if inst.op == Op::Add => (c, [a.min(y), a.max(y)]),
            Some(factor) if inst.flags.is_empty() => (fold::integer(inst.op, inst.ty, [c, factor, 0])?, [a, y]),
            _ => return None,
        };
        let neighbour = Inst::new(inst.op, inst.ty, args);
        let leader = self.scratch.expressions.find(&self.f, &neighbour).leader;
        (leader.is_some() && self.is_available(leader)).then(|| {
            let shared = self.make(neighbour);
            self.with(Op::Add, shared, addend).into()
        })
    }

    fn with_constant(&mut self, inst: &Inst, x: Value, c: u64) -> Option<Rewrite> {
        use {Op::*, Option::None};
        let (op, ty, ones) = (inst.op, inst.ty, inst.ty.mask());
        let log = u64::from(c.trailing_zeros());
        match op {
            Add | Sub | Or | Xor | Shl | LShr | AShr if c == 0 => return to(x),
            Mul | UDiv if c == 1 => return to(x),
            SDiv if ty.signed(c) == 1 => return to(x),
            Mul | And | MulHiU | MulHiS if c == 0 => return to(inst.args[1]),
            Or if c == ones => return to(inst.args[1]),
            And if !self.known(x).zeros & !c & ones == 0 => return to(x),
            Shl | LShr | AShr if c >= ty.bits().into() => return to(self.constant(ty, 0)),
            Sub => {
                let kept = if c == c.wrapping_neg() & ones { Flags::empty() } else { inst.flags & Flags::NSW };
                return to(self.with(Add, x, c.wrapping_neg()).with_flags(kept));
            }
            Mul | SDiv if c == ones => return to(Inst::new(Sub, ty, [self.constant(ty, 0), x])),
            Mul if c.is_power_of_two() && ty.signed(c) > 0 => return to(self.with(Shl, x, log).with_flags(inst.flags)),
            UDiv if c.is_power_of_two() => return to(self.with(LShr, x, log)),
            URem if c.is_power_of_two() => return to(self.with(And, x, c - 1)),
            SRem if ty.signed(c).unsigned_abs() == 1 => return to(self.constant(ty, 0)),
            SDiv | SRem
                if c.is_power_of_two()
                    && ty.signed(c) > 0
                    && (inst.has(Flags::EXACT) || u64::from(self.known(x).trailing_zeros()) >= log) =>
            {
                return if op == SDiv { to(self.with(AShr, x, log)) } else { to(self.constant(ty, 0)) };
            }
            _ => {}
        }

        let inner = self.f[x];
        let [a, b, other] = inner.args;
        match (op, inner.op) {
            (Xor, ICmp) => return to(inner.with_aux(inner.cond().inverse() as u8)),
            (Xor, FCmp) => return to(inner.with_aux(inner.float_cond().inverse() as u8)),
            (And, Select) if [b, other].iter().all(|&arm| self.is_truth(arm) || self.f[arm].op == Const) => {
                let [if_true, if_false] = [b, other].map(|arm| self.make_with(And, arm, c));
                return to(Inst::new(Select, ty, [a, if_true, if_false]));
            }
            (_, Select) => {
                let fold_arm = |arm| fold::integer(op, ty, [self.f.constant(arm)?, c, 0]);
                let (if_true, if_false) = (fold_arm(b)?, fold_arm(other)?);
                return to(Inst::new(Select, ty, [a, self.constant(ty, if_true), self.constant(ty, if_false)]));
            }
            (And | LShr, Or) => {
                // Takes one field back out of a word that was put together from several.
                let wanted = if op == And { c } else { ones << c & ones };
                let has_none = |side| wanted & !self.known(side).zeros == 0;
                if let Some(&(_, kept)) = [(a, b), (b, a)].iter().find(|(dropped, _)| has_none(*dropped)) {
                    return to(Inst::new(op, ty, [kept, inst.args[1]]));
                }
            }
            _ => {}
        }
        if !inner.op.is_int_arithmetic() || inner.op.operand_count() != 2 {
            return None;
        }
        let Some(d) = self.f.constant(b) else {
            // (k - b) + c
            let k = self.f.constant(a).filter(|_| (op, inner.op) == (Add, Sub))?;
            return to(Inst::new(Sub, ty, [self.constant(ty, k.wrapping_add(c)), b]));
        };
        let both = inst.flags & inner.flags & WRAPS;
        match (op, inner.op) {
            (Add, Add) | (Mul, Mul) => to(self.combine(op, a, d, c, both)),
            (Mul, Shl) if d + 1 < ty.bits().into() => to(self.combine(Mul, a, 1 << d, c, both)),
            (Shl, Mul) if c + 1 < ty.bits().into() => to(self.combine(Mul, a, d, 1 << c, both)),
            (And, And) | (Or, Or) | (Xor, Xor) | (SMin, SMin) | (SMax, SMax) | (UMin, UMin) | (UMax, UMax) => {
                to(self.with(op, a, fold::integer(op, ty, [c, d, 0])?))
            }
            (Shl, Shl) if c + d < ty.bits().into() => to(self.with(Shl, a, c + d).with_flags(both)),
            (LShr, LShr) if c + d < ty.bits().into() => to(self.with(LShr, a, c + d)),
            (AShr, AShr) => to(self.with(AShr, a, (c + d).min(u64::from(ty.bits()) - 1))),
            (LShr, Shl) if c == d => to(self.with(And, a, ones >> c)),
            (Shl, LShr | AShr) if c == d => to(self.with(And, a, ones << c)),
            (LShr, Shl) | (AShr, Shl) if inner.has(if op == LShr { Flags::NUW } else { Flags::NSW }) => {
                to(if c > d { self.with(op, a, c - d) } else { self.with(Shl, a, d - c).with_flags(inner.flags) })
            }
            (UDiv, UDiv) => to(self.with(UDiv, a, c.checked_mul(d).filter(|&product| product <= ones)?)),
            (UDiv, Mul) if inner.has(Flags::NUW) && c != 0 && d % c == 0 => {
                to(self.with(Mul, a, d / c).with_flags(Flags::NUW))
            }
            // An addend that leaves the wanted low bits alone.
            (And, Add) if low_bits(64 - c.leading_zeros()) & d == 0 => to(self.with(And, a, c)),
            _ => None,
        }
    }

    /// `(x op first) op second` as one operation, with the flags that still hold.
    fn combine(&mut self, op: Op, x: Value, first: u64, second: u64, mut flags: Flags) -> Inst {
        let ty = self.f.ty(x);
        let apply = |a: i128, b: i128| if op == Op::Add { Some(a + b) } else { a.checked_mul(b) };
        let bits = fold::integer(op, ty, [first, second, 0]).unwrap_or_default();
        if apply(ty.signed(first).into(), ty.signed(second).into()) != Some(ty.signed(bits).into()) {
            flags.remove(Flags::NSW);
        }
        if apply(first.into(), second.into()) != Some(bits.into()) {
            flags.remove(Flags::NUW);
        }
        self.with(op, x, bits).with_flags(flags)
    }

    #[inline]
    fn with_variables(&mut self, inst: &Inst, x: Value, y: Value) -> Option<Rewrite> {
        use {Op::*, Option::None};
        let (op, ty) = (inst.op, inst.ty);
        if x == y {
            match op {
                Sub | Xor | URem | SRem => return to(self.constant(ty, 0)),
                And | Or | SMin | SMax | UMin | UMax => return to(x),
                _ => {}
            }
        }
        let (left, right) = (self.f[x], self.f[y]);
        match op {
            Sub if left.op == Add && left.args[0] == y => return to(left.args[1]),
            Sub if left.op == Add && left.args[1] == y => return to(left.args[0]),
            Sub if right.op == Sub && right.args[0] == x => return to(right.args[1]),
            Sub if right.op == Add && right.args[0] == x => {
                return to(Inst::new(Sub, ty, [self.constant(ty, 0), right.args[1]]));
            }
            Sub if left.op == PtrToInt && right.op == PtrToInt => {
                let pointer = self.f[left.args[0]];
                return (pointer.op == PtrAdd && pointer.args[0] == right.args[0]).then(|| pointer.args[1].into());
            }
            Add | And | Or | Xor => {}
            _ => return None,
        }
        for (one, (other, whole)) in [(x, (right, y)), (y, (left, x))] {
            let holds_one = || other.args[..2].contains(&one);
            match (op, other.op) {
                (Add, Sub) if other.args[1] == one => return to(other.args[0]),
                (Add, Sub) if self.f.constant(other.args[0]) == Some(0) => {
                    return to(Inst::new(Sub, ty, [one, other.args[1]]));
                }
                (Xor, Xor) if holds_one() => return to(other.args[usize::from(other.args[0] == one)]),
                // On truths this can stand for a select, which is right even where `other` breaks its promise.
                (Or, Or) if ty == Type::I1 && other.has(Flags::DISJOINT) => {}
                (And, And) | (Or, Or) if holds_one() => return to(whole),
                (And, Or) | (Or, And) if holds_one() => return to(one),
                (Or, Shl | And) => {
                    // Two fields of one word, each still in its place.
                    if let (Some((word, low)), Some((same, high))) = (self.field_of(one), self.field_of(whole))
                        && word == same
                    {
                        let word = self.resize(ZExt, word, ty);
                        return to(self.with(And, word, low | high));
                    }
                }
                _ => {}
            }
        }
        None
    }

    /// `value` as some bits of another value, in their place.
    fn field_of(&self, value: Value) -> Option<(Value, u64)> {
        if let Some(masked) = self.as_with(value, Op::And) {
            return Some(masked);
        }
        let (value, up) = self.as_with(value, Op::Shl).unwrap_or((value, 0));
        let (source, mask) = self.as_with(value, Op::And).unwrap_or((value, u64::MAX));
        let (word, down) = self.as_with(source, Op::LShr).unwrap_or((source, 0));
        (up == down && up < 64).then(|| (word, mask << up))
    }

    /// Cheaper operations that the operands' ranges allow.
    #[inline]
    fn by_ranges(&mut self, inst: &Inst, x: Value, y: Value) -> Option<Rewrite> {
        use {Op::*, Option::None};
        if !matches!(inst.op, SDiv | SRem | AShr | UDiv | URem | SMin | SMax | UMin | UMax) {
            return None;
        }
        let (ty, a, b) = (inst.ty, self.known(x), self.known(y));
        let keep = |cond| ranges::decide(cond, ty, a, b).map(|first| if first { x } else { y }.into());
        match inst.op {
            SMin => keep(Cond::Sle),
            SMax => keep(Cond::Sge),
            UMin => keep(Cond::Ule),
            UMax => keep(Cond::Uge),
            AShr => a.is_non_negative().then(|| Inst { op: LShr, ..*inst }.into()),
            SDiv | SRem if a.is_non_negative() && b.is_non_negative() => {
                self.f.count("gvn.strength-reductions", 1);
                to(Inst { op: if inst.op == SDiv { UDiv } else { URem }, ..*inst })
            }
            URem if a.unsigned(ty).1 < b.unsigned(ty).0 => to(x),
            op if ty.bits() > 32 => {
                let signed = matches!(op, SDiv | SRem);
                // The least 32-bit integer is left out, since its quotient by -1 does not fit.
                let (low, high) = if signed { (-i64::from(i32::MAX), i32::MAX.into()) } else { (0, u32::MAX.into()) };
                if a.low.min(b.low) < low || a.high.max(b.high) > high {
                    return None;
                }
                self.f.count("gvn.strength-reductions", 1);
                let (x, y) = (self.resize(ZExt, x, Type::I32), self.resize(ZExt, y, Type::I32));
                to(Inst::new(if signed { SExt } else { ZExt }, ty, [self.binary(op, x, y)]))
            }
            _ => None,
        }
    }
}
