"""What compiling and running give back."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Parameter:
    """A kernel's parameter. `kind` is `integer`, `float`, `bfloat`, `pointer` or `aggregate`; the rest is in bytes."""

    kind: str
    size: int
    align: int
    offset: int


@dataclass(frozen=True)
class Kernel:
    """A kernel, and what it takes of the GPU together with the functions that it calls."""

    name: str
    parameters: tuple[Parameter, ...]
    required_threads: tuple[int, int, int] | None
    max_threads: tuple[int, int, int] | None
    cluster: tuple[int, int, int] | None
    shared_bytes: int | None
    """Static shared memory for each block. Like the next, it is not known under `emit="llvm"`."""
    local_bytes: int | None
    """Stack for each thread."""
    registers: int | None
    """The most 32-bit units that are live at once, under `stats` or `max_regs`. ptxas allocates them again."""


@dataclass(frozen=True)
class Remark:
    """Why a pass left something as it was. `source` is a file, a line and a column."""

    function: str
    pass_name: str
    message: str
    source: tuple[str, int, int] | None


@dataclass(frozen=True)
class Result:
    """A compiled module."""

    text: str = field(repr=False)
    """The PTX, or under `emit="llvm"` the IR."""
    cubin: bytes | None = field(repr=False)
    """Under `emit="cubin"`, and whenever Heddle's assembler made one."""
    assembler: str | None
    """What made the cubin: `"ptxas"` or `"heddle"`."""
    kernels: tuple[Kernel, ...]
    remarks: tuple[Remark, ...]
    counters: dict[str, int]
    """Under `stats`, what the passes did."""
    log: str
    """What ptxas said."""


@dataclass(frozen=True)
class Report:
    """A finished launch. Only the simulator fills `printed` and `counts`."""

    device: str
    printed: str
    counts: dict[str, int]


def result_of(fields: dict[str, Any]) -> Result:
    for kernel in fields["kernels"]:
        kernel["parameters"] = tuple(Parameter(*parameter) for parameter in kernel["parameters"])
    fields["kernels"] = tuple(Kernel(**kernel) for kernel in fields["kernels"])
    fields["remarks"] = tuple(Remark(*remark) for remark in fields["remarks"])
    return Result(**fields)
