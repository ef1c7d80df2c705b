//! Typed buffers: reading, showing and comparing their elements.

use std::ops::Range;

use half::{bf16, f16};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ElementKind {
    Bool,
    Signed,
    Unsigned,
    Float,
    BFloat,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Element {
    pub kind: ElementKind,
    pub size: usize,
}

pub struct Array {
    pub element: Element,
    pub shape: Vec<usize>,
    pub bytes: Vec<u8>,
    /// The header of the `.npy` file that it came from, which may say more than the fields above.
    pub header: Option<Vec<u8>>,
}

impl Element {
    pub const BYTE: Self = Self { kind: ElementKind::Unsigned, size: 1 };

    pub fn named(name: &str) -> Option<Self> {
        let (kind, bits) = match name {
            "bool" => (ElementKind::Bool, "8"),
            "bf16" => (ElementKind::BFloat, "16"),
            "f16" | "f32" | "f64" => (ElementKind::Float, &name[1..]),
            _ if name.starts_with('i') => (ElementKind::Signed, &name[1..]),
            _ => (ElementKind::Unsigned, name.strip_prefix('u')?),
        };
        let size = match bits {
            "8" => 1,
            "16" => 2,
            "32" => 4,
            "64" => 8,
            _ => return None,
        };
        Some(Self { kind, size })
    }

    pub fn is_float(self) -> bool {
        matches!(self.kind, ElementKind::Float | ElementKind::BFloat)
    }

    /// The bits of a number. In hexadecimal it gives them itself.
    pub fn parse(self, text: &str) -> Option<u64> {
        let value_count = 1i128 << (8 * self.size);
        let within = |number: i128, range: Range<i128>| range.contains(&number).then_some(number as u64);
        if let Some(digits) = text.strip_prefix("0x") {
            return within(i128::from_str_radix(digits, 16).ok()?, 0..value_count);
        }
        match self.kind {
            // By way of an `f64`, it would be rounded twice.
            ElementKind::Float if self.size == 4 => Some(text.parse::<f32>().ok()?.to_bits().into()),
            ElementKind::Float | ElementKind::BFloat => Some(self.encode(text.parse().ok()?)),
            ElementKind::Bool => match text.parse::<bool>() {
                Ok(value) => Some(value.into()),
                Err(_) => within(text.parse().ok()?, 0..2),
            },
            ElementKind::Signed => within(text.parse().ok()?, -value_count / 2..value_count / 2),
            ElementKind::Unsigned => within(text.parse().ok()?, 0..value_count),
        }
    }

    pub fn encode(self, value: f64) -> u64 {
        match (self.kind, self.size) {
            (ElementKind::BFloat, _) => bf16::from_f64(value).to_bits().into(),
            (ElementKind::Float, 2) => f16::from_f64(value).to_bits().into(),
            (ElementKind::Float, 4) => (value as f32).to_bits().into(),
            (ElementKind::Float, _) => value.to_bits(),
            (ElementKind::Bool, _) => value as u64 & 1,
            _ => value as u64,
        }
    }

    fn float(self, bits: u64) -> Option<f64> {
        Some(match (self.kind, self.size) {
            (ElementKind::BFloat, _) => bf16::from_bits(bits as u16).to_f64(),
            (ElementKind::Float, 2) => f16::from_bits(bits as u16).to_f64(),
            (ElementKind::Float, 4) => f32::from_bits(bits as u32).into(),
            (ElementKind::Float, _) => f64::from_bits(bits),
            _ => return None,
        })
    }

    /// The shortest text that reads back as the same value.
    fn show(self, bits: u64) -> String {
        let unused = 64 - 8 * self.size;
        let text = match self.float(bits) {
            Some(value) if self.size == 8 => format!("{value:?}"),
            Some(value) => format!("{:?}", value as f32),
            None if self.kind == ElementKind::Signed => ((bits << unused) as i64 >> unused).to_string(),
            None => bits.to_string(),
        };
        text.trim_end_matches(".0").to_owned()
    }

    /// The bits of each element.
    fn read(self, bytes: &[u8]) -> impl Iterator<Item = u64> {
        bytes.chunks_exact(self.size).map(|element| {
            let mut widened = [0; 8];
            widened[..element.len()].copy_from_slice(element);
            u64::from_le_bytes(widened)
        })
    }
}

/// The first and the last of `count` items, with dots for those between if there are more than `most`.
fn abridged(count: usize, most: usize, item: impl Fn(usize) -> String) -> Vec<String> {
    const AT_EACH_END: usize = 4;
    if count <= most {
        return (0..count).map(item).collect();
    }
    let mut items: Vec<_> = (0..AT_EACH_END).map(&item).collect();
    items.push("...".to_owned());
    items.extend((count - AT_EACH_END..count).map(&item));
    items
}

impl Array {
    /// `bytes` as an array like this one: on the same line if it has one dimension, and otherwise a row to a line.
    pub fn show(&self, bytes: &[u8]) -> String {
        const MOST_COLUMNS: usize = 64;
        const MOST_ROWS: usize = 16;
        let element = self.element;
        let columns = self.shape.last().map_or(1, |&length| length.max(1));
        let rows = bytes.len() / element.size / columns;
        let show_cell = |index: usize| {
            let bits = element.read(&bytes[index * element.size..]).next().unwrap_or_default();
            element.show(bits)
        };
        let show_row =
            |row: usize| abridged(columns, MOST_COLUMNS, |column| show_cell(row * columns + column)).join(" ");
        let separator = if self.shape.len() > 1 { "\n  " } else { " " };
        separator.to_owned() + &abridged(rows, MOST_ROWS, show_row).join(separator)
    }

    /// Describes the first element that differs. Any NaN equals any other.
    pub fn difference(&self, expected: &[u8], found: &[u8], tolerance: f64) -> Option<String> {
        let element = self.element;
        let floats = element.read(expected).filter_map(|bits| element.float(bits));
        let largest = floats.filter(|value| value.is_finite()).map(f64::abs).fold(0.0, f64::max);
        let agree = |expected: u64, found: u64| {
            if expected == found {
                return true;
            }
            let (Some(expected), Some(found)) = (element.float(expected), element.float(found)) else { return false };
            let is_near = tolerance > 0.0 && (expected - found).abs() <= tolerance * largest;
            is_near || (expected.is_nan() && found.is_nan())
        };
        let pairs = element.read(expected).zip(element.read(found));
        let mut differences = pairs.enumerate().filter(|&(_, (expected, found))| !agree(expected, found));
        let (index, (expected, found)) = differences.next()?;
        let expected = element.show(expected);
        let found = element.show(found);
        let more = differences.count();
        Some(format!("element {index} is {expected} at -O0 and {found} when optimised, and {more} more differ"))
    }
}
