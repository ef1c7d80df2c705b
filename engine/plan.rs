//! The pipeline table and a caller's options, worked out into the steps that each function takes.

use std::sync::Arc;

use heddle_components::prelude::*;
use heddle_systems::scalar::gvn;
use heddle_target_ptx as ptx;

use crate::pipeline::{self, Need, Row};
use crate::{Emit, Options};

/// A pass's place in `pipeline::registry`, and so in each worker's list of systems.
pub type Slot = usize;

pub struct Step {
    pub slot: Slot,
    pub needs: Vec<Slot>,
    /// `Options::bisect` counts it, and may skip it.
    pub optional: bool,
    /// It runs only if the function asked `__nvvm_reflect` when the stage began.
    pub only_for_reflect: bool,
    pub condition: fn(&FunctionState) -> bool,
    pub print: bool,
    pub verify: bool,
}

pub struct Plan<'o> {
    pub options: &'o Options,
    pub settings: Arc<Settings>,
    pub passes: Vec<&'static Pass>,
    pub verify: Slot,
    pub cfg: Slot,
    /// From the verifier on.
    pub clean: Vec<Step>,
    pub inline: Vec<Step>,
    /// With the back end, where PTX is wanted.
    pub optimise: Vec<Step>,
}

fn wrong(message: String) -> Error {
    Error::new(ErrorKind::Options, message)
}

impl<'o> Plan<'o> {
    pub fn new(options: &'o Options) -> Result<Self> {
        let passes = pipeline::registry();
        let slot = |name: &str| {
            let unknown = || wrong(format!("there is no pass `{name}`; `heddle passes` lists them"));
            passes.iter().position(|pass| pass.name == name).ok_or_else(unknown)
        };
        for name in options.print_after.iter().filter(|name| *name != "all").chain(&options.disable) {
            slot(name)?;
        }
        if let Some(name) = options.disable.iter().find(|name| analysis_index(name).is_some()) {
            return Err(wrong(format!("`{name}` is an analysis that passes need, and cannot be disabled")));
        }
        let is_in = |names: &[String], name: &str| names.iter().any(|listed| listed == name);
        let steps = |rows: Vec<Row>| -> Result<Vec<Step>> {
            let mut steps = Vec::new();
            for Row(pass, need) in rows {
                if is_in(&options.disable, pass.name) {
                    if matches!(need, Need::Required) && (options.emit == Emit::Ptx || is_fixed(pass)) {
                        return Err(wrong(format!("the pass `{}` is required, and cannot be disabled", pass.name)));
                    }
                    continue;
                }
                if matches!(need, Need::At(levels) | Need::While(levels, _) if !levels.is_empty() && !levels.contains(&options.level))
                {
                    continue;
                }
                let only_for_reflect = matches!(need, Need::ForReflect) && options.level == Level::O0;
                steps.push(Step {
                    slot: slot(pass.name)?,
                    needs: needs_of(pass).map(slot).collect::<Result<_>>()?,
                    optional: !matches!(need, Need::Required) && !only_for_reflect,
                    only_for_reflect,
                    condition: if let Need::While(_, condition) = need { condition } else { |_| true },
                    print: is_in(&options.print_after, pass.name)
                        || (is_in(&options.print_after, "all") && !is_back_end(pass)),
                    verify: options.verify_each && !is_back_end(pass) && pass.name != pipeline::VERIFY.name,
                });
            }
            Ok(steps)
        };

        let [mut clean, inline, mut optimise] = match &options.passes {
            None => pipeline::STAGES.map(|(_, rows)| rows.iter().map(|row| Row(row.0, row.1)).collect()),
            Some(names) => {
                chosen_rows(names.iter().map(|name| Ok(passes[slot(name)?])).collect::<Result<_>>()?, options.emit)?
            }
        };
        if options.emit == Emit::Ptx
            || options.passes.as_ref().is_none_or(|names| names.iter().any(|it| it != "verify"))
        {
            clean.insert(0, Row(pipeline::SCALARIZE, Need::Required));
        }
        clean.insert(0, Row(pipeline::VERIFY, Need::Required));
        if options.emit == Emit::Ptx {
            optimise.extend(ptx::PASSES.iter().map(|&pass| Row(pass, Need::Required)));
        }
        let plan = Self {
            options,
            settings: Arc::new(settings(options, &passes)?),
            verify: slot(pipeline::VERIFY.name)?,
            cfg: slot(pipeline::CFG.name)?,
            clean: steps(clean)?,
            inline: steps(inline)?,
            optimise: steps(optimise)?,
            passes,
        };
        if let Some(name) = options.print_after.iter().find(|name| *name != "all" && !plan.has_step(name)) {
            return Err(wrong(format!("nothing can be printed after `{name}`, since these options do not run it")));
        }
        Ok(plan)
    }

    fn has_step(&self, name: &str) -> bool {
        let mut steps = self.clean.iter().chain(&self.inline).chain(&self.optimise);
        steps.any(|step| self.passes[step.slot].name == name)
    }
}

fn analysis_index(name: &str) -> Option<usize> {
    heddle_systems::ANALYSES.iter().position(|analysis| analysis.name == name)
}

/// An analysis that `Options::passes` names may read any of those that are listed before it.
fn needs_of(pass: &Pass) -> impl Iterator<Item = &'static str> {
    let earlier = &heddle_systems::ANALYSES[..analysis_index(pass.name).unwrap_or(0)];
    earlier.iter().map(|analysis| analysis.name).chain(pass.needs.iter().copied())
}

/// Whether every other pass counts on this one having run.
fn is_fixed(pass: &Pass) -> bool {
    [pipeline::VERIFY.name, pipeline::SCALARIZE.name].contains(&pass.name)
}

fn is_back_end(pass: &Pass) -> bool {
    ptx::PASSES.iter().any(|other| other.name == pass.name)
}

/// The stages for `Options::passes`. From the first `inline` on, its passes run on callees before their callers.
fn chosen_rows(chosen: Vec<&'static Pass>, emit: Emit) -> Result<[Vec<Row>; 3]> {
    let (mut stages, mut stage) = (<[Vec<Row>; 3]>::default(), 0);
    for pass in chosen.into_iter().filter(|pass| !is_fixed(pass)) {
        if is_back_end(pass) {
            return Err(wrong(format!("the pass `{}` belongs to the back end, which runs as a whole", pass.name)));
        }
        // What follows the lowering of parameters must not be inlined, since it no longer takes them as callers do.
        stage = stage.max(["inline", "lower-params"].iter().position(|name| *name == pass.name).map_or(0, |at| at + 1));
        stages[stage].push(Row(pass, Need::At(&[])));
    }
    for (rows, (_, table)) in stages.iter_mut().zip(pipeline::STAGES).filter(|_| emit == Emit::Ptx) {
        rows.extend(table.iter().filter(|row| matches!(row.1, Need::Required)).map(|row| Row(row.0, row.1)));
    }
    Ok(stages)
}

/// libNVVM's names for options, without the `-nvvm-` that they start with.
static NVVM_NAMES: [(&str, &Knob); 5] = [
    ("enable-intr-range", &gvn::THREAD_RANGES),
    ("post-inline-intr-ranges", &gvn::INLINED_RANGES),
    ("range-precision", &gvn::RANGE_PRECISION),
    ("eliminate-bounds-checks", &gvn::BOUNDS_CHECKS),
    ("max-range-iterations", &gvn::RANGE_ITERATIONS),
];

fn settings(options: &Options, passes: &[&'static Pass]) -> Result<Settings> {
    if !options.target.exists() {
        return Err(wrong(format!("there is no target {}", options.target)));
    }
    heddle_target_ptx::check_options(options.target, options.ptx_version, options.max_regs)?;
    if options.emit == Emit::Llvm {
        let for_ptx = [
            (options.max_regs.is_some(), "--max-regs"),
            (options.ptx_version.is_some(), "--ptx-version"),
            (options.split_kernels, "--split-kernels"),
        ];
        if let Some((_, flag)) = for_ptx.iter().find(|(is_set, _)| *is_set) {
            return Err(wrong(format!("{flag} applies to PTX, and not to LLVM IR")));
        }
    }
    options.launches.iter().try_for_each(|launch| launch.check().map_err(wrong))?;
    let knob = |(name, value): &(String, String)| {
        let own = NVVM_NAMES.iter().find(|(theirs, _)| name.strip_prefix("-nvvm-") == Some(theirs));
        let name = own.map_or(name.as_str(), |(_, knob)| knob.name);
        let knob = passes.iter().flat_map(|pass| pass.knobs).find(|knob| knob.name == name);
        let knob = knob.ok_or_else(|| wrong(format!("there is no option `{name}`; `heddle passes` lists them")))?;
        Ok((knob.name, knob.parse(value).map_err(wrong)?))
    };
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
        knobs: options.set.iter().map(knob).collect::<Result<_>>()?,
    })
}
