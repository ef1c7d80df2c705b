//! What an instruction needs of the target, and what each target adds.

use heddle_components::prelude::*;

/// The least architecture and PTX version that have an instruction. The default is met everywhere.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Needs {
    pub sm: u16,
    /// 78 is 7.8.
    pub ptx: u16,
    pub line: Line,
}

/// The targets with an `a` or `f` suffix that an instruction is confined to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Line {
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

pub const ANY: Needs = sm(0);

pub const fn sm(sm: u16) -> Needs {
    Needs { sm, ptx: 0, line: Line::Portable }
}

impl Needs {
    pub const fn ptx(self, ptx: u16) -> Self {
        Self { ptx, ..self }
    }

    pub const fn only(self, line: Line) -> Self {
        Self { line, ..self }
    }

    pub fn and(self, other: Self) -> Self {
        Self { sm: self.sm.max(other.sm), ptx: self.ptx.max(other.ptx), line: self.line.max(other.line) }
    }

    #[inline]
    fn fits(self, target: Target) -> bool {
        target.sm >= self.sm
            && match self.line {
                Line::Portable => true,
                _ if target.variant == Variant::Portable => false,
                Line::Suffixed => true,
                Line::TensorMemory => target.sm < 120,
                Line::Generation => target.sm / 10 == self.sm / 10,
            }
    }

    #[inline]
    pub fn are_met(self, settings: &Settings) -> bool {
        self.fits(settings.target) && settings.ptx_version.is_none_or(|version| version >= self.ptx)
    }

    /// The error for `what`, whose needs are not met.
    #[cold]
    pub fn refuse(self, what: &str, settings: &Settings) -> Error {
        let target = settings.target;
        Error::unsupported(match settings.ptx_version {
            Some(asked) if self.fits(target) => {
                format!("{what} needs PTX {}, but version {} was asked for", version(self.ptx), version(asked))
            }
            _ => {
                let variant = if self.line == Line::Portable { Variant::Portable } else { Variant::Specific };
                let first = Target { sm: self.sm, variant };
                format!("{what} is not available on {target}; the first target that has it is {first}")
            }
        })
    }
}

/// Refuses a PTX version that cannot name the target, and a register limit that is too low.
pub fn check_options(target: Target, ptx_version: Option<u16>, max_regs: Option<u32>) -> Result<()> {
    const LEAST_REGISTERS: u32 = 15;
    let message = match (ptx_version, max_regs) {
        (Some(asked), _) if asked < target.least_ptx_version() => {
            format!(
                "{target} needs PTX {}, but version {} was asked for",
                version(target.least_ptx_version()),
                version(asked)
            )
        }
        (_, Some(limit @ ..LEAST_REGISTERS)) => {
            format!("the register limit must be at least {LEAST_REGISTERS}, not {limit}")
        }
        _ => return Ok(()),
    };
    Err(Error::new(ErrorKind::Options, message))
}

/// 78 as `7.8`.
pub fn version(number: u16) -> String {
    format!("{}.{}", number / 10, number % 10)
}

/// One row of `heddle targets`.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct TargetInfo {
    /// The target.
    pub target: Target,
    /// What Heddle can write for it that it cannot for the row before, or for the same number without a suffix.
    pub adds: &'static str,
    /// Whether Heddle's output for it has been through a ptxas. None that is still shipped takes the oldest.
    pub checked: bool,
}

/// Every target, oldest first.
pub fn targets() -> impl Iterator<Item = TargetInfo> {
    let variants = |&(sm, _): &(u16, u16)| {
        [Variant::Portable, Variant::Family, Variant::Specific].map(|variant| Target { sm, variant })
    };
    ARCHITECTURES.iter().flat_map(variants).filter(|target| target.exists()).map(|target| TargetInfo {
        target,
        adds: additions(target),
        checked: target.sm >= 50,
    })
}

fn additions(target: Target) -> &'static str {
    match (target.sm, target.variant != Variant::Portable) {
        (20, _) => "generic addresses, calls, f32 and f64 arithmetic, 32-bit atomics, textures and surfaces",
        (30, _) => "warp shuffles and votes with masks, jump tables",
        (32, _) => "ld.global.nc, funnel shifts, 64-bit logic, min and max atomics",
        (52, _) => "dynamic alloca",
        (53, _) => "f16 arithmetic",
        (60, _) => "f64 and f16x2 atomic add, atomic scopes",
        (61, _) => "dp4a and dp2a",
        (70, _) => "memory orders, wmma, match, nanosleep, f16 atomic add, grid constants",
        (72, _) => "integer wmma",
        (75, _) => "ldmatrix, m16n8k8 and sub-byte mma, tanh",
        (80, _) => "bf16 and tf32, cp.async, mbarrier, redux, sparse and f64 mma, NaN-aware min and max",
        (86, _) => "min and max with xorsign",
        (89, _) => "FP8 conversions and mma",
        (90, false) => "clusters, TMA, stmatrix, elect, full bf16 arithmetic, 128-bit atomics",
        (90, true) => "wgmma, setmaxnreg",
        (100, false) => "cluster launch control, st.bulk",
        (100..=119, true) => "tcgen05, FP4 and FP6 conversions, 8-bit ldmatrix, setmaxnreg",
        (120.., true) => "block-scaled mma, FP4 and FP6 conversions, 8-bit ldmatrix, setmaxnreg",
        _ => "",
    }
}
