//! Selects.
//!
//! A select of booleans becomes `and` or `or`. Unlike LLVM's, those give `false & poison = false`: no rule draws on
//! one operand of a boolean `and` unless the other is known to be true.

use heddle_components::prelude::*;

use super::{Rewrite, Simplifier};
use crate::analysis::speculation::is_never_poison;

impl Simplifier<'_> {
    pub(super) fn rewrite_select(&mut self, inst: &Inst) -> Option<Rewrite> {
        let Inst { ty, args: [condition, x, y], .. } = *inst;
        let test = self.f[condition];
        let if_true = self.f[x];
        let if_false = self.f[y];
        let select = |condition, x, y| Inst { args: [condition, x, y], ..*inst };
        if matches!(test.op, Op::Const | Op::Undef) {
            return rule!("select-on-constant", if test.bits() != 0 { x } else { y });
        }
        if x == y {
            return rule!("select-same", x);
        }
        // c ? x : undef = x
        for (arm, other) in [(x, if_false), (y, if_true)] {
            if other.op == Op::Undef && self.may_replace_undef(arm, &test) {
                return rule!("select-undef", arm);
            }
        }
        // !c ? x : y = c ? y : x
        if let Some((plain, _)) = self.f.as_binary_with(condition, Op::Xor) {
            return rule!("select-on-not", select(plain, y, x));
        }
        // c ? (c ? a : b) : y = c ? a : y
        if let Some(arm) = self.arm_under(&if_true, condition, true) {
            return rule!("select-in-true-arm", select(condition, arm, y));
        }
        // c ? x : (c ? a : b) = c ? x : b
        if let Some(arm) = self.arm_under(&if_false, condition, false) {
            return rule!("select-in-false-arm", select(condition, x, arm));
        }
        if !ty.is_int() {
            return None;
        }
        // c ? zext a : zext b = zext(c ? a : b)
        if self.is_widened_boolean(x) && self.is_widened_boolean(y) {
            let narrow = self.build(Inst::new(Op::Select, Type::I1, [condition, if_true.args[0], if_false.args[0]]));
            return rule!("select-of-booleans", Inst::new(Op::ZExt, ty, [narrow]));
        }
        if let rewrite @ Some(_) = self.select_with_constant(inst) {
            return rewrite;
        }
        if test.op == Op::ICmp { self.select_on_comparison(&test, x, y) } else { None }
    }

    /// Whether a select on `test` may give `arm` where it gave `undef`. Poison is worse than `undef`, so the arm must be
    /// poison only where the test, and with it the whole select, is.
    fn may_replace_undef(&self, arm: Value, test: &Inst) -> bool {
        let is_tested = test.op == Op::ICmp && test.args[..2].contains(&arm);
        is_tested || self.f[arm].op == Op::Undef || is_never_poison(&self.f, arm)
    }

    /// What `inner` gives where `condition` is `holds`, if it is a select on that or on its opposite.
    fn arm_under(&self, inner: &Inst, condition: Value, holds: bool) -> Option<Value> {
        let Inst { op: Op::Select, args: [own_condition, if_true, if_false], .. } = *inner else { return None };
        let own = &self.f[own_condition];
        let test = &self.f[condition];
        let is_opposite =
            own.op == Op::ICmp && test.op == Op::ICmp && own.args == test.args && own.cond() == test.cond().inverse();
        if own_condition == condition {
            Some(if holds { if_true } else { if_false })
        } else if is_opposite {
            Some(if holds { if_false } else { if_true })
        } else {
            None
        }
    }

    fn select_with_constant(&mut self, inst: &Inst) -> Option<Rewrite> {
        let Inst { ty, args: [condition, x, y], .. } = *inst;
        let is_boolean = ty == Type::I1;
        match (self.f.constant(x), self.f.constant(y)) {
            // c ? true : y = c | y
            (Some(1), _) if is_boolean => rule!("select-is-or", Inst::new(Op::Or, ty, [condition, y])),
            // c ? x : false = c & x
            (_, Some(0)) if is_boolean => rule!("select-is-and", Inst::new(Op::And, ty, [condition, x])),
            // c ? false : y = !c & y
            (Some(_), _) if is_boolean => {
                rule!("select-is-and-not", Inst::new(Op::And, ty, [self.binary_with(Op::Xor, condition, 1), y]))
            }
            // c ? x : true = !c | x
            (_, Some(_)) if is_boolean => {
                rule!("select-is-or-not", Inst::new(Op::Or, ty, [self.binary_with(Op::Xor, condition, 1), x]))
            }
            // c ? 1 : 0 = zext c
            (Some(1), Some(0)) => rule!("select-is-zext", Inst::new(Op::ZExt, ty, [condition])),
            _ => None,
        }
    }

    fn select_on_comparison(&mut self, test: &Inst, x: Value, y: Value) -> Option<Rewrite> {
        let ty = self.f.ty(x);

        // a != b ? a < b : rest = a < b | a == b & rest, the first step of a lexicographic order
        let (if_different, if_equal) = if test.cond() == Cond::Ne { (x, y) } else { (y, x) };
        let order = self.f[if_different];
        if test.cond().is_equality() && order.op == Op::ICmp && order.args == test.args && order.cond().is_strict() {
            let is_equal = self.build(test.with_aux(Cond::Eq as u8));
            let tie_break = self.binary(Op::And, is_equal, if_equal);
            return rule!("lexicographic-step", Inst::new(Op::Or, ty, [if_different, tie_break]));
        }

        // The rest are of the form `tested cond limit ? tested : other`.
        let [tested, limit, _] = test.args;
        let (cond, other) = if tested == x {
            (test.cond(), y)
        } else if tested == y {
            (test.cond().inverse(), x)
        } else {
            return None;
        };
        if limit == other || self.is_same_threshold(cond, limit, other) {
            let op = match cond {
                Cond::Eq | Cond::Ne => return rule!("select-of-equals", if cond == Cond::Eq { other } else { tested }),
                Cond::Slt | Cond::Sle => Op::SMin,
                Cond::Sgt | Cond::Sge => Op::SMax,
                Cond::Ult | Cond::Ule => Op::UMin,
                Cond::Ugt | Cond::Uge => Op::UMax,
            };
            return rule!("select-is-min-or-max", Inst::new(op, ty, [tested, other]));
        }

        // tested >= 0 ? tested : -tested = abs tested
        let Inst { op: Op::Sub, args: [minuend, subtrahend, _], .. } = self.f[other] else { return None };
        let is_negation = subtrahend == tested && self.f.constant(minuend) == Some(0);
        let tests_sign =
            matches!((cond, self.f.signed_constant(limit)), (Cond::Sgt, Some(0 | -1)) | (Cond::Sge, Some(0 | 1)));
        if is_negation && tests_sign { rule!("select-is-abs", Inst::new(Op::Abs, ty, [tested])) } else { None }
    }

    /// Whether `x cond limit` is `x cond other` with the other strictness, as `x < 8` is `x <= 7`.
    fn is_same_threshold(&self, cond: Cond, limit: Value, other: Value) -> bool {
        let Some(bits) = self.f.constant(limit) else { return false };
        let neighbour = match cond.unsigned() {
            Cond::Ult | Cond::Uge => bits.wrapping_sub(1),
            Cond::Ule | Cond::Ugt => bits.wrapping_add(1),
            _ => return false,
        };
        self.f.constant(other) == Some(neighbour & self.f.ty(other).mask())
    }
}
