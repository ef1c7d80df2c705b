//! Types, the constants that fit a register, and the data layout that goes with them.

use std::cell::{Cell, RefCell};

use heddle_components::prelude::*;

use super::syntax::when;
use crate::model::layout::TARGET_ALIGNMENTS;
use crate::model::types::OTHER_WIDTH;

/// A struct whose spelling has more bytes than this gets a name. Shared members can make it exponentially long.
const LONGEST_TYPE: usize = 4096;

/// The address spaces whose pointers may have 32 bits.
const NARROWABLE_SPACES: std::ops::RangeInclusive<u8> = 3..=7;

/// Spells types, and notes what the module must declare for them.
pub struct TypePrinter<'a> {
    program: &'a Program,
    uses_other_width: Cell<bool>,
    /// The structs that are too long to spell at each use.
    struct_names: RefCell<FastMap<Type, String>>,
    definitions: RefCell<String>,
}

impl<'a> TypePrinter<'a> {
    pub fn new(program: &'a Program) -> Self {
        Self {
            program,
            uses_other_width: Cell::new(false),
            struct_names: RefCell::default(),
            definitions: RefCell::default(),
        }
    }

    /// The pointer type that the printed data layout gives a space.
    pub fn pointer(&self, space: Space) -> Type {
        let is_short = space == Space::TENSOR || (self.program.short_pointers && NARROWABLE_SPACES.contains(&space.0));
        if is_short { Type::short_ptr(space) } else { Type::ptr(space) }
    }

    /// For the types that have been spelled so far.
    pub fn data_layout(&self) -> String {
        let mut items = vec!["e".to_owned()];
        for space in NARROWABLE_SPACES {
            if self.pointer(Space(space)).bits() == 32 {
                items.push(format!("p{space}:32:32"));
            } else if self.uses_other_width.get() {
                items.push(format!("p{}:32:32", space + OTHER_WIDTH));
            }
        }
        match self.program.alignments.as_deref().unwrap_or(TARGET_ALIGNMENTS) {
            "" => {}
            alignments => items.push(alignments.to_owned()),
        }
        items.join("-") + "-n16:32:64"
    }

    /// Of the structs that have got a name so far.
    pub fn definitions(&self) -> String {
        self.definitions.borrow().clone()
    }

    /// LLVM has one width for each space, so a pointer of the other width is given a space of its own.
    fn space_number(&self, pointer: Type) -> u8 {
        let space = pointer.space();
        if pointer.scalar() == self.pointer(space) {
            return space.0;
        }
        self.uses_other_width.set(true);
        space.0.wrapping_add(OTHER_WIDTH)
    }

    pub fn spell(&self, ty: Type) -> String {
        match self.program.types.aggregate(ty).map(|aggregate| &aggregate.shape) {
            Some(Shape::Array { element, count }) => format!("[{count} x {}]", self.spell(*element)),
            Some(Shape::Struct { .. }) if let Some(name) = self.struct_names.borrow().get(&ty) => name.clone(),
            Some(Shape::Struct { fields, packed }) => {
                let fields: Vec<_> = fields.iter().map(|field| self.spell(field.ty)).collect();
                let spelling = format!("{}{{ {} }}{}", when(*packed, "<"), fields.join(", "), when(*packed, ">"));
                if spelling.len() <= LONGEST_TYPE { spelling } else { self.name_struct(ty, &spelling) }
            }
            None if ty.is_vector() => format!("<{} x {}>", ty.lanes(), self.spell(ty.scalar())),
            None if ty.is_ptr() && ty != Type::PTR => format!("ptr addrspace({})", self.space_number(ty)),
            None => ty.to_string(),
        }
    }

    fn name_struct(&self, ty: Type, spelling: &str) -> String {
        let mut names = self.struct_names.borrow_mut();
        let name = format!("%type{}", names.len());
        *self.definitions.borrow_mut() += &format!("{name} = type {spelling}\n");
        names.insert(ty, name.clone());
        name
    }

    /// A type as the name of an overloaded intrinsic spells it.
    pub fn mangled(&self, ty: Type) -> String {
        match ty.kind() {
            _ if ty.is_vector() => format!("v{}{}", ty.lanes(), self.mangled(ty.scalar())),
            TypeKind::Ptr => format!("p{}", self.space_number(ty)),
            TypeKind::Int => ty.to_string(),
            TypeKind::BFloat => "bf16".to_owned(),
            _ => format!("f{}", ty.bits()),
        }
    }

    /// A constant that fits a register.
    pub fn number(&self, ty: Type, bits: u64) -> String {
        if ty.is_packed() {
            let lane = ty.scalar();
            return format!("<{lane} {}, {lane} {}>", self.number(lane, bits & 0xffff), self.number(lane, bits >> 16));
        }
        match ty.kind() {
            TypeKind::Ptr if bits == 0 => "null".to_owned(),
            TypeKind::Ptr => format!("inttoptr ({} {} to {})", ty.as_int(), ty.signed(bits), self.spell(ty)),
            TypeKind::Half => format!("0xH{bits:04X}"),
            TypeKind::BFloat => format!("0xR{bits:04X}"),
            TypeKind::Float => double_literal(widen_float(bits as u32)),
            TypeKind::Double => double_literal(bits),
            _ if ty == Type::I1 => (bits != 0).to_string(),
            _ => ty.signed(bits).to_string(),
        }
    }

    /// The attributes of a parameter or result that are part of the ABI, each followed by a space.
    pub fn abi_attributes(&self, param: &AbiParam) -> String {
        let mut text = match param.extension {
            Extension::None => String::new(),
            Extension::Zero => "zeroext ".to_owned(),
            Extension::Sign => "signext ".to_owned(),
        };
        if let Some(object) = param.byval {
            text += &format!("byval({}) ", self.spell(object));
        }
        match param.align.map(|log2| 1u64 << log2) {
            Some(bytes) if param.byval.is_some() => text += &format!("align {bytes} "),
            Some(bytes) => text += &format!("alignstack({bytes}) "),
            None => {}
        }
        text
    }
}

/// The bits of the `double` that equals a `float`. A conversion would make a signalling NaN quiet.
fn widen_float(bits: u32) -> u64 {
    let value = f32::from_bits(bits);
    if !value.is_nan() {
        return f64::from(value).to_bits();
    }
    let sign = u64::from(bits >> 31) << 63;
    let payload = u64::from(bits & 0x7f_ffff) << (f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS);
    sign | f64::INFINITY.to_bits() | payload
}

/// In decimal where that is short, and otherwise as bits.
fn double_literal(bits: u64) -> String {
    let decimal = format!("{:?}", f64::from_bits(bits));
    if decimal.contains('.') && decimal.len() <= 12 { decimal } else { format!("0x{bits:016X}") }
}
