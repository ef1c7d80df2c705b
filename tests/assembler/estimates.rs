//! Sequences that start from one of the hardware's estimates must be right wherever within its error that lies.

use fastrand::Rng;
use heddle::run::Estimates;

use crate::probe::{Probe, check_all, hard_operands, is_same};

const ALL: [Estimates; 3] = [Estimates::Exact, Estimates::High, Estimates::Low];

#[track_caller]
fn check_with_any_estimate(patterns: &[&str], agree: impl Fn(char, u64, u64) -> bool) {
    let mut random = Rng::with_seed(2);
    check_all(patterns, |engine, kinds, assembly| {
        let result = kinds.chars().next().unwrap();
        let probe = Probe::new(engine, kinds, assembly, None)?;
        for estimates in ALL.repeat(4) {
            let mut operands = hard_operands(&mut random, kinds);
            // An integer's division by zero has no stated result.
            operands.iter_mut().filter(|_| "hrl".contains(result)).for_each(|words| words[1] = words[1].max(1));
            if estimates == Estimates::Low && result == 'f' {
                operands.as_flattened_mut().iter_mut().for_each(avoid_full_fraction);
            }
            let verdict = probe.compare(&operands, estimates, |one, other| agree(result, one, other));
            verdict.map_err(|why| format!("{why}, with estimates {estimates:?}"))?;
        }
        Ok(())
    });
}

/// Newton's method cannot round the reciprocal of 1.11...1 correctly from an estimate that is too low. Like ptxas's, the
/// sequences for `float` count on the hardware's estimate for that one fraction.
fn avoid_full_fraction(bits: &mut u64) {
    if bits.trailing_ones() >= 23 {
        *bits -= 1;
    }
}

#[test]
fn integer_division_is_exact() {
    check_with_any_estimate(&["hhh <div|rem>.<s|u>16", "rrr <div|rem>.<s|u>32", "lll <div|rem>.<s|u>64"], is_same);
}

#[test]
fn division_and_roots_are_rounded_correctly() {
    check_with_any_estimate(
        &[
            "fff div.<rn|rz|rm|rp><|.ftz>.f32",
            "ff <rcp|sqrt>.<rn|rz|rm|rp><|.ftz>.f32",
            "ddd div.<rn|rz|rm|rp>.f64",
            "dd <rcp|sqrt>.<rn|rz|rm|rp>.f64",
        ],
        is_same,
    );
}

#[test]
fn approximations_are_near_for_subnormal_numbers_too() {
    check_with_any_estimate(&["ff <rcp|sqrt|rsqrt|ex2>.approx.f32", "fff div.full.f32"], |kind, one, other| {
        is_same(kind, one, other) || one.abs_diff(other) <= 4
    });
}
