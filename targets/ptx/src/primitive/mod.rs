//! Intrinsics and inline assembly: what each does, and the pieces of text that it is written as.
//!
//! Each is worked out once for a program, when it is first printed.

mod asm;
mod family;
mod matrix;
mod parallel;
mod scalar;
mod template;
mod tensor;
mod texture;

use std::sync::OnceLock;

use heddle_components::prelude::*;
use smallvec::SmallVec;

use super::features::Needs;
use super::kind::Class;
pub use asm::asm_effects;

#[derive(Debug, Default)]
pub struct Lowering {
    pub pieces: Vec<Piece>,
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
    pub needs: Needs,
}

#[derive(Debug)]
pub enum Piece {
    Text(String),
    Input(usize),
    Output(usize),
    /// The state space of a pointer input, as it is at this call.
    Space(usize),
    /// The width in bits of an input.
    Width(usize),
    /// A number that no other statement of the function has.
    Serial,
    /// Goes on at the piece that a constant input picks.
    Choose(usize, Vec<Option<usize>>),
    Jump(usize),
    /// Goes on at this piece, unless the function flushes subnormals.
    UnlessFlushing(usize),
    Require(Needs),
}

/// One operand of the PTX text, and the parts of the call's operands or result that it holds.
#[derive(Debug)]
pub struct Port {
    /// The index of its first part.
    pub first: usize,
    pub parts: SmallVec<[Type; 2]>,
    /// The register that it takes, unless that is whichever its one part has.
    pub class: Option<Class>,
    pub passing: Passing,
}

/// What an input must be. Where a template uses one twice, the later variant wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Passing {
    Unused,
    /// A register or an immediate.
    Either,
    /// The same, or the name of a symbol.
    Any,
    Register,
    /// An immediate, or the name of a symbol.
    Constant,
    /// Copied into this output first.
    Tied(usize),
}

impl Port {
    /// The class of its register, where its value is not already in such a one.
    #[inline]
    pub fn conversion(&self) -> Option<Class> {
        let is_exact = |class: Class| matches!(self.parts[..], [only] if only.total_bits() == class.bits());
        self.class.filter(|&class| !is_exact(class))
    }
}

impl Lowering {
    fn push_text(&mut self, text: &str) {
        match self.pieces.last_mut() {
            Some(Piece::Text(last)) => last.push_str(text),
            _ => self.pieces.push(Piece::Text(text.to_owned())),
        }
    }
}

/// What a call of the intrinsic `name` does. An unknown name or a wrong signature is an error.
pub fn intrinsic_effects(program: &Program, name: &str, signature: SignatureId) -> Result<Effects> {
    Ok(family::find(&program.types, name, &program.signatures[signature])?.effects)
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

/// Each operand part of inline assembly that is tied to a result in the same register: its index among the
/// parts of the operands, and that of the result among the parts of the results.
pub fn ties<'p>(program: &'p Program, asm: &Inst) -> impl Iterator<Item = (usize, usize)> + use<'p> {
    let lowering = lowering_of(program, &program.intrinsics[asm.intrinsic()], true).ok();
    lowering.into_iter().flat_map(|lowering| {
        lowering.inputs.iter().filter_map(|input| {
            let Passing::Tied(output) = input.passing else { return None };
            let output = &lowering.outputs[output];
            (input.conversion().is_none() && output.conversion().is_none()).then_some((input.first, output.first))
        })
    })
}

pub fn lowering_of<'p>(program: &Program, primitive: &'p Intrinsic, is_asm: bool) -> Result<&'p Lowering, &'p Error> {
    let cached = primitive.lowering.get_or_init(|| {
        let (types, signature) = (&program.types, &program.signatures[primitive.signature]);
        let lowering: Result<Lowering> = if is_asm {
            asm::lower(types, program.settings.target, primitive, signature)
        } else {
            family::find(types, &primitive.text, signature)
                .and_then(|found| template::compile(types, &found, signature))
        };
        Box::new(lowering)
    });
    cached.downcast_ref::<Result<Lowering>>().expect("only this function fills `Intrinsic::lowering`").as_ref()
}
