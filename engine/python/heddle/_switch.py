"""Replacing some attributes of a client, in a way that can be undone."""

import os
import threading
from collections.abc import Callable, Sequence

from ._errors import Error

Replacements = list[tuple[object, str, object]]


class Switch:
    def __init__(self) -> None:
        self._originals: Replacements = []
        self._lock = threading.Lock()

    def is_on(self) -> bool:
        return bool(self._originals)

    def turn_on(self, replacements: Callable[[], Replacements]) -> None:
        """If an attribute is missing, nothing is replaced."""
        with self._lock:
            if self._originals or os.environ.get("HEDDLE_DISABLE", "0") not in ("", "0"):
                return
            wanted = replacements()
            self._originals = [(owner, name, vars(owner)[name]) for owner, name, _ in wanted]
            for owner, name, replacement in wanted:
                setattr(owner, name, replacement)

    def turn_off(self) -> None:
        with self._lock:
            while self._originals:
                setattr(*self._originals.pop())


def check_version(client: str, version: str, tested: Sequence[str], force: bool) -> None:
    """What is replaced is private to the client, so another minor version may differ in ways that do not show."""
    if not force and ".".join(version.split(".")[:2]) not in tested:
        versions = ", ".join(tested)
        raise Error(
            f"Heddle is tested with {client} {versions}, and this is {version}; enable(force=True) tries anyway"
        )
