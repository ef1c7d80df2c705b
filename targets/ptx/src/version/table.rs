//! The PTX version that brought each instruction, qualifier, form of an instruction, and special register, as the
//! PTX ISA's notes give them up to version 9.4. 78 is 7.8, and 0 is older than any version that Heddle writes.
//!
//! A statement needs the highest version among its opcode, its qualifiers and the forms that it has.

use super::InstructionForm;

/// See [`InstructionForm::qualifiers`] for the notation.
const fn form(version: u16, qualifiers: &'static str) -> InstructionForm {
    InstructionForm { version, qualifiers, condition: |_, _| true }
}

/// The version of an opcode, and the forms of it that came later than each of their qualifiers alone.
#[rustfmt::skip]
pub fn opcode(name: &str) -> Option<(u16, &'static [InstructionForm])> {
    Some(match name {
        "and" | "bfe" | "bfi" | "bfind" | "bra" | "brev" | "brkpt" | "call" | "clz" | "cnot" | "copysign" | "cos"
        | "div" | "exit" | "ldu" | "lg2" | "mad24" | "mov" | "mul24" | "not" | "or" | "popc" | "prefetch" | "prefetchu"
        | "prmt" | "rcp" | "rem" | "ret" | "sad" | "selp" | "shl" | "shr" | "sin" | "slct" | "sqrt" | "testp"
        | "trap" | "vabsdiff" | "vadd" | "vmad" | "vmax" | "vmin" | "vset" | "vshl" | "vshr" | "vsub"
        | "xor" => (0, &[]),
        "vabsdiff2" | "vabsdiff4" | "vadd2" | "vadd4" | "vavrg2" | "vavrg4" | "vmax2" | "vmax4" | "vmin2" | "vmin4"
        | "vset2" | "vset4" | "vsub2" | "vsub4" => (30, &[]),
        "shf" => (31, &[]),
        "istypep" => (40, &[]),
        "dp2a" | "dp4a" => (50, &[]),
        "brx" | "fns" | "match" => (60, &[]),
        "activemask" => (62, &[]),
        "nanosleep" => (63, &[]),
        "alloca" | "stackrestore" | "stacksave" => (73, &[]),
        "createpolicy" | "discard" => (74, &[]),
        "bmsk" | "szext" => (76, &[]),
        "getctarank" | "griddepcontrol" | "mapa" | "movmatrix" => (78, &[]),
        "elect" | "setmaxnreg" => (80, &[]),
        "clusterlaunchcontrol" => (86, &[]),
        "clmad" => (93, &[]),
        "spcompress" | "spdecompress" => (94, &[]),

        // Arithmetic.
        "add" | "sub" | "mul" => (0, const { &[
            form(42, "f16"),
            form(43, "cc u64|s64"),
            form(78, "bf16|bf16x2"),
            form(86, "f32 f16|bf16"),
            form(92, "sat u16x2|s16x2|u32"),
            form(94, "f32x2 f16x2|bf16x2"),
            form(94, "f16x2 bf16x2"),
            form(94, "e2m*|e3m*|e4m*|e5m*"),
        ] }),
        "fma" => (0, const { &[
            form(42, "f16"),
            form(86, "f32 f16|bf16"),
            form(94, "f32x2 f16x2|bf16x2"),
            form(94, "f16x2 bf16x2"),
            form(94, "e2m*|e3m*|e4m*|e5m*"),
        ] }),
        "addc" | "subc" => (0, const { &[form(43, "u64|s64")] }),
        "mad" => (0, const { &[form(30, "cc"), form(43, "cc u64|s64")] }),
        "madc" => (30, const { &[form(43, "u64|s64")] }),
        "neg" => (0, const { &[form(60, "f16|f16x2")] }),
        "abs" => (0, const { &[form(65, "f16|f16x2")] }),
        "min" | "max" => (0, const { &[
            form(70, "f16|f16x2"),
            form(80, "relu"),
            form(88, "").when(|operands, _| operands.len() > 3),
        ] }),
        "rsqrt" => (0, const { &[form(40, "ftz f64")] }),
        "ex2" => (0, const { &[form(70, "f16|f16x2"), form(78, "bf16|bf16x2")] }),
        "tanh" => (70, const { &[form(78, "bf16|bf16x2")] }),
        "set" | "setp" => (0, const { &[
            form(42, "f16"),
            form(65, "u16|u32|s16|s32>f16|f16x2"),
            form(78, "bf16|bf16x2"),
            form(94, "u8x4|s8x4|u16x2|s16x2"),
        ] }),
        "lop3" => (43, const { &[form(82, "and|or")] }),
        "cvt" => (0, const { &[
            form(70, "f16x2"),
            form(71, "f32>bf16"),
            form(78, "f32>bf16 ftz"),
            form(78, "bf16 !f32"),
            form(78, "tf32 rn|rz"),
            form(81, "e4m3x2|e5m2x2").when(|_, sm| sm < 90),
            form(81, "satfinite !e4m3x2|e5m2x2"),
            form(86, "satfinite tf32 rn|rz"),
            form(87, "e4m3x4|e5m2x4"),
            form(91, "e2m1x2|e2m3x2|e3m2x2>f16x2"),
            form(91, "e2m1x2|e2m3x2|e3m2x2|e4m3x2|e5m2x2>bf16x2"),
            form(92, "bf16x2>e2m1x2|e2m3x2|e3m2x2|e4m3x2|e5m2x2"),
            form(94, "rz e2m1x2|e2m3x2|e3m2x2|e4m3x2|e5m2x2"),
        ] }),

        // Memory.
        "ld" | "st" => (0, const { &[
            form(60, "weak|cta|gpu|sys"),
            form(81, "async"),
            form(84, "b128 sys"),
            form(86, "bulk"),
            form(87, "async mmio|release|global|cta|cluster|gpu|sys"),
            form(88, "L2::evict_*"),
            form(88, "v8"),
            form(88, "v4 b64|u64|s64|f64"),
            form(88, "v2 b128"),
            form(90, "bulk").when(|operands, _| operands.get(1).is_some_and(|size| !size.is_number_or("%rd1"))),
            form(91, "volatile local"),
            form(92, "async b128"),
            form(93, "mmio acquire|release !async"),
        ] }),
        "atom" | "red" => (0, const { &[
            form(31, "and|or|xor|min|max b64|u64|s64"),
            form(50, "f64"),
            form(50, "cta|sys"),
            form(62, "f16x2"),
            form(63, "f16|b16"),
            form(78, "bf16|bf16x2"),
            form(81, "v2|v4|v8"),
            form(81, "async"),
            form(84, "b128 sys"),
            form(87, "async mmio|release|global|gpu|sys"),
            form(94, "noftz f32"),
        ] }),
        "multimem" => (81, const { &[
            form(86, "e4m3*|e5m2*"),
            form(91, "cp"),
            form(93, "async !cp"),
            form(93, "cp weak|relaxed|cta|cluster|gpu|sys"),
            form(94, "noftz f32"),
        ] }),
        "cp" => (70, const { &[
            // The fourth operand is a size, a cache policy, or the predicate that came last.
            form(75, "ca|cg").when(|operands, _| operands.get(3).is_some_and(|size| !size.is_number_or("%r1"))),
            form(86, "bulk shared|shared::cta>global"),
            form(93, "bulk weak|relaxed|cta|cluster|gpu|sys"),
            form(94, "bulk L2::evict_*"),
            form(94, "noftz f32"),
        ] }),
        "applypriority" => (74, const { &[form(94, "async")] }),
        "cvta" | "isspacep" => (0, const { &[form(31, "const"), form(77, "param")] }),
        // The value is often not a literal, and element types from 13 on are for these targets alone.
        "tensormap" => (83, const { &[form(87, "elemtype").when(|_, sm| sm >= 100)] }),
        "fabric" => (93, const { &[form(94, "tensor|L2::cache_hint")] }),

        // Textures and surfaces.
        "tex" | "tld4" => (43, const { &[
            form(71, "").when(|operands, _| operands.first().is_some_and(|result| result.0.contains('|'))),
        ] }),
        "txq" | "suq" => (31, const { &[form(43, "level")] }),
        "suld" | "sust" => (41, &[]),
        "sured" => (31, const { &[form(81, "min|max b64|u64|s64")] }),

        // Synchronisation.
        "shfl" => (30, const { &[form(60, "sync")] }),
        "vote" => (0, const { &[form(60, "sync")] }),
        "redux" => (70, const { &[form(86, "f32")] }),
        "bar" => (0, const { &[form(60, "all|any"), form(78, "cta")] }),
        "barrier" => (60, const { &[form(78, "cta"), form(80, "acquire|relaxed|release")] }),
        "membar" => (0, const { &[form(80, "async")] }),
        "fence" => (60, const { &[
            form(80, "async"),
            form(86, "acquire|release !mbarrier_init|tensormap::generic"),
            form(94, "acquire|release alias"),
        ] }),
        "mbarrier" => (70, const { &[
            form(71, "").when(|operands, _| operands.first().is_some_and(|state| state.0 == "_")),
            form(78, "arrive|arrive_drop !noComplete").when(|operands, _| operands.len() > 2),
            form(80, "shared::cluster|acquire|relaxed|release|cta|cluster"),
            form(86, "relaxed arrive|arrive_drop|test_wait|try_wait"),
            form(93, "test_wait|try_wait").when(|operands, _| operands.first().is_some_and(|result| result.0.contains('|'))),
        ] }),
        "pmevent" => (0, const { &[form(30, "mask")] }),

        // Matrices.
        "wmma" => (60, const { &[
            form(61, "m8n32k16|m32n8k16"),
            form(63, "aligned|s8|u8|s32"),
            form(70, "f64|m16n16k8"),
            form(71, "and"),
        ] }),
        "mma" => (64, const { &[
            form(65, "!m8n8k4"),
            form(70, "!m8n8k4|m16n8k8|m8n8k16|m8n8k32"),
            form(70, "f64"),
            form(71, "and"),
            form(78, "f64 !m8n8k4"),
            form(84, "e4m3|e5m2"),
            form(87, "e4m3|e5m2 f16|m16n8k16"),
            form(87, "e4m3|e5m2 m16n8k32 sp|sp::ordered_metadata"),
            form(87, "kind::*"),
            form(91, "scale_vec::4X ue8m0"),
        ] }),
        "ldmatrix" => (65, const { &[form(86, "m16n16|m8n16|b8"), form(94, "s8")] }),
        "stmatrix" => (78, const { &[form(86, "m16n8|b8")] }),
        "wgmma" => (80, const { &[form(82, "sp"), form(84, "s8 u8")] }),
        "tcgen05" => (86, const { &[form(88, "red"), form(94, "collector::b::*")] }),
        _ => return None,
    })
}

/// The first version in which any instruction or directive has this word, which is given without its dot.
#[rustfmt::skip]
pub fn qualifier(word: &str) -> Option<u16> {
    Some(match word {
        // Types, vectors and state spaces.
        "b8" | "b16" | "b32" | "b64" | "s8" | "s16" | "s32" | "s64" | "u8" | "u16" | "u32" | "u64" | "f16" | "f32"
        | "f64" | "pred" | "v2" | "v4" | "texref" | "samplerref" | "surfref"
        | "const" | "global" | "local" | "param" | "reg" | "shared" | "sreg" | "tex"
        // Arithmetic.
        | "abs" | "approx" | "cc" | "clamp" | "ftz" | "full" | "hi" | "lo" | "rm" | "rmi" | "rn" | "rni" | "rp"
        | "rpi" | "rz" | "rzi" | "sat" | "shiftamt" | "wide" | "wrap" | "l" | "r" | "po" | "shr7" | "shr15"
        | "b4e" | "f4e" | "ecl" | "ecr" | "rc8" | "rc16"
        | "eq" | "equ" | "ge" | "geu" | "gt" | "gtu" | "hs" | "le" | "leu" | "ls" | "lt" | "ltu" | "nan" | "ne"
        | "neu" | "num" | "finite" | "infinite" | "normal" | "notanumber" | "number" | "subnormal"
        // Memory and synchronisation.
        | "add" | "and" | "cas" | "dec" | "exch" | "inc" | "max" | "min" | "or" | "popc" | "xor"
        | "ca" | "cg" | "cs" | "cv" | "lu" | "wb" | "wt" | "L1" | "L2" | "to" | "volatile" | "cta" | "gl" | "sys"
        | "all" | "any" | "arrive" | "ballot" | "bfly" | "down" | "idx" | "mask" | "red" | "sync" | "uni" | "up"
        // Textures and surfaces.
        | "1d" | "2d" | "3d" | "a1d" | "a2d" | "cube" | "acube" | "2dms" | "a2dms" | "base" | "grad" | "level"
        | "a" | "b" | "g" | "p" | "trap" | "zero" | "width" | "height" | "depth" | "channel_data_type"
        | "channel_order" | "normalized_coords" | "force_unnormalized_coords" | "filter_mode" | "addr_mode_0"
        | "addr_mode_1" | "addr_mode_2"
        // Directives.
        | "address_size" | "align" | "branchtargets" | "callprototype" | "calltargets" | "entry" | "extern" | "file"
        | "func" | "loc" | "maxnctapersm" | "maxnreg" | "maxntid" | "minnctapersm" | "pragma" | "ptr" | "reqntid"
        | "section" | "target" | "version" | "visible" => 0,

        "nc" | "weak" => 31,
        "attribute" | "managed" => 40,
        "array_size" | "num_mipmap_levels" | "num_samples" => 41,
        "f16x2" | "memory_layout" => 42,
        "common" | "gpu" => 50,
        "acq_rel" | "acquire" | "relaxed" | "release" | "sc" | "aligned" | "warp"
        | "load" | "store" | "mma" | "c" | "d" | "row" | "col" | "satfinite" => 60,
        "noftz" => 62,
        "alias" | "b1" | "s4" | "u4" => 63,
        "noreturn" => 64,
        "pack" | "s2" | "u2" | "trans" => 65,
        "bf16" | "bf16x2" | "tf32" | "NaN" | "relu" | "rna" | "async" | "commit_group" | "wait_all" | "wait_group"
        | "mbarrier" | "noinc" | "init" | "inval" | "arrive_drop" | "noComplete" | "test_wait"
        | "pending_count" => 70,
        "parity" | "sp" => 71,
        "xorsign" => 72,
        "L1::evict_first" | "L1::evict_last" | "L1::evict_normal" | "L1::evict_unchanged" | "L1::no_allocate"
        | "L2::evict_first" | "L2::evict_last" | "L2::evict_normal" | "L2::evict_unchanged" | "L2::cache_hint"
        | "L2::64B" | "L2::128B" | "L2::256B" | "cvt" | "fractional" | "range" => 74,
        "proxy" => 75,
        "cluster" | "shared::cta" | "shared::cluster" | "try_wait" | "wait" | "launch_dependents" | "e4m3x2"
        | "e5m2x2" | "explicitcluster" | "maxclusterrank" | "reqnctapercluster" => 78,
        "s16x2" | "u16x2" | "unified" | "bulk" | "bulk_group" | "reduce" | "prefetch" | "read" | "tensor"
        | "tensormap" | "4d" | "5d" | "tile" | "im2col" | "im2col_no_offs" | "multicast::cluster" | "complete_tx"
        | "expect_tx" | "mbarrier::complete_tx::bytes" | "mbarrier_init" | "fence" | "mma_async" | "e4m3"
        | "e5m2" => 80,
        "oob" | "v8" | "ld_reduce" | "st" => 81,
        "mmio" | "acc::f32" => 82,
        "b128" | "b1024" | "param::entry" | "param::func" | "tensormap::generic" | "cp_fenceproxy" | "replace"
        | "global_address" | "rank" | "box_dim" | "global_dim" | "global_stride" | "element_stride" | "elemtype"
        | "interleave_layout" | "swizzle_mode" | "fill_mode" => 83,
        "sp::ordered_metadata" => 85,
        "f32x2" | "e2m1x2" | "e2m3x2" | "e3m2x2" | "ue8m0x2" | "e4m3x4" | "e5m2x4" | "acc::f16" | "b8x16"
        | "b4x16_p64" | "b6x16_p32" | "cp_mask" | "tile::gather4" | "tile::scatter4" | "im2col::w"
        | "im2col::w::128" | "swizzle_atomicity" | "async::generic" | "sync_restrict::shared::cluster"
        | "sync_restrict::shared::cta" | "try_cancel" | "query_cancel" | "is_canceled" | "get_first_ctaid"
        | "get_first_ctaid::x" | "get_first_ctaid::y" | "get_first_ctaid::z" | "multicast::cluster::all"
        | "alloc" | "dealloc" | "relinquish_alloc_permit" | "ld" | "cp" | "shift" | "commit" | "ws" | "ashift"
        | "wait::ld" | "wait::st" | "fence::before_thread_sync" | "fence::after_thread_sync"
        | "mbarrier::arrive::one" | "pack::16b" | "unpack::16b" | "warpx2::01_23" | "warpx2::02_13" | "warpx4"
        | "4x256b" | "16x32bx2" | "16x64b" | "16x128b" | "16x256b" | "32x32b" | "32x128b" | "64x128b" | "128x128b"
        | "128x256b" | "kind::f16" | "kind::tf32" | "kind::i8" | "kind::f8f6f4" | "kind::mxf8f6f4" | "kind::mxf4"
        | "block_scale" | "scale_vec::1X" | "scale_vec::2X" | "scale_vec::4X" => 86,
        "rs" | "e2m1" | "e2m3" | "e3m2" | "e2m1x4" | "e2m3x4" | "e3m2x4" | "ue4m3" | "ue8m0" | "kind::mxf4nvf4" => 87,
        "block16" | "block32" => 88,
        "abi_preserve" | "abi_preserve_control" | "blocksareclusters" => 90,
        "s2f6x2" | "scaled::n2::ue8m0" => 91,
        "s8x4" | "u8x4" | "ignore_oob" => 92,
        "check_layout" | "language" | "submit" | "try_get" | "try_put" | "try_red" | "try_pullred" => 93,
        "pzo" | "ue5m3x2" | "scaled::n1::ue8m0" | "kind::ti16" | "exclusive" | "spcompress" | "decompress::lut::b"
        | "multicast::cluster::32b" | "im2col_no_offs::w" | "valid_addr" | "L1::32B" | "proxy::readonly" | "try_atom"
        | "sync_restrict::shared::cluster::read" | "sync_restrict::shared::read::mma::a" | "fabric"
        | "loc_intermediate" | "minperctamemory" => 94,

        // These hold numbers, which an operand of the assembly may fill in: a shape, a count, a size or a buffer.
        _ if is_numbered(word, "mnk") || is_numbered(word, "mn") || is_numbered(word, "x") => 60,
        _ if word.starts_with("cta_group::") || word.starts_with("collector::") => 86,
        _ if word.starts_with("phase_type::") || word.starts_with("layout::") => 93,
        _ if word.starts_with("override::") => 94,
        _ if word.starts_with("debug_") => 0,
        _ if word == "0d" => 80,
        _ if word == "L2::0B" => 74,
        _ => return None,
    })
}

/// Whether `word` is `letters` with numbers among them, as `m16n8k8` is.
fn is_numbered(word: &str, letters: &str) -> bool {
    word.len() > letters.len() && word.bytes().filter(|byte| !byte.is_ascii_digit()).eq(letters.bytes())
}

/// The special registers, pragmas and attributes that are not in every version, by how their names start.
#[rustfmt::skip]
pub const NAMES: &[(&str, u16)] = &[
    ("%pm4", 30), ("%pm5", 30), ("%pm6", 30), ("%pm7", 30), ("%globaltimer", 31),
    ("%pm0_64", 40), ("%pm1_64", 40), ("%pm2_64", 40), ("%pm3_64", 40),
    ("%pm4_64", 40), ("%pm5_64", 40), ("%pm6_64", 40), ("%pm7_64", 40),
    ("%dynamic_smem_size", 41), ("%total_smem_size", 41), ("%clock_hi", 50), ("%reserved_smem_offset", 76),
    ("%clusterid", 78), ("%nclusterid", 78), ("%cluster_", 78), ("%is_explicit_cluster", 78),
    ("%current_graph_exec", 80), ("%aggr_smem_size", 81), ("%perctamemory", 94),
    ("\"used_bytes_mask", 83), ("\"enable_smem_spilling", 90), ("\"frequency", 90), ("\"mma_throughput", 93),
    ("inlined_at", 72),
];
