//! Objects in memory. Each has a wide range of addresses to itself, so a pointer that strays still tells its object.

use num_bigint::BigUint;
use num_traits::Zero;

use super::types::{Layout, Type};
use super::value::{Scalar, Value};

const RANGE_BITS: u32 = 48;

#[derive(Clone, Copy, Default)]
pub struct Byte {
    pub bits: u8,
    pub undefined: u8,
    /// The bits that belong to a poisoned scalar.
    pub poisoned: u8,
}

impl Byte {
    pub const UNDEF: Self = Self { bits: 0, undefined: 0xFF, poisoned: 0 };

    pub fn new(bits: u8) -> Self {
        Self { bits, ..Self::default() }
    }

    /// Whether a run may leave `found` here.
    pub fn allows(self, found: u8) -> bool {
        self.poisoned != 0 || (self.bits ^ found) & !self.undefined == 0
    }
}

/// A value as memory holds it. Padding is undefined.
pub fn to_bytes(layout: &Layout, ty: &Type, value: &[Scalar]) -> Vec<Byte> {
    let mut bytes = vec![Byte::UNDEF; layout.stored_bytes(ty) as usize];
    let mut scalars = value.iter();
    layout.for_each_scalar(ty, 0, &mut |start, width| {
        let scalar = scalars.next().unwrap();
        for_each_piece(start, width, |piece| {
            let byte = &mut bytes[piece.byte];
            let take = |bits: &BigUint| (word_at(bits, piece.bit) << piece.shift) as u8 & piece.mask;
            byte.bits |= take(&scalar.bits);
            byte.undefined = byte.undefined & !piece.mask | take(&scalar.undefined);
            byte.poisoned |= if scalar.is_poison { piece.mask } else { 0 };
        });
    });
    bytes
}

pub fn from_bytes(layout: &Layout, ty: &Type, bytes: &[Byte]) -> Value {
    let mut value = Vec::new();
    layout.for_each_scalar(ty, 0, &mut |start, width| {
        let pieces = &bytes[start as usize / 8..(start + width).div_ceil(8) as usize];
        let gather = |field: fn(&Byte) -> u8| {
            if pieces.iter().all(|byte| field(byte) == 0) {
                return BigUint::ZERO;
            }
            let whole = BigUint::from_bytes_le(&pieces.iter().map(field).collect::<Vec<_>>());
            if (start | width).is_multiple_of(8) { whole } else { whole >> (start % 8) & super::value::ones(width) }
        };
        value.push(if gather(|byte| byte.poisoned).is_zero() {
            Scalar { bits: gather(|byte| byte.bits), undefined: gather(|byte| byte.undefined), is_poison: false }
        } else {
            Scalar::poison()
        });
    });
    value
}

/// The part of a scalar that lies in one byte.
struct Piece {
    byte: usize,
    /// Where it starts in the scalar, and in the byte.
    bit: u64,
    shift: u64,
    /// Its bits in the byte.
    mask: u8,
}

fn for_each_piece(start: u64, width: u64, mut visit: impl FnMut(Piece)) {
    let mut bit = 0;
    while bit < width {
        let shift = (start + bit) % 8;
        let length = (8 - shift).min(width - bit);
        visit(Piece { byte: (start + bit) as usize / 8, bit, shift, mask: (((1u16 << length) - 1) << shift) as u8 });
        bit += length;
    }
}

/// At least eight of the bits from `first` on.
fn word_at(bits: &BigUint, first: u64) -> u64 {
    let mut digits = bits.iter_u32_digits().skip(first as usize / 32).map(u64::from);
    (digits.next().unwrap_or(0) | digits.next().unwrap_or(0) << 32) >> (first % 32)
}

struct Object {
    start: u64,
    bytes: Vec<Byte>,
    history: Vec<History>,
    is_alive: bool,
}

/// What has happened to a byte. One that is ever written is never invariant.
#[derive(Clone, Copy, PartialEq)]
enum History {
    Untouched,
    Written,
    Invariant,
}

/// An error is undefined behaviour.
#[derive(Default)]
pub struct Memory {
    objects: Vec<Object>,
}

impl Memory {
    /// Gives the address of a new object, which is aligned to `align` and no further.
    pub fn allocate(&mut self, bytes: Vec<Byte>, align: u64) -> u64 {
        let start = ((self.objects.len() as u64 + 1) << RANGE_BITS) + align;
        self.objects.push(Object { start, history: vec![History::Untouched; bytes.len()], bytes, is_alive: true });
        start
    }

    fn index_of(&self, address: u64) -> Option<usize> {
        let nearest = address.wrapping_add(1 << (RANGE_BITS - 1)) >> RANGE_BITS;
        (nearest as usize).checked_sub(1).filter(|&index| index < self.objects.len())
    }

    /// Whether both addresses lie in one object or at its end, as `inbounds` requires.
    pub fn are_in_bounds(&self, base: u64, moved: u64) -> bool {
        self.index_of(base).map(|index| &self.objects[index]).is_some_and(|object| {
            [base, moved].iter().all(|address| address.wrapping_sub(object.start) <= object.bytes.len() as u64)
        })
    }

    /// An object that comes to life is undefined.
    pub fn set_alive(&mut self, address: u64, is_alive: bool) {
        let index = self.index_of(address).unwrap();
        self.objects[index].is_alive = is_alive;
        self.objects[index].bytes.fill(Byte::UNDEF);
    }

    fn access(&mut self, address: u64, length: u64, align: u64) -> Result<(&mut [Byte], &mut [History]), String> {
        if !self.are_in_bounds(address, address.wrapping_add(length)) {
            return Err("the access is out of bounds".to_owned());
        }
        if !address.is_multiple_of(align) {
            return Err(format!("the address is not aligned to {align}"));
        }
        let index = self.index_of(address).unwrap();
        let object = &mut self.objects[index];
        if !object.is_alive {
            return Err("the object is not alive".to_owned());
        }
        let first = (address - object.start) as usize;
        let range = first..first + length as usize;
        Ok((&mut object.bytes[range.clone()], &mut object.history[range]))
    }

    pub fn read(&mut self, address: u64, length: u64, align: u64) -> Result<&[Byte], String> {
        Ok(self.access(address, length, align)?.0)
    }

    pub fn write(&mut self, address: u64, bytes: &[Byte], align: u64) -> Result<(), String> {
        let (place, history) = self.access(address, bytes.len() as u64, align)?;
        place.copy_from_slice(bytes);
        record(history, History::Written)
    }

    pub fn declare_invariant(&mut self, address: u64, length: u64) -> Result<(), String> {
        record(self.access(address, length, 1)?.1, History::Invariant)
    }
}

fn record(history: &mut [History], event: History) -> Result<(), String> {
    if history.iter().any(|&earlier| earlier != History::Untouched && earlier != event) {
        return Err("constant or invariant memory is written".to_owned());
    }
    history.fill(event);
    Ok(())
}
