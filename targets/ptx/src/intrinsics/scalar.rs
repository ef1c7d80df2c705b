//! Intrinsics that compute on one thread's values: arithmetic, conversions and special registers.

use heddle_components::machine::Availability::{Generation, Suffixed};
use heddle_components::prelude::Effects;

use super::family::{FENCE, Family, LOADS, PER_THREAD, PINNED, family};

/// LLVM's own, by their whole names. As in LLVM's back end, the transcendental ones are the hardware's approximations.
#[rustfmt::skip]
pub static GENERIC: &[Family] = &[
    family("llvm.{sin|cos|exp2=ex2|log2=lg2}.f32", "f32 = f32", "#0.approx$f<.ftz>.f32 $d, $0"),
    family("llvm.tanh.f32", "f32 = f32", "tanh.approx.f32 $d, $0$f<; mul.rn.ftz.f32 $d, $d, 1.0>").needs(75, 70),
    family("llvm.{exp2=ex2|tanh}.{f16|v2f16=f16x2}", "#1 = #1", "#0.approx.#1 $d, $r0").needs(75, 70),
    family("llvm.{exp2=ex2.approx.ftz|tanh=tanh.approx}.{bf16|v2bf16=bf16x2}", "#1 = #1", "#0.#1 $d, $r0").needs(90, 78),
    family("llvm.{sin|cos|log2=lg2}.f16", "f16 = f16", "{ .reg .b32 t; cvt.f32.f16 t, $0; #0.approx.f32 t, t; cvt.rn.f16.f32 $d, t; }"),
    family("llvm.canonicalize.f32", "f32 = f32", "mul.rn$f<.ftz>.f32 $d, $r0, 1.0"),
    family("llvm.canonicalize.f64", "f64 = f64", "mul.rn.f64 $d, $r0, 1.0"),
    family("llvm.convert.from.fp16.{f32|f64}", "#0 = i16", "cvt.#0.f16 $d, $0"),
    family("llvm.convert.to.fp16.{f32|f64}", "i16 = #0", "cvt.rn.f16.#0 $d, $0"),
    family("llvm.stacksave*", "ptr0 =", "{ .reg .b64 t; stacksave.u64 t; cvta.local.u64 $d, t; }").does(FENCE).needs(52, 73),
    family("llvm.stackrestore*", "= ptr0", "{ .reg .b64 t; cvta.to.local.u64 t, $r0; stackrestore.u64 t; }").does(FENCE).needs(52, 73),
    family("llvm.stacksave*", "ptr5 =", "stacksave.u$wd $d").does(FENCE).needs(52, 73),
    family("llvm.stackrestore*", "= ptr5", "stackrestore.u$w0 $r0").does(FENCE).needs(52, 73),
    family("llvm.debugtrap", "=", "brkpt").does(FENCE),
    family("llvm.{readcyclecounter=clock64|readsteadycounter=globaltimer@30,31}", "i64 =", "mov.u64 $d, %#0").does(FENCE),
];

#[rustfmt::skip]
pub static FAMILIES: &[Family] = &[
    // Floating point.
    family("{add|sub|mul|div}.{rn|rz|rm|rp}{|.ftz}{|.sat}.f", "f32 = f32 f32", "#0.#1#3#2.f32 $d, $0, $1"),
    family("{add|sub|mul|div}.{rn|rz|rm|rp}.d", "f64 = f64 f64", "#0.#1.f64 $d, $0, $1"),
    family("{add|mul}.rn{|.ftz}.sat.{f16|v2f16=f16x2}", "#2 = #2 #2", "#0.rn#1.sat.#2 $d, $0, $1").needs(53, 42),
    family("div.{approx|full}{|.ftz}{|.f}", "f32 = f32 f32", "div.#0#1.f32 $d, $0, $1"),
    family("fma.{rn|rz|rm|rp}{|.ftz}{|.sat}.{f=f32|d=f64}", "#3 = #3*3", "fma.#0#1#2.#3 $d, $0, $1, $2"),
    family("fma.rn{|.ftz}{|.sat|.relu@80}.{f16|f16x2|bf16@80|bf16x2@80}", "#2 = #2*3", "fma.rn#0#1.#2 $d, $0, $1, $2").needs(53, 42),
    family("fma.rn.oob{|.relu}.{f16|v2f16=f16x2|bf16|v2bf16=bf16x2}", "#1 = #1*3", "fma.rn.oob#0.#1 $d, $0, $1, $2").needs(90, 81),
    family("f{min|max}{|.ftz}{|.nan=.NaN@80}{|.xorsign.abs@86,72}.{f=f32|d=f64|f16@80|f16x2@80|bf16@80|bf16x2@80}", "#4 = #4 #4", "#0#1#2#3.#4 $d, $0, $1"),
    family("{rcp|sqrt}.{rn|rz|rm|rp|approx}{|.ftz}.{f=f32|d=f64}", "#3 = #3", "#0.#1#2.#3 $d, $0"),
    family("sqrt.f", "f32 = f32", "sqrt.rn.f32 $d, $0"),
    family("rsqrt.approx{|.ftz}.f", "f32 = f32", "rsqrt.approx#0.f32 $d, $0"),
    family("rsqrt.approx{|.ftz@20,40}.d", "f64 = f64", "rsqrt.approx#0.f64 $d, $0"),
    family("{sin|cos|lg2|ex2}.approx{|.ftz}.{f|f32}", "f32 = f32", "#0.approx#1.f32 $d, $0"),
    family("ex2.approx{|.ftz}.{f16|f16x2|v2f16=f16x2|bf16@90|v2bf16=bf16x2@90}", "#1 = #1", "ex2.approx#0.#1 $d, $0").needs(75, 70),
    family("{floor=rmi|ceil=rpi|trunc=rzi|round=rni}{|.ftz}.{f=f32|d=f64}", "#2 = #2", "cvt.#0#1.#2.#2 $d, $0"),
    family("saturate{|.ftz}.{f=f32|d=f64}", "#1 = #1", "cvt#0.sat.#1.#1 $d, $0"),
    family("fabs{|.ftz}.{f=f32|d=f64|f32|f64|f16@53,65|v2f16=f16x2@53,65|bf16@80|v2bf16=bf16x2@80}", "#1 = #1", "abs#0.#1 $d, $0"),
    family("{neg|abs}.{bf16|bf16x2}", "#1 = #1", "#0.#1 $d, $0").needs(80, 70),

    // Integers.
    family("mulhi.{s=s16|us=u16|i=s32|ui=u32|ll=s64|ull=u64}", "#0 = #0 #0", "mul.hi.#0 $d, $0, $1"),
    family("mul24.{i=s32|ui=u32}", "i32 = i32 i32", "mul24.lo.#0 $d, $0, $1"),
    family("sad.{s=s16|us=u16|i=s32|ui=u32|ll=s64|ull=u64}", "#0 = #0*3", "sad.#0 $d, $0, $1, $2"),
    family("idp4a.{s|u}.{s|u}", "i32 = i32*3", "dp4a.#032.#132 $d, $0, $1, $2").needs(61, 50),
    family("idp2a.{s|u}.{s|u}", "i32 = i32 i32 i1 i32", "dp2a.$?2<lo|hi>.#032.#132 $d, $0, $1, $3").needs(61, 50),
    family("prmt{|.f4e|.b4e}", "i32 = i32*3", "prmt.b32#0 $d, $0, $1, $2"),
    family("prmt.{rc8|ecl|ecr|rc16}", "i32 = i32 i32", "prmt.b32.#0 $d, $0, 0, $1"),
    family("fns", "i32 = i32*3", "fns.b32 $d, $0, $1, $2").needs(30, 60),
    family("bmsk.{clamp|wrap}", "i32 = i32 i32", "bmsk.#0.b32 $d, $0, $1").needs(70, 76),
    family("{sext=s32|zext=u32}.{clamp|wrap}", "i32 = i32 i32", "szext.#1.#0 $d, $0, $1").needs(70, 76),
    family("flo.{s|u}.i{32|64}", "i32 = i#1 i1", "bfind$?1<|.shiftamt>.#0#1 $d, $0"),
    family("fsh{l|r}.clamp.i32", "i32 = i32*3", "shf.#0.clamp.b32 $d, $1, $0, $2").needs(32, 31),
    family("move.{i16=b16|i32=b32|i64=b64|float=f32|double=f64}", "#0 = #0", "mov.#0 $d, $0"),

    // Conversions.
    family("{f=f32|d=f64}2{i=s32|ui=u32|ll=s64|ull=u64}.{rn|rz|rm|rp}{|.ftz}", "#1 = #0", "cvt.#2i#3.#1.#0 $d, $0"),
    family("{i=s32|ui=u32|ll=s64|ull=u64}2{f=f32|d=f64}.{rn|rz|rm|rp}", "#1 = #0", "cvt.#2.#1.#0 $d, $0"),
    family("d2f.{rn|rz|rm|rp}{|.ftz}", "f32 = f64", "cvt.#0#1.f32.f64 $d, $0"),
    family("d2i.lo", "i32 = f64", "{ .reg .b32 t; mov.b64 {$d, t}, $r0; }"),
    family("d2i.hi", "i32 = f64", "{ .reg .b32 t; mov.b64 {t, $d}, $r0; }"),
    family("lohi.i2d", "f64 = i32 i32", "mov.b64 $d, {$0, $1}"),
    family("f2h.rn{|.ftz}", "i16 = f32", "cvt.rn#0.f16.f32 $d, $0"),
    family("f2{f16|bf16@80}.{rn|rz}{|.relu@80}{|.satfinite@80,81}", "#0 = f32", "cvt.#1#2#3.#0.f32 $d, $0"),
    family("ff2{f16x2|bf16x2}.{rn|rz}{|.relu}{|.satfinite@80,81}", "#0 = f32 f32", "cvt.#1#2#3.#0.f32 $d, $0, $1").needs(80, 70),
    family("ff2{f16x2|bf16x2}.rs{|.relu}{|.satfinite}", "#0 = f32 f32 i32", "cvt.rs#1#2.#0.f32 $d, $0, $1, $2").needs(100, 87).only(Generation),
    family("f2tf32.rna{|.satfinite@80,81}", "i32 = f32", "cvt.rna#0.tf32.f32 $d, $0").needs(80, 70),
    family("f2tf32.{rn|rz}{|.relu}{|.satfinite@100,86}", "i32 = f32", "cvt.#0#1#2.tf32.f32 $d, $0").needs(90, 78),
    family("ff.to.{e4m3x2|e5m2x2}.rn{|.relu}", "i16 = f32 f32", "cvt.rn.satfinite#1.#0.f32 $d, $0, $1").needs(89, 81),
    family("f16x2.to.{e4m3x2|e5m2x2}.rn{|.relu}", "i16 = f16x2", "cvt.rn.satfinite#1.#0.f16x2 $d, $0").needs(89, 81),
    family("{e4m3x2|e5m2x2}.to.f16x2.rn{|.relu}", "f16x2 = i16", "cvt.rn#1.f16x2.#0 $d, $0").needs(89, 81),
    family("ff.to.{e2m3x2|e3m2x2}.rn{|.relu}.satfinite", "i16 = f32 f32", "cvt.rn.satfinite#1.#0.f32 $d, $0, $1").needs(100, 86).only(Suffixed),
    family("{e2m3x2|e3m2x2}.to.f16x2.rn{|.relu}", "f16x2 = i16", "cvt.rn#1.f16x2.#0 $d, $0").needs(100, 86).only(Suffixed),
    family("ff.to.e2m1x2.rn{|.relu}.satfinite", "i16 = f32 f32", "{ .reg .b8 t; cvt.rn.satfinite#0.e2m1x2.f32 t, $0, $1; cvt.u16.u8 $d, t; }").needs(100, 86).only(Suffixed),
    family("e2m1x2.to.f16x2.rn{|.relu}", "f16x2 = i16", "{ .reg .b8 t; cvt.u8.u16 t, $0; cvt.rn#0.f16x2.e2m1x2 $d, t; }").needs(100, 86).only(Suffixed),
    family("f32x4.to.{e2m1x4=e2m1x4/i16|e2m3x4=e2m3x4/i8*4|e3m2x4=e3m2x4/i8*4|e4m3x4=e4m3x4/i8*4|e5m2x4=e5m2x4/i8*4}.rs{|.relu}.satfinite", "#0:1 = f32*4 i32", "cvt.rs#1.satfinite.#0.f32 $d, {$0*4}, $4").needs(100, 87).only(Generation),
    family("ff.to.ue8m0x2.{rz|rp}{|.satfinite}", "i16 = f32 f32", "cvt.#0#1.ue8m0x2.f32 $d, $0, $1").needs(100, 86).only(Suffixed),
    family("bf16x2.to.ue8m0x2.{rz|rp}{|.satfinite}", "i16 = bf16x2", "cvt.#0#1.ue8m0x2.bf16x2 $d, $0").needs(100, 86).only(Suffixed),
    family("ue8m0x2.to.bf16x2", "bf16x2 = i16", "cvt.rn.bf16x2.ue8m0x2 $d, $0").needs(100, 86).only(Suffixed),

    // Special registers.
    family("read.ptx.sreg.{tid|ntid|ctaid|nctaid}.{x|y|z|w}", "i32 =", "mov.u32 $d, %#0.#1").does(PER_THREAD),
    family("read.ptx.sreg.{clusterid|nclusterid|cluster.ctaid=cluster_ctaid|cluster.nctaid=cluster_nctaid}.{x|y|z|w}", "i32 =", "mov.u32 $d, %#0.#1").needs(90, 78),
    family("read.ptx.sreg.cluster.{ctarank|nctarank}", "i32 =", "mov.u32 $d, %cluster_#0").needs(90, 78),
    family("read.ptx.sreg.{laneid|lanemask.eq=lanemask_eq|lanemask.le=lanemask_le|lanemask.lt=lanemask_lt|lanemask.ge=lanemask_ge|lanemask.gt=lanemask_gt}", "i32 =", "mov.u32 $d, %#0").does(PER_THREAD),
    family("read.ptx.sreg.{nsmid|nwarpid|gridid|total_smem_size@20,41|dynamic_smem_size@20,41|aggr_smem_size@90,81}", "i32 =", "mov.u32 $d, %#0"),
    family("read.ptx.sreg.warpsize", "i32 =", "mov.u32 $d, WARP_SZ"),
    family("read.ptx.sreg.envreg{|1|2}{0|1|2|3|4|5|6|7|8|9}", "i32 =", "mov.b32 $d, %envreg#0#1"),
    family("read.ptx.sreg.envreg{30|31}", "i32 =", "mov.b32 $d, %envreg#0"),
    family("read.ptx.sreg.{smid|warpid}", "i32 =", "mov.u32 $d, %#0").does(PINNED),
    family("read.ptx.sreg.{clock|pm0|pm1|pm2|pm3|globaltimer.lo=globaltimer_lo@30,31}", "i32 =", "mov.u32 $d, %#0").does(FENCE),
    family("read.ptx.sreg.{clock64|globaltimer@30,31}", "i64 =", "mov.u64 $d, %#0").does(FENCE),
    family("is_explicit_cluster", "i1 =", "mov.pred $d, %is_explicit_cluster").needs(90, 78),

    // Addresses and plain memory.
    family("isspacep.{global|local|shared|const@20,31|shared.cluster=shared::cluster@90|cluster_shared=shared::cluster@90|grid_const=param@70,77}", "i1 = ptr0", "isspacep.#0 $d, $r0"),
    family("{ldg=ld.global.nc@32|ldu=ldu.global}.global.{i|f}.{i8=u8/i8|i16=u16/i16|i32=u32/i32|i64=u64/i64|f32=f32/f32|f64=f64/f64|f16=b16/f16|v2f16=b32/f16x2}*", "#2:1 = ptr i32", "#0.#2 $d, [$0]").does(LOADS),
    family("{ldg=ld.global.nc@32|ldu=ldu.global}.global.{i|f}.v2{i16=u16|i32=u32|i64=u64|f32|f64}*", "#2*2 = ptr i32", "#0.v2.#2 {$d}, [$0]").does(LOADS),
    family("{ldg=ld.global.nc@32|ldu=ldu.global}.global.{i|f}.v4{i16=u16|i32=u32|f32}*", "#2*4 = ptr i32", "#0.v4.#2 {$d}, [$0]").does(LOADS),
    family("{ldg=ld.global.nc@32|ldu=ldu.global}.global.p*", "ptr = ptr i32", "#0.u64 $d, [$0]").does(LOADS),
    family("prefetch{|.global|.local}.{L1|L2}", "= ptr", "prefetch#0.#1 [$0]").does(PINNED),
    family("prefetch.global.L2.evict.{last|normal}", "= ptr1", "prefetch.global.L2::evict_#0 [$0]").does(PINNED).needs(80, 74),
    family("prefetch.tensormap*", "= ptr", "prefetch$s0.tensormap [$0]").does(PINNED).needs(90, 80),
    family("prefetchu.L1", "= ptr0", "prefetchu.L1 [$0]").does(PINNED),
    family("applypriority{|.global}.L2.evict.normal", "= ptr i64", "applypriority#0.L2::evict_normal [$0], $i1").does(PINNED).needs(80, 74),
    family("discard{|.global}.L2", "= ptr i64", "discard#0.L2 [$0], $i1").does(FENCE).needs(80, 74),
    family("st.bulk{|.shared.cta=.shared::cta}", "= ptr i64 i64", "st.bulk#0 [$0], $1, $i2").does(FENCE).needs(100, 86),

    // Control.
    family("exit", "=", "exit").does(Effects::OPAQUE.union(Effects::NO_RETURN)),
    family("nanosleep", "= i32", "nanosleep.u32 $0").does(FENCE).needs(70, 63),
    family("pm.event.mask", "= i16", "pmevent.mask $i0").does(FENCE).needs(20, 30),
];
