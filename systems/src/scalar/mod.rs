//! Passes over values and the flow of control that know nothing of the GPU.

pub mod dce;
pub mod fold;
pub mod gvn;
pub mod inline;
pub mod promote;
pub mod simplify_cfg;
pub mod sroa;
pub mod ssa;
