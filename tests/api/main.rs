//! The library, as an embedder uses it.

mod builder;
mod hosting;
mod twins;

use std::num::NonZeroUsize;
use std::sync::Arc;

use heddle::{Emit, Engine, ErrorKind, Input, Level, Options};

fn engine(threads: usize) -> Engine {
    Engine::with_threads(NonZeroUsize::new(threads).unwrap())
}

fn compile(text: &str, options: &Options) -> heddle::Result<heddle::Output> {
    engine(1).compile(&[Input::new("test.ll", text.to_owned())], options)
}

fn kernel(name: &str, stored: u32) -> String {
    format!("define ptx_kernel void @{name}(ptr %out) {{\n  store i32 {stored}, ptr %out\n  ret void\n}}\n")
}

/// Large enough to use the pool. Its functions call earlier ones, and a few call later ones, which makes cycles.
fn call_graph(count: usize) -> String {
    let function = |n: usize| {
        let near = n / 2;
        let far = if n % 50 == 49 { (n * 2).min(count - 1) } else { n / 7 };
        let calls = format!("%a = call i32 @f{near}(i32 %x)\n%b = call i32 @f{far}(i32 %a)");
        let body = if n < 4 { "%b = mul i32 %x, %x" } else { &calls };
        format!(
            "define internal i32 @f{n}(i32 %x) {{\n{body}\n%c = xor i32 %b, {n}\nret i32 %c\n}}\n\
             define ptx_kernel void @k{n}(ptr %p, i32 %x) {{\n%y = call i32 @f{n}(i32 %x)\nstore i32 %y, ptr %p\n\
             ret void\n}}\n"
        )
    };
    (0..count).map(function).collect()
}

const CALLS_TWICE: &str = "declare float @__nv_twice(float)
define ptx_kernel void @k(ptr %p, float %x) {
  %y = call float @__nv_twice(float %x)
  store float %y, ptr %p
  ret void
}";

#[test]
fn the_output_is_the_same_on_any_threads_and_on_a_used_engine() {
    let inputs = [Input::new("graph.ll", call_graph(300))];
    let options = Options::default();
    let expected = engine(1).compile(&inputs, &options).unwrap();
    assert_eq!(expected.kernels.len(), 300);
    let pool = Arc::new(rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap());
    for engine in [engine(1), engine(8), Engine::with_pool(pool)] {
        std::thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| assert!(engine.compile(&inputs, &options).unwrap().text == expected.text));
            }
        });
    }
}

#[test]
fn the_first_error_in_source_order_is_reported() {
    let broken = |n| format!("define void @broken{n}() {{\n  %v = add i32 %missing{n}, 1\n  ret void\n}}\n");
    let inputs = [Input::new("bad.ll", (0..1000).map(broken).collect::<String>())];
    let error = engine(8).compile(&inputs, &Options::default()).unwrap_err();
    assert_eq!((error.kind, error.file.as_deref()), (ErrorKind::Invalid, Some("bad.ll")));
    let position = error.position.as_ref().unwrap();
    assert_eq!((position.line, position.text.as_str()), (2, "  %v = add i32 %missing0, 1"));
}

#[test]
fn a_batch_keeps_its_order_and_outlives_a_bad_module() {
    let texts = [kernel("first", 1), "define void @f( {".to_owned(), call_graph(200), kernel("last", 2)];
    let inputs = texts.map(|text| Input::new("module.ll", text));
    let results = engine(2).compile_batch(&inputs, &Options::default());
    let kernels: Vec<_> =
        results.iter().map(|result| result.as_ref().ok().map(|output| output.kernels.len())).collect();
    assert_eq!(kernels, [Some(1), None, Some(200), Some(1)]);
    assert!(results[3].as_ref().unwrap().text.contains(".entry last("));
}

#[test]
fn a_library_gives_only_what_is_used() {
    let library = "define float @__nv_twice(float %x) {\n%y = fadd float %x, %x\nret float %y\n}
                   define float @__nv_unused(float %x) {\nret float %x\n}";
    let engine = engine(1);
    let inputs = [Input::new("user.ll", CALLS_TWICE)];
    let options =
        Options { libraries: vec![engine.add_library(Input::new("library.ll", library))], ..Options::default() };
    let text = engine.compile(&inputs, &options).unwrap().text;
    assert!(text.contains("add.") && !text.contains("__nv_"), "{text}");

    engine.remove_library(options.libraries[0]);
    assert_eq!(engine.compile(&inputs, &options).unwrap_err().kind, ErrorKind::Options);
}

#[test]
fn a_library_is_not_opened_until_it_is_needed() {
    let engine = engine(1);
    let options = Options { libraries: vec![engine.add_libdevice(Some("no/such.bc".into()))], ..Options::default() };
    assert!(engine.compile(&[Input::new("plain.ll", kernel("k", 1))], &options).is_ok());
    assert_eq!(engine.compile(&[Input::new("user.ll", CALLS_TWICE)], &options).unwrap_err().kind, ErrorKind::Io);
}

#[test]
fn a_missing_libdevice_comes_with_advice() {
    let error = compile(CALLS_TWICE, &Options::default()).unwrap_err();
    assert_eq!(error.kind, ErrorKind::Link);
    assert!(error.message.contains("__nv_twice") && error.message.contains("pip install"), "{error}");
}

#[test]
fn keep_chooses_the_roots() {
    let text = kernel("wanted", 1) + &kernel("other", 2);
    let keep = |name: &str| compile(&text, &Options { keep: vec![name.into()], ..Options::default() });
    let ptx = keep("wanted").unwrap().text;
    assert!(ptx.contains(".entry wanted(") && !ptx.contains("other"), "{ptx}");
    assert!(keep("absent").unwrap_err().message.contains("@absent"));
}

#[test]
fn wrong_options_are_named() {
    let names = |name: &str| vec![name.to_owned()];
    let set = |name: &str, value: &str| Options { set: vec![(name.into(), value.into())], ..Options::default() };
    for (options, word) in [
        (Options { disable: names("gnv"), ..Options::default() }, "gnv"),
        (Options { disable: names("scalarize"), ..Options::default() }, "required"),
        (Options { passes: Some(names("nothing")), ..Options::default() }, "nothing"),
        (Options { print_after: names("never"), ..Options::default() }, "never"),
        (set("gvn.colour", "1"), "gvn.colour"),
        (set("lower-memory.max-accesses", "many"), "a number from"),
    ] {
        let error = options.check().unwrap_err();
        assert!(error.kind == ErrorKind::Options && error.message.contains(word), "{error}");
    }
}

#[test]
fn bisection_runs_from_no_optimisation_to_all() {
    let text = include_str!("../../examples/softmax.ll");
    let bisect = |limit| compile(text, &Options { bisect: Some(limit), ..Options::default() }).unwrap();
    let none = bisect(0);
    let all = bisect(u64::MAX);
    assert_eq!(none.text, compile(text, &Options { passes: Some(Vec::new()), ..Options::default() }).unwrap().text);
    assert_eq!(all.text, compile(text, &Options::default()).unwrap().text);
    assert_ne!(none.text, all.text);
    let runs: u64 = all.log.split(' ').nth(3).unwrap().parse().unwrap();
    for limit in 1..runs {
        assert!(bisect(limit).log.contains(&format!("made {limit} of")));
    }
}

#[test]
fn the_ir_that_is_emitted_compiles_again_at_every_level() {
    for level in [Level::O0, Level::O1, Level::O2, Level::O3, Level::Os] {
        let options = Options { level, verify_each: true, ..Options::default() };
        let llvm = compile(include_str!("../../examples/softmax.ll"), &Options { emit: Emit::Llvm, ..options.clone() });
        assert!(compile(&llvm.unwrap().text, &options).unwrap().text.contains(".entry softmax("));
    }
}

#[test]
fn a_long_chain_of_insertions_is_not_quadratic() {
    const LENGTH: usize = 60_000;
    let ty = format!("[{LENGTH} x i32]");
    let insert = |n: usize| format!("%a{} = insertvalue {ty} %a{n}, i32 {n}, {n}\n", n + 1);
    let text = format!(
        "define i32 @f() {{\n%a0 = insertvalue {ty} poison, i32 0, 0\n{}%r = extractvalue {ty} %a{LENGTH}, 31337\nret i32 %r\n}}",
        (0..LENGTH).map(insert).collect::<String>()
    );
    // Copying the parts at each step would pass the limit on a function's size.
    assert!(
        compile(&text, &Options { emit: Emit::Llvm, ..Options::default() }).unwrap().text.contains("ret i32 31337")
    );
}

/// A function this large keeps its expressions in two kinds of slot.
#[test]
fn equal_expressions_merge_in_a_large_function() {
    let step = |n: usize| {
        let twice = |op: &str| format!("%{op}{n} = {op} i32 %v{n}, %x\n%{op}{n}b = {op} i32 %v{n}, %x\n");
        let join = format!("%p{n} = sub i32 %mul{n}, %udiv{n}b\n%q{n} = sub i32 %udiv{n}, %mul{n}b\n");
        format!("{}{}{join}%v{} = xor i32 %p{n}, %q{n}\n", twice("mul"), twice("udiv"), n + 1)
    };
    let steps: String = (0..5000).map(step).collect();
    let options = Options { emit: Emit::Llvm, passes: Some(vec!["gvn".to_owned()]), ..Options::default() };
    let text =
        compile(&format!("define i32 @f(i32 %v0, i32 %x) {{\n{steps}ret i32 %v5000\n}}"), &options).unwrap().text;
    assert_eq!(["= mul", "= udiv", "= sub"].map(|op| text.matches(op).count()), [5000, 5000, 10_000]);
}
