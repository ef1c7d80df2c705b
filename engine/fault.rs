//! Turning a panic into an error, so that a fault of Heddle's does not end its host.

use std::panic::{AssertUnwindSafe, catch_unwind};

use heddle_components::prelude::*;

pub enum Fault {
    Error(Error),
    Panic(String),
}

impl Fault {
    pub fn during(self, step: &str) -> Error {
        match self {
            Self::Error(error) => error,
            Self::Panic(message) => Error::new(ErrorKind::Internal, format!("internal error in {step}: {message}")),
        }
    }
}

pub fn guarded<R>(work: impl FnOnce() -> Result<R>) -> Result<R, Fault> {
    let panic = match catch_unwind(AssertUnwindSafe(work)) {
        Ok(result) => return result.map_err(Fault::Error),
        Err(panic) => panic,
    };
    let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    Err(Fault::Panic(message.unwrap_or("a panic").to_owned()))
}
