//! The rewrite rules, by topic.
//!
//! A rule is an arm of a `match`, with its identity in a comment and a name that `--stats` counts. It may give a value
//! that is there, or an instruction, which is simplified in turn; anything more it makes with `Simplifier::build`.
//!
//! A rule must never make code worse, and its result may be poison only where the original was. So a new instruction
//! has no flags but those that the rule proves. `tests/files/rules/` has a case for each name.

/// A rule's answer where it applies.
macro_rules! rule {
    ($name:literal, $replacement:expr) => {
        Some($crate::simplify::rules::Rewrite { rule: concat!("rule.", $name), replacement: $replacement.into() })
    };
}

mod casts;
mod comparisons;
mod constant_operand;
mod floats;
mod integers;
mod others;
mod selects;

use heddle_components::prelude::*;

use super::{MOST_DEPTH, Simplifier, fold};
pub use comparisons::BOUNDS_CHECKS;

pub struct Rewrite {
    /// As `--stats` shows it.
    pub rule: &'static str,
    pub replacement: Replacement,
}

pub enum Replacement {
    Value(Value),
    Inst(Inst),
}

impl From<Value> for Replacement {
    fn from(value: Value) -> Self {
        Self::Value(value)
    }
}

impl From<Inst> for Replacement {
    fn from(inst: Inst) -> Self {
        Self::Inst(inst)
    }
}

impl Simplifier<'_> {
    /// The first rule that applies. Either way, the operands of a commutative operation are left in order: a constant
    /// on the right, and otherwise the older value on the left.
    #[inline(always)]
    pub(super) fn rewrite(&mut self, inst: &mut Inst) -> Option<Rewrite> {
        if inst.is_list() {
            return self.rewrite_list(inst);
        }
        let count = inst.op.operand_count();
        let [first, second, third] = inst.args;
        let commutes = inst.op.effects().contains(Effects::COMMUTES);
        if count > 0 && self.is_literal(first) {
            let are_all_literal = (count < 2 || self.is_literal(second)) && (count < 3 || self.is_literal(third));
            if are_all_literal && inst.op != Op::Select {
                if let folded @ Some(_) = self.fold_literals(inst) {
                    return folded;
                }
            } else if commutes && !self.is_literal(second) {
                inst.args.swap(0, 1);
            }
        } else if commutes && first > second && !self.is_literal(second) {
            inst.args.swap(0, 1);
        }
        if self.depth >= MOST_DEPTH {
            return None;
        }
        match inst.op {
            op if op.is_int_arithmetic() => self.rewrite_integer(inst),
            op if op.is_cast() => self.rewrite_cast(inst),
            Op::ICmp => self.rewrite_comparison(inst),
            Op::Select => self.rewrite_select(inst),
            op if op.is_float_arithmetic() || op == Op::FCmp => self.rewrite_float(inst),
            _ => self.rewrite_other(inst),
        }
    }

    #[inline(always)]
    fn is_literal(&self, value: Value) -> bool {
        matches!(self.f[value].op, Op::Const | Op::Undef)
    }

    fn fold_literals(&mut self, inst: &Inst) -> Option<Rewrite> {
        let operand = self.f[inst.args[0]];
        let only_moves_bits = matches!(inst.op, Op::Trunc | Op::Bitcast | Op::IntToPtr | Op::ExtractLane | Op::Part);
        if operand.op == Op::Undef && only_moves_bits {
            return rule!("fold-undef", self.floating(Inst::undef(inst.ty)));
        }
        // Elsewhere an undefined operand counts as 0.
        let bits = inst.args.map(|value| self.f.constant(value).unwrap_or(0));
        let result = fold::instruction(inst, operand.ty, bits, self.f.flushes_subnormals())?;
        rule!("fold-constants", self.constant(inst.ty, result))
    }

    /// Whether an integer is a boolean, zero-extended.
    fn is_widened_boolean(&self, value: Value) -> bool {
        self.f.as_unary(value, Op::ZExt).is_some_and(|source| self.f.ty(source) == Type::I1)
    }
}
