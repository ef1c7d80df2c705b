//! The analyses and passes.

use heddle_components::contracts::Analysis;
use heddle_components::pass::Pass;

pub mod analysis;
pub mod gpu;
pub mod loops;
pub mod lower;
pub mod machine;
pub mod memory;
pub mod program;
pub mod scalar;
pub mod simplify;

/// The pass that brings an analysis up to date.
pub fn pass_for(analysis: Analysis) -> &'static Pass {
    match analysis {
        Analysis::Cfg => &analysis::cfg::PASS,
        Analysis::Uses => &analysis::uses::PASS,
        Analysis::Loops => &analysis::loops::PASS,
        Analysis::Alias => &analysis::alias::PASS,
        Analysis::MemorySsa => &analysis::memory_ssa::PASS,
        Analysis::Ranges => &analysis::ranges::PASS,
    }
}
