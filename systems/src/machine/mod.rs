//! Passes on the machine IR. They know no target: they read the roles of operands, the classes of registers and the
//! properties of opcodes, and take the register file as data.

pub mod allocate;
mod flow;
mod liveness;
#[cfg(test)]
mod sample;
mod skeleton;
pub mod verify;
