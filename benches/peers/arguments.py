"""A kernel's arguments, in the notation of `heddle run`."""

import math
from dataclasses import dataclass, field

import numpy as np
from buffers import TOLERANCES, TYPES, Array, Buffer, encode, random_fractions

POINTER_BYTES = 8


@dataclass(frozen=True)
class Relocation:
    """A pointer at `position` in a value, which is filled in once the buffers have addresses."""

    position: int
    buffer: int
    offset: int


@dataclass
class Value:
    """A parameter, or a field of one."""

    contents: bytes = b""
    alignment: int = 1
    pointers: list[Relocation] = field(default_factory=list)

    def pad_to(self, alignment: int) -> None:
        self.contents += bytes(-len(self.contents) % alignment)

    def resolve(self, addresses: list[int]) -> bytes:
        contents = bytearray(self.contents)
        for pointer in self.pointers:
            address = addresses[pointer.buffer] + pointer.offset
            contents[pointer.position : pointer.position + POINTER_BYTES] = address.to_bytes(POINTER_BYTES, "little")
        return bytes(contents)


def pointer_to(buffer: int, offset: int) -> Value:
    return Value(bytes(POINTER_BYTES), POINTER_BYTES, [Relocation(0, buffer, offset)])


def struct_of(fields: list[Value]) -> Value:
    whole = Value()
    for member in fields:
        whole.pad_to(member.alignment)
        for pointer in member.pointers:
            whole.pointers.append(Relocation(len(whole.contents) + pointer.position, pointer.buffer, pointer.offset))
        whole.contents += member.contents
        whole.alignment = max(whole.alignment, member.alignment)
    whole.pad_to(whole.alignment)
    return whole


def number(element: str, text: str) -> bytes:
    size = TYPES[element].itemsize
    if text.startswith("0x"):
        return int(text, 16).to_bytes(size, "little")
    if element in TOLERANCES:
        return encode(element, np.array([float(text)])).tobytes()
    if element == "bool":
        if text not in ("true", "false", "1", "0"):
            raise ValueError("a bool is true or false")
        return b"\1" if text in ("true", "1") else b"\0"
    return int(text).to_bytes(size, "little", signed=element.startswith("i"))


def generate(element: str, shape: str, contents: str, seed: int) -> Buffer:
    lengths = shape.split("x")
    if not all(length.isdecimal() for length in lengths):
        raise ValueError("a shape is as in 256 or 16x16")
    count = math.prod(map(int, lengths))
    if contents == "iota":
        return Buffer(element, encode(element, np.arange(count)).tobytes())
    if contents == "random":
        fractions = random_fractions(seed, count)
        values = 2 * fractions - 1 if element in TOLERANCES else 100 * fractions
        return Buffer(element, encode(element, values).tobytes())
    listed = [number(element, text) for text in contents.split(",")]
    if len(listed) == 1:
        return Buffer(element, listed[0] * count)
    if len(listed) != count:
        raise ValueError(f"its shape has {count} elements, and {len(listed)} are given")
    return Buffer(element, b"".join(listed))


def load(path: str) -> Buffer:
    """The file's bytes as they lie. Complex numbers are compared as pairs of floats, and records as bytes."""
    array: Array = np.load(path, allow_pickle=False)
    if not array.dtype.isnative:
        raise ValueError("it holds big-endian numbers")
    names = {dtype: name for name, dtype in TYPES.items() if name != "bf16"}
    return Buffer(names.get(array.real.dtype, "u8"), array.tobytes(order="A"))


class Arguments:
    def __init__(self, words: list[str]) -> None:
        """Raises `ValueError` for words that are not in the notation."""
        self.buffers: list[Buffer] = []
        # The parameters, and then the fields of each struct that is open.
        levels: list[list[Value]] = [[]]
        for word in words:
            # A struct may come as one word, and a file's name may hold a space.
            for part in word.split() if word.startswith("{") else [word]:
                self.read_part(part, levels)
        if len(levels) > 1:
            raise ValueError("the braces of structs must match")
        self.values = levels[0]
        for value in self.values:
            for pointer in value.pointers:
                if pointer.buffer >= len(self.buffers) or pointer.offset > len(self.buffers[pointer.buffer].contents):
                    raise ValueError(f"there is no byte {pointer.offset} of buffer {pointer.buffer} to point to")

    def read_part(self, part: str, levels: list[list[Value]]) -> None:
        after_braces = part.lstrip("{")
        text = after_braces.rstrip("}")
        for _ in range(len(part) - len(after_braces)):
            levels.append([])
        if text:
            try:
                levels[-1].append(self.read_value(text))
            except (ValueError, OverflowError, OSError, EOFError, MemoryError) as error:
                raise ValueError(f"in the argument `{text}`: {str(error) or 'it is too large'}") from error
        for _ in range(len(after_braces) - len(text)):
            if len(levels) == 1:
                raise ValueError("the braces of structs must match")
            fields = levels.pop()
            levels[-1].append(struct_of(fields))

    def read_value(self, text: str) -> Value:
        if "@" in text:
            raise ValueError("timing saves no buffers; `heddle run` does")
        if text.endswith(".npy"):
            return self.add(load(text))
        if text == "null":
            return Value(bytes(POINTER_BYTES), POINTER_BYTES)
        head, equals, contents = text.partition("=")
        if head == "ptr":
            buffer, plus, offset = contents.partition("+")
            if not buffer.isdecimal() or (plus and not offset.isdecimal()):
                raise ValueError("a pointer is ptr=BUFFER or ptr=BUFFER+BYTES")
            return pointer_to(int(buffer), int(offset or 0))
        element, colon, shape = head.partition(":")
        if element not in TYPES or not (colon or equals):
            raise ValueError("expected a form such as i32=4, f32:256=random or input.npy")
        if colon:
            return self.add(generate(element, shape, contents if equals else "0", seed=len(self.buffers)))
        return Value(number(element, contents), TYPES[element].itemsize)

    def add(self, buffer: Buffer) -> Value:
        self.buffers.append(buffer)
        return pointer_to(len(self.buffers) - 1, 0)
