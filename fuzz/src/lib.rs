//! What both fuzz targets do with an input: compile it, and fail on anything but code or a refusal.

mod bitstream;
pub mod records;
pub mod words;

use std::num::NonZeroUsize;
use std::sync::LazyLock;

use heddle::{Emit, Engine, ErrorKind, Input, Level, Options};

static ENGINE: LazyLock<Engine> = LazyLock::new(|| Engine::with_threads(NonZeroUsize::MIN));

/// The bytes also choose the options, so that a saved input is all that it takes to see a fault again.
pub fn compile(bytes: &[u8]) {
    let mut options = Options { target: "sm_90a".parse().expect("it is a target"), ..Options::default() };
    let choice = bytes.iter().map(|&byte| usize::from(byte)).sum::<usize>() % 8;
    match choice {
        0 => {
            options.level = Level::O0;
            options.line_info = true;
        }
        1 => {
            options.emit = Emit::Llvm;
            options.line_info = true;
        }
        2 => {
            options.max_regs = Some(15);
            options.stats = true;
            options.remarks = true;
        }
        3 => options.target = "sm_75".parse().expect("it is a target"),
        4 | 5 => options.verify_each = true,
        _ => {}
    }
    if let Err(error) = ENGINE.compile(&[Input::new("input", bytes.to_vec())], &options) {
        assert!(error.kind != ErrorKind::Internal, "{error}\nwith {options:?}");
    }
}

/// Puts a mutant in libFuzzer's buffer, and returns its size.
pub fn replace(buffer: &mut [u8], most: usize, mutant: &[u8]) -> Option<usize> {
    buffer[..most].get_mut(..mutant.len())?.copy_from_slice(mutant);
    Some(mutant.len())
}
