//! `-arch`, `-code` and `-gencode`: which PTX to write, and what to make of each.

use heddle::{Result, Target, Variant};

use super::line::Line;
use super::table::NO_LTO;
use super::toolkit::Toolkit;
use crate::{report, usage};

/// One translation of a file to PTX.
pub struct Virtual {
    pub target: Target,
    /// Whether the fatbin holds the PTX itself.
    pub embeds_ptx: bool,
    /// The GPUs that it is assembled for.
    pub cubins: Vec<Target>,
    /// Whether it is only the fallback that `-arch=sm_90a` adds for later GPUs.
    pub is_fallback: bool,
}

/// Such as `90a`.
pub fn number(target: Target) -> String {
    target.to_string().trim_start_matches("sm_").to_owned()
}

/// From the oldest. There is at least one.
pub fn from_line(line: &Line, toolkit: &Toolkit) -> Result<Vec<Virtual>> {
    let mut plan = Plan(Vec::new());
    for specification in line.all("gencode") {
        plan.add_gencode(specification)?;
    }
    match (line.last("arch"), line.has("code")) {
        (None, false) if plan.0.is_empty() => plan.add_both(toolkit.default_target()),
        (None, false) => {}
        (None, true) => return Err(usage("-code needs -arch, with a name such as compute_80".to_owned())),
        (Some(arch), true) => plan.add_codes(arch, line.all("code").flat_map(items))?,
        (Some("native"), false) => {
            let mut targets = toolkit.native_targets();
            if targets.is_empty() {
                report::say(&format!("warning: -arch=native finds no GPU, so it means {}\n", toolkit.default_target()));
                targets.push(toolkit.default_target());
            }
            plan.add_cubins(&targets);
        }
        (Some(which @ ("all" | "all-major")), false) => {
            let mut targets = toolkit.targets();
            let is_major = |target: &Target| target.sm.is_multiple_of(10);
            let oldest = targets.first().copied();
            targets.retain(|target| which == "all" || is_major(target) || Some(*target) == oldest);
            plan.add_cubins(&targets);
            plan.add_both(targets.into_iter().rfind(is_major).unwrap_or(toolkit.default_target()));
        }
        (Some(arch), false) if arch.starts_with("compute_") => plan.entry(parse(arch)?).embeds_ptx = true,
        (Some(arch), false) => {
            let target = parse(arch)?;
            plan.add_both(target);
            let portable = Target { variant: Variant::Portable, ..target };
            let is_new = plan.0.iter().all(|entry| entry.target != portable);
            let fallback = plan.entry(portable);
            fallback.embeds_ptx = true;
            fallback.is_fallback = is_new;
        }
    }
    plan.0.sort_by_key(|entry| (entry.target.sm, entry.target.variant as u8));
    Ok(plan.0)
}

struct Plan(Vec<Virtual>);

impl Plan {
    fn entry(&mut self, target: Target) -> &mut Virtual {
        let index = self.0.iter().position(|entry| entry.target == target).unwrap_or_else(|| {
            self.0.push(Virtual { target, embeds_ptx: false, cubins: Vec::new(), is_fallback: false });
            self.0.len() - 1
        });
        &mut self.0[index]
    }

    fn add_cubin(&mut self, target: Target, gpu: Target) {
        let cubins = &mut self.entry(target).cubins;
        if !cubins.contains(&gpu) {
            cubins.push(gpu);
        }
    }

    fn add_cubins(&mut self, targets: &[Target]) {
        for &target in targets {
            self.add_cubin(target, target);
        }
    }

    fn add_both(&mut self, target: Target) {
        self.add_cubin(target, target);
        self.entry(target).embeds_ptx = true;
    }

    /// Reads `arch=compute_80,code=[sm_80,compute_80]`.
    fn add_gencode(&mut self, specification: &str) -> Result<()> {
        let (archs, codes): (Vec<_>, Vec<_>) = items(specification).partition(|item| item.starts_with("arch="));
        let ([arch], true) = (&archs[..], codes.first().is_some_and(|code| code.starts_with("code="))) else {
            return Err(usage(format!("-gencode takes arch=compute_N,code=sm_N, and not {specification}")));
        };
        self.add_codes(value_of(arch), codes.into_iter().map(value_of))
    }

    fn add_codes<'c>(&mut self, arch: &str, codes: impl Iterator<Item = &'c str>) -> Result<()> {
        if !arch.starts_with("compute_") {
            return Err(usage(format!(
                "with a list of codes, the architecture is one such as compute_80, and not {arch}"
            )));
        }
        let target = parse(arch)?;
        for code in codes {
            let gpu = parse(code)?;
            let is_ptx = code.starts_with("compute_");
            if gpu.sm < target.sm || (is_ptx && gpu != target) {
                return Err(usage(format!("{code} cannot be made of {arch}")));
            }
            if is_ptx {
                self.entry(target).embeds_ptx = true;
            } else {
                self.add_cubin(target, gpu);
            }
        }
        Ok(())
    }
}

/// Lists come in brackets or in quotes, and build tools add layers of their own.
const PUNCTUATION: [char; 6] = ['[', ']', '"', '\'', '\\', ' '];

fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(|item| item.trim_matches(PUNCTUATION))
}

fn value_of(item: &str) -> &str {
    item.rsplit('=').next().unwrap_or(item).trim_matches(PUNCTUATION)
}

fn parse(name: &str) -> Result<Target> {
    if name.starts_with("lto_") {
        return Err(usage(format!("{name} is not supported: {NO_LTO}")));
    }
    // Build tools look for these words.
    name.parse().map_err(|_| usage(format!("Unsupported gpu architecture '{name}'; `heddle targets` lists them")))
}
