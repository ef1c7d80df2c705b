//! The syntax of each instruction but calls.

use heddle_components::prelude::*;

use super::body::BodyReader;
use super::cursor::Cursor;
use crate::build::{merged_order, sync_scope};
use crate::model::opcodes::{binary_op, cast_op, unsupported_instruction};
use crate::model::types::address_space;

/// The instructions that make up four fifths of what a front end writes.
#[derive(Clone, Copy)]
pub enum CommonOpcode {
    Load,
    Store,
    Call,
    Alloca,
}

impl Cursor<'_> {
    /// Moves past one that a space follows.
    #[inline(always)]
    pub(super) fn common_opcode(&mut self) -> Option<CommonOpcode> {
        let opcode = match self.peek() {
            b'l' if self.eat_exactly(b"load ") => CommonOpcode::Load,
            b's' if self.eat_exactly(b"store ") => CommonOpcode::Store,
            b'c' if self.eat_exactly(b"call ") => CommonOpcode::Call,
            b'a' if self.eat_exactly(b"alloca ") => CommonOpcode::Alloca,
            _ => return None,
        };
        self.advance(0);
        Some(opcode)
    }

    /// Moves past a comma, unless metadata follows it.
    #[inline(always)]
    fn eat_comma(&mut self) -> bool {
        if self.peek() != b',' {
            return false;
        }
        let mut ahead = *self;
        let found = ahead.eat(b',') && ahead.peek() != b'!';
        if found {
            self.at = ahead.at;
        }
        found
    }

    /// `, align N`, if it is there.
    #[inline(always)]
    fn optional_alignment(&mut self) -> Result<Option<u8>> {
        // Nearly always it is written just so, with one digit.
        const USUAL: &[u8; 8] = b", align ";
        let digit = self.at + USUAL.len();
        if self.has_bytes_at(self.at, USUAL)
            && let bytes @ (b'1' | b'2' | b'4' | b'8') = self.byte(digit)
            && !self.byte(digit + 1).is_ascii_digit()
        {
            self.seek(digit + 1);
            return Ok(Some((bytes - b'0').trailing_zeros() as u8));
        }
        if !self.eat_comma() {
            return Ok(None);
        }
        self.expect_word(b"align")?;
        self.alignment().map(Some)
    }

    #[inline(always)]
    fn volatility(&mut self) -> Flags {
        if self.eat_word(b"volatile") { Flags::VOLATILE } else { Flags::empty() }
    }

    /// Whether a load or a store is atomic, and its volatility.
    #[inline(always)]
    fn access_kind(&mut self) -> (bool, Flags) {
        if !matches!(self.peek(), b'a' | b'v') {
            return (false, Flags::empty());
        }
        (self.eat_word(b"atomic"), self.volatility())
    }

    fn scope(&mut self) -> Result<Scope> {
        if !self.eat_word(b"syncscope") {
            return Ok(Scope::System);
        }
        self.expect(b'(')?;
        let scope = sync_scope(self.raw_string()?)?;
        self.expect(b')')?;
        Ok(scope)
    }

    fn order(&mut self) -> Result<MemoryOrder> {
        let word = self.peek_word();
        let order = if word == b"unordered" { Some(MemoryOrder::Relaxed) } else { MemoryOrder::from_word(word) };
        let order =
            order.filter(|&order| order != MemoryOrder::Plain).ok_or_else(|| self.expected("a memory order"))?;
        self.advance(word.len());
        Ok(order)
    }

    fn atomicity(&mut self) -> Result<Flags> {
        let scope = self.scope()?;
        Ok(Flags::atomic(self.order()?, scope))
    }

    pub(super) fn is_label(&self) -> bool {
        let end = match self.peek() {
            b'"' => self.string_end(self.at).unwrap_or(self.at),
            _ => self.at + self.peek_word().len(),
        };
        self.byte(end) == b':'
    }
}

impl BodyReader<'_> {
    /// Reads an instruction, or its rest where `common` is its opcode, and gives its result if it has one.
    #[inline(always)]
    pub fn instruction(&mut self, common: Option<CommonOpcode>) -> Result<Value> {
        match common {
            Some(CommonOpcode::Load) => self.load(),
            Some(CommonOpcode::Store) => self.store(),
            Some(CommonOpcode::Call) => self.call(),
            Some(CommonOpcode::Alloca) => self.alloca(),
            None => self.any_instruction(),
        }
    }

    fn any_instruction(&mut self) -> Result<Value> {
        let start = self.parser.at;
        match self.parser.word() {
            b"br" => self.branch(),
            b"getelementptr" => self.address(),
            b"ret" => self.ret(),
            b"load" => self.load(),
            b"store" => self.store(),
            b"call" => self.call(),
            b"alloca" => self.alloca(),
            word => self.rarer_instruction(word, start),
        }
    }

    fn rarer_instruction(&mut self, word: &[u8], start: usize) -> Result<Value> {
        if let Some(op) = binary_op(word) {
            let flags = self.parser.flags();
            let (left, right) = self.operand_pair()?;
            return Ok(self.builder.binary_with_flags(op, flags, left, right));
        }
        if let Some(op) = cast_op(word) {
            let flags = self.parser.flags();
            let value = self.typed_value()?;
            self.parser.expect_word(b"to")?;
            return self.builder.cast(op, flags, value, self.parser.ty()?);
        }
        match word {
            b"icmp" => self.comparison(Op::ICmp),
            b"fcmp" => self.comparison(Op::FCmp),
            b"phi" => self.phi(),
            b"select" => {
                let flags = self.parser.flags();
                let condition = self.typed_value()?;
                let if_true = self.next_typed_value()?;
                let if_false = self.next_typed_value()?;
                Ok(self.builder.select(flags, condition, if_true, if_false))
            }
            b"extractvalue" => {
                let aggregate = self.typed_value()?;
                self.member_indices()?;
                self.builder.extract_value(aggregate, &self.buffers.indices)
            }
            b"insertvalue" => {
                let aggregate = self.typed_value()?;
                let member = self.next_typed_value()?;
                self.member_indices()?;
                self.builder.insert_value(aggregate, member, &self.buffers.indices)
            }
            b"extractelement" => {
                let vector = self.typed_value()?;
                let index = self.next_typed_value()?;
                Ok(self.builder.extract_lane(vector, index))
            }
            b"insertelement" => {
                let [vector, lane, index] = self.three_operands()?;
                Ok(self.builder.insert_lane(vector, lane, index))
            }
            b"shufflevector" => {
                let [first, second, mask] = self.three_operands()?;
                self.builder.shuffle(first, second, mask)
            }
            b"tail" | b"musttail" | b"notail" => {
                self.parser.expect_word(b"call")?;
                self.call()
            }
            b"fneg" => {
                let flags = self.parser.flags();
                let value = self.typed_value()?;
                self.builder.negate(flags, value)
            }
            b"freeze" => self.typed_value().map(|value| self.builder.unary(Op::Freeze, value)),
            b"switch" => self.switch(),
            b"unreachable" => Ok(self.builder.unreachable()),
            b"atomicrmw" => self.atomic_update(),
            b"cmpxchg" => self.compare_and_exchange(),
            b"fence" => Ok(self.builder.fence(self.parser.atomicity()?)),
            b"va_arg" => {
                let list = self.typed_value()?;
                self.parser.expect(b',')?;
                Ok(self.builder.va_arg(list, self.parser.value_type()?))
            }
            b"invoke" => self.invoke(),
            b"landingpad" => self.landing_pad(),
            b"resume" => self.typed_value().map(|_| self.builder.unreachable()),
            b"catchswitch" | b"catchpad" | b"catchret" | b"cleanuppad" | b"cleanupret" => self.funclet(word),
            b"indirectbr" | b"callbr" => Err(unsupported_instruction(&self.parser.token_at(start))),
            _ => {
                self.parser.at = start;
                Err(self.parser.expected("an instruction"))
            }
        }
    }

    fn ret(&mut self) -> Result<Value> {
        let ty = self.parser.ty()?;
        let value = if ty == Type::VOID { Value::NONE } else { self.value(ty)? };
        self.builder.ret(value)
    }

    fn comparison(&mut self, op: Op) -> Result<Value> {
        let flags = self.parser.flags();
        let condition = self.parser.condition(op)?;
        let (left, right) = self.operand_pair()?;
        Ok(self.builder.compare(op, condition, flags, left, right))
    }

    /// Each has its own type.
    fn three_operands(&mut self) -> Result<[Value; 3]> {
        Ok([self.typed_value()?, self.next_typed_value()?, self.next_typed_value()?])
    }

    /// One type and two operands of it.
    #[inline(always)]
    fn operand_pair(&mut self) -> Result<(Value, Value)> {
        let ty = self.parser.value_type()?;
        self.builder.check_computable(ty)?;
        let left = self.value(ty)?;
        self.parser.expect(b',')?;
        Ok((left, self.value(ty)?))
    }

    fn member_indices(&mut self) -> Result<()> {
        self.buffers.indices.clear();
        while self.parser.eat_comma() {
            self.buffers.indices.push(self.parser.number()?);
        }
        Ok(())
    }

    fn load(&mut self) -> Result<Value> {
        let (atomic, mut flags) = self.parser.access_kind();
        let ty = self.parser.value_type()?;
        let pointer = self.next_pointer()?;
        if atomic {
            flags |= self.parser.atomicity()?;
        }
        Ok(self.builder.load(ty, pointer, self.parser.optional_alignment()?, flags))
    }

    fn store(&mut self) -> Result<Value> {
        let (atomic, mut flags) = self.parser.access_kind();
        let value = self.typed_value()?;
        let pointer = self.next_pointer()?;
        if atomic {
            flags |= self.parser.atomicity()?;
        }
        Ok(self.builder.store(pointer, value, self.parser.optional_alignment()?, flags))
    }

    fn alloca(&mut self) -> Result<Value> {
        while self.parser.eat_word(b"inalloca") || self.parser.eat_word(b"swifterror") {}
        let ty = self.parser.value_type()?;
        let mut count = Value::NONE;
        let mut align = None;
        let mut space = Space::GENERIC;
        if self.parser.has_bytes_at(self.parser.at, b", align ") {
            align = self.parser.optional_alignment()?;
        }
        while self.parser.eat_comma() {
            if self.parser.eat_word(b"align") {
                align = Some(self.parser.alignment()?);
            } else if self.parser.eat_word(b"addrspace") {
                space = address_space(self.parser.number_in_parentheses()?)?;
            } else {
                count = self.typed_value()?;
            }
        }
        self.builder.alloca(ty, count, align, space)
    }

    fn address(&mut self) -> Result<Value> {
        let flags = self.parser.flags();
        let indexed = self.parser.value_type()?;
        let base = self.next_pointer()?;
        self.buffers.values.clear();
        while self.parser.eat_comma() {
            let index = self.typed_value()?;
            self.buffers.values.push(index);
        }
        self.builder.index(indexed, flags, base, &self.buffers.values)
    }

    fn atomic_update(&mut self) -> Result<Value> {
        let volatility = self.parser.volatility();
        let op =
            RmwOp::from_word(self.parser.peek_word()).ok_or_else(|| self.parser.expected("an atomic operation"))?;
        self.parser.word();
        let pointer = self.typed_value()?;
        let value = self.next_typed_value()?;
        let atomicity = self.parser.atomicity()?;
        Ok(self.builder.rmw(op, pointer, value, self.parser.optional_alignment()?, volatility | atomicity))
    }

    fn compare_and_exchange(&mut self) -> Result<Value> {
        self.parser.eat_word(b"weak");
        let volatility = self.parser.volatility();
        let operands = self.three_operands()?;
        let scope = self.parser.scope()?;
        let order = merged_order(self.parser.order()?, self.parser.order()?);
        self.builder.cmpxchg(operands, self.parser.optional_alignment()?, volatility | Flags::atomic(order, scope))
    }

    /// `, label %name`.
    fn next_target(&mut self) -> Result<Block> {
        self.parser.expect(b',')?;
        self.target()
    }

    fn branch(&mut self) -> Result<Value> {
        let inst = if self.parser.eat_word(b"label") {
            Inst::br(self.block()?)
        } else {
            Inst::cond_br(self.typed_value()?, self.next_target()?, self.next_target()?)
        };
        Ok(self.builder.terminate(inst))
    }

    fn switch(&mut self) -> Result<Value> {
        self.buffers.values.clear();
        self.buffers.blocks.clear();
        // The operand and the default target are written as a case is.
        self.switch_case()?;
        self.parser.expect(b'[')?;
        while !self.parser.eat(b']') {
            self.switch_case()?;
        }
        Ok(self.builder.switch(&self.buffers.values, &self.buffers.blocks))
    }

    fn switch_case(&mut self) -> Result<()> {
        let value = self.typed_value()?;
        let target = self.next_target()?;
        self.buffers.values.push(value);
        self.buffers.blocks.push(target);
        Ok(())
    }

    fn phi(&mut self) -> Result<Value> {
        self.parser.flags();
        let ty = self.parser.value_type()?;
        self.buffers.values.clear();
        self.buffers.blocks.clear();
        while self.parser.eat(b'[') {
            let value = self.value(ty)?;
            self.parser.expect(b',')?;
            let block = self.block()?;
            self.parser.expect(b']')?;
            self.buffers.values.push(value);
            self.buffers.blocks.push(block);
            self.parser.eat_comma();
        }
        self.builder.phi(ty, &mut self.buffers.values, &mut self.buffers.blocks)
    }

    fn landing_pad(&mut self) -> Result<Value> {
        let ty = self.parser.value_type()?;
        if !self.parser.is_label() {
            self.parser.eat_word(b"cleanup");
        }
        while !self.parser.is_label() && (self.parser.eat_word(b"catch") || self.parser.eat_word(b"filter")) {
            let clause = self.parser.value_type()?;
            self.parser.constant(clause)?;
        }
        Ok(self.builder.landing_pad(ty))
    }

    /// The instructions of Windows' exception handling, none of which can run.
    fn funclet(&mut self, opcode: &[u8]) -> Result<Value> {
        let token = self.builder.layout().token()?;
        if opcode.ends_with(b"ret") {
            self.parser.expect_word(b"from")?;
        } else {
            self.parser.expect_word(b"within")?;
        }
        self.value(token)?;
        if opcode == b"catchret" {
            self.parser.expect_word(b"to")?;
            let target = self.target()?;
            return Ok(self.builder.terminate(Inst::br(target)));
        }
        let mut result = Value::NONE;
        if opcode != b"cleanupret" {
            // The handlers, or the arguments.
            self.parser.skip_token()?;
            result = self.builder.landing_pad(token);
        }
        if !opcode.ends_with(b"pad") {
            self.parser.expect_word(b"unwind")?;
            if self.parser.eat_word(b"label") {
                self.block()?;
            } else {
                self.parser.expect_word(b"to")?;
                self.parser.expect_word(b"caller")?;
            }
            self.builder.unreachable();
        }
        Ok(result)
    }
}
