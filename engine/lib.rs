//! Heddle compiles LLVM IR to PTX.
//!
//! Make one [`Engine`] and keep it: it holds warm buffers, the index of libdevice, and any threads that you ask for.
//! [`build`] makes kernels without LLVM text, [`tools`] runs clang and ptxas, and [`run`] launches a kernel.
//!
//! ```
//! use heddle::{Engine, Input, Options};
//!
//! let kernel = "define ptx_kernel void @fill(ptr %out) {\n store i32 7, ptr %out\n ret void\n}";
//! let options = Options { target: "sm_90".parse()?, ..Options::default() };
//! let output = Engine::new().compile(&[Input::new("fill.ll", kernel)], &options)?;
//! assert!(output.text.contains(".visible .entry fill("));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![warn(missing_docs)]

mod assembly;
pub mod build;
mod calls;
mod cancel;
mod driver;
mod engine;
mod fault;
mod input;
mod journal;
mod kernel;
mod library;
mod linked;
mod options;
mod origin;
mod output;
mod parallelism;
mod pass_info;
mod pipeline;
mod profile;
mod remark;
pub mod run;
mod schedule;
mod settings;
mod split;
mod stack;
mod tasks;
pub mod tools;
mod twins;
mod visit;
mod worker;

pub use cancel::Cancel;
pub use engine::{Engine, Progress};
pub use heddle_components::demangle::{demangle, symbols_named};
pub use heddle_components::error::{Diagnostic, Error, ErrorKind, Position, Result};
pub use heddle_components::launch::Launch;
pub use heddle_components::settings::{Contraction, Level};
pub use heddle_components::target::{Target, Variant};
pub use heddle_target_ptx::{TargetInfo, targets};
pub use input::{Header, Input};
pub use kernel::{Kernel, Parameter, ParameterKind, Registers, Resources};
pub use library::{LibraryId, find_libdevice};
pub use options::{Assembler, Emit, Options};
pub use output::{Output, Timing};
pub use parallelism::Parallelism;
pub use pass_info::{OptionInfo, PassInfo, passes};
pub use remark::Remark;
pub use split::Unit;
