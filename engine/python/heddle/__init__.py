"""Heddle compiles LLVM IR and CUDA C++ to PTX.

Importing it changes nothing. `heddle.numba.enable()` and `heddle.triton.enable()` put it behind those two.
"""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from ._compile import Options, Source, compile, compile_many
from ._errors import CompileError, Error, LaunchError
from ._install import find, include_path, libnvvm_path
from ._native import VERSION, demangle
from ._results import Kernel, Parameter, Remark, Report, Result
from ._run import run

__version__ = VERSION
__all__ = [
    "CompileError",
    "Error",
    "Kernel",
    "LaunchError",
    "Options",
    "Parameter",
    "Remark",
    "Report",
    "Result",
    "Source",
    "compile",
    "compile_many",
    "demangle",
    "find",
    "include_path",
    "libnvvm_path",
    "run",
]

if TYPE_CHECKING:
    from . import numba as numba
    from . import numba_mlir as numba_mlir
    from . import ray as ray
    from . import triton as triton
else:

    def __getattr__(name: str) -> ModuleType:
        if name in ("numba", "numba_mlir", "ray", "triton"):
            return importlib.import_module(f"{__name__}.{name}")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
