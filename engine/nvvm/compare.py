"""Times Heddle's libNVVM beside NVIDIA's on a small Numba kernel, with the calls that Numba makes.

engine/python/test --setup
target/python/bin/python engine/nvvm/compare.py target/release/libnvvm.so
"""

import ctypes
import math
import statistics
import sys
import time
from unittest import mock

from cuda.pathfinder import load_nvidia_dynamic_lib
from numba import cuda, float32
from numba.cuda.cudadrv import nvvm

ROUNDS = 40
OPTIONS = (ctypes.c_char_p * 2)(b"-opt=3", b"-arch=compute_90")


def sines(numbers):  # type: ignore[no-untyped-def]
    i = cuda.grid(1)
    if i < numbers.size:
        numbers[i] = math.sin(numbers[i])


def modules_of_kernel() -> list[bytes]:
    add = nvvm.CompilationUnit.add_module
    with mock.patch.object(nvvm.CompilationUnit, "add_module", autospec=True, side_effect=add) as added:
        cuda.compile_ptx(sines, (float32[::1],), cc=(9, 0))
    return [call.args[1] for call in added.call_args_list]


def milliseconds(library: ctypes.CDLL, modules: list[bytes], libdevice: bytes) -> float:
    """The processor time of one program, from its creation to its end."""
    program, size, started = ctypes.c_void_p(), ctypes.c_size_t(), time.process_time()
    codes = [
        library.nvvmCreateProgram(ctypes.byref(program)),
        *(library.nvvmAddModuleToProgram(program, module, ctypes.c_size_t(len(module)), b"") for module in modules),
        library.nvvmVerifyProgram(program, len(OPTIONS), OPTIONS),
        library.nvvmLazyAddModuleToProgram(program, libdevice, ctypes.c_size_t(len(libdevice)), b""),
        library.nvvmCompileProgram(program, len(OPTIONS), OPTIONS),
        library.nvvmGetCompiledResultSize(program, ctypes.byref(size)),
        library.nvvmGetCompiledResult(program, ctypes.create_string_buffer(size.value)),
        library.nvvmDestroyProgram(ctypes.byref(program)),
    ]
    if any(codes):
        sys.exit(f"{library} gave the codes {codes}")
    return (time.process_time() - started) * 1e3


def main(path: str) -> None:
    modules, libdevice = modules_of_kernel(), nvvm.LibDevice().get()
    print(f"{len(modules)} modules, {sum(map(len, modules))} bytes; medians of {ROUNDS} rounds")
    medians = []
    for library in (load_nvidia_dynamic_lib("nvvm").abs_path, path):
        loaded = ctypes.CDLL(library)
        times = [milliseconds(loaded, modules, libdevice) for _ in range(ROUNDS)]
        medians.append(statistics.median(times))
        print(f"{medians[-1]:8.2f} ms, and {times[0]:.2f} ms for the first round: {library}")
    print(f"{medians[0] / medians[1]:8.1f} times as fast")


if __name__ == "__main__":
    main(sys.argv[1])
