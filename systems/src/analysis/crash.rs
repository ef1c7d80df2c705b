//! A pass that fails on purpose, to try out what follows an internal error. Only `--passes crash` runs it.

use heddle_components::prelude::*;
use heddle_components::system;

pub static PASS: Pass = Pass {
    name: "crash",
    summary: "Fail with an internal error at a signed remainder",
    keeps: Analysis::ALL,
    install: system!(crash),
    ..Pass::BASE
};

fn crash(mut function: Function) {
    let f = function.open();
    let mut values = f.all_blocks().flat_map(|block| f.values_of(block));
    assert!(values.all(|value| f[value].op != Op::SRem), "this pass fails at a signed remainder, on purpose");
}
