//! Compiles each `kernels/NAME.ll` to `NAME.ptx` in `OUT_DIR`, where `include_str!` finds it.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

use heddle::{Engine, Input, Options};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=kernels");
    println!("cargo::rerun-if-env-changed=KERNEL_ARCH");
    let mut paths = fs::read_dir("kernels")?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "ll"));
    let read = |path: &PathBuf| fs::read(path).map(|bytes| Input::new(path.display().to_string(), bytes));
    let inputs = paths.iter().map(read).collect::<Result<Vec<_>, _>>()?;

    let engine = Engine::with_threads(env::var("NUM_JOBS")?.parse()?);
    let target = env::var("KERNEL_ARCH").as_deref().unwrap_or("sm_80").parse()?;
    let options = Options { target, libraries: vec![engine.add_libdevice(None)], ..Options::default() };
    let folder = PathBuf::from(env::var("OUT_DIR")?);
    for (path, result) in paths.iter().zip(engine.compile_batch(&inputs, &options)) {
        match result {
            Ok(output) => fs::write(folder.join(path.strip_prefix("kernels")?).with_extension("ptx"), output.text)?,
            Err(error) => println!("cargo::error={error}"),
        }
    }
    Ok(())
}
