//! The host compiler, which links, and compiles what is not CUDA C++.

use std::path::{Path, PathBuf};
use std::process::Command;

use heddle::Result;
use heddle::tools::Tool;

use super::line::Line;
use super::toolkit::{Toolkit, ask};
use crate::usage;

pub struct HostCompiler {
    program: PathBuf,
    is_named: bool,
    /// Where it keeps its run-time library, whose folder tells clang which C++ library it links with.
    runtime_library: PathBuf,
}

impl HostCompiler {
    /// The one from `-ccbin`, or else `g++`, or else the `clang++` of the clang in use.
    pub fn find(line: &Line) -> Result<Self> {
        let open = |program: PathBuf, is_named| {
            let runtime_library = ask(&program, &["-print-libgcc-file-name"])?.into();
            Some(Self { program, is_named, runtime_library })
        };
        let named = line.last("ccbin").map(PathBuf::from).or_else(|| std::env::var_os("NVCC_CCBIN").map(PathBuf::from));
        let Some(named) = named.filter(|path| !path.as_os_str().is_empty()) else {
            let missing = || usage("there is neither g++ nor clang++; name a host compiler with -ccbin".to_owned());
            let clang = || open(for_cxx(&Tool::Clang.find().ok()?), false);
            return open("g++".into(), false).or_else(clang).ok_or_else(missing);
        };
        let program = if named.is_dir() { named.join("g++") } else { named };
        let compiler = open(for_cxx(&program), true).or_else(|| open(program.clone(), true));
        compiler.ok_or_else(|| usage(format!("the host compiler {} does not run", program.display())))
    }

    /// The words that make clang compile for this compiler's system, with its C++ library.
    pub fn words_for_clang(&self) -> Vec<String> {
        let mut words = Vec::new();
        let folder = self.runtime_library.parent().filter(|folder| folder.join("crtbegin.o").is_file());
        if let Some(folder) = folder {
            words.push(format!("--gcc-install-dir={}", folder.display()));
            // For the headers that GCC has and clang lacks, such as omp.h.
            words.push(format!("-idirafter{}", folder.join("include").display()));
        }
        if self.is_named {
            let answer = |flag| ask(&self.program, &[flag]).filter(|answer| !answer.is_empty());
            words.extend(answer("-dumpmachine").map(|triple| format!("--target={triple}")));
            words.extend(answer("-print-sysroot").map(|folder| format!("--sysroot={folder}")));
        }
        words
    }

    pub fn command(&self) -> Command {
        Command::new(&self.program)
    }

    /// The start of the command for a file of C, or of C++.
    pub fn compile(&self, line: &Line, toolkit: &Toolkit, is_c: bool) -> Command {
        let mut command = self.command();
        command.args(["-x", if is_c { "c" } else { "c++" }, "-D__NVCC__"]).args(line.host_words(false));
        command.args(preprocessor_words(line, toolkit)).args(code_words(line));
        if !is_c {
            command.args(language_words(line));
        }
        for folder in ["include", "include/cccl"] {
            command.arg("-isystem").arg(toolkit.root.join(folder));
        }
        command
    }
}

/// The driver for C++ of a compiler that may be named by its driver for C.
fn for_cxx(program: &Path) -> PathBuf {
    let name = program.file_name().unwrap_or_default().to_string_lossy();
    if name.contains("++") {
        return program.to_owned();
    }
    let name = if name == "cc" { "c++".to_owned() } else { name.replace("gcc", "g++").replace("clang", "clang++") };
    program.with_file_name(name)
}

/// The macros and the search paths, for any compiler.
pub fn preprocessor_words(line: &Line, toolkit: &Toolkit) -> Vec<String> {
    let mut words = Vec::new();
    for (part, number) in ["MAJOR", "MINOR", "BUILD"].iter().zip(toolkit.version) {
        words.push(format!("-D__CUDACC_VER_{part}__={number}"));
    }
    if line.last("default-stream") == Some("per-thread") {
        words.push("-DCUDA_API_PER_THREAD_DEFAULT_STREAM=1".to_owned());
    }
    // As with nvcc, each -U comes after each -D.
    for flag in ["D", "U", "I", "isystem", "include"] {
        words.extend(line.all(flag).flat_map(|value| [format!("-{flag}"), value.to_owned()]));
    }
    words
}

/// The dialect of C++ and the warnings, for any compiler.
pub fn language_words(line: &Line) -> Vec<String> {
    let mut words = Vec::new();
    for flag in ["std", "stdlib", "ftemplate-depth", "ftemplate-backtrace-limit"] {
        words.extend(line.last(flag).map(|value| format!("-{flag}={value}")));
    }
    words.extend(line.has("noeh").then(|| "-fno-exceptions".to_owned()));
    for (flag, _) in line.all_of(&["w", "Wreorder", "Wconversion", "Wno-deprecated-declarations"]) {
        words.push(format!("-{flag}"));
    }
    for kind in line.all("Werror") {
        match kind {
            "all-warnings" => words.push("-Werror".to_owned()),
            "conversion" | "deprecated-declarations" | "reorder" => words.push(format!("-Werror={kind}")),
            // The others are nvcc's own.
            _ => {}
        }
    }
    words
}

/// What kind of code to make for the host.
pub fn code_words(line: &Line) -> Vec<String> {
    let level = line.last("O").map(|level| format!("-O{level}"));
    level.into_iter().chain(line.all_of(&["g", "pg"]).map(|(flag, _)| format!("-{flag}"))).collect()
}
