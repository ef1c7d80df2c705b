//! Picks a register for each group, one group after another.
//!
//! Interference is not kept as a graph, whose size would be the pressure times the length. Each of the hardware's
//! registers has a bit for each position instead, and a group fits where its members' intervals find only free bits.

use std::cmp::Reverse;

use super::File;
use crate::code::*;
use crate::isa::abi;
use crate::liveness::Intervals;

/// A register that was in use within so many positions may still be awaited by a slow instruction, so another is
/// preferred while the function's target leaves any.
const COOLING: u32 = 24;

/// Groups are coloured in their order. Wide ones go first, since few places are aligned for them. Among groups of one
/// width, the order of their starts wastes the fewest registers.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Group {
    alignment: Reverse<u32>,
    start: u32,
    first: u32,
}

#[derive(Default)]
pub struct Colourer {
    /// The first register of each group that found no colour.
    pub uncoloured: Vec<u32>,
    groups: Vec<Group>,
    /// For each 64 positions, a word for each colour.
    busy: Vec<u64>,
    colours: usize,
    /// For each group, a register that it is copied to or from, and the member that is.
    partners: Vec<(u32, u8)>,
    /// The intervals of the group at hand: where each word is in `busy` for colour 0, and its bits.
    needs: Vec<(u32, u64)>,
}

/// The words that a range of positions touches, and its bits in each.
#[inline]
fn words_of(start: u32, end: u32) -> impl Iterator<Item = (u32, u64)> {
    (start / 64..end.div_ceil(64)).map(move |word| {
        let from = start.saturating_sub(word * 64);
        let beyond = (word * 64 + 64).saturating_sub(end);
        (word, u64::MAX << from & u64::MAX >> beyond)
    })
}

impl Colourer {
    /// Returns whether every group of this file found a colour.
    pub fn run(&mut self, code: &Code, intervals: &Intervals, file: File, colours: &mut [u32]) -> bool {
        let (most, target) = match file {
            File::Registers => {
                (code.register_limit - abi::HIDDEN_REGISTERS, code.register_target - abi::HIDDEN_REGISTERS)
            }
            File::Predicates => (abi::PREDICATES, abi::PREDICATES),
        };
        self.find_groups(code, intervals, file);
        self.find_partners(code, file);
        for cools in [true, false] {
            let used = self.colour_all(code, intervals, file, (most, if cools { target } else { 0 }), colours);
            if self.uncoloured.is_empty() && used <= target {
                break;
            }
        }
        self.uncoloured.is_empty()
    }

    fn find_groups(&mut self, code: &Code, intervals: &Intervals, file: File) {
        self.groups.clear();
        let mut first = 0;
        while first < code.registers.len() {
            let members = code.group_of(first);
            let segments =
                members.clone().filter(|_| file.holds(code.registers[first])).flat_map(|member| intervals.of(member));
            if let Some(start) =
                segments.filter(|segment| segment.start < segment.end).map(|segment| segment.start).min()
            {
                let alignment = Reverse(members.len().next_power_of_two() as u32);
                self.groups.push(Group { alignment, start, first: first as u32 });
            }
            first = members.end;
        }
        self.groups.sort_unstable();
    }

    fn find_partners(&mut self, code: &Code, file: File) {
        reset(&mut self.partners, code.registers.len(), (NONE, 0));
        for copy in code.insts.iter().filter(|inst| file == File::Registers && inst.is_copy()) {
            for (own, other) in [(copy.results[0], copy.sources[0]), (copy.sources[0], copy.results[0])] {
                let place = code.registers[own.value as usize].place;
                self.partners[own.value as usize - usize::from(place)] = (other.value, place);
            }
        }
    }

    /// Below the second of `bounds`, it prefers registers that have cooled. Returns how many it used.
    fn colour_all(
        &mut self,
        code: &Code,
        intervals: &Intervals,
        file: File,
        (most, target): (u32, u32),
        colours: &mut [u32],
    ) -> u32 {
        self.colours = most as usize;
        reset(&mut self.busy, (2 * code.insts.len()).div_ceil(64) * self.colours, 0);
        for reserved in code.reserved_registers().filter(|_| file == File::Registers) {
            self.busy.iter_mut().skip(reserved as usize).step_by(self.colours).for_each(|word| *word = u64::MAX);
        }
        self.uncoloured.clear();
        for group in &self.groups {
            colours[group.first as usize] = NONE;
        }
        let mut used = 0;
        for index in 0..self.groups.len() {
            let Group { first, start, .. } = self.groups[index];
            let members = code.group_of(first as usize);
            let width = members.len() as u32;
            self.needs.clear();
            for (member, place) in members.clone().zip(0..) {
                let words = intervals.of(member).flat_map(|segment| words_of(segment.start, segment.end));
                self.needs.extend(words.map(|(word, bits)| (word * most + place, bits)));
            }
            let (partner, place) = self.partners[first as usize];
            let wished = colours.get(partner as usize).and_then(|colour| colour.checked_sub(place.into()));
            let wished = wished.filter(|&colour| {
                colour.is_multiple_of(width.next_power_of_two())
                    && colour.saturating_add(width) <= used
                    && self.fits(colour)
            });
            let Some(colour) =
                wished.or_else(|| self.find_cooled(width, start, target)).or_else(|| self.find(width, most))
            else {
                self.uncoloured.push(first);
                continue;
            };
            for &(at, bits) in &self.needs {
                self.busy[(at + colour) as usize] |= bits;
            }
            for (member, colour) in members.zip(colour..) {
                colours[member] = colour;
            }
            used = used.max(colour + width);
        }
        used
    }

    #[inline(always)]
    fn fits(&self, colour: u32) -> bool {
        self.needs.iter().all(|&(at, bits)| self.busy[(at + colour) as usize] & bits == 0)
    }

    #[inline]
    fn find(&self, width: u32, below: u32) -> Option<u32> {
        let (at, bits) = self.needs[0];
        let count = (below + 1).saturating_sub(width) as usize;
        let words = self.busy[at as usize..][..count].iter().zip(0..).step_by(width.next_power_of_two() as usize);
        words.filter(|&(word, _)| word & bits == 0).map(|(_, colour)| colour).find(|&colour| self.fits(colour))
    }

    fn find_cooled(&mut self, width: u32, start: u32, below: u32) -> Option<u32> {
        let own = self.needs.len();
        for (word, bits) in words_of(start.saturating_sub(COOLING), start) {
            self.needs.extend((0..width).map(|place| (word * self.colours as u32 + place, bits)));
        }
        let found = self.find(width, below);
        self.needs.truncate(own);
        found
    }
}
