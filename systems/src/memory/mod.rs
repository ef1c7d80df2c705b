//! Passes over memory accesses. They rest on `analysis::alias` and `analysis::memory_ssa`.

pub mod cluster;
pub mod dse;
pub mod merge_stores;
pub mod stack_slots;
pub mod vectorize;
