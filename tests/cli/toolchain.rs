//! The command in a build: with clang and ptxas, for which scripts stand in here, under make, and as llc.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use super::common::{Ran, heddle, run};
use super::{BROKEN, CALLER, Folder, SOFTMAX};

/// It keeps its words, writes a rule, and gives its last word as the IR.
const CLANG: &str = r#"[ "$1" = --version ] && echo "clang version 99" && exit
echo "$@" >> "$HOME/clang.words"
for word; do [ "$last" = -MF ] && rule=$word; last=$word; done
printf 'ir: %s \\\n  my\\ header.h\n' "$last" > "$rule"
[ -f "$last" ] && cat "$last" || echo 'declare void @nothing()'
"#;

/// Its cubin is its words and then the PTX.
const PTXAS: &str = r#"[ "$1" = --version ] && echo "release 99.0" && exit
case "$*" in *--fail*) echo "out of registers" >&2; exit 3;; esac
for word; do last=$word; done
{ echo "$@"; cat module.ptx; } > "$last"
"#;

impl Folder {
    fn with_tools(files: &[(&str, &str)]) -> Self {
        let folder = Self::with(files);
        folder.add_script("bin/clang-9", "exit 1");
        folder.add_script("bin/clang-21", CLANG);
        folder.add_script("venv/lib/python3.12/site-packages/nvidia/cu13/bin/ptxas", PTXAS);
        folder
    }

    fn run_with_tools(&self, line: &str, status: i32) -> Ran {
        let root = self.path();
        let mut command = heddle(self.path(), &line.split(' ').collect::<Vec<_>>());
        command.env("HOME", root).env("PATH", root.join("bin")).env("VIRTUAL_ENV", root.join("venv"));
        command.env("HEDDLE_CACHE", "off");
        let ran = run(command.env("HEDDLE_LIBDEVICE", "libdevice.ll"), "");
        assert_eq!(ran.status, Some(status), "heddle {line}\n{}{}", ran.stdout, ran.stderr);
        ran
    }
}

#[test]
fn a_source_file_goes_through_clang_and_ptxas_for_each_target() {
    let folder = Folder::with_tools(&[("k.cu", SOFTMAX), ("libdevice.ll", super::HELPER)]);
    let flags = "--arch sm_80,sm_90a -Ione -I two -DN=4 --clang-arg -std=c++20 --emit cubin --ptxas-arg -v";
    folder.run_with_tools(&format!("compile k.cu {flags} --depfile k.d -o k.cubin"), 0);
    let words = folder.read("clang.words");
    for (line, target) in words.lines().zip(["sm_80", "sm_90a"]) {
        assert!(
            line.contains(&format!("-arch={target} ")) && line.contains("-I one -I two -D N=4 -std=c++20"),
            "{line}"
        );
        let cubin = folder.read(&format!("k.{target}.cubin"));
        assert!(cubin.starts_with(&format!("-arch={target} -v ")) && cubin.contains(&format!(".target {target}")));
    }
    let rule = |target| format!("k.{target}.cubin: \\\n  k.cu \\\n  libdevice.ll \\\n  my\\ header.h\n");
    assert_eq!(folder.read("k.d"), rule("sm_80") + &rule("sm_90a") + "libdevice.ll:\nmy\\ header.h:\n");

    let ran = folder.run_with_tools("compile k.cu --emit cubin --ptxas-arg --fail -o failed.cubin", 1);
    assert!(ran.stderr.starts_with("error: k.cu: ") && ran.stderr.contains("out of registers"), "{}", ran.stderr);
    assert!(!folder.path().join("failed.cubin").exists());
    folder.run_with_tools("compile k.cu --depfile k.d", 2);
}

#[test]
fn a_batch_mixes_sources_and_modules() {
    let folder = Folder::with_tools(&[("in/a.cu", SOFTMAX), ("in/b#.ll", SOFTMAX), ("in/c.cu", BROKEN)]);
    let ran = folder.run_with_tools("compile in --emit cubin --out-dir out --depfile all.d", 1);
    assert!(ran.stderr.contains("in/c.cu") && ran.stderr.contains("compiled 2 modules"), "{}", ran.stderr);
    assert_eq!(folder.names("out"), ["a.cubin", "b#.cubin"]);
    let rules = "out/a.cubin: \\\n  in/a.cu \\\n  my\\ header.h\nout/b\\#.cubin: \\\n  in/b\\#.ll\nmy\\ header.h:\n";
    assert_eq!(folder.read("all.d"), rules);
}

#[test]
fn the_doctor_tries_what_it_finds() {
    let folder = Folder::with_tools(&[("libdevice.ll", super::HELPER)]);
    let text = folder.run_with_tools("doctor", 0).stdout;
    for expected in ["cu13/bin/ptxas", "release 99.0", "bin/clang-21", "clang version 99", "ok       libdevice.ll"] {
        assert!(text.contains(expected), "{text}");
    }
    folder.add_script("bin/clang", "echo 'no NVPTX' >&2; exit 1");
    let text = folder.run_with_tools("doctor", 1).stdout;
    assert!(text.contains("clang           broken") && text.contains("no NVPTX"), "{text}");
}

#[test]
fn a_missing_tool_comes_with_advice() {
    let folder = Folder::with(&[("k.ll", SOFTMAX)]);
    assert!(folder.run("compile k.ll --emit cubin --ptxas ./absent -o k.cubin", 1).stderr.contains("cannot run"));
    // The search ends in places such as /usr/local/cuda, so a machine may well have it.
    let ran = run(&mut heddle(folder.path(), &["compile", "k.ll", "--emit", "cubin", "-o", "k.cubin"]), "");
    assert!(ran.stderr.contains("pip install nvidia-cuda-nvcc") || folder.names("") == ["k.cubin", "k.ll"]);
}

#[test]
fn a_jobserver_lends_the_threads_and_gets_its_tokens_back() {
    let folder = Folder::with(&[("in/a.ll", SOFTMAX), ("in/b.ll", SOFTMAX)]);
    folder.add_script("./ptxas", "ls /proc/$PPID/task | wc -l > module.cubin");
    let has_second_core = std::thread::available_parallelism().unwrap().get() > 1;
    for tokens in 0..2 {
        let server = jobserver::Client::new(tokens).unwrap();
        let mut command = heddle(folder.path(), &["compile", "in", "--emit=cubin", "--ptxas=./ptxas", "--out-dir=out"]);
        server.configure_make(&mut command);
        assert_eq!(run(&mut command, "").status, Some(0));
        assert_eq!(folder.read("out/a.cubin") != "1\n", tokens == 1 && has_second_core);
        assert_eq!(server.available().unwrap(), tokens);
    }
}

#[test]
fn llc_takes_the_flags_of_llvm() {
    let fusable =
        "define float @f(float %a, float %b) {\n%m = fmul float %a, %a\n%s = fadd float %m, %b\nret float %s\n}";
    let folder = Folder::with(&[("f.ll", fusable), ("calls.ll", CALLER)]);
    folder.run("llc -march=nvptx64 -mcpu=sm_80 -mattr=+ptx78,+ptx84 -O3 f.ll", 0);
    let text = folder.read("f.s");
    assert!(text.contains(".version 8.4\n.target sm_80\n") && !text.contains("fma."), "{text}");
    let line = "llc --mtriple nvptx64-nvidia-cuda --mcpu sm_90a -mattr +ptx60 -fp-contract=fast -disable-branch-fold";
    let text = folder.run(&format!("{line} f.ll -o -"), 0).stdout;
    assert!(text.contains(".version 8.0\n.target sm_90a\n") && text.contains("fma.rn.f32"), "{text}");
    assert!(!folder.run(&format!("{line} -O0 f.ll -o=-"), 0).stdout.contains("fma."));
    assert!(folder.run("llc calls.ll -o -", 0).stdout.contains(".extern .func"));
    for wrong in ["-march=x86-64", "-march=nvptx", "-filetype=obj", "-mattr=+avx", "-O4", "-frobnicate", "-mcpu"] {
        assert!(folder.run(&format!("llc f.ll {wrong}"), 2).stderr.contains(wrong));
    }

    let link = folder.path().join("llc-22");
    symlink(env!("CARGO_BIN_EXE_heddle"), &link).unwrap();
    let version = run(Command::new(&link).arg("--version"), "").stdout;
    assert!(version.contains("\n  LLVM version 22.") && version.contains("nvptx64 - "), "{version}");
    assert!(run(Command::new(&link).arg("-mcpu=sm_86"), fusable).stdout.contains(".target sm_86"));
}

#[test]
fn completions_know_the_flags() {
    let folder = Folder::with(&[]);
    fs::write(folder.path().join("script"), folder.run("completions bash", 0).stdout).unwrap();
    let ask = "source ./script; COMP_WORDS=(heddle compile --dep); COMP_CWORD=2; _heddle heddle --dep compile; echo $COMPREPLY";
    assert_eq!(run(Command::new("bash").current_dir(folder.path()).args(["-c", ask]), "").stdout, "--depfile\n");
    assert!(folder.run("completions zsh", 0).stdout.starts_with("#compdef heddle"));
}

#[test]
fn ptxas_fuses_nothing_without_contraction() {
    let folder = Folder::with_tools(&[("k.ll", SOFTMAX), ("libdevice.ll", super::HELPER)]);
    for mode in ["on", "off", "fast"] {
        folder.run_with_tools(&format!("compile k.ll --fp-contract {mode} --cache cache -o k.cubin"), 0);
        assert_eq!(folder.read("k.cubin").contains("--fmad false"), mode == "off");
    }
}

#[test]
fn clang_gets_a_target_that_it_knows_for_a_family() {
    let folder = Folder::with_tools(&[("k.cu", SOFTMAX)]);
    assert!(folder.run_with_tools("compile k.cu --arch sm_120f", 0).stdout.contains(".target sm_120f"));
    let words = folder.read("clang.words");
    for word in ["-arch=sm_120a ", "-U__CUDA_ARCH_FEAT_SM120_ALL ", "-D__CUDA_ARCH_FAMILY_SPECIFIC__=1200 "] {
        assert!(words.contains(word), "{words}");
    }
}

#[test]
fn llc_overrides_the_module_s_target_and_keeps_what_the_host_may_write() {
    let module = "target datalayout = \"e-p:32:32\"\ntarget triple = \"i686-unknown-linux-gnu\"
        @scale = internal addrspace(4) global i32 12345\n@unused = internal addrspace(1) global i32 0
        define i32 @f(ptr addrspace(3) %p) {\n%v = load i32, ptr addrspace(4) @scale\nret i32 %v\n}";
    let folder = Folder::with(&[("k.ll", module)]);
    folder.run("llc k.ll", 1);
    for flag in ["-mtriple=nvptx64-nvidia-cuda", "-march=nvptx64", "-march=nvptx64 -nvptx-short-ptr"] {
        let text = folder.run(&format!("llc k.ll {flag} -o -"), 0).stdout;
        assert!(text.contains("ld.const") && text.contains(" scale") && text.contains(" unused"), "{text}");
        assert_eq!(text.contains("32 f_param_0"), flag.contains("short"), "{text}");
    }
}

#[test]
fn make_reads_odd_names_in_a_depfile() {
    for name in ["a=b", "a b#c$d", "a:b", "a%b"] {
        let input = format!("{name}/k.ll");
        let output = format!("{name}/k.ptx");
        let folder = Folder::with(&[(&input, SOFTMAX)]);
        let mut command = heddle(folder.path(), &["compile", &input, "-o", &output, "--depfile", "k.d"]);
        assert_eq!(run(command.env("HEDDLE_LIBDEVICE", "absent"), "").status, Some(0));
        let Ok(made) = Command::new("make").current_dir(folder.path()).args(["-pqf", "k.d"]).output() else {
            return eprintln!("not tested: make is not installed");
        };
        let rules = String::from_utf8_lossy(&made.stdout);
        assert!(rules.lines().any(|rule| rule == format!("{output}: {input}")), "{}", folder.read("k.d"));
    }
}
