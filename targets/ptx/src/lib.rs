//! The back end: from the scalar form of the IR to PTX text.
//!
//! `legalize` rewrites what no pattern covers, `select` picks a pattern for each instruction, and `coalesce` lets the
//! values around each phi share registers. `expand` then writes the machine IR, on which the register allocator may
//! work, and `emit` prints it. [`write_module`] joins the results.

mod abi;
mod backend;
pub mod coalesce;
mod dwarf;
pub mod emit;
mod emitted;
pub mod expand;
mod intrinsics;
mod kind;
pub mod legalize;
mod module;
mod occupancy;
mod opcodes;
mod patterns;
pub mod select;
mod targets;
mod template;
mod text;
mod usage;
mod variables;
mod version;

use bevy_ecs::prelude::World;
use bevy_ecs::system::BoxedSystem;
use heddle_components::machine::MachineInstId;
use heddle_components::prelude::{Kind, Place};

pub use abi::param_layout;
pub use backend::Ptx;
pub use emitted::Emitted;
pub use module::{write_function, write_module};
pub use occupancy::{max_registers_directive, occupancy, registers_allowed, usual_block_threads, widest_intrinsic};
pub use opcodes::parse_mnemonic;
pub use targets::{TargetInfo, check_options, targets};
pub use text::identifier;
pub use usage::{KernelUsage, kernel_usage};
pub use variables::variable_alignments;

/// The function that `emit` last printed in this world.
pub fn emitted(world: &mut World) -> &mut Emitted {
    &mut Place::find(world).get_mut(world)[0]
}

/// Gives the world all that the passes hand to each other, unless it has that already.
fn install(world: &mut World, system: BoxedSystem) -> BoxedSystem {
    if world.component_id::<Emitted>().is_none() {
        world.spawn((select::Selection::default(), coalesce::Assignment::default(), Emitted::default()));
        MachineInstId::register(world);
    }
    system
}
