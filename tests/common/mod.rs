//! Running the `heddle` command from a test.

#![allow(dead_code, reason = "each test binary uses a part")]

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

pub struct Ran {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// The command, in an environment that leads to no libdevice.
pub fn heddle(folder: &Path, words: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_heddle"));
    command.current_dir(folder).args(words).env_clear();
    command
}

pub fn run(command: &mut Command, stdin: &str) -> Ran {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(stdin.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { status: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

/// A scratch folder to run the command in.
pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        Self(folder)
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Runs `heddle LINE` here, which must exit with `status`.
    #[track_caller]
    pub fn run(&self, line: &str, status: i32) -> Ran {
        let ran = run(&mut heddle(self.path(), &line.split(' ').collect::<Vec<_>>()), "");
        assert_eq!(ran.status, Some(status), "heddle {line}\n{}", ran.stderr);
        ran
    }

    /// Another process writes it, since a file that a thread of this one has had open may be too busy to run.
    pub fn add_script(&self, name: &str, text: &str) {
        let mut shell = Command::new("/bin/sh");
        shell.current_dir(self.path()).args(["-c", r#"mkdir -p "${0%/*}" && cat > "$0" && chmod +x "$0""#, name]);
        assert_eq!(run(&mut shell, &format!("#!/bin/sh\nPATH=/usr/bin:/bin\n{text}")).status, Some(0));
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.path().join(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path().join(name)).unwrap()
    }

    /// What a subfolder holds, sorted.
    pub fn names(&self, name: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path().join(name)).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }
}
