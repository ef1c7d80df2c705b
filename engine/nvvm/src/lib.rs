//! Heddle behind libNVVM's C interface, which `include/nvvm.h` declares. This file is the boundary: all pointers end
//! here, and no panic passes it.
//!
//! Every function is unsafe in the same way. A pointer is null or valid for what the header says, a string ends in
//! NUL, and a program is one that `nvvmCreateProgram` gave and that has not been destroyed.

#![allow(non_snake_case)]

mod flags;
mod program;
mod shared;
mod status;

use std::borrow::Cow;
use std::ffi::{CStr, c_char, c_int};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use program::{IR_VERSION, Program};
use status::Status;

type Handle = *mut Mutex<Program>;

#[unsafe(no_mangle)]
extern "C" fn nvvmGetErrorString(code: c_int) -> *const c_char {
    status::name(code).as_ptr()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvvmVersion(major: *mut c_int, minor: *mut c_int) -> Status {
    unsafe { write_numbers([(major, 2), (minor, 0)]) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvvmIRVersion(
    major: *mut c_int,
    minor: *mut c_int,
    debug_major: *mut c_int,
    debug_minor: *mut c_int,
) -> Status {
    unsafe { write_numbers([(major, IR_VERSION.0), (minor, IR_VERSION.1), (debug_major, 3), (debug_minor, 2)]) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvvmLLVMVersion(arch: *const c_char, major: *mut c_int) -> Status {
    match unsafe { c_text(arch) }.and_then(|arch| flags::target(&arch)) {
        Some(target) => unsafe { write_numbers([(major, if target.sm < 100 { 7 } else { 22 })]) },
        None => Status::InvalidInput,
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvvmCreateProgram(handle: *mut Handle) -> Status {
    // A panic ends up in the log. This hook belongs to the library's own copy of `std`, and not to its host.
    // A `Once` could be left running for ever in a forked child.
    static IS_QUIET: AtomicBool = AtomicBool::new(false);
    if !IS_QUIET.swap(true, Relaxed) {
        std::panic::set_hook(Box::new(|_| {}));
    }
    if handle.is_null() {
        return Status::InvalidProgram;
    }
    unsafe { handle.write(Box::into_raw(Box::default())) };
    Status::Success
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvvmDestroyProgram(handle: *mut Handle) -> Status {
    match unsafe { handle.as_mut() }.map(std::mem::take).filter(|program| !program.is_null()) {
        Some(program) => {
            drop(unsafe { Box::from_raw(program) });
            Status::Success
        }
        None => Status::InvalidProgram,
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvvmAddModuleToProgram(
    handle: Handle,
    bytes: *const u8,
    size: usize,
    name: *const c_char,
) -> Status {
    unsafe { add(handle, bytes, size, name, Program::add_module) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvvmLazyAddModuleToProgram(
    handle: Handle,
    bytes: *const u8,
    size: usize,
    name: *const c_char,
) -> Status {
    unsafe { add(handle, bytes, size, name, Program::add_library) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvvmVerifyProgram(handle: Handle, count: c_int, options: *const *const c_char) -> Status {
    unsafe { with_program(handle, |program| program.verify(c_texts(count, options).as_deref())) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvvmCompileProgram(handle: Handle, count: c_int, options: *const *const c_char) -> Status {
    unsafe { with_program(handle, |program| program.compile(c_texts(count, options).as_deref())) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvvmGetCompiledResultSize(handle: Handle, size: *mut usize) -> Status {
    unsafe { with_program(handle, |program| write_size(&program.result, size)) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvvmGetCompiledResult(handle: Handle, buffer: *mut u8) -> Status {
    unsafe { with_program(handle, |program| write_text(&program.result, buffer)) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvvmGetProgramLogSize(handle: Handle, size: *mut usize) -> Status {
    unsafe { with_program(handle, |program| write_size(&program.log, size)) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvvmGetProgramLog(handle: Handle, buffer: *mut u8) -> Status {
    unsafe { with_program(handle, |program| write_text(&program.log, buffer)) }
}

unsafe fn with_program(handle: Handle, work: impl FnOnce(&mut Program) -> Status) -> Status {
    let Some(program) = (unsafe { handle.as_ref() }) else { return Status::InvalidProgram };
    let program = &mut *shared::lock(program);
    catch_unwind(AssertUnwindSafe(|| work(program))).unwrap_or_else(|_| {
        program.log = status::log_line("internal error in Heddle");
        Status::Compilation
    })
}

unsafe fn add(
    handle: Handle,
    bytes: *const u8,
    size: usize,
    name: *const c_char,
    add: fn(&mut Program, &str, &[u8]) -> Result<(), Status>,
) -> Status {
    let work = |program: &mut Program| {
        if bytes.is_null() || size == 0 || size > isize::MAX as usize {
            return Status::InvalidInput;
        }
        let (name, bytes) = unsafe { (c_text(name), std::slice::from_raw_parts(bytes, size)) };
        let name = name.as_deref().filter(|name| !name.is_empty()).unwrap_or("<unnamed>");
        add(program, name, bytes).err().unwrap_or(Status::Success)
    };
    unsafe { with_program(handle, work) }
}

unsafe fn c_text<'t>(string: *const c_char) -> Option<Cow<'t, str>> {
    (!string.is_null()).then(|| unsafe { CStr::from_ptr(string) }.to_string_lossy())
}

/// `None` if the count is negative, or if any pointer that it covers is null.
unsafe fn c_texts<'t>(count: c_int, strings: *const *const c_char) -> Option<Vec<Cow<'t, str>>> {
    let count = usize::try_from(count).ok()?;
    if count > 0 && strings.is_null() {
        return None;
    }
    (0..count).map(|index| unsafe { c_text(strings.add(index).read()) }).collect()
}

unsafe fn write_numbers<const N: usize>(numbers: [(*mut c_int, u32); N]) -> Status {
    for (place, number) in numbers.into_iter().filter(|(place, _)| !place.is_null()) {
        unsafe { place.write(number as c_int) };
    }
    Status::Success
}

unsafe fn write_size(text: &str, size: *mut usize) -> Status {
    if size.is_null() {
        return Status::InvalidInput;
    }
    unsafe { size.write(text.len() + 1) };
    Status::Success
}

unsafe fn write_text(text: &str, buffer: *mut u8) -> Status {
    if buffer.is_null() {
        return Status::InvalidInput;
    }
    unsafe {
        buffer.copy_from_nonoverlapping(text.as_ptr(), text.len());
        buffer.add(text.len()).write(0);
    }
    Status::Success
}
