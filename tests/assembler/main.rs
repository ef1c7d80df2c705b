//! Tests of Heddle's own assembler. The run tests in `tests/files` and the random kernels go through it too.

mod checks;
mod command;
#[path = "../common/mod.rs"]
mod common;
mod estimates;
mod fragments;
mod instructions;
mod probe;
mod warps;
