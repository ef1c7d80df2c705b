//! Running a program that may have to be stopped, together with those that it starts.

use std::io;
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

/// Runs `command` to its end, or until `should_stop` says so, which gives `None`.
///
/// On Unix it runs in a process group of its own, and stopping it ends the whole group. So a terminal's Ctrl-C
/// reaches it only through `should_stop`.
pub fn run_until(command: &mut Command, should_stop: impl Fn() -> bool) -> io::Result<Option<ExitStatus>> {
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(command, 0);
    let mut child = command.spawn()?;
    let status = wait(&mut child, should_stop)?;
    if status.is_none() {
        stop(&mut child)?;
    }
    Ok(status)
}

fn wait(child: &mut Child, should_stop: impl Fn() -> bool) -> io::Result<Option<ExitStatus>> {
    let started = Instant::now();
    loop {
        let status = child.try_wait()?;
        if status.is_some() || should_stop() {
            return Ok(status);
        }
        // Looking late adds about a hundredth to the program's time.
        std::thread::sleep((started.elapsed() / 64).clamp(Duration::from_micros(100), Duration::from_millis(10)));
    }
}

#[cfg(unix)]
fn stop(child: &mut Child) -> io::Result<()> {
    /// How long the program has to clean up after itself.
    const GRACE: Duration = Duration::from_secs(1);
    let group = child.id() as libc::pid_t;
    // SAFETY: the call takes no pointer. The group's id is not given out again while any of its members is left.
    let send = |signal| unsafe { libc::killpg(group, signal) };
    send(libc::SIGTERM);
    let asked = Instant::now();
    wait(child, || asked.elapsed() > GRACE)?;
    send(libc::SIGKILL);
    child.wait().map(drop)
}

#[cfg(not(unix))]
fn stop(child: &mut Child) -> io::Result<()> {
    child.kill()?;
    child.wait().map(drop)
}
