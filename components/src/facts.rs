//! What is known of the bits of an integer or a pointer.

use bevy_ecs::component::Component;

use crate::ir::Type;

/// A component of each value, which `gvn` fills. The value lies in `low..=high` as a signed number, and is 0 in
/// every bit of `zeros`.
#[derive(Component, Clone, Copy, Debug, PartialEq, Eq)]
pub struct Facts {
    pub low: i64,
    pub high: i64,
    pub zeros: u64,
}

impl Default for Facts {
    /// Stands for "not worked out", which readers take as `Facts::any`.
    fn default() -> Self {
        Self { low: i64::MIN, high: i64::MAX, zeros: 0 }
    }
}

impl Facts {
    #[inline]
    pub fn any(ty: Type) -> Self {
        let high = (ty.mask() >> 1) as i64;
        Self { low: !high, high, zeros: 0 }
    }

    #[inline]
    pub fn exactly(ty: Type, bits: u64) -> Self {
        Self { low: ty.signed(bits), high: ty.signed(bits), zeros: !bits & ty.mask() }
    }

    /// Any value of `ty` where the bounds do not fit it, as arithmetic then wraps.
    #[inline]
    pub fn between(ty: Type, low: i128, high: i128) -> Self {
        let any = Self::any(ty);
        if any.contains(low, high) { Self { low: low as i64, high: high as i64, zeros: 0 } } else { any }
    }

    #[inline]
    pub fn between_unsigned(ty: Type, low: u64, high: u64) -> Self {
        let (low, high) = (ty.signed(low), ty.signed(high));
        if low <= high && (low < 0) == (high < 0) { Self { low, high, zeros: 0 } } else { Self::any(ty) }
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
        if self.zeros > mask >> 1 && self.high >= 0 {
            self.low = self.low.max(0);
        }
        if self.low >= 0 {
            self.high = self.high.min((!self.zeros & mask >> 1) as i64).max(self.low);
            self.zeros |= !(u64::MAX >> 1 >> (self.high.leading_zeros() - 1)) & mask;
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
    pub fn either(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high), zeros: self.zeros & other.zeros }
    }

    /// What holds of a value that is both, unless none is.
    #[inline]
    pub fn both(self, other: Self) -> Option<Self> {
        let (low, high) = (self.low.max(other.low), self.high.min(other.high));
        (low <= high).then_some(Self { low, high, zeros: self.zeros | other.zeros })
    }
}
