//! The declarations of functions and variables.

use heddle_components::prelude::*;

use super::codes::{function_field, variable_field};
use super::constants::Constants;
use super::decoder::Decoder;
use super::records::{Record, RecordList, stored_alignment};
use super::stream::damaged;
use super::types::FunctionType;
use crate::model::attributes::{Header, Param, Variable};
use crate::model::types::OPAQUE;

impl<'a> Decoder<'a> {
    fn own_record(&self) -> Result<Record<'a>> {
        self.index.globals.get(self.input.origin.entry.into()).ok_or_else(|| damaged("a symbol is missing"))
    }

    /// Of the function being read.
    pub(super) fn own_function_type(&self) -> Result<FunctionType<'a>> {
        self.function_type(self.own_record()?.field(function_field::TYPE))
    }

    pub fn header(&mut self, header: &mut Header) -> Result<()> {
        let record = self.own_record()?;
        if record.field(function_field::PROLOGUE) != 0 || record.field(function_field::PREFIX) != 0 {
            return Err(Error::unsupported("prefix and prologue data are not supported"));
        }
        let ty = self.own_function_type()?;
        header.result = Param::of(self.ty(ty.result)?);
        header.variadic = ty.variadic;
        for &param in ty.params {
            header.params.push(Param::of(self.value_type(param)?));
        }
        let list = record.field(function_field::ATTRIBUTES);
        self.apply_attributes(list, &ty, &mut header.result, &mut header.params, |group| header.attributes.merge(group))
    }

    pub fn variable(&mut self) -> Result<Variable> {
        const IS_CONSTANT: u64 = 1;
        let record = self.own_record()?;
        let initial_value = record.field(variable_field::INITIALIZER).checked_sub(1);
        let ty = match self.value_type(record.field(variable_field::TYPE)) {
            Err(error) if initial_value.is_none() && error.0.message == OPAQUE => {
                self.input.program.types.array(Type::I8, 0)?
            }
            ty => ty?,
        };
        let constants = Constants { local: &RecordList::default(), first_local: u64::MAX };
        let initializer = initial_value.map(|value| self.constant(constants, value, 0)).transpose()?;
        if initializer.as_ref().is_some_and(|initializer| initializer.ty != ty) {
            return Err(damaged("an initialiser has the wrong type"));
        }
        Ok(Variable {
            ty,
            align: stored_alignment(record.field(variable_field::ALIGN))?,
            constant: record.field(variable_field::FLAGS) & IS_CONSTANT != 0,
            externally_initialized: record.field(variable_field::EXTERNALLY_INITIALIZED) != 0,
            thread_local: record.field(variable_field::THREAD_LOCAL) != 0,
            initializer,
        })
    }
}
