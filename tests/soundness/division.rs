//! Division through the reciprocal must be exact for any reciprocal that the hardware may give. The simulator's is
//! correctly rounded, so these tests move it by the documented error, in both directions.

use fastrand::Rng;
use heddle::run::{Argument, Device, Launch, Module};
use heddle::{Engine, Input, Options};

const THREADS: usize = 1024;

/// A kernel that replaces each pair of words by the quotient and remainder of the first, shifted right, and the second.
fn kernel(is_signed: bool, shift: u32) -> String {
    let (sign, shift_op) = if is_signed { ('s', "ashr") } else { ('u', "lshr") };
    format!(
        "declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
define ptx_kernel void @divide(ptr %pairs) {{
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %first = getelementptr [2 x i32], ptr %pairs, i32 %thread, i32 0
  %second = getelementptr [2 x i32], ptr %pairs, i32 %thread, i32 1
  %word = load i32, ptr %first
  %dividend = {shift_op} i32 %word, {shift}
  %divisor = load i32, ptr %second
  %quotient = {sign}div i32 %dividend, %divisor
  %remainder = {sign}rem i32 %dividend, %divisor
  store i32 %quotient, ptr %first
  store i32 %remainder, ptr %second
  ret void
}}"
    )
}

fn with_reciprocal_off_by(ptx: &str, units: i32) -> String {
    let line = ptx.lines().find(|line| line.contains("rcp.approx")).expect("the division takes a reciprocal");
    let result = line.split([' ', ',']).nth(1).unwrap();
    ptx.replace(line, &format!("{line}\n\tadd.s32 {result}, {result}, {units};"))
}

/// Divisors near powers of two and of all sizes, and dividends at or just below their multiples.
fn hard_pair(random: &mut Rng, shift: u32) -> [u32; 2] {
    let size = random.u32(..32);
    let near_power = (1u32 << size).wrapping_add_signed(random.i32(-3..=3));
    let divisor = random.choice([near_power, random.clone().u32(..) >> size, u32::MAX - size]).unwrap().max(1);
    let greatest = u32::MAX >> shift;
    let around = if random.bool() { greatest >> random.u32(..2) } else { random.u32(..=greatest) };
    let dividend = (around - around % divisor).wrapping_sub(random.u32(..2)) & greatest;
    [random.choice([dividend, dividend, around, dividend.wrapping_neg()]).unwrap() << shift, divisor]
}

#[test]
fn a_division_is_exact_with_any_reciprocal_within_its_error() {
    let mut random = Rng::with_seed(7);
    let mut launch = Launch::new("divide", [1; 3], [THREADS as u32, 1, 1]);
    launch.device = Device::Simulator;
    for (is_signed, shift) in [(false, 0), (false, 1), (false, 11), (false, 12), (true, 0), (true, 12)] {
        let input = Input::new("divide.ll", kernel(is_signed, shift));
        let ptx = Engine::new().compile(&[input], &Options::default()).unwrap().text;
        for units in [-1, 0, 1].repeat(8) {
            let mut pairs: Vec<_> = (0..THREADS).map(|_| hard_pair(&mut random, shift)).collect();
            pairs.iter_mut().filter(|pair| is_signed && **pair == [1 << 31, u32::MAX]).for_each(|pair| pair[1] = 1);
            let mut bytes: Vec<_> = pairs.as_flattened().iter().flat_map(|word| word.to_le_bytes()).collect();
            let module = Module::parse("divide.ptx", &with_reciprocal_off_by(&ptx, units)).unwrap();
            module.launch(&launch, &mut [Argument::Buffer(&mut bytes)]).unwrap();

            let words: Vec<_> = bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
            for (&[word, divisor], found) in pairs.iter().zip(words.chunks(2)) {
                let expected = if is_signed {
                    let [dividend, divisor] = [word as i32 >> shift, divisor as i32];
                    [(dividend / divisor) as u32, (dividend % divisor) as u32]
                } else {
                    [(word >> shift) / divisor, (word >> shift) % divisor]
                };
                assert_eq!(
                    found, expected,
                    "({word:#x} >> {shift}) / {divisor:#x}, signed: {is_signed}, off by {units}"
                );
            }
        }
    }
}
