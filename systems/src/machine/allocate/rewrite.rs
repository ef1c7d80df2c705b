//! Inserts the spills and reloads that a plan calls for.
//!
//! A spilled range is stored after each write. It is loaded into a new short range, its carrier, just before a read,
//! unless the carrier that last held it can be kept until then. A constant is rematerialised instead, and never stored.

use heddle_components::prelude::*;
use smallvec::SmallVec;

use super::spill::{Home, SpillPlan};
use crate::machine::liveness::Point;
use crate::machine::skeleton::{Behaviour, LiveRange, Reference, Skeleton, Statement};

/// For how many statements a carrier is kept for another read, and how many units that must leave free, so that
/// pairs of units still find a place.
const KEEP_STATEMENTS: usize = 128;
const KEEP_SLACK: u32 = 2;

/// `pressure` has the units that are live at each point without the carriers that are kept, and gains those.
pub fn insert_spill_code(code: &Skeleton, plan: &SpillPlan, limit: u32, pressure: &mut [u32]) -> Skeleton {
    let mut carriers = Table::default();
    carriers.reset(code.range_count(), None);
    let mut rewriter = SpillInserter { code, plan, limit, pressure, carriers, out: code.without_statements() };
    for block in code.flow.blocks() {
        let start = rewriter.out.statements.len();
        for statement in code.statements_of(block) {
            rewriter.statement(statement, code.blocks[block].start);
        }
        rewriter.out.blocks[block] = start..rewriter.out.statements.len();
    }
    rewriter.out
}

#[derive(Clone, Copy)]
struct Carrier {
    range: LiveRange,
    /// The first point whose pressure does not count it.
    counted_until: usize,
}

struct SpillInserter<'r> {
    code: &'r Skeleton,
    plan: &'r SpillPlan,
    limit: u32,
    pressure: &'r mut [u32],
    /// The last one of each spilled range.
    carriers: Table<LiveRange, Option<Carrier>>,
    out: Skeleton,
}

impl SpillInserter<'_> {
    /// `block_start` is the index of its block's first statement.
    fn statement(&mut self, statement: &Statement, block_start: usize) {
        let code = self.code;
        let plan = self.plan;
        let Statement { behaviour, origin, row, .. } = *statement;
        let is_rematerialized = |range| plan.is_spilled(range) && plan.0[range].constant.is_some();
        if behaviour == Behaviour::Constant && code.written_by(statement).any(is_rematerialized) {
            return self.out.push(Behaviour::Dropped, origin, row, []);
        }
        for spilled in code.read_by(statement).filter(|&range| plan.is_spilled(range)) {
            self.carry_to_read(spilled, statement, block_start);
        }
        let mut stores = SmallVec::<[(LiveRange, u32); 4]>::new();
        for spilled in code.written_by(statement).filter(|&range| plan.is_spilled(range)) {
            stores.push((self.carry_from_write(spilled, origin as usize), plan.0[spilled].slot));
        }
        let carried = |&reference: &Reference| match self.carriers[reference.range] {
            Some(carrier) => Reference { range: carrier.range, ..reference },
            None => reference,
        };
        self.out.push(behaviour, origin, row, code.references_of(statement).iter().map(carried));
        stores.sort_unstable();
        stores.dedup();
        for (range, slot) in stores {
            self.out.push(Behaviour::Spill(slot), origin, row, [Reference { range, writes: false }]);
        }
    }

    fn carry_to_read(&mut self, spilled: LiveRange, user: &Statement, block_start: usize) {
        let at = user.origin as usize;
        let reading = Point::Reading.of(at);
        let range = match self.carriers[spilled] {
            Some(carrier) if carrier.counted_until > reading => carrier.range,
            Some(carrier) if self.can_keep(spilled, carrier, reading, block_start) => {
                for units in &mut self.pressure[carrier.counted_until..reading] {
                    *units += self.code.width(spilled);
                }
                carrier.range
            }
            _ => self.reload(spilled, user),
        };
        let counted_until = if user.writes_early() { Point::Reading.of(at + 1) } else { Point::Writing.of(at) };
        self.carriers[spilled] = Some(Carrier { range, counted_until });
    }

    fn can_keep(&self, spilled: LiveRange, carrier: Carrier, until: usize, block_start: usize) -> bool {
        let since = carrier.counted_until;
        let is_near = since > Point::Reading.of(block_start) && until - since <= Point::Reading.of(KEEP_STATEMENTS);
        let has_room = |units: &u32| units + self.code.width(spilled) + KEEP_SLACK <= self.limit;
        self.plan.0[spilled].home == Home::Memory && is_near && self.pressure[since..until].iter().all(has_room)
    }

    /// What a statement both reads and writes stays in one carrier, since one operand can stand for both.
    fn carry_from_write(&mut self, spilled: LiveRange, at: usize) -> LiveRange {
        let range = match self.carriers[spilled] {
            Some(carrier) if carrier.counted_until > Point::Reading.of(at) => carrier.range,
            _ => self.out.add_carrier(spilled),
        };
        self.carriers[spilled] = Some(Carrier { range, counted_until: Point::Reading.of(at + 1) });
        range
    }

    /// Brings a spilled range into a new carrier.
    fn reload(&mut self, spilled: LiveRange, user: &Statement) -> LiveRange {
        let range = self.out.add_carrier(spilled);
        let plan = &self.plan.0[spilled];
        let result = [Reference { range, writes: true }];
        match plan.constant {
            Some(definition) => self.out.push(Behaviour::Rematerialized, definition, user.row, result),
            None => self.out.push(Behaviour::Reload(plan.slot), user.origin, user.row, result),
        }
        range
    }
}
