//! Where a body's values came from. A body is read again with a trace when an error needs a position or a name.

use heddle_components::prelude::*;

#[derive(Default)]
pub struct Trace {
    instructions: Vec<TracedInstruction>,
    names: FastMap<Value, String>,
}

struct TracedInstruction {
    first_value: Value,
    /// In the text.
    offset: usize,
}

impl Trace {
    pub fn add_instruction(&mut self, first_value: Value, offset: usize) {
        self.instructions.push(TracedInstruction { first_value, offset });
    }

    /// A value keeps its first name.
    pub fn add_name(&mut self, value: Value, name: String) {
        self.names.entry(value).or_insert(name);
    }

    /// Where in the text the instruction that made `value` starts.
    pub fn offset_of(&self, value: Value) -> Option<usize> {
        let instruction = self.instructions.iter().rfind(|instruction| instruction.first_value <= value)?;
        Some(instruction.offset)
    }

    /// What a message calls a value of `body`.
    pub fn name_of(&self, value: Value, body: &Body) -> String {
        match (self.names.get(&value), body.insts.get(value.index())) {
            (Some(name), _) => name.clone(),
            (None, Some(inst)) => format!("an unnamed {}", inst.op.name()),
            (None, None) => "a value".to_owned(),
        }
    }
}
