"""`heddle.run`, on the simulator."""

from pathlib import Path

import heddle
import numpy as np
import pytest

MOVE = """declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
declare void @llvm.nvvm.barrier0()
define ptx_kernel void @move({ ptr, float } %to, ptr %from, float %scale, i16 %shift) {
  %i = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %target = extractvalue { ptr, float } %to, 0
  %bias = extractvalue { ptr, float } %to, 1
  %there = getelementptr float, ptr %target, i32 %i
  %here = getelementptr float, ptr %from, i32 %i
  %x = load float, ptr %here
  %scaled = fmul float %x, %scale
  %shifted = sitofp i16 %shift to float
  %sum = fadd float %scaled, %shifted
  %y = fadd float %sum, %bias
  store float %y, ptr %there
  call void @llvm.nvvm.barrier0()
  %again = load volatile float, ptr %here
  store float %again, ptr %here
  ret void
}"""


def move(target, source, scale=1, shift=0, threads=4):
    arguments = (target, np.float32(0.5)), source, scale, shift
    return heddle.run(heddle.compile(MOVE), "move", 1, threads, *arguments, device="simulator")


def test_softmax_equals_numpy():
    rows = np.random.default_rng(0).normal(size=(3, 100)).astype(np.float32)
    result, ptx = np.zeros_like(rows), heddle.compile(Path(__file__).parents[3] / "examples/softmax.ll").text
    report = heddle.run(ptx, "softmax", 3, (64, 1), result, rows, 100, device="simulator")
    np.testing.assert_allclose(result, np.exp(rows) / np.exp(rows).sum(axis=1, keepdims=True), rtol=1e-5)
    assert report.device == "simulator" and report.counts["global.stores"] == 300


def test_python_numbers_take_the_type_of_their_parameter():
    source, target = np.arange(4, dtype=np.float32), np.zeros((2, 2), np.float32, order="F")
    source.flags.writeable = False
    move(target, source, scale=2, shift=-3)
    assert target.tolist() == [[-2.5, 1.5], [-0.5, 3.5]]
    for shift in (1.5, 1 << 16, "1"):
        with pytest.raises(TypeError):
            move(target, source, shift=shift)


def test_arrays_that_overlap_overlap_on_the_device():
    numbers = np.arange(4, dtype=np.float32)
    move(numbers, numbers)
    assert numbers.tolist() == [0.5, 1.5, 2.5, 3.5]
    move(numbers[2:], numbers[:3], threads=2)
    assert numbers.tolist() == [0.5, 1.5, 1.0, 2.0]


def test_a_bad_launch_says_what_is_wrong():
    numbers = np.zeros(8, np.float32)
    with pytest.raises(heddle.LaunchError) as caught:
        move(numbers[:2], np.zeros(4, np.float32))
    assert caught.value.kind == "fault" and not numbers.any()
    with pytest.raises(TypeError, match="contiguous"):
        move(numbers[::2], numbers)
    with pytest.raises(heddle.LaunchError, match="takes 4 arguments"):
        heddle.run(heddle.compile(MOVE), "move", 1, 1)
    with pytest.raises(heddle.LaunchError, match="absent"):
        heddle.run(heddle.compile(MOVE), "absent", 1, 1, 7, device="simulator")


def test_a_cubin_of_heddles_own_runs():
    result = heddle.compile(MOVE, arch="sm_90", emit="cubin", assembler="heddle")
    assert result.assembler == "heddle" and result.cubin.startswith(b"\x7fELF")
    target, source = np.zeros(4, np.float32), np.arange(4, dtype=np.float32)
    heddle.run(result, "move", 1, 4, (target, np.float32(1)), source, 2.0, 3, device="simulator")
    assert target.tolist() == [4, 6, 8, 10]
    assert heddle.compile(MOVE, arch="sm_80", emit="cubin", assembler="auto").assembler == "ptxas"
    with pytest.raises(heddle.CompileError, match="sm_80"):
        heddle.compile(MOVE, arch="sm_80", emit="cubin", assembler="heddle")
