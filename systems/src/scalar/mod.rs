//! Passes over values and the flow of control that know nothing of the GPU.

pub mod compact;
pub mod dce;

pub mod gvn;
pub mod inline;
pub mod jump_thread;
pub mod promote;
pub mod rematerialize;
pub mod select_elements;
pub mod simplify_cfg;
pub mod sink;
pub mod sroa;
pub mod ssa;
pub mod tail_recursion;
