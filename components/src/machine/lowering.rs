//! How a call of an intrinsic or of inline assembly becomes a machine instruction. The back end works this out once
//! for a program, and keeps it in `Intrinsic::lowering`.

use smallvec::SmallVec;

use super::needs::Needs;
use super::operand::Class;
use crate::ir::Type;

#[derive(Debug, Default)]
pub struct Lowering {
    pub pieces: Vec<Piece>,
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
    /// All about a call that `pieces` depend on, without repeats. Calls that agree on these get one opcode.
    pub selectors: Vec<Selector>,
    pub needs: Needs,
}

/// A part of a compiled template.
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

/// Something about a call that its instruction depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Selector {
    /// The value of this constant input.
    Constant(usize),
    /// The address space of this pointer input.
    Space(usize),
    /// The width of this input.
    Width(usize),
    /// Whether the function flushes subnormals.
    Flushing,
}

/// One operand of the instruction, and the parts of the call's operands or result that it holds.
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
    RegisterOrImmediate,
    /// A register, an immediate or the name of a symbol.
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
    pub fn push_text(&mut self, text: &str) {
        match self.pieces.last_mut() {
            Some(Piece::Text(last)) => last.push_str(text),
            _ => self.pieces.push(Piece::Text(text.to_owned())),
        }
    }

    pub fn add_selector(&mut self, selector: Selector) {
        if !self.selectors.contains(&selector) {
            self.selectors.push(selector);
        }
    }
}
