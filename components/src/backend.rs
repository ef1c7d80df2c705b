//! What the reader must know of a back end, without depending on one.

use std::borrow::Cow;

use crate::error::Result;
use crate::ir::{Effects, SignatureId};
use crate::program::Program;

/// Answers the reader's questions about the target's own instructions and names.
pub trait Backend: Sync {
    /// The effects of inline assembly. It is `volatile` if marked `sideeffect`, and `no_memory` if its call is marked
    /// `memory(none)`.
    fn asm_effects(&self, text: &str, constraints: &str, volatile: bool, no_memory: bool) -> Effects;

    /// The effects of an intrinsic, or an error if the target has none of this name and type.
    fn intrinsic_effects(&self, program: &Program, name: &str, signature: SignatureId) -> Result<Effects>;

    /// How the output spells a symbol's name.
    fn identifier<'a>(&self, name: &'a str) -> Cow<'a, str>;
}
