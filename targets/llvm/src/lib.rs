//! LLVM IR in and out. `docs/input.md` lists the dialects and what is refused.
//!
//! [`Module::open`] only indexes symbols, and [`link`] only resolves their names. A signature, an initialiser or a
//! body is read when the compilation reaches it, by `text` or `bitcode`, through the builder that they share.

mod attributes;
mod bitcode;
mod build;
mod constant;
mod layout;
mod link;
mod metadata;
mod module;
mod names;
mod print;
mod source;
mod startup;
mod text;

pub use link::link;
pub use module::{Bytes, Module};
pub use print::{print_function, print_module};
