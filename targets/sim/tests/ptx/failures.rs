//! What the simulator reports, and that no text makes it panic.

use heddle_sim::FailureKind::{self, *};

use crate::{launch, module};

const DECLARATIONS: &str =
    ".shared .align 4 .b8 first[16]; .shared .align 4 .b8 second[16]; .const .u32 fixed[2][2] = {{1}, {2, 3}};
    .extern .func (.param .b64 p) malloc(.param .b64 n); .extern .func free(.param .b64 p); .extern .func absent();
    .func endless() { call endless; ret; }\n.file 1 \"kernel.cu\"";
const FREED: &str = "{ .param .b64 n; st.param.b64 [n], 8; call (n), malloc, (n); ld.param.b64 d, [n]; st.u32 [d+4], 1;
    call free, (n); ld.u32 r, [d]; }";

#[rustfmt::skip]
const CASES: &[(&str, FailureKind, &str)] = &[
    (".loc 1 12 3\nld.global.u32 r, [own+4];", Fault,
        "thread (63, 0, 0) of block (0, 0, 0): a 4-byte global load at offset 256 of the buffer (256 bytes) is out of bounds\n  \
        at kernel.cu:12\n  in test, line 14 of test.ptx: ld.global.u32 r, [own+4]"),
    ("st.u8 [own+-1], 0;", Fault, "store at offset -1 of the buffer"),
    ("ld.shared.u32 r, [first+16];", Fault, "at offset 16 of `first` (16 bytes) is out of bounds"),
    ("ld.shared.v2.u32 {a, r}, [second];", Fault, "is misaligned: it needs a multiple of 8"),
    ("mov.u64 d, first; ld.u32 r, [d];", Fault, "global load at address"),
    ("cvta.shared.u64 d, first; ld.shared.u32 r, [d];", Fault, "shared load at address"),
    (".local .u32 one; .local .u32 other; st.local.u32 [one+4], 0;", Fault, "of the stack is out of bounds"),
    ("stacksave.u64 e; alloca.u64 d, 8; st.local.u32 [d+4], 0; stackrestore.u64 e; ld.local.u32 r, [d];", Fault, "local load"),
    ("st.u32 [fixed], 0;", Fault, "writes to what is read-only"),
    (FREED, Fault, "load in a block that was freed"),
    ("call base;", Fault, "is no function's address"),
    ("list: .branchtargets one, one; brx.idx t, list; one:", Fault, "the jump table has no entry 2"),
    ("shfl.sync.idx.b32 r, t, 0, 31, 1;", Fault, "lane 1 is not in its own mask"),
    ("setp.eq.u32 p, t, 5; @p bar.sync 0; @!p bar.sync 0;", Fault, "must reach an aligned barrier together"),
    ("setp.eq.u32 p, t, 40; @p trap;", Trap, "thread (40, 0, 0)"),
    ("shr.u32 a, t, 5; bar.sync a;", Deadlock, "thread (0, 0, 0) waits, with 63 more"),
    ("setp.eq.u32 p, t, 3; @p bar.warp.sync -1; bar.sync 0;", Deadlock, "thread (3, 0, 0) waits, with 0 more"),
    ("again: bra again;", Limit, "the limit of 2000000 steps"),
    (".local .b8 large[1500000]; alloca.u64 d, 1000000;", Limit, "the stack grows past"),
    ("setp.ne.u32 p, t, 0; @p exit; call endless;", Limit, "the stack grows past"),
    ("wgmma.fence.sync.aligned;", Unsupported, "does not cover this `wgmma.fence.sync.aligned`"),
    ("add.unheard_of.u32 r, 1, 2;", Unsupported, "add.unheard_of.u32"),
    ("mov.u32 r, %clusterid.x;", Unsupported, "%clusterid.x"),
    ("call absent;", Unsupported, "absent is called, and has no body"),
    ("add.u32 r, x8, 1;", Invalid, "test.ptx:13:20: `x8` is not declared"),
    ("{ inner: } bra inner;", Invalid, "`inner` is not declared"),
    ("ld.v2.u32 {r}, [own];", Invalid, "the operands do not fit"),
];

#[test]
fn each_failure_names_its_cause_and_place() {
    for &(body, kind, text) in CASES {
        let failure = launch(&module(DECLARATIONS, body), 1, 64).err().unwrap_or_else(|| panic!("{body} runs"));
        assert!(failure.kind == kind && failure.message.contains(text), "{body}\n{failure:?}");
    }
}

#[test]
fn what_is_not_covered_stops_only_a_thread_that_reaches_it() {
    let body = "setp.gt.u32 p, t, 99; @p tex.1d.v4.s32.s32 {a, b, c, r}, [image, {t}]; add.u32 r, r, 1;";
    assert_eq!(launch(&module(".global .texref image;", body), 1, 2).unwrap().results, [1, 1]);
}

/// Swaps and drops words of the PTX in these tests. `HEDDLE_MUTANTS` sets how many texts are tried.
#[test]
fn damaged_ptx_never_panics() {
    let sources = [include_str!("arithmetic.rs"), include_str!("threads.rs"), include_str!("failures.rs")];
    let bodies: Vec<_> = sources.iter().flat_map(|text| text.split('"')).filter(|text| text.ends_with(';')).collect();
    let bodies: Vec<_> =
        bodies.into_iter().filter(|body| !body.contains("endless") && !body.contains("again")).collect();
    let words = |text| str::split_inclusive(text, [' ', '.', ',', ';', '[', ']']);
    let extremes = ["0,", "-1,", "4294967296,", "0x8000000000000000]", "{", "}", "é", "b128 ", "pred ", "e2m1 ", "s2 "];
    let vocabulary: Vec<_> = bodies.iter().copied().chain([DECLARATIONS]).flat_map(words).collect();
    let mut state = 1u64;
    let mut below = |bound: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) as usize % bound
    };
    let count = std::env::var("HEDDLE_MUTANTS").map_or(10_000, |count| count.parse().unwrap());
    let mut finished = 0;
    for _ in 0..count {
        let mut parts = [DECLARATIONS, bodies[below(bodies.len())]].map(|text| words(text).collect::<Vec<_>>());
        for _ in 0..=below(3) {
            let part = &mut parts[below(8).min(1)];
            let place = below(part.len());
            let ends_alike = |word: &&str| word.chars().last() == part[place].chars().last();
            part[place] = match below(8) {
                0 => "",
                1 => extremes[below(extremes.len())],
                _ => vocabulary[below(vocabulary.len())..].iter().copied().find(ends_alike).unwrap_or_default(),
            };
        }
        let ptx = module(&parts[0].concat(), &parts[1].concat());
        let outcome = std::panic::catch_unwind(|| launch(&ptx, 1, 32).is_ok());
        finished += usize::from(outcome.unwrap_or_else(|_| panic!("{ptx}")));
    }
    assert!(finished > count / 50, "only {finished} texts ran to their end");
}
