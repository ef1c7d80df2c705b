//! The rules for ranges and known bits: for every pair of facts, what they conclude must hold of every value allowed.
//!
//! It checks up to three bits, or else the widths of up to four bits that `HEDDLE_BITS` lists.

use heddle_components::prelude::{Cond, Flags, Inst, Op, Type, ValueRange};
use heddle_systems::analysis::ranges::transfer::{arithmetic, assuming, cast, decide};
use heddle_systems::simplify::fold;

use crate::evaluator::{Outcome, Promises, operate, signed};

#[test]
fn arithmetic_covers_every_result_and_claims_only_true_flags() {
    for_each_pair(|ty, [a, b], values| {
        for &op in Op::ALL.iter().filter(|op| op.is_int_arithmetic() && **op != Op::Bswap) {
            let may_wrap = matches!(op, Op::Add | Op::Sub | Op::Mul | Op::Shl);
            for given in [Flags::empty(), Flags::NSW, Flags::NUW].into_iter().take(if may_wrap { 3 } else { 1 }) {
                let mut inst = Inst::new(op, ty, []).with_flags(given);
                let facts = arithmetic(&mut inst, a, b);
                for &[x, y] in values {
                    let evaluate = |flags| operate(name(op), promises(flags), ty.bits(), ty.bits(), [x, y, x ^ y]);
                    let Outcome::Bits(result) = evaluate(given) else { continue };
                    assert!(allows(facts, ty, result), "{op:?} {given:?} {x} {y} with {a:?} {b:?} gave {facts:?}");
                    assert_eq!(evaluate(inst.flags), Outcome::Bits(result), "{inst:?} with {a:?} {b:?}");
                    assert_eq!(fold::integer(op, ty, [x, y, x ^ y]), Some(result), "{op:?} {x} {y}");
                }
            }
        }
    });
}

#[test]
fn casts_cover_every_result() {
    for from in types() {
        for ((facts, values), to) in all_facts(from).iter().flat_map(|it| [1, 2, 3, 5, 64].map(|to| (it, to))) {
            let ops: &[Op] = if to < from.bits() { &[Op::Trunc] } else { &[Op::ZExt, Op::SExt] };
            for &op in ops.iter().filter(|_| to != from.bits()) {
                let mut inst = Inst::new(op, Type::int(to), []);
                let found = cast(&mut inst, from, *facts);
                for &x in values {
                    let result = operate(name(op), promises(inst.flags), from.bits(), to, [x, 0, 0]);
                    assert!(matches!(result, Outcome::Bits(it) if allows(found, inst.ty, it)), "{inst:?} of {facts:?}");
                }
            }
        }
    }
}

#[test]
fn comparisons_decide_and_refine_soundly() {
    let conditions: Vec<_> = Cond::ALL.iter().map(|&cond| (cond, format!("{cond:?}").to_lowercase())).collect();
    for_each_pair(|ty, [a, b], values| {
        for (cond, name) in &conditions {
            let (decided, refined) = (decide(*cond, ty, a, b), assuming(*cond, ty, a, b));
            for &[x, y] in values {
                let holds = operate(name, Promises::default(), ty.bits(), 1, [x, y, 0]) == Outcome::Bits(1);
                assert!(decided.is_none_or(|outcome| outcome == holds), "{cond:?} {a:?} {b:?}");
                assert!(!holds || refined.is_some_and(|facts| allows(facts, ty, x)), "{cond:?} {a:?} {b:?}");
            }
        }
        assert!(values.iter().flatten().all(|&value| allows(a.union(b), ty, value)), "either of {a:?} {b:?}");
        let mut shared = values.iter().filter(|[x, y]| x == y);
        assert!(shared.all(|&[x, _]| a.intersection(b).is_some_and(|it| allows(it, ty, x))), "both of {a:?} {b:?}");
    });
}

fn name(op: Op) -> &'static str {
    match op {
        Op::MulHiU => "mulhi.u",
        Op::MulHiS => "mulhi.s",
        _ => op.name(),
    }
}

fn promises(flags: Flags) -> Promises {
    let other = flags.intersects(Flags::DISJOINT | Flags::NNEG | Flags::EXACT);
    Promises { nsw: flags.contains(Flags::NSW), nuw: flags.contains(Flags::NUW), other }
}

fn types() -> Vec<Type> {
    let widths = std::env::var("HEDDLE_BITS").unwrap_or_else(|_| "1,2,3".to_owned());
    widths.split(',').map(|width| width.parse().unwrap()).filter(|&width| width <= 4).map(Type::int).collect()
}

fn allows(facts: ValueRange, ty: Type, bits: u64) -> bool {
    (facts.low.into()..=facts.high.into()).contains(&signed(bits, ty.bits())) && bits & facts.zeros == 0
}

/// Every range with every set of known zeros, and the values that each allows.
fn all_facts(ty: Type) -> Vec<(ValueRange, Vec<u64>)> {
    let (half, mut all) = (1 << (ty.bits() - 1), Vec::new());
    for (low, high) in (-half..half).flat_map(|low| (low..half).map(move |high| (low, high))) {
        for zeros in 0..=ty.mask() {
            let values: Vec<_> =
                (0..=ty.mask()).filter(|&bits| allows(ValueRange { low, high, zeros }, ty, bits)).collect();
            let tightened = ValueRange { low, high, zeros: 0 }.with_zeros(ty, zeros);
            assert!(values.iter().all(|&bits| allows(tightened, ty, bits)), "{low}..={high} with zeros {zeros}");
            let entry = (tightened, values);
            all.extend((!entry.1.is_empty() && !all.contains(&entry)).then_some(entry));
        }
    }
    all
}

fn for_each_pair(check: impl Fn(Type, [ValueRange; 2], &[[u64; 2]])) {
    for ty in types() {
        let all = all_facts(ty);
        for ((a, lefts), (b, rights)) in all.iter().flat_map(|one| all.iter().map(move |other| (one, other))) {
            let values: Vec<_> = lefts.iter().flat_map(|&x| rights.iter().map(move |&y| [x, y])).collect();
            check(ty, [*a, *b], &values);
        }
    }
}
