//! The value range and the known bits of an integer or a pointer.

use bevy_ecs::component::Component;

use crate::ir::Type;

/// A component of each value, from the analysis `ranges`. The value lies in `low..=high` as a signed number, and is 0 in
/// every bit of `zeros`.
#[derive(Component, Clone, Copy, Debug, PartialEq, Eq)]
pub struct ValueRange {
    pub low: i64,
    pub high: i64,
    pub zeros: u64,
}

impl Default for ValueRange {
    /// Stands for "not worked out", which readers take as `ValueRange::full`.
    fn default() -> Self {
        Self { low: i64::MIN, high: i64::MAX, zeros: 0 }
    }
}

impl ValueRange {
    /// The range of no value, from which a `union` can start.
    pub const EMPTY: Self = Self { low: i64::MAX, high: i64::MIN, zeros: u64::MAX };

    /// Any value of the type.
    #[inline]
    pub fn full(ty: Type) -> Self {
        let high = (ty.mask() >> 1) as i64;
        Self { low: !high, high, zeros: 0 }
    }

    #[inline]
    pub fn constant(ty: Type, bits: u64) -> Self {
        Self { low: ty.signed(bits), high: ty.signed(bits), zeros: !bits & ty.mask() }
    }

    /// Any value of `ty` where the bounds do not fit it, as arithmetic then wraps.
    #[inline]
    pub fn between(ty: Type, low: i128, high: i128) -> Self {
        let full = Self::full(ty);
        if full.contains(low, high) { Self { low: low as i64, high: high as i64, zeros: 0 } } else { full }
    }

    #[inline]
    pub fn between_unsigned(ty: Type, low: u64, high: u64) -> Self {
        let low = ty.signed(low);
        let high = ty.signed(high);
        if low <= high && (low < 0) == (high < 0) { Self { low, high, zeros: 0 } } else { Self::full(ty) }
    }

    #[inline]
    pub fn contains(self, low: i128, high: i128) -> bool {
        i128::from(self.low) <= low && high <= i128::from(self.high)
    }

    /// Adds known zeros, and lets the range and the zeros tighten each other.
    #[inline]
    pub fn with_zeros(mut self, ty: Type, zeros: u64) -> Self {
        let mask = ty.mask();
        self.zeros = (self.zeros | zeros) & mask;
        let sign_is_zero = self.zeros > mask >> 1;
        if sign_is_zero && self.high >= 0 {
            self.low = self.low.max(0);
        }
        if self.low >= 0 {
            self.high = self.high.min((!self.zeros & mask >> 1) as i64).max(self.low);
            let possible_bits = u64::MAX.checked_shr(self.high.leading_zeros()).unwrap_or(0);
            self.zeros |= !possible_bits & mask;
        }
        self
    }

    /// The least and the greatest value as an unsigned number.
    #[inline]
    pub fn unsigned(self, ty: Type) -> (u64, u64) {
        let mask = ty.mask();
        if self.low >= 0 || self.high < 0 {
            (self.low as u64 & mask, self.high as u64 & mask)
        } else {
            (0, !self.zeros & mask)
        }
    }

    /// The one value in the range, sign-extended, if it has no more.
    #[inline(always)]
    pub fn single(self) -> Option<i64> {
        (self.low == self.high).then_some(self.low)
    }

    /// The greatest distance from 0.
    #[inline]
    pub fn magnitude(self) -> u64 {
        self.low.unsigned_abs().max(self.high.unsigned_abs())
    }

    #[inline]
    pub fn is_non_negative(self) -> bool {
        self.low >= 0
    }

    #[inline]
    pub fn trailing_zeros(self) -> u32 {
        self.zeros.trailing_ones()
    }

    /// What holds of a value that is one or the other.
    #[inline]
    pub fn union(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high), zeros: self.zeros & other.zeros }
    }

    /// What holds of a value that is both, unless none is.
    #[inline]
    pub fn intersection(self, other: Self) -> Option<Self> {
        let low = self.low.max(other.low);
        let high = self.high.min(other.high);
        (low <= high).then_some(Self { low, high, zeros: self.zeros | other.zeros })
    }
}
