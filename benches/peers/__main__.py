"""Times Heddle beside libNVVM and LLVM, on a folder of .ll files or else on candle-kernels."""

import argparse
import statistics
import sys
from pathlib import Path

import library
import measure
from charts import Chart
from measure import ASSEMBLED, COMPILERS, PEERS, Row
from tools import ROOT, prepare

PASSES_SHOWN = 14


def compile_charts(rows: list[Row]) -> dict[str, Chart]:
    seconds = {name: sum(row.to_ptx[name].cpu for row in rows) for name in COMPILERS}
    peaks = {name: max(row.to_ptx[name].megabytes for row in rows) for name in COMPILERS}
    return {
        "ptx": Chart(f"IR to PTX: CPU time for {len(rows)} modules, on one thread", "{:.2f} s", seconds),
        "memory": Chart("IR to PTX: peak memory on the heaviest module", "{:.0f} MB", peaks),
    }


def assembly_charts(rows: list[Row]) -> dict[str, Chart]:
    seconds = {}
    registers = {}
    kernels = [(row, kernel) for row in rows for kernel in row.registers("Heddle").keys() & row.registers("libNVVM")]
    for name in ASSEMBLED:
        seconds[f"{name}, then ptxas"] = sum(row.to_ptx[name].cpu + row.ptxas[name].cpu for row in rows)
        seconds[f"{name}: ptxas alone"] = sum(row.ptxas[name].cpu for row in rows)
        counts = {row.name: row.registers(name) for row in rows}
        registers[name] = statistics.geometric_mean(counts[row.name][kernel] for row, kernel in kernels)
    return {
        "cubin": Chart(f"IR to cubin: CPU time for {len(rows)} modules, on one thread", "{:.1f} s", seconds),
        "registers": Chart(f"Registers after ptxas: geometric mean of {len(kernels)} kernels", "{:.1f}", registers),
    }


def batch_charts(walls: dict[int, float], passes: dict[str, float]) -> dict[str, Chart]:
    ranked = sorted(passes.items(), key=lambda item: -item[1])
    shown = [*ranked[:PASSES_SHOWN], ("all others", sum(seconds for _, seconds in ranked[PASSES_SHOWN:]))]
    shares = {name: seconds / sum(passes.values()) for name, seconds in shown}
    by_threads = {f"-j {count}": wall for count, wall in walls.items()}
    return {
        "threads": Chart("IR to PTX: Heddle's wall time for the whole batch", "{:.2f} s", by_threads),
        "passes": Chart("IR to PTX: Heddle's time by pass", "{:.1%}", shares),
    }


def verdict(rows: list[Row]) -> str:
    faster = [min(row.to_ptx[peer].cpu for peer in PEERS) for row in rows]
    ours = [row.to_ptx["Heddle"].cpu for row in rows]
    least, name = min((peer / own, row.name) for peer, own, row in zip(faster, ours, rows, strict=True))
    heavier = sum(row.to_ptx["Heddle"].megabytes > min(row.to_ptx[peer].megabytes for peer in PEERS) for row in rows)
    return (
        f"IR to PTX: {sum(faster) / sum(ours):.1f} times as fast as the faster peer; the least gain is {least:.1f}, "
        f"on {name}; {heavier} modules take more memory than a peer"
    )


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 benches/peers", description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="LLVM IR as text, before any optimisation")
    parser.add_argument("--arch", default="sm_90")
    parser.add_argument("--cubin", action="store_true", help="also time ptxas, which takes as long again")
    parser.add_argument("--charts", type=Path, metavar="FOLDER", help="write the charts there as SVG")
    parser.add_argument("--heddle", type=Path, metavar="FILE", help="time this binary instead of building one")
    parser.add_argument("--work", type=Path, default=ROOT / "target/peers", help="where tools and IR are kept")
    options = parser.parse_args()
    if options.folder and not any(options.folder.glob("*.ll")):
        parser.error(f"{options.folder} holds no .ll file")
    options.work.mkdir(parents=True, exist_ok=True)
    tools = prepare(options.work.resolve(), options.heddle and options.heddle.resolve())
    modules = sorted((options.folder or library.build(tools, options.arch)).glob("*.ll"))

    print(f"{'CPU milliseconds':36}" + "".join(f"{name:>16}" for name in COMPILERS))
    rows = []
    for module in modules:
        rows.append(row := measure.one_module(tools, module, options.arch, options.cubin))
        cells = (f"{row.to_ptx[name].cpu * 1000:.1f}" if name in row.to_ptx else "fails" for name in COMPILERS)
        print(f"{row.name[:35]:36}" + "".join(f"{cell:>16}" for cell in cells), flush=True)
    if any("Heddle" not in row.to_ptx or (options.cubin and "Heddle" not in row.ptxas) for row in rows):
        sys.exit("Heddle refused a module, or ptxas refused its PTX")
    shared = [row for row in rows if len(row.to_ptx) == len(COMPILERS) and len(row.ptxas) in (0, len(ASSEMBLED))]
    if not shared:
        sys.exit("there is no module that every compiler takes")

    charts = compile_charts(shared) | (assembly_charts(shared) if options.cubin else {})
    charts |= batch_charts(measure.threads(tools, modules, options.arch), measure.passes(tools, modules, options.arch))
    for name, chart in charts.items():
        print(f"\n{chart.text()}")
        if options.charts:
            options.charts.mkdir(parents=True, exist_ok=True)
            (options.charts / f"{name}.svg").write_text(chart.svg())
    print(f"\n{len(rows) - len(shared)} modules are left out of the sums, since a peer refuses them\n{verdict(shared)}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
