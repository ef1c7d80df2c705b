//! How a function lives in a bevy `World` while passes work on it.

mod builder;
mod column;
mod edit;
mod edit_flow;
mod function;
mod param;
mod place;
mod sole;
mod state;
mod transfer;

pub use builder::*;
pub use column::*;
pub use function::*;
pub use param::Function;
pub use place::Place;
pub use sole::{Sole, SoleMut};
pub use state::*;
pub use transfer::*;
