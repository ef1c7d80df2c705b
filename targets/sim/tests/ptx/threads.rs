//! Memory, calls, and threads that work together.

use crate::{expect, launch, module, run};

const TILE: &str = ".shared .align 16 .b8 tile[1024];";
/// Leaves in `x0` the address of the thread's word of the tile.
const OWN_WORD: &str = "mov.u32 x0, tile; mad.lo.u32 x0, t, 4, x0;";

#[test]
fn generic_addresses_reach_every_space() {
    let variables =
        ".const .u32 fixed[2] = {5, 600}; .global .u64 link = generic(fixed)+4; .extern .shared .b8 more[];";
    let body = ".local .align 8 .b8 mine[8]; cvta.local.u64 d, mine; st.v2.u32 [d], {t, -1}; ld.local.s8 a, [mine+4];
        ld.local.u32 r, [mine]; add.u32 r, r, a; ld.global.u64 e, [link]; ld.u32 a, [e]; add.u32 r, r, a;
        st.u32 [more+60], 10; ld.shared.u32 a, [60]; isspacep.local p, d; @p add.u32 r, r, a;";
    expect(variables, body, 3, |thread| thread + 609);
}

#[test]
fn counts_are_summed_over_threads() {
    let plain = run("", "", 40);
    let busy = run("", "setp.lt.u32 p, t, 3; @p atom.add.u32 a, [base], 0;", 40);
    assert_eq!(busy.counts.instructions - plain.counts.instructions, 80);
    let global = busy.counts.global;
    assert_eq!((global.loads, global.stores, global.atomics, global.bytes), (0, 40, 3, 172));
}

#[test]
fn recursion_keeps_each_lanes_registers() {
    let function = ".func (.param .b32 out) fibonacci(.param .b32 in) { .reg .b32 n, s, u; .reg .pred p; .reg .b64 f;
        ld.param.u32 n, [in]; mov.u32 s, n; setp.lt.u32 p, n, 2; @p bra done; mov.u64 f, fibonacci;
        { .param .b32 i; .param .b32 o; sub.u32 u, n, 1; st.param.u32 [i], u; call (o), fibonacci, (i); ld.param.u32 s, [o];
          shape: .callprototype (.param .b32 _) _ (.param .b32 _);
          sub.u32 u, n, 2; st.param.u32 [i], u; call (o), f, (i), shape; ld.param.u32 u, [o]; add.u32 s, s, u; }
        done: st.param.u32 [out], s; ret; }
        .func (.param .b32 out) other(.param .b32 in); .alias other, fibonacci;";
    let body = "{ .param .b32 i; .param .b32 o; st.param.u32 [i], t; call (o), other, (i); ld.param.u32 r, [o]; }";
    expect(function, body, 10, |thread| [0, 1, 1, 2, 3, 5, 8, 13, 21, 34][thread as usize]);
}

#[test]
fn shuffles_votes_and_reductions() {
    expect(
        "",
        "shfl.sync.down.b32 r|p, t, 3, 0x181F, -1; @!p mov.u32 r, 99;",
        32,
        |t| if t % 8 < 5 { t + 3 } else { 99 },
    );
    expect("", "shfl.sync.up.b32 r, t, 2, 0x1000, -1;", 32, |t| if t % 16 < 2 { t } else { t - 2 });
    expect("", "shfl.sync.bfly.b32 t, t, 5, 31, -1; shfl.sync.idx.b32 r, t, 9, 0x1C1F, -1;", 64, |t| (t & !3 | 1) ^ 5);
    expect("", "setp.lt.u32 p, t, 3; vote.sync.ballot.b32 r, !p, -1;", 8, |_| 0xF8);
    expect("", "setp.eq.u32 p, t, 3; vote.sync.any.pred p, p, -1; selp.u32 r, 1, 0, p;", 8, |_| 1);
    expect("", "rem.u32 a, t, 3; match.any.sync.b32 r, a, -1;", 6, |t| 0b1001 << (t % 3));
    expect("", "sub.u32 a, t, 2; redux.sync.min.s32 a, a, -1; redux.sync.add.u32 r, a, -1;", 32, |_| -64i32 as u32);
    // The halves meet from different instructions.
    let apart = "setp.lt.u32 p, t, 16; @p bra low; shfl.sync.bfly.b32 r, 7, 16, 31, -1; bra end;
        low: shfl.sync.bfly.b32 r, t, 16, 31, -1; end:";
    expect("", apart, 32, |t| if t < 16 { 7 } else { t - 16 });
}

#[test]
fn diverged_lanes_come_back_together() {
    let body = "setp.lt.u32 p, t, 4; @p bra cold; join: activemask.b32 r; bra end; cold: bra join; end:";
    expect("", body, 8, |_| 0xFF);
    expect("", "setp.lt.u32 p, t, 4; @p bra end; activemask.b32 r; end:", 8, |t| if t < 4 { 0 } else { 0xF0 });
}

#[test]
fn barriers_order_warps_and_leave_out_those_that_exit() {
    let body = format!(
        "setp.ge.u32 p, t, 70; @p exit; {OWN_WORD} st.shared.u32 [x0], t; setp.ge.u32 p, t, 10; bar.red.popc.u32 r, 0, p;
        ld.shared.u32 a, [tile+276]; add.u32 r, r, a;"
    );
    expect(TILE, &body, 128, |thread| if thread < 70 { 60 + 69 } else { 0 });
    let handover = "setp.lt.u32 p, t, 32; @p bra take; st.shared.u32 [tile], 8; bar.arrive 3, 64; bra end;
        take: bar.sync 3, 64; ld.shared.u32 r, [tile]; end:";
    expect(TILE, handover, 64, |thread| if thread < 32 { 8 } else { 0 });
}

#[test]
fn threads_and_blocks_that_spin_let_others_run() {
    let locked = "again: call pause; atom.cas.b32 a, [state], 0, 1; setp.ne.u32 p, a, 0; @p bra again;
        ld.global.u32 r, [state+4]; add.u32 a, r, 1; st.global.u32 [state+4], a; atom.exch.b32 a, [state], 0;";
    let mut tickets = run(".global .u32 state[2]; .func pause() { ret; }", locked, 40).results;
    tickets.sort_unstable();
    assert_eq!(tickets, (0..40).collect::<Vec<_>>());
    let gathered =
        "red.add.u32 [count], 1; again: bar.sync 0; ld.volatile.u32 r, [count]; setp.lt.u32 p, r, 6; @p bra again;";
    assert_eq!(launch(&module(".global .u32 count;", gathered), 3, 2).unwrap().results, [6; 6]);
}

#[test]
fn atomics_return_the_old_value() {
    expect(".global .u32 n;", "atom.inc.u32 r, [n], 2;", 7, |thread| thread % 3);
    expect(".global .u32 n;", "atom.dec.u32 r, [n], 2;", 4, |thread| [0, 2, 1, 0][thread as usize]);
    expect(".global .u32 n;", "atom.add.noftz.f16x2 r, [n], 0x3C00BC00;", 3, |t| {
        [0, 0x3C00_BC00, 0x4000_C000][t as usize]
    });
    let wide = "cvt.u64.u32 d, t; mov.b128 w, {d, 0}; { .reg .b128 new; add.u64 d, d, 1; mov.b128 new, {d, d};
        atom.cas.b128 w, [n], w, new; } mov.b128 {d, e}, w; cvt.u32.u64 r, e;";
    expect(".global .align 16 .u64 n[2];", wide, 3, |thread| thread.min(1));
}

#[test]
fn an_asynchronous_copy_lands_when_it_is_awaited() {
    let body = |pending| {
        format!(
            "cp.async.ca.shared.global [tile], [source], 4, 2; cp.async.commit_group; cp.async.commit_group;
            cp.async.wait_group {pending}; ld.shared.u32 r, [tile];"
        )
    };
    let variables = format!("{TILE} .global .u32 source = 0x11223344;");
    expect(&variables, &body(1), 1, |_| 0x3344);
    expect(&variables, &body(2), 1, |_| 0xCDCD_CDCD);
}

#[test]
fn matrices_are_dealt_to_lanes_as_the_isa_draws_them() {
    // The tile holds 0, 1, 2 and so on, as 16-bit elements.
    let load = |modifier| {
        format!(
            "{OWN_WORD} mad.lo.u32 a, t, 0x20002, 0x10000; st.shared.u32 [x0], a; bar.sync 0; mov.u32 a, tile;
            mad.lo.u32 a, t, 16, a; ldmatrix.sync.aligned.m8n8.x1{modifier}.shared.b16 {{r}}, [a];"
        )
    };
    expect(TILE, &load(""), 32, |lane| 2 * lane + ((2 * lane + 1) << 16));
    expect(TILE, &load(".trans"), 32, |lane| (lane % 4 * 16 + lane / 4) * 0x10001 + (8 << 16));

    // A[row][k] is row + 1 for k below 16 and 0 from there, B[k][column] is column, and C is 5.
    let product = "shr.u32 b, t, 2; mul.lo.u32 b, b, 0x01010101; add.u32 x0, b, 0x01010101; add.u32 x1, b, 0x09090909;
        mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {_, _, _, r}, {x0, x1, 0, 0}, {b, -1}, {5, 5, 5, 5};";
    expect("", product, 32, |lane| 16 * (lane / 4 + 9) * (lane % 4 * 2 + 1) + 5);
}

#[test]
fn wmma_multiplies_what_it_loads() {
    // A is all ones, B is stored by columns and holds its column's number, and D goes to the buffer by rows.
    let body = "setp.ge.u32 p, t, 32; mov.u32 a, tile; mad.lo.u32 a, t, 2, a; shr.u32 b, t, 4; cvt.rn.f16.u32 h, b;
        st.shared.b16 [a], h; bar.sync 0; @p exit; mov.u32 c, 0x3C003C00;
        wmma.load.b.sync.aligned.col.m16n16k16.shared.f16 {x0, x1, x2, x3, x4, x5, x6, x7}, [tile], 16;
        wmma.mma.sync.aligned.row.col.m16n16k16.f32.f16 {x0, x1, x2, x3, x4, x5, x6, x7}, {c, c, c, c, c, c, c, c},
            {x0, x1, x2, x3, x4, x5, x6, x7}, {0, 0, 0, 0};
        wmma.store.d.sync.aligned.row.m16n16k16.f32 [base], {x0, x1, x2, x3, x4, x5, x6, x7}; exit;";
    expect(TILE, body, 256, |element| ((element % 16 * 16) as f32).to_bits());
}
