//! What one thread computes.

use crate::run;

/// Each case runs in a whole warp and in a lone thread, which take different loops.
fn check(cases: &[(&str, u32)]) {
    let wrong = |&(body, expected): &(&str, u32)| {
        let found = run("", body, 33).results.into_iter().find(|&found| found != expected)?;
        Some(format!("{body} gives {found:#x}, and not {expected:#x}"))
    };
    let failures: Vec<_> = cases.iter().filter_map(wrong).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn integers() {
    check(&[
        ("add.s32 a, -1, 3; cvt.u64.u32 d, a; shr.u64 d, d, 1; cvt.u32.u64 r, d;", 1),
        ("add.sat.s32 r, 0x7FFFFFFF, 5;", 0x7FFF_FFFF),
        ("sub.sat.s32 r, -2, 0x7FFFFFFF;", 0x8000_0000),
        ("mul.hi.s32 r, -2, 3;", u32::MAX),
        ("mul.hi.u32 r, -2, 3;", 2),
        ("mul.hi.u64 d, -1, -1; cvt.u32.u64 r, d;", 0xFFFF_FFFE),
        ("mul.wide.s16 r, 0x8000, 2;", 0xFFFF_0000),
        ("mad24.hi.u32 r, 0xFF800000, 0x100, 1;", 0x8001),
        ("div.s32 r, -7, 2;", -3i32 as u32),
        ("rem.s32 r, -7, 2;", u32::MAX),
        ("div.s64 d, 0x8000000000000000, -1; div.u32 a, 1, 0; mov.b64 {a, r}, d;", 0x8000_0000),
        ("min.u32 a, -1, 5; max.s32 r, -9, a;", 5),
        ("abs.s16 h, 0xFFFD; cvt.u32.u16 r, h;", 3),
        ("sad.s32 r, -3, 4, 10;", 17),
        ("add.cc.u32 a, -1, 1; addc.cc.u32 a, -1, 0; addc.u32 r, 5, a;", 6),
        ("sub.cc.u32 a, 0, 1; subc.u32 r, 5, 2;", 2),
        ("sub.cc.u32 a, 2, 1; addc.u32 r, 0, 0;", 1),
        ("mad.lo.cc.u32 a, -1, 2, 2; madc.hi.u32 r, -1, 2, 10;", 12),
        ("dp4a.s32.u32 r, 0x01FF0203, 0x04FF0102, 1000;", 1000 + 4 - 255 + 2 + 6),
        ("dp2a.hi.u32.s32 r, 0x00020003, 0xFF040000, 0;", 10),
        ("add.s16x2 r, 0x0001FFFF, 0x00010001;", 0x0002_0000),
        ("max.s16x2.relu r, 0xFFFE0001, 0xFFFF0007;", 7),
        ("vsub4.s32.s32.s32.sat r, 0x807F0500, 0x01FF0301, 0;", 0x807F_02FF),
        ("vabsdiff4.u32.u32.u32.add r, 0x01020304, 0x04030201, 100;", 108),
        ("vset2.s32.s32.lt r, 0xFFFF0005, 0x00000005, 0;", 0x0001_0000),
    ]);
}

#[test]
fn bits() {
    check(&[
        ("shl.b32 r, 1, 32;", 0),
        ("shr.s32 r, -8, 200;", u32::MAX),
        ("mov.b32 a, -1; shr.u32 r, a, 28;", 15),
        ("shf.l.wrap.b32 r, 0x80000000, 1, 33;", 3),
        ("shf.r.clamp.b32 r, 1, 7, 40;", 7),
        ("clz.b64 a, 1; popc.b32 b, -1; add.u32 r, a, b;", 95),
        ("brev.b32 r, 6;", 0x6000_0000),
        ("bfind.s32 r, -5;", 2),
        ("bfind.shiftamt.u32 r, 0x100;", 23),
        ("fns.b32 r, 0xAAAAAAAA, 3, -2;", 1),
        ("bfe.s32 r, 0x80000000, 28, 8;", -8i32 as u32),
        ("bfe.u32 r, 0x12345678, 4, 12;", 0x567),
        ("bfi.b32 r, 0xAB, 0x11111111, 28, 8;", 0xB111_1111),
        ("bmsk.clamp.b32 r, 28, 40;", 0xF000_0000),
        ("szext.wrap.s32 r, 0x18, 36;", -8i32 as u32),
        ("lop3.b32 r, 0xF0, 0xCC, 0xAA, 0x1A;", 0x1A),
        ("prmt.b32 r, 0x83020100, 0x07060504, 0xB740;", 0xFF07_0400),
        ("prmt.b32.b4e r, 0x03020100, 0x07060504, 1;", 0x0607_0001),
        ("prmt.b32.ecl r, 0x03020100, 0, 2;", 0x0302_0202),
        ("mov.b16 h, 1; mov.b16 g, -2; mov.b32 r, {g, h};", 0x0001_FFFE),
        ("mov.b64 d, 5; mov.b64 e, 9; mov.b128 w, {d, e}; mov.b128 {e, d}, w; cvt.u32.u64 r, d;", 9),
    ]);
}

#[test]
fn floats() {
    check(&[
        ("add.rp.f32 r, 1.0, 0f00000001;", 0x3F80_0001),
        ("add.rp.ftz.f32 r, 1.0, 0f00000001;", 0x3F80_0000),
        ("sub.rm.f32 r, 1.0, 1.0;", 0x8000_0000),
        ("mul.rz.f32 r, 0f7F000000, 4.0;", 0x7F7F_FFFF),
        ("mul.ftz.f32 r, 0f80800000, 0.5;", 0x8000_0000),
        ("mul.f32 r, 0f7F800000, 0.0;", 0x7FFF_FFFF),
        ("add.sat.f32 r, 0.75, 5e-1;", 0x3F80_0000),
        ("fma.rn.f32 r, 0f3F800001, 0f3F800001, 0fBF800002;", 0x2880_0000),
        ("div.rz.f32 r, 1.0, 3.0;", 0x3EAA_AAAA),
        ("div.approx.f32 r, 0f7F000000, 0f7F000000;", 0),
        ("sqrt.rp.f32 r, 2.0;", 0x3FB5_04F4),
        ("ex2.approx.ftz.f32 r, -130.0;", 0),
        ("rcp.approx.ftz.f64 d, 3.0; mov.b64 {a, r}, d; add.u32 r, r, a;", 0x3FD5_5555),
        ("min.f32 r, 0.0, -0.0;", 0x8000_0000),
        ("max.f32 r, 0f7FC00000, 2.0;", 0x4000_0000),
        ("max.NaN.f32 r, 0f7FC00000, 2.0;", 0x7FFF_FFFF),
        ("min.xorsign.abs.f32 r, -4.0, 2.0;", 0xC000_0000),
        ("copysign.f32 r, -1.0, 2.0;", 0xC000_0000),
        ("add.f16x2 r, 0x7BFF3C00, 0x7BFF1000;", 0x7C00_3C00),
        ("fma.rn.relu.bf16x2 r, 0x40004000, 0x4040C040, 0x3F803F80;", 0x40E0_0000),
        ("neg.f16x2 r, 0x80003C00;", 0x0000_BC00),
    ]);
}

#[test]
fn comparisons() {
    check(&[
        ("setp.lt.s16 p, 0x8000, 1; selp.u32 r, 7, 9, p;", 7),
        ("setp.lo.u32 p, -1, 1; @!p mov.u32 r, 3;", 3),
        ("setp.ne.f32 p, 0f7FC00000, 1.0; setp.neu.f32 q, 0f7FC00000, 1.0; @p add.u32 r, r, 1; @q add.u32 r, r, 2;", 2),
        ("mov.pred q, 0; setp.gt.and.s32 p|q, 1, 2, !q; @p add.u32 r, r, 1; @q add.u32 r, r, 2;", 2),
        ("setp.eq.ftz.f32 p, 0f00000001, 0.0; selp.u32 r, 1, 0, p;", 1),
        ("set.lt.f16x2.f16x2 r, 0x3C004000, 0x40003C00;", 0x3C00_0000),
        ("set.ge.u32.f64 r, 1.5, 1.5;", u32::MAX),
        ("slct.u32.f32 r, 4, 5, -0.0;", 4),
        ("testp.subnormal.f32 p, 0f00000001; selp.u32 r, 1, 0, p;", 1),
    ]);
}

#[test]
fn conversions() {
    check(&[
        ("cvt.s32.s8 r, 0x180;", -128i32 as u32),
        ("cvt.sat.u8.s32 r, 300;", 255),
        ("cvt.rni.s32.f32 r, -2.5;", -2i32 as u32),
        ("cvt.rzi.u32.f32 r, -5.0;", 0),
        ("cvt.rpi.s32.f64 r, 1e20;", 0x7FFF_FFFF),
        ("cvt.rzi.s32.f32 r, 0f7FC00000;", 0),
        ("cvt.rzi.s32.f64 r, 0d7FF8000000000000;", 0x8000_0000),
        ("cvt.rmi.f32.f32 r, -0.25;", 0xBF80_0000),
        ("cvt.rz.f32.u32 r, -1;", 0x4F7F_FFFF),
        ("cvt.rn.f16x2.f32 r, 1.0, 65520.0;", 0x3C00_7C00),
        ("cvt.rn.satfinite.f16x2.f32 r, -1e9, 5.96e-8;", 0xFBFF_0001),
        ("cvt.rn.bf16.f64 h, 0d3FF0100000000001; cvt.u32.u16 r, h;", 0x3F81),
        ("cvt.rna.tf32.f32 r, 0f3F801000;", 0x3F80_2000),
        ("cvt.rn.satfinite.e4m3x2.f32 h, 1000.0, -1.0; cvt.rn.f16x2.e4m3x2 r, h;", 0x5F00_BC00),
        ("cvt.pack.sat.s8.s32.b32 r, -200, 5, 0x1234;", 0x1234_8005),
    ]);
}

#[test]
fn printf_formats_as_c_does() {
    let print = |format: &str, values: &[u64]| {
        let text = format!("{:?}", format.as_bytes());
        let values = format!("{values:?}");
        let declarations = format!(
            ".extern .func (.param .b32 n) vprintf(.param .b64 f, .param .b64 v);
            .const .b8 format[] = {{{}, 0}}; .global .align 8 .u64 values[] = {{{}}};",
            text.trim_matches(['[', ']']),
            values.trim_matches(['[', ']'])
        );
        let body = "{ .param .b64 f; .param .b64 v; .param .b32 n; cvta.const.u64 d, format; st.param.b64 [f], d;
            mov.u64 d, values; st.param.b64 [v], d; call (n), vprintf, (f, v); }";
        run(&declarations, body, 1).printed
    };
    let pair = |low: i32, high: i32| u64::from(low as u32) | (high as u64) << 32;
    assert_eq!(print("%+05d|%-4u|%#llx|%c%%", &[pair(-12, 7), 255, 65]), "-0012|7   |0xff|A%");
    assert_eq!(print("%*d|%.3hhX|%#o|%y", &[pair(4, 9), pair(0x1AB, 8)]), "   9|0AB|010|%y");
    let floats = [2.5, 1234.5678, 0.0001, 1e-5, 100.0, f64::NEG_INFINITY, 0.75].map(f64::to_bits);
    assert_eq!(print("%.0f %10.2e %g %G %g %f %a", &floats), "2   1.23e+03 0.0001 1E-05 100 -inf 0x1.8p-1");
}
