//! The names of registers, as ready bytes.

use heddle_components::machine::{Class, PerClass, VirtualRegister};

use crate::text::put;

/// These are the names that NVIDIA's and LLVM's compilers use, which inline assembly knows to avoid.
pub fn prefix(class: Class) -> &'static str {
    match class {
        Class::Pred => "%p",
        Class::B16 => "%rs",
        Class::B32 => "%r",
        Class::B64 => "%rd",
        Class::B128 => "%rq",
    }
}

/// A name, a comma and a space, padded so that copying it has a fixed size. The last byte is the length.
#[derive(Clone, Copy)]
struct Name([u8; 16]);

impl Name {
    const LENGTH: usize = 15;

    fn new(class: Class, number: usize, scratch: &mut Vec<u8>) -> Self {
        scratch.clear();
        put!(scratch, prefix(class), number, ", ");
        let mut bytes = [0; 16];
        bytes[..scratch.len()].copy_from_slice(scratch);
        bytes[Self::LENGTH] = scratch.len() as u8;
        Self(bytes)
    }

    /// The name of the next number, where this one does not end in 9.
    fn successor(mut self) -> Self {
        let last_digit = usize::from(self.0[Self::LENGTH]) - ", ".len() - 1;
        self.0[last_digit] += 1;
        self
    }
}

#[derive(Default)]
pub struct RegisterNames {
    by_number: PerClass<Vec<Name>>,
    scratch: Vec<u8>,
}

impl RegisterNames {
    /// Makes the names up to these numbers, where they are missing.
    pub fn extend_to(&mut self, counts: &PerClass<u32>) {
        for class in Class::ALL {
            let names = &mut self.by_number[class as usize];
            let wanted = counts[class as usize] as usize + 1;
            names.reserve(wanted.saturating_sub(names.len()));
            for number in names.len()..wanted {
                let name = match names.last() {
                    Some(previous) if !number.is_multiple_of(10) => previous.successor(),
                    _ => Name::new(class, number, &mut self.scratch),
                };
                names.push(name);
            }
        }
    }

    /// Appends the register's name, a comma and a space.
    #[inline(always)]
    pub fn put(&self, out: &mut Vec<u8>, register: VirtualRegister) {
        let Name(bytes) = &self.by_number[register.class as usize][register.number as usize];
        let end = out.len() + usize::from(bytes[Name::LENGTH]);
        out.extend_from_slice(bytes);
        out.truncate(end);
    }
}
