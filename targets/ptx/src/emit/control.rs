//! Terminators, and the copies that phis leave on their edges.

use std::ops::Range;

use heddle_components::prelude::*;

use super::Emitter;
use super::operands::Operand;
use crate::features::sm;
use crate::kind::{Class, Register};
use crate::text::{Put, put};

/// A switch with at least this many cases, which fill at least a third of their range, becomes a jump table.
const TABLE_CASES: usize = 12;
/// Up to this many cases are tested one after another, and more by halves.
const LINEAR_CASES: usize = 4;

#[derive(Default)]
pub struct Moves {
    pending: Vec<(Register, Register)>,
    ready: Vec<Register>,
    /// By `Register::index`, and all default between uses: what is to be copied into it, and how often it is read.
    state: Vec<(Register, u32)>,
    /// The cases of a switch, and the blocks that it leads to.
    cases: Vec<(i64, Label)>,
    targets: Vec<(u32, Label)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Label {
    /// By its place in the printed order.
    Block(u32),
    Extra(u32),
}

impl Put for Label {
    #[inline]
    fn put(self, out: &mut Vec<u8>) {
        match self {
            Self::Block(position) => put!(out, "$B", position),
            Self::Extra(number) => put!(out, "$E", number),
        }
    }
}

impl Emitter<'_, '_> {
    pub(super) fn terminator(&mut self, value: Value) {
        let inst = &self.f[value];
        match (inst.op, self.f.blocks_of(value)) {
            (Op::Ret, _) => {
                self.return_value(inst.args[0]);
                put!(&mut self.out, "\tret;\n");
            }
            (Op::RetVoid, _) => put!(&mut self.out, "\tret;\n"),
            // Without it ptxas would see a path into the next block, and could misplace where threads reconverge.
            (Op::Unreachable, _) => put!(&mut self.out, "\texit;\n"),
            (Op::CondBr, &[if_true, if_false]) if if_true != if_false => self.branch(inst.args[0], if_true, if_false),
            (Op::Switch, _) => self.switch(value),
            (_, targets) => self.take_edge(targets[0], true),
        }
    }

    fn label(&self, block: Block) -> Label {
        Label::Block(self.cfg.position(block))
    }

    fn comes_next(&self, block: Block) -> bool {
        self.cfg.position(block) == self.cfg.position(self.block) + 1
    }

    /// Prints an edge's copies and its jump. `is_last` says that the next block follows directly.
    fn take_edge(&mut self, to: Block, is_last: bool) {
        self.copy_for_phis(to);
        self.jump(to, is_last);
    }

    fn jump(&mut self, to: Block, is_last: bool) {
        if !(is_last && self.comes_next(to)) {
            let label = self.label(to);
            put!(&mut self.out, "\tbra.uni ", label, ";\n");
        }
    }

    fn branch(&mut self, condition: Value, if_true: Block, if_false: Block) {
        let condition = self.register(condition);
        let mut copies = [if_true, if_false].map(|to| self.has_copies(to));
        let early = [0, 1].into_iter().find(|&edge| copies[edge] && self.copies_can_precede([if_true, if_false][edge]));
        if let Some(edge) = early {
            self.copy_for_phis([if_true, if_false][edge]);
            copies[edge] = false;
        }
        // The conditional jump takes an edge without copies where there is one.
        let jumps_if_false = if copies[0] == copies[1] { self.comes_next(if_true) != copies[0] } else { copies[0] };
        let (guard, taken, other) =
            if jumps_if_false { ("\t@!", if_false, if_true) } else { ("\t@", if_true, if_false) };
        let needs_landing = copies == [true; 2];
        let label = if needs_landing { Label::Extra(self.new_label()) } else { self.label(taken) };
        put!(&mut self.out, guard, condition, " bra ", label, ";\n");
        if copies != [false; 2] {
            self.copy_for_phis(other);
        }
        self.jump(other, !needs_landing);
        if needs_landing {
            put!(&mut self.out, label, ":\n");
            self.take_edge(taken, true);
        }
    }

    fn switch(&mut self, switch: Value) {
        let (f, cfg) = (self.f, self.cfg);
        let (operands, blocks) = (f.operands(switch), f.blocks_of(switch));
        let (subject, ty) = (self.register(operands[0]), f.ty(operands[0]));
        let mut targets = std::mem::take(&mut self.scratch.moves.targets);
        targets.clear();
        targets.extend(blocks.iter().map(|&block| (cfg.position(block), self.label(block))));
        targets.sort_unstable_by_key(|&(position, _)| position);
        targets.dedup();
        for (position, label) in &mut targets {
            if self.has_copies(cfg.order[*position as usize]) {
                *label = Label::Extra(self.new_label());
            }
        }
        let label_of = |&block: &Block| targets[targets.partition_point(|&(at, _)| at < cfg.position(block))].1;
        let mut cases = std::mem::take(&mut self.scratch.moves.cases);
        cases.clear();
        cases.extend(operands.iter().zip(blocks).skip(1).map(|(&case, to)| (ty.signed(f[case].bits()), label_of(to))));
        cases.sort_by_key(|&(case, _)| case);
        cases.dedup_by_key(|&mut (case, _)| case);
        self.dispatch(subject, ty, &cases, label_of(&blocks[0]));
        for &(position, label) in targets.iter().filter(|(_, label)| matches!(label, Label::Extra(_))) {
            put!(&mut self.out, label, ":\n");
            self.take_edge(cfg.order[position as usize], false);
        }
        (self.scratch.moves.targets, self.scratch.moves.cases) = (targets, cases);
    }

    fn jump_if(&mut self, test: &str, subject: Register, number: Operand, to: Label) {
        let holds = self.temporary(Class::Pred);
        put!(&mut self.out, "\tsetp.", test, subject.class().bits(), " ", holds, ", ", subject, ", ", number, ";\n");
        put!(&mut self.out, "\t@", holds, " bra ", to, ";\n");
    }

    /// Jumps to the label of one of the sorted `cases`, or else to `default`.
    fn dispatch(&mut self, subject: Register, ty: Type, cases: &[(i64, Label)], default: Label) {
        let number = |case: i64| Operand::Immediate(ty, case as u64 & ty.mask());
        if cases.len() <= LINEAR_CASES {
            cases.iter().for_each(|&(case, to)| self.jump_if("eq.s", subject, number(case), to));
            return put!(&mut self.out, "\tbra.uni ", default, ";\n");
        }
        let (least, most) = (cases[0].0, cases[cases.len() - 1].0);
        let label = Label::Extra(self.new_label());
        if cases.len() >= TABLE_CASES && most.abs_diff(least) / 3 < cases.len() as u64 && self.can_use(sm(30).ptx(60)) {
            let index = self.compute("sub.s", subject, number(least));
            self.jump_if("gt.u", index, number(most - least), default);
            let index = self.converted(index, Class::B32);
            put!(&mut self.out, label, ": .branchtargets ");
            let mut cases = cases.iter().peekable();
            for case in least..=most {
                let to = cases.next_if(|&&(next, _)| next == case).map_or(default, |&(_, to)| to);
                put!(&mut self.out, to, if case == most { ";\n" } else { ", " });
            }
            return put!(&mut self.out, "\tbrx.idx ", index, ", ", label, ";\n");
        }
        let (low, high) = cases.split_at(cases.len() / 2);
        self.jump_if("ge.s", subject, number(high[0].0), label);
        self.dispatch(subject, ty, low, default);
        put!(&mut self.out, label, ":\n");
        self.dispatch(subject, ty, high, default);
    }

    /// The stretch of this block's copies that is for its edge to `to`.
    fn copies_to(&self, to: Block) -> Range<usize> {
        let (copies, position) = (self.assignment.copies.of(self.block), self.cfg.position(to));
        let start = copies.partition_point(|copy| self.cfg.position(copy.to) < position);
        start..start + copies[start..].iter().take_while(|copy| copy.to == to).count()
    }

    /// The register that a phi's operand is in; none where it must be computed.
    fn held_in(&self, source: Value) -> Register {
        let root = self.selection.root(source);
        if self.is_computed(root) { Register::default() } else { self.assignment.registers[root] }
    }

    fn has_copies(&self, to: Block) -> bool {
        let copies = &self.assignment.copies.of(self.block)[self.copies_to(to)];
        copies.iter().any(|copy| self.held_in(copy.source) != self.assignment.registers[copy.phi])
    }

    fn copies_can_precede(&self, to: Block) -> bool {
        let copies = &self.assignment.copies.of(self.block)[self.copies_to(to)];
        copies.iter().all(|copy| copy.can_precede || self.held_in(copy.source) == self.assignment.registers[copy.phi])
    }

    fn copy_for_phis(&mut self, to: Block) {
        let span = self.copies_to(to);
        for at in span.clone() {
            let copy = self.assignment.copies.of(self.block)[at];
            self.plan_copy(self.assignment.registers[copy.phi], self.held_in(copy.source));
        }
        self.copy_all();
        for at in span {
            let copy = self.assignment.copies.of(self.block)[at];
            if !self.held_in(copy.source).is_some() {
                self.set(self.assignment.registers[copy.phi], copy.source);
            }
        }
    }

    /// Adds to the copies that `copy_all` makes.
    #[inline]
    pub(super) fn plan_copy(&mut self, to: Register, from: Register) {
        let Moves { pending, state, .. } = &mut self.scratch.moves;
        if from.is_some() && from != to {
            state.resize(state.len().max(to.index().max(from.index()) + 1), Default::default());
            state[to.index()].0 = from;
            state[from.index()].1 += 1;
            pending.push((to, from));
        }
    }

    /// Makes the planned copies as if all at once, so a register is written only when nothing more reads it.
    pub(super) fn copy_all(&mut self) {
        if self.scratch.moves.pending.is_empty() {
            return;
        }
        let mut moves = std::mem::take(&mut self.scratch.moves);
        let Moves { pending, ready, state, .. } = &mut moves;
        ready.extend(pending.iter().rev().map(|&(to, _)| to).filter(|to| state[to.index()].1 == 0));
        while let Some(to) = ready.pop() {
            let from = std::mem::take(&mut state[to.index()].0);
            self.copy(to, from);
            state[from.index()].1 -= 1;
            if state[from.index()].1 == 0 && state[from.index()].0.is_some() {
                ready.push(from);
            }
        }
        // What is left forms cycles.
        for (first, _) in pending.drain(..) {
            if state[first.index()].0.is_some() {
                let (saved, mut to) = (self.temporary(first.class()), first);
                self.copy(saved, first);
                while state[to.index()].0.is_some() {
                    let (from, _) = std::mem::take(&mut state[to.index()]);
                    self.copy(to, if from == first { saved } else { from });
                    to = from;
                }
            }
        }
        self.scratch.moves = moves;
    }
}
