//! Records that are kept to be interpreted on demand, and the encodings of their operands.

use heddle_components::prelude::*;

use super::stream::damaged;
use crate::model::attributes::alignment;

#[derive(Default)]
pub struct RecordList {
    heads: Vec<RecordHead>,
    operands: Vec<u64>,
}

struct RecordHead {
    code: u32,
    ty: u32,
    /// Where its operands end. They start where those of the record before it do.
    end: usize,
}

#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub code: u32,
    /// Of a constant, the number of its type.
    pub ty: u32,
    pub operands: &'a [u64],
}

impl Record<'_> {
    /// Older writers leave out the later operands, which are then 0.
    #[inline]
    pub fn field(&self, index: usize) -> u64 {
        self.operands.get(index).copied().unwrap_or(0)
    }
}

impl RecordList {
    pub fn clear(&mut self) {
        self.heads.clear();
        self.operands.clear();
    }

    #[inline]
    pub fn count(&self) -> u64 {
        self.heads.len() as u64
    }

    #[inline]
    pub fn push(&mut self, code: u32, ty: u32, operands: &[u64]) {
        self.operands.extend_from_slice(operands);
        self.heads.push(RecordHead { code, ty, end: self.operands.len() });
    }

    #[inline]
    pub fn get(&self, number: u64) -> Option<Record<'_>> {
        let number = usize::try_from(number).ok()?;
        let &RecordHead { code, ty, end } = self.heads.get(number)?;
        let start = number.checked_sub(1).map_or(0, |before| self.heads[before].end);
        Some(Record { code, ty, operands: &self.operands[start..end] })
    }

    pub fn iter(&self) -> impl Iterator<Item = Record<'_>> {
        (0..).map_while(|number| self.get(number))
    }
}

/// A number whose sign is in its lowest bit.
#[inline]
pub fn signed(operand: u64) -> i64 {
    match operand {
        1 => i64::MIN,
        _ if operand & 1 == 0 => (operand >> 1) as i64,
        _ => -((operand >> 1) as i64),
    }
}

pub fn bytes_of(operands: &[u64]) -> Vec<u8> {
    operands.iter().map(|&operand| operand as u8).collect()
}

pub fn string_of(operands: &[u64]) -> String {
    String::from_utf8(bytes_of(operands)).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}

/// An alignment as records hold it: one more than its log2, or 0 for none.
#[inline]
pub fn stored_alignment(stored: u64) -> Result<Option<u8>> {
    match stored {
        0 => Ok(None),
        1..=33 => alignment(1 << (stored - 1)).map(Some),
        _ => Err(damaged("an alignment is too large")),
    }
}

/// Takes a range of integers of this width from the front of `operands`. None where it is cut short; a range of more
/// than 64 bits is given as empty.
pub fn take_range(operands: &mut &[u64], bits: u64) -> Option<std::ops::Range<i64>> {
    let first = *operands.split_off_first()?;
    if bits <= 64 {
        return Some(signed(first)..signed(*operands.split_off_first()?));
    }
    // The halves of the first operand say how many words each end has.
    let words = (first & 0xffff_ffff) + (first >> 32);
    operands.split_off(..words as usize)?;
    Some(0..0)
}
