//! Types, and where a data layout puts their parts in memory.

#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    Void,
    Int(u64),
    Float(u64),
    /// In any address space, with 64 bits.
    Pointer,
    Vector(u64, Box<Type>),
    Array(u64, Box<Type>),
    Struct(Vec<Type>),
}

impl Type {
    /// The type of a vector's lanes, or else the type itself.
    pub fn lane(&self) -> &Type {
        if let Type::Vector(_, lane) = self { lane } else { self }
    }

    /// The bits in a scalar, or in one lane of a vector.
    pub fn width(&self) -> u64 {
        match self.lane() {
            Type::Int(bits) | Type::Float(bits) => *bits,
            Type::Pointer => 64,
            other => panic!("{other:?} has no width"),
        }
    }

    /// How many scalars it holds.
    pub fn scalars(&self) -> usize {
        match self {
            Type::Void => 0,
            Type::Vector(count, element) | Type::Array(count, element) => *count as usize * element.scalars(),
            Type::Struct(fields) => fields.iter().map(Type::scalars).sum(),
            _ => 1,
        }
    }

    /// A field or an element, and how many scalars come before it.
    pub fn member(&self, index: usize) -> (&Type, usize) {
        match self {
            Type::Array(_, element) => (element, index * element.scalars()),
            Type::Struct(fields) => (&fields[index], fields[..index].iter().map(Type::scalars).sum()),
            other => panic!("{other:?} has no members"),
        }
    }
}

/// The alignment in bytes of each width of integer that is stated, by width.
pub struct Layout(std::collections::BTreeMap<u64, u64>);

impl Layout {
    /// What a module without a data layout gets.
    pub const NVPTX: &str = "e-i64:64-i128:128-i256:256-v16:16-v32:32-n16:32:64";

    pub fn parse(text: &str) -> Self {
        let defaults = [(1, 1), (8, 1), (16, 2), (32, 4), (64, 4)];
        let stated = text.split('-').filter_map(|item| {
            let mut numbers = item.strip_prefix('i')?.split(':').map(|number| number.parse::<u64>().unwrap());
            Some((numbers.next()?, numbers.next()? / 8))
        });
        Self(defaults.into_iter().chain(stated).collect())
    }

    pub fn align(&self, ty: &Type) -> u64 {
        match ty {
            // That of the next wider integer, or else of the widest.
            Type::Int(bits) => *self.0.range(bits..).next().or(self.0.last_key_value()).unwrap().1,
            Type::Array(_, element) => self.align(element),
            Type::Struct(fields) => fields.iter().map(|field| self.align(field)).max().unwrap_or(1),
            _ => self.stored_bytes(ty).next_power_of_two(),
        }
    }

    /// The bytes that a load or a store touches.
    pub fn stored_bytes(&self, ty: &Type) -> u64 {
        match ty {
            Type::Array(count, element) => count * self.stride(element),
            Type::Struct(fields) => self.field_offset(fields, fields.len()).next_multiple_of(self.align(ty)),
            _ => (ty.scalars() as u64 * ty.width()).div_ceil(8),
        }
    }

    /// The bytes from one element of an array to the next.
    pub fn stride(&self, ty: &Type) -> u64 {
        self.stored_bytes(ty).next_multiple_of(self.align(ty))
    }

    /// Where a field starts, or for the index past the last, where that one ends.
    pub fn field_offset(&self, fields: &[Type], index: usize) -> u64 {
        let end = |start: u64, field: &Type| start.next_multiple_of(self.align(field)) + self.stride(field);
        fields[..index].iter().fold(0, end).next_multiple_of(fields.get(index).map_or(1, |field| self.align(field)))
    }

    /// Calls `visit` with the first bit and the width of each scalar, in order. A vector's lanes are packed.
    pub fn for_each_scalar(&self, ty: &Type, start: u64, visit: &mut impl FnMut(u64, u64)) {
        match ty {
            Type::Array(count, element) => {
                for index in 0..*count {
                    self.for_each_scalar(element, start + 8 * index * self.stride(element), visit);
                }
            }
            Type::Struct(fields) => {
                for (index, field) in fields.iter().enumerate() {
                    self.for_each_scalar(field, start + 8 * self.field_offset(fields, index), visit);
                }
            }
            _ => (0..ty.scalars() as u64).for_each(|index| visit(start + index * ty.width(), ty.width())),
        }
    }
}
