//! However a random kernel is compiled, it must leave the memory that the interpreter leaves.
//!
//! `HEDDLE_SEEDS=0..100000` chooses the kernels. One that fails is left in `target/tmp/`. `HEDDLE_COMMAND` names a
//! `heddle` program to test in place of this library, such as an older one.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use fastrand::Rng;
use heddle::run::{Argument, Device, Launch, Module};
use heddle::{Contraction, Engine, Input, Level, Options};

use crate::common;
use crate::generator::{Kernel, STRIDE, THREADS, generate};
use crate::interpreter::{self, Byte};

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
    let (engine, options) = (Engine::new(), Options { stats: true, ..base_options() });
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
    let mut random = Rng::with_seed(!seed);
    let data = Data::new(&mut random, kernel.overlap);
    let expected = data.interpret(&kernel.text).map_err(|why| format!("the generator's fault: {why}"))?;
    let attempt = |options: &Options| {
        let (ptx, log) = compile(engine, &kernel.text, options)?;
        Ok((check_precision(&ptx).and_then(|()| compare(&expected, &data.run(&ptx)?)), log))
    };
    let unoptimised = Options { level: Level::O0, ..base_options() };
    for options in
        [unoptimised, base_options(), with_few_registers(&mut random, data.count), in_random_order(&mut random)]
    {
        let why = match attempt(&options) {
            Ok((Ok(()), _)) => continue,
            Ok((Err(why), _)) => format!("{why} {}", bisect(&options, attempt)),
            Err(why) => why,
        };
        return Err(format!("{why}\n  with %n = {} and {}", data.count, flags(&options)));
    }
    Ok(())
}

/// The PTX and the log.
fn compile(engine: &Engine, text: &str, options: &Options) -> Result<(String, String), String> {
    let Some(program) = std::env::var_os("HEDDLE_COMMAND") else {
        let output = engine.compile(&[Input::new("kernel.ll", text.to_owned())], options);
        return output.map(|output| (output.text, output.log)).map_err(|error| error.to_string());
    };
    let mut command = std::process::Command::new(program);
    let ran = common::run(command.args(["compile", "-"]).args(flags(options).split(' ')), text);
    if ran.status == Some(0) { Ok((ran.stdout, ran.stderr)) } else { Err(ran.stderr) }
}

/// No kernel allows these, and the simulator would give exact results for them.
fn check_precision(ptx: &str) -> Result<(), String> {
    let found = ["div.approx", "div.full", "\tsqrt.approx"].into_iter().find(|name| ptx.contains(name));
    found.map_or(Ok(()), |name| Err(format!("the PTX has {}", name.trim())))
}

fn compare(expected: &[Byte], found: &[u8]) -> Result<(), String> {
    let Some(at) = expected.iter().zip(found).position(|(byte, &found)| !byte.allows(found)) else { return Ok(()) };
    let buffer = ["%a", "%out", "%in"][at / BUFFER];
    Err(format!("byte {} of {buffer} is {}, and should be {}", at % BUFFER, found[at], expected[at].bits))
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

/// Whether a compiled kernel is right, and the compiler's log; or else why it was not compiled.
type Attempt = Result<(Result<(), String>, String), String>;

/// Names the first run of a pass after which the kernel is wrong.
fn bisect(options: &Options, attempt: impl Fn(&Options) -> Attempt) -> String {
    let limited = |runs: u64| attempt(&Options { bisect: Some(runs), ..options.clone() });
    let runs = (0..1000).collect::<Vec<_>>().partition_point(|&runs| matches!(limited(runs), Ok((Ok(()), _))));
    limited(runs as u64).map_or_else(|error| error, |(_, log)| log.trim().to_owned())
}

fn flags(options: &Options) -> String {
    let mut flags = format!("--arch {} --fp-contract off -{:?}", options.target, options.level);
    flags.extend(options.max_regs.map(|most| format!(" --max-regs {most}")));
    flags.extend(options.passes.iter().map(|passes| format!(" --verify-each --passes {}", passes.join(","))));
    flags.extend(options.set.iter().map(|(name, value)| format!(" --set {name}={value}")));
    flags.extend(options.bisect.map(|runs| format!(" --bisect {runs}")));
    for launch in &options.launches {
        flags += &format!(" --launch block={THREADS},grid=1,arg4={}", launch.arguments[0].1);
    }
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

    /// The memory that the kernel must leave. Nearly all of it has to be defined, or little would be checked.
    fn interpret(&self, text: &str) -> Result<Vec<Byte>, String> {
        use interpreter::Argument::{Number, Pointer};
        let pointers = [(0, 0), (0, self.overlap), (1, 0), (2, 0)].map(|(buffer, offset)| Pointer { buffer, offset });
        let arguments: Vec<_> = pointers.into_iter().chain([self.count.into(), self.wide].map(Number)).collect();
        let memory =
            interpreter::interpret(text, THREADS, &self.memory.chunks(BUFFER).collect::<Vec<_>>(), &arguments)?;
        // Only the padding of a type such as `i13` is left open.
        match memory.iter().position(|byte| byte.poisoned != 0 || byte.undefined == 0xFF) {
            Some(at) => Err(format!("byte {at} of the buffers is left undefined")),
            None => Ok(memory),
        }
    }

    /// The memory that the compiled kernel leaves.
    fn run(&self, ptx: &str) -> Result<Vec<u8>, String> {
        let mut launch = Launch::new("kernel", [1; 3], [THREADS as u32, 1, 1]);
        (launch.device, launch.step_limit) = (Device::Simulator, 5_000_000);
        // Each buffer is followed by a copy, which stands for the read-only cache.
        let mut buffers: Vec<_> = self.memory.chunks(BUFFER).map(|buffer| buffer.repeat(2)).collect();
        let mut arguments: Vec<_> = buffers.iter_mut().map(|buffer| Argument::Buffer(buffer)).collect();
        arguments.insert(1, Argument::Pointer { buffer: 0, offset: self.overlap });
        arguments.extend([self.count.to_le_bytes().into(), self.wide.to_le_bytes().into()].map(Argument::Value));
        let module = Module::parse("kernel.ptx", &with_stale_cache(ptx));
        module.and_then(|module| module.launch(&launch, &mut arguments)).map_err(|failure| failure.to_string())?;
        if buffers.iter().zip(self.memory.chunks(BUFFER)).any(|(buffer, first)| buffer[BUFFER..] != *first) {
            return Err("it writes past the end of a buffer".to_owned());
        }
        Ok(buffers.iter().flat_map(|buffer| &buffer[..BUFFER]).copied().collect())
    }
}

/// A load through the read-only cache need not see the kernel's own writes. On the simulator it would, so it is sent
/// to the copy that follows its buffer.
fn with_stale_cache(ptx: &str) -> String {
    let mut pieces = ptx.split("ld.global.nc");
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (load, rest) = piece.split_once(']').expect("a load has an address");
        let (start, offset) = load.split_once('+').unwrap_or((load, "0"));
        text += &format!("ld.global.nc{start}+{}]{rest}", offset.parse::<i64>().unwrap() + BUFFER as i64);
    }
    text
}
