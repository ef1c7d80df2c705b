//! The declarations of functions and variables.

use heddle_components::prelude::*;

use super::characters::is_name_byte;
use super::parser::Parser;
use crate::model::attributes::{Header, Variable};
use crate::model::types::OPAQUE;

impl Parser<'_> {
    pub fn header(&mut self, header: &mut Header) -> Result<()> {
        let span = self.span;
        header.result = self.result()?;
        if self.peek() != b'@' {
            return Err(self.expected("the function's name"));
        }
        self.seek(span.params as usize + 1);
        let has_plain_names = self.parameter_list(header)?;
        self.cache.plain_parameters.set(self.input.origin.entry as usize, has_plain_names);
        while self.at < span.body as usize && self.peek() != b'!' && !self.is_word(b"personality") {
            if self.is_word(b"prefix") || self.is_word(b"prologue") {
                return Err(self.here(Error::unsupported("prefix and prologue data are not supported")));
            }
            self.function_attribute(&mut header.attributes)?;
        }
        Ok(())
    }

    /// What follows the `(`.
    #[inline]
    /// Tells whether the parameters are named `%0`, `%1` and so on.
    fn parameter_list(&mut self, header: &mut Header) -> Result<bool> {
        let mut has_plain_names = true;
        while !self.eat(b')') {
            if !header.params.is_empty() {
                self.expect(b',')?;
            }
            if self.eat_word(b"...") {
                header.variadic = true;
                return self.expect(b')').map(|()| false);
            }
            header.params.push(self.param()?);
            if self.peek() == b'%' {
                let number = self.digits_at(self.at + 1).filter(|&(_, end)| !is_name_byte(self.byte(end)));
                has_plain_names &= number.is_some_and(|(number, _)| number + 1 == header.params.len() as u64);
                self.name()?;
            }
        }
        Ok(has_plain_names)
    }

    pub fn variable(&mut self) -> Result<Variable> {
        let mut variable = Variable::default();
        self.variable_prefix(&mut variable)?;
        let is_defined = self.input.contents().entries[self.input.origin.entry as usize].defined;
        variable.ty = match self.value_type() {
            Err(error) if !is_defined && error.0.message == OPAQUE => self.input.program.types.array(Type::I8, 0)?,
            ty => ty?,
        };
        if is_defined {
            variable.initializer = Some(self.constant(variable.ty)?);
        }
        while self.eat(b',') {
            self.variable_suffix(&mut variable)?;
        }
        let has_attributes = matches!(self.peek(), b'#' | b'"');
        if self.at < self.span.end as usize && !has_attributes {
            return Err(self.expected("the end of the variable"));
        }
        Ok(variable)
    }

    /// The words up to `global` or `constant`.
    fn variable_prefix(&mut self, variable: &mut Variable) -> Result<()> {
        loop {
            match self.word() {
                b"global" | b"" => return Ok(()),
                b"constant" => {
                    variable.constant = true;
                    return Ok(());
                }
                b"externally_initialized" => variable.externally_initialized = true,
                b"thread_local" => variable.thread_local = true,
                _ => {}
            }
            if self.peek() == b'(' {
                self.skip_group()?;
            }
        }
    }

    /// An alignment, or something that is skipped: a metadata attachment, a section or a comdat.
    fn variable_suffix(&mut self, variable: &mut Variable) -> Result<()> {
        if self.eat_word(b"align") {
            variable.align = Some(self.alignment()?);
        } else if self.peek() == b'!' {
            self.name()?;
            self.skip_node()?;
        } else {
            self.word();
            if matches!(self.peek(), b'"' | b'(') {
                self.skip_token()?;
            }
        }
        Ok(())
    }
}
