"""The default input: candle-kernels, by Hugging Face and contributors (MIT or Apache-2.0), as unoptimised IR."""

import json
import subprocess
from pathlib import Path

from tools import Tools, toolkit

CRATE = "candle-kernels"
VERSION = "0.11.1"


def sources(work: Path) -> Path:
    """Has cargo download the crate, and gives the folder of its kernels."""
    project = work / "download"
    project.mkdir(exist_ok=True)
    (project / "lib.rs").touch()
    (project / "Cargo.toml").write_text(
        '[workspace]\n[package]\nname = "download"\nedition = "2024"\n[lib]\npath = "lib.rs"\n'
        f'[dependencies]\n{CRATE} = "={VERSION}"\n'
    )
    packages = json.loads(subprocess.check_output(["cargo", "metadata", "--format-version", "1"], cwd=project))
    manifest = next(package["manifest_path"] for package in packages["packages"] if package["name"] == CRATE)
    return Path(manifest).parent / "src"


def front_end(tools: Tools, arch: str) -> list[str]:
    """The command that turns CUDA C++ into unoptimised IR."""
    return [
        *(tools.clang, "-x", "cuda", "-std=c++17", "-w", "-O3", "-Xclang", "-disable-llvm-passes"),
        *("--cuda-device-only", f"--cuda-gpu-arch={arch}", f"--cuda-path={toolkit(tools.work)}", "-nocudalib"),
        # Without libdevice, clang takes the toolkit for one too old for the launches in the host code.
        *("-Xclang", "-target-sdk-version=12.9", "-S", "-emit-llvm"),
    ]


def build(tools: Tools, arch: str) -> Path:
    """The folder of the library's modules, as clang's front end leaves them."""
    folder = tools.work / f"{CRATE}-{VERSION}-{tools.clang}-{arch}"
    if not folder.exists():
        partial = folder.with_name("partial")
        partial.mkdir(exist_ok=True)
        clang = front_end(tools, arch)
        for source in sorted(sources(tools.work).glob("*.cu")):
            print(f"making IR of {source.name}", flush=True)
            subprocess.run([*clang, source, "-o", partial / f"{source.stem}.ll"], check=True)
        partial.rename(folder)
    return folder
