//! Redundant loads, and loads of what was just stored.
//!
//! Pointers are numbered, so accesses to one address have one pointer. Each pointer keeps a list of its accesses,
//! and MemorySSA is walked only to confirm that nothing came between one of those and the load. A load that is
//! known on every path into its block becomes a phi.

use heddle_components::prelude::*;
use smallvec::SmallVec;

use super::Gvn;
use crate::analysis::alias::MemoryLocation;
use crate::analysis::memory_ssa::AccessId;

/// How many earlier accesses to an address are tried.
const MOST_CANDIDATES: usize = 6;
/// The most predecessors over which a load becomes a phi.
const MOST_PREDECESSORS: usize = 4;

/// For each pointer, a linked list of the loads and stores through it, latest first.
#[derive(Default)]
pub struct AccessLists(Table<Value, Links>);

#[derive(Clone, Copy, Default)]
struct Links {
    /// Of a pointer.
    latest_access: Value,
    /// Of an access.
    previous_access: Value,
}

impl AccessLists {
    pub fn clear(&mut self) {
        self.0.0.clear();
    }

    fn push(&mut self, pointer: Value, access: Value) {
        self.0[access].previous_access = std::mem::replace(&mut self.0[pointer].latest_access, access);
    }

    fn through(&self, pointer: Value) -> impl Iterator<Item = Value> {
        let latest = self.0[pointer].latest_access;
        std::iter::successors(Some(latest), |&access| Some(self.0[access].previous_access))
            .take_while(|access| access.is_some())
    }
}

impl Gvn<'_> {
    /// Returns what stands for a plain load or store: itself, the value loaded, or none for a needless store.
    pub(super) fn visit_access(&mut self, value: Value) -> Value {
        let Some(memory) = &mut self.memory else { return value };
        let f = &mut self.b.f;
        let inst = f[value];
        let pointer = inst.args[0];
        let access = memory.map.access_of[value];
        let location = memory.objects.location_of(f, value);
        let shared_align = self.tables.addresses.alignment(self.b.cfg, location.base, self.b.block);
        memory.locations[access] = MemoryLocation { base_align: location.base_align.max(shared_align), ..location };

        let is_global_load = inst.op == Op::Load && f.ty(pointer).space() == Space::GLOBAL;
        if is_global_load && memory.objects.is_read_only(f, memory.locations[access].object) {
            f.inst_mut(value).flags |= Flags::INVARIANT;
        }
        let state = memory.accesses[access].before;
        self.tables.accesses.0.grow(f.value_count(), Links::default());
        let was_accessed = self.tables.accesses.through(pointer).next().is_some();
        let earlier = if was_accessed { self.earlier_access(access, pointer, self.b.block, state) } else { None };

        if inst.op == Op::Store {
            if earlier.is_some_and(|earlier| repeats(&self.b.f, &inst, earlier)) {
                return Value::NONE;
            }
        } else {
            let known = match earlier {
                Some(earlier) => Some(self.forward(earlier, value, 0)),
                None if was_accessed => self.phi_of_contents(access).or_else(|| self.select_of_contents(access)),
                None => self.select_of_contents(access).or_else(|| self.part_of_word(access)),
            };
            if let Some(known) = known {
                self.b.f.count("gvn.loads", 1);
                return known;
            }
        }
        self.tables.accesses.push(pointer, value);
        value
    }

    /// An access whose content starts with the bytes that `access` would find at `pointer`, as they are in `state` in
    /// `block`.
    fn earlier_access(&mut self, access: AccessId, pointer: Value, block: Block, state: AccessId) -> Option<Value> {
        let f = &self.b.f;
        let cfg = self.b.cfg;
        let memory = self.memory.as_mut()?;
        let inst = f[memory.accesses[access].value];
        let mut location = memory.locations[access];
        if pointer != inst.args[0] {
            location = memory.objects.location(f, pointer, location.size, location.tag);
        }
        let covers = |&other: &Value| {
            let ty = f.accessed_type(&f[other]);
            ty.fits_register() && ty.total_bits() >= location.size * 8 && cfg.dominates(f.block_of(other), block)
        };
        let earlier = self.tables.accesses.through(pointer).take(MOST_CANDIDATES).find(covers)?;
        let since = memory.after(memory.map.access_of[earlier]);
        let is_invariant = inst.op == Op::Load && inst.has(Flags::INVARIANT);
        (is_invariant || memory.is_unchanged(f, cfg, &location, since, state)).then_some(earlier)
    }

    /// As `earlier_access`, where it has the very type of the load `access`.
    fn earlier_twin(&mut self, access: AccessId, pointer: Value, block: Block, state: AccessId) -> Option<Value> {
        let earlier = self.earlier_access(access, pointer, block, state)?;
        let load = self.memory.as_ref()?.accesses[access].value;
        (self.b.f.accessed_type(&self.b.f[earlier]) == self.b.f.ty(load)).then_some(earlier)
    }

    /// What the `earlier` access loaded or stored, to stand for `load`. An earlier load gives up its range, as far as
    /// the later one does not claim it too.
    pub(super) fn take_content(&mut self, earlier: Value, load: Value) -> Value {
        let mut kept = self.b.f[earlier];
        if kept.op == Op::Load && kept.intersect_result_claims(&self.b.f[load]) {
            *self.b.f.inst_mut(earlier) = kept;
            self.b.ranges.widen(earlier, ValueRange::default());
        }
        self.b.f.content_of(earlier)
    }

    /// For a load of one or two bytes from inside an aligned 32-bit word that was accessed before.
    fn part_of_word(&mut self, access: AccessId) -> Option<Value> {
        let memory = self.memory.as_mut()?;
        let load = memory.accesses[access];
        let f = &self.b.f;
        let size = memory.locations[access].size;
        let (base, offset) = f.split_offset(f[load.value].args[0]);
        let skipped = offset as u32 % 4;
        if skipped == 0 || skipped + size > 4 {
            return None;
        }
        let word = match offset.wrapping_sub(skipped.into()) {
            0 => base,
            start => {
                let address = self.b.inst_with(Op::PtrAdd, base, start as u64);
                self.b.expressions.find(&self.b.f, &address).leader
            }
        };
        let f = &self.b.f;
        let cfg = self.b.cfg;
        let is_whole = |&other: &Value| {
            let ty = f.accessed_type(&f[other]);
            ty.fits_register() && ty.total_bits() >= 32 && cfg.dominates(f.block_of(other), self.b.block)
        };
        self.tables.accesses.0.get(word)?;
        let earlier = self.tables.accesses.through(word).take(MOST_CANDIDATES).find(is_whole)?;
        let memory = self.memory.as_mut()?;
        let since = memory.after(memory.map.access_of[earlier]);
        let location = memory.locations[access];
        let is_unchanged = memory.is_unchanged(f, cfg, &location, since, load.before);
        is_unchanged.then(|| self.forward(earlier, load.value, skipped))
    }

    /// The result of `load`, from the bytes of the `earlier` access that follow the `skipped` ones.
    fn forward(&mut self, earlier: Value, load: Value, skipped: u32) -> Value {
        let content = self.take_content(earlier, load);
        let from = self.b.f.ty(content);
        let to = self.b.f.ty(load);
        if from == to {
            return content;
        }
        let bits =
            self.b.cast(if from.is_ptr() { Op::PtrToInt } else { Op::Bitcast }, content, Type::int(from.total_bits()));
        let bits = self.b.binary_with(Op::LShr, bits, u64::from(skipped) * 8);
        let bits = self.b.resize(Op::ZExt, bits, Type::int(to.total_bits()));
        self.b.cast(if to.is_ptr() { Op::IntToPtr } else { Op::Bitcast }, bits, to)
    }

    /// For a load through a select of two addresses that were both accessed before.
    fn select_of_contents(&mut self, access: AccessId) -> Option<Value> {
        let load = self.memory.as_ref()?.accesses[access];
        let Inst { ty, args: [pointer, ..], .. } = self.b.f[load.value];
        let Inst { op: Op::Select, args: [condition, if_true, if_false], .. } = self.b.f[pointer] else { return None };
        let if_true = self.earlier_twin(access, if_true, self.b.block, load.before)?;
        let if_false = self.earlier_twin(access, if_false, self.b.block, load.before)?;
        let args = [condition, self.take_content(if_true, load.value), self.take_content(if_false, load.value)];
        Some(self.b.build(Inst::new(Op::Select, ty, args)))
    }

    /// For a load whose address was accessed on every path into its block.
    fn phi_of_contents(&mut self, access: AccessId) -> Option<Value> {
        let cfg = self.b.cfg;
        let block = self.b.block;
        let memory = self.memory.as_mut()?;
        let location = memory.locations[access];
        let load = memory.accesses[access];
        let predecessors = cfg.predecessors(block);
        let Inst { ty, args: [pointer, ..], .. } = self.b.f[load.value];
        let was_walked = |&from: &Block| !cfg.is_retreating(from, block) && self.tables.takes_edge(from, block);
        if !(2..=MOST_PREDECESSORS).contains(&predecessors.len())
            || self.b.f.block_of(pointer) == block
            || !predecessors.iter().all(was_walked)
            || !memory.is_unchanged(&self.b.f, cfg, &location, memory.map.blocks[block].at_start, load.before)
        {
            return None;
        }
        let mut earlier = SmallVec::<[Value; MOST_PREDECESSORS]>::new();
        for &from in predecessors {
            let state = self.memory.as_ref()?.map.blocks[from].at_end;
            earlier.push(self.earlier_twin(access, pointer, from, state)?);
        }
        let contents: SmallVec<[Value; MOST_PREDECESSORS]> =
            earlier.into_iter().map(|earlier| self.take_content(earlier, load.value)).collect();
        self.b.ranges.push(ValueRange::default());
        Some(self.b.f.add_phi(block, ty, &contents, predecessors))
    }
}

/// Whether `store` leaves memory as the `earlier` access left it. That takes the same TBAA tag too, since a store can
/// change the type that memory holds.
fn repeats(f: &Func, store: &Inst, earlier: Value) -> bool {
    let other = &f[earlier];
    let keeps_type = other.tbaa() == store.tbaa() || other.op == Op::Store && other.tbaa() == TbaaId(0);
    keeps_type && f.content_of(earlier) == store.args[1]
}
