//! Small machine functions for tests.

use heddle_components::machine::*;
use heddle_components::prelude::*;

pub struct Sample {
    pub insts: Vec<MachineInst>,
    pub registers: Vec<VirtualRegister>,
    pub state: MachineState,
}

impl Sample {
    pub fn new() -> Self {
        let mut state = MachineState::default();
        state.register_file.units = Class::ALL.map(|class| (class.bits() + 16) / 32);
        Self { insts: Vec::new(), registers: vec![VirtualRegister::default()], state }
    }

    pub fn register(&mut self, class: Class) -> Register {
        let count = &mut self.state.register_counts[class as usize];
        *count += 1;
        self.registers.push(VirtualRegister { class, number: *count });
        Register::new(self.registers.len() - 1)
    }

    pub fn push(&mut self, operation: Operation, operands: &[Operand]) {
        self.push_guarded(Guard::ALWAYS, operation, operands);
    }

    pub fn label(&mut self, number: u32) {
        self.push(Operation::Label, &[Operand::Label(LabelKind::Block, number)]);
    }

    pub fn branch_if(&mut self, label: u32) {
        let guard = Guard::when(self.register(Class::Pred));
        self.push_guarded(guard, Operation::Branch, &[Operand::Label(LabelKind::Block, label)]);
    }

    fn push_guarded(&mut self, guard: Guard, operation: Operation, operands: &[Operand]) {
        let properties = match operation {
            Operation::Branch | Operation::Return => Properties::TERMINATOR,
            Operation::Mov => Properties::MOVE | Properties::REMATERIALIZABLE,
            _ => Properties::empty(),
        };
        let spelling = if operation == Operation::Label { Spelling::Directive } else { Spelling::Mnemonic(Vec::new()) };
        let descriptor =
            Descriptor { opcode: Opcode::new(operation), properties, effects: Effects::empty(), needs: ANY, spelling };
        let opcode = self.state.add_descriptor(descriptor);
        let first_operand = self.state.operands.len();
        self.state.operands.extend_from_slice(operands);
        self.insts.push(MachineInst::new(opcode, guard, first_operand..self.state.operands.len()));
    }
}
