//! Tests for miscompilation: random kernels on the simulator, and every small case of the rules of arithmetic.

#[path = "../common/mod.rs"]
mod common;
mod division;
mod evaluator;
mod generator;
mod interpreter;
mod kernels;
mod launch;
mod ranges;
mod rules;
