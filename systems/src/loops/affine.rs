//! Addresses that move by a fixed stride in each iteration of a loop.

use heddle_components::costs;
use heddle_components::prelude::*;

use super::induction::Induction;

/// How deep to look into an address.
const MOST_DEPTH: u32 = 10;

/// Finds the affine addresses of one loop.
#[derive(Clone, Copy)]
pub struct Affine<'l> {
    pub nest: &'l LoopNest,
    pub the_loop: &'l Loop,
}

/// A value that is `start + stride * n` in iteration `n`.
#[derive(Clone, Copy)]
pub struct Recurrence {
    pub start: Value,
    /// None where the value does not move.
    pub stride: Value,
}

impl Affine<'_> {
    /// What computing `pointer` costs in each iteration, if it moves by a fixed stride or not at all.
    pub fn cost(&self, f: &Func, pointer: Value) -> Option<usize> {
        self.cost_under(f, pointer, None, MOST_DEPTH)
    }

    /// Computes the start and the stride of a pointer that has a `cost`.
    pub fn recurrence(&self, b: &mut Builder, pointer: Value) -> Recurrence {
        self.expand(b, pointer, Op::SExt, b.f.ty(pointer).as_int())
    }

    fn is_invariant(&self, f: &Func, value: Value) -> bool {
        !self.nest.contains(self.the_loop, f.block_of(value))
    }

    /// Under an `extension`, nothing may wrap.
    fn cost_under(&self, f: &Func, value: Value, extension: Option<Op>, depth: u32) -> Option<usize> {
        if self.is_invariant(f, value) {
            return Some(0);
        }
        if depth == 0 {
            return None;
        }
        let Inst { op, ty, args: [left, right, _], .. } = f[value];
        let distributes = |value: Value| extension.is_none_or(|extension| f[value].has(Flags::no_wrap_for(extension)));
        let cost_of = |operand| self.cost_under(f, operand, extension, depth - 1);
        let own = || costs::size_at_width(op, ty);
        match op {
            Op::Phi => distributes(Induction::of(f, self.nest, self.the_loop, value)?.next).then_some(0),
            Op::Or if f[value].has(Flags::DISJOINT) => Some(own() + cost_of(left)? + cost_of(right)?),
            Op::PtrAdd | Op::Add | Op::Sub if distributes(value) => Some(own() + cost_of(left)? + cost_of(right)?),
            Op::Mul if distributes(value) && self.is_invariant(f, left) => Some(own() + cost_of(right)?),
            Op::Mul if distributes(value) && self.is_invariant(f, right) => Some(own() + cost_of(left)?),
            // The hardware shifts an index as it adds it.
            Op::Shl if distributes(value) && f[right].op == Op::Const => cost_of(left),
            Op::SExt if extension == Some(Op::ZExt) => None,
            Op::SExt | Op::ZExt => self.cost_under(f, left, Some(extension_of(f, value)), depth - 1),
            _ => None,
        }
    }

    /// All in the `wide` type, so that the result is right in the iterations that use it even if others wrap.
    fn expand(&self, b: &mut Builder, value: Value, extension: Op, wide: Type) -> Recurrence {
        let widen =
            |b: &mut Builder, value| if b.f.ty(value).is_ptr() { value } else { b.resize(extension, value, wide) };
        if self.is_invariant(b.f, value) {
            return Recurrence { start: widen(b, value), stride: Value::NONE };
        }
        if let Some(induction) = Induction::of(b.f, self.nest, self.the_loop, value) {
            return Recurrence { start: widen(b, induction.start), stride: widen(b, induction.step) };
        }
        let Inst { op, args: [left, right, _], .. } = b.f[value];
        if op.is_cast() {
            return self.expand(b, left, extension_of(b.f, value), wide);
        }
        let left = self.expand(b, left, extension, wide);
        let right = self.expand(b, right, extension, wide);
        let op = if op == Op::Or { Op::Add } else { op };
        let stride = match (op, left.stride.is_some(), right.stride.is_some()) {
            (Op::Mul | Op::Shl, true, false) => b.binary(op, left.stride, right.start),
            (_, _, false) => left.stride,
            (Op::Mul, _, true) => b.binary(op, left.start, right.stride),
            (_, left_moves, true) => {
                let left_stride = if left_moves { left.stride } else { b.constant(wide, 0) };
                b.binary(if op == Op::Sub { Op::Sub } else { Op::Add }, left_stride, right.stride)
            }
        };
        Recurrence { start: b.binary(op, left.start, right.start), stride }
    }
}

/// A zero extension of what is not negative is also a sign extension, which `nsw` lets through.
fn extension_of(f: &Func, cast: Value) -> Op {
    let source = &f[f[cast].args[0]];
    if f[cast].has(Flags::NNEG) && (source.op == Op::Phi || source.has(Flags::NSW)) { Op::SExt } else { f[cast].op }
}
