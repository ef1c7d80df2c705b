//! Operations on integers. Each works on exact numbers, and then wraps the result.

use std::cmp::Ordering;

use num_bigint::{BigInt, BigUint};
use num_traits::{One, Signed, ToPrimitive, Zero};

use super::value::{Scalar, fits_signed, fits_unsigned, ones};

/// Whether a condition such as `le`, without its letter for the sign, holds.
pub fn holds(condition: &str, order: Ordering) -> bool {
    match condition {
        "eq" => order.is_eq(),
        "ne" => order.is_ne(),
        "lt" => order.is_lt(),
        "le" => order.is_le(),
        "gt" => order.is_gt(),
        "ge" => order.is_ge(),
        _ => panic!("there is no condition {condition}"),
    }
}

pub fn compare(condition: &str, x: &Scalar, y: &Scalar, width: u64) -> bool {
    match condition.strip_prefix('s') {
        Some(condition) => holds(condition, x.signed(width).cmp(&y.signed(width))),
        None => holds(condition.trim_start_matches('u'), x.bits.cmp(&y.bits)),
    }
}

fn exact(opcode: &str, x: BigInt, y: BigInt) -> BigInt {
    match opcode {
        "add" => x + y,
        "sub" => x - y,
        "mul" => x * y,
        "div" => x / y,
        "rem" => x % y,
        "min" => x.min(y),
        "max" => x.max(y),
        _ => panic!("{opcode} is not interpreted"),
    }
}

/// An operation whose name starts with `s` or `u`: its exact result, and whether that fits.
fn with_sign(name: &str, x: &Scalar, y: &Scalar, width: u64) -> (BigInt, bool) {
    if let Some(opcode) = name.strip_prefix('s') {
        let result = exact(opcode, x.signed(width), y.signed(width));
        let fits = fits_signed(&result, width);
        return (result, fits);
    }
    let result = exact(&name[1..], x.unsigned(), y.unsigned());
    let fits = fits_unsigned(&result, width);
    (result, fits)
}

/// A binary instruction. The error is undefined behaviour.
pub fn binary(opcode: &str, flags: &[&str], x: &Scalar, y: &Scalar, width: u64) -> Result<Scalar, String> {
    assert!(flags.iter().all(|flag| matches!(*flag, "nsw" | "nuw")), "{flags:?} is not interpreted");
    let divides = matches!(opcode, "udiv" | "urem" | "sdiv" | "srem");
    if divides && (!y.is_defined() || y.bits.is_zero()) {
        return Err("the divisor may be zero".to_owned());
    }
    let may_be_least = || !x.is_defined() || x.bits == BigUint::one() << (width - 1);
    if divides && opcode.starts_with('s') && y.bits == ones(width) && may_be_least() {
        return Err("the quotient may overflow".to_owned());
    }
    // Some choice of the undefined bits may violate a poison flag.
    if x.is_poison || y.is_poison || !(flags.is_empty() || x.is_defined() && y.is_defined()) {
        return Ok(Scalar::poison());
    }
    Ok(match opcode {
        "and" | "or" | "xor" => bitwise(opcode, x, y),
        "shl" | "lshr" | "ashr" => shift(opcode, flags, x, y, width),
        _ if !x.is_defined() || !y.is_defined() => Scalar::undef(width),
        _ if divides => Scalar::wrapped(with_sign(opcode, x, y, width).0, width),
        _ => {
            let result = exact(opcode, x.unsigned(), y.unsigned());
            let wraps_unsigned = flags.contains(&"nuw") && !fits_unsigned(&result, width);
            let wraps_signed =
                flags.contains(&"nsw") && !fits_signed(&exact(opcode, x.signed(width), y.signed(width)), width);
            if wraps_unsigned || wraps_signed { Scalar::poison() } else { Scalar::wrapped(result, width) }
        }
    })
}

fn bitwise(opcode: &str, x: &Scalar, y: &Scalar) -> Scalar {
    let either = &x.undefined | &y.undefined;
    // The bits that are surely set, and those that may be.
    let (surely, maybe) = match opcode {
        "and" => (&x.bits & &y.bits, (&x.bits | &x.undefined) & (&y.bits | &y.undefined)),
        "or" => (&x.bits | &y.bits, &x.bits | &y.bits | either),
        _ => {
            let maybe = (&x.bits ^ &y.bits) | &either;
            (&maybe ^ either, maybe)
        }
    };
    Scalar { undefined: maybe ^ &surely, bits: surely, is_poison: false }
}

fn shift(opcode: &str, flags: &[&str], x: &Scalar, y: &Scalar, width: u64) -> Scalar {
    let Some(amount) = y.bits.to_u64().filter(|&amount| y.is_defined() && amount < width) else {
        return Scalar::poison();
    };
    let wraps_unsigned = flags.contains(&"nuw") && !fits_unsigned(&(x.unsigned() << amount), width);
    let wraps_signed = flags.contains(&"nsw") && !fits_signed(&(x.signed(width) << amount), width);
    match opcode {
        _ if wraps_unsigned || wraps_signed => Scalar::poison(),
        "shl" => x.map_bits(|bits| (bits << amount) & ones(width)),
        "lshr" => x.map_bits(|bits| bits >> amount),
        _ => x.map_bits(|bits| sign_extended(bits, width, width + amount) >> amount),
    }
}

pub fn sign_extended(bits: &BigUint, from: u64, to: u64) -> BigUint {
    if bits.bit(from - 1) { bits | ones(to - from) << from } else { bits.clone() }
}

/// The result and the flag of an intrinsic such as `sadd.with.overflow`, for `name` such as `sadd`.
pub fn with_overflow(name: &str, x: &Scalar, y: &Scalar, width: u64) -> [Scalar; 2] {
    let (result, fits) = with_sign(name, x, y, width);
    [Scalar::wrapped(result, width), Scalar::new(!fits)]
}

/// `name` is without `llvm.` and without the types. All operands are defined.
pub fn intrinsic(name: &str, operands: &[&Scalar], width: u64) -> Scalar {
    let x = operands[0];
    if matches!(name, "abs" | "ctlz" | "cttz") {
        assert!(operands[1].bits.is_zero(), "{name} that may give poison is not interpreted");
    }
    let permuted = |source: &dyn Fn(u64) -> u64| {
        let mut bits = BigUint::ZERO;
        (0..width).for_each(|bit| bits.set_bit(bit, x.bits.bit(source(bit))));
        Scalar::new(bits)
    };
    match name {
        "abs" => Scalar::wrapped(x.signed(width).abs(), width),
        "ctlz" => Scalar::new(width - x.bits.bits()),
        "cttz" => Scalar::new(x.bits.trailing_zeros().unwrap_or(width)),
        "ctpop" => Scalar::new(x.bits.count_ones()),
        "bitreverse" => permuted(&|bit| width - 1 - bit),
        "bswap" => permuted(&|bit| width - 8 - bit / 8 * 8 + bit % 8),
        "fshl" | "fshr" => {
            let amount = (&operands[2].bits % width).to_u64().unwrap();
            let both = &x.bits << width | &operands[1].bits;
            Scalar::new((both >> if name == "fshl" { width - amount } else { amount }) & ones(width))
        }
        "smin" | "smax" | "umin" | "umax" => Scalar::wrapped(with_sign(name, x, operands[1], width).0, width),
        "sadd.sat" | "ssub.sat" | "uadd.sat" | "usub.sat" => {
            let least = if name.starts_with('s') { -(BigInt::one() << (width - 1)) } else { BigInt::ZERO };
            let most = &least + BigInt::from(ones(width));
            Scalar::wrapped(with_sign(&name[..4], x, operands[1], width).0.clamp(least, most), width)
        }
        _ => panic!("llvm.{name} is not interpreted"),
    }
}
