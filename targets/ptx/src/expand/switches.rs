//! A switch becomes a chain of tests, a binary search or a jump table.

use heddle_components::machine::*;
use heddle_components::prelude::*;

use super::Expander;
use crate::kind::{signed, unsigned};
use crate::opcodes::JUMP_TABLES;

/// A switch with at least this many cases, which fill at least a third of their range, becomes a jump table.
const TABLE_CASES: usize = 12;
/// Up to this many cases are tested one after another, and more by halves.
const LINEAR_CASES: usize = 4;

#[derive(Default)]
pub struct SwitchBuffers {
    /// In layout order, without repeats.
    edges: Vec<SwitchEdge>,
    /// By value, without repeats.
    cases: Vec<Case>,
}

#[derive(Clone, Copy)]
struct SwitchEdge {
    to: Block,
    /// That of the block, or an extra one where the edge has copies.
    label: Label,
}

#[derive(Clone, Copy)]
struct Case {
    value: i64,
    label: Label,
}

/// What all the tests of one switch share.
#[derive(Clone, Copy)]
struct Dispatch {
    subject: Register,
    ty: Type,
    default: Label,
}

impl Expander<'_> {
    pub(super) fn switch(&mut self, switch: Value) {
        let f = self.f;
        let cfg = self.cfg;
        let operands = f.operands(switch);
        let blocks = f.blocks_of(switch);
        let subject = self.register(operands[0]);
        let ty = f.ty(operands[0]);
        let SwitchBuffers { mut edges, mut cases } = std::mem::take(&mut self.scratch.switch);

        edges.clear();
        edges.extend(blocks.iter().map(|&to| SwitchEdge { to, label: self.label_of(to) }));
        edges.sort_unstable_by_key(|edge| cfg.position(edge.to));
        edges.dedup_by_key(|edge| edge.to);
        for edge in &mut edges {
            if self.has_copies(edge.to) {
                edge.label = self.new_label(LabelKind::Extra);
            }
        }
        let label_for = |to| edges[edges.partition_point(|edge| cfg.position(edge.to) < cfg.position(to))].label;

        cases.clear();
        for (&constant, &to) in operands.iter().zip(blocks).skip(1) {
            cases.push(Case { value: ty.signed(f[constant].bits()), label: label_for(to) });
        }
        cases.sort_by_key(|case| case.value);
        cases.dedup_by_key(|case| case.value);
        self.dispatch(Dispatch { subject, ty, default: label_for(blocks[0]) }, &cases);

        for edge in edges.iter().filter(|edge| edge.label.kind == LabelKind::Extra) {
            self.place_label(edge.label);
            self.copy_for_phis(edge.to);
            self.jump(self.label_of(edge.to));
        }
        self.scratch.switch = SwitchBuffers { edges, cases };
    }

    /// Jumps to the label of one of `cases`, or else to the default.
    fn dispatch(&mut self, dispatch: Dispatch, cases: &[Case]) {
        let Dispatch { subject, ty, default } = dispatch;
        if cases.len() <= LINEAR_CASES {
            for case in cases {
                let value = self.case_operand(ty, case.value);
                self.compare_and_jump(Mode::Eq, signed, subject, value, case.label);
            }
            return self.jump(default);
        }
        let range = cases[cases.len() - 1].value.abs_diff(cases[0].value);
        let is_dense = range / 3 < cases.len() as u64;
        if cases.len() >= TABLE_CASES && is_dense && self.can_use(JUMP_TABLES) {
            return self.jump_table(dispatch, cases);
        }
        let (low, high) = cases.split_at(cases.len() / 2);
        let upper_half = self.new_label(LabelKind::Extra);
        let middle = self.case_operand(ty, high[0].value);
        self.compare_and_jump(Mode::Ge, signed, subject, middle, upper_half);
        self.dispatch(dispatch, low);
        self.place_label(upper_half);
        self.dispatch(dispatch, high);
    }

    fn jump_table(&mut self, Dispatch { subject, ty, default }: Dispatch, cases: &[Case]) {
        let table = self.new_label(LabelKind::JumpTable);
        let least = cases[0].value;
        let last_index = cases[cases.len() - 1].value - least;
        let bias = self.case_operand(ty, least);
        let index = self.binary(Operation::Sub, signed, subject, bias);
        let bound = self.case_operand(ty, last_index);
        self.compare_and_jump(Mode::Gt, unsigned, index, bound, default);
        let index = self.converted(index, Class::B32);

        let mut operands = vec![Operand::from(default); last_index as usize + 2];
        operands[0] = table.into();
        for case in cases {
            operands[1 + (case.value - least) as usize] = case.label.into();
        }
        self.push(Opcode::new(Operation::JumpTable), &operands);
        self.push(Opcode::new(Operation::IndexedBranch).with_mode(Mode::Index), &[index.read(), table.into()]);
    }

    fn case_operand(&mut self, ty: Type, value: i64) -> Operand {
        self.immediate(ty, value as u64 & ty.mask())
    }

    fn compare_and_jump(
        &mut self,
        test: Mode,
        type_of: fn(Class) -> DataType,
        left: Register,
        right: Operand,
        to: Label,
    ) {
        let holds = self.temporary(Class::Pred);
        let opcode = Opcode::typed(Operation::Setp, type_of(self.machine.class(left))).with_mode(test);
        self.push(opcode, &[holds.written(), left.read(), right]);
        self.jump_if(Guard::when(holds), to);
    }
}
