//! `heddle run`: its arguments, its files, its reports, `--compare`, and the way to a GPU.
#[path = "../common/mod.rs"]
mod common;

use std::fs;
use std::path::Path;

use common::{Ran, heddle, run};

const SCALE: &str = "define ptx_kernel void @scale(ptr %data, i32 %factor) {
  %tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %cell = getelementptr i32, ptr %data, i32 %tid
  %old = load i32, ptr %cell
  %new = mul i32 %old, %factor
  store i32 %new, ptr %cell
  ret void
}";

/// Runs `module` on the simulator. It is passed in a file, since a refusal may come before any input is read.
fn simulate(folder: &Path, module: &str, words: &str) -> Ran {
    fs::write(folder.join("module"), module).unwrap();
    run(heddle(folder, &["run", "module", "--device", "simulator"]).args(words.split(' ')), "")
}

fn has_row(text: &str, row: &str) -> bool {
    text.lines().any(|line| line.split_whitespace().eq(row.split(' ')))
}

#[test]
fn the_example_gives_a_softmax() {
    let folder = tempfile::tempdir().unwrap();
    let module = include_str!("../../examples/softmax.ll");
    let ran = simulate(folder.path(), module, "--grid 2 --block 64 --compare -- f32:2x4 f32:2x4=1,2,3,4,0,0,0,0 i32=4");
    let found: Vec<f64> = ran.stdout.split_whitespace().skip(3).map(|word| word.parse().unwrap()).collect();
    let sum: f64 = (1..=4).map(|x| f64::from(x).exp()).sum();
    let expected: Vec<_> = (1..=4).map(|x| f64::from(x).exp() / sum).chain([0.25; 4]).collect();
    assert!(found.len() == 8 && found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-6), "{}", ran.stdout);
    assert!(has_row(&ran.stderr, "global stores 8 8") && ran.stderr.contains("-O0 and -O3 agree"), "{}", ran.stderr);
}

#[test]
fn ptx_runs_as_it_is_and_buffers_go_through_npy_files() {
    let folder = tempfile::tempdir().unwrap();
    let ptx = run(&mut heddle(folder.path(), &["compile", "-"]), SCALE).stdout;
    assert_eq!(simulate(folder.path(), &ptx, "--block 4 -- i32:2x2=1,-2,3,4@saved.npy i32=2").stdout, "");
    let header = format!("{:117}\n", "{'descr': '<i4', 'fortran_order': False, 'shape': (2,2,)}");
    let file = [b"\x93NUMPY\x01\0\x76\0", header.as_bytes(), &[2, -4, 6, 8].map(i32::to_le_bytes).concat()].concat();
    assert_eq!(fs::read(folder.path().join("saved.npy")).unwrap(), file);
    assert_eq!(simulate(folder.path(), &ptx, "--block 3 -- saved.npy i32=-1").stdout, "buffer 0 =\n  -2 4\n  -6 8\n");

    // A launch that fails leaves the file as it was.
    let ran = simulate(folder.path(), &ptx, "--block 5 -- saved.npy@saved.npy i32=3");
    assert!(ran.status == Some(1) && ran.stderr.contains("thread (4, 0, 0) of block (0, 0, 0): a 4-byte global load"));
    assert_eq!(fs::read(folder.path().join("saved.npy")).unwrap(), file);
    for length in [0, 9, 60, file.len() - 1] {
        fs::write(folder.path().join("cut.npy"), &file[..length]).unwrap();
        let ran = simulate(folder.path(), &ptx, "-- cut.npy i32=1");
        assert!(ran.status == Some(1) && ran.stderr.starts_with("error: cut.npy: "), "{}", ran.stderr);
    }
}

#[test]
fn an_npy_file_holds_as_many_bytes_as_its_type_and_shape_say() {
    let folder = tempfile::tempdir().unwrap();
    let status = |description: &str, length: usize| {
        let header =
            format!("{:117}\n", format!("{{'descr': {description}, 'fortran_order': False, 'shape': (4,), }}"));
        fs::write(
            folder.path().join("in.npy"),
            [b"\x93NUMPY\x01\0\x76\0", header.as_bytes(), &vec![0; length]].concat(),
        )
        .unwrap();
        simulate(folder.path(), SCALE, "-- in.npy i32=1").status
    };
    let record = "[('a', '<i2', (2, 3)), ('', '|V4'), ('>', [('x', '<f8')])]";
    for (description, size) in [("'<c8'", 8), ("'<c16'", 16), ("'<U3'", 12), ("'<M8[ns]'", 8), (record, 24)] {
        assert_eq!(status(description, 4 * size), Some(0), "{description}");
        assert_eq!([2, 8].map(|count| status(description, count * size)), [Some(1); 2], "{description}");
    }
    for unsupported in ["'>c16'", "'<f16'", "'<x16'", "'|O'", "[('a', '>f8', (2,))]", "16"] {
        assert_eq!(status(unsupported, 64), Some(1), "{unsupported}");
    }
}

#[test]
fn a_launch_that_does_not_fit_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    for (words, message) in [
        ("-- i32:1", "scale takes 2 arguments, of [8, 4] bytes, and is given 1"),
        ("-- i32:1 i64=1", "argument 1 of scale takes 4 bytes, and is given 8"),
        ("-- i32:1 u32=-1", "`-1` is not a value of its type"),
        ("-- i32:3=1,2 i32=1", "its shape has 3 elements, and 2 are given"),
        ("-- i32:99999999999x99999999999 i32=1", "not enough memory"),
        ("-- ptr=0 i32=1", "byte 0 of buffer 0, and there is none"),
        ("-- {i32:1 i32=1", "braces"),
        ("--block 33x32 -- i32:1 i32=1", "a block has 1 to 1024 threads"),
        ("--grid 0 -- i32:1 i32=1", "a grid has from"),
        ("--kernel other", "no kernel named other; it has scale"),
        ("-o out.ptx", "writes no module"),
    ] {
        let ran = simulate(folder.path(), SCALE, words);
        assert!(ran.status == Some(2) && ran.stderr.contains(message), "{words}: {}", ran.stderr);
    }
}

#[test]
fn a_failed_assertion_comes_after_what_was_printed() {
    let module = r#"@text = constant [4 x i8] c"x>0\00"
        declare i32 @vprintf(ptr, ptr)
        declare void @__assertfail(ptr, ptr, i32, ptr, i64)
        define ptx_kernel void @fails() {
          call i32 @vprintf(ptr @text, ptr null)
          call void @__assertfail(ptr @text, ptr @text, i32 12, ptr @text, i64 1)
          ret void
        }"#;
    let ran = simulate(tempfile::tempdir().unwrap().path(), module, "-q");
    assert_eq!((ran.status, ran.stdout.as_str()), (Some(1), "x>0\n"));
    assert!(ran.stderr.contains(":12: x>0: assertion `x>0` failed"), "{}", ran.stderr);
}

#[test]
fn shared_memory_is_aligned_as_declared_unless_more_is_granted() {
    let module = ".version 7.0\n.target sm_80\n.address_size 64\n.shared .align 4 .b8 tile[16];
        .visible .entry wide() {\nst.shared.u64 [tile], 1;\nret;\n}";
    let folder = tempfile::tempdir().unwrap();
    assert!(simulate(folder.path(), module, "-q").stderr.contains("(16 bytes, aligned to 4) is misaligned"));
    assert_eq!(simulate(folder.path(), module, "--shared-align 16").status, Some(0));
}

#[test]
fn compare_finds_the_pass_that_relies_on_a_false_noalias() {
    let module = "define ptx_kernel void @liar(ptr noalias %a, ptr noalias %b) {
          store i32 1, ptr %a
          store i32 2, ptr %b
          %seen = load i32, ptr %a
          %out = getelementptr i32, ptr %a, i32 1
          store i32 %seen, ptr %out
          ret void
        }";
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(simulate(folder.path(), module, "--compare -- i32:2 i32:1").status, Some(0));
    let Ran { status, stderr, .. } = simulate(folder.path(), module, "--compare -- i32:2 ptr=0");
    assert!(
        status == Some(1) && stderr.contains("in buffer 0, element 1 is 2 at -O0 and 1 when optimised"),
        "{stderr}"
    );
    assert!(stderr.contains("the difference comes with gvn-memory on @liar"), "{stderr}");
}

#[test]
#[cfg(target_os = "linux")]
fn a_gpu_is_used_through_its_driver() {
    let folder = tempfile::tempdir().unwrap();
    let mut build = std::process::Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()));
    build.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/run/mock_cuda.rs"));
    build.args(["--edition=2024", "--crate-type=cdylib", "-o"]).arg(folder.path().join("libcuda.so.1"));
    assert!(build.status().unwrap().success());
    let launch = |failure: &str, device: &str| {
        let mut command = heddle(folder.path(), &["run", "-", "--device", device]);
        command.args("--grid 1x2x3 --block 2 --shared 50000 -- i32:2=1,2 i32=3".split(' '));
        let ran = run(command.env("LD_LIBRARY_PATH", folder.path()).env("MOCK_FAIL", failure), SCALE);
        Ran { stderr: ran.stderr.replace('\n', " "), ..ran }
    };
    const CLEAN_UP: &str = "cuMemFree_v2 cuModuleUnload cuCtxPopCurrent_v2 cuDevicePrimaryCtxRelease_v2";

    let calls = format!(
        "cuInit cuDeviceGet cuDeviceGetName cuDevicePrimaryCtxRetain cuCtxPushCurrent_v2 cuModuleLoadDataEx \
        cuModuleGetFunction \"scale\" cuMemAlloc_v2 cuMemcpyHtoD_v2 cuFuncSetAttribute 8=50000 cuLaunchKernel \
        1x2x3,2x1x1,50000 cuCtxSynchronize cuMemcpyDtoH_v2 {CLEAN_UP} Ran on the Mock GPU "
    );
    let ran = launch("", "auto");
    assert_eq!(ran.status, Some(0));
    assert_eq!(ran.stdout, "buffer 0 = 3 6\n");
    assert_eq!(ran.stderr, calls);

    let Ran { status, stdout, stderr: log } = launch("cuCtxSynchronize:700", "auto");
    assert!(status == Some(1) && stdout.is_empty() && log.contains(CLEAN_UP), "{log}");
    assert!(log.contains("failed to run the kernel: the mock says no (error 700)"), "{log}");
    let log = launch("cuModuleLoadDataEx:218", "auto").stderr;
    assert!(log.contains("the log of the mock") && !log.contains("cuModuleUnload"), "{log}");

    // Without a device the simulator steps in, but a broken driver is not hidden.
    assert_eq!(launch("cuInit:100", "auto").stdout, "buffer 0 = 729 1458\n");
    assert!(launch("cuInit:100", "gpu").stderr.contains("it finds no GPU"));
    assert!(launch("cuInit:999", "auto").stderr.contains("failed to start"));
    assert!(!launch("", "simulator").stderr.contains("cuInit"));
}
