//! Puts off Ctrl-C and its kin until the files that are being written are whole, and none is left beside its place.

use std::sync::Once;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

/// How many writes are under way, and above `SIGNAL` the signal that waits for them.
static STATE: AtomicU64 = AtomicU64::new(0);
const SIGNAL: u64 = 1 << 32;

/// A signal that comes during `write` ends the process after it. No write starts after a signal.
pub fn put_off<R>(write: impl FnOnce() -> R) -> R {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(install);
    while STATE.fetch_update(SeqCst, SeqCst, |state| (state < SIGNAL).then_some(state + 1)).is_err() {
        std::thread::park();
    }
    let result = write();
    end_if_due(STATE.fetch_sub(1, SeqCst) - 1);
    result
}

fn install() {
    // SAFETY: the handler uses only an atomic, `signal` and `raise`, which a handler may.
    unsafe {
        for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
            // Such as under `nohup`.
            if libc::signal(signal, on_signal as extern "C" fn(libc::c_int) as libc::sighandler_t) == libc::SIG_IGN {
                libc::signal(signal, libc::SIG_IGN);
            }
        }
        // A file past `ulimit -f` is then an error, as on a full disk.
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
    }
}

extern "C" fn on_signal(signal: libc::c_int) {
    let waiting = signal as u64 * SIGNAL;
    // A second signal does not wait, in case the disk hangs.
    let first = STATE.fetch_update(SeqCst, SeqCst, |state| (state < SIGNAL).then_some(state + waiting));
    end_if_due(waiting + first.unwrap_or(0));
}

fn end_if_due(state: u64) {
    if state >= SIGNAL && state.is_multiple_of(SIGNAL) {
        let signal = (state / SIGNAL) as libc::c_int;
        // SAFETY: neither call touches the program's memory.
        unsafe {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
}
