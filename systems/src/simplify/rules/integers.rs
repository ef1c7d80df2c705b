//! Integer arithmetic. `constant_operand` has the rules for a constant on the right.

use heddle_components::prelude::Op::{
    AShr, Abs, Add, And, Const, Fshl, Fshr, LShr, Mul, Or, PtrAdd, PtrToInt, SDiv, SExt, SMax, SMin, SRem, Shl, Sub,
    UDiv, UMax, UMin, URem, Undef, Xor, ZExt,
};
use heddle_components::prelude::*;
use smallvec::SmallVec;

use super::{Rewrite, Simplifier, fold};
use crate::analysis::ranges::transfer;
use crate::simplify::Sharing;

const MOST_FACTORS: usize = 6;

/// Some bits of a word, in their place.
struct Field {
    word: Value,
    mask: u64,
}

impl Simplifier<'_> {
    #[inline]
    pub(super) fn rewrite_integer(&mut self, inst: &Inst) -> Option<Rewrite> {
        let Inst { op, ty, args: [x, y, z], .. } = *inst;
        if op.operand_count() != 2 {
            return match op {
                Abs if self.range(x).is_non_negative() => rule!("abs-of-non-negative", x),
                Fshl | Fshr if self.f.constant(z)? % u64::from(ty.bits()) == 0 => {
                    rule!("funnel-by-zero", if op == Fshl { x } else { y })
                }
                _ => None,
            };
        }
        let by_operands = match self.f[y].op {
            Const => self.with_constant_operand(inst, self.f[y].bits()),
            Undef if !op.effects().contains(Effects::MAY_TRAP) => rule!("undef-as-zero", self.inst_with(op, x, 0)),
            _ => self.with_variable_operands(inst),
        };
        by_operands
            .or_else(|| self.by_ranges(inst))
            .or_else(|| self.narrow_by_range(inst))
            .or_else(|| self.share_with_neighbour(inst))
    }

    #[inline]
    fn with_variable_operands(&mut self, inst: &Inst) -> Option<Rewrite> {
        let Inst { op, ty, args: [x, y, _], .. } = *inst;
        match op {
            Sub | Xor | URem | SRem if x == y => rule!("cancel-self", self.constant(ty, 0)),
            And | Or | SMin | SMax | UMin | UMax if x == y => rule!("idempotent", x),
            Sub => self.difference(x, y),
            Add | And | Or | Xor => self.commutative(op, x, y).or_else(|| self.commutative(op, y, x)),
            _ => None,
        }
    }

    #[inline]
    fn difference(&mut self, x: Value, y: Value) -> Option<Rewrite> {
        let left = self.f[x];
        let right = self.f[y];
        let ty = left.ty;
        match (left.op, right.op) {
            // (y + b) - y = b
            (Add, _) if left.args[0] == y => rule!("sub-of-addend", left.args[1]),
            (Add, _) if left.args[1] == y => rule!("sub-of-addend", left.args[0]),
            // (y - b) - y = 0 - b
            (Sub, _) if left.args[0] == y => {
                rule!("sub-of-minuend", Inst::new(Sub, ty, [self.constant(ty, 0), left.args[1]]))
            }
            // x - (x - b) = b
            (_, Sub) if right.args[0] == x => rule!("sub-of-own-difference", right.args[1]),
            // x - (x + b) = 0 - b
            (_, Add) if right.args[0] == x => {
                rule!("sub-of-own-sum", Inst::new(Sub, ty, [self.constant(ty, 0), right.args[1]]))
            }
            // x - x / d * d = x % d
            (_, Mul) => rule!("spelled-remainder", self.as_remainder(x, y)?),
            // ptrtoint(p + offset) - ptrtoint p = offset
            (PtrToInt, PtrToInt) => match self.f[left.args[0]] {
                Inst { op: PtrAdd, args: [base, offset, _], .. } if base == right.args[0] => {
                    rule!("pointer-difference", offset)
                }
                _ => None,
            },
            _ => None,
        }
    }

    /// The remainder that `x - product` is, if the factors of `product` are a quotient of `x` and those of its divisor.
    fn as_remainder(&self, x: Value, product: Value) -> Option<Inst> {
        let mut factors = self.factors(product);
        let is_quotient = |&factor: &Value| matches!(self.f[factor].op, UDiv | SDiv) && self.f[factor].args[0] == x;
        let quotient = self.f[factors.remove(factors.iter().position(is_quotient)?)];
        let divisor = quotient.args[1];
        let op = if quotient.op == UDiv { URem } else { SRem };
        (factors == self.factors(divisor)).then(|| Inst::new(op, quotient.ty, [x, divisor]))
    }

    /// Sorted. Past a few, a factor may be a product still.
    fn factors(&self, product: Value) -> SmallVec<[Value; MOST_FACTORS]> {
        let mut factors = SmallVec::from_slice(&[product]);
        while factors.len() < MOST_FACTORS
            && let Some(index) = factors.iter().position(|&factor| self.f[factor].op == Mul)
        {
            let [left, right, _] = self.f[factors[index]].args;
            factors[index] = left;
            factors.push(right);
        }
        factors.sort_unstable();
        factors
    }

    /// `x op y` in one order of the two, where `y` is `a inner b`.
    #[inline]
    fn commutative(&mut self, op: Op, x: Value, y: Value) -> Option<Rewrite> {
        let inner = self.f[y];
        let ty = inner.ty;
        let [a, b, _] = inner.args;
        match (op, inner.op) {
            // x + (a - x) = a
            (Add, Sub) if b == x => rule!("add-back", a),
            // x + (0 - b) = x - b
            (Add, Sub) if self.f.constant(a) == Some(0) => rule!("add-negation", Inst::new(Sub, ty, [x, b])),
            // x ^ (x ^ b) = b
            (Xor, Xor) if x == a => rule!("xor-cancel", b),
            (Xor, Xor) if x == b => rule!("xor-cancel", a),
            // On booleans the outer `or` can stand for a select, which is true even where the inner one is poison.
            (Or, Or) if ty == Type::I1 && inner.has(Flags::DISJOINT) => None,
            // x & (x & b) = x & b
            (And, And) | (Or, Or) if x == a || x == b => rule!("repeated-operand", y),
            // x & (x | b) = x
            (And, Or) | (Or, And) if x == a || x == b => rule!("absorption", x),
            // zext(bits of low) | zext(bits of high) << 16 = bits of <low, high>, which one conversion makes
            (Or, Shl) if let Some(pair) = self.as_narrowed_pair(x, y) => {
                rule!("pair-through-integers", Inst::new(Op::Bitcast, ty, [pair]))
            }
            // (word & low) | (word & high) = word & (low | high)
            (Or, Shl | And) => {
                let first = self.as_field(x)?;
                let second = self.as_field(y).filter(|second| second.word == first.word)?;
                let word = self.resize(ZExt, first.word, ty);
                rule!("join-fields", self.inst_with(And, word, first.mask | second.mask))
            }
            _ => None,
        }
    }

    /// The pair of 16-bit floats whose bits `low | high` has, where both were just narrowed from `f32`.
    fn as_narrowed_pair(&mut self, low: Value, high: Value) -> Option<Value> {
        let narrowed = |word: Value| {
            let half = self.f.as_unary(self.f.as_unary(word, ZExt)?, Op::Bitcast)?;
            let source = self.f.as_unary(half, Op::FTrunc)?;
            (self.f.ty(word) == Type::I32 && self.f.ty(source) == Type::F32).then_some(half)
        };
        let low = narrowed(low)?;
        let (high, 16) = self.f.as_binary_with(high, Shl)? else { return None };
        let high = narrowed(high).filter(|&high| self.f.ty(high) == self.f.ty(low))?;
        let pair = self.f.list(Op::Build, self.f.ty(low).vector(2), &[low, high], &[]);
        Some(self.build(pair))
    }

    /// Recognises `word & mask` and `(word >> n & mask) << n`.
    fn as_field(&self, value: Value) -> Option<Field> {
        if let Some((word, mask)) = self.f.as_binary_with(value, And) {
            return Some(Field { word, mask });
        }
        let (lowered, up) = self.f.as_binary_with(value, Shl).unwrap_or((value, 0));
        let (shifted, mask) = self.f.as_binary_with(lowered, And).unwrap_or((lowered, u64::MAX));
        let (word, down) = self.f.as_binary_with(shifted, LShr).unwrap_or((shifted, 0));
        (up == down && up < 64).then(|| Field { word, mask: mask << up })
    }

    /// Cheaper operations that the operands' ranges allow.
    #[inline]
    fn by_ranges(&mut self, inst: &Inst) -> Option<Rewrite> {
        let Inst { op, ty, args: [x, y, _], .. } = *inst;
        if !matches!(op, SDiv | SRem | AShr | UDiv | URem | SMin | SMax | UMin | UMax) {
            return None;
        }
        let left = self.range(x);
        let right = self.range(y);
        let pick = |cond| rule!("min-or-max-known", if transfer::decide(cond, ty, left, right)? { x } else { y });
        match op {
            SMin => pick(Cond::Sle),
            SMax => pick(Cond::Sge),
            UMin => pick(Cond::Ule),
            UMax => pick(Cond::Uge),
            AShr if left.is_non_negative() => rule!("ashr-of-non-negative", Inst { op: LShr, ..*inst }),
            AShr => None,
            SDiv | SRem if right.is_non_negative() && (left.is_non_negative() || self.is_ordered_difference(x)) => {
                self.f.count("gvn.strength-reductions", 1);
                rule!("divide-unsigned", Inst { op: if op == SDiv { UDiv } else { URem }, ..*inst })
            }
            // x % y = x, where x < y
            URem if left.unsigned(ty).1 < right.unsigned(ty).0 => rule!("urem-of-smaller", x),
            _ if ty.bits() > 32 => self.narrow_division(inst, left.union(right)),
            _ => None,
        }
    }

    /// a + b = zext(trunc a + trunc b), where the result fits and both truncations fold. A product is left wide, since
    /// one instruction widens, multiplies and adds it to an address.
    #[inline]
    fn narrow_by_range(&mut self, inst: &Inst) -> Option<Rewrite> {
        let Inst { op, ty, args: [x, y, _], .. } = *inst;
        if ty != Type::I64 || !matches!(op, Add | Sub | And | Or | Xor | LShr) {
            return None;
        }
        let fits = |range: ValueRange| range.is_non_negative() && range.high <= i32::MAX.into();
        let is_short_shift = self.f.constant(y).is_some_and(|count| count < 32);
        if !fits(self.range(x)) || !fits(self.range(y)) || op == LShr && !is_short_shift {
            return None;
        }
        if !self.truncates_freely(x)
            || !self.truncates_freely(y)
            || !fits(self.ranges.of_result(&self.f, &mut { *inst }))
        {
            return None;
        }
        let x = self.resize(ZExt, x, Type::I32);
        let y = self.resize(ZExt, y, Type::I32);
        rule!("narrow-by-range", Inst::new(ZExt, ty, [self.binary(op, x, y)]))
    }

    /// Whether `value` is `a - b` without wrapping, under a condition that puts `b` below `a`.
    fn is_ordered_difference(&self, value: Value) -> bool {
        let difference = &self.f[value];
        let [a, b, _] = difference.args;
        let holds = |cond: Cond| {
            let test = if a < b { Inst::icmp(cond, a, b) } else { Inst::icmp(cond.swapped(), b, a) };
            let own = self.expressions.find(&self.f, &test).leader;
            self.ranges.fixed_value(own).is_some_and(|outcome| outcome != 0)
                || self.decide_by_opposite(&test) == Some(true)
        };
        difference.op == Sub && difference.has(Flags::NSW) && (holds(Cond::Sgt) || holds(Cond::Sge))
    }

    fn narrow_division(&mut self, inst: &Inst, operands: ValueRange) -> Option<Rewrite> {
        let is_signed = matches!(inst.op, SDiv | SRem);
        // The least 32-bit integer is left out, since its quotient by -1 does not fit.
        let fitting = if is_signed { -i64::from(i32::MAX)..=i32::MAX.into() } else { 0..=u32::MAX.into() };
        if !fitting.contains(&operands.low) || !fitting.contains(&operands.high) {
            return None;
        }
        self.f.count("gvn.strength-reductions", 1);
        let x = self.resize(ZExt, inst.args[0], Type::I32);
        let y = self.resize(ZExt, inst.args[1], Type::I32);
        let narrow = self.binary(inst.op, x, y);
        rule!("divide-in-32-bits", Inst::new(if is_signed { SExt } else { ZExt }, inst.ty, [narrow]))
    }

    /// `(a + c) op y` from an `a op y` that is there already, as in consecutive iterations. It would lose an
    /// operation's flags, so it takes only those that have none.
    #[inline]
    fn share_with_neighbour(&mut self, inst: &Inst) -> Option<Rewrite> {
        let Inst { op, ty, args: [x, y, _], .. } = *inst;
        if self.sharing == Sharing::Dominating || !inst.flags.is_empty() || !matches!(op, Add | Shl | Mul) {
            return None;
        }
        let ((a, c), y) = match self.f.as_binary_with(x, Add) {
            Some(sum) => (sum, y),
            None if op == Add => (self.f.as_binary_with(y, Add)?, x),
            None => return None,
        };
        let (neighbour, difference) = match self.f.constant(y) {
            Some(factor) => (Inst::new(op, ty, [a, y]), fold::integer(op, ty, [c, factor, 0])?),
            None if op == Add => (Inst::new(op, ty, [a.min(y), a.max(y)]), c),
            None => return None,
        };
        let leader = self.expressions.find(&self.f, &neighbour).leader;
        if leader.is_none() || !self.is_available(leader) {
            return None;
        }
        let shared = self.build(neighbour);
        rule!("share-with-neighbour", self.inst_with(Add, shared, difference))
    }
}
