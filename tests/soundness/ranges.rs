//! The rules for ranges and known bits: for every pair of ranges, what they conclude must hold of every value allowed.
//!
//! It checks up to three bits, or else the widths of up to four bits that `HEDDLE_BITS` lists.

use heddle_components::prelude::{Cond, Flags, Inst, Op, Type, ValueRange};
use heddle_systems::analysis::ranges::transfer::{arithmetic, assuming, cast, decide};
use heddle_systems::simplify::fold;

use crate::evaluator::{Outcome, PoisonFlags, operate, signed};

#[test]
fn arithmetic_covers_every_result_and_claims_only_true_flags() {
    for_each_pair(|ty, [a, b], values| {
        for &op in Op::ALL.iter().filter(|op| op.is_int_arithmetic() && **op != Op::Bswap) {
            let may_wrap = matches!(op, Op::Add | Op::Sub | Op::Mul | Op::Shl);
            let flag_sets: &[Flags] =
                if may_wrap { &[Flags::empty(), Flags::NSW, Flags::NUW] } else { &[Flags::empty()] };
            for &given in flag_sets {
                let mut inst = Inst::new(op, ty, []).with_flags(given);
                let range = arithmetic(&mut inst, a, b);
                for &[x, y] in values {
                    let evaluate = |flags| operate(name(op), poison_flags(flags), ty.bits(), ty.bits(), [x, y, x ^ y]);
                    let Outcome::Bits(result) = evaluate(given) else { continue };
                    assert!(allows(range, ty, result), "{op:?} {given:?} {x} {y} with {a:?} {b:?} gave {range:?}");
                    assert_eq!(evaluate(inst.flags), Outcome::Bits(result), "{inst:?} with {a:?} {b:?}");
                    assert_eq!(fold::integer(op, ty, [x, y, x ^ y]), Some(result), "{op:?} {x} {y}");
                }
            }
        }
    });
}

#[test]
fn casts_cover_every_result() {
    let check = |op: Op, from: Type, to: u32| {
        for (range, values) in all_ranges(from) {
            let mut inst = Inst::new(op, Type::int(to), []);
            let found = cast(&mut inst, from, range);
            for x in values {
                let result = operate(name(op), poison_flags(inst.flags), from.bits(), to, [x, 0, 0]);
                assert!(matches!(result, Outcome::Bits(bits) if allows(found, inst.ty, bits)), "{inst:?} of {range:?}");
            }
        }
    };
    for from in types() {
        for to in [1, 2, 3, 5, 64] {
            if to < from.bits() {
                check(Op::Trunc, from, to);
            } else if to > from.bits() {
                check(Op::ZExt, from, to);
                check(Op::SExt, from, to);
            }
        }
    }
}

#[test]
fn comparisons_decide_and_refine_soundly() {
    let conditions: Vec<_> = Cond::ALL.iter().map(|&cond| (cond, format!("{cond:?}").to_lowercase())).collect();
    for_each_pair(|ty, [a, b], values| {
        for (cond, name) in &conditions {
            let decided = decide(*cond, ty, a, b);
            let refined = assuming(*cond, ty, a, b);
            for &[x, y] in values {
                let holds = operate(name, PoisonFlags::default(), ty.bits(), 1, [x, y, 0]) == Outcome::Bits(1);
                assert!(decided.is_none_or(|outcome| outcome == holds), "{cond:?} {a:?} {b:?}");
                assert!(!holds || refined.is_some_and(|range| allows(range, ty, x)), "{cond:?} {a:?} {b:?}");
            }
        }
        assert!(values.iter().flatten().all(|&value| allows(a.union(b), ty, value)), "either of {a:?} {b:?}");
        let mut shared = values.iter().filter(|[x, y]| x == y);
        assert!(
            shared.all(|&[x, _]| a.intersection(b).is_some_and(|range| allows(range, ty, x))),
            "both of {a:?} {b:?}"
        );
    });
}

fn name(op: Op) -> &'static str {
    match op {
        Op::MulHiU => "mulhi.u",
        Op::MulHiS => "mulhi.s",
        _ => op.name(),
    }
}

fn poison_flags(flags: Flags) -> PoisonFlags {
    let other = flags.intersects(Flags::DISJOINT | Flags::NNEG | Flags::EXACT);
    PoisonFlags { nsw: flags.contains(Flags::NSW), nuw: flags.contains(Flags::NUW), other }
}

fn types() -> Vec<Type> {
    let widths = std::env::var("HEDDLE_BITS").unwrap_or_else(|_| "1,2,3".to_owned());
    widths.split(',').map(|width| width.parse().unwrap()).filter(|&width| width <= 4).map(Type::int).collect()
}

fn allows(range: ValueRange, ty: Type, bits: u64) -> bool {
    (range.low.into()..=range.high.into()).contains(&signed(bits, ty.bits())) && bits & range.zeros == 0
}

/// Every range with every set of known zeros, and the values that each allows.
fn all_ranges(ty: Type) -> Vec<(ValueRange, Vec<u64>)> {
    let half = 1 << (ty.bits() - 1);
    let mut all = Vec::new();
    for (low, high) in (-half..half).flat_map(|low| (low..half).map(move |high| (low, high))) {
        for zeros in 0..=ty.mask() {
            let values: Vec<_> =
                (0..=ty.mask()).filter(|&bits| allows(ValueRange { low, high, zeros }, ty, bits)).collect();
            let tightened = ValueRange { low, high, zeros: 0 }.with_zeros(ty, zeros);
            assert!(values.iter().all(|&bits| allows(tightened, ty, bits)), "{low}..={high} with zeros {zeros}");
            if !values.is_empty() && all.iter().all(|(known, its_values)| *known != tightened || *its_values != values)
            {
                all.push((tightened, values));
            }
        }
    }
    all
}

fn for_each_pair(check: impl Fn(Type, [ValueRange; 2], &[[u64; 2]])) {
    for ty in types() {
        let all = all_ranges(ty);
        for (a, lefts) in &all {
            for (b, rights) in &all {
                let values: Vec<_> = lefts.iter().flat_map(|&x| rights.iter().map(move |&y| [x, y])).collect();
                check(ty, [*a, *b], &values);
            }
        }
    }
}
