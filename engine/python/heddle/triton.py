"""Makes Triton compile through Heddle, from the LLVM IR that its MLIR passes leave, to PTX.

Triton still runs its own ptxas, unless Heddle's assembler is asked for. Other back ends than NVIDIA's are not touched.
"""

from functools import partialmethod
from pathlib import Path
from typing import Any, Literal, TypeAlias, get_args

from ._compile import Source, compile
from ._install import identity
from ._switch import Replacements, Switch, check_version

__all__ = ["disable", "enable", "is_enabled"]

_switch = Switch()
_Assembler: TypeAlias = Literal["ptxas", "heddle", "auto"]


def enable(*, assembler: _Assembler = "ptxas", force: bool = False) -> None:
    """From now on kernels compile through Heddle. `assembler` is as for `compile`; `force` skips the version check."""
    if assembler not in get_args(_Assembler):
        raise ValueError(f"the assembler is ptxas, heddle or auto, and not {assembler!r}")
    _switch.turn_off()
    _switch.turn_on(lambda: _replacements(assembler, force))


def disable() -> None:
    """Undoes `enable`. Kernels that are compiled already stay as they are."""
    _switch.turn_off()


def is_enabled() -> bool:
    """False after `enable` only where `HEDDLE_DISABLE=1` is set."""
    return _switch.is_on()


def _replacements(assembler: _Assembler, force: bool) -> Replacements:
    import triton
    from triton.backends.nvidia import compiler

    check_version("Triton", triton.__version__, ("3.6", "3.7", "3.8", "3.9"), force)
    cache_key = compiler.CUDABackend.hash
    run_ptxas = compiler.CUDABackend.make_cubin

    def make_cubin(backend: object, ptx: str, *rest: object) -> object:
        if isinstance(ptx, _Assembled):
            return ptx.cubin
        if assembler == "heddle":
            raise ValueError("Heddle's assembler takes no PTX that was written or changed elsewhere")
        return run_ptxas(backend, ptx, *rest)

    return [
        (compiler, "llvm", _WithoutPasses(compiler.llvm)),
        (compiler.CUDABackend, "make_ptx", partialmethod(_make_ptx, assembler)),
        (compiler.CUDABackend, "make_cubin", make_cubin),
        (compiler.CUDABackend, "hash", lambda self: f"{cache_key(self)}-{identity()}-{assembler}"),
    ]


class _WithoutPasses:
    """Triton's LLVM, as its `llir` stage sees it. Heddle does the linking and the optimising, in the next stage."""

    def __init__(self, llvm: object) -> None:
        self._llvm = llvm

    def __getattr__(self, name: str) -> Any:
        skipped = name in ("link_extern_libs", "optimize_module")
        return (lambda *_, **__: None) if skipped else getattr(self._llvm, name)


class _Assembled(str):
    """PTX that takes its cubin to the next stage."""

    cubin: bytes


def _make_ptx(
    _backend: object, assembler: _Assembler, ir: str, metadata: dict[str, Any], options: Any, capability: int
) -> str:
    from triton import knobs
    from triton.backends.nvidia import compiler

    libraries = {name: Path(path) for name, path in options.extern_libs}
    result = compile(
        Source("<llir>", ir),
        arch=compiler.sm_arch_from_capability(capability),
        # Triton writes its inline assembly for this version.
        ptx_version=compiler.get_ptx_version_from_options(options, capability),
        assembler=assembler,
        fp_contract="fast" if options.enable_fp_fusion else "off",
        libdevice=libraries.pop("libdevice"),
        libraries=list(libraries.values()),
    )
    (kernel,) = result.kernels
    metadata["name"] = kernel.name
    if knobs.nvidia.dump_nvptx:
        print(result.text)
    if result.cubin is None:
        return result.text
    ptx = _Assembled(result.text)
    ptx.cubin = result.cubin
    return ptx
