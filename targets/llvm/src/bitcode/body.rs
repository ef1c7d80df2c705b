//! A function's block: the numbering of its values, and its constants, locations and attachments.

use heddle_components::prelude::*;

use super::codes::{block, constant, inst as code, name};
use super::constants::Constants;
use super::decoder::Decoder;
use super::metadata::optional;
use super::records::{Record, RecordList, signed, string_of};
use super::stream::{BlockExtent, BlockReader, Item, damaged};
use crate::build::{Arguments, Builder, Trace};
use crate::model::metadata::{NodeId, SourceLocation};

/// Kept from one function to the next for their capacity.
#[derive(Default)]
pub struct Buffers {
    record: Vec<u64>,
    pub(super) constants: RecordList,
    pub(super) metadata: RecordList,
    /// By number, from the first that is not the module's. A constant has none until it is used.
    values: Vec<Value>,
    /// The placeholders for numbers that are not defined yet.
    forward_references: FastMap<u64, Value>,
    /// By instruction: the value that its attachments describe.
    instructions: Vec<Value>,
    /// By line, column, scope and the call that was inlined.
    locations: FastMap<[u64; 4], Loc>,
    pub(super) operands: Vec<Value>,
    pub(super) blocks: Vec<Block>,
    pub(super) arguments: Arguments,
}

impl Buffers {
    fn start_function(&mut self, params: usize) {
        self.constants.clear();
        self.metadata.clear();
        self.instructions.clear();
        self.forward_references.clear();
        // Clearing a map takes as long as its capacity, which one large function may have left behind.
        if !self.locations.is_empty() {
            self.locations = FastMap::default();
        }
        self.values.clear();
        self.values.extend((0..params).map(Value::param));
    }
}

pub(super) struct BodyReader<'a> {
    pub decoder: Decoder<'a>,
    pub builder: Builder<'a>,
    pub buffers: &'a mut Buffers,
    trace: Option<&'a mut Trace>,
    /// The number of the first parameter.
    first_value: u64,
    /// The number of the function's first own constant.
    pub first_constant: u64,
    pub block_count: u64,
    /// The first value that the last instruction made.
    pub last_instruction: Value,
    last_location: Loc,
}

/// What is left of a record.
pub(super) struct Fields<'a>(pub &'a [u64]);

impl Fields<'_> {
    #[inline(always)]
    pub fn optional(&mut self) -> Option<u64> {
        self.0.split_off_first().copied()
    }

    #[inline(always)]
    pub fn take(&mut self) -> Result<u64> {
        self.optional().ok_or_else(|| damaged("an instruction is cut short"))
    }
}

pub fn read_body<'a>(
    decoder: Decoder<'a>,
    builder: Builder<'a>,
    buffers: &'a mut Buffers,
    trace: Option<&'a mut Trace>,
) -> Result<()> {
    let index = decoder.index;
    let params = decoder.own_function_type()?.params.len();
    let extent = index.bodies[decoder.input.origin.entry as usize].ok_or_else(|| damaged("no body"))?;
    let mut stream = BlockReader::new(decoder.data, extent);
    buffers.start_function(params);
    let mut record = std::mem::take(&mut buffers.record);
    let mut reader = BodyReader {
        decoder,
        builder,
        buffers,
        trace,
        first_value: index.value_count(),
        first_constant: index.value_count() + params as u64,
        block_count: 0,
        last_instruction: Value::NONE,
        last_location: Loc(0),
    };
    loop {
        record.clear();
        match stream.next(&index.info, &mut record)? {
            Item::Record(code) => reader.record(code, Fields(&record))?,
            Item::Block(extent) => reader.inner_block(extent, &mut record)?,
            Item::End => break,
        }
    }
    reader.buffers.record = record;
    if !reader.buffers.forward_references.is_empty() || reader.builder.body.blocks.len() as u64 != reader.block_count {
        return Err(damaged("a value or a block is used but not defined"));
    }
    reader.builder.finish(None)
}

impl BodyReader<'_> {
    fn inner_block(&mut self, extent: BlockExtent, record: &mut Vec<u64>) -> Result<()> {
        let Decoder { data, index, .. } = self.decoder;
        let buffers = &mut *self.buffers;
        match extent.id {
            block::CONSTANTS if !buffers.instructions.is_empty() => Err(damaged("constants follow instructions")),
            block::CONSTANTS => {
                index.read_constants(data, extent, record, &mut buffers.constants)?;
                let count = self.first_constant - self.first_value + buffers.constants.count();
                buffers.values.resize(count as usize, Value::NONE);
                Ok(())
            }
            block::METADATA => index.read_metadata(data, extent, record, &mut buffers.metadata, |_, _| {}),
            block::ATTACHMENTS => self.attachments(BlockReader::new(data, extent), record),
            block::VALUE_NAMES => self.value_names(BlockReader::new(data, extent), record),
            _ => Ok(()),
        }
    }

    fn attachments(&mut self, mut stream: BlockReader, record: &mut Vec<u64>) -> Result<()> {
        let index = self.decoder.index;
        let nodes = self.decoder.nodes(&self.buffers.metadata);
        while stream.record(&index.info, record)?.is_some() {
            // A record of even length is about the function itself.
            let (&[instruction], pairs) = record.as_rchunks() else { continue };
            let value = self.buffers.instructions.get(instruction as usize);
            let value = *value.ok_or_else(|| damaged("metadata is attached to nothing"))?;
            for &[kind, node] in pairs {
                if let Some(&Some(kind)) = index.attachments.get(kind as usize) {
                    self.builder.attach(value, kind, NodeId(node as u32), &nodes)?;
                }
            }
        }
        Ok(())
    }

    /// They are read only for a trace.
    fn value_names(&mut self, mut stream: BlockReader, record: &mut Vec<u64>) -> Result<()> {
        let Some(trace) = &mut self.trace else { return Ok(()) };
        while let Some(code) = stream.record(&self.decoder.index.info, record)? {
            if let (name::VALUE, [number, name @ ..]) = (code, &record[..])
                && let Some(&value) = self.buffers.values.get(number.wrapping_sub(self.first_value) as usize)
            {
                trace.add_name(value, format!("%{}", string_of(name)));
            }
        }
        Ok(())
    }

    #[inline]
    fn record(&mut self, code: u32, mut fields: Fields) -> Result<()> {
        match code {
            code::DECLARE_BLOCKS if self.block_count == 0 => {
                // Each block takes two bits at least.
                self.block_count = fields.take()?.min(self.decoder.data.len() as u64 * 4);
            }
            code::LOCATION | code::SAME_LOCATION if self.decoder.input.program.settings.line_info => {
                if let Some(&key) = fields.0.first_chunk() {
                    self.last_location = self.location(key)?;
                }
                self.builder.set_location(self.last_instruction, self.last_location);
            }
            code::DEBUG_VALUE | code::DEBUG_DECLARE | code::SIMPLE_DEBUG_VALUE if self.builder.keeps_variables => {
                self.debug_record(code, fields)?;
            }
            code::LOCATION
            | code::SAME_LOCATION
            | code::BUNDLE
            | code::BLOCK_ADDRESS_USERS..=code::LAST_DEBUG_RECORD => {}
            _ => {
                if !self.builder.in_block() {
                    self.builder.start_block();
                }
                self.last_instruction = self.builder.next_value();
                let value = self.instruction(code, &mut fields)?;
                self.buffers.instructions.push(self.builder.last_since(self.last_instruction));
                if value.is_some() {
                    self.define(value)?;
                }
                self.builder.check_size()?;
            }
        }
        Ok(())
    }

    fn location(&mut self, key: [u64; 4]) -> Result<Loc> {
        if let Some(&loc) = self.buffers.locations.get(&key) {
            return Ok(loc);
        }
        let [line, column, scope, inlined_at] = key;
        let nodes = self.decoder.nodes(&self.buffers.metadata);
        let call = match optional(inlined_at) {
            Some(node) => self.builder.location_of(node, &nodes)?,
            None => Loc(0),
        };
        let source =
            SourceLocation { line: line as u32, column: column as u32, scope: optional(scope), inlined_at: None };
        let loc = self.builder.add_location(source, call, &nodes)?;
        self.buffers.locations.insert(key, loc);
        Ok(loc)
    }

    #[inline(always)]
    pub fn next_number(&self) -> u64 {
        self.first_value + self.buffers.values.len() as u64
    }

    #[inline]
    fn define(&mut self, mut value: Value) -> Result<()> {
        let number = self.next_number();
        if !self.buffers.forward_references.is_empty()
            && let Some(placeholder) = self.buffers.forward_references.remove(&number)
        {
            value = self.builder.define_placeholder(placeholder, self.checked(value, self.builder.ty(placeholder))?);
        }
        self.buffers.values.push(value);
        Ok(())
    }

    #[inline(always)]
    fn checked(&self, value: Value, ty: Type) -> Result<Value> {
        if self.builder.ty(value) == ty {
            Ok(value)
        } else {
            Err(damaged("a value is used as another type than its own"))
        }
    }

    /// A value that is defined already.
    #[inline(always)]
    fn earlier(&mut self, number: u64) -> Result<Value> {
        match self.buffers.values.get(number.wrapping_sub(self.first_value) as usize) {
            Some(&value) if value.is_some() => Ok(value),
            _ => self.constant(number),
        }
    }

    fn constant(&mut self, number: u64) -> Result<Value> {
        let constants = Constants { local: &self.buffers.constants, first_local: self.first_constant };
        let value = match self.decoder.constant_record(constants, number) {
            Some(Record { code: constant::INTEGER, ty, operands: &[bits] })
                if let ty = self.decoder.ty(ty.into())?
                    && ty.is_int()
                    && ty.fits_register() =>
            {
                self.builder.number(ty, signed(bits) as u64)
            }
            _ => self.builder.constant(&self.decoder.constant(constants, number, 0)?)?,
        };
        if let Some(slot) = self.buffers.values.get_mut(number.wrapping_sub(self.first_value) as usize) {
            *slot = value;
        }
        Ok(value)
    }

    /// The value with this number, which may come later.
    #[inline]
    pub fn numbered(&mut self, number: u64, ty: Type) -> Result<Value> {
        let value = if number < self.next_number() {
            self.earlier(number)?
        } else {
            *self.buffers.forward_references.entry(number).or_insert_with(|| self.builder.placeholder(ty))
        };
        self.checked(value, ty)
    }

    /// Operands count back from the instruction, in 32 bits.
    #[inline(always)]
    pub fn relative(&self, distance: u64) -> u64 {
        (self.next_number() as u32).wrapping_sub(distance as u32).into()
    }

    /// An operand whose type is known.
    #[inline(always)]
    pub fn value(&mut self, fields: &mut Fields, ty: Type) -> Result<Value> {
        self.numbered(self.relative(fields.take()?), ty)
    }

    /// An operand that is followed by its type if it comes later.
    #[inline(always)]
    pub fn typed_value(&mut self, fields: &mut Fields) -> Result<Value> {
        let number = self.relative(fields.take()?);
        if number < self.next_number() {
            return self.earlier(number);
        }
        let ty = self.ty(fields)?;
        self.numbered(number, ty)
    }

    #[inline(always)]
    pub fn ty(&mut self, fields: &mut Fields) -> Result<Type> {
        self.decoder.value_type(fields.take()?)
    }
}
