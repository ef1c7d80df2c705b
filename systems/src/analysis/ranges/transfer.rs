//! The transfer functions: how ranges and known bits flow through instructions, and what a comparison says about its
//! operands. Arithmetic wraps unless a flag says that it does not.

use heddle_components::prelude::*;

/// Ones in the lowest `bits` bits.
#[inline]
pub fn low_bits(bits: u32) -> u64 {
    1u64.checked_shl(bits).map_or(u64::MAX, |bit| bit - 1)
}

/// The least and the greatest of some numbers, wide enough for either signedness and for any product.
#[derive(Clone, Copy)]
pub struct Interval {
    pub low: i128,
    pub high: i128,
}

impl Interval {
    #[inline]
    fn signed(range: ValueRange) -> Self {
        Self { low: range.low.into(), high: range.high.into() }
    }

    /// The values of `range` as the comparison `cond` orders them.
    #[inline]
    pub fn under(cond: Cond, ty: Type, range: ValueRange) -> Self {
        if cond.is_signed() || cond.is_equality() {
            return Self::signed(range);
        }
        let (low, high) = range.unsigned(ty);
        Self { low: low.into(), high: high.into() }
    }

    #[inline]
    fn times(self, other: Self) -> Self {
        let corners = [self.low * other.low, self.low * other.high, self.high * other.low, self.high * other.high];
        Self {
            low: corners.into_iter().fold(i128::MAX, i128::min),
            high: corners.into_iter().fold(i128::MIN, i128::max),
        }
    }
}

/// The signed results of an `Add`, `Sub`, `Mul` or `Shl`, before any wrapping.
#[inline]
fn exact_results(op: Op, ty: Type, a: Interval, b: Interval) -> Option<Interval> {
    match op {
        Op::Add => Some(Interval { low: a.low + b.low, high: a.high + b.high }),
        Op::Sub => Some(Interval { low: a.low - b.high, high: a.high - b.low }),
        Op::Mul => Some(a.times(b)),
        Op::Shl if b.low >= 0 && b.high < ty.bits().into() => {
            Some(a.times(Interval { low: 1 << b.low, high: 1 << b.high }))
        }
        _ => None,
    }
}

/// The range of an `Add`, `Sub`, `Mul` or `Shl`. Adds the no-wrap flags that it proves.
#[inline]
fn wrapping_arithmetic(inst: &mut Inst, a: ValueRange, b: ValueRange) -> ValueRange {
    let ty = inst.ty;
    let full = ValueRange::full(ty);
    let Some(Interval { low, high }) = exact_results(inst.op, ty, Interval::signed(a), Interval::signed(b)) else {
        return full;
    };
    if full.contains(low, high) {
        inst.flags |= Flags::NSW;
    }
    let stays_unsigned = low >= 0 && (inst.has(Flags::NSW) || high <= ty.mask().into());
    if a.is_non_negative() && b.is_non_negative() && stays_unsigned {
        inst.flags |= Flags::NUW;
    }
    if inst.has(Flags::NSW) && low <= full.high.into() && high >= full.low.into() {
        return ValueRange::between(ty, low.max(full.low.into()), high.min(full.high.into()));
    }
    full
}

/// The range of an integer operation's result. Adds the flags that the operands' ranges prove.
#[inline]
pub fn arithmetic(inst: &mut Inst, a: ValueRange, b: ValueRange) -> ValueRange {
    small_arithmetic(inst, a, b).unwrap_or_else(|| any_arithmetic(inst, a, b))
}

/// As `any_arithmetic`, for the commonest case: a sum or a constant multiple of small numbers that cannot wrap.
#[inline(always)]
fn small_arithmetic(inst: &mut Inst, a: ValueRange, b: ValueRange) -> Option<ValueRange> {
    let ty = inst.ty;
    if (a.low | a.high | b.low | b.high) as u64 >= 1 << 31 || ty != Type::I32 && ty != Type::I64 {
        return None;
    }
    let (low, high, zeros) = match inst.op {
        Op::Add if (a.zeros | b.zeros) == ty.mask() => (a.low + b.low, a.high + b.high, a.zeros & b.zeros),
        Op::Add => (a.low + b.low, a.high + b.high, low_bits(a.trailing_zeros().min(b.trailing_zeros()))),
        Op::Mul => (a.low * b.low, a.high * b.high, low_bits(a.trailing_zeros() + b.trailing_zeros())),
        Op::Shl if b.low == b.high && b.low < 31 => {
            (a.low << b.low, a.high << b.low, a.zeros << b.low | low_bits(b.low as u32))
        }
        _ => return None,
    };
    if high > i32::MAX.into() {
        return None;
    }
    inst.flags |= Flags::NSW | Flags::NUW;
    Some(ValueRange { low, high, zeros: 0 }.with_zeros(ty, zeros))
}

fn any_arithmetic(inst: &mut Inst, a: ValueRange, b: ValueRange) -> ValueRange {
    let ty = inst.ty;
    let (a_low, a_high) = a.unsigned(ty);
    let (b_low, b_high) = b.unsigned(ty);
    let shift = (b_low == b_high && b_low < ty.bits().into()).then_some(b_low as u32);
    let are_disjoint = (a.zeros | b.zeros) == ty.mask();
    let common_zeros = a.zeros & b.zeros;
    let unsigned = |low, high| ValueRange::between_unsigned(ty, low, high);
    let signed = |low, high| ValueRange { low, high, zeros: 0 };

    let (range, zeros) = match inst.op {
        Op::Add if are_disjoint => {
            let range = wrapping_arithmetic(inst, a, b);
            inst.flags |= Flags::NSW | Flags::NUW;
            (range, common_zeros)
        }
        Op::Add | Op::Sub => (wrapping_arithmetic(inst, a, b), low_bits(a.trailing_zeros().min(b.trailing_zeros()))),
        Op::Mul => (wrapping_arithmetic(inst, a, b), low_bits(a.trailing_zeros() + b.trailing_zeros())),
        Op::Shl => {
            let zeros = shift.map_or(low_bits(a.trailing_zeros()), |by| a.zeros << by | low_bits(by));
            (wrapping_arithmetic(inst, a, b), zeros)
        }
        Op::UDiv => (unsigned(a_low / b_high.max(1), a_high / b_low.max(1)), 0),
        Op::URem => (unsigned(0, a_high.min(b_high.wrapping_sub(1))), 0),
        Op::SDiv if b.low > 0 => {
            (signed((a.low / b.low).min(a.low / b.high), (a.high / b.low).max(a.high / b.high)), 0)
        }
        Op::SRem => {
            let most = (b.magnitude().max(1) - 1) as i64;
            (signed(a.low.clamp(-most, 0), a.high.clamp(0, most)), 0)
        }
        Op::LShr => match shift {
            Some(by) => (unsigned(a_low >> by, a_high >> by), !((!a.zeros & ty.mask()) >> by)),
            None => (unsigned(0, a_high), 0),
        },
        Op::AShr => match shift {
            Some(by) => (signed(a.low >> by, a.high >> by), (ty.signed(a.zeros) >> by) as u64),
            None => (signed(a.low.min(0), a.high.max(0)), 0),
        },
        Op::And => (unsigned(0, a_high.min(b_high)), a.zeros | b.zeros),
        Op::Or | Op::Xor => {
            if inst.op == Op::Or && are_disjoint {
                inst.flags |= Flags::DISJOINT;
            }
            let low = if inst.op == Op::Or { a_low.max(b_low) } else { 0 };
            let high = a_high.saturating_add(b_high).min(!common_zeros & ty.mask());
            (unsigned(low, high.max(low)), common_zeros)
        }
        Op::SMin => (signed(a.low.min(b.low), a.high.min(b.high)), common_zeros),
        Op::SMax => (signed(a.low.max(b.low), a.high.max(b.high)), common_zeros),
        Op::UMin => (unsigned(a_low.min(b_low), a_high.min(b_high)), common_zeros),
        Op::UMax => (unsigned(a_low.max(b_low), a_high.max(b_high)), common_zeros),
        Op::Abs => (unsigned(0, a.magnitude()), low_bits(a.trailing_zeros())),
        Op::Ctlz | Op::Cttz | Op::Ctpop => (unsigned(0, ty.bits().into()), 0),
        Op::MulHiU => (unsigned(0, ((u128::from(a_high) * u128::from(b_high)) >> ty.bits()) as u64), 0),
        _ => (ValueRange::full(ty), 0),
    };
    range.with_zeros(ty, zeros)
}

/// The range of a `Trunc`, `SExt` or `ZExt` from the type `from`. Adds the flags that it proves.
#[inline]
pub fn cast(inst: &mut Inst, from: Type, source: ValueRange) -> ValueRange {
    let ty = inst.ty;
    match inst.op {
        Op::Trunc => ValueRange::between(ty, source.low.into(), source.high.into()).with_zeros(ty, source.zeros),
        Op::SExt => ValueRange { zeros: from.signed(source.zeros) as u64 & ty.mask(), ..source },
        _ => {
            if source.is_non_negative() {
                inst.flags |= Flags::NNEG;
            }
            let (low, high) = source.unsigned(from);
            ValueRange::between_unsigned(ty, low, high).with_zeros(ty, source.zeros | !from.mask())
        }
    }
}

/// The outcome of a comparison, where the ranges decide it.
#[inline]
pub fn decide(cond: Cond, ty: Type, left: ValueRange, right: ValueRange) -> Option<bool> {
    let a = Interval::under(cond, ty, left);
    let b = Interval::under(cond, ty, right);
    let (always, never) = match cond.unsigned() {
        Cond::Eq | Cond::Ne => {
            let differs_in_a_bit = b.low == b.high && right.low as u64 & left.zeros != 0;
            let apart = a.high < b.low || b.high < a.low || differs_in_a_bit;
            let same = a.low == a.high && b.low == b.high && a.low == b.low;
            if cond == Cond::Eq { (same, apart) } else { (apart, same) }
        }
        Cond::Ult => (a.high < b.low, a.low >= b.high),
        Cond::Ule => (a.high <= b.low, a.low > b.high),
        Cond::Ugt => (a.low > b.high, a.high <= b.low),
        _ => (a.low >= b.high, a.high < b.low),
    };
    (always || never).then_some(always)
}

/// What is known of `a` where `a cond b` holds. `None` where it cannot hold.
pub fn assuming(cond: Cond, ty: Type, a: ValueRange, b: ValueRange) -> Option<ValueRange> {
    let full = ValueRange::full(ty);
    let (a_low, a_high) = a.unsigned(ty);
    let (b_low, b_high) = b.unsigned(ty);
    let unsigned = |low: u64, high: u64| (low <= high).then(|| ValueRange::between_unsigned(ty, low, high));
    let allowed = match cond {
        Cond::Eq => b,
        Cond::Ne if b.single() == Some(a.low) => ValueRange { low: a.low.checked_add(1)?, ..full },
        Cond::Ne if b.single() == Some(a.high) => ValueRange { high: a.high.checked_sub(1)?, ..full },
        Cond::Ne => full,
        Cond::Slt => ValueRange { high: b.high.checked_sub(1)?, ..full },
        Cond::Sle => ValueRange { high: b.high, ..full },
        Cond::Sgt => ValueRange { low: b.low.checked_add(1)?, ..full },
        Cond::Sge => ValueRange { low: b.low, ..full },
        Cond::Ult => unsigned(a_low, a_high.min(b_high.checked_sub(1)?))?,
        Cond::Ule => unsigned(a_low, a_high.min(b_high))?,
        Cond::Ugt => unsigned(a_low.max(b_low.checked_add(1)?), a_high)?,
        Cond::Uge => unsigned(a_low.max(b_low), a_high)?,
    };
    a.intersection(allowed).map(|range| range.with_zeros(ty, 0))
}

/// The least and greatest value of a special register, in a function with these bounds.
pub fn special_register(register: Sreg, bounds: &LaunchBounds) -> (u32, u32) {
    const MOST_THREADS: [u32; 3] = [1024, 1024, 64];
    const MOST_BLOCKS: [u32; 3] = [i32::MAX as u32, 65535, 65535];
    let axis = register.axis();
    // `.maxntid` limits only the product of the three extents.
    let product = |extents: [u32; 3]| extents.into_iter().fold(1, u32::saturating_mul);
    let (least_threads, most_threads) = match bounds.required_threads {
        Some(required) => (required[axis].max(1), required[axis].max(1)),
        None => (1, bounds.max_threads.map_or(u32::MAX, product).clamp(1, MOST_THREADS[axis])),
    };
    match register {
        Sreg::TidX | Sreg::TidY | Sreg::TidZ => (0, most_threads - 1),
        Sreg::NtidX | Sreg::NtidY | Sreg::NtidZ => (least_threads, most_threads),
        Sreg::CtaidX | Sreg::CtaidY | Sreg::CtaidZ => (0, MOST_BLOCKS[axis] - 1),
        Sreg::NctaidX | Sreg::NctaidY | Sreg::NctaidZ => (1, MOST_BLOCKS[axis]),
        Sreg::WarpSize => (32, 32),
        Sreg::LaneId => (0, 31),
    }
}
