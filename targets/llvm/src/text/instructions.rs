//! The syntax of each instruction.

use heddle_components::prelude::*;

use super::body::BodyReader;
use super::constants::{binary_op, cast_op};
use super::cursor::Cursor;
use crate::attributes::{FunctionAttributes, Traits};
use crate::build::{Assembly, CallSite, Callee, is_ignored, merged_order, sync_scope, unsupported_instruction};
use crate::metadata::Operand;
use crate::module::address_space;

impl Cursor<'_> {
    /// Moves past a comma, unless metadata follows it.
    #[inline(always)]
    fn eat_comma(&mut self) -> bool {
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
        if let Some([b',', b' ', b'a', b'l', b'i', b'g', b'n', b' ', bytes @ (b'1' | b'2' | b'4' | b'8'), after]) =
            self.rest().first_chunk()
            && !after.is_ascii_digit()
        {
            self.advance(9);
            return Ok(Some((bytes - b'0').trailing_zeros() as u8));
        } else if self.eat_comma() {
            self.expect_word(b"align")?;
        } else {
            return Ok(None);
        }
        self.alignment().map(Some)
    }

    #[inline(always)]
    fn volatility(&mut self) -> Flags {
        if self.eat_word(b"volatile") { Flags::VOLATILE } else { Flags::empty() }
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
        let order = order.filter(|&it| it != MemoryOrder::Plain).ok_or_else(|| self.expected("a memory order"))?;
        self.advance(word.len());
        Ok(order)
    }

    fn atomicity(&mut self) -> Result<Flags> {
        let scope = self.scope()?;
        Ok(Flags::atomic(self.order()?, scope))
    }

    fn is_label(&self) -> bool {
        let end = match self.peek() {
            b'"' => self.string_end(self.at).unwrap_or(self.at),
            _ => self.at + self.peek_word().len(),
        };
        self.byte(end) == b':'
    }

    /// Whether the word or string after a call's arguments still belongs to the call. An unknown word does, unless
    /// it starts a line, where it is more likely a misspelt instruction.
    fn is_call_attribute(&self) -> bool {
        let word = self.peek_word();
        if starts_statement(word) || self.is_label() {
            return false;
        }
        word.is_empty() || is_usual_call_attribute(word) || !self.starts_line()
    }

    /// Of the function type whose parameters are at the cursor: how many come before `...`, if it is variadic.
    fn fixed_parameters(&mut self) -> Result<Option<usize>> {
        let (mut inside, mut commas) = (*self, 0);
        self.skip_group()?;
        inside.advance(1);
        while inside.at < self.at && !inside.is_word(b"...") {
            commas += usize::from(inside.peek() == b',');
            match inside.peek() {
                b'(' | b'[' | b'{' | b'<' => inside.skip_group()?,
                b'%' => _ = inside.name()?,
                _ => inside.advance(inside.peek_word().len().max(1)),
            }
        }
        Ok((inside.at < self.at).then_some(commas))
    }
}

impl BodyReader<'_> {
    /// Reads the instruction that starts with `word`, and gives its result if it has one.
    #[inline(always)]
    pub fn instruction(&mut self, word: &[u8]) -> Result<Value> {
        let start = self.parser.at;
        self.parser.advance(word.len());
        match word {
            b"load" => self.load(),
            b"store" => self.store(),
            b"call" => self.call(),
            b"alloca" => self.alloca(),
            b"br" => self.branch(),
            b"getelementptr" => self.address(),
            _ => self.rarer_instruction(word, start),
        }
    }

    fn rarer_instruction(&mut self, word: &[u8], start: usize) -> Result<Value> {
        if let Some(op) = binary_op(word) {
            let flags = self.parser.flags();
            let (left, right) = self.operand_pair()?;
            return Ok(self.builder.flagged(op, flags, left, right));
        }
        if let Some(op) = cast_op(word) {
            let (flags, value) = (self.parser.flags(), self.typed_value()?);
            self.parser.expect_word(b"to")?;
            return self.builder.cast(op, flags, value, self.parser.ty()?);
        }
        match word {
            b"ret" if self.parser.is_word(b"void") => match self.parser.ty()? {
                Type::VOID => self.builder.ret(Value::NONE),
                pointer => self.value(pointer).and_then(|value| self.builder.ret(value)),
            },
            b"ret" => self.typed_value().and_then(|value| self.builder.ret(value)),
            b"icmp" | b"fcmp" => {
                let op = if word == b"icmp" { Op::ICmp } else { Op::FCmp };
                let (flags, cond) = (self.parser.flags(), self.parser.condition(op)?);
                let (left, right) = self.operand_pair()?;
                Ok(self.builder.compare(op, cond, flags, left, right))
            }
            b"phi" => self.phi(),
            b"select" => {
                let (flags, condition) = (self.parser.flags(), self.typed_value()?);
                let (if_true, if_false) = (self.next_typed_value()?, self.next_typed_value()?);
                Ok(self.builder.select(flags, condition, if_true, if_false))
            }
            b"extractvalue" => {
                let aggregate = self.typed_value()?;
                self.member_indices()?;
                self.builder.extract_value(aggregate, &self.buffers.indices)
            }
            b"insertvalue" => {
                let (aggregate, member) = (self.typed_value()?, self.next_typed_value()?);
                self.member_indices()?;
                self.builder.insert_value(aggregate, member, &self.buffers.indices)
            }
            b"extractelement" => {
                let (vector, index) = (self.typed_value()?, self.next_typed_value()?);
                Ok(self.builder.extract_lane(vector, index))
            }
            b"insertelement" | b"shufflevector" => {
                let (first, second, third) = (self.typed_value()?, self.next_typed_value()?, self.next_typed_value()?);
                match word {
                    b"insertelement" => Ok(self.builder.insert_lane(first, second, third)),
                    _ => self.builder.shuffle(first, second, third),
                }
            }
            b"tail" | b"musttail" | b"notail" => self.parser.expect_word(b"call").and_then(|()| self.call()),
            b"fneg" => {
                let (flags, value) = (self.parser.flags(), self.typed_value()?);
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
        let (atomic, mut flags) = (self.parser.eat_word(b"atomic"), self.parser.volatility());
        let (ty, pointer) = (self.parser.value_type()?, self.next_typed_value()?);
        if atomic {
            flags |= self.parser.atomicity()?;
        }
        Ok(self.builder.load(ty, pointer, self.parser.optional_alignment()?, flags))
    }

    fn store(&mut self) -> Result<Value> {
        let (atomic, mut flags) = (self.parser.eat_word(b"atomic"), self.parser.volatility());
        let (value, pointer) = (self.typed_value()?, self.next_typed_value()?);
        if atomic {
            flags |= self.parser.atomicity()?;
        }
        Ok(self.builder.store(pointer, value, self.parser.optional_alignment()?, flags))
    }

    fn alloca(&mut self) -> Result<Value> {
        while self.parser.eat_word(b"inalloca") || self.parser.eat_word(b"swifterror") {}
        let ty = self.parser.value_type()?;
        let (mut count, mut align, mut space) = (Value::NONE, None, Space::GENERIC);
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
        let (flags, indexed, base) = (self.parser.flags(), self.parser.value_type()?, self.next_typed_value()?);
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
        let (pointer, value, atomicity) = (self.typed_value()?, self.next_typed_value()?, self.parser.atomicity()?);
        Ok(self.builder.rmw(op, pointer, value, self.parser.optional_alignment()?, volatility | atomicity))
    }

    fn compare_and_exchange(&mut self) -> Result<Value> {
        self.parser.eat_word(b"weak");
        let volatility = self.parser.volatility();
        let operands = [self.typed_value()?, self.next_typed_value()?, self.next_typed_value()?];
        let (scope, order) = (self.parser.scope()?, merged_order(self.parser.order()?, self.parser.order()?));
        self.builder.cmpxchg(operands, self.parser.optional_alignment()?, volatility | Flags::atomic(order, scope))
    }

    /// `, label %name`.
    fn next_target(&mut self) -> Result<Block> {
        self.parser.expect(b',')?;
        self.parser.expect_word(b"label")?;
        self.block()
    }

    fn branch(&mut self) -> Result<Value> {
        let inst = match self.parser.eat_word(b"label") {
            true => Inst::br(self.block()?),
            false => Inst::cond_br(self.typed_value()?, self.next_target()?, self.next_target()?),
        };
        Ok(self.builder.terminate(inst))
    }

    fn switch(&mut self) -> Result<Value> {
        self.buffers.values.clear();
        self.buffers.blocks.clear();
        while self.buffers.values.is_empty() || !self.parser.eat(b']') {
            let (value, target) = (self.typed_value()?, self.next_target()?);
            if self.buffers.values.is_empty() {
                self.parser.expect(b'[')?;
            }
            self.buffers.values.push(value);
            self.buffers.blocks.push(target);
        }
        Ok(self.builder.switch(&self.buffers.values, &self.buffers.blocks))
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

    /// Nothing unwinds on a GPU, so this is a call and a branch.
    fn invoke(&mut self) -> Result<Value> {
        let result = self.call()?;
        self.parser.expect_word(b"to")?;
        self.parser.expect_word(b"label")?;
        let normal = self.block()?;
        self.parser.expect_word(b"unwind")?;
        self.parser.expect_word(b"label")?;
        self.block()?;
        self.builder.terminate(Inst::br(normal));
        Ok(result)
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
        self.parser.expect_word(if opcode.ends_with(b"ret") { b"from" } else { b"within" })?;
        self.value(token)?;
        if opcode == b"catchret" {
            self.parser.expect_word(b"to")?;
            self.parser.expect_word(b"label")?;
            let target = self.block()?;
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

    /// What follows `metadata` among the arguments of a call.
    #[cold]
    fn metadata_argument(&mut self) -> Result<()> {
        if let Operand::Text(word) = self.nodes.operand(&mut self.parser)? {
            self.buffers.arguments.words.push(word);
        }
        Ok(())
    }

    fn call(&mut self) -> Result<Value> {
        let (flags, result) = (self.parser.flags() & Flags::FAST, self.parser.result()?);
        let fixed = if self.parser.peek() == b'(' { self.parser.fixed_parameters()? } else { None };
        let name = self.parser.at;
        let Some(callee) = self.callee()? else {
            if self.builder.describes { self.debug_operands(name) } else { self.parser.skip_group() }?;
            return self.call_attributes().map(|_| Value::NONE);
        };
        self.parser.expect(b'(')?;
        self.buffers.arguments.clear();
        let mut is_first = true;
        while !self.parser.eat(b')') {
            if !std::mem::take(&mut is_first) {
                self.parser.expect(b',')?;
            }
            if self.parser.peek() == b'm' && self.parser.eat_word(b"metadata") {
                self.metadata_argument()?;
                continue;
            }
            let param = self.parser.param()?;
            let value = self.value(param.ty)?;
            self.buffers.arguments.push(value, param);
        }
        let traits = self.call_attributes()?;
        self.builder
            .call(callee, &mut CallSite { result, arguments: &mut self.buffers.arguments, fixed, flags, traits })
    }

    /// `None` for an intrinsic whose calls are skipped.
    #[inline(always)]
    fn callee(&mut self) -> Result<Option<Callee>> {
        let parser = &mut self.parser;
        if parser.peek() == b'@' {
            let (start, name) = (parser.at, parser.name()?);
            return match parser.input.contents().names.find(&name) {
                _ if is_ignored(&name) => Ok(None),
                Some(entry) => Ok(Some(Callee::Entry(entry))),
                None if name.starts_with(b"llvm.") => {
                    Ok(Some(Callee::Undeclared(String::from_utf8_lossy(&name).into())))
                }
                None => Err(parser.undeclared(start)),
            };
        }
        if !parser.eat_word(b"asm") {
            return Ok(Some(Callee::Pointer(self.value(Type::PTR)?)));
        }
        let volatile = parser.eat_word(b"sideeffect");
        while [&b"alignstack"[..], b"inteldialect", b"unwind"].iter().any(|word| parser.eat_word(word)) {}
        let text = parser.string()?.into();
        parser.expect(b',')?;
        Ok(Some(Callee::Assembly(Assembly { text, constraints: parser.string()?.into(), volatile })))
    }

    /// What follows the arguments. Operand bundles hold only hints, and are skipped.
    #[inline(always)]
    fn call_attributes(&mut self) -> Result<Traits> {
        let (parser, mut traits) = (&mut self.parser, Traits::empty());
        loop {
            match parser.peek() {
                b'#' if parser.byte(parser.at + 1).is_ascii_digit() => {
                    traits |= parser.group()?.map_or(traits, |group| group.traits)
                }
                b'[' => parser.skip_group()?,
                b'a'..=b'z' | b'"' if parser.is_call_attribute() => {
                    let mut attributes = FunctionAttributes::default();
                    parser.function_attribute(&mut attributes)?;
                    traits |= attributes.traits;
                }
                _ => return Ok(traits),
            }
        }
    }
}

/// Whether an instruction, or the rest of an `invoke`, starts with this word.
fn starts_statement(word: &[u8]) -> bool {
    #[rustfmt::skip]
    let is_listed = matches!(
        word,
        b"store" | b"call" | b"br" | b"ret" | b"tail" | b"switch" | b"unreachable" | b"fence" | b"musttail" | b"notail"
            | b"load" | b"atomicrmw" | b"cmpxchg" | b"invoke" | b"to" | b"resume" | b"alloca" | b"getelementptr"
            | b"icmp" | b"fcmp" | b"select" | b"fneg" | b"freeze" | b"va_arg" | b"extractvalue" | b"insertvalue"
            | b"extractelement" | b"insertelement" | b"shufflevector" | b"indirectbr" | b"callbr" | b"uselistorder"
            | b"catchret" | b"cleanupret"
    );
    is_listed || binary_op(word).is_some() || cast_op(word).is_some()
}

/// The function attributes that front ends put on calls.
#[rustfmt::skip]
fn is_usual_call_attribute(word: &[u8]) -> bool {
    matches!(
        word,
        b"alwaysinline" | b"argmemonly" | b"builtin" | b"cold" | b"convergent" | b"hot" | b"inaccessiblememonly"
            | b"inaccessiblemem_or_argmemonly" | b"inlinehint" | b"memory" | b"minsize" | b"mustprogress"
            | b"nobuiltin" | b"nocallback" | b"noduplicate" | b"nofree" | b"noinline" | b"nomerge" | b"norecurse"
            | b"noreturn" | b"nosync" | b"nounwind" | b"optnone" | b"optsize" | b"readnone" | b"readonly"
            | b"returns_twice" | b"speculatable" | b"strictfp" | b"willreturn" | b"writeonly" | b"allocsize"
    )
}
