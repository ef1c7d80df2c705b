//! From a launch's arguments to the bytes of the kernel's parameters.

use heddle_sim::Kernel;

use super::{Argument, Failure, FailureKind};

const DEEPEST_STRUCT: usize = 64;

#[derive(Default)]
pub struct Parameters<'a> {
    pub buffers: Vec<&'a mut [u8]>,
    values: Vec<Value>,
}

/// The bytes of a parameter or a field, with its pointers still open.
#[derive(Default)]
struct Value {
    bytes: Vec<u8>,
    alignment: usize,
    /// Where each stands in the bytes, its buffer, and its offset in that.
    pointers: Vec<(usize, usize, usize)>,
}

fn refuse<T>(message: String) -> Result<T, Failure> {
    Err(Failure::new(FailureKind::Launch, message))
}

impl<'a> Parameters<'a> {
    pub fn new(kernel: &Kernel, arguments: &'a mut [Argument<'_>]) -> Result<Self, Failure> {
        let (mut parameters, name) = (Self::default(), &kernel.name);
        if arguments.len() != kernel.parameters.len() {
            let (sizes, given) = (&kernel.parameters, arguments.len());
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
        for &(_, buffer, offset) in parameters.values.iter().flat_map(|value| &value.pointers) {
            if parameters.buffers.get(buffer).is_none_or(|bytes| offset > bytes.len()) {
                return refuse(format!("a pointer is given to byte {offset} of buffer {buffer}, and there is none"));
            }
        }
        Ok(parameters)
    }

    fn lay_out(&mut self, argument: &'a mut Argument<'_>, depth: usize) -> Result<Value, Failure> {
        let pointer = |buffer, offset| Value { bytes: vec![0; 8], alignment: 8, pointers: vec![(0, buffer, offset)] };
        Ok(match argument {
            Argument::Value(bytes) => Value {
                bytes: bytes.clone(),
                alignment: 1 << bytes.len().max(1).trailing_zeros().min(4),
                pointers: vec![],
            },
            Argument::Buffer(bytes) => {
                self.buffers.push(bytes);
                pointer(self.buffers.len() - 1, 0)
            }
            Argument::Pointer { buffer, offset } => pointer(*buffer, *offset),
            Argument::Struct(_) if depth == DEEPEST_STRUCT => {
                return refuse(format!("structs are nested more than {DEEPEST_STRUCT} deep"));
            }
            Argument::Struct(fields) => {
                let mut whole = Value { alignment: 1, ..Value::default() };
                for field in fields {
                    let field = self.lay_out(field, depth + 1)?;
                    let start = whole.bytes.len().next_multiple_of(field.alignment);
                    whole.bytes.resize(start, 0);
                    whole.bytes.extend(field.bytes);
                    whole
                        .pointers
                        .extend(field.pointers.iter().map(|&(at, buffer, offset)| (start + at, buffer, offset)));
                    whole.alignment = whole.alignment.max(field.alignment);
                }
                whole.bytes.resize(whole.bytes.len().next_multiple_of(whole.alignment), 0);
                whole
            }
        })
    }

    /// The bytes of each parameter, where the buffers lie at `addresses`.
    pub fn values(&self, addresses: &[u64]) -> Vec<Vec<u8>> {
        let close = |value: &Value| {
            let mut bytes = value.bytes.clone();
            for &(at, buffer, offset) in &value.pointers {
                bytes[at..at + 8].copy_from_slice(&(addresses[buffer] + offset as u64).to_le_bytes());
            }
            bytes
        };
        self.values.iter().map(close).collect()
    }
}
