//! Passes that know the GPU: its address spaces, its registers and its costs.

pub mod division;
pub mod explain;
pub mod infer_spaces;
pub mod launch;

pub mod pair_floats;
pub mod reflect;
mod space_tests;
