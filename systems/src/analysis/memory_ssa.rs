//! MemorySSA: each instruction that touches memory is an entity, a Use or a Def, and each names the Def or the Phi
//! that left memory as it finds it.
//!
//! Barriers, fences, atomics, volatile accesses, calls and inline assembly with effects are Defs of all memory that
//! another thread or the callee can reach. Each Def also names the latest Def of each address space, so a walk on
//! behalf of a shared load never looks at a global store.

use bevy_ecs::component::Component;
use heddle_components::prelude::*;
use heddle_components::{id, kind};

use super::alias::{Alias, Objects, Site};

pub static WALK_LIMIT: Knob =
    Knob::number("memory-ssa.walk-limit", 200, 0, 1 << 20, "The most writes to look past for one question");

pub static OPTIMIZE: Knob =
    Knob::switch("memory-ssa.optimize", true, "Link writes by address space, so that walks skip the others");

pub static PASS: Pass = Pass {
    name: "memory-ssa",
    summary: "Link each memory access to the writes before it",
    knobs: &[&WALK_LIMIT, &OPTIMIZE],
    install: |world| {
        Access::register(world);
        world.init_resource::<MemoryMap>();
        boxed(link_accesses)
    },
    ..Pass::BASE
};

id!(
    /// A memory access. Those of a block are numbered in a row; 0 is memory as the function finds it.
    Access
);

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Role {
    Use,
    Def,
    #[default]
    Phi,
}

#[derive(Component, Clone, Copy, Default)]
pub struct Chain {
    pub role: Role,
    /// The instruction of a Use or a Def.
    pub value: Value,
    pub block: Block,
    /// The state that a Use or a Def finds. A Phi's operands are the ends of its block's predecessors.
    pub before: Access,
    /// As of this Def or Phi, the latest that may write global, shared and local memory.
    latest: [Access; 3],
    /// The last walk that came by.
    walk: u32,
}

kind!(Access: Chain, Site);

#[derive(Resource, Default)]
pub struct MemoryMap {
    /// 0 for an instruction that does not touch memory.
    pub access_of: Table<Value, Access>,
    pub blocks: Table<Block, BlockAccesses>,
    version: (u64, u64, u32),
    walks: u32,
    stack: Vec<Access>,
}

#[derive(Clone, Copy, Default)]
pub struct BlockAccesses {
    /// Its Uses and Defs.
    pub span: (u32, u32),
    pub at_start: Access,
    pub at_end: Access,
}

impl MemoryMap {
    pub fn accesses_of(&self, block: Block) -> impl DoubleEndedIterator<Item = Access> + Clone + use<> {
        let (start, end) = self.blocks.get(block).map_or((0, 0), |block| block.span);
        (start..end).map(Access)
    }
}

fn class(space: Space) -> Option<usize> {
    [Space::GLOBAL, Space::SHARED, Space::LOCAL].iter().position(|&known| known == space)
}

fn link_accesses(
    mut function: Function,
    (mut chains, mut sites): (Write<Chain>, Write<Site>),
    cfg: Single<&Cfg>,
    objects: Res<Objects>,
    mut map: ResMut<MemoryMap>,
) {
    let (f, mut chains, mut sites) = (function.open(), chains.open(), sites.open());
    if std::mem::replace(&mut map.version, f.state.version()) == f.state.version() {
        return;
    }
    chains.reset(1, Chain::default());
    sites.reset(1, Site::default());
    map.access_of.reset(f.value_count(), Access(0));
    map.blocks.reset(f.block_count(), BlockAccesses::default());
    map.walks = 0;
    for &block in &cfg.order {
        let end_of = |from: &Block| (cfg.position(*from) < cfg.position(block)).then(|| map.blocks[*from].at_end);
        let mut incoming = cfg.predecessors(block).iter().map(end_of);
        let first = incoming.next().unwrap_or(Some(Access(0)));
        let at_start = first.filter(|_| incoming.all(|other| other == first)).unwrap_or_else(|| {
            let phi = sites.push(Site::default());
            chains.push(Chain { block, latest: [phi; 3], ..Chain::default() })
        });
        let (start, mut state) = (chains.len() as u32, at_start);
        for value in f.values_of(block) {
            let effects = f[value].effects();
            if !effects.intersects(Effects::READS | Effects::WRITES) {
                continue;
            }
            let site = objects.site_of(&f, value);
            let access = sites.push(site);
            let mut chain = Chain { role: Role::Use, value, block, before: state, ..Chain::default() };
            if effects.contains(Effects::WRITES) {
                (chain.role, chain.latest) = (Role::Def, chains[state].latest);
                match class(site.space).filter(|_| f.settings().is_on(&OPTIMIZE)) {
                    Some(class) => chain.latest[class] = access,
                    None => chain.latest = [access; 3],
                }
                state = access;
            }
            map.access_of[value] = chains.push(chain);
        }
        map.blocks[block] = BlockAccesses { span: (start, chains.len() as u32), at_start, at_end: state };
    }
}

/// The system parameter through which a pass reaches the memory analyses. It needs "alias" and "memory-ssa".
#[derive(bevy_ecs::system::SystemParam)]
pub struct MemoryAnalyses<'w, 's> {
    chains: Write<'w, 's, Chain>,
    sites: Write<'w, 's, Site>,
    objects: Res<'w, Objects>,
    map: ResMut<'w, MemoryMap>,
}

impl MemoryAnalyses<'_, '_> {
    pub fn open(&mut self) -> Memory<'_> {
        Memory { chains: self.chains.open(), sites: self.sites.open(), objects: &self.objects, map: &mut self.map }
    }
}

pub struct Memory<'m> {
    pub chains: Column<'m, Chain>,
    pub sites: Column<'m, Site>,
    pub objects: &'m Objects,
    pub map: &'m mut MemoryMap,
}

impl Memory<'_> {
    /// The state just after an access.
    #[inline]
    pub fn after(&self, access: Access) -> Access {
        if self.chains[access].role == Role::Use { self.chains[access].before } else { access }
    }

    /// Whether `site` holds the same in the state `to` as in `from`, which dominates it, as does the site's base.
    pub fn is_unchanged(&mut self, f: &Func, cfg: &Cfg, site: &Site, from: Access, to: Access) -> bool {
        let class = class(site.space);
        let latest = |chains: &Column<Chain>, state: Access| class.map_or(state, |class| chains[state].latest[class]);
        let goal = latest(&self.chains, from);
        let mut budget = f.settings().number(&WALK_LIMIT);
        self.map.walks += 1;
        self.map.stack.clear();
        self.map.stack.push(to);
        while let Some(state) = self.map.stack.pop() {
            let state = latest(&self.chains, state);
            if state == goal || std::mem::replace(&mut self.chains[state].walk, self.map.walks) == self.map.walks {
                continue;
            }
            let chain = self.chains[state];
            let cost = if chain.role == Role::Phi { cfg.predecessors(chain.block).len() } else { 1 };
            if state.0 == 0 || budget < cost {
                return false;
            }
            budget -= cost;
            if chain.role == Role::Phi {
                let MemoryMap { stack, blocks, .. } = &mut *self.map;
                stack.extend(cfg.predecessors(chain.block).iter().map(|&from| blocks[from].at_end));
            } else if self.objects.alias(f, &self.sites[state], site) == Alias::No {
                self.map.stack.push(chain.before);
            } else {
                return false;
            }
        }
        true
    }
}
