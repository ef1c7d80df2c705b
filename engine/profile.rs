//! Zones for Tracy. Without the feature `tracy`, nothing here leaves any code.

#[cfg(feature = "tracy")]
mod enabled {
    use std::cell::Cell;
    use std::time::Duration;

    use tracy_client::{Client, Span, plot_name};

    pub struct Zone {
        _span: Span,
    }

    /// Lasts until it is dropped. `subject` is a function or an input, and `size` counts its instructions or bytes.
    pub fn zone(name: &str, subject: &str, size: usize) -> Zone {
        name_thread();
        let span = Client::start().span_alloc(Some(name), name, file!(), line!(), 0);
        span.emit_text(&subject[..subject.floor_char_boundary(4096)]);
        span.emit_value(size as u64);
        Zone { _span: span }
    }

    thread_local! {
        static IS_NAMED: Cell<bool> = const { Cell::new(false) };
    }

    /// The pool may be the caller's, so each thread is named when it first works.
    fn name_thread() {
        if !IS_NAMED.replace(true)
            && let Some(name) = std::thread::current().name()
        {
            Client::start().set_thread_name(name);
        }
    }

    pub fn plot_throughput(instructions: u64, time: Duration) {
        Client::start().plot(plot_name!("instructions per second"), instructions as f64 / time.as_secs_f64());
    }
}

#[cfg(not(feature = "tracy"))]
mod enabled {
    pub struct Zone;

    #[inline(always)]
    pub fn zone(_name: &str, _subject: &str, _size: usize) -> Zone {
        Zone
    }

    pub fn plot_throughput(_instructions: u64, _time: std::time::Duration) {}
}

pub use enabled::*;

/// Whether zones are recorded, and so whether their sizes are worth counting.
pub const ENABLED: bool = cfg!(feature = "tracy");
