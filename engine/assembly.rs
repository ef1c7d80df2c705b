//! Making a cubin with Heddle's own assembler, or else saying why that is left to ptxas.

use heddle_components::prelude::*;
use heddle_target_ptx::Emitted;
use heddle_target_sass as sass;
use slotmap::SecondaryMap;

use crate::options::{Assembler, Emit, Options};
use crate::remark::Remark;

/// Whether the passes of Heddle's assembler run.
pub(crate) fn is_attempted(options: &Options) -> bool {
    options.assembler != Assembler::Ptxas && options.emit == Emit::Ptx && sass::check_target(options.target).is_ok()
}

/// The machine code of a module's functions.
pub(crate) struct MachineCode<'m> {
    pub program: &'m Program,
    pub options: &'m Options,
    pub functions: SecondaryMap<SymbolId, &'m sass::Assembled>,
}

impl MachineCode<'_> {
    /// The cubin of these functions and variables, if one is asked for and can be had. Where it is left to ptxas, a
    /// remark says so.
    pub fn link(
        &self,
        functions: &[(SymbolId, &Emitted)],
        variables: &[SymbolId],
        remarks: &mut Vec<Remark>,
    ) -> Result<Option<sass::Cubin>> {
        if self.options.assembler == Assembler::Ptxas {
            return Ok(None);
        }
        match self.try_to_link(functions, variables) {
            Ok(cubin) => Ok(Some(cubin)),
            Err(error) if self.options.assembler == Assembler::Heddle && error.kind == ErrorKind::Unsupported => {
                let mut error = error;
                error.0.message += "; use --assembler ptxas or auto";
                Err(error)
            }
            Err(error) if self.options.assembler == Assembler::Heddle || error.kind == ErrorKind::Internal => {
                Err(error)
            }
            Err(error) => {
                let first = || functions.first().map(|&(symbol, _)| self.program.symbols[symbol].name.to_string());
                let function = error.function.clone().or_else(first).unwrap_or_default();
                let remark = Remark {
                    function,
                    pass: "assembler",
                    message: format!("left to ptxas: {}", error.message),
                    source: None,
                };
                if self.options.remarks && !remarks.contains(&remark) {
                    remarks.push(remark);
                }
                Ok(None)
            }
        }
    }

    fn try_to_link(&self, functions: &[(SymbolId, &Emitted)], variables: &[SymbolId]) -> Result<sass::Cubin> {
        let program = self.program;
        sass::check_target(self.options.target)?;
        let mut objects = Vec::with_capacity(functions.len());
        for &(symbol, emitted) in functions {
            let locate =
                |error: &Error| program.source.locate(program, symbol, Value::NONE, Value::NONE, error.clone());
            if self.options.assembler == Assembler::Auto && emitted.describes_variables() {
                return Err(locate(&Error::unsupported(
                    "Heddle's assembler writes source lines, but not the rest of the debug information",
                )));
            }
            objects.push(sass::Function { symbol, emitted, object: self.functions[symbol].as_ref().map_err(locate)? });
        }
        let cubin = sass::link(program, &objects, variables)?;
        if self.options.verify_each {
            check_hazards(&cubin.bytes)
                .map_err(|why| Error::new(ErrorKind::Internal, format!("internal error: {why}")))?;
        }
        Ok(cubin)
    }
}

/// The simulator reads the bytes for itself, and shares no table with the assembler.
fn check_hazards(cubin: &[u8]) -> Result<(), String> {
    heddle_sim::Cubin::read("the output", cubin).map_err(|failure| failure.message)?.check_hazards()
}
