//! Dead store elimination.
//!
//! From each store, a scan goes forwards through the accesses on every path, with a mask of the bytes not yet
//! overwritten. The store is dead if the mask empties, or its object dies, before anything may read it. A fill or
//! a copy whose end is dead is shortened, and a small constant stored into a larger one is merged into it.
//!
//! Only a write at a known offset from the same base kills bytes. The scan never goes round a loop, where one
//! pointer can be two addresses. A store to memory that others can see outlives the function.

use fixedbitset::FixedBitSet;
use heddle_components::prelude::*;
use heddle_components::system;

use crate::analysis::alias::Site;
use crate::analysis::memory_ssa::{Access, Memory, MemoryAnalyses, Role};

pub static PARTIAL_OVERWRITES: Knob =
    Knob::switch("dse.partial-overwrite-tracking", true, "Let several smaller writes kill a larger one");
pub static PARTIAL_MERGING: Knob =
    Knob::switch("dse.partial-store-merging", true, "Merge a constant into the larger constant stored before it");
pub static SCAN_LIMIT: Knob =
    Knob::number("dse.scan-limit", 150, 0, 1 << 20, "The most that one store's scan may cost");
pub static SAME_BLOCK_COST: Knob =
    Knob::number("dse.same-block-cost", 1, 0, 1000, "The cost of an access in the store's block");
pub static OTHER_BLOCK_COST: Knob =
    Knob::number("dse.other-block-cost", 2, 0, 1000, "The cost of an access in another block");
pub static PATH_LIMIT: Knob =
    Knob::number("dse.path-check-limit", 16, 0, 1 << 16, "The most blocks that one scan may enter");
pub static PARTIAL_LIMIT: Knob =
    Knob::number("dse.partial-store-limit", 100, 0, 1 << 20, "The most partial overwrites to add up for one store");
pub static DEFS_PER_BLOCK: Knob =
    Knob::number("dse.defs-per-block-limit", 5000, 0, 1 << 24, "The most stores to try in one block");
pub static INITIALIZES: Knob =
    Knob::switch("dse.initializes", false, "Let a call kill the bytes that its callee's `initializes` attribute names");

pub static PASS: Pass = Pass {
    name: "dse",
    summary: "Delete stores that are overwritten or never read",
    needs: &["cfg", "alias", "memory-ssa"],
    knobs: &[
        &PARTIAL_OVERWRITES,
        &PARTIAL_MERGING,
        &SCAN_LIMIT,
        &SAME_BLOCK_COST,
        &OTHER_BLOCK_COST,
        &PATH_LIMIT,
        &PARTIAL_LIMIT,
        &DEFS_PER_BLOCK,
        &INITIALIZES,
    ],
    wanted: |state, _| state.ops.has_any(&[Op::Store, Op::Memset, Op::Memcpy, Op::Memmove]),
    install: system!(delete_dead_stores),
    ..Pass::BASE
};

/// The largest write whose bytes are tracked.
const MOST_BYTES: u32 = 1 << 16;

#[derive(Default)]
struct Scanner {
    /// For each base, one bit for each byte offset modulo 256 that a later write may cover.
    covered: Table<Value, u32>,
    filters: Vec<[u64; 4]>,
    /// The bytes that some path may read.
    needed: FixedBitSet,
    /// A block to scan from an access on, with the bytes still alive.
    paths: Vec<(Block, u32, FixedBitSet)>,
    spare_masks: Vec<FixedBitSet>,
}

fn delete_dead_stores(
    mut function: Function,
    cfg: Single<&Cfg>,
    mut memory: MemoryAnalyses,
    mut scanner: Local<Scanner>,
) {
    let (f, memory) = (&mut function.open(), &mut memory.open());
    scanner.covered.reset(f.value_count(), 0);
    scanner.filters.clear();
    let trusts_calls = f.settings().is_on(&INITIALIZES) && f.state.ops.has(Op::Call);
    for &block in cfg.order.iter().rev() {
        let mut tries = f.settings().number(&DEFS_PER_BLOCK);
        for access in memory.map.accesses_of(block).rev() {
            let (value, site) = (memory.chains[access].value, memory.sites[access]);
            if !is_plain_write(&f[value]) || !site.is_sized() || !(1..=MOST_BYTES).contains(&site.size) {
                continue;
            }
            // What stays in memory may be poison, which is worse than `undef`. So `gvn`, which forwards it, leaves these.
            if f[value].op == Op::Store && f[f[value].args[1]].op == Op::Undef {
                f.remove(value);
                f.count("dse.stores", 1);
                continue;
            }
            let is_worth_scanning = scanner.note_write(&site) || f[site.object].op == Op::Alloca || trusts_calls;
            if is_worth_scanning && tries > 0 {
                tries -= 1;
                scanner.scan(f, &cfg, memory, access);
                trim(f, memory, access, &scanner.needed);
            }
        }
    }
}

fn is_plain_write(inst: &Inst) -> bool {
    matches!(inst.op, Op::Store | Op::Memset | Op::Memcpy | Op::Memmove) && inst.is_plain_access()
}

impl Scanner {
    /// Tells whether a write seen before, and so later in the function, may share a byte with this one.
    fn note_write(&mut self, site: &Site) -> bool {
        if self.covered[site.base] == 0 {
            self.filters.push([0; 4]);
            self.covered[site.base] = self.filters.len() as u32;
        }
        let filter = &mut self.filters[self.covered[site.base] as usize - 1];
        let before = *filter;
        let bytes = (0..site.size.min(256)).map(|at| site.offset.wrapping_add(at.into()) as u8);
        bytes.fold(false, |overlaps, byte| {
            filter[usize::from(byte >> 6)] |= 1 << (byte & 63);
            overlaps || before[usize::from(byte >> 6)] >> (byte & 63) & 1 != 0
        })
    }

    /// Leaves in `needed` the bytes of the write that may be read.
    fn scan(&mut self, f: &mut Func, cfg: &Cfg, memory: &mut Memory, write: Access) {
        let (settings, site, home) = (f.settings(), memory.sites[write], memory.chains[write].block);
        let [mut budget, mut blocks, mut partials] =
            [&SCAN_LIMIT, &PATH_LIMIT, &PARTIAL_LIMIT].map(|knob| settings.number(knob));
        if !settings.is_on(&PARTIAL_OVERWRITES) {
            partials = 0;
        }
        let size = site.size as usize;
        let mut mask = self.spare_masks.pop().unwrap_or_default();
        for set in [&mut self.needed, &mut mask] {
            set.clear();
            set.grow(size);
        }
        mask.insert_range(..size);
        self.paths.push((home, write.0 + 1, mask));
        while let Some((block, start, mut alive)) = self.paths.pop() {
            let cost = settings.number(if block == home { &SAME_BLOCK_COST } else { &OTHER_BLOCK_COST });
            let mut is_read = false;
            for access in (start..memory.map.blocks[block].span.1).map(Access) {
                let (value, mut other) = (memory.chains[access].value, memory.sites[access]);
                if f[value].op == Op::None {
                    continue;
                }
                let promised = initialized(f, memory, value, &site);
                if let Some(promised) = promised {
                    other = promised;
                } else if budget < cost || memory.objects.may_read(f, value, &other, &site) {
                    is_read = true;
                    break;
                }
                budget = budget.saturating_sub(cost);
                if f[value].op == Op::LifetimeEnd && other.object == site.object && f[site.object].op == Op::Alloca {
                    alive.clear();
                } else if other.base == site.base
                    && other.is_sized()
                    && (is_plain_write(&f[value]) || promised.is_some())
                {
                    let [from, to] = [other.offset, other.end()]
                        .map(|at| at.saturating_sub(site.offset).clamp(0, size as i64) as usize);
                    let is_next = block == home && memory.chains[access].before == write;
                    if is_next && to - from < size && merge_constants(f, memory, write, access) {
                        continue;
                    }
                    if to - from == size || from < to && partials > 0 {
                        partials = partials.saturating_sub(1);
                        alive.remove_range(from..to);
                    }
                }
                if alive.is_clear() {
                    break;
                }
                if promised.is_some() {
                    is_read = true;
                    break;
                }
            }
            let next = f.successors(block);
            let outlives = matches!(f[f.terminator(block)].op, Op::Ret | Op::RetVoid | Op::Unreachable)
                && f[site.object].op != Op::Alloca;
            if is_read
                || outlives
                || next.len() > blocks
                || next.iter().any(|&next| cfg.position(next) <= cfg.position(block))
            {
                self.needed.union_with(&alive);
            } else if !alive.is_clear() {
                blocks -= next.len();
                for &next in next {
                    let mut mask = self.spare_masks.pop().unwrap_or_default();
                    mask.clone_from(&alive);
                    self.paths.push((next, memory.map.blocks[next].span.0, mask));
                }
            }
            self.spare_masks.push(alive);
        }
    }
}

/// The bytes of a private object that a call promises to write before it reads them, through its only pointer.
fn initialized(f: &Func, memory: &Memory, call: Value, site: &Site) -> Option<Site> {
    if f[call].op != Op::Call || f[site.object].op != Op::Alloca || !f.settings().is_on(&INITIALIZES) {
        return None;
    }
    let mut pointers = f.operands(call)[1..].iter().enumerate().filter(|&(_, &argument)| f.ty(argument).is_ptr());
    let (Some((index, &pointer)), None) = (pointers.next(), pointers.next()) else { return None };
    let facts = f.program.function(f.callee(call)?)?.params.get(index).filter(|facts| facts.noalias)?;
    let mut promised =
        memory.objects.site(f, pointer, facts.initializes.1.checked_sub(facts.initializes.0)?, TbaaId(0));
    promised.offset += i64::from(facts.initializes.0);
    (promised.base == site.base).then_some(promised)
}

/// Folds the constant of the store `later` into that of `earlier`, which holds it. No write stands between them.
fn merge_constants(f: &mut Func, memory: &mut Memory, earlier: Access, later: Access) -> bool {
    let [(wide, outer), (narrow, inner)] =
        [earlier, later].map(|access| (memory.chains[access].value, memory.sites[access]));
    let stored = |store: Value| if f[store].op == Op::Store { f.constant(f[store].args[1]) } else { None };
    let (Some(old), Some(new)) = (stored(wide), stored(narrow)) else { return false };
    let ty = f.ty(f[wide].args[1]);
    let fits = outer.offset <= inner.offset && inner.end() <= outer.end() && ty.total_bits() == outer.size * 8;
    if !fits || !f.settings().is_on(&PARTIAL_MERGING) {
        return false;
    }
    let shift = (inner.offset - outer.offset) * 8;
    let merged = f.add_constant(ty, old & !(Type::int(inner.size * 8).mask() << shift) | new << shift);
    let absorbed = f[narrow];
    let store = f.inst_mut(wide);
    store.args[1] = merged;
    store.intersect_memory_claims(&absorbed);
    memory.sites[earlier] = memory.objects.site_of(f, wide);
    f.remove(narrow);
    let following = (later.0 + 1..memory.map.blocks[memory.chains[later].block].span.1).map(Access);
    if let Some(next) = following.take(16).find(|&access| memory.chains[access].role == Role::Def) {
        memory.chains[next].before = earlier;
    }
    f.count("dse.merged", 1);
    true
}

/// Deletes a write of which nothing is needed, and cuts the dead ends off a fill or a copy.
fn trim(f: &mut Func, memory: &mut Memory, access: Access, needed: &FixedBitSet) {
    let (value, size) = (memory.chains[access].value, memory.sites[access].size as usize);
    let (Some(first), Some(last)) = (needed.minimum(), needed.maximum()) else {
        f.remove(value);
        return f.count("dse.stores", 1);
    };
    let mut inst = f[value];
    let unit = 1 << inst.aux.min(4);
    let (start, end) = (first / unit * unit, (last + 1).next_multiple_of(unit).min(size));
    if inst.op == Op::Store || end - start == size {
        return;
    }
    let mut b = f.before(value);
    inst.args[0] = b.offset(inst.args[0], start as i64);
    inst.aux = align_at(inst.aux, start as i64);
    if inst.op != Op::Memset {
        inst.args[1] = b.offset(inst.args[1], start as i64);
        inst.imm = align_at(inst.imm as u8, start as i64).into();
    }
    inst.args[2] = b.constant(b.f.ty(inst.args[2]), (end - start) as u64);
    f.set(value, inst);
    memory.sites[access] = memory.objects.site_of(f, value);
    f.count("dse.shortened", 1);
}
