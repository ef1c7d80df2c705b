//! Ending on Ctrl-C and similar signals, once no half-written file, scratch folder or child process is left.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use heddle::Cancel;

/// How many calls of `defer_during` are under way, and above `SIGNAL` the signal that waits for them.
static STATE: AtomicU64 = AtomicU64::new(0);
const SIGNAL: u64 = 1 << 32;

static CANCEL: OnceLock<Cancel> = OnceLock::new();

/// The token that a signal cancels, for the programs that the command runs.
pub fn cancel() -> Cancel {
    CANCEL.get_or_init(Cancel::new).clone()
}

/// A signal that comes during `work` ends the process after it. No work starts after a signal, so calls must not nest.
pub fn defer_during<R>(work: impl FnOnce() -> R) -> R {
    if STATE.fetch_update(SeqCst, SeqCst, |state| (state < SIGNAL).then_some(state + 1)).is_err() {
        park_until_exit();
    }
    let result = work();
    let state = STATE.fetch_sub(1, SeqCst) - 1;
    if state >= SIGNAL {
        #[cfg(unix)]
        unix::end_if_idle(state);
        park_until_exit();
    }
    result
}

/// The last thread to finish its work ends the process.
fn park_until_exit() -> ! {
    loop {
        std::thread::park();
    }
}

#[cfg(unix)]
pub use unix::install;

#[cfg(unix)]
mod unix {
    use libc::{c_int, sighandler_t};

    use super::{CANCEL, SIGNAL, STATE, SeqCst};

    /// How long a signal waits, in case a disk hangs. A second signal is no sign of that: `timeout` sends two.
    const GRACE_SECONDS: u32 = 5;

    /// Call it first of all, since a container's first process gets only the signals that it handles.
    pub fn install() {
        super::cancel();
        // SAFETY: the handlers use only atomics, and functions that POSIX allows them.
        unsafe {
            for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
                // Such as under `nohup`.
                if libc::signal(signal, on_signal as extern "C" fn(c_int) as sighandler_t) == libc::SIG_IGN {
                    libc::signal(signal, libc::SIG_IGN);
                }
            }
            // A file past `ulimit -f` is then an error, as on a full disk.
            libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
        }
    }

    extern "C" fn on_signal(signal: c_int) {
        let waiting = signal as u64 * SIGNAL;
        let Ok(before) = STATE.fetch_update(SeqCst, SeqCst, |state| (state < SIGNAL).then_some(state + waiting)) else {
            return;
        };
        end_if_idle(before + waiting);
        if let Some(cancel) = CANCEL.get() {
            cancel.cancel();
        }
        // SAFETY: as in `install`.
        unsafe {
            libc::signal(libc::SIGALRM, on_alarm as extern "C" fn(c_int) as sighandler_t);
            libc::alarm(GRACE_SECONDS);
        }
    }

    extern "C" fn on_alarm(_: c_int) {
        end_by((STATE.load(SeqCst) / SIGNAL) as c_int);
    }

    pub(super) fn end_if_idle(state: u64) {
        if state.is_multiple_of(SIGNAL) {
            end_by((state / SIGNAL) as c_int);
        }
    }

    fn end_by(signal: c_int) -> ! {
        // SAFETY: the only memory that these touch is the set, for which zeros are a value.
        unsafe {
            let mut none: libc::sigset_t = std::mem::zeroed();
            libc::sigemptyset(&mut none);
            libc::signal(signal, libc::SIG_DFL);
            libc::pthread_sigmask(libc::SIG_SETMASK, &none, std::ptr::null_mut());
            libc::raise(signal);
            // A container's first process outlives that.
            libc::_exit(128 + signal)
        }
    }
}
