//! Passes that remove a construct which later passes, or PTX, cannot take.

pub mod memory;
pub mod params;
pub mod scalarize;
