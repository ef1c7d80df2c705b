//! Heddle compiles LLVM IR to PTX.
