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
