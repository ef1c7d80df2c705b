//! The results of the analyses that both the optimiser and the back end read.

use bevy_ecs::prelude::*;

use crate::ecs::{FunctionState, Job, Kind};
use crate::ir::{Block, Value};
use crate::table::{Lists, Table};
use crate::{id, kind};

/// The flow graph and its dominator tree, from the analysis `cfg`.
#[derive(Component, Default)]
pub struct Cfg {
    /// The `FunctionState::cfg_epoch` that this describes.
    pub epoch: u64,
    /// The reachable blocks in a preorder of the dominator tree in which every edge leads forwards, unless it
    /// closes a cycle.
    pub order: Vec<Block>,
    /// Without repeats.
    pub predecessors: Lists<Block, Block>,
    pub nodes: Table<Block, DomNode>,
    /// Whether some cycle can be entered at more than one block. Such a cycle is not a `Loop`.
    pub irreducible: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct DomNode {
    /// The immediate dominator; `Block::NONE` for the entry.
    pub parent: Block,
    /// The block's index in `Cfg::order`; `u32::MAX` where it is unreachable.
    pub position: u32,
    /// How many blocks it dominates, itself included. They follow it in `Cfg::order`.
    pub size: u32,
}

impl Cfg {
    #[inline(always)]
    pub fn predecessors(&self, block: Block) -> &[Block] {
        self.predecessors.of(block)
    }

    #[inline(always)]
    pub fn position(&self, block: Block) -> u32 {
        self.nodes[block].position
    }

    #[inline(always)]
    pub fn is_reachable(&self, block: Block) -> bool {
        self.position(block) != u32::MAX
    }

    #[inline(always)]
    pub fn dominator(&self, block: Block) -> Block {
        self.nodes[block].parent
    }

    /// A block dominates itself, and `Block::NONE`, where floating values are, dominates all.
    #[inline(always)]
    pub fn dominates(&self, above: Block, below: Block) -> bool {
        above == Block::NONE || {
            let above = self.nodes[above];
            self.position(below).wrapping_sub(above.position) < above.size
        }
    }

    /// `block`, its immediate dominator, and so on up to the entry.
    #[inline]
    pub fn dominators(&self, block: Block) -> impl Iterator<Item = Block> {
        std::iter::successors(Some(block), |&below| Some(self.dominator(below)).filter(|&above| above != Block::NONE))
    }

    /// Whether an edge leads backwards in `order`, and so closes a cycle.
    #[inline(always)]
    pub fn is_retreating(&self, from: Block, to: Block) -> bool {
        self.position(from) >= self.position(to)
    }

    /// The nearest block that dominates both.
    pub fn common_dominator(&self, mut one: Block, other: Block) -> Block {
        if self.dominates(other, one) {
            return other;
        }
        while !self.dominates(one, other) {
            one = self.dominator(one);
        }
        one
    }
}

/// Def-use chains, from the analysis `uses`. They describe the function as the pass found it.
#[derive(Component, Default)]
pub struct Uses(pub Lists<Value, Value>);

impl Uses {
    /// The instructions that use `value`, in the order of `Cfg::order`, once for each operand. Constants have none.
    #[inline]
    pub fn of(&self, value: Value) -> &[Value] {
        self.0.of(value)
    }
}

id!(
    /// A natural loop. They are numbered in the order of their headers, so each comes after those around it.
    LoopId
);

impl LoopId {
    pub const NONE: Self = Self(u32::MAX);
}

/// The component of a loop entity that the analysis `loops` fills.
#[derive(Component, Clone, Copy, Debug, Default)]
pub struct Loop {
    pub header: Block,
    pub parent: LoopId,
    /// 1 for an outermost loop.
    pub depth: u32,
    /// The one block outside that leads to the header, if it leads nowhere else; otherwise `Block::NONE`.
    pub preheader: Block,
    /// The one block inside that leads to the header; otherwise `Block::NONE`.
    pub latch: Block,
    /// How many levels of loops it holds; 0 for an innermost loop.
    pub height: u32,
    /// Where its blocks start in `LoopNest::blocks`.
    pub first_block: u32,
    /// With those of its inner loops.
    pub block_count: u32,
}

kind!(LoopId: Loop);

impl Loop {
    pub fn is_innermost(&self) -> bool {
        self.height == 0
    }

    /// Whether it has a preheader and one latch.
    pub fn is_simplified(&self) -> bool {
        self.preheader != Block::NONE && self.latch != Block::NONE
    }
}

/// Which blocks belong to which loops, from the analysis `loops`.
#[derive(Component, Default)]
pub struct LoopNest {
    /// The `FunctionState::cfg_epoch` that this describes.
    pub epoch: u64,
    /// The innermost loop around each block, or `LoopId::NONE`.
    pub innermost: Table<Block, LoopId>,
    /// The reachable blocks, ordered as `Cfg::order` is, except that each loop's blocks stand together.
    pub blocks: Vec<Block>,
    /// Each block's index in `blocks`.
    pub position: Table<Block, u32>,
}

impl LoopNest {
    /// The blocks of a loop and of those inside it: the header first, and each after its dominators.
    #[inline]
    pub fn blocks_of(&self, the_loop: &Loop) -> &[Block] {
        &self.blocks[the_loop.first_block as usize..][..the_loop.block_count as usize]
    }

    /// False for `Block::NONE`, and for a block made since the analysis.
    #[inline]
    pub fn contains(&self, the_loop: &Loop, block: Block) -> bool {
        self.position.get(block).is_some_and(|at| at.wrapping_sub(the_loop.first_block) < the_loop.block_count)
    }
}

/// Prepares a world to hold one function at a time.
pub fn spawn_function(world: &mut World) {
    Value::register(world);
    LoopId::register(world);
    world.spawn((FunctionState::default(), Job::default(), Cfg::default(), Uses::default(), LoopNest::default()));
}
