//! A stand-in for the CUDA driver, which the tests build as `libcuda.so.1`.
//!
//! It prints each call, and `MOCK_FAIL=NAME:STATUS` makes one fail. Device addresses are not host addresses, and
//! whatever kernel it is asked for multiplies the words of its first argument by its second.

use std::ffi::{CStr, c_char};
use std::sync::Mutex;

static BUFFERS: Mutex<Vec<Vec<u8>>> = Mutex::new(Vec::new());

fn with_buffer(address: u64, action: impl FnOnce(&mut [u8])) {
    action(&mut BUFFERS.lock().unwrap()[(address >> 40) as usize - 1][address as u32 as usize..]);
}

unsafe fn put_text(to: *mut u8, text: &CStr) {
    unsafe { to.copy_from(text.as_ptr().cast(), text.count_bytes() + 1) };
}

macro_rules! functions {
    ($($name:ident($($parameter:ident: $ty:ty),*) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        #[allow(unused_unsafe, unused_variables)]
        pub unsafe extern "C" fn $name($($parameter: $ty),*) -> i32 {
            eprintln!("{}", stringify!($name));
            unsafe { $body };
            let failure = std::env::var("MOCK_FAIL").unwrap_or_default();
            failure.strip_prefix(concat!(stringify!($name), ":")).map_or(0, |status| status.parse().unwrap())
        }
    )*};
}

functions! {
    cuInit(flags: u32) {}
    cuGetErrorString(status: i32, text: *mut *const c_char) { *text = c"the mock says no".as_ptr() }
    cuDeviceGet(device: *mut i32, ordinal: i32) { *device = 7 }
    cuDeviceGetName(name: *mut u8, length: i32, device: i32) { put_text(name, c"Mock GPU") }
    cuDevicePrimaryCtxRetain(context: *mut usize, device: i32) { *context = 100 + device as usize }
    cuDevicePrimaryCtxRelease_v2(device: i32) { assert_eq!(device, 7) }
    cuCtxPushCurrent_v2(context: usize) { assert_eq!(context, 107) }
    cuCtxPopCurrent_v2(context: *mut usize) { *context = 107 }
    cuCtxSynchronize() {}
    cuModuleLoadDataEx(module: *mut usize, ptx: *const c_char, count: u32, options: *const [i32; 2], values: *const *mut u8) {
        assert!(CStr::from_ptr(ptx).to_string_lossy().contains(".entry") && count == 2 && *options == [5, 6]);
        put_text(*values, c"the log of the mock");
        *module = 1;
    }
    cuModuleUnload(module: usize) {}
    cuModuleGetFunction(function: *mut usize, module: usize, name: *const c_char) { eprintln!("{:?}", CStr::from_ptr(name)) }
    cuFuncSetAttribute(function: usize, attribute: i32, value: i32) { eprintln!("{attribute}={value}") }
    cuMemAlloc_v2(address: *mut u64, size: usize) {
        let mut buffers = BUFFERS.lock().unwrap();
        buffers.push(vec![0; size]);
        *address = (buffers.len() as u64) << 40;
    }
    cuMemFree_v2(address: u64) {}
    cuMemcpyHtoD_v2(to: u64, from: *const u8, size: usize) { with_buffer(to, |to| to[..size].as_mut_ptr().copy_from(from, size)) }
    cuMemcpyDtoH_v2(to: *mut u8, from: u64, size: usize) { with_buffer(from, |from| to.copy_from(from[..size].as_ptr(), size)) }
    cuLaunchKernel(
        function: usize, x: u32, y: u32, z: u32, width: u32, height: u32, depth: u32, shared: u32, stream: usize,
        parameters: *const [*const u8; 2], extra: usize
    ) {
        eprintln!("{x}x{y}x{z},{width}x{height}x{depth},{shared}");
        let address = (*parameters)[0].cast::<u64>().read_unaligned();
        let factor = (*parameters)[1].cast::<u32>().read_unaligned();
        with_buffer(address, |bytes| {
            bytes.as_chunks_mut().0.iter_mut().for_each(|word| *word = (u32::from_le_bytes(*word) * factor).to_le_bytes());
        });
    }
}
