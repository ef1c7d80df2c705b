//! Operands, and how they become rows.
//!
//! A constant gets a row of its own. What is neither a register nor a constant, such as `%tid.x` or `!%p1`, is computed
//! into a fresh row by an uncounted instruction just before.

use super::Parser;
use super::lexer::{Literal, Result};
use super::names::{Name, Register, Symbol};
use crate::address::Space;
use crate::decode::{ADD, GENERAL_SETP, NOT, Semantics};
use crate::program::{CARRY, ConstantRow, FRAME, Flags, Instruction, Op, Relations, SINK, Special, ZERO};
use crate::types::Type;

#[derive(Clone, Copy)]
pub enum Value {
    Register(Register),
    Negated(Register),
    Literal(Literal),
    /// With an offset.
    Symbol(Symbol, u64),
    Special(Special),
    Sink,
}

#[derive(Clone, Copy)]
pub enum Operand {
    Value(Value),
    /// `a|b`.
    Pair(Value, Value),
    /// `[a+4]`.
    Address(Value, u64),
    /// `{a, b}`. So many values follow.
    Vector(usize),
}

fn special(name: &str) -> Option<Special> {
    if let Some((vector, axis)) = name.split_once('.') {
        let along = match vector {
            "%tid" => Special::Thread,
            "%ntid" => Special::BlockSize,
            "%ctaid" => Special::Block,
            "%nctaid" => Special::GridSize,
            _ => return None,
        };
        return match axis {
            "x" => Some(along(0)),
            "y" => Some(along(1)),
            "z" => Some(along(2)),
            "w" => Some(Special::Fixed(0)),
            _ => None,
        };
    }
    Some(match name {
        "%laneid" => Special::Lane,
        "%lanemask_lt" => Special::LaneMask(Relations::LESS),
        "%lanemask_eq" => Special::LaneMask(Relations::EQUAL),
        "%lanemask_le" => Special::LaneMask(Relations::LESS | Relations::EQUAL),
        "%lanemask_gt" => Special::LaneMask(Relations::GREATER),
        "%lanemask_ge" => Special::LaneMask(Relations::GREATER | Relations::EQUAL),
        "%warpid" => Special::Warp,
        "%dynamic_smem_size" => Special::DynamicShared,
        "%clock" | "%clock64" | "%globaltimer" | "%globaltimer_lo" => Special::Clock,
        "%smid" => Special::Fixed(0),
        "%nsmid" | "%gridid" => Special::Fixed(1),
        "%nwarpid" => Special::Fixed(64),
        _ => return None,
    })
}

/// Whether PTX has a special register of this name, covered or not.
fn is_special(name: &str) -> bool {
    let families =
        ["%cluster", "%ncluster", "%is_explicit", "%envreg", "%pm", "%clock", "%globaltimer", "%current_graph"];
    name.contains("smem_") || families.iter().any(|family| name.starts_with(family))
}

impl Parser<'_> {
    /// None for what is valid and not covered.
    fn value(&mut self) -> Result<Option<Value>> {
        if self.lexer.starts_literal() {
            let literal = match self.lexer.literal()? {
                Literal::Integer(value) => Literal::Integer(value.wrapping_add(self.lexer.offset()?)),
                float => float,
            };
            let is_expression = b"*/%<>&|^?".contains(&self.lexer.peek());
            return Ok((!is_expression).then_some(Value::Literal(literal)));
        }
        if self.lexer.peek() == b'(' {
            return Ok(None);
        }
        let is_negated = self.lexer.eat(b'!');
        let start = self.lexer.position;
        let name = self.lexer.name()?;
        Ok(match self.names.get(name) {
            Some(Name::Register(register)) if is_negated => Some(Value::Negated(register)),
            Some(Name::Register(register)) => Some(Value::Register(register)),
            Some(Name::Symbol(symbol)) if self.lexer.peek() != b'[' => {
                Some(Value::Symbol(symbol, self.lexer.offset()?))
            }
            Some(_) => None,
            None if name == "_" => Some(Value::Sink),
            None if name == "WARP_SZ" => Some(Value::Literal(Literal::Integer(32))),
            None if let Some(special) = special(name) => Some(Value::Special(special)),
            None if is_special(name) => None,
            // A member of a vector register.
            None if name.split_once('.').is_some_and(|(vector, _)| self.names.get(vector).is_some()) => None,
            None => {
                self.lexer.position = start;
                return Err(self.undeclared(name));
            }
        })
    }

    /// Reads up to the semicolon. Returns whether all is covered.
    fn read_operands(&mut self) -> Result<bool> {
        self.operands.clear();
        while self.lexer.peek() != b';' {
            if !self.operands.is_empty() {
                self.lexer.expect(b',')?;
            }
            let is_covered = if self.lexer.eat(b'{') { self.read_vector()? } else { self.read_scalar()? };
            if !is_covered {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// What follows a `{`. Returns whether it is covered.
    fn read_vector(&mut self) -> Result<bool> {
        let head = self.operands.len();
        self.operands.push(Operand::Vector(0));
        loop {
            let Some(value) = self.value()? else { return Ok(false) };
            self.operands.push(Operand::Value(value));
            if !self.lexer.eat(b',') {
                break;
            }
        }
        self.operands[head] = Operand::Vector(self.operands.len() - head - 1);
        self.lexer.expect(b'}')?;
        Ok(true)
    }

    /// A value, a pair or an address. Returns whether it is covered.
    fn read_scalar(&mut self) -> Result<bool> {
        let is_address = self.lexer.eat(b'[');
        let Some(first) = self.value()? else { return Ok(false) };
        let operand = if is_address {
            let offset = self.lexer.offset()?;
            self.lexer.expect(b']')?;
            Operand::Address(first, offset)
        } else if self.lexer.eat(b'|') {
            let Some(second) = self.value()? else { return Ok(false) };
            Operand::Pair(first, second)
        } else {
            Operand::Value(first)
        };
        self.operands.push(operand);
        Ok(true)
    }

    /// Reads the operands into `instruction`. Returns whether they are covered; if not, the semicolon is still ahead.
    pub(super) fn bind(&mut self, semantics: &Semantics, instruction: &mut Instruction) -> Result<bool> {
        if !self.read_operands()? {
            return Ok(false);
        }
        let operands = std::mem::take(&mut self.operands);
        let written = match &operands[..] {
            [before @ .., _policy] if semantics.has_policy => before,
            all => all,
        };
        instruction.list = self.program.lists.len() as u32;
        let bound = match semantics.operands {
            "m" => self.bind_move(written, instruction),
            _ => self.bind_letters(semantics, written, instruction),
        };
        self.operands = operands;
        if bound.is_none() {
            self.lexer.position = instruction.position as usize;
            return Err(self.lexer.invalid("the operands do not fit this instruction"));
        }
        self.lexer.expect(b';').map(|()| true)
    }

    pub(super) fn lone_source(&mut self, instruction: &Instruction) -> Result<Option<u32>> {
        Ok(self.value()?.and_then(|value| self.source(value, Type::B64, instruction)))
    }

    /// Follows the letters of `Semantics::operands`. None where the operands do not fit them.
    fn bind_letters(
        &mut self,
        semantics: &Semantics,
        mut rest: &[Operand],
        instruction: &mut Instruction,
    ) -> Option<()> {
        let mut vector_lengths = semantics.vectors.into_iter().map(usize::from);
        for letter in semantics.operands.bytes() {
            match letter {
                b'c' => instruction.sources[3] = CARRY,
                b'C' => instruction.results[1] = CARRY,
                b'N' => self.program.lists.extend(std::iter::repeat_n(SINK, vector_lengths.next()?)),
                b'D' | b'S' => {
                    let length = self.vector(&mut rest, letter == b'D', instruction.mode.ty, instruction)?;
                    if length != vector_lengths.next()? {
                        return None;
                    }
                }
                b'd' | b'p' => bind_results(letter == b'p', *rest.split_off_first()?, instruction)?,
                b'o' if rest.is_empty() => {}
                _ => {
                    let row = self.bind_source(letter, *rest.split_off_first()?, semantics, instruction)?;
                    instruction.sources[usize::from(instruction.mode.source_count)] = row;
                    instruction.mode.source_count += 1;
                }
            }
        }
        rest.is_empty().then_some(())
    }

    /// Returns the row that holds it.
    fn bind_source(
        &mut self,
        letter: u8,
        operand: Operand,
        semantics: &Semantics,
        instruction: &mut Instruction,
    ) -> Option<u32> {
        match (letter, operand) {
            (b's' | b'o', Operand::Value(value)) => {
                let is_predicate =
                    matches!(value, Value::Register(register) | Value::Negated(register) if register.bits == 1);
                instruction.mode.flags.set(Flags::PREDICATE, is_predicate);
                let has_result_type = semantics.is_selection && instruction.mode.source_count < 2;
                self.source(value, if has_result_type { semantics.mode.ty } else { semantics.mode.from }, instruction)
            }
            (b'a', Operand::Address(base, offset)) => self.address(base, offset, instruction),
            (b'g', Operand::Address(base, offset)) => {
                let sources = [self.source(base, Type::B64, instruction)?, self.constant(offset)];
                Some(self.prepare(ADD, sources, instruction))
            }
            _ => None,
        }
    }

    fn bind_move(&mut self, mut operands: &[Operand], instruction: &mut Instruction) -> Option<()> {
        let ty = instruction.mode.ty;
        let whole = |value| match value {
            Value::Register(register) if (register.bits == 128) == (ty.bits == 128) => Some(register.row),
            _ => None,
        };
        let count = match *operands {
            [Operand::Value(to), Operand::Value(from)] if ty.bits <= 64 => {
                instruction.results[0] = result(to)?;
                match from {
                    Value::Special(special) => instruction.op = Op::Special(special),
                    _ => instruction.sources[0] = self.source(from, ty, instruction)?,
                }
                return Some(());
            }
            [Operand::Value(to), ..] => {
                instruction.op = Op::Pack;
                instruction.results[0] = whole(to)?;
                operands = &operands[1..];
                let count = if let Some(&Operand::Vector(count)) = operands.first() { count } else { 2 };
                let piece = Type::scalar(ty.kind, (ty.width() as usize / count) as u8);
                self.vector(&mut operands, false, piece, instruction)?
            }
            [.., Operand::Value(from)] => {
                let from = if ty.bits == 128 { whole(from)? } else { self.source(from, ty, instruction)? };
                instruction.op = Op::Unpack;
                instruction.sources[0] = from;
                operands = &operands[..operands.len() - 1];
                self.vector(&mut operands, true, ty, instruction)?
            }
            _ => return None,
        };
        instruction.mode.count = count as u8;
        let fits = matches!(count, 1 | 2 | 4) && (8..=64).contains(&(ty.width() as usize / count));
        (fits && operands.is_empty()).then_some(())
    }

    /// Takes a vector, or one value, and adds its rows to the lists. Returns how many those are.
    fn vector(&mut self, rest: &mut &[Operand], is_result: bool, ty: Type, instruction: &Instruction) -> Option<usize> {
        let (values, after) = match *rest.first()? {
            Operand::Vector(count) => rest[1..].split_at_checked(count)?,
            _ => rest.split_at(1),
        };
        let start = self.program.lists.len();
        for &operand in values {
            let Operand::Value(value) = operand else { return None };
            let row = if is_result { result(value)? } else { self.source(value, ty, instruction)? };
            self.program.lists.push(row);
            if matches!(value, Value::Register(Register { bits: 128, .. })) {
                self.program.lists.push(row + 1);
            }
        }
        *rest = after;
        Some(self.program.lists.len() - start)
    }

    fn source(&mut self, value: Value, ty: Type, instruction: &Instruction) -> Option<u32> {
        Some(match value {
            Value::Register(register) => register.row,
            Value::Negated(register) => self.prepare(NOT, [register.row, ZERO], instruction),
            Value::Literal(Literal::Integer(value)) if ty.bits == 1 => self.constant((value != 0).into()),
            Value::Literal(literal) => self.constant(literal.bits(ty)),
            Value::Special(special) => self.prepare(Op::Special(special), [ZERO; 2], instruction),
            Value::Symbol(symbol, offset) => match self.constant(symbol.address.wrapping_add(offset)) {
                offset if matches!(symbol.space, Space::Local | Space::Frame) => {
                    self.prepare(ADD, [FRAME, offset], instruction)
                }
                address => address,
            },
            Value::Sink => return None,
        })
    }

    /// Returns the row of the base, and sets the offset.
    fn address(&mut self, base: Value, offset: u64, instruction: &mut Instruction) -> Option<u32> {
        let Value::Symbol(symbol, inner) = base else {
            instruction.offset = offset;
            return self.source(base, Type::B64, instruction);
        };
        let offset = offset.wrapping_add(inner);
        let mode = &mut instruction.mode;
        let window = if mode.space == Space::Generic { symbol.space.window() } else { 0 };
        instruction.offset = (symbol.address + window).wrapping_add(offset);
        if (mode.space, symbol.space) == (Space::Parameter, Space::Frame) {
            let end = offset.checked_add(mode.ty.bytes() as u64 * u64::from(mode.count))?;
            if end > symbol.size {
                return None;
            }
            mode.space = Space::Frame;
        }
        Some(if matches!(symbol.space, Space::Local | Space::Frame) { FRAME } else { ZERO })
    }

    fn constant(&mut self, value: u64) -> u32 {
        if value == 0 {
            return ZERO;
        }
        *self.body.constants.entry(value).or_insert_with(|| {
            let row = self.names.new_register(64).row;
            self.body.function.constants.push(ConstantRow { row, value });
            row
        })
    }

    /// Adds an uncounted instruction ahead of `before`, and returns the row of its result.
    fn prepare(&mut self, op: Op, [a, b]: [u32; 2], before: &Instruction) -> u32 {
        let row = self.names.new_register(64).row;
        let plain = Instruction::new(op, before.position as usize);
        let step = Instruction { results: [row, SINK], sources: [a, b, ZERO, ZERO], is_counted: false, ..plain };
        self.program.code.push(step);
        row
    }
}

fn result(value: Value) -> Option<u32> {
    match value {
        Value::Register(register) => Some(register.row),
        Value::Sink => Some(SINK),
        _ => None,
    }
}

fn bind_results(is_setp: bool, operand: Operand, instruction: &mut Instruction) -> Option<()> {
    match operand {
        Operand::Value(value) => instruction.results[0] = result(value)?,
        Operand::Pair(first, second) if is_setp || matches!(instruction.op, Op::Pair(_) | Op::Warp(_)) => {
            instruction.results = [result(first)?, result(second)?];
            if is_setp {
                instruction.op = GENERAL_SETP;
            }
        }
        _ => return None,
    }
    Some(())
}
