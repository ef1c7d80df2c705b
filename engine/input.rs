//! A module of LLVM IR on its way into the engine.

use std::sync::Arc;

use heddle_components::prelude::Space;
use heddle_target_llvm::{self as llvm, Module};

use crate::fault::guarded;
use crate::stack::Stack;
use crate::{Error, Result, profile};

/// A module of LLVM IR, as text or as bitcode. Cloning it does not copy the bytes.
#[derive(Clone)]
pub struct Input {
    name: String,
    bytes: llvm::Bytes,
    index: Option<Arc<Module>>,
    author: Author,
}

/// Who wrote the IR. Unless the caller did, a place in it means nothing to them.
#[derive(Clone, Copy)]
enum Author {
    Caller,
    Builder,
    Clang,
}

/// What a module says of itself. [`Input::header`] gives it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Header {
    /// Whether it names a target triple. One that is not NVPTX's is an error.
    pub has_triple: bool,
    /// Whether it has a data layout.
    pub has_data_layout: bool,
    /// The major and minor number in `!nvvmir.version`; the highest, if there are several.
    pub nvvm_ir_version: Option<(u32, u32)>,
    /// The external names that PTX cannot spell, and that are therefore written differently.
    pub respelt_names: Vec<String>,
}

impl Input {
    /// `name` appears in errors and nowhere else. `bytes` can be a `String`, a `Vec<u8>` or a `&'static str`.
    pub fn new(name: impl Into<String>, bytes: impl AsRef<[u8]> + Send + Sync + 'static) -> Self {
        Self { name: name.into(), bytes: Arc::new(bytes), index: None, author: Author::Caller }
    }

    pub(crate) fn built(name: String, text: String) -> Self {
        Self { author: Author::Builder, ..Self::new(name, text) }
    }

    /// `name` is that of the source file.
    pub(crate) fn translated(name: String, bytes: Vec<u8>) -> Self {
        Self { author: Author::Clang, ..Self::new(name, bytes) }
    }

    /// An error in the terms of whoever made this input, if it is about this input.
    pub(crate) fn explain(&self, mut error: Error) -> Error {
        if error.file.as_ref() == Some(&self.name) {
            match self.author {
                Author::Caller => {}
                Author::Builder => return crate::origin::blame_caller(error, &String::from_utf8_lossy(self.bytes())),
                Author::Clang => error.0.position = None,
            }
        }
        error
    }

    /// The name that errors give it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The text or the bitcode.
    pub fn bytes(&self) -> &[u8] {
        (*self.bytes).as_ref()
    }

    /// The same input, scanned for its symbols now, so that no compilation of it or of its clones scans it again.
    pub fn indexed(&self) -> Result<Self> {
        Ok(Self { index: Some(self.open_on_own_stack()?), ..self.clone() })
    }

    /// As [`indexed`](Self::indexed), with this target triple and data layout in place of those that it states.
    pub fn retargeted(&self, triple: &str, data_layout: &str) -> Result<Self> {
        let scan = || self.scan(|name, bytes| Module::open_for(name, bytes, triple, data_layout));
        Ok(Self { index: Some(Stack::default().run(scan)?), ..self.clone() })
    }

    /// Scans the module, unless it is [indexed](Self::indexed), and reads no function.
    pub fn header(&self) -> Result<Header> {
        let module = self.open_on_own_stack()?;
        let respelt = module.external_names().filter(|name| heddle_target_ptx::identifier(name) != *name);
        Ok(Header {
            has_triple: module.has_triple(),
            has_data_layout: module.has_data_layout(),
            nvvm_ir_version: module.nvvm_ir_version(),
            respelt_names: respelt.map(String::from).collect(),
        })
    }

    /// Whether it defines a variable in constant memory that is more than a number.
    pub(crate) fn has_constant_table(&self) -> bool {
        let search = || {
            let program = llvm::link(&[self.open()?], &|| Ok(Vec::new()), Arc::default(), &heddle_target_ptx::Ptx)?;
            let mut constants = program.symbols.iter().filter(|(_, it)| it.defined && it.space == Space::CONSTANT);
            Ok(constants.any(|(symbol, _)| program.variable(symbol).is_some_and(|info| info.size > 8)))
        };
        // Compiling it will give any error again.
        Stack::default().run(|| guarded(search)).unwrap_or(false)
    }

    pub(crate) fn size(&self) -> usize {
        self.bytes().len()
    }

    fn open_on_own_stack(&self) -> Result<Arc<Module>> {
        match &self.index {
            Some(module) => Ok(module.clone()),
            None => Stack::default().run(|| self.open()),
        }
    }

    pub(crate) fn open(&self) -> Result<Arc<Module>> {
        match &self.index {
            Some(module) => Ok(module.clone()),
            None => self.scan(Module::open),
        }
    }

    fn scan(&self, scan: impl FnOnce(&str, llvm::Bytes) -> Result<Module>) -> Result<Arc<Module>> {
        let _zone = profile::zone("index", &self.name, self.size());
        let module = guarded(|| scan(&self.name, self.bytes.clone()));
        module.map(Arc::new).map_err(|fault| fault.during("index").in_file(&self.name))
    }
}

impl std::fmt::Debug for Input {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Input").field("name", &self.name).field("size", &self.size()).finish()
    }
}
