//! Passes over values and the flow of control that know nothing of the GPU.

pub mod dce;
