//! Values, with their undefined bits and their poison.

use num_bigint::{BigInt, BigUint};
use num_traits::{One, ToPrimitive, Zero};

/// The scalars of a value of any type, in order.
pub type Value = Vec<Scalar>;

/// An integer, a pointer, or the bits of a float.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scalar {
    /// Zero where they are undefined.
    pub bits: BigUint,
    /// The bits that may have either value. Marking too many is safe: they are then left unchecked.
    pub undefined: BigUint,
    pub is_poison: bool,
}

pub fn ones(width: u64) -> BigUint {
    (BigUint::one() << width) - 1u8
}

impl Scalar {
    pub fn new(bits: impl Into<BigUint>) -> Self {
        Self { bits: bits.into(), ..Self::default() }
    }

    /// The low bits of an exact number, in two's complement.
    pub fn wrapped(number: BigInt, width: u64) -> Self {
        let low = if fits_unsigned(&number, width) { number } else { number & BigInt::from(ones(width)) };
        Self::new(low.into_parts().1)
    }

    pub fn undef(width: u64) -> Self {
        Self { undefined: ones(width), ..Self::default() }
    }

    pub fn poison() -> Self {
        Self { is_poison: true, ..Self::default() }
    }

    pub fn is_defined(&self) -> bool {
        !self.is_poison && self.undefined.is_zero()
    }

    pub fn unsigned(&self) -> BigInt {
        self.bits.clone().into()
    }

    pub fn signed(&self, width: u64) -> BigInt {
        if self.bits.bit(width - 1) { self.unsigned() - (BigInt::one() << width) } else { self.unsigned() }
    }

    /// For a use at which anything but one defined value is undefined behaviour.
    pub fn defined(&self, what: &str) -> Result<u64, String> {
        let number = self.bits.to_u64().filter(|_| self.is_defined());
        number.ok_or_else(|| format!("{what} is {}", if self.is_poison { "poison" } else { "undef" }))
    }

    /// Moves bits, defined or not, as a shift or a truncation does.
    pub fn map_bits(&self, change: impl Fn(&BigUint) -> BigUint) -> Self {
        let undefined = if self.undefined.is_zero() { BigUint::ZERO } else { change(&self.undefined) };
        Self { bits: change(&self.bits), undefined, is_poison: self.is_poison }
    }
}

pub fn fits_unsigned(number: &BigInt, width: u64) -> bool {
    *number >= BigInt::ZERO && number.bits() <= width
}

pub fn fits_signed(number: &BigInt, width: u64) -> bool {
    if *number < BigInt::ZERO { (!number).bits() < width } else { number.bits() < width }
}
