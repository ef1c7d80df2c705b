"""What takes the place of libNVVM in numba-cuda and in numba-cuda-mlir."""

from typing import Any

from ._compile import Options, Source, compile
from ._errors import CompileError

NO_LTO = (
    "Heddle writes PTX, and cannot write LTO IR. Pass lto=False, or call heddle.numba.enable() before the kernel is "
    "decorated, which makes that the default. heddle.numba.disable() goes back to NVIDIA's compiler."
)
INVALID_OPTION, _COMPILATION = 7, 9


def refusal(code: int, message: str) -> Exception:
    """The exception that Numba's users catch, which by itself would show only the code."""
    from cuda.bindings.nvvm import nvvmError

    error: Exception = nvvmError(code)
    error.args = (f"{error}: {message}",)
    return error


class CompilationUnit:
    """Stands in for Numba's wrapper of an `nvvmProgram`."""

    def __init__(self, options: dict[str, Any]) -> None:
        given = {name.replace("-", "_"): value for name, value in options.items()}
        if "gen_lto" in given:
            raise refusal(INVALID_OPTION, NO_LTO)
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
            raise refusal(INVALID_OPTION, f"Heddle has no option {min(unknown)}")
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
            code = INVALID_OPTION if error.kind == "options" else _COMPILATION
            raise refusal(code, f"Heddle: {error}") from error

    def get_log(self) -> str:
        return self.log
