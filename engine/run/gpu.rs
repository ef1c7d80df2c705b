//! Launches through the CUDA driver, which is loaded at run time.
//!
//! Every `unsafe` block here calls a function of the driver with the signature that its API documents, and with
//! pointers that are valid for the length of the call.

use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::ptr::null_mut;

use libloading::Library;

use super::arguments::Parameters;
use super::{Failure, FailureKind, Launch, Report};

const LIBRARY: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

// Values of `CUresult`.
const STUB_LIBRARY: c_int = 34;
const NO_DEVICE: c_int = 100;
const INVALID_PTX: c_int = 218;
const ILLEGAL_ADDRESS: c_int = 700;
const ASSERTION_FAILED: c_int = 710;
const MISALIGNED_ADDRESS: c_int = 716;
const LAUNCH_FAILED: c_int = 719;
// Of `CUjit_option`.
const ERROR_LOG: c_int = 5;
const ERROR_LOG_BYTES: c_int = 6;
/// Of `CUfunction_attribute`. A kernel must ask for more than 48 KiB.
const MOST_DYNAMIC_SHARED: c_int = 8;

type Handle = *mut c_void;

macro_rules! driver {
    ($($field:ident = $symbol:literal ($($parameter:ty),*);)*) => {
        struct Driver {
            $($field: unsafe extern "system" fn($($parameter),*) -> c_int,)*
        }

        impl Driver {
            fn new(library: &Library) -> Result<Self, libloading::Error> {
                // SAFETY: the types are the API's, and the library is never unloaded.
                unsafe { Ok(Self { $($field: *library.get($symbol.as_bytes())?,)* }) }
            }
        }
    };
}

driver! {
    initialise = "cuInit"(c_uint);
    describe_error = "cuGetErrorString"(c_int, *mut *const c_char);
    device = "cuDeviceGet"(*mut c_int, c_int);
    device_name = "cuDeviceGetName"(*mut u8, c_int, c_int);
    retain_context = "cuDevicePrimaryCtxRetain"(*mut Handle, c_int);
    release_context = "cuDevicePrimaryCtxRelease_v2"(c_int);
    push_context = "cuCtxPushCurrent_v2"(Handle);
    pop_context = "cuCtxPopCurrent_v2"(*mut Handle);
    synchronise = "cuCtxSynchronize"();
    load_module = "cuModuleLoadDataEx"(*mut Handle, *const c_char, c_uint, *mut c_int, *mut *mut c_void);
    unload_module = "cuModuleUnload"(Handle);
    function = "cuModuleGetFunction"(*mut Handle, Handle, *const c_char);
    set_attribute = "cuFuncSetAttribute"(Handle, c_int, c_int);
    allocate = "cuMemAlloc_v2"(*mut u64, usize);
    free = "cuMemFree_v2"(u64);
    upload = "cuMemcpyHtoD_v2"(u64, *const u8, usize);
    download = "cuMemcpyDtoH_v2"(*mut u8, u64, usize);
    launch = "cuLaunchKernel"(Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle, *mut Handle, *mut Handle);
}

/// The first device, with a hold on its primary context.
pub struct Gpu {
    driver: Driver,
    device: c_int,
    /// A handle, which any thread may use.
    context: usize,
    name: String,
}

/// What one launch has taken from the driver, and gives back however it ends.
struct Resources<'g> {
    driver: &'g Driver,
    module: Handle,
    addresses: Vec<u64>,
}

/// What the driver loads a module from.
pub enum Image<'i> {
    Ptx(&'i str),
    Cubin(&'i [u8]),
}

fn text_of(bytes: &[u8]) -> String {
    CStr::from_bytes_until_nul(bytes).map_or_else(|_| String::new(), |text| text.to_string_lossy().into_owned())
}

fn c_string(text: &str) -> Result<CString, Failure> {
    CString::new(text).map_err(|_| Failure::new(FailureKind::Invalid, "the PTX holds a zero byte"))
}

impl Driver {
    fn check(&self, action: &str, status: c_int) -> Result<(), Failure> {
        let kind = match status {
            0 => return Ok(()),
            INVALID_PTX => FailureKind::Invalid,
            ILLEGAL_ADDRESS | MISALIGNED_ADDRESS => FailureKind::Fault,
            ASSERTION_FAILED | LAUNCH_FAILED => FailureKind::Trap,
            _ => FailureKind::Driver,
        };
        let mut text = std::ptr::null();
        // SAFETY: on success, the driver gives a static C string.
        let reason = unsafe { ((self.describe_error)(status, &mut text) == 0).then(|| CStr::from_ptr(text)) };
        let reason = reason.unwrap_or(c"unknown error").to_string_lossy();
        Err(Failure::new(kind, format!("the CUDA driver failed to {action}: {reason} (error {status})")))
    }
}

impl Gpu {
    /// None where there is no driver or no device.
    pub fn open() -> Result<Option<Self>, Failure> {
        // SAFETY: loading runs the library's initialisers, which is what any CUDA program does.
        let Ok(library) = (unsafe { Library::new(LIBRARY) }) else { return Ok(None) };
        let driver = Driver::new(&library);
        // The driver starts threads of its own, so it must stay loaded.
        std::mem::forget(library);
        let driver =
            driver.map_err(|error| Failure::new(FailureKind::Driver, format!("cannot use {LIBRARY}: {error}")))?;
        let mut device = 0;
        let mut context = null_mut();
        let mut name = [0; 256];
        // SAFETY: see the head of the file.
        unsafe {
            match (driver.initialise)(0) {
                NO_DEVICE | STUB_LIBRARY => return Ok(None),
                status => driver.check("start", status)?,
            }
            driver.check("find a device", (driver.device)(&mut device, 0))?;
            driver.check("name the device", (driver.device_name)(name.as_mut_ptr(), 255, device))?;
            driver.check("open the device", (driver.retain_context)(&mut context, device))?;
        }
        Ok(Some(Self { driver, device, context: context as usize, name: text_of(&name) }))
    }

    pub fn launch(&self, image: Image, launch: &Launch, parameters: Parameters) -> Result<Report, Failure> {
        let driver = &self.driver;
        // SAFETY: see the head of the file.
        driver.check("enter the context", unsafe { (driver.push_context)(self.context as Handle) })?;
        let mut resources = Resources { driver, module: null_mut(), addresses: Vec::new() };
        let function = resources.load(image, &launch.kernel)?;
        resources.run(function, launch, parameters)?;
        Ok(Report { device: self.name.clone(), printed: String::new(), counts: None })
    }
}

impl Resources<'_> {
    fn load(&mut self, image: Image, kernel: &str) -> Result<Handle, Failure> {
        let driver = self.driver;
        let (action, image) = match image {
            Image::Ptx(text) => ("load the PTX", c_string(text)?.into_bytes_with_nul()),
            Image::Cubin(bytes) => ("load the cubin", bytes.to_vec()),
        };
        let kernel = c_string(kernel)?;
        let mut log = vec![0u8; 8192];
        let mut function = null_mut();
        let mut options = [ERROR_LOG, ERROR_LOG_BYTES];
        let mut values = [log.as_mut_ptr().cast(), (log.len() - 1) as Handle];
        // SAFETY: see the head of the file.
        unsafe {
            let status = (driver.load_module)(
                &mut self.module,
                image.as_ptr().cast(),
                2,
                options.as_mut_ptr(),
                values.as_mut_ptr(),
            );
            driver.check(action, status).map_err(|failure| {
                self.module = null_mut();
                Failure::new(failure.kind, format!("{failure}\n{}", text_of(&log)).trim_end())
            })?;
            driver.check("find the kernel", (driver.function)(&mut function, self.module, kernel.as_ptr()))?;
        }
        Ok(function)
    }

    fn run(&mut self, function: Handle, launch: &Launch, parameters: Parameters) -> Result<(), Failure> {
        let driver = self.driver;
        let &Launch { grid, block, shared_bytes, .. } = launch;
        // SAFETY: see the head of the file. Each parameter has the size that the kernel declares.
        unsafe {
            for buffer in &parameters.buffers {
                let mut address = 0;
                driver.check("allocate a buffer", (driver.allocate)(&mut address, buffer.len().max(1)))?;
                self.addresses.push(address);
                driver.check("fill a buffer", (driver.upload)(address, buffer.as_ptr(), buffer.len()))?;
            }
            if shared_bytes > 0 {
                let status = (driver.set_attribute)(function, MOST_DYNAMIC_SHARED, shared_bytes as c_int);
                driver.check("reserve the shared memory", status)?;
            }
            let mut values = parameters.values(&self.addresses);
            let mut pointers: Vec<Handle> = values.iter_mut().map(|value| value.as_mut_ptr().cast()).collect();
            let [x, y, z] = grid;
            let [width, height, depth] = block;
            let list = pointers.as_mut_ptr();
            let status =
                (driver.launch)(function, x, y, z, width, height, depth, shared_bytes, null_mut(), list, null_mut());
            driver.check("launch the kernel", status)?;
            driver.check("run the kernel", (driver.synchronise)())?;
            for (buffer, &address) in parameters.buffers.into_iter().zip(&self.addresses) {
                driver.check("read a buffer", (driver.download)(buffer.as_mut_ptr(), address, buffer.len()))?;
            }
        }
        Ok(())
    }
}

impl Drop for Resources<'_> {
    fn drop(&mut self) {
        // SAFETY: each was taken from the driver and is given back once. After a fault these fail, harmlessly.
        unsafe {
            for &address in &self.addresses {
                (self.driver.free)(address);
            }
            if !self.module.is_null() {
                (self.driver.unload_module)(self.module);
            }
            (self.driver.pop_context)(&mut null_mut());
        }
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        // SAFETY: `open` retained it.
        unsafe { (self.driver.release_context)(self.device) };
    }
}
