//! What an instruction needs of the target.

use crate::error::Error;
use crate::settings::Settings;
use crate::target::{Target, Variant};

/// The least architecture and PTX version that have an instruction. The default is met everywhere.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Needs {
    pub sm: u16,
    /// 78 is 7.8.
    pub ptx: u16,
    pub availability: Availability,
}

/// The targets with an `a` or `f` suffix that an instruction is confined to, from the most to the fewest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Availability {
    /// Every target from `Needs::sm` on, with or without a suffix.
    #[default]
    Portable,
    /// Every target with a suffix from `Needs::sm` on.
    Suffixed,
    /// Those with tensor memory: sm_100 to sm_110.
    TensorMemory,
    /// Those with a suffix whose number differs from `Needs::sm` in the last digit alone.
    Generation,
}

/// What every target meets.
pub const ANY: Needs = sm(0);

/// What the targets from this architecture on meet.
pub const fn sm(sm: u16) -> Needs {
    Needs { sm, ptx: 0, availability: Availability::Portable }
}

impl Needs {
    pub const fn ptx(self, ptx: u16) -> Self {
        Self { ptx, ..self }
    }

    pub const fn only(self, availability: Availability) -> Self {
        Self { availability, ..self }
    }

    pub fn and(self, other: Self) -> Self {
        Self {
            sm: self.sm.max(other.sm),
            ptx: self.ptx.max(other.ptx),
            availability: self.availability.max(other.availability),
        }
    }

    #[inline]
    fn allows(self, target: Target) -> bool {
        if target.sm < self.sm {
            return false;
        }
        match self.availability {
            Availability::Portable => true,
            _ if target.variant == Variant::Portable => false,
            Availability::Suffixed => true,
            Availability::TensorMemory => target.sm < 120,
            Availability::Generation => target.sm / 10 == self.sm / 10,
        }
    }

    #[inline]
    pub fn are_met(self, settings: &Settings) -> bool {
        self.allows(settings.target) && settings.ptx_version.is_none_or(|version| version >= self.ptx)
    }

    /// The error for `what`, whose needs are not met.
    #[cold]
    pub fn refuse(self, what: &str, settings: &Settings) -> Error {
        let target = settings.target;
        if let Some(asked) = settings.ptx_version
            && self.allows(target)
        {
            let needed = spell_version(self.ptx);
            let asked = spell_version(asked);
            return Error::unsupported(format!("{what} needs PTX {needed}, but version {asked} was asked for"));
        }
        let variant = if self.availability == Availability::Portable { Variant::Portable } else { Variant::Specific };
        let first = Target { sm: self.sm, variant };
        Error::unsupported(format!("{what} is not available on {target}; the first target that has it is {first}"))
    }
}

/// The PTX version 78 as `7.8`.
pub fn spell_version(number: u16) -> String {
    format!("{}.{}", number / 10, number % 10)
}
