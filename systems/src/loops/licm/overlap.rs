//! Run-time checks of whether a fixed address overlaps all that a pointer sweeps over a loop, whatever the sign of its
//! stride.

use heddle_components::prelude::*;

use crate::loops::affine::{Affine, Recurrence};

/// How far from its pointer a span may reach. With the margins in `may_wrap`, no sum wraps even in 32 bits.
const MOST_REACH: i64 = 1 << 28;

/// The bytes from `low` to `high` past a pointer, which is `offset` past `base`.
#[derive(Clone, Copy)]
pub struct Span {
    pub pointer: Value,
    pub base: Value,
    pub offset: i64,
    pub low: i64,
    pub high: i64,
    /// Whether some iterations may skip the access. Its address need not be valid in those, so its sweep may wrap.
    pub is_guarded: bool,
}

/// Two spans that must not overlap.
#[derive(Clone, Copy)]
pub struct Check {
    pub fixed: Span,
    pub swept: Span,
}

impl Span {
    /// Widens it to hold another of the same base.
    fn include(&mut self, other: &Self) {
        let shift = other.offset.wrapping_sub(self.offset);
        self.low = self.low.min(shift.saturating_add(other.low));
        self.high = self.high.max(shift.saturating_add(other.high));
        self.is_guarded |= other.is_guarded;
    }
}

impl Check {
    pub fn has_same_bases(&self, other: &Self) -> bool {
        self.fixed.base == other.fixed.base && self.swept.base == other.swept.base
    }

    /// Makes it cover another check of the same bases.
    pub fn include(&mut self, other: &Self) {
        self.fixed.include(&other.fixed);
        self.swept.include(&other.swept);
    }

    pub fn reaches_too_far(&self) -> bool {
        [self.fixed, self.swept].iter().any(|span| span.low < -MOST_REACH || span.high > MOST_REACH)
    }
}

/// Computes whether any of the checks fails, for a loop that goes round `backedges` times.
pub fn may_overlap(b: &mut Builder, affine: Affine, checks: &[Check], backedges: Value) -> Value {
    let mut overlaps = b.constant(Type::I1, 0);
    for check in checks {
        let fixed = Extent::of(b, affine, &check.fixed, backedges);
        let swept = Extent::of(b, affine, &check.swept, backedges);
        let starts_before = b.icmp(Cond::Slt, fixed.low, swept.high);
        let ends_after = b.icmp(Cond::Slt, swept.low, fixed.high);
        let both = b.binary(Op::And, starts_before, ends_after);
        overlaps = b.binary(Op::Or, overlaps, both);
        if let Some(wraps) = swept.wraps {
            overlaps = b.binary(Op::Or, overlaps, wraps);
        }
    }
    overlaps
}

/// The bytes that a span touches in all iterations. The addresses are signed integers, since the sweep of a guarded
/// access may start below address 0 of shared or local memory.
struct Extent {
    low: Value,
    /// One past the last byte.
    high: Value,
    /// True at run time where the other two cannot be trusted.
    wraps: Option<Value>,
}

impl Extent {
    fn of(b: &mut Builder, affine: Affine, span: &Span, backedges: Value) -> Self {
        let Recurrence { start, stride } = affine.recurrence(b, span.pointer);
        let first = b.bits_of(start);
        let mut extent = Self { low: first, high: first, wraps: None };
        if stride.is_some() {
            let steps = b.resize(Op::ZExt, backedges, b.f.ty(stride));
            let distance = b.binary(Op::Mul, steps, stride);
            let last = b.binary(Op::Add, first, distance);
            extent.low = b.binary(Op::SMin, first, last);
            extent.high = b.binary(Op::SMax, first, last);
            extent.wraps = span.is_guarded.then(|| may_wrap(b, first, stride, backedges));
        }
        extent.low = b.binary_with(Op::Add, extent.low, span.low as u64);
        extent.high = b.binary_with(Op::Add, extent.high, span.high as u64);
        extent
    }
}

/// Whether `first`, or `steps` times `stride`, is further from 0 than an eighth of the address space.
fn may_wrap(b: &mut Builder, first: Value, stride: Value, steps: Value) -> Value {
    let margin = 1 << (b.f.ty(first).bits() - 3);
    let start = b.unary(Op::Abs, first);
    let starts_far = b.icmp_with(Cond::Ugt, start, margin);

    let step = b.unary(Op::Abs, stride);
    let step = b.resize(Op::ZExt, step, Type::I64);
    let steps = b.resize(Op::ZExt, steps, Type::I64);
    let low_word = b.binary(Op::Mul, step, steps);
    let high_word = b.binary(Op::MulHiU, step, steps);
    let is_long = b.icmp_with(Cond::Ugt, low_word, margin);
    let overflows = b.icmp_with(Cond::Ne, high_word, 0);

    let goes_far = b.binary(Op::Or, is_long, overflows);
    b.binary(Op::Or, starts_far, goes_far)
}
