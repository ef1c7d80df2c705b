//! Which variables are live where, and the set that a backward walk through a block keeps.

use std::ops::Range;

use heddle_components::prelude::*;

use super::code::{Code, Statement, Variable};

pub struct Liveness {
    /// The blocks at whose ends a variable is live form runs. These are the variables whose runs start at each block,
    /// and those whose runs end there.
    starting: Lists<Block, Variable>,
    ending: Lists<Block, Variable>,
    /// The first and last statement at which each variable is live or named.
    pub extents: Table<Variable, (u32, u32)>,
    /// Variables that cross blocks but were not followed, because so many do. They count as live everywhere.
    pub unfollowed: Vec<Variable>,
}

/// How many variables are followed through the average block. It keeps the time linear.
const LIVE_PER_BLOCK: usize = 512;

impl Liveness {
    pub fn of(code: &Code) -> Self {
        Self::within(code, LIVE_PER_BLOCK * code.blocks.len() + code.operands.len())
    }

    /// Follows every variable, for code whose pressure is already low.
    pub fn complete(code: &Code) -> Self {
        Self::within(code, usize::MAX)
    }

    /// Walks back from each variable's uses to its definitions, until `budget` pairs of block and variable are found.
    fn within(code: &Code, budget: usize) -> Self {
        let count = code.variable_count();
        let mut extents = Table::default();
        extents.reset(count, (u32::MAX, 0));
        let mut reach = |variable: Variable, at: usize| {
            let (first, last): &mut (u32, u32) = &mut extents[variable];
            (*first, *last) = ((at as u32).min(*first), (at as u32).max(*last));
        };
        let (mut exposed, mut written, mut written_in) = (Vec::new(), Vec::new(), vec![Block::NONE; count]);
        for (statements, block) in code.blocks.iter().zip((0..).map(Block)) {
            for at in statements.clone() {
                for writes in [false, true] {
                    for variable in code.named(&code.statements[at], writes) {
                        reach(variable, at);
                        if written_in[variable.index()] != block {
                            if writes { &mut written } else { &mut exposed }.push((variable, block));
                            written_in[variable.index()] = if writes { block } else { Block::NONE };
                        }
                    }
                }
            }
        }
        let (mut uses, mut definitions) = (Lists::default(), Lists::default());
        uses.fill(count, &exposed);
        definitions.fill(count, &written);

        let mut marks =
            vec![Marks { written: NO_VARIABLE, live_in: NO_VARIABLE, live_out: NO_VARIABLE }; code.blocks.len()];
        let mut stack = Vec::new();
        let mut live_blocks = Vec::new();
        let mut starts = Vec::new();
        let mut ends = Vec::new();
        let mut unfollowed = Vec::new();
        let mut pairs = 0;
        for variable in (0..count).map(Variable::new).filter(|&variable| !uses.of(variable).is_empty()) {
            if pairs > budget {
                unfollowed.push(variable);
                [0, code.statements.len()].into_iter().for_each(|at| reach(variable, at));
                continue;
            }
            definitions.of(variable).iter().for_each(|block: &Block| marks[block.index()].written = variable);
            stack.extend_from_slice(uses.of(variable));
            let mut first_live_in = Block::NONE;
            while let Some(block) = stack.pop() {
                if std::mem::replace(&mut marks[block.index()].live_in, variable) == variable {
                    continue;
                }
                first_live_in = first_live_in.min(block);
                for &from in code.predecessors.of(block) {
                    let mark = &mut marks[from.index()];
                    if std::mem::replace(&mut mark.live_out, variable) != variable {
                        live_blocks.push(from);
                        stack.extend((mark.written != variable).then_some(from));
                    }
                }
            }
            reach(variable, code.blocks[first_live_in.index()].start);
            pairs += live_blocks.len();
            let is_live_out = |block: usize| marks.get(block).is_some_and(|mark| mark.live_out == variable);
            for block in live_blocks.drain(..) {
                if !is_live_out(block.index().wrapping_sub(1)) {
                    starts.push((block, variable));
                }
                if !is_live_out(block.index() + 1) {
                    ends.push((block, variable));
                    reach(variable, code.blocks[block.index()].end);
                }
            }
        }
        let mut liveness = Self { starting: Lists::default(), ending: Lists::default(), extents, unfollowed };
        liveness.starting.fill(code.blocks.len(), &starts);
        liveness.ending.fill(code.blocks.len(), &ends);
        liveness
    }

    /// Visits the statements of each block in order, with what is live at its end.
    pub fn for_each_block(&self, code: &Code, mut visit: impl FnMut(Range<usize>, &[Variable])) {
        let mut live_out = Live::new(code);
        for (statements, block) in code.blocks.iter().zip((0..).map(Block)) {
            self.starting.of(block).iter().for_each(|&variable| live_out.insert(variable));
            visit(statements.clone(), &live_out.members);
            self.ending.of(block).iter().for_each(|&variable| live_out.remove(variable));
        }
    }

    /// The most units that are live at once.
    pub fn peak(&self, code: &Code) -> u32 {
        let mut live = Live::new(code);
        let mut peak = 0;
        self.for_each_block(code, |statements, live_out| {
            live.start(live_out.iter().copied());
            for statement in code.statements[statements].iter().rev() {
                live.step(statement, |live, _| peak = peak.max(live.units));
            }
        });
        peak + self.unfollowed.iter().map(|&variable| code.width(variable)).sum::<u32>()
    }
}

/// Of one block: the last variable that was found to be written in it, live at its start, and live at its end.
#[derive(Clone, Copy)]
struct Marks {
    written: Variable,
    live_in: Variable,
    live_out: Variable,
}

const NO_VARIABLE: Variable = Variable(u32::MAX);

/// The two points of a statement at which pressure is counted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Point {
    Reading,
    Writing,
}

pub struct Live<'c> {
    code: &'c Code,
    pub members: Vec<Variable>,
    /// Each member's index in `members`; anything for other variables.
    places: Vec<u32>,
    pub units: u32,
}

impl<'c> Live<'c> {
    pub fn new(code: &'c Code) -> Self {
        Self { code, members: Vec::new(), places: vec![0; code.variable_count()], units: 0 }
    }

    pub fn start(&mut self, variables: impl Iterator<Item = Variable>) {
        self.members.clear();
        self.units = 0;
        variables.for_each(|variable| self.insert(variable));
    }

    #[inline]
    fn has(&self, variable: Variable) -> bool {
        self.members.get(self.places[variable.index()] as usize) == Some(&variable)
    }

    #[inline]
    fn insert(&mut self, variable: Variable) {
        if !self.has(variable) {
            self.places[variable.index()] = self.members.len() as u32;
            self.members.push(variable);
            self.units += self.code.width(variable);
        }
    }

    #[inline]
    pub fn remove(&mut self, variable: Variable) {
        if self.has(variable) {
            let place = self.places[variable.index()];
            self.members.swap_remove(place as usize);
            self.members.get(place as usize).into_iter().for_each(|moved| self.places[moved.index()] = place);
            self.units -= self.code.width(variable);
        }
    }

    /// Moves from after `statement` to before it, and shows `visit` the set at both of its points.
    #[inline]
    pub fn step(&mut self, statement: &Statement, mut visit: impl FnMut(&mut Self, Point)) {
        let code = self.code;
        for operand in code.operands_of(statement).iter().filter(|operand| operand.writes || statement.writes_early()) {
            self.insert(operand.variable);
        }
        visit(self, Point::Writing);
        code.named(statement, true).for_each(|variable| self.remove(variable));
        code.named(statement, false).for_each(|variable| self.insert(variable));
        visit(self, Point::Reading);
    }
}
