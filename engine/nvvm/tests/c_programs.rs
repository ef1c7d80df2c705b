//! The shared library, from C programs that are built against its header.

#![cfg(target_os = "linux")]

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

fn succeed(command: &mut Command) -> Output {
    let output = command.output().unwrap();
    let [out, error] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{command:?}\n{out}{error}");
    output
}

/// Cargo builds no shared library for a test. Naming a test as well makes it reuse what `cargo test` has built.
fn library() -> PathBuf {
    let words = ["build", "--offline", "--lib", "--test", "c_programs", "--message-format=json"];
    let messages = succeed(Command::new(env!("CARGO")).current_dir(ROOT).args(words)).stdout;
    let messages = serde_json::Deserializer::from_slice(&messages).into_iter::<serde_json::Value>();
    let built = messages.flatten().find(|message| message["target"]["name"] == "nvvm").unwrap();
    built["filenames"][0].as_str().unwrap().into()
}

/// Only the SONAME is in `folder`, so the program starts only if the library has that one.
fn build(source: &str, folder: &Path) -> Command {
    let library = library();
    let program = folder.join("program");
    let root = Path::new(ROOT);
    std::os::unix::fs::symlink(&library, folder.join("libnvvm.so.4")).unwrap();
    let mut compiler = Command::new("cc");
    compiler.args(["-std=c11", "-Wall", "-Wextra", "-Werror", "-pthread", "-I"]).arg(root.join("engine/nvvm/include"));
    succeed(
        compiler.arg(root.join(source)).arg("-L").arg(library.parent().unwrap()).args(["-lnvvm", "-o"]).arg(&program),
    );
    let mut command = Command::new(program);
    command.env("LD_LIBRARY_PATH", folder);
    command
}

#[test]
fn every_function_behaves_as_clients_expect_and_prints_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let log = folder.path().join("log");
    let output = succeed(build("engine/nvvm/tests/client.c", folder.path()).env("HEDDLE_NVVM_LOG", &log));
    assert!(output.stdout.is_empty() && output.stderr.is_empty());
    assert!(fs::read_to_string(log).unwrap().contains("libnvvm : error: -x is an unsupported option\n"));
}

#[test]
fn the_example_compiles_a_kernel() {
    let folder = tempfile::tempdir().unwrap();
    let module = folder.path().join("module.ll");
    let softmax = format!("{ROOT}/examples/softmax.ll");
    let version = "target datalayout = \"e\"\n!nvvmir.version = !{!9999}\n!9999 = !{i32 2, i32 0}\n";
    fs::write(&module, fs::read_to_string(&softmax).unwrap() + version).unwrap();
    let bitcode = format!("{ROOT}/targets/llvm/tests/fixtures/typed.bc");
    let output = succeed(build("examples/nvvm.c", folder.path()).arg(module).arg(bitcode).arg("-arch=compute_80"));
    assert!(String::from_utf8(output.stdout).unwrap().contains(".visible .entry softmax("));
}

fn host(trial: &str) {
    let folder = tempfile::tempdir().unwrap();
    succeed(build("engine/nvvm/tests/guest.c", folder.path()).arg(trial));
}

#[test]
fn a_child_that_is_forked_while_another_thread_compiles_can_compile() {
    host("fork");
}

#[test]
fn nested_input_fits_a_small_stack() {
    host("stack");
}

#[test]
fn a_huge_function_leaves_no_memory_behind() {
    host("memory");
}
