//! An `nvvmProgram`: its modules, and verifying and compiling them.
//!
//! Clients verify a program, add libdevice and compile it with the same options. So that nothing is parsed twice,
//! verifying compiles speculatively, with the libraries that the last program had, and keeps the output. It is used only if
//! the modules, options and libraries turn out to be those.

use std::borrow::Cow;
use std::io::Write;
use std::sync::Arc;

use heddle::{Header, Input, Options, Output};

use crate::flags;
use crate::shared::{self, Library, lock};
use crate::status::{Refusal, Status};

/// The newest `!nvvmir.version` that is read.
pub const IR_VERSION: (u32, u32) = (2, 0);

/// The options as the client spelt them, or `None` if it passed a null pointer for them.
type Words<'w> = Option<&'w [Cow<'w, str>]>;

#[derive(Default)]
pub struct Program {
    modules: Vec<Input>,
    /// Of the modules that are indexed, which come first.
    headers: Vec<Header>,
    libraries: Vec<Arc<Library>>,
    speculation: Option<Speculation>,
    pub result: String,
    pub log: String,
}

/// What verifying compiled, and with what.
struct Speculation {
    words: Vec<String>,
    libraries: Vec<Arc<Library>>,
    output: Output,
}

impl Speculation {
    fn matches(&self, words: &[Cow<str>], libraries: &[Arc<Library>]) -> bool {
        self.words == words && self.libraries.iter().map(Arc::as_ptr).eq(libraries.iter().map(Arc::as_ptr))
    }
}

impl Program {
    pub fn add_module(&mut self, name: &str, bytes: &[u8]) -> Result<(), Status> {
        self.speculation = None;
        self.modules.push(shared::copy(name, bytes)?);
        Ok(())
    }

    pub fn add_library(&mut self, name: &str, bytes: &[u8]) -> Result<(), Status> {
        self.libraries.push(Library::of(name, bytes)?);
        Ok(())
    }

    pub fn verify(&mut self, words: Words) -> Status {
        let outcome = self.try_verify(words);
        self.conclude(outcome, Status::InvalidIr)
    }

    pub fn compile(&mut self, words: Words) -> Status {
        let outcome = self.try_compile(words);
        self.conclude(outcome, Status::Compilation)
    }

    fn try_verify(&mut self, words: Words) -> Result<(), Refusal> {
        let options = self.prepare(words)?;
        self.check_names()?;
        self.speculation = self.speculate(words.unwrap_or_default(), options.clone());
        if self.speculation.is_none() {
            options.check()?;
            shared::current().engine.verify(&self.modules)?;
        }
        Ok(())
    }

    fn try_compile(&mut self, words: Words) -> Result<(), Refusal> {
        let options = self.prepare(words)?;
        let output = match self.speculation.take() {
            Some(speculation) if speculation.matches(words.unwrap_or_default(), &self.libraries) => speculation.output,
            _ => shared::current().engine.compile(&self.modules, &Options { verify_unused: true, ..options })?,
        };
        if !self.libraries.is_empty() {
            lock(&shared::current().last_used).clone_from(&self.libraries);
        }
        for kernel in output.kernels.iter().filter(|kernel| kernel.marked_noinline) {
            self.log += &format!("warning: overriding noinline attribute for the kernel {}\n", kernel.name);
        }
        self.result = output.text;
        Ok(())
    }

    /// What verifying and compiling both begin with.
    fn prepare(&mut self, words: Words) -> Result<Options, Refusal> {
        self.result.clear();
        self.log.clear();
        let words = words.ok_or_else(|| Refusal::new(Status::InvalidOption, "an option is a null pointer"))?;
        if self.modules.is_empty() {
            return Err(Refusal::new(Status::NoModuleInProgram, "the program has no module that is not lazy"));
        }
        let options = flags::parse(words)?;
        for module in &mut self.modules[self.headers.len()..] {
            *module = module.indexed()?;
            self.headers.push(module.header()?);
        }
        self.check_headers()?;
        for library in self.libraries.iter_mut().filter(|library| library.is_inherited()) {
            *library = library.adopted();
        }
        Ok(Options { libraries: shared::ids(&self.libraries)?, ..options })
    }

    fn check_headers(&self) -> Result<(), Refusal> {
        let problem = match self.headers.iter().filter_map(|header| header.nvvm_ir_version).max() {
            None => Some("the program has no !nvvmir.version".to_owned()),
            Some((major, minor)) if (major, minor) > IR_VERSION => {
                Some(format!("the program has NVVM IR version {major}.{minor}"))
            }
            Some(_) => None,
        };
        if let Some(problem) = problem {
            let (major, minor) = IR_VERSION;
            return Err(Refusal::new(Status::IrVersionMismatch, &format!("{problem}; {major}.{minor} is expected")));
        }
        let lacks = |what: &str| Err(Refusal::bad_input(self.modules[0].name(), &format!("the program has no {what}")));
        if !self.headers.iter().any(|header| header.has_triple) {
            return lacks("target triple");
        }
        if !self.headers.iter().any(|header| header.has_data_layout) {
            return lacks("data layout");
        }
        Ok(())
    }

    fn check_names(&self) -> Result<(), Refusal> {
        for (module, header) in self.modules.iter().zip(&self.headers) {
            if let Some(name) = header.respelt_names.iter().find(|name| name.contains('.')) {
                return Err(Refusal::bad_input(module.name(), &format!("the external name @{name} has a `.` in it")));
            }
        }
        Ok(())
    }

    /// A failure here says nothing, since it may come of the guess.
    fn speculate(&self, words: &[Cow<str>], mut options: Options) -> Option<Speculation> {
        let guess =
            if self.libraries.is_empty() { lock(&shared::current().last_used).clone() } else { self.libraries.clone() };
        options.libraries = shared::ids(&guess).ok()?;
        options.verify_unused = true;
        let output = shared::current().engine.compile(&self.modules, &options).ok()?;
        Some(Speculation { words: words.iter().map(|word| word.to_string()).collect(), libraries: guess, output })
    }

    fn conclude(&mut self, outcome: Result<(), Refusal>, bad_input: Status) -> Status {
        let Err(Refusal { status, log }) = outcome else { return Status::Success };
        self.log = log.replace('\0', " ");
        // Some clients show only the code of a failure.
        if let Some(path) = std::env::var_os("HEDDLE_NVVM_LOG") {
            let file = std::fs::File::options().create(true).append(true).open(path);
            let _ = file.and_then(|mut file| file.write_all(self.log.as_bytes()));
        }
        status.unwrap_or(bad_input)
    }
}
