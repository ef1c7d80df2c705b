//! Systems that find facts about a function.

pub mod cfg;
pub mod loops;
pub mod ranges;
pub mod uses;
pub mod verify;
