"""A cache that is not the user's, and a folder in which to run `heddle-nvcc` with the real tools."""

import os
import shlex
import shutil
import subprocess
import time

import heddle
import numpy as np
import pytest


@pytest.fixture(autouse=True, scope="session")
def own_cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HEDDLE_CACHE", str(folder))
        yield
    shutil.rmtree(folder, ignore_errors=True)


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.variables = dict(os.environ)

    def write(self, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_bytes(text.encode())
        # What is read within a tick of the file system's clock is not cached.
        time.sleep(0.03)

    def read(self, name):
        return (self.folder / name).read_text()

    def start(self, line, **variables):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen(shlex.split(line), cwd=self.folder, env=self.variables | variables, **streams)

    def run(self, line, status=0, **variables):
        """Gives all that the command printed."""
        process = self.start(line, **variables)
        printed, _ = process.communicate()
        assert process.returncode == status, f"{line}\n{printed}"
        return printed

    def nvcc(self, line, status=0, **variables):
        return self.run(f"heddle-nvcc {line}", status, **variables)

    def dump(self, line):
        return self.run(f"{heddle.find('ptxas').with_name('cuobjdump')} {line}")

    def result(self, line, count=1, **variables):
        """Compiles a kernel `k(int*)`, runs it on one thread, and gives what it wrote."""
        self.nvcc(f"-ptx -o result.ptx {line}", **variables)
        numbers = np.zeros(count, np.int32)
        heddle.run(self.read("result.ptx"), "k", 1, 1, numbers, device="simulator")
        return numbers.tolist() if count > 1 else int(numbers[0])


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)
