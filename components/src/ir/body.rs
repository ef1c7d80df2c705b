//! A function at rest: what the readers make, what the inliner copies, and what waits between waves.

use bevy_ecs::component::Component;

use super::{Block, Inst, Op, Type, Value};
use crate::contracts::Forms;
use crate::debug::DebugId;
use crate::id;
use crate::ids::{Str, SymbolId};
use crate::table::Id;

id!(
    /// A row of the function's own table of [`Location`]s. 0 means none.
    #[derive(Component)]
    Loc
);

/// A place in the kernel's source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Location {
    /// Directory and name, joined.
    pub file: Str,
    /// The linkage name of the source function, or else its plain name.
    pub function: Str,
    pub line: u32,
    pub column: u32,
    /// The call that this code was inlined into; always an earlier row.
    pub inlined_at: Loc,
    /// The block or function around it, where variables are described.
    pub scope: DebugId,
}

/// What `!llvm.loop` asks for. It is kept on the loop's header.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LoopHints {
    pub unroll: Unroll,
    pub no_runtime_unroll: bool,
    pub no_versioning: bool,
    /// The loop may be assumed to end if it has no effects.
    pub must_progress: bool,
    /// Why `unroll` last left the loop alone, for the remarks.
    pub refusal: Refusal,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Refusal {
    #[default]
    UnknownTrips,
    Disabled,
    TooLarge,
}

impl Refusal {
    pub fn reason(self) -> &'static str {
        match self {
            Self::UnknownTrips => "its trip count is not a small constant",
            Self::Disabled => "the source forbids it",
            Self::TooLarge => "all its iterations together are too large",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Unroll {
    #[default]
    Unstated,
    Disable,
    Enable,
    Full,
    Count(u16),
}

/// A block's span of `Body::order`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct BlockSpan {
    pub start: u32,
    pub end: u32,
    pub hints: LoopHints,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Body {
    /// By `Value`. Row 0 is `Value::NONE`, and the parameters follow it.
    pub insts: Vec<Inst>,
    /// By `Value`; empty where the function has no locations.
    pub locs: Vec<Loc>,
    /// The operands and blocks of list instructions.
    pub pool: Vec<Value>,
    /// The values that do not float, block after block.
    pub order: Vec<Value>,
    /// By `Block`.
    pub blocks: Vec<BlockSpan>,
    /// By `Loc`; empty where the function has no locations, and otherwise row 0 is unused.
    pub locations: Vec<Location>,
    /// The highest domain of any `NoaliasScope`.
    pub noalias_domains: u32,
    /// Whether any call was inlined into it.
    pub has_inlined: bool,
    /// Of a body that a worker has stored: whether some cycle has several ways in.
    pub is_irreducible: bool,
    pub forms: Forms,
}

impl Body {
    /// Empties the body, and gives it parameters of these types.
    pub fn start(&mut self, params: impl IntoIterator<Item = Type>) {
        self.insts.clear();
        self.locs.clear();
        self.pool.clear();
        self.order.clear();
        self.blocks.clear();
        self.locations.clear();
        self.noalias_domains = 0;
        self.has_inlined = false;
        self.is_irreducible = false;
        self.forms = Forms::default();
        self.insts.push(Inst::default());
        self.insts.extend(params.into_iter().zip(0..).map(|(ty, index)| Inst::new(Op::Param, ty, []).with_imm(index)));
    }

    #[inline]
    pub fn values_of(&self, block: Block) -> &[Value] {
        let span = self.blocks[block.index()];
        &self.order[span.start as usize..span.end as usize]
    }

    #[inline]
    pub fn terminator(&self, block: Block) -> &Inst {
        &self[self.order[self.blocks[block.index()].end as usize - 1]]
    }

    /// Of a body that `Func::store` wrote, whose edges all lead forwards unless they close a cycle.
    pub fn has_cycles(&self) -> bool {
        let leads_back = |block: Block| self.terminator(block).blocks(&self.pool).iter().any(|&target| target <= block);
        (0..self.blocks.len()).map(Block::new).any(leads_back)
    }

    #[inline]
    pub fn loc(&self, value: Value) -> Loc {
        self.locs.get(value.index()).copied().unwrap_or_default()
    }

    /// The symbols that the body refers to, with repeats.
    pub fn symbols(&self) -> impl Iterator<Item = SymbolId> {
        self.insts.iter().filter(|inst| inst.op == Op::Global).map(Inst::symbol)
    }
}

impl std::ops::Index<Value> for Body {
    type Output = Inst;
    #[inline(always)]
    fn index(&self, value: Value) -> &Inst {
        &self.insts[value.index()]
    }
}
