//! What an LLVM module holds, in terms that text and bitcode share. Nothing here parses either format.

pub mod annotations;
pub mod attributes;
pub mod constant;
pub mod contents;
pub mod layout;
pub mod metadata;
pub mod names;
pub mod opcodes;
pub mod types;
