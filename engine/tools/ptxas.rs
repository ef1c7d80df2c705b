//! Running ptxas.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use super::{Tool, run, scratch, scratch_failure, version};
use crate::{Cancel, Contraction, Error, ErrorKind, Result, Target};

/// NVIDIA's assembler, which makes a cubin of PTX.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Ptxas {
    /// The program's path.
    pub program: PathBuf,
    /// Passed after Heddle's own. ptxas runs in a temporary folder, so a path in them must be absolute.
    pub arguments: Vec<OsString>,
    /// Set it as for the compilation. With `Off`, ptxas fuses nothing either, such as in inline assembly.
    pub contraction: Contraction,
    /// Ends the program once it is cancelled, as [`run_until`](super::run_until) does.
    pub cancel: Option<Cancel>,
}

/// What ptxas made.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Assembled {
    /// The ELF file that the driver loads.
    pub cubin: Vec<u8>,
    /// Its warnings, and whatever else it was asked to say.
    pub log: String,
}

impl Ptxas {
    /// The one at this path.
    pub fn new(program: impl Into<PathBuf>) -> Self {
        Self { program: program.into(), arguments: Vec::new(), contraction: Contraction::default(), cancel: None }
    }

    /// The one that [`Tool::find`] finds.
    pub fn find() -> Result<Self> {
        Tool::Ptxas.find().map(Self::new)
    }

    /// Asks it for its release and build.
    pub fn version(&self) -> Result<String> {
        version(&self.program, "release", &self.cancel)
    }

    /// Assembles a module. Its source lines and its debug information go into the cubin.
    pub fn assemble(&self, ptx: &str, target: Target) -> Result<Assembled> {
        // The cubin may record these names, so they are the same each time.
        let source = "module.ptx";
        let cubin = "module.cubin";
        let folder = scratch(&[(source, ptx)])?;
        let is_path = self.program.components().count() > 1;
        let program = if is_path { std::path::absolute(&self.program) } else { Ok(self.program.clone()) };
        let mut command = Command::new(program.map_err(scratch_failure)?);
        command.current_dir(folder.path()).arg(format!("-arch={target}")).args(debug_flag(ptx));
        if self.contraction == Contraction::Off {
            command.args(["--fmad", "false"]);
        }
        command.args(&self.arguments).args([source, "-o", cubin]);
        let (stdout, log) = run(&mut command, folder.path(), &self.cancel)?;
        let missing =
            |error| Error::new(ErrorKind::Tool, format!("{} wrote no cubin: {error}", self.program.display()));
        let cubin = std::fs::read(folder.path().join(cubin)).map_err(missing)?;
        Ok(Assembled { cubin, log: String::from_utf8_lossy(&stdout).into_owned() + &log })
    }
}

fn debug_flag(ptx: &str) -> Option<&'static str> {
    if ptx.lines().find(|line| line.starts_with(".target")).is_some_and(|line| line.contains("debug")) {
        return Some("--device-debug");
    }
    ptx.contains("\n.file ").then_some("--generate-line-info")
}
