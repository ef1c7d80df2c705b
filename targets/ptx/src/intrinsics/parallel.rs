//! Intrinsics through which threads work together: barriers, fences, warp and cluster operations, and atomics.

use heddle_components::machine::Availability::{Generation, Suffixed};
use heddle_components::prelude::Effects;

use super::family::{BARRIER, FENCE, Family, PINNED, WARP, family};

/// It stays even if its result is unused, since threads at another instruction may be waiting for this one's operand.
const EXCHANGE: Effects = WARP.union(PINNED);
const ATOMIC: Effects = FENCE.union(Effects::ANY_SPACE);

#[rustfmt::skip]
pub static FAMILIES: &[Family] = &[
    // Barriers.
    family("barrier0", "=", "bar.sync 0").does(BARRIER),
    family("barrier0.popc", "i32 = i32", "{ .reg .pred p; setp.ne.u32 p, $0, 0; bar.red.popc.u32 $d, 0, p; }").does(BARRIER),
    family("barrier0.{and|or}", "i32 = i32", "{ .reg .pred p; setp.ne.u32 p, $0, 0; bar.red.#0.pred p, 0, p; selp.u32 $d, 1, 0, p; }").does(BARRIER),
    family("{barrier.n=bar|bar.sync=bar|barrier.sync=barrier@30,60}", "= i32", "#0.sync $0").does(BARRIER),
    family("{barrier=bar|barrier.sync.cnt=barrier@30,60}", "= i32 i32", "#0.sync $0, $1").does(BARRIER),
    family("barrier.cta.sync{.aligned=bar|=barrier@30,60}.all", "= i32", "#0.sync $0").does(BARRIER),
    family("barrier.cta.{sync|arrive}{.aligned=bar|=barrier@30,60}.count", "= i32 i32", "#1.#0 $0, $1").does(BARRIER),
    family("barrier.cta.red.{popc=popc.u32/i32|and=and.pred/i1|or=or.pred/i1}{.aligned=bar|=barrier@30,60}.all", "#0:1 = i32 i1", "#1.red.#0 $d, $0, $1").does(BARRIER),
    family("barrier.cta.red.{popc=popc.u32/i32|and=and.pred/i1|or=or.pred/i1}{.aligned=bar|=barrier@30,60}.count", "#0:1 = i32 i32 i1", "#1.red.#0 $d, $0, $1, $2").does(BARRIER),
    family("barrier.cluster.{arrive|arrive.relaxed@90,80|wait}{|.aligned}", "=", "barrier.cluster.#0#1").does(BARRIER).needs(90, 78),
    // The low four bits pick the operation, and the next four its order.
    family("cluster.barrier", "= i32", "barrier.cluster.$?0<arrive|wait|!|!|!|!|!|!|!|!|!|!|!|!|!|!|$@90,80;arrive.relaxed>").does(BARRIER).needs(90, 78),
    family("bar.warp.sync", "= i32", "bar.warp.sync $0").does(BARRIER).needs(30, 60),

    // Fences.
    family("membar.{cta|gl|sys}", "=", "membar.#0").does(FENCE),
    family("membar", "= i32", "$?0<membar.gl|membar.cta|membar.sys|!|$@90,78;fence.sc.cluster>").does(FENCE),
    family("fence.{sc.cluster|mbarrier_init.release.cluster@90,80}", "=", "fence.#0").does(FENCE).needs(90, 78),
    family("fence{|.proxy.async_generic=.proxy.async::generic}.{acquire.sync_restrict.space.cluster=acquire/cluster|release.sync_restrict.space.cta=release/cta}.scope.cluster", "=", "fence#0.#1.sync_restrict::shared::#1:1.cluster").does(FENCE).needs(90, 86),
    family("fence.proxy.alias", "=", "fence.proxy.alias").does(FENCE).needs(70, 75),
    family("fence.proxy.async{|.global|.shared_cta=.shared::cta|.shared_cluster=.shared::cluster}", "=", "fence.proxy.async#0").does(FENCE).needs(90, 80),
    family("fence.proxy.tensormap_generic.release.{cta|cluster|gpu|sys}", "=", "fence.proxy.tensormap::generic.release.#0").does(FENCE).needs(90, 83),
    family("fence.proxy.tensormap_generic.acquire.{cta|cluster|gpu|sys}", "= ptr0 i32", "fence.proxy.tensormap::generic.acquire.#0 [$0], $i1").does(FENCE).needs(90, 83),
    family("griddepcontrol.{wait|launch.dependents=launch_dependents}", "=", "griddepcontrol.#0").does(FENCE).needs(90, 78),

    // Warps. The forms with a mode as an operand are NVIDIA's own; those without a mask take the active threads.
    family("shfl.sync.{idx|up|down|bfly}.{i32|f32}", "#1 = i32 #1 i32 i32", "shfl.sync.#0.b32 $d, $1, $2, $3, $0").does(EXCHANGE).needs(30, 60),
    family("shfl.sync.{idx|up|down|bfly}.{i32|f32}p", "#1 i1 = i32 #1 i32 i32", "shfl.sync.#0.b32 $d0|$d1, $1, $2, $3, $0").does(EXCHANGE).needs(30, 60),
    family("shfl.sync.i32", "i32 i1 = i32*5", "shfl.sync.$?1<idx|up|down|bfly>.b32 $d0|$d1, $2, $3, $4, $0").does(EXCHANGE).needs(30, 60),
    family("shfl.{idx|up|down|bfly}.{i32|f32}", "#1 = #1 i32 i32", "{ .reg .b32 m; activemask.b32 m; shfl.sync.#0.b32 $d, $0, $1, $2, m; }").does(EXCHANGE).needs(30, 62),
    family("shfl.{idx|up|down|bfly}.{i32|f32}p", "#1 i1 = #1 i32 i32", "{ .reg .b32 m; activemask.b32 m; shfl.sync.#0.b32 $d0|$d1, $0, $1, $2, m; }").does(EXCHANGE).needs(30, 62),
    family("vote.{all=all.pred/i1|any=any.pred/i1|uni=uni.pred/i1|ballot=ballot.b32/i32}", "#0:1 = i1", "{ .reg .b32 m; activemask.b32 m; vote.sync.#0 $d, $0, m; }").does(EXCHANGE).needs(30, 62),
    family("vote.{all=all.pred/i1|any=any.pred/i1|uni=uni.pred/i1|ballot=ballot.b32/i32}.sync", "#0:1 = i32 i1", "vote.sync.#0 $d, $1, $0").does(EXCHANGE).needs(30, 60),
    family("vote.sync", "i32 i1 = i32 i32 i1", "$?1<vote.sync.all.pred $d1|vote.sync.any.pred $d1|vote.sync.uni.pred $d1|vote.sync.ballot.b32 $d0>, $2, $0").does(EXCHANGE).needs(30, 60),
    family("match.any.sync.i{32|64}", "i32 = i32 i#0", "match.any.sync.b#0 $d, $r1, $0").does(EXCHANGE).needs(70, 60),
    family("match.any.sync.i64", "i64 = i32 i64", "{ .reg .b32 t; match.any.sync.b64 t, $r1, $0; cvt.u64.u32 $d, t; }").does(EXCHANGE).needs(70, 60),
    family("match.all.sync.i{32|64}{|p}", "i32 i1 = i32 i#0", "match.all.sync.b#0 $d0|$d1, $r1, $0").does(EXCHANGE).needs(70, 60),
    family("redux.sync.{add=add.s32|min=min.s32|max=max.s32|umin=min.u32|umax=max.u32|and=and.b32|or=or.b32|xor=xor.b32}", "i32 = i32 i32", "redux.sync.#0 $d, $r0, $1").does(EXCHANGE).needs(80, 70),
    family("redux.sync.f{min|max}{|.abs}{|.NaN}", "f32 = f32 i32", "redux.sync.#0#1#2.f32 $d, $r0, $1").does(EXCHANGE).needs(100, 86).only(Generation),
    family("activemask", "i32 =", "activemask.b32 $d").does(EXCHANGE).needs(30, 62),
    family("elect.sync", "i32 i1 = i32", "elect.sync $d0|$d1, $0").does(EXCHANGE).needs(90, 80),
    family("setmaxnreg.{inc|dec}.sync.aligned.u32", "= i32", "setmaxnreg.#0.sync.aligned.u32 $i0").does(BARRIER).needs(90, 80).only(Suffixed),

    // Clusters.
    family("mapa", "ptr0 = ptr0 i32", "mapa.u64 $d, $r0, $1").needs(90, 78),
    family("mapa.shared.cluster", "ptr = ptr3 i32", "mapa.shared::cluster.u$w0 $d, $r0, $1").needs(90, 78),
    family("getctarank{|.shared.cluster=.shared::cluster}", "i32 = ptr", "getctarank#0.u$w0 $d, $r0").needs(90, 78),
    family("clusterlaunchcontrol.try_cancel.async.shared", "= ptr3 ptr3", "clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes.b128 [$0], [$1]").does(FENCE).needs(100, 86),
    family("clusterlaunchcontrol.try_cancel.async.multicast.shared", "= ptr3 ptr3", "clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes.multicast::cluster::all.b128 [$0], [$1]").does(FENCE).needs(100, 86).only(Suffixed),
    family("clusterlaunchcontrol.query_cancel.is_canceled", "i1 = i64*2", "clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 $d, $0").needs(100, 86),
    family("clusterlaunchcontrol.query_cancel.get_first_ctaid.{x|y|z}", "i32 = i64*2", "clusterlaunchcontrol.query_cancel.get_first_ctaid::#0.b32.b128 $d, $0").needs(100, 86),

    // Barriers in memory.
    family("mbarrier.init{|.shared}", "= ptr i32", "mbarrier.init#0.b64 [$0], $1").does(BARRIER).needs(80, 70),
    family("mbarrier.inval{|.shared}", "= ptr", "mbarrier.inval#0.b64 [$0]").does(BARRIER).needs(80, 70),
    family("mbarrier.{arrive|arrive.drop=arrive_drop}{|.shared}", "i64 = ptr", "mbarrier.#0#1.b64 $d, [$0]").does(BARRIER).needs(80, 70),
    family("mbarrier.{arrive|arrive.drop=arrive_drop}.noComplete{|.shared}", "i64 = ptr i32", "mbarrier.#0.noComplete#1.b64 $d, [$0], $1").does(BARRIER).needs(80, 70),
    family("mbarrier.test.wait{|.shared}", "i1 = ptr i64", "mbarrier.test_wait#0.b64 $d, [$0], $r1").does(BARRIER).needs(80, 70),
    family("mbarrier.pending.count", "i32 = i64", "mbarrier.pending_count.b64 $d, $r0").needs(80, 70),
    family("mbarrier.{arrive|arrive.drop=arrive_drop}{|.expect.tx=.expect_tx}{.scope.cta=|.scope.cluster=.release.cluster|.relaxed.scope.cta=.relaxed.cta@90,86|.relaxed.scope.cluster=.relaxed.cluster@90,86}.space.{cta=shared/i64/ptr3/$d|cluster=shared::cluster//ptr7/_}", "#3:1 = #3:2 i32", "mbarrier.#0#1#2.#3.b64 #3:3, [$0], $1").does(BARRIER).needs(90, 80),
    family("mbarrier.{expect|complete}.tx.scope.{cta|cluster}.space.{cta=shared/ptr3|cluster=shared::cluster/ptr7}", "= #2:1 i32", "mbarrier.#0_tx.relaxed.#1.#2.b64 [$0], $1").does(BARRIER).needs(90, 80),
    family("mbarrier.{test@80,71|try@90,78}.wait{=/i64|.parity=.parity/i32}{.scope.cta=|.scope.cluster=.acquire.cluster@90,80|.relaxed.scope.cta=.relaxed.cta@90,86|.relaxed.scope.cluster=.relaxed.cluster@90,86}.space.cta", "i1 = ptr3 #1:1", "mbarrier.#0_wait#1#2.shared.b64 $d, [$0], $r1").does(BARRIER),
    family("mbarrier.try.wait{=/i64|.parity=.parity/i32}.tl{.scope.cta=|.scope.cluster=.acquire.cluster@90,80|.relaxed.scope.cta=.relaxed.cta@90,86|.relaxed.scope.cluster=.relaxed.cluster@90,86}.space.cta", "i1 = ptr3 #0:1 i32", "mbarrier.try_wait#0#1.shared.b64 $d, [$0], $r1, $2").does(BARRIER).needs(90, 78),

    // Atomics.
    family("atomic.load.add.{f32|f64@60,50}*", "#0 = ptr #0", "atom$s0.add.#0 $d, [$0], $1").does(ATOMIC),
    family("atomic.load.{inc|dec}.32*", "i32 = ptr i32", "atom$s0.#0.u32 $d, [$0], $1").does(ATOMIC),
    family("atomic.add.gen.f.{cta|sys}.{f32|f64}*", "#1 = ptr #1", "atom.#0$s0.add.#1 $d, [$0], $1").does(ATOMIC).needs(60, 50),
    family("atomic.{add=add.u|exch=exch.b|max=max.s|min=min.s|inc=inc.u|dec=dec.u|and=and.b|or=or.b|xor=xor.b}.gen.i.{cta|sys}.i{32|64}*", "i#2 = ptr i#2", "atom.#1$s0.#0#2 $d, [$0], $1").does(ATOMIC).needs(60, 50),
    family("atomic.cas.gen.i.{cta|sys}.i{16@70,63|32|64}*", "i#1 = ptr i#1*2", "atom.#0$s0.cas.b#1 $d, [$0], $1, $2").does(ATOMIC).needs(60, 50),
];
