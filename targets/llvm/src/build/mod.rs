//! Turns LLVM's declarations and instructions into Heddle's, for both readers.
//!
//! It checks only what it must rely on; the verifier checks the operand types of each opcode. This file has the
//! state of the [`Builder`], and the others give it methods by topic.

mod aggregates;
mod alias_scopes;
mod arithmetic;
mod attachments;
mod blocks;
mod call_site;
mod calls;
mod coercion;
mod constants;
mod cuda_atomics;
mod debug_variables;
mod declarations;
mod finish;
mod flow;
mod foreign_floats;
mod initializer;
mod input;
mod intrinsics;
mod memory;
mod metadata;
mod shared_tables;
mod trace;

use heddle_components::limits;
use heddle_components::prelude::*;

pub use self::call_site::{Arguments, Assembly, CallSite, Callee};
pub use self::debug_variables::{Binding, DebugRecord};
pub use self::declarations::{function_info, variable_info};
pub use self::input::{InitializerBudget, Input, LinkResult, LinkedModule, Origin};
pub use self::intrinsics::{is_ignored, needs_library};
pub use self::memory::{merged_order, sync_scope};
pub use self::trace::Trace;
use crate::model::layout::Layout;
use crate::model::metadata::NodeId;

/// Kept from one function to the next for their capacity.
#[derive(Default)]
pub struct Buffers {
    /// The instructions that constants need. They go first in the entry block.
    hoisted: Vec<Value>,
    /// A direct-mapped cache of the function's constants and addresses.
    recent: Vec<Value>,
    /// The stand-ins for values that were used before their definition.
    placeholders: Vec<Value>,
    /// Branches with `!llvm.loop`.
    latches: Vec<(Value, LoopHints)>,
    /// Allocas of constant size outside the entry block.
    late_allocas: Vec<(Value, Block)>,
    /// By block.
    last_phi_entries: Vec<blocks::PhiEntry>,
    locations: FastMap<NodeId, Loc>,
    debug_records: Vec<debug_variables::PendingRecord>,
    alias_scopes: alias_scopes::AliasScopes,
    pub signatures: declarations::SignatureCache,
}

/// What one thread has worked out about one module.
#[derive(Default)]
pub struct Cache {
    metadata: metadata::MetadataCache,
    /// By entry.
    intrinsics: Vec<Option<intrinsics::KnownIntrinsic>>,
}

pub struct Builder<'a> {
    pub input: Input<'a>,
    pub body: &'a mut Body,
    pub info: &'a FunctionInfo,
    buffers: &'a mut Buffers,
    cache: &'a mut Cache,
    /// Whether scopes and variables are kept, besides lines.
    pub keeps_variables: bool,
    /// Whether new instructions go to `Buffers::hoisted`.
    hoisting: bool,
    /// Whether the last block still lacks its terminator.
    open: bool,
}

/// The size of `Buffers::recent`.
const RECENT: usize = 128;

impl<'a> Builder<'a> {
    pub fn new(
        input: Input<'a>,
        info: &'a FunctionInfo,
        body: &'a mut Body,
        buffers: &'a mut Buffers,
        cache: &'a mut Cache,
    ) -> Self {
        body.start(input.program.signatures[info.signature].params.iter().map(|param| param.ty));
        buffers.hoisted.clear();
        buffers.recent.resize(RECENT, Value::NONE);
        buffers.placeholders.clear();
        buffers.latches.clear();
        buffers.late_allocas.clear();
        buffers.last_phi_entries.clear();
        // Clearing a map takes as long as its capacity, which one large function may have left behind.
        if !buffers.locations.is_empty() {
            buffers.locations = FastMap::default();
        }
        buffers.debug_records.clear();
        buffers.alias_scopes.clear();
        cache.metadata.start_function();
        let settings = &input.program.settings;
        let keeps_variables = input.contents().full_debug && settings.level == Level::O0 && settings.line_info;
        Self { input, body, info, buffers, cache, keeps_variables, hoisting: false, open: false }
    }

    #[inline(always)]
    pub fn types(&self) -> &'a Types {
        &self.input.program.types
    }

    #[inline(always)]
    pub fn layout(&self) -> Layout<'a> {
        self.input.layout()
    }

    #[inline(always)]
    pub fn ty(&self, value: Value) -> Type {
        self.body[value].ty
    }

    /// The number that the next value will have.
    #[inline(always)]
    pub fn next_value(&self) -> Value {
        Value::new(self.body.insts.len())
    }

    /// Adds a value that is in no block.
    #[inline(always)]
    pub fn add_floating(&mut self, inst: Inst) -> Value {
        let value = self.next_value();
        self.body.insts.push(inst);
        value
    }

    #[inline(always)]
    pub fn emit(&mut self, inst: Inst) -> Value {
        let value = self.add_floating(inst);
        let list = if self.hoisting { &mut self.buffers.hoisted } else { &mut self.body.order };
        list.push(value);
        value
    }

    pub fn emit_list(&mut self, op: Op, ty: Type, operands: &[Value]) -> Value {
        let inst = Inst::list(op, ty, operands, &[], &mut self.body.pool);
        self.emit(inst)
    }

    /// Refuses a function that has grown past the limit. The readers ask after each instruction.
    #[inline(always)]
    pub fn check_size(&self) -> Result<()> {
        if self.body.insts.len().max(self.body.pool.len() / 4) > limits::FUNCTION_VALUES {
            return Err(Error::limit(format!("a function has more than {} values", limits::FUNCTION_VALUES)));
        }
        Ok(())
    }
}
