//! Intrinsics and inline assembly: what each does, and how it becomes a machine instruction.
//!
//! `scalar`, `parallel`, `tensor`, `matrix` and `texture` are the tables, in the notation of `family` and `notation`.
//! A row is compiled once for a program, when a call of it is first expanded.

mod asm;
mod asm_effects;
mod family;
mod lookup;
mod matrix;
mod notation;
mod parallel;
mod scalar;
mod tensor;
mod texture;

use std::sync::OnceLock;

use heddle_components::machine::{Lowering, Passing};
use heddle_components::prelude::*;

pub use asm_effects::asm_effects;

/// What a call of the intrinsic `name` does. An unknown name or a wrong signature is an error.
pub fn intrinsic_effects(program: &Program, name: &str, signature: SignatureId) -> Result<Effects> {
    Ok(lookup::find(&program.types, name, &program.signatures[signature])?.effects)
}

/// An intrinsic that the back end itself calls.
pub fn intern_intrinsic(program: &Program, name: &str, result: Type, operands: &[Type]) -> Result<IntrinsicId> {
    let params = operands.iter().copied().map(AbiParam::plain).collect();
    let signature = program.signatures.intern(Signature { result: AbiParam::plain(result), params });
    Ok(program.intrinsics.intern(Intrinsic {
        text: name.into(),
        constraints: "".into(),
        volatile: false,
        signature,
        effects: intrinsic_effects(program, name, signature)?,
        lowering: OnceLock::new(),
    }))
}

/// An operand of inline assembly that is in the same register as a result. Both are counted in parts.
pub struct Tie {
    pub operand: usize,
    pub result: usize,
}

/// In the order of the operands. Those that must be converted on the way are left out.
pub fn ties<'p>(program: &'p Program, asm: &Inst) -> impl Iterator<Item = Tie> + use<'p> {
    let lowering = lowering_of(program, &program.intrinsics[asm.intrinsic()], true).ok();
    lowering.into_iter().flat_map(|lowering| {
        lowering.inputs.iter().filter_map(|input| {
            let Passing::Tied(output) = input.passing else { return None };
            let output = &lowering.outputs[output];
            let is_direct = input.conversion().is_none() && output.conversion().is_none();
            is_direct.then_some(Tie { operand: input.first, result: output.first })
        })
    })
}

pub fn lowering_of<'p>(program: &Program, intrinsic: &'p Intrinsic, is_asm: bool) -> Result<&'p Lowering, &'p Error> {
    let lower = || {
        let types = &program.types;
        let signature = &program.signatures[intrinsic.signature];
        if is_asm {
            asm::lower(types, program.settings.target, intrinsic, signature)
        } else {
            notation::compile(types, &lookup::find(types, &intrinsic.text, signature)?, signature)
        }
    };
    intrinsic.lowering.get_or_init(lower).as_ref()
}
