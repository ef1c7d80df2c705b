//! The outside formats.

pub mod llvm;
pub mod ptx;
