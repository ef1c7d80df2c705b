//! The stack frame: one array in local memory that holds every stack object.

use std::cmp::Reverse;

use heddle_components::prelude::*;

use super::Emitter;
use crate::features::sm;
use crate::kind::{Class, Register};
use crate::text::put;

#[derive(Default)]
pub struct Frame {
    pub size: u64,
    /// Holds its address in local space.
    pub base: Register,
    /// Log2 of the alignment.
    align: u8,
    /// The objects in use, each with log2 of its alignment.
    objects: Vec<(Value, u8)>,
    /// Of each object: its index in `objects` while they are laid out, and then its offset.
    pub offsets: Table<Value, u64>,
}

/// Log2 of the widest access.
const WIDEST: u8 = 4;
/// How far to follow an address back to its object.
const STEPS: usize = 8;

impl Frame {
    pub fn declare(&self, out: &mut Vec<u8>) {
        if self.size != 0 {
            put!(out, "\t.local .align ", 1u64 << self.align, " .b8 __local_depot0[", self.size, "];\n");
        }
    }
}

impl Emitter<'_, '_> {
    /// Some libraries read an array with wider accesses than its alignment allows, so each object is aligned for the
    /// widest access to it that can be seen, and for any that its size divides into.
    pub(super) fn lay_out_frame(&mut self) {
        let (f, frame) = (self.f, &mut self.scratch.frame);
        (frame.size, frame.align) = (0, 0);
        frame.objects.clear();
        if f.state.ops.has(Op::Alloca) {
            let used = f.all_values().filter(|&value| f[value].op == Op::Alloca && self.selection.uses[value] != 0);
            let natural = |inst: &Inst| inst.aux.max(align_at(WIDEST, inst.imm.max(1).into()));
            frame.objects.extend(used.map(|value| (value, natural(&f[value]))));
        }
        if frame.objects.is_empty() {
            return;
        }
        frame.offsets.reset(f.value_count(), u64::MAX);
        frame.objects.iter().zip(0..).for_each(|(&(object, _), index)| frame.offsets[object] = index);
        for access in f.all_values().filter(|&value| matches!(f[value].op, Op::Load | Op::Store)) {
            let step =
                |&pointer: &Value| matches!(f[pointer].op, Op::PtrAdd | Op::SpaceCast).then(|| f[pointer].args[0]);
            let base = std::iter::successors(Some(f[access].args[0]), step).take(STEPS).last().unwrap_or_default();
            if let Some((_, align)) = frame.objects.get_mut(frame.offsets[base] as usize) {
                *align = f[access].aux.min(WIDEST).max(*align);
            }
        }
        frame.objects.sort_by_key(|&(_, align)| Reverse(align));
        frame.align = frame.objects[0].1;
        for &(object, align) in &frame.objects {
            frame.offsets[object] = frame.size.next_multiple_of(1 << align);
            frame.size = frame.offsets[object] + u64::from(f[object].imm.max(1));
        }
        if frame.size > i32::MAX as u64 {
            self.fail(Error::limit("the stack frame is larger than 2 GiB"));
        }
        let base = self.temporary(Class::B64);
        self.scratch.frame.base = base;
        put!(&mut self.out, "\tmov.u64 ", base, ", __local_depot0;\n");
    }

    pub(super) fn stack_address(&mut self, to: Register, object: Value) {
        let space = self.f.ty(object).space();
        let direct = space == Space::LOCAL && to.class() == Class::B64;
        let local = if direct { to } else { self.temporary(Class::B64) };
        put!(
            &mut self.out,
            "\tadd.u64 ",
            local,
            ", ",
            self.scratch.frame.base,
            ", ",
            self.scratch.frame.offsets[object],
            ";\n"
        );
        if !direct {
            self.cast_space(to, space, local, Space::LOCAL);
        }
    }

    pub(super) fn dynamic_alloca(&mut self, value: Value) {
        let inst = &self.f[value];
        self.require(sm(52).ptx(73), "an alloca whose size is not constant");
        let (size, local, result) = (self.register(inst.args[0]), self.temporary(Class::B64), self.define(value));
        put!(&mut self.out, "\talloca.u64 ", local, ", ", size, ", ", 1u64 << inst.aux.max(WIDEST), ";\n");
        self.cast_space(result, inst.ty.space(), local, Space::LOCAL);
    }
}
