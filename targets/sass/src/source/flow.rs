//! The blocks of a [`Source`], and which of its registers behave as SSA values.

use std::ops::Range;

use heddle_components::machine::Operation;

use super::{CARRY, Extras, Source, Statement, Term};
use crate::code::{NONE, reset};
use crate::graph::Dominators;

pub struct SourceBlock {
    /// Without its label. Only the last can be a branch, a return or the like.
    pub statements: Range<usize>,
    pub next: [u32; 2],
}

#[derive(Clone, Copy, Default)]
pub struct RegisterUse {
    writes: u32,
    /// The last block that was seen to write it.
    written_in: u32,
    /// Whether a block reads it before writing it.
    pub crosses_blocks: bool,
    /// Whether, on entry to such a block, it may hold the result of any but its one write.
    pub is_variable: bool,
}

#[derive(Default)]
pub struct Flow {
    /// In layout order. Nothing branches to the first.
    pub blocks: Vec<SourceBlock>,
    pub registers: Vec<RegisterUse>,
    pub dominators: Dominators,
    block_of_label: Vec<u32>,
    edges: Vec<(u32, u32)>,
    /// Each register that a block reads before writing it, with that block.
    exposed: Vec<(u32, u32)>,
}

impl Flow {
    pub fn compute(&mut self, source: &Source) {
        self.find_blocks(source);
        self.link_blocks(source);
        self.dominators.compute(self.blocks.len(), 0, &self.edges);
        self.classify_registers(source);
    }

    fn find_blocks(&mut self, source: &Source) {
        self.blocks.clear();
        reset(&mut self.block_of_label, source.labels as usize, NONE);
        let mut start = 0;
        for (at, statement) in source.statements.iter().enumerate() {
            match source.forms[statement.form as usize].operation {
                Operation::Label => {
                    if start != at || self.blocks.is_empty() {
                        self.blocks.push(SourceBlock { statements: start..at, next: [NONE; 2] });
                    }
                    if let [Term::Label(label)] = *source.terms_of(statement) {
                        self.block_of_label[label as usize] = self.blocks.len() as u32;
                    }
                }
                Operation::Branch | Operation::Return | Operation::Exit | Operation::Trap => {
                    self.blocks.push(SourceBlock { statements: start..at + 1, next: [NONE; 2] });
                }
                _ => continue,
            }
            start = at + 1;
        }
        self.blocks.push(SourceBlock { statements: start..source.statements.len(), next: [NONE; 2] });
    }

    fn link_blocks(&mut self, source: &Source) {
        self.edges.clear();
        let count = self.blocks.len() as u32;
        for (block, index) in self.blocks.iter_mut().zip(0..) {
            let following = if index + 1 < count { index + 1 } else { NONE };
            let last = source.statements[block.statements.clone()].last();
            block.next = match last.map(|last| (source.forms[last.form as usize].operation, last)) {
                Some((Operation::Return | Operation::Exit | Operation::Trap, _)) => [NONE; 2],
                Some((Operation::Branch, branch)) => {
                    let [Term::Label(label)] = *source.terms_of(branch) else { continue };
                    [self.block_of_label[label as usize], if branch.guard == Term::Missing { NONE } else { following }]
                }
                _ => [following, NONE],
            };
            self.edges.extend(block.next.iter().filter(|&&next| next != NONE).map(|&next| (index, next)));
        }
    }

    fn classify_registers(&mut self, source: &Source) {
        reset(&mut self.registers, source.classes.len(), RegisterUse { written_in: NONE, ..RegisterUse::default() });
        self.exposed.clear();
        for index in (0..self.blocks.len()).filter(|&index| self.dominators.is_reached(index)) {
            for statement in &source.statements[self.blocks[index].statements.clone()] {
                note_registers(source, statement, index as u32, &mut self.registers, &mut self.exposed);
            }
        }
        for &(register, block) in &self.exposed {
            let register = &mut self.registers[register as usize];
            let is_dominated = || {
                register.written_in < block && self.dominators.dominates(register.written_in as usize, block as usize)
            };
            register.is_variable |= register.writes > 1 || (register.writes == 1 && !is_dominated());
            register.crosses_blocks = true;
        }
    }
}

#[inline]
fn note_registers(
    source: &Source,
    statement: &Statement,
    block: u32,
    registers: &mut [RegisterUse],
    exposed: &mut Vec<(u32, u32)>,
) {
    let form = &source.forms[statement.form as usize];
    let terms = source.terms_of(statement);
    let (results, operands) = terms.split_at(usize::from(form.has_result).min(terms.len()));
    let mut read = |term: &Term| {
        if let Term::Register(register) | Term::Not(register) = *term
            && registers[register as usize].written_in != block
        {
            exposed.push((register, block));
        }
    };
    read(&statement.guard);
    for operand in operands {
        match *operand {
            Term::Address(base, _) => read(&source.terms[base as usize]),
            _ => source.members(operand).iter().for_each(&mut read),
        }
    }
    if form.extras.contains(Extras::CARRY_IN) {
        read(&Term::Register(CARRY));
    }
    let carry = form.extras.contains(Extras::CARRY_OUT).then_some(&Term::Register(CARRY));
    for result in results.iter().flat_map(|result| source.members(result)).chain(carry) {
        if let Term::Register(register) = *result {
            registers[register as usize].writes += 1;
            registers[register as usize].written_in = block;
        }
    }
}
