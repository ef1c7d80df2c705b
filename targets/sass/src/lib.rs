//! The back end for sm_90 machine code: from the machine IR to a cubin, without ptxas.
//!
//! `source` reads the machine IR and its inline assembly as PTX statements, and `select` turns those into the hardware's
//! instructions. `combine`, `operands`, `coalesce` and `predicate` tidy them, `convergence` keeps warps together,
//! `schedule` orders each block and `allocate` assigns registers. `finish` adds calls, waits and stalls, and `encode`
//! writes the words. [`link`] joins the functions into an ELF file. What is particular to the hardware is in `isa`.

mod allocate;
mod assembler;
mod balance;
mod coalesce;
mod code;
mod combine;
mod convergence;
mod dead;
mod encode;
mod finish;
mod graph;
mod isa;
mod link;
mod liveness;
mod module;
mod operands;
pub mod passes;
mod predicate;
mod print;
mod regions;
mod routines;
mod schedule;
mod select;
mod source;

pub use assembler::Assembled;
pub use encode::Object;
pub use link::{Cubin, Function, KernelResources, check_target, link};
