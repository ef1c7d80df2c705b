"""`run`: a launch on numpy arrays. numpy is imported only when it is called."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from . import _native
from ._errors import LaunchError
from ._results import Report, Result

if TYPE_CHECKING:
    import numpy as np

    Array: TypeAlias = np.ndarray[Any, Any]
    Argument: TypeAlias = Array | np.generic | int | float | bytes | tuple["Argument", ...] | None


def run(
    module: Result | str,
    kernel: str,
    grid: int | Sequence[int],
    block: int | Sequence[int],
    *arguments: Argument,
    shared: int = 0,
    device: Literal["auto", "simulator", "gpu"] = "auto",
    step_limit: int | None = None,
) -> Report:
    """Runs a kernel of a result or of PTX text, on the GPU if there is one and otherwise on the simulator.

    An array becomes a pointer to a copy on the device, and is updated in place unless it is read-only. Arrays that
    overlap here overlap there. A Python number takes its parameter's type; a numpy scalar or `bytes` is passed as it
    is; a tuple is a struct; `None` is a null pointer. `shared` is the dynamic shared memory, in bytes.

    Of a result that has a cubin from Heddle's assembler, that is what runs.
    """
    if step_limit is not None and device == "gpu":
        raise ValueError("step_limit has no effect on a GPU")
    ptx = module.text if isinstance(module, Result) else module
    cubin = module.cubin if isinstance(module, Result) and module.assembler == "heddle" else None
    memory = _Memory(arguments)
    types = _parameter_types(ptx, kernel)
    if types is not None and len(types) != len(arguments):
        raise LaunchError(f"{kernel} takes {len(types)} arguments, but {len(arguments)} were given")
    # For a kernel that is not there, the launch has the better message.
    given = [_encode(argument, ty, memory) for argument, ty in zip(arguments, types or (), strict=False)]
    request: dict[str, object] = {"ptx": ptx, "cubin": cubin, "kernel": kernel}
    request |= {"grid": _axes(grid), "block": _axes(block)}
    request |= {"arguments": given, "shared": shared, "device": device, "step_limit": step_limit}
    name, printed, counts, buffers = _native.launch(request)
    memory.copy_back(buffers)
    return Report(name, printed, counts)


def _axes(extents: int | Sequence[int]) -> list[int]:
    axes = list(extents) if isinstance(extents, Sequence) else [extents]
    if not 1 <= len(axes) <= 3:
        raise ValueError(f"a grid or a block has 1 to 3 axes, not {len(axes)}")
    return axes + [1] * (3 - len(axes))


def _parameter_types(ptx: str, kernel: str) -> list[str | None] | None:
    """For each parameter, its PTX type if it is a scalar."""
    headings = dict(re.findall(r"\.entry\s+([\w$%]+)\s*(?:\(([^)]*)\)|[{.])", re.sub(r"//.*", "", ptx)))
    names = _native.symbols_named(kernel, list(headings))
    if len(names) != 1:
        return None
    parameters = [text for text in headings[names[0]].split(",") if text.strip()]
    scalars = [None if "[" in text else re.search(r"\.([busf](?:8|16|32|64))\b", text) for text in parameters]
    return [scalar[1] if scalar else None for scalar in scalars]


def _encode(argument: Argument, ty: str | None, memory: _Memory) -> dict[str, object]:
    import numpy as np

    if isinstance(argument, np.ndarray):
        return memory.pointer(argument)
    if isinstance(argument, tuple):
        return {"fields": [_encode(field, None, memory) for field in argument]}
    if isinstance(argument, np.generic):
        return {"value": argument.tobytes()}
    if argument is None or isinstance(argument, bytes):
        return {"value": bytes(8) if argument is None else argument}
    if not isinstance(argument, int | float):
        raise TypeError(f"a {type(argument).__name__} cannot be passed to a kernel")
    if ty is None:
        raise TypeError(f"nothing says how wide {argument} is; pass a numpy scalar, such as numpy.int32({argument})")
    kind = ty[0]
    bits = int(ty[1:])
    if kind == "f" or (kind == "b" and isinstance(argument, float)):
        return {"value": np.array(argument, f"<f{bits // 8}").tobytes()}
    if isinstance(argument, float) or not -(1 << bits - 1) <= argument < 1 << bits:
        raise TypeError(f"{argument} does not fit an integer parameter of {bits} bits")
    return {"value": (argument % (1 << bits)).to_bytes(bits // 8, "little")}


class _Memory:
    """The arrays of a launch. Those that overlap share a buffer, which is passed where the lowest of them is."""

    def __init__(self, arguments: tuple[Argument, ...]) -> None:
        self._arrays = list(_arrays_in(arguments))
        self._passed = 0
        # For each array, the array that leads its buffer and its offset there; and for each leader, the buffer.
        self._places: dict[int, tuple[int, int]] = {}
        self._buffers: dict[int, bytearray] = {}
        leader = start = end = 0
        for address, index in sorted((array.ctypes.data, index) for index, array in enumerate(self._arrays)):
            array = self._arrays[index]
            if not self._buffers or address >= end:
                leader = index
                start = address
                self._buffers[leader] = bytearray()
            self._buffers[leader][address - start : address - start + array.nbytes] = array.tobytes("A")
            self._places[index] = (leader, address - start)
            end = start + len(self._buffers[leader])
        self._numbers = {leader: number for number, leader in enumerate(sorted(self._buffers))}

    def pointer(self, array: Array) -> dict[str, object]:
        """Takes the arrays in the order of the arguments."""
        index = self._passed
        self._passed += 1
        if array.dtype.hasobject or not (array.flags.c_contiguous or array.flags.f_contiguous):
            raise TypeError("an array must be contiguous, and hold no Python objects")
        leader, offset = self._places[index]
        return {"buffer": self._buffers[index]} if leader == index else {"pointer": (self._numbers[leader], offset)}

    def copy_back(self, buffers: list[bytes]) -> None:
        import numpy as np

        for index, array in enumerate(self._arrays):
            if array.flags.writeable and array.size:
                leader, offset = self._places[index]
                array[...] = np.ndarray(array.shape, array.dtype, buffers[self._numbers[leader]], offset, array.strides)


def _arrays_in(arguments: tuple[Argument, ...]) -> Iterator[Array]:
    import numpy as np

    for argument in arguments:
        if isinstance(argument, tuple):
            yield from _arrays_in(argument)
        elif isinstance(argument, np.ndarray):
            yield argument
