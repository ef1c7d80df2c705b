//! From the 128 bits of an instruction to what it does. Each family reads its modifiers in the order in which they are
//! spelled, and then its operands.

mod arithmetic;
mod floats;
mod others;

use super::instruction::*;

struct Decoder {
    word: u128,
    /// The index of the instruction.
    at: usize,
    instruction: Instruction,
}

pub fn decode(word: u128, at: usize) -> Instruction {
    let bits = |start: u32, count: u32| (word >> start) as u8 & ((1u16 << count) - 1) as u8;
    let barrier = |start| (1u8 << bits(start, 3)) & 0x7f;
    let control = Control {
        stall: bits(105, 4),
        yields: bits(109, 1) == 0,
        holds_until_written: barrier(110),
        holds_until_read: barrier(113),
        waits_for: bits(116, 6),
    };
    let guard = Operand::Predicate(bits(12, 3), bits(15, 1) != 0);
    let blank = Instruction {
        mnemonic: String::new(),
        op: Op::Unknown,
        unit: Unit::Logic,
        guard,
        results: Vec::new(),
        sources: Vec::new(),
        control,
    };
    let mut decoder = Decoder { word, at, instruction: blank };
    let known = decoder.integer().map(Op::Integer).or_else(|| decoder.float()).or_else(|| decoder.other());
    match known.filter(|_| decoder.names_real_registers()) {
        Some(op) => Instruction { op, ..decoder.instruction },
        None => Instruction {
            mnemonic: format!("(unknown: {word:032x})"),
            results: Vec::new(),
            sources: Vec::new(),
            ..decoder.instruction
        },
    }
}

impl Decoder {
    fn names_real_registers(&self) -> bool {
        self.instruction.results.iter().chain(&self.instruction.sources).all(|&operand| match operand {
            Operand::Register(first, count, _) | Operand::Address { base: first, words: count, .. } => {
                first == ZERO_REGISTER || first.checked_add(count).is_some()
            }
            Operand::Uniform(first, count, _) => first + count <= 63,
            _ => true,
        })
    }

    fn field(&self, start: u32, count: u32) -> u32 {
        ((self.word >> start) & ((1 << count) - 1)) as u32
    }

    fn signed_field(&self, start: u32, count: u32) -> i64 {
        ((self.word << (128 - start - count)) as i128 >> (128 - count)) as i64
    }

    fn bit(&self, at: u32) -> bool {
        self.field(at, 1) != 0
    }

    /// Without the bits that say what B and C are.
    fn operation(&self) -> u32 {
        self.field(0, 9)
    }

    fn name(&mut self, name: &str, unit: Unit) {
        self.instruction.mnemonic = name.to_owned();
        self.instruction.unit = unit;
    }

    fn suffix(&mut self, suffix: &str) {
        if !suffix.is_empty() {
            self.instruction.mnemonic.extend([".", suffix]);
        }
    }

    /// A bit, which is spelled where it is set.
    fn flag(&mut self, at: u32, suffix: &str) -> bool {
        if self.bit(at) {
            self.suffix(suffix);
        }
        self.bit(at)
    }

    /// A field with a spelling for each value that is known.
    fn choice(&mut self, start: u32, count: u32, suffixes: &[&str]) -> Option<u8> {
        let value = self.field(start, count);
        self.suffix(suffixes.get(value as usize).filter(|&&suffix| suffix != "?")?);
        Some(value as u8)
    }

    /// Whether a bit says that the operands are signed.
    fn signedness(&mut self, at: u32) -> bool {
        self.suffix(if self.bit(at) { "" } else { "U32" });
        self.bit(at)
    }

    fn register(&self, at: u32, words: u8) -> Operand {
        Operand::Register(self.field(at, 8) as u8, words, Marks::default())
    }

    fn gives(&mut self, words: u8) {
        self.instruction.results.push(self.register(16, words));
    }

    fn gives_predicate(&mut self, at: u32) {
        self.instruction.results.push(Operand::Predicate(self.field(at, 3) as u8, false));
    }

    fn takes(&mut self, operand: Operand) {
        self.instruction.sources.push(operand);
    }

    fn takes_register(&mut self, at: u32, words: u8) {
        self.takes(self.register(at, words));
    }

    fn takes_predicate(&mut self, at: u32) {
        self.takes(Operand::Predicate(self.field(at, 3) as u8, self.bit(at + 3)));
    }

    fn takes_field(&mut self, start: u32, count: u32) {
        self.takes(Operand::Immediate(self.field(start, count)));
    }

    /// Takes those of A, B and C that have a width, with the marks that such an instruction can have.
    fn takes_operands(&mut self, widths: [u8; 3], kind: Markable) -> Option<()> {
        let form = self.field(9, 3);
        let places = if matches!(form, 2 | 7) { [24, 64, 32] } else { [24, 32, 64] };
        for (at, words) in places.into_iter().zip(widths).filter(|&(_, words)| words != 0) {
            let marks = self.marks(at, kind);
            self.takes(match (at, form) {
                (32, 2 | 4) => Operand::Immediate(self.field(32, 32)),
                (32, 6 | 7) => Operand::Uniform(self.field(32, 6) as u8, words, marks),
                (_, 1 | 2 | 4 | 6 | 7) => Operand::Register(self.field(at, 8) as u8, words, marks),
                _ => return None,
            });
        }
        Some(())
    }

    /// For an instruction whose second operand is B where that is a register, and C where it is not.
    fn takes_two(&mut self, words: u8, kind: Markable) -> Option<()> {
        self.takes_operands(if self.field(9, 3) == 1 { [words, words, 0] } else { [words, 0, words] }, kind)
    }

    fn marks(&self, at: u32, kind: Markable) -> Marks {
        let (negated, absolute, part) = match (at, kind) {
            (24, _) => (72, 73, 74),
            (32, _) => (63, 62, 60),
            (_, Markable::Halves) => (84, 83, 81),
            _ => (75, 74, 0),
        };
        let is_signed = match kind {
            Markable::No => false,
            Markable::NotA => at != 24,
            Markable::OnlyB => at == 32,
            _ => true,
        };
        Marks {
            is_negated: is_signed && self.bit(negated),
            is_absolute: matches!(kind, Markable::Floats | Markable::Halves) && self.bit(absolute),
            part: if kind == Markable::Halves { self.field(part, 2) as u8 } else { 0 },
        }
    }

    fn comparison(&mut self, is_float: bool) -> Option<u8> {
        const NAMES: [&str; 16] =
            ["F", "LT", "EQ", "LE", "GT", "NE", "GE", "NUM", "NAN", "LTU", "EQU", "LEU", "GTU", "NEU", "GEU", "T"];
        self.choice(76, if is_float { 4 } else { 3 }, &NAMES)
    }

    /// The join of a comparison, at this bit, and its two results.
    fn joined(&mut self, outcomes: u8, at: u32) -> Option<Comparison> {
        let join = self.choice(at, 2, &["AND", "OR", "XOR"])?;
        self.gives_predicate(81);
        self.gives_predicate(84);
        Some(Comparison { outcomes, join })
    }
}

/// Which operands of an instruction can have marks.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Markable {
    No,
    /// These three take only a negation.
    Integers,
    NotA,
    OnlyB,
    Floats,
    Halves,
}
