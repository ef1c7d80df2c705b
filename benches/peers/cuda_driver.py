"""The part of the CUDA driver API that timing needs. All work goes to the first device's default stream."""

import ctypes
from ctypes import POINTER, byref, c_char_p, c_float, c_int, c_size_t, c_uint, c_uint64, c_void_p
from dataclasses import dataclass
from typing import Any

ERROR_STUB_LIBRARY = 34
ERROR_NO_DEVICE = 100
DEVICE_COMPUTE_CAPABILITY_MAJOR = 75
DEVICE_COMPUTE_CAPABILITY_MINOR = 76
FUNCTION_LOCAL_SIZE_BYTES = 3
FUNCTION_NUM_REGS = 4
FUNCTION_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8

SIGNATURES: dict[str, list[Any]] = {
    "cuInit": [c_uint],
    "cuGetErrorString": [c_int, POINTER(c_char_p)],
    "cuDeviceGet": [POINTER(c_int), c_int],
    "cuDeviceGetName": [c_char_p, c_int, c_int],
    "cuDeviceGetAttribute": [POINTER(c_int), c_int, c_int],
    "cuDevicePrimaryCtxRetain": [POINTER(c_void_p), c_int],
    "cuCtxPushCurrent_v2": [c_void_p],
    "cuModuleLoadData": [POINTER(c_void_p), c_char_p],
    "cuModuleGetFunction": [POINTER(c_void_p), c_void_p, c_char_p],
    "cuFuncGetAttribute": [POINTER(c_int), c_int, c_void_p],
    "cuFuncSetAttribute": [c_void_p, c_int, c_int],
    "cuMemAlloc_v2": [POINTER(c_uint64), c_size_t],
    "cuMemcpyHtoD_v2": [c_uint64, c_char_p, c_size_t],
    "cuMemcpyDtoH_v2": [c_void_p, c_uint64, c_size_t],
    "cuMemcpyDtoD_v2": [c_uint64, c_uint64, c_size_t],
    "cuLaunchKernel": [c_void_p, *[c_uint] * 7, c_void_p, POINTER(c_void_p), POINTER(c_void_p)],
    "cuEventCreate": [POINTER(c_void_p), c_uint],
    "cuEventRecord": [c_void_p, c_void_p],
    "cuEventSynchronize": [c_void_p],
    "cuEventElapsedTime": [POINTER(c_float), c_void_p, c_void_p],
}


class DriverError(Exception):
    """There is no GPU, or a call of the driver failed."""


@dataclass(frozen=True)
class Launch:
    grid: tuple[int, ...] = (1, 1, 1)
    block: tuple[int, ...] = (1, 1, 1)
    shared: int = 0


class Gpu:
    """What it allocates and loads lasts until the process ends."""

    def __init__(self) -> None:
        try:
            library = ctypes.CDLL("libcuda.so.1")
        except OSError as error:
            raise DriverError(f"timing needs an NVIDIA GPU, and there is no CUDA driver: {error}") from error
        self.functions = {name: getattr(library, name) for name in SIGNATURES}
        for name, parameters in SIGNATURES.items():
            self.functions[name].argtypes = parameters
        status = self.functions["cuInit"](0)
        if status in (ERROR_NO_DEVICE, ERROR_STUB_LIBRARY):
            raise DriverError("timing needs an NVIDIA GPU, and the CUDA driver finds none")
        self.check("cuInit", status)

        self.device = c_int()
        self.call("cuDeviceGet", byref(self.device), 0)
        self.call("cuCtxPushCurrent_v2", self.handle("cuDevicePrimaryCtxRetain", self.device))
        self.start = self.handle("cuEventCreate", 0)
        self.end = self.handle("cuEventCreate", 0)

    def check(self, name: str, status: int) -> None:
        if status != 0:
            text = c_char_p()
            self.functions["cuGetErrorString"](status, byref(text))
            reason = text.value.decode() if text.value else "unknown error"
            raise DriverError(f"{name} failed with status {status}: {reason}")

    def call(self, name: str, *arguments: object) -> None:
        self.check(name, self.functions[name](*arguments))

    def handle(self, name: str, *arguments: object) -> c_void_p:
        """Calls a function that gives a handle through its first parameter."""
        result = c_void_p()
        self.call(name, byref(result), *arguments)
        return result

    def attribute(self, name: str, *arguments: object) -> int:
        """Calls a function that gives an `int` through its first parameter."""
        result = c_int()
        self.call(name, byref(result), *arguments)
        return result.value

    def name(self) -> str:
        text = ctypes.create_string_buffer(256)
        self.call("cuDeviceGetName", text, len(text), self.device)
        return text.value.decode()

    def arch(self) -> str:
        major = self.attribute("cuDeviceGetAttribute", DEVICE_COMPUTE_CAPABILITY_MAJOR, self.device)
        minor = self.attribute("cuDeviceGetAttribute", DEVICE_COMPUTE_CAPABILITY_MINOR, self.device)
        return f"sm_{major}{minor}"

    def load(self, cubin: bytes, kernel: str, shared: int = 0) -> c_void_p:
        """The kernel, allowed so many bytes of dynamic shared memory."""
        module = self.handle("cuModuleLoadData", cubin)
        function = self.handle("cuModuleGetFunction", module, kernel.encode())
        if shared:
            self.call("cuFuncSetAttribute", function, FUNCTION_MAX_DYNAMIC_SHARED_SIZE_BYTES, shared)
        return function

    def registers(self, function: c_void_p) -> int:
        return self.attribute("cuFuncGetAttribute", FUNCTION_NUM_REGS, function)

    def local_bytes(self, function: c_void_p) -> int:
        return self.attribute("cuFuncGetAttribute", FUNCTION_LOCAL_SIZE_BYTES, function)

    def upload(self, contents: bytes) -> int:
        """The address of a new buffer with these contents."""
        address = c_uint64()
        # The driver refuses to allocate nothing.
        self.call("cuMemAlloc_v2", byref(address), max(len(contents), 1))
        self.call("cuMemcpyHtoD_v2", address, contents, len(contents))
        return address.value

    def download(self, address: int, size: int) -> bytes:
        contents = ctypes.create_string_buffer(size)
        self.call("cuMemcpyDtoH_v2", contents, address, size)
        return contents.raw

    def copy(self, target: int, source: int, size: int) -> None:
        self.call("cuMemcpyDtoD_v2", target, source, size)

    def enqueue(self, function: c_void_p, launch: Launch, parameters: list[bytes]) -> None:
        values = [ctypes.create_string_buffer(parameter) for parameter in parameters]
        pointers = (c_void_p * len(values))(*map(ctypes.addressof, values))
        self.call("cuLaunchKernel", function, *launch.grid, *launch.block, launch.shared, None, pointers, None)

    def time(self, function: c_void_p, launch: Launch, parameters: list[bytes]) -> float:
        """The microseconds between events on either side of one launch."""
        self.call("cuEventRecord", self.start, None)
        self.enqueue(function, launch, parameters)
        self.call("cuEventRecord", self.end, None)
        self.call("cuEventSynchronize", self.end)
        milliseconds = c_float()
        self.call("cuEventElapsedTime", byref(milliseconds), self.start, self.end)
        return milliseconds.value * 1000
