//! Templates: machine instructions with slots for their operands.
//!
//! A row of the pattern table or an intrinsic first becomes an [`Outline`], which is PTX text with a hole for each
//! operand. That is parsed once, on first use, into a [`Template`], and each later use only fills the slots.

use heddle_components::machine::*;
use heddle_components::prelude::*;
use smallvec::SmallVec;

use crate::opcodes::{parse_mnemonic, properties_of};

/// How many temporaries one template can have.
pub const TEMPORARIES: usize = 9;

/// Where an operand of an instruction comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OperandSlot {
    Fixed(Operand),
    Input(u32),
    Result(Role, u32),
    /// A register of the template's own, by its index.
    Temporary(Role, Class, u8),
}

pub struct Template {
    steps: SmallVec<[TemplateStep; 1]>,
}

/// One instruction.
struct TemplateStep {
    opcode: OpcodeId,
    slots: SmallVec<[OperandSlot; 4]>,
}

impl Template {
    pub fn first_opcode(&self) -> OpcodeId {
        self.steps[0].opcode
    }

    /// Adds the instructions to the function.
    #[inline(always)]
    pub fn instantiate(&self, machine: &mut Machine, inputs: &[Operand], results: &[Register]) {
        let mut temporaries = [Register::NONE; TEMPORARIES];
        for step in &self.steps {
            let first_operand = machine.state.operands.len();
            for &slot in &step.slots {
                let operand = match slot {
                    OperandSlot::Input(index) => inputs[index as usize],
                    OperandSlot::Result(role, index) => Operand::Register(role, results[index as usize]),
                    OperandSlot::Fixed(operand) => operand,
                    OperandSlot::Temporary(role, class, index) => {
                        let temporary = &mut temporaries[usize::from(index)];
                        if temporary.is_none() {
                            *temporary = machine.new_register(class);
                        }
                        Operand::Register(role, *temporary)
                    }
                };
                machine.state.operands.push(operand);
            }
            machine.push_pooled(step.opcode, Guard::ALWAYS, first_operand);
        }
    }
}

/// Marks a hole in an outline. No UTF-8 text has this byte.
const HOLE: u8 = 0xff;
const BETWEEN_STATEMENTS: &str = ";\n\t";

/// PTX statements as they are printed, without the tab before the first and the line end after the last.
#[derive(Default)]
pub struct Outline {
    pub text: Vec<u8>,
    /// One for each hole, in order.
    slots: Vec<OperandSlot>,
}

/// What the table says of the instructions of an outline.
#[derive(Clone, Copy)]
pub struct Traits {
    pub properties: Properties,
    pub effects: Effects,
    pub needs: Needs,
}

impl Outline {
    pub fn clear(&mut self) {
        self.text.clear();
        self.slots.clear();
    }

    pub fn push_hole(&mut self, slot: OperandSlot) {
        self.text.push(HOLE);
        self.slots.push(slot);
    }

    pub fn end_statement(&mut self) {
        self.text.extend_from_slice(BETWEEN_STATEMENTS.as_bytes());
    }

    pub fn contains(&self, word: &str) -> bool {
        memchr::memmem::find(&self.text, word.as_bytes()).is_some()
    }

    /// An instruction for each statement of a pattern. One that has a scope of its own becomes a bundle.
    pub fn to_pattern(&self, state: &mut MachineState, traits: Traits) -> Template {
        let mut parser = OutlineParser { rest: &self.text, holes: self.slots.iter(), state };
        let mut steps = SmallVec::new();
        while let Some((mnemonic, slots)) = parser.statement() {
            let opcode = parse_mnemonic(mnemonic);
            let traits = Traits { properties: properties_of(opcode), ..traits };
            steps.push(TemplateStep { opcode: add_instruction(parser.state, mnemonic, opcode, traits), slots });
            if parser.rest.is_empty() {
                return Template { steps };
            }
        }
        // It writes its temporaries while it still needs its operands.
        let early = |&slot: &OperandSlot| match slot {
            OperandSlot::Result(_, index) => OperandSlot::Result(Role::EarlyClobber, index),
            OperandSlot::Temporary(_, class, index) => OperandSlot::Temporary(Role::EarlyClobber, class, index),
            other => other,
        };
        let opcode = self.add_text(state, Operation::Bundle, traits);
        Template::single(opcode, self.slots.iter().map(early).collect(), &[])
    }

    /// One instruction: the statement of an intrinsic, or a bundle where it has several.
    pub fn to_intrinsic(&self, state: &mut MachineState, traits: Traits, implicit: &[OperandSlot]) -> Template {
        let mut parser = OutlineParser { rest: &self.text, holes: self.slots.iter(), state };
        match parser.statement() {
            Some((mnemonic, slots)) if parser.rest.is_empty() => {
                Template::single(add_instruction(state, mnemonic, parse_mnemonic(mnemonic), traits), slots, implicit)
            }
            _ => Template::single(self.add_text(state, Operation::Bundle, traits), self.slots[..].into(), implicit),
        }
    }

    /// One instruction, whose text is not looked into.
    pub fn to_assembly(&self, state: &mut MachineState, traits: Traits, implicit: &[OperandSlot]) -> Template {
        Template::single(self.add_text(state, Operation::Assembly, traits), self.slots[..].into(), implicit)
    }

    fn add_text(&self, state: &mut MachineState, operation: Operation, traits: Traits) -> OpcodeId {
        let line = [b"\t", &self.text[..], b"\n"].concat();
        let pieces = line.split(|&byte| byte == HOLE).map(<[u8]>::to_vec).collect();
        traits.add_descriptor(state, Opcode::new(operation), Spelling::Text(pieces))
    }
}

fn add_instruction(state: &mut MachineState, mnemonic: &str, opcode: Opcode, traits: Traits) -> OpcodeId {
    traits.add_descriptor(state, opcode, Spelling::Mnemonic([b"\t", mnemonic.as_bytes(), b" "].concat()))
}

impl Traits {
    fn add_descriptor(self, state: &mut MachineState, opcode: Opcode, spelling: Spelling) -> OpcodeId {
        let Self { properties, effects, needs } = self;
        state.add_descriptor(Descriptor { opcode, properties, effects, needs, spelling })
    }
}

impl Template {
    fn single(opcode: OpcodeId, mut slots: Slots, implicit: &[OperandSlot]) -> Self {
        if !implicit.is_empty() {
            slots.push(OperandSlot::Fixed(Operand::Implicit));
            slots.extend_from_slice(implicit);
        }
        Self { steps: SmallVec::from_buf([TemplateStep { opcode, slots }]) }
    }
}

type Slots = SmallVec<[OperandSlot; 4]>;

/// Takes only what the printer would write back byte for byte. Each method gives `None` for anything else.
struct OutlineParser<'o, 's> {
    rest: &'o [u8],
    holes: std::slice::Iter<'o, OperandSlot>,
    state: &'s mut MachineState,
}

impl<'o> OutlineParser<'o, '_> {
    fn take(&mut self, prefix: &str) -> bool {
        let Some(rest) = self.rest.strip_prefix(prefix.as_bytes()) else { return false };
        self.rest = rest;
        true
    }

    fn expect(&mut self, prefix: &str) -> Option<()> {
        self.take(prefix).then_some(())
    }

    /// A mnemonic, a number or a name.
    fn word(&mut self) -> Option<&'o str> {
        let is_in_word = |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b':' | b'_' | b'%' | b'-');
        let (word, rest) = self.rest.split_at(self.rest.iter().take_while(is_in_word).count());
        self.rest = rest;
        str::from_utf8(word).ok().filter(|word| !word.is_empty())
    }

    /// Its mnemonic and its operands.
    fn statement(&mut self) -> Option<(&'o str, Slots)> {
        let mnemonic = self.word()?;
        let mut slots = Slots::new();
        if self.take(" ") {
            self.operand(&mut slots)?;
            for slot in &mut slots {
                if let OperandSlot::Temporary(role, ..) = slot {
                    *role = Role::Def;
                }
            }
            while self.take(", ") {
                self.operand(&mut slots)?;
            }
        }
        if !self.take(BETWEEN_STATEMENTS) {
            self.expect(";")?;
        }
        Some((mnemonic, slots))
    }

    fn operand(&mut self, slots: &mut Slots) -> Option<()> {
        let start = slots.len();
        let header = if let [HOLE, rest @ ..] = self.rest {
            self.rest = rest;
            slots.push(*self.holes.next()?);
            if !self.take("|") {
                return Some(());
            }
            self.operand(slots)?;
            Operand::Group(Grouping::Pair, (slots.len() - start) as u32)
        } else if self.take("{") {
            Operand::Group(Grouping::Vector, self.group(slots, "}")?)
        } else if self.take("[") {
            match self.group(slots, "]")? {
                1 => Operand::Address(0),
                length => Operand::Group(Grouping::Coordinates, length),
            }
        } else {
            slots.push(OperandSlot::Fixed(self.literal()?));
            return Some(());
        };
        slots.insert(start, OperandSlot::Fixed(header));
        Some(())
    }

    /// Reads operands up to `close`, and returns how many slots they take.
    fn group(&mut self, slots: &mut Slots, close: &str) -> Option<u32> {
        let start = slots.len();
        self.operand(slots)?;
        while self.take(", ") {
            self.operand(slots)?;
        }
        self.expect(close)?;
        Some((slots.len() - start) as u32)
    }

    fn literal(&mut self) -> Option<Operand> {
        let word = self.word()?;
        if let Some(name) = word.strip_prefix('%') {
            return Some(match Sreg::from_word(name.as_bytes()) {
                Some(sreg) => Operand::Sreg(sreg),
                None => self.state.special_register(name),
            });
        }
        if let Some(digits) = word.strip_prefix("0x") {
            return Some(Operand::Bits { digits: digits.len() as u8, bits: u32::from_str_radix(digits, 16).ok()? });
        }
        match word {
            "_" => Some(Operand::Sink),
            "WARP_SZ" => Some(Operand::Sreg(Sreg::WarpSize)),
            _ => word.parse().ok().map(Operand::Integer),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PLAIN: Traits = Traits { properties: Properties::empty(), effects: Effects::empty(), needs: ANY };

    /// Each `?` is the next input.
    fn parsed(text: &str) -> (Operation, Vec<OperandSlot>) {
        let mut outline = Outline::default();
        for byte in text.bytes() {
            if byte == b'?' {
                outline.push_hole(OperandSlot::Input(outline.slots.len() as u32));
            } else {
                outline.text.push(byte);
            }
        }
        let mut state = MachineState::default();
        let template = outline.to_intrinsic(&mut state, PLAIN, &[]);
        let step = &template.steps[0];
        (state.descriptors[step.opcode].opcode.operation, step.slots.to_vec())
    }

    #[test]
    fn brackets_and_braces_become_groups() {
        use OperandSlot::{Fixed, Input};
        let (operation, slots) = parsed("ld.v2.f32 {?, ?}, [?], 16;");
        assert_eq!(operation, Operation::Load);
        let vector = Fixed(Operand::Group(Grouping::Vector, 2));
        let address = Fixed(Operand::Address(0));
        assert_eq!(slots, [vector, Input(0), Input(1), address, Input(2), Fixed(Operand::Integer(16))]);
        assert_eq!(parsed("txq.width.b32 ?, [?, {?}];").1[1], Fixed(Operand::Group(Grouping::Coordinates, 3)));
    }

    #[test]
    fn what_is_not_one_plain_statement_is_a_bundle() {
        assert_eq!(parsed("{ .reg .b32 t;\n\tmov.b32 t, ?;\n\t}").0, Operation::Bundle);
        assert_eq!(parsed("mov.b32 ?, 1;\n\tmov.b32 ?, 2;").0, Operation::Bundle);
    }
}
