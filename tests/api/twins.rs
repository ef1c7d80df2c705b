//! Small functions that are the same but for their callees share their simplification, which must never show in the output.

use heddle::run::{Argument, Device, Launch, Module};
use heddle::{Engine, Input, Options, Output};

/// The linkage, the attributes and the body of a function at the end of a chain, and what it gives for 10.
const LEAVES: [(&str, &str, &str, u32); 7] = [
    ("internal", "", "%r = add i32 %x, 1", 11),
    ("internal", "", "%r = add i32 %x, 2", 12),
    ("internal", "", "%r = sub i32 %x, 1", 9),
    ("internal", "noinline", "%r = add i32 %x, 1", 11),
    ("internal", "noinline", "%r = add i32 %x, 2", 12),
    ("weak", "", "%r = add i32 %x, 1", 11),
    ("internal", "", "%y = load i32, ptr @offset\n  %r = add i32 %x, %y", 15),
];
const COPIES: usize = 20;
const CHAINS: usize = LEAVES.len() * COPIES;

/// Each chain is `outer(x) = 2 * inner(x)`, `inner(x) = leaf(x)`, and leaves its result in a word of its own.
fn chains() -> Input {
    let mut text = "@offset = internal constant i32 5\n".to_owned();
    let mut kernel = "define ptx_kernel void @kernel(ptr %out, i32 %x) {\n".to_owned();
    for (n, (linkage, attributes, body, _)) in LEAVES.iter().cycle().take(CHAINS).enumerate() {
        text += &format!(
            "define {linkage} i32 @leaf{n}(i32 %x) {attributes} {{\n  {body}\n  ret i32 %r\n}}
define internal i32 @inner{n}(i32 %x) {{
  %slot = alloca i32
  store i32 %x, ptr %slot
  %copy = load i32, ptr %slot
  %r = call i32 @leaf{n}(i32 %copy)
  ret i32 %r
}}
define internal i32 @outer{n}(i32 %x) {{
  %once = call i32 @inner{n}(i32 %x)
  %twice = shl i32 %once, 1
  ret i32 %twice
}}\n"
        );
        kernel += &format!(
            "  %r{n} = call i32 @outer{n}(i32 %x)
  %p{n} = getelementptr i32, ptr %out, i32 {n}
  store i32 %r{n}, ptr %p{n}\n"
        );
    }
    Input::new("chains.ll", text + &kernel + "  ret void\n}\n")
}

fn compile(engine: &Engine, options: Options) -> Output {
    engine.compile(&[chains()], &options).unwrap()
}

#[test]
fn each_twin_keeps_its_own_callees() {
    let output = compile(&Engine::new(), Options::default());
    let mut launch = Launch::new("kernel", [1; 3], [1; 3]);
    launch.device = Device::Simulator;
    let mut results = vec![0; 4 * CHAINS];
    let mut arguments = [Argument::Buffer(&mut results), Argument::Value(10u32.to_le_bytes().into())];
    Module::parse("chains.ptx", &output.text).unwrap().launch(&launch, &mut arguments).unwrap();

    let expected: Vec<_> = LEAVES.repeat(COPIES).iter().flat_map(|leaf| (2 * leaf.3).to_le_bytes()).collect();
    assert_eq!(results, expected);
    for n in (0..CHAINS).filter(|n| (3..=5).contains(&(n % LEAVES.len()))) {
        assert!(output.text.lines().any(|line| line.contains("call") && line.contains(&format!(" leaf{n},"))), "{n}");
    }
}

#[test]
fn sharing_saves_work_and_changes_no_output() {
    let runs_of_verify = |output: &Output| output.timings.iter().find(|timing| timing.name == "verify").unwrap().runs;
    let timed = Options { time_passes: true, ..Options::default() };
    let shared = compile(&Engine::new(), timed.clone());
    let watched = compile(&Engine::new(), Options { stats: true, ..timed });
    assert_eq!(runs_of_verify(&watched) as usize, 3 * CHAINS + 1);
    assert!((runs_of_verify(&shared) as usize) < CHAINS / 2);
    assert_eq!(shared.text, watched.text);
    assert_eq!(compile(&Engine::with_all_cores(), Options::default()).text, watched.text);
}
