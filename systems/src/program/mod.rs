//! Passes over the whole program. They run between the second wave and the third, and leave their results on symbols.

pub mod arguments;
pub mod read_only;
