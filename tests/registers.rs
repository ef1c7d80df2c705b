//! The register limit, on seeded random functions. `verify_each` runs the allocator's own checker; the pressure is
//! also worked out again here, from nothing but the PTX.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use heddle::{Engine, ErrorKind, Input, Level, Options};

/// A kernel with many variables of three widths, which random blocks change and swap, with edges anywhere.
fn random_kernel(seed: u64) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    let variables = random.usize(30..60);
    let blocks = random.usize(2..9);
    let type_of = |variable: usize| ["i32", "i64", "i16"][variable % 3];
    let mut text = String::from("define ptx_kernel void @random(ptr %p) {\n");
    for (variable, ty) in (0..variables).map(|variable| (variable, type_of(variable))) {
        writeln!(text, "%v{variable} = alloca {ty}\n%first{variable} = load volatile {ty}, ptr %p").unwrap();
        writeln!(text, "store {ty} %first{variable}, ptr %v{variable}").unwrap();
    }
    text += "br label %b0\n";
    for block in 0..blocks {
        writeln!(text, "b{block}:").unwrap();
        for step in 0..random.usize(..variables) {
            let x = random.usize(..variables);
            // Another of the same type.
            let y = x % 3 + 3 * random.usize(..variables / 3);
            let ty = type_of(x);
            let id = format!("{block}.{step}");
            let operation = ["add", "mul", "xor", "sub"][random.usize(..4)];
            writeln!(text, "%x{id} = load {ty}, ptr %v{x}\n%y{id} = load {ty}, ptr %v{y}").unwrap();
            writeln!(text, "%z{id} = {operation} {ty} %x{id}, %y{id}").unwrap();
            writeln!(text, "store {ty} %z{id}, ptr %v{y}\nstore {ty} %y{id}, ptr %v{x}").unwrap();
        }
        writeln!(text, "%c{block} = load volatile i1, ptr %p").unwrap();
        writeln!(text, "br i1 %c{block}, label %b{}, label %b{}", random.usize(..blocks), block + 1).unwrap();
    }
    writeln!(text, "b{blocks}:").unwrap();
    for (variable, ty) in (0..variables).map(|variable| (variable, type_of(variable))) {
        writeln!(text, "%last{variable} = load {ty}, ptr %v{variable}\nstore volatile {ty} %last{variable}, ptr %p")
            .unwrap();
    }
    text + "ret void\n}\n"
}

/// The most 32-bit units that are live between two lines.
fn pressure(ptx: &str) -> usize {
    let lines: Vec<_> = ptx.lines().map(str::trim).filter(|line| !line.starts_with('.')).collect();
    let labels: BTreeMap<_, _> = (0..lines.len()).filter_map(|at| Some((lines[at].strip_suffix(':')?, at))).collect();
    let mut live = vec![BTreeSet::<&str>::new(); lines.len() + 1];
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (at, line) in lines.iter().enumerate().rev() {
            let words = || line.split(|sign: char| " ,;[]+".contains(sign));
            let goes_on = !line.starts_with("bra") && !line.starts_with("ret");
            let mut now = if goes_on { live[at + 1].clone() } else { BTreeSet::new() };
            now.extend(words().filter_map(|word| labels.get(word)).flat_map(|&target| &live[target]));
            let mut registers = words().filter(|word| word.starts_with("%r") || word.starts_with("%p"));
            if !line.starts_with("st.")
                && let Some(written) = registers.next()
            {
                now.remove(written);
            }
            now.extend(registers.filter(|name| name.starts_with("%r")));
            changed |= now != live[at];
            live[at] = now;
        }
    }
    let units = |name: &&str| if name.starts_with("%rd") { 2 } else { 1 };
    live.iter().map(|set| set.iter().map(units).sum()).max().unwrap()
}

fn registers(output: &heddle::Output) -> heddle::Registers {
    output.kernels[0].resources.unwrap().registers.unwrap()
}

#[test]
fn random_functions_keep_the_limit() {
    let engine = Engine::new();
    for seed in 0..24 {
        let input = [Input::new("random.ll", random_kernel(seed))];
        let compile = |max_regs| {
            let options = Options { max_regs, level: Level::O1, verify_each: true, stats: true, ..Options::default() };
            engine.compile(&input, &options).unwrap_or_else(|error| panic!("seed {seed}: {error}"))
        };
        let free = compile(None);
        assert!(pressure(&free.text) > 32, "seed {seed} need not spill");
        assert_eq!(registers(&free).spills, 0);
        for limit in [15, 16, 23, 32] {
            let output = compile(Some(limit));
            assert!(pressure(&output.text) <= limit as usize, "seed {seed} exceeds {limit}:\n{}", output.text);
            assert!(output.text.contains(&format!(".maxnreg {}\n", limit.max(24))));
            assert!(registers(&output).spills > 0 && registers(&output).pressure <= limit);
        }
    }
}

#[test]
fn an_instruction_that_needs_more_is_remarked_on() {
    let loads: String = (0..10).map(|n| format!("%x{n} = load volatile i64, ptr %p\n")).collect();
    let arguments: Vec<_> = (0..10).map(|n| format!("i64 %x{n}")).collect();
    let call = format!("call void asm sideeffect \"// $0$1$2$3$4$5$6$7$8$9\", \"{}\"", ["l"; 10].join(","));
    let text =
        format!("define ptx_kernel void @wide(ptr %p) {{\n{loads}{call}({})\nret void\n}}", arguments.join(", "));
    let options = Options { max_regs: Some(15), remarks: true, verify_each: true, ..Options::default() };
    let output = Engine::new().compile(&[Input::new("wide.ll", text)], &options).unwrap();
    assert!(
        output.remarks.iter().any(|remark| remark.pass == "allocate" && remark.message.starts_with("20 registers"))
    );
}

#[test]
fn too_low_a_limit_is_refused() {
    let options = Options { max_regs: Some(14), ..Options::default() };
    let error = Engine::new().compile(&[Input::new("random.ll", random_kernel(0))], &options).unwrap_err();
    assert_eq!(error.kind, ErrorKind::Options);
}

#[test]
fn the_machine_code_can_be_printed_before_and_after_allocation() {
    let print_after = vec!["expand".to_owned(), "allocate".to_owned()];
    let options = Options { max_regs: Some(15), print_after, ..Options::default() };
    let output = Engine::new().compile(&[Input::new("random.ll", random_kernel(0))], &options).unwrap();
    let (before, after) = output.log.split_once("; after allocate\n").unwrap();
    assert!(before.starts_with("; after expand\n.visible .entry random(") && !before.contains("__spill_area"));
    assert!(after.contains("__spill_area") && output.text.contains(after.trim_end()));
}
