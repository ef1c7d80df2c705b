//! NVIDIA's toolkit: where its parts are, its version, and its targets.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use heddle::tools::Tool;
use heddle::{Error, ErrorKind, Result, Target, Variant};

pub struct Toolkit {
    /// It holds `include`.
    pub root: PathBuf,
    pub ptxas: PathBuf,
    /// The lines of `ptxas --version` that nvcc prints too.
    release: String,
    /// Major, minor and build.
    pub version: [u32; 3],
}

/// What a program prints, if it succeeds.
pub fn ask(program: &Path, flags: &[&str]) -> Option<String> {
    let output = Command::new(program).args(flags).stdin(Stdio::null()).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

impl Toolkit {
    pub fn find() -> Result<Self> {
        let absolute = |path: PathBuf| std::path::absolute(&path).unwrap_or(path);
        let root = absolute(Tool::CudaHeaders.find()?);
        let ptxas = absolute(Tool::Ptxas.find_with(std::slice::from_ref(&root))?);
        let text = ask(&ptxas, &["--version"]).unwrap_or_default();
        let numbers = text.split_once(", V").and_then(|(_, rest)| rest.lines().next()).unwrap_or_default();
        let numbers: Vec<_> = numbers.split('.').filter_map(|number| number.parse().ok()).collect();
        let no_version = |_| Error::new(ErrorKind::Tool, format!("{} does not give its version", ptxas.display()));
        let version = numbers.try_into().map_err(no_version)?;
        let release = text.lines().skip_while(|line| !line.starts_with("Built on")).flat_map(|line| [line, "\n"]);
        Ok(Self { release: release.collect(), version, root, ptxas })
    }

    /// Build tools know nvcc by the first line, and take the toolkit's version from the last two.
    pub fn version_text(&self) -> String {
        let heading = "nvcc: NVIDIA (R) Cuda compiler driver\nThis is Heddle in its place, with the toolkit below.";
        format!("{heading}\n{}", self.release)
    }

    /// A file that is installed with ptxas, such as `nvlink`.
    pub fn file(&self, name: &str) -> Result<PathBuf> {
        let beside = [self.ptxas.clone()].into_iter().chain(self.ptxas.canonicalize());
        let others = [self.root.join("bin"), self.root.join("lib/nvidia-cuda-toolkit/bin")];
        let mut places = beside.map(|ptxas| ptxas.with_file_name(name)).chain(others.map(|bin| bin.join(name)));
        let message = format!("{name} is not beside {}. {}", self.ptxas.display(), Tool::Ptxas.advice());
        places.find(|path| path.is_file()).ok_or_else(|| Error::new(ErrorKind::Tool, message))
    }

    pub fn libdevice(&self) -> Result<PathBuf> {
        Tool::Libdevice.find_with(std::slice::from_ref(&self.root))
    }

    pub fn library_folder(&self) -> PathBuf {
        self.root.join(if self.root.join("lib64").is_dir() { "lib64" } else { "lib" })
    }

    pub fn library_flags(&self) -> [String; 2] {
        let folder = self.library_folder();
        [folder.join("stubs"), folder].map(|folder| format!("-L{}", folder.display()))
    }

    /// pip's package has the library only under its full name.
    pub fn shared_runtime_flag(&self) -> String {
        let full_name = format!("libcudart.so.{}", self.version[0]);
        let has = |name: &str| self.library_folder().join(name).exists();
        if !has("libcudart.so") && has(&full_name) { format!("-l:{full_name}") } else { "-lcudart".to_owned() }
    }

    pub fn default_target(&self) -> Target {
        Target { sm: if self.version[0] < 13 { 52 } else { 75 }, variant: Variant::Portable }
    }

    /// Those without a suffix that both ptxas and Heddle have, from the oldest.
    pub fn targets(&self) -> Vec<Target> {
        let help = ask(&self.ptxas, &["--help"]).unwrap_or_default();
        let named = help.split('\'').filter(|word| word.starts_with("sm_")).filter_map(|word| word.parse().ok());
        let mut targets: Vec<Target> = named.filter(|target: &Target| target.variant == Variant::Portable).collect();
        targets.sort_by_key(|target| target.sm);
        targets.dedup();
        targets
    }

    /// Those of the machine's GPUs.
    pub fn native_targets(&self) -> Vec<Target> {
        let numbers = self.file("__nvcc_device_query").ok().and_then(|program| ask(&program, &[])).unwrap_or_default();
        numbers.split(',').filter_map(|number| format!("sm_{}", number.trim()).parse().ok()).collect()
    }
}
