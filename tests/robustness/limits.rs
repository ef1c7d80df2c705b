//! Up to each limit in `docs/limits.md` an input compiles, even on a small stack. Past it, the refusal names it.

use std::sync::Arc;

use heddle::{Engine, ErrorKind, Input, Options, Output, Result};

const SMALL_STACK: usize = 128 << 10;

fn on_small_stack<R: Send>(work: impl FnOnce() -> R + Send) -> R {
    let thread = std::thread::Builder::new().stack_size(SMALL_STACK);
    std::thread::scope(|scope| thread.spawn_scoped(scope, work).unwrap().join().unwrap())
}

fn compile(text: String) -> Result<Output> {
    let options = Options { remarks: true, ..Options::default() };
    on_small_stack(|| Engine::new().compile(&[Input::new("limit.ll", text).indexed()?], &options))
}

/// `module` is taken for `most`, and refused with `named` in the message for each of `beyond`.
#[track_caller]
fn check(most: u64, beyond: &[u64], named: &str, module: impl Fn(u64) -> String) {
    compile(module(most)).unwrap();
    for &size in beyond {
        let error = compile(module(size)).unwrap_err();
        assert!(error.kind == ErrorKind::Limit && error.message.contains(named), "at {size}: {error}");
    }
}

fn nested(open: &str, core: &str, close: &str, depth: u64) -> String {
    open.repeat(depth as usize) + core + &close.repeat(depth as usize)
}

fn copy_of(ty: &str) -> String {
    format!("define void @f(ptr %p, ptr %q) {{\n%v = load {ty}, ptr %p\nstore {ty} %v, ptr %q\nret void\n}}")
}

#[test]
fn integers_and_vectors_have_a_width() {
    check(4096, &[4097, 8_000_000], "4096 bits", |bits| copy_of(&format!("i{bits}")));
    check(4096, &[4097, 4_000_000_000], "4096 lanes", |lanes| copy_of(&format!("<{lanes} x i8>")));
}

#[test]
fn types_and_constants_have_a_depth() {
    let beyond = [257, 20_000];
    check(250, &beyond, "256 levels", |depth| copy_of(&nested("{ ", "i32", " }", depth)));
    check(250, &beyond, "256 levels", |depth| copy_of(&nested("[1 x ", "i32", "]", depth)));
    check(120, &beyond, "256 levels", |depth| {
        let types = (1..=depth).map(|level| format!("%t{level} = type {{ %t{} }}\n", level - 1));
        format!("%t0 = type {{ i32 }}\n{}{}", types.collect::<String>(), copy_of(&format!("%t{depth}")))
    });
    check(250, &beyond, "256 levels", |depth| {
        let address = nested("getelementptr (i8, ptr ", "@g", ", i64 1)", depth);
        format!("@g = global [300 x i8] zeroinitializer\ndefine ptr @f() {{\nret ptr {address}\n}}")
    });
    check(250, &beyond, "256 levels", |depth| {
        let aliases = (1..=depth).map(|level| format!("@a{level} = internal alias i32, ptr @a{}\n", level - 1));
        format!("@a0 = global i32 0\n{}define ptr @f() {{\nret ptr @a{depth}\n}}", aliases.collect::<String>())
    });
}

#[test]
fn nesting_fits_the_small_stacks_of_a_host_s_pool() {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(2).stack_size(SMALL_STACK).build().unwrap();
    let function = copy_of(&nested("{ ", "i32", " }", 250));
    let text: String = (0..40).map(|index| function.replace("@f", &format!("@f{index}")) + "\n").collect();
    let engine = Engine::with_pool(Arc::new(pool));
    let inputs = [Input::new("limit.ll", text)];
    on_small_stack(|| engine.verify(&inputs)).unwrap();
    let output = engine.compile(&inputs, &Options::default()).unwrap();
    assert_eq!(output.text.matches("\tld.u32").count(), 40, "{}", output.text);
}

#[test]
fn aggregates_have_a_size() {
    check(1 << 12, &[65_537, 1 << 40], "65536 registers", |count| {
        format!("define [{count} x i32] @f() {{\nret [{count} x i32] zeroinitializer\n}}")
    });
    check(1 << 30, &[(1 << 30) + 1, 1 << 50], "1073741824 bytes", |bytes| {
        format!(
            "declare void @g(ptr)\ndefine void @f() {{\n%a = alloca [{bytes} x i8]\ncall void @g(ptr %a)\nret void\n}}"
        )
    });
    check(1 << 10, &[1 << 27, 1 << 50], "are longer than 671", |bytes| {
        format!("@g = global {{ [{bytes} x i8], i8 }} {{ [{bytes} x i8] zeroinitializer, i8 1 }}")
    });
    check(1 << 16, &[(1 << 16) + 1, 1 << 29], "65536 bytes", |bytes| {
        let copy = format!("ptr byval([{bytes} x i8]) align 16");
        format!("declare void @g({copy})\ndefine void @f(ptr %p) {{\ncall void @g({copy} %p)\nret void\n}}")
    });
}

#[test]
fn functions_share_the_limit_on_their_text() {
    // Each call copies its argument with 8,192 loads and as many stores, and each load spells the long name.
    let variable = format!("@{}", "v".repeat(4000));
    check(2, &[3000], "PTX of the functions together", |functions| {
        let copy = "ptr byval([65536 x i8]) align 8";
        let function = |index| format!("define void @f{index}() {{\ncall void @g({copy} {variable})\nret void\n}}\n");
        let declarations = format!("{variable} = external global [65536 x i8]\ndeclare void @g({copy})\n");
        declarations + &(0..functions).map(function).collect::<String>()
    });
}

#[test]
fn initialisers_share_their_limit() {
    check(1, &[1 << 20], "initialisers together", |bytes| {
        let variable =
            |index| format!("@g{index} = global {{ [{bytes} x i8], i8 }} {{ [{bytes} x i8] undef, i8 1 }}\n");
        (0..1000).map(variable).collect()
    });
}

#[test]
fn inlining_that_doubles_at_each_level_stops_and_says_so() {
    let level = |level: u32| {
        let call = format!("call void @f{}(ptr %p)\n", level - 1);
        format!("define internal void @f{level}(ptr %p) alwaysinline {{\n{call}{call}ret void\n}}\n")
    };
    let text = "define internal void @f0(ptr %p) {\nstore volatile i32 1, ptr %p\nret void\n}\n".to_owned()
        + &(1..=24).map(level).collect::<String>()
        + "define ptx_kernel void @k(ptr %p) {\ncall void @f24(ptr %p)\nret void\n}";
    let output = compile(text).unwrap();
    assert!(output.text.matches("st.volatile").count() < 2_000_000);
    assert!(output.remarks.iter().any(|remark| remark.message.contains("inline.max-growth")));
}

#[test]
fn loops_that_ask_to_be_unrolled_a_billion_times_stay_loops() {
    let mut heads = String::new();
    let mut latches = String::new();
    for depth in 1..=3 {
        let outer = depth - 1;
        let inner = depth + 1;
        heads +=
            &format!("h{depth}:\n%i{depth} = phi i32 [ 0, %h{outer} ], [ %n{depth}, %l{depth} ]\nbr label %h{inner}\n");
        latches += &format!(
            "l{depth}:\n%n{depth} = add i32 %i{depth}, 1\n%c{depth} = icmp ult i32 %n{depth}, 1000\n\
             br i1 %c{depth}, label %h{depth}, label %l{outer}, !llvm.loop !0\n"
        );
    }
    let output = compile(format!(
        "define void @f(ptr %p) {{\nh0:\nbr label %h1\n{heads}h4:\nstore volatile i32 %i3, ptr %p\nbr label %l3\n\
         {latches}l0:\nret void\n}}\n!0 = distinct !{{!0, !1}}\n!1 = !{{!\"llvm.loop.unroll.full\"}}"
    ));
    let output = output.unwrap();
    assert!((1000..100_000).contains(&output.text.matches("st.volatile").count()));
    assert!(output.remarks.iter().any(|remark| remark.message.contains("too large")), "{:?}", output.remarks);
}
