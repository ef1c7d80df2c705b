//! How a function lives in a bevy `World` while passes work on it.

mod builder;
mod column;
mod function;
mod transfer;

pub use builder::*;
pub use column::*;
pub use function::*;
pub use transfer::*;
