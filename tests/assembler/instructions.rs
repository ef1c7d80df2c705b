//! Each instruction of PTX, as machine code, gives what the PTX gives.

use fastrand::Rng;
use heddle::run::Estimates;

use crate::probe::{Probe, check_all, hard_operands, hard_value, is_same, run};

/// With variable operands, and then with a few constants for the last, which selection treats apart.
#[track_caller]
pub fn check_exact(patterns: &[&str]) {
    let mut random = Rng::with_seed(1);
    check_all(patterns, |engine, kinds, assembly| {
        let (result, last) = (kinds.chars().next().unwrap(), kinds.chars().last().unwrap());
        let constants = [(); 3].map(|()| Some(hard_value(&mut random, last)));
        for constant in [None].into_iter().chain(constants) {
            let probe = Probe::new(engine, kinds, assembly, constant)?;
            let operands = hard_operands(&mut random, kinds);
            let verdict = probe.compare(&operands, Estimates::Exact, |one, other| is_same(result, one, other));
            verdict.map_err(|why| format!("{why}, with the constant {constant:x?}"))?;
        }
        Ok(())
    });
}

#[test]
fn integer_arithmetic() {
    check_exact(&[
        "hhh <add|sub|min|max|mul.lo|mul.hi>.<s|u>16",
        "rrr <add|sub|min|max|mul.lo|mul.hi|mul24.lo|mul24.hi>.<s|u>32",
        "lll <add|sub|min|max|mul.lo|mul.hi>.<s|u>64",
        "rrr <add|sub>.sat.s32",
        "rhh mul.wide.<s|u>16",
        "lrr mul.wide.<s|u>32",
        "lrrl mad.wide.<s|u>32",
        "rrrr <mad.lo|mad.hi|sad>.<s|u>32",
        "llll mad.<lo|hi>.<s|u>64",
        "hh <abs|neg>.s16",
        "rr <abs|neg>.s32",
        "ll <abs|neg>.s64",
        "rrr <add|min|max>.<s|u>16x2",
        "rrr <min|max>.relu.s<32|16x2>",
        "rrrr <vadd4|vsub4|vsub2|vmin4|vabsdiff4|vavrg2><.s32.s32.s32|.u32.u32.u32><|.sat>",
        "rrrr vset<2|4>.<s32.s32|u32.u32>.<ne|gt>",
        "rrrr dp4a.<s|u>32.<s|u>32",
        "rrrr dp2a.<lo|hi>.<s|u>32.<s|u>32",
        "rrrr add.cc.u32 t, $1, $2; addc.u32 $0, $3, 5",
        "rrrr sub.cc.u32 t, $1, $2; subc.u32 $0, $3, 5",
        "rrrr mad.lo.cc.u32 t, $1, $2, $3; madc.hi.u32 $0, $1, $2, $3",
    ]);
}

#[test]
fn bits() {
    check_exact(&[
        "hhh <and|or|xor>.b16",
        "rrr <and|or|xor>.b32",
        "lll <and|or|xor>.b64",
        "hhn <shl.b|shr.u|shr.s>16",
        "rrn <shl.b|shr.u|shr.s>32",
        "lln <shl.b|shr.u|shr.s>64",
        "rrrn shf.<l|r>.<wrap|clamp>.b32",
        "rr <not.b|popc.b|clz.b|brev.b|bfind.u|bfind.s|bfind.shiftamt.u>32",
        "rl <popc.b|clz.b|bfind.u|bfind.s>64",
        "ll <not|brev>.b64",
        "rrnn bfe.<u|s>32",
        "llnn bfe.<u|s>64",
        "rrrnn bfi.b32",
        "rrrr prmt.b32",
        "rrrr lop3.b32 $0, $1, $2, $3, <0x96|0xe8|0x1b|0xca>",
    ]);
}

#[test]
fn comparisons() {
    check_exact(&[
        "rhh setp.<eq|ne|lt|le|gt|ge>.<s|u>16 p, $1, $2; selp.b32 $0, 3, 4, p",
        "rrr setp.<eq|ne|lt|le|gt|ge>.<s|u>32 p, $1, $2; selp.b32 $0, 3, 4, p",
        "rll setp.<eq|ne|lt|le|gt|ge>.<s|u>64 p, $1, $2; selp.b32 $0, 3, 4, p",
        "rff setp.<eq|ne|lt|ge|equ|neu|leu|gtu|num|nan><|.ftz>.f32 p, $1, $2; selp.b32 $0, 3, 4, p",
        "rdd setp.<eq|ne|lt|ge|equ|neu|leu|gtu|num|nan>.f64 p, $1, $2; selp.b32 $0, 3, 4, p",
        "rxx setp.<eq|lt|geu|nan>.f16 p, $1, $2; selp.b32 $0, 3, 4, p",
        "rbb setp.<eq|lt|geu|nan>.bf16 p, $1, $2; selp.b32 $0, 3, 4, p",
        "rrrr setp.lt.s32 p, $1, $2; setp.gt.u32 q, $1, $3; <and|or|xor>.pred p, p, q; selp.b32 $0, $1, $2, p",
        "rrr setp.lt.s32 p, $1, $2; mov.b32 $0, $2; @<|!>p add.s32 $0, $1, 7",
    ]);
}

#[test]
fn floats() {
    check_exact(&[
        "fff <add|sub|mul>.<rn|rz|rm|rp><|.ftz><|.sat>.f32",
        "ffff fma.<rn|rz|rm|rp><|.ftz><|.sat>.f32",
        "ddd <add|sub|mul>.<rn|rz|rm|rp>.f64",
        "dddd fma.<rn|rz|rm|rp>.f64",
        "fff <min|max><|.ftz><|.NaN>.f32",
        "ddd <min|max|copysign>.f64",
        "fff copysign.f32",
        "ff <abs|neg><|.ftz>.f32",
        "dd <abs|neg>.f64",
        "xxx <add.rn|sub.rn|mul.rn|min|max>.f16",
        "XXX <add.rn|sub.rn|mul.rn|min|max>.f16x2",
        "bbb <add.rn|sub.rn|mul.rn|min|max>.bf16",
        "BBB <add.rn|sub.rn|mul.rn|min|max>.bf16x2",
        "xxxx fma.rn<|.ftz|.sat|.relu>.f16",
        "XXXX fma.rn.f16x2",
        "bbbb fma.rn<|.relu>.bf16",
        "BBBB fma.rn.bf16x2",
        "XX <abs|neg>.f16x2",
        "BB <abs|neg>.bf16x2",
    ]);
}

#[test]
fn conversions() {
    check_exact(&[
        "rh cvt.<s|u>32.<s|u><8|16>",
        "lr cvt.<s|u>64.<s|u><8|16|32>",
        "hr cvt<|.sat>.<s|u>16.<s|u>32",
        "rl cvt<|.sat>.<s|u>32.<s|u>64",
        "fh cvt.rn.f32.<s|u>16",
        "fr cvt.<rn|rz|rm|rp>.f32.<s|u>32",
        "fl cvt.<rn|rz|rm|rp>.f32.<s|u>64",
        "dr cvt.rn.f64.<s|u>32",
        "dl cvt.<rn|rz|rm|rp>.f64.<s|u>64",
        "xr cvt.rn.f16.<s|u>32",
        "hf cvt.rzi.<s|u>16.f32",
        "rf cvt.<rni|rzi|rmi|rpi><|.ftz>.<s|u>32.f32",
        "lf cvt.<rni|rzi>.<s|u>64.f32",
        "rd cvt.<rni|rzi|rmi|rpi>.<s|u>32.f64",
        "ld cvt.<rni|rzi>.<s|u>64.f64",
        "rx cvt.rzi.<s|u>32.f16",
        "ff cvt.<rni|rzi|rmi|rpi|sat><|.ftz>.f32.f32",
        "dd cvt.<rni|rzi|rmi|rpi>.f64.f64",
        "df cvt<|.ftz>.f64.f32",
        "fd cvt.<rn|rz|rm|rp><|.ftz>.f32.f64",
        "xf cvt.<rn|rz|rm|rp>.f16.f32",
        "bf cvt.<rn|rz>.bf16.f32",
        "xd cvt.rn.f16.f64",
        "fx cvt.f32.f16",
        "fb cvt.f32.bf16",
        "dx cvt.f64.f16",
        "Xff cvt.rn<|.relu>.f16x2.f32",
        "Bff cvt.rn<|.relu>.bf16x2.f32",
    ]);
}

#[test]
fn memory() {
    check_exact(&[
        "rp ld<|.volatile|.acquire.gpu>.<u8|s8|u16|s16|b32> $0, [$1+4]",
        "lpl st<|.release.sys>.<u8|u16|u32|u64> [$1], $2; ld.u64 $0, [$1]",
        "rprr st.u32 [$1], $2; atom.<add.u|min.s|max.u|and.b|or.b|xor.b|exch.b|inc.u|dec.u>32 t, [$1], $3; \
         ld.u32 $0, [$1]; xor.b32 $0, $0, t",
        "lpl atom.<add.u|min.s|max.u|and.b|exch.b>64 $0, [$1], $2; ld.u64 $0, [$1]",
        "rprr st.u32 [$1], $2; atom.cas.b32 t, [$1], $3, 9; ld.u32 $0, [$1]",
        "fpff st.u64 [$1], 0; atom.global.add.v2.f32 {t, $0}, [$1], {$2, $3}; ld.f32 $0, [$1+4]",
        "XpXX st.u64 [$1], 0; red.global.add.noftz.v2.f16x2 [$1], {$2, $3}; ld.b32 $0, [$1+4]",
        "dpd atom.add.f64 $0, [$1], $2; ld.f64 $0, [$1]",
        "xpx atom.add.noftz.f16 $0, [$1+2], $2; ld.b16 $0, [$1+2]",
    ]);
}

/// The simulator does not cover these as PTX.
#[test]
fn video_instructions_on_words() {
    let engine = heddle::Engine::new();
    let minus = |number: i32| u64::from(-number as u32);
    for (name, operands, expected) in [
        ("vshl.u32.u32.u32.clamp.add", [3, 4, 5, 0], 53),
        ("vshl.u32.u32.u32.clamp.add", [3, 40, 5, 0], 5),
        ("vshr.u32.u32.u32.wrap.add", [64, 35, 1, 0], 9),
        ("vshr.s32.s32.u32.clamp.add", [minus(64), 99, 3, 0], 2),
        ("vadd.u32.u32.u32.sat.min", [minus(1), 7, minus(2), 0], minus(2)),
        ("vsub.s32.u32.s32.sat.add", [minus(1), minus(1), 0, 0], i32::MAX as u64),
        ("vabsdiff.u32.s32.u32.max", [minus(5), 6, 2, 0], 11),
    ] {
        let probe = Probe::new(&engine, "rrrr", &format!("{name} $0, $1, $2, $3"), None).unwrap();
        assert_eq!(run(&probe.cubin, &[operands], Estimates::Exact), Ok(vec![expected]), "{name}");
    }
}
