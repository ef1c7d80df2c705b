//! Splits the constant off an address, so that accesses share one base and the constant goes in the instruction.
//!
//! ```text
//! load (p + 4 * sext(i + 1))      =>      base = p + 4 * sext(i)
//! load (p + 4 * sext(i + 2))              load (base + 4), load (base + 8)
//! ```
//!
//! An extension passes over an operation only if that does not wrap.

use heddle_components::prelude::*;

use super::Sweep;

/// How deep to look into an offset.
const REACH: u32 = 7;
/// How far up the dominator tree a leader may move.
const MOST_LEVELS_TO_HOIST: usize = 256;

impl Sweep<'_> {
    pub(super) fn split_address(&mut self, access: Value) {
        let pointer = self.f[access].args[0];
        self.hoists = true;
        let (base, offset) = self.without_constant(pointer, REACH);
        self.hoists = false;
        // PTX takes a signed 32-bit offset.
        if base != pointer && i32::try_from(self.f.ty(pointer).signed(offset)).is_ok() {
            self.f.inst_mut(access).args[0] = self.make_with(Op::PtrAdd, base, offset);
        }
    }

    fn without_constant(&mut self, pointer: Value, depth: u32) -> (Value, u64) {
        let Inst { op: Op::PtrAdd, ty, args: [base, offset, _], .. } = self.f[pointer] else { return (pointer, 0) };
        if depth == 0 {
            return (pointer, 0);
        }
        let (new_base, outer) = self.without_constant(base, depth - 1);
        let (rest, constant) = self.split(offset, None, ty.as_int(), REACH).unwrap_or((offset, 0));
        let result = match () {
            _ if rest.is_none() => new_base,
            _ if (new_base, rest) == (base, offset) => pointer,
            _ => self.make(Inst::new(Op::PtrAdd, ty, [new_base, rest])),
        };
        (result, outer.wrapping_add(constant))
    }

    /// `value`, widened to `wide` by `extension`, as a variable part (none where there is none) and a constant.
    /// `None` where there is no constant to take out.
    fn split(&mut self, value: Value, extension: Option<Op>, wide: Type, depth: u32) -> Option<(Value, u64)> {
        let inst = self.f[value];
        let [left, right, _] = inst.args;
        let widen = |bits: u64| if extension == Some(Op::ZExt) { bits } else { inst.ty.signed(bits) as u64 };
        let is_exact = extension.is_none_or(|op| inst.has(if op == Op::SExt { Flags::NSW } else { Flags::NUW }));
        match inst.op {
            Op::Const => Some((Value::NONE, widen(inst.bits()))),
            _ if depth == 0 => None,
            Op::SExt if extension != Some(Op::ZExt) => self.split(left, Some(Op::SExt), wide, depth - 1),
            Op::ZExt if inst.has(Flags::NNEG) && self.f[left].has(Flags::NSW) => {
                self.split(left, Some(Op::SExt), wide, depth - 1)
            }
            Op::ZExt => self.split(left, Some(Op::ZExt), wide, depth - 1),
            Op::Shl | Op::Mul if is_exact => {
                let factor =
                    self.f.constant(right).map(|c| if inst.op == Op::Shl { 1 << (c & 63) } else { widen(c) })?;
                let (rest, constant) = self.split(left, extension, wide, depth - 1)?;
                Some((
                    if rest.is_none() { rest } else { self.make_with(Op::Mul, rest, factor) },
                    constant.wrapping_mul(factor),
                ))
            }
            Op::Add | Op::Sub | Op::Or if if inst.op == Op::Or { inst.has(Flags::DISJOINT) } else { is_exact } => {
                let parts = [left, right].map(|operand| self.split(operand, extension, wide, depth - 1));
                if parts == [None, None] {
                    if extension == Some(Op::SExt) {
                        // The access would be undefined had this wrapped.
                        self.scratch.exact_in.grow(self.f.value_count(), Block::NONE);
                        self.scratch.exact_in[value] = self.block;
                    }
                    return None;
                }
                let mut whole = |operand| (self.resize(extension.unwrap_or(Op::SExt), operand, wide), 0);
                let ((x, c), (y, d)) =
                    (parts[0].unwrap_or_else(|| whole(left)), parts[1].unwrap_or_else(|| whole(right)));
                Some(match inst.op {
                    Op::Sub if y.is_none() => (x, c.wrapping_sub(d)),
                    Op::Sub => {
                        let x = if x.is_none() { self.constant(wide, 0) } else { x };
                        (self.widened_sum(Op::Sub, x, y), c.wrapping_sub(d))
                    }
                    _ if x.is_none() || y.is_none() => (x.max(y), c.wrapping_add(d)),
                    _ => (self.widened_sum(Op::Add, x, y), c.wrapping_add(d)),
                })
            }
            _ => None,
        }
    }

    /// The 32-bit value that `value` is the sign extension of.
    fn narrow_source(&self, value: Value) -> Option<Value> {
        let Inst { op, args: [source, ..], .. } = self.f[value];
        let is_signed = op == Op::SExt || op == Op::ZExt && self.known(source).is_non_negative();
        (is_signed && self.f.ty(source) == Type::I32).then_some(source)
    }

    /// `x op y`, in 32 bits where that is known not to wrap.
    fn widened_sum(&mut self, op: Op, x: Value, y: Value) -> Value {
        let wide = self.f.ty(x);
        if let (Some(a), Some(b)) = (self.narrow_source(x), self.narrow_source(y))
            && let Some(sum) =
                self.exact(Inst::new(op, Type::I32, if op == Op::Add { [a.min(b), a.max(b)] } else { [a, b] }))
        {
            return self.resize(Op::SExt, sum, wide);
        }
        self.binary(op, x, y)
    }

    /// The value of `inst`, if its ranges or an earlier access show that it does not wrap.
    fn exact(&mut self, mut inst: Inst) -> Option<Value> {
        self.facts_of_result(&mut inst);
        if inst.has(Flags::NSW) {
            return Some(self.make(inst));
        }
        let leader = self.scratch.expressions.find(&self.f, &inst).leader;
        let proven_in = *self.scratch.exact_in.get(leader)?;
        (proven_in != Block::NONE && self.cfg.dominates(proven_in, self.block)).then_some(leader)
    }

    /// Moves a leader from a block beside this one to where it serves both, if its operands are there.
    pub(super) fn hoist_leader(&mut self, leader: Value) -> bool {
        let home = self.f.block_of(leader);
        let is_sibling = self.memory.is_some() && self.cfg.dominator(home) == self.cfg.dominator(self.block);
        if !self.hoists && !is_sibling {
            return false;
        }
        let dominators = std::iter::successors(Some(home), |&block| Some(self.cfg.dominator(block)));
        let Some(above) = dominators.take(MOST_LEVELS_TO_HOIST).find(|&block| self.cfg.dominates(block, self.block))
        else {
            return false;
        };
        let can_move = self.f[leader].effects().is_speculatable()
            && self.f.operands(leader).iter().all(|&operand| self.cfg.dominates(self.f.block_of(operand), above));
        if can_move {
            self.f.move_before(leader, self.f.terminator(above));
        }
        can_move
    }
}
