//! Each flag of nvcc, and what becomes of it here.

/// What follows a flag.
#[derive(Clone, Copy, PartialEq)]
pub enum Takes {
    Nothing,
    Value,
    OneOf(&'static [&'static str]),
    /// Values between commas. It may be repeated.
    List,
    /// A list of words for another program.
    Words,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Treatment {
    Works,
    /// The program is the same without it, or does the same.
    Ignored,
    /// With the reason.
    Refused(&'static str),
}

pub struct Flag {
    /// After two dashes.
    pub long: &'static str,
    /// After one dash. The code asks for a flag by this name.
    pub short: &'static str,
    pub takes: Takes,
    pub treatment: Treatment,
}

use Takes::{List, Nothing, OneOf, Value, Words};

const BOOLEAN: Takes = OneOf(&["true", "false"]);
const WARNING_KINDS: &[&str] = &[
    "all-warnings",
    "conversion",
    "cross-execution-space-call",
    "default-stream-launch",
    "deprecated-declarations",
    "ext-lambda-captures-this",
    "missing-launch-bounds",
    "reorder",
];

pub const NO_LTO: &str = "Heddle cannot write LTO IR; -rdc=true links device code without it";
const NO_TILES: &str = "clang does not compile tile code";
const NOT_OFFERED: &str = "Heddle has nothing like it";

const fn works(long: &'static str, short: &'static str, takes: Takes) -> Flag {
    Flag { long, short, takes, treatment: Treatment::Works }
}

const fn ignored(long: &'static str, short: &'static str, takes: Takes) -> Flag {
    Flag { long, short, takes, treatment: Treatment::Ignored }
}

const fn refused(long: &'static str, short: &'static str, reason: &'static str) -> Flag {
    Flag { long, short, takes: Nothing, treatment: Treatment::Refused(reason) }
}

pub fn is_warning_kind(word: &str) -> bool {
    WARNING_KINDS.contains(&word)
}

pub const FLAGS: &[Flag] = &[
    // Phases
    works("preprocess", "E", Nothing),
    works("generate-dependencies", "M", Nothing),
    works("generate-nonsystem-dependencies", "MM", Nothing),
    works("generate-dependencies-with-compile", "MD", Nothing),
    works("generate-nonsystem-dependencies-with-compile", "MMD", Nothing),
    works("dependency-output", "MF", Value),
    works("dependency-target-name", "MT", Value),
    works("generate-dependency-targets", "MP", Nothing),
    works("ptx", "ptx", Nothing),
    works("cubin", "cubin", Nothing),
    works("fatbin", "fatbin", Nothing),
    works("compile", "c", Nothing),
    works("device-c", "dc", Nothing),
    works("device-w", "dw", Nothing),
    works("device-link", "dlink", Nothing),
    works("no-device-link", "nodlink", Nothing),
    works("link", "link", Nothing),
    works("lib", "lib", Nothing),
    works("shared", "shared", Nothing),
    works("run", "run", Nothing),
    works("run-args", "run-args", Words),
    // Files and paths
    works("output-file", "o", Value),
    works("output-directory", "odir", Value),
    works("x", "x", OneOf(&["c", "c++", "cu"])),
    works("pre-include", "include", List),
    works("define-macro", "D", List),
    works("undefine-macro", "U", List),
    works("include-path", "I", List),
    works("system-include", "isystem", List),
    works("library", "l", List),
    works("library-path", "L", List),
    works("compiler-bindir", "ccbin", Value),
    works("archiver-binary", "arbin", Value),
    works("cudart", "cudart", OneOf(&["none", "shared", "static"])),
    works("cudadevrt", "cudadevrt", OneOf(&["none", "static"])),
    works("libdevice-directory", "ldir", Value),
    works("options-file", "optf", List),
    works("keep", "keep", Nothing),
    works("save-temps", "save-temps", Nothing),
    works("keep-dir", "keep-dir", Value),
    // Device code
    works("gpu-architecture", "arch", Value),
    works("gpu-code", "code", Value),
    works("generate-code", "gencode", Value),
    works("relocatable-device-code", "rdc", BOOLEAN),
    works("entries", "e", List),
    works("maxrregcount", "maxrregcount", Value),
    works("use_fast_math", "use_fast_math", Nothing),
    works("use-fast-math", "use_fast_math", Nothing),
    works("ftz", "ftz", BOOLEAN),
    works("prec-div", "prec-div", BOOLEAN),
    works("prec-sqrt", "prec-sqrt", BOOLEAN),
    works("fmad", "fmad", BOOLEAN),
    works("device-debug", "G", Nothing),
    works("dopt", "dopt", OneOf(&["on"])),
    works("generate-line-info", "lineinfo", Nothing),
    works("keep-device-functions", "keep-device-functions", Nothing),
    works("resource-usage", "res-usage", Nothing),
    works("default-stream", "default-stream", OneOf(&["legacy", "null", "per-thread"])),
    works("no-compress", "no-compress", Nothing),
    works("compress-mode", "compress-mode", OneOf(&["default", "size", "speed", "balance", "none"])),
    works("concat", "concat", Nothing),
    // The language and the host
    works("std", "std", OneOf(&["c++03", "c++11", "c++14", "c++17", "c++20", "c++23"])),
    works("stdlib", "stdlib", OneOf(&["libc++", "libstdc++"])),
    works("expt-relaxed-constexpr", "expt-relaxed-constexpr", Nothing),
    works("extended-lambda", "extended-lambda", Nothing),
    works("expt-extended-lambda", "expt-extended-lambda", Nothing),
    works("ftemplate-backtrace-limit", "ftemplate-backtrace-limit", Value),
    works("ftemplate-depth", "ftemplate-depth", Value),
    works("no-exceptions", "noeh", Nothing),
    works("optimize", "O", Value),
    works("debug", "g", Nothing),
    works("profile", "pg", Nothing),
    // Warnings
    works("disable-warnings", "w", Nothing),
    works("Werror", "Werror", List),
    works("Wreorder", "Wreorder", Nothing),
    works("Wconversion", "Wconversion", Nothing),
    works("Wno-deprecated-declarations", "Wno-deprecated-declarations", Nothing),
    works("fmax-errors", "fmax-errors", Value),
    // The other programs
    works("compiler-options", "Xcompiler", Words),
    works("linker-options", "Xlinker", Words),
    works("archive-options", "Xarchive", Words),
    works("ptxas-options", "Xptxas", Words),
    // Heddle's own.
    works("assembler", "assembler", OneOf(&["ptxas", "heddle", "auto"])),
    works("nvlink-options", "Xnvlink", Words),
    works("fatbin-options", "Xfatbin", Words),
    works("forward-unknown-to-host-compiler", "forward-unknown-to-host-compiler", Nothing),
    works("forward-unknown-to-host-linker", "forward-unknown-to-host-linker", Nothing),
    works("forward-unknown-opts", "forward-unknown-opts", Nothing),
    // The driver
    works("threads", "t", Value),
    works("dryrun", "dryrun", Nothing),
    works("verbose", "v", Nothing),
    works("verbose2", "v2", Nothing),
    works("list-gpu-code", "code-ls", Nothing),
    works("list-gpu-arch", "arch-ls", Nothing),
    works("help", "h", Nothing),
    works("version", "V", Nothing),
    // What holds anyway
    ignored("m64", "m64", Nothing),
    ignored("machine", "m", OneOf(&["64"])),
    ignored("simt-only", "simt-only", Nothing),
    ignored("jobserver", "jobserver", Nothing),
    ignored("utf-8", "utf-8", Nothing),
    ignored("frandom-seed", "frandom-seed", Value),
    ignored("allow-unsupported-compiler", "allow-unsupported-compiler", Nothing),
    ignored("dont-use-profile", "noprof", Nothing),
    ignored("objdir-as-tempdir", "objtemp", Nothing),
    ignored("no-host-device-initializer-list", "nohdinitlist", Nothing),
    ignored("no-host-device-move-forward", "nohdmoveforward", Nothing),
    ignored("static-global-template-stub", "static-global-template-stub", BOOLEAN),
    ignored("device-entity-has-hidden-visibility", "device-entity-has-hidden-visibility", BOOLEAN),
    ignored("skip-ptx-semantics-check", "skip-ptx-semantics-check", Nothing),
    // Hints on speed and size
    ignored("Ofast-compile", "Ofc", Value),
    ignored("split-compile", "split-compile", Value),
    ignored("split-compile-extended", "split-compile-extended", Value),
    ignored("fdevice-syntax-only", "fdevice-syntax-only", Nothing),
    ignored("extra-device-vectorization", "extra-device-vectorization", Nothing),
    ignored("jump-table-density", "jtd", Value),
    ignored("restrict", "restrict", Nothing),
    ignored("prune", "prune", Nothing),
    ignored("nvprune-options", "Xnvprune", Words),
    // nvcc's own messages and comments
    ignored("Wdefault-stream-launch", "Wdefault-stream-launch", Nothing),
    ignored("Wmissing-launch-bounds", "Wmissing-launch-bounds", Nothing),
    ignored("Wext-lambda-captures-this", "Wext-lambda-captures-this", Nothing),
    ignored("Wno-deprecated-gpu-targets", "Wno-deprecated-gpu-targets", Nothing),
    ignored("display-error-number", "err-no", Nothing),
    ignored("no-display-error-number", "no-err-no", Nothing),
    ignored("diag-error", "diag-error", List),
    ignored("diag-suppress", "diag-suppress", List),
    ignored("diag-warn", "diag-warn", List),
    ignored("brief-diagnostics", "brief-diag", BOOLEAN),
    ignored("cudafe-options", "Xcudafe", Words),
    ignored("optimization-info", "opt-info", List),
    ignored("source-in-ptx", "src-in-ptx", Nothing),
    // For Windows, or for 32 bits
    ignored("use-local-env", "use-local-env", Nothing),
    ignored("force-cl-env-setup", "force-cl-env-setup", Nothing),
    ignored("input-drive-prefix", "idp", Value),
    ignored("dependency-drive-prefix", "ddp", Value),
    ignored("drive-prefix", "dp", Value),
    ignored("no-align-double", "no-align-double", Nothing),
    // Only its default is taken.
    works("device-stack-protector", "device-stack-protector", OneOf(&["false"])),
    refused("dlink-time-opt", "dlto", NO_LTO),
    refused("lto", "lto", NO_LTO),
    refused("ltoir", "ltoir", NO_LTO),
    refused("gen-opt-lto", "gen-opt-lto", NO_LTO),
    refused("optix-ir", "optix-ir", "Heddle cannot write OptiX IR; OptiX takes the output of -ptx too"),
    refused("cuda", "cuda", "clang compiles the host code itself, and makes no C++ of it"),
    refused("cicc-options", "Xcicc", "cicc does not run"),
    refused("enable-tile", "enable-tile", NO_TILES),
    refused("tile-preview", "tile-preview", NO_TILES),
    refused("tile-only", "tile-only", NO_TILES),
    refused("tilebc", "tilebc", NO_TILES),
    refused("tilecubin", "tilecubin", NO_TILES),
    refused("tilefatbin", "tilefatbin", NO_TILES),
    refused("tileiras-options", "Xtileiras", NO_TILES),
    refused("target-directory", "target-dir", "name the toolkit's folder for the target with HEDDLE_CUDA_HEADERS"),
    refused("extensible-whole-program", "ewp", "use -rdc=true"),
    refused("relocatable-ptx", "reloc-ptx", "use -rdc=true"),
    refused("relocatable-link", "r", "use -lib, or `ld -r`"),
    refused("host-linker-script", "hls", NOT_OFFERED),
    refused("augment-host-linker-script", "aug-hls", NOT_OFFERED),
    refused("apply-controls", "apply-controls", NOT_OFFERED),
    refused("fdevice-sanitize", "fdevice-sanitize", NOT_OFFERED),
    refused("fdevice-time-trace", "fdevice-time-trace", "`heddle compile --time-passes` times the passes"),
    refused("fdevice-time-trace-granularity", "fdevice-time-trace-granularity", NOT_OFFERED),
    refused("time", "time", NOT_OFFERED),
    refused("clean-targets", "clean", NOT_OFFERED),
    refused("compile-as-tools-patch", "astoolspatch", NOT_OFFERED),
    refused("qpp-config", "qpp-config", NOT_OFFERED),
    refused("safety-compatibility", "safety-compat", NOT_OFFERED),
];

pub fn help() -> String {
    let mut text = "Usage: heddle nvcc [FLAGS] INPUT...\n\n\
        Compiles and links CUDA C++ as nvcc does, with clang, Heddle, and the toolkit's ptxas, fatbinary and nvlink.\n\
        --assembler is Heddle's own flag: `heddle` or `auto` writes sm_90 machine code without ptxas.\n\
        HEDDLE_CACHE names the folder for precompiled headers and results, or is `off`.\n"
        .to_owned();
    let line = |flag: &Flag| {
        let names = format!("--{} (-{})", flag.long, flag.short);
        match (flag.treatment, flag.takes) {
            (Treatment::Refused(reason), _) => format!("{names}: {reason}\n"),
            (_, Nothing) => format!("{names}\n"),
            (_, Value) => format!("{names} VALUE\n"),
            (_, OneOf(choices)) => format!("{names} {}\n", choices.join("|")),
            (_, List | Words) => format!("{names} VALUE,...\n"),
        }
    };
    let kind = std::mem::discriminant::<Treatment>;
    let sections = [
        ("These work as in nvcc", Treatment::Works),
        ("These are taken, and have no effect", Treatment::Ignored),
        ("These are refused", Treatment::Refused("")),
    ];
    for (title, treatment) in sections {
        text += &format!("\n{title}:\n");
        text.extend(FLAGS.iter().filter(|flag| kind(&flag.treatment) == kind(&treatment)).map(line));
    }
    text
}
