//! The back end: from the scalar form of the IR to PTX text.

use heddle_components::prelude::*;

/// The last passes of every pipeline, in order. They leave the function's text in [`Emitted`].
pub static PASSES: &[&Pass] = &[];

/// One compiled function.
#[derive(Resource, Default, Debug)]
pub struct Emitted {
    /// The symbols that its text names.
    pub references: Vec<SymbolId>,
}

/// What a call of the intrinsic `name` does. An unknown name or a wrong signature is an error.
pub fn intrinsic_effects(_program: &Program, _name: &str, _signature: SignatureId) -> Result<Effects> {
    Ok(Effects::OPAQUE)
}

/// What a piece of inline assembly does. `no_memory` says that the call is `readnone` or `memory(none)`.
pub fn asm_effects(_text: &str, _constraints: &str, _volatile: bool, _no_memory: bool) -> Effects {
    Effects::OPAQUE
}

/// Joins compiled functions and live variables, both in source order, into a PTX module.
pub fn write_module(_: &Program, _functions: &[(SymbolId, &Emitted)], _variables: &[SymbolId]) -> Result<Vec<u8>> {
    Err(Error::unsupported("PTX output is not available yet"))
}
