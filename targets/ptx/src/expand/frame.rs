//! The stack frame: one array in local memory that holds every stack object.

use std::cmp::Reverse;

use heddle_components::machine::*;
use heddle_components::prelude::*;

use super::Expander;
use crate::opcodes::DYNAMIC_ALLOCA;

#[derive(Default)]
pub struct Frame {
    /// Holds its address in local space.
    pub base: Register,
    /// Those in use.
    objects: Vec<StackObject>,
    /// Of each object: its index in `objects` while they are laid out, and then its offset.
    pub offsets: Table<Value, u64>,
}

struct StackObject {
    alloca: Value,
    /// Log2 of the alignment.
    align: u8,
}

/// Log2 of the widest access.
const WIDEST: u8 = 4;

impl Frame {
    /// Each object starts out aligned for any access that its size divides into.
    fn find_objects(&mut self, f: &Func, uses: &Table<Value, u32>) {
        self.objects.clear();
        if !f.state.ops.has(Op::Alloca) {
            return;
        }
        for alloca in f.all_values().filter(|&value| f[value].op == Op::Alloca && uses[value] != 0) {
            let inst = &f[alloca];
            self.objects.push(StackObject { alloca, align: inst.aux.max(align_at(WIDEST, inst.imm.max(1).into())) });
        }
    }

    /// Some libraries read an array with wider accesses than its alignment allows, so each object is aligned for the
    /// widest access to it that can be seen.
    fn align_for_accesses(&mut self, f: &Func) {
        self.offsets.reset(f.value_count(), u64::MAX);
        for (index, object) in self.objects.iter().enumerate() {
            self.offsets[object.alloca] = index as u64;
        }
        for access in f.all_values().filter(|&value| matches!(f[value].op, Op::Load | Op::Store)) {
            let index = self.offsets[base_of(f, f[access].args[0])];
            if let Some(object) = self.objects.get_mut(index as usize) {
                object.align = object.align.max(f[access].aux.min(WIDEST));
            }
        }
    }

    /// Places the most aligned first, and returns the frame's size.
    fn assign_offsets(&mut self, f: &Func) -> u64 {
        self.objects.sort_by_key(|object| Reverse(object.align));
        let mut size = 0u64;
        for object in &self.objects {
            let offset = size.next_multiple_of(1 << object.align);
            self.offsets[object.alloca] = offset;
            size = offset + u64::from(f[object.alloca].imm.max(1));
        }
        size
    }
}

/// Follows an address some way back toward its object.
fn base_of(f: &Func, mut pointer: Value) -> Value {
    const MOST_STEPS: usize = 7;
    for _ in 0..MOST_STEPS {
        if !matches!(f[pointer].op, Op::PtrAdd | Op::SpaceCast) {
            break;
        }
        pointer = f[pointer].args[0];
    }
    pointer
}

impl Expander<'_> {
    pub(super) fn lay_out_frame(&mut self) {
        let frame = &mut self.scratch.frame;
        frame.find_objects(self.f, &self.selection.uses);
        if frame.objects.is_empty() {
            return;
        }
        frame.align_for_accesses(self.f);
        let size = frame.assign_offsets(self.f);
        self.machine.state.usage.frame_bytes = size;
        self.machine.state.usage.frame_align = frame.objects[0].align;
        if size > i32::MAX as u64 {
            self.fail(Error::limit("the stack frame is larger than 2 GiB"));
        }
        let base = self.temporary(Class::B64);
        self.scratch.frame.base = base;
        self.push(Opcode::typed(Operation::Mov, DataType::U64), &[base.written(), Operand::Frame]);
    }

    pub(super) fn stack_address(&mut self, to: Register, object: Value) {
        let space = self.f.ty(object).space();
        let is_direct = space == Space::LOCAL && self.machine.class(to) == Class::B64;
        let local = if is_direct { to } else { self.temporary(Class::B64) };
        let base = self.scratch.frame.base;
        let offset = self.machine.state.integer(self.scratch.frame.offsets[object] as i64);
        self.push(Opcode::typed(Operation::Add, DataType::U64), &[local.written(), base.read(), offset]);
        if !is_direct {
            self.cast_space(to, space, local, Space::LOCAL);
        }
    }

    pub(super) fn dynamic_alloca(&mut self, value: Value) {
        let inst = &self.f[value];
        self.require(DYNAMIC_ALLOCA, "an alloca whose size is not constant");
        let size = self.register(inst.args[0]);
        let local = self.temporary(Class::B64);
        let result = self.define(value);
        let align = self.machine.state.integer(1 << inst.aux.max(WIDEST));
        self.push(Opcode::typed(Operation::Alloca, DataType::U64), &[local.written(), size.read(), align]);
        self.cast_space(result, inst.ty.space(), local, Space::LOCAL);
    }
}
