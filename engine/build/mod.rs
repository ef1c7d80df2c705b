//! Making kernels by calling methods, for a front end that would rather not write LLVM IR.
//!
//! ```
//! use heddle::build::{Axis, Module, Type};
//! use heddle::{Engine, Options};
//!
//! let module = Module::new("example");
//! module.kernel("scale", &[Type::F32.pointer(), Type::U32], |f| {
//!     let numbers = f.parameter(0);
//!     let count = f.parameter(1);
//!     let index = f.global_index(Axis::X);
//!     f.if_then(f.less(index, count), || {
//!         let place = f.offset(numbers, index);
//!         f.store(place, f.mul(f.load(place), 2.5f32));
//!     });
//! });
//! let output = Engine::new().compile(&[module.finish()?], &Options::default())?;
//! assert_eq!(output.kernels[0].name, "scale");
//! # Ok::<(), heddle::Error>(())
//! ```
//!
//! Every [`Value`] has a [`Type`], and nothing is converted unless [`Body::convert`] is asked to. No method panics
//! or returns a `Result`: the module remembers the first misuse, with the place of the call in your source, and
//! [`Module::finish`] gives it. What only compiling finds is reported at the call too, such as a value that is used
//! where it may not have been computed; a [`Variable`] carries a value out of a branch or round a loop.

mod arithmetic;
mod assembly;
mod body;
mod control;
mod memory;
mod module;
mod ordering;
mod spellings;
mod threads;
mod value;

pub use arithmetic::Math;
pub use assembly::Effects;
pub use body::Body;
pub use control::Block;
pub use memory::Variable;
pub use module::{Function, Module};
pub use ordering::{Atomic, Order, Scope};
pub use threads::{Axis, Shuffle};
pub use value::{Type, Value};
