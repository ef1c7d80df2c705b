//! Systems that find facts about a function.

pub mod alias;
pub mod cfg;
pub mod crash;
pub mod divergence;
mod lengauer_tarjan;
pub mod loops;
pub mod memory_ssa;
pub mod ranges;
pub mod speculation;
pub mod uses;
pub mod verify;
