//! libNVVM's options, as Heddle's.

use std::borrow::Cow;

use heddle::{Contraction, Level, Options, Target};

use crate::status::{Refusal, Status};

const NO_LTO: &str = "-gen-lto is an unsupported option: Heddle writes PTX, and cannot write LTO IR. Ask for PTX. In \
                      Numba, pass lto=False to @cuda.jit, or call heddle.numba.enable(), which makes that the default";

/// A lower `-maxreg` is raised to this, as ptxas raises it.
const LEAST_REGISTERS: u32 = 16;

/// Only `compute_` names one here.
pub fn target(name: &str) -> Option<Target> {
    name.parse().ok().filter(|_| name.starts_with("compute_"))
}

pub fn parse(words: &[Cow<str>]) -> Result<Options, Refusal> {
    let wrong = |message: &str| Refusal::new(Status::InvalidOption, message);
    let mut options = Options { require_libdevice: false, resources: false, ..Options::default() };
    for word in words {
        match &**word {
            "-gen-lto" => return Err(wrong(NO_LTO)),
            word => apply(&mut options, word).ok_or_else(|| wrong(&format!("{word} is an unsupported option")))?,
        }
    }
    if let Some(second) = words.iter().filter(|word| word.starts_with("-arch=")).nth(1) {
        return Err(wrong(&format!("{second} defined more than once")));
    }
    // Code that is to be debugged rounds each operation, as NVIDIA's does.
    if options.level == Level::O0 {
        options.contraction = Contraction::Off;
    }
    Ok(options)
}

fn apply(options: &mut Options, word: &str) -> Option<()> {
    let Some((name, value)) = word.split_once('=') else {
        // Debug information follows from the IR and `-opt`, and every dialect is read for every target.
        return ["-g", "-generate-line-info", "-numba-debug", "-nvvm-latest"].contains(&word).then_some(());
    };
    let number = || value.parse::<u32>().ok();
    let switch = || number().filter(|&number| number < 2).map(|number| number == 1);
    match name {
        "-arch" => options.target = target(value)?,
        "-opt" => {
            options.level = match number()? {
                0 => Level::O0,
                1 => Level::O1,
                2 => Level::O2,
                3 => Level::O3,
                _ => return None,
            }
        }
        "-ftz" => options.ftz = switch()?,
        "-prec-div" => options.precise_division = switch()?,
        "-prec-sqrt" => options.precise_sqrt = switch()?,
        "-fma" => options.contraction = if switch()? { Contraction::Fast } else { Contraction::Off },
        "-maxreg" => {
            options.max_regs = match number()? {
                0 => None,
                limit => Some(limit.max(LEAST_REGISTERS)),
            }
        }
        "-ptx-version-target" => options.ptx_version = Some(value.parse().ok()?),
        // These change only how the work is done.
        "-split-compile" | "-jump-table-density" => _ = number()?,
        _ if name.starts_with("-nvvm-") => options.set.push((name.to_owned(), value.to_owned())),
        _ => return None,
    }
    Some(())
}
