//! A function's body: its blocks, and the names of its values.

use heddle_components::prelude::*;

use super::characters::{is_name_byte, unescape};
use super::locals::{Definition, LocalId, Locals};
use super::metadata::TextNodes;
use super::parser::Parser;
use crate::build::{Arguments, Builder, Trace};
use crate::model::metadata::Attachment;

/// Kept from one function to the next for their capacity.
#[derive(Default)]
pub struct Buffers {
    locals: Locals,
    /// Instructions name blocks in the order of first mention. This gives each one's place in the text.
    block_numbers: Vec<Block>,
    pub(super) values: Vec<Value>,
    pub(super) blocks: Vec<Block>,
    pub(super) indices: Vec<u64>,
    pub(super) arguments: Arguments,
}

pub(super) struct BodyReader<'a> {
    pub parser: Parser<'a>,
    pub builder: Builder<'a>,
    pub buffers: &'a mut Buffers,
    pub nodes: TextNodes<'a>,
    trace: Option<&'a mut Trace>,
    /// What the next value or block without a name is called.
    next_number: u64,
    /// How many names are used but not yet defined.
    forward_references: usize,
}

pub fn read_body<'a>(
    parser: Parser<'a>,
    builder: Builder<'a>,
    buffers: &'a mut Buffers,
    trace: Option<&'a mut Trace>,
) -> Result<()> {
    let span = parser.span;
    buffers.locals.reset((span.end - span.params) as usize);
    buffers.block_numbers.clear();
    let nodes = TextNodes { text: parser.text, index: parser.index, names: &parser.input.contents().names };
    let mut reader = BodyReader { parser, builder, buffers, nodes, trace, next_number: 0, forward_references: 0 };
    reader.parser.seek(span.params as usize + 1);
    reader.parameters()?;
    reader.parser.seek(span.body as usize + 1);
    while reader.parser.peek() != b'}' {
        let start = reader.parser.at;
        reader.statement().map_err(|error| reader.parser.place(start, error))?;
    }
    reader.finish()
}

impl BodyReader<'_> {
    fn parameters(&mut self) -> Result<()> {
        if self.trace.is_none() && self.parser.cache.plain_parameters[self.parser.input.origin.entry as usize] {
            return (0..self.builder.info.params.len()).try_for_each(|index| self.define(None, 0, Value::param(index)));
        }
        let mut index = 0;
        while !matches!(self.parser.peek(), b')' | b'.') {
            self.parser.param()?;
            let start = self.parser.at;
            let local = if self.parser.peek() == b'%' { Some(self.local()?) } else { None };
            self.define(local, start, Value::param(index))?;
            self.parser.eat(b',');
            index += 1;
        }
        Ok(())
    }

    /// An instruction, a label, or something that is skipped.
    #[inline(always)]
    fn statement(&mut self) -> Result<()> {
        let start = self.parser.at;
        let mut result = None;
        if self.parser.peek() == b'%' {
            result = Some(self.local()?);
            self.parser.expect(b'=')?;
        }
        let common = self.parser.common_opcode();
        if result.is_none() && common.is_none() {
            let word = self.parser.peek_word();
            if self.parser.peek() == b'#' {
                self.parser.name()?;
                return self.debug_record(start);
            }
            if self.parser.peek() == b'"' || self.parser.byte(start + word.len()) == b':' {
                return self.label();
            }
            if matches!(word, b"uselistorder" | b"uselistorder_bb") {
                return self.skip_use_list_order();
            }
        }
        if !self.builder.in_block() {
            let unnamed = self.buffers.locals.numbered(self.next_number);
            self.start_block(unnamed, start)?;
        }
        let first = self.builder.next_value();
        let value = self.instruction(common)?;
        while self.parser.peek() == b',' {
            self.attachment(first)?;
        }
        if let Some(trace) = &mut self.trace {
            trace.add_instruction(first, start);
        }
        if value.is_some() {
            self.define(result, start, value)?;
        } else if result.is_some() {
            let name = self.parser.token_at(start);
            return Err(Error::invalid(format!("{name} names an instruction that has no result")));
        }
        self.builder.check_size()
    }

    #[cold]
    fn skip_use_list_order(&mut self) -> Result<()> {
        // The indices follow the last comma, in braces.
        while !(self.parser.eat(b',') && self.parser.peek() == b'{') {
            self.parser.skip_token()?;
        }
        self.parser.skip_group()
    }

    /// `, !kind !node`, for the instruction whose first value is `first`.
    #[inline(always)]
    fn attachment(&mut self, first: Value) -> Result<()> {
        // These two are by far the commonest.
        if self.parser.has_bytes_at(self.parser.at, b", !tbaa !") {
            self.parser.at += ", !tbaa ".len();
            let node = self.nodes.reference(&mut self.parser)?;
            return self.builder.attach_type(self.builder.last_since(first), node, &self.nodes);
        }
        const NOT_NULL: &[u8; 12] = b", !nonnull !";
        if self.parser.has_bytes_at(self.parser.at, NOT_NULL)
            && let Some((_, end)) = self.parser.digits_at(self.parser.at + NOT_NULL.len())
        {
            self.parser.seek(end);
            return Ok(());
        }
        self.any_attachment(first)
    }

    fn any_attachment(&mut self, first: Value) -> Result<()> {
        self.parser.expect(b',')?;
        if self.parser.peek() != b'!' {
            return Err(self.parser.expected("a metadata attachment"));
        }
        let name = self.parser.word_at(self.parser.at + 1);
        self.parser.advance(name.len() + 1);
        match Attachment::named(name) {
            None => self.parser.skip_node(),
            Some(Attachment::Debug) if !self.builder.input.program.settings.line_info => self.parser.skip_node(),
            Some(Attachment::Debug) => {
                let loc = self.builder.location_of(self.nodes.reference(&mut self.parser)?, &self.nodes)?;
                self.builder.set_location(first, loc);
                Ok(())
            }
            Some(kind) => {
                let node = self.nodes.reference(&mut self.parser)?;
                self.builder.attach(self.builder.last_since(first), kind, node, &self.nodes)
            }
        }
    }

    fn label(&mut self) -> Result<()> {
        let start = self.parser.at;
        if self.builder.in_block() {
            let label = self.parser.token_at(start);
            return Err(Error::invalid(format!("the block before `{label}` has no terminator")));
        }
        let local = self.local_at(start)?;
        self.parser.expect(b':')?;
        self.start_block(local, start)
    }

    fn start_block(&mut self, local: LocalId, start: usize) -> Result<()> {
        self.continue_numbering(local);
        let known = *self.definition(local);
        if known.value.is_some() || (known.is_block() && !known.is_forward_reference()) {
            return Err(self.defined_twice(start));
        }
        let mention = if known.is_block() {
            self.forward_references -= 1;
            known.block
        } else {
            self.mention_block()
        };
        self.buffers.block_numbers[mention.index()] = self.builder.start_block();
        *self.definition(local) = Definition { block: mention, ..Definition::UNKNOWN };
        Ok(())
    }

    /// The number of a block that is mentioned for the first time.
    #[inline]
    fn mention_block(&mut self) -> Block {
        self.buffers.block_numbers.push(Block::NONE);
        Block::new(self.buffers.block_numbers.len() - 1)
    }

    /// Keeps the numbering of unnamed things going past a definition.
    #[inline(always)]
    fn continue_numbering(&mut self, local: LocalId) {
        if let Some(number) = self.buffers.locals.number_of(local) {
            self.next_number = number.saturating_add(1);
        }
    }

    /// `name` is none for a value that takes the next number.
    #[inline(always)]
    fn define(&mut self, name: Option<LocalId>, start: usize, mut value: Value) -> Result<()> {
        let local = name.unwrap_or_else(|| self.buffers.locals.numbered(self.next_number));
        self.continue_numbering(local);
        let known = *self.definition(local);
        if known.is_mentioned() {
            value = self.resolve_forward_reference(known, start, value)?;
        }
        *self.definition(local) = Definition { value, ..Definition::UNKNOWN };
        if let Some(trace) = &mut self.trace {
            let text = if name.is_some() { self.parser.token_at(start) } else { format!("%{}", self.next_number - 1) };
            trace.add_name(value, text);
        }
        Ok(())
    }

    /// Defines a name that was mentioned before. Returns the value that it stands for from here on.
    fn resolve_forward_reference(&mut self, known: Definition, start: usize, value: Value) -> Result<Value> {
        if !known.is_forward_reference() || known.is_block() {
            return Err(self.defined_twice(start));
        }
        let used_as = self.builder.ty(known.value);
        if used_as != self.builder.ty(value) {
            return Err(self.wrong_type(known.forward_use as usize, value, used_as));
        }
        self.forward_references -= 1;
        Ok(self.builder.define_placeholder(known.value, value))
    }

    #[cold]
    fn defined_twice(&self, at: usize) -> Error {
        self.parser.error_at(at, format!("`{}` is defined twice", self.parser.token_at(at)))
    }

    #[cold]
    fn wrong_type(&self, at: usize, value: Value, used_as: Type) -> Error {
        let types = self.builder.types();
        let own = if value.is_none() { "label".to_owned() } else { types.name(self.builder.ty(value)) };
        let used_as = if used_as == Type::VOID { "label".to_owned() } else { types.name(used_as) };
        self.parser.error_at(at, format!("{} has type {own}, but is used as {used_as}", self.parser.token_at(at)))
    }

    #[inline(always)]
    fn definition(&mut self, local: LocalId) -> &mut Definition {
        self.buffers.locals.definition(local)
    }

    /// The local whose `%` is at the cursor.
    #[inline(always)]
    fn local(&mut self) -> Result<LocalId> {
        self.local_at(self.parser.at + 1)
    }

    #[inline(always)]
    fn local_at(&mut self, start: usize) -> Result<LocalId> {
        if let Some((number, end)) = self.parser.digits_at(start)
            && !is_name_byte(self.parser.byte(end))
        {
            self.parser.seek(end);
            return Ok(self.buffers.locals.numbered(number));
        }
        self.named_local(start)
    }

    fn named_local(&mut self, start: usize) -> Result<LocalId> {
        let length = self.parser.word_at(start).len();
        if length == 0 {
            return self.quoted_local(start);
        }
        self.parser.seek(start + length);
        Ok(self.buffers.locals.named(&self.parser.text[start..], length))
    }

    fn quoted_local(&mut self, start: usize) -> Result<LocalId> {
        self.parser.at = start;
        if self.parser.peek() != b'"' {
            return Err(self.parser.expected("a name"));
        }
        Ok(self.buffers.locals.named_exactly(&unescape(self.parser.raw_string()?)))
    }

    /// An operand whose type has been read.
    #[inline(always)]
    pub fn value(&mut self, ty: Type) -> Result<Value> {
        if self.parser.peek() == b'%' { self.local_value(ty) } else { self.constant(ty) }
    }

    #[inline(always)]
    pub fn local_value(&mut self, ty: Type) -> Result<Value> {
        let start = self.parser.at;
        let local = self.local()?;
        let value = self.definition(local).value;
        if self.builder.ty(value) == ty { Ok(value) } else { self.forward_reference(local, ty, start) }
    }

    /// A placeholder for a name that has no value of type `ty` yet.
    fn forward_reference(&mut self, local: LocalId, ty: Type, start: usize) -> Result<Value> {
        let known = *self.definition(local);
        if known.is_mentioned() {
            return Err(self.wrong_type(start, known.value, ty));
        }
        let value = self.builder.placeholder(ty);
        *self.definition(local) = Definition { value, block: Block::NONE, forward_use: start as u32 };
        self.forward_references += 1;
        Ok(value)
    }

    fn constant(&mut self, ty: Type) -> Result<Value> {
        if ty.is_int()
            && ty.fits_register()
            && let Some(bits) = self.parser.small_integer()
        {
            return Ok(self.builder.number(ty, bits));
        }
        let start = self.parser.at;
        let constant = self.parser.constant(ty)?;
        self.builder.constant(&constant).map_err(|error| self.parser.place(start, error))
    }

    #[inline(always)]
    pub fn typed_value(&mut self) -> Result<Value> {
        let ty = self.parser.value_type()?;
        self.value(ty)
    }

    /// A comma, and a type and a value after it.
    #[inline(always)]
    pub fn next_typed_value(&mut self) -> Result<Value> {
        self.parser.expect(b',')?;
        self.typed_value()
    }

    /// As `next_typed_value`, where a local pointer is likely.
    #[inline(always)]
    pub fn next_pointer(&mut self) -> Result<Value> {
        if !self.parser.has_bytes_at(self.parser.at, b", ptr %") {
            return self.next_other_pointer();
        }
        self.parser.at += ", ptr ".len();
        self.local_value(Type::PTR)
    }

    #[inline(never)]
    fn next_other_pointer(&mut self) -> Result<Value> {
        self.next_typed_value()
    }

    /// `%name`, as a block's number by first mention.
    pub fn block(&mut self) -> Result<Block> {
        if self.parser.peek() != b'%' {
            return Err(self.parser.expected("the name of a block"));
        }
        let start = self.parser.at;
        let local = self.local()?;
        let known = *self.definition(local);
        if known.value.is_some() {
            return Err(self.wrong_type(start, known.value, Type::VOID));
        }
        if known.is_block() {
            return Ok(known.block);
        }
        let block = self.mention_block();
        *self.definition(local) = Definition { value: Value::NONE, block, forward_use: start as u32 };
        self.forward_references += 1;
        Ok(block)
    }

    /// `label %name`.
    #[inline]
    pub fn target(&mut self) -> Result<Block> {
        self.parser.expect_word(b"label")?;
        self.block()
    }

    fn finish(&mut self) -> Result<()> {
        if self.forward_references != 0
            && let Some(undefined) = self.buffers.locals.first_undefined()
        {
            let at = undefined.forward_use as usize;
            let kind = if undefined.is_block() { "block" } else { "value" };
            return Err(self.parser.error_at(at, format!("the {kind} {} is not defined", self.parser.token_at(at))));
        }
        let numbers = &self.buffers.block_numbers[..];
        let renumbering = if numbers.is_sorted() { None } else { Some(numbers) };
        self.builder.finish(renumbering).map_err(|error| self.parser.here(error))
    }
}
