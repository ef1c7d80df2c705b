//! Turns reads and writes of variables into SSA values.
//!
//! A pass reports each write and read, block by block in the order of `Cfg::order`. `finish` then gives every read
//! the value that reaches it. A phi is made only where a read needs one, so no dead phi ever exists.
//!
//! The places for phis are the iterated dominance frontier of the writes. That can be most of the function even for a
//! variable that lives in a few blocks, and a live range can be most of it where the frontier is small. So the two are
//! searched in turn, under a growing budget, and if the live range is done first it prunes the frontier.

use heddle_components::id;
use heddle_components::prelude::*;

id!(Variable);

/// The steps that a search may take at first, besides a few for each read and write.
const FIRST_BUDGET: usize = 64;
/// The longest that the dominance frontiers may be on average.
const FRONTIER_PER_BLOCK: usize = 32;

/// Which blocks of a frontier can matter to a variable.
#[derive(Clone, Copy)]
enum Pruning {
    /// Those that this block strictly dominates.
    Region(Block),
    /// Those that the search of this number found live.
    LiveRange(u32),
}

#[derive(Clone, Copy)]
struct State {
    ty: Type,
    /// The block of the latest write or read, and what the variable holds there.
    block: Block,
    value: Value,
    /// The index in `Ssa::writes` of that block's write, if it has one.
    write: Option<u32>,
}

/// A block that gives a variable a value.
#[derive(Clone, Copy, Default)]
struct Definition {
    block: Block,
    /// The value at the block's end, where the block writes the variable.
    last: Value,
    is_join: bool,
    phi: Value,
    /// The nearest definition that dominates this one.
    above: Option<u32>,
}

/// The last search that put a definition in a block, and its index in `Ssa::definitions`.
#[derive(Clone, Copy, Default)]
struct Mark {
    search: u32,
    index: u32,
}

#[derive(Default)]
pub struct Ssa {
    variables: Table<Variable, State>,
    writes: Vec<(Variable, (Block, Value))>,
    /// Reads that no write precedes in their block.
    reads: Vec<(Variable, (Block, Value))>,
    writes_of: Lists<Variable, (Block, Value)>,
    reads_of: Lists<Variable, (Block, Value)>,
    frontiers: Lists<Block, Block>,
    /// False where they would take quadratic space, as in a deep nest of `do` loops.
    has_frontiers: bool,
    pairs: Vec<(Block, Block)>,
    marks: Table<Block, Mark>,
    /// While frontiers are found, the join that was last added to that of each block.
    last_join: Table<Block, Block>,
    /// Of the searches that set `marks` and `live_in`, the number of the latest.
    search: u32,
    /// For each block, the last search that found the variable live at its start, and the last that found it written.
    live_in: Table<Block, u32>,
    written: Table<Block, u32>,
    live_blocks: Vec<Block>,
    live_joins: Vec<Block>,
    definitions: Vec<Definition>,
    /// From each position in `Cfg::order` on, the nearest dominating definition.
    nearest_from: Vec<(u32, Option<u32>)>,
    unfilled: Vec<(Block, Value)>,
    operands: Vec<Value>,
}

impl Ssa {
    pub fn variable(&mut self, ty: Type) -> Variable {
        self.variables.0.push(State { ty, block: Block::NONE, value: Value::NONE, write: None });
        Variable::new(self.variables.0.len() - 1)
    }

    #[inline]
    pub fn write(&mut self, variable: Variable, block: Block, value: Value) {
        let state = &mut self.variables[variable];
        match state.write {
            Some(index) if state.block == block => self.writes[index as usize] = (variable, (block, value)),
            _ => {
                state.write = Some(self.writes.len() as u32);
                self.writes.push((variable, (block, value)));
            }
        }
        state.block = block;
        state.value = value;
    }

    /// What the variable holds at this point of `block`. It may be a stand-in, which `finish` replaces.
    #[inline]
    pub fn read(&mut self, f: &mut Func, variable: Variable, block: Block) -> Value {
        let state = &mut self.variables[variable];
        if state.block != block {
            *state =
                State { ty: state.ty, block, value: f.add(Inst::new(Op::None, state.ty, []), Loc(0)), write: None };
            self.reads.push((variable, (block, state.value)));
        }
        state.value
    }

    /// Replaces the stand-ins, and forgets the variables. Operands still name them, as replaced values.
    pub fn finish(&mut self, f: &mut Func, cfg: &Cfg) {
        let count = self.variables.0.len();
        if !self.reads.is_empty() {
            self.writes_of.fill(count, &self.writes);
            self.reads_of.fill(count, &self.reads);
            let reads_of = std::mem::take(&mut self.reads_of);
            let mut is_prepared = false;
            for variable in (0..count).map(Variable::new) {
                let reads = reads_of.of(variable);
                if let &[(home, value)] = self.writes_of.of(variable)
                    && reads.iter().all(|&(block, _)| block != home && cfg.dominates(home, block))
                {
                    reads.iter().for_each(|&(_, read)| replace_read(f, read, value));
                } else if !reads.is_empty() {
                    if !is_prepared {
                        is_prepared = true;
                        self.find_frontiers(f, cfg);
                    }
                    self.place_definitions(cfg, variable, reads);
                    self.find_nearest_definitions(cfg);
                    self.answer(f, cfg, self.variables[variable].ty, reads);
                }
            }
            self.reads_of = reads_of;
        }
        self.variables.0.clear();
        self.writes.clear();
        self.reads.clear();
    }

    fn find_frontiers(&mut self, f: &Func, cfg: &Cfg) {
        self.search = 0;
        self.live_in.0.clear();
        self.written.0.clear();
        self.pairs.clear();
        self.marks.reset(f.block_count(), Mark::default());
        self.last_join.reset(f.block_count(), Block::NONE);
        for &join in cfg.order.iter().filter(|&&block| cfg.predecessors(block).len() > 1) {
            for &(mut runner) in cfg.predecessors(join) {
                while runner != cfg.dominator(join) && self.last_join[runner] != join {
                    self.last_join[runner] = join;
                    if self.pairs.len() > cfg.order.len() * FRONTIER_PER_BLOCK {
                        self.has_frontiers = false;
                        return;
                    }
                    self.pairs.push((runner, join));
                    runner = cfg.dominator(runner);
                }
            }
        }
        self.frontiers.fill(f.block_count(), &self.pairs);
        self.has_frontiers = true;
    }

    /// Lists the variable's writes, and the blocks where they meet.
    fn place_definitions(&mut self, cfg: &Cfg, variable: Variable, reads: &[(Block, Value)]) {
        let mut budget = FIRST_BUDGET + 4 * (self.writes_of.of(variable).len() + reads.len());
        if !self.has_frontiers {
            self.find_live_range(cfg, variable, reads, usize::MAX);
            return self.join_throughout_live_range(cfg, variable);
        }
        let region = self.region_of(cfg, variable, reads);
        while !self.follow_frontiers(cfg, variable, budget, Pruning::Region(region)) {
            if self.find_live_range(cfg, variable, reads, budget) {
                self.follow_frontiers(cfg, variable, usize::MAX, Pruning::LiveRange(self.search));
                return;
            }
            budget *= 4;
        }
    }

    /// The last write that strictly dominates every read, or else the entry. No phi outside what it dominates matters.
    fn region_of(&self, cfg: &Cfg, variable: Variable, reads: &[(Block, Value)]) -> Block {
        let blocks = reads.iter().map(|&(block, _)| block);
        let ends =
            [blocks.clone().min_by_key(|&block| cfg.position(block)), blocks.max_by_key(|&block| cfg.position(block))];
        let is_above = |write: Block| ends.iter().flatten().all(|&read| write != read && cfg.dominates(write, read));
        self.writes_of
            .of(variable)
            .iter()
            .map(|&(block, _)| block)
            .rfind(|&write| is_above(write))
            .unwrap_or(Block::ENTRY)
    }

    fn start_definitions(&mut self, cfg: &Cfg, variable: Variable) {
        self.search += 1;
        self.definitions.clear();
        for &(block, last) in self.writes_of.of(variable).iter().filter(|(block, _)| cfg.is_reachable(*block)) {
            self.marks[block] = Mark { search: self.search, index: self.definitions.len() as u32 };
            self.definitions.push(Definition { block, last, ..Definition::default() });
        }
    }

    fn add_join(&mut self, block: Block) {
        if self.marks[block].search != self.search {
            self.marks[block] = Mark { search: self.search, index: self.definitions.len() as u32 };
            self.definitions.push(Definition { block, ..Definition::default() });
        }
        self.definitions[self.marks[block].index as usize].is_join = true;
    }

    /// Without frontiers, each join in the live range may get a phi. `gvn` removes the needless ones.
    fn join_throughout_live_range(&mut self, cfg: &Cfg, variable: Variable) {
        self.start_definitions(cfg, variable);
        while let Some(block) = self.live_joins.pop() {
            self.add_join(block);
        }
    }

    /// False if it would take more than `budget` steps.
    fn follow_frontiers(&mut self, cfg: &Cfg, variable: Variable, mut budget: usize, pruning: Pruning) -> bool {
        self.start_definitions(cfg, variable);
        let mut done = 0;
        while let Some(&Definition { block, .. }) = self.definitions.get(done) {
            done += 1;
            let length = self.frontiers.of(block).len();
            if length > budget {
                return false;
            }
            budget -= length;
            for index in 0..length {
                let join = self.frontiers.of(block)[index];
                let matters = match pruning {
                    Pruning::Region(top) => join != top && cfg.dominates(top, join),
                    Pruning::LiveRange(search) => self.live_in[join] == search,
                };
                if matters {
                    self.add_join(join);
                }
            }
        }
        true
    }

    /// Walks back from the reads to the writes. False if it would take more than `budget` steps.
    fn find_live_range(&mut self, cfg: &Cfg, variable: Variable, reads: &[(Block, Value)], mut budget: usize) -> bool {
        self.search += 1;
        self.live_in.grow(self.marks.0.len(), 0);
        self.written.grow(self.marks.0.len(), 0);
        self.writes_of.of(variable).iter().for_each(|&(block, _)| self.written[block] = self.search);
        self.live_blocks.clear();
        self.live_joins.clear();
        self.live_blocks.extend(reads.iter().map(|&(block, _)| block));
        while let Some(block) = self.live_blocks.pop() {
            if std::mem::replace(&mut self.live_in[block], self.search) == self.search {
                continue;
            }
            let predecessors = cfg.predecessors(block);
            if predecessors.len() > budget {
                return false;
            }
            budget -= predecessors.len();
            if predecessors.len() > 1 {
                self.live_joins.push(block);
            }
            self.live_blocks.extend(predecessors.iter().filter(|&&from| self.written[from] != self.search));
        }
        true
    }

    /// Finds which of the definitions is nearest above each block.
    fn find_nearest_definitions(&mut self, cfg: &Cfg) {
        self.definitions.sort_unstable_by_key(|definition| cfg.position(definition.block));

        self.nearest_from.clear();
        self.nearest_from.push((0, None));
        let mut open: Option<u32> = None;
        for index in 0..=self.definitions.len() {
            let position = self.definitions.get(index).map_or(u32::MAX, |next| cfg.position(next.block));
            while let Some(Definition { block, above, .. }) = open.map(|at| self.definitions[at as usize])
                && let end = cfg.position(block) + cfg.nodes[block].size
                && end <= position
            {
                open = above;
                self.nearest_from.push((end, open));
            }
            if let Some(definition) = self.definitions.get_mut(index) {
                definition.above = open.replace(index as u32);
                self.nearest_from.push((position, open));
            }
        }
    }

    fn answer(&mut self, f: &mut Func, cfg: &Cfg, ty: Type, reads: &[(Block, Value)]) {
        for &(block, read) in reads {
            let value = self.lookup(f, cfg, ty, block, false);
            replace_read(f, read, value);
        }
        while let Some((block, phi)) = self.unfilled.pop() {
            self.operands.clear();
            for &from in cfg.predecessors(block) {
                let value = self.lookup(f, cfg, ty, from, true);
                self.operands.push(value);
            }
            f.set_entries(phi, &self.operands, cfg.predecessors(block));
        }
    }

    /// The variable's value at the start or the end of a block.
    fn lookup(&mut self, f: &mut Func, cfg: &Cfg, ty: Type, block: Block, at_end: bool) -> Value {
        let position = cfg.position(block);
        let started = self.nearest_from.partition_point(|&(start, _)| start <= position);
        let (_, mut nearest) = self.nearest_from[started - 1];
        while let Some(index) = nearest {
            let definition = &mut self.definitions[index as usize];
            if definition.last.is_some() && (at_end || definition.block != block) {
                return definition.last;
            }
            if definition.is_join {
                if definition.phi.is_none() {
                    definition.phi = f.add_phi(definition.block, ty, &[], &[]);
                    self.unfilled.push((definition.block, definition.phi));
                }
                return definition.phi;
            }
            nearest = definition.above;
        }
        f.add_undef(ty)
    }
}

#[inline]
fn replace_read(f: &mut Func, read: Value, value: Value) {
    let value = f.resolve_and_shorten(value);
    f.replace(read, value);
}
