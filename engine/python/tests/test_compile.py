"""`heddle.compile` and `heddle.compile_many`, with NVIDIA's real libdevice and ptxas."""

import multiprocessing
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import heddle
import pytest

SOFTMAX = Path(__file__).parents[3] / "examples/softmax.ll"
BROKEN = "define void @f() {\n  %y = add i32 1, %nowhere\n  ret void\n}"
SINE = """declare float @__nv_sinf(float)
define ptx_kernel void @sine(ptr %p, float %x) {
  %y = call float @__nv_sinf(float %x)
  store float %y, ptr %p
  ret void
}"""


def kernels(count):
    return "".join(
        f"define ptx_kernel void @k{n}(ptr %p) {{\nstore i32 {n}, ptr %p\nret void\n}}\n" for n in range(count)
    )


def test_a_path_text_and_bytes_give_what_the_command_gives():
    command = subprocess.check_output(["heddle", "compile", SOFTMAX, "--arch", "sm_90a", "-O2", "--ftz"], text=True)
    for source in (SOFTMAX, SOFTMAX.read_text(), SOFTMAX.read_bytes()):
        assert heddle.compile(source, arch="sm_90a", opt=2, ftz=True).text == command


def test_a_result_describes_its_kernels_and_can_be_pickled():
    result = heddle.compile(SINE, emit="cubin", launches=["block=64"], stats=True, ptxas_args=["-v"])
    (kernel,) = result.kernels
    assert (kernel.name, kernel.required_threads, kernel.shared_bytes) == ("sine", (64, 1, 1), 0)
    assert kernel.parameters == (heddle.Parameter("pointer", 8, 8, 0), heddle.Parameter("float", 4, 4, 8))
    assert kernel.registers > 0 and result.counters and "registers" in result.log
    assert "__nv_sinf" not in result.text and result.cubin.startswith(b"\x7fELF")
    assert pickle.loads(pickle.dumps(result)) == result
    never_inlined = "define float @__nv_sinf(float %x) noinline {\nret float %x\n}"
    assert heddle.compile(SINE, never_inlined, remarks=True).remarks[0].function == "sine"


def test_inputs_are_linked_and_a_changed_library_is_read_again(tmp_path):
    library = tmp_path / "library.ll"
    for constant, bits in (("2.0", "0f40000000"), ("-2.0", "0fC0000000")):
        library.write_text(f"define float @__nv_sinf(float %x) {{\nret float {constant}\n}}")
        assert bits in heddle.compile(SINE, libraries=[library]).text
        assert bits in heddle.compile(SINE, libdevice=library.read_text()).text
        assert bits in heddle.compile(SINE, library).text


def test_an_error_has_its_place():
    with pytest.raises(heddle.CompileError, match="%nowhere") as caught:
        heddle.compile(heddle.Source("mine.ll", BROKEN))
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.kind, error.file, error.line, error.function) == ("invalid", "mine.ll", 2, "f")


@pytest.mark.parametrize(
    ("options", "word"),
    [
        ({"arch": "sm_91"}, "sm_91"),
        ({"opt": 4}, "opt is one of"),
        ({"set": {"gvn.colour": True}}, "gvn.colour"),
        ({"libdevice": Path("absent.bc")}, "absent.bc"),
        ({"emit": "cubin", "ptxas_args": ["--frobnicate"]}, "frobnicate"),
    ],
)
def test_a_wrong_option_is_named(options, word):
    with pytest.raises(heddle.CompileError, match=word):
        heddle.compile(SINE, **options)


def test_misuse_is_refused():
    with pytest.raises(TypeError, match="'acrh'"):
        heddle.compile(SINE, acrh="sm_80")
    with pytest.raises(TypeError, match="list of inputs"):
        heddle.compile_many(SINE)
    with pytest.raises(heddle.CompileError, match="no input"):
        heddle.compile()


@pytest.mark.parametrize("threads", [1, 3])
def test_a_batch_keeps_its_order_and_reports_on_the_calling_thread(threads):
    inputs, seen = [kernels(2), BROKEN, kernels(900), SOFTMAX], {}

    def progress(index, _):
        seen[index] = threading.current_thread()

    results = heddle.compile_many(inputs, threads=threads, progress=progress, return_errors=True)
    assert seen == dict.fromkeys(range(4), threading.current_thread())
    assert results.pop(1).file == "<input 1>"
    assert results == [heddle.compile(source) for source in inputs if source != BROKEN]
    with pytest.raises(heddle.CompileError, match="<input 1>"):
        heddle.compile_many(inputs, threads=threads)


@pytest.mark.parametrize("threads", [1, 2])
def test_an_exception_from_progress_cancels_the_batch(threads, tmp_path):
    ptxas = tmp_path / "ptxas"
    ptxas.write_text(f"#!/bin/sh\necho >> {tmp_path}/runs; echo > module.cubin")
    ptxas.chmod(0o755)

    def interrupt(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        heddle.compile_many([kernels(1)] * 200, threads=threads, progress=interrupt, emit="cubin", ptxas=ptxas)
    assert len((tmp_path / "runs").read_text()) < 100


def test_the_gil_is_released():
    """With the switch interval out of reach, this thread runs again only once the other lets go by itself."""
    source, results, interval = kernels(20_000), [], sys.getswitchinterval()
    worker = threading.Thread(target=lambda: results.append(heddle.compile(source, libdevice=SINE)))
    sys.setswitchinterval(1000)
    try:
        worker.start()
        ran_meanwhile = not results
    finally:
        sys.setswitchinterval(interval)
    worker.join()
    assert ran_meanwhile and len(results[0].kernels) == 20_000


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_can_use_threads_too():
    inputs = [kernels(900), kernels(3)]
    expected = heddle.compile_many(inputs, threads=2)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(heddle.compile_many, [inputs], {"threads": 2}).get(60) == expected


@pytest.mark.parametrize("options", [{"ptxas_args": ["-v"]}, {"ptxas": "ptxas"}, {"clang_args": ["-DN=1"]}])
def test_an_option_of_a_tool_that_does_not_run_is_refused(options: heddle.Options) -> None:
    with pytest.raises(ValueError, match=f"{min(options)} has no effect"):
        heddle.compile(kernels(1), **options)


def test_ptxas_fuses_no_inline_assembly_without_contraction() -> None:
    text = """define ptx_kernel void @k(ptr %p, float %a, float %b) {
      %r = call float asm "mul.f32 $0, $1, $1; add.f32 $0, $0, $2;", "=&f,f,f"(float %a, float %b)
      store float %r, ptr %p
      ret void
    }"""
    assert b"fmad false" in heddle.compile(text, emit="cubin", fp_contract="off").cubin
    assert b"fmad false" not in heddle.compile(text, emit="cubin").cubin


def test_deep_nesting_fits_a_small_stack() -> None:
    ty = "{ " * 250 + "i32" + " }" * 250
    text = f"define void @f(ptr %p, ptr %q) {{\n%v = load {ty}, ptr %p\nstore {ty} %v, ptr %q\nret void\n}}"
    usual = threading.stack_size(128 << 10)
    try:
        with ThreadPoolExecutor(1) as pool:
            assert "ld." in pool.submit(heddle.compile, text).result().text
    finally:
        threading.stack_size(usual)
