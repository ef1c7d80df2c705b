"""Finds clang, and installs NVIDIA's tools and headers from their wheels into the benchmark's own folder."""

import functools
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent

COMPILERS = [f"nvidia-{name}==13.5.37" for name in ("nvvm", "cuda-nvcc")]
# clang reads the headers of CUDA 12.
HEADERS = {
    "cuda_nvcc": "nvidia-cuda-nvcc-cu12==12.9.86",
    "cuda_runtime": "nvidia-cuda-runtime-cu12==12.9.79",
    "cuda_cccl": "nvidia-cuda-cccl-cu12==12.9.27",
    "curand": "nvidia-curand-cu12==10.3.10.19",
}


@dataclass(frozen=True)
class Tools:
    work: Path
    heddle: Path
    launch: Path
    nvvm: Path
    ptxas: Path
    libdevice: Path

    @property
    def clang(self) -> str:
        return find_clang()


def install(wheels: list[str], folder: Path) -> Path:
    """The `nvidia` folder of these wheels, which are installed once."""
    done = folder / "installed.txt"
    if not done.exists() or done.read_text().split() != wheels:
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--upgrade", "--target", str(folder)]
        subprocess.run([*pip, *wheels], check=True)
        done.write_text("\n".join(wheels))
    return folder / "nvidia"


@functools.cache
def find_clang() -> str:
    for name in [*(f"clang-{version}" for version in range(30, 18, -1)), "clang"]:
        if shutil.which(name):
            return name
    sys.exit("the benchmark needs clang 19 or later, with its NVPTX back end, on the PATH")


def prepare(work: Path, heddle: Path | None, cuda: Path | None = None) -> Tools:
    """`cuda` is a CUDA toolkit, or the `nvidia/cu13` folder of the wheels. Without it, they are installed."""
    if heddle is None:
        subprocess.run(["cargo", "build", "--release", "--target-dir", ROOT / "target"], cwd=ROOT, check=True)
    if cuda is None:
        cuda = install(COMPILERS, work / "compilers") / "cu13"
    libraries = cuda / "nvvm/lib64" if (cuda / "nvvm/lib64").is_dir() else cuda / "lib"
    if not (libraries / "libnvvm.so.4").exists():
        sys.exit(f"{libraries} holds no libnvvm.so.4")
    launch = work / "launch"
    nvvm = work / "nvvm"
    subprocess.run(["cc", "-O2", HERE / "launch.c", "-o", launch], check=True)
    linking = [f"-I{cuda}/include", f"-I{cuda}/nvvm/include", f"{libraries}/libnvvm.so.4", f"-Wl,-rpath,{libraries}"]
    subprocess.run(["cc", "-O2", HERE / "nvvm.c", *linking, "-o", nvvm], check=True)
    libdevice = cuda / "nvvm/libdevice/libdevice.10.bc"
    return Tools(work, heddle or ROOT / "target/release/heddle", launch, nvvm, cuda / "bin/ptxas", libdevice)


def toolkit(work: Path) -> Path:
    """A folder that clang takes for a CUDA install."""
    root = work / "toolkit"
    nvidia = install(list(HEADERS.values()), work / "headers")
    for package in HEADERS:
        shutil.copytree(nvidia / package / "include", root / "include", dirs_exist_ok=True)
    for folder in ("bin", "lib64"):
        (root / folder).mkdir(exist_ok=True)
    return root
