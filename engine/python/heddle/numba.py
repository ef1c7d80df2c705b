"""Makes numba-cuda compile through Heddle. Call `enable()` before any kernel is decorated.

NVIDIA's libNVVM is not displaced from the process, so `disable()` brings it back.
"""

import sys
from typing import Any

from ._compile import Options, Source, compile
from ._errors import CompileError
from ._install import identity
from ._switch import Replacements, Switch, check_version

__all__ = ["disable", "enable", "is_enabled"]

_switch = Switch()

_NO_LTO = (
    "Heddle writes PTX, and cannot write LTO IR. Pass lto=False, or call heddle.numba.enable() before the kernel is "
    "decorated, which makes that the default. heddle.numba.disable() goes back to NVIDIA's compiler."
)
_INVALID_OPTION, _COMPILATION = 7, 9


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

    check_version("numba-cuda", numba_cuda.__version__, "0.30", force)
    cache_key = codegen.JITCUDACodegen.magic_tuple
    return [
        (nvvm, "CompilationUnit", _CompilationUnit),
        (decorators, "_have_nvjitlink", _may_use_lto),
        (codegen.JITCUDACodegen, "magic_tuple", lambda self: (*cache_key(self), identity())),
    ]


def _may_use_lto() -> bool:
    """`cuda.jit` asks this for its default, and to check `lto=True`, which it would blame on nvJitLink."""
    if sys._getframe(1).f_locals.get("lto"):
        raise _refusal(_INVALID_OPTION, _NO_LTO)
    return False


def _refusal(code: int, message: str) -> Exception:
    """The exception that Numba's users catch, which by itself would show only the code."""
    from cuda.bindings.nvvm import nvvmError

    error: Exception = nvvmError(code)
    error.args = (f"{error}: {message}",)
    return error


class _CompilationUnit:
    """Stands in for Numba's wrapper of an `nvvmProgram`."""

    def __init__(self, options: dict[str, Any]) -> None:
        given = {name.replace("-", "_"): value for name, value in options.items()}
        if "gen_lto" in given:
            raise _refusal(_INVALID_OPTION, _NO_LTO)
        level = given.pop("opt", 3)
        self._options: Options = {
            "arch": given.pop("arch", "compute_75"),
            "opt": level,
            "fp_contract": "fast" if given.pop("fma", True) and level else "off",
            "ftz": bool(given.pop("ftz", False)),
            "prec_div": bool(given.pop("prec_div", True)),
            "prec_sqrt": bool(given.pop("prec_sqrt", True)),
            "max_regs": given.pop("maxreg", None),
        }
        # Debug information follows from the IR.
        if unknown := given.keys() - {"g", "generate_line_info", "numba_debug"}:
            raise _refusal(_INVALID_OPTION, f"Heddle has no option {min(unknown)}")
        self._modules: list[Source] = []
        self._libraries: list[Source] = []
        self.log = ""

    def add_module(self, buffer: bytes) -> None:
        self._modules.append(Source(f"<module {len(self._modules)}>", buffer))

    def lazy_add_module(self, buffer: bytes) -> None:
        self._libraries.append(Source("<libdevice>", buffer))

    def verify(self) -> None:
        """Compiling verifies all that it reads."""

    def compile(self) -> bytes:
        options = self._options.copy()
        if self._libraries:
            *options["libraries"], options["libdevice"] = self._libraries
        try:
            return compile(*self._modules, **options).text.encode() + b"\0"
        except CompileError as error:
            self.log = str(error)
            code = _INVALID_OPTION if error.kind == "options" else _COMPILATION
            raise _refusal(code, f"Heddle: {error}") from error

    def get_log(self) -> str:
        return self.log
