//! Passes that know the GPU: its address spaces, its registers and its costs.

pub mod arguments;
pub mod division;
pub mod explain;
pub mod infer_spaces;
pub mod launch;
pub mod read_only;
pub mod reflect;
