//! `heddle-nvcc`: `heddle nvcc` as one word, for the build tools that take only that. It runs the `heddle` beside it.

use std::io;
use std::process::{Command, ExitCode};

fn main() -> ExitCode {
    launch().unwrap_or_else(|error| {
        eprintln!("error: heddle-nvcc cannot run the `heddle` in its folder: {error}");
        ExitCode::FAILURE
    })
}

fn launch() -> io::Result<ExitCode> {
    let heddle = std::env::current_exe()?.with_file_name(format!("heddle{}", std::env::consts::EXE_SUFFIX));
    let mut command = Command::new(heddle);
    command.arg("nvcc").args(std::env::args_os().skip(1));
    #[cfg(unix)]
    return Err(std::os::unix::process::CommandExt::exec(&mut command));
    #[cfg(not(unix))]
    Ok(ExitCode::from(command.status()?.code().unwrap_or(1) as u8))
}
