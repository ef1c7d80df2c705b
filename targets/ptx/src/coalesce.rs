//! Leaving SSA: gives the values around each phi one register wherever their live ranges do not overlap.
//!
//! A range is one interval of the printed order, stretched over the cycles that it reaches into. Ranges are coloured
//! in that order, each with the register of the phi that it feeds where that one is free, so there is no graph and
//! the time is linear. What is left becomes copies on the edges.

use bevy_ecs::prelude::Component;
use heddle_components::prelude::*;
use heddle_components::{id, kind};

use super::kind::{Class, Register, RegisterFile};
use super::primitive::ties;
use super::select::{Form, Selection};

pub static PASS: Pass = Pass {
    name: "coalesce",
    summary: "Let the values around each phi share a register",
    needs: &[Analysis::Cfg],
    install: |world| {
        RangeId::register(world);
        world.init_resource::<Selection>();
        world.init_resource::<Assignment>();
        boxed(coalesce)
    },
    ..Pass::BASE
};

id!(
    /// The live range of a value that is copied, by a phi or into a tied result of assembly, or of such a copy. 0 means none.
    RangeId
);

/// An instruction reads at an even position, and writes at the odd one after it.
#[derive(Component, Clone, Copy, Default)]
pub struct LiveRange {
    value: Value,
    start: u32,
    end: u32,
    /// The block that holds `end`.
    last_block: Block,
    /// The first copy that is made of it.
    feeds: RangeId,
    /// Its register; before it has one, that of the first operand to get one.
    register: Register,
}

kind!(RangeId: LiveRange);

/// The value that a phi takes on one edge.
#[derive(Clone, Copy, Default)]
pub struct EdgeCopy {
    pub to: Block,
    pub phi: Value,
    pub source: Value,
    /// It can be made ahead of the branch: the other edge does not need the phi's register, and no cycle is left.
    pub can_precede: bool,
}

#[derive(Resource, Default)]
pub struct Assignment {
    /// Only for the values that have a live range; `emit` numbers the others.
    pub registers: Table<Value, Register>,
    pub file: RegisterFile,
    /// By the block that each edge leaves, in the printed order of the block that it reaches.
    pub copies: Lists<Block, EdgeCopy>,
}

#[derive(Clone, Copy, Default)]
struct Span {
    start: u32,
    end: u32,
    /// Of a block that a backward edge reaches: the end of all that can lead back to it. Otherwise 0.
    cycle_end: u32,
    /// The nearest such block, this one included, whose cycle holds this one.
    cycle: Option<Block>,
    /// The same, without this one.
    outer_cycle: Option<Block>,
}

#[derive(Default)]
struct Scratch {
    range_of: Table<Value, RangeId>,
    spans: Table<Block, Span>,
    copies: Vec<(Block, EdgeCopy)>,
    order: Vec<(u32, RangeId)>,
    open: Vec<Block>,
    inputs: Vec<Value>,
    /// Each register's index with the start and end of a range that has it.
    tenures: Vec<(usize, u32, u32)>,
    /// By class and number: the last position at which the register is live.
    busy: [Vec<u32>; 5],
}

/// How far to follow a chain of copies for a register, and a nest of cycles for the end of a range.
const COPY_STEPS: usize = 64;
const CYCLE_STEPS: usize = 32;

fn coalesce(
    mut function: Function,
    cfg: Single<&Cfg>,
    selection: Res<Selection>,
    mut assignment: ResMut<Assignment>,
    mut ranges: Write<LiveRange>,
    mut scratch: Local<Scratch>,
) {
    let (f, assignment, scratch) = (&function.open(), &mut *assignment, &mut *scratch);
    assignment.registers.reset(f.value_count(), Register::default());
    assignment.file = RegisterFile::default();
    scratch.copies.clear();
    if selection.has_phis || f.state.ops.has(Op::Asm) {
        let ranges = &mut ranges.open();
        scratch.find_ranges(f, &cfg, &selection, ranges);
        scratch.measure(f, &cfg, &selection, ranges);
        scratch.find_cycles(&cfg);
        scratch.colour(f, &selection, ranges, assignment);
        scratch.find_early_copies(f, assignment);
    }
    assignment.copies.fill(f.block_count(), &scratch.copies);
}

impl Scratch {
    fn find_ranges(&mut self, f: &Func, cfg: &Cfg, selection: &Selection, ranges: &mut Column<LiveRange>) {
        self.range_of.reset(f.value_count(), RangeId(0));
        ranges.reset(1, LiveRange::default());
        for &to in &cfg.order {
            for phi in f.phis_of(to).filter(|&phi| selection.choices[phi].form != Form::Nothing) {
                self.range(ranges, phi);
                for (&source, &from) in f.operands(phi).iter().zip(f.blocks_of(phi)) {
                    let root = selection.root(source);
                    if f[root].op != Op::Undef && root != phi {
                        self.copies.push((from, EdgeCopy { to, phi, source, can_precede: false }));
                        self.note_copy(f, ranges, root, phi);
                    }
                }
            }
        }
        if f.state.ops.has(Op::Asm) {
            let is_printed_asm =
                |&value: &Value| f[value].op == Op::Asm && selection.choices[value].form != Form::Nothing;
            for asm in cfg.order.iter().flat_map(|&block| f.values_of(block)).filter(is_printed_asm) {
                self.list_inputs(f, selection, asm);
                for (input, output) in ties(f.program, &f[asm]) {
                    let (source, result) = (self.inputs.get(input).copied(), selection.part(f, asm, output));
                    if let Some(source) = source.filter(|_| result.is_some()) {
                        self.note_copy(f, ranges, source, result);
                    }
                }
            }
        }
    }

    fn range(&mut self, ranges: &mut Column<LiveRange>, value: Value) -> RangeId {
        if self.range_of[value].0 == 0 {
            self.range_of[value] = ranges.push(LiveRange { value, ..LiveRange::default() });
        }
        self.range_of[value]
    }

    fn note_copy(&mut self, f: &Func, ranges: &mut Column<LiveRange>, from: Value, to: Value) {
        if !f[from].op.is_floating() {
            let (from, to) = (self.range(ranges, from), self.range(ranges, to));
            if ranges[from].feeds.0 == 0 {
                ranges[from].feeds = to;
            }
        }
    }

    fn list_inputs(&mut self, f: &Func, selection: &Selection, value: Value) {
        self.inputs.clear();
        selection.for_each_input(f, value, |input| self.inputs.push(selection.root(input)));
    }

    /// Finds where each range starts, and its last use.
    fn measure(&mut self, f: &Func, cfg: &Cfg, selection: &Selection, ranges: &mut Column<LiveRange>) {
        self.spans.reset(f.block_count(), Span::default());
        let mut position = 2;
        for &block in &cfg.order {
            let start = position;
            for value in f.values_of(block) {
                let (op, form) = (f[value].op, selection.choices[value].form);
                if form == Form::Nothing {
                    continue;
                }
                position += 2;
                let mut read = |input: Value, at: u32| {
                    let range = &mut ranges[self.range_of[input]];
                    (range.end, range.last_block) = (range.end.max(at), block);
                };
                let written = match op {
                    Op::Phi => start,
                    // Assembly may write a result before it has read its operands, but the tied ones are copied first.
                    Op::Asm => {
                        let (mut tied, mut index) = (ties(f.program, &f[value]).peekable(), 0);
                        selection.for_each_input(f, value, |input| {
                            let is_tied = tied.next_if(|&(at, _)| at == index).is_some();
                            read(selection.root(input), position - u32::from(is_tied));
                            index += 1;
                        });
                        position
                    }
                    _ => {
                        selection.for_each_input(f, value, |input| read(selection.root(input), position));
                        position + 1
                    }
                };
                selection.for_each_result(f, value, |result| ranges[self.range_of[result]].start = written);
            }
            self.spans[block] = Span { start, end: position + 2, ..Span::default() };
            position += 4;
        }
        // A phi reads its operand at the end of the edge's first block, even where that operand is the phi itself.
        for &to in &cfg.order {
            for phi in f.phis_of(to).filter(|&phi| selection.choices[phi].form != Form::Nothing) {
                for (&operand, &from) in f.operands(phi).iter().zip(f.blocks_of(phi)) {
                    let range = &mut ranges[self.range_of[selection.root(operand)]];
                    if range.end < self.spans[from].end {
                        (range.end, range.last_block) = (self.spans[from].end, from);
                    }
                }
            }
        }
    }

    /// Finds the stretch that each backward edge spans, and widens those that overlap until they nest.
    fn find_cycles(&mut self, cfg: &Cfg) {
        self.open.clear();
        for &block in cfg.order.iter().rev() {
            let latest = cfg.predecessors(block).iter().map(|&from| self.spans[from].end).max().unwrap_or(0);
            if latest > self.spans[block].start {
                let mut end = latest;
                while let Some(inner) = self.open.pop_if(|inner| self.spans[*inner].start < end) {
                    end = end.max(self.spans[inner].cycle_end);
                }
                self.spans[block].cycle_end = end;
                self.open.push(block);
            }
        }
        self.open.clear();
        for &block in &cfg.order {
            let start = self.spans[block].start;
            while self.open.pop_if(|outer| self.spans[*outer].cycle_end < start).is_some() {}
            self.spans[block].outer_cycle = self.open.last().copied();
            if self.spans[block].cycle_end != 0 {
                self.open.push(block);
            }
            self.spans[block].cycle = self.open.last().copied();
        }
    }

    /// A value that is used in a cycle which starts after its definition is live all round that cycle.
    fn end_of(&self, range: &LiveRange) -> u32 {
        let (mut end, mut cycle) = (range.end.max(range.start), self.spans[range.last_block].cycle);
        for _ in 0..CYCLE_STEPS {
            match cycle.map(|header| &self.spans[header]) {
                Some(span) if span.start > range.start => (end, cycle) = (end.max(span.cycle_end), span.outer_cycle),
                _ => return end,
            }
        }
        u32::MAX
    }

    fn colour(&mut self, f: &Func, selection: &Selection, ranges: &mut Column<LiveRange>, assignment: &mut Assignment) {
        self.order.clear();
        self.tenures.clear();
        self.order.extend(ranges.ids().skip(1).map(|id| (ranges[id].start, id)));
        self.order.sort_unstable();
        for busy in &mut self.busy {
            busy.clear();
            busy.push(u32::MAX);
        }
        for &(start, id) in &self.order {
            let range = ranges[id];
            let class = Class::of(f.ty(range.value));
            let end = self.end_of(&range);
            let busy = &mut self.busy[class as usize];
            // A part of a parameter has no start: it is loaded before the first block.
            let is_free = |register: &Register| register.is_some() && busy[register.number() as usize] < start;
            let chain = std::iter::successors(Some(id), |&id| Some(ranges[id].feeds).filter(|phi| phi.0 != 0));
            let operands = f.operands(range.value).iter().filter(|_| f[range.value].op == Op::Phi);
            let sources = operands.map(|&operand| assignment.registers[selection.root(operand)]);
            let mut candidates = chain.take(COPY_STEPS).map(|id| ranges[id].register).chain(sources);
            let register = candidates.find(is_free).unwrap_or_else(|| {
                busy.push(0);
                assignment.file.fresh(class)
            });
            busy[register.number() as usize] = end;
            self.tenures.push((register.index(), start, end));
            assignment.registers[range.value] = register;
            ranges[id].register = register;
            if !ranges[range.feeds].register.is_some() {
                ranges[range.feeds].register = register;
            }
        }
    }

    /// Copies ahead of a branch spare the edge a block of its own. Where such a block sets the accumulators of a
    /// `wgmma`, ptxas runs those instructions one at a time.
    fn find_early_copies(&mut self, f: &Func, assignment: &Assignment) {
        self.tenures.sort_unstable();
        for (from, copy) in self.copies.iter_mut().filter(|(from, _)| f[f.terminator(*from)].op == Op::CondBr) {
            let (register, here) = (assignment.registers[copy.phi].index(), self.spans[*from]);
            let earlier =
                &self.tenures[..self.tenures.partition_point(|&(it, start, _)| (it, start) <= (register, here.end))];
            // The branch reads its condition two positions before the end.
            let is_busy = earlier.last().is_some_and(|&(it, _, end)| it == register && end >= here.end - 2);
            let target = self.spans[copy.to].start;
            let stays = here
                .cycle
                .is_none_or(|header| (self.spans[header].start..self.spans[header].cycle_end).contains(&target));
            copy.can_precede = stays && !is_busy;
        }
    }
}
