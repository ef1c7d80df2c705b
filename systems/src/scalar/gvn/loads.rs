//! Redundant loads, and loads of what was just stored.
//!
//! Pointers are numbered, so accesses to one address have one pointer. Each pointer keeps a list of its accesses,
//! and MemorySSA is walked only to confirm that nothing came between one of those and the load. A load that is
//! known on every path into its block becomes a phi.

use heddle_components::prelude::*;
use smallvec::SmallVec;

use super::Sweep;
use crate::analysis::memory_ssa::Access;

/// How many earlier accesses to an address are tried.
const MOST_CANDIDATES: usize = 6;

impl Sweep<'_> {
    /// Returns what stands for a plain load or store: itself, the value loaded, or none for a needless store.
    pub(super) fn visit_access(&mut self, value: Value) -> Value {
        let Some(memory) = &mut self.memory else { return value };
        let (inst, access) = (self.f[value], memory.map.access_of[value]);
        let pointer = inst.args[0];
        memory.sites[access] = memory.objects.site_of(&self.f, value);
        let state = memory.chains[access].before;
        if inst.op == Op::Load
            && self.f.ty(pointer).space() == Space::GLOBAL
            && memory.objects.is_read_only(&self.f, memory.sites[access].object)
        {
            self.f.inst_mut(value).flags |= Flags::INVARIANT;
        }
        self.scratch.earlier.grow(self.f.value_count(), (Value::NONE, Value::NONE));
        if self.scratch.earlier[pointer].0.is_some() {
            let earlier = self.earlier_access(access, pointer, self.block, state);
            if inst.op == Op::Store {
                if earlier.is_some_and(|earlier| self.repeats(&inst, earlier)) {
                    return Value::NONE;
                }
            } else if let Some(earlier) = earlier {
                self.f.count("gvn.loads", 1);
                let known = self.take_content(earlier, value);
                return self.convert(known, inst.ty);
            } else if let Some(known) = self.join_held(access) {
                self.f.count("gvn.loads", 1);
                return known;
            }
        }
        if inst.op == Op::Load
            && let Some(known) = self.choose_held(access)
        {
            self.f.count("gvn.loads", 1);
            return known;
        }
        self.scratch.earlier[value].1 = std::mem::replace(&mut self.scratch.earlier[pointer].0, value);
        value
    }

    /// Whether `store` leaves memory as the `earlier` access left it. That takes the same TBAA tag too, since a store
    /// can change the type that memory holds.
    fn repeats(&self, store: &Inst, earlier: Value) -> bool {
        let other = &self.f[earlier];
        let keeps_type = other.tbaa() == store.tbaa() || other.op == Op::Store && other.tbaa() == TbaaId(0);
        keeps_type && content(&self.f, earlier) == store.args[1]
    }

    /// What the `earlier` access loaded or stored, to stand for `load`.
    fn take_content(&mut self, earlier: Value, load: Value) -> Value {
        if self.f[earlier].op == Op::Load {
            self.reuse_result(earlier, load);
        }
        content(&self.f, earlier)
    }

    /// Gives up the range of the load `earlier`, as far as `load`, which it replaces, does not claim it too.
    pub(super) fn reuse_result(&mut self, earlier: Value, load: Value) {
        let mut kept = self.f[earlier];
        if kept.intersect_result_claims(&self.f[load]) {
            *self.f.inst_mut(earlier) = kept;
            self.widen_facts(earlier, Facts::default());
        }
    }

    /// Accesses through one base share what each says of its alignment.
    pub(super) fn share_alignment(&mut self, access: Value) {
        let (base, offset) = self.f.split_offset(self.f[access].args[0]);
        self.scratch.aligned_in.grow(self.f.value_count(), (0, Block::NONE));
        let (known, since) = &mut self.scratch.aligned_in[base];
        if !self.cfg.dominates(*since, self.block) {
            *known = 0;
        }
        let claimed = &mut self.f.inst_mut(access).aux;
        if align_at(*claimed, offset) > *known {
            (*known, *since) = (align_at(*claimed, offset), self.block);
        }
        *claimed = (*claimed).max(align_at(*known, offset));
    }

    /// A load through a select of two addresses that were both accessed before.
    fn choose_held(&mut self, access: Access) -> Option<Value> {
        let chain = self.memory.as_ref()?.chains[access];
        let Inst { ty, args: [pointer, ..], .. } = self.f[chain.value];
        let Inst { op: Op::Select, args: [condition, one, other], .. } = self.f[pointer] else { return None };
        let one = self.earlier_access(access, one, self.block, chain.before)?;
        let other = self.earlier_access(access, other, self.block, chain.before)?;
        if self.f.ty(content(&self.f, one)) != ty || self.f.ty(content(&self.f, other)) != ty {
            return None;
        }
        let if_true = self.take_content(one, chain.value);
        let if_false = self.take_content(other, chain.value);
        Some(self.make(Inst::new(Op::Select, ty, [condition, if_true, if_false])))
    }

    /// An access whose content starts with the bytes that `access` would find at `pointer`, as they are in `state` in `block`.
    fn earlier_access(&mut self, access: Access, pointer: Value, block: Block, state: Access) -> Option<Value> {
        let (f, memory, earlier) = (&self.f, self.memory.as_mut()?, &self.scratch.earlier);
        let (mut site, inst) = (memory.sites[access], f[memory.chains[access].value]);
        if pointer != inst.args[0] {
            site = memory.objects.site(f, pointer, site.size, site.tag);
        }

        let candidates = std::iter::successors(Some(earlier[pointer].0), |&other| Some(earlier[other].1));
        let other = candidates.take(MOST_CANDIDATES).take_while(|other| other.is_some()).find(|&other| {
            let ty = f.ty(content(f, other));
            ty.is_simple() && ty.total_bits() >= site.size * 8 && self.cfg.dominates(f.block_of(other), block)
        })?;
        let since = memory.after(memory.map.access_of[other]);
        let is_fixed = inst.op == Op::Load && inst.has(Flags::INVARIANT);
        (is_fixed || memory.is_unchanged(f, self.cfg, &site, since, state)).then_some(other)
    }

    fn join_held(&mut self, access: Access) -> Option<Value> {
        let (cfg, block, memory) = (self.cfg, self.block, self.memory.as_mut()?);
        let (site, chain, from) = (memory.sites[access], memory.chains[access], cfg.predecessors(block));
        let Inst { ty, args: [pointer, ..], .. } = self.f[chain.value];
        let is_behind =
            |&from: &Block| cfg.position(from) < cfg.position(block) && self.scratch.conditions.takes_edge(from, block);
        if !(2..=4).contains(&from.len())
            || self.f.block_of(pointer) == block
            || !from.iter().all(is_behind)
            || !memory.is_unchanged(&self.f, cfg, &site, memory.map.blocks[block].at_start, chain.before)
        {
            return None;
        }
        let mut values = SmallVec::<[Value; 4]>::new();
        for &from in from {
            let state = self.memory.as_ref()?.map.blocks[from].at_end;
            let earlier = self.earlier_access(access, pointer, from, state)?;
            if self.f.ty(content(&self.f, earlier)) != ty {
                return None;
            }
            values.push(earlier);
        }
        for value in &mut values {
            *value = self.take_content(*value, chain.value);
        }
        self.facts.push(Facts::default());
        Some(self.f.add_phi(block, ty, &values, from))
    }

    /// The value of type `to` in the first bytes of `value`.
    fn convert(&mut self, value: Value, to: Type) -> Value {
        let from = self.f.ty(value);
        if from == to {
            return value;
        }
        let cast = |ty: Type, pointer_cast| if ty.is_ptr() { pointer_cast } else { Op::Bitcast };
        let bits = self.make(Inst::new(cast(from, Op::PtrToInt), Type::int(from.total_bits()), [value]));
        let bits = self.resize(Op::ZExt, bits, Type::int(to.total_bits()));
        self.make(Inst::new(cast(to, Op::IntToPtr), to, [bits]))
    }
}

/// What a load gives or a store stores.
fn content(f: &Func, access: Value) -> Value {
    if f[access].op == Op::Load { access } else { f[access].args[1] }
}
