//! A linked program: its symbols, and the tables that all of its functions share.
//!
//! Threads fill the tables in no fixed order, so an id from one must never decide what is written.

use std::hash::Hash;
use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};

use slotmap::SlotMap;

use crate::debug::{DebugId, DebugNode};
use crate::error::{Error, Result};
use crate::ids::{IntrinsicId, Str, SymbolId, TbaaId};
use crate::interner::Interner;
use crate::ir::{Body, Effects, Signature, SignatureId, Types, Value};
use crate::machine::lowering::Lowering;
use crate::settings::Settings;
use crate::symbol::{Detail, FunctionInfo, Symbol, VariableInfo};

/// What an `Intrinsic` or `Asm` instruction runs. Passes know it only by its effects.
#[derive(Debug)]
pub struct Intrinsic {
    /// The intrinsic's whole name, or the assembly template with LLVM's string escapes undone.
    pub text: Box<str>,
    /// Of inline assembly, as written in LLVM IR.
    pub constraints: Box<str>,
    /// Whether inline assembly is marked `sideeffect`.
    pub volatile: bool,
    /// As declared. An instruction's own operand types may be narrower: see `Effects::ANY_SPACE`.
    pub signature: SignatureId,
    pub effects: Effects,
    /// For the back end, which works out how to write each once.
    pub lowering: OnceLock<Result<Lowering>>,
}

impl Intrinsic {
    fn key(&self) -> (&str, &str, bool, SignatureId, Effects) {
        (&self.text, &self.constraints, self.volatile, self.signature, self.effects)
    }
}

impl PartialEq for Intrinsic {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Intrinsic {}

impl Hash for Intrinsic {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

/// The scalar type of an access. Two accesses under one root can alias only if one's node is above the other's.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub struct TbaaNode {
    pub name: Box<str>,
    /// 0 for a root.
    pub parent: TbaaId,
}

/// The linked inputs, which are read piece by piece as the compilation reaches their symbols.
pub trait Source: Send + Sync {
    /// A function's signature and attributes, or a variable's size and initialiser.
    fn detail(&self, program: &Program, symbol: SymbolId) -> Result<Detail>;

    /// Reads the body of a defined function into `body`, whose buffers are reused.
    fn read_body(&self, program: &Program, symbol: SymbolId, body: &mut Body) -> Result<()>;

    /// Gives `error` its file, function and position: those of instruction `at` in the body that `read_body`
    /// makes, or of the symbol itself where `at` is none. The name of `about` replaces `{}` in the message.
    fn locate(&self, program: &Program, symbol: SymbolId, at: Value, about: Value, error: Error) -> Error;
}

pub struct Program {
    pub settings: Arc<Settings>,
    pub symbols: SlotMap<SymbolId, Symbol>,
    /// How many of the symbols, from the first, come from the inputs and not from a library.
    pub input_symbols: usize,
    /// The data layout gives 32-bit pointers to shared, constant and local memory.
    pub short_pointers: bool,
    /// A module flag makes `__nvvm_reflect("__CUDA_FTZ")` true. Ordinary arithmetic is not affected.
    pub reflect_ftz: bool,
    /// The triple names NVIDIA's OpenCL driver.
    pub for_opencl: bool,
    /// The lines of `module asm`, each with its line end.
    pub assembly: String,
    /// The alignments in the first data layout that an input states, as it spells them.
    pub alignments: Option<String>,
    pub source: Arc<dyn Source>,
    pub types: Types,
    /// 0 is `void ()`.
    pub signatures: Interner<SignatureId, Signature>,
    pub intrinsics: Interner<IntrinsicId, Intrinsic>,
    pub strings: Interner<Str, Box<str>>,
    pub tbaa: Interner<TbaaId, TbaaNode>,
    pub debug: Interner<DebugId, DebugNode>,
}

impl Program {
    pub fn new(settings: Arc<Settings>, symbols: SlotMap<SymbolId, Symbol>, source: Arc<dyn Source>) -> Self {
        Self {
            settings,
            input_symbols: symbols.len(),
            symbols,
            short_pointers: false,
            reflect_ftz: false,
            for_opencl: false,
            assembly: String::new(),
            alignments: None,
            source,
            types: Types::default(),
            signatures: Interner::starting_with(Signature::default()),
            intrinsics: Interner::default(),
            strings: Interner::starting_with("".into()),
            tbaa: Interner::starting_with(TbaaNode::default()),
            debug: Interner::starting_with(DebugNode::default()),
        }
    }

    /// Reads a symbol's details on first use.
    pub fn detail(&self, symbol: SymbolId) -> Result<&Detail> {
        self.symbols[symbol].detail.get_or_init(|| self.source.detail(self, symbol)).as_ref().map_err(Error::clone)
    }

    /// `None` for a variable, and for a declaration that cannot be read, which the driver reports.
    pub fn function(&self, symbol: SymbolId) -> Option<&FunctionInfo> {
        match self.detail(symbol) {
            Ok(Detail::Function(info)) => Some(info),
            _ => None,
        }
    }

    /// A variable that keeps its initial value while kernels run.
    pub fn constant(&self, symbol: SymbolId) -> Option<&VariableInfo> {
        self.variable(symbol).filter(|info| info.constant || self.symbols[symbol].never_written.load(Ordering::Relaxed))
    }

    /// The symbols whose addresses a variable's initialiser holds; none for a function.
    pub fn addresses_in_initializer(&self, symbol: SymbolId) -> impl Iterator<Item = SymbolId> {
        let initializer = self.variable(symbol).and_then(|variable| variable.initializer.as_ref());
        initializer.into_iter().flat_map(|initializer| &initializer.relocations).map(|relocation| relocation.symbol)
    }

    /// `None` for a function, and for a variable that cannot be read, which the driver reports.
    pub fn variable(&self, symbol: SymbolId) -> Option<&VariableInfo> {
        match self.detail(symbol) {
            Ok(Detail::Variable(info)) => Some(info),
            _ => None,
        }
    }
}
