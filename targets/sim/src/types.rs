//! The types that instructions name.
//!
//! Every register is held in 64 bits. What lies above the width of its value is arbitrary, so an instruction that cares
//! cuts or extends its operands as it reads them.

use crate::rounding::Format;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Bits,
    Unsigned,
    Signed,
    Predicate,
    Float(Format),
}

/// A scalar, or a pair packed into one register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub kind: Kind,
    /// Of one element.
    pub bits: u8,
    pub elements: u8,
}

impl Default for Type {
    fn default() -> Self {
        Self::B64
    }
}

impl Type {
    pub const B64: Self = Self::scalar(Kind::Bits, 64);
    pub const F32: Self = Self::scalar(Kind::Float(Format::F32), 32);
    pub const F64: Self = Self::scalar(Kind::Float(Format::F64), 64);

    pub const fn scalar(kind: Kind, bits: u8) -> Self {
        Self { kind, bits, elements: 1 }
    }

    pub fn named(name: &str) -> Option<Self> {
        let (element, elements) = name.strip_suffix("x2").map_or((name, 1), |element| (element, 2));
        let float = |format, bits| (Kind::Float(format), bits);
        let (kind, bits) = match element {
            "pred" => (Kind::Predicate, 1),
            "f16" => float(Format::F16, 16),
            "bf16" => float(Format::Bf16, 16),
            "tf32" => float(Format::Tf32, 32),
            "f32" => float(Format::F32, 32),
            "f64" => float(Format::F64, 64),
            "e4m3" => float(Format::E4m3, 8),
            "e5m2" => float(Format::E5m2, 8),
            "e2m3" => float(Format::E2m3, 8),
            "e3m2" => float(Format::E3m2, 8),
            "e2m1" => float(Format::E2m1, 4),
            "b1" => (Kind::Bits, 1),
            "b128" => (Kind::Bits, 128),
            _ => {
                let kind = match element.as_bytes().first()? {
                    b'b' => Kind::Bits,
                    b'u' => Kind::Unsigned,
                    b's' => Kind::Signed,
                    _ => return None,
                };
                (kind, element[1..].parse().ok().filter(|bits| matches!(bits, 2 | 4 | 8 | 16 | 32 | 64))?)
            }
        };
        (elements == 1 || bits <= 32).then_some(Self { kind, bits, elements })
    }

    pub fn width(self) -> u32 {
        u32::from(self.bits) * u32::from(self.elements)
    }

    pub fn bytes(self) -> usize {
        self.width().div_ceil(8) as usize
    }

    pub fn format(self) -> Option<Format> {
        match self.kind {
            Kind::Float(format) => Some(format),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn is_signed(self) -> bool {
        matches!(self.kind, Kind::Signed)
    }

    /// The bits of one element.
    #[inline(always)]
    pub fn mask(self) -> u64 {
        u64::MAX >> (64u32.wrapping_sub(self.bits.into()) & 63)
    }

    #[inline(always)]
    pub fn top_bit(self) -> u64 {
        self.mask() ^ (self.mask() >> 1)
    }

    /// A key whose unsigned order is the order of this integer type.
    #[inline(always)]
    pub fn rank(self, value: u64) -> u64 {
        let bias = if self.is_signed() { self.top_bit() } else { 0 };
        (value & self.mask()) ^ bias
    }

    /// The first element, extended to 64 bits with its sign if it has one.
    #[inline(always)]
    pub fn extend(self, value: u64) -> u64 {
        self.rank(value).wrapping_sub(self.rank(0))
    }

    /// The integer that the first element stands for.
    #[inline]
    pub fn integer(self, value: u64) -> i128 {
        i128::from(self.rank(value)) - i128::from(self.rank(0))
    }

    pub fn saturate(self, value: i128) -> u64 {
        let least = -i128::from(self.rank(0));
        value.clamp(least, least + i128::from(self.mask())) as u64
    }

    /// The element at `index`, where 32 bits hold `count` of them, signed as this type is.
    pub fn packed_element(self, value: u64, count: u8, index: u8) -> i64 {
        let bits = 32 / count;
        Self::scalar(self.kind, bits).extend(value >> (bits * index)) as i64
    }

    /// Applies `operation` to each element of the operands, and packs the results.
    #[inline]
    pub fn map<const N: usize>(self, operands: [u64; N], operation: impl Fn([u64; N]) -> u64) -> u64 {
        let mut packed = 0;
        for shift in (0..self.elements).map(|index| index * self.bits) {
            let mut elements = operands;
            for value in &mut elements {
                *value = (*value >> shift) & self.mask();
            }
            packed |= (operation(elements) & self.mask()) << shift;
        }
        packed
    }
}
