//! Finds the stack objects, and what is done with the address of each.

use heddle_components::id;
use heddle_components::prelude::*;

id!(
    /// 0 stands for memory that is no stack object.
    ObjectId
);

/// Where a pointer points.
#[derive(Clone, Copy, Default)]
pub struct Address {
    pub object: ObjectId,
    /// `VARIABLE` where it is not a constant inside the object.
    pub offset: u32,
}

const VARIABLE: u32 = u32::MAX;
/// How deep to look into an index for a load.
const MOST_INDEX_DEPTH: u32 = 6;

impl Address {
    #[inline(always)]
    pub fn is_in_object(self) -> bool {
        self.object != ObjectId(0)
    }
}

#[derive(Clone, Copy, Default)]
pub struct Object {
    pub size: u32,
    pub align: u8,
    /// The type of its accesses, while they all have one and cover it whole.
    pub whole: Type,
    pub holds_address: bool,
    /// Whether it is accessed in parts, with several types, or by a copy or a fill.
    mixed: bool,
    /// Too large to split.
    too_large: bool,
    escapes: bool,
    /// Whether some access is not at a constant offset inside it.
    indexed: bool,
    read: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    /// It stays in memory.
    Stays,
    /// Nothing reads it, so its writes go.
    Unread,
    /// It becomes one variable.
    Whole,
    /// It becomes a variable for each piece.
    Split,
}

impl Object {
    #[inline]
    pub fn fate(&self) -> Fate {
        match self {
            Self { escapes: true, .. } => Fate::Stays,
            Self { read: false, .. } => Fate::Unread,
            Self { indexed: true, .. } | Self { mixed: true, too_large: true, .. } => Fate::Stays,
            Self { mixed: true, .. } => Fate::Split,
            _ => Fate::Whole,
        }
    }
}

#[derive(Default)]
pub struct Survey {
    pub objects: Table<ObjectId, Object>,
    addresses: Table<Value, Address>,
    /// The instructions that access some object or compute an address in one, in order.
    pub touches: Vec<Value>,
    /// The loads through a phi or a select.
    pub chosen_loads: Vec<Value>,
    phis: Vec<Value>,
    max_bytes: u32,
}

impl Survey {
    #[inline]
    pub fn address(&self, pointer: Value) -> Address {
        self.addresses.get(pointer).copied().unwrap_or_default()
    }

    /// Whether `bytes` can be read at `pointer` without leaving a stack object.
    pub fn is_inside(&self, pointer: Value, bytes: u64) -> bool {
        let address = self.address(pointer);
        address.is_in_object()
            && u64::from(address.offset).saturating_add(bytes) <= u64::from(self.objects[address.object].size)
    }

    /// Log2 of the alignment at `offset` bytes past a pointer that `is_inside` its object.
    pub fn alignment(&self, pointer: Value, offset: i64) -> u8 {
        let address = self.address(pointer);
        align_at(self.objects[address.object].align, i64::from(address.offset) + offset)
    }

    /// Whether an object that stays is indexed by a value that is loaded from one.
    pub fn has_loaded_index(&self, f: &Func) -> bool {
        self.touches.iter().any(|&value| {
            let Inst { op, args: [base, offset, _], .. } = f[value];
            op == Op::PtrAdd
                && !self.objects[self.address(base).object].escapes
                && self.is_loaded(f, offset, MOST_INDEX_DEPTH)
        })
    }

    fn is_loaded(&self, f: &Func, index: Value, depth: u32) -> bool {
        let index = f.resolve(index);
        match f[index].op {
            Op::Load => self.address(f[index].args[0]).is_in_object(),
            op if depth > 0 && (op.is_int_arithmetic() || op.is_cast()) => {
                f.operands(index).iter().any(|&operand| self.is_loaded(f, operand, depth - 1))
            }
            _ => false,
        }
    }

    /// Also resolves replacements.
    pub fn take(&mut self, f: &mut Func, cfg: &Cfg, max_bytes: u32) {
        self.max_bytes = max_bytes;
        self.objects.reset(1, Object { escapes: true, ..Object::default() });
        self.addresses.reset(f.value_count(), Address::default());
        self.touches.clear();
        self.chosen_loads.clear();
        let has_replacements = std::mem::take(&mut f.state.has_replacements);
        for &block in &cfg.order {
            let mut walk = f.walk(block);
            while let Some(value) = walk.next(f) {
                if has_replacements {
                    f.resolve_operands(value);
                }
                self.visit(f, value);
            }
        }
        while let Some(phi) = self.phis.pop() {
            f.operands(phi).iter().for_each(|&operand| _ = self.escape(f, operand));
        }
    }

    #[inline(always)]
    fn locate(&mut self, f: &Func, pointer: Value) -> Address {
        let inst = &f[pointer];
        if inst.op == Op::Alloca && !self.addresses[pointer].is_in_object() {
            self.addresses[pointer].object = ObjectId::new(self.objects.0.len());
            let too_large = inst.imm > self.max_bytes;
            self.objects.0.push(Object { size: inst.imm, align: inst.aux, too_large, ..Object::default() });
        }
        self.addresses[pointer]
    }

    /// Tells whether `value` was an address in an object.
    #[inline(always)]
    fn escape(&mut self, f: &Func, value: Value) -> bool {
        let address = self.locate(f, value);
        self.objects[address.object].escapes = true;
        address.is_in_object()
    }

    #[inline(always)]
    fn visit(&mut self, f: &Func, value: Value) {
        let inst = &f[value];
        let [first, second, third] = inst.args;
        let touched = match inst.op {
            Op::PtrAdd | Op::SpaceCast => {
                let mut address = self.locate(f, first);
                if inst.op == Op::PtrAdd && address.offset != VARIABLE {
                    let offset = f.signed_constant(second).and_then(|step| step.checked_add(address.offset.into()));
                    address.offset = offset.and_then(|offset| u32::try_from(offset).ok()).unwrap_or(VARIABLE);
                }
                self.addresses[value] = address;
                address.is_in_object()
            }
            Op::Load if inst.is_plain_access() && inst.ty.fits_register() => {
                if matches!(f[f.split_offset(first).0].op, Op::Phi | Op::Select) {
                    self.chosen_loads.push(value);
                }
                self.access(f, value, first, inst.ty, Some(inst.ty.bytes().into()), true)
            }
            Op::Store if inst.is_plain_access() && f.ty(second).fits_register() => {
                let ty = f.ty(second);
                if ty.is_ptr() && self.escape(f, second) {
                    let object = self.locate(f, first).object;
                    self.objects[object].holds_address = true;
                }
                self.access(f, value, first, ty, Some(ty.bytes().into()), false)
            }
            Op::Memcpy | Op::Memmove if inst.is_plain_access() => {
                let length = f.constant(third);
                self.access(f, value, first, Type::VOID, length, false)
                    | self.access(f, value, second, Type::VOID, length, true)
            }
            Op::Memset if inst.is_plain_access() => self.access(f, value, first, Type::VOID, f.constant(third), false),
            Op::LifetimeStart | Op::LifetimeEnd => self.locate(f, first).is_in_object(),
            Op::Phi => {
                if inst.ty.is_ptr() {
                    self.phis.push(value);
                }
                false
            }
            op if op.takes_only_numbers() || op == Op::Part => false,
            _ => {
                for &operand in f.operands(value).iter().filter(|&&operand| f.ty(operand).is_ptr()) {
                    self.escape(f, operand);
                }
                false
            }
        };
        if touched {
            self.touches.push(value);
        }
    }

    /// `ty` is void for a copy or a fill.
    #[inline(always)]
    fn access(&mut self, f: &Func, user: Value, pointer: Value, ty: Type, bytes: Option<u64>, reads: bool) -> bool {
        let mut address = self.locate(f, pointer);
        if !address.is_in_object() {
            return false;
        }
        // An access as large as its object can only be at the start. That speaks for the pointer's other users
        // only if the access runs whenever the pointer is computed.
        if address.offset == VARIABLE
            && bytes == Some(self.objects[address.object].size.into())
            && f.block_of(user) == f.block_of(pointer)
        {
            address.offset = 0;
            self.addresses[pointer].offset = 0;
        }
        let inside = bytes.is_some_and(|bytes| self.is_inside(pointer, bytes));
        let object = &mut self.objects[address.object];
        object.read |= reads;
        object.indexed |= !inside;
        object.mixed |= ty == Type::VOID || address.offset != 0 || (object.whole != ty && object.whole != Type::VOID);
        object.whole = ty;
        true
    }
}
