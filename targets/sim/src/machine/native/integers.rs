//! The instructions on integers and predicates, for one lane.

use super::state::Warp;
use crate::cubin::instruction::*;

impl Comparison {
    /// `order` is `None` for operands that are unordered.
    pub fn holds(self, order: Option<std::cmp::Ordering>) -> bool {
        self.outcomes >> order.map_or(3, |order| order as i8 + 1) & 1 != 0
    }

    pub fn joined(self, results: [bool; 2], other: bool) -> [u128; 2] {
        results.map(|result| [result & other, result | other, result ^ other][usize::from(self.join)].into())
    }
}

fn look_up(table: u32, [a, b, c]: [u32; 3]) -> u32 {
    // Each operand picks between two halves of what is left of the table.
    let pick = |by: u32, set: u32, clear: u32| by & set | !by & clear;
    let entry = |row: u32| (table >> row & 1).wrapping_neg();
    let half = |rows: u32| pick(b, pick(c, entry(rows + 3), entry(rows + 2)), pick(c, entry(rows + 1), entry(rows)));
    pick(a, half(4), half(0))
}

fn permute(mode: u8, bytes: u64, selector: u32) -> u32 {
    let chosen = selector & 3;
    let byte = |index: u32| {
        let nibble = match mode {
            0 => selector >> (4 * index) & 15,
            1 => chosen + index,
            2 => chosen.wrapping_sub(index) & 7,
            3 => chosen,
            4 => chosen.max(index),
            5 => chosen.min(index),
            _ => chosen % 2 * 2 + index % 2,
        };
        let byte = (bytes >> (8 * (nibble & 7))) as u8;
        if nibble < 8 { byte } else { (byte as i8 >> 7) as u8 }
    };
    u32::from_le_bytes([0, 1, 2, 3].map(byte))
}

fn widen(word: u32, is_signed: bool) -> i64 {
    if is_signed { (word as i32).into() } else { word.into() }
}

fn low_bits(count: u32) -> u32 {
    1u32.checked_shl(count).unwrap_or(0).wrapping_sub(1)
}

impl Warp {
    /// An operand of so many bits as it goes into a sum. The negative of zero carries, as a subtraction needs.
    #[inline]
    fn addend(&self, operand: Option<&Operand>, lane: usize, bits: u32, has_carry: bool) -> u128 {
        let value = operand.map_or(0, |&operand| self.get(operand, lane));
        match operand {
            Some(Operand::Register(.., marks) | Operand::Uniform(.., marks)) if marks.is_negated => {
                (value ^ ((1 << bits) - 1)) + u128::from(!has_carry)
            }
            _ => value,
        }
    }

    #[inline]
    pub fn compute_integer(&mut self, instruction: &Instruction, op: Integer, lane: usize) {
        let sources = &instruction.sources;
        let word = |index: usize| sources.get(index).map_or(0, |&operand| self.get(operand, lane) as u32);
        let addend = |index: usize, bits, has_carry| self.addend(sources.get(index), lane, bits, has_carry);
        let (a, b, c) = (word(0), word(1), word(2));
        let results = match op {
            Integer::Add { has_carry } => {
                let sum = (0..4).map(|index| addend(index, 32, has_carry)).sum::<u128>();
                [sum, sum >> 32]
            }
            Integer::Multiply { is_signed, has_carry, part } => {
                let product = widen(a, is_signed).wrapping_mul(widen(b, is_signed)) as u64;
                let sum = u128::from(product)
                    + addend(2, if part == Product::Low { 32 } else { 64 }, has_carry)
                    + u128::from(word(3));
                [if part == Product::High { sum >> 32 } else { sum }, sum >> 64]
            }
            Integer::AddShifted { is_high, extends_sign } => {
                let whole = if extends_sign { widen(a, true) as u64 } else { u64::from(c) << 32 | u64::from(a) };
                let shifted = ((whole << word(4)) >> if is_high { 32 } else { 0 }) as u32;
                let sum = u128::from(shifted)
                    + addend(1, 32, sources[3] != Operand::Predicate(TRUE_PREDICATE, true))
                    + u128::from(word(3));
                [sum, sum >> 32]
            }
            Integer::Logic => {
                let result = look_up(word(3), [a, b, c]);
                [result.into(), (result | word(4) != 0).into()]
            }
            Integer::Compare { comparison, is_signed, is_upper } => {
                let holds = if is_upper && a == b {
                    word(3) != 0
                } else {
                    comparison.holds(Some(widen(a, is_signed).cmp(&widen(b, is_signed))))
                };
                comparison.joined([holds, !holds], c != 0)
            }
            Integer::Extreme { is_signed, adds } => {
                let (x, y, takes_least) =
                    if adds { (a.wrapping_add(addend(1, 32, false) as u32), c, word(3)) } else { (a, b, c) };
                [if (widen(x, is_signed) < widen(y, is_signed)) == (takes_least != 0) { x } else { y }.into(), 0]
            }
            _ => [on_words(op, [a, b, c], word(3)).into(), 0],
        };
        self.give(instruction, lane, results);
    }
}

#[inline]
fn on_words(op: Integer, [a, b, c]: [u32; 3], fourth: u32) -> u32 {
    let both = u64::from(c) << 32 | u64::from(a);
    let count = |word: u32, wraps: bool| if wraps { word % 32 } else { word };
    match op {
        Integer::Select => {
            if c != 0 {
                a
            } else {
                b
            }
        }
        Integer::PredicateLogic => look_up(fourth, [a, b, c]),
        Integer::Shift { is_right, is_high, wraps, ty } => {
            let by = if wraps { b % ty.width() } else { b.min(ty.width()) };
            let whole = if ty.is_signed() { i128::from(both as i64) } else { i128::from(both) };
            ((if is_right { whole >> by } else { whole << by }) >> if is_high { 32 } else { 0 }) as u32
        }
        Integer::Permute(mode) => permute(mode, both, b),
        Integer::Absolute => (a as i32).unsigned_abs(),
        Integer::Extend { is_signed, wraps } => {
            let kept = low_bits(count(b, wraps));
            if is_signed && a & (kept ^ kept >> 1) != 0 { a | !kept } else { a & kept }
        }
        Integer::Mask { wraps } => low_bits(count(b, wraps)).checked_shl(count(a, wraps)).unwrap_or(0),
        Integer::Dot(left, right, first) => (0..32 / left.bits).fold(c, |sum, index| {
            let product =
                left.packed_element(a.into(), 32 / left.bits, index) * right.packed_element(b.into(), 4, first + index);
            sum.wrapping_add(product as u32)
        }),
        Integer::HighestBit { is_signed, from_top } => {
            match (if is_signed && (a as i32) < 0 { !a } else { a }).checked_ilog2() {
                Some(bit) => {
                    if from_top {
                        31 - bit
                    } else {
                        bit
                    }
                }
                None => u32::MAX,
            }
        }
        Integer::CountBits => a.count_ones(),
        Integer::ReverseBits => a.reverse_bits(),
        Integer::FromPredicates => a & c | b & !c,
        Integer::ToPredicates => a & b | c & !b,
        _ => a,
    }
}
