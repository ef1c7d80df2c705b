//! A function's block: its constants, instructions, locations and attachments.

use heddle_components::prelude::*;

use super::Decoder;
use super::codes::{block, constant, inst as code, name};
use super::constants::{
    Constants, address_flags, assembly, binary_op, cast_op, comparison, fast_math, operation_flags,
};
use super::header::stored_alignment;
use super::metadata::{BitcodeNodes, optional};
use super::stream::{BlockReader, Extent, Item, Record, Records, damaged, signed, string_of};
use crate::attributes::{Param, Traits};
use crate::build::{
    Arguments, Binding, Builder, CallSite, Callee, is_ignored, merged_order, sync_scope, unsupported_instruction,
};
use crate::metadata::{NodeId, Operand, SourcePlace};
use crate::module::{EntryKind, address_space};
use crate::source::Trace;

/// Kept from one function to the next for their capacity.
#[derive(Default)]
pub struct Buffers {
    record: Vec<u64>,
    constants: Records,
    metadata: Records,
    /// By number, from the first that is not the module's. A constant has none until it is used.
    values: Vec<Value>,
    /// The placeholders for numbers that are not defined yet.
    awaited: FastMap<u64, Value>,
    /// By instruction: the value that its attachments describe.
    instructions: Vec<Value>,
    /// By line, column, scope and the call that was inlined.
    locations: FastMap<[u64; 4], Loc>,
    operands: Vec<Value>,
    blocks: Vec<Block>,
    arguments: Arguments,
}

struct BodyReader<'a> {
    decoder: Decoder<'a>,
    builder: Builder<'a>,
    buffers: &'a mut Buffers,
    trace: Option<&'a mut Trace>,
    /// The number of the first parameter, and of the first constant.
    first_value: u64,
    first_constant: u64,
    block_count: u64,
    /// The first value that the last instruction made, and the last location that was given.
    last: (Value, Loc),
}

/// What is left of a record.
struct Fields<'a>(&'a [u64]);

impl Fields<'_> {
    #[inline(always)]
    fn optional(&mut self) -> Option<u64> {
        self.0.split_off_first().copied()
    }

    #[inline(always)]
    fn take(&mut self) -> Result<u64> {
        self.optional().ok_or_else(|| damaged("an instruction is cut short"))
    }

    #[inline(always)]
    fn volatility(&mut self) -> Result<Flags> {
        Ok(if self.take()? != 0 { Flags::VOLATILE } else { Flags::empty() })
    }

    fn order(&mut self) -> Result<MemoryOrder> {
        match self.take()? {
            number @ 1..=6 => Ok(MemoryOrder::ALL[(number as usize - 1).max(1)]),
            _ => Err(damaged("an unknown memory order")),
        }
    }
}

pub fn read_body<'a>(
    decoder: Decoder<'a>,
    entry: u32,
    builder: Builder<'a>,
    buffers: &'a mut Buffers,
    trace: Option<&'a mut Trace>,
) -> Result<()> {
    let (index, params) = (decoder.index, decoder.function_type(decoder.entry_field(entry, 0))?.params.len());
    let mut stream = BlockReader::new(decoder.data, index.bodies[entry as usize].ok_or_else(|| damaged("no body"))?);
    buffers.constants.clear();
    buffers.metadata.clear();
    buffers.instructions.clear();
    buffers.awaited.clear();
    if !buffers.locations.is_empty() {
        buffers.locations = FastMap::default();
    }
    buffers.values.clear();
    buffers.values.extend((0..params).map(Value::param));
    let (mut record, first_value) = (std::mem::take(&mut buffers.record), index.value_count());
    let (first_constant, last) = (first_value + params as u64, Default::default());
    let mut reader = BodyReader { decoder, builder, buffers, trace, first_value, first_constant, block_count: 0, last };
    loop {
        record.clear();
        match stream.next(&index.info, &mut record)? {
            Item::Record(code) => reader.record(code, Fields(&record))?,
            Item::Block(extent) => reader.inner_block(extent, &mut record)?,
            Item::End => break,
        }
    }
    reader.buffers.record = record;
    if !reader.buffers.awaited.is_empty() || reader.builder.body.blocks.len() as u64 != reader.block_count {
        return Err(damaged("a value or a block is used but not defined"));
    }
    reader.builder.finish(None)
}

impl BodyReader<'_> {
    fn inner_block(&mut self, extent: Extent, record: &mut Vec<u64>) -> Result<()> {
        let (Decoder { data, index, .. }, buffers) = (&self.decoder, &mut *self.buffers);
        let mut stream = BlockReader::new(data, extent);
        match (extent.id, &mut self.trace) {
            (block::CONSTANTS, _) if buffers.instructions.is_empty() => {
                index.read_constants(data, extent, record, &mut buffers.constants)?;
                let count = self.first_constant - self.first_value + buffers.constants.count();
                buffers.values.resize(count as usize, Value::NONE);
            }
            (block::CONSTANTS, _) => return Err(damaged("constants follow instructions")),
            (block::METADATA, _) => index.read_metadata(data, extent, record, &mut buffers.metadata, |_, _| {})?,
            (block::ATTACHMENTS, _) => {
                let nodes = BitcodeNodes { data, index, local: &buffers.metadata };
                while stream.record(&index.info, record)?.is_some() {
                    // A record of even length is about the function itself.
                    let (&[instruction], pairs) = record.as_rchunks() else { continue };
                    let value = buffers.instructions.get(instruction as usize);
                    let value = *value.ok_or_else(|| damaged("metadata is attached to nothing"))?;
                    for &[kind, node] in pairs {
                        if let Some(&Some(kind)) = index.attachments.get(kind as usize) {
                            self.builder.attach(value, kind, NodeId(node as u32), &nodes)?;
                        }
                    }
                }
            }
            (block::VALUE_NAMES, Some(trace)) => {
                while let Some(code) = stream.record(&index.info, record)? {
                    if let (name::VALUE, [number, name @ ..]) = (code, &record[..])
                        && let Some(&value) = buffers.values.get(number.wrapping_sub(self.first_value) as usize)
                    {
                        trace.names.push((value, format!("%{}", string_of(name))));
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    #[inline]
    fn record(&mut self, code: u32, mut fields: Fields) -> Result<()> {
        match code {
            code::DECLARE_BLOCKS if self.block_count == 0 => {
                self.block_count = fields.take()?.min(self.decoder.data.len() as u64 * 4)
            }
            code::LOCATION | code::SAME_LOCATION if self.decoder.input.program.settings.line_info => {
                if let Some(&key) = fields.0.first_chunk() {
                    self.last.1 = self.location(key)?;
                }
                self.builder.set_location(self.last.0, self.last.1);
            }
            code::DEBUG_VALUE | code::DEBUG_DECLARE | code::SIMPLE_DEBUG_VALUE if self.builder.describes => {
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
                self.last.0 = self.builder.next_value();
                let value = self.instruction(code, &mut fields)?;
                self.buffers.instructions.push(self.builder.last_since(self.last.0));
                if value.is_some() {
                    self.define(value)?;
                }
                self.builder.check_size()?;
            }
        }
        Ok(())
    }

    /// Such a record follows the instruction that it stands ahead of.
    #[cold]
    fn debug_record(&mut self, code: u32, mut fields: Fields) -> Result<()> {
        let [location, variable, expression] = [fields.take()?, fields.take()?, fields.take()?];
        let operand = match code {
            code::SIMPLE_DEBUG_VALUE => self.typed_value(&mut fields)?,
            _ => self.wrapped_value(fields.take()?)?,
        };
        let binding = if code == code::DEBUG_DECLARE { Binding::Address } else { Binding::Value };
        let position = self.builder.body.order.partition_point(|&value| value < self.last.0);
        let marker = self.bind(position, binding, operand, [variable, expression])?;
        let nodes = BitcodeNodes { data: self.decoder.data, index: self.decoder.index, local: &self.buffers.metadata };
        let loc = self.builder.location_of(NodeId(location as u32), &nodes)?;
        self.builder.set_location(marker, loc);
        Ok(())
    }

    /// The arguments of a call that is skipped, which may be one of `llvm.dbg.*`.
    #[cold]
    fn debug_call(&mut self, callee: u64, fields: &Fields) -> Result<()> {
        let binding = Binding::named(self.decoder.input.contents().names.get(self.relative(callee) as u32));
        if let (Some(binding), &[operand, .., variable, expression]) = (binding, fields.0) {
            let nodes = [variable, expression].map(|node| self.relative(node));
            let operand = self.wrapped_value(self.relative(operand))?;
            self.bind(self.builder.body.order.len(), binding, operand, nodes)?;
        }
        Ok(())
    }

    /// None for a node that is not one value.
    fn wrapped_value(&mut self, node: u64) -> Result<Value> {
        let nodes = BitcodeNodes { data: self.decoder.data, index: self.decoder.index, local: &self.buffers.metadata };
        let Some([ty, number]) = nodes.wrapped_value(NodeId(node as u32))? else { return Ok(Value::NONE) };
        let ty = self.decoder.value_type(ty)?;
        self.numbered(number, ty)
    }

    fn bind(&mut self, position: usize, binding: Binding, operand: Value, numbers: [u64; 2]) -> Result<Value> {
        let nodes = BitcodeNodes { data: self.decoder.data, index: self.decoder.index, local: &self.buffers.metadata };
        let [variable, expression] = numbers.map(|number| NodeId(number as u32));
        self.builder.bind(position, (binding, nodes.expression(expression)?), operand, variable, &nodes)
    }

    fn location(&mut self, key @ [line, column, scope, inlined_at]: [u64; 4]) -> Result<Loc> {
        if let Some(&loc) = self.buffers.locations.get(&key) {
            return Ok(loc);
        }
        let nodes = BitcodeNodes { data: self.decoder.data, index: self.decoder.index, local: &self.buffers.metadata };
        let call = optional(inlined_at).map_or(Ok(Loc(0)), |node| self.builder.location_of(node, &nodes))?;
        let place = SourcePlace { line: line as u32, column: column as u32, scope: optional(scope), inlined_at: None };
        let loc = self.builder.add_location(place, call, &nodes)?;
        self.buffers.locations.insert(key, loc);
        Ok(loc)
    }

    #[inline(always)]
    fn next_number(&self) -> u64 {
        self.first_value + self.buffers.values.len() as u64
    }

    #[inline]
    fn define(&mut self, mut value: Value) -> Result<()> {
        let number = self.next_number();
        if !self.buffers.awaited.is_empty()
            && let Some(placeholder) = self.buffers.awaited.remove(&number)
        {
            value = self.builder.fulfil(placeholder, self.checked(value, self.builder.ty(placeholder))?);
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
    fn numbered(&mut self, number: u64, ty: Type) -> Result<Value> {
        let value = match number < self.next_number() {
            true => self.earlier(number)?,
            false => *self.buffers.awaited.entry(number).or_insert_with(|| self.builder.placeholder(ty)),
        };
        self.checked(value, ty)
    }

    /// Operands count back from the instruction, in 32 bits.
    #[inline(always)]
    fn relative(&self, distance: u64) -> u64 {
        (self.next_number() as u32).wrapping_sub(distance as u32).into()
    }

    /// An operand whose type is known.
    #[inline(always)]
    fn value(&mut self, fields: &mut Fields, ty: Type) -> Result<Value> {
        self.numbered(self.relative(fields.take()?), ty)
    }

    /// An operand that is followed by its type if it comes later.
    #[inline(always)]
    fn typed_value(&mut self, fields: &mut Fields) -> Result<Value> {
        let number = self.relative(fields.take()?);
        if number < self.next_number() {
            return self.earlier(number);
        }
        let ty = self.ty(fields)?;
        self.numbered(number, ty)
    }

    /// Two operands of one type.
    #[inline(always)]
    fn pair(&mut self, fields: &mut Fields) -> Result<(Value, Value)> {
        let first = self.typed_value(fields)?;
        Ok((first, self.value(fields, self.builder.ty(first))?))
    }

    #[inline(always)]
    fn ty(&mut self, fields: &mut Fields) -> Result<Type> {
        self.decoder.value_type(fields.take()?)
    }

    #[inline(always)]
    fn block(&self, fields: &mut Fields) -> Result<Block> {
        let number = fields.take()?;
        if number < self.block_count { Ok(Block(number as u32)) } else { Err(damaged("a block is missing")) }
    }

    fn scope(&self, fields: &mut Fields) -> Result<Scope> {
        match fields.take()? {
            0 => Ok(Scope::Thread),
            1 => Ok(Scope::System),
            number => sync_scope(
                self.decoder.index.sync_scopes.get(number as usize).ok_or_else(|| damaged("an unknown scope"))?,
            ),
        }
    }

    fn atomicity(&self, fields: &mut Fields) -> Result<Flags> {
        Ok(Flags::atomic(fields.order()?, self.scope(fields)?))
    }

    /// The alignment and the flags that end a load or a store.
    #[inline(always)]
    fn access(&self, fields: &mut Fields, atomic: bool) -> Result<(Option<u8>, Flags)> {
        let (align, volatility) = (stored_alignment(fields.take()?)?, fields.volatility()?);
        Ok((align, if atomic { volatility | self.atomicity(fields)? } else { volatility }))
    }

    /// Gives the instruction's result, if it has one.
    #[inline]
    fn instruction(&mut self, code: u32, fields: &mut Fields) -> Result<Value> {
        Ok(match code {
            code::LOAD | code::ATOMIC_LOAD => {
                let (pointer, ty) = (self.typed_value(fields)?, self.ty(fields)?);
                let (align, flags) = self.access(fields, code == code::ATOMIC_LOAD)?;
                self.builder.load(ty, pointer, align, flags)
            }
            code::STORE | code::ATOMIC_STORE => {
                let (pointer, value) = (self.typed_value(fields)?, self.typed_value(fields)?);
                let (align, flags) = self.access(fields, code == code::ATOMIC_STORE)?;
                self.builder.store(pointer, value, align, flags)
            }
            code::CALL => self.call(fields)?,
            code::ALLOCA => {
                let (ty, count_type) = (self.ty(fields)?, self.ty(fields)?);
                let (count, packed) = (self.numbered(fields.take()?, count_type)?, fields.take()?);
                if packed & 1 << 6 == 0 {
                    return Err(damaged("an `alloca` does not give its type"));
                }
                let align = stored_alignment(packed & 31 | (packed >> 8 & 7) << 5)?;
                self.builder.alloca(ty, count, align, address_space(fields.optional().unwrap_or(0))?)?
            }
            code::ADDRESS => {
                let (flags, indexed, base) =
                    (address_flags(fields.take()?), self.ty(fields)?, self.typed_value(fields)?);
                self.buffers.operands.clear();
                while !fields.0.is_empty() {
                    let index = self.typed_value(fields)?;
                    self.buffers.operands.push(index);
                }
                self.builder.index(indexed, flags, base, &self.buffers.operands)?
            }
            code::BINARY => {
                let (left, right) = self.pair(fields)?;
                self.builder.check_computable(self.builder.ty(left))?;
                let op = binary_op(fields.take()?, self.builder.ty(left))?;
                self.builder.flagged(op, operation_flags(op, fields.optional()), left, right)
            }
            code::CAST => {
                let (value, ty, op) = (self.typed_value(fields)?, self.ty(fields)?, cast_op(fields.take()?)?);
                self.builder.cast(op, operation_flags(op, fields.optional()), value, ty)?
            }
            code::COMPARE | code::OLD_COMPARE => {
                let ((left, right), (op, cond)) = (self.pair(fields)?, comparison(fields.take()?)?);
                self.builder.check_computable(self.builder.ty(left))?;
                self.builder.compare(op, cond, operation_flags(op, fields.optional()), left, right)
            }
            code::BR => {
                let inst = match (self.block(fields)?, fields.0.is_empty()) {
                    (target, true) => Inst::br(target),
                    (if_true, false) => {
                        let if_false = self.block(fields)?;
                        Inst::cond_br(self.value(fields, Type::I1)?, if_true, if_false)
                    }
                };
                self.builder.terminate(inst)
            }
            code::RET => {
                let value = if fields.0.is_empty() { Value::NONE } else { self.typed_value(fields)? };
                self.builder.ret(value)?
            }
            code::PHI | code::SWITCH => self.list_instruction(code, fields)?,
            _ => self.rarer_instruction(code, fields)?,
        })
    }

    fn list_instruction(&mut self, code: u32, fields: &mut Fields) -> Result<Value> {
        let ty = self.ty(fields)?;
        self.buffers.operands.clear();
        self.buffers.blocks.clear();
        // A phi may end with its flags.
        while fields.0.len() >= 2 {
            let number = match fields.take()? {
                distance if code == code::PHI => self.relative(signed(distance) as u64),
                distance if self.buffers.operands.is_empty() => self.relative(distance),
                case => case,
            };
            let (value, block) = (self.numbered(number, ty)?, self.block(fields)?);
            self.buffers.operands.push(value);
            self.buffers.blocks.push(block);
        }
        match code {
            code::PHI => self.builder.phi(ty, &mut self.buffers.operands, &mut self.buffers.blocks),
            _ if self.buffers.operands.is_empty() => Err(damaged("a switch has no default")),
            _ => Ok(self.builder.switch(&self.buffers.operands, &self.buffers.blocks)),
        }
    }

    fn rarer_instruction(&mut self, code: u32, fields: &mut Fields) -> Result<Value> {
        Ok(match code {
            code::SELECT => {
                let ((if_true, if_false), condition) = (self.pair(fields)?, self.typed_value(fields)?);
                self.builder.select(operation_flags(Op::Select, fields.optional()), condition, if_true, if_false)
            }
            code::EXTRACT_VALUE => {
                let aggregate = self.typed_value(fields)?;
                self.builder.extract_value(aggregate, fields.0)?
            }
            code::INSERT_VALUE => {
                let (aggregate, member) = (self.typed_value(fields)?, self.typed_value(fields)?);
                self.builder.insert_value(aggregate, member, fields.0)?
            }
            code::EXTRACT_LANE => {
                let (vector, index) = (self.typed_value(fields)?, self.typed_value(fields)?);
                self.builder.extract_lane(vector, index)
            }
            code::INSERT_LANE => {
                let vector = self.typed_value(fields)?;
                let (lane, index) = (self.value(fields, self.builder.ty(vector).scalar())?, self.typed_value(fields)?);
                self.builder.insert_lane(vector, lane, index)
            }
            code::SHUFFLE => {
                let ((first, second), mask) = (self.pair(fields)?, self.typed_value(fields)?);
                self.builder.shuffle(first, second, mask)?
            }
            code::UNARY => {
                let value = self.typed_value(fields)?;
                self.builder.negate(operation_flags(Op::FNeg, fields.0.get(1).copied()), value)?
            }
            code::FREEZE => {
                let value = self.typed_value(fields)?;
                self.builder.unary(Op::Freeze, value)
            }
            code::UNREACHABLE | code::RESUME | code::CLEANUP_RET => self.builder.unreachable(),
            code::RMW | code::OLD_RMW => {
                let pointer = self.typed_value(fields)?;
                if code == code::OLD_RMW && fields.0.first().is_some_and(|&it| self.relative(it) >= self.next_number())
                {
                    let message = "in bitcode before LLVM 13, an `atomicrmw` must come after its operand's definition";
                    return Err(Error::unsupported(message));
                }
                let (value, op) = (self.typed_value(fields)?, RmwOp::ALL.get(fields.take()? as usize));
                let op =
                    *op.ok_or_else(|| Error::unsupported("an `atomicrmw` has a newer operation than Heddle knows"))?;
                let flags = fields.volatility()? | self.atomicity(fields)?;
                self.builder.rmw(op, pointer, value, stored_alignment(fields.optional().unwrap_or(0))?, flags)
            }
            code::CMPXCHG => {
                let (pointer, (expected, new), volatility) =
                    (self.typed_value(fields)?, self.pair(fields)?, fields.volatility()?);
                let (success, scope, failure) = (fields.order()?, self.scope(fields)?, fields.order()?);
                let align = stored_alignment(fields.0.get(1).copied().unwrap_or(0))?;
                let flags = volatility | Flags::atomic(merged_order(success, failure), scope);
                self.builder.cmpxchg([pointer, expected, new], align, flags)?
            }
            code::FENCE => self.builder.fence(self.atomicity(fields)?),
            code::VA_ARG => {
                let list_type = self.ty(fields)?;
                let (list, ty) = (self.value(fields, list_type)?, self.ty(fields)?);
                self.builder.va_arg(list, ty)
            }
            code::INVOKE => self.invoke(fields)?,
            code::LANDING_PAD => {
                let ty = self.ty(fields)?;
                self.builder.landing_pad(ty)
            }
            code::CATCH_RET => {
                let (_pad, target) = (fields.take()?, self.block(fields)?);
                self.builder.terminate(Inst::br(target))
            }
            code::CATCH_PAD | code::CLEANUP_PAD | code::CATCH_SWITCH => {
                let token = self.builder.landing_pad(self.builder.layout().token()?);
                if code == code::CATCH_SWITCH {
                    self.builder.unreachable();
                }
                token
            }
            code::INDIRECT_BR => return Err(unsupported_instruction("indirectbr")),
            code::CALL_BR => return Err(unsupported_instruction("callbr")),
            _ => {
                return Err(Error::unsupported(format!(
                    "an instruction has the code {code}, which Heddle does not know"
                )));
            }
        })
    }

    fn call(&mut self, fields: &mut Fields) -> Result<Value> {
        const HAS_TYPE: u64 = 1 << 15;
        const HAS_FLAGS: u64 = 1 << 17;
        let (attributes, convention) = (fields.take()?, fields.take()?);
        let flags = if convention & HAS_FLAGS != 0 { fast_math(fields.take()?) } else { Flags::empty() };
        if convention & HAS_TYPE == 0 {
            return Err(damaged("a call does not give its type"));
        }
        self.call_with(attributes, flags, fields)
    }

    /// Nothing unwinds on a GPU, so this is a call and a branch.
    fn invoke(&mut self, fields: &mut Fields) -> Result<Value> {
        const HAS_TYPE: u64 = 1 << 13;
        let (attributes, convention) = (fields.take()?, fields.take()?);
        let (normal, _unwind) = (self.block(fields)?, self.block(fields)?);
        if convention & HAS_TYPE == 0 {
            return Err(damaged("a call does not give its type"));
        }
        let result = self.call_with(attributes, Flags::empty(), fields)?;
        self.builder.terminate(Inst::br(normal));
        Ok(result)
    }

    #[cold]
    fn metadata_argument(&mut self, fields: &mut Fields) -> Result<()> {
        let nodes = BitcodeNodes { data: self.decoder.data, index: self.decoder.index, local: &self.buffers.metadata };
        if let Operand::Text(word) = nodes.operand(self.relative(fields.take()?) + 1)? {
            self.buffers.arguments.words.push(word);
        }
        Ok(())
    }

    /// The rest of a call's record: its type, its callee and its arguments.
    fn call_with(&mut self, attributes: u64, flags: Flags, fields: &mut Fields) -> Result<Value> {
        let ty = self.decoder.function_type(fields.take()?)?;
        let mut result = Param::of(self.decoder.ty(ty.result)?);
        let Some(callee) = self.callee(fields)? else { return Ok(Value::NONE) };
        self.buffers.arguments.clear();
        for &param in ty.params {
            if self.decoder.is_metadata(param) {
                self.metadata_argument(fields)?;
                continue;
            }
            let param = self.decoder.value_type(param)?;
            let value = self.value(fields, param)?;
            self.buffers.arguments.push(value, Param::of(param));
        }
        while ty.variadic && !fields.0.is_empty() {
            let value = self.typed_value(fields)?;
            self.buffers.arguments.push(value, Param::of(self.builder.ty(value)));
        }
        let (arguments, mut traits) = (&mut self.buffers.arguments, Traits::empty());
        self.decoder
            .apply_attributes(attributes, &ty, (&mut result, &mut arguments.params), |it| traits |= it.traits)?;
        let fixed = ty.variadic.then_some(ty.params.len());
        self.builder.call(callee, &mut CallSite { result, arguments, fixed, flags, traits })
    }

    /// `None` for an intrinsic whose calls are skipped.
    #[inline(always)]
    fn callee(&mut self, fields: &mut Fields) -> Result<Option<Callee>> {
        let (contents, number) = (self.decoder.input.contents(), self.relative(Fields(fields.0).take()?));
        let constants = Constants { local: &self.buffers.constants, first_local: self.first_constant };
        let callee = match contents.entries.get(number as usize) {
            Some(entry) if entry.kind == EntryKind::Reserved && is_ignored(contents.names.get(number as u32)) => None,
            Some(_) => Some(Callee::Entry(number as u32)),
            None => match self.decoder.constant_record(constants, number).and_then(assembly) {
                Some(assembly) => Some(Callee::Assembly(assembly)),
                None => return Ok(Some(Callee::Pointer(self.typed_value(fields)?))),
            },
        };
        let distance = fields.take()?;
        if callee.is_none() && self.builder.describes {
            self.debug_call(distance, fields)?;
        }
        Ok(callee)
    }
}
