//! The simulator and the hazard checker must notice a cubin that is wrong.

use heddle::run::{Estimates, Module};
use heddle::{Engine, Input};

use crate::probe::{options, run};

const KERNEL: &str = "declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
define ptx_kernel void @probe(ptr %words) {
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %at = getelementptr [4 x i64], ptr %words, i32 %thread
  %word = load i32, ptr %at
  %square = mul i32 %word, %word
  %result = xor i32 %square, 5
  store i32 %result, ptr %at
  ret void
}";

const STALL: u128 = 0xf << 105;
const WAITS: u128 = 0x3f << 116;
/// `LDC R1, c[0x0][0x28]`, which starts each kernel.
const FIRST_WORD: [u8; 8] = 0x0000_0a00_ff01_7b82_u64.to_le_bytes();

fn cubin() -> Vec<u8> {
    Engine::new().compile(&[Input::new("probe.ll", KERNEL)], &options()).unwrap().cubin.unwrap()
}

fn run_edited(edit: impl Fn(u128) -> u128) -> Result<Vec<u64>, String> {
    let mut cubin = cubin();
    let start = cubin.windows(8).position(|word| word == FIRST_WORD).unwrap();
    let listing = Module::load("probe.cubin", &cubin).unwrap().listing();
    let count = listing.lines().skip(1).take_while(|line| !line.contains("EXIT")).count();
    for word in &mut cubin[start..].as_chunks_mut().0[..count] {
        *word = edit(u128::from_le_bytes(*word)).to_le_bytes();
    }
    run(&Module::load("probe.cubin", &cubin).unwrap(), &[[6, 0, 0, 0]], Estimates::Exact)
}

#[test]
fn a_missing_wait_or_a_short_stall_is_a_fault() {
    assert_eq!(run_edited(|word| word), Ok(vec![36 ^ 5]));
    let why = run_edited(|word| word & !WAITS).unwrap_err();
    assert!(why.contains("nothing waits for that"), "{why}");
    let why = run_edited(|word| word & !STALL | 2 << 105).unwrap_err();
    assert!(why.contains("cycles before, and needs"), "{why}");
}

#[test]
fn an_instruction_that_is_not_known_is_not_run() {
    let why = run_edited(|word| word | 0xfff).unwrap_err();
    assert!(why.contains("not known"), "{why}");
}

#[test]
fn a_damaged_cubin_is_refused_or_read_but_never_a_crash() {
    let cubin = cubin();
    assert!((0..cubin.len() / 2).step_by(7).all(|length| Module::load("cut.cubin", &cubin[..length]).is_err()));
    for at in 0..cubin.len() {
        let mut damaged = cubin.clone();
        damaged[at] ^= 0xa5;
        _ = Module::load("damaged.cubin", &damaged).map(|module| module.listing());
    }
}
