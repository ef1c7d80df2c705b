from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from ._errors import CompileError

_Source: TypeAlias = tuple[str, bytes] | Path

VERSION: str

class Engine:
    def __init__(self, threads: int) -> None: ...
    def library(self, source: _Source) -> object: ...
    def compile(self, sources: Sequence[_Source], request: Mapping[str, object]) -> dict[str, Any]: ...
    def compile_each(
        self,
        sources: Sequence[_Source],
        request: Mapping[str, object],
        done: Callable[[int, dict[str, Any] | CompileError], None],
    ) -> None: ...

def find(name: str, prefixes: Sequence[str]) -> Path: ...
def ptxas_version(program: Path) -> str: ...
def launch(request: Mapping[str, object]) -> tuple[str, str, dict[str, int], list[bytes]]: ...
