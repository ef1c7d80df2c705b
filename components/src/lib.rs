//! Heddle's data: the IR, the entities and columns that hold it, and what a compilation is asked to do.
//!
//! Nothing here analyses or improves code, and nothing here does I/O.

pub mod analyses;
pub mod backend;
pub mod contracts;
pub mod costs;
pub mod debug;
pub mod demangle;
pub mod ecs;
pub mod error;
pub mod ids;
pub mod interner;
pub mod ir;
pub mod launch;
pub mod limits;
pub mod machine;
pub mod pass;
pub mod pass_option;
pub mod program;
pub mod range;
pub mod report;
pub mod settings;
pub mod symbol;
pub mod table;
pub mod target;

/// What nearly every pass needs.
pub mod prelude {
    pub use crate::analyses::*;
    pub use crate::contracts::*;
    pub use crate::ecs::*;
    pub use crate::error::*;
    pub use crate::ids::*;
    pub use crate::interner::*;
    pub use crate::ir::*;
    pub use crate::pass::*;
    pub use crate::pass_option::*;
    pub use crate::program::*;
    pub use crate::range::*;
    pub use crate::report::*;
    pub use crate::settings::*;
    pub use crate::symbol::*;
    pub use crate::table::*;
    pub use crate::target::*;
    pub use bevy_ecs::prelude::{Local, Res, ResMut, Resource, Single};
}
