"""Times a kernel on the GPU as Heddle and as libNVVM compile it, once both are seen to give the same results."""

import argparse
import json
import math
import shlex
import statistics
import subprocess
import sys
from ctypes import c_void_p
from dataclasses import asdict, dataclass
from pathlib import Path

import cubins
from arguments import Arguments
from cuda_driver import DriverError, Gpu, Launch
from tools import ROOT, Tools, prepare

# An idle GPU would stamp the first event at once, and then wait for Python to submit the launch. This kernel keeps it
# busy for a million cycles, in which both events and the launch are queued.
DELAY = """
.version 7.0
.target sm_50
.address_size 64
.visible .entry delay() {
    .reg .u64 %now, %end;
    .reg .pred %waiting;
    mov.u64 %now, %clock64;
    add.u64 %end, %now, 1000000;
again:
    mov.u64 %now, %clock64;
    setp.lt.u64 %waiting, %now, %end;
    @%waiting bra again;
    ret;
}
"""
SHORTEST_RELIABLE_MICROSECONDS = 20


@dataclass(frozen=True)
class Spread:
    lower_quartile: float
    median: float
    upper_quartile: float

    @staticmethod
    def of(samples: list[float]) -> "Spread":
        return Spread(*statistics.quantiles(samples, n=4, method="inclusive"))

    def __str__(self) -> str:
        return f"{self.median:.3f} ({self.lower_quartile:.3f} to {self.upper_quartile:.3f})"


@dataclass(frozen=True)
class Timing:
    registers: int
    local_bytes: int
    microseconds: Spread
    samples: list[float]


class Bench:
    """One launch. Every build runs on the same addresses, and starts from the same contents."""

    def __init__(self, gpu: Gpu, launch: Launch, arguments: Arguments, delay: c_void_p) -> None:
        self.gpu = gpu
        self.launch = launch
        self.delay = delay
        self.sizes = [len(buffer.contents) for buffer in arguments.buffers]
        self.addresses = [gpu.upload(buffer.contents) for buffer in arguments.buffers]
        self.originals = [gpu.upload(buffer.contents) for buffer in arguments.buffers]
        self.parameters = [value.resolve(self.addresses) for value in arguments.values]

    def time(self, function: c_void_p) -> float:
        for address, original, size in zip(self.addresses, self.originals, self.sizes, strict=True):
            self.gpu.copy(address, original, size)
        self.gpu.enqueue(self.delay, Launch(), [])
        return self.gpu.time(function, self.launch, self.parameters)

    def results(self, compiler: str, function: c_void_p) -> list[bytes]:
        try:
            self.time(function)
        except DriverError as error:
            raise DriverError(f"in {compiler}'s kernel: {error}") from error
        return [self.gpu.download(address, size) for address, size in zip(self.addresses, self.sizes, strict=True)]

    def rounds(self, functions: dict[str, c_void_p], count: int) -> dict[str, list[float]]:
        """Launches each build once in a round. They take turns to go first, so that drift favours neither."""
        samples: dict[str, list[float]] = {compiler: [] for compiler in functions}
        order = list(functions)
        for _ in range(count):
            for compiler in order:
                samples[compiler].append(self.time(functions[compiler]))
            order.reverse()
        return samples


def dimensions(text: str) -> tuple[int, ...]:
    lengths = [int(length) for length in text.split("x")]
    if len(lengths) > 3 or not all(0 < length < 2**31 for length in lengths):
        raise ValueError(text)
    return (*lengths, 1, 1)[:3]


def command_line() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        usage="%(prog)s FILE [OPTIONS] -- ARGUMENT...",
        description=__doc__,
        epilog="The kernel's arguments are written as for `heddle run`: i32=4, f32:256=random, input.npy and so on.",
    )
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="LLVM IR as text (.ll), or CUDA C++ (.cu)")
    add("-k", "--kernel", metavar="NAME", help="by its name in the PTX; needed if there are several")
    add("--grid", type=dimensions, default="1", metavar="X[xY[xZ]]")
    add("--block", type=dimensions, default="1", metavar="X[xY[xZ]]")
    add("--shared", type=int, default=0, metavar="BYTES", help="dynamic shared memory")
    add("--rounds", type=int, default=100, metavar="N", help="timed launches of each build (default: 100)")
    add("--warm-up", type=int, default=20, metavar="N", help="untimed rounds before those (default: 20)")
    add("--tolerance", type=float, metavar="FRACTION", help="of a buffer's largest float (default: by type)")
    add("--json", type=Path, metavar="FILE", help="also write the figures there")
    add("--arch", help="as in sm_90a (default: the GPU's)")
    for tool in ("heddle", "nvvm", "clang"):
        add(f"--{tool}-flags", type=shlex.split, default=[], metavar="WORDS", help=f"as in --{tool}-flags='-a -b'")
    add("--heddle", type=Path, metavar="FILE", help="use this binary instead of building one")
    add("--cuda", type=Path, metavar="FOLDER", help="use this CUDA toolkit instead of installing NVIDIA's wheels")
    add("--work", type=Path, default=ROOT / "target/peers", help="where tools, PTX and cubins are kept")
    return parser


def parse(words: list[str]) -> tuple[argparse.Namespace, Arguments]:
    parser = command_line()
    separator = words.index("--") if "--" in words else len(words)
    options = parser.parse_args(words[:separator])
    if options.file.suffix not in (".ll", ".cu") or not options.file.is_file():
        parser.error(f"{options.file} is no .ll or .cu file")
    if options.rounds < 2 or options.warm_up < 0:
        parser.error("--rounds is at least 2, and --warm-up at least 0")
    if not 0 <= options.shared < 2**31:
        parser.error("--shared is out of range")
    if options.tolerance is not None and not 0 <= options.tolerance < math.inf:
        parser.error("--tolerance is a fraction, as in 1e-5")
    try:
        return options, Arguments(words[separator + 1 :])
    except ValueError as error:
        parser.error(str(error))


def choose_kernel(ptx: Path, name: str | None, arguments: Arguments) -> str:
    """The driver would read past arguments that are too few or too small, so they are checked here."""
    kernels = cubins.kernels(ptx)
    if name is None and len(kernels) == 1:
        name = next(iter(kernels))
    if name is None or name not in kernels:
        sys.exit(f"error: name a kernel with --kernel; {ptx.name} has {', '.join(kernels) or 'none'}")
    given = [len(value.contents) for value in arguments.values]
    if given != kernels[name]:
        sys.exit(f"error: in {ptx.name}, {name} takes arguments of {kernels[name]} bytes, and is given {given}")
    return name


def load_delay(gpu: Gpu, tools: Tools, arch: str) -> c_void_p:
    ptx = tools.work / "delay.ptx"
    ptx.write_text(DELAY)
    return gpu.load(cubins.assemble(tools, ptx, arch), "delay")


def compare(bench: Bench, functions: dict[str, c_void_p], arguments: Arguments, chosen: float | None) -> None:
    """Exits unless both builds leave the same buffers."""
    heddle = bench.results("Heddle", functions["Heddle"])
    nvvm = bench.results("libNVVM", functions["libNVVM"])
    for index, buffer in enumerate(arguments.buffers):
        tolerance = buffer.tolerance(chosen)
        if difference := buffer.difference(heddle[index], nvvm[index], tolerance):
            sys.exit(f"error: the results differ, with a tolerance of {tolerance:g}: in buffer {index}, {difference}")
        if heddle[index] != nvvm[index]:
            print(f"buffer {index} agrees within {tolerance:g} of its largest value")
        elif nvvm[index] != buffer.contents:
            print(f"buffer {index} agrees bit for bit")
    if nvvm == [buffer.contents for buffer in arguments.buffers]:
        print("warning: the kernel changes no buffer, so the comparison shows little", file=sys.stderr)


def show(timings: dict[str, Timing], ratio: Spread) -> None:
    print(f"\n{'':8}{'registers':>10}{'local bytes':>13}  microseconds: median (quartiles)")
    for compiler, timing in timings.items():
        print(f"{compiler:8}{timing.registers:10}{timing.local_bytes:13}  {timing.microseconds}")
    print(f"\nHeddle's time over libNVVM's: {ratio}")
    if min(timing.microseconds.median for timing in timings.values()) < SHORTEST_RELIABLE_MICROSECONDS:
        print("warning: the cost of a launch is much of so short a time; give the kernel more work", file=sys.stderr)


def time_kernel(options: argparse.Namespace, arguments: Arguments) -> None:
    gpu = Gpu()
    arch = options.arch or gpu.arch()
    options.work.mkdir(parents=True, exist_ok=True)
    heddle = options.heddle and options.heddle.resolve()
    tools = prepare(options.work.resolve(), heddle, options.cuda and options.cuda.resolve())
    module = cubins.to_ir(tools, options.file, arch, options.clang_flags)
    kernel = options.kernel
    functions = {}
    for compiler, flags in {"Heddle": options.heddle_flags, "libNVVM": options.nvvm_flags}.items():
        ptx = cubins.to_ptx(tools, compiler, module, arch, flags)
        kernel = choose_kernel(ptx, kernel, arguments)
        functions[compiler] = gpu.load(cubins.assemble(tools, ptx, arch), kernel, options.shared)

    print(f"{kernel} on {gpu.name()} ({arch}), {options.rounds} rounds", flush=True)
    launch = Launch(options.grid, options.block, options.shared)
    bench = Bench(gpu, launch, arguments, load_delay(gpu, tools, arch))
    compare(bench, functions, arguments, options.tolerance)
    bench.rounds(functions, options.warm_up)
    samples = bench.rounds(functions, options.rounds)

    timings = {}
    for compiler, function in functions.items():
        times = samples[compiler]
        timings[compiler] = Timing(gpu.registers(function), gpu.local_bytes(function), Spread.of(times), times)
    ratio = Spread.of([ours / theirs for ours, theirs in zip(samples["Heddle"], samples["libNVVM"], strict=True)])
    show(timings, ratio)
    if options.json:
        report = {
            "kernel": kernel,
            "gpu": gpu.name(),
            "arch": arch,
            "launch": asdict(launch),
            "tolerances": [buffer.tolerance(options.tolerance) for buffer in arguments.buffers],
            "compilers": {compiler: asdict(timing) for compiler, timing in timings.items()},
            "ratio": asdict(ratio),
        }
        options.json.write_text(json.dumps(report, indent=2) + "\n")


if __name__ == "__main__":
    try:
        time_kernel(*parse(sys.argv[1:]))
    except (DriverError, OSError, UnicodeError, subprocess.CalledProcessError) as failure:
        sys.exit(f"error: {failure}")
