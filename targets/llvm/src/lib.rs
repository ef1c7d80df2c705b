//! LLVM IR in and out. `docs/input.md` lists the dialects and what is refused.
//!
//! [`Module::open`] only indexes symbols, and [`link()`] only resolves their names. A signature, an initialiser or a
//! body is read when the compilation reaches it.
//!
//! Each of these parts uses only those above it:
//!
//! | Part | Job |
//! | --- | --- |
//! | `model` | What a module holds, in terms that text and bitcode share |
//! | `build` | Makes Heddle's IR from LLVM's declarations and instructions |
//! | `text`, `bitcode` | Parse one format each, and drive `build` |
//! | `module` | One input, indexed |
//! | `link` | Joins modules into a program, and serves its requests to read |
//! | `print` | Writes Heddle's IR as LLVM's text |

mod bitcode;
mod build;
mod link;
mod model;
mod module;
mod print;
mod text;

pub use link::link;
pub use model::names::Bytes;
pub use module::Module;
pub use print::{print_function, print_module};
