"""Spreads a sweep of modules and targets over a Ray cluster. Ray does the scheduling and the retrying."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, overload

import ray

from . import _compile, _native
from ._compile import Input, Options, Source
from ._errors import CompileError, Error
from ._install import find, find_optional, identity
from ._results import Result

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["compile_many"]

Progress = Callable[[int, str, Result | CompileError], object]

# A task costs Ray about as much as a small module costs Heddle, so each takes several, but few enough to balance.
_MOST_IN_A_TASK, _TASKS_FOR_EACH_CORE = 32, 4


@overload
def compile_many(
    inputs: Iterable[Input],
    archs: Sequence[str],
    *,
    progress: Progress | None = ...,
    return_errors: Literal[False] = ...,
    **options: Unpack[Options],
) -> dict[str, list[Result]]: ...
@overload
def compile_many(
    inputs: Iterable[Input],
    archs: Sequence[str],
    *,
    progress: Progress | None = ...,
    return_errors: bool,
    **options: Unpack[Options],
) -> dict[str, list[Result | CompileError]]: ...
def compile_many(
    inputs: Iterable[Input],
    archs: Sequence[str],
    *,
    progress: Progress | None = None,
    return_errors: bool = False,
    **options: Unpack[Options],
) -> dict[str, list[Any]]:
    """For each of `archs`, what `heddle.compile_many` would give here, made on the cluster that `ray.init` joined.

    IR and libraries are read here and sent. A `.cu` file is read on the nodes, so it needs a shared file system.
    `progress` gets each input's index, the target and the result or error. An exception from it cancels the rest.
    """
    if isinstance(archs, str) or "arch" in options:
        raise TypeError("the targets are a list in `archs`")
    if not ray.is_initialized():
        raise Error("there is no cluster to compile on; call ray.init first")
    sources, results = _compile.native_sources(inputs), {arch: dict[int, Result | CompileError]() for arch in archs}
    _compile.refuse_idle(options, sources)
    for arch in results:  # A wrong option is found here, and not once in each task.
        trial: Options = {**options, "arch": arch, "emit": "ptx", "ptxas": None, "ptxas_args": ()}
        _compile.compile_many([], threads=1, **trial)

    shared, task = ray.put(_portable_options(options)), ray.remote(_compile_part)
    task = task.options(num_cpus=1, scheduling_strategy="SPREAD")
    tasks_wanted = _TASKS_FOR_EACH_CORE * max(1, ray.cluster_resources().get("CPU", 1))
    size = max(1, min(_MOST_IN_A_TASK, math.ceil(len(sources) * len(results) / tasks_wanted)))
    has_ptxas = options.get("ptxas") or find_optional("ptxas")
    assemblers = {_assembler(options)} if has_ptxas else set()
    pending: dict[object, tuple[int, str]] = {}
    try:
        for start in range(0, len(sources), size):
            part = ray.put([_portable(source) for source in sources[start : start + size]])
            pending |= {task.remote(part, arch, shared, identity()): (start, arch) for arch in results}
        while pending:
            (reference,), _ = ray.wait(list(pending))
            (start, arch), (assembler, outcomes) = pending.pop(reference), ray.get(reference)
            assemblers.add(assembler)
            if len(assemblers) > 1:
                raise Error(f"the cubins would depend on the node, since ptxas differs: {sorted(assemblers)}")
            for index, outcome in enumerate(outcomes, start):
                results[arch][index] = outcome
                if progress:
                    progress(index, arch, outcome)
    finally:
        for reference in pending:
            ray.cancel(reference)
    ordered = {arch: [outcomes[index] for index in range(len(sources))] for arch, outcomes in results.items()}
    return {arch: _compile.checked(outcomes, return_errors) for arch, outcomes in ordered.items()}


def _portable(source: tuple[str, bytes] | Path) -> Input:
    """A file that cannot be read stays a path, so that its error comes in its turn."""
    if not isinstance(source, Path):
        return Source(*source)
    try:
        return source.absolute() if _compile.is_cuda(source) else Source(str(source), source.read_bytes())
    except OSError:
        return source.absolute()


def _portable_options(options: Options) -> Options:
    libdevice, portable = _compile.libdevice_of(options), options.copy()
    portable["libraries"] = [_portable(_compile.native_source(library)) for library in options.get("libraries", ())]
    portable["libdevice"] = _portable(_compile.native_source(libdevice)) if libdevice else None
    return portable


def _assembler(options: Options) -> str:
    if not _compile.may_run_ptxas(options):
        return ""
    return _native.ptxas_version(Path(options.get("ptxas") or find("ptxas")))


def _compile_part(
    inputs: list[Input], arch: str, options: Options, compiler: str
) -> tuple[str, list[Result | CompileError]]:
    """Runs on a node."""
    if identity() != compiler:
        raise Error(f"a node has {identity()}, and the caller {compiler}; install the same wheel on each")
    options = {**options, "arch": arch}
    if not any(map(_compile.is_cuda, inputs)):
        options = {**options, "clang": None, "clang_args": ()}
    return _assembler(options), _compile.compile_many(inputs, threads=1, return_errors=True, **options)
