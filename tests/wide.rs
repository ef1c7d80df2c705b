//! Wide integers, split into words and then folded, give what Rust's `u128` does.

use heddle::{Emit, Engine, Input, Options};

const SAMPLES: [u128; 12] = [
    0,
    1,
    67,
    0x8000_0000_ffff_ffff,
    0x1_0000_0001,
    0x8000_0000_ffff_fffe_ffff_ffff_0000_0001,
    u64::MAX as u128,
    1 << 64,
    1 << 95,
    1 << 127,
    u128::MAX,
    0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835,
];

/// `T` stands for the type, and `X` and `Y` for the operands. The second is the expected `%r`, if there is one.
type Case = (&'static str, fn(Wide, Wide) -> Option<u128>);

#[derive(Clone, Copy)]
struct Wide {
    unsigned: u128,
    signed: i128,
    bits: u32,
}

impl Wide {
    fn new(value: u128, bits: u32) -> Self {
        let high = value << (128 - bits);
        Self { unsigned: high >> (128 - bits), signed: high as i128 >> (128 - bits), bits }
    }

    fn divides_without_a_loop(self) -> bool {
        self.unsigned.is_power_of_two() || (1..1 << 64).contains(&self.unsigned)
    }

    fn distance(self) -> Option<u32> {
        (self.unsigned < self.bits.into()).then_some(self.unsigned as u32)
    }
}

const CASES: [Case; 18] = [
    ("%r = add T X, Y", |x, y| Some(x.unsigned.wrapping_add(y.unsigned))),
    ("%r = sub T X, Y", |x, y| Some(x.unsigned.wrapping_sub(y.unsigned))),
    ("%r = mul T X, Y", |x, y| Some(x.unsigned.wrapping_mul(y.unsigned))),
    ("%r = udiv T X, Y", |x, y| y.divides_without_a_loop().then(|| x.unsigned / y.unsigned)),
    ("%r = urem T X, Y", |x, y| y.divides_without_a_loop().then(|| x.unsigned % y.unsigned)),
    ("%r = srem T X, Y", |x, y| (y.signed > 0 && y.signed.count_ones() == 1).then(|| (x.signed % y.signed) as u128)),
    ("%r = shl T X, Y", |x, y| Some(x.unsigned << y.distance()?)),
    ("%r = lshr T X, Y", |x, y| Some(x.unsigned >> y.distance()?)),
    ("%d = xor T Y, 0\n%r = ashr T X, %d", |x, y| Some((x.signed >> y.distance()?) as u128)),
    ("%r = call T @llvm.smin.T(T X, T Y)", |x, y| Some(x.signed.min(y.signed) as u128)),
    ("%r = call T @llvm.umax.T(T X, T Y)", |x, y| Some(x.unsigned.max(y.unsigned))),
    ("%r = call T @llvm.abs.T(T X, i1 false)", |x, _| Some(x.signed.unsigned_abs())),
    ("%r = call T @llvm.ctlz.T(T X, i1 false)", |x, _| Some((x.unsigned.leading_zeros() + x.bits - 128).into())),
    ("%r = call T @llvm.cttz.T(T X, i1 false)", |x, _| Some(x.unsigned.trailing_zeros().min(x.bits).into())),
    ("%r = call T @llvm.bswap.T(T X)", |x, _| Some(x.unsigned.swap_bytes() >> (128 - x.bits))),
    ("%r = call T @llvm.fshl.T(T X, T X, T Y)", |x, y| {
        let distance = (y.unsigned % u128::from(x.bits)) as u32;
        Some(x.unsigned << distance | x.unsigned.unbounded_shr(x.bits - distance))
    }),
    ("%f = sitofp T X to float\n%b = bitcast float %f to i32\n%r = zext i32 %b to T", |x, _| {
        Some((x.signed as f32).to_bits().into())
    }),
    ("%f = uitofp T X to double\n%r = call T @llvm.fptosi.sat.T.f64(double %f)", |x, _| {
        Some((x.unsigned as f64 as i128).min(i128::MAX >> (128 - x.bits)) as u128)
    }),
];

const DECLARATIONS: &str = "declare T @llvm.smin.T(T, T)\ndeclare T @llvm.umax.T(T, T)\ndeclare T @llvm.abs.T(T, i1)
declare T @llvm.ctlz.T(T, i1)\ndeclare T @llvm.cttz.T(T, i1)\ndeclare T @llvm.bswap.T(T)
declare T @llvm.fshl.T(T, T, T)\ndeclare T @llvm.fptosi.sat.T.f64(double)\n";

#[test]
fn every_operation_folds_to_the_right_value() {
    let engine = Engine::new();
    let options = Options { emit: Emit::Llvm, ..Options::default() };
    let check = |bits: u32, (code, expected): Case| {
        let samples = SAMPLES.map(|sample| Wide::new(sample, bits));
        for x in samples {
            for y in samples {
                let Some(expected) = expected(x, y) else { continue };
                let expected = Wide::new(expected, bits).signed;
                let text =
                    format!("{DECLARATIONS}define i1 @f() {{\n{code}\n%ok = icmp eq T %r, {expected}\nret i1 %ok\n}}")
                        .replace('T', &format!("i{bits}"))
                        .replace('X', &x.signed.to_string())
                        .replace('Y', &y.signed.to_string());
                let output = engine.compile(&[Input::new("wide.ll", text.clone())], &options).unwrap();
                assert!(output.text.contains("ret i1 true"), "{text}\n\ngave\n\n{}", output.text);
            }
        }
    };
    for bits in [80, 96, 128] {
        for case in CASES {
            check(bits, case);
        }
    }
}

/// Each of the reciprocal's 256 first guesses, at both ends of its interval and in between.
#[test]
fn division_by_one_word_is_exact() {
    let engine = Engine::new();
    let options = Options { emit: Emit::Llvm, ..Options::default() };
    let mut x = SAMPLES[11];
    for (top, shift) in (256..512u64).zip((0..64).cycle()) {
        x = x.wrapping_mul(SAMPLES[11]).wrapping_add(1);
        for y in [top << 55, top << 55 | u64::MAX >> 9, (top << 55 | (x >> 73) as u64) >> shift].map(u128::from) {
            let [left, quotient, rest] = [x, x / y, x % y].map(|value| value as i128);
            let text = format!(
                "define i1 @f() {{\n%q = udiv i128 {left}, {y}\n%r = urem i128 {left}, {y}\n\
                 %a = icmp eq i128 %q, {quotient}\n%b = icmp eq i128 %r, {rest}\n%ok = and i1 %a, %b\nret i1 %ok\n}}"
            );
            let output = engine.compile(&[Input::new("wide.ll", text)], &options).unwrap();
            assert!(output.text.contains("ret i1 true"), "{x} / {y}");
        }
    }
}
