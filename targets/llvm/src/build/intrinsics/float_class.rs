//! `llvm.is.fpclass`. Each class is a range of a float's bits, so flushing of subnormals cannot change the answer.

use heddle_components::prelude::*;

use crate::build::Builder;

/// The floats of one kind, of either sign.
struct FloatClass {
    /// The least magnitude, as bits. The class ends where the next starts.
    start: u64,
    /// The bits of the intrinsic's mask that ask for the positive and for the negative ones.
    positive: u32,
    negative: u32,
}

/// From zero up: zero, subnormal, normal, infinite, signalling NaN and quiet NaN.
fn classes(ty: Type) -> [FloatClass; 6] {
    let fraction_bits = match ty.kind() {
        TypeKind::Half => 10,
        TypeKind::BFloat => 7,
        TypeKind::Float => 23,
        _ => 52,
    };
    let least_normal = 1 << fraction_bits;
    let infinity = (1 << (ty.bits() - 1)) - least_normal;
    [
        FloatClass { start: 0, positive: 6, negative: 5 },
        FloatClass { start: 1, positive: 7, negative: 4 },
        FloatClass { start: least_normal, positive: 8, negative: 3 },
        FloatClass { start: infinity, positive: 9, negative: 2 },
        FloatClass { start: infinity + 1, positive: 0, negative: 0 },
        FloatClass { start: infinity + least_normal / 2, positive: 1, negative: 1 },
    ]
}

/// The answer for the bit patterns from `start` on.
struct Interval {
    start: u64,
    is_wanted: bool,
}

impl Builder<'_> {
    pub(super) fn float_class(&mut self, value: Value, mask: u64) -> Value {
        let ty = self.ty(value);
        let sign = 1u64 << (ty.bits() - 1);
        let classes = classes(ty);
        let wants = |bit: u32| mask & 1 << bit != 0;
        let positive = |class: &FloatClass| Interval { start: class.start, is_wanted: wants(class.positive) };
        let negative = |class: &FloatClass| Interval { start: sign + class.start, is_wanted: wants(class.negative) };

        let mut bits = self.convert(Op::Bitcast, value, ty.as_int());
        let mut intervals: Vec<_> = classes.iter().map(positive).collect();
        let ignores_sign = classes.iter().all(|class| wants(class.positive) == wants(class.negative));
        if ignores_sign {
            bits = self.binary_imm(Op::And, bits, (sign - 1) as i64);
        } else {
            intervals.extend(classes.iter().map(negative));
        }

        // The answer flips at the start of each interval that is left.
        intervals.dedup_by_key(|interval| interval.is_wanted);
        let mut answer = self.integer(Type::I1.vector(ty.lanes()), intervals[0].is_wanted.into());
        for interval in &intervals[1..] {
            let is_reached = self.icmp_imm(Cond::Uge, bits, interval.start as i64);
            answer = self.binary(Op::Xor, is_reached, answer);
        }
        answer
    }
}
