//! A kernel around one piece of assembly, which runs both as PTX and as a cubin.

use fastrand::Rng;
use heddle::run::{Argument, Device, Estimates, Launch, Module};
use heddle::{Assembler, Engine, Input, Options};

pub const THREADS: usize = 256;

/// A thread's operands, each in the low bits of a word.
pub type Operands = [u64; 4];

pub fn options() -> Options {
    Options { target: "sm_90".parse().unwrap(), assembler: Assembler::Heddle, verify_each: true, ..Options::default() }
}

/// Expands each `<a|b>`, in every combination.
pub fn alternatives(pattern: &str) -> Vec<String> {
    let Some((before, rest)) = pattern.split_once('<') else { return vec![pattern.to_owned()] };
    let (choices, after) = rest.split_once('>').unwrap();
    choices.split('|').flat_map(|choice| alternatives(&format!("{before}{choice}{after}"))).collect()
}

pub struct Probe {
    pub ptx: Module,
    pub cubin: Module,
}

impl Probe {
    /// `kinds` has the letter of the result, and then that of each operand. With `constant`, that is the last operand.
    pub fn new(engine: &Engine, kinds: &str, assembly: &str, constant: Option<u64>) -> Result<Self, String> {
        let input = Input::new("probe.ll", kernel(kinds, assembly, constant));
        let output = engine.compile(&[input], &options()).map_err(|error| error.to_string())?;
        let ptx = Module::parse("probe.ptx", &output.text).map_err(|failure| failure.to_string())?;
        Ok(Self { ptx, cubin: Module::load("probe.cubin", &output.cubin.unwrap()).unwrap() })
    }
}

/// Each thread's result.
pub fn run(module: &Module, operands: &[Operands], estimates: Estimates) -> Result<Vec<u64>, String> {
    let mut launch = Launch::new("probe", [1; 3], [operands.len() as u32, 1, 1]);
    launch.device = Device::Simulator;
    launch.estimates = estimates;
    let mut bytes: Vec<_> = operands.as_flattened().iter().flat_map(|word| word.to_le_bytes()).collect();
    module.launch(&launch, &mut [Argument::Buffer(&mut bytes)]).map_err(|failure| failure.to_string())?;
    Ok(bytes.as_chunks().0.iter().step_by(4).map(|&word| u64::from_le_bytes(word)).collect())
}

/// The IR type and the constraint of a letter. Beside the constraints themselves, `x` is a half, `X` two of them, `b` a
/// bfloat, `B` two of them, `n` a word that is below 70, and `p` the address of the thread's second word.
fn type_of(kind: char) -> (&'static str, char) {
    match kind {
        'h' | 'x' | 'b' => ("i16", 'h'),
        'r' | 'X' | 'B' | 'n' | 'f' => ("i32", 'r'),
        _ => ("i64", 'l'),
    }
}

fn kernel(kinds: &str, assembly: &str, constant: Option<u64>) -> String {
    let (result, operands) = (kinds.chars().next().unwrap(), &kinds[1..]);
    let mut body = String::new();
    let mut constraints = format!("={}", type_of(result).1);
    let mut arguments = Vec::new();
    for (index, kind) in operands.chars().enumerate() {
        let (ty, constraint) = type_of(kind);
        let place = if kind == 'p' { 1 } else { index };
        body += &format!("  %at{index} = getelementptr [4 x i64], ptr %words, i32 %thread, i32 {place}\n");
        body += &match constant.filter(|_| index + 1 == operands.len()) {
            _ if kind == 'p' => format!("  %x{index} = ptrtoint ptr %at{index} to i64\n"),
            Some(bits) => format!("  %x{index} = trunc i128 {bits} to {ty}\n"),
            None => format!("  %x{index} = load {ty}, ptr %at{index}\n"),
        };
        constraints += &format!(",{constraint}");
        arguments.push(format!("{ty} %x{index}"));
    }
    let (ty, arguments) = (type_of(result).0, arguments.join(", "));
    format!(
        "declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
define ptx_kernel void @probe(ptr %words) {{
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
{body}  %result = call {ty} asm sideeffect \"{{ .reg .pred p, q; .reg .b32 t; {assembly}; }}\", \"{constraints},~{{memory}}\"({arguments})
  %out = getelementptr [4 x i64], ptr %words, i32 %thread, i32 0
  store i64 0, ptr %out
  store {ty} %result, ptr %out
  ret void
}}"
    )
}

/// The bits of exponent and of fraction.
pub fn float_format(kind: char) -> Option<(u32, u32)> {
    match kind {
        'x' | 'X' => Some((5, 10)),
        'b' | 'B' => Some((8, 7)),
        'f' => Some((8, 23)),
        'd' => Some((11, 52)),
        _ => None,
    }
}

/// A value of that kind, as a rule one at the edge of some range.
pub fn hard_value(random: &mut Rng, kind: char) -> u64 {
    match (kind, float_format(kind)) {
        ('X' | 'B', Some(format)) => hard_float(random, format) << 16 | hard_float(random, format),
        (_, Some(format)) => hard_float(random, format),
        ('n', _) => random.u64(..70),
        ('h', _) => hard_integer(random, 16),
        ('r', _) => hard_integer(random, 32),
        _ => hard_integer(random, 64),
    }
}

fn hard_integer(random: &mut Rng, bits: u32) -> u64 {
    let size = random.u32(..bits);
    let value = match random.u32(..5) {
        0 => random.i64(-2..=2) as u64,
        1 => (1u64 << size).wrapping_add_signed(random.i64(-1..=1)),
        2 => (1u64 << (bits - 1)).wrapping_add_signed(random.i64(-1..=1)),
        3 => (random.i64(..) >> (63 - size)) as u64,
        _ => random.u64(..),
    };
    value & u64::MAX >> (64 - bits)
}

fn hard_float(random: &mut Rng, (exponent_bits, fraction_bits): (u32, u32)) -> u64 {
    let greatest = (1u64 << exponent_bits) - 1;
    let exponent = match random.u32(..8) {
        0 => random.u64(..3),
        1 => greatest - random.u64(..3),
        2 | 3 => random.u64(..greatest),
        4 => (greatest / 2 + random.u64(..66)).min(greatest),
        _ => greatest / 2 - 4 + random.u64(..12),
    };
    let fraction = if random.u32(..6) == 0 { 0 } else { hard_integer(random, fraction_bits) };
    (u64::from(random.bool()) << exponent_bits | exponent) << fraction_bits | fraction
}

pub fn hard_operands(random: &mut Rng, kinds: &str) -> Vec<Operands> {
    let kind = |index: usize| kinds.chars().nth(index + 1).filter(|&kind| kind != 'p').unwrap_or('l');
    (0..THREADS).map(|_| std::array::from_fn(|index| hard_value(random, kind(index)))).collect()
}

/// Equal, or both NaN.
pub fn is_same(kind: char, one: u64, other: u64) -> bool {
    match (kind, float_format(kind)) {
        ('X' | 'B', _) => {
            let half = kind.to_ascii_lowercase();
            is_same(half, one >> 16, other >> 16) && is_same(half, one & 0xffff, other & 0xffff)
        }
        (_, Some((exponent_bits, fraction_bits))) => {
            let infinity = ((1 << exponent_bits) - 1) << fraction_bits;
            let is_nan = |bits: u64| bits & ((1 << (exponent_bits + fraction_bits)) - 1) > infinity;
            one == other || (is_nan(one) && is_nan(other))
        }
        _ => one == other,
    }
}

/// Checks each alternative of each pattern, which has the kinds and then the assembly, and lists all that fail.
#[track_caller]
pub fn check_all(patterns: &[&str], mut check: impl FnMut(&Engine, &str, &str) -> Result<(), String>) {
    let engine = Engine::new();
    let mut failures = Vec::new();
    for line in patterns.iter().flat_map(|pattern| alternatives(pattern)) {
        let (kinds, assembly) = line.split_once(' ').unwrap();
        if let Err(why) = check(&engine, kinds, &with_operands(kinds, assembly)) {
            failures.push(format!("{line}: {why}"));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// A bare name takes all the operands, in order.
fn with_operands(kinds: &str, assembly: &str) -> String {
    if assembly.contains(' ') {
        return assembly.to_owned();
    }
    let operands: Vec<_> = (0..kinds.len()).map(|index| format!("${index}")).collect();
    format!("{assembly} {}", operands.join(", "))
}

impl Probe {
    /// The cubin must give what the PTX gives, by the measure of `agree`.
    pub fn compare(
        &self,
        operands: &[Operands],
        estimates: Estimates,
        agree: impl Fn(u64, u64) -> bool,
    ) -> Result<(), String> {
        let expected = run(&self.ptx, operands, Estimates::Exact)?;
        let found = run(&self.cubin, operands, estimates)?;
        match (0..operands.len()).find(|&thread| !agree(expected[thread], found[thread])) {
            Some(at) => Err(format!("{:x?} gives {:x}, and the PTX {:x}", operands[at], found[at], expected[at])),
            None => Ok(()),
        }
    }
}
