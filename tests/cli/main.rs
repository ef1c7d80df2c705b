//! The `heddle` command, as a user runs it.

#[cfg(unix)]
mod caching;
#[path = "../common/mod.rs"]
mod common;
mod names;
#[cfg(target_os = "linux")]
mod toolchain;

use common::{Folder, heddle, run};

const SOFTMAX: &str = include_str!("../../examples/softmax.ll");
const BROKEN: &str = "define void @f(i32 %x) {\n  %y = add i32 %x, %nowhere\n  ret void\n}\n";
const CALLER: &str = "declare i32 @__nv_helper()
define ptx_kernel void @k(ptr %p) {\n%v = call i32 @__nv_helper()\nstore i32 %v, ptr %p\nret void\n}";
const HELPER: &str = "define i32 @__nv_helper() {\nret i32 12345\n}";
const ESCAPE: &str = "declare void @escape(ptr)
define void @f(ptr %p) {\n%kept = alloca [4 x i32]\ncall void @escape(ptr %kept)
%two = add i32 1, 1\nstore i32 %two, ptr %p\nret void\n}";

#[test]
fn files_and_standard_streams_give_the_same_text() {
    let folder = Folder::with(&[("softmax.ll", SOFTMAX)]);
    assert_eq!(folder.run("compile softmax.ll --arch sm_90a -o out.ptx", 0).stderr, "");
    let text = folder.read("out.ptx");
    assert!(text.contains(".target sm_90a") && text.contains(".visible .entry softmax("), "{text}");
    assert_eq!(run(&mut heddle(folder.path(), &["compile", "-", "--arch", "sm_90a"]), SOFTMAX).stdout, text);
    assert_eq!(folder.names(""), ["out.ptx", "softmax.ll"]);
}

#[test]
fn an_error_shows_its_line_and_leaves_the_old_output() {
    let folder = Folder::with(&[("bad.ll", BROKEN), ("out.ptx", "old")]);
    let message = folder.run("compile bad.ll -o out.ptx", 1).stderr;
    assert!(message.starts_with("error: bad.ll:2:"), "{message}");
    assert!(message.contains("\n 2 |   %y = add i32 %x, %nowhere\n") && message.ends_with("^\n"), "{message}");
    assert_eq!(folder.read("out.ptx"), "old");
    assert!(folder.run("compile absent.ll", 1).stderr.contains("absent.ll: cannot read"));
}

#[test]
fn several_inputs_are_linked() {
    let text = Folder::with(&[("a.ll", CALLER), ("b.ll", HELPER)]).run("compile a.ll b.ll --keep k", 0).stdout;
    assert!(text.contains("12345") && !text.contains("__nv_helper"), "{text}");
}

#[test]
fn libdevice_is_found_in_a_toolkit_and_in_a_python_environment() {
    let wheel = "env/lib/python3.12/site-packages/nvidia/cu13/nvvm/libdevice/libdevice.10.bc";
    let folder = Folder::with(&[
        ("a.ll", CALLER),
        ("cuda/nvvm/libdevice/libdevice.10.bc", HELPER),
        (wheel, HELPER),
        ("env/bin/python3", ""),
    ]);
    let places = [
        ("CUDA_HOME", "cuda"),
        ("CONDA_PREFIX", "cuda"),
        ("VIRTUAL_ENV", "env"),
        ("PATH", "env/bin"),
        ("HEDDLE_LIBDEVICE", wheel),
    ];
    for (variable, value) in places {
        let ran = run(heddle(folder.path(), &["compile", "a.ll"]).env(variable, value), "");
        assert!(ran.stdout.contains("12345"), "{variable}: {}", ran.stderr);
    }
    assert!(folder.run(&format!("compile a.ll --libdevice {wheel}"), 0).stdout.contains("12345"));
    assert!(folder.run("compile a.ll --libdevice absent.bc", 2).stderr.contains("absent.bc"));
}

#[test]
fn a_batch_mirrors_its_folder_and_outlives_a_bad_file() {
    let files = [("in/a.ll", SOFTMAX), ("in/deep/a.LL", HELPER), ("in/bad.ll", BROKEN), ("in/notes.txt", "not IR")];
    let folder = Folder::with(&[&files[..], &[("out/bad.ptx", "old")]].concat());
    let message = folder.run("compile in --out-dir out -j 2", 1).stderr;
    assert!(message.contains("bad.ll:2:") && message.contains("compiled 2 modules (1 kernel,"), "{message}");
    assert!(message.ends_with("; refused 1\n") && !message.contains('\r'), "{message}");
    assert_eq!(folder.names("out"), ["a.ptx", "bad.ptx", "deep"]);
    assert_eq!(folder.read("out/a.ptx"), folder.run("compile in/a.ll", 0).stdout);
    assert!(folder.read("out/deep/a.ptx").contains("12345"));
    assert_eq!(folder.read("out/bad.ptx"), "old");
}

#[test]
fn a_batch_does_not_search_its_own_output() {
    let folder = Folder::with(&[("in/a.ll", HELPER), ("in/out/old.ll", BROKEN), ("in/folder.ll/b.ll", HELPER)]);
    folder.run("compile in --out-dir in/out", 0);
    assert_eq!(folder.names("in/out"), ["a.ptx", "folder.ll", "old.ll"]);
    assert_eq!(folder.names("in/out/folder.ll"), ["b.ptx"]);
}

#[test]
fn a_batch_loses_no_file() {
    let folder = Folder::with(&[("one/a.ll", HELPER), ("two/a.ll", HELPER)]);
    assert!(folder.run("compile one two --out-dir out", 2).stderr.contains("would both be written"));
    assert!(folder.run("compile one --emit llvm --out-dir one", 2).stderr.contains("overwritten"));
    assert_eq!(folder.names(""), ["one", "two"]);
    assert_eq!(folder.read("one/a.ll"), HELPER);
}

#[cfg(unix)]
#[test]
fn an_output_that_is_a_link_stays_one() {
    let folder = Folder::with(&[("a.ll", HELPER), ("real.ptx", "old")]);
    std::os::unix::fs::symlink("real.ptx", folder.path().join("link.ptx")).unwrap();
    folder.run("compile a.ll -o link.ptx", 0);
    assert!(folder.path().join("link.ptx").is_symlink() && folder.read("real.ptx").contains("12345"));
}

#[test]
fn floating_point_flags_reach_the_code() {
    let body = "%p = fmul float %x, %y\n%s = fadd float %p, %x\n%q = fdiv float %s, %y
                %r = call float @llvm.sqrt.f32(float %q)\nret float %r";
    let text = format!("declare float @llvm.sqrt.f32(float)\ndefine float @f(float %x, float %y) {{\n{body}\n}}");
    let folder = Folder::with(&[("a.ll", &text)]);
    let default = folder.run("compile a.ll", 0).stdout;
    for (flag, gone) in [
        ("--fp-contract off", "fma.rn.f32"),
        ("--ftz", "fma.rn.f32"),
        ("--prec-div off", "div.rn.f32"),
        ("--prec-sqrt=0", "sqrt.rn.f32"),
    ] {
        assert!(default.contains(gone), "{default}");
        assert!(!folder.run(&format!("compile a.ll {flag}"), 0).stdout.contains(gone), "{flag}");
    }
}

#[test]
fn the_pipeline_can_be_listed_printed_and_timed() {
    let folder = Folder::with(&[("a.ll", SOFTMAX)]);
    let listing = folder.run("passes", 0).stdout;
    assert!(listing.contains("scalarize") && listing.contains("lower-memory.max-accesses=128 (0..65536)"), "{listing}");
    assert!(folder.run("compile a.ll --print-after sroa", 0).stderr.contains("; after sroa\ndefine"));
    assert!(folder.run("compile a.ll --disable inline", 0).stdout.contains("call"));
    assert!(folder.run("compile a.ll --stats", 0).stderr.contains("inline.calls"));
    let table = folder.run("compile a.ll --time-passes", 0).stderr;
    assert!(
        ["\nread ", "\ngvn ", "\ntotal ", "\nserial ", "\ncritical path "].iter().all(|row| table.contains(row)),
        "{table}"
    );
    let json = folder.run("compile a.ll --time-passes=json", 0).stderr;
    let report: serde_json::Value = serde_json::from_str(&json).unwrap();
    assert!(report["seconds"].as_f64().unwrap() > 0.0, "{json}");
    let gvn = report["passes"].as_array().unwrap().iter().find(|pass| pass["name"] == "gvn").unwrap();
    for field in ["runs", "instructions", "instructions_per_second"] {
        assert!(gvn[field].as_u64().unwrap() > 0, "{json}");
    }
    let parallelism = &report["parallelism"];
    let [serial, path, work] =
        ["serial", "critical_path", "work"].map(|name| parallelism[format!("{name}_seconds")].as_f64().unwrap());
    assert!(0.0 < serial && serial < path && path <= work, "{parallelism}");
}

#[test]
fn remarks_say_why_and_leave_the_output_alone() {
    let folder = Folder::with(&[("a.ll", ESCAPE)]);
    let plain = folder.run("compile a.ll", 0);
    let text = folder.run("compile a.ll --remarks", 0);
    assert_eq!((plain.stderr.as_str(), &plain.stdout), ("", &text.stdout));
    assert!(text.stderr.contains("in @f: sroa: a stack object of 16 bytes stays in local memory"), "{}", text.stderr);
    assert!(text.stderr.contains("in @f: infer-spaces: a pointer stays generic"), "{}", text.stderr);

    let json = folder.run("compile a.ll --remarks=json", 0).stderr;
    assert_eq!(json.lines().count(), text.stderr.lines().count());
    for (object, line) in json.lines().zip(text.stderr.lines()) {
        let object: serde_json::Value = serde_json::from_str(object).unwrap();
        let [function, pass, message] = ["function", "pass", "message"].map(|key| object[key].as_str().unwrap());
        assert_eq!(format!("remark: in @{function}: {pass}: {message}"), line);
        assert!(object["source"].is_null());
    }
}

#[test]
fn stats_count_what_passes_did() {
    let folder = Folder::with(&[("in/a.ll", ESCAPE), ("in/b.ll", ESCAPE)]);
    let folded = |line: &str| {
        let table = folder.run(line, 0).stderr;
        table.lines().find_map(|row| Some(row.strip_suffix("gvn.constants")?.trim().parse::<u32>().unwrap()))
    };
    assert_eq!(folded("compile in/a.ll --stats"), Some(1));
    assert_eq!(folded("compile in --out-dir out --stats"), Some(2));
    assert_eq!(folded("compile in/a.ll --stats -O0"), None);
}

#[test]
fn a_wrong_command_line_exits_with_2() {
    let folder = Folder::with(&[("in/a.ll", HELPER)]);
    for (line, word) in [
        ("compile in/a.ll --arch sm_91", "sm_91"),
        ("compile in/a.ll -O4", "0, 1, 2, 3, s"),
        ("compile in/a.ll --passes gnv", "heddle passes"),
        ("compile in/a.ll -o a.ptx --out-dir out", "cannot be used with"),
        ("compile in", "--out-dir"),
        ("compile in/a.ll --launch block=32x64", "1 to 1024 threads"),
        ("compile in/a.ll --launch threads=32", "threads=32"),
        ("compile in/a.ll -nvvm-max-range-iterations=51", "50"),
        ("compile in/a.ll -nvvm-nothing", "-nvvm-nothing"),
    ] {
        assert!(folder.run(line, 2).stderr.contains(word), "{line}");
    }
}

#[test]
fn several_targets_give_a_file_each() {
    let folder = Folder::with(&[("in/a.ll", SOFTMAX), ("in/b.v2.ll", HELPER)]);
    folder.run("compile in/a.ll --arch sm_80,sm_90a -o one.ptx", 0);
    folder.run("compile in --arch sm_80,sm_90a --out-dir out", 0);
    assert_eq!(folder.names(""), ["in", "one.sm_80.ptx", "one.sm_90a.ptx", "out"]);
    assert_eq!(folder.names("out"), ["a.sm_80.ptx", "a.sm_90a.ptx", "b.v2.sm_80.ptx", "b.v2.sm_90a.ptx"]);
    for target in ["sm_80", "sm_90a"] {
        let alone = folder.run(&format!("compile in/a.ll --arch sm_52 --arch {target}"), 0).stdout;
        assert!(alone.contains(&format!(".target {target}\n")), "{alone}");
        assert_eq!(folder.read(&format!("one.{target}.ptx")), alone);
        assert_eq!(folder.read(&format!("out/a.{target}.ptx")), alone);
    }
    // Standard input can be read only once.
    let ran = run(&mut heddle(folder.path(), &["compile", "-", "--arch", "sm_80,sm_90a", "-o", "piped"]), SOFTMAX);
    assert_eq!(folder.read("piped.sm_90a.ptx"), folder.read("one.sm_90a.ptx"), "{}", ran.stderr);
}

#[test]
fn several_targets_need_names_of_their_own() {
    let folder = Folder::with(&[("k.ll", HELPER), ("k.sm_80.ll", HELPER), ("other/k.ll", HELPER)]);
    for (line, message) in [
        ("k.ll --arch sm_80,sm_90", "-o"),
        ("k.ll --arch sm_80,compute_80 -o k.ptx", "twice"),
        ("k.ll other/k.ll --arch sm_80,sm_90 --out-dir out", "both be written"),
        ("k.sm_80.ll --arch sm_80,sm_90 --emit llvm -o k.ll", "overwritten"),
        ("k.ll k.sm_80.ll --arch sm_80,sm_90 --emit llvm --out-dir .", "overwritten"),
    ] {
        assert!(folder.run(&format!("compile {line}"), 2).stderr.contains(message), "{line}");
    }
    assert_eq!(folder.names(""), ["k.ll", "k.sm_80.ll", "other"]);
}

#[test]
fn a_flag_that_would_have_no_effect_is_refused_by_name() {
    let folder = Folder::with(&[("k.ll", SOFTMAX)]);
    folder.run("compile k.ll -o k.ptx", 0);
    for (line, flag) in [
        ("compile k.ll -I include", "-I"),
        ("compile k.ll --out-dir out -DN=4", "-D"),
        ("compile k.ll --clang-arg -g", "--clang-arg"),
        ("compile k.ll --ptxas-arg -v", "--ptxas-arg"),
        ("compile k.ll --cache-size 1M", "--cache"),
        ("compile k.ll --emit llvm --max-regs 32", "--max-regs"),
        ("compile k.ll --emit llvm --ptx-version 8.0", "--ptx-version"),
        ("compile k.ll --emit llvm --split-kernels -o k.json", "--split-kernels"),
        ("compile k.ll -O1 --print-after licm", "licm"),
        ("compile k.ll --disable alias", "alias"),
        ("run k.ll --ptxas-arg -v", "--ptxas-arg"),
        ("run k.ll --libdevice absent.bc", "--libdevice"),
        ("run k.ll --device gpu --max-steps 9", "--max-steps"),
        ("run k.ll --compare --fp-contract fast", "--fp-contract"),
        ("run k.ptx -O1", "-O"),
        ("reduce k.ll --depfile k.d", "--depfile"),
        ("reduce k.ll --emit cubin", "--emit"),
        ("reduce k.ll --arch sm_90 -- false", "--arch"),
        ("llc k.ll -x mir", "-x"),
    ] {
        assert!(folder.run(line, 2).stderr.contains(flag), "{line}");
    }
    assert_eq!(folder.names(""), ["k.ll", "k.ptx"]);
}

#[test]
fn an_analysis_can_be_named_as_a_pass() {
    let folder = Folder::with(&[("k.ll", SOFTMAX)]);
    let plain = folder.run("compile k.ll --passes scalarize --emit llvm", 0).stdout;
    for name in ["cfg", "uses", "loops", "alias", "memory-ssa"] {
        assert_eq!(folder.run(&format!("compile k.ll --passes {name} --emit llvm"), 0).stdout, plain);
    }
}

#[test]
fn bisection_counts_the_analyses_of_the_whole_program() {
    let module = "@seven = internal global i32 7\ndefine i32 @f() {\n%v = load i32, ptr @seven\nret i32 %v\n}";
    let folder = Folder::with(&[("k.ll", module)]);
    let whole = folder.run("compile k.ll", 0).stdout;
    assert!(!whole.contains("seven") && folder.run("compile k.ll --bisect 0", 0).stdout.contains("seven"));
    assert_eq!(folder.run("compile k.ll --bisect 1000", 0).stdout, whole);
}
