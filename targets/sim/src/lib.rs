//! A PTX simulator, written from the PTX ISA. It shares no code with the compiler that it checks.

mod outcome;

pub use outcome::{Accesses, Counts, Failure, FailureKind};
