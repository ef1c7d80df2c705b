//! A function's body: its blocks, and the names of its values.

use heddle_components::prelude::*;

use super::Parser;
use super::cursor::{is_name_byte, unescape};
use super::locals::{Local, Locals, Slot};
use super::metadata::TextNodes;
use crate::build::{Arguments, Builder};
use crate::metadata::Attachment;
use crate::source::Trace;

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
    awaited: usize,
}

pub fn read_body<'a>(
    parser: Parser<'a>,
    entry: u32,
    builder: Builder<'a>,
    buffers: &'a mut Buffers,
    trace: Option<&'a mut Trace>,
) -> Result<()> {
    let extent = parser.index.extents[entry as usize];
    buffers.locals.reset((extent.end - extent.params) as usize);
    buffers.block_numbers.clear();
    let nodes = TextNodes { text: parser.text, index: parser.index, names: &parser.input.contents().names };
    let mut reader = BodyReader { parser, builder, buffers, nodes, trace, next_number: 0, awaited: 0 };
    reader.parser.seek(extent.params as usize + 1);
    reader.parameters()?;
    reader.parser.seek(extent.body as usize + 1);
    while reader.parser.peek() != b'}' {
        let start = reader.parser.at;
        reader.statement().map_err(|error| reader.parser.place(start, error))?;
    }
    reader.finish()
}

impl BodyReader<'_> {
    fn parameters(&mut self) -> Result<()> {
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

    #[inline(always)]
    fn statement(&mut self) -> Result<()> {
        let start = self.parser.at;
        let mut result = None;
        if self.parser.peek() == b'%' {
            result = Some(self.local()?);
            self.parser.expect(b'=')?;
        }
        let word = self.parser.peek_word();
        match self.parser.peek() {
            _ if result.is_some() => {}
            // A debug record.
            b'#' => {
                self.parser.name()?;
                return if self.builder.describes { self.debug_operands(start) } else { self.parser.skip_group() };
            }
            b'"' => return self.label(),
            _ if self.parser.byte(start + word.len()) == b':' => return self.label(),
            _ if word.starts_with(b"uselistorder") => {
                // The indices follow the last comma, in braces.
                while !(self.parser.eat(b',') && self.parser.peek() == b'{') {
                    self.parser.skip_token()?;
                }
                return self.parser.skip_group();
            }
            _ => {}
        }
        if !self.builder.in_block() {
            let unnamed = self.buffers.locals.numbered(self.next_number);
            self.start_block(unnamed, start)?;
        }
        let first = self.builder.next_value();
        let value = self.instruction(word)?;
        while self.parser.eat(b',') {
            self.attachment(first)?;
        }
        if let Some(trace) = &mut self.trace {
            trace.places.push((first, start));
        }
        if value.is_some() {
            self.define(result, start, value)?;
        } else if result.is_some() {
            return Err(Error::invalid(format!(
                "{} names an instruction that has no result",
                self.parser.token_at(start)
            )));
        }
        self.builder.check_size()
    }

    #[inline]
    fn attachment(&mut self, first: Value) -> Result<()> {
        if self.parser.peek() != b'!' {
            return Err(self.parser.expected("a metadata attachment"));
        }
        if self.parser.eat_word(b"!tbaa") {
            let node = self.nodes.reference(&mut self.parser)?;
            return self.builder.attach(self.builder.last_since(first), Attachment::Tbaa, node, &self.nodes);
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

    fn start_block(&mut self, local: Local, start: usize) -> Result<()> {
        self.count(local);
        let slot = *self.slot(local);
        if slot.value.is_some() || slot.block != 0 && slot.awaited_at == 0 {
            return Err(self.defined_twice(start));
        }
        let block = self.builder.start_block();
        match slot.block {
            0 => self.buffers.block_numbers.push(block),
            mention => {
                self.buffers.block_numbers[mention as usize - 1] = block;
                self.awaited -= 1;
            }
        }
        let block = if slot.block == 0 { self.buffers.block_numbers.len() as u32 } else { slot.block };
        *self.slot(local) = Slot { block, ..Slot::default() };
        Ok(())
    }

    /// Keeps the numbering of unnamed things going past a definition.
    #[inline(always)]
    fn count(&mut self, local: Local) {
        if let Some(number) = self.buffers.locals.number_of(local) {
            self.next_number = number.saturating_add(1);
        }
    }

    #[inline(always)]
    fn define(&mut self, local: Option<Local>, start: usize, mut value: Value) -> Result<()> {
        let (named, local) = (local.is_some(), local.unwrap_or_else(|| self.buffers.locals.numbered(self.next_number)));
        self.count(local);
        let slot = *self.slot(local);
        if slot.value.is_some() || slot.block != 0 {
            if slot.awaited_at == 0 || slot.block != 0 {
                return Err(self.defined_twice(start));
            }
            if self.builder.ty(slot.value) != self.builder.ty(value) {
                return Err(self.wrong_type(slot.awaited_at as usize, value, self.builder.ty(slot.value)));
            }
            value = self.builder.fulfil(slot.value, value);
            self.awaited -= 1;
        }
        *self.slot(local) = Slot { value, ..Slot::default() };
        if let Some(trace) = &mut self.trace {
            let name = if named { self.parser.token_at(start) } else { format!("%{}", self.next_number - 1) };
            trace.names.push((value, name));
        }
        Ok(())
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
    fn slot(&mut self, local: Local) -> &mut Slot {
        self.buffers.locals.slot(local)
    }

    /// The local whose `%` is at the cursor.
    #[inline(always)]
    fn local(&mut self) -> Result<Local> {
        self.local_at(self.parser.at + 1)
    }

    fn local_at(&mut self, start: usize) -> Result<Local> {
        if let Some((number, end)) = self.parser.digits_at(start)
            && !is_name_byte(self.parser.byte(end))
        {
            self.parser.seek(end);
            return Ok(self.buffers.locals.numbered(number));
        }
        let length = self.parser.word_at(start).len();
        if length == 0 {
            return self.quoted_local(start);
        }
        self.parser.seek(start + length);
        Ok(self.buffers.locals.named(&self.parser.text[start..], length))
    }

    fn quoted_local(&mut self, start: usize) -> Result<Local> {
        self.parser.at = start;
        if self.parser.peek() != b'"' {
            return Err(self.parser.expected("a name"));
        }
        Ok(self.buffers.locals.named_exactly(&unescape(self.parser.raw_string()?)))
    }

    /// An operand whose type has been read.
    #[inline(always)]
    pub fn value(&mut self, ty: Type) -> Result<Value> {
        if self.parser.peek() != b'%' {
            return self.constant(ty);
        }
        let (start, local) = (self.parser.at, self.local()?);
        let value = self.slot(local).value;
        if self.builder.ty(value) == ty { Ok(value) } else { self.unknown_value(local, ty, start) }
    }

    fn unknown_value(&mut self, local: Local, ty: Type, start: usize) -> Result<Value> {
        let slot = *self.slot(local);
        if slot.value.is_some() || slot.block != 0 {
            return Err(self.wrong_type(start, slot.value, ty));
        }
        let value = self.builder.placeholder(ty);
        *self.slot(local) = Slot { value, block: 0, awaited_at: start as u32 };
        self.awaited += 1;
        Ok(value)
    }

    fn constant(&mut self, ty: Type) -> Result<Value> {
        if ty.is_int()
            && ty.fits_register()
            && let Some(bits) = self.parser.small_integer()
        {
            return Ok(self.builder.number(ty, bits));
        }
        let (start, constant) = (self.parser.at, self.parser.constant(ty)?);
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

    /// `%name`, as a block's number by first mention.
    pub fn block(&mut self) -> Result<Block> {
        if self.parser.peek() != b'%' {
            return Err(self.parser.expected("the name of a block"));
        }
        let (start, local) = (self.parser.at, self.local()?);
        let mut slot = *self.slot(local);
        if slot.value.is_some() {
            return Err(self.wrong_type(start, slot.value, Type::VOID));
        }
        if slot.block == 0 {
            self.buffers.block_numbers.push(Block::NONE);
            (slot.block, slot.awaited_at) = (self.buffers.block_numbers.len() as u32, start as u32);
            *self.slot(local) = slot;
            self.awaited += 1;
        }
        Ok(Block(slot.block - 1))
    }

    fn finish(&mut self) -> Result<()> {
        if self.awaited != 0 {
            let slots = self.buffers.locals.slots().filter(|slot| slot.awaited_at != 0);
            if let Some(slot) = slots.min_by_key(|slot| slot.awaited_at) {
                let (at, kind) = (slot.awaited_at as usize, if slot.block == 0 { "value" } else { "block" });
                return Err(self
                    .parser
                    .error_at(at, format!("the {kind} {} is not defined", self.parser.token_at(at))));
            }
        }
        let numbers = Some(&self.buffers.block_numbers[..]).filter(|numbers| !numbers.is_sorted());
        self.builder.finish(numbers).map_err(|error| self.parser.here(error))
    }
}
