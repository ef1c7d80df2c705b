//! The records of calls, and those that tie a value to a source variable.

use heddle_components::prelude::*;

use super::body::{BodyReader, Fields};
use super::codes::inst as code;
use super::constants::{Constants, assembly};
use super::operators::fast_math;
use super::stream::damaged;
use crate::build::{Binding, CallSite, Callee, DebugRecord, is_ignored};
use crate::model::attributes::{FunctionFlags, Param};
use crate::model::contents::EntryKind;
use crate::model::metadata::{NodeId, Operand};

impl BodyReader<'_> {
    pub(super) fn call(&mut self, fields: &mut Fields) -> Result<Value> {
        const HAS_TYPE: u64 = 1 << 15;
        const HAS_FLAGS: u64 = 1 << 17;
        let attributes = fields.take()?;
        let convention = fields.take()?;
        let flags = if convention & HAS_FLAGS != 0 { fast_math(fields.take()?) } else { Flags::empty() };
        if convention & HAS_TYPE == 0 {
            return Err(damaged("a call does not give its type"));
        }
        self.call_with(attributes, flags, fields)
    }

    /// Nothing unwinds on a GPU, so this is a call and a branch.
    pub(super) fn invoke(&mut self, fields: &mut Fields) -> Result<Value> {
        const HAS_TYPE: u64 = 1 << 13;
        let attributes = fields.take()?;
        let convention = fields.take()?;
        let normal = self.block(fields)?;
        let _unwind = self.block(fields)?;
        if convention & HAS_TYPE == 0 {
            return Err(damaged("a call does not give its type"));
        }
        let result = self.call_with(attributes, Flags::empty(), fields)?;
        self.builder.terminate(Inst::br(normal));
        Ok(result)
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
        let arguments = &mut self.buffers.arguments;
        let mut function_flags = FunctionFlags::empty();
        self.decoder.apply_attributes(attributes, &ty, &mut result, &mut arguments.params, |group| {
            function_flags |= group.flags
        })?;
        let fixed = ty.variadic.then_some(ty.params.len());
        self.builder.call(callee, &mut CallSite { result, arguments, fixed, flags, function_flags })
    }

    /// `None` for an intrinsic whose calls are skipped.
    #[inline(always)]
    fn callee(&mut self, fields: &mut Fields) -> Result<Option<Callee>> {
        let contents = self.decoder.input.contents();
        let number = self.relative(Fields(fields.0).take()?);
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
        if callee.is_none() && self.builder.keeps_variables {
            self.debug_call(distance, fields)?;
        }
        Ok(callee)
    }

    #[cold]
    fn metadata_argument(&mut self, fields: &mut Fields) -> Result<()> {
        let nodes = self.decoder.nodes(&self.buffers.metadata);
        if let Operand::Text(word) = nodes.operand(self.relative(fields.take()?) + 1)? {
            self.buffers.arguments.words.push(word);
        }
        Ok(())
    }

    /// Such a record follows the instruction that it stands ahead of.
    #[cold]
    pub(super) fn debug_record(&mut self, code: u32, mut fields: Fields) -> Result<()> {
        let location = fields.take()?;
        let variable = fields.take()?;
        let expression = fields.take()?;
        let operand = match code {
            code::SIMPLE_DEBUG_VALUE => self.typed_value(&mut fields)?,
            _ => self.wrapped_value(fields.take()?)?,
        };
        let binding = if code == code::DEBUG_DECLARE { Binding::Address } else { Binding::Value };
        let position = self.builder.body.order.partition_point(|&value| value < self.last_instruction);
        let marker = self.bind(position, binding, operand, variable, expression)?;
        let nodes = self.decoder.nodes(&self.buffers.metadata);
        let loc = self.builder.location_of(NodeId(location as u32), &nodes)?;
        self.builder.set_location(marker, loc);
        Ok(())
    }

    /// The arguments of a call that is skipped, which may be one of `llvm.dbg.*`.
    #[cold]
    fn debug_call(&mut self, callee: u64, fields: &Fields) -> Result<()> {
        let binding = Binding::named(self.decoder.input.contents().names.get(self.relative(callee) as u32));
        if let (Some(binding), &[operand, .., variable, expression]) = (binding, fields.0) {
            let operand = self.wrapped_value(self.relative(operand))?;
            self.bind(
                self.builder.body.order.len(),
                binding,
                operand,
                self.relative(variable),
                self.relative(expression),
            )?;
        }
        Ok(())
    }

    /// None for a node that is not one value.
    fn wrapped_value(&mut self, node: u64) -> Result<Value> {
        let nodes = self.decoder.nodes(&self.buffers.metadata);
        let Some(wrapped) = nodes.wrapped_value(NodeId(node as u32))? else { return Ok(Value::NONE) };
        let ty = self.decoder.value_type(wrapped.ty)?;
        self.numbered(wrapped.number, ty)
    }

    /// `variable` and `expression` are the numbers of nodes.
    fn bind(
        &mut self,
        position: usize,
        binding: Binding,
        operand: Value,
        variable: u64,
        expression: u64,
    ) -> Result<Value> {
        let nodes = self.decoder.nodes(&self.buffers.metadata);
        let expression = nodes.expression(NodeId(expression as u32))?;
        let record = DebugRecord { binding, expression, operand, variable: NodeId(variable as u32) };
        self.builder.add_debug_record(position, record, &nodes)
    }
}
