//! An estimate of register pressure, from one live interval for each value in the order of `LoopNest::blocks`.
//!
//! It counts a value as live on both sides of a branch that it only passes, and knows nothing of ptxas's schedule. So it
//! guides choices of cost, and says where a function is well past a budget, not what it will be given.

use heddle_components::costs;
use heddle_components::prelude::*;

/// How many loops out from a use an interval is extended.
const MOST_LEVELS: usize = 8;

/// From a value's definition to the last position at which it is live.
#[derive(Clone, Copy, Default)]
pub struct Interval {
    pub start: u32,
    pub end: u32,
}

#[derive(Default)]
pub struct Pressure {
    pub intervals: Table<Value, Interval>,
    /// Each value that another block uses, and where.
    far_uses: Vec<(Value, Value)>,
    /// By position, how the pressure changes there.
    changes: Vec<i32>,
    /// By position, how many of those up to it are over the budget.
    crowded: Vec<u32>,
}

impl Pressure {
    /// Tells whether more than `budget` registers are live anywhere.
    pub fn exceeds(&mut self, f: &Func, nest: &LoopNest, loops: Rows<Loop>, budget: usize) -> bool {
        self.intervals.reset(f.value_count(), Interval::default());
        let mut position = 0;
        self.far_uses.clear();
        for &block in &nest.blocks {
            let block_start = position;
            for user in f.values_of(block) {
                position += 1;
                self.intervals[user] = Interval { start: position, end: position };
                if f[user].op == Op::Phi {
                    self.far_uses.extend(f.entries_of(user).map(|(operand, from)| (operand, f.terminator(from))));
                    continue;
                }
                for &operand in f.operands(user) {
                    let interval = &mut self.intervals[operand];
                    if interval.start > block_start {
                        interval.end = position;
                    } else if interval.start != 0 {
                        self.far_uses.push((operand, user));
                    }
                }
            }
        }
        while let Some((value, at)) = self.far_uses.pop() {
            self.extend(f, nest, loops, value, at);
        }

        self.changes.clear();
        self.changes.resize(position as usize + 1, 0);
        for (interval, value) in self.intervals.0.iter().zip(f.all_values()).filter(|(it, _)| it.start != 0) {
            let words = costs::registers(f.ty(value)) as i32;
            self.changes[interval.start as usize] += words;
            self.changes[interval.end as usize] -= words;
        }
        self.crowded.clear();
        let mut live = 0;
        let mut crowded = 0;
        for &change in &self.changes {
            live += change;
            crowded += u32::from(live as usize > budget);
            self.crowded.push(crowded);
        }
        crowded != 0
    }

    /// Makes `value` live up to the instruction `at`, and all round the loops that it enters to get there.
    #[inline]
    fn extend(&mut self, f: &Func, nest: &LoopNest, loops: Rows<Loop>, value: Value, at: Value) {
        let home = f.block_of(value);
        if home == Block::NONE {
            return;
        }
        let mut last = at;
        let mut id = nest.innermost[f.block_of(at)];
        for _ in 0..MOST_LEVELS {
            if id == LoopId::NONE || nest.contains(&loops[id], home) {
                break;
            }
            last = f.terminator(nest.blocks_of(&loops[id])[loops[id].block_count as usize - 1]);
            id = loops[id].parent;
        }
        let end = self.intervals[last].start;
        let interval = &mut self.intervals[value];
        interval.end = interval.end.max(end);
    }

    /// Whether `value` is live at a point that is over the budget.
    #[inline]
    pub fn is_crowded(&self, value: Value) -> bool {
        let Interval { start, end, .. } = self.intervals[value];
        end > start && self.crowded[end as usize - 1] > self.crowded[start as usize]
    }
}
