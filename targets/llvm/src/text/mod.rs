//! The reader of textual IR. `scan` makes an [`Index`] of where things are; the rest parse one thing each, on demand.

mod attributes;
mod body;
mod calls;
mod characters;
mod constants;
mod cursor;
mod debug;
mod declarations;
mod index;
mod instructions;
mod literals;
mod locals;
mod metadata;
mod parser;
mod scan;
mod search;
mod types;

pub use self::body::{Buffers, read_body};
pub use self::index::Index;
pub use self::parser::Cache;
pub use self::search::{intrinsic_names, without_block_comments};
