//! Labels, returns and branches.

use heddle_components::machine::*;
use heddle_components::prelude::*;

use super::Expander;

impl Expander<'_> {
    pub(super) fn terminator(&mut self, value: Value) {
        let inst = &self.f[value];
        match (inst.op, self.f.blocks_of(value)) {
            (Op::Ret, _) => {
                self.return_value(inst.args[0]);
                self.push(Opcode::new(Operation::Return), &[]);
            }
            (Op::RetVoid, _) => self.push(Opcode::new(Operation::Return), &[]),
            // Without it ptxas would see a path into the next block, and could misplace where threads reconverge.
            (Op::Unreachable, _) => self.push(Opcode::new(Operation::Exit), &[]),
            (Op::CondBr, &[if_true, if_false]) if if_true != if_false => self.branch(inst.args[0], if_true, if_false),
            (Op::Switch, _) => self.switch(value),
            (_, targets) => {
                self.copy_for_phis(targets[0]);
                self.continue_at(targets[0]);
            }
        }
    }

    pub(super) fn label_of(&self, block: Block) -> Label {
        Label { kind: LabelKind::Block, number: self.cfg.position(block) }
    }

    pub(super) fn new_label(&mut self, kind: LabelKind) -> Label {
        self.labels += 1;
        Label { kind, number: self.labels }
    }

    pub(super) fn place_label(&mut self, label: Label) {
        self.push(Opcode::new(Operation::Label), &[label.into()]);
    }

    pub(super) fn jump(&mut self, to: Label) {
        self.push(Opcode::new(Operation::Branch).with(Modifiers::UNIFORM), &[to.into()]);
    }

    pub(super) fn jump_if(&mut self, guard: Guard, to: Label) {
        self.push_guarded(guard, Opcode::new(Operation::Branch), &[to.into()]);
    }

    fn comes_next(&self, block: Block) -> bool {
        self.cfg.position(block) == self.cfg.position(self.block) + 1
    }

    /// Ends the current block: with a jump, unless `to` follows it.
    fn continue_at(&mut self, to: Block) {
        if !self.comes_next(to) {
            self.jump(self.label_of(to));
        }
    }

    fn branch(&mut self, condition: Value, if_true: Block, if_false: Block) {
        let condition = self.register(condition);
        let mut true_has_copies = self.has_copies(if_true);
        let mut false_has_copies = self.has_copies(if_false);
        if true_has_copies && self.copies_can_precede(if_true) {
            self.copy_for_phis(if_true);
            true_has_copies = false;
        } else if false_has_copies && self.copies_can_precede(if_false) {
            self.copy_for_phis(if_false);
            false_has_copies = false;
        }

        // The conditional jump takes an edge without copies where there is one. The edge whose code comes last
        // should be the one to the next block.
        let jumps_if_false = match (true_has_copies, false_has_copies) {
            (false, false) => self.comes_next(if_true),
            (true, true) => !self.comes_next(if_true),
            (true, false) => true,
            (false, true) => false,
        };
        let guard = if jumps_if_false { Guard::unless(condition) } else { Guard::when(condition) };
        let (taken, other) = if jumps_if_false { (if_false, if_true) } else { (if_true, if_false) };

        if true_has_copies && false_has_copies {
            let landing = self.new_label(LabelKind::Extra);
            self.jump_if(guard, landing);
            self.copy_for_phis(other);
            self.jump(self.label_of(other));
            self.place_label(landing);
            self.copy_for_phis(taken);
            self.continue_at(taken);
        } else {
            self.jump_if(guard, self.label_of(taken));
            if true_has_copies || false_has_copies {
                self.copy_for_phis(other);
            }
            self.continue_at(other);
        }
    }
}
