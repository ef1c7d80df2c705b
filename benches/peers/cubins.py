"""Builds a user's kernel file with Heddle or libNVVM, and assembles it."""

import re
import subprocess
import sys
from pathlib import Path

import library
import measure
from tools import Tools


def run(name: str, words: list[str | Path]) -> None:
    done = subprocess.run(words, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        sys.exit(f"error: {name} failed:\n{done.stderr.strip()}")


def to_ir(tools: Tools, source: Path, arch: str, clang_flags: list[str]) -> Path:
    """The module that both compilers are given."""
    module = tools.work / "timed.ll"
    if source.suffix == ".cu":
        run("clang", [*library.front_end(tools, arch), *clang_flags, source, "-o", module])
        source = module
    # These kinds of debug information make libNVVM build for a debugger, which is no fair match.
    text = re.sub(r"emissionKind: (FullDebug|LineTablesOnly)", "emissionKind: DebugDirectivesOnly", source.read_text())
    module.write_text(text)
    return module


def to_ptx(tools: Tools, compiler: str, module: Path, arch: str, flags: list[str]) -> Path:
    ptx = tools.work / f"{compiler}.ptx"
    run(compiler, [*measure.command(tools, compiler, module, arch, ptx), *flags])
    return ptx


def assemble(tools: Tools, ptx: Path, arch: str) -> bytes:
    cubin = ptx.with_suffix(".cubin")
    run(f"ptxas on {ptx}", [tools.ptxas, f"-arch={arch}", ptx, "-o", cubin])
    return cubin.read_bytes()


def kernels(ptx: Path) -> dict[str, list[int]]:
    """For each kernel, the bytes in each of its parameters."""
    text = re.sub(r"//.*", "", ptx.read_text())
    sizes = {}
    for name, parameters in re.findall(r"\.entry\s+([\w$]+)\s*(?:\(([^)]*)\))?", text):
        declarations = re.findall(r"\.[bsuf](\d+)\b[^,\[]*(?:\[(\d+)\])?", parameters)
        sizes[name] = [int(bits) // 8 * int(length or 1) for bits, length in declarations]
    return sizes
