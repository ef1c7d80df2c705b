//! What a command line asks for: its phase, the kind of each input, and the names of the outputs.

use std::path::{Path, PathBuf};

use heddle::Result;

use super::line::Line;
use super::link::is_shared_library;
use crate::usage;

/// Where the driver stops.
#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    Dependencies,
    Preprocess,
    Ptx,
    Cubin,
    Fatbin,
    Compile,
    /// With `-cubin` or `-fatbin` it gives that, and otherwise an object file.
    DeviceLink,
    Archive,
    Link,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Cuda,
    C,
    Cxx,
    Ptx,
    Cubin,
    Fatbin,
    /// An object file or a library.
    Object,
}

/// The first that the line has decides.
const PHASES: [(&[&str], Phase); 8] = [
    (&["M", "MM"], Phase::Dependencies),
    (&["E"], Phase::Preprocess),
    (&["dlink"], Phase::DeviceLink),
    (&["ptx"], Phase::Ptx),
    (&["cubin"], Phase::Cubin),
    (&["fatbin"], Phase::Fatbin),
    (&["c", "dc", "dw"], Phase::Compile),
    (&["lib"], Phase::Archive),
];

pub struct Plan<'p> {
    line: &'p Line,
    pub phase: Phase,
    pub inputs: Vec<(&'p Path, Kind)>,
}

impl Phase {
    /// Whether all inputs go into one output.
    pub fn joins(self) -> bool {
        matches!(self, Self::DeviceLink | Self::Archive | Self::Link)
    }

    fn takes(self, kind: Kind) -> bool {
        match kind {
            Kind::Cuda => true,
            Kind::C | Kind::Cxx => !matches!(self, Self::Ptx | Self::Cubin | Self::Fatbin),
            Kind::Ptx => matches!(self, Self::Cubin | Self::Fatbin | Self::DeviceLink),
            Kind::Cubin => matches!(self, Self::Fatbin | Self::DeviceLink),
            Kind::Fatbin => self == Self::DeviceLink,
            Kind::Object => self.joins(),
        }
    }
}

impl<'p> Plan<'p> {
    pub fn new(line: &'p Line) -> Result<Self> {
        let (flags, phase) =
            PHASES.into_iter().find(|(flags, _)| line.has_any(flags)).unwrap_or((&["link"], Phase::Link));
        let mut inputs = Vec::new();
        for path in &line.inputs {
            let kind = kind_of(path, line.last("x"))?;
            if !phase.takes(kind) {
                return Err(usage(format!("-{} has nothing to do for {}", flags[0], path.display())));
            }
            inputs.push((path.as_path(), kind));
        }
        if inputs.is_empty() {
            return Err(usage("there is no input; --help lists the flags".to_owned()));
        }
        let single = ["o", "MF"].into_iter().find(|flag| line.has(flag) && (*flag == "MF" || !phase.joins()));
        let is_source = |(_, kind): &&(&Path, Kind)| *kind != Kind::Object;
        if let Some(flag) = single.filter(|_| inputs.iter().filter(is_source).count() > 1) {
            return Err(usage(format!("-{flag} names one file, and each of the inputs needs one")));
        }
        Ok(Self { line, phase, inputs })
    }

    /// The output of one input, or of all in a phase that joins them.
    pub fn output(&self, input: &Path) -> PathBuf {
        let line = self.line;
        let default = match self.phase {
            Phase::Dependencies => return line.last("MF").or(line.last("o")).unwrap_or("-").into(),
            Phase::Preprocess => "-".into(),
            Phase::Ptx => renamed(input, "ptx"),
            Phase::Cubin => renamed(input, "cubin"),
            Phase::Fatbin => renamed(input, "fatbin"),
            Phase::Compile => renamed(input, "o"),
            Phase::DeviceLink if line.has("cubin") => "a_dlink.cubin".into(),
            Phase::DeviceLink if line.has("fatbin") => "a_dlink.fatbin".into(),
            Phase::DeviceLink => "a_dlink.o".into(),
            Phase::Archive => "a.a".into(),
            Phase::Link => "a.out".into(),
        };
        self.in_output_folder(line.last("o").map_or(default, PathBuf::from))
    }

    fn in_output_folder(&self, path: PathBuf) -> PathBuf {
        match self.line.last("odir") {
            Some(folder) if path != Path::new("-") => Path::new(folder).join(path),
            _ => path,
        }
    }

    /// Where `-MD` writes the rule for an input, if it is given.
    pub fn depfile(&self, input: &Path, kind: Kind) -> Option<PathBuf> {
        let is_source = matches!(kind, Kind::Cuda | Kind::C | Kind::Cxx);
        if !self.line.has_any(&["MD", "MMD"]) || !is_source || self.phase == Phase::Dependencies {
            return None;
        }
        let is_named = self.line.has("o") && (self.inputs.len() == 1 || !self.phase.joins());
        let default = || {
            if is_named { self.output(input).with_extension("d") } else { self.in_output_folder(renamed(input, "d")) }
        };
        Some(self.line.last("MF").map_or_else(default, PathBuf::from))
    }

    /// The file that an input's rule is for, unless `-MT` names another.
    pub fn rule_target(&self, input: &Path) -> PathBuf {
        match self.phase {
            Phase::Dependencies | Phase::Preprocess => self.in_output_folder(renamed(input, "o")),
            _ => self.output(input),
        }
    }

    /// Where `-keep` leaves a file that is made on the way.
    pub fn kept(&self, input: &Path, extension: &str) -> Option<PathBuf> {
        let folder = Path::new(self.line.last("keep-dir").unwrap_or_default());
        self.line.has_any(&["keep", "save-temps"]).then(|| folder.join(renamed(input, extension)))
    }
}

/// The file's name, without its folder and with another extension.
pub fn renamed(input: &Path, extension: &str) -> PathBuf {
    Path::new(input.file_stem().unwrap_or_default()).with_added_extension(extension)
}

fn kind_of(path: &Path, language: Option<&str>) -> Result<Kind> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    if matches!(extension, "o" | "obj" | "a" | "lib") || is_shared_library(path) {
        return Ok(Kind::Object);
    }
    Ok(match language.unwrap_or(extension) {
        "cu" => Kind::Cuda,
        "c" | "i" => Kind::C,
        "c++" | "cc" | "cpp" | "cxx" | "C" | "ii" => Kind::Cxx,
        "ptx" => Kind::Ptx,
        "cubin" => Kind::Cubin,
        "fatbin" => Kind::Fatbin,
        _ => return Err(usage(format!("the name of {} does not say what it is; -x can", path.display()))),
    })
}
