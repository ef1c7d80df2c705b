//! The table of expressions seen so far, each with its leader: the value that stands for all equal to it.
//!
//! In a large function each probe of a hash table would miss the cache. There, each value also has a slot of its own,
//! for the first expression whose newest operand it is. A walk goes through those nearly in order.

use heddle_components::prelude::*;

pub static ROTATION: PassOption = PassOption::number("gvn.rotation", 7, 5, 13, "The rotation in each step of the hash");

const GOLDEN: u32 = 0x9e37_79b9;
/// With fewer values, the hash table stays in the cache.
const MANY_VALUES: usize = 1 << 14;

#[derive(Clone, Copy, Default)]
struct Entry {
    hash: u32,
    /// None in an empty slot.
    leader: Value,
}

impl Entry {
    /// Whether it is empty, or holds this expression.
    #[inline(always)]
    fn fits(self, f: &Func, hash: u32, inst: &Inst) -> bool {
        self.leader.is_none() || (self.hash == hash && same(f, &f[self.leader], inst))
    }
}

#[derive(Default)]
pub struct Expressions {
    slots: Vec<Entry>,
    spare: Vec<Entry>,
    /// By value, for those that the function had at the start. Empty unless it is large.
    by_operand: Vec<Entry>,
    filled: usize,
    rotation: u32,
}

/// Where an expression is in the table, or would go. The next insertion makes it stale.
#[derive(Clone, Copy)]
pub struct Probe {
    index: usize,
    is_by_operand: bool,
    hash: u32,
    pub leader: Value,
}

impl Expressions {
    /// Empties the table, and sizes it for `f`, with never fewer than 16 slots.
    pub fn reset(&mut self, f: &Func) {
        let live = f.value_count().saturating_sub(f.state.gaps);
        let (own, expected) = if live < MANY_VALUES { (0, live * 2) } else { (f.value_count(), live / 2) };
        self.by_operand.clear();
        self.by_operand.resize(own, Entry::default());
        self.slots.clear();
        self.slots.resize(expected.next_power_of_two().max(16), Entry::default());
        self.filled = 0;
        self.rotation = f.settings().number(&ROTATION) as u32;
    }

    /// Rotating and xoring alone is linear and collides, so each step multiplies too, and the top bits index.
    #[inline(always)]
    fn mix(&self, hash: u32, field: u32) -> u32 {
        (hash.rotate_left(self.rotation) ^ field ^ GOLDEN).wrapping_mul(GOLDEN)
    }

    #[inline(always)]
    fn home(&self, hash: u32) -> usize {
        ((u64::from(hash) * self.slots.len() as u64) >> 32) as usize
    }

    /// An instruction's claims take no part.
    #[inline(always)]
    pub fn find(&self, f: &Func, inst: &Inst) -> Probe {
        let is_load = inst.op == Op::Load;
        let detail = if is_load { 0 } else { inst.imm ^ u32::from(inst.aux) << 24 };
        let mut hash = self.mix(inst.ty.to_raw() << 8 | inst.op as u32, detail);
        if inst.is_list() {
            hash = inst.operands(&f.state.pool).iter().fold(hash, |hash, operand| self.mix(hash, operand.0));
            // Phis of different blocks often have the same operands.
            hash = inst.blocks(&f.state.pool).first().map_or(hash, |block| self.mix(hash, block.0));
        } else if is_load {
            hash = self.mix(hash, inst.args[0].0);
        } else {
            hash = self.mix(self.mix(hash, inst.args[0].0), inst.args[1].0 ^ inst.args[2].0.rotate_left(16));
        }
        if !self.by_operand.is_empty()
            && let Some(index) = newest_operand(inst)
            && let Some(&slot) = self.by_operand.get(index)
            && slot.fits(f, hash, inst)
        {
            return Probe { index, is_by_operand: true, hash, leader: slot.leader };
        }
        let mut index = self.home(hash);
        loop {
            let slot = self.slots[index];
            if slot.fits(f, hash, inst) {
                return Probe { index, is_by_operand: false, hash, leader: slot.leader };
            }
            index = (index + 1) & (self.slots.len() - 1);
        }
    }

    /// Makes `value` the leader, in place of any other.
    #[inline(always)]
    pub fn insert(&mut self, probe: Probe, value: Value) {
        let slot = Entry { hash: probe.hash, leader: value };
        if probe.is_by_operand {
            self.by_operand[probe.index] = slot;
            return;
        }
        self.slots[probe.index] = slot;
        self.filled += usize::from(probe.leader.is_none());
        if self.filled * 4 >= self.slots.len() * 3 {
            self.grow();
        }
    }

    #[cold]
    fn grow(&mut self) {
        std::mem::swap(&mut self.slots, &mut self.spare);
        self.slots.clear();
        self.slots.resize(self.spare.len() * 2, Entry::default());
        for &slot in self.spare.iter().filter(|slot| slot.leader.is_some()) {
            let mut index = self.home(slot.hash);
            while self.slots[index].leader.is_some() {
                index = (index + 1) & (self.slots.len() - 1);
            }
            self.slots[index] = slot;
        }
    }
}

#[inline(always)]
fn newest_operand(inst: &Inst) -> Option<usize> {
    let operands = if inst.is_list() { &[] } else { inst.operands(&[]) };
    operands.iter().map(|operand| operand.index()).max()
}

#[inline(always)]
fn same(f: &Func, one: &Inst, other: &Inst) -> bool {
    let pool = &f.state.pool;
    let details = one.aux == other.aux && one.imm == other.imm;
    one.op == other.op
        && one.ty == other.ty
        && match one.op {
            Op::Load => one.args[0] == other.args[0],
            _ if one.is_list() => {
                details && one.operands(pool) == other.operands(pool) && one.blocks(pool) == other.blocks(pool)
            }
            _ => details && one.args == other.args && one.has(Flags::SATURATE) == other.has(Flags::SATURATE),
        }
}
