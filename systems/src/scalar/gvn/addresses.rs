//! Splits the constant off an address, so that accesses share one base and the constant goes in the instruction.
//!
//! ```text
//! load (p + 4 * sext(i + 1))      =>      base = p + 4 * sext(i)
//! load (p + 4 * sext(i + 2))              load (base + 4), load (base + 8)
//! ```
//!
//! An extension passes over an operation only if that does not wrap.

use heddle_components::prelude::*;

use super::Gvn;
use crate::analysis::ranges::transfer::low_bits;
use crate::simplify::Sharing;

/// How deep to look into an address, and into each of its offsets.
const MOST_DEPTH: u32 = 7;

/// What the accesses so far have shown, since they would have been undefined otherwise.
#[derive(Default)]
pub struct Evidence {
    /// For a sum, a block under which it does not wrap as a signed number.
    no_wrap_under: Table<Value, Block>,
    /// For a base.
    alignments: Table<Value, KnownAlignment>,
}

#[derive(Clone, Copy)]
struct KnownAlignment {
    log2: u8,
    under: Block,
}

impl Evidence {
    pub fn clear(&mut self) {
        self.no_wrap_under.0.clear();
        self.alignments.0.clear();
    }

    /// Log2 of the alignment that `base` is known to have in `block`.
    #[inline]
    pub fn alignment(&self, cfg: &Cfg, base: Value, block: Block) -> u8 {
        self.alignments.get(base).filter(|known| cfg.dominates(known.under, block)).map_or(0, |known| known.log2)
    }
}

/// An address or an offset, as a sum.
#[derive(Clone, Copy, PartialEq)]
struct Split {
    /// None where there is no such part.
    variable: Value,
    constant: u64,
}

impl Split {
    fn whole(variable: Value) -> Self {
        Self { variable, constant: 0 }
    }
}

impl Gvn<'_> {
    /// An access through the long form of a 32-bit pointer takes that pointer itself.
    pub(super) fn shorten_address(&mut self, access: Value) {
        let f = &self.b.f;
        let (base, offset) = f.split_offset(f[access].args[0]);
        if let Some(short) = f.as_unary(base, Op::SpaceCast)
            && f.ty(short) == Type::short_ptr(f.ty(base).space())
        {
            self.b.f.inst_mut(access).args[0] = self.b.binary_with(Op::PtrAdd, short, offset as u64);
        }
    }

    pub(super) fn split_address(&mut self, access: Value) {
        self.b.f.inst_mut(access).args[0] = self.with_constant_last(self.b.f[access].args[0]);
    }

    /// The same, for the pointers that inline assembly or an intrinsic takes, perhaps through a cast.
    pub(super) fn split_operands(&mut self, user: Value) {
        for index in 0..self.b.f.operands(user).len() {
            let operand = self.b.f.operands(user)[index];
            let inst = self.b.f[operand];
            self.b.f.operands_mut(user)[index] = match inst.op {
                Op::PtrAdd => self.with_constant_last(operand),
                // Assembly takes a shared address as a 32-bit integer.
                Op::Add if inst.ty == Type::I32 => match self.split_offset(operand, None, Type::I32, MOST_DEPTH) {
                    Some(Split { variable, constant }) if variable.is_some() => {
                        self.b.binary_with(Op::Add, variable, constant)
                    }
                    _ => operand,
                },
                Op::SpaceCast | Op::PtrToInt => match self.with_constant_last(inst.args[0]) {
                    same if same == inst.args[0] => operand,
                    pointer => self.b.cast(inst.op, pointer, inst.ty),
                },
                _ => operand,
            };
        }
    }

    fn with_constant_last(&mut self, pointer: Value) -> Value {
        let sharing = std::mem::replace(&mut self.b.sharing, Sharing::Anywhere);
        let Split { variable: base, constant } = self.split_pointer(pointer, MOST_DEPTH);
        self.b.sharing = sharing;
        // PTX takes a signed 32-bit offset.
        let fits = i32::try_from(self.b.f.ty(pointer).signed(constant)).is_ok();
        if base != pointer && fits { self.b.binary_with(Op::PtrAdd, base, constant) } else { pointer }
    }

    /// Accesses through one base share what each says of its alignment.
    pub(super) fn share_alignment(&mut self, access: Value) {
        let (base, offset) = self.b.f.split_offset(self.b.f[access].args[0]);
        let alignments = &mut self.tables.addresses.alignments;
        alignments.grow(self.b.f.value_count(), KnownAlignment { log2: 0, under: Block::NONE });
        let known = &mut alignments[base];
        if !self.b.cfg.dominates(known.under, self.b.block) {
            known.log2 = 0;
        }
        let claimed = &mut self.b.f.inst_mut(access).aux;
        if align_at(*claimed, offset) > known.log2 {
            *known = KnownAlignment { log2: align_at(*claimed, offset), under: self.b.block };
        }
        *claimed = (*claimed).max(align_at(known.log2, offset));
    }

    fn split_pointer(&mut self, pointer: Value, depth: u32) -> Split {
        let Inst { op, ty, args: [base, offset, _], .. } = self.b.f[pointer];
        if op != Op::PtrAdd || depth == 0 {
            return Split::whole(pointer);
        }
        let new_base = self.split_pointer(base, depth - 1);
        let new_offset = self.split_offset(offset, None, ty.as_int(), MOST_DEPTH).unwrap_or(Split::whole(offset));
        let variable = if new_offset.variable.is_none() {
            new_base.variable
        } else if new_base.variable == base && new_offset.variable == offset {
            pointer
        } else {
            self.b.build(Inst::new(Op::PtrAdd, ty, [new_base.variable, new_offset.variable]))
        };
        Split { variable, constant: new_base.constant.wrapping_add(new_offset.constant) }
    }

    /// Splits `value`, as `extension` widens it to `wide`. `None` where there is no constant to take out.
    fn split_offset(&mut self, value: Value, extension: Option<Op>, wide: Type, depth: u32) -> Option<Split> {
        let inst = self.b.f[value];
        let [left, right, _] = inst.args;
        let widen = |bits: u64| if extension == Some(Op::ZExt) { bits } else { inst.ty.signed(bits) as u64 };
        let distributes = extension.is_none_or(|extension| inst.has(Flags::no_wrap_for(extension)));
        match inst.op {
            Op::Const => Some(Split { variable: Value::NONE, constant: widen(inst.bits()) }),
            _ if depth == 0 => None,
            Op::SExt if extension != Some(Op::ZExt) => self.split_offset(left, Some(Op::SExt), wide, depth - 1),
            Op::ZExt => {
                let is_also_signed = inst.has(Flags::NNEG) && self.b.f[left].has(Flags::NSW);
                self.split_offset(left, Some(if is_also_signed { Op::SExt } else { Op::ZExt }), wide, depth - 1)
            }
            Op::Shl | Op::Mul if distributes => {
                let operand = self.b.f.constant(right)?;
                let factor = if inst.op == Op::Shl { 1 << (operand & 63) } else { widen(operand) };
                let mut split = self.split_offset(left, extension, wide, depth - 1)?;
                if split.variable.is_some() {
                    split.variable = self.b.binary_with(Op::Mul, split.variable, factor);
                }
                split.constant = split.constant.wrapping_mul(factor);
                Some(split)
            }
            Op::Add | Op::Sub if distributes => self.split_sum(value, extension, wide, depth),
            Op::Or if inst.has(Flags::DISJOINT) => self.split_sum(value, extension, wide, depth),
            Op::Xor if extension.is_none() => {
                self.split_swizzle(left, right, depth).or_else(|| self.split_swizzle(right, left, depth))
            }
            _ => None,
        }
    }

    /// (x + c) ^ pattern = (x ^ pattern) + c, for the bits of c that are above those of the pattern.
    fn split_swizzle(&mut self, offset: Value, pattern: Value, depth: u32) -> Option<Split> {
        let ty = self.b.f.ty(offset);
        let swizzled = low_bits(u64::BITS - (!self.b.range(pattern).zeros & ty.mask()).leading_zeros());
        if swizzled == ty.mask() {
            return None;
        }
        let Split { variable, constant } = self.split_offset(offset, None, ty, depth - 1)?;
        if variable.is_none() || constant & !swizzled & ty.mask() == 0 {
            return None;
        }
        let low = self.b.binary_with(Op::Add, variable, constant & swizzled);
        Some(Split { variable: self.b.binary(Op::Xor, low, pattern), constant: constant & !swizzled })
    }

    fn split_sum(&mut self, sum: Value, extension: Option<Op>, wide: Type, depth: u32) -> Option<Split> {
        let Inst { op, args: [left, right, _], .. } = self.b.f[sum];
        let left_split = self.split_offset(left, extension, wide, depth - 1);
        let right_split = self.split_offset(right, extension, wide, depth - 1);
        if left_split.is_none() && right_split.is_none() {
            if extension == Some(Op::SExt) {
                let no_wrap_under = &mut self.tables.addresses.no_wrap_under;
                no_wrap_under.grow(self.b.f.value_count(), Block::NONE);
                no_wrap_under[sum] = self.b.block;
            }
            return None;
        }
        let mut whole = |operand| Split::whole(self.b.resize(extension.unwrap_or(Op::SExt), operand, wide));
        let left = left_split.unwrap_or_else(|| whole(left));
        let right = right_split.unwrap_or_else(|| whole(right));

        let subtracts = op == Op::Sub;
        let variable = if right.variable.is_none() {
            left.variable
        } else if left.variable.is_some() {
            self.widened_sum(if subtracts { Op::Sub } else { Op::Add }, left.variable, right.variable)
        } else if subtracts {
            let zero = self.b.constant(wide, 0);
            self.widened_sum(Op::Sub, zero, right.variable)
        } else {
            right.variable
        };
        let addend = if subtracts { right.constant.wrapping_neg() } else { right.constant };
        Some(Split { variable, constant: left.constant.wrapping_add(addend) })
    }

    /// `x op y`, in 32 bits where that is known not to wrap.
    fn widened_sum(&mut self, op: Op, x: Value, y: Value) -> Value {
        if let (Some(a), Some(b)) = (self.narrow_source(x), self.narrow_source(y)) {
            let operands = if op == Op::Add { [a.min(b), a.max(b)] } else { [a, b] };
            if let Some(sum) = self.without_wrapping(Inst::new(op, Type::I32, operands)) {
                return self.b.resize(Op::SExt, sum, self.b.f.ty(x));
            }
        }
        self.b.binary(op, x, y)
    }

    /// The 32-bit value that `value` is the sign extension of.
    fn narrow_source(&self, value: Value) -> Option<Value> {
        let Inst { op, args: [source, ..], .. } = self.b.f[value];
        let is_signed = op == Op::SExt || op == Op::ZExt && self.b.range(source).is_non_negative();
        (is_signed && self.b.f.ty(source) == Type::I32).then_some(source)
    }

    /// The value of `inst`, if its ranges or an earlier access show that it does not wrap.
    fn without_wrapping(&mut self, mut inst: Inst) -> Option<Value> {
        self.b.ranges.of_result(&self.b.f, &mut inst);
        if inst.has(Flags::NSW) {
            return Some(self.b.build(inst));
        }
        let leader = self.b.expressions.find(&self.b.f, &inst).leader;
        let under = *self.tables.addresses.no_wrap_under.get(leader)?;
        (under != Block::NONE && self.b.cfg.dominates(under, self.b.block)).then_some(leader)
    }
}
