//! Compiles an expression in `x` to a kernel with the IR builder, and runs it on the GPU or else the simulator:
//! `cargo run --release --example expression_jit -- 'sqrt(x) * (x - 1.5)'`.

use std::error::Error;
use std::time::Instant;

use heddle::build::{Axis, Body, Math, Module, Type, Value};
use heddle::run::{self, Argument};
use heddle::{Engine, Options};

fn main() -> Result<(), Box<dyn Error>> {
    let expression = std::env::args().nth(1).unwrap_or_else(|| "sqrt(x) * (x - 1.5)".to_owned());
    let engine = Engine::new();
    let started = Instant::now();

    let module = Module::new("expression");
    module.kernel("map", &[Type::F32.pointer()], |f| {
        let place = f.offset(f.parameter(0), f.global_index(Axis::X));
        let mut parser = Parser { f, x: f.load(place), rest: &expression };
        f.store(place, parser.sum()?);
        if parser.rest.trim().is_empty() { Ok(()) } else { Err(parser.unexpected()) }
    })?;
    let options = Options { libraries: vec![engine.add_libdevice(None)], ..Options::default() };
    let ptx = engine.compile(&[module.finish()?], &options)?.text;
    println!("{} lines of PTX in {:.1?}", ptx.lines().count(), started.elapsed());

    let mut bytes: Vec<u8> = (0..8u8).flat_map(|x| f32::from(x).to_le_bytes()).collect();
    let launch = run::Launch::new("map", [1, 1, 1], [8, 1, 1]);
    let report = run::Module::parse("expression.ptx", &ptx)?.launch(&launch, &mut [Argument::Buffer(&mut bytes)])?;
    let results: Vec<f32> = bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect();
    println!("{expression} for x from 0 to 7, on the {}: {results:?}", report.device);
    Ok(())
}

/// Recursive descent that builds each operation as it is read.
struct Parser<'a> {
    f: &'a Body<'a>,
    x: Value,
    rest: &'a str,
}

impl Parser<'_> {
    fn sum(&mut self) -> Result<Value, String> {
        let mut value = self.product()?;
        loop {
            if self.eat("+") {
                value = self.f.add(value, self.product()?);
            } else if self.eat("-") {
                value = self.f.sub(value, self.product()?);
            } else {
                return Ok(value);
            }
        }
    }

    fn product(&mut self) -> Result<Value, String> {
        let mut value = self.atom()?;
        loop {
            if self.eat("*") {
                value = self.f.mul(value, self.atom()?);
            } else if self.eat("/") {
                value = self.f.div(value, self.atom()?);
            } else {
                return Ok(value);
            }
        }
    }

    fn atom(&mut self) -> Result<Value, String> {
        const FUNCTIONS: [(&str, Math); 4] =
            [("sqrt", Math::Sqrt), ("floor", Math::Floor), ("sin", Math::Sin), ("exp", Math::Exp)];
        if let Some((_, function)) = FUNCTIONS.into_iter().find(|(name, _)| self.eat(name)) {
            Ok(self.f.math(function, self.atom()?))
        } else if self.eat("-") {
            Ok(self.f.neg(self.atom()?))
        } else if self.eat("x") {
            Ok(self.x)
        } else if self.eat("(") {
            let value = self.sum()?;
            if self.eat(")") { Ok(value) } else { Err(self.unexpected()) }
        } else {
            let after = self.rest.trim_start_matches(|letter: char| letter.is_ascii_digit() || letter == '.');
            let number: f32 = self.rest[..self.rest.len() - after.len()].parse().map_err(|_| self.unexpected())?;
            self.rest = after;
            Ok(number.into())
        }
    }

    fn eat(&mut self, word: &str) -> bool {
        self.rest = self.rest.trim_start();
        let Some(rest) = self.rest.strip_prefix(word) else { return false };
        self.rest = rest;
        true
    }

    fn unexpected(&self) -> String {
        format!("the expression goes wrong at `{}`", self.rest)
    }
}
