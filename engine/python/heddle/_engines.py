"""The engines that stay warm between calls, one for each number of threads, and the libraries that each has indexed."""

import os
import threading
from pathlib import Path

from . import _native

_MOST_LIBRARIES = 16


class Engine:
    def __init__(self, threads: int) -> None:
        self.native = _native.Engine(threads)
        # The latest is last. Keys are compared, since hashing libdevice would take as long as compiling a kernel.
        self._libraries: list[tuple[object, object]] = []
        self._lock = threading.Lock()

    def library(self, source: tuple[str, bytes] | Path) -> object:
        key = (source, _stamp(source)) if isinstance(source, Path) else source
        with self._lock:
            keys = [known for known, _ in self._libraries]
            if key in keys:
                _, library = self._libraries.pop(keys.index(key))
            else:
                library = self.native.library(source)
            self._libraries.append((key, library))
            del self._libraries[:-_MOST_LIBRARIES]
        return library


def _stamp(path: Path) -> tuple[int, ...]:
    """Changes when the file does. If there is none, the engine says so once it needs it."""
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns


_engines: dict[int, Engine] = {}
_inherited: list[Engine] = []


def engine(threads: int | None) -> Engine:
    if threads is None:
        threads = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if threads < 1:
        raise ValueError(f"threads must be at least 1, not {threads}")
    return _engines.get(threads) or _engines.setdefault(threads, Engine(threads))


def _start_afresh() -> None:
    """A forked child lacks its parent's threads, and their locks may be held, so it must not even free an engine."""
    _inherited.extend(_engines.values())
    _engines.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)
