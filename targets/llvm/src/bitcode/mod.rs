//! The reader of bitcode, from LLVM 3.8 (which wrote libdevice) on.
//!
//! `scan` keeps the module's records in an [`Index`] and jumps over each function's block. Types, attributes,
//! constants and metadata are interpreted when something uses them.

mod attributes;
mod body;
mod calls;
mod codes;
mod constants;
mod debug;
mod declarations;
mod decoder;
mod index;
mod instructions;
mod metadata;
mod operators;
mod records;
mod scan;
mod stream;
mod types;

pub use self::body::{Buffers, read_body};
pub use self::decoder::Cache;
pub use self::index::Index;
pub use self::scan::is_bitcode;
