//! Typed buffers: reading, showing and comparing their elements.

use half::{bf16, f16};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Bool,
    Signed,
    Unsigned,
    Float,
    BFloat,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Element {
    pub kind: Kind,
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
    pub const BYTE: Self = Self { kind: Kind::Unsigned, size: 1 };

    pub fn named(name: &str) -> Option<Self> {
        let (kind, bits) = match name.split_at_checked(1)? {
            _ if name == "bool" => (Kind::Bool, "8"),
            _ if name == "bf16" => (Kind::BFloat, "16"),
            ("i", bits) => (Kind::Signed, bits),
            ("u", bits) => (Kind::Unsigned, bits),
            ("f", bits) if bits != "8" => (Kind::Float, bits),
            _ => return None,
        };
        Some(Self { kind, size: 1 << ["8", "16", "32", "64"].iter().position(|known| *known == bits)? })
    }

    pub fn is_float(self) -> bool {
        matches!(self.kind, Kind::Float | Kind::BFloat)
    }

    /// The bits of a number. In hexadecimal it gives them itself.
    pub fn parse(self, text: &str) -> Option<u64> {
        let values = 1i128 << (8 * self.size);
        let (number, range) = match (text.strip_prefix("0x"), self.kind) {
            (Some(digits), _) => (i128::from_str_radix(digits, 16).ok()?, 0..values),
            (_, Kind::Float) if self.size == 4 => return text.parse().ok().map(|value: f32| value.to_bits().into()),
            (_, Kind::Float | Kind::BFloat) => return text.parse().ok().map(|value| self.encode(value)),
            (_, Kind::Bool) => (text.parse::<bool>().map(i128::from).or_else(|_| text.parse()).ok()?, 0..2),
            (_, Kind::Signed) => (text.parse().ok()?, -values / 2..values / 2),
            (_, Kind::Unsigned) => (text.parse().ok()?, 0..values),
        };
        range.contains(&number).then_some(number as u64)
    }

    pub fn encode(self, value: f64) -> u64 {
        match (self.kind, self.size) {
            (Kind::BFloat, _) => bf16::from_f64(value).to_bits().into(),
            (Kind::Float, 2) => f16::from_f64(value).to_bits().into(),
            (Kind::Float, 4) => (value as f32).to_bits().into(),
            (Kind::Float, _) => value.to_bits(),
            (Kind::Bool, _) => value as u64 & 1,
            _ => value as u64,
        }
    }

    fn float(self, bits: u64) -> Option<f64> {
        Some(match (self.kind, self.size) {
            (Kind::BFloat, _) => bf16::from_bits(bits as u16).to_f64(),
            (Kind::Float, 2) => f16::from_bits(bits as u16).to_f64(),
            (Kind::Float, 4) => f32::from_bits(bits as u32).into(),
            (Kind::Float, _) => f64::from_bits(bits),
            _ => return None,
        })
    }

    /// The shortest text that reads back as the same value.
    fn show(self, bits: u64) -> String {
        let unused = 64 - 8 * self.size;
        let text = match self.float(bits) {
            Some(value) if self.size == 8 => format!("{value:?}"),
            Some(value) => format!("{:?}", value as f32),
            None if self.kind == Kind::Signed => ((bits << unused) as i64 >> unused).to_string(),
            None => bits.to_string(),
        };
        text.trim_end_matches(".0").to_owned()
    }

    fn read(self, bytes: &[u8]) -> impl Iterator<Item = u64> {
        bytes.chunks_exact(self.size).map(|bytes| bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)))
    }
}

/// The first and the last of `count` items, with dots for those between if there are more than `most`.
fn abridged(count: usize, most: usize, item: impl Fn(usize) -> String) -> Vec<String> {
    match count <= most {
        true => (0..count).map(item).collect(),
        false => (0..4).map(&item).chain(["...".to_owned()]).chain((count - 4..count).map(&item)).collect(),
    }
}

impl Array {
    /// `bytes` as an array like this one: on the same line if it has one dimension, and otherwise a row to a line.
    pub fn show(&self, bytes: &[u8]) -> String {
        let (element, length) = (self.element, self.shape.last().map_or(1, |&length| length.max(1)));
        let cell = |index: usize| element.show(element.read(&bytes[index * element.size..]).next().unwrap_or_default());
        let row = |row: usize| abridged(length, 64, |column| cell(row * length + column)).join(" ");
        let lead = if self.shape.len() > 1 { "\n  " } else { " " };
        lead.to_owned() + &abridged(bytes.len() / element.size / length, 16, row).join(lead)
    }

    /// Describes the first element that differs. Any NaN equals any other.
    pub fn difference(&self, expected: &[u8], found: &[u8], tolerance: f64) -> Option<String> {
        let element = self.element;
        let sizes = element.read(expected).filter_map(|bits| element.float(bits)).filter(|value| value.is_finite());
        let slack = tolerance * sizes.fold(0.0, |largest, value| value.abs().max(largest));
        let is_near = |(a, b): (f64, f64)| (a.is_nan() && b.is_nan()) || (tolerance > 0.0 && (a - b).abs() <= slack);
        let differs =
            |&(_, (a, b)): &(usize, _)| a != b && !element.float(a).zip(element.float(b)).is_some_and(is_near);
        let mut differences = element.read(expected).zip(element.read(found)).enumerate().filter(differs);
        let (index, (a, b)) = differences.next()?;
        let (a, b, more) = (element.show(a), element.show(b), differences.count());
        Some(format!("element {index} is {a} at -O0 and {b} when optimised, and {more} more differ"))
    }
}
