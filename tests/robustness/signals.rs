//! SIGTERM ends the command at once, and leaves neither a scratch folder nor a child process.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use crate::common::{Folder, heddle};

const KERNEL: &str = "define ptx_kernel void @k() {\nret void\n}\n";

/// It starts a program of its own, and says which.
const SLOW_TOOL: &str = r#"sleep 600 & echo $! > "$HOME/pid.new"; mv "$HOME/pid.new" "$HOME/pid"; wait"#;

#[track_caller]
fn wait_for<T>(mut poll: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = poll() {
            return found;
        }
        assert!(started.elapsed() < Duration::from_secs(30), "it did not happen");
        std::thread::sleep(Duration::from_millis(2));
    }
}

fn terminate(id: u32) {
    // SAFETY: the call takes no pointer.
    assert_eq!(unsafe { libc::kill(id as libc::pid_t, libc::SIGTERM) }, 0);
}

fn status_of(id: &str) -> String {
    fs::read_to_string(format!("/proc/{}/status", id.trim())).unwrap_or_default()
}

#[test]
fn a_tool_is_stopped_and_its_folder_removed() {
    for line in [
        "compile a.ll --ptxas ./tool -o a.cubin",
        "compile a.ll --ptxas ./tool -o a.cubin --cache cache",
        "compile k.cu --clang ./tool",
        "run k.cu --clang ./tool",
        "reduce a.ll -- ./tool",
    ] {
        let folder = Folder::with(&[("a.ll", KERNEL), ("k.cu", ""), ("tmp/keep", "")]);
        folder.add_script("./tool", SLOW_TOOL);
        let mut command = heddle(folder.path(), &line.split(' ').collect::<Vec<_>>());
        let mut child = command.env("HOME", folder.path()).env("TMPDIR", folder.path().join("tmp")).spawn().unwrap();
        let sleeper = wait_for(|| fs::read_to_string(folder.path().join("pid")).ok());
        assert_eq!(folder.names("tmp").len(), 2, "{line}");
        // As `timeout` does.
        terminate(child.id());
        terminate(child.id());
        assert_eq!(wait_for(|| child.try_wait().unwrap()).signal(), Some(libc::SIGTERM), "{line}");
        assert_eq!(folder.names("tmp"), ["keep"], "{line}");
        wait_for(|| Some(status_of(&sleeper)).filter(|status| status.is_empty() || status.contains("zombie")));
    }
}

/// The process that `parent` has started, once it is Heddle and handles SIGTERM.
fn heddle_under(parent: &Child) -> Option<u32> {
    fs::read_dir("/proc").unwrap().flatten().find_map(|entry| {
        let id = entry.file_name().into_string().ok()?;
        let status = status_of(&id);
        let field = |name: &str| status.lines().find_map(|line| line.strip_prefix(name)).map(str::trim);
        let handled = u64::from_str_radix(field("SigCgt:")?, 16).ok()?;
        let is_ready = field("Name:")? == "heddle" && handled >> (libc::SIGTERM - 1) & 1 != 0;
        (is_ready && field("PPid:")? == parent.id().to_string()).then(|| id.parse().ok())?
    })
}

#[test]
fn a_container_s_first_process_ends() {
    let contained = || {
        let mut command = Command::new("unshare");
        command.args(["--map-root-user", "--pid", "--fork"]);
        command
    };
    if !contained().arg("true").status().is_ok_and(|status| status.success()) {
        eprintln!("not tested: this system gives no namespace for process ids");
        return;
    }
    let mut child =
        contained().args([env!("CARGO_BIN_EXE_heddle"), "compile", "-"]).stdin(Stdio::piped()).spawn().unwrap();
    terminate(wait_for(|| heddle_under(&child)));
    assert_eq!(wait_for(|| child.try_wait().unwrap()).code(), Some(128 + libc::SIGTERM));
}
