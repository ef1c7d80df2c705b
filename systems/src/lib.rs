//! The analyses and passes, one to a file.

use heddle_components::pass::Pass;

pub mod analysis;
pub mod gpu;
pub mod loops;
pub mod lower;
pub mod memory;
pub mod scalar;

/// The analyses that a pass can name in `Pass::needs`.
pub static ANALYSES: &[&Pass] = &[
    &analysis::cfg::PASS,
    &analysis::uses::PASS,
    &analysis::loops::PASS,
    &analysis::alias::PASS,
    &analysis::memory_ssa::PASS,
];
