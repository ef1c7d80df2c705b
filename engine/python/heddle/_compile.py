"""`compile` and `compile_many`."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypedDict, overload

from ._engines import Engine, engine
from ._errors import CompileError
from ._install import find, find_optional
from ._results import Result, result_of

if TYPE_CHECKING:
    from typing_extensions import Unpack


@dataclass(frozen=True)
class Source:
    """An input in memory, with the name that errors give it: CUDA C++ if that ends in `.cu`, and otherwise LLVM IR."""

    name: str
    data: str | bytes = field(repr=False)


Input: TypeAlias = str | bytes | os.PathLike[str] | Source
"""A `str` is IR text, and never a path. A path names a file of IR, or of CUDA C++ if it ends in `.cu`."""


class Options(TypedDict, total=False):
    """The keywords of `compile`. They are the command's flags, and have its defaults."""

    arch: str
    opt: Literal[0, 1, 2, 3, "s"]
    emit: Literal["ptx", "cubin", "llvm"]
    assembler: Literal["ptxas", "heddle", "auto"]
    fp_contract: Literal["off", "on", "fast"]
    ftz: bool
    prec_div: bool
    prec_sqrt: bool
    line_info: bool
    ptx_version: int | None
    """84 is 8.4."""
    max_regs: int | None
    launches: Sequence[str]
    keep: Sequence[str]
    keep_device_functions: bool
    libdevice: Input | None
    libraries: Sequence[Input]
    """More modules of which only what is used is taken. They come before libdevice."""
    disable: Sequence[str]
    set: Mapping[str, str | int | bool]
    verify_each: bool
    remarks: bool
    stats: bool
    clang: os.PathLike[str] | str | None
    clang_args: Sequence[str]
    ptxas: os.PathLike[str] | str | None
    ptxas_args: Sequence[str]


_DEFAULTS: dict[str, Any] = {
    **dict.fromkeys(["ptx_version", "max_regs", "libdevice", "clang", "ptxas"]),
    **dict.fromkeys(["launches", "keep", "libraries", "disable", "clang_args", "ptxas_args"], ()),
    **dict.fromkeys(["ftz", "keep_device_functions", "verify_each", "remarks", "stats"], False),
    **dict.fromkeys(["prec_div", "prec_sqrt", "line_info"], True),
    **{"arch": "sm_75", "opt": 3, "emit": "ptx", "assembler": "ptxas", "fp_contract": "fast", "set": {}},
}


def compile(*inputs: Input, threads: int | None = 1, **options: Unpack[Options]) -> Result:
    """Links the inputs and compiles them to one module, with the GIL released.

    It starts no thread unless `threads` is above 1, or is `None` for one on each core.
    """
    compiler = engine(threads)
    sources = [native_source(source, index) for index, source in enumerate(inputs)]
    return result_of(compiler.native.compile(sources, _request(compiler, sources, options)))


Progress: TypeAlias = Callable[[int, Result | CompileError], object]


@overload
def compile_many(
    inputs: Iterable[Input],
    *,
    threads: int | None = ...,
    progress: Progress | None = ...,
    return_errors: Literal[False] = ...,
    **options: Unpack[Options],
) -> list[Result]: ...
@overload
def compile_many(
    inputs: Iterable[Input],
    *,
    threads: int | None = ...,
    progress: Progress | None = ...,
    return_errors: bool,
    **options: Unpack[Options],
) -> list[Result | CompileError]: ...
def compile_many(
    inputs: Iterable[Input],
    *,
    threads: int | None = None,
    progress: Progress | None = None,
    return_errors: bool = False,
    **options: Unpack[Options],
) -> list[Any]:
    """Compiles each input to a module of its own, on every core unless `threads` says otherwise.

    As each is finished, `progress` gets its index and its result or error, on the calling thread. An exception from
    it, or Ctrl-C, cancels the rest. With `return_errors`, an error takes the place of its input's result; without,
    the first in the order of the inputs is raised at the end.
    """
    compiler = engine(threads)
    sources = native_sources(inputs)
    results: dict[int, Result | CompileError] = {}

    def done(index: int, outcome: dict[str, Any] | CompileError) -> None:
        results[index] = outcome if isinstance(outcome, CompileError) else result_of(outcome)
        if progress:
            progress(index, results[index])

    compiler.native.compile_each(sources, _request(compiler, sources, options), done)
    return checked([results[index] for index in range(len(sources))], return_errors)


def checked(results: list[Result | CompileError], return_errors: bool) -> list[Result | CompileError]:
    for result in results:
        if isinstance(result, CompileError) and not return_errors:
            raise result
    return results


def native_sources(inputs: Iterable[Input]) -> list[tuple[str, bytes] | Path]:
    if isinstance(inputs, str | bytes | os.PathLike | Source):
        raise TypeError("compile_many takes a list of inputs; for one, call compile")
    return [native_source(source, index) for index, source in enumerate(inputs)]


def native_source(source: Input, index: int = 0) -> tuple[str, bytes] | Path:
    if isinstance(source, os.PathLike):
        return Path(source)
    name, data = (source.name, source.data) if isinstance(source, Source) else (f"<input {index}>", source)
    if not isinstance(data, str | bytes):
        raise TypeError(f"an input is IR as str or bytes, a path or a Source, not {type(data).__name__}")
    return name, data.encode() if isinstance(data, str) else data


@functools.lru_cache(maxsize=1)
def _installed_libdevice() -> Path:
    """Once found it is remembered, since the search takes longer than a small kernel."""
    return find("libdevice")


def libdevice_of(options: Options) -> Input | None:
    try:
        return options.get("libdevice") or _installed_libdevice()
    except CompileError:
        return None


def is_cuda(source: object) -> bool:
    name = source[0] if isinstance(source, tuple) else source.name if isinstance(source, Source) else source
    return isinstance(name, str | Path) and not isinstance(source, str) and Path(name).suffix.lower() == ".cu"


def refuse_idle(options: Options, sources: Sequence[object]) -> None:
    """Refuses the options of a tool that would not run."""
    for name in ("clang", "clang_args", "keep_device_functions"):
        if options.get(name) and sources and not any(map(is_cuda, sources)):
            raise ValueError(f"{name} has no effect, since no input is a .cu file")
    for name in ("ptxas", "ptxas_args"):
        if options.get(name) and not may_run_ptxas(options):
            raise ValueError(f'{name} has no effect without emit="cubin", or with assembler="heddle"')


def may_run_ptxas(options: Options) -> bool:
    return options.get("emit") == "cubin" and options.get("assembler") != "heddle"


def _request(compiler: Engine, sources: list[tuple[str, bytes] | Path], options: Options) -> dict[str, object]:
    if unknown := options.keys() - _DEFAULTS.keys():
        raise TypeError(f"there is no option {min(unknown)!r}; heddle.Options lists them")
    given: dict[str, Any] = {**_DEFAULTS, **options}
    libraries = filter(None, [*given["libraries"], libdevice_of(options)])
    needs_clang = any(map(is_cuda, sources))
    refuse_idle(options, sources)
    return given | {
        "opt": str(given["opt"]),
        "set": [(name, str(int(value) if isinstance(value, bool) else value)) for name, value in given["set"].items()],
        "libraries": [compiler.library(native_source(library)) for library in libraries],
        "clang": (given["clang"] or find("clang"), find_optional("cuda_runtime.h")) if needs_clang else None,
        "ptxas": (given["ptxas"] or find("ptxas")) if may_run_ptxas(options) else None,
    }
