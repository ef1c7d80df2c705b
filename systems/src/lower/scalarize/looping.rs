//! The operations that need a loop: wide division, and an atomic update of a vector or an `i128`.
//!
//! The sweep leaves a marker and stand-ins for the results, since the flow graph must not change under it.

use heddle_components::prelude::*;

use super::access::atomic_word;
use super::{Parts, Splitter, wide};

pub struct Postponed {
    marker: Value,
    /// Its operands are stale; `operands` has their parts.
    inst: Inst,
    operands: [Parts; 2],
    results: Parts,
}

impl Splitter<'_, '_, '_> {
    fn postpone(&mut self, inst: Inst, operands: [Parts; 2], ty: Type) -> Parts {
        let marker = self.b.f.add(Inst::default(), self.b.loc);
        self.b.f.place(marker, self.b.block, self.b.next);
        // Not `Undef`, which the sweep would fold.
        let stand_in = |ty| Inst::new(Op::None, ty, []);
        let results: Parts = self.part_types(ty).into_iter().map(|ty| self.b.f.add(stand_in(ty), Loc(0))).collect();
        self.scratch.postponed.push(Postponed { marker, inst, operands, results: results.clone() });
        results
    }

    /// A division or a remainder of wide integers.
    pub(super) fn divide(&mut self, inst: &Inst, left: &[Value], right: &[Value]) -> Parts {
        let signed = matches!(inst.op, Op::SDiv | Op::SRem);
        let b = &mut self.b;
        let wants_quotient = matches!(inst.op, Op::UDiv | Op::SDiv);
        let exponent = wide::exact_log2(b.f, right).filter(|&exponent| exponent < inst.ty.bits() - u32::from(signed));
        let mut left = wide::widen(b, left, signed);
        let mut right = wide::widen(b, right, signed);
        let mut negative = Value::NONE;
        if signed {
            let signs = [&left, &right].map(|words| wide::is_negative(b, words));
            left = wide::negate_if(b, signs[0], &left);
            right = wide::negate_if(b, signs[1], &right);
            negative = if wants_quotient { b.binary(Op::Xor, signs[0], signs[1]) } else { signs[0] };
        }
        let mut result = match exponent {
            Some(exponent) if wants_quotient => wide::shift_by(b, Op::LShr, &left, exponent),
            Some(exponent) => {
                let mask = wide::ones(b, left.len(), exponent);
                wide::bitwise(b, Op::And, &left, &mask)
            }
            None => {
                let op = if wants_quotient { Op::UDiv } else { Op::URem };
                let ty = Type::int(64 * left.len() as u32);
                self.postpone(Inst::new(op, ty, []), [left, right], ty)
            }
        };
        if signed {
            result = wide::negate_if(&mut self.b, negative, &result);
        }
        wide::narrow(&mut self.b, result, inst.ty)
    }

    pub(super) fn update_in_a_loop(&mut self, rmw: &Inst, operand: Parts) -> Parts {
        self.postpone(*rmw, [operand, Parts::new()], rmw.ty)
    }

    pub(super) fn expand(&mut self, Postponed { marker, inst, operands, results }: Postponed) -> Result<()> {
        self.b.block = self.b.f.block_of(marker);
        self.b.next = Value::NONE;
        self.b.loc = self.b.f.loc(marker);
        let exit = self.b.f.split_block(marker);
        self.b.f.remove(marker);
        let values = match inst.op {
            Op::Rmw => self.compare_and_swap_loop(&inst, &operands[0], exit)?,
            op => division_loop(&mut self.b, op, &operands[0], &operands[1], exit),
        };
        results.into_iter().zip(values).for_each(|(stand_in, value)| self.b.f.replace(stand_in, value));
        Ok(())
    }

    /// PTX can only exchange an `i128`, and updates the lanes of a vector one by one where LLVM asks for all at once.
    fn compare_and_swap_loop(&mut self, rmw: &Inst, operand: &[Value], exit: Block) -> Result<Parts> {
        let update = rmw.rmw_op();
        let op = if update == RmwOp::Nand { Some(Op::And) } else { update.operation() };
        let op = op
            .ok_or_else(|| Error::unsupported(format!("atomicrmw {} of {} is not supported", update.word(), rmw.ty)))?;
        let word = atomic_word(rmw.ty, rmw.aux)?;
        let before = self.b.block;
        let body = self.b.f.add_block();
        // A wrong first guess costs one more round.
        let guess: Parts = self.part_types(word).into_iter().map(|ty| self.b.constant(ty, 0)).collect();
        self.b.emit(Inst::br(body));
        self.b.block = body;
        let expected = start_phis(&mut self.b, &guess, before);
        let old = self.repack(&expected, rmw.ty);
        let mut new = if rmw.ty.is_vector() || matches!(op, Op::And | Op::Or | Op::Xor) {
            wide::bitwise(&mut self.b, op, &old, operand)
        } else {
            wide::operate(&mut self.b, &Inst::new(op, word, []), &[old.clone(), operand.into(), Parts::new()])?
        };
        if update == RmwOp::Nand {
            new.iter_mut().for_each(|word| *word = self.b.binary_with(Op::Xor, *word, u64::MAX));
        }
        let new = self.repack(&new, word);
        let args = [rmw.args[0], self.pack(word, &expected), self.pack(word, &new)];
        let swap = self.b.emit(Inst { op: Op::CmpXchg, ty: word, imm: 0, args, ..*rmw });
        let branch = self.b.emit(Inst::br(exit));
        let found = self.take_apart(swap, branch);
        let same = wide::compare(&mut self.b.f.before(branch), Cond::Eq, &found, &expected);
        self.b.f.set(branch, Inst::cond_br(same, exit, body));
        close_phis(&mut self.b, &expected, &found);
        Ok(old)
    }
}

/// Phis at the top of a loop of one block, which take `first` on the way in.
fn start_phis(b: &mut Builder, first: &[Value], before: Block) -> Parts {
    first.iter().map(|&value| b.f.add_phi(b.block, b.f.ty(value), &[value, value], &[before, b.block])).collect()
}

fn close_phis(b: &mut Builder, phis: &[Value], next: &[Value]) {
    phis.iter().zip(next).for_each(|(&phi, &value)| b.f.operands_mut(phi)[1] = value);
}

/// Unsigned. Operands that fit one word take the hardware's division, and a divisor that does takes long division by
/// words. Others take a round for each quotient bit.
fn division_loop(b: &mut Builder, op: Op, left: &[Value], right: &[Value], exit: Block) -> Parts {
    let [short, mixed, by_words, long, body] = [(); 5].map(|()| b.f.add_block());
    let high = left[1..].iter().chain(&right[2..]).fold(right[1], |high, &word| b.binary(Op::Or, high, word));
    let is_short = b.icmp_with(Cond::Eq, high, 0);
    b.emit(Inst::cond_br(is_short, short, mixed));

    b.block = mixed;
    let high = right[2..].iter().fold(right[1], |high, &word| b.binary(Op::Or, high, word));
    let is_one_word = b.icmp_with(Cond::Eq, high, 0);
    b.emit(Inst::cond_br(is_one_word, by_words, long));

    b.block = by_words;
    let words_result = divide_by_word(b, op, left, right[0]);
    let by_words = b.block;
    b.emit(Inst::br(exit));

    b.block = short;
    let short_result = b.binary(op, left[0], right[0]);
    let short_result = wide::extend(b, &[short_result], left.len(), false);
    b.emit(Inst::br(exit));

    b.block = long;
    let left_zeros = wide::leading_zeros(b, left);
    let right_zeros = wide::leading_zeros(b, right);
    let distance = b.binary(Op::Sub, right_zeros, left_zeros);
    let zero = b.constant(Type::I32, 0);
    let distance = b.binary(Op::SMax, distance, zero);
    let aligned = wide::shift(b, Op::Shl, right, distance);
    let nothing = wide::ones(b, left.len(), 0);
    b.emit(Inst::br(body));

    b.block = body;
    let [rest, divisor, quotient, rounds] = [left, &aligned, &nothing, &[distance]].map(|it| start_phis(b, it, long));
    let fits = wide::compare(b, Cond::Uge, &rest, &divisor);
    let reduced = wide::add(b, Op::Sub, &rest, &divisor);
    let next_rest = wide::select(b, fits, &reduced, &rest);
    let next_divisor = wide::shift_by(b, Op::LShr, &divisor, 1);
    let mut next_quotient = wide::shift_by(b, Op::Shl, &quotient, 1);
    let bit = b.cast(Op::ZExt, fits, Type::I64);
    next_quotient[0] = b.binary(Op::Or, next_quotient[0], bit);
    let next_rounds = b.binary_with(Op::Sub, rounds[0], 1);
    let is_last = b.icmp_with(Cond::Eq, rounds[0], 0);
    b.emit(Inst::cond_br(is_last, exit, body));
    close_phis(b, &rest, &next_rest);
    close_phis(b, &divisor, &next_divisor);
    close_phis(b, &quotient, &next_quotient);
    close_phis(b, &rounds, &[next_rounds]);

    let long_result = if op == Op::UDiv { next_quotient } else { next_rest };
    let merge = |at: usize| {
        b.f.add_phi(exit, Type::I64, &[short_result[at], words_result[at], long_result[at]], &[short, by_words, body])
    };
    (0..left.len()).map(merge).collect()
}

/// Long division by multiplying with a reciprocal (Möller and Granlund, "Improved division by invariant integers").
/// Nothing in the reciprocal can trap, so `licm` takes it out of a loop that reduces by one modulus.
fn divide_by_word(b: &mut Builder, op: Op, left: &[Value], divisor: Value) -> Parts {
    let mut quotient = Parts::from_slice(left);
    let top = left.len() - 1;
    let is_below = b.icmp(Cond::Ult, left[top], divisor);
    let zero = b.constant(Type::I64, 0);
    let shift = b.unary(Op::Ctlz, divisor);
    let divisor = b.binary(Op::Shl, divisor, shift);
    let reciprocal = reciprocal(b, divisor);
    let step = |b: &mut Builder, rest: Value, word: Value| {
        let high = b.emit(Inst::new(Op::Fshl, Type::I64, [rest, word, shift]));
        let low = b.binary(Op::Shl, word, shift);
        let (digit, rest) = divide_two_words(b, [high, low], divisor, reciprocal);
        (digit, b.binary(Op::LShr, rest, shift))
    };
    // The top word of a product that is being reduced is below the modulus already.
    let start = b.block;
    let divides = b.f.add_block();
    let join = b.f.add_block();
    b.emit(Inst::cond_br(is_below, join, divides));
    b.block = divides;
    let (digit, rest) = step(b, zero, left[top]);
    b.emit(Inst::br(join));
    b.block = join;
    quotient[top] = b.f.add_phi(join, Type::I64, &[zero, digit], &[start, divides]);
    let mut rest = b.f.add_phi(join, Type::I64, &[left[top], rest], &[start, divides]);
    for at in (0..top).rev() {
        (quotient[at], rest) = step(b, rest, left[at]);
    }
    if op == Op::UDiv { quotient } else { wide::extend(b, &[rest], left.len(), false) }
}

/// `(2^128 - 1) / divisor - 2^64`, for a divisor whose top bit is set: 11 bits, then Newton's steps to 21, 34 and 64.
fn reciprocal(b: &mut Builder, divisor: Value) -> Value {
    let top_nine = b.binary_with(Op::LShr, divisor, 55);
    let top_nine = b.cast(Op::Trunc, top_nine, Type::I32);
    let top_nine = b.binary_with(Op::Or, top_nine, 256);
    let numerator = b.constant(Type::I32, (1 << 19) - (3 << 8));
    let first = b.binary(Op::UDiv, numerator, top_nine);
    let first = b.cast(Op::ZExt, first, Type::I64);

    let top_forty = b.binary_with(Op::LShr, divisor, 24);
    let top_forty = b.binary_with(Op::Add, top_forty, 1);
    let square = b.binary(Op::Mul, first, first);
    let excess = b.binary(Op::Mul, square, top_forty);
    let scaled = b.binary_with(Op::Shl, first, 11);
    let excess = b.binary_with(Op::LShr, excess, 40);
    let second = b.binary(Op::Sub, scaled, excess);
    let second = b.binary_with(Op::Sub, second, 1);

    let whole = b.constant(Type::I64, 1 << 60);
    let product = b.binary(Op::Mul, second, top_forty);
    let error = b.binary(Op::Sub, whole, product);
    let gain = b.binary(Op::Mul, second, error);
    let scaled = b.binary_with(Op::Shl, second, 13);
    let gain = b.binary_with(Op::LShr, gain, 47);
    let third = b.binary(Op::Add, scaled, gain);

    let odd = b.binary_with(Op::And, divisor, 1);
    let half = b.binary_with(Op::LShr, divisor, 1);
    let half = b.binary(Op::Add, half, odd);
    let third_halved = b.binary_with(Op::LShr, third, 1);
    let rounding = b.binary(Op::Mul, third_halved, odd);
    let product = b.binary(Op::Mul, third, half);
    let error = b.binary(Op::Sub, rounding, product);
    let gain = b.binary(Op::MulHiU, third, error);
    let scaled = b.binary_with(Op::Shl, third, 31);
    let gain = b.binary_with(Op::LShr, gain, 1);
    let fourth = b.binary(Op::Add, scaled, gain);

    // That is the answer or one less.
    let product = [Op::Mul, Op::MulHiU].map(|op| b.binary(op, fourth, divisor));
    let product = wide::add(b, Op::Add, &product, &[divisor, divisor]);
    b.binary(Op::Sub, fourth, product[1])
}

/// The quotient and the remainder of two words, of which `high` is below the divisor.
fn divide_two_words(b: &mut Builder, [high, low]: [Value; 2], divisor: Value, reciprocal: Value) -> (Value, Value) {
    let product = [Op::Mul, Op::MulHiU].map(|op| b.binary(op, reciprocal, high));
    let estimate = wide::add(b, Op::Add, &product, &[low, high]);
    let guess = b.binary_with(Op::Add, estimate[1], 1);
    let taken = b.binary(Op::Mul, guess, divisor);
    let rest = b.binary(Op::Sub, low, taken);
    let is_over = b.icmp(Cond::Ugt, rest, estimate[0]);
    let restored = b.binary(Op::Add, rest, divisor);
    let guess = b.select(is_over, estimate[1], guess);
    let rest = b.select(is_over, restored, rest);
    let is_under = b.icmp(Cond::Uge, rest, divisor);
    let larger = b.binary_with(Op::Add, guess, 1);
    let reduced = b.binary(Op::Sub, rest, divisor);
    (b.select(is_under, larger, guess), b.select(is_under, reduced, rest))
}
