//! Linking: device code with nvlink, a program with the host compiler, and an archive.

use std::path::{Path, PathBuf};
use std::process::Command;

use heddle::{Result, Target};

use super::device::{DeviceTools, Image};
use super::host::HostCompiler;
use super::line::Line;
use super::runner::{Runner, Scratch};
use super::toolkit::Toolkit;
use crate::files;

/// All of its work is done within one scratch folder.
pub struct Linker<'l> {
    pub line: &'l Line,
    pub toolkit: &'l Toolkit,
    pub host: &'l HostCompiler,
    pub device: &'l DeviceTools<'l>,
    pub runner: &'l Runner,
    pub scratch: &'l Scratch<'l>,
    /// Objects and libraries.
    pub inputs: Vec<PathBuf>,
    /// Those that device code is linked for.
    pub gpus: Vec<Target>,
}

/// nvlink lists in it the modules that it has linked.
const MODULES: &str = "modules.reg.c";

impl Linker<'_> {
    /// The relocatable device code of the inputs, as one cubin for each GPU.
    pub fn cubins(&self) -> Result<Vec<Image>> {
        let line = self.line;
        let mut images = Vec::new();
        for &gpu in &self.gpus {
            let cubin = self.scratch.path("linked.cubin");
            let mut command = Command::new(self.toolkit.file("nvlink")?);
            command
                .args(["-m64", &format!("--arch={gpu}"), "--register-link-binaries"])
                .arg(self.scratch.path(MODULES));
            command.args(line.has("G").then_some("-g")).args(line.has("w").then_some("-w"));
            command.args(line.has("res-usage").then_some("--verbose")).args(line.all("Xnvlink"));
            command.args(self.library_words()).args(self.toolkit.library_flags());
            // A shared library has no device code to link, and nvlink knows one only by a name that ends in `.so`.
            command.args(self.inputs.iter().filter(|input| !is_shared_library(input)));
            command.args(self.device_runtime()).arg("-o").arg(&cubin);
            self.runner.run(&mut command)?;
            images.push(Image { target: gpu, is_ptx: false, bytes: self.runner.read(&cubin)? });
        }
        Ok(images)
    }

    /// `form` is the flag of fatbinary that says what to write.
    fn bundle(&self, form: &str, name: &str) -> Result<PathBuf> {
        let mut command = self.device.fatbinary(&self.cubins()?, self.scratch)?;
        self.runner.run(command.args(["-link", &format!("{form}={name}")]))?;
        Ok(self.scratch.path(name))
    }

    pub fn fatbin(&self) -> Result<PathBuf> {
        self.bundle("--create", "linked.fatbin")
    }

    /// An object file that holds the linked device code, and registers it for each module.
    pub fn device_object(&self) -> Result<PathBuf> {
        let line = self.line;
        self.bundle("--embedded-fatbin", "linked.fatbin.c")?;
        let object = self.scratch.path("linked.o");
        let mut command = self.host.command();
        command.args(["-c", "-x", "c++", "-fPIC"]).args(line.host_words(false)).arg("-w");
        command.args(["-DFATBINFILE=\"linked.fatbin.c\"", &format!("-DREGISTERLINKBINARYFILE=\"{MODULES}\"")]);
        command.args(["-D__NV_EXTRA_INITIALIZATION=", "-D__NV_EXTRA_FINALIZATION="]);
        command.args(["-D__CUDA_INCLUDE_COMPILER_INTERNAL_HEADERS__", "-I"]).arg(self.scratch.path(""));
        command.arg("-I").arg(self.toolkit.root.join("include"));
        self.runner.run(command.arg(self.toolkit.file("crt/link.stub")?).arg("-o").arg(&object))?;
        Ok(object)
    }

    /// Links a program or a shared library.
    pub fn program(&self, output: &Path) -> Result<()> {
        let line = self.line;
        let needs_device_link = !line.has("nodlink") && !self.gpus.is_empty();
        let device_object = needs_device_link.then(|| self.device_object()).transpose()?;
        let mut command = self.host.command();
        command
            .args(line.host_words(true))
            .args(line.all_of(&["shared", "g", "pg"]).map(|(flag, _)| format!("-{flag}")));
        command.args(line.last("stdlib").map(|library| format!("-stdlib={library}")));
        command.arg("-Wl,--start-group").args(device_object).args(&self.inputs);
        command.args(line.all("Xlinker").flat_map(|word| ["-Xlinker", word])).args(self.library_words());
        // CMake takes the runtime's libraries from the last line that has these folders.
        command.args(self.toolkit.library_flags()).args(self.device_runtime());
        match line.last("cudart") {
            Some("none") => &mut command,
            Some("shared") => command.arg(self.toolkit.shared_runtime_flag()),
            _ => command.args(["-lcudart_static", "-lrt", "-lpthread", "-ldl"]),
        };
        self.runner.run(command.args(["-Wl,--end-group", "-o"]).arg(output))
    }

    pub fn archive(&self) -> Result<PathBuf> {
        let archive = self.scratch.path("library.a");
        let mut command = Command::new(self.line.last("arbin").unwrap_or("ar"));
        // `q` keeps both of two members with one name.
        self.runner.run(command.arg("qcs").args(self.line.all("Xarchive")).arg(&archive).args(&self.inputs))?;
        Ok(archive)
    }

    fn library_words(&self) -> impl Iterator<Item = String> {
        self.line.all_of(&["L", "l"]).map(|(flag, value)| format!("-{flag}{value}"))
    }

    fn device_runtime(&self) -> Option<&'static str> {
        (self.line.last("cudadevrt") != Some("none")).then_some("-lcudadevrt")
    }
}

pub fn is_shared_library(path: &Path) -> bool {
    files::has_extension(path, "so") || path.file_name().is_some_and(|name| name.to_string_lossy().contains(".so."))
}
