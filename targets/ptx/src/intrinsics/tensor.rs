//! Intrinsics that feed and drive the tensor cores: matrix loads, asynchronous and bulk copies, `wgmma` and `tcgen05`.

use heddle_components::machine::Availability::{Suffixed, TensorMemory};
use heddle_components::machine::{Availability, Needs, sm};
use heddle_components::prelude::Effects;

use super::family::{
    BARRIER, Choices, FENCE, Family, FamilyMember, LOADS, STORES, WARP, family, field, matches, needs_of, substitute,
};

/// Each thread names one row, and gets parts of the rows that the others name.
const MATRIX_LOAD: Effects = LOADS.union(WARP);
const MATRIX_STORE: Effects = STORES.union(WARP);
const BLACKWELL: Needs = sm(100).ptx(86).only(TensorMemory);

#[rustfmt::skip]
pub static FAMILIES: &[Family] = &[
    family("ldmatrix.sync.aligned.m8n8.x{1|2|4}{|.trans}.b16*", "i32*#0 = ptr", "ldmatrix.sync.aligned.m8n8.x#0#1$s0.b16 {$d}, [$0]").does(MATRIX_LOAD).needs(75, 65),
    family("ldmatrix.sync.aligned.m8n16.x{1|2|4}.b8x16.{b4x16_p64|b6x16_p32}*", "i32*#0 = ptr", "ldmatrix.sync.aligned.m8n16.x#0$s0.b8x16.#1 {$d}, [$0]").does(MATRIX_LOAD).needs(100, 86).only(Suffixed),
    family("ldmatrix.sync.aligned.m16n16.x{1=1/2|2=2/4}.trans.{b8|b8x16.b4x16_p64|b8x16.b6x16_p32}*", "i32*#0:1 = ptr", "ldmatrix.sync.aligned.m16n16.x#0.trans$s0.#1 {$d}, [$0]").does(MATRIX_LOAD).needs(100, 86).only(Suffixed),
    family("stmatrix.sync.aligned.m8n8.x{1|2|4}{|.trans}.b16*", "= ptr i32*#0", "stmatrix.sync.aligned.m8n8.x#0#1$s0.b16 [$0], {$1*}").does(MATRIX_STORE).needs(90, 78),
    family("stmatrix.sync.aligned.m16n8.x{1|2|4}.trans.b8*", "= ptr i32*#0", "stmatrix.sync.aligned.m16n8.x#0.trans$s0.b8 [$0], {$1*}").does(MATRIX_STORE).needs(100, 86).only(Suffixed),
    family("movmatrix.sync.aligned.m8n8.trans.b16", "i32 = i32", "movmatrix.sync.aligned.m8n8.trans.b16 $d, $r0").does(WARP).needs(75, 78),

    family("cp.async.{ca.shared.global.4=ca/4|ca.shared.global.8=ca/8|ca.shared.global.16=ca/16|cg.shared.global.16=cg/16}{|.s=i32/, $2}", "= ptr3 ptr1 #1", "cp.async.#0.shared.global [$0], [$1], #0:1#1:1").does(FENCE).needs(80, 70),
    family("cp.async.{commit.group=commit_group|wait.all=wait_all|bulk.commit.group=bulk.commit_group@90,80}", "=", "cp.async.#0").does(FENCE).needs(80, 70),
    family("cp.async.{wait.group=wait_group|bulk.wait.group=bulk.wait_group@90,80|bulk.wait.group.read=bulk.wait_group.read@90,80}", "= i32", "cp.async.#0 $i0").does(FENCE).needs(80, 70),
    family("cp.async.mbarrier.arrive{|.noinc}{|.shared}", "= ptr", "cp.async.mbarrier.arrive#0#1.b64 [$0]").does(FENCE).needs(80, 70),
    family("cp.async.bulk.global.to.shared.cluster", "= ptr ptr3 ptr1 i32 i16 i64 i1 i1", "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes$?6<|.multicast::cluster>$?7<|.L2::cache_hint> [$0], [$2], $3, [$1]$?6<|, $r4>$?7<|, $r5>").does(BARRIER).needs(90, 80),
    family("cp.async.bulk.global.to.shared.cta", "= ptr3 ptr3 ptr1 i32 i64 i1", "cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes$?5<|.L2::cache_hint> [$0], [$2], $3, [$1]$?5<|, $r4>").does(BARRIER).needs(90, 86),
    family("cp.async.bulk.shared.cta.to.cluster", "= ptr ptr3 ptr3 i32", "cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes [$0], [$2], $3, [$1]").does(BARRIER).needs(90, 80),
    family("cp.async.bulk.shared.cta.to.global{|.bytemask=.cp_mask/i16/, $r5@100,86}", "= ptr1 ptr3 i32 i64 i1 #0:1", "cp.async.bulk.global.shared::cta.bulk_group$?4<|.L2::cache_hint>#0 [$0], [$1], $2$?4<|, $r3>#0:2").does(BARRIER).needs(90, 80),
    family("cp.async.bulk.prefetch.L2", "= ptr1 i32 i64 i1", "cp.async.bulk.prefetch.L2.global$?3<|.L2::cache_hint> [$0], $1$?3<|, $r2>").does(BARRIER).needs(90, 80),

    family("wgmma.{fence|commit_group}.sync.aligned", "=", "wgmma.#0.sync.aligned").does(BARRIER).needs(90, 80).only(Availability::Generation),
    family("wgmma.wait_group.sync.aligned", "= i64", "wgmma.wait_group.sync.aligned $i0").does(BARRIER).needs(90, 80).only(Availability::Generation),

    tcgen05("tcgen05.alloc{|.shared=.shared::cta}.cg{1|2}", "= ptr i32", "tcgen05.alloc.cta_group::#1.sync.aligned#0.b32 [$0], $1"),
    tcgen05("tcgen05.dealloc.cg{1|2}", "= ptr6 i32", "tcgen05.dealloc.cta_group::#0.sync.aligned.b32 $r0, $1"),
    tcgen05("tcgen05.relinq.alloc.permit.cg{1|2}", "=", "tcgen05.relinquish_alloc_permit.cta_group::#0.sync.aligned"),
    tcgen05("tcgen05.commit{|.mc=.multicast::cluster/i16/, $r1}{|.shared}.cg{1|2}", "= ptr #0:1", "tcgen05.commit.cta_group::#2.mbarrier::arrive::one.shared::cluster#0.b64 [$0]#0:2"),
    tcgen05("tcgen05.wait.{ld|st}", "=", "tcgen05.wait::#0.sync.aligned"),
    tcgen05("tcgen05.fence.{before|after}.thread.sync", "=", "tcgen05.fence::#0_thread_sync"),
    tcgen05("tcgen05.shift.down.cg{1|2}", "= ptr6", "tcgen05.shift.cta_group::#0.down [$0]"),
    tcgen05("tcgen05.cp.{128x256b|4x256b|128x128b|64x128b_warpx2_02_13=64x128b.warpx2::02_13|64x128b_warpx2_01_23=64x128b.warpx2::01_23|32x128b_warpx4=32x128b.warpx4}{|.b6x16_p32=.b8x16.b6x16_p32|.b4x16_p64=.b8x16.b4x16_p64}.cg{1|2}", "= ptr6 i64", "tcgen05.cp.cta_group::#2.#0#1 [$0], $r1"),
];

const fn tcgen05(name: &'static str, signature: &'static str, template: &'static str) -> Family {
    family(name, signature, template).does(BARRIER).needs(BLACKWELL.sm, BLACKWELL.ptx).only(TensorMemory)
}

/// The families whose operands must be counted.
pub fn build(name: &str) -> Option<FamilyMember> {
    match name.strip_prefix("tcgen05.") {
        Some(rest) => tensor_memory_access(rest).or_else(|| tensor_memory_product(rest)),
        None => tensor_copy(name.strip_prefix("cp.async.bulk.tensor.")?),
    }
}

/// The operands of an intrinsic that returns nothing, as they are added.
struct OperandList {
    signature: String,
    count: usize,
}

impl OperandList {
    fn new() -> Self {
        Self { signature: "=".to_owned(), count: 0 }
    }

    /// Adds `count` operands, and returns the number of the first.
    fn add(&mut self, ty: &str, count: usize) -> usize {
        self.signature.push_str(&format!(" {ty}*{count}"));
        self.count += count;
        self.count - count
    }

    fn finish(self, template: String, needs: Needs) -> Option<FamilyMember> {
        Some(FamilyMember { signature: self.signature, template, effects: BARRIER, needs })
    }
}

/// The tensor memory accelerator's copies.
fn tensor_copy(name: &str) -> Option<FamilyMember> {
    const NAME: &str = "{g2s|g2s.cta@90,86|s2g|prefetch|reduce.add|reduce.min|reduce.max|reduce.inc|reduce.dec|reduce.and|\
        reduce.or|reduce.xor}.{tile|im2col|im2col.w=im2col::w@100,86|im2col.w.128=im2col::w::128@100,86|\
        tile.gather4=tile::gather4@100,86|tile.scatter4=tile::scatter4@100,86}.{1|2|3|4|5}d";
    let options = &mut Choices::new();
    matches(NAME, name, options).then_some(())?;
    let [verb, mode, rank] = options[..] else { return None };
    let verb = field(verb, 0);
    let mut mode = field(mode, 0);
    let rank = rank.parse::<usize>().ok()?;
    let writes = verb == "s2g" || verb.starts_with("reduce");
    let (coordinates, offsets) = match (mode, rank) {
        ("tile", _) => (rank, 0),
        ("im2col", 3..) => (rank, if writes { 0 } else { rank - 2 }),
        ("im2col::w" | "im2col::w::128", 3..) if !writes => (rank, 2),
        ("tile::gather4", 2) if !writes => (5, 0),
        ("tile::scatter4", 2) if verb == "s2g" => (5, 0),
        _ => return None,
    };
    if writes && mode == "im2col" {
        mode = "im2col_no_offs";
    }

    let mut operands = OperandList::new();
    // The source, or else the destination and its barrier.
    let pointers = match verb {
        _ if writes => 1,
        "prefetch" => 0,
        _ => 2,
    };
    operands.add("ptr", pointers);
    let map = format!("[${}, {{${}*{coordinates}}}]", operands.add("ptr0", 1), operands.add("i32", coordinates));
    let offsets =
        if offsets == 0 { String::new() } else { format!(", {{${}*{offsets}}}", operands.add("i16", offsets)) };
    // Only a copy to a cluster can multicast.
    let per_multicast = if verb == "g2s" { 1 } else { 0 };
    let mask = operands.add("i16", per_multicast);
    let policy = operands.add("i64", 1);
    let multicasts = operands.add("i1", per_multicast);
    let has_policy = operands.add("i1", 1);
    let hint = format!("$?{has_policy}<|.L2::cache_hint>");
    let policy = format!("$?{has_policy}<|, $r{policy}>");
    let completion = "mbarrier::complete_tx::bytes";
    let template = match verb {
        "g2s" => format!(
            "cp.async.bulk.tensor.{rank}d.shared::cluster.global.{mode}.{completion}$?{multicasts}<|.multicast::cluster>\
            {hint}$?{}<|$@100,86;.cta_group::1|$@100,86;.cta_group::2> [$0], {map}, [$1]{offsets}$?{multicasts}<|, $r{mask}>{policy}",
            operands.add("i32", 1)
        ),
        "g2s.cta" => format!(
            "cp.async.bulk.tensor.{rank}d.shared::cta.global.{mode}.{completion}{hint} [$0], {map}, [$1]{offsets}{policy}"
        ),
        "prefetch" => format!("cp.async.bulk.prefetch.tensor.{rank}d.L2.global.{mode}{hint} {map}{offsets}{policy}"),
        "s2g" => format!("cp.async.bulk.tensor.{rank}d.global.shared::cta.{mode}.bulk_group{hint} {map}, [$0]{policy}"),
        _ => {
            let operation = verb.strip_prefix("reduce.")?;
            format!(
                "cp.reduce.async.bulk.tensor.{rank}d.global.shared::cta.{operation}.{mode}.bulk_group{hint} {map}, [$0]{policy}"
            )
        }
    };
    let is_portable =
        matches!((mode, verb), ("tile" | "im2col" | "im2col_no_offs", _) | ("im2col::w" | "tile::gather4", "g2s.cta"));
    operands.finish(template, if is_portable { sm(90).ptx(80) } else { BLACKWELL }.and(needs_of(options)))
}

/// `tcgen05.ld` and `tcgen05.st`.
fn tensor_memory_access(name: &str) -> Option<FamilyMember> {
    const NAME: &str = "{ld|st}.{16x64b=16x64b/1|16x128b=16x128b/2|16x256b=16x256b/4|32x32b=32x32b/1|16x32bx2=16x32bx2/1/i64/, $i1}.\
        x{1|2|4|8|16|32|64|128}";
    let options = &mut Choices::new();
    matches(NAME, name, options).then_some(())?;
    let [verb, shape, repeats] = options[..] else { return None };
    let count = field(shape, 1).parse::<usize>().ok()? * repeats.parse::<usize>().ok()?;
    if count > 128 {
        return None;
    }
    // The first operand after the address and the offset that one shape has.
    let next = if field(shape, 2).is_empty() { 1 } else { 2 };
    let (signature, template) = if verb == "ld" {
        (format!("i32*{count} = ptr6 #1:2 i1"), format!("$?{next}<|.pack::16b>.b32 {{$d}}, [$0]#1:3"))
    } else {
        (
            format!("= ptr6 #1:2 i32*{count} i1"),
            format!("$?{}<|.unpack::16b>.b32 [$0]#1:3, {{${next}*{count}}}", next + count),
        )
    };
    let template = substitute(&format!("tcgen05.#0.sync.aligned.#1.x#2{template}"), options);
    Some(FamilyMember { signature: substitute(&signature, options), template, effects: BARRIER, needs: BLACKWELL })
}

/// `tcgen05.mma`.
fn tensor_memory_product(name: &str) -> Option<FamilyMember> {
    const NAME: &str = "mma{|.ws}{|.sp}.{shared|tensor}{|.mxf8f6f4.block_scale|.mxf4.block_scale|.mxf4nvf4.block_scale}\
        {|.block16@100,88|.block32@100,88}{|.scale_d}{|.disable_output_lane.cg1=1/4|.disable_output_lane.cg2=2/8}{|.ashift}\
        {|.zero_col_mask}";
    let options = &mut Choices::new();
    matches(NAME, name, options).then_some(())?;
    let [stationary, sparse, source, scaling, block, scales_d, lanes, shift, masks] = options[..] else { return None };
    let any = |options: &[&str]| options.iter().any(|option| !option.is_empty());
    let plain_only = any(&[scales_d, lanes, shift]);
    let conflicts = [
        any(&[stationary]) && (plain_only || any(&[scaling])),
        any(&[scaling]) && plain_only,
        any(&[block]) && scaling.is_empty(),
        any(&[masks]) && stationary.is_empty(),
        any(&[shift]) && source == "shared",
    ];
    if conflicts.contains(&true) {
        return None;
    }

    let mut operands = OperandList::new();
    operands.signature.push_str(if source == "shared" { " ptr6 i64 i64 i32 i1" } else { " ptr6 ptr6 i64 i32 i1" });
    operands.count = 5;
    // Adds operands where the name has `option`, and writes them with `{}` standing for the number of the first.
    let mut optional = |option: &str, ty: &str, count: usize, text: &str| match option {
        "" => String::new(),
        _ => text.replace("{}", &operands.add(ty, count).to_string()),
    };
    let metadata = optional(sparse, "ptr6", 1, ", [${}]");
    let scales = optional(scaling, "ptr6", 1, ", [${}]") + &optional(scaling, "ptr6", 1, ", [${}]");
    let last = optional(scales_d, "i64", 1, ", $i{}") + &optional(masks, "i64", 1, ", $r{}");
    let lane_count = field(lanes, 1).parse().unwrap_or(0);
    let disabled = optional(lanes, "i32", lane_count, &format!(", {{${{}}*{lane_count}}}"));

    let kind = match scaling.strip_prefix('.') {
        Some(kind) => format!("{kind}{}", field(block, 0)),
        None => format!("$?{}<f16|tf32|f8f6f4|i8>", operands.add("i32", 1)),
    };
    let group = match lanes {
        _ if any(&[stationary]) => "1".to_owned(),
        "" => format!("$?{}<!|1|2>", operands.add("i32", 1)),
        _ => field(lanes, 0).to_owned(),
    };
    let buffer = if any(&[stationary]) { format!("b$?{}<0|1|2|3>", operands.add("i32", 1)) } else { "a".to_owned() };
    let collector = format!(".collector::{buffer}::$?{}<discard|lastuse|fill|use>", operands.add("i32", 1));
    let modifiers = if lanes.is_empty() { format!("{collector}{shift}") } else { format!("{shift}{collector}") };
    let matrix_a = if source == "shared" { "$r1" } else { "[$1]" };
    let template = format!(
        "tcgen05.mma{stationary}{sparse}.cta_group::{group}.kind::{kind}{modifiers} [$0], {matrix_a}, $r2{metadata}, $r3{scales}{disabled}, $4{last}"
    );
    operands.finish(template, BLACKWELL.and(needs_of(options)))
}
