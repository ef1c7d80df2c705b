//! Fuzzes the text reader, and the pipeline behind it.

#![no_main]

use heddle_fuzz::{compile, replace, words};
use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};

fuzz_target!(|bytes: &[u8]| compile(bytes));

fuzz_mutator!(|buffer: &mut [u8], size: usize, most: usize, seed: u32| {
    let mut random = fastrand::Rng::with_seed(seed.into());
    let text = std::str::from_utf8(&buffer[..size]).ok().filter(|_| random.u8(..4) != 0);
    let mutant = text.and_then(|text| words::mutate(text, &mut random));
    mutant
        .and_then(|mutant| replace(buffer, most, mutant.as_bytes()))
        .unwrap_or_else(|| fuzzer_mutate(buffer, size, most))
});
