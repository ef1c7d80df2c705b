//! Stopping a compilation from another thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::{Error, ErrorKind, Result};

/// A cancellation token, which stops every compilation that has it in [`Options::cancel`](crate::Options::cancel).
///
/// Its clones share its state. A compilation checks it before each pass, and a batch before each module.
///
/// ```
/// use heddle::{Cancel, Engine, ErrorKind, Input, Options};
///
/// let cancel = Cancel::new();
/// let options = Options { cancel: Some(cancel.clone()), ..Options::default() };
/// cancel.cancel(); // from any thread, at any time
/// let result = Engine::new().compile(&[Input::new("k.ll", "define void @f() {\n ret void\n}")], &options);
/// assert_eq!(result.unwrap_err().kind, ErrorKind::Cancelled);
/// ```
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    /// A token that is not yet cancelled.
    pub fn new() -> Self {
        Self::default()
    }

    /// Cancels, for good. The engine stays usable.
    pub fn cancel(&self) {
        self.0.store(true, Relaxed);
    }

    /// Whether it has been cancelled.
    pub fn is_cancelled(&self) -> bool {
        self.0.load(Relaxed)
    }
}

#[inline]
pub(crate) fn check(cancel: &Option<Cancel>) -> Result<()> {
    match cancel {
        Some(cancel) if cancel.is_cancelled() => Err(Error::new(ErrorKind::Cancelled, "the compilation was cancelled")),
        _ => Ok(()),
    }
}
