//! The intrinsics that move, count and combine the lanes of fixed vectors, matrices included.

use heddle_components::limits;
use heddle_components::prelude::*;

use super::overflow::Signedness;
use crate::build::{Builder, CallSite};

#[derive(Clone, Copy)]
pub enum LaneIntrinsic {
    Reverse,
    /// From the lane that a signed constant gives, counted back from the second vector if it is negative.
    Splice,
    SpliceLeft,
    SpliceRight,
    Extract,
    Insert,
    Interleave,
    Deinterleave,
    Steps,
    Compress,
    LastActive,
    Match,
    TrailingZeros,
    ActiveMask,
    VectorLength,
    /// The lanes that do not overlap between two pointers.
    DependenceMask {
        both_ways: bool,
    },
    PartialSum(Op),
    Transpose,
    MatrixProduct,
}

impl LaneIntrinsic {
    /// `name` lacks `llvm.` and its types. Several of these have lost an `experimental.` over the releases.
    pub fn of(name: &str) -> Option<Self> {
        let name = name.strip_prefix("experimental.").unwrap_or(name);
        Some(match name.trim_end_matches(|letter| matches!(letter, '2'..='8')) {
            "vector.reverse" => Self::Reverse,
            "vector.splice" => Self::Splice,
            "vector.splice.left" => Self::SpliceLeft,
            "vector.splice.right" => Self::SpliceRight,
            "vector.extract" => Self::Extract,
            "vector.insert" => Self::Insert,
            "vector.interleave" => Self::Interleave,
            "vector.deinterleave" => Self::Deinterleave,
            "stepvector" => Self::Steps,
            "vector.compress" => Self::Compress,
            "vector.extract.last.active" => Self::LastActive,
            "vector.match" => Self::Match,
            "cttz.elts" => Self::TrailingZeros,
            "get.active.lane.mask" => Self::ActiveMask,
            "get.vector.length" => Self::VectorLength,
            "loop.dependence.war.mask" => Self::DependenceMask { both_ways: false },
            "loop.dependence.raw.mask" => Self::DependenceMask { both_ways: true },
            "vector.partial.reduce.add" => Self::PartialSum(Op::Add),
            "vector.partial.reduce.fadd" => Self::PartialSum(Op::FAdd),
            "matrix.transpose" => Self::Transpose,
            "matrix.multiply" => Self::MatrixProduct,
            _ => return None,
        })
    }
}

impl Builder<'_> {
    /// For each of `count` lanes, whether its number is below the unsigned `limit`.
    pub(super) fn lanes_below(&mut self, limit: Value, count: usize) -> Option<Vec<Value>> {
        let ty = Some(self.ty(limit)).filter(|ty| ty.is_int())?;
        let is_below = |index| {
            if index as u64 > ty.mask() {
                self.number(Type::I1, 0)
            } else {
                self.icmp_imm(Cond::Ugt, limit, index as i64)
            }
        };
        Some((0..count).map(is_below).collect())
    }

    /// `None` where the arguments do not suit the intrinsic.
    pub(super) fn expand_lanes(&mut self, kind: LaneIntrinsic, site: &CallSite) -> Option<Value> {
        let arguments = &site.arguments.values[..];
        let ty = site.result.ty;
        let count = ty.lanes() as usize;
        let lanes = match (kind, arguments) {
            (LaneIntrinsic::Reverse, &[vector]) => self.lanes_of(vector)?.into_iter().rev().collect(),
            (
                LaneIntrinsic::Splice | LaneIntrinsic::SpliceLeft | LaneIntrinsic::SpliceRight,
                &[first, second, offset],
            ) => self.splice(kind, first, second, offset)?,
            (LaneIntrinsic::Extract, &[vector, start]) => {
                let start = self.constant_bits(start)? as usize;
                self.lanes_of(vector)?.get(start..)?.get(..count)?.to_vec()
            }
            (LaneIntrinsic::Insert, &[vector, part, start]) => {
                let mut lanes = self.lanes_of(vector)?;
                let part = self.lanes_of(part)?;
                lanes.get_mut(self.constant_bits(start)? as usize..)?.get_mut(..part.len())?.copy_from_slice(&part);
                lanes
            }
            (LaneIntrinsic::Interleave, [_, ..]) if arguments.len() <= 8 => {
                let sources = arguments.iter().map(|&vector| self.lanes_of(vector)).collect::<Option<Vec<_>>>()?;
                let pick = |index: usize| sources[index % sources.len()].get(index / sources.len()).copied();
                (0..count).map(pick).collect::<Option<_>>()?
            }
            (LaneIntrinsic::Deinterleave, &[vector]) => return self.deinterleave(vector, ty),
            (LaneIntrinsic::Steps, []) if ty.kind() == TypeKind::Int => {
                (0..count).map(|index| self.integer(ty.scalar(), index as i64)).collect()
            }
            (LaneIntrinsic::Compress, &[vector, mask, rest]) => self.compress(vector, mask, rest)?,
            (LaneIntrinsic::LastActive, &[vector, mask, otherwise]) => {
                let lanes = self.lanes_of(vector)?;
                let mut last = otherwise;
                for (is_active, lane) in self.mask_lanes(mask, lanes.len())?.into_iter().zip(lanes) {
                    last = self.select(Flags::empty(), is_active, lane, last);
                }
                return Some(last);
            }
            (LaneIntrinsic::Match, &[vector, needles, mask]) => return self.find_matches(vector, needles, mask),
            (LaneIntrinsic::TrailingZeros, &[vector, _]) if ty.is_int() => {
                let all = self.integer(ty, self.ty(vector).lanes().into());
                return self.first_set_lane(vector, None, all);
            }
            (LaneIntrinsic::ActiveMask, &[base, end]) if self.ty(base).is_int() => {
                let left = self.saturate(Op::Sub, Signedness::Unsigned, end, base);
                self.lanes_below(left, count)?
            }
            (LaneIntrinsic::VectorLength, &[wanted, most, _]) if self.ty(wanted).is_int() => {
                let wide = Type::int(self.ty(wanted).bits().max(64));
                let wanted = self.resize(Op::ZExt, wanted, wide);
                let length = self.binary_imm(Op::UMin, wanted, self.constant_bits(most)? as i64);
                return Some(self.resize(Op::ZExt, length, Type::I32));
            }
            (LaneIntrinsic::DependenceMask { both_ways }, &[first, second, size]) => {
                self.dependence_mask(both_ways, first, second, size, count)?
            }
            (LaneIntrinsic::PartialSum(op), &[start, addends]) => {
                let mut sums = self.lanes_of(start)?;
                for (index, addend) in self.lanes_of(addends)?.into_iter().enumerate() {
                    let index = index % sums.len();
                    sums[index] = self.binary_with_flags(op, site.flags, sums[index], addend);
                }
                sums
            }
            (LaneIntrinsic::Transpose, &[matrix, rows, columns]) => {
                let rows = self.constant_bits(rows)? as usize;
                let columns = self.constant_bits(columns)? as usize;
                let lanes = self.matrix(matrix, rows, columns)?;
                (0..lanes.len()).map(|index| lanes[index % columns * rows + index / columns]).collect()
            }
            (LaneIntrinsic::MatrixProduct, &[left, right, rows, inner, columns]) => {
                let shape = [self.constant_bits(rows)?, self.constant_bits(inner)?, self.constant_bits(columns)?];
                self.matrix_product(left, right, shape.map(|length| length as usize), site.flags)?
            }
            _ => return None,
        };
        self.vector_of(&lanes)
    }

    fn splice(&mut self, kind: LaneIntrinsic, first: Value, second: Value, offset: Value) -> Option<Vec<Value>> {
        let count = self.ty(first).lanes() as usize;
        if self.ty(offset) != Type::I32 || self.ty(second) != self.ty(first) {
            return None;
        }
        let Some(offset) = self.constant_bits(offset).map(|bits| Type::I32.signed(bits)) else {
            let length = self.number(Type::I32, count as u64);
            let start = match kind {
                LaneIntrinsic::SpliceLeft => offset,
                LaneIntrinsic::SpliceRight => self.binary(Op::Sub, length, offset),
                _ => return None,
            };
            return Some(self.splice_at(first, length, second, start));
        };
        let start = match kind {
            LaneIntrinsic::SpliceRight => count as i64 - offset,
            LaneIntrinsic::Splice if offset < 0 => count as i64 + offset,
            _ => offset,
        };
        let both = [self.lanes_of(first)?, self.lanes_of(second)?].concat();
        Some(match both.get(start as usize..).and_then(|rest| rest.get(..count)) {
            Some(lanes) => lanes.to_vec(),
            None => vec![self.undef(self.ty(first).scalar()); count],
        })
    }

    /// The lanes from `start` is_active, of the first `length` of `first` followed by `second`.
    pub(super) fn splice_at(&mut self, first: Value, length: Value, second: Value, start: Value) -> Vec<Value> {
        let count = self.ty(first).lanes();
        let pick = |index: u32| {
            let in_first = self.binary_imm(Op::Add, start, index.into());
            let in_second = self.binary(Op::Sub, in_first, length);
            let is_in_first = self.icmp(Cond::Ult, in_first, length);
            let early = self.extract_lane(first, in_first);
            let late = self.extract_lane(second, in_second);
            self.select(Flags::empty(), is_in_first, early, late)
        };
        (0..count).map(pick).collect()
    }

    fn deinterleave(&mut self, vector: Value, result: Type) -> Option<Value> {
        let lanes = self.lanes_of(vector)?;
        let ways = self.types().leaf_count(result) as usize;
        if !(2..=8).contains(&ways) {
            return None;
        }
        let pick = |first| self.vector_of(&lanes.iter().copied().skip(first).step_by(ways).collect::<Vec<_>>());
        let members = (0..ways).map(pick).collect::<Option<Vec<_>>>()?;
        Some(self.emit_list(Op::Build, result, &members))
    }

    /// Goes through a stack object, which has one more slot for the lanes that are left out.
    fn compress(&mut self, vector: Value, mask: Value, rest: Value) -> Option<Vec<Value>> {
        let lane_type = self.ty(vector).scalar();
        let lanes = self.lanes_of(vector)?;
        let size = self.types().size(lane_type);
        let align = self.types().align(lane_type);
        let buffer = self.stack_object(size as u32 * (lanes.len() as u32 + 1), align);
        let slots: Vec<_> =
            (0..=lanes.len() as u64).map(|index| self.offset(buffer, index * size, Flags::empty())).collect();
        let (&spare, slots) = slots.split_last()?;
        if self.ty(rest) != self.ty(vector) {
            return None;
        }
        for (&slot, lane) in slots.iter().zip(self.lanes_of(rest)?) {
            self.store(slot, lane, Some(align), Flags::empty());
        }
        let mut next = buffer;
        for (is_active, lane) in self.mask_lanes(mask, lanes.len())?.into_iter().zip(lanes) {
            let slot = self.select(Flags::empty(), is_active, next, spare);
            self.store(slot, lane, Some(align), Flags::empty());
            let after = self.offset(next, size, Flags::empty());
            next = self.select(Flags::empty(), is_active, after, next);
        }
        Some(slots.iter().map(|&slot| self.load(lane_type, slot, Some(align), Flags::empty())).collect())
    }

    fn find_matches(&mut self, vector: Value, needles: Value, mask: Value) -> Option<Value> {
        if !self.ty(mask).is_vector() {
            return None;
        }
        let count = self.ty(vector).lanes() as usize;
        let mut found = self.zero(self.ty(mask));
        for needle in self.lanes_of(needles)? {
            let needle = self.vector_of(&vec![needle; count])?;
            let is_equal = self.icmp(Cond::Eq, vector, needle);
            found = self.binary(Op::Or, found, is_equal);
        }
        Some(self.binary(Op::And, found, mask))
    }

    /// The number of the first `active` lane that is not zero, in the type of `otherwise`.
    pub(super) fn first_set_lane(
        &mut self,
        vector: Value,
        active: Option<&[Value]>,
        otherwise: Value,
    ) -> Option<Value> {
        if self.ty(vector).kind() != TypeKind::Int {
            return None;
        }
        let lanes = self.lanes_of(vector)?;
        let mut first = otherwise;
        for (index, lane) in lanes.into_iter().enumerate().rev() {
            let number = self.integer(self.ty(otherwise), index as i64);
            let is_set = self.icmp_imm(Cond::Ne, lane, 0);
            let if_active = self.select(Flags::empty(), is_set, number, first);
            first = match active {
                Some(active) => self.select(Flags::empty(), *active.get(index)?, if_active, first),
                None => if_active,
            };
        }
        Some(first)
    }

    fn dependence_mask(
        &mut self,
        both_ways: bool,
        first: Value,
        second: Value,
        size: Value,
        count: usize,
    ) -> Option<Vec<Value>> {
        let first = self.cast(Op::PtrToInt, Flags::empty(), first, Type::I64).ok()?;
        let second = self.cast(Op::PtrToInt, Flags::empty(), second, Type::I64).ok()?;
        let mut bytes = self.binary(Op::Sub, second, first);
        if both_ways {
            bytes = self.unary(Op::Abs, bytes);
        }
        let distance = self.binary(Op::SDiv, bytes, size);
        let is_free = self.icmp_imm(Cond::Sle, distance, 0);
        let all = self.number(Type::I64, u64::MAX);
        let limit = self.select(Flags::empty(), is_free, all, distance);
        self.lanes_below(limit, count)
    }

    /// The elements of a matrix, column after column.
    pub(super) fn matrix(&mut self, matrix: Value, rows: usize, columns: usize) -> Option<Vec<Value>> {
        self.lanes_of(matrix).filter(|lanes| Some(lanes.len()) == rows.checked_mul(columns))
    }

    fn matrix_product(&mut self, left: Value, right: Value, shape: [usize; 3], flags: Flags) -> Option<Vec<Value>> {
        let [rows, inner, columns] = shape;
        let (multiply, add) = if self.ty(left).scalar().is_float() { (Op::FMul, Op::FAdd) } else { (Op::Mul, Op::Add) };
        let left = self.matrix(left, rows, inner)?;
        let right = self.matrix(right, inner, columns)?;
        if rows * columns > limits::VECTOR_LANES as usize {
            return None;
        }
        let element = |index: usize| {
            let row = index % rows;
            let column = index / rows;
            let mut sum = self.binary_with_flags(multiply, flags, left[row], right[column * inner]);
            for step in 1..inner {
                let product =
                    self.binary_with_flags(multiply, flags, left[step * rows + row], right[column * inner + step]);
                sum = self.binary_with_flags(add, flags, sum, product);
            }
            sum
        };
        Some((0..rows * columns).map(element).collect())
    }
}
