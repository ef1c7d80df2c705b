//! Arithmetic on integers of more than 64 bits.
//!
//! The parts of such an integer are `i64`s and then whatever is left. Most of this file works on *words*: the same
//! parts with the last one widened to 64 bits. Counts and shift distances are `i32`s.

use heddle_components::prelude::*;

use super::Parts;

/// One operation on scalars, of which the result or an operand is wide. Division is in `looping`.
pub fn operate(b: &mut Builder, inst: &Inst, [x, y, z]: &[Parts; 3]) -> Result<Parts> {
    use Op::*;
    let op = inst.op;
    let bits = inst.ty.bits();
    let count = bits.div_ceil(64) as usize;
    match op {
        ICmp => return Ok(one(compare(b, inst.cond(), x, y))),
        Select => return Ok(select(b, x[0], y, z)),
        SMin | SMax | UMin | UMax => {
            let cond = match op {
                SMin => Cond::Slt,
                SMax => Cond::Sgt,
                UMin => Cond::Ult,
                _ => Cond::Ugt,
            };
            let first_wins = compare(b, cond, x, y);
            return Ok(select(b, first_wins, x, y));
        }
        FToU | FToS => {
            let words = from_float(b, inst, x[0]);
            return Ok(narrow(b, words, inst.ty));
        }
        _ => {}
    }
    let signed = matches!(op, SExt | AShr | Abs | MulHiS | SToF);
    let x = widen(b, x, signed);
    let y = widen(b, y, signed);
    let spare = count as u32 * 64 - bits;
    let words = match op {
        Trunc | ZExt | SExt => extend(b, &x, count, signed),
        Add | Sub => add(b, op, &x, &y),
        Mul => multiply(b, &x, &y),
        MulHiU | MulHiS => {
            let x = extend(b, &x, 2 * count, signed);
            let y = extend(b, &y, 2 * count, signed);
            let product = multiply(b, &x, &y);
            shift_by(b, LShr, &product, bits)
        }
        Shl | LShr | AShr => {
            let distance = low_bits(b, y[0]);
            shift(b, op, &x, distance)
        }
        Fshl | Fshr => funnel(b, op, &x, &y, z, bits),
        Abs => {
            let negative = is_negative(b, &x);
            negate_if(b, negative, &x)
        }
        Ctlz | Cttz | Ctpop => {
            let total = count_bits(b, op, &x, bits);
            let total = b.cast(ZExt, total, Type::I64);
            extend(b, &[total], count, false)
        }
        Bswap | BitReverse => {
            let reversed: Parts = x.iter().rev().map(|&word| b.unary(op, word)).collect();
            shift_by(b, LShr, &reversed, spare)
        }
        UToF => return Ok(one(to_float(b, &x, inst.ty))),
        SToF => {
            let negative = is_negative(b, &x);
            let magnitude = negate_if(b, negative, &x);
            let magnitude = to_float(b, &magnitude, inst.ty);
            let negated = b.unary(FNeg, magnitude);
            return Ok(one(b.select(negative, negated, magnitude)));
        }
        _ => return Err(Error::unsupported(format!("`{}` does not take integers of more than 64 bits", op.name()))),
    };
    Ok(narrow(b, words, inst.ty))
}

fn one(value: Value) -> Parts {
    Parts::from_slice(&[value])
}

/// The words of an integer, from its parts.
pub fn widen(b: &mut Builder, parts: &[Value], signed: bool) -> Parts {
    let widen = |&part| match b.f[part] {
        inst if inst.op == Op::Const && inst.ty != Type::I64 => {
            b.constant(Type::I64, if signed { inst.ty.signed(inst.bits()) as u64 } else { inst.bits() })
        }
        _ => b.cast(if signed { Op::SExt } else { Op::ZExt }, part, Type::I64),
    };
    parts.iter().map(widen).collect()
}

/// The parts of an integer, from at least as many words.
pub fn narrow(b: &mut Builder, mut words: Parts, ty: Type) -> Parts {
    let last = (ty.bits() as usize - 1) / 64;
    words.truncate(last + 1);
    words[last] = b.cast(Op::Trunc, words[last], Type::int(ty.bits() - last as u32 * 64));
    words
}

/// Exactly `count` words.
pub fn extend(b: &mut Builder, words: &[Value], count: usize, signed: bool) -> Parts {
    let mut result = Parts::from_slice(&words[..count.min(words.len())]);
    if words.len() < count {
        result.resize(count, filler(b, words, signed));
    }
    result
}

/// The word that stands above all of `words`.
fn filler(b: &mut Builder, words: &[Value], signed: bool) -> Value {
    if signed { b.binary_with(Op::AShr, words[words.len() - 1], 63) } else { b.constant(Type::I64, 0) }
}

/// `count` words in which the low `bits` bits are set.
pub fn ones(b: &mut Builder, count: usize, bits: u32) -> Parts {
    let word = |index| u64::MAX.checked_shr(64 - bits.saturating_sub(index as u32 * 64).min(64)).unwrap_or(0);
    (0..count).map(|index| b.constant(Type::I64, word(index))).collect()
}

/// The exponent of a constant that is a power of two.
pub fn exact_log2(f: &Func, parts: &[Value]) -> Option<u32> {
    let mut set = parts.iter().zip(0..).filter(|&(&part, _)| f.constant(part) != Some(0));
    let (&part, index) = set.next().filter(|_| set.next().is_none())?;
    f.constant(part).filter(|bits| bits.is_power_of_two()).map(|bits| index * 64 + bits.ilog2())
}

fn low_bits(b: &mut Builder, word: Value) -> Value {
    match b.f.constant(word) {
        Some(bits) => b.constant(Type::I32, bits),
        None => b.cast(Op::Trunc, word, Type::I32),
    }
}

pub fn bitwise(b: &mut Builder, op: Op, x: &[Value], y: &[Value]) -> Parts {
    x.iter().zip(y).map(|(&x, &y)| b.binary(op, x, y)).collect()
}

pub fn select(b: &mut Builder, condition: Value, x: &[Value], y: &[Value]) -> Parts {
    x.iter().zip(y).map(|(&x, &y)| if x == y { x } else { b.select(condition, x, y) }).collect()
}

/// On parts or on words.
pub fn compare(b: &mut Builder, cond: Cond, x: &[Value], y: &[Value]) -> Value {
    let mut result = b.icmp(cond.unsigned(), x[0], y[0]);
    for index in 1..x.len() {
        let here = b.icmp(if index + 1 == x.len() { cond } else { cond.unsigned() }, x[index], y[index]);
        result = match cond {
            Cond::Eq => b.binary(Op::And, result, here),
            Cond::Ne => b.binary(Op::Or, result, here),
            _ => {
                let tied = b.icmp(Cond::Eq, x[index], y[index]);
                b.select(tied, result, here)
            }
        };
    }
    result
}

pub fn is_negative(b: &mut Builder, x: &[Value]) -> Value {
    b.icmp_with(Cond::Slt, x[x.len() - 1], 0)
}

pub fn negate_if(b: &mut Builder, condition: Value, x: &[Value]) -> Parts {
    let zero = ones(b, x.len(), 0);
    let negated = add(b, Op::Sub, &zero, x);
    select(b, condition, &negated, x)
}

/// The sum or difference of two words, and its carry or borrow as a word.
fn add_word(b: &mut Builder, op: Op, x: Value, y: Value) -> (Value, Value) {
    let result = b.binary(op, x, y);
    let carry = if op == Op::Add { b.icmp(Cond::Ult, result, x) } else { b.icmp(Cond::Ult, x, y) };
    (result, b.cast(Op::ZExt, carry, Type::I64))
}

/// `op` is `Add` or `Sub`.
pub fn add(b: &mut Builder, op: Op, x: &[Value], y: &[Value]) -> Parts {
    let (low, mut carry) = add_word(b, op, x[0], y[0]);
    let mut result = one(low);
    let last = x.len() - 1;
    for index in 1..last {
        let (word, first) = add_word(b, op, x[index], y[index]);
        let (word, second) = add_word(b, op, word, carry);
        carry = b.binary(Op::Or, first, second);
        result.push(word);
    }
    let word = b.binary(op, x[last], y[last]);
    result.push(b.binary(op, word, carry));
    result
}

/// The low half of the product, by long multiplication. Words that are known to be zero cost nothing.
fn multiply(b: &mut Builder, x: &[Value], y: &[Value]) -> Parts {
    let mut result = ones(b, x.len(), 0);
    let is_zero = |b: &Builder, word| b.f.constant(word) == Some(0);
    let zero = result[0];
    for (row, &x) in x.iter().enumerate() {
        if is_zero(b, x) {
            continue;
        }
        let mut carry = zero;
        for (at, &y) in (row..result.len()).zip(y) {
            let is_top = at + 1 == result.len();
            let mut low = zero;
            let mut high = zero;
            if !is_zero(b, y) {
                low = b.binary(Op::Mul, x, y);
                high = if is_top { zero } else { b.binary(Op::MulHiU, x, y) };
            }
            for addend in [result[at], carry].into_iter().filter(|&addend| addend != zero) {
                if low == zero {
                    low = addend;
                } else if is_top {
                    low = b.binary(Op::Add, low, addend);
                } else {
                    let (sum, overflow) = add_word(b, Op::Add, low, addend);
                    low = sum;
                    high = b.binary(Op::Add, high, overflow);
                }
            }
            result[at] = low;
            carry = high;
        }
    }
    result
}

/// The words moved by `count` places, with `fill` coming in.
fn move_words(op: Op, x: &[Value], count: usize, fill: Value) -> Parts {
    let source = |index: usize| if op == Op::Shl { index.wrapping_sub(count) } else { index + count };
    (0..x.len()).map(|index| x.get(source(index)).copied().unwrap_or(fill)).collect()
}

/// Shifts by an `i64` below 64.
fn shift_within_words(b: &mut Builder, op: Op, x: &[Value], distance: Value) -> Parts {
    let word = |index: usize| match op {
        Op::Shl if index > 0 => Inst::new(Op::Fshl, Type::I64, [x[index], x[index - 1], distance]),
        Op::LShr | Op::AShr if index + 1 < x.len() => {
            Inst::new(Op::Fshr, Type::I64, [x[index + 1], x[index], distance])
        }
        _ => Inst::new(op, Type::I64, [x[index], distance]),
    };
    (0..x.len()).map(|index| b.emit(word(index))).collect()
}

pub fn shift_by(b: &mut Builder, op: Op, x: &[Value], distance: u32) -> Parts {
    let fill = filler(b, x, op == Op::AShr);
    let places = (distance as usize / 64).min(x.len());
    let mut result = Parts::from_slice(x);
    if !distance.is_multiple_of(64) {
        let kept = if op == Op::Shl { 0..x.len() - places } else { places..x.len() };
        let distance = b.constant(Type::I64, u64::from(distance % 64));
        result[kept.clone()].copy_from_slice(&shift_within_words(b, op, &x[kept], distance));
    }
    move_words(op, &result, places, fill)
}

pub fn shift(b: &mut Builder, op: Op, x: &[Value], distance: Value) -> Parts {
    if let Some(distance) = b.f.constant(distance) {
        return shift_by(b, op, x, distance as u32);
    }
    let fill = filler(b, x, op == Op::AShr);
    let within = b.binary_with(Op::And, distance, 63);
    let within = b.cast(Op::ZExt, within, Type::I64);
    let mut result = shift_within_words(b, op, x, within);
    for places in (0..).map(|stage| 1 << stage).take_while(|&places| places < x.len()) {
        let bit = b.binary_with(Op::And, distance, places as u64 * 64);
        let is_set = b.icmp_with(Cond::Ne, bit, 0);
        result = select(b, is_set, &move_words(op, &result, places, fill), &result);
    }
    result
}

fn funnel(b: &mut Builder, op: Op, high: &[Value], low: &[Value], distance: &[Value], bits: u32) -> Parts {
    // The distance modulo the width, by Horner's rule.
    let bits = u64::from(bits);
    let distance = widen(b, distance, false);
    let radix = (u64::MAX % bits + 1) % bits;
    let mut rest = b.constant(Type::I64, 0);
    for &word in distance[..if radix == 0 { 1 } else { distance.len() }].iter().rev() {
        let scaled = b.binary_with(Op::Mul, rest, radix);
        let digit = b.binary_with(Op::URem, word, bits);
        let sum = b.binary(Op::Add, scaled, digit);
        rest = b.binary_with(Op::URem, sum, bits);
    }
    let distance = low_bits(b, rest);
    let most = b.constant(Type::I32, bits - 1);
    // The other half shifts in two steps, since a distance of zero would make its one step the whole width.
    let other = b.binary(Op::Sub, most, distance);
    let (high, low) = if op == Op::Fshl {
        let low = shift_by(b, Op::LShr, low, 1);
        (shift(b, Op::Shl, high, distance), shift(b, Op::LShr, &low, other))
    } else {
        let high = shift_by(b, Op::Shl, high, 1);
        (shift(b, Op::Shl, &high, other), shift(b, Op::LShr, low, distance))
    };
    bitwise(b, Op::Or, &high, &low)
}

fn count_in_word(b: &mut Builder, op: Op, word: Value) -> Value {
    let count = b.unary(op, word);
    b.cast(Op::Trunc, count, Type::I32)
}

/// The zeros before the first set bit, where the words come from the far end to the near one.
fn run_of_zeros(b: &mut Builder, op: Op, words: impl Iterator<Item = Value>) -> Value {
    words.fold(Value::NONE, |beyond, word| {
        let here = count_in_word(b, op, word);
        if beyond.is_none() {
            return here;
        }
        let is_zero = b.icmp_with(Cond::Eq, word, 0);
        let further = b.binary_with(Op::Add, beyond, 64);
        b.select(is_zero, further, here)
    })
}

pub fn leading_zeros(b: &mut Builder, x: &[Value]) -> Value {
    run_of_zeros(b, Op::Ctlz, x.iter().copied())
}

fn count_bits(b: &mut Builder, op: Op, x: &[Value], bits: u32) -> Value {
    match op {
        Op::Ctlz => {
            let zeros = leading_zeros(b, x);
            b.binary_with(Op::Sub, zeros, x.len() as u64 * 64 - u64::from(bits))
        }
        Op::Cttz => {
            let zeros = run_of_zeros(b, op, x.iter().rev().copied());
            b.binary_with(Op::UMin, zeros, bits.into())
        }
        _ => x[1..].iter().fold(count_in_word(b, op, x[0]), |total, &word| {
            let here = count_in_word(b, op, word);
            b.binary(Op::Add, total, here)
        }),
    }
}

/// Converts the top 64 significant bits, with the lowest set if any below them is, and scales the result exactly.
fn to_float(b: &mut Builder, x: &[Value], to: Type) -> Value {
    let zeros = leading_zeros(b, x);
    let room = b.constant(Type::I32, x.len() as u64 * 64 - 64);
    let excess = b.binary(Op::Sub, room, zeros);
    let excess = b.binary_with(Op::SMax, excess, 0);
    let top = shift(b, Op::LShr, x, excess)[0];
    let trailing = run_of_zeros(b, Op::Cttz, x.iter().rev().copied());
    let is_inexact = b.icmp(Cond::Ult, trailing, excess);
    let sticky = b.cast(Op::ZExt, is_inexact, Type::I64);
    let top = b.binary(Op::Or, top, sticky);
    let rounded = b.cast(Op::UToF, top, to);
    if to == Type::F16 {
        // Whatever needs scaling is infinite already.
        return rounded;
    }
    let (ty, bias, fraction_bits) = if to == Type::F64 { (to, 1023, 52) } else { (Type::F32, 127, 23) };
    let exponent = b.binary_with(Op::UMin, excess, bias);
    let exponent = b.binary_with(Op::Add, exponent, bias);
    let exponent = b.cast(Op::ZExt, exponent, ty.as_int());
    let scale = b.binary_with(Op::Shl, exponent, fraction_bits);
    let rounded = b.cast(Op::FExt, rounded, ty);
    let scale = b.cast(Op::Bitcast, scale, ty);
    let scaled = b.binary(Op::FMul, rounded, scale);
    b.cast(Op::FTrunc, scaled, to)
}

/// Goes through `double`, which holds every other type exactly.
fn from_float(b: &mut Builder, inst: &Inst, x: Value) -> Parts {
    let signed = inst.op == Op::FToS;
    let count = inst.ty.bits().div_ceil(64) as usize;
    let x = b.cast(Op::FExt, x, Type::F64);
    let raw = b.bits_of(x);
    let exponent = b.binary_with(Op::LShr, raw, 52);
    let exponent = low_bits(b, exponent);
    let exponent = b.binary_with(Op::And, exponent, 0x7ff);
    let significand = b.binary_with(Op::And, raw, (1 << 52) - 1);
    let significand = b.binary_with(Op::Or, significand, 1 << 52);

    let point = b.constant(Type::I32, 1023 + 52);
    let significand = extend(b, &[significand], count, false);
    let left = b.binary(Op::Sub, exponent, point);
    let right = b.binary(Op::Sub, point, exponent);
    let large = shift(b, Op::Shl, &significand, left);
    let right = b.binary_with(Op::UMin, right, 63);
    let right = b.cast(Op::ZExt, right, Type::I64);
    let small = b.binary(Op::LShr, significand[0], right);
    let small = extend(b, &[small], count, false);
    let is_large = b.icmp(Cond::Ugt, exponent, point);
    let mut result = select(b, is_large, &large, &small);
    let negative = is_negative(b, &[raw]);
    if signed {
        result = negate_if(b, negative, &result);
    }
    if !inst.has(Flags::SATURATE) {
        return result;
    }

    let magnitude_bits = inst.ty.bits() - u32::from(signed);
    let zero = ones(b, count, 0);
    let mut bound = ones(b, count, magnitude_bits);
    if signed {
        let sign = filler(b, &[raw], true);
        bound = bound.into_iter().map(|word| b.binary(Op::Xor, word, sign)).collect();
    }
    let overflows = b.icmp_with(Cond::Uge, exponent, (1023 + magnitude_bits).min(0x7ff).into());
    result = select(b, overflows, &bound, &result);
    let test = if signed { FloatCond::Uno } else { FloatCond::Ule };
    let float_zero = b.constant(Type::F64, 0);
    let gives_zero = b.emit(Inst::new(Op::FCmp, Type::I1, [x, float_zero]).with_aux(test as u8));
    select(b, gives_zero, &zero, &result)
}
