//! The targets, and what each adds.

use heddle_components::machine::spell_version;
use heddle_components::prelude::*;

/// Refuses a PTX version that cannot name the target, and a register limit that is too low.
pub fn check_options(target: Target, ptx_version: Option<u16>, max_regs: Option<u32>) -> Result<()> {
    const LEAST_REGISTERS: u32 = 15;
    let invalid = |message| Err(Error::new(ErrorKind::Options, message));
    if let Some(asked) = ptx_version.filter(|&asked| asked < target.least_ptx_version()) {
        let least = spell_version(target.least_ptx_version());
        return invalid(format!("{target} needs PTX {least}, but version {} was asked for", spell_version(asked)));
    }
    if let Some(limit) = max_regs.filter(|&limit| limit < LEAST_REGISTERS) {
        return invalid(format!("the register limit must be at least {LEAST_REGISTERS}, not {limit}"));
    }
    Ok(())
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
    let has_suffix = target.variant != Variant::Portable;
    match (target.sm, has_suffix) {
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
