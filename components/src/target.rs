//! The GPU to compile for.

use std::fmt;
use std::str::FromStr;

/// A PTX target, such as `sm_90a`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    /// 90 for `sm_90a`.
    pub sm: u16,
    pub variant: Variant,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Variant {
    /// Runs on this architecture and all later ones.
    Portable,
    /// The suffix `f`: runs on later architectures of the same family.
    Family,
    /// The suffix `a`: runs on this architecture alone.
    Specific,
}

/// Each architecture with the PTX version that introduced it (78 is 7.8).
pub const ARCHITECTURES: &[(u16, u16)] = &[
    (20, 23),
    (21, 23),
    (30, 30),
    (32, 40),
    (35, 31),
    (37, 41),
    (50, 40),
    (52, 41),
    (53, 42),
    (60, 50),
    (61, 50),
    (62, 50),
    (70, 60),
    (72, 61),
    (75, 63),
    (80, 70),
    (86, 71),
    (87, 74),
    (88, 90),
    (89, 78),
    (90, 78),
    (100, 86),
    (101, 86),
    (103, 88),
    (107, 94),
    (110, 90),
    (120, 87),
    (121, 88),
];

impl Target {
    /// Whether there is such a target.
    pub fn exists(self) -> bool {
        let least = match self.variant {
            Variant::Portable => 0,
            Variant::Specific => 90,
            Variant::Family => 100,
        };
        self.sm >= least && ARCHITECTURES.iter().any(|&(sm, _)| sm == self.sm)
    }

    /// The lowest PTX version that can name this target.
    pub fn least_ptx_version(self) -> u16 {
        let base = ARCHITECTURES.iter().find(|&&(sm, _)| sm == self.sm).map_or(0, |&(_, version)| version);
        base.max(match self.variant {
            Variant::Portable => 0,
            Variant::Specific => 80,
            Variant::Family => 88,
        })
    }

    /// The highest PTX version known to Heddle in which a ptxas takes this target.
    pub fn greatest_ptx_version(self) -> u16 {
        // CUDA 13 dropped the oldest targets, and renamed sm_101.
        if self.sm < 75 || self.sm == 101 { 88 } else { 95 }
    }
}

impl Default for Target {
    /// libNVVM's default.
    fn default() -> Self {
        Self { sm: 75, variant: Variant::Portable }
    }
}

impl FromStr for Target {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let unknown = || format!("unknown target `{name}`; targets run from sm_20 to sm_121, as in sm_80 or sm_90a");
        let rest = name.strip_prefix("sm_").or_else(|| name.strip_prefix("compute_")).ok_or_else(unknown)?;
        let (number, variant) = match (rest.strip_suffix('a'), rest.strip_suffix('f')) {
            (Some(number), _) => (number, Variant::Specific),
            (_, Some(number)) => (number, Variant::Family),
            _ => (rest, Variant::Portable),
        };
        let target = Self { sm: number.parse().map_err(|_| unknown())?, variant };
        if target.exists() { Ok(target) } else { Err(unknown()) }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suffix = match self.variant {
            Variant::Portable => "",
            Variant::Family => "f",
            Variant::Specific => "a",
        };
        write!(out, "sm_{}{suffix}", self.sm)
    }
}
