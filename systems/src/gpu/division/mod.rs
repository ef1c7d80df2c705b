//! Integer division, which a GPU has no instruction for.
//!
//! - By a constant it becomes a multiplication.
//! - By a 32-bit variable it becomes a multiplication by the reciprocal, which is computed outside the loop.
//! - A remainder is taken from the quotient of the same operands, where there is one.
//! - A 64-bit division first tests whether both operands fit 32 bits, which costs a fifth as much.

mod by_constant;
mod by_reciprocal;

use heddle_components::prelude::*;
use heddle_components::system;

use self::by_reciprocal::Division;

pub static SHORT_PATH: PassOption =
    PassOption::switch("division.short-path", true, "Try 64-bit divisions in 32 bits first");

pub static RECIPROCAL: PassOption =
    PassOption::switch("division.reciprocal", true, "Divide by a 32-bit variable through its reciprocal");

pub static PASS: Pass = Pass {
    name: "division",
    summary: "Divide through multiplication, share quotients, and give 64-bit division a short path",
    options: &[&SHORT_PATH, &RECIPROCAL],
    needs: &[Analysis::Cfg, Analysis::Loops, Analysis::Ranges],
    breaks: &[Form::LoopsSimplified],
    wanted: |state, _| state.ops.has_any(&[Op::UDiv, Op::SDiv, Op::URem, Op::SRem]),
    install: system!(rewrite_divisions),
    ..Pass::BASE
};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Operands {
    is_signed: bool,
    dividend: Value,
    divisor: Value,
}

/// Each is none where it is not wanted.
#[derive(Clone, Copy, Default)]
struct Results {
    quotient: Value,
    remainder: Value,
}

/// A division and a remainder of the same operands, or either alone.
#[derive(Clone, Copy)]
struct DivRem {
    /// The one that dominates the other.
    first: Value,
    results: Results,
}

#[derive(Default)]
struct Divisions {
    list: Vec<DivRem>,
    /// Of instructions.
    count: usize,
    /// The index of the latest with these operands.
    latest: FastMap<Operands, usize>,
}

impl Operands {
    fn of(inst: &Inst) -> Self {
        Self { is_signed: matches!(inst.op, Op::SDiv | Op::SRem), dividend: inst.args[0], divisor: inst.args[1] }
    }
}

impl Results {
    fn of_kind(&mut self, op: Op) -> &mut Value {
        if matches!(op, Op::UDiv | Op::SDiv) { &mut self.quotient } else { &mut self.remainder }
    }

    fn map(self, mut map: impl FnMut(Value) -> Value) -> Self {
        let mut if_wanted = |value: Value| if value.is_some() { map(value) } else { value };
        Self { quotient: if_wanted(self.quotient), remainder: if_wanted(self.remainder) }
    }
}

fn rewrite_divisions(
    mut function: Function,
    ranges: Read<ValueRange>,
    loops: Read<Loop>,
    entity: Single<(&Cfg, &LoopNest)>,
    mut divisions: Local<Divisions>,
) {
    let f = &mut function.open();
    let (cfg, nest) = *entity;
    divisions.pair_up(f, cfg);
    let mut rewriter = Rewriter {
        ranges: ranges.open(),
        loops: loops.open(),
        nest,
        has_several: divisions.count > 1,
        intrinsic: None,
    };
    // Last to first, so that splitting a block moves each instruction once.
    while let Some(division) = divisions.list.pop() {
        let Some(new) = rewriter.rewrite(f, &division) else { continue };
        for (old, new) in [(division.results.quotient, new.quotient), (division.results.remainder, new.remainder)] {
            if old.is_some() {
                f.replace(old, new);
            }
        }
        f.count("division.rewritten", 1);
    }
}

impl Divisions {
    fn pair_up(&mut self, f: &Func, cfg: &Cfg) {
        self.latest.clear();
        self.count = 0;
        for value in f.values_in(&cfg.order) {
            let op = f[value].op;
            if !matches!(op, Op::UDiv | Op::SDiv | Op::URem | Op::SRem) {
                continue;
            }
            self.count += 1;
            let index = self.latest.entry(Operands::of(&f[value])).or_insert(self.list.len());
            let can_join = self.list.get_mut(*index).is_some_and(|earlier| {
                earlier.results.of_kind(op).is_none() && cfg.dominates(f.block_of(earlier.first), f.block_of(value))
            });
            if !can_join {
                *index = self.list.len();
                self.list.push(DivRem { first: value, results: Results::default() });
            }
            *self.list[*index].results.of_kind(op) = value;
        }
    }
}

struct Rewriter<'r> {
    ranges: Rows<'r, ValueRange>,
    loops: Rows<'r, Loop>,
    nest: &'r LoopNest,
    /// Whether the function has more than one division or remainder.
    has_several: bool,
    /// The reciprocal, once it is needed.
    intrinsic: Option<IntrinsicId>,
}

impl Rewriter<'_> {
    /// `None` where it is best as it is.
    fn rewrite(&mut self, f: &mut Func, division: &DivRem) -> Option<Results> {
        let operands = Operands::of(&f[division.first]);
        let Operands { is_signed, dividend, divisor } = operands;
        let dividend_range = f.range_of(self.ranges, dividend);
        if let Some(constant) = f.constant(divisor) {
            if constant == 0 {
                return None;
            }
            let mut b = f.before(division.first);
            let quotient = by_constant::quotient(&mut b, dividend, constant, is_signed, dividend_range);
            return Some(Results { quotient, remainder: remainder_from(&mut b, operands, quotient) });
        }
        let ty = f.ty(division.first);
        let divisor_range = f.range_of(self.ranges, divisor);
        let both = dividend_range.union(divisor_range);
        let is_extended = is_signed && ValueRange::full(Type::I32).contains(both.low.into(), both.high.into());
        // Of a division with every correction, ptxas makes nearly the same code. One that runs once may as well be a line.
        let is_hard = !is_signed && !dividend_range.is_non_negative();
        let gains = !is_hard || self.has_several || self.nest.innermost[f.block_of(division.first)] != LoopId::NONE;
        if (ty == Type::I32 && gains || ty == Type::I64 && is_extended) && may_expand(f, &RECIPROCAL) {
            let place = self.place_of_reciprocal(f, division.first);
            let divisor = f.before(place).cast(Op::Trunc, divisor, Type::I32);
            let dividend = f.before(division.first).cast(Op::Trunc, dividend, Type::I32);
            let narrow =
                Division { operands: Operands { is_signed, dividend, divisor }, dividend_range, divisor_range };
            let intrinsic = self.intrinsic(f);
            let reciprocal = narrow.reciprocal(&mut f.before(place), intrinsic);
            return Some(narrow.divide(&mut f.before(division.first), &reciprocal, ty));
        }
        let may_be_short = ty == Type::I64 && f.constant(dividend).is_none_or(|bits| bits >> 32 == 0);
        if may_be_short && may_expand(f, &SHORT_PATH) {
            return Some(self.with_short_path(f, division));
        }
        let wants_both = division.results.quotient.is_some() && division.results.remainder.is_some();
        wants_both.then(|| divide(&mut f.before(division.first), operands, division.results))
    }

    fn intrinsic(&mut self, f: &Func) -> IntrinsicId {
        *self.intrinsic.get_or_insert_with(|| by_reciprocal::reciprocal_intrinsic(f))
    }

    /// The end of the preheader of the outermost loop in which the divisor is invariant, or else the division itself.
    fn place_of_reciprocal(&self, f: &Func, division: Value) -> Value {
        const MOST_LEVELS: usize = 4;
        let home = f.block_of(f[division].args[1]);
        let get = |id: LoopId| (id != LoopId::NONE).then(|| self.loops[id]);
        let around = std::iter::successors(get(self.nest.innermost[f.block_of(division)]), |inner| get(inner.parent));
        let invariant_in = around.take(MOST_LEVELS).take_while(|the_loop| !self.nest.contains(the_loop, home));
        let preheaders = invariant_in.map(|the_loop| the_loop.preheader).filter(|&block| block != Block::NONE);
        preheaders.last().map_or(division, |block| f.terminator(block))
    }

    fn with_short_path(&mut self, f: &mut Func, division: &DivRem) -> Results {
        let operands = Operands::of(&f[division.first]);
        let Operands { is_signed, dividend, divisor } = operands;
        let is_short = |range: ValueRange| range.is_non_negative() && range.high <= u32::MAX.into();
        let dividend_range = f.range_of(self.ranges, dividend);
        let divisor_range = f.range_of(self.ranges, divisor);
        let is_dividend_short = is_short(dividend_range);
        let loc = f.loc(division.first);
        let head = f.block_of(division.first);

        // The reciprocal stands ahead of the test, where other divisions can share it. If none does, `sink` moves it.
        let place = self.place_of_reciprocal(f, division.first);
        let short_divisor = f.before(place).cast(Op::Trunc, divisor, Type::I32);
        let short_dividend = f.before(division.first).cast(Op::Trunc, dividend, Type::I32);
        let greatest = if is_dividend_short { dividend_range.high as u64 } else { u32::MAX.into() };
        let narrow = Division {
            operands: Operands { is_signed: false, dividend: short_dividend, divisor: short_divisor },
            dividend_range: ValueRange::between_unsigned(Type::I32, 0, greatest),
            divisor_range: ValueRange::full(Type::I32),
        };
        let intrinsic = may_expand(f, &RECIPROCAL).then(|| self.intrinsic(f));
        let reciprocal = intrinsic.map(|intrinsic| narrow.reciprocal(&mut f.before(place), intrinsic));

        let short_path = f.add_block();
        let long_path = f.add_block();
        let join = f.split_block(division.first);
        let mut b = f.at_end(head, loc);
        let unknown_bits = match (is_dividend_short, is_short(divisor_range)) {
            (true, _) => divisor,
            (false, true) => dividend,
            (false, false) => b.binary(Op::Or, dividend, divisor),
        };
        let high = b.binary_with(Op::LShr, unknown_bits, 32);
        let high = b.cast(Op::Trunc, high, Type::I32);
        let fits = b.icmp_with(Cond::Eq, high, 0);
        b.emit(Inst::cond_br(fits, short_path, long_path));

        let mut b = f.at_end(short_path, loc);
        let short = match &reciprocal {
            Some(reciprocal) => narrow.divide(&mut b, reciprocal, Type::I32),
            None => divide(&mut b, narrow.operands, division.results),
        };
        let short = short.map(|result| b.cast(Op::ZExt, result, Type::I64));
        b.emit(Inst::br(join));

        // A short dividend leaves nothing for the long path to divide, unless the divisor can be negative.
        let mut b = f.at_end(long_path, loc);
        let long = if is_dividend_short && (!is_signed || divisor_range.is_non_negative()) {
            Results { quotient: b.constant(Type::I64, 0), remainder: dividend }
        } else {
            divide(&mut b, operands, division.results)
        };
        b.emit(Inst::br(join));

        let mut merge = |wanted: Value, short: Value, long: Value| {
            if wanted.is_some() { f.add_phi(join, Type::I64, &[short, long], &[short_path, long_path]) } else { wanted }
        };
        Results {
            quotient: merge(division.results.quotient, short.quotient, long.quotient),
            remainder: merge(division.results.remainder, short.remainder, long.remainder),
        }
    }
}

/// Whether an expansion is on. Each makes the code larger.
fn may_expand(f: &Func, option: &PassOption) -> bool {
    f.settings().is_on(option) && f.settings().level != Level::Os
}

fn remainder_from(b: &mut Builder, operands: Operands, quotient: Value) -> Value {
    let product = b.binary(Op::Mul, quotient, operands.divisor);
    b.binary(Op::Sub, operands.dividend, product)
}

/// Computes the `wanted` results by one division.
fn divide(b: &mut Builder, operands: Operands, wanted: Results) -> Results {
    let Operands { is_signed, dividend, divisor } = operands;
    if wanted.quotient.is_none() {
        let remainder = b.binary(if is_signed { Op::SRem } else { Op::URem }, dividend, divisor);
        return Results { quotient: Value::NONE, remainder };
    }
    let quotient = b.binary(if is_signed { Op::SDiv } else { Op::UDiv }, dividend, divisor);
    let remainder = if wanted.remainder.is_some() { remainder_from(b, operands, quotient) } else { Value::NONE };
    Results { quotient, remainder }
}
