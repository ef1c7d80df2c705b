//! Types and their layout in memory. All but structs and arrays are encoded in the id itself.

use std::fmt;

use crate::error::{Error, Result};
use crate::interner::Interner;
use crate::{id, limits};

/// An NVVM address space.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Space(pub u8);

impl Space {
    pub const GENERIC: Self = Self(0);
    pub const GLOBAL: Self = Self(1);
    pub const SHARED: Self = Self(3);
    pub const CONSTANT: Self = Self(4);
    pub const LOCAL: Self = Self(5);
    pub const TENSOR: Self = Self(6);
    pub const SHARED_CLUSTER: Self = Self(7);
    pub const PARAM: Self = Self(101);
    /// Of a type that is no pointer.
    pub const NONE: Self = Self(u8::MAX);
}

/// What a scalar is, or what each lane of a vector is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TypeKind {
    Void,
    Int,
    Half,
    BFloat,
    Float,
    Double,
    Ptr,
    Aggregate,
}

/// A tag of four bits, then 14 of width and 13 of lanes, so that most questions take one comparison. The tag is the kind,
/// or for a pointer, 8 plus its place in `SPACES`. An aggregate has the top bit, and its index in [`Types`] after the tag.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Type(u32);

const TAG: u32 = 15;
const POINTER: u32 = 8;
const WIDTH_SHIFT: u32 = 4;
const LANES_SHIFT: u32 = 18;
const LANES: u32 = u32::MAX << LANES_SHIFT;
const AGGREGATE: u32 = 1 << 31;
const _: () = assert!(limits::VECTOR_LANES < AGGREGATE >> LANES_SHIFT);

/// Each is at its own number, but for `PARAM`, which takes the one that NVVM leaves out.
const SPACES: [u8; 8] = [0, 1, Space::PARAM.0, 3, 4, 5, 6, 7];

impl Type {
    pub const VOID: Self = Self(0);
    pub const I1: Self = Self::int(1);
    pub const I8: Self = Self::int(8);
    pub const I16: Self = Self::int(16);
    pub const I32: Self = Self::int(32);
    pub const I64: Self = Self::int(64);
    pub const I128: Self = Self::int(128);
    pub const F16: Self = Self(TypeKind::Half as u32 | 16 << WIDTH_SHIFT);
    pub const BF16: Self = Self(TypeKind::BFloat as u32 | 16 << WIDTH_SHIFT);
    pub const F32: Self = Self(TypeKind::Float as u32 | 32 << WIDTH_SHIFT);
    pub const F64: Self = Self(TypeKind::Double as u32 | 64 << WIDTH_SHIFT);
    pub const F16X2: Self = Self::F16.vector(2);
    pub const BF16X2: Self = Self::BF16.vector(2);
    pub const PTR: Self = Self::ptr(Space::GENERIC);

    /// `bits` runs from 1 to twice `limits::INTEGER_BITS`.
    #[inline]
    pub const fn int(bits: u32) -> Self {
        Self(TypeKind::Int as u32 | bits << WIDTH_SHIFT)
    }

    /// A 64-bit pointer.
    #[inline]
    pub const fn ptr(space: Space) -> Self {
        Self::pointer(space, 64)
    }

    /// A 32-bit pointer.
    #[inline]
    pub const fn short_ptr(space: Space) -> Self {
        Self::pointer(space, 32)
    }

    #[inline]
    const fn pointer(space: Space, bits: u32) -> Self {
        let place = if space.0 < 8 { space.0 } else { 2 };
        Self(POINTER | place as u32 | bits << WIDTH_SHIFT)
    }

    /// A vector of this scalar. `lanes` runs from 1 to `limits::VECTOR_LANES`; 0 gives the scalar itself.
    #[inline]
    pub const fn vector(self, lanes: u32) -> Self {
        Self(self.0 | lanes << LANES_SHIFT)
    }

    /// For hashing.
    #[inline]
    pub const fn to_raw(self) -> u32 {
        self.0
    }

    #[inline]
    pub const fn kind(self) -> TypeKind {
        use TypeKind::*;
        const KINDS: [TypeKind; 8] = [Void, Int, Half, BFloat, Float, Double, Ptr, Aggregate];
        if self.0 & POINTER != 0 { Ptr } else { KINDS[self.0 as usize & 7] }
    }

    #[inline]
    pub const fn is_aggregate(self) -> bool {
        self.0 >= AGGREGATE
    }

    /// 0 unless this is a vector.
    #[inline]
    pub const fn lanes(self) -> u32 {
        if self.is_aggregate() { 0 } else { self.0 >> LANES_SHIFT }
    }

    #[inline]
    pub const fn is_vector(self) -> bool {
        self.lanes() != 0
    }

    /// A vector's lane; any other type as it is.
    #[inline]
    pub const fn scalar(self) -> Self {
        if self.is_aggregate() { self } else { Self(self.0 & !LANES) }
    }

    /// A scalar integer.
    #[inline]
    pub const fn is_int(self) -> bool {
        self.0 & (TAG | LANES) == TypeKind::Int as u32
    }

    /// A scalar pointer.
    #[inline]
    pub const fn is_ptr(self) -> bool {
        self.0 & (POINTER | LANES) == POINTER
    }

    /// A scalar of one of the four floating-point types.
    #[inline]
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::BF16 | Self::F32 | Self::F64)
    }

    /// Two 16-bit floats, which share a register.
    #[inline]
    pub const fn is_packed(self) -> bool {
        matches!(self, Self::F16X2 | Self::BF16X2)
    }

    /// Whether a value of this type fits one register. `scalarize` splits all others into such parts.
    #[inline]
    pub const fn fits_register(self) -> bool {
        self.0 >> WIDTH_SHIFT <= 64 || self.is_packed()
    }

    /// Whether a call passes a value of this type as an array of bytes, which has an alignment of its own.
    #[inline]
    pub const fn is_passed_as_bytes(self) -> bool {
        !self.fits_register() || matches!(self.kind(), TypeKind::Half | TypeKind::BFloat)
    }

    /// The width of a scalar, or of each lane. Not for aggregates.
    #[inline]
    pub const fn bits(self) -> u32 {
        (self.0 & !LANES) >> WIDTH_SHIFT
    }

    /// The width of all lanes together. Not for aggregates.
    #[inline]
    pub const fn total_bits(self) -> u32 {
        if self.0 & LANES == 0 {
            return self.0 >> WIDTH_SHIFT;
        }
        std::hint::cold_path();
        self.bits() * (self.0 >> LANES_SHIFT)
    }

    /// The bytes that a load or store of this type touches. Not for aggregates.
    #[inline]
    pub const fn bytes(self) -> u32 {
        self.total_bits().div_ceil(8)
    }

    /// Ones in the bits that a simple type has.
    #[inline]
    pub const fn mask(self) -> u64 {
        if self.total_bits() >= 64 { u64::MAX } else { (1 << self.total_bits()) - 1 }
    }

    /// `bits` of a simple integer or pointer type, read as a signed number.
    #[inline]
    pub const fn signed(self, bits: u64) -> i64 {
        let spare = 64 - self.bits();
        (bits << spare) as i64 >> spare
    }

    /// The address space of a pointer, or of a vector of them.
    #[inline]
    pub const fn space(self) -> Space {
        if self.0 & POINTER != 0 { Space(SPACES[self.0 as usize & 7]) } else { Space::NONE }
    }

    /// The integer type as wide as this scalar, or the vector of such.
    #[inline]
    pub const fn as_int(self) -> Self {
        Self::int(self.bits()).vector(self.lanes())
    }
}

/// LLVM's spelling, for messages. `Types::name` also spells out aggregates.
impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind() {
            _ if self.is_vector() => write!(out, "<{} x {}>", self.lanes(), self.scalar()),
            TypeKind::Void => out.write_str("void"),
            TypeKind::Int => write!(out, "i{}", self.bits()),
            TypeKind::Half => out.write_str("half"),
            TypeKind::BFloat => out.write_str("bfloat"),
            TypeKind::Float => out.write_str("float"),
            TypeKind::Double => out.write_str("double"),
            TypeKind::Ptr if self.space() == Space::GENERIC => out.write_str("ptr"),
            TypeKind::Ptr => write!(out, "ptr addrspace({})", self.space().0),
            TypeKind::Aggregate => out.write_str("aggregate"),
        }
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Aggregate {
    pub shape: Shape,
    pub size: u64,
    /// Log2 of the alignment.
    pub align: u8,
    /// How many scalars and vectors it holds, at any depth. Saturates.
    pub leaves: u64,
    /// How many registers it takes. Saturates.
    pub parts: u64,
    /// The name of the floating-point type that it stands for: see [`Types::foreign_float`].
    pub foreign: Option<&'static str>,
    /// What [`Types::passed`] gives, where that is another type.
    passed: Option<Type>,
    depth: u32,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub enum Shape {
    Struct { fields: Box<[Field]>, packed: bool },
    Array { element: Type, count: u64 },
}

/// A member of a struct, or an element of an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Field {
    pub ty: Type,
    pub offset: u64,
    /// How many leaves of the aggregate come before it.
    pub first_leaf: u64,
}

/// A type, with the room that some data layout gives it.
#[derive(Clone, Copy)]
pub struct Footprint {
    pub ty: Type,
    pub size: u64,
    /// Log2 of the alignment.
    pub align: u8,
}

id!(AggregateId);

/// Log2 of the alignment of the widest integers, in the target's data layout.
const WIDEST_INTEGER_ALIGN: u8 = 5;

/// Past this many bytes, the name of a type is cut short. Shared members can make it exponentially long.
const NAME_BYTES: usize = 1024;

/// The structs and arrays of a program. They are compared by structure; names are not kept.
///
/// Each carries its own offsets and size, so modules with different data layouts can be linked. Scalars and vectors
/// are measured by the target's layout, which is the one that calls use.
#[derive(Default)]
pub struct Types(Interner<AggregateId, Aggregate>);

impl Types {
    fn footprint(&self, ty: Type) -> Footprint {
        Footprint { ty, size: self.size(ty), align: self.align(ty) }
    }

    /// A struct in the target's data layout.
    pub fn structure(&self, members: &[Type], packed: bool) -> Result<Type> {
        let members: Vec<_> = members.iter().map(|&ty| self.footprint(ty)).collect();
        self.structure_of(&members, packed, 0)
    }

    /// `least_align` is log2 of the alignment that every struct has, unless it is packed.
    pub fn structure_of(&self, members: &[Footprint], packed: bool, least_align: u8) -> Result<Type> {
        self.add(self.lay_out(members, packed, least_align)?)
    }

    fn lay_out(&self, members: &[Footprint], packed: bool, least_align: u8) -> Result<Aggregate> {
        let mut align = if packed { 0 } else { least_align };
        let (mut size, mut leaves, mut parts, mut depth) = (0u64, 0u64, 0u64, 0);
        let mut fields = Vec::with_capacity(members.len());
        for member in members {
            let field_align = if packed { 0 } else { member.align };
            let offset = size.checked_next_multiple_of(1 << field_align).ok_or_else(too_large)?;
            fields.push(Field { ty: member.ty, offset, first_leaf: leaves });
            size = offset.checked_add(member.size).ok_or_else(too_large)?;
            align = align.max(field_align);
            leaves = leaves.saturating_add(self.leaf_count(member.ty));
            parts = parts.saturating_add(self.part_count(member.ty));
            depth = depth.max(self.depth(member.ty));
        }
        let mut passed = None;
        if members.iter().any(|member| self.passed(member.ty) != member.ty) {
            let widened: Vec<_> = members.iter().map(|member| self.passed(member.ty)).collect();
            passed = Some(self.structure(&widened, packed)?);
        }
        let size = size.checked_next_multiple_of(1 << align).ok_or_else(too_large)?;
        let shape = Shape::Struct { fields: fields.into(), packed };
        Ok(Aggregate { shape, size, align, leaves, parts, foreign: None, passed, depth: depth + 1 })
    }

    /// An array in the target's data layout.
    pub fn array(&self, element: Type, count: u64) -> Result<Type> {
        self.array_of(self.footprint(element), count)
    }

    pub fn array_of(&self, element: Footprint, count: u64) -> Result<Type> {
        let widened = self.passed(element.ty);
        self.add(Aggregate {
            shape: Shape::Array { element: element.ty, count },
            size: element.size.checked_mul(count).ok_or_else(too_large)?,
            align: element.align,
            leaves: self.leaf_count(element.ty).saturating_mul(count),
            parts: self.part_count(element.ty).saturating_mul(count),
            foreign: None,
            passed: if widened == element.ty { None } else { Some(self.array(widened, count)?) },
            depth: self.depth(element.ty) + 1,
        })
    }

    /// A floating-point type that a GPU cannot compute with, such as `fp128`. It is a struct around its `bits`, so
    /// that it can be stored and moved, and no arithmetic takes it.
    pub fn foreign_float(&self, name: &'static str, bits: Footprint) -> Result<Type> {
        self.add(Aggregate { foreign: Some(name), ..self.lay_out(&[bits], false, 0)? })
    }

    fn add(&self, aggregate: Aggregate) -> Result<Type> {
        if aggregate.depth > limits::NESTING {
            return Err(Error::limit(format!("a type is nested more than {} levels deep", limits::NESTING)));
        }
        Ok(Type(AGGREGATE | TypeKind::Aggregate as u32 | self.0.intern(aggregate).0 << WIDTH_SHIFT))
    }

    #[inline]
    pub fn aggregate(&self, ty: Type) -> Option<&Aggregate> {
        ty.is_aggregate().then(|| &self.0[AggregateId((ty.0 & !AGGREGATE) >> WIDTH_SHIFT)])
    }

    fn depth(&self, ty: Type) -> u32 {
        self.aggregate(ty).map_or(0, |aggregate| aggregate.depth)
    }

    /// The distance between two elements of an array of `ty`.
    #[inline]
    pub fn size(&self, ty: Type) -> u64 {
        self.aggregate(ty).map_or_else(|| u64::from(ty.bytes()).next_multiple_of(1 << self.align(ty)), |it| it.size)
    }

    /// Log2 of the alignment.
    #[inline]
    pub fn align(&self, ty: Type) -> u8 {
        let natural = || ty.bytes().next_power_of_two().ilog2() as u8;
        match self.aggregate(ty) {
            Some(aggregate) => aggregate.align,
            None if ty.is_vector() => natural(),
            None => natural().min(WIDEST_INTEGER_ALIGN),
        }
    }

    /// The member at `index` of a struct or array.
    #[inline]
    pub fn field(&self, ty: Type, index: u64) -> Option<Field> {
        let aggregate = self.aggregate(ty)?;
        match aggregate.shape {
            Shape::Struct { ref fields, .. } => fields.get(usize::try_from(index).ok()?).copied(),
            Shape::Array { element, count } => (index < count).then(|| Field {
                ty: element,
                offset: index * (aggregate.size / count),
                first_leaf: index.saturating_mul(self.leaf_count(element)),
            }),
        }
    }

    #[inline]
    pub fn leaf_count(&self, ty: Type) -> u64 {
        self.aggregate(ty).map_or(u64::from(ty != Type::VOID), |aggregate| aggregate.leaves)
    }

    #[inline]
    pub fn part_count(&self, ty: Type) -> u64 {
        match self.aggregate(ty) {
            Some(aggregate) => aggregate.parts,
            None if splits_into_pairs(ty) => u64::from(ty.lanes() / 2),
            None => u64::from(ty.lanes().max(1) * ty.bits().div_ceil(64)),
        }
    }

    /// Visits the scalars and vectors in `ty`, each with its byte offset. Check `leaf_count` first.
    pub fn for_each_leaf(&self, ty: Type, offset: u64, visit: &mut impl FnMut(Type, u64)) {
        match self.aggregate(ty) {
            None if ty == Type::VOID => {}
            None => visit(ty, offset),
            Some(Aggregate { leaves: 0, .. }) => {}
            Some(Aggregate { shape: Shape::Struct { fields, .. }, .. }) => {
                fields.iter().for_each(|field| self.for_each_leaf(field.ty, offset + field.offset, visit));
            }
            Some(&Aggregate { shape: Shape::Array { element, count }, size, .. }) => {
                (0..count).for_each(|index| self.for_each_leaf(element, offset + index * (size / count), visit));
            }
        }
    }

    /// Visits the simple types that `ty` splits into, each with its byte offset. Check `part_count` first.
    ///
    /// A vector with an even number of 16-bit floats splits into pairs, and any other into lanes. A wide integer
    /// splits into `i64`s, lowest first, and then whatever is left. Each lane starts on a byte here, though memory
    /// packs lanes such as `i1` more tightly.
    pub fn for_each_part(&self, ty: Type, visit: &mut impl FnMut(Type, u64)) {
        self.for_each_leaf(ty, 0, &mut |leaf, offset| {
            let lane = leaf.scalar();
            if splits_into_pairs(leaf) {
                return (0..leaf.lanes() / 2).for_each(|pair| visit(lane.vector(2), offset + u64::from(pair * 4)));
            }
            for start in (0..leaf.lanes().max(1)).map(|index| offset + u64::from(index * lane.bytes())) {
                if lane.bits() <= 64 {
                    visit(lane, start);
                    continue;
                }
                for low in (0..lane.bits()).step_by(64) {
                    visit(Type::int((lane.bits() - low).min(64)), start + u64::from(low / 8));
                }
            }
        });
    }

    /// The type whose layout carries `ty` through a call. It has as many parts, but the lanes of each vector are
    /// widened to 1, 2, 4 or a multiple of 8 bytes.
    #[inline]
    pub fn passed(&self, ty: Type) -> Type {
        if let Some(aggregate) = self.aggregate(ty) {
            return aggregate.passed.unwrap_or(ty);
        }
        if !ty.is_vector() || ty.kind() != TypeKind::Int {
            return ty;
        }
        let bits = if ty.bits() > 64 { ty.bits().next_multiple_of(64) } else { ty.bits().next_power_of_two().max(8) };
        Type::int(bits).vector(ty.lanes())
    }

    /// LLVM's spelling of a type, for messages.
    pub fn name(&self, ty: Type) -> String {
        let mut name = String::new();
        self.write_name(ty, &mut name);
        name
    }

    fn write_name(&self, ty: Type, out: &mut String) {
        match self.aggregate(ty) {
            None => out.push_str(&ty.to_string()),
            Some(Aggregate { foreign: Some(name), .. }) => out.push_str(name),
            Some(Aggregate { shape: Shape::Array { element, count }, .. }) => {
                out.push_str(&format!("[{count} x "));
                self.write_name(*element, out);
                out.push(']');
            }
            Some(Aggregate { shape: Shape::Struct { fields, packed }, .. }) => {
                out.push_str(if *packed { "<{ " } else { "{ " });
                for (index, field) in fields.iter().enumerate() {
                    out.push_str(if index == 0 { "" } else { ", " });
                    if out.len() > NAME_BYTES {
                        out.push_str("...");
                        break;
                    }
                    self.write_name(field.ty, out);
                }
                out.push_str(if *packed { " }>" } else { " }" });
            }
        }
    }
}

fn splits_into_pairs(ty: Type) -> bool {
    matches!(ty.kind(), TypeKind::Half | TypeKind::BFloat) && ty.is_vector() && ty.lanes().is_multiple_of(2)
}

fn too_large() -> Error {
    Error::limit("a type is larger than the address space")
}
