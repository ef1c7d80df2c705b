//! Loads, stores, atomics and fences, and the conversions between address spaces.

use heddle_components::machine::{DataType, Mode, Modifiers, Operation, Semantics, StateSpace, ThreadScope};
use heddle_components::prelude::Space;

use super::builder::{Builder, Gives};
use super::moves::constant_pair;
use super::words::immediate;
use super::{Pair, Selector, Value, bits_of, is_float, is_signed, pair_of, words_of};
use crate::code::*;
use crate::isa::Op;
use crate::isa::abi::{self, bank, driver, special};
use crate::isa::modifiers::{access, atomic, compare, copy, fence, logic, space};
use crate::source::not_covered;
use crate::source::{Extras, Term};

const ZERO: Operand = Operand::ZERO;

/// A base and an offset.
pub type Address = [Operand; 2];

/// The modifier for an access of so many bytes.
fn size_of_access(bytes: u32, is_signed: bool) -> u32 {
    let sign = if is_signed { access::SIGNED } else { 0 };
    match bytes {
        1 => access::U8 | sign,
        2 => access::U16 | sign,
        _ => access::of_words(bytes as usize / 4),
    }
}

impl Builder<'_> {
    /// An address of 32 bits. A constant or a variable's address that was added to the base moves into the offset.
    pub fn near_address(&mut self, mut base: Operand, offset: i32, reach: i64) -> Address {
        let mut offset = i64::from(offset);
        let mut link = None;
        for _ in 0..MOST_ADDENDS {
            let (rest, addend) = match self.made_by(base, Op::Iadd3, 0) {
                Some([rest, addend, ZERO, Operand::ABSENT, _]) if rest.marks == 0 && addend.marks == 0 => {
                    if matches!(rest.kind, Kind::Immediate | Kind::Link) { (addend, rest) } else { (rest, addend) }
                }
                _ if base.is_zero() => break,
                _ => (ZERO, base),
            };
            match addend.kind {
                Kind::Immediate if (offset + i64::from(addend.value as i32)).abs() < reach => {
                    offset += i64::from(addend.value as i32)
                }
                Kind::Link if link.is_none() && self.link_is_within(addend, reach, rest) => link = Some(addend),
                _ => break,
            }
            base = rest;
        }
        if offset.abs() >= reach || (offset < 0 && base.is_zero() && link.is_none()) {
            base = self.add(base, immediate(offset as u32));
            offset = 0;
        }
        [base, link.map_or(immediate(offset as u32), |link| self.offset_link(link, offset as i32))]
    }

    /// A constant bank's offset has a sign where a register is added to it, so it does not reach all of the bank.
    fn link_is_within(&self, link: Operand, reach: i64, rest: Operand) -> bool {
        let Link::Address(_, offset) = self.code.links[link.value as usize] else { return false };
        i64::from(offset).abs() < reach && (reach > CONSTANT_REACH || rest.is_zero())
    }

    /// An address of 64 bits, whose offset has so many bits.
    pub fn far_address(&mut self, mut base: Pair, offset: i32, bits: u32) -> Address {
        let fits = |offset: i64| (-1 << (bits - 1)..1 << (bits - 1)).contains(&offset);
        let mut offset = i64::from(offset);
        if let Some((rest, addend)) =
            self.as_pair_plus_constant(base).filter(|&(_, addend)| fits(offset.saturating_add(addend)))
        {
            base = rest;
            offset += addend;
        }
        if !fits(offset) {
            base = self.add_pairs(base, pair_of(offset as u64));
            offset = 0;
        }
        let base = if base == [ZERO; 2] { self.register_vector(&base) } else { self.vector(&base) };
        [base, immediate(offset as u32)]
    }

    fn as_pair_plus_constant(&self, [low, high]: Pair) -> Option<(Pair, i64)> {
        let [rest_high, high_addend, ZERO, carry, _] = self.made_by(high, Op::Iadd3, 0)? else { return None };
        let [rest_low, low_addend, ZERO, Operand::ABSENT, _] = self.made_by(low, Op::Iadd3, 0)? else { return None };
        let addend = i64::from(high_addend.as_immediate()?) << 32 | i64::from(low_addend.as_immediate()?);
        let is_one_sum = self.definition(low)?.results[1] == carry && carry.is_present();
        (is_one_sum && rest_low.marks == 0 && rest_high.marks == 0).then_some(([rest_low, rest_high], addend))
    }

    /// Adds a load, and returns its words.
    pub fn load(&mut self, mut inst: Inst, bytes: u32) -> Value {
        let words = bytes.div_ceil(4) as usize;
        let result = self.new_registers(words);
        inst.results[0] = result;
        self.define(inst);
        if bytes < 4 && inst.modifiers & access::SIGNED == 0 {
            self.within(result, 8 * bytes);
        }
        std::array::from_fn(|word| if word < words { result.word(word) } else { ZERO })
    }

    pub fn load_local(&mut self, base: Operand, offset: i32, bytes: u32, is_signed: bool) -> Value {
        let address = self.near_address(base, offset, NEAR_REACH);
        self.load(Inst::new(Op::Ldl, size_of_access(bytes, is_signed), Operand::ABSENT, &address), bytes)
    }

    pub fn store_local(&mut self, base: Operand, offset: i32, bytes: u32, value: Value) {
        let [base, offset] = self.near_address(base, offset, NEAR_REACH);
        let data = self.data(&value[..bytes.div_ceil(4) as usize]);
        self.push(Inst::new(Op::Stl, size_of_access(bytes, false), Operand::ABSENT, &[base, offset, data]));
    }

    /// What an access writes. The zero register serves for two words at most.
    fn data(&mut self, words: &[Operand]) -> Operand {
        if words.len() > 2 { self.register_vector(words) } else { self.vector(words) }
    }

    fn load_constant(&mut self, bank: u16, base: Operand, offset: i32, bytes: u32, is_signed: bool) -> Value {
        let mut value = [ZERO; 4];
        for start in (0..bytes).step_by(8) {
            let address = self.near_address(base, offset.wrapping_add(start as i32), CONSTANT_REACH);
            let words = &mut value[start as usize / 4..][..2];
            let inst = Inst::new(Op::Ldc, size_of_access(bytes.min(8), is_signed), Operand::ABSENT, &address);
            let is_direct =
                bank == bank::LAUNCH && bytes >= 4 && address[0].is_zero() && address[1].kind == Kind::Immediate;
            if is_direct {
                words.copy_from_slice(&constant_pair(address[1].value));
            } else {
                words.copy_from_slice(&self.load(inst.with_extra(bank), bytes.min(8))[..2]);
            }
        }
        value[bytes.div_ceil(4) as usize..].fill(ZERO);
        value
    }
}

/// How far the offset of a shared or local address may reach, with room for a variable's own address.
pub const NEAR_REACH: i64 = 1 << 21;
const CONSTANT_REACH: i64 = 1 << 15;
const MOST_ADDENDS: usize = 4;

impl Selector<'_> {
    /// The base of an address operand, and its offset.
    fn base_and_offset(&mut self, index: usize) -> (Pair, i32) {
        let Term::Address(base, offset) = self.term(index) else {
            self.refuse_operands();
            return ([ZERO; 2], 0);
        };
        let [low, high, ..] = self.read(self.source.terms[base as usize], DataType::U64);
        ([low, high], offset)
    }

    /// The space of an access: the one that it states, or else that of the variable that it names.
    fn space_of(&self, index: usize) -> StateSpace {
        if let (StateSpace::None, Term::Address(base, _)) = (self.form.space, self.term(index))
            && let Term::Symbol(row) = self.source.terms[base as usize]
        {
            return match self.heading.program.symbols[self.source.symbols[row as usize].0].space {
                Space::SHARED => StateSpace::Shared,
                Space::CONSTANT => StateSpace::Constant,
                _ => StateSpace::Global,
            };
        }
        self.form.space
    }

    pub(super) fn address(&mut self, index: usize, space: StateSpace) -> Address {
        let (base, offset) = self.base_and_offset(index);
        match space {
            StateSpace::None | StateSpace::Global => self.b.far_address(base, offset, 24),
            _ => self.b.near_address(base[0], offset, NEAR_REACH),
        }
    }

    /// How many bytes an access moves, unless its operand does not fit it.
    fn access_bytes(&mut self, members: &[Term]) -> Option<u32> {
        let lanes =
            [(Modifiers::VECTOR_2, 2), (Modifiers::VECTOR_4, 4)].iter().find(|(vector, _)| self.form.has(*vector));
        let bytes = bits_of(self.form.ty()) / 8 * members.len() as u32;
        if members.len() != lanes.map_or(1, |&(_, lanes)| lanes) || bytes > 16 {
            self.refuse_operands();
            return None;
        }
        Some(bytes)
    }

    /// The modifiers that an order or a cache operator gives a global or generic access.
    fn coherence(&self) -> u32 {
        let form = self.form;
        let scope = match (form.semantics, form.scope) {
            (Semantics::Volatile, _) | (_, ThreadScope::System) => access::SYSTEM,
            (_, ThreadScope::Block) => access::BLOCK,
            _ if form.extras.contains(Extras::UNCACHED) => access::SYSTEM,
            (Semantics::None, _) if form.has(Modifiers::NON_COHERENT) => access::READ_ONLY,
            (Semantics::None, _) if form.operation != Operation::Atom && form.modes[0] != Mode::CacheGlobal => 0,
            _ => access::DEVICE,
        };
        let evicts_first = form.extras.contains(Extras::EVICT_FIRST) && form.operation != Operation::Atom;
        scope | if evicts_first { 0 } else { access::EVICT_NORMAL }
    }

    fn access_flags(&self) -> InstFlags {
        let is_strong = self.form.semantics != Semantics::None || self.form.extras.contains(Extras::UNCACHED);
        if is_strong { InstFlags::STRONG } else { InstFlags::empty() }
    }

    pub(super) fn select_load(&mut self) {
        /// The `extra` of a load that also fetches the rest of 128 bytes into the second-level cache.
        const PREFETCH_128: u16 = 0x20;
        let members = self.members(0);
        let Some(bytes) = self.access_bytes(members) else { return };
        let ty = self.form.ty();
        let is_signed = is_signed(ty) && members.len() == 1;
        let size = size_of_access(bytes, is_signed);
        let value = match self.space_of(1) {
            StateSpace::Param => self.load_parameter(bytes, is_signed),
            StateSpace::Constant if self.heading.constants_are_global => {
                let modifiers = size | access::READ_ONLY | access::EVICT_NORMAL;
                let address = self.address(1, StateSpace::Global);
                self.b.load(Inst::new(Op::Ldg, modifiers, Operand::ABSENT, &address), bytes)
            }
            StateSpace::Constant => {
                let (base, offset) = self.base_and_offset(1);
                self.b.load_constant(bank::VARIABLES, base[0], offset, bytes, is_signed)
            }
            space => {
                let (op, modifiers) = match space {
                    StateSpace::Shared => (Op::Lds, size),
                    StateSpace::Local => (Op::Ldl, size),
                    StateSpace::Global => (Op::Ldg, size | self.coherence()),
                    _ => (Op::Ld, size | self.coherence()),
                };
                let extra =
                    if op == Op::Ldg && self.form.extras.contains(Extras::PREFETCH_128) { PREFETCH_128 } else { 0 };
                let inst = Inst::new(op, modifiers, Operand::ABSENT, &self.address(1, space)).with_extra(extra);
                self.b.load(Inst { flags: self.access_flags(), ..inst }, bytes)
            }
        };
        self.acquire(value[0]);
        self.split_members(value, members, ty);
    }

    fn load_parameter(&mut self, bytes: u32, is_signed: bool) -> Value {
        if let Some(value) = self.load_passed(bytes, is_signed) {
            return value;
        }
        let (base, offset) = self.base_and_offset(1);
        if self.b.code.is_kernel {
            self.b.load_constant(bank::LAUNCH, base[0], offset, bytes, is_signed)
        } else {
            self.b.load_local(base[0], offset, bytes, is_signed)
        }
    }

    pub(super) fn select_store(&mut self) {
        let members = self.members(1);
        let Some(bytes) = self.access_bytes(members) else { return };
        let mut value = self.join_members(members, self.form.ty());
        if bytes < 4
            && let (whole, 0) = self.b.origin_of_bytes(value[0], bytes)
        {
            value[0] = whole;
        }
        let size = size_of_access(bytes, false);
        let space = self.space_of(0);
        let (op, modifiers) = match space {
            StateSpace::Param => return self.store_passed(bytes, value),
            StateSpace::Shared => (Op::Sts, size),
            StateSpace::Local => (Op::Stl, size),
            StateSpace::Global => (Op::Stg, size | self.coherence()),
            StateSpace::None => (Op::St, size | self.coherence()),
            _ => return self.refuse(),
        };
        let [base, offset] = self.address(0, space);
        let data = self.b.data(&value[..bytes.div_ceil(4) as usize]);
        self.release();
        self.b.push(Inst {
            flags: self.access_flags(),
            ..Inst::new(op, modifiers, Operand::ABSENT, &[base, offset, data])
        });
    }

    pub(super) fn select_atomic(&mut self) {
        let form = self.form;
        let ty = form.ty();
        let first = usize::from(form.has_result);
        let space = self.space_of(first);
        let Some((op, modifiers)) = self.atomic_instruction(space) else { return self.refuse() };
        let words = words_of(ty);
        let [base, offset] = self.address(first, space);
        let mut operands = [base, offset, Operand::ABSENT, Operand::ABSENT];
        if form.modes[0] == Mode::CompareAndSwap {
            // The two values lie side by side.
            let (expected, new) = (self.pair(first + 1, ty), self.pair(first + 2, ty));
            let both: Vec<_> = expected[..words].iter().chain(&new[..words]).copied().collect();
            let both = self.b.register_vector(&both);
            operands[2] = both.wide(words);
            operands[3] = both.word(words).wide(words);
        } else {
            let value = self.pair(first + 1, ty);
            operands[2] = self.b.register_vector(&value[..words]);
        }
        self.release();
        let result = self.b.new_registers(words);
        let flags = if matches!(form.semantics, Semantics::None | Semantics::Relaxed) {
            InstFlags::empty()
        } else {
            InstFlags::STRONG
        };
        self.b.push(Inst { flags, ..Inst::new(op, modifiers, result, &operands) });
        self.acquire(result);
        if form.has_result {
            self.give(&[result.word(0), result.word(1)][..words]);
        }
    }

    fn atomic_instruction(&self, space: StateSpace) -> Option<(Op, u32)> {
        use DataType::*;
        let form = self.form;
        let ty = form.ty();
        let format = match ty {
            F16x2 => atomic::F16_PAIR,
            Bf16x2 => atomic::BF16_PAIR,
            F32 => atomic::F32,
            F64 => atomic::F64,
            B32 | U32 | S32 => 0,
            B64 | U64 | S64 => atomic::WIDE,
            _ => return Option::None,
        };
        let sign = if is_signed(ty) { atomic::SIGNED } else { 0 };
        let operation = match form.modes[0] {
            Mode::Add => atomic::ADD,
            _ if is_float(ty) => return Option::None,
            Mode::CompareAndSwap => 0,
            Mode::Min => atomic::MIN | sign,
            Mode::Max => atomic::MAX | sign,
            Mode::Inc => atomic::INCREMENT,
            Mode::Dec => atomic::DECREMENT,
            Mode::And => atomic::AND,
            Mode::Or => atomic::OR,
            Mode::Xor => atomic::XOR,
            Mode::Exchange => atomic::EXCHANGE,
            _ => return Option::None,
        };
        let swaps = form.modes[0] == Mode::CompareAndSwap;
        let scope = self.coherence() & access::SCOPE;
        let (op, scope) = match space {
            StateSpace::Shared => (if swaps { Op::AtomsCas } else { Op::Atoms }, 0),
            StateSpace::Global if is_float(ty) => (Op::AtomgFloat, scope),
            StateSpace::Global => (if swaps { Op::AtomgCas } else { Op::Atomg }, scope),
            StateSpace::None => (if swaps { Op::AtomCas } else { Op::Atom }, scope),
            _ => return Option::None,
        };
        Some((op, format | operation | scope))
    }

    /// Goes ahead of an access that releases.
    fn release(&mut self) {
        if matches!(self.form.semantics, Semantics::Release | Semantics::AcqRel) {
            self.order_memory(fence::ACQUIRE_RELEASE);
        }
    }

    /// Follows an access that acquires: waits for its result, and beyond the block forgets what the cache holds.
    fn acquire(&mut self, result: Operand) {
        if matches!(self.form.semantics, Semantics::Acquire | Semantics::AcqRel) {
            self.b.push(Inst::plain(Op::Nop, &[result]));
            self.empty_cache();
        }
    }

    fn order_memory(&mut self, strength: u32) {
        let scope = match self.form.scope {
            ThreadScope::Block => fence::BLOCK,
            ThreadScope::System => fence::SYSTEM,
            _ => fence::DEVICE,
        };
        self.b.push(Inst::new(Op::Membar, strength | scope, Operand::ABSENT, &[]));
        if scope != fence::BLOCK {
            self.b.push(Inst::plain(Op::Errbar, &[]));
            self.b.push(Inst::plain(Op::Cgaerrbar, &[]));
        }
    }

    fn empty_cache(&mut self) {
        if self.form.scope != ThreadScope::Block {
            self.b.push(Inst::plain(Op::Cctl, &[ZERO]));
        }
    }

    pub(super) fn select_fence(&mut self) {
        let is_sequential = self.form.operation == Operation::Membar || self.form.semantics == Semantics::SeqCst;
        self.order_memory(if is_sequential { 0 } else { fence::ACQUIRE_RELEASE });
        self.empty_cache();
    }

    /// `cp.async`.
    pub(super) fn select_copy(&mut self) {
        let commit = Inst::plain(Op::Ldgdepbar, &[]);
        match self.form.modes[0] {
            Mode::CommitGroup => self.b.push(commit),
            Mode::WaitAll => {
                self.b.push(commit);
                self.b.push(Inst::plain(Op::Depbar, &[]));
            }
            Mode::WaitGroup => {
                // Waiting for more groups than were asked for is safe.
                let left = self.number(0).min(63);
                self.b.push(Inst::plain(Op::Depbar, &[]).with_extra(left as u16));
            }
            Mode::CacheAll | Mode::CacheGlobal => self.copy_to_shared(),
            _ => self.refuse(),
        }
    }

    fn copy_to_shared(&mut self) {
        let bytes = self.number(2);
        if !matches!(bytes, 4 | 8 | 16) {
            return self.refuse_operands();
        }
        let mut modifiers = size_of_access(bytes, false);
        modifiers |= if self.form.modes[0] == Mode::CacheAll { copy::THROUGH_L1 } else { 0 };
        modifiers |= if self.form.extras.contains(Extras::PREFETCH_128) { copy::PREFETCH_128 } else { 0 };
        let (to, to_offset) = self.base_and_offset(0);
        let (mut from, from_offset) = self.base_and_offset(1);

        let has_size = self.terms.len() - usize::from(self.form.extras.contains(Extras::CACHE_POLICY)) > 3;
        let reads = match self.term(3) {
            _ if !has_size => Operand::TRUE,
            Term::Register(register) | Term::Not(register) if self.class(register).bits() == 1 => {
                self.predicate(3).negated()
            }
            _ => {
                let size = self.word(3, DataType::U32);
                let is_all_or_none = |size: Operand| size.as_immediate().is_some_and(|size| size == 0 || size == bytes);
                let choices = self.b.made_by(size, Op::Sel, 0).map_or([size; 2], |operands| [operands[0], operands[1]]);
                if !choices.into_iter().all(is_all_or_none) {
                    modifiers |= copy::ZERO_FILL;
                    let missing = self.b.subtract(immediate(bytes), size);
                    let missing = self.b.and(missing, immediate(bytes - 1));
                    from = self.b.add_pairs(from, [missing, ZERO]);
                }
                self.b.is_not_zero(size)
            }
        };
        let [to, to_offset] = self.b.near_address(to[0], to_offset, 1 << 17);
        let [from, from_offset] = self.b.far_address(from, from_offset, 12);
        let inst = Inst::new(Op::Ldgsts, modifiers, Operand::ABSENT, &[to, to_offset, from, reads]);
        self.b.push(inst.with_extra(from_offset.value as u16 & 0xfff));
    }

    /// The generic address of offset 0 in a space that is a range of generic addresses.
    fn window(&mut self, space: StateSpace) -> Pair {
        match space {
            StateSpace::Constant => constant_pair(driver::CONSTANT_WINDOW),
            StateSpace::Param if self.b.code.is_kernel => {
                self.b.subtract_pairs(constant_pair(driver::PARAMETER_WINDOW), pair_of(driver::PARAMETERS.into()))
            }
            _ => constant_pair(driver::LOCAL_WINDOW),
        }
    }

    /// `cvta`.
    pub(super) fn convert_address(&mut self) {
        let address = self.pair(1, self.form.ty());
        let result = match (self.form.space, self.form.has(Modifiers::TO_SPACE)) {
            (StateSpace::Global, _) => address,
            (StateSpace::Constant, _) if self.heading.constants_are_global => address,
            (StateSpace::Shared, true) => [address[0], ZERO],
            (StateSpace::Shared, false) => [address[0], self.special(special::SHARED_WINDOW)],
            (space, true) => {
                let window = self.window(space);
                [self.b.subtract(address[0], window[0]), ZERO]
            }
            (space, false) => {
                let window = self.window(space);
                self.b.add_pairs(address, window)
            }
        };
        self.give(&result[..words_of(self.form.ty())]);
    }

    /// `isspacep`.
    pub(super) fn test_space(&mut self) {
        let address = self.pair(1, DataType::U64);
        let is_constant = |this: &mut Self| {
            let offset = this.b.subtract_pairs(address, constant_pair(driver::CONSTANT_WINDOW));
            this.b.compare_pairs(compare::LESS, offset, pair_of(bank::BYTES), false)
        };
        let is_in = |this: &mut Self, space| {
            let operand = this.b.register_vector(&address);
            this.b.giving(Gives::Predicate, Op::Qspc, space, &[operand])[0]
        };
        let holds = match self.form.space {
            StateSpace::Shared => is_in(self, space::SHARED),
            StateSpace::Local => is_in(self, space::LOCAL),
            StateSpace::Constant | StateSpace::Global if self.heading.constants_are_global => {
                return self.fail(not_covered("`isspacep` in a module whose kernels take pointers to constant memory"));
            }
            StateSpace::Constant => is_constant(self),
            // The constant bank lies in global memory.
            StateSpace::Global => {
                let (is_global, is_constant) = (is_in(self, space::GLOBAL), is_constant(self));
                self.b.join_predicates(logic::A & !logic::B, is_global, is_constant)
            }
            _ => return self.refuse(),
        };
        self.write(self.term(0), &[holds], DataType::Pred);
    }

    /// `alloca`, `stacksave` and `stackrestore`.
    pub(super) fn move_stack(&mut self) {
        if self.form.operation == Operation::StackRestore {
            let top = self.word(0, self.form.ty());
            return self.b.push(Inst::plain(Op::SetStackPointer, &[top]));
        }
        let mut top = self.b.new_registers(1);
        self.b.push(Inst::new(Op::GetStackPointer, 0, top, &[]));
        if self.form.operation == Operation::Alloca {
            let size = self.word(1, self.form.ty());
            let alignment = if self.terms.len() > 2 { self.number(2) } else { 0 };
            let lowered = self.b.subtract(top, size);
            top = self.b.and(lowered, immediate(alignment.max(abi::STACK_ALIGNMENT).wrapping_neg()));
            self.b.push(Inst::plain(Op::SetStackPointer, &[top]));
        }
        self.give(&[top, ZERO][..words_of(self.form.ty())]);
    }
}
