//! Gives the two sides of a copy one register, where their lives do not overlap. The innermost loops go first.
//!
//! A register in a group takes the whole group along, so the narrower group must fit into the wider at an aligned
//! place, and none of its members may overlap the one that it lands on.

use std::cmp::Reverse;

use crate::code::*;
use crate::liveness::Intervals;

/// How many segments may be compared for each instruction, on average.
const STEPS_PER_INST: usize = 256;

#[derive(Default)]
pub struct Coalescer {
    /// The register that each has been merged into, or itself.
    leaders: Vec<u32>,
    copies: Vec<(Reverse<u8>, u32)>,
}

impl Coalescer {
    /// A copy that goes leaves a gap, so `intervals` stay true.
    pub fn run(&mut self, code: &mut Code, intervals: &mut Intervals) {
        self.leaders.clear();
        self.leaders.extend(0..code.registers.len() as u32);
        self.copies.clear();
        for block in &code.blocks {
            let copies = block.span().filter(|&at| code.insts[at].is_copy());
            self.copies.extend(copies.map(|at| (Reverse(block.depth), at as u32)));
        }
        if self.copies.is_empty() {
            return;
        }
        self.copies.sort_unstable();
        let mut budget = STEPS_PER_INST * code.insts.len();
        for index in 0..self.copies.len() {
            let copy = &code.insts[self.copies[index].1 as usize];
            let (to, from) = (self.leader(copy.results[0].value as usize), self.leader(copy.sources[0].value as usize));
            self.merge(code, intervals, to, from, &mut budget);
        }
        for inst in &mut code.insts {
            inst.rename(|register| self.leader(register) as u32);
            if inst.is_copy() && inst.results[0] == inst.sources[0] {
                inst.remove();
            }
        }
    }

    #[inline]
    fn leader(&mut self, mut register: usize) -> usize {
        while self.leaders[register] as usize != register {
            self.leaders[register] = self.leaders[self.leaders[register] as usize];
            register = self.leaders[register] as usize;
        }
        register
    }

    fn merge(&mut self, code: &mut Code, intervals: &mut Intervals, a: usize, b: usize, budget: &mut usize) {
        let (narrow, wide) = if code.group_of(a).len() < code.group_of(b).len() { (a, b) } else { (b, a) };
        let (members, host) = (code.group_of(narrow), code.group_of(wide));
        let Some(offset) = (wide - host.start).checked_sub(narrow - members.start) else { return };
        let fits = offset.is_multiple_of(members.len().next_power_of_two()) && offset + members.len() <= host.len();
        let pairs = members.clone().zip(host.start + offset..);
        if members == host || !fits || pairs.clone().any(|(member, place)| intervals.overlap(member, place, budget)) {
            return;
        }
        for (member, place) in pairs {
            intervals.merge(place, member);
            self.leaders[member] = place as u32;
            code.registers[place].is_variable |= code.registers[member].is_variable;
        }
    }
}
