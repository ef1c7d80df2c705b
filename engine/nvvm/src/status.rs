//! libNVVM's result codes, and the wording of its logs.

use std::ffi::{CStr, c_int};

use heddle::{Error, ErrorKind};

/// `nvvmResult`, without the code for a failure to create a program, which cannot happen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub enum Status {
    Success = 0,
    OutOfMemory = 1,
    IrVersionMismatch = 3,
    InvalidInput = 4,
    InvalidProgram = 5,
    InvalidIr = 6,
    InvalidOption = 7,
    NoModuleInProgram = 8,
    Compilation = 9,
}

pub fn name(code: c_int) -> &'static CStr {
    const NAMES: [&CStr; 10] = [
        c"NVVM_SUCCESS",
        c"NVVM_ERROR_OUT_OF_MEMORY",
        c"NVVM_ERROR_PROGRAM_CREATION_FAILURE",
        c"NVVM_ERROR_IR_VERSION_MISMATCH",
        c"NVVM_ERROR_INVALID_INPUT",
        c"NVVM_ERROR_INVALID_PROGRAM",
        c"NVVM_ERROR_INVALID_IR",
        c"NVVM_ERROR_INVALID_OPTION",
        c"NVVM_ERROR_NO_MODULE_IN_PROGRAM",
        c"NVVM_ERROR_COMPILATION",
    ];
    NAMES.get(code as usize).unwrap_or(&c"NVVM_ERROR not found")
}

/// Why a program was not verified or compiled.
pub struct Refusal {
    /// `None` for bad input, whose code depends on the function that was called.
    pub status: Option<Status>,
    pub log: String,
}

impl Refusal {
    pub fn new(status: Status, message: &str) -> Self {
        Self { status: Some(status), log: log_line(message) }
    }

    pub fn bad_input(module: &str, message: &str) -> Self {
        Self { status: None, log: format!("{module}: error: {message}\n") }
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        if error.kind == ErrorKind::Options {
            return Self::new(Status::InvalidOption, &error.message);
        }
        let module = error.file.as_deref().unwrap_or("libnvvm ");
        let function = error.function.as_ref().map(|name| format!(" (in @{name})")).unwrap_or_default();
        let message = format!("{}{function}", error.message);
        let Some(at) = &error.position else { return Self::bad_input(module, &message) };
        let stage = if error.kind == ErrorKind::Invalid { "parse" } else { "error:" };
        Self { status: None, log: format!("{module} ({}, {}): {stage} {message}\n", at.line, at.column) }
    }
}

pub fn log_line(message: &str) -> String {
    format!("libnvvm : error: {message}\n")
}
