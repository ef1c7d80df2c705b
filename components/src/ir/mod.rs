//! The intermediate representation. `docs/architecture.md` describes it and its forms.

mod body;
mod claims;
mod inst;
mod modifiers;
mod op;
mod signature;
mod types;

pub use body::*;
pub use claims::NoaliasScope;
pub use inst::*;
pub use modifiers::*;
pub use op::*;
pub use signature::*;
pub use types::*;
