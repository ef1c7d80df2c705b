//! Stack colouring: lets stack objects whose lifetimes never meet share their local memory.
//!
//! Which objects may be live in each block follows from the lifetime markers, by forward data flow. An object
//! without a start marker is always live. This runs last, since alias analysis takes distinct objects to be apart.
//!
//! LLVM's optimiser leaves stores to objects that are not alive, so a write too conflicts with all that may be live.

use heddle_components::prelude::*;
use heddle_components::system;

use crate::analysis::alias::Objects;

pub static PASS: Pass = Pass {
    name: "stack-slots",
    summary: "Let stack objects whose lifetimes never meet share memory",
    needs: &[Analysis::Cfg, Analysis::Alias],
    keeps: Analysis::OF_THE_FLOW_GRAPH,
    wanted: |state, _| state.ops.has(Op::Alloca) && state.ops.has(Op::LifetimeStart),
    install: system!(share_slots),
    ..Pass::BASE
};

/// Objects, by their indices in `Colouring::objects`. It is one word, so only the first so many take part.
type ObjectSet = u128;
const MOST_OBJECTS: usize = ObjectSet::BITS as usize;

/// The start or the end of an object's lifetime, or a write to it.
#[derive(Clone, Copy, Default)]
struct Marker {
    value: Value,
    /// The index of its object, if that takes part.
    object: Option<u8>,
}

/// Memory that several objects share.
struct StackSlot {
    /// The first of them, which grows to hold the others.
    host: Value,
    members: ObjectSet,
    /// What is live where some member starts or is written.
    conflicts: ObjectSet,
}

#[derive(Default)]
struct Colouring {
    objects: Vec<Value>,
    /// The objects that have a start marker.
    started: ObjectSet,
    markers: Vec<(Block, Marker)>,
    markers_of: Lists<Block, Marker>,
    live_out: Table<Block, ObjectSet>,
}

fn share_slots(mut function: Function, cfg: Single<&Cfg>, objects: Res<Objects>, mut colouring: Local<Colouring>) {
    let f = &mut function.open();
    if !colouring.find_objects(f, &cfg) || colouring.objects.len() < 2 {
        return;
    }
    colouring.find_markers(f, &cfg, &objects);
    let conflicts = colouring.find_conflicts(f, &cfg);
    colouring.assign_slots(f, &conflicts);
    for (_, marker) in &colouring.markers {
        if f[marker.value].op.is_lifetime_marker() {
            f.remove(marker.value);
        }
    }
}

impl Colouring {
    /// False if some marker's object is not known.
    fn find_objects(&mut self, f: &Func, cfg: &Cfg) -> bool {
        self.objects.clear();
        self.started = 0;
        for value in f.values_in(&cfg.order).filter(|&value| f[value].op.is_lifetime_marker()) {
            let pointer = f[value].args[0];
            let object = f.as_unary(pointer, Op::SpaceCast).unwrap_or(pointer);
            if f[object].op != Op::Alloca {
                return false;
            }
            if !self.objects.contains(&object) && self.objects.len() < MOST_OBJECTS {
                self.objects.push(object);
            }
            if let Some(index) = self.index_of(object)
                && f[value].op == Op::LifetimeStart
            {
                self.started |= 1 << index;
            }
        }
        true
    }

    fn index_of(&self, object: Value) -> Option<u8> {
        self.objects.iter().position(|&known| known == object).map(|index| index as u8)
    }

    fn find_markers(&mut self, f: &Func, cfg: &Cfg, objects: &Objects) {
        self.markers.clear();
        for value in f.values_in(&cfg.order) {
            let Inst { op, args: [pointer, ..], .. } = f[value];
            if op.is_lifetime_marker() || matches!(op, Op::Store | Op::Memset | Op::Memcpy | Op::Memmove) {
                let object = objects.object(f, pointer);
                if f[object].op == Op::Alloca {
                    self.markers.push((f.block_of(value), Marker { value, object: self.index_of(object) }));
                }
            }
        }
    }

    /// For each object, those that may be live where it starts or is written.
    fn find_conflicts(&mut self, f: &Func, cfg: &Cfg) -> [ObjectSet; MOST_OBJECTS] {
        self.markers_of.fill(f.block_count(), &self.markers);
        self.live_out.reset(f.block_count(), 0);
        let mut conflicts = [!self.started; MOST_OBJECTS];
        let mut changed = true;
        while changed {
            changed = false;
            for &block in &cfg.order {
                let mut live = cfg.predecessors(block).iter().fold(0, |live, &from| live | self.live_out[from]);
                for marker in self.markers_of.of(block) {
                    let Some(object) = marker.object else { continue };
                    match f[marker.value].op {
                        Op::LifetimeEnd => live &= !(1 << object),
                        Op::LifetimeStart => {
                            conflicts[usize::from(object)] |= live;
                            live |= 1 << object;
                        }
                        _ => conflicts[usize::from(object)] |= live,
                    }
                }
                changed |= std::mem::replace(&mut self.live_out[block], live) != live;
            }
        }
        conflicts
    }

    /// Puts each object in the first slot that it fits.
    fn assign_slots(&self, f: &mut Func, conflicts: &[ObjectSet]) {
        let mut slots: Vec<StackSlot> = Vec::new();
        for (index, (&object, &conflicts)) in self.objects.iter().zip(conflicts).enumerate() {
            let member = 1 << index;
            if self.started & member == 0 {
                continue;
            }
            let fits = |slot: &&mut StackSlot| {
                slot.members & conflicts == 0 && slot.conflicts & member == 0 && f.ty(slot.host) == f.ty(object)
            };
            let Some(slot) = slots.iter_mut().find(fits) else {
                slots.push(StackSlot { host: object, members: member, conflicts });
                continue;
            };
            slot.members |= member;
            slot.conflicts |= conflicts;
            let own = f[object];
            let host = f.inst_mut(slot.host);
            *host = Inst::alloca(host.ty, host.imm.max(own.imm), host.aux.max(own.aux));
            f.replace(object, slot.host);
            f.count("stack-slots.shared", 1);
        }
    }
}
