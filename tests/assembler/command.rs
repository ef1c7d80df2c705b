//! `--assembler` on the command line. No ptxas can be found here.

use crate::common::Folder;

const FILL: &str = "declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
define ptx_kernel void @fill(ptr %out, i32 %step) {
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %value = mul i32 %thread, %step
  %at = getelementptr i32, ptr %out, i32 %thread
  store i32 %value, ptr %at
  ret void
}";

const WGMMA: &str = r#"define ptx_kernel void @fence() {
  call void asm sideeffect "wgmma.fence.sync.aligned;", ""()
  ret void
}"#;

/// A constant pointer that is either a parameter or a table of the module's.
const TABLES: &str = "@table = addrspace(4) global [2 x i32] [i32 7, i32 8]
declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
define ptx_kernel void @look(ptr %out, ptr addrspace(4) %given) {
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %is_first = icmp eq i32 %thread, 0
  %from = select i1 %is_first, ptr addrspace(4) %given, ptr addrspace(4) @table
  %second = getelementptr i32, ptr addrspace(4) %from, i32 1
  %value = load i32, ptr addrspace(4) %second
  %at = getelementptr i32, ptr %out, i32 %thread
  store i32 %value, ptr %at
  ret void
}";

const OWN: &str = "--arch sm_90 --assembler heddle";

fn folder() -> Folder {
    Folder::with(&[("fill.ll", FILL), ("wgmma.ll", WGMMA), ("tables.ll", TABLES)])
}

#[test]
fn a_cubin_is_written_without_ptxas_and_runs() {
    let folder = folder();
    folder.run(&format!("compile fill.ll {OWN} -o fill.cubin"), 0);
    let ran = folder.run("run fill.cubin --device simulator --block 3 -- i32:3 i32=5", 0);
    assert_eq!(ran.stdout.trim(), "buffer 0 = 0 5 10");
}

#[test]
fn the_listing_and_the_statistics_describe_the_cubin() {
    let folder = folder();
    let ran = folder.run("compile fill.ll --arch sm_90 --emit sass --stats", 0);
    assert!(ran.stdout.contains("STG") && ran.stdout.contains("EXIT"), "{}", ran.stdout);
    let registers = ran.stderr.lines().last().unwrap().split_whitespace().next().unwrap();
    assert!(ran.stdout.starts_with(&format!("fill: // {registers} registers")), "{}{}", ran.stdout, ran.stderr);
    assert!(folder.run("compile fill.ll --arch sm_90 --assembler auto --emit sass", 2).stderr.contains("--emit sass"));
    assert!(folder.run(&format!("compile fill.ll {OWN}"), 2).stderr.contains("--emit cubin"));
}

#[test]
fn compare_runs_the_ptx_and_the_cubin() {
    let ran = folder().run(&format!("run fill.ll {OWN} --compare --device simulator --block 3 -- i32:3 i32=5"), 0);
    assert!(ran.stderr.contains("the PTX and Heddle's cubin agree"), "{}", ran.stderr);
}

#[test]
fn a_constant_parameter_holds_a_global_address() {
    let ran = folder().run(&format!("run tables.ll {OWN} --device simulator --block 2 -- i32:2 i32:2=4"), 0);
    assert!(ran.stdout.contains("buffer 0 = 4 8"), "{}", ran.stdout);
}

#[test]
fn what_is_not_covered_is_refused_by_name() {
    let folder = folder();
    let ran = folder.run("compile wgmma.ll --arch sm_90a --assembler heddle -o out.cubin", 1);
    assert!(ran.stderr.contains("wgmma") && ran.stderr.contains("@fence"), "{}", ran.stderr);
    let ran = folder.run("compile fill.ll --arch sm_80 --assembler heddle -o out.cubin", 2);
    assert!(ran.stderr.contains("sm_80"), "{}", ran.stderr);
    assert!(!folder.path().join("out.cubin").exists());
}

#[cfg(unix)]
#[test]
fn auto_leaves_to_ptxas_only_what_is_not_covered() {
    let folder = folder();
    folder.add_script("bin/ptxas", r#"while [ $# -gt 0 ]; do [ "$1" = -o ] && echo theirs > "$2"; shift; done"#);
    let flags = "--arch sm_90a --assembler auto --ptxas bin/ptxas --remarks -o out.cubin";
    let ran = folder.run(&format!("compile wgmma.ll {flags}"), 0);
    assert!(ran.stderr.contains("left to ptxas") && ran.stderr.contains("wgmma"), "{}", ran.stderr);
    assert_eq!(folder.read("out.cubin"), "theirs\n");
    folder.run(&format!("compile fill.ll {flags}"), 0);
    assert!(std::fs::read(folder.path().join("out.cubin")).unwrap().starts_with(b"\x7fELF"));
}
