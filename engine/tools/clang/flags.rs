//! The words that make clang read a file as nvcc would.

use std::ffi::OsString;

use super::{Clang, Side};
use crate::{Contraction, Level, Options, Target, Variant};

/// What nvcc takes without a word, and clang refuses or warns of. The caller's own flags can turn these on again.
const LENIENCE: [&str; 12] = [
    "-Wno-unknown-warning-option",
    "-Wno-unknown-cuda-version",
    "-Wno-c++11-narrowing",
    "-Wno-cuda-compat",
    "-Wno-deprecated-literal-operator",
    "-Wno-ignored-attributes",
    "-Wno-invalid-constexpr",
    "-Wno-missing-template-arg-list-after-template-kw",
    "-Wno-pass-failed",
    "-Wno-register",
    "-Wno-reserved-user-defined-literal",
    "-Wno-vla-cxx-extension",
];

const PER_THREAD_STREAM: &str = "-fgpu-default-stream=per-thread";

/// All but the input, the output and Heddle's own headers.
pub fn for_side(clang: &Clang, side: Side, options: &Options) -> Vec<OsString> {
    let mut flags = Vec::<OsString>::new();
    let mut add = |words: &[&str]| flags.extend(words.iter().map(OsString::from));
    // Clang finds no toolkit in a pip or conda install, so it is told where the headers are.
    add(&["-x", "cuda", "-nocudainc", "-nocudalib", "--no-offload-new-driver", "-Qunused-arguments"]);
    // Without a version, clang writes launches for a runtime that is long gone.
    add(&["-Xclang", "-target-sdk-version=12.0"]);
    // Clang would call a header beside the file `./name.h`.
    add(&["-fmacro-prefix-map=./="]);
    add(&LENIENCE);
    for word in target_arguments(options.target, side) {
        add(&[&word]);
    }
    if clang.relocatable {
        add(&["-fgpu-rdc", "-D__CUDACC_RDC__"]);
    }
    let own_arguments = match side {
        Side::Host => {
            add(&["--cuda-host-only"]);
            &clang.host_arguments
        }
        Side::Device => {
            // It decides only which built-in functions there are.
            let version = known_to_clang(options.target).least_ptx_version().max(80);
            add(&["--cuda-device-only", &format!("--cuda-feature=+ptx{version}"), "-Xclang", "-disable-llvm-passes"]);
            // Above -O0 the front end writes the lifetimes and alias information that the passes use.
            add(&[if options.level == Level::O0 { "-O0" } else { "-O3" }]);
            add(&[match options.contraction {
                Contraction::Off => "-ffp-contract=off",
                Contraction::On => "-ffp-contract=on",
                Contraction::Fast => "-ffp-contract=fast",
            }]);
            &clang.device_arguments
        }
    };
    flags.extend(clang.arguments.iter().chain(own_arguments).cloned());
    // Clang's driver passes it on only for HIP, and a launch would go to the legacy stream.
    if flags.iter().any(|flag| flag == PER_THREAD_STREAM) {
        flags.extend(["-Xclang", PER_THREAD_STREAM].map(OsString::from));
    }
    // After -Wall, which would turn it on.
    flags.push("-Wno-unknown-pragmas".into());
    if let Some(toolkit) = &clang.headers {
        for folder in ["include", "include/cccl"] {
            flags.extend(["-isystem".into(), toolkit.join(folder).into()]);
        }
    }
    flags
}

/// The nearest target that clang 22 takes for CUDA. An `a` target has all the built-in functions of its family.
fn known_to_clang(target: Target) -> Target {
    Target {
        sm: if target.sm == 107 { 103 } else { target.sm },
        variant: if target.variant == Variant::Family { Variant::Specific } else { target.variant },
    }
}

/// Names a target to clang, with the macros that nvcc defines for it.
fn target_arguments(target: Target, side: Side) -> Vec<String> {
    let known = known_to_clang(target);
    let mut arguments = vec![format!("--cuda-gpu-arch={known}")];
    if side == Side::Host {
        return arguments;
    }
    if known != target {
        arguments.push(format!("-U__CUDA_ARCH_FEAT_SM{}_ALL", known.sm));
    }
    let mut define = |name: &str| arguments.extend([format!("-U{name}"), format!("-D{name}={}0", target.sm)]);
    if known.sm != target.sm {
        define("__CUDA_ARCH__");
    }
    if target.variant != Variant::Portable {
        define("__CUDA_ARCH_FAMILY_SPECIFIC__");
    }
    if target.variant == Variant::Specific {
        define("__CUDA_ARCH_SPECIFIC__");
    }
    arguments
}
