//! `--cache` and `--split-kernels`, with a script in the place of ptxas.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::common::{Ran, heddle, run};

/// Its cubin is the PTX. It notes each run, and states the version that is in the file beside it.
const PTXAS: &str = r#"#!/bin/sh
PATH=/usr/bin:/bin
[ "$1" = --version ] && exec cat "$0.version"
echo >> "$0.runs"; echo "a warning"; cp module.ptx module.cubin
"#;

const LIBRARY: &str = "@total = addrspace(1) global i32 0
@table = internal addrspace(1) constant [2 x i32] [i32 5, i32 6]
@tile = internal addrspace(3) global i32 undef
@lonely = addrspace(1) global i32 1
define internal void @bump() noinline {\natomicrmw add ptr addrspace(1) @total, i32 1 monotonic\nret void\n}
define internal i32 @look(i32 %i) noinline {
  store volatile i32 %i, ptr addrspace(3) @tile
  %cell = getelementptr i32, ptr addrspace(1) @table, i32 %i
  %value = load i32, ptr addrspace(1) %cell
  ret i32 %value
}
define ptx_kernel void @count() {\ncall void @bump()\nret void\n}
define ptx_kernel void @first(ptr %out, i32 %i) {\n%v = call i32 @look(i32 %i)\nstore i32 %v, ptr %out\nret void\n}
define ptx_kernel void @reset() {\nstore i32 0, ptr addrspace(1) @total\nret void\n}
define ptx_kernel void @second(ptr %out, i32 %i) {
  %v = call i32 @look(i32 %i)
  %more = add i32 %v, 100
  store i32 %more, ptr %out
  ret void
}
";

struct Project(tempfile::TempDir);

impl Project {
    fn new() -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        project.write("library.ll", LIBRARY);
        project.write("ptxas.version", "release 1");
        project.write("ptxas.runs", "");
        // A file that this process has had open for writing can be busy, if another thread forks meanwhile.
        project.write("ptxas.source", PTXAS);
        let copy = std::process::Command::new("cp").current_dir(&project.0).args(["ptxas.source", "ptxas"]).status();
        assert!(copy.unwrap().success());
        fs::set_permissions(project.path("ptxas"), fs::Permissions::from_mode(0o755)).unwrap();
        project
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    #[track_caller]
    fn heddle(&self, words: &str) -> Ran {
        let ran = run(&mut heddle(self.0.path(), &words.split(' ').collect::<Vec<_>>()), "");
        assert_eq!(ran.status, Some(0), "{words}: {}", ran.stderr);
        ran
    }

    /// Compiles to a cubin through the cache, and returns the line about that.
    #[track_caller]
    fn cached(&self, words: &str) -> String {
        let said = self.heddle(&format!("compile --emit cubin --ptxas ./ptxas --cache cache {words}")).stderr;
        assert!(said.contains("a warning"), "{said}");
        said.lines().find_map(|line| line.strip_prefix("cache: ")).unwrap().to_owned()
    }

    fn manifest(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    fn entries(&self) -> Vec<PathBuf> {
        let inside = |folder: &Path| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        inside(&self.path("cache")).flat_map(|shard| inside(&shard).collect::<Vec<_>>()).collect()
    }
}

const MISSES: &str = "modules 0 hit, 1 missed; cubins 0 hit, 1 missed";
const HITS: &str = "modules 1 hit, 0 missed; cubins 1 hit, 0 missed";

#[test]
fn an_entry_is_found_by_content_options_and_tools() {
    let project = Project::new();
    assert_eq!(project.cached("library.ll -o one"), MISSES);
    project.write("copy.ll", LIBRARY);
    assert_eq!(project.cached("copy.ll -o two"), HITS);
    assert_eq!(project.cached("copy.ll --out-dir batch"), HITS);
    assert_eq!(project.read("ptxas.runs"), "\n");
    let plain = project.heddle("compile library.ll").stdout;
    assert!(["one", "two", "batch/copy.cubin"].iter().all(|name| project.read(name) == plain));

    assert_eq!(project.cached("library.ll -o out -O0"), MISSES);
    assert_eq!(project.cached("library.ll -o out --arch sm_90"), MISSES);
    assert_eq!(project.cached("library.ll -o out --stats"), "cubins 1 hit, 0 missed");
    assert_eq!(
        project.cached("library.ll -o out --libdevice copy.ll"),
        "modules 0 hit, 1 missed; cubins 1 hit, 0 missed"
    );
    let reassembled = "modules 1 hit, 0 missed; cubins 0 hit, 1 missed";
    assert_eq!(project.cached("library.ll -o out --ptxas-arg=-O1"), reassembled);
    project.write("ptxas.version", "release 2");
    assert_eq!(project.cached("library.ll -o out"), reassembled);
}

#[test]
fn a_damaged_entry_is_a_miss_and_is_mended() {
    let project = Project::new();
    project.cached("library.ll -o good");
    let damages: [fn(&mut Vec<u8>); 3] = [Vec::clear, |bytes| bytes.truncate(100), |bytes| bytes[200] ^= 1];
    for damage in damages {
        for entry in project.entries() {
            let mut bytes = fs::read(&entry).unwrap();
            damage(&mut bytes);
            fs::write(entry, bytes).unwrap();
        }
        assert_eq!(project.cached("library.ll -o out"), MISSES);
        assert_eq!(project.cached("library.ll -o out"), HITS);
        assert_eq!(project.read("out"), project.read("good"));
    }
}

#[test]
fn processes_share_a_cache_that_stays_within_its_bound() {
    let project = Project::new();
    fs::create_dir(project.path("many")).unwrap();
    (0..100).for_each(|n| project.write(&format!("many/{n}.ll"), &LIBRARY.replace("100", &n.to_string())));
    for shard in 0..16 {
        fs::create_dir_all(project.path(&format!("cache/{shard:x}"))).unwrap();
        project.write(&format!("cache/{shard:x}/notes"), "");
        let abandoned = fs::File::create(project.path(&format!("cache/{shard:x}/.heddle-1-1.tmp"))).unwrap();
        abandoned.set_modified(std::time::UNIX_EPOCH).unwrap();
    }
    project.heddle("compile many -O0 --out-dir plain");
    std::thread::scope(|scope| {
        for out in ["a", "b", "c"] {
            let project = &project;
            scope.spawn(move || {
                project.heddle(&format!("compile many -O0 -j 2 --cache cache --cache-size 64K --out-dir {out}"))
            });
        }
    });
    for name in (0..100).map(|n| format!("{n}.ptx")) {
        assert!(
            ["a", "b", "c"]
                .iter()
                .all(|out| project.read(&format!("{out}/{name}")) == project.read(&format!("plain/{name}")))
        );
    }
    let size: u64 = project.entries().iter().map(|entry| fs::metadata(entry).unwrap().len()).sum();
    assert!((16 << 10..=64 << 10).contains(&size), "{size}");
    let named = |end: &str| project.entries().iter().filter(|entry| entry.to_string_lossy().ends_with(end)).count();
    assert!(named("notes") == 16 && named(".tmp") < 8);
}

#[test]
fn units_run_alone_and_kernels_that_share_a_variable_stay_together() {
    let project = Project::new();
    project.heddle("compile library.ll --split-kernels -o lib.json");
    let [count, first, second, rest] =
        ["count", "first", "second", "no-kernel"].map(|it| format!("lib.kernels/{it}.ptx"));
    let expected = json!({
        "target": "sm_75",
        "files": [count, first, second, rest],
        "kernels": { "count": count, "reset": count, "first": first, "second": second },
        "variables": { "total": count, "lonely": rest },
    });
    assert_eq!(project.manifest("lib.json"), expected);
    for (file, shown) in [(first, "buffer 0 = 6\n"), (second, "buffer 0 = 106\n")] {
        assert_eq!(project.heddle(&format!("run {file} --device simulator -- i32:1 i32=1")).stdout, shown);
    }
    project.heddle(&format!("run {count} --device simulator -k count"));

    // An address may travel from one kernel to another, and a name may be too long for a file.
    let long = "k".repeat(300);
    project.write(
        "library.ll",
        &format!(
            "define internal void @callee() {{\nret void\n}}
            define ptx_kernel void @takes(ptr %out) {{\nstore ptr @callee, ptr %out\nret void\n}}
            define ptx_kernel void @calls(ptr %callee) {{\ncall void %callee()\nret void\n}}
            define ptx_kernel void @{long}() {{\nret void\n}}"
        ),
    );
    project.heddle("compile library.ll --split-kernels -o lib.json");
    let kernels = &project.manifest("lib.json")["kernels"];
    assert!(
        kernels["calls"] == "lib.kernels/takes.ptx" && project.read(kernels[&long].as_str().unwrap()).contains(&long)
    );
    assert_eq!(fs::read_dir(project.path("lib.kernels")).unwrap().count(), 2);
}

#[test]
fn an_edit_assembles_only_the_kernel_that_it_changes() {
    let project = Project::new();
    let build = || project.cached("library.ll --split-kernels --arch sm_80,sm_90 -j 2 --out-dir out");
    assert_eq!(build(), "modules 0 hit, 2 missed; cubins 0 hit, 8 missed");
    let manifest = project.manifest("out/library.sm_90.json");
    assert_eq!(build(), "modules 2 hit, 0 missed; cubins 8 hit, 0 missed");
    assert_eq!(project.manifest("out/library.sm_90.json"), manifest);
    project.write("library.ll", &LIBRARY.replace("100", "777"));
    assert_eq!(build(), "modules 0 hit, 2 missed; cubins 6 hit, 2 missed");
    assert!(project.read("out/library.sm_90.kernels/second.cubin").contains("777"));
}
