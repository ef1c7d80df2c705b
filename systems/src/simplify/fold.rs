//! Evaluates operations on constants, with the results that the target would give.

use std::cmp::Ordering;

use half::{bf16, f16};
use heddle_components::prelude::*;

/// Folds instructions as a pass copies them, where no [`Simplifier`](super::Simplifier) can be had.
#[derive(Default)]
pub struct Folder {
    /// Recent results, by their low bits, so that most constants are made once.
    constants: Vec<Value>,
}

impl Folder {
    const CACHED_CONSTANTS: usize = 128;

    /// Forgets the previous function.
    pub fn reset(&mut self) {
        self.constants.clear();
        self.constants.resize(Self::CACHED_CONSTANTS, Value::NONE);
    }

    /// What stands for an instruction whose operands are not a list, if constants decide it.
    #[inline(always)]
    pub fn fold(&mut self, f: &mut Func, inst: Inst) -> Option<Value> {
        let may_fold = inst.op.operand_count() > 0 && f[inst.args[0]].op == Op::Const;
        if may_fold { self.fold_with_constant(f, &inst) } else { None }
    }

    #[inline]
    fn fold_with_constant(&mut self, f: &mut Func, inst: &Inst) -> Option<Value> {
        let operands = inst.operands(&[]);
        let first = f[inst.args[0]].bits();
        if inst.op == Op::Select {
            return Some(if first != 0 { operands[1] } else { operands[2] });
        }
        let mut bits = [first, 0, 0];
        for (bits, &operand) in bits.iter_mut().zip(operands).skip(1) {
            *bits = f.constant(operand)?;
        }
        if !inst.op.effects().is_pure() {
            return None;
        }
        let result = instruction(inst, f.ty(operands[0]), bits, f.flushes_subnormals())?;
        let hash = result ^ result >> 7 ^ u64::from(inst.ty.bits());
        let cached = &mut self.constants[hash as usize % Self::CACHED_CONSTANTS];
        if f[*cached] != Inst::constant(inst.ty, result) {
            *cached = f.add_constant(inst.ty, result);
        }
        Some(*cached)
    }
}

/// An integer operation on operands of type `ty`. `None` where the result is undefined, as for a division by zero.
#[inline]
pub fn integer(op: Op, ty: Type, [a, b, c]: [u64; 3]) -> Option<u64> {
    let bits = ty.bits();
    let signed_a = ty.signed(a);
    let signed_b = ty.signed(b);
    let shift = || (b < u64::from(bits)).then_some(b);
    let funnel = u128::from(a) << bits | u128::from(b);
    let result = match op {
        Op::Add => a.wrapping_add(b),
        Op::Sub => a.wrapping_sub(b),
        Op::Mul => a.wrapping_mul(b),
        Op::MulHiU => ((u128::from(a) * u128::from(b)) >> bits) as u64,
        Op::MulHiS => ((i128::from(signed_a) * i128::from(signed_b)) >> bits) as u64,
        Op::UDiv => a.checked_div(b)?,
        Op::SDiv => signed_a.checked_div(signed_b)? as u64,
        Op::URem => a.checked_rem(b)?,
        Op::SRem => signed_a.checked_rem(signed_b)? as u64,
        Op::Shl => a << shift()?,
        Op::LShr => a >> shift()?,
        Op::AShr => (signed_a >> shift()?) as u64,
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::SMin => signed_a.min(signed_b) as u64,
        Op::SMax => signed_a.max(signed_b) as u64,
        Op::UMin => a.min(b),
        Op::UMax => a.max(b),
        Op::Abs => signed_a.unsigned_abs(),
        Op::Ctlz => u64::from(a.leading_zeros() - (64 - bits)),
        Op::Cttz => u64::from(a.trailing_zeros().min(bits)),
        Op::Ctpop => u64::from(a.count_ones()),
        Op::Bswap => a.swap_bytes() >> (64 - bits),
        Op::BitReverse => a.reverse_bits() >> (64 - bits),
        Op::Fshl => (funnel << (c % u64::from(bits)) >> bits) as u64,
        Op::Fshr => (funnel >> (c % u64::from(bits))) as u64,
        _ => return None,
    };
    Some(result & ty.mask())
}

#[inline]
pub fn compare(cond: Cond, ty: Type, a: u64, b: u64) -> bool {
    let order = if cond.is_signed() { ty.signed(a).cmp(&ty.signed(b)) } else { a.cmp(&b) };
    match cond.unsigned() {
        Cond::Eq => order.is_eq(),
        Cond::Ne => order.is_ne(),
        Cond::Ugt => order.is_gt(),
        Cond::Uge => order.is_ge(),
        Cond::Ult => order.is_lt(),
        _ => order.is_le(),
    }
}

/// Where a conditional branch or a switch goes when its operand is `bits`.
pub fn branch_target(f: &Func, branch: Value, bits: u64) -> Block {
    let targets = f.blocks_of(branch);
    if f[branch].op == Op::CondBr {
        return if bits != 0 { targets[0] } else { targets[1] };
    }
    let matching = f.entries_of(branch).skip(1).find(|&(case, _)| f.constant(f.resolve(case)) == Some(bits));
    matching.map_or(targets[0], |(_, target)| target)
}

/// Any pure instruction whose operands are the constants `args`, the first of type `from`.
#[inline]
pub fn instruction(inst: &Inst, from: Type, args: [u64; 3], flushes: bool) -> Option<u64> {
    let [a, b, _] = args;
    match inst.op {
        op if op.is_int_arithmetic() => integer(op, inst.ty, args),
        Op::ICmp => Some(compare(inst.cond(), from, a, b).into()),
        Op::Trunc | Op::ZExt | Op::PtrToInt | Op::IntToPtr | Op::Bitcast | Op::Freeze => Some(a & inst.ty.mask()),
        Op::SExt => Some(from.signed(a) as u64 & inst.ty.mask()),
        Op::PtrAdd => Some(a.wrapping_add(b) & inst.ty.mask()),
        Op::ExtractLane if b < 2 => Some(a >> (16 * b) & 0xffff),
        Op::UToF => from_integer(inst.ty, a.into()),
        Op::SToF => from_integer(inst.ty, from.signed(a).into()),
        _ if from.is_float() => float(inst, from, args, flushes),
        _ => None,
    }
}

/// Exact, since a double holds every value of the narrower types.
pub fn to_double(ty: Type, bits: u64) -> f64 {
    match ty {
        Type::F16 => f16::from_bits(bits as u16).to_f64(),
        Type::BF16 => bf16::from_bits(bits as u16).to_f64(),
        Type::F32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    }
}

/// Rounds to nearest. `None` where that would round twice on the way to 16 bits.
pub fn from_double(ty: Type, value: f64) -> Option<u64> {
    let single = value as f32;
    match ty {
        Type::F64 => Some(value.to_bits()),
        Type::F32 => Some(single.to_bits().into()),
        _ if f64::from(single) != value => None,
        Type::F16 => Some(f16::from_f32(single).to_bits().into()),
        _ => Some(bf16::from_f32(single).to_bits().into()),
    }
}

fn from_integer(ty: Type, value: i128) -> Option<u64> {
    match ty {
        Type::F64 => Some((value as f64).to_bits()),
        Type::F32 => Some((value as f32).to_bits().into()),
        _ if value.unsigned_abs() < 1 << 24 => from_double(ty, value as f64),
        _ => None,
    }
}

/// Leaves NaNs to the GPU, whose payloads differ from the host's, and subnormals too where it flushes them.
fn float(inst: &Inst, from: Type, args: [u64; 3], flushes: bool) -> Option<u64> {
    let [a, b, c] = args.map(|bits| to_double(from, bits));
    let is_flushed = |ty: Type, value: f64| {
        let least_normal = match ty {
            Type::F64 => 0.0,
            Type::F16 => 6.2e-5,
            _ => f64::from(f32::MIN_POSITIVE),
        };
        flushes && value != 0.0 && value.abs() < least_normal
    };
    if [a, b, c].iter().any(|&value| is_flushed(from, value)) {
        return None;
    }
    let sign = 1 << (from.bits() - 1);
    // A double has more than twice the digits of a float, so rounding these through it changes nothing.
    let result = match inst.op {
        Op::FCmp => {
            // See `FloatCond` for its bits.
            let outcome = match a.partial_cmp(&b) {
                Some(Ordering::Equal) => 1,
                Some(Ordering::Greater) => 2,
                Some(Ordering::Less) => 4,
                None => 8,
            };
            return Some((inst.aux & outcome != 0).into());
        }
        Op::FToS | Op::FToU => {
            let whole = a as i128;
            let signed = ValueRange::full(inst.ty);
            let (low, high) = if inst.op == Op::FToS {
                (signed.low.into(), signed.high.into())
            } else {
                (0, i128::from(inst.ty.mask()))
            };
            let fits = !a.is_nan() && (low..=high).contains(&whole);
            return (fits || inst.has(Flags::SATURATE)).then(|| whole.clamp(low, high) as u64 & inst.ty.mask());
        }
        Op::FNeg => return Some(args[0] ^ sign),
        Op::FAbs => return Some(args[0] & !sign),
        Op::CopySign => return Some(args[0] & !sign | args[1] & sign),
        Op::FAdd => a + b,
        Op::FSub => a - b,
        Op::FMul => a * b,
        Op::FDiv => a / b,
        Op::FRem => a % b,
        Op::Sqrt => a.sqrt(),
        Op::Fma if from == Type::F64 => a.mul_add(b, c),
        Op::Fma if from == Type::F32 => (a as f32).mul_add(b as f32, c as f32).into(),
        Op::FMin | Op::FMinimum if !a.is_nan() && !b.is_nan() => std::cmp::min_by(a, b, f64::total_cmp),
        Op::FMax | Op::FMaximum if !a.is_nan() && !b.is_nan() => std::cmp::max_by(a, b, f64::total_cmp),
        Op::FRound => match inst.rounding() {
            Rounding::Floor => a.floor(),
            Rounding::Ceil => a.ceil(),
            Rounding::Trunc => a.trunc(),
            Rounding::NearestEven => a.round_ties_even(),
            Rounding::NearestAway => a.round(),
        },
        Op::FTrunc | Op::FExt => a,
        _ => return None,
    };
    if result.is_nan() || is_flushed(inst.ty, result) { None } else { from_double(inst.ty, result) }
}

/// What a load of `ty` gives at `offset` in a constant variable, as a floating value and a further offset.
pub fn constant_load(program: &Program, symbol: SymbolId, offset: i64, ty: Type) -> Option<(Inst, i64)> {
    let info = program.constant(symbol).filter(|info| !info.externally_initialized)?;
    let data = info.initializer.as_ref().filter(|_| !program.symbols[symbol].linkage.is_interposable())?;
    let start = u64::try_from(offset).ok()?;
    let end = start.checked_add(ty.bytes().into()).filter(|&end| end <= info.size)?;
    let first_after =
        data.relocations.partition_point(|address| address.offset + u64::from(address.ty.bytes()) <= start);
    if let Some(address) = data.relocations.get(first_after).filter(|address| address.offset < end) {
        let target = &program.symbols[address.symbol];
        let is_plain = address.offset == start && address.ty == ty && target.space == ty.space();
        return is_plain.then(|| (Inst::global(ty, address.symbol), address.addend));
    }
    let byte = |at: u64| u64::from(data.bytes.get(at as usize).copied().unwrap_or(0));
    Some((Inst::constant(ty, (start..end).rev().fold(0, |bits, at| bits << 8 | byte(at))), 0))
}
