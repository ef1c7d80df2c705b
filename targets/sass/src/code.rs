//! A function as sm_90 instructions: first on virtual registers of 32 bits, and then on the hardware's.
//!
//! An operand of several words names the first of as many virtual registers with consecutive numbers, which
//! allocation keeps together. Each word still has a life of its own.

use std::ops::Range;

use bevy_ecs::prelude::Component;
use heddle_components::prelude::SymbolId;

use crate::isa::{Op, abi};

/// After allocation, the predicates are numbered from here, so that they and the registers can share a table.
pub const FIRST_PREDICATE: u32 = 256;

/// No block, instruction or register.
pub const NONE: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Kind {
    /// These two share one numbering until they are allocated.
    Register,
    Predicate,
    /// A register of the hardware's, ahead of allocation.
    Fixed,
    Uniform,
    /// Zero also stands for the zero register, at any width.
    Immediate,
    /// The predicate that always holds.
    True,
    /// The word at this offset in constant bank 0.
    Constant,
    /// A row of `Code::links`.
    Link,
    Label,
    #[default]
    Absent,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Operand {
    pub value: u32,
    pub kind: Kind,
    /// In words.
    pub width: u8,
    /// `NEGATED` and `ABSOLUTE`.
    pub marks: u8,
    /// Which half or byte is read.
    pub part: u8,
}

/// A predicate's opposite, a number's negative, or beside a carry its complement.
pub const NEGATED: u8 = 1;
pub const ABSOLUTE: u8 = 2;
/// Values of `Operand::part` that give both lanes of a half instruction the same half.
pub const LOWER_HALF: u8 = 2;
pub const UPPER_HALF: u8 = 3;

impl Operand {
    pub const ABSENT: Self = Self { width: 0, ..Self::new(Kind::Absent, 0) };
    pub const ZERO: Self = Self::immediate(0);
    pub const TRUE: Self = Self::new(Kind::True, 0);
    pub const FALSE: Self = Self { marks: NEGATED, ..Self::TRUE };

    #[inline(always)]
    pub const fn new(kind: Kind, value: u32) -> Self {
        Self { value, kind, width: 1, marks: 0, part: 0 }
    }

    #[inline(always)]
    pub const fn immediate(value: u32) -> Self {
        Self::new(Kind::Immediate, value)
    }

    #[inline(always)]
    pub const fn register(number: u32) -> Self {
        Self::new(Kind::Register, number)
    }

    #[inline(always)]
    pub const fn wide(self, width: usize) -> Self {
        Self { width: width as u8, ..self }
    }

    #[inline(always)]
    pub const fn negated(self) -> Self {
        Self { marks: self.marks ^ NEGATED, ..self }
    }

    #[inline(always)]
    pub const fn negated_if(self, condition: bool) -> Self {
        if condition { self.negated() } else { self }
    }

    #[inline(always)]
    pub const fn unmarked(self) -> Self {
        Self { marks: 0, part: 0, ..self }
    }

    /// One word of a register or a constant.
    #[inline(always)]
    pub fn word(self, index: usize) -> Self {
        let step = match self.kind {
            Kind::Constant => 4,
            Kind::Immediate => 0,
            _ => 1,
        };
        Self::new(self.kind, self.value + step * index as u32)
    }

    /// Whether allocation decides which register or predicate it is.
    #[inline(always)]
    pub fn is_allocated(self) -> bool {
        self.kind as u8 <= Kind::Predicate as u8
    }

    #[inline(always)]
    pub fn is_present(self) -> bool {
        self.kind != Kind::Absent
    }

    #[inline(always)]
    pub fn is_negated(self) -> bool {
        self.marks & NEGATED != 0
    }

    #[inline(always)]
    pub fn is_zero(self) -> bool {
        self.kind == Kind::Immediate && self.value == 0
    }

    /// Whether it fits a field that takes only a register.
    #[inline(always)]
    pub fn fits_register_field(self) -> bool {
        matches!(self.kind, Kind::Register | Kind::Fixed | Kind::Absent) || self.is_zero()
    }

    #[inline(always)]
    pub fn as_immediate(self) -> Option<u32> {
        (self.kind == Kind::Immediate).then_some(self.value)
    }

    /// The numbers of its registers.
    #[inline(always)]
    pub fn numbers(self) -> Range<usize> {
        self.value as usize..self.value as usize + usize::from(self.width)
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct InstFlags: u8 {
        /// Where its guard fails, its results keep values that are still needed.
        const MERGES = 1;
        /// A volatile or atomic access, which is never dropped and keeps its place among the others.
        const STRONG = 1 << 1;
        /// Of `Exit`: the program does not mean to get here.
        const DEAD_END = 1 << 2;
        /// Of a collective: its mask is the whole warp, and the register in the mask's place is free to hold that.
        const WHOLE_WARP = 1 << 3;
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Inst {
    pub results: [Operand; 2],
    /// Four operands, and then the guard.
    pub sources: [Operand; 5],
    pub modifiers: u32,
    /// A row of the function's source locations.
    pub location: u32,
    /// A field outside the modifiers, whose meaning the instruction's row gives.
    pub extra: u16,
    pub op: Op,
    pub flags: InstFlags,
}

/// The index of the guard in `Inst::sources`.
pub const GUARD: usize = 4;
/// The index of a collective's mask.
pub const MASK: usize = 3;

impl Inst {
    #[inline(always)]
    pub fn new(op: Op, modifiers: u32, result: Operand, operands: &[Operand]) -> Self {
        let mut sources = [Operand::ABSENT; 5];
        for (source, &operand) in sources.iter_mut().zip(operands) {
            *source = operand;
        }
        let results = [result, Operand::ABSENT];
        Self { results, sources, modifiers, location: 0, extra: 0, op, flags: InstFlags::empty() }
    }

    /// One without results or modifiers.
    #[inline(always)]
    pub fn plain(op: Op, operands: &[Operand]) -> Self {
        Self::new(op, 0, Operand::ABSENT, operands)
    }

    /// A copy of a word or of a predicate.
    #[inline]
    pub fn copy(to: Operand, from: Operand) -> Self {
        use crate::isa::modifiers::logic;
        if to.kind == Kind::Predicate {
            Self::new(Op::Plop3, 0, to, &[from, Operand::TRUE, Operand::TRUE, Operand::immediate(logic::A)])
        } else {
            Self::new(Op::Mov, 0, to, &[from])
        }
    }

    /// Whether it only copies one allocated register or predicate to another.
    #[inline]
    pub fn is_copy(&self) -> bool {
        let from = self.sources[0];
        let moves =
            self.op == Op::Mov || (self.op == Op::Plop3 && self.sources[3].value == crate::isa::modifiers::logic::A);
        moves && from.is_allocated() && from.marks == 0
    }

    #[inline(always)]
    pub fn with_extra(self, extra: u16) -> Self {
        Self { extra, ..self }
    }

    #[inline(always)]
    pub fn guarded(mut self, guard: Operand) -> Self {
        self.sources[GUARD] = guard;
        self
    }

    #[inline(always)]
    pub fn guard(&self) -> Operand {
        self.sources[GUARD]
    }

    #[inline(always)]
    pub fn merges(&self) -> bool {
        self.flags.contains(InstFlags::MERGES)
    }

    pub fn remove(&mut self) {
        *self = Self::plain(Op::Removed, &[]);
    }

    /// Visits each allocated register and predicate whose value it needs.
    #[inline(always)]
    pub fn for_each_read(&self, mut visit: impl FnMut(usize)) {
        for source in &self.sources {
            if source.is_allocated() {
                source.numbers().for_each(&mut visit);
            }
        }
        if self.merges() {
            self.for_each_write(visit);
        }
    }

    #[inline(always)]
    pub fn for_each_write(&self, mut visit: impl FnMut(usize)) {
        for result in &self.results {
            if result.is_allocated() {
                result.numbers().for_each(&mut visit);
            }
        }
    }

    /// Replaces the number of each allocated operand.
    #[inline(always)]
    pub fn rename(&mut self, mut new_number: impl FnMut(usize) -> u32) {
        for operand in &mut self.results {
            if operand.is_allocated() {
                operand.value = new_number(operand.value as usize);
            }
        }
        for operand in &mut self.sources {
            if operand.is_allocated() {
                operand.value = new_number(operand.value as usize);
            }
        }
    }
}

/// A run of instructions. The last is `Jump`, `Return`, `Exit` or `Bpt`.
#[derive(Clone, Copy, Debug)]
pub struct Block {
    pub start: u32,
    pub end: u32,
    pub next: [u32; 2],
    /// How many loops hold it.
    pub depth: u8,
    /// Whether all the lanes of a warp that have not exited run it together.
    pub is_converged: bool,
    /// For each successor, the region that the edge ends.
    pub joins: [u32; 2],
}

impl Block {
    pub fn new(insts: Range<usize>, next: [u32; 2]) -> Self {
        Self { start: insts.start as u32, end: insts.end as u32, next, depth: 0, is_converged: false, joins: [NONE; 2] }
    }

    #[inline(always)]
    pub fn span(&self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    /// The index of its last instruction.
    #[inline(always)]
    pub fn last(&self) -> usize {
        self.end as usize - 1
    }

    #[inline(always)]
    pub fn successors(&self) -> impl Iterator<Item = usize> + Clone + use<> {
        self.next.into_iter().filter(|&next| next != NONE).map(|next| next as usize)
    }
}

/// Blocks in which a warp may be split. Its lanes are noted at the end of `head`, and meet again ahead of `join`.
#[derive(Clone, Copy, Debug)]
pub struct Region {
    pub head: u32,
    pub join: u32,
    pub barrier: u16,
}

#[derive(Clone, Copy, Debug)]
pub struct VirtualRegister {
    pub is_predicate: bool,
    /// It is set on the way into some block, so what it holds depends on the path taken.
    pub is_variable: bool,
    /// How many registers its group has, and its place among them.
    pub group_width: u8,
    pub place: u8,
}

/// A number that only the linker knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    /// The address of a shared or constant variable or of a function, and an offset from it.
    Address(SymbolId, i32),
    /// Where bank 4 holds the address of a global variable or of a function of the driver's.
    Slot(SymbolId),
    /// Where a function starts in the kernel's code.
    Function(SymbolId),
    Routine(u16),
    /// The offset of one of this function's labels in the kernel's code.
    Label(u32),
    KernelStart,
}

/// A function's own memory on the stack.
#[derive(Clone, Copy, Debug, Default)]
pub struct Frame {
    pub bytes: u32,
    pub alignment: u32,
    /// Whether the stack pointer moves in the body.
    pub is_dynamic: bool,
}

impl Frame {
    pub fn has_pointer(&self) -> bool {
        self.is_dynamic || self.alignment > abi::STACK_ALIGNMENT
    }

    /// The register that holds its address.
    pub fn base(&self) -> Operand {
        Operand::new(Kind::Fixed, if self.has_pointer() { abi::FRAME_POINTER } else { abi::STACK_POINTER })
    }

    /// Returns the offset of the new bytes.
    pub fn reserve(&mut self, bytes: u32, alignment: u32) -> u32 {
        let offset = self.bytes.next_multiple_of(alignment);
        self.bytes = offset.saturating_add(bytes).min(abi::STACK_BYTES * 2);
        offset
    }
}

/// The driver is told of the instructions that not all GPUs of a family have. A module states the greatest that it needs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum InstructionSet {
    #[default]
    Common = 1,
    ByteFloats = 2,
    SmallIntegerMatrices = 4,
}

/// What a function uses that its kernel must declare.
#[derive(Clone, Copy, Debug, Default)]
pub struct Features {
    /// How many of the block's barriers.
    pub barriers: u8,
    pub launches_dependents: bool,
    pub uses_wmma: bool,
    pub uses_reserved_shared: bool,
    pub instruction_set: InstructionSet,
    pub calls_indirectly: bool,
    /// Whether it calls anything but a routine.
    pub calls: bool,
}

#[derive(Component, Default)]
pub struct Code {
    pub insts: Vec<Inst>,
    /// In layout order. Nothing branches to the first.
    pub blocks: Vec<Block>,
    pub registers: Vec<VirtualRegister>,
    pub links: Vec<Link>,
    /// An outer region comes before those in it.
    pub regions: Vec<Region>,
    pub frame: Frame,
    pub features: Features,
    pub is_kernel: bool,
    /// The convergence barriers that its regions may have.
    pub barriers: std::ops::Range<u16>,
    /// The most registers that it may declare.
    pub register_limit: u32,
    /// The number that the scheduler aimed at.
    pub register_target: u32,
    pub spills: u32,
    pub reloads: u32,
    /// For a pass that writes the instructions anew.
    spare: Vec<Inst>,
}

impl Code {
    pub fn clear(&mut self, is_kernel: bool, register_limit: u32) {
        self.insts.clear();
        self.blocks.clear();
        self.registers.clear();
        self.links.clear();
        self.regions.clear();
        self.frame = Frame::default();
        self.features = Features::default();
        self.barriers = 0..crate::isa::abi::FIRST_ROUTINE_BARRIER;
        self.is_kernel = is_kernel;
        self.register_limit = register_limit;
        self.register_target = register_limit;
        self.spills = 0;
        self.reloads = 0;
    }

    /// A new group of registers.
    #[inline]
    pub fn new_registers(&mut self, width: usize) -> Operand {
        let first = Operand::register(self.registers.len() as u32).wide(width);
        for place in 0..width as u8 {
            let group_width = width as u8;
            self.registers.push(VirtualRegister { is_predicate: false, is_variable: false, group_width, place });
        }
        first
    }

    #[inline]
    pub fn new_predicate(&mut self) -> Operand {
        self.registers.push(VirtualRegister { is_predicate: true, is_variable: false, group_width: 1, place: 0 });
        Operand::new(Kind::Predicate, self.registers.len() as u32 - 1)
    }

    /// The registers of the group that this one is in.
    #[inline(always)]
    pub fn group_of(&self, register: usize) -> Range<usize> {
        let VirtualRegister { group_width, place, .. } = self.registers[register];
        let first = register - usize::from(place);
        first..first + usize::from(group_width)
    }

    pub fn link(&mut self, link: Link) -> Operand {
        self.links.push(link);
        Operand::new(Kind::Link, self.links.len() as u32 - 1)
    }

    /// Takes the instructions out, for a pass that writes them anew and then hands the old ones to `recycle`.
    pub fn take_insts(&mut self) -> Vec<Inst> {
        self.spare.clear();
        std::mem::replace(&mut self.insts, std::mem::take(&mut self.spare))
    }

    pub fn recycle(&mut self, old: Vec<Inst>) {
        self.spare = old;
    }

    /// Writes each block anew. `rewrite` gets the block's index and its old instructions, and pushes the new ones.
    #[inline]
    pub fn rewrite_blocks(&mut self, mut rewrite: impl FnMut(&mut Self, usize, &[Inst])) {
        let old = self.take_insts();
        for block in 0..self.blocks.len() {
            let start = self.insts.len() as u32;
            let span = self.blocks[block].span();
            rewrite(self, block, &old[span]);
            self.blocks[block].start = start;
            self.blocks[block].end = self.insts.len() as u32;
        }
        self.recycle(old);
    }

    /// Takes each run of blocks from a branch's target down to the branch for a loop.
    pub fn estimate_loop_depths(&mut self, ends: &mut Vec<u32>) {
        reset(ends, self.blocks.len(), NONE);
        for (index, block) in self.blocks.iter().enumerate() {
            block.successors().filter(|&header| header <= index).for_each(|header| ends[header] = index as u32);
        }
        let mut open = smallvec::SmallVec::<[u32; 16]>::new();
        for (index, block) in self.blocks.iter_mut().enumerate() {
            while open.last().is_some_and(|&end| end < index as u32) {
                open.pop();
            }
            open.extend((ends[index] != NONE).then_some(ends[index]));
            block.depth = open.len().min(u8::MAX.into()) as u8;
        }
    }

    /// The hardware's registers that have a job of their own here.
    pub fn reserved_registers(&self) -> impl Iterator<Item = u32> + use<> {
        let frame_pointer = self.frame.has_pointer().then_some(abi::FRAME_POINTER);
        let return_address = (!self.is_kernel).then_some(abi::RETURN_ADDRESS);
        [abi::STACK_POINTER].into_iter().chain(frame_pointer).chain(return_address)
    }

    /// How many registers are left for values where the function declares `declared`.
    pub fn room_under(&self, declared: u32) -> u32 {
        declared - abi::HIDDEN_REGISTERS - self.reserved_registers().count() as u32
    }
}

/// Makes `table` hold `length` copies of a value.
#[inline]
pub fn reset<T: Clone>(table: &mut Vec<T>, length: usize, value: T) {
    table.clear();
    table.resize(length, value);
}
