"""Builds the wheel: maturin makes the module, and this adds the command and libNVVM, which are crates of their own.

`pip wheel . -C profile=NAME` chooses Cargo's profile. `-C glibc=2.28` makes a manylinux wheel, by linking with Zig
against that version of the C library.
"""

import base64
import hashlib
import json
import platform
import subprocess
import sys
import zipfile
from pathlib import Path

import maturin
from maturin import (
    build_sdist,
    get_requires_for_build_sdist,
    prepare_metadata_for_build_wheel,
)

__all__ = [
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_sdist",
    "get_requires_for_build_wheel",
    "prepare_metadata_for_build_wheel",
]


def get_requires_for_build_wheel(config_settings: dict[str, str] | None = None) -> list[str]:
    linkers = ["cargo-zigbuild", "ziglang"] if "glibc" in (config_settings or {}) else []
    return [*maturin.get_requires_for_build_wheel(config_settings), *linkers]


def build_wheel(
    wheel_directory: str, config_settings: dict[str, str] | None = None, metadata_directory: str | None = None
) -> str:
    settings = config_settings or {}
    profile = settings.get("profile", "release")
    cargo = ["cargo", "build"]
    arguments = f"--profile {profile} {settings.get('build-args', '')}"
    if glibc := settings.get("glibc"):
        target = f"{platform.machine()}-unknown-linux-gnu"
        cargo = ["cargo-zigbuild", "zigbuild", "--target", f"{target}.{glibc}"]
        arguments += f" --zig --target {target} --compatibility manylinux_{glibc.replace('.', '_')}"
    commands, library = _build_crates([*cargo, "--profile", profile])
    settings = {**settings, "build-args": arguments}
    name: str = maturin.build_wheel(wheel_directory, settings, metadata_directory)
    package = "-".join(name.split("-")[:2])
    additions = {
        **{f"{package}.data/scripts/{command.name}": command for command in commands},
        **{name: Path("engine/python/startup", name) for name in ("heddle.pth", "_heddle_startup.py")},
        f"heddle/lib/{'libnvvm.so.4' if sys.platform == 'linux' else library.name}": library,
        "heddle/include/nvvm.h": Path("engine/nvvm/include/nvvm.h"),
    }
    _extend(Path(wheel_directory, name), f"{package}.dist-info/RECORD", additions)
    return name


def _build_crates(cargo: list[str]) -> tuple[list[Path], Path]:
    words = [*cargo, "--locked", "-p", "heddle-ptx", "-p", "heddle-nvvm"]
    built = subprocess.run([*words, "--message-format=json-render-diagnostics"], stdout=subprocess.PIPE, check=True)
    messages = [json.loads(line) for line in built.stdout.splitlines()]
    artifacts = [message for message in messages if message["reason"] == "compiler-artifact"]
    files = {(it["target"]["name"], it["target"]["kind"][0]): Path(it["filenames"][0]) for it in artifacts}
    return [files["heddle", "bin"], files["heddle-nvcc", "bin"]], files["nvvm", "cdylib"]


def _extend(wheel: Path, record_name: str, additions: dict[str, Path]) -> None:
    """Writes the wheel again with more files, each of which its record must list."""
    partial = wheel.with_suffix(".partial")
    with zipfile.ZipFile(wheel) as old, zipfile.ZipFile(partial, "w") as new:
        record, record_entry = old.read(record_name).decode(), old.getinfo(record_name)
        for name, path in additions.items():
            data, entry = path.read_bytes(), zipfile.ZipInfo(name, record_entry.date_time)
            entry.external_attr = (0o100644 if name.endswith((".h", ".pth", ".py")) else 0o100755) << 16
            new.writestr(entry, data, zipfile.ZIP_DEFLATED)
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
            record = f"{name},sha256={digest},{len(data)}\n{record}"
        for entry in old.infolist():
            new.writestr(entry, record if entry is record_entry else old.read(entry))
    partial.replace(wheel)
