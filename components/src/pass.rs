//! How a pass describes itself to the driver.

use bevy_ecs::prelude::{IntoSystem, World};
use bevy_ecs::system::BoxedSystem;

use crate::ecs::FunctionState;
use crate::settings::Settings;

/// An analysis or a transformation. Each is declared beside its system, and listed in the pipeline table.
pub struct Pass {
    pub name: &'static str,
    /// One line for `heddle passes`.
    pub summary: &'static str,
    /// The analyses to bring up to date first, by name and in order.
    pub needs: &'static [&'static str],
    pub knobs: &'static [&'static Knob],
    /// Whether the function may hold work for the pass. Where it does not, the analyses are skipped too.
    pub wanted: fn(&FunctionState, &Settings) -> bool,
    /// Adds any resources of the pass's own to the world, and gives its system.
    pub install: fn(&mut World) -> BoxedSystem,
    /// Whether it copes with operands that name a replaced value. The driver rewrites those before any other pass.
    pub settles: bool,
}

impl Pass {
    /// The fields that most passes leave as they are.
    pub const BASE: Pass = Pass {
        name: "",
        summary: "",
        needs: &[],
        knobs: &[],
        wanted: |_, _| true,
        install: |_| boxed(|| {}),
        settles: false,
    };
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

/// A typed option of a pass, set with `--set pass.option=value`.
#[derive(Debug)]
pub struct Knob {
    pub name: &'static str,
    pub summary: &'static str,
    pub kind: KnobKind,
    pub default: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KnobKind {
    Switch,
    /// From the first to the second, both included.
    Number(i64, i64),
    Choice(&'static [&'static str]),
}

impl Knob {
    pub const fn switch(name: &'static str, default: bool, summary: &'static str) -> Self {
        Self { name, summary, kind: KnobKind::Switch, default: default as i64 }
    }

    pub const fn number(name: &'static str, default: i64, least: i64, most: i64, summary: &'static str) -> Self {
        Self { name, summary, kind: KnobKind::Number(least, most), default }
    }

    /// The first of `choices` is the default.
    pub const fn choice(name: &'static str, choices: &'static [&'static str], summary: &'static str) -> Self {
        Self { name, summary, kind: KnobKind::Choice(choices), default: 0 }
    }

    /// The value that `text` stands for, or what the option takes.
    pub fn parse(&self, text: &str) -> Result<i64, String> {
        let (value, expected) = match self.kind {
            KnobKind::Switch => {
                let at = ["off", "on", "false", "true", "0", "1"].iter().position(|word| *word == text);
                (at.map(|at| at as i64 % 2), "on or off".to_owned())
            }
            KnobKind::Number(least, most) => {
                (text.parse().ok().filter(|n| (least..=most).contains(n)), format!("a number from {least} to {most}"))
            }
            KnobKind::Choice(choices) => {
                (choices.iter().position(|word| *word == text).map(|at| at as i64), choices.join(" or "))
            }
        };
        value.ok_or_else(|| format!("{} takes {expected}, not `{text}`", self.name))
    }

    /// A value as a user would write it.
    pub fn show(&self, value: i64) -> String {
        match self.kind {
            KnobKind::Switch => if value == 0 { "off" } else { "on" }.to_owned(),
            KnobKind::Number(..) => value.to_string(),
            KnobKind::Choice(choices) => choices[value as usize].to_owned(),
        }
    }
}
