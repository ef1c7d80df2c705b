//! Running clang's front end on CUDA C++. No LLVM pass runs: what comes back is the IR as clang first writes it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Tool, run, scratch, scratch_failure, version};
use crate::{Cancel, Contraction, Input, Level, Options, Result, Target, Variant};

/// Clang, as a front end for the device code of CUDA C++.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Clang {
    /// The program's path.
    pub program: PathBuf,
    /// A toolkit with NVIDIA's headers. Without one, a kernel has only the qualifiers, the indices, `printf`, and
    /// the mathematics and intrinsics that clang declares itself.
    pub headers: Option<PathBuf>,
    /// Passed after Heddle's own, such as `-Iinclude`, `-DSIZE=4` or `-std=c++20`.
    pub arguments: Vec<OsString>,
    /// Ends the program once it is cancelled, as [`run_until`](super::run_until) does.
    pub cancel: Option<Cancel>,
}

/// What clang made of a source file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Translated {
    /// The IR, under the name of the source file. It is for the one target that was asked for.
    pub input: Input,
    /// Every file that was read, the source file included.
    pub dependencies: Vec<PathBuf>,
    /// Its warnings.
    pub log: String,
}

impl Clang {
    /// The one at this path, with the headers that [`Tool::find`] finds, if any.
    pub fn new(program: impl Into<PathBuf>) -> Self {
        Self { program: program.into(), headers: Tool::CudaHeaders.find().ok(), arguments: Vec::new(), cancel: None }
    }

    /// The one that [`Tool::find`] finds.
    pub fn find() -> Result<Self> {
        Tool::Clang.find().map(Self::new)
    }

    /// Asks it for its version.
    pub fn version(&self) -> Result<String> {
        version(&self.program, "version", &self.cancel)
    }

    /// Translates the device code of `source` for the target, level and contraction of `options`.
    pub fn translate(&self, source: &Path, options: &Options) -> Result<Translated> {
        // Clang includes the second for a reason of its own, and few installs have cuRAND.
        let folder = scratch(&[("prelude.cuh", include_str!("prelude.cuh")), ("curand_mtgp32_kernel.h", "")])?;
        let name = source.display().to_string();
        let rule = folder.path().join("rule");
        let mut command = self.command(options, folder.path());
        command.args(["-MD", "-MT", "ir", "-MF"]).arg(&rule);
        command.args(&self.arguments);
        command.args(["-o", "-", "--"]).arg(source);
        let (bitcode, log) = run(&mut command, folder.path(), &self.cancel).map_err(|mut error| {
            if self.headers.is_none() {
                error.0.message += &format!("\nnote: there was no cuda_runtime.h. {}", Tool::CudaHeaders.advice());
            }
            error.in_file(&name)
        })?;
        let rule = std::fs::read(rule).map_err(scratch_failure)?;
        let mut dependencies = prerequisites(&String::from_utf8_lossy(&rule));
        dependencies.retain(|path| !path.starts_with(folder.path()));
        Ok(Translated { input: Input::new(name, bitcode), dependencies, log })
    }

    fn command(&self, options: &Options, scratch: &Path) -> Command {
        let mut command = Command::new(&self.program);
        command.args(["-x", "cuda", "--cuda-device-only", "-nocudalib", "-Wno-unknown-cuda-version"]);
        command.args(["-c", "-emit-llvm"]);
        command.args(target_arguments(options.target));
        // Above -O0 the front end writes the lifetimes and alias information that the passes use.
        command.args([if options.level == Level::O0 { "-O0" } else { "-O3" }, "-Xclang", "-disable-llvm-passes"]);
        command.arg(match options.contraction {
            Contraction::Off => "-ffp-contract=off",
            Contraction::On => "-ffp-contract=on",
            Contraction::Fast => "-ffp-contract=fast",
        });
        // Without libdevice, clang forgets the toolkit's version, and then cannot parse a launch in host code.
        command.args(["-Xclang", "-target-sdk-version=12.0"]);
        match &self.headers {
            Some(toolkit) => {
                let mut cuda_path = OsString::from("--cuda-path=");
                cuda_path.push(toolkit);
                command.arg(cuda_path);
                command.arg("-idirafter").arg(toolkit.join("include/cccl"));
                command.arg("-idirafter").arg(scratch);
            }
            None => {
                let version = options.ptx_version.unwrap_or(known_to_clang(options.target).least_ptx_version().max(78));
                command.args(["-nocudainc", &format!("--cuda-feature=+ptx{version}"), "-include"]);
                command.arg(scratch.join("prelude.cuh"));
            }
        }
        command
    }
}

/// The nearest target that clang 22 takes for CUDA. An `a` target has all the built-in functions of its family.
fn known_to_clang(target: Target) -> Target {
    Target {
        sm: if target.sm == 107 { 103 } else { target.sm },
        variant: if target.variant == Variant::Family { Variant::Specific } else { target.variant },
    }
}

/// Names a target to clang, with the macros that nvcc defines for it.
fn target_arguments(target: Target) -> Vec<String> {
    let known = known_to_clang(target);
    let mut arguments = vec![format!("--cuda-gpu-arch={known}")];
    if known != target {
        arguments.push(format!("-U__CUDA_ARCH_FEAT_SM{}_ALL", known.sm));
    }
    let mut define = |name: &str| arguments.extend([format!("-U{name}"), format!("-D{name}={}0", target.sm)]);
    if known.sm != target.sm {
        define("__CUDA_ARCH__");
    }
    if target.sm >= 100 && target.variant != Variant::Portable {
        define("__CUDA_ARCH_FAMILY_SPECIFIC__");
    }
    if target.sm >= 100 && target.variant == Variant::Specific {
        define("__CUDA_ARCH_SPECIFIC__");
    }
    arguments
}

/// The paths after the target of a make rule.
fn prerequisites(rule: &str) -> Vec<PathBuf> {
    // No path holds a NUL, so that can stand for an escaped space while the words are split.
    const ESCAPED_SPACE: &str = "\0";
    let Some((_, paths)) = rule.split_once(": ") else { return Vec::new() };
    let one_line = paths.replace("\\\r\n", " ").replace("\\\n", " ");
    let unescaped = one_line.replace("\\ ", ESCAPED_SPACE).replace("\\#", "#").replace("$$", "$");
    unescaped.split_ascii_whitespace().map(|word| word.replace(ESCAPED_SPACE, " ").into()).collect()
}
