"""Times Heddle's libNVVM beside NVIDIA's on small Numba kernels, with the calls that Numba makes.

engine/python/test --setup
target/python/bin/python engine/nvvm/compare.py target/release/libnvvm.so
"""

import ctypes
import math
import sys
import time
from collections.abc import Callable
from statistics import median
from unittest import mock

from cuda.pathfinder import load_nvidia_dynamic_lib
from numba import cuda, float32
from numba.cuda.cudadrv import nvvm

ROUNDS = 40
OPTIONS = (ctypes.c_char_p * 2)(b"-opt=3", b"-arch=compute_90")


def modules_of_kernel(function: Callable[[float], float]) -> list[bytes]:
    def kernel(numbers: list[float]) -> None:
        i = cuda.grid(1)
        if i < len(numbers):
            numbers[i] = function(numbers[i])

    add = nvvm.CompilationUnit.add_module
    with mock.patch.object(nvvm.CompilationUnit, "add_module", autospec=True, side_effect=add) as added:
        cuda.compile_ptx(kernel, (float32[::1],), cc=(9, 0))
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
    libraries = [ctypes.CDLL(library) for library in (load_nvidia_dynamic_lib("nvvm").abs_path, path)]
    libdevice = nvvm.LibDevice().get()
    print(f"milliseconds, as the median of {ROUNDS} rounds\nfunction   NVIDIA   Heddle    ratio")
    for function in (math.exp, math.log, math.sin):
        modules = modules_of_kernel(function)
        theirs, ours = (median(milliseconds(it, modules, libdevice) for _ in range(ROUNDS)) for it in libraries)
        print(f"{function.__name__:8}{theirs:9.2f}{ours:9.2f}{theirs / ours:9.1f}")


if __name__ == "__main__":
    main(sys.argv[1])
