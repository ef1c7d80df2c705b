//! NumPy's `.npy` files: a header that is a Python dictionary, and then the elements.
//!
//! The header is parsed here because `npyz` takes exponential time on nested records: seconds at a depth of eight.

use super::array::{Array, Element, ElementKind};

const MAGIC: &[u8] = b"\x93NUMPY";
/// The bytes before the dictionary.
const VERSION_1_PREFIX: usize = 10;
const VERSION_2_PREFIX: usize = 12;
const HEADER_ALIGNMENT: usize = 64;
/// NumPy has no `bf16`, so that is saved as its bits.
const LETTERS: [(ElementKind, char); 5] = [
    (ElementKind::Bool, 'b'),
    (ElementKind::Signed, 'i'),
    (ElementKind::Unsigned, 'u'),
    (ElementKind::Float, 'f'),
    (ElementKind::BFloat, 'u'),
];

/// Records, complex numbers and the like are taken as bytes.
pub fn read(file: &[u8]) -> Result<Array, &'static str> {
    // The major and the minor version follow, and then the length of the dictionary.
    let (start, length) = match file.strip_prefix(MAGIC) {
        Some(&[1, _, low, high, ..]) => (VERSION_1_PREFIX, u16::from_le_bytes([low, high]).into()),
        Some(&[2 | 3, _, b0, b1, b2, b3, ..]) => (VERSION_2_PREFIX, u32::from_le_bytes([b0, b1, b2, b3]) as usize),
        _ => return Err("it is not a .npy file"),
    };
    let (header, bytes) = file.split_at_checked(start + length).ok_or("its header is cut short")?;
    let text = String::from_utf8_lossy(&header[start..]);
    let Some(Literal::List(entries)) = Literal::parse(&mut &*text, 0) else { return Err("its header is malformed") };
    let field = |name: &str| {
        let entry = entries.chunks_exact(2).find(|entry| entry[0] == Literal::Text(name));
        entry.map(|entry| &entry[1]).ok_or("its header lacks a field")
    };
    let description = field("descr")?;
    let mut shape = field("shape")?.shape().ok_or("its shape is not a list of numbers")?;
    if product(&shape, item_size(description)?) != Some(bytes.len()) {
        return Err("its size does not match its shape");
    }
    if *field("fortran_order")? == Literal::Word("True") {
        shape.reverse();
    }
    let (element, shape) = match element(description) {
        Some(element) => (element, shape),
        None => (Element::BYTE, vec![bytes.len()]),
    };
    Ok(Array { element, shape, bytes: bytes.to_vec(), header: Some(header.to_vec()) })
}

/// As much of Python as a header holds.
#[derive(PartialEq)]
enum Literal<'t> {
    Text(&'t str),
    /// A number, `True` or `False`.
    Word(&'t str),
    /// A tuple, a list, or a dictionary's keys and values in turn.
    List(Vec<Literal<'t>>),
}

impl<'t> Literal<'t> {
    /// Takes one from the start of `rest`.
    fn parse(rest: &mut &'t str, depth: usize) -> Option<Self> {
        const DEEPEST: usize = 64;
        *rest = rest.trim_start();
        let first = rest.chars().next().filter(|_| depth < DEEPEST)?;
        if matches!(first, '\'' | '"') {
            let (text, after) = rest[1..].split_once(first)?;
            *rest = after;
            return Some(Self::Text(text));
        }
        if !matches!(first, '(' | '[' | '{') {
            let (word, after) = rest.split_at(rest.find(|letter: char| !letter.is_ascii_alphanumeric())?);
            *rest = after;
            return (!word.is_empty()).then_some(Self::Word(word));
        }
        *rest = &rest[1..];
        let mut items = Vec::new();
        loop {
            *rest = rest.trim_start_matches([' ', '\n', ',', ':']);
            if let Some(after) = rest.strip_prefix([')', ']', '}']) {
                *rest = after;
                return Some(Self::List(items));
            }
            items.push(Self::parse(rest, depth + 1)?);
        }
    }

    fn shape(&self) -> Option<Vec<usize>> {
        let Self::List(lengths) = self else { return None };
        lengths.iter().map(|length| if let Self::Word(word) = length { word.parse().ok() } else { None }).collect()
    }
}

fn product(shape: &[usize], item_size: usize) -> Option<usize> {
    shape.iter().try_fold(item_size, |size, &length| size.checked_mul(length))
}

const UNKNOWN_TYPE: &str = "its type is not one that a kernel can read";

/// The bytes in one element. A record lists its fields, padding included, each with a name, a type and maybe a shape.
fn item_size(description: &Literal) -> Result<usize, &'static str> {
    let fields = match description {
        Literal::Text(name) => return scalar_type(name).map(|(_, size)| size),
        Literal::List(fields) => fields,
        Literal::Word(_) => return Err(UNKNOWN_TYPE),
    };
    let mut total = 0usize;
    for field in fields {
        let Literal::List(parts) = field else { return Err(UNKNOWN_TYPE) };
        let size = item_size(parts.get(1).ok_or(UNKNOWN_TYPE)?)?;
        let shape = parts.get(2).map_or(Some(Vec::new()), Literal::shape).ok_or(UNKNOWN_TYPE)?;
        total = product(&shape, size).and_then(|size| total.checked_add(size)).ok_or(UNKNOWN_TYPE)?;
    }
    Ok(total)
}

/// The letter and the size in bytes of a type such as `<f4` or `<M8[ns]`.
fn scalar_type(name: &str) -> Result<(char, usize), &'static str> {
    let mut letters = name.trim_start_matches(['<', '|', '=']).chars();
    let letter = letters.next().ok_or(UNKNOWN_TYPE)?;
    if matches!(letter, '>' | 'O') {
        return Err("it is big-endian or holds Python objects, and a GPU can read neither");
    }
    let count = letters.as_str().split('[').next().and_then(|digits| digits.parse().ok()).ok_or(UNKNOWN_TYPE)?;
    match (letter, count) {
        ('b', 1) | ('i' | 'u', 1 | 2 | 4 | 8) | ('f', 2 | 4 | 8) | ('c', 8 | 16) | ('m' | 'M', 8) | ('S' | 'V', _) => {
            Ok((letter, count))
        }
        ('U', _) => Ok((letter, count.checked_mul(4).ok_or(UNKNOWN_TYPE)?)),
        _ => Err(UNKNOWN_TYPE),
    }
}

fn element(description: &Literal) -> Option<Element> {
    let Literal::Text(name) = description else { return None };
    let (letter, size) = scalar_type(name).ok()?;
    let &(kind, _) = LETTERS.iter().find(|(_, known)| *known == letter)?;
    Some(Element { kind, size })
}

/// A file of `bytes`, with the type and the shape of `array`.
pub fn write(array: &Array, bytes: &[u8]) -> Vec<u8> {
    if let Some(header) = &array.header {
        return [header, bytes].concat();
    }
    let Element { kind, size } = array.element;
    let letter = LETTERS.iter().find(|(known, _)| *known == kind).map_or('u', |&(_, letter)| letter);
    let shape: String = array.shape.iter().map(|length| format!("{length},")).collect();
    let text = format!("{{'descr': '<{letter}{size}', 'fortran_order': False, 'shape': ({shape})}}");
    let length = (VERSION_1_PREFIX + text.len() + "\n".len()).next_multiple_of(HEADER_ALIGNMENT) - VERSION_1_PREFIX;
    let padded = format!("{text:0$}\n", length - 1);
    [MAGIC, &[1, 0], &(length as u16).to_le_bytes(), padded.as_bytes(), bytes].concat()
}
