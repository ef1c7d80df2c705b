//! What passes say about a function, besides changing it.

use crate::error::Error;
use crate::ir::Value;

#[derive(Debug, Default)]
pub struct Report {
    /// Named `pass.what`. Filled only under `Settings::stats`.
    pub counters: Vec<(&'static str, u64)>,
    /// Filled only under `Settings::remarks`.
    pub remarks: Vec<RemarkRecord>,
    /// The first failure. The driver runs no pass after it.
    pub failure: Option<Failure>,
}

/// Why a pass left something as it was.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RemarkRecord {
    pub pass: &'static str,
    pub message: String,
    /// File, line and column in the kernel's source, where the input has line information.
    pub source: Option<(String, u32, u32)>,
}

#[derive(Debug)]
pub struct Failure {
    pub error: Error,
    /// The instruction at fault. Straight after reading, the reader can turn it into a place.
    pub at: Value,
    /// The value whose name stands for `{}` in the message, or `Value::NONE`.
    pub about: Value,
}
