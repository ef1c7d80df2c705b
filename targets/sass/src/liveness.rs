//! Which registers are live where: as a list for each block, and as intervals for each register.
//!
//! Instruction `i` reads at position `2i` and writes at `2i + 1`.

use crate::code::*;
use crate::graph::Lists;

#[derive(Default)]
pub struct Liveness {
    pub live_out: Lists,
    predecessors: Lists,
    /// By register: the blocks that read it before writing it, and those that write it.
    readers: Lists,
    writers: Lists,
    /// The last block that did each of those.
    marks: Vec<[u32; 2]>,
    reads: Vec<(u32, u32)>,
    writes: Vec<(u32, u32)>,
    /// By block: the last register that was found to be live into it, live out of it, and written in it.
    stamps: Vec<[u32; 3]>,
    pending: Vec<u32>,
}

impl Liveness {
    /// Walks back from each read to the writes, which takes time in proportion to the answer.
    pub fn compute(&mut self, code: &Code, registers: usize) {
        let blocks = code.blocks.len();
        self.reads.clear();
        if blocks > 1 {
            self.find_reads_and_writes(code, registers);
            let edges = code
                .blocks
                .iter()
                .zip(0..)
                .flat_map(|(block, from)| block.successors().map(move |to| (to as u32, from)));
            self.predecessors.fill(blocks, edges);
            reset(&mut self.stamps, blocks, [NONE; 3]);
            self.reads.clear();
            for register in 0..registers {
                if self.marks[register][0] != NONE {
                    self.follow(register as u32);
                }
            }
        }
        self.live_out.fill(blocks, self.reads.iter().copied());
    }

    fn find_reads_and_writes(&mut self, code: &Code, registers: usize) {
        reset(&mut self.marks, registers, [NONE; 2]);
        self.writes.clear();
        for (block, index) in code.blocks.iter().zip(0..) {
            for inst in &code.insts[block.span()] {
                inst.for_each_read(|register| {
                    let [read_in, written_in] = &mut self.marks[register];
                    if *written_in != index && *read_in != index {
                        *read_in = index;
                        self.reads.push((register as u32, index));
                    }
                });
                inst.for_each_write(|register| {
                    self.marks[register][1] = index;
                    self.writes.push((register as u32, index));
                });
            }
        }
        self.writes.retain(|&(register, _)| self.marks[register as usize][0] != NONE);
        self.readers.fill(registers, self.reads.iter().copied());
        self.writers.fill(registers, self.writes.iter().copied());
    }

    /// Adds to `reads` each block that the register is live out of.
    fn follow(&mut self, register: u32) {
        const IN: usize = 0;
        const OUT: usize = 1;
        const WRITTEN: usize = 2;
        for &block in self.writers.of(register as usize) {
            self.stamps[block as usize][WRITTEN] = register;
        }
        for &block in self.readers.of(register as usize) {
            self.stamps[block as usize][IN] = register;
            self.pending.push(block);
        }
        while let Some(block) = self.pending.pop() {
            for &from in self.predecessors.of(block as usize) {
                let stamps = &mut self.stamps[from as usize];
                if std::mem::replace(&mut stamps[OUT], register) != register {
                    self.reads.push((from, register));
                    if stamps[WRITTEN] != register && std::mem::replace(&mut stamps[IN], register) != register {
                        self.pending.push(from);
                    }
                }
            }
        }
    }
}

#[derive(Clone, Copy)]
pub struct Segment {
    pub start: u32,
    pub end: u32,
    next: u32,
}

/// For each register, the positions at which it is live, as a sorted list of segments.
#[derive(Default)]
pub struct Intervals {
    first: Vec<u32>,
    segments: Vec<Segment>,
}

impl Intervals {
    pub fn compute(&mut self, code: &Code, liveness: &Liveness) {
        reset(&mut self.first, code.registers.len(), NONE);
        self.segments.clear();
        for (index, block) in code.blocks.iter().enumerate().rev() {
            // A segment starts with the block until a write is found.
            let top = 2 * block.start;
            for &register in liveness.live_out.of(index) {
                self.prepend(register as usize, top, 2 * block.end);
            }
            for at in block.span().rev() {
                let written = 2 * at as u32 + 1;
                let inst = &code.insts[at];
                inst.for_each_write(|register| match self.segments.get_mut(self.first[register] as usize) {
                    Some(open) if open.start == top => open.start = written,
                    _ => self.prepend(register, written, written + 1),
                });
                inst.for_each_read(|register| self.prepend(register, top, written));
            }
        }
    }

    #[inline(always)]
    fn prepend(&mut self, register: usize, start: u32, end: u32) {
        let next = self.first[register];
        match self.segments.get_mut(next as usize) {
            Some(first) if first.start <= end => first.start = start,
            _ => {
                self.first[register] = self.segments.len() as u32;
                self.segments.push(Segment { start, end, next });
            }
        }
    }

    #[inline]
    pub fn of(&self, register: usize) -> impl Iterator<Item = Segment> {
        std::iter::successors(self.segments.get(self.first[register] as usize).copied(), |segment| {
            self.segments.get(segment.next as usize).copied()
        })
    }

    pub fn is_live_at(&self, register: usize, position: u32) -> bool {
        self.of(register).find(|segment| segment.end > position).is_some_and(|segment| segment.start <= position)
    }

    /// Takes a step of `budget` for each segment, and says that they overlap once that is spent.
    pub fn overlap(&self, left: usize, right: usize, budget: &mut usize) -> bool {
        let (mut left, mut right) = (self.first[left], self.first[right]);
        while let (Some(a), Some(b)) = (self.segments.get(left as usize), self.segments.get(right as usize)) {
            *budget = budget.saturating_sub(1);
            if *budget == 0 || (a.start < b.end && b.start < a.end) {
                return true;
            }
            if a.end <= b.start { left = a.next } else { right = b.next }
        }
        false
    }

    /// Gives `into` the segments of `from` too. The two must not overlap.
    pub fn merge(&mut self, into: usize, from: usize) {
        let mut heads =
            [std::mem::replace(&mut self.first[into], NONE), std::mem::replace(&mut self.first[from], NONE)];
        let mut last = NONE;
        loop {
            let start_of = |head: u32| self.segments.get(head as usize).map_or(u32::MAX, |segment| segment.start);
            let side = usize::from(start_of(heads[1]) < start_of(heads[0]));
            let Some(&segment) = self.segments.get(heads[side] as usize) else { return };
            let taken = std::mem::replace(&mut heads[side], segment.next);
            match self.segments.get_mut(last as usize) {
                Some(previous) if previous.end == segment.start => {
                    *previous = Segment { start: previous.start, ..segment }
                }
                Some(previous) => previous.next = taken,
                None => self.first[into] = taken,
            }
            if self.segments.get(last as usize).is_none_or(|previous| previous.end != segment.end) {
                last = taken;
            }
            // The rest of one list follows as it is.
            if heads[1 - side] == NONE {
                return;
            }
        }
    }
}
