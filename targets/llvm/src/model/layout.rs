//! A module's data layout: the alignment of each type, and the sizes and offsets that follow from it.

use heddle_components::limits;
use heddle_components::prelude::*;

/// The alignments in the layout of LLVM 22's NVPTX target, which a module without a layout has.
pub const TARGET_ALIGNMENTS: &str = "i64:64-i128:128-i256:256-v16:16-v32:32";

/// The alignments of the types of one kind and width, as log2 of bytes.
#[derive(Clone, Copy)]
struct Rule {
    subject: Subject,
    required: u8,
    preferred: u8,
}

/// The types that a rule is about.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Subject {
    Integer { bits: u32 },
    Float { bits: u32 },
    Vector { bits: u32 },
    Pointer { space: u32 },
    Aggregate,
}

/// What the LangRef gives a layout that says nothing else. Any other type is aligned to its size.
const IMPLIED_RULES: [Rule; 5] = [
    Rule { subject: Subject::Integer { bits: 8 }, required: 0, preferred: 0 },
    Rule { subject: Subject::Integer { bits: 16 }, required: 1, preferred: 1 },
    Rule { subject: Subject::Integer { bits: 32 }, required: 2, preferred: 2 },
    Rule { subject: Subject::Integer { bits: 64 }, required: 2, preferred: 3 },
    Rule { subject: Subject::Aggregate, required: 0, preferred: 3 },
];

/// The address spaces whose pointers have 32 bits.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct ShortSpaces(u8);

impl ShortSpaces {
    pub fn with(self, space: Space) -> Self {
        Self(self.0 | 1 << space.0)
    }

    #[inline]
    pub fn contains(self, space: Space) -> bool {
        space.0 < 8 && self.0 & 1 << space.0 != 0
    }
}

pub struct DataLayout {
    rules: Vec<Rule>,
    /// Whether every type of up to 64 bits is aligned to its size, so that no rule need be looked up.
    small_types_are_natural: bool,
    pub short_spaces: ShortSpaces,
    /// The items of the text that give alignments, but for those of pointers.
    pub alignments: String,
}

impl Default for DataLayout {
    fn default() -> Self {
        Self::parse(TARGET_ALIGNMENTS).expect("the target's own layout is well formed")
    }
}

impl DataLayout {
    pub fn parse(text: &str) -> Result<Self> {
        let mut layout = Self {
            rules: IMPLIED_RULES.to_vec(),
            small_types_are_natural: false,
            short_spaces: ShortSpaces::default(),
            alignments: String::new(),
        };
        for item in text.split('-') {
            match item.as_bytes() {
                b"E" => return Err(Error::unsupported("the data layout is big-endian, which no GPU is")),
                [b'p', ..] => layout.add_pointer(item)?,
                [b'i' | b'f' | b'v' | b'a', ..] => layout.add_type(item)?,
                _ => {}
            }
        }
        layout.small_types_are_natural = layout.rules.iter().all(|rule| layout.is_natural_if_small(rule));
        Ok(layout)
    }

    fn is_natural_if_small(&self, rule: &Rule) -> bool {
        let bits = match rule.subject {
            Subject::Aggregate => return true,
            Subject::Pointer { space } if self.short_spaces.contains(Space(space as u8)) => 32,
            Subject::Pointer { .. } => 64,
            Subject::Integer { bits } | Subject::Float { bits } | Subject::Vector { bits } => bits,
        };
        bits > 64 || u32::from(rule.required) == bits.div_ceil(8).next_power_of_two().ilog2()
    }

    /// `i64:64`, or with a preferred alignment, `i64:32:64`.
    fn add_type(&mut self, item: &str) -> Result<()> {
        let &[bits, ref alignments @ ..] = &numbers(item)?[..] else { return Err(malformed(item)) };
        let subject = match item.as_bytes()[0] {
            b'i' => Subject::Integer { bits },
            b'f' => Subject::Float { bits },
            b'v' => Subject::Vector { bits },
            _ => Subject::Aggregate,
        };
        self.add_rule(item, subject, alignments)?;
        if !self.alignments.is_empty() {
            self.alignments.push('-');
        }
        self.alignments += item;
        Ok(())
    }

    /// `p3:32:32`: the space, the width and the alignment, and then perhaps a preferred one and the width of an index.
    fn add_pointer(&mut self, item: &str) -> Result<()> {
        let &[space, bits, ref rest @ ..] = &numbers(item)?[..] else { return Err(malformed(item)) };
        if !matches!(space, 0 | 1 | 3..=7) {
            return Ok(());
        }
        if bits == 32 && space >= 3 {
            self.short_spaces = self.short_spaces.with(Space(space as u8));
        } else if bits != 64 {
            return Err(Error::unsupported(format!("the data layout has {bits}-bit pointers; 64 are needed")));
        }
        if rest.get(2).is_some_and(|&index_bits| index_bits != bits) {
            return Err(Error::unsupported(format!("the data layout's `{item}` has an index narrower than a pointer")));
        }
        self.add_rule(item, Subject::Pointer { space }, rest)
    }

    fn add_rule(&mut self, item: &str, subject: Subject, alignments: &[u32]) -> Result<()> {
        let log2_of_bytes = |&bits: &u32| match bits {
            0 => Ok(0),
            8..=65536 if bits.is_power_of_two() => Ok(bits.ilog2() as u8 - 3),
            _ => Err(malformed(item)),
        };
        let required = log2_of_bytes(alignments.first().ok_or_else(|| malformed(item))?)?;
        let preferred = alignments.get(1).map_or(Ok(required), log2_of_bytes)?;
        self.rules.retain(|rule| rule.subject != subject);
        if self.rules.len() >= limits::LAYOUT_RULES {
            return Err(Error::limit(format!("the data layout has more than {} alignments", limits::LAYOUT_RULES)));
        }
        self.rules.push(Rule { subject, required, preferred: preferred.max(required) });
        Ok(())
    }

    fn exact(&self, subject: Subject) -> Option<&Rule> {
        self.rules.iter().find(|rule| rule.subject == subject)
    }

    /// The rule for a scalar or a vector; none where it is aligned to its size.
    fn rule(&self, ty: Type) -> Option<&Rule> {
        if ty.is_vector() {
            return self.exact(Subject::Vector { bits: ty.total_bits() });
        }
        let pointer_rule = |space: Space| self.exact(Subject::Pointer { space: space.0.into() });
        match ty.kind() {
            TypeKind::Int => self.integer_rule(ty.bits()),
            TypeKind::Ptr if ty.bits() == 32 => pointer_rule(ty.space()),
            TypeKind::Ptr => pointer_rule(ty.space()).or_else(|| pointer_rule(Space::GENERIC)),
            _ => self.exact(Subject::Float { bits: ty.bits() }),
        }
    }

    /// That of the narrowest integer with at least so many bits, or else of the widest.
    fn integer_rule(&self, wanted: u32) -> Option<&Rule> {
        let widths = self.rules.iter().filter_map(|rule| match rule.subject {
            Subject::Integer { bits } => Some(bits),
            _ => None,
        });
        let bits = widths.clone().filter(|&bits| bits >= wanted).min().or_else(|| widths.max())?;
        self.exact(Subject::Integer { bits })
    }
}

/// The numbers of an item, between its colons. One that is left out after the letter is 0.
fn numbers(item: &str) -> Result<Vec<u32>> {
    let parse = |field: &str| if field.is_empty() { Ok(0) } else { field.parse().map_err(|_| malformed(item)) };
    item[1..].split(':').map(parse).collect()
}

fn malformed(item: &str) -> Error {
    Error::invalid(format!("`{item}` in the data layout is malformed"))
}

#[inline]
fn natural_alignment(ty: Type) -> u8 {
    ty.bytes().next_power_of_two().ilog2() as u8
}

/// The floating-point types that can only be stored and moved.
#[derive(Clone, Copy)]
pub enum ForeignFloat {
    Extended,
    Quad,
    DoubleDouble,
}

/// What an array or a vector is made of.
#[derive(Clone, Copy)]
pub struct Element {
    pub ty: Type,
    /// The distance from one to the next, in bytes.
    pub stride: u64,
}

/// Measures and makes types as one module does.
#[derive(Clone, Copy)]
pub struct Layout<'a> {
    pub types: &'a Types,
    pub data: &'a DataLayout,
}

impl Layout<'_> {
    /// Log2 of the alignment that every object of the type has.
    #[inline]
    pub fn align(self, ty: Type) -> u8 {
        if let Some(aggregate) = self.types.aggregate(ty) {
            return aggregate.align;
        }
        if self.data.small_types_are_natural && ty.total_bits() <= 64 {
            return natural_alignment(ty);
        }
        self.data.rule(ty).map_or_else(|| natural_alignment(ty), |rule| rule.required)
    }

    /// Log2 of the alignment of a variable or a stack object that states none.
    pub fn preferred_align(self, mut ty: Type) -> u8 {
        loop {
            let rule = match self.types.aggregate(ty).map(|aggregate| &aggregate.shape) {
                Some(&Shape::Array { element, .. }) => {
                    ty = element;
                    continue;
                }
                Some(Shape::Struct { .. }) => self.data.exact(Subject::Aggregate),
                None => self.data.rule(ty),
            };
            return self.align(ty).max(rule.map_or(0, |rule| rule.preferred));
        }
    }

    /// The distance between two elements of an array of `ty`.
    #[inline]
    pub fn size(self, ty: Type) -> u64 {
        match self.types.aggregate(ty) {
            Some(aggregate) => aggregate.size,
            None => u64::from(ty.bytes()).next_multiple_of(1 << self.align(ty)),
        }
    }

    /// None for a struct, a scalar, and a vector whose lanes are not whole bytes.
    #[inline]
    pub fn element(self, ty: Type) -> Option<Element> {
        match self.types.aggregate(ty).map(|aggregate| &aggregate.shape) {
            Some(&Shape::Array { element, .. }) => Some(Element { ty: element, stride: self.size(element) }),
            None if ty.is_vector() && ty.bits().is_multiple_of(8) => {
                Some(Element { ty: ty.scalar(), stride: ty.scalar().bytes().into() })
            }
            _ => None,
        }
    }

    /// What the index of a `getelementptr` at `position` counts. The first counts whole objects of type `ty`.
    #[inline]
    pub fn indexed_element(self, ty: Type, position: usize) -> Option<Element> {
        if position == 0 { Some(Element { ty, stride: self.size(ty) }) } else { self.element(ty) }
    }

    fn footprint(self, ty: Type) -> Footprint {
        Footprint { ty, size: self.size(ty), align: self.align(ty) }
    }

    pub fn structure(self, members: &[Type], packed: bool) -> Result<Type> {
        let members: Vec<_> = members.iter().map(|&ty| self.footprint(ty)).collect();
        self.types.structure_of(&members, packed, self.data.exact(Subject::Aggregate).map_or(0, |rule| rule.required))
    }

    pub fn array(self, element: Type, count: u64) -> Result<Type> {
        self.types.array_of(self.footprint(element), count)
    }

    pub fn vector(self, lane: Type, lanes: u64) -> Result<Type> {
        if let Some(bits) = self.foreign_bits(lane).filter(|bits| bits.is_int()) {
            let bits = self.footprint(self.vector(bits, lanes)?);
            return self.types.foreign_float("a vector of fp128 or its kin", bits);
        }
        if lanes == 0 || lane.is_aggregate() || lane.is_vector() || lane == Type::VOID {
            return Err(Error::invalid("a vector needs at least one lane, of a scalar type"));
        }
        if lanes > limits::VECTOR_LANES.into() {
            return Err(Error::limit(format!("a vector has more than {} lanes", limits::VECTOR_LANES)));
        }
        Ok(lane.vector(lanes as u32))
    }

    pub fn foreign_float(self, kind: ForeignFloat) -> Result<Type> {
        let (name, ty) = match kind {
            ForeignFloat::Extended => ("x86_fp80", Type::int(80)),
            ForeignFloat::Quad => ("fp128", Type::I128),
            ForeignFloat::DoubleDouble => ("ppc_fp128", Type::I128),
        };
        let align =
            self.data.exact(Subject::Float { bits: ty.bits() }).map_or(natural_alignment(ty), |rule| rule.required);
        let size = u64::from(ty.bytes()).next_multiple_of(1 << align);
        self.types.foreign_float(name, Footprint { ty, size, align })
    }

    /// The integer or vector that holds the bits of a foreign float; none for any other type.
    pub fn foreign_bits(self, ty: Type) -> Option<Type> {
        self.types.aggregate(ty)?.foreign?;
        self.types.field(ty, 0).map(|field| field.ty)
    }

    /// `token`, whose values hold nothing.
    pub fn token(self) -> Result<Type> {
        self.types.structure(&[], false)
    }
}
