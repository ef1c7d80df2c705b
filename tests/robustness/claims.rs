//! No output takes the place of an input or of another output, or has a name that implies something else.

use std::fs::{self, File};
use std::os::unix::fs::symlink;

use crate::common::{Folder, heddle};

const KERNEL: &str = "define ptx_kernel void @k(ptr %p) {\nstore i32 7, ptr %p\nret void\n}\n";

/// It reports the header that the source's name starts with, and gives the source as the IR.
const CLANG: &str = r#"for word; do [ "$last" = -MF ] && rule=$word; last=$word; done
echo "ir: $last ${last%.cu}" > "$rule"; cat "$last""#;

#[test]
fn no_output_replaces_an_input() {
    let inputs = ["k.ll", "library", "k.kernels/k.ptx", "header", "header.cu"];
    let folder = Folder::with(&inputs.map(|name| (name, KERNEL)));
    folder.add_script("./clang", CLANG);
    symlink("k.ll", folder.path().join("link")).unwrap();
    symlink(".", folder.path().join("here")).unwrap();
    fs::hard_link(folder.path().join("k.ll"), folder.path().join("twin")).unwrap();
    let before = folder.names("");
    for line in [
        "compile k.ll -o k.ll",
        "compile k.ll -o here/k.ll",
        "compile k.ll -o link",
        "compile link -o k.ll",
        "compile k.ll -o twin",
        "compile k.ll -o link --split-kernels",
        "compile k.ll -o k.ptx --depfile link",
        "compile k.ll -o k.ptx --html link",
        "compile k.ll --out-dir out --depfile link",
        "compile k.ll --libdevice library -o library",
        "compile k.kernels/k.ptx --split-kernels -o k.json",
        "compile header.cu --clang ./clang -o header",
        "compile header.cu --clang ./clang -o clang",
        "compile header.cu --clang ./clang -o k.ptx --depfile header",
        "llc k.ll -o link",
        "reduce k.ll -o twin",
        "reduce k.ll -o clang -- ./clang",
        "run k.ll -- i32:1@link",
    ] {
        assert!(folder.run(line, 2).stderr.contains("would be overwritten"), "{line}");
    }
    let mut redirected = heddle(folder.path(), &["compile", "-", "-o", "k.ll"]);
    redirected.stdin(File::open(folder.path().join("k.ll")).unwrap());
    assert_eq!(redirected.output().unwrap().status.code(), Some(2));
    assert_eq!(folder.names(""), before);
    assert!(inputs.iter().all(|name| folder.read(name) == KERNEL));
}

#[test]
fn an_installed_libdevice_is_an_input_too() {
    let name = "cuda/nvvm/libdevice/libdevice.10.bc";
    let bitcode = b"BC\xC0\xDE";
    let folder = Folder::with(&[("k.ll", KERNEL), (name, "")]);
    fs::write(folder.path().join(name), bitcode).unwrap();
    symlink(name, folder.path().join("k.ptx")).unwrap();
    let ran = heddle(folder.path(), &["compile", "k.ll", "-o", "k.ptx"]).env("CUDA_HOME", "cuda").output().unwrap();
    assert_eq!(ran.status.code(), Some(2));
    assert_eq!(fs::read(folder.path().join(name)).unwrap(), bitcode);
}

#[test]
fn a_batch_spares_a_header_that_a_later_source_includes() {
    let folder = Folder::with(&[("k.ll", KERNEL), ("k.ptx", "a header"), ("k.ptx.cu", KERNEL)]);
    folder.add_script("./clang", CLANG);
    let ran = folder.run("compile k.ll k.ptx.cu --clang ./clang --out-dir . -j 1", 2);
    assert!(ran.stderr.contains("k.ptx would be overwritten"), "{}", ran.stderr);
    assert_eq!(folder.read("k.ptx"), "a header");

    fs::rename(folder.path().join("k.ptx.cu"), folder.path().join("other.cu")).unwrap();
    folder.run("compile k.ll other.cu --clang ./clang --out-dir .", 0);
    assert!(folder.read("k.ptx").contains(".entry k("));
}

#[test]
fn no_output_replaces_another() {
    let folder = Folder::with(&[("k.ll", KERNEL)]);
    symlink("out", folder.path().join("link")).unwrap();
    symlink("k.kernels/k.ptx", folder.path().join("unit")).unwrap();
    for line in [
        "compile k.ll -o out --depfile ./out",
        "compile k.ll -o out --html link",
        "compile k.ll -o k.ptx --html out --depfile link",
        "compile k.ll --html -",
        "compile k.ll --html /dev/stdout",
        "compile k.ll --arch sm_80,sm_90 -o k.x --depfile k.sm_90.x",
        "compile k.ll --out-dir new --depfile new/../new/k.ptx",
        "compile k.ll --split-kernels -o k.json --depfile unit",
        "run k.ll -- i32:1@out i32:1@link",
    ] {
        assert!(folder.run(line, 2).stderr.contains("would both be written"), "{line}");
    }
    assert_eq!(folder.names(""), ["k.ll", "link", "unit"]);
    folder.run("compile k.ll -o /dev/null --depfile /dev/null", 0);
}

#[test]
fn each_manifest_has_a_folder_of_its_own() {
    let folder = Folder::with(&[("k.ll", KERNEL)]);
    let manifests = [("k.x.json", "sm_75"), ("k.x", "sm_80"), ("k.y", "sm_86"), ("k", "sm_89"), ("k.json", "sm_90")];
    for (name, target) in manifests {
        folder.run(&format!("compile k.ll --split-kernels --arch {target} -o {name}"), 0);
    }
    for (name, target) in manifests {
        let manifest: serde_json::Value = serde_json::from_str(&folder.read(name)).unwrap();
        assert!(folder.read(manifest["kernels"]["k"].as_str().unwrap()).contains(target), "{name}");
    }
}

#[test]
fn a_name_says_what_is_written() {
    let folder = Folder::with(&[("k.ll", KERNEL)]);
    folder.add_script("./ptxas", "echo assembled > module.cubin");
    for line in [
        "compile k.ll -o k.o",
        "compile k.ll -o k.fatbin",
        "compile k.ll -o k.bc --emit llvm",
        "compile k.ll -o k.cubin --emit ptx",
        "compile k.ll -o k.ptx --emit llvm",
        "compile k.ll -o k.json",
        "compile k.ll -o k.cubin --split-kernels",
        "compile k.ll --html k.ptx",
        "llc k.ll -o k.o",
        "llc k.ll -o k.cubin",
        "reduce k.ll -o k.bc",
        "run k.ll -- i32:1@k.npz",
    ] {
        assert!(folder.run(line, 2).stderr.contains("is a name for"), "{line}");
    }
    assert_eq!(folder.names(""), ["k.ll", "ptxas"]);
    folder.run("compile k.ll --ptxas ./ptxas -o k.cubin", 0);
    assert_eq!(folder.read("k.cubin"), "assembled\n");
    folder.run("compile k.ll -o out.ll", 0);
    assert!(folder.read("out.ll").contains("define ptx_kernel void @k"));
}
