//! Running clang for one side of a file, with or without a precompiled header.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::prelude::{Prelude, WITHOUT_TEXTURES};
use super::{Clang, Compiled, Side, flags, managed, marks};
use crate::tools::cache::Key;
use crate::tools::{run_on, scratch_failure};
use crate::{Options, Result};

const AS_TEXT: [&str; 4] = ["-S", "-emit-llvm", "-Xclang", "-disable-llvm-passes"];

pub struct Session<'s> {
    pub clang: &'s Clang,
    pub options: &'s Options,
    pub side: Side,
    pub flags: Vec<OsString>,
    pub prelude: &'s Prelude,
    /// False for text that has it already.
    pub includes_prelude: bool,
    pub scratch: &'s Path,
}

#[derive(Clone, Copy)]
pub enum Source<'s> {
    File(&'s Path),
    /// It stands for a file in the current folder.
    Text {
        name: &'s str,
        text: &'s [u8],
    },
}

impl Source<'_> {
    pub const EMPTY: Self = Source::Text { name: "<stdin>", text: b"" };

    pub fn name(self) -> String {
        match self {
            Self::File(path) => path.display().to_string(),
            Self::Text { name, .. } => name.to_owned(),
        }
    }
}

/// A precompiled header, and how many bytes of the source it stands for.
#[derive(Clone, Copy)]
pub struct Preamble<'p> {
    pub path: &'p Path,
    pub covered: usize,
}

/// Words for clang's front end, which its driver passes on.
pub fn front_end<const N: usize>(words: [&OsStr; N]) -> Vec<OsString> {
    words.into_iter().flat_map(|word| ["-Xclang".into(), word.into()]).collect()
}

impl<'s> Session<'s> {
    pub fn new(clang: &'s Clang, side: Side, options: &'s Options, prelude: &'s Prelude, scratch: &'s Path) -> Self {
        Self {
            clang,
            options,
            side,
            flags: flags::for_side(clang, side, options),
            prelude,
            includes_prelude: true,
            scratch,
        }
    }

    /// The IR for the device, or the object file for the host, which holds `fatbin`.
    pub fn compile(&self, source: Source, fatbin: &[u8], preamble: Option<Preamble>) -> Result<Compiled> {
        self.generate(source, fatbin, |words| self.run(source, words, preamble))
    }

    /// As `compile`, where `run_with` runs clang with some more words.
    pub fn generate(
        &self,
        source: Source,
        fatbin: &[u8],
        run_with: impl Fn(&[OsString]) -> Result<Compiled>,
    ) -> Result<Compiled> {
        let unit = self.unit_id(source);
        let mut words =
            vec![if self.clang.relocatable { format!("-cuid={unit}") } else { "-fuse-cuid=none".into() }.into()];
        if self.side == Side::Host {
            let path = self.scratch.join("module.fatbin");
            fs::write(&path, fatbin).map_err(scratch_failure)?;
            words.extend(front_end(["-fcuda-include-gpubinary".as_ref(), path.as_ref()]));
        }
        let run = |form: &[&str]| {
            let form = form.iter().map(OsString::from);
            run_with(&form.chain(words.iter().cloned()).collect::<Vec<_>>())
        };

        if self.side == Side::Device {
            let mut compiled = run(&["-c", "-emit-llvm"])?;
            if marks::may_be_in(&compiled.bytes) {
                compiled.bytes = marks::resolve(&self.disassemble(&compiled.bytes)?).into_bytes();
            }
            return Ok(compiled);
        }
        let mut compiled = run(&["-c"])?;
        if self.may_name(managed::QUALIFIER, &compiled.dependencies)
            && let Some(module) = managed::redirect(&String::from_utf8_lossy(&run(&AS_TEXT)?.bytes))?
        {
            compiled.bytes = self.generate_host_code(&module)?;
        }
        if self.clang.relocatable {
            rename_module(&mut compiled.bytes, &unit);
        }
        Ok(compiled)
    }

    /// What tells this file's static kernels and variables from those of the others in a link.
    fn unit_id(&self, source: Source) -> String {
        let key = match source {
            Source::File(path) => Key::default().with_path(super::search::absolute(path)),
            Source::Text { text, .. } => Key::default().with(text),
        };
        self.clang
            .arguments
            .iter()
            .filter(|word| *word != WITHOUT_TEXTURES)
            .fold(key, Key::with_path)
            .finish()
            .to_string()
    }

    /// Whether the word is in a flag, or in a file that is not the toolkit's.
    pub fn may_name(&self, word: &str, files: &[PathBuf]) -> bool {
        let holds = |text: &[u8]| memchr::memmem::find(text, word.as_bytes()).is_some();
        let mut files = files.iter().filter(|path| !self.is_of_toolkit(path));
        self.flags.iter().any(|flag| holds(flag.as_encoded_bytes()))
            || files.any(|path| fs::read(path).map_or(true, |text| holds(&text)))
    }

    pub fn is_of_toolkit(&self, path: &Path) -> bool {
        let is_within = |toolkit: &PathBuf| path.starts_with(toolkit.join("include"));
        // Debian's toolkit is `/usr`, where other libraries are too.
        self.clang.headers.as_ref().is_some_and(|toolkit| toolkit != Path::new("/usr") && is_within(toolkit))
    }

    fn disassemble(&self, bitcode: &[u8]) -> Result<String> {
        let mut command = Command::new(&self.clang.program);
        command
            .args(["--target=nvptx64-nvidia-cuda", "-nocudalib", "-w", "-x", "ir"])
            .args(AS_TEXT)
            .args(["-o", "-", "-"]);
        let (text, _) = run_on(&mut command, self.input(bitcode)?, self.scratch, &self.clang.cancel)?;
        Ok(String::from_utf8_lossy(&text).into_owned())
    }

    fn generate_host_code(&self, module: &str) -> Result<Vec<u8>> {
        let mut command = Command::new(&self.clang.program);
        command.args(&self.clang.arguments).args(&self.clang.host_arguments);
        command.args(["-x", "ir", "-c", "-w", "-Qunused-arguments", "-o", "-", "-"]);
        Ok(run_on(&mut command, self.input(module.as_bytes())?, self.scratch, &self.clang.cancel)?.0)
    }

    fn input(&self, text: &[u8]) -> Result<Stdio> {
        let path = self.scratch.join("stdin");
        fs::write(&path, text).and_then(|()| File::open(path)).map(Stdio::from).map_err(scratch_failure)
    }

    /// What `clang -v` says of its installation and of where it looks for headers.
    pub fn describe(&self) -> String {
        let mut command = Command::new(&self.clang.program);
        command.args(&self.flags).arg("-idirafter").arg(self.prelude.stand_ins());
        command.args(["-v", "-E", "-fuse-cuid=none", "-ffile-compilation-dir=.", "-"]);
        // A header from `-include` may fail without the prelude, but only after the list.
        let outcome = run_on(&mut command, Stdio::null(), self.scratch, &self.clang.cancel);
        outcome.map_or_else(|error| error.message.clone(), |(_, log)| log)
    }

    /// Runs clang once. `words` say what to make. Unless they name a file with `-o`, that is the result.
    pub fn run(&self, source: Source, words: &[OsString], preamble: Option<Preamble>) -> Result<Compiled> {
        let rule = self.scratch.join("rule");
        let mut command = Command::new(&self.clang.program);
        if self.includes_prelude {
            command.arg("-include").arg(self.prelude.header());
        }
        command.args(&self.flags).arg("-idirafter").arg(self.prelude.stand_ins());
        command.arg(joined("-fdebug-prefix-map=", self.prelude.folder(), "=heddle"));
        command.args(["-MD", "-MT", "output", "-MF"]).arg(&rule);
        if let Some(Preamble { path, covered }) = preamble {
            command.args(front_end(["-include-pch".as_ref(), path.as_ref()]));
            if covered > 0 {
                command.args(front_end([format!("-preamble-bytes={covered},1").as_ref()]));
            }
        }
        command.args(["-o", "-"]).args(words);
        let stdin = match source {
            Source::File(path) => {
                command.arg("--").arg(path);
                Stdio::null()
            }
            Source::Text { name, text } => {
                command.arg(format!("-ffile-prefix-map=<stdin>={name}")).arg("-");
                self.input(text)?
            }
        };
        let name_input = |text: &str| text.replace("<stdin>", &source.name());
        let (bytes, log) = run_on(&mut command, stdin, self.scratch, &self.clang.cancel).map_err(|mut error| {
            error.0.message = name_input(&error.message);
            error
        })?;
        let rule = fs::read(rule).map_err(scratch_failure)?;
        let mut dependencies = prerequisites(&String::from_utf8_lossy(&rule));
        let is_own =
            |path: &PathBuf| path.starts_with(self.prelude.folder()) || Some(&**path) == preamble.map(|it| it.path);
        dependencies.retain(|path| !is_own(path) && path != Path::new("-") && !path.ends_with("<stdin>"));
        Ok(Compiled { bytes, dependencies, log: name_input(&log) })
    }
}

fn joined(before: &str, path: &Path, after: &str) -> OsString {
    OsString::from_iter([before.as_ref(), path.as_os_str(), after.as_ref()])
}

/// Gives relocatable device code another id of the same length. Clang makes it of the file's name alone, so two
/// files with one name could not be linked.
fn rename_module(object: &mut [u8], unit: &str) {
    const WRAPPER: &[u8] = b"__fatbinwrap";
    const PREFIX: &[u8] = b"__nv_";
    let Some(found) = memchr::memmem::rfind(object, &[WRAPPER, PREFIX].concat()) else { return };
    let id = &object[found + WRAPPER.len()..];
    let digits = id[PREFIX.len()..].iter().take_while(|byte| byte.is_ascii_hexdigit()).count().min(unit.len());
    let places: Vec<_> = memchr::memmem::find_iter(object, &id[..PREFIX.len() + digits]).collect();
    for place in places {
        object[place + PREFIX.len()..][..digits].copy_from_slice(&unit.as_bytes()[..digits]);
    }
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
