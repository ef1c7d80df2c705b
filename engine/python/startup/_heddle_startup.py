"""Switches Numba and Triton to Heddle as they are imported, where `HEDDLE_ENABLE` asks for that.

`heddle.pth` runs this as Python starts, so it holds in child processes too. It is outside the package, since a process
that imports no client should not pay for loading the compiler.
"""

import importlib
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType

# For each word of the variable, the clients' modules, and the switch for each.
_CLIENTS = {
    "numba": {"numba.cuda": "heddle.numba", "numba_cuda_mlir": "heddle.numba_mlir"},
    "triton": {"triton": "heddle.triton"},
}


def install() -> None:
    switches: dict[str, str] = {}
    for word in os.environ["HEDDLE_ENABLE"].replace(",", " ").split():
        if word == "1":
            for modules in _CLIENTS.values():
                switches |= modules
        elif word in _CLIENTS:
            switches |= _CLIENTS[word]
        elif word != "0":
            print(f"warning: HEDDLE_ENABLE takes 1, numba and triton, and not {word}", file=sys.stderr)
    # Python may read a `.pth` file twice.
    if not any(isinstance(finder, _Finder) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Finder(switches))


class _Finder:
    """Finds a client as the other finders would, and turns its switch once it has been run."""

    def __init__(self, switches: dict[str, str]) -> None:
        self._switches = switches

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in self._switches:
            return None
        specs = (finder.find_spec(name, path, target) for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, specs), None)
        if spec is None or spec.loader is None:
            return spec
        run = spec.loader.exec_module

        def run_and_switch(module: ModuleType) -> None:
            run(module)
            if module.__name__ == name:
                importlib.import_module(self._switches[name]).enable()

        spec.loader.exec_module = run_and_switch  # type: ignore[method-assign]
        return spec
