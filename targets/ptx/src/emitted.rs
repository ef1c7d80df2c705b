//! What is left of a function once its task ends: its text, and the records that the whole module is joined by.

use bevy_ecs::prelude::Component;
use heddle_components::debug::DebugId;
use heddle_components::machine::Usage;
use heddle_components::prelude::*;
use slotmap::Key;

use crate::text::{Put, put};

/// One compiled function.
#[derive(Component, Default, Debug)]
pub struct Emitted {
    /// The symbols that its instructions name, in source order and without repeats.
    pub references: Vec<SymbolId>,
    /// Whether it calls through a pointer.
    pub calls_indirectly: bool,
    pub(crate) text: Vec<u8>,
    /// In the order of the text.
    pub(crate) fixups: Vec<Fixup>,
    /// The lowest PTX version that has all that it uses.
    pub(crate) version: u16,
    /// Log2 of the alignment that it needs of variables, where that may be more than they have.
    pub(crate) alignments: Vec<(SymbolId, u8)>,
    pub(crate) usage: Usage,
    /// Where the function is to be described in DWARF.
    pub(crate) scopes: Option<Box<Scopes>>,
}

impl Emitted {
    /// The size of its text.
    pub fn text_bytes(&self) -> usize {
        self.text.len()
    }

    /// Whether it has more debug information than source lines.
    pub fn describes_variables(&self) -> bool {
        self.scopes.is_some()
    }

    /// Whether its source lines name a function that was inlined.
    pub fn names_inlined_functions(&self) -> bool {
        self.fixups.iter().any(|fixup| matches!(fixup.number, Numbered::InlinedFunction(_)))
    }

    /// Appends its text, with the numbers that `number_of` gives.
    pub(crate) fn write(&self, out: &mut Vec<u8>, mut number_of: impl FnMut(Numbered) -> usize) {
        let mut done = 0;
        for fixup in &self.fixups {
            out.extend_from_slice(&self.text[done..fixup.at]);
            put!(out, number_of(fixup.number));
            done = fixup.at;
        }
        out.extend_from_slice(&self.text[done..]);
    }
}

/// A place in a function's text that takes a number which only the whole module knows.
#[derive(Clone, Copy, Debug)]
pub struct Fixup {
    pub at: usize,
    pub number: Numbered,
}

/// What a module numbers.
#[derive(Clone, Copy, Debug)]
pub enum Numbered {
    File(Str),
    InlinedFunction(Str),
    /// The function's own frame. DWARF names frames from outside their functions, so then no two may share a name.
    Frame,
}

/// A frame's name is this, and then its number.
pub const FRAME_NAME: &str = "__local_depot";

/// The source scopes and variables of a function.
#[derive(Debug, Default)]
pub struct Scopes {
    pub locations: Vec<Location>,
    /// A location in each run of code that has one scope. Run `n` starts at label `n + 1`; label 0 starts the
    /// function, and the label after the last run's ends it.
    pub runs: Vec<Loc>,
    pub variables: Vec<Declared>,
}

/// Where a source variable is.
#[derive(Clone, Copy, Debug)]
pub struct Declared {
    pub variable: DebugId,
    /// The call that the variable's function was inlined into.
    pub call: Loc,
    /// In the frame.
    pub offset: Option<u64>,
    /// Whether that place holds the variable's address.
    pub indirect: bool,
}

/// A label of a function. The debug sections name it, so it is unique in the module.
#[derive(Clone, Copy)]
pub struct ScopeLabel(pub SymbolId, pub usize);

impl Put for ScopeLabel {
    fn put(self, out: &mut Vec<u8>) {
        put!(out, "$L__scope", self.0.data().as_ffi() as u32, "_", self.1);
    }
}
