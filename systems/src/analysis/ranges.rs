//! How ranges and known bits flow through instructions, and what a comparison says about its operands.
//!
//! Arithmetic wraps unless a flag says that it does not. `gvn` applies these rules during its sweep.

use heddle_components::prelude::*;

/// Ones in the lowest `bits` bits.
#[inline]
pub fn low_bits(bits: u32) -> u64 {
    1u64.checked_shl(bits).map_or(u64::MAX, |bit| bit - 1)
}

/// The exact signed bounds of an `Add`, `Sub`, `Mul` or `Shl`, before any wrapping.
#[inline]
fn exact_bounds(op: Op, ty: Type, a: Facts, b: Facts) -> Option<(i128, i128)> {
    let [al, ah, mut bl, mut bh] = [a.low, a.high, b.low, b.high].map(i128::from);
    match op {
        Op::Add => return Some((al + bl, ah + bh)),
        Op::Sub => return Some((al - bh, ah - bl)),
        Op::Shl if bl >= 0 && bh < ty.bits().into() => (bl, bh) = (1 << bl, 1 << bh),
        Op::Mul => {}
        _ => return None,
    }
    let corners = [al * bl, al * bh, ah * bl, ah * bh];
    Some((corners.into_iter().fold(i128::MAX, i128::min), corners.into_iter().fold(i128::MIN, i128::max)))
}

/// The facts of an integer operation's result. Adds the flags that the operands' facts prove.
#[inline]
pub fn arithmetic(inst: &mut Inst, a: Facts, b: Facts) -> Facts {
    let (ty, bits) = (inst.ty, inst.ty.bits());
    let any = Facts::any(ty);
    let ((al, ah), (bl, bh)) = (a.unsigned(ty), b.unsigned(ty));
    let amount = (bl == bh && bl < bits.into()).then_some(bl as u32);
    let unsigned = |low, high| Facts::between_unsigned(ty, low, high);
    let (range, zeros) = match inst.op {
        Op::Add | Op::Sub | Op::Mul | Op::Shl => {
            let mut range = any;
            if let Some((low, high)) = exact_bounds(inst.op, ty, a, b) {
                if any.contains(low, high) {
                    inst.flags |= Flags::NSW;
                }
                if inst.has(Flags::NSW) && low <= any.high.into() && high >= any.low.into() {
                    range = Facts::between(ty, low.max(any.low.into()), high.min(any.high.into()));
                }
                let keeps_sign = inst.has(Flags::NSW) && low >= 0;
                if a.low >= 0 && b.low >= 0 && (keeps_sign || low >= 0 && high <= ty.mask().into()) {
                    inst.flags |= Flags::NUW;
                }
            }
            let zeros = match inst.op {
                Op::Mul => low_bits(a.trailing_zeros() + b.trailing_zeros()),
                Op::Shl => amount.map_or(low_bits(a.trailing_zeros()), |by| a.zeros << by | low_bits(by)),
                Op::Add if (a.zeros | b.zeros) == ty.mask() => {
                    inst.flags |= Flags::NSW | Flags::NUW;
                    a.zeros & b.zeros
                }
                _ => low_bits(a.trailing_zeros().min(b.trailing_zeros())),
            };
            (range, zeros)
        }
        Op::UDiv => (unsigned(al / bh.max(1), ah / bl.max(1)), 0),
        Op::URem => (unsigned(0, ah.min(bh.wrapping_sub(1))), 0),
        Op::SDiv if b.low > 0 => {
            let (low, high) = ((a.low / b.low).min(a.low / b.high), (a.high / b.low).max(a.high / b.high));
            (Facts { low, high, zeros: 0 }, 0)
        }
        Op::SRem => {
            let most = (b.low.unsigned_abs().max(b.high.unsigned_abs()).max(1) - 1) as i64;
            (Facts { low: a.low.clamp(-most, 0), high: a.high.clamp(0, most), zeros: 0 }, 0)
        }
        Op::LShr => match amount {
            Some(by) => (unsigned(al >> by, ah >> by), !((!a.zeros & ty.mask()) >> by)),
            None => (unsigned(0, ah), 0),
        },
        Op::AShr => match amount {
            Some(by) => (Facts { low: a.low >> by, high: a.high >> by, zeros: 0 }, (ty.signed(a.zeros) >> by) as u64),
            None => (Facts { low: a.low.min(0), high: a.high.max(0), zeros: 0 }, 0),
        },
        Op::And => (unsigned(0, ah.min(bh)), a.zeros | b.zeros),
        Op::Or | Op::Xor => {
            if inst.op == Op::Or && (a.zeros | b.zeros) == ty.mask() {
                inst.flags |= Flags::DISJOINT;
            }
            let low = if inst.op == Op::Or { al.max(bl) } else { 0 };
            (unsigned(low, ah.saturating_add(bh).min(!(a.zeros & b.zeros) & ty.mask()).max(low)), a.zeros & b.zeros)
        }
        Op::SMin => (Facts { low: a.low.min(b.low), high: a.high.min(b.high), zeros: 0 }, a.zeros & b.zeros),
        Op::SMax => (Facts { low: a.low.max(b.low), high: a.high.max(b.high), zeros: 0 }, a.zeros & b.zeros),
        Op::UMin => (unsigned(al.min(bl), ah.min(bh)), a.zeros & b.zeros),
        Op::UMax => (unsigned(al.max(bl), ah.max(bh)), a.zeros & b.zeros),
        Op::Abs => (unsigned(0, a.low.unsigned_abs().max(a.high.unsigned_abs())), low_bits(a.trailing_zeros())),
        Op::Ctlz | Op::Cttz | Op::Ctpop => (unsigned(0, bits.into()), 0),
        Op::MulHiU => (unsigned(0, ((u128::from(ah) * u128::from(bh)) >> bits) as u64), 0),
        _ => (any, 0),
    };
    range.with_zeros(ty, zeros)
}

/// The facts of a cast from the integer type `from`. Adds the flags that they prove.
#[inline]
pub fn cast(inst: &mut Inst, from: Type, a: Facts) -> Facts {
    let ty = inst.ty;
    match inst.op {
        Op::Trunc => Facts::between(ty, a.low.into(), a.high.into()).with_zeros(ty, a.zeros),
        Op::SExt => Facts { zeros: from.signed(a.zeros) as u64 & ty.mask(), ..a },
        _ => {
            if a.is_non_negative() {
                inst.flags |= Flags::NNEG;
            }
            let (low, high) = a.unsigned(from);
            Facts::between_unsigned(ty, low, high).with_zeros(ty, a.zeros | !from.mask())
        }
    }
}

/// The outcome of a comparison, where the facts decide it.
#[inline]
pub fn decide(cond: Cond, ty: Type, a: Facts, b: Facts) -> Option<bool> {
    let bounds = |facts: Facts| match facts.unsigned(ty) {
        (low, high) if !cond.is_signed() && !cond.is_equality() => (i128::from(low), i128::from(high)),
        _ => (facts.low.into(), facts.high.into()),
    };
    let ((al, ah), (bl, bh)) = (bounds(a), bounds(b));
    let (always, never) = match cond.unsigned() {
        Cond::Eq | Cond::Ne => {
            let apart = ah < bl || bh < al || (bl == bh && b.low as u64 & a.zeros != 0);
            let same = al == ah && bl == bh && al == bl;
            if cond == Cond::Eq { (same, apart) } else { (apart, same) }
        }
        Cond::Ult => (ah < bl, al >= bh),
        Cond::Ule => (ah <= bl, al > bh),
        Cond::Ugt => (al > bh, ah <= bl),
        _ => (al >= bh, ah < bl),
    };
    (always || never).then_some(always)
}

/// What is known of `a` where `a cond b` holds. `None` where it cannot hold.
pub fn assuming(cond: Cond, ty: Type, a: Facts, b: Facts) -> Option<Facts> {
    let any = Facts::any(ty);
    let ((al, ah), (bl, bh)) = (a.unsigned(ty), b.unsigned(ty));
    let unsigned = |low: u64, high: u64| (low <= high).then(|| Facts::between_unsigned(ty, low, high));
    let bound = match cond {
        Cond::Eq => b,
        Cond::Ne if b.low == b.high && b.low == a.low => Facts { low: a.low.checked_add(1)?, ..any },
        Cond::Ne if b.low == b.high && b.low == a.high => Facts { high: a.high.checked_sub(1)?, ..any },
        Cond::Ne => any,
        Cond::Slt => Facts { high: b.high.checked_sub(1)?, ..any },
        Cond::Sle => Facts { high: b.high, ..any },
        Cond::Sgt => Facts { low: b.low.checked_add(1)?, ..any },
        Cond::Sge => Facts { low: b.low, ..any },
        Cond::Ult => unsigned(al, ah.min(bh.checked_sub(1)?))?,
        Cond::Ule => unsigned(al, ah.min(bh))?,
        Cond::Ugt => unsigned(al.max(bl.checked_add(1)?), ah)?,
        Cond::Uge => unsigned(al.max(bl), ah)?,
    };
    a.both(bound).map(|facts| facts.with_zeros(ty, 0))
}

/// The least and greatest value of a special register, in a function with these bounds.
pub fn special_register(register: Sreg, bounds: &LaunchBounds) -> (u32, u32) {
    let axis = register as usize % 3;
    // `.maxntid` limits only the product of the three extents.
    let product = |extents: [u32; 3]| extents.iter().fold(1u32, |product, &extent| product.saturating_mul(extent));
    let most = bounds.max_threads.map_or(u32::MAX, product).clamp(1, [1024, 1024, 64][axis]);
    let threads = bounds.required_threads.map_or((1, most), |required| (required[axis].max(1), required[axis].max(1)));
    let blocks = [i32::MAX as u32, 65535, 65535][axis];
    match register {
        Sreg::TidX | Sreg::TidY | Sreg::TidZ => (0, threads.1 - 1),
        Sreg::NtidX | Sreg::NtidY | Sreg::NtidZ => threads,
        Sreg::CtaidX | Sreg::CtaidY | Sreg::CtaidZ => (0, blocks - 1),
        Sreg::NctaidX | Sreg::NctaidY | Sreg::NctaidZ => (1, blocks),
        Sreg::WarpSize => (32, 32),
        Sreg::LaneId => (0, 31),
    }
}
