//! The back end as the reader sees it.

use std::borrow::Cow;

use heddle_components::backend::Backend;
use heddle_components::prelude::*;

use crate::{intrinsics, text};

/// The PTX back end.
pub struct Ptx;

impl Backend for Ptx {
    fn asm_effects(&self, text: &str, constraints: &str, volatile: bool, no_memory: bool) -> Effects {
        intrinsics::asm_effects(text, constraints, volatile, no_memory)
    }

    fn intrinsic_effects(&self, program: &Program, name: &str, signature: SignatureId) -> Result<Effects> {
        intrinsics::intrinsic_effects(program, name, signature)
    }

    fn identifier<'a>(&self, name: &'a str) -> Cow<'a, str> {
        text::identifier(name)
    }
}
