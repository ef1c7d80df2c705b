//! Random kernels must leave the same memory however they are compiled.
//!
//! `HEDDLE_SEEDS=0..100000` chooses the kernels. One that fails is left in `target/tmp/`.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::path::Path;

use fastrand::Rng;
use heddle::run::{Argument, Device, Launch, Module};
use heddle::{Contraction, Engine, Input, Level, Options};

use crate::generator::{Kernel, STRIDE, THREADS, generate};

#[test]
fn every_way_to_compile_a_kernel_gives_what_o0_gives() {
    let seeds = std::env::var("HEDDLE_SEEDS").unwrap_or_else(|_| "0..1500".to_owned());
    let range = seeds.split_once("..").and_then(|(first, end)| Some(first.parse::<u64>().ok()?..end.parse().ok()?));
    let seeds = range.filter(|range| !range.is_empty()).expect("HEDDLE_SEEDS takes a range such as 0..1000");
    let (engine, mut failures) = (Engine::with_threads(NonZeroUsize::MIN), 0);
    for seed in seeds.clone() {
        let kernel = generate(seed);
        if let Err(why) = check(&engine, &kernel, seed) {
            let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("seed-{seed}.ll"));
            std::fs::write(&path, &kernel.text).unwrap();
            eprintln!("{}: {why}", path.display());
            failures += 1;
            assert!(failures < 40, "stopped at seed {seed}, after {failures} failures");
        }
    }
    assert!(failures == 0, "{failures} of the kernels {seeds:?} failed");
}

/// A generator that no longer reaches a pass would still pass the test above.
#[test]
fn the_kernels_give_the_passes_work() {
    let (engine, options) = (Engine::with_threads(NonZeroUsize::MIN), Options { stats: true, ..base_options() });
    let mut busy = BTreeSet::new();
    for seed in 0..300 {
        let output = engine.compile(&[Input::new("kernel.ll", generate(seed).text)], &options).unwrap();
        busy.extend(output.counters.into_iter().filter(|(_, count)| *count > 0).map(|(name, _)| name));
    }
    for pass in ["sroa", "inline", "gvn", "jump-thread", "unroll", "rotate", "licm", "strength", "dse", "vectorize"] {
        assert!(busy.iter().any(|counter| counter.split('.').next() == Some(pass)), "{pass} is not in {busy:?}");
    }
}

/// Fusing a multiplication with an addition changes the result, so it is off.
fn base_options() -> Options {
    Options { target: "sm_80".parse().unwrap(), contraction: Contraction::Off, ..Options::default() }
}

fn check(engine: &Engine, kernel: &Kernel, seed: u64) -> Result<(), String> {
    let (input, mut random) = ([Input::new("kernel.ll", kernel.text.clone())], Rng::with_seed(!seed));
    let data = Data::new(&mut random, kernel.overlap);
    let run = |options: &Options| data.run(&engine.compile(&input, options).map_err(|it| it.to_string())?.text);
    let expected = run(&Options { level: Level::O0, ..base_options() }).map_err(|why| format!("-O0: {why}"))?;
    for options in [base_options(), with_few_registers(&mut random, data.count), in_random_order(&mut random)] {
        let why = match run(&options) {
            Ok(found) if found == expected => continue,
            Ok(found) => {
                let at = found.iter().zip(&expected).take_while(|(one, other)| one == other).count();
                let last_run = bisect(engine, &input, &options, |options| run(options).as_ref() == Ok(&expected));
                let (buffer, byte) = (["%a", "%out", "%in"][at / BUFFER], at % BUFFER);
                format!("byte {byte} of {buffer} is {}, but {} at -O0 {last_run}", found[at], expected[at])
            }
            Err(why) => why,
        };
        return Err(format!("{why}\n  with %n = {} and {}", data.count, flags(&options)));
    }
    Ok(())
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
        let is_for_loops = ["unroll", "rotate", "licm", "strength", "partial-unroll"].contains(&pass);
        passes.extend((is_for_loops && random.u32(..8) != 0).then_some("loop-simplify").into_iter().chain([pass]));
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
                let [least, most, default] = [least, most, &option.default].map(|it| it.parse::<i64>().unwrap());
                random.choice([least, least + 1, default / 4, default * 2]).unwrap().clamp(least, most).to_string()
            }
            None => random.choice(option.values.split('|').collect::<Vec<_>>()).unwrap().to_owned(),
        };
        (option.name.to_owned(), value)
    };
    (0..4).map(setting).collect()
}

/// Names the first run of a pass after which the kernel is wrong.
fn bisect(engine: &Engine, input: &[Input], options: &Options, is_right: impl Fn(&Options) -> bool) -> String {
    let limited = |runs: u64| Options { bisect: Some(runs), ..options.clone() };
    let runs = (0..400).collect::<Vec<_>>().partition_point(|&runs| is_right(&limited(runs)));
    engine.compile(input, &limited(runs as u64)).map_or_else(|error| error.to_string(), |it| it.log.trim().to_owned())
}

fn flags(options: &Options) -> String {
    let mut flags = format!("--arch {} --fp-contract off -{:?}", options.target, options.level);
    flags.extend(options.max_regs.map(|most| format!(" --max-regs {most}")));
    flags.extend(options.passes.iter().map(|passes| format!(" --verify-each --passes {}", passes.join(","))));
    flags.extend(options.set.iter().map(|(name, value)| format!(" --set {name}={value}")));
    flags.extend(options.launches.iter().map(|_| format!(" --launch block={THREADS},grid=1,arg4=N")));
    flags
}

const BUFFER: usize = THREADS * STRIDE;

/// What a kernel is launched with.
struct Data {
    /// The buffers of `%a`, `%out` and `%in`.
    memory: Vec<u8>,
    overlap: usize,
    count: u32,
    wide: u64,
}

impl Data {
    fn new(random: &mut Rng, overlap: usize) -> Self {
        let word = |_| match random.u32(..6) {
            0 => 0,
            1 => random.i32(-3..12) as u32,
            2 => random.choice([u32::MAX, 1 << 31, u32::MAX >> 1]).unwrap(),
            3 => (random.f32() * 20.0 - 10.0).to_bits(),
            _ => random.u32(..),
        };
        let memory = (0..3 * BUFFER / 4).map(word).flat_map(u32::to_le_bytes).collect();
        Self { memory, overlap, count: random.u32(..40), wide: (random.i64(..) >> random.u32(..64)) as u64 }
    }

    /// The memory that the kernel leaves.
    fn run(&self, ptx: &str) -> Result<Vec<u8>, String> {
        let mut launch = Launch::new("kernel", [1; 3], [THREADS as u32, 1, 1]);
        (launch.device, launch.step_limit) = (Device::Simulator, 50_000_000);
        let mut memory = self.memory.clone();
        let mut arguments: Vec<_> = memory.chunks_mut(BUFFER).map(Argument::Buffer).collect();
        arguments.insert(1, Argument::Pointer { buffer: 0, offset: self.overlap });
        arguments.extend([self.count.to_le_bytes().into(), self.wide.to_le_bytes().into()].map(Argument::Value));
        let ran = Module::parse("kernel.ptx", ptx).and_then(|module| module.launch(&launch, &mut arguments));
        ran.map(|_| memory).map_err(|failure| failure.to_string())
    }
}
