//! Reassociation of an address in a loop, so that all that is invariant is added once, ahead of the loop.
//!
//! ```text
//! p + 4 * (row + zext i) + column      =>      (p + 4 * row + column) + 4 * zext i
//! ```
//!
//! With a 32-bit index, what is left is one wide multiply-add.

use heddle_components::costs;
use heddle_components::prelude::*;
use smallvec::SmallVec;

/// How deep to look into an address.
const MOST_DEPTH: u32 = 6;

#[derive(Clone, Copy)]
struct Term {
    value: Value,
    factor: u64,
}

/// An address as `base + sum of invariant terms + one term that changes`, all at the width of the address.
pub struct LinearAddress {
    base: Value,
    invariant: SmallVec<[Term; 4]>,
    variant: Option<Term>,
    /// The size of the instructions in the loop that were looked through.
    size: usize,
}

impl LinearAddress {
    pub fn of(f: &Func, nest: &LoopNest, the_loop: &Loop, pointer: Value) -> Option<Self> {
        let is_invariant = |value| !nest.contains(the_loop, f.block_of(value));
        let mut address = Self { base: pointer, invariant: SmallVec::new(), variant: None, size: 0 };
        for _ in 0..MOST_DEPTH {
            let Inst { op: Op::PtrAdd, ty, args: [base, offset, _], .. } = f[address.base] else { break };
            if is_invariant(address.base) {
                break;
            }
            address.base = base;
            address.size += costs::size_at_width(Op::PtrAdd, ty);
            address.add(f, &is_invariant, Term { value: offset, factor: 1 }, MOST_DEPTH)?;
        }
        (is_invariant(address.base) && address.variant.is_some()).then_some(address)
    }

    /// `None` where a second term changes.
    fn add(&mut self, f: &Func, is_invariant: &impl Fn(Value) -> bool, term: Term, depth: u32) -> Option<()> {
        let Term { value, factor } = term;
        if is_invariant(value) {
            self.invariant.push(term);
            return Some(());
        }
        let inst = f[value];
        let [left, right, _] = inst.args;
        let is_sum = matches!(inst.op, Op::Add | Op::Sub) || inst.op == Op::Or && inst.has(Flags::DISJOINT);
        if depth > 0 && is_sum && (is_invariant(left) || is_invariant(right)) {
            self.size += costs::size_at_width(Op::Add, inst.ty);
            let right_factor = if inst.op == Op::Sub { factor.wrapping_neg() } else { factor };
            self.add(f, is_invariant, Term { value: left, factor }, depth - 1)?;
            return self.add(f, is_invariant, Term { value: right, factor: right_factor }, depth - 1);
        }
        let scale = match (inst.op, f.constant(right)) {
            (Op::Mul, scale) => scale,
            (Op::Shl, Some(shift)) => 1u64.checked_shl(u32::try_from(shift).unwrap_or(u32::MAX)),
            _ => None,
        };
        match scale {
            Some(scale) if depth > 0 => {
                self.add(f, is_invariant, Term { value: left, factor: factor.wrapping_mul(scale) }, depth - 1)
            }
            _ => self.variant.replace(term).is_none().then_some(()),
        }
    }

    /// The 32-bit value of which the changing term is an extension.
    pub fn narrow_index(&self, f: &Func) -> Option<Value> {
        let Inst { op: Op::SExt | Op::ZExt, args: [index, ..], .. } = f[self.variant?.value] else { return None };
        (f.ty(index) == Type::I32).then_some(index)
    }

    /// Whether `rebuild` leaves less in the loop.
    pub fn gains(&self, f: &Func) -> bool {
        self.size > costs::size_at_width(Op::PtrAdd, f.ty(self.base))
    }

    /// Computes the invariant part ahead of `outside`, and the rest ahead of `inside`.
    pub fn rebuild(&self, f: &mut Func, outside: Value, inside: Value) -> Value {
        let add = |b: &mut Builder, pointer: Value, term: &Term| {
            let offset = b.binary_with(Op::Mul, term.value, term.factor & b.f.ty(term.value).mask());
            b.binary(Op::PtrAdd, pointer, offset)
        };
        let start = self.invariant.iter().fold(self.base, |pointer, term| add(&mut f.before(outside), pointer, term));
        self.variant.iter().fold(start, |pointer, term| add(&mut f.before(inside), pointer, term))
    }
}
