//! A list scheduler, which orders each block so that latencies overlap.
//!
//! In each cycle it takes the ready instruction with the longest path ahead of it. Going early keeps results live for
//! longer, and registers decide how many warps are resident. So the function has a budget, and an instruction may go
//! ahead of its turn only if the rest, in their old order, would still keep to that. The pressure therefore never rises
//! above the budget, or above what it was.

mod graph;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::code::*;
use crate::isa::latency::PIPES;
use crate::isa::{Op, Traits, abi};
use crate::liveness::Liveness;
use graph::Graph;
pub use graph::expected_latency;

/// How far ahead of its turn an instruction may go.
const WINDOW: usize = 512;
/// How many ready instructions are tried for one whose pipe is free.
const TRIED: usize = 4;
/// The pressure of an instruction that has been scheduled.
const GONE: i16 = i16::MIN / 2;

#[derive(Default)]
pub struct Scheduler {
    graph: Graph,
    /// For registers and for predicates: the pressure at each instruction, if the rest kept their old order.
    profiles: [Vec<i16>; 2],
    /// By when its operands are there, and by height.
    waiting: BinaryHeap<Reverse<u64>>,
    ready: BinaryHeap<u64>,
    /// For each instruction, a list of those that can be tried again once it is scheduled: its first, and each one's next.
    parked: Vec<[u32; 2]>,
    ordered: Vec<Inst>,
}

/// How far a block has come.
struct Progress {
    cycle: u32,
    /// The first instruction that has not been scheduled.
    frontier: usize,
    live: [i16; 2],
    budget: [i16; 2],
    pipes_free_at: [u32; PIPES],
}

impl Scheduler {
    /// `budget` is how many registers may be live.
    pub fn run(&mut self, code: &mut Code, liveness: &Liveness, budget: u32) {
        self.graph.start(code.registers.len());
        for index in 0..code.blocks.len() {
            let mut block = code.blocks[index];
            // A function takes its arguments before anything overwrites them.
            block.start += u32::from(code.insts[block.start as usize].op == Op::Receive);
            if block.span().len() <= 2 {
                continue;
            }
            let live = self.graph.build(code, &block, liveness.live_out.of(index));
            let budget = [budget as i16, abi::PREDICATES as i16 - 1];
            let insts = &mut code.insts[block.start as usize..block.last()];
            self.measure(insts.len(), live);
            self.order(insts, Progress { cycle: 0, frontier: 0, live, budget, pipes_free_at: [0; PIPES] });
            insts.copy_from_slice(&self.ordered);
        }
    }

    fn measure(&mut self, count: usize, mut live: [i16; 2]) {
        self.profiles.iter_mut().for_each(Vec::clear);
        for node in 0..count {
            let deaths = self.graph.count_reads(node, -1);
            let node = &self.graph.nodes[node];
            for kind in 0..2 {
                self.profiles[kind].push(live[kind] - deaths[kind] + node.writes[kind]);
                live[kind] += node.births[kind] - deaths[kind];
            }
        }
        for node in 0..count {
            self.graph.count_reads(node, 1);
        }
    }

    fn make_ready(&mut self, node: usize) {
        self.ready.push(u64::from(self.graph.nodes[node].height) << 32 | u64::from(!(node as u32)));
    }

    fn order(&mut self, insts: &[Inst], mut progress: Progress) {
        self.ordered.clear();
        reset(&mut self.parked, insts.len(), [NONE; 2]);
        for node in 0..insts.len() {
            if self.graph.nodes[node].waits == 0 {
                self.make_ready(node);
            }
        }
        while self.ordered.len() < insts.len() {
            if self.ready.is_empty() {
                progress.cycle = progress.cycle.max(self.waiting.peek().map_or(0, |&Reverse(key)| (key >> 32) as u32));
            }
            while let Some(&Reverse(key)) =
                self.waiting.peek().filter(|&&Reverse(key)| (key >> 32) as u32 <= progress.cycle)
            {
                self.waiting.pop();
                self.make_ready(key as u32 as usize);
            }
            let Some(node) = self.pick(insts, &progress) else { continue };
            match self.make_room(&insts[node], node, &mut progress) {
                Ok(()) => self.issue(insts, node, &mut progress),
                Err(obstacle) => self.parked[node][1] = std::mem::replace(&mut self.parked[obstacle][0], node as u32),
            }
        }
    }

    /// The highest of the ready instructions, or one a little lower whose pipe is free.
    fn pick(&mut self, insts: &[Inst], progress: &Progress) -> Option<usize> {
        let node_of = |key: u64| !(key as u32) as usize;
        let free_at = |key: u64| progress.pipes_free_at[pipe_of(&insts[node_of(key)]).0].max(progress.cycle);
        let mut best = self.ready.pop()?;
        let mut passed = [0; TRIED];
        let mut count = 0;
        while count < TRIED && free_at(best) > progress.cycle {
            let Some(other) = self.ready.pop() else { break };
            passed[count] = if free_at(other) < free_at(best) { std::mem::replace(&mut best, other) } else { other };
            count += 1;
        }
        self.ready.extend(&passed[..count]);
        Some(node_of(best))
    }

    /// Accounts for a node going next. If it cannot, gives an earlier one that must go first.
    fn make_room(&mut self, inst: &Inst, node: usize, progress: &mut Progress) -> Result<(), usize> {
        let skipped = progress.frontier..node;
        // It costs nothing, so going early would only take up a register.
        if inst.op == Op::Undefined && !skipped.is_empty() {
            return Err(node - 1);
        }
        if skipped.len() > WINDOW {
            return Err(node - WINDOW);
        }
        let deaths = self.graph.count_reads(node, -1);
        let graph::Node { births, writes, .. } = self.graph.nodes[node];
        for kind in (0..2).filter(|&kind| writes[kind] > deaths[kind] && !skipped.is_empty()) {
            let most = progress.budget[kind] - (writes[kind] - deaths[kind]);
            let profile = &self.profiles[kind][skipped.clone()];
            if profile.iter().fold(progress.live[kind], |peak, &pressure| peak.max(pressure)) > most {
                self.graph.count_reads(node, 1);
                return Err(skipped.start + profile.iter().rposition(|&pressure| pressure > most).unwrap_or(0));
            }
        }
        for kind in (0..2).filter(|&kind| births[kind] != deaths[kind]) {
            let change = births[kind] - deaths[kind];
            progress.live[kind] += change;
            for pressure in &mut self.profiles[kind][skipped.clone()] {
                *pressure += change;
            }
        }
        Ok(())
    }

    fn issue(&mut self, insts: &[Inst], node: usize, progress: &mut Progress) {
        let inst = &insts[node];
        self.ordered.push(*inst);
        let (pipe, busy) = pipe_of(inst);
        // A variable unit has a queue.
        if !inst.op.row().unit.is_variable() {
            progress.cycle = progress.cycle.max(progress.pipes_free_at[pipe]);
        }
        let start = progress.cycle.max(progress.pipes_free_at[pipe]);
        progress.pipes_free_at[pipe] = start + busy;
        progress.cycle += u32::from(inst.op != Op::Undefined);
        self.graph.release(node, |edge, next| {
            next.ready_at = next.ready_at.max(if edge.latency > 1 { start + edge.latency } else { progress.cycle });
            next.waits -= 1;
            if next.waits == 0 && (edge.to as usize) < insts.len() {
                self.waiting.push(Reverse(u64::from(next.ready_at) << 32 | u64::from(edge.to)));
            }
        });

        self.profiles[0][node] = GONE;
        self.profiles[1][node] = GONE;
        self.graph.nodes[node].waits = NONE;
        while progress.frontier < insts.len() && self.graph.nodes[progress.frontier].waits == NONE {
            let mut parked = self.parked[progress.frontier][0];
            while parked != NONE {
                self.make_ready(parked as usize);
                parked = self.parked[parked as usize][1];
            }
            progress.frontier += 1;
        }
    }
}

/// `finish` moves some instructions to whichever pipe is free, so those count as needing none.
#[inline]
fn pipe_of(inst: &Inst) -> (usize, u32) {
    if inst.op.is(Traits::PSEUDO) || crate::balance::has_alternative(inst) { (0, 1) } else { inst.op.row().unit.pipe() }
}
