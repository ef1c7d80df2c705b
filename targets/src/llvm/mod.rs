//! LLVM IR: text and bitcode in, text out.
