//! Which variables are live where, and the set that a backward walk through a block keeps.

use heddle_components::prelude::*;

use super::code::{Code, Statement, Variable};

pub struct Liveness {
    /// What is live at the end of each block.
    pub live_out: Lists<Block, Variable>,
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

        // For each block, the last variable found to be written in it, live at its start, and live at its end.
        let mut marks = vec![[None; 3]; code.blocks.len()];
        let (mut pairs, mut stack, mut unfollowed) = (Vec::new(), Vec::new(), Vec::new());
        for variable in (0..count).map(Variable::new).filter(|&variable| !uses.of(variable).is_empty()) {
            if pairs.len() > budget {
                unfollowed.push(variable);
                [0, code.statements.len()].into_iter().for_each(|at| reach(variable, at));
                continue;
            }
            definitions.of(variable).iter().for_each(|block: &Block| marks[block.index()][0] = Some(variable));
            stack.extend_from_slice(uses.of(variable));
            while let Some(block) = stack.pop() {
                if marks[block.index()][1].replace(variable) == Some(variable) {
                    continue;
                }
                reach(variable, code.blocks[block.index()].start);
                for &from in code.predecessors.of(block) {
                    if marks[from.index()][2].replace(variable) != Some(variable) {
                        pairs.push((from, variable));
                        reach(variable, code.blocks[from.index()].end);
                        stack.extend((marks[from.index()][0] != Some(variable)).then_some(from));
                    }
                }
            }
        }
        let mut live_out = Lists::default();
        live_out.fill(code.blocks.len(), &pairs);
        Self { live_out, extents, unfollowed }
    }

    /// The most units that are live at once.
    pub fn peak(&self, code: &Code) -> u32 {
        let (mut live, mut peak) = (Live::new(code), 0);
        for (block, statements) in code.blocks.iter().enumerate() {
            live.start(self.live_out.of(Block::new(block)).iter().copied());
            for statement in code.statements[statements.clone()].iter().rev() {
                live.step(statement, |live, _| peak = peak.max(live.units));
            }
        }
        peak + self.unfollowed.iter().map(|&variable| code.width(variable)).sum::<u32>()
    }
}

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
