//! The subcommands, and how the process's arguments choose one.

use std::ffi::OsString;

use clap::{CommandFactory, FromArgMatches, Parser};

use crate::arguments::Compile;
use crate::reduce::Reduce;
use crate::run::Run;
use crate::{llc, nvcc};

/// A fast compiler from LLVM IR to PTX
#[derive(Parser)]
#[command(name = "heddle", version, args_override_self = true, defer = true)]
pub enum Command {
    /// Compile LLVM IR or CUDA C++ to PTX or to a cubin
    Compile(Box<Compile>),
    /// Compile a kernel, or take PTX, and launch it on the GPU or on the simulator
    Run(Box<Run>),
    /// Compile with the flags of LLVM's llc
    #[command(disable_help_flag = true)]
    Llc {
        #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
        words: Vec<OsString>,
    },
    /// Compile and link CUDA C++ with the flags of nvcc
    #[command(disable_help_flag = true)]
    Nvcc {
        #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
        words: Vec<OsString>,
    },
    /// Shrink a module that gives an internal error, or that makes a command fail
    Reduce(Box<Reduce>),
    /// Show which of libdevice, ptxas, clang and a GPU are found, and try each
    Doctor,
    /// Print a script that completes heddle's words in a shell
    Completions { shell: clap_complete::Shell },
    /// List the pipeline, with the options of each pass
    Passes,
    /// List the GPUs that can be compiled for
    Targets,
}

impl Command {
    /// Reads the process's arguments, and exits if they are wrong.
    pub fn from_arguments() -> Self {
        if let Some(words) = nvcc::words_among(std::env::args_os()) {
            return Self::Nvcc { words };
        }
        let matches = Self::command().get_matches_from(normalised_arguments());
        let mut command = Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
        let compile = match &mut command {
            Self::Compile(compile) => &mut **compile,
            Self::Run(run) => &mut run.compile,
            Self::Reduce(reduce) => &mut reduce.compile,
            _ => return command,
        };
        if let Some((_, flags)) = matches.subcommand() {
            compile.record_given(flags);
        }
        command
    }
}

/// The process's arguments, with libNVVM's `-nvvm-NAME[=VALUE]` spelt as the `--set` that it stands for.
/// Under the name `llc`, they are those of `heddle llc`.
fn normalised_arguments() -> Vec<OsString> {
    let mut words: Vec<_> = std::env::args_os().collect();
    if words.first().is_some_and(llc::is_named) {
        words.insert(1, "llc".into());
    }
    if words.get(1).is_some_and(|command| command == "llc") {
        return words;
    }
    let mut is_for_tool = false;
    for word in words.iter_mut().take_while(|word| *word != "--") {
        if !is_for_tool
            && let Some(option) = word.to_str()
            && option.starts_with("-nvvm-")
        {
            let default_value = if option.contains('=') { "" } else { "=on" };
            *word = format!("--set={option}{default_value}").into();
        }
        is_for_tool = word == "--clang-arg" || word == "--ptxas-arg";
    }
    words
}
