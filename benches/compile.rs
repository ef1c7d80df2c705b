//! Benchmarks of the whole compiler and of each pass: `cargo bench`, or `cargo bench -- pass/gvn`.
//!
//! `HEDDLE_BENCH_INPUT` names a module to use in place of the copies of `workload.ll`.

use std::time::Duration;

use criterion::{Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use heddle::{Engine, Input, Level, Options, Output};

const DECLARATIONS: &str = include_str!("declarations.ll");

fn workload() -> [Input; 1] {
    let copy = |number| include_str!("workload.ll").replace("_N", &format!("_{number}"));
    [match std::env::var("HEDDLE_BENCH_INPUT") {
        Ok(path) => Input::new(&path, std::fs::read(&path).expect("HEDDLE_BENCH_INPUT names a file")),
        Err(_) => Input::new("workload.ll", (0..200).map(copy).collect::<String>() + DECLARATIONS),
    }]
}

fn options(engine: &Engine) -> Options {
    let target = "sm_90".parse().expect("sm_90 is a target");
    Options { target, libraries: vec![engine.add_libdevice(None)], ..Options::default() }
}

fn compile(engine: &Engine, inputs: &[Input], options: &Options) -> Output {
    engine.compile(inputs, options).unwrap_or_else(|error| panic!("{error}"))
}

fn end_to_end(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("end-to-end");
    let inputs = workload();
    let one = Engine::new();
    let all = Engine::with_all_cores();
    group.throughput(Throughput::Elements(compile(&one, &inputs, &options(&one)).instructions));
    for (name, engine, level) in [("O0", &one, Level::O0), ("O3", &one, Level::O3), ("O3-all-cores", &all, Level::O3)] {
        let options = Options { level, ..options(engine) };
        group.bench_function(name, |bencher| bencher.iter(|| compile(engine, &inputs, &options)));
    }

    let small = [Input::new("softmax.ll", include_str!("../examples/softmax.ll"))];
    let options = Options::default();
    group.throughput(Throughput::Elements(compile(&one, &small, &options).instructions));
    group.bench_function("small-warm-engine", |bencher| bencher.iter(|| compile(&one, &small, &options)));
    let cold = || compile(&Engine::new(), &small, &options);
    group.bench_function("small-new-engine", |bencher| bencher.iter(cold));
}

/// Each pass is timed in its place in the pipeline, so that it meets the code that it really does.
fn each_pass(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("pass");
    let inputs = workload();
    let engine = Engine::new();
    let options = Options { time_passes: true, ..options(&engine) };
    group.sampling_mode(SamplingMode::Flat).sample_size(20);
    group.warm_up_time(Duration::from_millis(200)).measurement_time(Duration::from_secs(1));
    for step in compile(&engine, &inputs, &options).timings {
        let once = || compile(&engine, &inputs, &options).timings.into_iter().find(|timing| timing.name == step.name);
        group.throughput(Throughput::Elements(step.instructions));
        group.bench_function(step.name, |bencher| {
            bencher.iter_custom(|rounds| (0..rounds).filter_map(|_| once()).map(|timing| timing.time).sum());
        });
    }
}

criterion_group!(benches, end_to_end, each_pass);
criterion_main!(benches);
