//! Adds instructions to a function, and answers what is known of their results.

use heddle_components::prelude::FastMap;

use super::Pair;
use crate::code::*;
use crate::isa::Op;

/// How many instructions are remembered, so that an equal one in the same block is not added again.
const REMEMBERED: usize = 1 << 10;

#[derive(Default)]
pub struct Buffers {
    facts: Vec<Facts>,
    remembered: Vec<u32>,
    /// The vectors that the block at hand has put together by copying.
    vectors: FastMap<[Operand; 4], Operand>,
}

/// Of a virtual register.
#[derive(Clone, Copy)]
struct Facts {
    /// The one instruction that writes it.
    definition: u32,
    /// The register that takes its place, once it has been made a member of a vector.
    renamed: u32,
    /// Of a variable: the last block that set it.
    set_in: u32,
    /// Above so many bits it is zero.
    bits: u8,
}

/// What an instruction gives.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Gives {
    Word,
    Pair,
    Predicate,
    WordAndPredicate,
    PairAndPredicate,
    TwoPredicates,
}

pub struct Builder<'b> {
    pub code: &'b mut Code,
    pub location: u32,
    buffers: &'b mut Buffers,
    block_start: u32,
}

impl<'b> Builder<'b> {
    pub fn new(code: &'b mut Code, buffers: &'b mut Buffers) -> Self {
        buffers.facts.clear();
        buffers.vectors.clear();
        reset(&mut buffers.remembered, REMEMBERED, NONE);
        Self { code, location: 0, buffers, block_start: 0 }
    }

    /// Gives each member of a vector its place there.
    pub fn finish(self) {
        let facts = &self.buffers.facts;
        for inst in &mut self.code.insts {
            inst.rename(|register| facts[register].renamed);
        }
    }

    #[inline]
    fn note(&mut self, operand: Operand) -> Operand {
        for number in operand.numbers() {
            self.buffers.facts.push(Facts { definition: NONE, renamed: number as u32, set_in: NONE, bits: 32 });
        }
        operand
    }

    #[inline]
    pub fn new_registers(&mut self, width: usize) -> Operand {
        let registers = self.code.new_registers(width);
        self.note(registers)
    }

    #[inline]
    pub fn new_predicate(&mut self) -> Operand {
        let predicate = self.code.new_predicate();
        self.note(predicate)
    }

    fn new_of(&mut self, kind: Kind) -> Operand {
        if kind == Kind::Predicate { self.new_predicate() } else { self.new_registers(1) }
    }

    pub fn new_variable(&mut self, kind: Kind) -> Operand {
        let variable = self.new_of(kind);
        self.code.registers[variable.value as usize].is_variable = true;
        variable
    }

    #[inline(always)]
    pub fn is_variable(&self, operand: Operand) -> bool {
        operand.is_allocated() && self.code.registers[operand.value as usize].is_variable
    }

    #[inline(always)]
    pub fn push(&mut self, inst: Inst) {
        self.code.insts.push(Inst { location: self.location, ..inst });
    }

    /// Adds the instruction that is the one to write its results.
    #[inline(always)]
    pub fn define(&mut self, inst: Inst) {
        let index = self.code.insts.len() as u32;
        inst.for_each_write(|register| self.buffers.facts[register].definition = index);
        self.push(inst);
    }

    /// Adds a pure instruction, unless the block has an equal one, and returns its results.
    #[inline]
    pub fn compute(&mut self, gives: Gives, mut inst: Inst) -> [Operand; 2] {
        let mut hash = (inst.op as u32) << 24 ^ inst.modifiers;
        for source in &inst.sources[..3] {
            hash = (hash.rotate_left(7) ^ source.value).wrapping_mul(0x9e37_79b9);
        }
        let slot = (hash >> (32 - REMEMBERED.ilog2())) as usize;
        let known = self.buffers.remembered[slot];
        if known != NONE && known >= self.block_start {
            let other = &self.code.insts[known as usize];
            let has_second = other.results[1].is_present();
            let wants_second = !matches!(gives, Gives::Word | Gives::Pair | Gives::Predicate);
            let is_equal = other.op == inst.op && other.modifiers == inst.modifiers && other.extra == inst.extra;
            if is_equal && other.sources == inst.sources && has_second == wants_second {
                return other.results;
            }
        }
        inst.results[0] = match gives {
            Gives::Word | Gives::WordAndPredicate => self.new_registers(1),
            Gives::Pair | Gives::PairAndPredicate => self.new_registers(2),
            Gives::Predicate | Gives::TwoPredicates => self.new_predicate(),
        };
        if matches!(gives, Gives::WordAndPredicate | Gives::PairAndPredicate | Gives::TwoPredicates) {
            inst.results[1] = self.new_predicate();
        }
        self.buffers.remembered[slot] = self.code.insts.len() as u32;
        self.define(inst);
        inst.results
    }

    #[inline]
    pub fn giving(&mut self, gives: Gives, op: Op, modifiers: u32, operands: &[Operand]) -> [Operand; 2] {
        self.compute(gives, Inst::new(op, modifiers, Operand::ABSENT, operands))
    }

    #[inline]
    pub fn word(&mut self, op: Op, modifiers: u32, operands: &[Operand]) -> Operand {
        self.giving(Gives::Word, op, modifiers, operands)[0]
    }

    #[inline]
    pub fn pair(&mut self, op: Op, modifiers: u32, operands: &[Operand]) -> Pair {
        let [both, _] = self.giving(Gives::Pair, op, modifiers, operands);
        [both.word(0), both.word(1)]
    }

    #[inline]
    pub fn predicate(&mut self, op: Op, modifiers: u32, operands: &[Operand]) -> Operand {
        self.giving(Gives::Predicate, op, modifiers, operands)[0]
    }

    pub fn needs(&mut self, set: InstructionSet) {
        self.code.features.instruction_set = self.code.features.instruction_set.max(set);
    }

    /// A new register that holds the same.
    pub fn copy_of(&mut self, operand: Operand) -> Operand {
        let copy = self.new_of(if operand.kind == Kind::True { Kind::Predicate } else { operand.kind });
        self.push(Inst::copy(copy, operand.unmarked()));
        Operand { marks: operand.marks, ..copy }
    }

    pub fn undefined(&mut self, kind: Kind) -> Operand {
        let register = self.new_of(kind);
        self.define(Inst::new(Op::Undefined, 0, register, &[]));
        register
    }

    /// The instruction that wrote an operand, if its own operands still hold what they held then.
    #[inline(always)]
    pub fn definition(&self, operand: Operand) -> Option<&Inst> {
        if !operand.is_allocated() {
            return None;
        }
        let index = self.buffers.facts[operand.value as usize].definition;
        let inst = self.code.insts.get(index as usize)?;
        // To read a variable after its next value has been made would cost a copy.
        let block = self.code.blocks.len() as u32;
        let is_stale = |number: usize| {
            self.code.registers[number].is_variable
                && (index < self.block_start || self.buffers.facts[number].set_in == block)
        };
        let changes = |source: &Operand| source.is_allocated() && source.numbers().any(is_stale);
        (!inst.sources.iter().any(changes)).then_some(inst)
    }

    /// Notes that the block at hand has a new value for a variable.
    #[inline]
    pub fn outdate(&mut self, variable: Operand) {
        for name in [variable, self.current_name(variable)] {
            self.buffers.facts[name.value as usize].set_in = self.code.blocks.len() as u32;
        }
    }

    /// The same, where it is this instruction with these modifiers and the operand has no marks.
    #[inline(always)]
    pub fn made_by(&self, operand: Operand, op: Op, modifiers: u32) -> Option<[Operand; 5]> {
        if operand.kind != Kind::Register || operand.marks != 0 {
            return None;
        }
        let inst = self.code.insts.get(self.buffers.facts[operand.value as usize].definition as usize)?;
        if inst.op != op || inst.modifiers != modifiers {
            None
        } else {
            self.definition(operand).map(|inst| inst.sources)
        }
    }

    /// Above so many bits, the operand is zero.
    #[inline]
    pub fn bits(&self, operand: Operand) -> u32 {
        match operand.kind {
            Kind::Immediate => 32 - operand.value.leading_zeros(),
            Kind::Register if operand.marks == 0 => self.buffers.facts[operand.value as usize].bits.into(),
            _ => 32,
        }
    }

    /// Notes that a new result is zero above so many bits.
    #[inline]
    pub fn within(&mut self, result: Operand, bits: u32) -> Operand {
        if result.kind == Kind::Register {
            let known = &mut self.buffers.facts[result.value as usize].bits;
            *known = bits.min(u32::from(*known)) as u8;
        }
        result
    }

    /// One operand for these words. A register that is in no vector yet moves into this one, and any other is copied.
    #[inline]
    pub fn vector(&mut self, words: &[Operand]) -> Operand {
        let first = words[0];
        let follows = |(index, word): (usize, &Operand)| *word == first.word(index);
        match first.kind {
            _ if words.len() == 1 => first,
            Kind::Immediate if words.iter().all(|word| word.is_zero()) => Operand::ZERO.wide(words.len()),
            Kind::Constant
                if words.len() == 2 && first.value.is_multiple_of(8) && words.iter().enumerate().all(follows) =>
            {
                first.wide(2)
            }
            _ => self.register_vector(words),
        }
    }

    /// The same, always in registers.
    pub fn register_vector(&mut self, words: &[Operand]) -> Operand {
        let mut members = [Operand::ABSENT; 4];
        for (member, &word) in members.iter_mut().zip(words) {
            *member = self.current_name(word);
        }
        let first = members[0];
        let width = words.len();
        if first.kind == Kind::Register && (1..width).all(|index| members[index] == first.word(index)) {
            let register = self.code.registers[first.value as usize];
            let place = usize::from(register.place);
            if place.is_multiple_of(width.next_power_of_two()) && place + width <= usize::from(register.group_width) {
                return first.wide(width);
            }
        }
        if let Some(&known) = self.buffers.vectors.get(&members) {
            return known;
        }

        let vector = self.new_registers(width);
        for (index, member) in members[..width].iter_mut().enumerate() {
            let place = vector.word(index);
            let name = self.current_name(*member);
            if name.kind == Kind::Register && self.code.registers[name.value as usize].group_width == 1 {
                self.buffers.facts[name.value as usize].renamed = place.value;
                self.code.registers[place.value as usize].is_variable = self.is_variable(name);
            } else {
                self.define(Inst::copy(place, name));
            }
            *member = self.current_name(name);
        }
        self.buffers.vectors.insert(members, vector);
        vector
    }

    #[inline]
    fn current_name(&self, word: Operand) -> Operand {
        if word.kind == Kind::Register {
            Operand::register(self.buffers.facts[word.value as usize].renamed)
        } else {
            word
        }
    }

    /// Copies each value to its variable, as if at once. Returns what holds `kept` afterwards.
    pub fn copy_all(&mut self, copies: &mut [(Operand, Operand)], mut kept: Operand) -> Operand {
        let block = self.code.blocks.len() as u32;
        for &(variable, _) in &*copies {
            self.outdate(variable);
        }
        for value in copies.iter_mut().map(|(_, value)| value).chain([&mut kept]) {
            if value.is_allocated() && self.buffers.facts[self.current_name(*value).value as usize].set_in == block {
                *value = self.copy_of(*value);
            }
        }
        for &(variable, value) in &*copies {
            if self.definition(value).is_some_and(|inst| inst.op == Op::Undefined) {
                self.push(Inst::new(Op::Undefined, 0, variable, &[]));
            } else {
                self.push(Inst::copy(variable, value));
            }
        }
        kept
    }

    pub fn end_block(&mut self, mut ending: Inst, mut next: [u32; 2]) {
        let guard = ending.guard();
        if guard.kind == Kind::True || next[0] == next[1] {
            next = [next[usize::from(guard.is_negated())], NONE];
            ending = ending.guarded(Operand::ABSENT);
        }
        self.push(ending);
        self.code.blocks.push(Block::new(self.block_start as usize..self.code.insts.len(), next));
        self.block_start = self.code.insts.len() as u32;
        if !self.buffers.vectors.is_empty() {
            self.buffers.vectors.clear();
        }
    }
}
