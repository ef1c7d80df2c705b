//! Which ranges are live where, and the set that a backward walk through a block keeps.
//!
//! Each range is followed back from its uses to its definitions, so the work is that of the result's size.

use heddle_components::prelude::*;

use super::skeleton::{LiveRange, Skeleton, Statement};

#[derive(Default)]
pub struct RangeLiveness {
    /// The blocks at whose ends a range is live form runs. These are the ranges whose runs start at each block, and
    /// those whose runs end there.
    starting: Lists<Block, LiveRange>,
    ending: Lists<Block, LiveRange>,
    pub extents: Table<LiveRange, StatementExtent>,
    /// Ranges that cross blocks but were not followed, because so many do. They count as live everywhere.
    pub unfollowed: Vec<LiveRange>,
}

/// The first and the last statement at which a range is live or named.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct StatementExtent {
    pub first: u32,
    pub last: u32,
}

impl StatementExtent {
    const EMPTY: Self = Self { first: u32::MAX, last: 0 };

    fn include(&mut self, statement: usize) {
        self.first = self.first.min(statement as u32);
        self.last = self.last.max(statement as u32);
    }
}

/// How many ranges are followed through the average block. It keeps the time linear.
const LIVE_PER_BLOCK: usize = 512;

impl RangeLiveness {
    pub fn of(code: &Skeleton) -> Self {
        Self::within(code, LIVE_PER_BLOCK * code.flow.block_count() + code.references.len())
    }

    /// Follows every range, for code whose pressure is already low.
    pub fn complete(code: &Skeleton) -> Self {
        Self::within(code, usize::MAX)
    }

    /// Follows ranges until `budget` pairs of block and range are found.
    fn within(code: &Skeleton, budget: usize) -> Self {
        let mut liveness = Self::default();
        let occurrences = Occurrences::of(code, &mut liveness.extents);
        let mut search = LivenessSearch::new(code);
        let mut starts = Vec::new();
        let mut ends = Vec::new();
        let mut pairs = 0;
        for range in code.all_ranges().filter(|&range| !occurrences.exposed_uses.of(range).is_empty()) {
            let extent = &mut liveness.extents[range];
            if pairs > budget {
                liveness.unfollowed.push(range);
                extent.include(0);
                extent.include(code.statements.len());
                continue;
            }
            let first_live_in = search.follow(code, range, &occurrences);
            extent.include(code.blocks[first_live_in].start);
            pairs += search.live_out.len();
            for &block in &search.live_out {
                if block == Block::ENTRY || !search.is_live_out(Block(block.0 - 1), range) {
                    starts.push((block, range));
                }
                if !search.is_live_out(Block(block.0 + 1), range) {
                    ends.push((block, range));
                    extent.include(code.blocks[block].end);
                }
            }
        }
        liveness.starting.fill(code.flow.block_count(), &starts);
        liveness.ending.fill(code.flow.block_count(), &ends);
        liveness
    }

    /// Visits the blocks in order, each with what is live at its end.
    pub fn for_each_block(&self, code: &Skeleton, mut visit: impl FnMut(Block, &[LiveRange])) {
        let mut live_out = LiveSet::new(code);
        for block in code.flow.blocks() {
            for &range in self.starting.of(block) {
                live_out.insert(range);
            }
            visit(block, &live_out.members);
            for &range in self.ending.of(block) {
                live_out.remove(range);
            }
        }
    }

    /// The most units that are live at once.
    pub fn peak(&self, code: &Skeleton) -> u32 {
        let mut live = LiveSet::new(code);
        let mut peak = 0;
        self.for_each_block(code, |block, live_out| {
            live.reset(live_out.iter().copied());
            for statement in code.statements_of(block).iter().rev() {
                live.step_back(statement, |live, _| peak = peak.max(live.units));
            }
        });
        peak + self.unfollowed.iter().map(|&range| code.width(range)).sum::<u32>()
    }
}

/// The blocks that name each range.
#[derive(Default)]
struct Occurrences {
    /// Those that read it before they write it.
    exposed_uses: Lists<LiveRange, Block>,
    definitions: Lists<LiveRange, Block>,
}

impl Occurrences {
    /// Also makes each extent hold the statements that name its range.
    fn of(code: &Skeleton, extents: &mut Table<LiveRange, StatementExtent>) -> Self {
        extents.reset(code.range_count(), StatementExtent::EMPTY);
        let mut last_written_in = Table::default();
        last_written_in.reset(code.range_count(), Block::NONE);
        let mut exposed_uses = Vec::new();
        let mut definitions = Vec::new();
        for block in code.flow.blocks() {
            for at in code.blocks[block].clone() {
                for range in code.read_by(&code.statements[at]) {
                    extents[range].include(at);
                    if last_written_in[range] != block {
                        exposed_uses.push((range, block));
                    }
                }
                for range in code.written_by(&code.statements[at]) {
                    extents[range].include(at);
                    if last_written_in[range] != block {
                        last_written_in[range] = block;
                        definitions.push((range, block));
                    }
                }
            }
        }
        let mut occurrences = Self::default();
        occurrences.exposed_uses.fill(code.range_count(), &exposed_uses);
        occurrences.definitions.fill(code.range_count(), &definitions);
        occurrences
    }
}

/// Follows one range at a time.
struct LivenessSearch {
    marks: Table<Block, Marks>,
    pending: Vec<Block>,
    /// The blocks at whose ends the last range is live.
    live_out: Vec<Block>,
}

/// Of one block: the last range that was found to be written in it, live at its start, and live at its end.
#[derive(Clone, Copy)]
struct Marks {
    written: LiveRange,
    live_in: LiveRange,
    live_out: LiveRange,
}

impl LivenessSearch {
    fn new(code: &Skeleton) -> Self {
        const NONE: LiveRange = LiveRange(u32::MAX);
        let mut marks = Table::default();
        marks.reset(code.flow.block_count(), Marks { written: NONE, live_in: NONE, live_out: NONE });
        Self { marks, pending: Vec::new(), live_out: Vec::new() }
    }

    /// Returns the first block at whose start the range is live.
    fn follow(&mut self, code: &Skeleton, range: LiveRange, occurrences: &Occurrences) -> Block {
        for &block in occurrences.definitions.of(range) {
            self.marks[block].written = range;
        }
        self.live_out.clear();
        self.pending.extend_from_slice(occurrences.exposed_uses.of(range));
        let mut first_live_in = Block::NONE;
        while let Some(block) = self.pending.pop() {
            if self.marks[block].live_in == range {
                continue;
            }
            self.marks[block].live_in = range;
            first_live_in = first_live_in.min(block);
            for &predecessor in code.flow.predecessors.of(block) {
                let marks = &mut self.marks[predecessor];
                if marks.live_out != range {
                    marks.live_out = range;
                    self.live_out.push(predecessor);
                    if marks.written != range {
                        self.pending.push(predecessor);
                    }
                }
            }
        }
        first_live_in
    }

    fn is_live_out(&self, block: Block, range: LiveRange) -> bool {
        self.marks.get(block).is_some_and(|marks| marks.live_out == range)
    }
}

/// The two points of a statement at which pressure is counted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Point {
    Reading,
    Writing,
}

impl Point {
    /// Its place among all the points of a function.
    #[inline]
    pub fn of(self, statement: usize) -> usize {
        match self {
            Self::Reading => 2 * statement,
            Self::Writing => 2 * statement + 1,
        }
    }
}

/// A sparse set of ranges, and the units that they take.
pub struct LiveSet<'c> {
    code: &'c Skeleton,
    pub members: Vec<LiveRange>,
    /// Each member's index in `members`; anything for other ranges.
    places: Vec<u32>,
    pub units: u32,
}

impl<'c> LiveSet<'c> {
    pub fn new(code: &'c Skeleton) -> Self {
        Self { code, members: Vec::new(), places: vec![0; code.range_count()], units: 0 }
    }

    pub fn reset(&mut self, ranges: impl Iterator<Item = LiveRange>) {
        self.members.clear();
        self.units = 0;
        for range in ranges {
            self.insert(range);
        }
    }

    #[inline]
    fn contains(&self, range: LiveRange) -> bool {
        self.members.get(self.places[range.index()] as usize) == Some(&range)
    }

    #[inline]
    fn insert(&mut self, range: LiveRange) {
        if !self.contains(range) {
            self.places[range.index()] = self.members.len() as u32;
            self.members.push(range);
            self.units += self.code.width(range);
        }
    }

    #[inline]
    pub fn remove(&mut self, range: LiveRange) {
        if self.contains(range) {
            let place = self.places[range.index()];
            self.members.swap_remove(place as usize);
            if let Some(moved) = self.members.get(place as usize) {
                self.places[moved.index()] = place;
            }
            self.units -= self.code.width(range);
        }
    }

    /// Moves from after `statement` to before it, and shows `visit` the set at both of its points.
    #[inline]
    pub fn step_back(&mut self, statement: &Statement, mut visit: impl FnMut(&mut Self, Point)) {
        let code = self.code;
        for reference in code.references_of(statement) {
            if reference.writes || statement.writes_early() {
                self.insert(reference.range);
            }
        }
        visit(self, Point::Writing);
        for range in code.written_by(statement) {
            self.remove(range);
        }
        for range in code.read_by(statement) {
            self.insert(range);
        }
        visit(self, Point::Reading);
    }
}
