//! The intrinsics that need a loop. They become calls of the functions in `link/support.ll`.

use heddle_components::prelude::*;

use crate::build::{Builder, CallSite};

#[derive(Clone, Copy)]
pub enum LoopIntrinsic {
    Pattern,
    MoveElements,
    SetElements,
}

impl LoopIntrinsic {
    /// `name` lacks `llvm.` and its types.
    pub fn of(name: &str) -> Option<Self> {
        Some(match name {
            "experimental.memset.pattern" => Self::Pattern,
            "memcpy.element.unordered.atomic" | "memmove.element.unordered.atomic" => Self::MoveElements,
            "memset.element.unordered.atomic" => Self::SetElements,
            _ => return None,
        })
    }
}

impl Builder<'_> {
    /// `None` where the arguments do not suit the intrinsic.
    pub(super) fn call_loop(&mut self, kind: LoopIntrinsic, site: &CallSite) -> Option<Value> {
        let &[target, source, length, last] = &site.arguments.values[..] else { return None };
        if !self.ty(length).is_int() || self.ty(source).is_aggregate() {
            return None;
        }
        let target = self.generic_pointer(target);
        let length = self.resize(Op::ZExt, length, Type::I64);
        if let LoopIntrinsic::Pattern = kind {
            return self.fill_with_pattern(target, source, length, last);
        }
        // No plain access is sure to move more than eight bytes at once.
        let element_size = self.constant_bits(last).filter(|size| matches!(size, 1 | 2 | 4 | 8))?;
        let (source, spread) = match kind {
            LoopIntrinsic::SetElements => (self.repeated_byte(source), 0),
            _ => (self.generic_pointer(source), 1),
        };
        let element_size = self.number(Type::I64, element_size);
        let spread = self.number(Type::I64, spread);
        self.call_named_function("__heddle_move_elements", Type::VOID, &[target, source, length, element_size, spread])
    }

    fn fill_with_pattern(&mut self, target: Value, pattern: Value, count: Value, volatile: Value) -> Option<Value> {
        let ty = self.ty(pattern);
        let object = self.stack_slot(ty);
        self.store(object, pattern, None, Flags::empty());
        let size = self.number(Type::I64, ty.bytes().into());
        let stride = self.number(Type::I64, self.layout().size(ty));
        self.call_named_function("__heddle_fill", Type::VOID, &[target, object, size, stride, count, volatile])
    }

    /// A stack object with eight copies of `byte`.
    fn repeated_byte(&mut self, byte: Value) -> Value {
        let byte = self.convert(Op::ZExt, byte, Type::I64);
        let object = self.stack_slot(Type::I64);
        let bytes = self.binary_imm(Op::Mul, byte, 0x0101_0101_0101_0101);
        self.store(object, bytes, None, Flags::empty());
        object
    }
}
