//! nvcc's flags as clang's, for each side of a `.cu` file.

use std::ffi::OsString;

use heddle::Result;
use heddle::tools::{Cache, Clang};

use super::host::{HostCompiler, code_words, language_words, preprocessor_words};
use super::line::Line;
use super::targets::Virtual;
use super::toolkit::Toolkit;
use crate::{interrupts, usage};

/// The starts of the host compiler's flags that change how a file reads, and so are for the device too.
const FOR_BOTH: &[&str] = &[
    "-D",
    "-U",
    "-I",
    "-Wno-",
    "-i",
    "-m",
    "--gcc-",
    "--sysroot",
    "-nostdinc",
    "-pthread",
    "-std",
    "-w",
    "-fchar8_t",
    "-fconstexpr-",
    "-fdebug-prefix-map",
    "-fdelayed-template-parsing",
    "-fexceptions",
    "-ffile-prefix-map",
    "-fmacro-prefix-map",
    "-fms-",
    "-fno-char8_t",
    "-fno-exceptions",
    "-fno-rtti",
    "-fno-strict-aliasing",
    "-frtti",
    "-fshort-",
    "-fsigned-char",
    "-ftemplate-",
    "-funsigned-char",
];

/// The starts of the flags that clang lacks, or whose output GCC could not link. None changes what a program does.
const LEFT_OUT: &[&str] = &[
    "-fcolor-diagnostics",
    "-fconcepts",
    "-fcoroutines",
    "-fdiagnostics-color",
    "-fext-numeric-literals",
    "-ffat-lto-objects",
    "-fipa-",
    "-flto",
    "-fno-aggressive-loop-optimizations",
    "-fno-canonical-system-headers",
    "-fno-fat-lto-objects",
    "-fno-gnu-unique",
    "-fno-ipa-",
    "-fno-lifetime-dse",
    "-fno-tree-",
    "-fno-var-tracking",
    "-fopt-info",
    "-ftree-",
    "-fvar-tracking",
    "-gsplit-dwarf",
    "-specs=",
];

/// The warnings that a device function earns when it is read without `__CUDA_ARCH__`. nvcc hides those functions from
/// the host compiler, and clang cannot.
const FALSE_ON_HOST: [&str; 6] =
    ["missing-noreturn", "return-type", "uninitialized", "unneeded-internal-declaration", "unused", "unused-parameter"];

/// Those whose value is the next word.
const WITH_VALUE: [&str; 10] =
    ["-D", "-U", "-I", "-idirafter", "-imacros", "-include", "-iquote", "-isysroot", "-isystem", "--sysroot"];

pub fn is_relocatable(line: &Line) -> bool {
    line.has("dc") || (line.boolean("rdc") == Some(true) && !line.has("dw"))
}

pub fn clang(line: &Line, toolkit: &Toolkit, host: &HostCompiler, targets: &[Virtual]) -> Result<Clang> {
    let mut both = host.words_for_clang();
    let mut host_only = Vec::new();
    let mut words = line.host_words(false);
    while let Some(word) = words.next() {
        let word =
            word.strip_prefix("-Wp,").filter(|rest| rest.starts_with(['-']) && !rest.contains(',')).unwrap_or(word);
        let starts_with_any = |starts: &[&str]| starts.iter().any(|start| word.starts_with(start));
        if word.starts_with("-M") {
            return Err(usage(format!("-Xcompiler {word} is not supported for a .cu file; nvcc's own {word} is")));
        }
        if !starts_with_any(LEFT_OUT) {
            let side = if starts_with_any(FOR_BOTH) { &mut both } else { &mut host_only };
            side.push(word.to_owned());
            side.extend(WITH_VALUE.contains(&word).then(|| words.next()).flatten().map(String::from));
        }
    }
    both.extend(preprocessor_words(line, toolkit));
    both.extend(language_words(line));
    both.extend(line.number("fmax-errors")?.map(|count| format!("-ferror-limit={count}")));
    both.extend(macros(line, targets));
    if both.iter().any(|word| word.contains("CUDA_API_PER_THREAD_DEFAULT_STREAM"))
        && !line.all("U").any(|name| name.contains("PER_THREAD"))
    {
        both.push("-fgpu-default-stream=per-thread".to_owned());
    }
    host_only.extend(code_words(line));
    // GCC has this one in -Wall only for C.
    host_only.insert(
        host_only.iter().rposition(|word| word == "-Wall").map_or(0, |place| place + 1),
        "-Wno-missing-braces".to_owned(),
    );
    host_only.extend(FALSE_ON_HOST.iter().map(|name| format!("-Wno-{name}")));
    // The groups were chosen for GCC, on host code alone. A warning that is named, as in -Werror=format, stays an error.
    host_only.push("-Wno-error".to_owned());
    // A warning that is turned off stays off after a group such as -Wall.
    host_only.extend(both.iter().filter(|word| word.starts_with("-Wno-")).cloned());

    let mut device_only = Vec::new();
    if line.has("use_fast_math") {
        device_only.push("-fgpu-approx-transcendentals");
        // It allows the fastest division, which -prec-div=false alone does not.
        let is_precise = ["prec-div", "prec-sqrt"].iter().any(|flag| line.boolean(flag) == Some(true));
        device_only.extend((!is_precise).then_some("-fapprox-func"));
    }
    if line.has("G") && !line.has("dopt") {
        device_only.push("-g");
    } else if line.has_any(&["G", "lineinfo"]) {
        device_only.push("-gline-tables-only");
    }

    let mut clang = Clang::find()?;
    clang.headers = Some(toolkit.root.clone());
    clang.arguments = both.into_iter().map(OsString::from).collect();
    clang.host_arguments = host_only.into_iter().map(OsString::from).collect();
    clang.device_arguments = device_only.into_iter().map(OsString::from).collect();
    clang.relocatable = is_relocatable(line);
    clang.cache = Cache::of_user()?;
    clang.cancel = Some(interrupts::cancel());
    Ok(clang)
}

/// Those by which nvcc tells a file of its flags.
fn macros(line: &Line, targets: &[Virtual]) -> Vec<String> {
    let mut numbers: Vec<_> = targets.iter().map(|entry| format!("{}0", entry.target.sm)).collect();
    numbers.dedup();
    let mut words = vec!["-U__CUDA_ARCH_LIST__".to_owned(), format!("-D__CUDA_ARCH_LIST__={}", numbers.join(","))];
    let announced: [(&[&str], &str); 3] = [
        (&["expt-relaxed-constexpr"], "__CUDACC_RELAXED_CONSTEXPR__"),
        (&["extended-lambda", "expt-extended-lambda"], "__CUDACC_EXTENDED_LAMBDA__"),
        (&["G"], "__CUDACC_DEBUG__"),
    ];
    words.extend(announced.iter().filter(|(flags, _)| line.has_any(flags)).map(|(_, name)| format!("-D{name}")));
    words
}
