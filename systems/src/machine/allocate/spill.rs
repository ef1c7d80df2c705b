//! Chooses the ranges that live in memory, and their slots.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use heddle_components::prelude::*;

use crate::machine::liveness::{LiveSet, Point, RangeLiveness};
use crate::machine::skeleton::{Behaviour, LiveRange, Skeleton, Statement};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    /// It must stay in a register.
    Pinned,
    Register,
    Memory,
    /// In memory, and loaded for every read.
    MemoryOnly,
}

#[derive(Clone, Copy)]
pub struct RangePlan {
    pub home: Home,
    /// The index of its only definition, where that is `Behaviour::Constant`. Such a range is never stored.
    pub constant: Option<u32>,
    /// Its offset in the spill area, where it is stored.
    pub slot: u32,
    cost: f32,
    /// How many statements it is live across, which stands for its degree before there is a graph.
    length: f32,
}

/// By the ranges of the original code.
#[derive(Resource, Default)]
pub struct SpillPlan(pub Table<LiveRange, RangePlan>);

/// How much dearer a load from local memory is than rematerialising a constant.
const MEMORY_LATENCY: f32 = 8.0;
/// Deeper loops weigh no more, which keeps the costs finite.
const DEEPEST_LOOP: u32 = 8;

/// How many statements do something.
#[derive(Clone, Copy, Default)]
struct Tally {
    statements: u32,
    last: Option<u32>,
}

impl Tally {
    /// A statement that names a range twice still needs only one load or store.
    fn count(&mut self, statement: &Statement) {
        if self.last != Some(statement.origin) {
            self.last = Some(statement.origin);
            self.statements += 1;
        }
    }

    fn frequency(self) -> f32 {
        self.statements.max(1) as f32
    }
}

/// How a range is used.
#[derive(Clone, Copy, Default)]
struct Frequencies {
    definitions: Tally,
    uses: Tally,
    loop_depth: u32,
}

impl Frequencies {
    /// `definitions * uses * latency * loop_weight ^ loop_depth`.
    fn spill_cost(self, is_constant: bool, loop_weight: f32) -> f32 {
        let latency = if is_constant { 1.0 } else { MEMORY_LATENCY };
        let in_loops = loop_weight.powi(self.loop_depth.min(DEEPEST_LOOP) as i32);
        self.definitions.frequency() * self.uses.frequency() * latency * in_loops
    }
}

/// Orders the candidates for spilling: the lowest goes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct SpillRank(u32);

impl SpillRank {
    /// The bits of positive floats sort as the floats do.
    pub fn new(cost: f32, benefit: f32) -> Self {
        Self((cost / benefit).to_bits())
    }
}

impl SpillPlan {
    pub fn new(code: &Skeleton, liveness: &RangeLiveness, loop_weight: f32) -> Self {
        let mut plans = Table::default();
        plans.reset(
            code.range_count(),
            RangePlan { home: Home::Register, constant: None, slot: 0, cost: 0.0, length: 0.0 },
        );
        for &range in &liveness.unfollowed {
            plans[range].home = Home::Memory;
        }
        let mut frequencies = Table::default();
        frequencies.reset(code.range_count(), Frequencies::default());
        for block in code.flow.blocks() {
            for statement in code.statements_of(block) {
                for reference in code.references_of(statement) {
                    let counts = &mut frequencies[reference.range];
                    let plan = &mut plans[reference.range];
                    counts.loop_depth = counts.loop_depth.max(code.flow.loop_depths[block]);
                    if reference.writes {
                        counts.definitions.count(statement);
                        let is_constant =
                            statement.behaviour == Behaviour::Constant && counts.definitions.statements == 1;
                        plan.constant = is_constant.then_some(statement.origin);
                    } else {
                        counts.uses.count(statement);
                    }
                    let is_in_flight = statement.behaviour == Behaviour::Asynchronous && plan.constant.is_none();
                    if is_in_flight && plan.home == Home::Register {
                        plan.home = Home::Pinned;
                    }
                }
            }
        }
        for range in code.all_ranges() {
            let plan = &mut plans[range];
            let extent = liveness.extents[range];
            plan.cost = frequencies[range].spill_cost(plan.constant.is_some(), loop_weight);
            plan.length = (extent.last - extent.first + 1) as f32;
        }
        Self(plans)
    }

    pub fn is_spilled(&self, range: LiveRange) -> bool {
        matches!(self.0[range].home, Home::Memory | Home::MemoryOnly)
    }

    /// What spilling a range would cost. There is no gain in spilling one again.
    pub fn cost(&self, range: LiveRange) -> f32 {
        let plan = &self.0[range];
        if plan.home == Home::Register { plan.cost } else { f32::MAX }
    }

    /// Keeps a range out of registers more than before. False where that cannot be done.
    pub fn spill_harder(&mut self, range: LiveRange) -> bool {
        let home = &mut self.0[range].home;
        *home = match *home {
            Home::Register => Home::Memory,
            Home::Memory => Home::MemoryOnly,
            Home::Pinned | Home::MemoryOnly => return false,
        };
        true
    }

    /// Spills the cheapest ranges wherever too many are live. Returns the pressure that is left at each [`Point`].
    pub fn choose_spills(&mut self, code: &Skeleton, liveness: &RangeLiveness, limit: u32) -> Vec<u32> {
        let mut pressure = vec![0; Point::Reading.of(code.statements.len())];
        // The first walk chooses. The second finds nothing more to spill, and so counts what is left.
        for _ in 0..2 {
            self.walk(code, liveness, limit, &mut pressure);
        }
        pressure
    }

    fn walk(&mut self, code: &Skeleton, liveness: &RangeLiveness, limit: u32, pressure: &mut [u32]) {
        let mut live = LiveSet::new(code);
        let mut chooser = Chooser::new(code, limit);
        liveness.for_each_block(code, |block, live_out| {
            live.reset(live_out.iter().copied().filter(|&range| !self.is_spilled(range)));
            for at in code.blocks[block].clone().rev() {
                let statement = &code.statements[at];
                live.step_back(statement, |live, point| {
                    if live.units > limit {
                        chooser.relieve(self, live, statement, point);
                    }
                    pressure[point.of(at)] = live.units;
                });
                for range in code.read_by(statement).filter(|&range| self.is_spilled(range)) {
                    live.remove(range);
                }
            }
        });
    }

    /// Gives each stored range an offset, shared with others of its size whose extents it does not meet. Returns the
    /// size of the spill area.
    pub fn assign_slots(&mut self, code: &Skeleton, liveness: &RangeLiveness, unit_bytes: u32) -> u32 {
        let is_stored = |&range: &LiveRange| self.is_spilled(range) && self.0[range].constant.is_none();
        let mut stored: Vec<_> = code.all_ranges().filter(is_stored).collect();
        stored.sort_by_key(|&range| (Reverse(code.width(range)), liveness.extents[range]));
        let mut size = 0;
        for group in stored.chunk_by(|&one, &other| code.width(one) == code.width(other)) {
            // Each slot with the last statement that needs it, the earliest first.
            let mut taken = BinaryHeap::new();
            for &range in group {
                let extent = liveness.extents[range];
                let mut slot = size;
                match taken.peek() {
                    Some(&Reverse((until, free_slot))) if until < extent.first => {
                        taken.pop();
                        slot = free_slot;
                    }
                    _ => size += code.width(range) * unit_bytes,
                }
                taken.push(Reverse((extent.last, slot)));
                self.0[range].slot = slot;
            }
        }
        size
    }
}

/// Picks what to spill at one point.
struct Chooser<'c> {
    code: &'c Skeleton,
    limit: u32,
    /// The last point at which each range had to be in a register.
    needed_at: Table<LiveRange, usize>,
    candidates: BinaryHeap<Reverse<(SpillRank, LiveRange)>>,
}

impl<'c> Chooser<'c> {
    fn new(code: &'c Skeleton, limit: u32) -> Self {
        let mut needed_at = Table::default();
        needed_at.reset(code.range_count(), usize::MAX);
        Self { code, limit, needed_at, candidates: BinaryHeap::new() }
    }

    fn relieve(&mut self, plan: &mut SpillPlan, live: &mut LiveSet, statement: &Statement, point: Point) {
        let here = point.of(statement.origin as usize);
        for reference in self.code.references_of(statement) {
            if reference.writes == (point == Point::Writing) || statement.writes_early() {
                self.needed_at[reference.range] = here;
            }
        }
        let can_go = |&&range: &&LiveRange| self.needed_at[range] != here && plan.0[range].home == Home::Register;
        let ranked = |&range: &LiveRange| Reverse((SpillRank::new(plan.0[range].cost, plan.0[range].length), range));
        self.candidates.clear();
        self.candidates.extend(live.members.iter().filter(can_go).map(ranked));
        while live.units > self.limit
            && let Some(Reverse((_, victim))) = self.candidates.pop()
        {
            plan.0[victim].home = Home::Memory;
            live.remove(victim);
        }
    }
}
