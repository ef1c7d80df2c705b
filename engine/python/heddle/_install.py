"""What is installed: in this package, and beside it."""

import functools
import hashlib
import sys
from pathlib import Path
from typing import Literal

from . import _native
from ._errors import CompileError, Error

Tool = Literal["libdevice", "ptxas", "clang", "cuda_runtime.h"]


def find(tool: Tool) -> Path:
    """Looks for a tool as the command does, and in this Python's environment. The error says how to install it."""
    return _native.find(tool, [sys.prefix])


def find_optional(tool: Tool) -> Path | None:
    try:
        return find(tool)
    except CompileError:
        return None


def libnvvm_path() -> Path:
    """Heddle's libNVVM, for `LD_PRELOAD`, `ctypes.CDLL` or a linker."""
    for path in Path(__file__).with_name("lib").glob("*nvvm*"):
        return path
    raise Error("this wheel has no libNVVM, since maturin alone built it; `pip wheel` builds a whole one")


def include_path() -> Path:
    """The folder that holds `nvvm.h`."""
    return libnvvm_path().parent.with_name("include")


@functools.cache
def identity() -> str:
    """Tells this compiler from every other, even from another build of the same version."""
    return f"heddle-{_native.VERSION}-{hashlib.sha256(Path(_native.__file__).read_bytes()).hexdigest()[:16]}"
