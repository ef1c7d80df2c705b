"""Makes numba-cuda-mlir compile through Heddle.

Below sm_100 its native half loads a libNVVM by path, and is given Heddle's. From there on it compiles as Numba does.
"""

import os

from ._compilation_unit import CompilationUnit
from ._install import identity, libnvvm_path
from ._switch import Replacements, Switch, check_version

__all__ = ["disable", "enable", "is_enabled"]

_switch = Switch()


def enable(*, force: bool = False) -> None:
    """From now on kernels compile through Heddle. `force` skips the version check."""
    _switch.turn_on(lambda: _replacements(force))


def disable() -> None:
    """Undoes `enable`. Kernels that are compiled already stay as they are."""
    _switch.turn_off()


def is_enabled() -> bool:
    """False after `enable` only where `HEDDLE_DISABLE=1` is set."""
    return _switch.is_on()


def _replacements(force: bool) -> Replacements:
    import numba_cuda_mlir
    from numba_cuda_mlir import caching, mlir_optimization

    check_version("numba-cuda-mlir", numba_cuda_mlir.__version__, ("0.6",), force)
    cache_key = caching.MLIRCache._index_key
    return [
        (mlir_optimization, "CompilationUnit", CompilationUnit),
        (mlir_optimization, "_get_libnvvm_path", lambda: os.fsencode(libnvvm_path())),
        (caching.MLIRCache, "_index_key", lambda *arguments: (*cache_key(*arguments), identity())),
    ]
