//! Checks a caller's options, and turns them into the settings that the passes read.

use heddle_components::prelude::*;
use heddle_systems::analysis::ranges;
use heddle_systems::simplify;
use heddle_target_ptx as ptx;
use heddle_target_sass as sass;

use crate::Assembler;
use crate::options::{Emit, Options};
use crate::pipeline::Action;

/// libNVVM's names for options, without the `-nvvm-` that they start with.
static NVVM_NAMES: [(&str, &PassOption); 5] = [
    ("enable-intr-range", &ranges::THREAD_RANGES),
    ("post-inline-intr-ranges", &ranges::INLINED_RANGES),
    ("range-precision", &ranges::PRECISION),
    ("eliminate-bounds-checks", &simplify::BOUNDS_CHECKS),
    ("max-range-iterations", &ranges::MAX_ITERATIONS),
];

pub fn invalid_options(message: String) -> Error {
    Error::new(ErrorKind::Options, message)
}

pub fn settings(options: &Options, registry: &[Action]) -> Result<Settings> {
    if !options.target.exists() {
        return Err(invalid_options(format!("there is no target {}", options.target)));
    }
    ptx::check_options(options.target, options.ptx_version, options.max_regs)?;
    if options.emit == Emit::Llvm {
        refuse_ptx_options(options)?;
    }
    if options.assembler == Assembler::Heddle {
        sass::check_target(options.target).map_err(|error| invalid_options(error.0.message))?;
    }
    for launch in &options.launches {
        launch.check().map_err(invalid_options)?;
    }
    let pass_options = options.set.iter().map(|(name, value)| parse_pass_option(name, value, registry));
    Ok(Settings {
        target: options.target,
        level: options.level,
        contraction: options.contraction,
        ftz: options.ftz,
        precise_division: options.precise_division,
        precise_sqrt: options.precise_sqrt,
        line_info: options.line_info,
        ptx_version: options.ptx_version,
        max_regs: options.max_regs,
        launches: options.launches.clone(),
        verify_each: options.verify_each,
        stats: options.stats,
        remarks: options.remarks,
        options: pass_options.collect::<Result<_>>()?,
    })
}

fn refuse_ptx_options(options: &Options) -> Result<()> {
    let flag = if options.max_regs.is_some() {
        "--max-regs"
    } else if options.ptx_version.is_some() {
        "--ptx-version"
    } else if options.assembler != Assembler::Ptxas {
        "--assembler"
    } else if options.split_kernels {
        "--split-kernels"
    } else {
        return Ok(());
    };
    Err(invalid_options(format!("{flag} applies to PTX, and not to LLVM IR")))
}

/// The option's own name, and the value that `text` stands for.
fn parse_pass_option(name: &str, text: &str, registry: &[Action]) -> Result<(&'static str, i64)> {
    let nvvm_name = NVVM_NAMES.iter().find(|(theirs, _)| name.strip_prefix("-nvvm-") == Some(theirs));
    let name = nvvm_name.map_or(name, |(_, option)| option.name);
    let Some(option) = registry.iter().flat_map(|action| action.options()).find(|option| option.name == name) else {
        return Err(invalid_options(format!("there is no option `{name}`; `heddle passes` lists them")));
    };
    Ok((option.name, option.parse(text).map_err(invalid_options)?))
}
