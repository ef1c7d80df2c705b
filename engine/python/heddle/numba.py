"""Makes numba-cuda compile through Heddle. Call `enable()` before any kernel is decorated.

NVIDIA's libNVVM is not displaced from the process, so `disable()` brings it back.
"""

import sys

from ._compilation_unit import INVALID_OPTION, NO_LTO, CompilationUnit, refusal
from ._install import identity
from ._switch import Replacements, Switch, check_version

__all__ = ["disable", "enable", "is_enabled"]

_switch = Switch()


def enable(*, force: bool = False) -> None:
    """From now on kernels compile through Heddle, and `lto=False` is the default. `force` skips the version check."""
    _switch.turn_on(lambda: _replacements(force))


def disable() -> None:
    """Undoes `enable`. Kernels that are compiled already stay as they are."""
    _switch.turn_off()


def is_enabled() -> bool:
    """False after `enable` only where `HEDDLE_DISABLE=1` is set."""
    return _switch.is_on()


def _replacements(force: bool) -> Replacements:
    import numba_cuda
    from numba.cuda import codegen, decorators
    from numba.cuda.cudadrv import nvvm

    check_version("numba-cuda", numba_cuda.__version__, ("0.30",), force)
    cache_key = codegen.JITCUDACodegen.magic_tuple
    return [
        (nvvm, "CompilationUnit", CompilationUnit),
        (decorators, "_have_nvjitlink", _may_use_lto),
        (codegen.JITCUDACodegen, "magic_tuple", lambda self: (*cache_key(self), identity())),
    ]


def _may_use_lto() -> bool:
    """`cuda.jit` asks this for its default, and to check `lto=True`, which it would blame on nvJitLink."""
    if sys._getframe(1).f_locals.get("lto"):
        raise refusal(INVALID_OPTION, NO_LTO)
    return False
