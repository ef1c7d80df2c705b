//! Fuzzes the bitcode reader, and the pipeline behind it.

#![no_main]

use heddle_fuzz::{compile, records, replace};
use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};

fuzz_target!(|bytes: &[u8]| compile(bytes));

fuzz_mutator!(|buffer: &mut [u8], size: usize, most: usize, seed: u32| {
    let mut random = fastrand::Rng::with_seed(seed.into());
    let mutant = (random.u8(..4) != 0).then(|| records::mutate(&buffer[..size], &mut random)).flatten();
    mutant.and_then(|mutant| replace(buffer, most, &mutant)).unwrap_or_else(|| fuzzer_mutate(buffer, size, most))
});
