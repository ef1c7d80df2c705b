//! Lets stack objects whose lifetimes never meet share their local memory.
//!
//! Which objects may be live in each block follows from the lifetime markers, by forward data flow. An object
//! without markers is always live. This runs last, since alias analysis takes distinct objects to be apart.

use heddle_components::prelude::*;
use heddle_components::system;

pub static PASS: Pass = Pass {
    name: "stack-slots",
    summary: "Let stack objects whose lifetimes never meet share memory",
    needs: &["cfg"],
    wanted: |state, _| state.ops.has(Op::Alloca) && state.ops.has(Op::LifetimeStart),
    install: system!(share_slots),
    ..Pass::BASE
};

/// A set of objects is one word, so only the first so many take part.
const MOST_OBJECTS: usize = 128;
type Set = u128;

#[derive(Default)]
struct Slots {
    objects: Vec<Value>,
    /// Each marker with its object's bit, block by block.
    markers: Vec<(Block, (Value, Set))>,
    markers_of: Lists<Block, (Value, Set)>,
    live_out: Table<Block, Set>,
}

fn share_slots(mut function: Function, cfg: Single<&Cfg>, mut slots: Local<Slots>) {
    let (f, Slots { objects, markers, markers_of, live_out }) = (&mut function.open(), &mut *slots);
    objects.clear();
    markers.clear();
    let mut started: Set = 0;
    for &block in &cfg.order {
        for marker in f.values_of(block).filter(|&value| matches!(f[value].op, Op::LifetimeStart | Op::LifetimeEnd)) {
            let pointer = f[marker].args[0];
            let object = if f[pointer].op == Op::SpaceCast { f[pointer].args[0] } else { pointer };
            if f[object].op != Op::Alloca {
                return;
            }
            if !objects.contains(&object) && objects.len() < MOST_OBJECTS {
                objects.push(object);
            }
            let bit = objects.iter().position(|&known| known == object).map_or(0, |index| 1 << index);
            started |= if f[marker].op == Op::LifetimeStart { bit } else { 0 };
            markers.push((block, (marker, bit)));
        }
    }
    if objects.len() < 2 {
        return;
    }
    markers_of.fill(f.block_count(), markers);
    live_out.reset(f.block_count(), 0);
    let mut meets = [!started; MOST_OBJECTS];
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in &cfg.order {
            let mut live = cfg.predecessors(block).iter().fold(0, |live, &from| live | live_out[from]);
            for &(marker, bit) in markers_of.of(block).iter().filter(|(_, bit)| *bit != 0) {
                if f[marker].op == Op::LifetimeStart {
                    meets[bit.ilog2() as usize] |= live;
                    live |= bit;
                } else {
                    live &= !bit;
                }
            }
            changed |= std::mem::replace(&mut live_out[block], live) != live;
        }
    }

    // Each slot is its first object, its members, and all that they meet.
    let mut shared: Vec<(Value, Set, Set)> = Vec::new();
    for (index, &object) in objects.iter().enumerate().filter(|(index, _)| started >> index & 1 != 0) {
        let fits = |slot: &&mut (Value, Set, Set)| {
            slot.1 & meets[index] == 0 && slot.2 >> index & 1 == 0 && f.ty(slot.0) == f.ty(object)
        };
        let Some(slot) = shared.iter_mut().find(fits) else {
            shared.push((object, 1 << index, meets[index]));
            continue;
        };
        *slot = (slot.0, slot.1 | 1 << index, slot.2 | meets[index]);
        let (own, host) = (f[object], f.inst_mut(slot.0));
        (host.imm, host.aux) = (host.imm.max(own.imm), host.aux.max(own.aux));
        f.replace(object, slot.0);
        f.count("stack-slots.shared", 1);
    }
    markers.iter().for_each(|&(_, (marker, _))| f.remove(marker));
}
