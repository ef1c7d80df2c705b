//! What is particular to sm_90: its instructions and their fields, its latencies, and its conventions.
//!
//! NVIDIA documents none of this. It is what ptxas writes and nvdisasm reads.

pub mod abi;
pub mod latency;
pub mod modifiers;
mod table;

pub use table::*;
