//! However a random kernel is compiled, it must leave the memory that the interpreter leaves.
//!
//! `HEDDLE_SEEDS=0..100000` chooses the kernels. One that fails is left in `target/tmp/`. `HEDDLE_COMMAND` names a
//! `heddle` program to write the PTX in place of this library, such as an older one.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use fastrand::Rng;
use heddle::{Assembler, Contraction, Engine, Input, Level, Options};

use crate::common;
use crate::generator::{Kernel, THREADS, generate};
use crate::launch::{Data, compare};

#[test]
fn every_way_to_compile_a_kernel_gives_what_the_interpreter_gives() {
    let seeds = std::env::var("HEDDLE_SEEDS").unwrap_or_else(|_| "0..1200".to_owned());
    let range = seeds.split_once("..").and_then(|(first, end)| Some(first.parse::<u64>().ok()?..end.parse().ok()?));
    let seeds = range.filter(|range| !range.is_empty()).expect("HEDDLE_SEEDS takes a range such as 0..1000");
    let engine = Engine::new();
    let mut failures = BTreeMap::<_, usize>::new();
    for seed in seeds.clone() {
        let kernel = generate(seed);
        if let Err(why) = check(&engine, &kernel, seed) {
            let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("seed-{seed}.ll"));
            std::fs::write(&path, &kernel.text).unwrap();
            eprintln!("{} {:?}: {why}", path.display(), kernel.themes);
            *failures.entry(kernel.themes).or_default() += 1;
            assert!(failures.values().sum::<usize>() < 1000, "stopped at seed {seed}; by theme: {failures:?}");
        }
    }
    assert!(failures.is_empty(), "some of the kernels {seeds:?} failed; by theme: {failures:?}");
}

/// A generator that no longer reaches a pass would still pass the test above.
#[test]
fn the_kernels_give_the_passes_work() {
    let engine = Engine::new();
    let options = Options { stats: true, ..base_options() };
    let mut busy = BTreeSet::new();
    for seed in 0..300 {
        let output = engine.compile(&[Input::new("kernel.ll", generate(seed).text)], &options).unwrap();
        busy.extend(output.counters.into_iter().filter(|(_, count)| *count > 0).map(|(name, _)| name));
    }
    let scalar = ["sroa", "inline", "gvn", "jump-thread", "select-elements", "division"];
    let loops = ["unroll", "rotate", "licm", "hoist-regions", "unswitch", "strength", "partial-unroll"];
    let memory = ["dse", "vectorize", "merge-stores", "cluster-loads"];
    for pass in [&scalar[..], &loops, &memory].concat() {
        assert!(busy.iter().any(|counter| counter.split('.').next() == Some(pass)), "{pass} is not in {busy:?}");
    }
}

/// Fusing a multiplication with an addition changes the result, so it is off.
fn base_options() -> Options {
    Options { target: "sm_80".parse().unwrap(), contraction: Contraction::Off, ..Options::default() }
}

fn check(engine: &Engine, kernel: &Kernel, seed: u64) -> Result<(), String> {
    let mut random = Rng::with_seed(!seed);
    let data = Data::new(&mut random, kernel.overlap);
    let expected = data.interpret(&kernel.text).map_err(|why| format!("the generator's fault: {why}"))?;
    let attempt = |options: &Options| {
        let Compiled { ptx, cubin, log } = compile(engine, &kernel.text, options)?;
        let verdict = match cubin {
            Some(cubin) => data.run_cubin(&cubin).and_then(|found| compare(&expected, &found)),
            None => check_precision(&ptx).and_then(|()| compare(&expected, &data.run(&ptx)?)),
        };
        Ok(Attempt { verdict, log })
    };
    let unoptimised = Options { level: Level::O0, ..base_options() };
    let few_registers = with_few_registers(&mut random, data.count);
    let mut ways = vec![unoptimised, base_options(), few_registers, in_random_order(&mut random)];
    ways.push(as_machine_code(random.choice(&ways).unwrap()));
    for options in ways {
        let why = match attempt(&options) {
            Ok(Attempt { verdict: Ok(()), .. }) => continue,
            Ok(Attempt { verdict: Err(why), .. }) => format!("{why} {}", bisect(&options, attempt)),
            Err(why) => why,
        };
        return Err(format!("{why}\n  with %n = {} and {}", data.count, flags(&options)));
    }
    Ok(())
}

fn as_machine_code(options: &Options) -> Options {
    Options { target: "sm_90".parse().unwrap(), assembler: Assembler::Heddle, verify_each: true, ..options.clone() }
}

struct Compiled {
    ptx: String,
    cubin: Option<Vec<u8>>,
    log: String,
}

fn compile(engine: &Engine, text: &str, options: &Options) -> Result<Compiled, String> {
    let Some(program) = std::env::var_os("HEDDLE_COMMAND").filter(|_| options.assembler == Assembler::Ptxas) else {
        let output = engine.compile(&[Input::new("kernel.ll", text.to_owned())], options);
        return output
            .map(|output| Compiled { ptx: output.text, cubin: output.cubin, log: output.log })
            .map_err(|error| error.to_string());
    };
    let mut command = std::process::Command::new(program);
    let ran = common::run(command.args(["compile", "-"]).args(flags(options).split(' ')), text);
    if ran.status == Some(0) { Ok(Compiled { ptx: ran.stdout, cubin: None, log: ran.stderr }) } else { Err(ran.stderr) }
}

/// No kernel allows these, and the simulator would give exact results for them.
fn check_precision(ptx: &str) -> Result<(), String> {
    let found = ["div.approx", "div.full", "\tsqrt.approx"].into_iter().find(|name| ptx.contains(name));
    found.map_or(Ok(()), |name| Err(format!("the PTX has {}", name.trim())))
}

/// Also at any level, with any settings of the passes, and at times for this launch alone.
fn with_few_registers(random: &mut Rng, count: u32) -> Options {
    let level = random.choice([Level::O0, Level::O1, Level::O2, Level::Os, Level::O3, Level::O3, Level::O3]).unwrap();
    let launch = format!("block={THREADS},grid=1,arg4={count}").parse().unwrap();
    let launches = if random.u32(..4) == 0 { vec![launch] } else { Vec::new() };
    Options { level, launches, max_regs: Some(15), set: random_settings(random), ..base_options() }
}

fn in_random_order(random: &mut Rng) -> Options {
    let optional: Vec<_> = heddle::passes().into_iter().filter(|pass| !pass.required).map(|pass| pass.name).collect();
    let mut passes: Vec<_> = random.choice(["promote", "promote", "sroa", "dce"]).into_iter().collect();
    for _ in 0..random.usize(1..16) {
        let pass = *random.choice(&optional).unwrap();
        // Without this, a loop pass would mostly find no loop in the form that it takes.
        let is_for_loops =
            ["unroll", "rotate", "licm", "hoist-regions", "unswitch", "strength", "partial-unroll"].contains(&pass);
        if is_for_loops && random.u32(..8) != 0 {
            passes.push("loop-simplify");
        }
        passes.push(pass);
    }
    let passes = Some(passes.into_iter().map(str::to_owned).collect());
    Options { passes, verify_each: true, set: random_settings(random), ..base_options() }
}

fn random_settings(random: &mut Rng) -> Vec<(String, String)> {
    let options: Vec<_> = heddle::passes().into_iter().flat_map(|pass| pass.options).collect();
    let setting = |_| {
        let option = random.choice(&options).unwrap();
        let value = match option.values.split_once("..") {
            Some((least, most)) => {
                let [least, most, default] = [least, most, &option.default].map(|text| text.parse::<i64>().unwrap());
                random.choice([least, least + 1, default / 4, default * 2]).unwrap().clamp(least, most).to_string()
            }
            None => random.choice(option.values.split('|').collect::<Vec<_>>()).unwrap().to_owned(),
        };
        (option.name.to_owned(), value)
    };
    (0..4).map(setting).collect()
}

/// What came of a kernel that compiled.
struct Attempt {
    /// Why its result is wrong, if it is.
    verdict: Result<(), String>,
    log: String,
}

/// Names the first run of a pass after which the kernel is wrong.
fn bisect(options: &Options, attempt: impl Fn(&Options) -> Result<Attempt, String>) -> String {
    let limited = |runs: u64| attempt(&Options { bisect: Some(runs), ..options.clone() });
    let is_right = |&runs: &u64| limited(runs).is_ok_and(|attempt| attempt.verdict.is_ok());
    let first_wrong = Vec::from_iter(0..1000).partition_point(is_right);
    match limited(first_wrong as u64) {
        Ok(attempt) => attempt.log.trim().to_owned(),
        Err(error) => error,
    }
}

fn flags(options: &Options) -> String {
    let mut flags = format!("--arch {} --fp-contract off -{:?}", options.target, options.level);
    flags.extend((options.assembler == Assembler::Heddle).then_some(" --assembler heddle --emit cubin"));
    flags.extend(options.max_regs.map(|most| format!(" --max-regs {most}")));
    flags.extend(options.passes.iter().map(|passes| format!(" --verify-each --passes {}", passes.join(","))));
    flags.extend(options.set.iter().map(|(name, value)| format!(" --set {name}={value}")));
    flags.extend(options.bisect.map(|runs| format!(" --bisect {runs}")));
    for launch in &options.launches {
        flags += &format!(" --launch block={THREADS},grid=1,arg4={}", launch.arguments[0].1);
    }
    flags
}
