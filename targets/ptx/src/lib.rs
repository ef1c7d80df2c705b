//! The back end: from the scalar form of the IR to PTX text.
//!
//! `legalize` rewrites what no pattern covers, `select` picks a pattern for each instruction, `coalesce` lets the
//! values around each phi share registers, and `emit` prints the function. Under a register limit, `allocate`
//! then rewrites that text. [`write_module`] joins the results.

mod abi;
pub mod allocate;
mod backend;
pub mod coalesce;
mod dwarf;
pub mod emit;
mod features;
mod kind;
pub mod legalize;
mod module;
mod patterns;
mod primitive;
pub mod select;
mod text;
mod usage;
mod variables;
mod version;

pub use abi::Slot;
pub use backend::Ptx;
pub use emit::Emitted;
pub use features::{TargetInfo, check_options, targets};
pub use module::write_module;
pub use primitive::{asm_effects, intrinsic_effects};
pub use text::identifier;
pub use usage::{KernelUsage, kernel_usage};
