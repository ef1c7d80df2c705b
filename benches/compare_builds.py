"""Compares two builds of the command on the same inputs: their output, and the instructions that they execute.

    python3 benches/compare_builds.py OLD NEW [INPUT...] [--thorough] [--instructions]

OLD and NEW are programs, or else commits, which it builds under target/commits. Without inputs it takes a fixed set:
a tiny module, an ordinary one, one of templates and one that unrolls. It exits with 1 if any output differs,
so it proves that a change only restructured the code.
"""

import argparse
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from inputs import ROOT, write_all

THOROUGH = ["-O0", "-O1", "-O2", "-Os", "--max-regs 32", "--emit llvm"]


def program(name: str) -> Path:
    """The program of this name, or else a release build of this commit."""
    if Path(name).is_file():
        return Path(name).resolve()
    resolve = ["git", "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}"]
    commit = subprocess.run(resolve, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()
    root = ROOT / "target/commits" / commit
    if not (root / "bin/heddle").exists():
        source = ["--git", ROOT.as_uri(), "--rev", commit, "heddle-ptx", "--bin", "heddle"]
        folders = ["--root", str(root), "--target-dir", str(root.parent / "build")]
        subprocess.run(["cargo", "install", "--locked", *source, *folders], check=True)
    return root / "bin/heddle"


def command(heddle: Path, source: Path, flags: str) -> list[str]:
    """Compiles for the target that the module names, if it names one."""
    named = re.search(rb'"target-cpu"="(sm_\w+)"', source.read_bytes())
    target = named[1].decode() if named else "sm_90a"
    return [str(heddle), "compile", str(source), "--arch", target, "-j1", *shlex.split(flags)]


def outcome(heddle: Path, source: Path, flags: str) -> tuple[int, bytes]:
    done = subprocess.run(command(heddle, source, flags), capture_output=True)
    return done.returncode, done.stdout


def instructions(heddle: Path, source: Path, flags: str) -> int:
    """As valgrind counts them, which a busy machine does not change."""
    with tempfile.TemporaryDirectory() as folder:
        counter = ["valgrind", "--tool=cachegrind", "--cache-sim=no", f"--cachegrind-out-file={folder}/counts"]
        subprocess.run([*counter, *command(heddle, source, flags)], capture_output=True, check=True)
        summary = Path(folder, "counts").read_text().rpartition("summary:")[2]
    return int(summary.split()[0])


def compare_outputs(old: Path, new: Path, jobs: list[tuple[Path, str]]) -> bool:
    with ThreadPoolExecutor(2) as pool:
        pairs = pool.map(lambda job: (outcome(old, *job), outcome(new, *job)), jobs)
        differing = refused = 0
        for (source, flags), (before, after) in zip(jobs, pairs, strict=True):
            refused += after[0] != 0
            if before != after:
                differing += 1
                print(f"differs: {source} {flags}", flush=True)
    print(f"{differing} of {len(jobs)} outputs differ; the new build refuses {refused}")
    return differing == 0


def compare_instructions(old: Path, new: Path, sources: list[Path], flags: str) -> None:
    print(f"{'input':40} {'old':>14} {'new':>14} {'ratio':>6}")
    for source in sources:
        before, after = (instructions(heddle, source, flags) for heddle in (old, new))
        print(f"{source.name[:40]:40} {before:14,} {after:14,} {after / before:6.3f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("old")
    parser.add_argument("new")
    parser.add_argument("inputs", type=Path, nargs="*", help="the fixed set, unless given")
    parser.add_argument("--flags", default="", help="more flags for both builds")
    parser.add_argument("--thorough", action="store_true", help="also with each of: " + ", ".join(THOROUGH))
    parser.add_argument("--instructions", action="store_true", help="count the instructions executed, with valgrind")
    options = parser.parse_args()
    old, new = program(options.old), program(options.new)
    with tempfile.TemporaryDirectory() as folder:
        sources = options.inputs or write_all(Path(folder))
        variants = ["", *THOROUGH] if options.thorough else [""]
        jobs = [(source, f"{options.flags} {variant}".strip()) for source in sources for variant in variants]
        is_same = compare_outputs(old, new, jobs)
        if options.instructions:
            compare_instructions(old, new, sources, options.flags)
    sys.exit(0 if is_same else 1)


if __name__ == "__main__":
    main()
