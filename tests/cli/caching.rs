//! `--cache` and `--split-kernels`, with a script in the place of ptxas.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};
use walkdir::WalkDir;

use crate::common::{Folder, Ran};

/// Its cubin is the PTX. It notes each run, and states the version that is in the file beside it.
const PTXAS: &str = r#"[ "$1" = --version ] && exec cat "$0.version"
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

impl Folder {
    fn with_library() -> Self {
        let folder = Self::with(&[("library.ll", LIBRARY), ("ptxas.version", "release 1"), ("ptxas.runs", "")]);
        folder.add_script("./ptxas", PTXAS);
        folder
    }

    #[track_caller]
    fn succeed(&self, line: &str) -> Ran {
        self.run(line, 0)
    }

    /// Compiles to a cubin through the cache, and returns the line about that.
    #[track_caller]
    fn cached(&self, words: &str) -> String {
        let stderr = self.succeed(&format!("compile --emit cubin --ptxas ./ptxas --cache cache {words}")).stderr;
        assert!(stderr.contains("a warning"), "{stderr}");
        stderr.lines().find_map(|line| line.strip_prefix("cache: ")).unwrap().to_owned()
    }

    fn manifest(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    fn cache_files(&self) -> Vec<PathBuf> {
        let files = WalkDir::new(self.path().join("cache")).min_depth(2).into_iter();
        files.map(|file| file.unwrap().into_path()).collect()
    }
}

const MISSES: &str = "modules 0 hit, 1 missed; cubins 0 hit, 1 missed";
const HITS: &str = "modules 1 hit, 0 missed; cubins 1 hit, 0 missed";

#[test]
fn an_entry_is_found_by_content_options_and_tools() {
    let folder = Folder::with_library();
    assert_eq!(folder.cached("library.ll -o one"), MISSES);
    folder.write("copy.ll", LIBRARY);
    assert_eq!(folder.cached("copy.ll -o two"), HITS);
    assert_eq!(folder.cached("copy.ll --out-dir batch"), HITS);
    assert_eq!(folder.read("ptxas.runs"), "\n");
    let plain = folder.succeed("compile library.ll").stdout;
    assert!(["one", "two", "batch/copy.cubin"].iter().all(|name| folder.read(name) == plain));

    assert_eq!(folder.cached("library.ll -o out -O0"), MISSES);
    assert_eq!(folder.cached("library.ll -o out --arch sm_90"), MISSES);
    assert_eq!(folder.cached("library.ll -o out --stats"), "cubins 1 hit, 0 missed");
    assert_eq!(
        folder.cached("library.ll -o out --libdevice copy.ll"),
        "modules 0 hit, 1 missed; cubins 1 hit, 0 missed"
    );
    let reassembled = "modules 1 hit, 0 missed; cubins 0 hit, 1 missed";
    assert_eq!(folder.cached("library.ll -o out --ptxas-arg=-O1"), reassembled);
    folder.write("ptxas.version", "release 2");
    assert_eq!(folder.cached("library.ll -o out"), reassembled);
}

#[test]
fn a_damaged_entry_is_a_miss_and_is_written_again() {
    let folder = Folder::with_library();
    folder.cached("library.ll -o good");
    let damages: [fn(&mut Vec<u8>); 3] = [Vec::clear, |bytes| bytes.truncate(100), |bytes| bytes[200] ^= 1];
    for damage in damages {
        for entry in folder.cache_files() {
            let mut bytes = fs::read(&entry).unwrap();
            damage(&mut bytes);
            fs::write(entry, bytes).unwrap();
        }
        assert_eq!(folder.cached("library.ll -o out"), MISSES);
        assert_eq!(folder.cached("library.ll -o out"), HITS);
        assert_eq!(folder.read("out"), folder.read("good"));
    }
}

#[test]
fn processes_share_a_cache_that_stays_within_its_bound() {
    let folder = Folder::with_library();
    fs::create_dir(folder.path().join("many")).unwrap();
    for number in 0..100 {
        folder.write(&format!("many/{number}.ll"), &LIBRARY.replace("100", &number.to_string()));
    }
    for shard in 0..16 {
        fs::create_dir_all(folder.path().join(format!("cache/{shard:x}"))).unwrap();
        folder.write(&format!("cache/{shard:x}/notes"), "");
        let abandoned = fs::File::create(folder.path().join(format!("cache/{shard:x}/.heddle-1-1.tmp"))).unwrap();
        abandoned.set_modified(std::time::UNIX_EPOCH).unwrap();
    }
    folder.succeed("compile many -O0 --out-dir plain");
    std::thread::scope(|scope| {
        for out in ["a", "b", "c"] {
            let folder = &folder;
            scope.spawn(move || {
                folder.succeed(&format!("compile many -O0 -j 2 --cache cache --cache-size 64K --out-dir {out}"))
            });
        }
    });
    for number in 0..100 {
        let uncached = folder.read(&format!("plain/{number}.ptx"));
        for out in ["a", "b", "c"] {
            assert_eq!(folder.read(&format!("{out}/{number}.ptx")), uncached);
        }
    }
    let size: u64 = folder.cache_files().iter().map(|entry| fs::metadata(entry).unwrap().len()).sum();
    assert!((16 << 10..=64 << 10).contains(&size), "{size}");
    let named = |end: &str| folder.cache_files().iter().filter(|entry| entry.to_string_lossy().ends_with(end)).count();
    assert!(named("notes") == 16 && named(".tmp") < 8);
}

#[test]
fn units_run_alone_and_kernels_that_share_a_variable_stay_together() {
    let folder = Folder::with_library();
    folder.succeed("compile library.ll --split-kernels -o lib.json");
    let [count, first, second, rest] =
        ["count", "first", "second", "no-kernel"].map(|name| format!("lib.kernels/{name}.ptx"));
    let expected = json!({
        "target": "sm_75",
        "files": [count, first, second, rest],
        "kernels": { "count": count, "reset": count, "first": first, "second": second },
        "variables": { "total": count, "lonely": rest },
    });
    assert_eq!(folder.manifest("lib.json"), expected);
    for (file, shown) in [(first, "buffer 0 = 6\n"), (second, "buffer 0 = 106\n")] {
        assert_eq!(folder.succeed(&format!("run {file} --device simulator -- i32:1 i32=1")).stdout, shown);
    }
    folder.succeed(&format!("run {count} --device simulator -k count"));

    // An address may travel from one kernel to another, and a name may be too long for a file.
    let long = "k".repeat(300);
    folder.write(
        "library.ll",
        &format!(
            "define internal void @callee() {{\nret void\n}}
            define ptx_kernel void @takes(ptr %out) {{\nstore ptr @callee, ptr %out\nret void\n}}
            define ptx_kernel void @calls(ptr %callee) {{\ncall void %callee()\nret void\n}}
            define ptx_kernel void @{long}() {{\nret void\n}}"
        ),
    );
    folder.succeed("compile library.ll --split-kernels -o lib.json");
    let kernels = &folder.manifest("lib.json")["kernels"];
    assert!(
        kernels["calls"] == "lib.kernels/takes.ptx" && folder.read(kernels[&long].as_str().unwrap()).contains(&long)
    );
    assert_eq!(fs::read_dir(folder.path().join("lib.kernels")).unwrap().count(), 2);
}

#[test]
fn an_edit_assembles_only_the_kernel_that_it_changes() {
    let folder = Folder::with_library();
    let build = || folder.cached("library.ll --split-kernels --arch sm_80,sm_90 -j 2 --out-dir out");
    assert_eq!(build(), "modules 0 hit, 2 missed; cubins 0 hit, 8 missed");
    let manifest = folder.manifest("out/library.sm_90.json");
    assert_eq!(build(), "modules 2 hit, 0 missed; cubins 8 hit, 0 missed");
    assert_eq!(folder.manifest("out/library.sm_90.json"), manifest);
    folder.write("library.ll", &LIBRARY.replace("100", "777"));
    assert_eq!(build(), "modules 0 hit, 2 missed; cubins 6 hit, 2 missed");
    assert!(folder.read("out/library.sm_90.kernels/second.cubin").contains("777"));
}
