//! Keeps a warp together, and makes its lanes meet where an instruction needs them all.
//!
//! A divergent branch splits a warp for good unless a convergence barrier joins it. So this pass finds the branches that
//! may diverge, and has `regions` enclose each. The blocks outside all regions are converged, and a collective there needs
//! nothing more. Elsewhere it keeps its mask, for `finish` to wait on.

use crate::code::*;
use crate::isa::abi::INNERMOST_BARRIER;
use crate::isa::modifiers::{access, warp};
use crate::isa::{Op, Traits, abi};
use crate::regions::RegionFinder;

/// After so many sweeps, every register counts as divergent.
const MOST_SWEEPS: usize = 8;

#[derive(Default)]
pub struct Convergence {
    regions: RegionFinder,
    /// Whether each register may differ between the lanes that run together.
    is_divergent: Vec<bool>,
    /// Whether the sweep at hand has read each register and taken it for uniform.
    was_trusted: Vec<bool>,
    is_enclosed: Vec<bool>,
    /// Whether each block follows something after which the warp may stay split.
    is_lost: Vec<bool>,
    pending: Vec<usize>,
}

impl Convergence {
    pub fn run(&mut self, code: &mut Code) {
        let count = code.blocks.len();
        reset(&mut self.is_lost, count, false);
        for block in &mut code.blocks {
            block.is_converged = true;
        }
        if !code.is_kernel {
            self.lose(code, 0);
        }
        for block in 0..if code.features.calls { count } else { 0 } {
            if code.insts[code.blocks[block].span()].iter().any(|inst| inst.op == Op::Call) {
                self.lose(code, block);
            }
        }
        if code.blocks.iter().any(|block| block.next[1] != NONE) {
            self.enclose_branches(code);
        }
        self.prepare_instructions(code);
    }

    /// Gives up on the convergence of a block and of all that follows it.
    fn lose(&mut self, code: &mut Code, first: usize) {
        self.pending.push(first);
        while let Some(block) = self.pending.pop() {
            if !std::mem::replace(&mut self.is_lost[block], true) {
                code.blocks[block].is_converged = false;
                self.pending.extend(code.blocks[block].successors());
            }
        }
    }

    fn enclose_branches(&mut self, code: &mut Code) {
        self.regions.start(code);
        reset(&mut self.is_divergent, code.registers.len(), false);
        reset(&mut self.is_enclosed, code.blocks.len(), false);
        let mut sweeps = 1;
        while self.sweep(code) {
            sweeps += 1;
            if sweeps == MOST_SWEEPS {
                self.is_divergent.fill(true);
            }
        }
        // Lanes that yield may let others past a convergence barrier.
        for block in 0..code.blocks.len() {
            if !code.blocks[block].is_converged && may_spin(code, &code.blocks[block]) {
                self.lose(code, block);
            }
        }
        self.regions.finish(code);
    }

    /// Returns whether it found something that an earlier part of the sweep should have known.
    fn sweep(&mut self, code: &mut Code) -> bool {
        reset(&mut self.was_trusted, code.registers.len(), false);
        let mut must_repeat = false;
        for index in 0..code.blocks.len() {
            let block = code.blocks[index];
            for inst in &code.insts[block.span()] {
                must_repeat |= self.propagate(inst, block.is_converged, &code.registers);
            }
            if !block.is_converged && !self.is_lost[index] && may_spin(code, &block) {
                self.lose(code, index);
                must_repeat = true;
            }
            let guard = code.insts[block.last()].guard();
            let diverges = guard.is_allocated() && self.is_divergent[guard.value as usize];
            if !diverges
                || self.regions.only_sheds_lanes(&block)
                || std::mem::replace(&mut self.is_enclosed[index], true)
            {
                continue;
            }
            match self.regions.enclose(code, index as u32) {
                Some(members) => {
                    for &member in members {
                        must_repeat |= std::mem::replace(&mut code.blocks[member as usize].is_converged, false)
                            && member as usize <= index;
                    }
                }
                None => {
                    block.successors().for_each(|next| self.lose(code, next));
                    must_repeat = true;
                }
            }
        }
        must_repeat
    }

    /// Returns whether it makes a register divergent that was trusted.
    #[inline]
    fn propagate(&mut self, inst: &Inst, is_converged: bool, registers: &[VirtualRegister]) -> bool {
        let mut diverges = match inst.op {
            Op::S2r => !(abi::special::BLOCK..abi::special::BLOCK + 3).contains(&inst.modifiers),
            // Lanes that load at different times may see different values.
            op if !is_converged && !op.is(Traits::PURE) => {
                op != Op::Ldg || inst.modifiers & access::SCOPE != access::READ_ONLY
            }
            op => op.is(Traits::DIVERGENT),
        };
        inst.for_each_read(|register| {
            diverges |= self.is_divergent[register];
            self.was_trusted[register] = true;
        });
        let mut is_late = false;
        inst.for_each_write(|register| {
            if !self.is_divergent[register] && (diverges || (!is_converged && registers[register].is_variable)) {
                self.is_divergent[register] = true;
                is_late |= self.was_trusted[register];
            }
        });
        is_late
    }

    /// Settles the masks of collectives, lets spinning lanes yield, and has a function keep its caller's barriers.
    fn prepare_instructions(&mut self, code: &mut Code) {
        let kept_barriers = if code.is_kernel { Vec::new() } else { barriers_used(code) };
        let is_concerned =
            |inst: &Inst| inst.op.is(Traits::COLLECTIVE) && inst.sources[MASK].is_present() || polls(inst);
        if kept_barriers.is_empty() && !code.insts.iter().any(is_concerned) {
            return;
        }
        let saved: Vec<_> = kept_barriers.iter().map(|&barrier| (barrier, code.new_registers(1))).collect();
        code.rewrite_blocks(|code, index, insts| {
            let block = code.blocks[index];
            let mut yields = !block.is_converged && (block.depth != 0 || !code.is_kernel);
            for &(mut inst) in insts {
                if inst.op == Op::Return {
                    code.insts.extend(
                        saved
                            .iter()
                            .map(|&(barrier, register)| Inst::plain(Op::BmovRestore, &[register]).with_extra(barrier)),
                    );
                }
                if yields && polls(&inst) {
                    code.insts.push(Inst { location: inst.location, ..Inst::plain(Op::Yield, &[]) });
                    yields = false;
                }
                if inst.op.is(Traits::COLLECTIVE) && inst.sources[MASK].is_present() {
                    settle_mask(code, &mut inst, block.is_converged);
                }
                code.insts.push(inst);
                if inst.op == Op::Receive && !saved.is_empty() {
                    code.insts.extend(
                        saved
                            .iter()
                            .map(|&(barrier, register)| Inst::new(Op::BmovSave, 0, register, &[]).with_extra(barrier)),
                    );
                    code.insts.push(Inst::plain(Op::Nop, &[]));
                }
            }
        });
    }
}

/// Whether a loop around it may be waiting for another lane.
fn polls(inst: &Inst) -> bool {
    let is_atomic = inst.op.is(Traits::STORES) && inst.results[0].is_present();
    is_atomic || inst.op == Op::Nanosleep || (inst.op.is(Traits::LOADS) && inst.flags.contains(InstFlags::STRONG))
}

fn may_spin(code: &Code, block: &Block) -> bool {
    block.depth != 0 && code.insts[block.span()].iter().any(polls)
}

/// Whether lanes with other masks would spoil its result.
pub fn must_run_alone(inst: &Inst) -> bool {
    inst.op == Op::Redux || (inst.op == Op::Match && inst.modifiers & warp::MATCH_ANY == 0)
}

fn settle_mask(code: &mut Code, inst: &mut Inst, is_converged: bool) {
    let is_whole = inst.sources[MASK].kind == Kind::Immediate;
    if is_converged && (is_whole || !must_run_alone(inst)) {
        inst.sources[MASK] = Operand::ABSENT;
    } else if is_whole {
        inst.flags |= InstFlags::WHOLE_WARP;
        if inst.op != Op::Meet {
            inst.sources[MASK] = code.new_registers(1);
            code.insts.push(Inst::new(Op::Undefined, 0, inst.sources[MASK], &[]));
        }
    }
}

fn barriers_used(code: &Code) -> Vec<u16> {
    let outer = code.regions.iter().map(|region| region.barrier + 1).max().unwrap_or(0);
    let uses_innermost =
        code.insts.iter().any(|inst| matches!(inst.op, Op::Call | Op::CallRoutine) || must_run_alone(inst));
    (code.barriers.start..outer).chain(uses_innermost.then_some(INNERMOST_BARRIER)).collect()
}
