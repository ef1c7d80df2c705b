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

use crate::analysis::alias::MemoryLocation;
use crate::analysis::memory_ssa::{AccessId, AccessKind, Memory, MemoryAnalyses, accesses_in};

pub static PARTIAL_OVERWRITES: PassOption =
    PassOption::switch("dse.partial-overwrite-tracking", true, "Let several smaller writes kill a larger one");
pub static PARTIAL_MERGING: PassOption =
    PassOption::switch("dse.partial-store-merging", true, "Merge a constant into the larger constant stored before it");
pub static SCAN_LIMIT: PassOption =
    PassOption::number("dse.scan-limit", 150, 0, 1 << 20, "The most that one store's scan may cost");
pub static SAME_BLOCK_COST: PassOption =
    PassOption::number("dse.same-block-cost", 1, 0, 1000, "The cost of an access in the store's block");
pub static OTHER_BLOCK_COST: PassOption =
    PassOption::number("dse.other-block-cost", 2, 0, 1000, "The cost of an access in another block");
pub static PATH_LIMIT: PassOption =
    PassOption::number("dse.path-check-limit", 16, 0, 1 << 16, "The most blocks that one scan may enter");
pub static PARTIAL_LIMIT: PassOption = PassOption::number(
    "dse.partial-store-limit",
    100,
    0,
    1 << 20,
    "The most partial overwrites to add up for one store",
);
pub static DEFS_PER_BLOCK: PassOption =
    PassOption::number("dse.defs-per-block-limit", 5000, 0, 1 << 24, "The most stores to try in one block");
pub static INITIALIZES: PassOption = PassOption::switch(
    "dse.initializes",
    false,
    "Let a call kill the bytes that its callee's `initializes` attribute names",
);

pub static PASS: Pass = Pass {
    name: "dse",
    summary: "Delete stores that are overwritten or never read",
    options: &[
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
    needs: &[Analysis::Cfg, Analysis::Alias, Analysis::MemorySsa],
    keeps: Analysis::OF_THE_FLOW_GRAPH,
    wanted: |state, _| state.ops.has_any(&[Op::Store, Op::Memset, Op::Memcpy, Op::Memmove]),
    install: system!(delete_dead_stores),
    ..Pass::BASE
};

/// The largest write whose bytes are tracked.
const MOST_BYTES: u32 = 1 << 16;

/// Goes from the last write to the first.
fn delete_dead_stores(
    mut function: Function,
    cfg: Single<&Cfg>,
    mut memory: MemoryAnalyses,
    mut later_writes: Local<WriteFilter>,
    mut scanner: Local<Scanner>,
) {
    let f = &mut function.open();
    let memory = &mut memory.open();
    later_writes.reset(f);
    let calls_may_kill = f.settings().is_on(&INITIALIZES) && f.state.ops.has(Op::Call);
    for &block in cfg.order.iter().rev() {
        let mut scans_left = f.settings().number(&DEFS_PER_BLOCK);
        for access in memory.map.accesses_of(block).rev() {
            let value = memory.value(access);
            let location = memory.locations[access];
            if !is_plain_write(&f[value]) || !location.is_sized() || !(1..=MOST_BYTES).contains(&location.size) {
                continue;
            }
            let may_be_dead = later_writes.add(&location) || f[location.object].op == Op::Alloca || calls_may_kill;
            if may_be_dead && scans_left > 0 {
                scans_left -= 1;
                scanner.scan(f, &cfg, memory, access);
                trim(f, memory, access, &scanner.needed);
            }
        }
    }
}

fn is_plain_write(inst: &Inst) -> bool {
    matches!(inst.op, Op::Store | Op::Memset | Op::Memcpy | Op::Memmove) && inst.is_plain_access()
}

/// For each base, the byte offsets that some write covers, modulo 256. It spares most scans.
#[derive(Default)]
struct WriteFilter {
    /// Each base's index in `offsets`, plus one.
    index_of: Table<Value, u32>,
    offsets: Vec<[u64; 4]>,
}

impl WriteFilter {
    fn reset(&mut self, f: &Func) {
        self.index_of.reset(f.value_count(), 0);
        self.offsets.clear();
    }

    /// Tells whether a write added before may share a byte with this one.
    fn add(&mut self, location: &MemoryLocation) -> bool {
        if self.index_of[location.base] == 0 {
            self.offsets.push([0; 4]);
            self.index_of[location.base] = self.offsets.len() as u32;
        }
        let offsets = &mut self.offsets[self.index_of[location.base] as usize - 1];
        let mut overlaps = false;
        for index in 0..location.size.min(256) {
            let offset = location.offset.wrapping_add(index.into()) as u8;
            let word = &mut offsets[usize::from(offset / 64)];
            let bit = 1 << (offset % 64);
            overlaps |= *word & bit != 0;
            *word |= bit;
        }
        overlaps
    }
}

/// The rest of a block, still to be scanned.
struct Path {
    block: Block,
    start: AccessId,
    /// The bytes of the write that nothing on the way here has overwritten.
    alive: FixedBitSet,
}

/// What one scan may still do.
struct Budget {
    cost: usize,
    blocks: usize,
    partial_overwrites: usize,
}

#[derive(Default)]
struct Scanner {
    /// The bytes that some path may read.
    needed: FixedBitSet,
    paths: Vec<Path>,
    spare_masks: Vec<FixedBitSet>,
}

impl Scanner {
    /// Leaves in `needed` the bytes of the write that may be read.
    fn scan(&mut self, f: &mut Func, cfg: &Cfg, memory: &mut Memory, write: AccessId) {
        let settings = f.settings();
        let location = memory.locations[write];
        let mut budget = Budget {
            cost: settings.number(&SCAN_LIMIT),
            blocks: settings.number(&PATH_LIMIT),
            partial_overwrites: if settings.is_on(&PARTIAL_OVERWRITES) { settings.number(&PARTIAL_LIMIT) } else { 0 },
        };
        let size = location.size as usize;
        self.needed.reset(size);
        let mut alive = self.spare_masks.pop().unwrap_or_default();
        alive.reset(size);
        alive.insert_range(..size);
        self.paths.push(Path { block: memory.accesses[write].block, start: AccessId(write.0 + 1), alive });

        while let Some(mut path) = self.paths.pop() {
            let is_read = scan_block(f, memory, write, &location, &mut path, &mut budget);
            let successors = f.successors(path.block);
            let outlives_function = successors.is_empty() && f[location.object].op != Op::Alloca;
            let goes_round = successors.iter().any(|&next| cfg.is_retreating(path.block, next));
            if is_read || outlives_function || goes_round || successors.len() > budget.blocks {
                self.needed.union_with(&path.alive);
            } else if !path.alive.is_clear() {
                budget.blocks -= successors.len();
                for &block in successors {
                    let mut alive = self.spare_masks.pop().unwrap_or_default();
                    alive.clone_from(&path.alive);
                    self.paths.push(Path { block, start: memory.map.blocks[block].first, alive });
                }
            }
            self.spare_masks.push(path.alive);
        }
    }
}

/// Takes the bytes that the path overwrites out of its mask. Tells whether it stopped at what may read the rest.
fn scan_block(
    f: &mut Func,
    memory: &mut Memory,
    write: AccessId,
    location: &MemoryLocation,
    path: &mut Path,
    budget: &mut Budget,
) -> bool {
    let size = location.size as usize;
    let is_home = path.block == memory.accesses[write].block;
    let cost = f.settings().number(if is_home { &SAME_BLOCK_COST } else { &OTHER_BLOCK_COST });
    for access in accesses_in(path.start..memory.map.blocks[path.block].end) {
        let value = memory.value(access);
        if f[value].op == Op::None {
            continue;
        }
        let initialised = initialised_by_call(f, memory, value, location);
        let other = initialised.unwrap_or(memory.locations[access]);
        if initialised.is_none() && (budget.cost < cost || memory.objects.may_read(f, value, &other, location)) {
            return true;
        }
        budget.cost = budget.cost.saturating_sub(cost);
        let overwrites =
            other.base == location.base && other.is_sized() && (is_plain_write(&f[value]) || initialised.is_some());
        if f[value].op == Op::LifetimeEnd && other.object == location.object && f[location.object].op == Op::Alloca {
            path.alive.clear();
        } else if overwrites {
            let within_write = |offset: i64| offset.saturating_sub(location.offset).clamp(0, size as i64) as usize;
            let covered = within_write(other.offset)..within_write(other.end());
            let is_next_write = is_home && memory.accesses[access].before == write;
            if is_next_write && covered.len() < size && merge_constants(f, memory, write, access) {
                continue;
            }
            if covered.len() == size || !covered.is_empty() && budget.partial_overwrites > 0 {
                budget.partial_overwrites = budget.partial_overwrites.saturating_sub(1);
                path.alive.remove_range(covered);
            }
        }
        if path.alive.is_clear() {
            return false;
        }
        if initialised.is_some() {
            return true;
        }
    }
    false
}

/// The bytes of a stack object that a callee's `initializes` attribute says it writes before it reads them, through its
/// only pointer.
fn initialised_by_call(f: &Func, memory: &Memory, call: Value, location: &MemoryLocation) -> Option<MemoryLocation> {
    if f[call].op != Op::Call || f[location.object].op != Op::Alloca || !f.settings().is_on(&INITIALIZES) {
        return None;
    }
    let mut pointers = f.operands(call)[1..].iter().enumerate().filter(|&(_, &argument)| f.ty(argument).is_ptr());
    let (Some((index, &pointer)), None) = (pointers.next(), pointers.next()) else { return None };
    let attributes = f.program.function(f.callee(call)?)?.params.get(index).filter(|attributes| attributes.noalias)?;
    let (start, end) = attributes.initializes;
    let mut initialised = memory.objects.location(f, pointer, end.checked_sub(start)?, TbaaId(0));
    initialised.offset += i64::from(start);
    (initialised.base == location.base).then_some(initialised)
}

/// Folds the constant of the store `later` into that of `earlier`, which holds it. No write stands between them.
fn merge_constants(f: &mut Func, memory: &mut Memory, earlier: AccessId, later: AccessId) -> bool {
    let wide = memory.value(earlier);
    let narrow = memory.value(later);
    let outer = memory.locations[earlier];
    let inner = memory.locations[later];
    let stored = |store: Value| if f[store].op == Op::Store { f.constant(f[store].args[1]) } else { None };
    let (Some(old), Some(new)) = (stored(wide), stored(narrow)) else { return false };
    let ty = f.accessed_type(&f[wide]);
    let fits = outer.offset <= inner.offset && inner.end() <= outer.end() && ty.total_bits() == outer.size * 8;
    if !fits || !f.settings().is_on(&PARTIAL_MERGING) {
        return false;
    }
    let shift = (inner.offset - outer.offset) * 8;
    let overwritten = Type::int(inner.size * 8).mask() << shift;
    let merged = f.add_constant(ty, old & !overwritten | new << shift);
    let absorbed = f[narrow];
    let store = f.inst_mut(wide);
    store.args[1] = merged;
    store.intersect_memory_claims(&absorbed);
    memory.locations[earlier] = memory.objects.location_of(f, wide);
    f.remove(narrow);

    // The next write now follows `earlier`, and so may merge too.
    let following = accesses_in(AccessId(later.0 + 1)..memory.map.blocks[memory.accesses[later].block].end);
    if let Some(next) = following.take(16).find(|&access| memory.accesses[access].kind == AccessKind::Def) {
        memory.accesses[next].before = earlier;
    }
    f.count("dse.merged", 1);
    true
}

/// Deletes a write of which nothing is needed, and cuts the dead ends off a fill or a copy.
fn trim(f: &mut Func, memory: &mut Memory, access: AccessId, needed: &FixedBitSet) {
    let value = memory.value(access);
    let size = memory.locations[access].size as usize;
    let (Some(first), Some(last)) = (needed.minimum(), needed.maximum()) else {
        f.remove(value);
        return f.count("dse.stores", 1);
    };
    let mut inst = f[value];
    // The ends keep their alignment, so that the accesses stay wide.
    let unit = 1 << inst.aux.min(4);
    let start = first / unit * unit;
    let end = (last + 1).next_multiple_of(unit).min(size);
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
    memory.locations[access] = memory.objects.location_of(f, value);
    f.count("dse.shortened", 1);
}
