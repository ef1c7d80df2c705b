"""Typed buffers: making their elements, and comparing them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# NumPy has no bf16, so those are held as their bits.
TYPES: dict[str, np.dtype[Any]] = {
    **{f"{kind}{bits}": np.dtype(f"{kind}{bits // 8}") for kind in "iu" for bits in (8, 16, 32, 64)},
    **{f"f{bits}": np.dtype(f"f{bits // 8}") for bits in (16, 32, 64)},
    "bf16": np.dtype("u2"),
    "bool": np.dtype("?"),
}
# For each float type, the fraction of a buffer's largest value by which an element may differ.
TOLERANCES = {"f16": 2e-3, "bf16": 2e-2, "f32": 1e-5, "f64": 1e-12}


def encode(element: str, values: Array) -> Array:
    if element == "bf16":
        bits = values.astype(np.float32).view(np.uint32)
        ties_to_even = 0x7FFF + ((bits >> 16) & 1)
        return np.asarray((bits + ties_to_even) >> 16, np.uint16)
    if element in TOLERANCES:
        return values.astype(TYPES[element])
    integers = values.astype(np.int64)
    if element == "bool":
        integers &= 1
    return integers.astype(TYPES[element])


def decode(element: str, contents: bytes) -> Array:
    values = np.frombuffer(contents, TYPES[element])
    if element == "bf16":
        return (values.astype(np.uint32) << 16).view(np.float32)
    return values


def random_fractions(seed: int, count: int) -> Array:
    """From 0 up to 1, by the finaliser of SplitMix64, as `heddle run` makes them."""
    bits: Array = np.arange(count, dtype=np.uint64) + np.uint64((seed << 40) + 1)
    bits *= np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> 27)) * np.uint64(0x94D049BB133111EB)
    bits ^= bits >> 31
    return np.asarray((bits >> 11) / 2.0**53)


@dataclass(frozen=True)
class Buffer:
    element: str
    contents: bytes

    def tolerance(self, chosen: float | None) -> float:
        if self.element not in TOLERANCES:
            return 0
        return TOLERANCES[self.element] if chosen is None else chosen

    def difference(self, heddle: bytes, nvvm: bytes, tolerance: float) -> str | None:
        """Describes the first element on which the two results differ. Any NaN equals any other."""
        if heddle == nvvm:
            return None
        found = decode(self.element, heddle)
        expected = decode(self.element, nvvm)
        agrees = found == expected
        if self.element in TOLERANCES:
            largest = float(np.abs(expected[np.isfinite(expected)]).max(initial=0))
            with np.errstate(invalid="ignore", over="ignore"):
                agrees |= np.abs(found.astype(np.float64) - expected) <= tolerance * largest
            agrees |= np.isnan(found) & np.isnan(expected)
        indices = np.flatnonzero(~agrees)
        if indices.size == 0:
            return None
        first = indices[0]
        return (
            f"element {first} is {found[first]!s} from Heddle and {expected[first]!s} from libNVVM, "
            f"and {indices.size - 1} more differ"
        )
