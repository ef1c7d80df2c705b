//! Device code, from CUDA C++ to PTX, to cubins and to a fatbin.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use heddle::tools::{Clang, Ptxas, Side};
use heddle::{Assembler, Contraction, Engine, Error, ErrorKind, Level, Options, Result, Target};

use super::front_end::is_relocatable;
use super::line::Line;
use super::runner::{Runner, Scratch, quote};
use super::targets::{Virtual, number};
use super::toolkit::Toolkit;
use crate::cache::{Cache, Cubin};
use crate::{files, interrupts, report, usage};

/// ptxas raises a lower limit to this.
const FEWEST_REGISTERS: u32 = 24;

pub struct DeviceTools<'d> {
    line: &'d Line,
    toolkit: &'d Toolkit,
    runner: &'d Runner,
    engine: &'d Engine,
    options: Options,
    assembler: Assembler,
    ptxas: Ptxas,
    cache: Option<Cache>,
}

/// A member of a fatbin.
pub struct Image {
    pub target: Target,
    pub is_ptx: bool,
    pub bytes: Vec<u8>,
}

/// A file's PTX for one target.
#[derive(Default)]
pub struct Translation {
    pub ptx: String,
    /// From Heddle's assembler.
    pub cubin: Option<Vec<u8>>,
    pub dependencies: Vec<PathBuf>,
    pub log: String,
}

impl<'d> DeviceTools<'d> {
    pub fn new(line: &'d Line, toolkit: &'d Toolkit, runner: &'d Runner, engine: &'d Engine) -> Result<Self> {
        let libdevice = match line.last("ldir") {
            Some(folder) => Some(Path::new(folder).join("libdevice.10.bc")),
            None => toolkit.libdevice().ok(),
        };
        let libdevice = libdevice.map(|path| files::read(&path)).transpose()?;
        let is_fast = line.has("use_fast_math");
        let options = Options {
            level: if line.has("G") && !line.has("dopt") { Level::O0 } else { Level::O3 },
            contraction: if line.boolean("fmad") == Some(false) { Contraction::Off } else { Contraction::Fast },
            ftz: line.boolean("ftz").unwrap_or(is_fast),
            precise_division: line.boolean("prec-div").unwrap_or(!is_fast),
            precise_sqrt: line.boolean("prec-sqrt").unwrap_or(!is_fast),
            whole_program: !is_relocatable(line) && !line.has("keep-device-functions"),
            keep_variables: true,
            resources: false,
            libraries: libdevice.iter().map(|input| engine.add_library(input.clone())).collect(),
            ..Options::default()
        };

        let mut ptxas = Ptxas::new(&toolkit.ptxas);
        ptxas.arguments = ptxas_words(line)?.into_iter().map(OsString::from).collect();
        ptxas.contraction = options.contraction;
        ptxas.cancel = Some(interrupts::cancel());
        let place = heddle::tools::Cache::of_user()?.filter(|_| !runner.is_dry).map(|cache| cache.spare());
        let cache = place.and_then(|(folder, size)| Cache::open(&folder, size, libdevice.as_ref(), Some(&ptxas)).ok());
        let assembler = line.last("assembler").map_or(Ok(Assembler::Ptxas), str::parse).map_err(usage)?;
        Ok(Self { line, toolkit, runner, engine, options, assembler, ptxas, cache })
    }

    pub fn options(&self, target: Target) -> Options {
        Options { target, ..self.options.clone() }
    }

    /// The same for a translation that is to be assembled, with Heddle's assembler if that is asked for and can be used.
    pub fn options_with_assembler(&self, entry: &Virtual) -> Result<Options> {
        let options = self.options(entry.target);
        if self.assembler == Assembler::Ptxas || entry.cubins.is_empty() {
            return Ok(options);
        }
        let words = ptxas_words(self.line)?;
        let is_for_ptxas = |word: &&String| !["-w", "--warning-as-error"].contains(&word.as_str());
        // The register limit is the one word that Heddle's assembler has a use for.
        let limit = self.line.number("maxrregcount")?.map(|count| u32::try_from(count).unwrap_or(u32::MAX));
        let limit_word = limit.map(|count| format!("-maxrregcount={count}"));
        let obstacle = if is_relocatable(self.line) {
            "relocatable code".to_owned()
        } else if entry.target.sm != 90 {
            format!("compute_{}", number(entry.target))
        } else if let Some(gpu) = entry.cubins.iter().find(|&&gpu| gpu != entry.target) {
            format!("code for {gpu} from compute_{}", number(entry.target))
        } else if let Some(word) = words.iter().filter(is_for_ptxas).find(|&word| Some(word) != limit_word.as_ref()) {
            format!("ptxas's flag {word}")
        } else {
            return Ok(Options {
                assembler: self.assembler,
                max_regs: limit.map(|count| count.max(FEWEST_REGISTERS)),
                ..options
            });
        };
        self.leave_to_ptxas(&obstacle).map(|()| options)
    }

    /// Refuses what only ptxas can do, unless ptxas is allowed.
    pub fn leave_to_ptxas(&self, what: &str) -> Result<()> {
        if self.assembler == Assembler::Heddle {
            return Err(usage(format!("Heddle's assembler does not cover {what}; use --assembler ptxas or auto")));
        }
        Ok(())
    }

    pub fn translate(&self, clang: &Clang, source: &Path, options: &Options) -> Result<Translation> {
        let target = options.target;
        self.list_clang(clang, Side::Device, target, &["-c", "-emit-llvm"], source);
        // CMake takes the default target from these words.
        self.runner.list(|| format!("heddle compile --arch compute_{} -", number(target)));
        if self.runner.is_dry {
            return Ok(Translation::default());
        }
        let translated = interrupts::defer_during(|| clang.translate(source, options))?;
        let inputs = [translated.input];
        let compile = || self.engine.compile(&inputs, options);
        let output = match &self.cache {
            Some(cache) => cache.module(&inputs, options, compile)?,
            None => compile()?,
        };
        refuse_missing_builtin(&output.text).map_err(|error| error.in_file(inputs[0].name()))?;
        Ok(Translation {
            ptx: output.text,
            cubin: output.cubin,
            dependencies: translated.dependencies,
            log: translated.log,
        })
    }

    pub fn list_clang(&self, clang: &Clang, side: Side, target: Target, form: &[&str], source: &Path) {
        self.runner.list(|| {
            let flags = quote(clang.flags(side, &self.options(target)));
            format!("{} {flags} {} {}", quote([&clang.program]), quote(form), quote([source]))
        });
    }

    /// Runs ptxas.
    pub fn assemble(&self, ptx: &str, gpu: Target, source: &Path) -> Result<Vec<u8>> {
        self.runner.list(|| format!("ptxas -arch={gpu} {} module.ptx -o module.cubin", quote(&self.ptxas.arguments)));
        if self.runner.is_dry {
            return Ok(Vec::new());
        }
        let assemble = || {
            let assembled = interrupts::defer_during(|| self.ptxas.assemble(ptx, gpu))?;
            Ok(Cubin { bytes: assembled.cubin, log: assembled.log })
        };
        let result = match &self.cache {
            Some(cache) => cache.cubin(ptx, gpu, assemble),
            None => assemble(),
        };
        let cubin = result.map_err(|error| error.in_file(&source.to_string_lossy()))?;
        report::say(&cubin.log);
        Ok(cubin.bytes)
    }

    pub fn bundle(&self, images: &[Image]) -> Result<Vec<u8>> {
        self.runner.in_scratch(|scratch| {
            let mut command = self.fatbinary(images, scratch)?;
            if is_relocatable(self.line) {
                command.arg("--device-c");
            }
            self.runner.run(command.arg("--create=module.fatbin"))?;
            self.runner.read(&scratch.path("module.fatbin"))
        })
    }

    /// The command for a fatbin of these images, without its output. It runs in `scratch`.
    pub fn fatbinary(&self, images: &[Image], scratch: &Scratch) -> Result<Command> {
        let line = self.line;
        let mut command = Command::new(self.toolkit.file("fatbinary")?);
        command.current_dir(scratch.path("")).arg("-64");
        // The driver gives these words to its own assembler, where it has only the PTX.
        let mut words = ptxas_words(line)?;
        words.extend(line.has("G").then(|| "-g".to_owned()));
        words.extend(line.has("lineinfo").then(|| "--generate-line-info".to_owned()));
        words.extend((self.options.contraction == Contraction::Off).then(|| "--fmad false".to_owned()));
        if !words.is_empty() {
            command.arg(format!("--cmdline={} ", words.join(" ")));
        }
        command.args(line.has("G").then_some("-g")).args(line.has("concat").then_some("--concat"));
        command.args(line.has("no-compress").then_some("--compress=false"));
        command.args(line.last("compress-mode").map(|mode| format!("--compress-mode={mode}")));
        command.args(line.all("Xfatbin"));
        for (index, image) in images.iter().enumerate() {
            let (kind, extension) = if image.is_ptx { ("ptx", "ptx") } else { ("elf", "cubin") };
            let name = format!("{index}.{extension}");
            scratch.write(&name, &image.bytes)?;
            command.arg(format!("--image3=kind={kind},sm={},file={name}", number(image.target)));
        }
        Ok(command)
    }
}

/// NVIDIA's headers call some functions that only nvcc defines. A toolkit may have one that the prelude lacks.
fn refuse_missing_builtin(ptx: &str) -> Result<()> {
    let declarations = ptx.lines().filter(|line| line.starts_with(".extern .func "));
    match declarations
        .flat_map(|line| line.split(' '))
        .find(|word| word.starts_with("__nv_") && word.ends_with("_impl"))
    {
        Some(name) => {
            Err(Error::new(ErrorKind::Unsupported, format!("nvcc's built-in function {name} is not supported")))
        }
        None => Ok(()),
    }
}

fn ptxas_words(line: &Line) -> Result<Vec<String>> {
    let mut words = Vec::new();
    let is_relocatable = is_relocatable(line) || line.has("dlink");
    let switches = [
        (is_relocatable, "--compile-only"),
        (line.has("res-usage") && !is_relocatable, "-v"),
        (line.has("w"), "-w"),
        (line.all("Werror").any(|kind| kind == "all-warnings"), "--warning-as-error"),
        (line.has("G") && !line.has("dopt"), "--dont-merge-basicblocks"),
        (line.has("G") && !line.has("dopt"), "--return-at-end"),
    ];
    words.extend(switches.iter().filter(|(is_on, _)| *is_on).map(|(_, word)| (*word).to_owned()));
    words.extend(line.number("maxrregcount")?.map(|count| format!("-maxrregcount={count}")));
    words.extend(line.all("e").map(|kernel| format!("--entry={kernel}")));
    words.extend(line.all("Xptxas").map(String::from));
    Ok(words)
}
