//! Whatever stops the command, an output is the old file or the whole new one, and nothing is left beside it.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, Stdio};

use crate::common::{Folder, heddle, run};

/// Little to read and to compile, and much to write.
fn bulky(bytes: usize) -> String {
    format!("@g = global {{ [{bytes} x i8], i8 }} {{ [{bytes} x i8] zeroinitializer, i8 1 }}")
}

#[test]
fn a_disk_that_fills_up_leaves_the_old_file() {
    let folder = Folder::with(&[("big.ll", &bulky(100_000)), ("out.ptx", "old")]);
    symlink("absent.ptx", folder.path().join("link.ptx")).unwrap();
    for name in ["out.ptx", "new.ptx", "link.ptx"] {
        let mut command = Command::new("sh");
        command.args(["-c", "ulimit -f 8 && exec \"$0\" compile big.ll -o $1", env!("CARGO_BIN_EXE_heddle"), name]);
        let ran = run(command.current_dir(folder.path()), "");
        assert!(ran.status == Some(1) && ran.stderr.contains(&format!("{name}: cannot write it")), "{}", ran.stderr);
    }
    assert_eq!(folder.read("out.ptx"), "old");
    assert_eq!(folder.names(""), ["big.ll", "link.ptx", "out.ptx"]);
    assert!(folder.run("compile big.ll -o /dev/full", 1).stderr.contains("No space left"));
    let full = fs::File::create("/dev/full").unwrap();
    assert_eq!(heddle(folder.path(), &["compile", "big.ll"]).stdout(full).output().unwrap().status.code(), Some(1));
}

#[test]
fn a_read_only_folder_is_an_error() {
    let folder = Folder::with(&[("a.ll", &bulky(1)), ("shut/out.ptx", "old")]);
    let set_mode = |name: &str, mode| fs::set_permissions(folder.path().join(name), PermissionsExt::from_mode(mode));
    // Nothing is shut to root, so then it runs as nobody, from a place that all can reach.
    fs::copy(env!("CARGO_BIN_EXE_heddle"), folder.path().join("heddle")).unwrap();
    set_mode("", 0o755).and(set_mode("a.ll", 0o644)).and(set_mode("shut", 0o555)).unwrap();
    for flags in ["-o shut/out.ptx", "--out-dir shut", "--out-dir shut/inner"] {
        let mut command = Command::new("sh");
        command.args(["-c", &format!("exec ./heddle compile a.ll {flags}")]).current_dir(folder.path());
        if fs::metadata(folder.path()).unwrap().uid() == 0 {
            command.uid(65534);
        }
        let ran = run(&mut command, "");
        assert!(ran.status == Some(1) && ran.stderr.contains("Permission denied"), "{}", ran.stderr);
    }
    assert_eq!((folder.names("shut"), &*folder.read("shut/out.ptx")), (vec!["out.ptx".to_owned()], "old"));
    set_mode("shut", 0o755).unwrap();
}

#[test]
fn a_closed_pipe_ends_the_command_quietly() {
    let folder = Folder::with(&[("big.ll", &bulky(100_000))]);
    let mut command = heddle(folder.path(), &["compile", "big.ll"]);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    let ended = child.wait_with_output().unwrap();
    assert_eq!((ended.status.code(), &*ended.stderr), (Some(0), &b""[..]));

    let mut command = heddle(folder.path(), &["compile", "big.ll", "--time-passes", "--out-dir", "out"]);
    let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stderr.take());
    assert!(child.wait().unwrap().success() && folder.read("out/big.ptx").trim_end().ends_with("};"));
}

#[test]
fn an_interrupt_leaves_only_whole_files() {
    let text = bulky(4_000_000);
    let names = (0..200).map(|index| format!("in/{index}.ll")).collect::<Vec<_>>();
    let folder = Folder::with(&names.iter().map(|name| (&**name, &*text)).collect::<Vec<_>>());
    let whole = folder.run("compile in/0.ll", 0).stdout.len() as u64;
    for signal in [libc::SIGINT, libc::SIGTERM] {
        let out = format!("out{signal}");
        fs::create_dir(folder.path().join(&out)).unwrap();
        let mut command = heddle(folder.path(), &["compile", "in", "-q", "-j", "2", "--out-dir", &out]);
        // A shell's background jobs ignore SIGINT, and their children inherit that.
        // SAFETY: `signal` may be called between a fork and an exec.
        unsafe {
            command.pre_exec(move || {
                libc::signal(signal, libc::SIG_DFL);
                Ok(())
            })
        };
        let mut child = command.spawn().unwrap();
        // The signal comes while a file is being written.
        while folder.names(&out).iter().all(|name| name.ends_with(".ptx")) {
            assert!(child.try_wait().unwrap().is_none(), "no file was seen half written");
        }
        // SAFETY: the call takes no pointer, and the child has not been waited for, so the id is still its own.
        unsafe { libc::kill(child.id() as libc::pid_t, signal) };
        assert_eq!(child.wait().unwrap().signal(), Some(signal));
        for name in folder.names(&out) {
            let length = fs::metadata(folder.path().join(&out).join(&name)).unwrap().len();
            assert!(name.ends_with(".ptx") && length == whole, "{name} has {length} bytes");
        }
    }
}

#[test]
fn an_output_may_have_the_longest_name() {
    let folder = Folder::with(&[("a.ll", &bulky(1))]);
    let name = "n".repeat(255);
    folder.run(&format!("compile a.ll -o {name}"), 0);
    assert!(folder.read(&name).contains(".global"));
}

#[test]
fn an_output_keeps_its_permissions() {
    let folder = Folder::with(&[("a.ll", &bulky(1)), ("out.ptx", "old")]);
    let path = folder.path().join("out.ptx");
    for mode in [0o600, 0o666, 0o444] {
        fs::set_permissions(&path, PermissionsExt::from_mode(mode)).unwrap();
        folder.run("compile a.ll -o out.ptx", 0);
        assert_eq!(fs::metadata(&path).unwrap().mode() & 0o777, mode);
    }
    folder.run("compile a.ll -o new.ptx", 0);
    let [new, usual] = ["new.ptx", "a.ll"].map(|name| fs::metadata(folder.path().join(name)).unwrap().mode());
    assert_eq!(new, usual);
}

#[test]
fn another_process_with_the_same_id_keeps_its_temporary_file() {
    let folder = Folder::with(&[("a.ll", &bulky(1))]);
    let script = "echo theirs > .heddle-$$-0.tmp; exec \"$0\" compile a.ll -o a.ptx";
    let mut command = Command::new("sh");
    command.args(["-c", script, env!("CARGO_BIN_EXE_heddle")]).current_dir(folder.path());
    assert_eq!(run(&mut command, "").status, Some(0));
    assert_eq!(folder.read(&folder.names("")[0]), "theirs\n");
}

#[test]
fn an_input_or_a_library_that_is_saved_meanwhile_changes_nothing() {
    let padding = "; padding\n".repeat(20_000);
    let library = |value: u32| format!("define i32 @g() {{\nret i32 {value}\n}}\n");
    let module = padding + "declare i32 @g()\ndefine i32 @f() {\n%v = call i32 @g()\nret i32 %v\n}\n";
    let folder = Folder::with(&[("a.ll", &module), ("library.ll", &library(1111)), ("edited.ll", &library(2222))]);
    // Clang runs after the other inputs are read, and before they are compiled.
    let script = r#"for word; do [ "$last" = -MF ] && : > "$word"; last=$word; done; echo 'declare void @h()'
        [ -f edited.ll ] && : > a.ll && cat edited.ll > library.ll && rm edited.ll; exit 0"#;
    folder.add_script("./clang", script);
    let line = "compile a.ll b.cu --clang ./clang --libdevice library.ll --cache cache";
    let first = folder.run(line, 0).stdout;
    assert!(first.contains("1111"), "{first}");
    fs::write(folder.path().join("a.ll"), module).unwrap();
    assert!(folder.run(line, 0).stdout.contains("2222"));
    fs::write(folder.path().join("library.ll"), library(1111)).unwrap();
    assert_eq!(folder.run(line, 0).stdout, first);
}
