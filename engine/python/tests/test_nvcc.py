"""`heddle-nvcc` with the real clang, ptxas, fatbinary and nvlink. Programs run on a mock of the CUDA runtime."""

import re
import shutil
from pathlib import Path

import heddle
import numpy as np
import pytest

MOCKED = f"-cudart none -cudadevrt none -std=c++17 {Path(__file__).with_name('mock_runtime.cpp')}"
KERNEL = "__global__ void k(int *out) { *out = 7; }\n"


def check_names(project, program, printed, targets):
    """Each name that the host gave the runtime must be in the device code."""
    for target in targets:
        held = project.dump(f"-symbols -arch {target} {program}").split()
        assert all(line.split()[1] in held for line in printed.splitlines()), f"{printed}\n{held}"


def test_a_program_launches_the_kernels_that_it_holds(project):
    source = """#include <cub/block/block_reduce.cuh>
        static __device__ int total;
        namespace { template <int N> __global__ void sum(int x) {
            __shared__ typename cub::BlockReduce<int, N>::TempStorage storage;
            total += cub::BlockReduce<int, N>(storage).Sum(x);
        } }
        template <class F> __global__ void apply(int x, F f) { f(x); }
        int main() {
            sum<64><<<1, 64>>>(min(5, 9u));
            apply<<<1, 32>>>(6, [] __device__(int x) { total = *new int(x); });
        }"""
    project.write({"main.cu": source})
    targets = "-gencode arch=compute_80,code=sm_80 -gencode 'arch=compute_90a,code=[sm_90a,compute_90a]'"
    assert not project.nvcc(f"main.cu {targets} -O2 -extended-lambda -default-stream per-thread {MOCKED}")
    printed = project.run("./a.out")
    assert [line.split()[2:] for line in printed.splitlines()] == [["per-thread", "64", "5"], ["per-thread", "32", "6"]]
    check_names(project, "a.out", printed, ["sm_80", "sm_90a"])
    assert re.findall(r"\.target \w+", project.dump("-ptx a.out")) == [".target sm_90a"]


def test_files_of_one_name_link_their_device_code_and_keep_their_static_names_apart(project):
    part = """static __device__ int own;
        __device__ int twice(int);
        static __global__ void step(int x) { own = twice(own + x); }
        void NAME(int x) { cudaMemcpyToSymbol(own, &x, 4); step<<<1, 1>>>(x); }"""
    project.write({"part.cu": part, "twice.cu": "__device__ int twice(int x) { return 2 * x; }"})
    project.write({"main.cpp": "void one(int), two(int); int main() { one(1); two(2); }"})
    project.nvcc("-dc part.cu -DNAME=one -odir one")
    project.nvcc("-dc part.cu -DNAME=two -odir two")
    project.nvcc("-lib -rdc=true one/part.o two/part.o twice.cu -o libparts.a")
    project.nvcc(f"main.cpp -L. -lparts {MOCKED} -o whole")
    project.nvcc("-dlink libparts.a -cudadevrt none -o linked.o")
    project.nvcc(f"-nodlink main.cpp linked.o libparts.a {MOCKED} -o stepwise")
    printed = project.run("./whole")
    assert printed == project.run("./stepwise") and len({line.split()[1] for line in printed.splitlines()}) == 4
    check_names(project, "whole", printed, ["sm_75"])
    assert "twice(int)" in project.nvcc("-c part.cu -DNAME=one", 1)


@pytest.mark.parametrize("flags", ["-g", "-O3 -Xcompiler -fPIC"])
def test_the_host_reaches_managed_variables_through_the_runtime(project, flags):
    main = """__managed__ int count = 5;
        static __device__ __managed__ struct { float a, b[3]; } table;
        __global__ void k(int x) { count += x + table.a; }
        int bump();
        int main(int words, char **) {
            count = 40;
            table.b[2] = 1.5f;
            float *chosen = words > 1 ? &table.a : &table.b[2];
            printf("%d %g %d\\n", bump(), *chosen, int((size_t)&table.b[1] - (size_t)&table));
        }"""
    project.write({"main.cu": main, "bump.cu": "extern __managed__ int count; int bump() { return count += 2; }"})
    assert project.nvcc(f"-rdc=true -run -keep {flags} main.cu bump.cu {MOCKED}") == "42 1.5 8\n"
    assert len(re.findall(r"\.attribute\(\.managed\)", project.read("main.ptx"))) == 2


def test_programs_and_libraries_link_with_the_real_runtime(project):
    library = KERNEL + 'extern "C" int version() { int number; cudaRuntimeGetVersion(&number); return number; }'
    main = "#include <cuda_runtime_api.h>\nint version(void); int main(void) { return version() != CUDART_VERSION; }"
    project.write({"library.cu": library, "main.c": main})
    project.nvcc("-shared -Xcompiler -fPIC,-fvisibility=default library.cu -o libversion.so")
    project.nvcc("main.c -L . -l version -cudart shared -Xlinker -rpath,. -run")


def test_cmake_takes_it_for_nvcc(project):
    lists = """cmake_minimum_required(VERSION 3.24)
        project(sample LANGUAGES CUDA)
        add_executable(sample main.cu twice.cu)
        set_target_properties(sample PROPERTIES CUDA_SEPARABLE_COMPILATION ON)
        message("It is ${CMAKE_CUDA_COMPILER_ID} ${CMAKE_CUDA_COMPILER_VERSION} for ${CMAKE_CUDA_ARCHITECTURES}")"""
    main = '#include "twice.cuh"\n__global__ void k(int *x) { *x = twice(*x); }\nint main() {}'
    project.write({"CMakeLists.txt": lists, "main.cu": main, "twice.cuh": "__device__ int twice(int);"})
    project.write({"twice.cu": "__device__ int twice(int x) { return 2 * x; }"})
    (project.folder / "nvcc").symlink_to(shutil.which("heddle"))
    printed = project.run("cmake -G Ninja -B build", PATH=f"{project.folder}:{project.variables['PATH']}")
    assert "It is NVIDIA 13.5.37 for 75" in printed and f"{project.folder}/nvcc" in printed
    project.run("cmake --build build")
    project.run("build/sample")
    project.write({"twice.cuh": "__device__ int twice(int x);"})
    rebuilt = project.run("cmake --build build")
    assert "main.cu.o" in rebuilt and "twice.cu.o" not in rebuilt


def test_each_phase_writes_what_nvcc_would(project):
    source = '#include "both.h"\n#ifndef __CUDA_ARCH__\n#include <host.h>\n#endif\n' + KERNEL
    project.write({"src/k.cu": source, "src/both.h": "", "my include/host.h": ""})
    common = "src/k.cu -I 'my include' -arch=sm_100f"
    for phase in ("-ptx", "-cubin", "-fatbin", "-c -MMD -MP"):
        project.nvcc(f"{common} {phase} --output-directory out")
    assert ".target sm_100f" in project.read("out/k.ptx")
    assert all("_Z1kPi" in project.dump(f"-symbols out/k.{kind}") for kind in ("cubin", "fatbin", "o"))
    assert re.findall(r"\.target (\w+)", project.dump("-ptx out/k.o")) == ["sm_100", "sm_100f"]
    rule = "out/k.o: src/k.cu \\\n  src/both.h \\\n  my\\ include/host.h\n"
    assert project.read("out/k.d") == rule + "src/both.h:\nmy\\ include/host.h:\n"
    assert sorted(project.nvcc(f"{common} -MM -odir out").split()) == sorted(rule.split())
    assert "cuda_runtime.h" in project.nvcc(f"{common} -M -MT other")
    text = project.nvcc(f"{common} -E")
    assert "*out = 7" in text and all(
        name.startswith("<") or (project.folder / name).is_file() for name in re.findall(r'(?m)^# \d+ "(.*)"', text)
    )
    project.nvcc("-cubin -arch=sm_100f out/k.ptx -o again.cubin")
    assert (project.folder / "again.cubin").read_bytes() == (project.folder / "out/k.cubin").read_bytes()


def test_flags_reach_the_device_code(project):
    source = "__global__ void k(float *x) { x[0] = x[1] * x[2] + expf(x[3]); x[4] = x[5] / sqrtf(x[6]); }"
    project.write({"k.cu": source})
    cases = {
        "": ["div.rn.f32", "sqrt.rn.f32", "fma.rn.f32"],
        "-use_fast_math": ["div.approx.ftz.f32", "sqrt.approx.ftz.f32", "0f3FB8AA3B;\n\tex2.approx.ftz.f32"],
        "-prec-div=false -prec-sqrt false -ftz=true -fmad=false": ["div.full.ftz", "sqrt.approx.ftz", "mul.rn.ftz"],
        "-lineinfo": ['k.cu"', ".loc"],
        "-G": [".target sm_75, debug", ".debug_info"],
    }
    for flags, words in cases.items():
        project.nvcc(f"-cubin -keep k.cu {flags}")
        assert all(word in project.read("k.ptx") for word in words), f"{flags}\n{project.read('k.ptx')}"
    assert "lower bound of" in project.nvcc("-cubin k.cu -maxrregcount 4 -Xptxas -v")


def test_nvccs_dialect_is_taken(project):
    source = """#pragma nv_diag_suppress 177
        #if !defined(__NVCC__) || __CUDACC_VER_MAJOR__ != 13 || __CUDA_ARCH_LIST__ != 900
        #error
        #elif !__CUDACC_RELAXED_CONSTEXPR__
        #error
        #endif
        struct Pair { short low, high; };
        static const __device__ int table[20000] = {3, 4};
        static __constant__ int weights[2] = {5, 6};
        __device__ int unreached() { return 1; }
        static void never_called() { __trap(); }
        __global__ void k(int *out) {
            Pair pair{threadIdx.x + 1, SIZE};
            __stcs(out, __ldg(&table[pair.low]) + weights[pair.low] + pair.high);
            __stwb(reinterpret_cast<char *>(out + 1), __ldlu(reinterpret_cast<char *>(out)));
            __nv_atomic_add(out + 2, sizeof(TEXT), __NV_ATOMIC_RELAXED, __NV_THREAD_SCOPE_DEVICE);
            atomicAdd(reinterpret_cast<float2 *>(out + 4), make_float2(1, 0));
        }
        template <int N>
        __global__ void __maxnreg__(8 * N) __cluster_dims__(N, 2) lean(float *x, unsigned long t) {
            *x = tex1D<float>(t, *x);
        }
        #ifdef LEAN
        template __global__ void lean<4>(float *, unsigned long);
        #endif"""
    project.write({"k.cu": source, "flags": "\ufeff-arch sm_90\r\n-DSIZE=20 '-DTEXT=\"a,b\"'\r\n"})
    flags = "k.cu -optf flags -Werror all-warnings -Xcompiler -Wall,-march=native --expt-relaxed-constexpr"
    assert project.result(flags, 6) == [30, 30, 4, 0, np.float32(1).view(np.int32), 0]
    ptx = project.read("result.ptx")
    assert re.search(r"\.global .*table", ptx) and re.search(r"\.const .*weights", ptx) and "unreached" not in ptx
    project.nvcc(f"-c -keep -DLEAN {flags}")
    assert all(words in project.read("k.ptx") for words in (".maxnreg 32", ".reqnctapercluster 4, 2, 1", "tex.1d"))


def test_the_functions_that_nvcc_itself_supplies_compute_what_they_say(project):
    source = """__global__ void k(int *out) {
        int bytes = 0x01ff0203 + out[0];
        out[0] = __dp4a(bytes, 0x04030201, 100);
        out[1] = __dp4a(unsigned(bytes), 0x04030201u, 100u);
        out[2] = __dp2a_lo(0x0002ffff, bytes, 0) * 100 + __dp2a_hi(0x0002ffff, bytes, 0);
        out[3] = __nv_bswap32(bytes);
        out[4] = isnan(nanf("") + out[4]);
    }"""
    project.write({"k.cu": source})
    assert project.result("k.cu -DN=4", 5) == [108, 876, 103, 0x0302FF01, 1]
    unknown = 'extern "C" __device__ int __nv_new_impl(); __global__ void k(int *x) { *x = __nv_new_impl(); }'
    project.write({"k.cu": unknown})
    assert "__nv_new_impl is not supported" in project.nvcc("-ptx k.cu", 1)


def test_a_constant_that_only_hidden_host_code_writes_is_read(project):
    source = """static __constant__ int scale;
        __global__ void k(int *out) { *out = scale; }
        #ifndef __CUDA_ARCH__
        void set(int x) { cudaMemcpyToSymbol(scale, &x, 4); }
        #endif"""
    project.write({"k.cu": source})
    project.nvcc("-ptx k.cu")
    assert "ld.const" in project.read("k.ptx")


@pytest.mark.parametrize(("flags", "variables"), [("", {}), ("-rdc=true", {"HEDDLE_CACHE": "off"})])
def test_device_code_may_use_what_only_the_device_side_declares(project, flags, variables):
    header = """#ifdef __CUDA_ARCH__
        __device__ int scaled(int x) { return x * __CUDA_ARCH__; }
        #endif"""
    source = """#include "scaled.h"
        __managed__ int total;
        __device__ int plain(int x) { return scaled(x); }
        template <int N = 2> static __global__ void k(int x) { total = plain(x) + scaled(N); }
        int main() { total = 3; k<<<1, 32>>>(total + 2); }"""
    project.write({"scaled.h": header, "main.cu": source})
    assert not project.nvcc(f"main.cu {flags} {MOCKED}", **variables)
    printed = project.run("./a.out")
    assert printed.split()[-2:] == ["32", "5"]
    check_names(project, "a.out", printed, ["sm_75"])
    project.nvcc("-c main.cu -MD -MF main.d", **variables)
    assert "scaled.h" in project.read("main.d")
    project.write({"main.cu": source + "\n#ifndef __CUDA_ARCH__\nint wrong = missing;\n#endif"})
    printed = project.nvcc("-c main.cu", 1, **variables)
    assert re.findall(r"main\.cu:(\d+):\d+: error", printed) == ["7"], printed


def test_a_shared_variable_with_a_constructor_is_left_unconstructed(project):
    source = """#include <cuda/barrier>
        struct Counter { int count; __device__ Counter() : count(100) {} };
        template <class T> __device__ int through_shared(int x) {
            __shared__ T counters[SIZE];
            [=] { counters[1].count = x; }();
            return counters[1].count + sizeof counters;
        }
        __global__ void k(int *out) { *out = through_shared<Counter>(5); }
        #ifdef BARRIER
        __global__ void wait() { __shared__ cuda::barrier<cuda::thread_scope_block> b; init(&b, 1); }
        #endif"""
    project.write({"k.cu": source})
    assert project.result("k.cu -DSIZE=3") == 17
    assert not project.nvcc("-c k.cu -DSIZE=3 -DBARRIER -arch=sm_90")


def test_an_abstract_class_and_the_host_compilers_own_headers_need_nothing_more(project):
    source = """#include <omp.h>
        struct Shape { __device__ virtual int sides() = 0; };
        struct Square : Shape { __device__ int sides() override { return 4; } };
        __global__ void k(Shape **out) { *out = new Square; }"""
    project.write({"k.cu": source})
    assert not project.nvcc("-c k.cu")


def test_what_clang_refuses_comes_with_the_cure(project):
    cases = {
        '__global__ void k(int *x) { asm("mov.u32 %0, %laneid;" : "=r"(*x)); }': "%%laneid",
        KERNEL + "void f() { k << <1, 1 >> > (0); }": "without spaces",
        "int f(); __device__ __host__ int f() { return 1; }": "the same __host__ and __device__",
        "void f() { __syncwarp(); }": "mark the caller __device__",
        "template <class T> void f() { T::type x; }": "write the keyword",
        "#include <cuda_fp16.h>\n__device__ void f(half2 &x) { x = {}; }": "name the type",
    }
    for source, cure in cases.items():
        project.write({"k.cu": source, "k.o": "old"})
        printed = project.nvcc("-c k.cu", 1)
        assert re.search(r"k\.cu:\d+:\d+: error", printed) and cure in printed.splitlines()[-1], printed
        assert project.read("k.o") == "old"


def test_a_warning_is_given_once_and_again_from_the_cache(project):
    project.write({"k.cu": "#warning mind\n" + KERNEL})
    project.nvcc("-c k.cu -Werror all-warnings", 1)
    for _ in range(2):
        assert project.nvcc("-c k.cu -arch=compute_75 -code=sm_75,sm_80").count("warning: mind") == 1


def test_a_wrong_command_line_is_refused_by_name(project):
    project.write({"k.cu": KERNEL, "loop": "-optf loop", "open": "'-DX"})
    cases = {
        "-c k.cu -dlto": "-dlto is not supported",
        "-c k.cu -fPIC": "no flag -fPIC",
        "-c k.cu -arch=sm_99": "Unsupported gpu architecture 'sm_99'",
        "-c k.cu -gencode arch=compute_80,code=sm_75": "sm_75 cannot be made of compute_80",
        "-c k.cu -gencode arch=compute_80,code=lto_80": "LTO",
        "-c k.cu -rdc=yes": "takes true, false",
        "-c k.cu -maxrregcount many": "takes a number",
        "-c k.cu -o": "needs a value",
        "-c k.cu -o ./k.cu": "k.cu",
        "-c k.cu other/k.cu": "both be written",
        "-c k.cu j.cu -o k.o": "-o names one file",
        "-c k.txt": "-x can",
        "-ptx k.cu -arch=all-major": "one architecture",
        "-cubin k.cu -arch=compute_80": "just one GPU",
        "-optf loop": "name itself",
        "@open": "not closed",
    }
    for line, words in cases.items():
        assert words in project.nvcc(line, 2)
    assert project.read("k.cu") == KERNEL


def test_each_flag_that_nvcc_has_is_known(project):
    theirs = project.run(f"{heddle.find('ptxas').with_name('nvcc')} --help")
    ours = project.nvcc("--help")
    flags = re.findall(r"(?m)^(--[\w-]+)[^(\n]*\((-[\w-]+)\)", theirs)
    assert len(flags) > 140 and not [long for long, short in flags if f"{long} ({short})" not in ours]


def test_it_answers_build_tools_as_nvcc_does(project):
    real = heddle.find("ptxas").with_name("nvcc")
    for question in ("--list-gpu-code", "--list-gpu-arch", "-code-ls -arch-ls"):
        assert sorted(project.nvcc(question).split()) == sorted(project.run(f"{real} {question}").split())
    ours, theirs = project.nvcc("--version").splitlines(), project.run(f"{real} --version").splitlines()
    assert ours[0] == theirs[0] and ours[2:] == theirs[2:] and "Heddle" in ours[1]
    steps = project.nvcc("--dryrun absent.cu", NVCC_APPEND_FLAGS="-arch=sm_86")
    assert all(line.startswith("#$ ") for line in steps.splitlines()) and "ptxas -arch=sm_86" in steps
    assert not list(project.folder.iterdir())


def test_heddles_assembler_takes_the_targets_that_it_covers(project):
    def is_own(name):
        return b"heddle\0" in (project.folder / name).read_bytes()

    project.write({"k.cu": KERNEL})
    targets = "-gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=sm_90"
    project.nvcc(f"-c k.cu {targets} --assembler auto -maxrregcount 32 -keep")
    assert is_own("k.compute_90.sm_90.cubin") and not is_own("k.compute_80.sm_80.cubin")
    assert "_Z1kPi" in project.dump("-symbols -arch sm_90 k.o")
    project.nvcc("-cubin k.cu -arch=sm_90 --assembler auto -Xptxas -O1")
    assert not is_own("k.cubin")
    assert "relocatable code" in project.nvcc("-dc k.cu -arch=sm_90 --assembler heddle", 2)
    assert "-O1" in project.nvcc("-c k.cu -arch=sm_90 --assembler heddle -Xptxas -O1", 2)
