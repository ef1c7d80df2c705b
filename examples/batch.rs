//! Compiles files on every core, shows the progress, and stops at the first that is refused:
//! `cargo run --release --example batch -- examples/*.ll`.

use std::error::Error;

use heddle::{Cancel, Engine, ErrorKind, Input, Options};

fn main() -> Result<(), Box<dyn Error>> {
    let read = |path: String| std::fs::read(&path).map(|bytes| Input::new(path, bytes));
    let inputs = std::env::args().skip(1).map(read).collect::<Result<Vec<_>, _>>()?;

    let engine = Engine::with_all_cores();
    let cancel = Cancel::new();
    let libraries = vec![engine.add_libdevice(None)];
    let options = Options { target: "sm_90".parse()?, libraries, cancel: Some(cancel.clone()), ..Options::default() };
    let results = engine.compile_batch_with(&inputs, &options, |progress| match progress.result {
        Ok(_) => eprintln!("[{}/{}] {}", progress.finished, progress.total, inputs[progress.index].name()),
        Err(_) => cancel.cancel(),
    });

    for result in results {
        match result {
            Ok(output) => {
                for kernel in output.kernels {
                    let shared = kernel.resources.map_or(0, |resources| resources.shared_bytes);
                    println!(
                        "{}: {} parameters, {shared} bytes of shared memory",
                        kernel.name,
                        kernel.parameters.len()
                    );
                }
            }
            Err(error) if error.kind == ErrorKind::Cancelled => {}
            Err(error) => return Err(error.to_string().into()),
        }
    }
    Ok(())
}
