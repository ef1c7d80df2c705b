//! How a pass describes itself to the driver.

use bevy_ecs::prelude::{IntoSystem, World};
use bevy_ecs::system::BoxedSystem;

use crate::contracts::{Analysis, Form, Forms, Stage};
use crate::ecs::FunctionState;
use crate::ids::SymbolId;
use crate::pass_option::PassOption;
use crate::program::Program;
use crate::settings::Settings;

/// An analysis or a transformation of one function. Each is declared beside its system, and listed in the pipeline
/// table.
pub struct Pass {
    pub name: &'static str,
    /// One line for `heddle passes`.
    pub summary: &'static str,
    pub options: &'static [&'static PassOption],
    /// The analyses to bring up to date first, in order.
    pub needs: &'static [Analysis],
    /// The analyses that it never makes stale. The driver goes by epochs, which cannot be wrong, and `--verify-each`
    /// holds this list against them. Every pass keeps `Analysis::Ranges`.
    pub keeps: &'static [Analysis],
    /// The forms that the passes before it in the table must leave.
    pub requires: &'static [Form],
    /// The forms that hold after it, also where it is not `wanted`.
    pub gives: &'static [Form],
    /// The forms that may no longer hold after it.
    pub breaks: &'static [Form],
    /// Where `--passes` starts to put it and all that follow it.
    pub earliest_stage: Stage,
    /// Whether the function may hold work for the pass. Where it does not, the analyses are skipped too.
    pub wanted: fn(&FunctionState, &Settings) -> bool,
    /// Adds any resources of the pass's own to the world, and gives its system.
    pub install: fn(&mut World) -> BoxedSystem,
    /// Whether it copes with operands that name a replaced value. The driver rewrites those before any other pass.
    pub resolves_replacements: bool,
}

impl Pass {
    /// The fields that most passes leave as they are.
    pub const BASE: Pass = Pass {
        name: "",
        summary: "",
        options: &[],
        needs: &[],
        keeps: &[],
        requires: &[Form::Scalar],
        gives: &[],
        breaks: &[],
        earliest_stage: Stage::Clean,
        wanted: |_, _| true,
        install: |_| boxed(|| {}),
        resolves_replacements: false,
    };

    /// The forms that hold after the pass has run on a function that had `before`.
    #[inline]
    pub fn forms_after(&self, before: Forms) -> Forms {
        before.without(self.breaks).with(self.gives)
    }
}

/// A pass over all functions at once, between two waves. It reads `Symbol::simplified`, and leaves what it finds on
/// the symbols.
pub struct ProgramPass {
    pub name: &'static str,
    pub summary: &'static str,
    pub run: fn(&Program, &Reachable),
}

/// The symbols that may still be compiled, each list in source order.
pub struct Reachable {
    /// Those that are written out whether or not anything names them.
    pub roots: Vec<SymbolId>,
    pub all: Vec<SymbolId>,
}

/// A function as the system of a pass.
pub fn boxed<Marker>(system: impl IntoSystem<(), (), Marker>) -> BoxedSystem {
    Box::new(IntoSystem::into_system(system))
}

/// The `install` of a pass that has no resources of its own.
#[macro_export]
macro_rules! system {
    ($system:expr) => {
        |_| $crate::pass::boxed($system)
    };
}
