//! Instructions that a warp or a block runs together, also where its threads have parted.

use crate::instructions::check_exact;

#[test]
fn collectives() {
    check_exact(&[
        "rrn shfl.sync.<up|down|bfly|idx>.b32 $0, $1, $2, <0|31|0x1807>, -1",
        "rrn shfl.sync.down.b32 t|p, $1, $2, 31, -1; selp.b32 $0, t, 5, p",
        "rrr setp.lt.s32 p, $1, $2; vote.sync.ballot.b32 $0, p, -1",
        "rrr setp.ne.s32 p, $1, $2; vote.sync.<all|any|uni>.pred q, p, -1; selp.b32 $0, 1, 2, q",
        "rn match.any.sync.b32 $0, $1, -1",
        "rr redux.sync.<add.s|min.s|max.u|and.b|or.b|xor.b>32 $0, $1, -1",
        "rrr setp.lt.s32 p, $1, $2; bar.red.popc.u32 $0, 0, p",
        "rr mov.u32 $0, %<laneid|lanemask_lt|lanemask_ge|ntid.x|nctaid.z>",
    ]);
}

#[test]
fn collectives_in_and_after_branches() {
    check_exact(&[
        // Only those that took the branch are in the mask.
        "rrr setp.lt.s32 p, $1, $2; vote.sync.ballot.b32 t, p, -1; mov.b32 $0, 0; @!p bra DONE; \
         redux.sync.add.s32 $0, $1, t; DONE: add.s32 $0, $0, 1",
        // The two sides meet in instructions of their own.
        "rrr setp.lt.s32 p, $1, $2; @p bra OTHER; shfl.sync.bfly.b32 $0, $1, 1, 31, -1; bra DONE; \
         OTHER: shfl.sync.bfly.b32 $0, $2, 1, 31, -1; DONE: add.s32 $0, $0, 1",
        // Each thread leaves the loop in its own time.
        "rrn mov.b32 t, $2; mov.b32 $0, $1; AGAIN: mad.lo.s32 $0, $0, 3, t; sub.s32 t, t, 1; setp.gt.s32 p, t, 0; \
         @p bra AGAIN; bar.sync 0; shfl.sync.bfly.b32 $0, $0, 5, 31, -1",
    ]);
}

/// The factors are small whole numbers, so that no order of the sums rounds.
#[test]
fn matrix_products() {
    const BYTES: &str = ".reg .b32 a, b, c, d; .reg .f32 x, y, z, w; \
        lop3.b32 a, $1, 0x84848484, 0x40404040, 0xea; prmt.b32 b, a, a, 0x0321; \
        lop3.b32 c, $2, 0x84848484, 0x40404040, 0xea; prmt.b32 d, c, a, 0x6143; cvt.rn.f32.u32 x, $3; neg.f32 y, x";
    const DOUBLES: &str = ".reg .f64 a, b, c, d, x, y, z, w; cvt.rn.f64.u32 a, $1; cvt.rn.f64.u32 b, $2; \
        cvt.rn.f64.u32 c, $3; sub.f64 d, a, c";
    let weigh = |ty| format!("fma.rn.{ty} x, y, 3.0, x; fma.rn.{ty} x, z, 5.0, x; fma.rn.{ty} $0, w, 7.0, x");
    let (start, of_floats, of_doubles) = ("mma.sync.aligned.m16n8", weigh("f32"), weigh("f64"));
    let deep = "{x, y, z, w}, {a, b, c, d}, {c, b}";
    check_exact(&[
        &format!(
            "frrn {BYTES}; {start}k32.row.col.f32.<e4m3|e5m2>.<e4m3|e5m2>.f32 {deep}, {{x, y, y, x}}; {of_floats}"
        ),
        &format!("frrn {BYTES}; {start}k16.row.col.f32.f16.f16.f32 {deep}, {{x, y, y, x}}; {of_floats}"),
        &format!("dnnn {DOUBLES}; {start}k8.row.col.f64.f64.f64.f64 {deep}, {{d, a, a, b}}; {of_doubles}"),
        "rrrr .reg .b32 x, y, z; mma.sync.aligned.m16n8k32.row.col.s32.<s8|u8>.s8.s32 {x, y, z, t}, {$1, $2, $3, $1}, \
         {$3, $2}, {$1, $2, $3, $1}; lop3.b32 x, x, y, z, 0x96; add.s32 $0, x, t",
    ]);
}
