//! A kernel's arguments, as the command line spells them.

use std::path::{Path, PathBuf};

use heddle::run::Argument;
use heddle::{Error, ErrorKind, Result};

use super::array::{Array, Element};
use super::npy;
use crate::claims::{self, Claims};
use crate::kinds::FileKind;
use crate::{files, usage};

const DEEPEST_STRUCT: usize = 32;
/// NumPy's limit.
const MOST_DIMENSIONS: usize = 32;

#[derive(Default)]
pub struct Values {
    arguments: Vec<Value>,
    pub buffers: Vec<Buffer>,
}

pub struct Buffer {
    pub array: Array,
    loaded_from: Option<PathBuf>,
    pub saved_to: Option<PathBuf>,
}

enum Value {
    Scalar(Vec<u8>),
    /// The next of the buffers.
    Buffer,
    Pointer {
        buffer: usize,
        offset: usize,
    },
    Struct(Vec<Value>),
}

impl Buffer {
    /// Whether it is both loaded from `file` and saved to it.
    fn updates_in_place(&self, file: &Path) -> bool {
        let is_file = |path: &Option<PathBuf>| path.as_deref().is_some_and(|path| claims::is_same_file(path, file));
        is_file(&self.saved_to) && is_file(&self.loaded_from)
    }
}

impl Values {
    pub fn parse(words: &[String]) -> Result<Self> {
        let unbalanced = || usage(format!("the braces of structs must match, at most {DEEPEST_STRUCT} deep"));
        let mut values = Self::default();
        // For each struct that is open, the values that stand before it.
        let mut enclosing = Vec::new();
        // A struct may come as one word, and a file's name may hold a space.
        for word in words.iter().flat_map(|word| word.split(move |letter| letter == ' ' && word.starts_with('{'))) {
            let after_braces = word.trim_start_matches('{');
            let text = after_braces.trim_end_matches('}');
            let opening_braces = word.len() - after_braces.len();
            let closing_braces = after_braces.len() - text.len();
            for _ in 0..opening_braces {
                enclosing.push(std::mem::take(&mut values.arguments));
            }
            if enclosing.len() > DEEPEST_STRUCT {
                return Err(unbalanced());
            }
            if !text.is_empty() {
                let value = values.value(text)?;
                values.arguments.push(value);
            }
            for _ in 0..closing_braces {
                let fields = std::mem::replace(&mut values.arguments, enclosing.pop().ok_or_else(unbalanced)?);
                values.arguments.push(Value::Struct(fields));
            }
        }
        if enclosing.is_empty() { Ok(values) } else { Err(unbalanced()) }
    }

    fn value(&mut self, word: &str) -> Result<Value> {
        let wrong = |why: String| usage(format!("in the argument `{word}`: {why}"));
        let (source, saved_to) = match word.rsplit_once('@') {
            Some((source, path)) if !Path::new(word).is_file() => (source, Some(PathBuf::from(path))),
            _ => (word, None),
        };
        let (head, contents) = source.split_once('=').map_or((source, None), |(head, rest)| (head, Some(rest)));
        let array = match head.split_once(':') {
            _ if source.ends_with(".npy") => load(source.as_ref())?,
            Some((name, shape)) => generate(name, shape, contents, self.buffers.len()).map_err(wrong)?,
            None if saved_to.is_some() => return Err(wrong("only a buffer can be saved".to_owned())),
            None => return scalar(head, contents).map_err(wrong),
        };
        let loaded_from = source.ends_with(".npy").then(|| source.into());
        self.buffers.push(Buffer { array, loaded_from, saved_to });
        Ok(Value::Buffer)
    }

    /// Claims the buffers' files. Only the buffer that was loaded from a file may be saved to it.
    pub fn claim(&self, claims: &Claims) -> Result<()> {
        for (index, Buffer { loaded_from, saved_to, .. }) in self.buffers.iter().enumerate() {
            if let Some(from) = loaded_from
                && !self.buffers.iter().any(|buffer| buffer.updates_in_place(from))
            {
                claims.add_input(from)?;
            }
            if let Some(to) = saved_to {
                claims.add_output(to, &format!("buffer {index}"))?;
                FileKind::Array.check_name(to)?;
            }
        }
        Ok(())
    }

    /// The arguments of a launch that works on `buffers`, which are copies of these buffers' bytes.
    pub fn arguments<'b>(&self, buffers: &'b mut [Vec<u8>]) -> Vec<Argument<'b>> {
        fn convert<'b>(values: &[Value], buffers: &mut std::slice::IterMut<'b, Vec<u8>>) -> Vec<Argument<'b>> {
            let argument = |value: &Value| match value {
                Value::Scalar(bytes) => Argument::Value(bytes.clone()),
                Value::Buffer => Argument::Buffer(buffers.next().map(Vec::as_mut_slice).unwrap_or_default()),
                &Value::Pointer { buffer, offset } => Argument::Pointer { buffer, offset },
                Value::Struct(fields) => Argument::Struct(convert(fields, buffers)),
            };
            values.iter().map(argument).collect()
        }
        convert(&self.arguments, &mut buffers.iter_mut())
    }
}

fn element(name: &str) -> Result<Element, String> {
    Element::named(name)
        .ok_or_else(|| format!("`{name}` is none of i8 to i64, u8 to u64, f16, bf16, f32, f64 and bool"))
}

fn number(element: Element, text: &str) -> Result<u64, String> {
    element.parse(text).ok_or_else(|| format!("`{text}` is not a value of its type"))
}

fn scalar(name: &str, text: Option<&str>) -> Result<Value, String> {
    match (name, text) {
        ("null", None) => Ok(Value::Scalar(vec![0; 8])),
        (_, None) => Err("expected a form such as i32=4, f32:256 or input.npy; --help lists them".to_owned()),
        ("ptr", Some(text)) => {
            let (buffer, offset) = text.split_once('+').unwrap_or((text, "0"));
            match (buffer.parse(), offset.parse()) {
                (Ok(buffer), Ok(offset)) => Ok(Value::Pointer { buffer, offset }),
                _ => Err("a pointer is ptr=BUFFER or ptr=BUFFER+BYTES".to_owned()),
            }
        }
        (_, Some(text)) => {
            let element = element(name)?;
            Ok(Value::Scalar(number(element, text)?.to_le_bytes()[..element.size].to_vec()))
        }
    }
}

fn load(path: &Path) -> Result<Array> {
    let file = std::fs::read(path).map_err(|error| files::failure("read", path, &error))?;
    npy::read(&file).map_err(|why| Error::new(ErrorKind::Invalid, why).in_file(&path.to_string_lossy()))
}

fn generate(name: &str, shape: &str, contents: Option<&str>, seed: usize) -> Result<Array, String> {
    let element = element(name)?;
    let mut bytes = Vec::new();
    let shape: Option<Vec<usize>> = shape.split('x').map(|length| length.parse().ok()).collect();
    let shape = shape.filter(|shape| shape.len() <= MOST_DIMENSIONS).ok_or("a shape is as in 256 or 16x16")?;
    let size = shape.iter().fold(element.size, |size, &length| size.saturating_mul(length));
    bytes.try_reserve_exact(size).map_err(|_| "there is not enough memory for it")?;
    let count = size / element.size;
    let contents = contents.unwrap_or("0");
    let listed = match contents {
        "iota" | "random" => Vec::new(),
        _ => contents.split(',').map(|text| number(element, text)).collect::<Result<_, _>>()?,
    };
    if listed.len() > 1 && listed.len() != count {
        return Err(format!("its shape has {count} elements, and {} are given", listed.len()));
    }
    for index in 0..count {
        let bits = match contents {
            "iota" => element.encode(index as f64),
            "random" if element.is_float() => element.encode(2.0 * random(seed, index) - 1.0),
            "random" => element.encode(100.0 * random(seed, index)),
            _ => listed[index % listed.len()],
        };
        bytes.extend(&bits.to_le_bytes()[..element.size]);
    }
    Ok(Array { element, shape, bytes, header: None })
}

/// From 0 up to 1, by the finaliser of SplitMix64.
fn random(seed: usize, index: usize) -> f64 {
    let mut bits = ((seed as u64) << 40 | index as u64).wrapping_add(1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    bits = (bits ^ bits >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
    bits ^= bits >> 31;
    (bits >> 11) as f64 / (1u64 << 53) as f64
}
