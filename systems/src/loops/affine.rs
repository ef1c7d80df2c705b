//! Addresses that move by a fixed stride in each iteration of a loop.

use heddle_components::prelude::*;

use super::trips;

/// How deep to look into an address.
const REACH: u32 = 10;

#[derive(Clone, Copy)]
pub struct Affine<'l> {
    pub nest: &'l LoopNest,
    pub the_loop: &'l Loop,
}

impl Affine<'_> {
    fn is_invariant(&self, f: &Func, value: Value) -> bool {
        !self.nest.contains(self.the_loop, f.block_of(value))
    }

    /// What computing `pointer` costs in each iteration, if it moves by a fixed stride or not at all.
    pub fn cost(&self, f: &Func, pointer: Value) -> Option<usize> {
        self.check(f, pointer, None, REACH)
    }

    /// Under an `extension`, nothing may wrap.
    fn check(&self, f: &Func, value: Value, extension: Option<Op>, depth: u32) -> Option<usize> {
        let Inst { op, ty, args: [left, right, _], .. } = f[value];
        let is_exact = |value: Value| {
            extension.is_none_or(|op| f[value].has(if op == Op::SExt { Flags::NSW } else { Flags::NUW }))
        };
        let follows = |operand| self.check(f, operand, extension, depth - 1);
        let words = ty.bits().div_ceil(32) as usize;
        match op {
            _ if self.is_invariant(f, value) => Some(0),
            _ if depth == 0 => None,
            Op::Phi => {
                trips::induction(f, self.nest, self.the_loop, value).filter(|&(_, next, _)| is_exact(next)).map(|_| 0)
            }
            Op::Or if f[value].has(Flags::DISJOINT) => Some(words + follows(left)? + follows(right)?),
            Op::PtrAdd | Op::Add | Op::Sub if is_exact(value) => Some(words + follows(left)? + follows(right)?),
            Op::Mul if is_exact(value) && self.is_invariant(f, left) => Some(words * words + follows(right)?),
            Op::Mul if is_exact(value) && self.is_invariant(f, right) => Some(words * words + follows(left)?),
            Op::Shl if is_exact(value) && f[right].op == Op::Const => follows(left),
            Op::SExt if extension == Some(Op::ZExt) => None,
            Op::SExt | Op::ZExt => self.check(f, left, Some(extension_of(f, value)), depth - 1),
            _ => None,
        }
    }

    /// Computes a pointer that has a `cost` as it is in the first iteration, and its stride, or none if it stays.
    pub fn start_and_stride(&self, b: &mut Builder, pointer: Value) -> (Value, Value) {
        self.linear(b, pointer, Op::SExt, b.f.ty(pointer).as_int())
    }

    /// All in the `wide` type, so that the result is right in the iterations that use it even if others wrap.
    fn linear(&self, b: &mut Builder, value: Value, extension: Op, wide: Type) -> (Value, Value) {
        let widen =
            |b: &mut Builder, value| if b.f.ty(value).is_ptr() { value } else { b.resize(extension, value, wide) };
        let Inst { op, args: [left, right, _], .. } = b.f[value];
        if self.is_invariant(b.f, value) {
            return (widen(b, value), Value::NONE);
        }
        if let Some((start, _, step)) = trips::induction(b.f, self.nest, self.the_loop, value) {
            return (widen(b, start), widen(b, step));
        }
        if op.is_cast() {
            return self.linear(b, left, extension_of(b.f, value), wide);
        }
        let ((x, x_stride), (y, y_stride)) =
            (self.linear(b, left, extension, wide), self.linear(b, right, extension, wide));
        let op = if op == Op::Or { Op::Add } else { op };
        let stride = match op {
            Op::Mul | Op::Shl if y_stride.is_none() => {
                if x_stride.is_none() {
                    x_stride
                } else {
                    b.binary(op, x_stride, y)
                }
            }
            Op::Mul => b.binary(op, x, y_stride),
            _ if y_stride.is_none() => x_stride,
            _ => {
                let x_stride = if x_stride.is_none() { b.constant(wide, 0) } else { x_stride };
                b.binary(if op == Op::Sub { op } else { Op::Add }, x_stride, y_stride)
            }
        };
        (b.binary(op, x, y), stride)
    }
}

/// A zero extension of what is not negative is also a sign extension, which `nsw` lets through.
fn extension_of(f: &Func, cast: Value) -> Op {
    let source = &f[f[cast].args[0]];
    if f[cast].has(Flags::NNEG) && (source.op == Op::Phi || source.has(Flags::NSW)) { Op::SExt } else { f[cast].op }
}
