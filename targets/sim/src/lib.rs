//! A PTX simulator, written from the PTX ISA. It shares no code with the compiler that it checks.
//!
//! `parse` reads the text once into a [`Program`]: a flat list of instructions whose operands are row numbers. `decode`
//! gives each mnemonic its meaning, once for a module. `machine` runs a launch a warp at a time, so that one dispatch
//! serves 32 threads.
//!
//! It also runs the machine code that Heddle's assembler writes. `cubin` reads, lists and checks that, from its bytes,
//! and `machine::native` runs it on the same memory.

mod address;
mod cubin;
mod decode;
mod machine;
mod outcome;
mod parse;
mod program;
mod rounding;
mod types;

pub use cubin::Cubin;
pub use machine::{Estimates, Grid, Machine};
pub use outcome::{Accesses, Counts, Failure, FailureKind};
pub use program::{Kernel, Program};
