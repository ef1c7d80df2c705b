//! From a launch's arguments to the bytes of the kernel's parameters.

use heddle_sim::Kernel;

use super::{Argument, Failure, FailureKind};

const DEEPEST_STRUCT: usize = 64;
const POINTER_BYTES: usize = 8;

#[derive(Default)]
pub struct Parameters<'a> {
    pub buffers: Vec<&'a mut [u8]>,
    values: Vec<Value>,
}

/// The bytes of a parameter or a field, with its pointers still unresolved.
#[derive(Default)]
struct Value {
    bytes: Vec<u8>,
    alignment: usize,
    pointers: Vec<Relocation>,
}

/// A pointer whose address is filled in once the buffers have theirs.
struct Relocation {
    /// Where it stands in its value's bytes.
    position: usize,
    buffer: usize,
    offset: usize,
}

impl Value {
    fn pointer(buffer: usize, offset: usize) -> Self {
        let pointers = vec![Relocation { position: 0, buffer, offset }];
        Self { bytes: vec![0; POINTER_BYTES], alignment: POINTER_BYTES, pointers }
    }

    /// Aligned to the largest power of two that divides its size, up to 16.
    fn plain(bytes: Vec<u8>) -> Self {
        let alignment = (1 << bytes.len().max(1).trailing_zeros()).min(16);
        Self { bytes, alignment, pointers: Vec::new() }
    }

    fn push_field(&mut self, field: Self) {
        let start = self.bytes.len().next_multiple_of(field.alignment);
        self.bytes.resize(start, 0);
        self.bytes.extend(field.bytes);
        for pointer in field.pointers {
            self.pointers.push(Relocation { position: start + pointer.position, ..pointer });
        }
        self.alignment = self.alignment.max(field.alignment);
    }
}

fn refuse<T>(message: String) -> Result<T, Failure> {
    Err(Failure::new(FailureKind::Launch, message))
}

impl<'a> Parameters<'a> {
    pub fn new(kernel: &Kernel, arguments: &'a mut [Argument<'_>]) -> Result<Self, Failure> {
        let mut parameters = Self::default();
        let name = &kernel.name;
        if arguments.len() != kernel.parameters.len() {
            let sizes = &kernel.parameters;
            let given = arguments.len();
            return refuse(format!("{name} takes {} arguments, of {sizes:?} bytes, and is given {given}", sizes.len()));
        }
        for (index, (argument, &size)) in arguments.iter_mut().zip(&kernel.parameters).enumerate() {
            let value = parameters.lay_out(argument, 0)?;
            if value.bytes.len() != size {
                let given = value.bytes.len();
                return refuse(format!("argument {index} of {name} takes {size} bytes, and is given {given}"));
            }
            parameters.values.push(value);
        }
        for &Relocation { buffer, offset, .. } in parameters.values.iter().flat_map(|value| &value.pointers) {
            if parameters.buffers.get(buffer).is_none_or(|bytes| offset > bytes.len()) {
                return refuse(format!("a pointer is given to byte {offset} of buffer {buffer}, and there is none"));
            }
        }
        Ok(parameters)
    }

    fn lay_out(&mut self, argument: &'a mut Argument<'_>, depth: usize) -> Result<Value, Failure> {
        Ok(match argument {
            Argument::Value(bytes) => Value::plain(bytes.clone()),
            Argument::Buffer(bytes) => {
                self.buffers.push(bytes);
                Value::pointer(self.buffers.len() - 1, 0)
            }
            Argument::Pointer { buffer, offset } => Value::pointer(*buffer, *offset),
            Argument::Struct(_) if depth == DEEPEST_STRUCT => {
                return refuse(format!("structs are nested more than {DEEPEST_STRUCT} deep"));
            }
            Argument::Struct(fields) => {
                let mut whole = Value { alignment: 1, ..Value::default() };
                for field in fields {
                    whole.push_field(self.lay_out(field, depth + 1)?);
                }
                whole.bytes.resize(whole.bytes.len().next_multiple_of(whole.alignment), 0);
                whole
            }
        })
    }

    /// The bytes of each parameter, where the buffers lie at `addresses`.
    pub fn values(&self, addresses: &[u64]) -> Vec<Vec<u8>> {
        let relocate = |value: &Value| {
            let mut bytes = value.bytes.clone();
            for pointer in &value.pointers {
                let address = addresses[pointer.buffer] + pointer.offset as u64;
                bytes[pointer.position..][..POINTER_BYTES].copy_from_slice(&address.to_le_bytes());
            }
            bytes
        };
        self.values.iter().map(relocate).collect()
    }
}
