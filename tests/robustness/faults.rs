//! An internal error stays an error, and `heddle reduce` shrinks its input. The pass `crash` stands in for a fault.

use std::num::NonZeroUsize;

use heddle::{Engine, ErrorKind, Input, Options};

use crate::common::Folder;

const SOFTMAX: &str = include_str!("../../examples/softmax.ll");

/// The remainder lies in a loop, behind a switch, with its operands from phis and from a call.
const FAULTY: &str = r#"%pair = type { i32, i32 }
@table = global [2 x i32] [i32 1, i32 2]
define internal i32 @twice(i32 %0) #0 {
  %2 = shl i32 %0, 1 ; a comment with "one quote
  ret i32 %2
}
define ptx_kernel void @faulty(ptr %0, i32 %1) {
  %3 = call i32 @twice(i32 %1)
  switch i32 %3, label %done [
    i32 0, label %"the loop"
    i32 1, label %"the loop"
  ]
"the loop":
  %i = phi i32 [ 0, %2 ], [ 0, %2 ], [ %next, %latch ]
  %odd = trunc i32 %i to i1
  br i1 %odd, label %work, label %latch
work:
  %field = getelementptr %pair, ptr @table, i32 0, i32 1
  %old = load i32, ptr %field, !range !1
  %rest = srem i32 %old, %3
  store i32 %rest, ptr %0
  br label %latch
latch:
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %1
  br i1 %more, label %"the loop", label %done
done:
  ret void
}
attributes #0 = { noinline }
!1 = !{i32 0, i32 9}
"#;

#[test]
fn an_internal_error_names_its_place_and_spares_the_engine() {
    let options = Options { passes: Some(vec!["gvn".into(), "crash".into(), "dce".into()]), ..Options::default() };
    // Large enough for its functions to go to the pool.
    let padded = format!("{FAULTY};{}", " ".repeat(1 << 16));
    let inputs = [SOFTMAX, FAULTY, &padded, SOFTMAX].map(|text| Input::new("input.ll", text.to_owned()));
    let alone = Engine::with_threads(NonZeroUsize::MIN).compile(&inputs[..1], &options).unwrap().text;
    for threads in [1, 3] {
        let engine = Engine::with_threads(threads.try_into().unwrap());
        for results in [0; 2].map(|_| engine.compile_batch(&inputs, &options)) {
            let [Ok(first), Err(small), Err(large), Ok(last)] = &results[..] else { panic!("{results:?}") };
            assert!(first.text == alone && last.text == alone);
            for error in [small, large] {
                assert_eq!((error.kind, error.function.as_deref()), (ErrorKind::Internal, Some("faulty")));
                assert!(error.message.starts_with("internal error in crash: "), "{error}");
            }
        }
    }
}

#[test]
fn a_batch_outlives_an_internal_error() {
    let folder = Folder::with(&[("in/a.ll", SOFTMAX), ("in/b.ll", FAULTY), ("in/c.ll", SOFTMAX)]);
    let stderr = folder.run("compile in --passes crash --out-dir out", 1).stderr;
    assert!(stderr.contains("in @faulty: internal error in crash") && stderr.contains("heddle reduce"), "{stderr}");
    assert!(!stderr.contains("panicked"), "{stderr}");
    assert_eq!(folder.names("out"), ["a.ptx", "c.ptx"]);
}

#[test]
fn an_internal_error_is_reduced_to_its_instruction() {
    let folder = Folder::with(&[("big.ll", &format!("{SOFTMAX}{FAULTY}"))]);
    let stderr = folder.run("reduce big.ll --passes crash -o small.ll", 0).stderr;
    let small = folder.read("small.ll");
    assert!(stderr.contains("internal error in crash") && small.lines().count() == 5, "{stderr}{small}");
    assert!(folder.run("compile small.ll --passes crash", 1).stderr.contains("internal error in crash"));
    folder.run("compile small.ll --verify-each", 0);
}

#[test]
fn a_refusal_is_reduced_on_request() {
    let folder = Folder::with(&[("big.ll", &format!("{SOFTMAX}{}", FAULTY.replace("trunc i32", "melt i32")))]);
    assert!(folder.run("reduce big.ll", 1).stderr.contains("give --match"));
    let small = folder.run("reduce big.ll --match melt", 0).stdout;
    assert!(small.contains("melt") && small.lines().count() <= 5, "{small}");
}

#[cfg(unix)]
#[test]
fn a_failing_command_keeps_what_it_needs_and_a_valid_module() {
    let script = "case $(\"$1\" compile \"$2\" -O0) in *rem.s32*st.*) echo found it; exit 3;; *shl*) exit 3;; esac";
    let folder = Folder::with(&[("big.ll", FAULTY), ("check.sh", script)]);
    let command = format!("-- /bin/sh check.sh {}", env!("CARGO_BIN_EXE_heddle"));
    let small = folder.run(&format!("reduce big.ll -q --match found {command} {{}}"), 0).stdout;
    assert!(small.contains("srem") && small.contains("store") && small.lines().count() == 6, "{small}");

    let bitcode = concat!(env!("CARGO_MANIFEST_DIR"), "/targets/llvm/tests/fixtures/opaque.bc");
    let small = folder.run(&format!("reduce {bitcode} -- /bin/sh -c false"), 0).stdout;
    assert!(!small.contains("define") && small.lines().count() < 6, "{small}");
}

#[test]
fn reduce_says_when_there_is_nothing_to_keep() {
    let folder = Folder::with(&[("a.ll", FAULTY)]);
    assert!(folder.run("reduce a.ll", 1).stderr.contains("nothing to reduce: it compiles"));
    assert!(folder.run("reduce a.ll --passes crash --match other", 1).stderr.contains("without saying `other`"));
    assert!(folder.run("reduce a.ll -- ./absent", 1).stderr.contains("./absent: cannot run it"));
    assert!(folder.run("reduce a.ll --passes crash -o a.ll", 2).stderr.contains("would be overwritten"));
    assert_eq!(folder.read("a.ll"), FAULTY);
}
