//! Leaving SSA: gives the values around each phi one register wherever their live intervals do not overlap. The tied
//! operands and results of inline assembly are treated alike.
//!
//! An interval is one span of the layout, widened over the cycles that it reaches into. Intervals are coloured in
//! layout order, each with the register of the phi that it feeds where that one is free, so there is no graph and the
//! time is linear. What is left becomes copies on the edges. The pass runs ahead of `expand`, which so never writes
//! the copies that are saved.

mod intervals;
mod layout;

use bevy_ecs::prelude::Component;
use heddle_components::machine::{Class, Register};
use heddle_components::prelude::*;

use crate::install;
use crate::kind::class_of;
use crate::select::Selection;
use intervals::{IntervalId, Intervals, LiveInterval};
use layout::BlockLayout;

pub static PASS: Pass = Pass {
    name: "coalesce",
    summary: "Let the values around each phi share a register",
    needs: &[Analysis::Cfg],
    keeps: Analysis::ALL,
    requires: &[Form::Selected],
    gives: &[Form::Coalesced],
    wanted: |state, _| Assignment::is_wanted(state),
    install: |world| install(world, boxed(coalesce)),
    ..Pass::BASE
};

/// The value that a phi takes on one edge.
#[derive(Clone, Copy, Default)]
pub struct EdgeCopy {
    pub to: Block,
    pub phi: Value,
    pub source: Value,
    /// It can be made ahead of the branch: the other edge does not need the phi's register, and no cycle is left.
    pub can_precede: bool,
}

#[derive(Component, Default)]
pub struct Assignment {
    /// Only for the values that have an interval; `expand` fills in the others.
    pub registers: Table<Value, Register>,
    /// Of the registers from the first on, which `expand` makes before any other.
    pub classes: Vec<Class>,
    /// By the block that each edge leaves, in the layout order of the block that it reaches.
    pub copies: Lists<Block, EdgeCopy>,
}

impl Assignment {
    /// Whether the pass runs. Where it does not, `expand` starts from an empty assignment.
    pub fn is_wanted(state: &FunctionState) -> bool {
        state.ops.has_any(&[Op::Phi, Op::Asm])
    }

    pub fn clear(&mut self, f: &Func) {
        self.registers.reset(f.value_count(), Register::NONE);
        self.classes.clear();
        self.copies.fill(0, &[]);
    }
}

/// One interval's hold on a register.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Tenure {
    register: Register,
    start: u32,
    end: u32,
}

#[derive(Default)]
struct Coalescer {
    intervals: Intervals,
    layout: BlockLayout,
    /// Each with the block that its edge leaves.
    copies: Vec<(Block, EdgeCopy)>,
    /// The intervals, each after its start.
    order: Vec<(u32, IntervalId)>,
    tenures: Vec<Tenure>,
    /// The last position at which each register is live so far.
    busy_until: Table<Register, u32>,
}

fn coalesce(
    mut function: Function,
    cfg: Single<&Cfg>,
    selection: Sole<Selection>,
    mut assignment: SoleMut<Assignment>,
    mut coalescer: Local<Coalescer>,
) {
    let f = &function.open();
    let assignment = &mut *assignment;
    let coalescer = &mut *coalescer;
    assignment.clear(f);
    if !selection.has_phis && !f.state.ops.has(Op::Asm) {
        return;
    }
    coalescer.intervals.reset(f);
    coalescer.find_phi_copies(f, &cfg, &selection);
    coalescer.intervals.add_ties(f, &cfg, &selection);
    coalescer.intervals.measure(f, &cfg, &selection, &mut coalescer.layout);
    coalescer.layout.find_cycles(&cfg);
    coalescer.colour(f, &selection, assignment);
    coalescer.find_early_copies(f, assignment);
    assignment.copies.fill(f.block_count(), &coalescer.copies);
}

impl Coalescer {
    fn find_phi_copies(&mut self, f: &Func, cfg: &Cfg, selection: &Selection) {
        self.copies.clear();
        for &to in &cfg.order {
            for phi in f.phis_of(to).filter(|&phi| selection.is_computed(phi)) {
                self.intervals.add(phi);
                for (&source, &from) in f.operands(phi).iter().zip(f.blocks_of(phi)) {
                    let root = selection.root(source);
                    if f[root].op != Op::Undef && root != phi {
                        self.copies.push((from, EdgeCopy { to, phi, source, can_precede: false }));
                        self.intervals.add_copy(f, root, phi);
                    }
                }
            }
        }
    }

    fn colour(&mut self, f: &Func, selection: &Selection, assignment: &mut Assignment) {
        self.order.clear();
        self.order.extend(self.intervals.ids().map(|id| (self.intervals.all[id].start, id)));
        self.order.sort_unstable();
        self.tenures.clear();
        // `Register::NONE` is never free.
        self.busy_until.reset(1, u32::MAX);
        for &(start, id) in &self.order {
            let interval = self.intervals.all[id];
            let end = self.layout.end_over_cycles(start, interval.end, interval.last_block);
            let register = self.free_register_for(f, selection, assignment, id).unwrap_or_else(|| {
                assignment.classes.push(class_of(f.ty(interval.value)));
                Register::new(assignment.classes.len())
            });
            self.busy_until.grow(register.index() + 1, 0);
            self.busy_until[register] = end;
            self.tenures.push(Tenure { register, start, end });
            assignment.registers[interval.value] = register;
            self.intervals.all[id].register = register;
            let fed = &mut self.intervals.all[interval.feeds];
            if fed.register.is_none() {
                fed.register = register;
            }
        }
    }

    /// A free register that would save a copy: one of what the interval is copied to, or else of a phi's operands.
    #[inline]
    fn free_register_for(
        &self,
        f: &Func,
        selection: &Selection,
        assignment: &Assignment,
        id: IntervalId,
    ) -> Option<Register> {
        /// How far to follow a chain of copies.
        const MOST_STEPS: usize = 64;
        let LiveInterval { value, start, .. } = self.intervals.all[id];
        // A part of a parameter starts at 0, since it is loaded before the first block.
        let is_free = |register: &Register| self.busy_until[*register] < start;
        let mut next = id;
        for _ in 0..MOST_STEPS {
            let LiveInterval { register, feeds, .. } = self.intervals.all[next];
            if is_free(&register) {
                return Some(register);
            }
            if feeds == IntervalId::NONE {
                break;
            }
            next = feeds;
        }
        if f[value].op != Op::Phi {
            return None;
        }
        f.operands(value).iter().map(|&operand| assignment.registers[selection.root(operand)]).find(is_free)
    }

    /// Copies ahead of a branch spare the edge a block of its own. Where such a block sets the accumulators of a
    /// `wgmma`, ptxas runs those instructions one at a time.
    fn find_early_copies(&mut self, f: &Func, assignment: &Assignment) {
        self.tenures.sort_unstable();
        for (from, copy) in self.copies.iter_mut().filter(|(from, _)| f[f.terminator(*from)].op == Op::CondBr) {
            let register = assignment.registers[copy.phi];
            let end = self.layout.blocks[*from].end;
            let begun = self.tenures.partition_point(|tenure| (tenure.register, tenure.start) <= (register, end));
            let branch = end - layout::STEP;
            let is_busy =
                self.tenures[..begun].last().is_some_and(|last| last.register == register && last.end >= branch);
            copy.can_precede = !is_busy && !self.layout.leaves_cycle(*from, copy.to);
        }
    }
}
