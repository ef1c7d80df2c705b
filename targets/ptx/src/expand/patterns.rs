//! Instantiates the rows of the pattern table. `crate::patterns` describes the placeholders.

use heddle_components::machine::*;
use heddle_components::prelude::*;

use super::Expander;
use crate::kind::Kind;
use crate::patterns::{KEEPS_SUBNORMALS, PATTERNS, Pattern, operand_kind};
use crate::template::{OperandSlot, Outline, Template, Traits};
use crate::text::put;

/// `$k` is the input after the leaves.
const NUMBER_INPUT: usize = 3;

/// All that a row's placeholders depend on, but for the operands.
#[derive(Clone, Copy, PartialEq, Eq)]
struct PatternVariant {
    result: Kind,
    operand: Kind,
    flushes: bool,
    may_contract: bool,
    /// `Inst::aux`: a comparison, a rounding or a special register.
    aux: u8,
}

/// By row: the variants that have been used.
#[derive(Default)]
pub struct PatternTemplates(Vec<Vec<(PatternVariant, Template)>>);

impl Expander<'_> {
    #[inline(always)]
    pub(super) fn pattern(&mut self, value: Value, row: u16) {
        let f = self.f;
        let inst = &f[value];
        let row = usize::from(row);
        let choice = &self.selection.choices[value];
        self.emitted.version = self.emitted.version.max(PATTERNS[row].needs.ptx);

        let mut inputs = [Operand::Integer(0); NUMBER_INPUT + 1];
        for (input, &leaf) in inputs.iter_mut().zip(choice.leaves()) {
            *input = if inst.op.is_cast() { self.register(leaf).read() } else { self.source(leaf) };
        }
        inputs[NUMBER_INPUT] = self.machine.state.integer(choice.number);
        let result = self.define(value);

        let variant = PatternVariant::of(f, inst);
        let variants = self.scratch.cache.patterns.0.get(row).map_or(&[][..], Vec::as_slice);
        let index = match variants.iter().position(|(known, _)| *known == variant) {
            Some(index) => index,
            None => self.add_pattern_template(row, variant, inst),
        };
        self.scratch.cache.patterns.0[row][index].1.instantiate(&mut self.machine, &inputs, &[result]);
    }

    /// Returns its index among the row's.
    #[cold]
    fn add_pattern_template(&mut self, row: usize, variant: PatternVariant, inst: &Inst) -> usize {
        let template = parse_row(&PATTERNS[row], variant, inst, &mut self.scratch.outline, self.machine.state);
        let rows = &mut self.scratch.cache.patterns.0;
        rows.resize_with(PATTERNS.len(), Vec::new);
        rows[row].push((variant, template));
        rows[row].len() - 1
    }
}

impl PatternVariant {
    #[inline(always)]
    fn of(f: &Func, inst: &Inst) -> Self {
        let result = Kind::of(inst.ty);
        let operand = operand_kind(f, inst);
        let has_f32 = result == Kind::F32 || operand == Kind::F32;
        Self {
            result,
            operand,
            flushes: has_f32 && f.flushes_subnormals() && inst.imm != KEEPS_SUBNORMALS,
            may_contract: inst.op.is_float_arithmetic() && f.may_contract(inst),
            aux: inst.aux,
        }
    }
}

/// `inst` is any instruction of this variant.
fn parse_row(
    row: &Pattern,
    variant: PatternVariant,
    inst: &Inst,
    outline: &mut Outline,
    state: &mut MachineState,
) -> Template {
    outline.clear();
    let mut rest = row.template.as_bytes();
    loop {
        rest = match rest {
            [] => break,
            [b'$', letter, rest @ ..] => {
                match operand_slot(*letter, variant, inst) {
                    Some(slot) => outline.push_hole(slot),
                    None => put_placeholder(&mut outline.text, *letter, variant, inst),
                }
                rest
            }
            [b';', b' ', rest @ ..] => {
                outline.end_statement();
                rest
            }
            [byte, rest @ ..] => {
                outline.text.push(*byte);
                rest
            }
        };
    }
    if !row.template.starts_with('{') {
        outline.text.push(b';');
    }
    let effects = row.op.effects().difference(Effects::COMMUTES);
    outline.to_pattern(state, Traits { properties: Properties::empty(), effects, needs: row.needs })
}

/// None for a placeholder that is no operand.
fn operand_slot(letter: u8, variant: PatternVariant, inst: &Inst) -> Option<OperandSlot> {
    let temporary = |index, class| OperandSlot::Temporary(Role::Use, class, index);
    Some(match letter {
        b'd' => OperandSlot::Result(Role::Def, 0),
        b'0'..=b'2' => OperandSlot::Input((letter - b'0').into()),
        b'k' => OperandSlot::Input(NUMBER_INPUT as u32),
        b't'..=b'w' => temporary(letter - b't', variant.result.class()),
        b'p' => temporary(4, Class::Pred),
        b'h' => temporary(5, Class::B16),
        b'r' => temporary(6, Class::B32),
        b'q' => temporary(7, Class::B32),
        b'l' => temporary(8, Class::B64),
        b'X' => OperandSlot::Fixed(Operand::Sreg(inst.sreg())),
        _ => return None,
    })
}

/// Writes a placeholder that is part of a mnemonic.
fn put_placeholder(out: &mut Vec<u8>, letter: u8, variant: PatternVariant, inst: &Inst) {
    let PatternVariant { result, operand, .. } = variant;
    let ftz = if variant.flushes { ".ftz" } else { "" };
    match letter {
        b'B' => put!(out, result.class().bits()),
        b'T' => put!(out, result.arithmetic_type().word()),
        b'M' => put!(out, result.storage_type().word()),
        b'b' => put!(out, operand.class().bits()),
        b'S' => put!(out, operand.arithmetic_type().word()),
        b'F' => put!(out, ftz),
        b'N' => put!(out, if variant.may_contract { "" } else { ".rn" }),
        b'C' if inst.op == Op::ICmp => put!(out, integer_test(inst.cond()), operand.class().bits()),
        b'C' => put!(out, float_test(inst.float_cond()).word(), ftz, ".", operand.arithmetic_type().word()),
        b'R' => put!(out, integral_rounding(inst.rounding()).word()),
        other => out.push(other),
    }
}

/// The comparison, and the letter of its type.
fn integer_test(cond: Cond) -> &'static str {
    match cond {
        Cond::Eq => "eq.s",
        Cond::Ne => "ne.s",
        Cond::Ugt => "gt.u",
        Cond::Uge => "ge.u",
        Cond::Ult => "lt.u",
        Cond::Ule => "le.u",
        Cond::Sgt => "gt.s",
        Cond::Sge => "ge.s",
        Cond::Slt => "lt.s",
        Cond::Sle => "le.s",
    }
}

fn float_test(cond: FloatCond) -> Mode {
    match cond {
        FloatCond::Oeq => Mode::Eq,
        FloatCond::Ogt => Mode::Gt,
        FloatCond::Oge => Mode::Ge,
        FloatCond::Olt => Mode::Lt,
        FloatCond::Ole => Mode::Le,
        FloatCond::One => Mode::Ne,
        FloatCond::Ord => Mode::Num,
        FloatCond::Uno => Mode::Nan,
        FloatCond::Ueq => Mode::Equ,
        FloatCond::Ugt => Mode::Gtu,
        FloatCond::Uge => Mode::Geu,
        FloatCond::Ult => Mode::Ltu,
        FloatCond::Ule => Mode::Leu,
        FloatCond::Une => Mode::Neu,
        FloatCond::False | FloatCond::True => unreachable!("`legalize` folds a constant comparison"),
    }
}

fn integral_rounding(rounding: Rounding) -> RoundingMode {
    match rounding {
        Rounding::Floor => RoundingMode::DownInteger,
        Rounding::Ceil => RoundingMode::UpInteger,
        Rounding::Trunc => RoundingMode::ZeroInteger,
        Rounding::NearestEven => RoundingMode::NearestInteger,
        Rounding::NearestAway => unreachable!("`legalize` rewrites rounding away from zero"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_without_a_scope_becomes_separate_instructions() {
        for row in PATTERNS.iter().filter(|row| !row.template.starts_with('{')) {
            let variant =
                PatternVariant { result: Kind::F32, operand: Kind::F32, flushes: true, may_contract: false, aux: 1 };
            let inst = Inst::new(row.op, Type::F32, []).with_aux(variant.aux);
            let mut state = MachineState::default();
            parse_row(row, variant, &inst, &mut Outline::default(), &mut state);
            for Descriptor { opcode, .. } in &state.descriptors.0 {
                assert_ne!(opcode.operation, Operation::Bundle, "{}", row.template);
            }
        }
    }
}
