//! Systems that analyse or check a function.

pub mod alias;
pub mod cfg;
pub mod crash;
pub mod divergence;
pub mod forms;
mod lengauer_tarjan;
pub mod loops;
pub mod memory_ssa;
pub mod pressure;
pub mod ranges;
pub mod speculation;
pub mod uses;
pub mod verify;
