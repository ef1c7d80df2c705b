//! Takes each input as far as the phase asks, and writes the outputs.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use heddle::tools::{Clang, Side};
use heddle::{Result, Target};
use rayon::ThreadPool;
use rayon::prelude::*;

use super::device::{DeviceTools, Image, Translation};
use super::host::HostCompiler;
use super::line::Line;
use super::link::Linker;
use super::plan::{Kind, Phase, Plan, renamed};
use super::runner::Runner;
use super::targets::{Virtual, number};
use super::toolkit::Toolkit;
use crate::claims::Claims;
use crate::{depfile, files, interrupts, usage};

/// Where the compiler's and the system's own headers are.
const SYSTEM_FOLDERS: [&str; 3] = ["/usr/include", "/usr/lib", "/usr/local/include"];

pub struct Driver<'d> {
    pub line: &'d Line,
    pub plan: &'d Plan<'d>,
    pub toolkit: &'d Toolkit,
    pub host: &'d HostCompiler,
    pub device: &'d DeviceTools<'d>,
    pub runner: &'d Runner,
    /// There is one if an input is CUDA C++.
    pub clang: Option<Clang>,
    pub targets: &'d [Virtual],
    pub pool: Option<&'d ThreadPool>,
    pub claims: Claims,
}

/// What was made of one source file.
#[derive(Default)]
struct Made {
    bytes: Vec<u8>,
    dependencies: Vec<PathBuf>,
}

impl Driver<'_> {
    pub fn run(&self) -> Result<()> {
        self.claim_files()?;
        if let Some(folder) = self.line.last("odir").filter(|_| !self.runner.is_dry) {
            files::make_folder(folder.as_ref())?;
        }
        if self.plan.phase.joins() {
            return self.join();
        }
        for &(input, kind) in &self.plan.inputs {
            let output = self.plan.output(input);
            if let Kind::C | Kind::Cxx = kind {
                self.runner.in_scratch(|_| self.runner.run(&mut self.host_command(input, kind, &output)))?;
            } else {
                self.write(&output, &self.make(input, kind)?)?;
            }
        }
        Ok(())
    }

    /// Refuses an output that would replace an input, or another output.
    fn claim_files(&self) -> Result<()> {
        for input in self.line.inputs.iter().chain(&self.line.option_files) {
            self.claims.add_input(input)?;
        }
        for (index, &(input, kind)) in self.plan.inputs.iter().enumerate() {
            let output = self.plan.output(input);
            if (index == 0 || !self.plan.phase.joins()) && !files::is_standard(&output) {
                self.claims.add_output(&output, &format!("the output of {}", input.display()))?;
            }
            if let Some(depfile) = self.plan.depfile(input, kind) {
                self.claims.add_output(&depfile, &format!("the rule for {}", input.display()))?;
            }
        }
        Ok(())
    }

    fn write(&self, path: &Path, contents: &[u8]) -> Result<()> {
        if self.runner.is_dry { Ok(()) } else { files::write(path, contents) }
    }

    /// The output of an input that is not the host compiler's. Under `-MD`, it writes the input's rule too.
    fn make(&self, input: &Path, kind: Kind) -> Result<Vec<u8>> {
        let Some(clang) = self.clang.as_ref().filter(|_| kind == Kind::Cuda) else {
            return self.repackage(input, kind);
        };
        let made = match self.plan.phase {
            Phase::Dependencies | Phase::Preprocess => self.preprocess(clang, input)?,
            Phase::Ptx => {
                let options = self.device.options(self.only_target("-ptx")?.target);
                let Translation { ptx, dependencies, log, .. } = self.device.translate(clang, input, &options)?;
                self.runner.warn(&log);
                Made { bytes: ptx.into_bytes(), dependencies }
            }
            Phase::Cubin => {
                let gpu = self.only_gpu()?;
                let (images, dependencies) =
                    self.images(clang, input, std::slice::from_ref(self.only_target("-cubin")?))?;
                let cubin = images.into_iter().find(|image| !image.is_ptx && image.target == gpu);
                Made { bytes: cubin.map(|image| image.bytes).unwrap_or_default(), dependencies }
            }
            Phase::Fatbin => self.fatbin(clang, input)?,
            _ => self.object(clang, input)?,
        };
        for header in &made.dependencies {
            self.claims.add_input(header)?;
        }
        if self.plan.phase == Phase::Dependencies {
            return self.rule(input, &made.dependencies);
        }
        if let Some(path) = self.plan.depfile(input, kind) {
            self.write(&path, &self.rule(input, &made.dependencies)?)?;
        }
        Ok(made.bytes)
    }

    /// A cubin or a fatbin of a file that is PTX or a cubin already.
    fn repackage(&self, input: &Path, kind: Kind) -> Result<Vec<u8>> {
        let file = files::read(input)?;
        let assemble = |gpu| {
            self.device.leave_to_ptxas("a file of PTX")?;
            self.device.assemble(&String::from_utf8_lossy(file.bytes()), gpu, input)
        };
        if self.plan.phase == Phase::Cubin {
            return assemble(self.only_gpu()?);
        }
        if kind == Kind::Cubin {
            return self.device.bundle(&[Image {
                target: self.only_gpu()?,
                is_ptx: false,
                bytes: file.bytes().into(),
            }]);
        }
        let mut images = Vec::new();
        for entry in self.targets.iter().filter(|entry| !entry.is_fallback) {
            for &gpu in &entry.cubins {
                images.push(Image { target: gpu, is_ptx: false, bytes: assemble(gpu)? });
            }
            images.extend(entry.embeds_ptx.then(|| Image {
                target: entry.target,
                is_ptx: true,
                bytes: file.bytes().into(),
            }));
        }
        self.device.bundle(&images)
    }

    fn only_target(&self, flag: &str) -> Result<&Virtual> {
        match Vec::from_iter(self.targets.iter().filter(|entry| !entry.is_fallback))[..] {
            [only] => Ok(only),
            _ => Err(usage(format!("{flag} takes one architecture, and there are several"))),
        }
    }

    fn gpus(&self) -> Vec<Target> {
        let mut seen = HashSet::new();
        self.targets.iter().flat_map(|entry| &entry.cubins).copied().filter(|&gpu| seen.insert(gpu)).collect()
    }

    fn only_gpu(&self) -> Result<Target> {
        match self.gpus()[..] {
            [only] => Ok(only),
            _ => Err(usage("a cubin is for just one GPU, as in -arch=sm_90".to_owned())),
        }
    }

    /// The target that stands for all of them, where there can be only one.
    fn newest_target(&self) -> Target {
        self.targets.last().map_or_else(Target::default, |entry| entry.target)
    }

    /// As nvcc does, it gives the text for the device. A rule lists what any target or the host reads.
    fn preprocess(&self, clang: &Clang, input: &Path) -> Result<Made> {
        let mut readings = vec![(Side::Device, self.newest_target())];
        if self.line.has_any(&["M", "MM", "MD", "MMD"]) {
            readings.extend(self.targets.iter().rev().skip(1).map(|entry| (Side::Device, entry.target)));
            readings.push((Side::Host, self.newest_target()));
        }
        let mut made = Made::default();
        for (side, target) in readings.into_iter().rev() {
            self.device.list_clang(clang, side, target, &["-E"], input);
            if !self.runner.is_dry {
                let compiled =
                    interrupts::defer_during(|| clang.preprocess(input, side, &self.device.options(target)))?;
                self.runner.warn(&compiled.log);
                made.bytes = compiled.bytes;
                made.dependencies.extend(compiled.dependencies);
            }
        }
        Ok(made)
    }

    /// The PTX and the cubins for these targets, made in parallel, and the files that were read for them.
    fn images(&self, clang: &Clang, input: &Path, targets: &[Virtual]) -> Result<(Vec<Image>, Vec<PathBuf>)> {
        let results = self.in_parallel(targets, |entry| {
            let translation = self.device.translate(clang, input, &self.device.options_with_assembler(entry)?)?;
            let cubins = self.in_parallel(&entry.cubins, |&gpu| match &translation.cubin {
                Some(cubin) => Ok(cubin.clone()),
                None => self.device.assemble(&translation.ptx, gpu, input),
            })?;
            Ok((translation, cubins))
        })?;
        let mut images = Vec::new();
        let mut dependencies = Vec::new();
        for (entry, (translation, cubins)) in targets.iter().zip(results) {
            self.runner.warn(&translation.log);
            let prefix = if targets.len() > 1 { format!("compute_{}.", number(entry.target)) } else { String::new() };
            self.keep(input, &format!("{prefix}ptx"), translation.ptx.as_bytes())?;
            for (&gpu, bytes) in entry.cubins.iter().zip(cubins) {
                self.keep(input, &format!("{prefix}{gpu}.cubin"), &bytes)?;
                images.push(Image { target: gpu, is_ptx: false, bytes });
            }
            if entry.embeds_ptx {
                images.push(Image { target: entry.target, is_ptx: true, bytes: translation.ptx.into_bytes() });
            }
            dependencies.extend(translation.dependencies);
        }
        Ok((images, dependencies))
    }

    /// Of several errors it gives the first, whichever thread met one first.
    fn in_parallel<T: Sync, R: Send>(&self, items: &[T], work: impl Fn(&T) -> Result<R> + Sync) -> Result<Vec<R>> {
        match self.pool.filter(|_| !self.runner.is_dry) {
            Some(pool) => pool.install(|| items.par_iter().map(&work).collect::<Vec<_>>()).into_iter().collect(),
            None => items.iter().map(work).collect(),
        }
    }

    fn keep(&self, input: &Path, extension: &str, contents: &[u8]) -> Result<()> {
        let Some(path) = self.plan.kept(input, extension).filter(|path| !self.claims.has(path)) else { return Ok(()) };
        self.write(&path, contents)
    }

    fn fatbin(&self, clang: &Clang, input: &Path) -> Result<Made> {
        let (images, dependencies) = self.images(clang, input, self.targets)?;
        Ok(Made { bytes: self.device.bundle(&images)?, dependencies })
    }

    fn object(&self, clang: &Clang, input: &Path) -> Result<Made> {
        let Made { bytes: fatbin, mut dependencies } = self.fatbin(clang, input)?;
        self.keep(input, "fatbin", &fatbin)?;
        let clang = &with_coverage_files(clang, &self.plan.output(input));
        let target = self.newest_target();
        self.device.list_clang(clang, Side::Host, target, &["-c"], input);
        if self.runner.is_dry {
            return Ok(Made::default());
        }
        let object = interrupts::defer_during(|| clang.compile_host(input, &fatbin, &self.device.options(target)))?;
        self.runner.warn(&object.log);
        dependencies.extend(object.dependencies);
        Ok(Made { bytes: object.bytes, dependencies })
    }

    fn rule(&self, input: &Path, dependencies: &[PathBuf]) -> Result<Vec<u8>> {
        let line = self.line;
        let mut system_folders = Vec::new();
        let toolkit_headers = self.toolkit.root.join("include");
        if line.has_any(&["MM", "MMD"]) {
            system_folders.extend(line.all("isystem").chain(SYSTEM_FOLDERS).map(Path::new).chain([&*toolkit_headers]));
        }
        let mut seen = HashSet::from([input]);
        let is_listed = |path: &&PathBuf| !system_folders.iter().any(|folder| path.starts_with(folder));
        let headers: Vec<_> = dependencies.iter().filter(is_listed).filter(|path| seen.insert(path)).cloned().collect();
        let target = match line.last("MT") {
            Some(target) => target.into(),
            None => depfile::as_target(&self.plan.rule_target(input))?,
        };
        depfile::compiler_rule(&target, input, &headers, line.has("MP"))
    }

    fn host_command(&self, input: &Path, kind: Kind, output: &Path) -> Command {
        let line = self.line;
        let mut command = self.host.compile(line, self.toolkit, kind == Kind::C);
        let depfile = self.plan.depfile(input, kind);
        match self.plan.phase {
            Phase::Dependencies => command.arg(if line.has("MM") { "-MM" } else { "-M" }),
            Phase::Preprocess => command.arg("-E"),
            _ => command.arg("-c"),
        };
        if let Some(depfile) = &depfile {
            command.args([if line.has("MMD") { "-MMD" } else { "-MD" }, "-MF"]).arg(depfile);
        }
        if depfile.is_some() || self.plan.phase == Phase::Dependencies {
            match line.last("MT") {
                Some(target) => command.args(["-MT", target]),
                None => command.arg("-MQ").arg(self.plan.rule_target(input)),
            };
            command.args(line.has("MP").then_some("-MP"));
        }
        command.arg(input).arg("-o").arg(output);
        command
    }

    /// Compiles the sources among the inputs, and makes one output of them all.
    fn join(&self) -> Result<()> {
        let line = self.line;
        let mut compiled = Vec::new();
        for &(input, kind) in &self.plan.inputs {
            compiled.push(matches!(kind, Kind::Cuda | Kind::Ptx).then(|| self.make(input, kind)).transpose()?);
        }
        let output = self.plan.output(Path::new(""));
        let contents = self.runner.in_scratch(|scratch| {
            let mut inputs = Vec::new();
            for (index, (&(input, kind), bytes)) in self.plan.inputs.iter().zip(&compiled).enumerate() {
                let name =
                    format!("{index}/{}", renamed(input, if kind == Kind::Ptx { "fatbin" } else { "o" }).display());
                inputs.push(match (kind, bytes) {
                    (_, Some(bytes)) => scratch.write(&name, bytes)?,
                    (Kind::C | Kind::Cxx, _) => {
                        let object = scratch.write(&name, &[])?;
                        self.runner.run(&mut self.host_command(input, kind, &object))?;
                        object
                    }
                    _ => input.to_owned(),
                });
            }
            let Self { toolkit, host, device, runner, .. } = *self;
            let linker = Linker { line, toolkit, host, device, runner, scratch, inputs, gpus: self.linked_gpus() };
            let path = match self.plan.phase {
                Phase::Link => return linker.program(&output).map(|()| None),
                Phase::Archive => linker.archive()?,
                _ if line.has("cubin") => {
                    return self.only_gpu().and_then(|_| Ok(linker.cubins()?.pop().map(|image| image.bytes)));
                }
                _ if line.has("fatbin") => linker.fatbin()?,
                _ => linker.device_object()?,
            };
            runner.read(&path).map(Some)
        })?;
        contents.map_or(Ok(()), |contents| self.write(&output, &contents))
    }

    /// nvlink needs a GPU even where only PTX was asked for.
    fn linked_gpus(&self) -> Vec<Target> {
        let gpus = self.gpus();
        if gpus.is_empty() { self.targets.iter().map(|entry| entry.target).collect() } else { gpus }
    }
}

/// Clang would name the files of gcov after its own output, which is a pipe here.
fn with_coverage_files(clang: &Clang, object: &Path) -> Clang {
    let mut clang = clang.clone();
    if clang
        .host_arguments
        .iter()
        .any(|word| ["--coverage", "-coverage", "-fprofile-arcs"].iter().any(|flag| word == flag))
    {
        let object = std::path::absolute(object).unwrap_or_else(|_| object.to_owned());
        for (kind, extension) in [("notes", "gcno"), ("data", "gcda")] {
            let flag = format!("-coverage-{kind}-file={}", object.with_extension(extension).display());
            clang.host_arguments.extend(["-Xclang".into(), flag.into()]);
        }
    }
    clang
}
