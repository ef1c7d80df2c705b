//! The machine IR: a function as the instructions of a target, on virtual registers.
//!
//! Instructions and virtual registers are pooled entities. The instructions' rows are in layout order, with labels
//! and other directives among them, so a block is a run of rows and a pass that inserts writes the rows anew. An
//! instruction names a [`Descriptor`], which says in typed fields what it does, and a span of the operand pool.
//! Nothing here outlives the task that compiles the function.

mod function;
pub(crate) mod lowering;
mod needs;
mod opcode;
mod operand;

pub use function::*;
pub use lowering::*;
pub use needs::*;
pub use opcode::*;
pub use operand::*;
