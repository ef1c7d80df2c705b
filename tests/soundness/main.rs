//! The hunt for wrong code: random kernels on the simulator, and every small case of the rules of arithmetic.

mod evaluator;
mod generator;
mod kernels;
mod ranges;
mod rules;
