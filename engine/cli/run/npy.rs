//! NumPy's `.npy` files: a header that is a Python dictionary, and then the elements.

use super::array::{Array, Element, Kind};

const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy has no `bf16`, so that is saved as its bits.
const LETTERS: [(Kind, char); 5] =
    [(Kind::Bool, 'b'), (Kind::Signed, 'i'), (Kind::Unsigned, 'u'), (Kind::Float, 'f'), (Kind::BFloat, 'u')];

/// Records, complex numbers and the like are taken as bytes.
pub fn read(file: &[u8]) -> Result<Array, &'static str> {
    let (start, length) = match file.strip_prefix(MAGIC) {
        Some(&[1, _, a, b, ..]) => (10, u16::from_le_bytes([a, b]).into()),
        Some(&[2 | 3, _, a, b, c, d, ..]) => (12, u32::from_le_bytes([a, b, c, d]) as usize),
        _ => return Err("it is not a .npy file"),
    };
    let (header, bytes) = file.split_at_checked(start + length).ok_or("its header is cut short")?;
    let text: String = String::from_utf8_lossy(&header[start..]).replace('"', "'").split_whitespace().collect();
    let field =
        |name: &str| text.split_once(&format!("'{name}':")).map(|(_, rest)| rest).ok_or("its header lacks a field");
    let (description, is_by_columns) = (field("descr")?, field("fortran_order")?.starts_with("True"));
    if description.contains("'>") || description.contains("'|O") {
        return Err("it is big-endian or holds Python objects, and a GPU can read neither");
    }
    let lengths = field("shape")?.strip_prefix('(').and_then(|rest| rest.split_once(')')).ok_or("it has no shape")?.0;
    let shape: Result<Vec<usize>, _> = lengths.split_terminator(',').map(str::parse).collect();
    let shape = shape.map_err(|_| "its shape is not a list of numbers")?;
    let (header, bytes) = (Some(header.to_vec()), bytes.to_vec());
    let count = shape.iter().try_fold(1usize, |count, &length| count.checked_mul(length));
    match element(description) {
        Some(element) if count.and_then(|count| count.checked_mul(element.size)) == Some(bytes.len()) => {
            let shape = if is_by_columns { shape.into_iter().rev().collect() } else { shape };
            Ok(Array { element, shape, bytes, header })
        }
        None if count.is_some_and(|count| bytes.len().is_multiple_of(count) && bytes.len() >= count) => {
            Ok(Array { element: Element::BYTE, shape: vec![bytes.len()], bytes, header })
        }
        _ => Err("its size does not match its shape"),
    }
}

fn element(description: &str) -> Option<Element> {
    let mut letters = description.strip_prefix('\'')?.split('\'').next()?.trim_start_matches(['<', '|', '=']).chars();
    let letter = letters.next()?;
    let (kind, size) = (LETTERS.iter().find(|known| known.1 == letter)?.0, letters.as_str().parse().ok()?);
    (matches!(size, 2 | 4 | 8) || (size == 1 && kind != Kind::Float)).then_some(Element { kind, size })
}

/// A file of `bytes`, with the type and the shape of `array`.
pub fn write(array: &Array, bytes: &[u8]) -> Vec<u8> {
    if let Some(header) = &array.header {
        return [header, bytes].concat();
    }
    let Element { kind, size } = array.element;
    let letter = LETTERS.iter().find(|known| known.0 == kind).map_or('u', |known| known.1);
    let shape: String = array.shape.iter().map(|length| format!("{length},")).collect();
    let text = format!("{{'descr': '<{letter}{size}', 'fortran_order': False, 'shape': ({shape})}}");
    let length = (text.len() + 11).next_multiple_of(64) - 10;
    let padded = format!("{text:0$}\n", length - 1);
    [MAGIC, &[1, 0], &(length as u16).to_le_bytes(), padded.as_bytes(), bytes].concat()
}
