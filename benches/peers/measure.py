"""Runs each compiler as a process, on one thread, for the same job: IR and libdevice to PTX, and then ptxas."""

import os
import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from tools import Tools

PEERS = ("libNVVM", "LLVM")
COMPILERS = ("Heddle", "Heddle -O1", "libNVVM", "libNVVM -opt=0", "LLVM")
ASSEMBLED = ("Heddle", "libNVVM")

# libNVVM takes no other spelling of the data layout.
NVVM_LAYOUT = "-".join(
    [
        "e-p:64:64:64-p6:32:32:32-i1:8:8",
        *(f"i{bits}:{bits}:{bits}" for bits in (8, 16, 32, 64, 128)),
        *(f"f{bits}:{bits}:{bits}" for bits in (32, 64, 128)),
        *(f"v{bits}:{bits}:{bits}" for bits in (16, 32, 64, 128)),
        "n16:32:64-a:8:8",
    ]
)


@dataclass
class Cost:
    cpu: float
    wall: float
    megabytes: float
    messages: str


@dataclass
class Row:
    """One module. A compiler that refuses it has no entry."""

    name: str
    to_ptx: dict[str, Cost] = field(default_factory=dict)
    ptxas: dict[str, Cost] = field(default_factory=dict)

    def registers(self, compiler: str) -> dict[str, int]:
        """By kernel, as `ptxas -v` reported them."""
        pairs = re.findall(r"(?s)entry function '([^']+)'.*?Used (\d+) registers", self.ptxas[compiler].messages)
        return {kernel: int(count) for kernel, count in pairs}


def run(tools: Tools, words: list[str | Path], runs: int = 1) -> Cost | None:
    """The quickest of so many runs, or None where the command fails."""
    costs = []
    for _ in range(runs):
        done = subprocess.run([tools.launch, *words], capture_output=True, text=True, errors="replace", check=False)
        if done.returncode:
            print(f"  {Path(words[0]).name} failed: {done.stderr.strip()[:200]}")
            return None
        cpu, wall, kilobytes = map(float, done.stdout.split())
        costs.append(Cost(cpu, wall, kilobytes / 1024, done.stderr))
    return min(costs, key=lambda cost: cost.wall)


def for_nvvm(tools: Tools, module: Path) -> list[str | Path]:
    """The module with the layout and the version tag that libNVVM asks for, and then any option that it needs."""
    text = module.read_text()
    is_modern = re.search(r"\bptr\b", text) is not None
    if is_modern:
        text = f'target datalayout = "{NVVM_LAYOUT}"\n' + re.sub(r"(?m)^target datalayout.*", "", text)
    if "!nvvmir.version" not in text:
        node = 1 + max(map(int, re.findall(r"(?m)^!(\d+) =", text)), default=0)
        text += f"\n!nvvmir.version = !{{!{node}}}\n!{node} = !{{i32 2, i32 0, i32 3, i32 2}}\n"
    path = tools.work / "nvvm.ll"
    path.write_text(text)
    return [path, "-nvvm-latest"] if is_modern else [path]


def heddle(tools: Tools, arch: str) -> list[str | Path]:
    return [tools.heddle, "compile", "--arch", arch, "--libdevice", tools.libdevice, "--fp-contract", "fast"]


def command(tools: Tools, compiler: str, module: Path, arch: str, output: Path) -> list[str | Path]:
    name, *flags = compiler.split()
    if name == "Heddle":
        return [*heddle(tools, arch), module, "-j", "1", "-o", output, *flags]
    if name == "libNVVM":
        source, *dialect = for_nvvm(tools, module)
        return [tools.nvvm, source, tools.libdevice, output, arch.replace("sm_", "-arch=compute_"), *dialect, *flags]
    # One process links, optimises and selects, which is quicker than `llvm-link | opt | llc`.
    return [
        *(tools.clang, "-cc1", "-triple", "nvptx64-nvidia-cuda", "-target-cpu", arch, "-target-feature", "+ptx85"),
        *("-O3", "-vectorize-loops", "-vectorize-slp", "-ffp-contract=fast", "-disable-free", "-disable-llvm-verifier"),
        *("-w", "-mlink-builtin-bitcode", tools.libdevice, "-S", "-x", "ir", module, "-o", output),
    ]


def one_module(tools: Tools, module: Path, arch: str, assembles: bool) -> Row:
    row = Row(module.stem)
    ptx = tools.work / "out.ptx"
    for compiler in COMPILERS:
        cost = run(tools, command(tools, compiler, module, arch, ptx), runs=3 if compiler.startswith("Heddle") else 1)
        if cost:
            row.to_ptx[compiler] = cost
        if cost and assembles and compiler in ASSEMBLED:
            assembly = run(tools, [tools.ptxas, "-v", f"-arch={arch}", ptx, "-o", tools.work / "out.cubin"])
            if assembly:
                row.ptxas[compiler] = assembly
    return row


def threads(tools: Tools, modules: list[Path], arch: str) -> dict[int, float]:
    """The wall seconds of the whole batch, by the number of threads."""
    cores = len(os.sched_getaffinity(0))
    batch: list[str | Path] = [*heddle(tools, arch), *modules, "--out-dir", tools.work / "batch", "-j"]
    counts = sorted({min(1 << power, cores) for power in range(cores.bit_length() + 1)})
    return {count: cost.wall for count in counts if (cost := run(tools, [*batch, str(count)], runs=5))}


def passes(tools: Tools, modules: list[Path], arch: str) -> dict[str, float]:
    """The seconds in each pass, from `--time-passes`."""
    cost = run(tools, [*heddle(tools, arch), *modules, "--out-dir", tools.work / "batch", "-j", "1", "--time-passes"])
    rows = re.findall(r"(?m)^([a-z-]+) +([\d.]+) +[\d.]+% +\d+ +\d+ +[\d.]+$", cost.messages if cost else "")
    return {name: float(milliseconds) / 1000 for name, milliseconds in rows}
