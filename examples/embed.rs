//! Compiles one kernel for several GPUs with one engine: `cargo run --release --example embed`.

use std::time::Instant;

use heddle::{Engine, Input, Options};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let engine = Engine::new();
    let libdevice = engine.add_libdevice(None);
    let inputs = [Input::new("softmax.ll", include_str!("softmax.ll"))];
    for target in ["sm_75", "sm_80", "sm_90a"] {
        let options = Options { target: target.parse()?, libraries: vec![libdevice], ..Options::default() };
        let started = Instant::now();
        let output = engine.compile(&inputs, &options)?;
        println!("{target}: {} lines of PTX in {:.0?}", output.text.lines().count(), started.elapsed());
    }
    Ok(())
}
