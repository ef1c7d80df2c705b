//! MemorySSA: each instruction that touches memory is an entity, a Use or a Def, and each names the Def or the Phi
//! that left memory as it finds it.
//!
//! Barriers, fences, atomics, volatile accesses, calls and inline assembly with effects are Defs of all memory that
//! another thread or the callee can reach. Each Def also names the latest Def of each address space, so a walk on
//! behalf of a shared load never looks at a global store.

use std::ops::Range;

use bevy_ecs::component::Component;
use heddle_components::prelude::*;
use heddle_components::{id, kind};

use super::alias::{MemoryLocation, Objects};

pub static WALK_LIMIT: PassOption =
    PassOption::number("memory-ssa.walk-limit", 200, 0, 1 << 20, "The most writes to look past for one question");
pub static OPTIMIZE: PassOption =
    PassOption::switch("memory-ssa.optimize", true, "Link writes by address space, so that walks skip the others");

pub static PASS: Pass = Pass {
    name: "memory-ssa",
    summary: "Link each memory access to the writes before it",
    options: &[&WALK_LIMIT, &OPTIMIZE],
    needs: &[Analysis::Cfg, Analysis::Alias],
    keeps: Analysis::ALL,
    install: |world| {
        AccessId::register(world);
        world.init_resource::<MemoryMap>();
        boxed(link_accesses)
    },
    ..Pass::BASE
};

/// The spaces whose Defs are linked apart.
const LINKED_SPACES: [Space; 3] = [Space::GLOBAL, Space::SHARED, Space::LOCAL];

id!(
    /// A memory access. Those of a block are numbered in a row. A Def or a Phi also names the state of memory after it.
    AccessId
);

impl AccessId {
    /// Memory as the function finds it.
    pub const LIVE_ON_ENTRY: Self = Self(0);
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum AccessKind {
    Use,
    Def,
    #[default]
    Phi,
}

#[derive(Component, Clone, Copy, Default)]
pub struct MemoryAccess {
    pub kind: AccessKind,
    /// The instruction of a Use or a Def.
    pub value: Value,
    pub block: Block,
    /// The state that a Use or a Def finds. A Phi's operands are the ends of its block's predecessors.
    pub before: AccessId,
    /// As of this Def or Phi, the latest that may write each of `LINKED_SPACES`.
    latest: [AccessId; LINKED_SPACES.len()],
    /// The number of the last walk that came by.
    visited_by: u32,
}

kind!(AccessId: MemoryAccess, MemoryLocation);

/// From instructions and blocks to their accesses.
#[derive(Resource, Default)]
pub struct MemoryMap {
    pub access_of: Table<Value, AccessId>,
    pub blocks: Table<Block, BlockAccesses>,
    version: Version,
    walks: u32,
    stack: Vec<AccessId>,
}

#[derive(Clone, Copy, Default)]
pub struct BlockAccesses {
    /// Its first Use or Def.
    pub first: AccessId,
    /// One past its last.
    pub end: AccessId,
    pub at_start: AccessId,
    pub at_end: AccessId,
    /// Whether a pass has found since that it never runs.
    pub is_dead: bool,
}

/// The accesses in a range of ids.
pub fn accesses_in(range: Range<AccessId>) -> impl DoubleEndedIterator<Item = AccessId> + Clone {
    (range.start.0..range.end.0).map(AccessId)
}

impl MemoryMap {
    /// The Uses and Defs of a block; none for a block made since the analysis.
    pub fn accesses_of(&self, block: Block) -> impl DoubleEndedIterator<Item = AccessId> + Clone + use<> {
        let accesses = self.blocks.get(block).copied().unwrap_or_default();
        accesses_in(accesses.first..accesses.end)
    }

    /// The state in which all predecessors end, unless they differ or one is still to come.
    fn incoming_state(&self, cfg: &Cfg, block: Block) -> Option<AccessId> {
        let end_of = |from: Block| (!cfg.is_retreating(from, block)).then(|| self.blocks[from].at_end);
        let Some((&first, others)) = cfg.predecessors(block).split_first() else {
            return Some(AccessId::LIVE_ON_ENTRY);
        };
        end_of(first).filter(|&state| others.iter().all(|&from| end_of(from) == Some(state)))
    }
}

fn link_of(space: Space) -> Option<usize> {
    LINKED_SPACES.iter().position(|&linked| linked == space)
}

fn link_accesses(
    mut function: Function,
    mut accesses: Write<MemoryAccess>,
    mut locations: Write<MemoryLocation>,
    cfg: Single<&Cfg>,
    objects: Res<Objects>,
    mut map: ResMut<MemoryMap>,
) {
    let f = function.open();
    if map.version == f.state.version() {
        return;
    }
    let mut accesses = accesses.open();
    let mut locations = locations.open();
    accesses.reset(1, MemoryAccess::default());
    locations.reset(1, MemoryLocation::default());
    map.version = f.state.version();
    map.access_of.reset(f.value_count(), AccessId::LIVE_ON_ENTRY);
    map.blocks.reset(f.block_count(), BlockAccesses::default());
    map.walks = 0;
    let links_by_space = f.settings().is_on(&OPTIMIZE);

    for &block in &cfg.order {
        let at_start = map.incoming_state(&cfg, block).unwrap_or_else(|| {
            let phi = locations.push(MemoryLocation::default());
            accesses.push(MemoryAccess { block, latest: [phi; _], ..MemoryAccess::default() })
        });
        let first = AccessId::new(accesses.len());
        let mut state = at_start;
        for value in f.values_of(block) {
            let effects = f[value].effects();
            if !effects.intersects(Effects::READS | Effects::WRITES) {
                continue;
            }
            let location = objects.location_of(&f, value);
            let id = locations.push(location);
            let mut access =
                MemoryAccess { kind: AccessKind::Use, value, block, before: state, ..MemoryAccess::default() };
            if effects.contains(Effects::WRITES) {
                access.kind = AccessKind::Def;
                access.latest = accesses[state].latest;
                match link_of(location.space) {
                    Some(link) if links_by_space => access.latest[link] = id,
                    _ => access.latest = [id; _],
                }
                state = id;
            }
            map.access_of[value] = accesses.push(access);
        }
        map.blocks[block] =
            BlockAccesses { first, end: AccessId::new(accesses.len()), at_start, at_end: state, is_dead: false };
    }
}

/// The system parameter through which a pass reaches the memory analyses. It needs `Alias` and `MemorySsa`.
#[derive(bevy_ecs::system::SystemParam)]
pub struct MemoryAnalyses<'w, 's> {
    accesses: Write<'w, 's, MemoryAccess>,
    locations: Write<'w, 's, MemoryLocation>,
    objects: Res<'w, Objects>,
    map: ResMut<'w, MemoryMap>,
}

impl MemoryAnalyses<'_, '_> {
    pub fn open(&mut self) -> Memory<'_> {
        Memory {
            accesses: self.accesses.open(),
            locations: self.locations.open(),
            objects: &self.objects,
            map: &mut self.map,
        }
    }
}

pub struct Memory<'m> {
    pub accesses: Column<'m, MemoryAccess>,
    pub locations: Column<'m, MemoryLocation>,
    pub objects: &'m Objects,
    pub map: &'m mut MemoryMap,
}

impl Memory<'_> {
    /// The instruction of a Use or a Def.
    #[inline]
    pub fn value(&self, access: AccessId) -> Value {
        self.accesses[access].value
    }

    /// The state just after an access.
    #[inline]
    pub fn after(&self, access: AccessId) -> AccessId {
        if self.accesses[access].kind == AccessKind::Use { self.accesses[access].before } else { access }
    }

    /// Whether `location` holds the same in the state `to` as in `from`, which dominates it, as does the location's base.
    pub fn is_unchanged(
        &mut self,
        f: &Func,
        cfg: &Cfg,
        location: &MemoryLocation,
        from: AccessId,
        to: AccessId,
    ) -> bool {
        let Self { accesses, locations, objects, map } = self;
        let link = link_of(location.space);
        let latest = |accesses: &Column<MemoryAccess>, state| link.map_or(state, |link| accesses[state].latest[link]);
        let goal = latest(accesses, from);
        let mut budget = f.settings().number(&WALK_LIMIT);
        map.walks += 1;
        map.stack.clear();
        map.stack.push(to);
        while let Some(state) = map.stack.pop() {
            let state = latest(accesses, state);
            if state == goal || accesses[state].visited_by == map.walks {
                continue;
            }
            accesses[state].visited_by = map.walks;
            let access = accesses[state];
            let cost = if access.kind == AccessKind::Phi { cfg.predecessors(access.block).len() } else { 1 };
            if state == AccessId::LIVE_ON_ENTRY || budget < cost {
                return false;
            }
            budget -= cost;
            if access.kind == AccessKind::Phi {
                let predecessors = cfg.predecessors(access.block).iter().map(|&from| &map.blocks[from]);
                map.stack.extend(predecessors.filter(|from| !from.is_dead).map(|from| from.at_end));
            } else if objects.may_alias(f, &locations[state], location) {
                return false;
            } else {
                map.stack.push(access.before);
            }
        }
        true
    }
}
