"""The cache of clang's work: that it is used, and that no change gets past it. Each kernel is run for its value."""

import os
import shutil

import heddle
import pytest

KERNEL = "__global__ void k(int *out) { *out = VALUE; }\n"


@pytest.fixture
def runs(project):
    """Gives the project an empty cache, and tells what clang was run for since it was last asked."""
    log = project.folder / "clang.log"
    project.write({"bin/clang": f'#!/bin/sh\necho "$*" >> "{log}"\nexec "{heddle.find("clang")}" "$@"\n'})
    (project.folder / "bin/clang").chmod(0o755)
    project.variables |= {"HEDDLE_CLANG": f"{project.folder}/bin/clang", "HEDDLE_CACHE": f"{project.folder}/cache"}

    def since_last():
        lines = log.read_text().splitlines() if log.exists() else []
        log.unlink(missing_ok=True)
        kinds = {"-emit-pch": "precompile", "-S -emit-llvm": None, "-v -E": None, "-include-pch": "reuse", "": "parse"}
        return [kind for line in lines if (kind := next(kinds[word] for word in kinds if word in line))]

    yield since_last
    shutil.rmtree(project.folder / "cache", ignore_errors=True)


def heavy(text):
    """A header that is worth precompiling."""
    return f"#pragma once\n#include <cuda_fp16.h>\n{text}\n"


def test_files_that_reach_one_header_share_it_on_both_sides(project, runs):
    project.write({"common.h": heavy("#define VALUE 1\n#include <map>\nconst char where[] = __FILE__;")})
    project.write({"a.h": '#pragma once\n#include "common.h"\nint a();', "a.cu": '#include "a.h"\n' + KERNEL})
    guarded = '// B.\r\n#ifndef B_H\r\n#define B_H\r\n#include "../common.h"\r\nint b();\r\n#endif\r\n'
    project.write({"sub/b.h": guarded, "sub/b.cu": '\ufeff#include <stdint.h>\r\n#include "b.h"\r\n' + KERNEL})
    project.nvcc("-c a.cu")
    assert runs() == ["precompile", "reuse"] * 2
    project.nvcc("-c sub/b.cu")
    assert runs() == ["reuse"] * 2
    # Neither a second way to the header, nor a large one that is not read, is reason for another.
    unread = '#include "common.h"\n#ifdef NEVER\n#include <regex>\n#include <cub/cub.cuh>\n#endif'
    project.write({"c.h": unread, "c.cu": '#include "c.h"\n#include "a.h"\n' + KERNEL})
    project.nvcc("-c c.cu")
    assert runs() == ["reuse"] * 2
    (project.folder / "common.h").touch()
    project.nvcc("-c a.cu -o again.o")
    assert runs() == []
    project.nvcc("-c a.cu -o uncached.o", HEDDLE_CACHE="off")
    assert runs() == ["parse"] * 2
    assert len({(project.folder / name).read_bytes() for name in ("a.o", "again.o", "uncached.o")}) == 1


def test_standard_headers_that_the_next_header_includes_need_no_precompiling_of_their_own(project, runs):
    portable = "#ifdef _WIN32\n#define _WIN32_WINNT 0x0A00\n#endif\n"
    includes = "#include <map>\n#include <array>\n"
    project.write({"common.h": heavy(portable + includes + "#define VALUE std::array<int, 2>{}.size()")})
    project.write({"a.cu": '#include <array>\n#include <map>\n#include "common.h"\n' + KERNEL})
    project.write({"b.cu": '#include "common.h"\n' + KERNEL})
    assert project.result("a.cu") == project.result("b.cu") == 2
    assert runs() == ["precompile", "reuse", "reuse"]


@pytest.mark.parametrize(
    "header",
    [
        "#ifdef __cpp_lib_optional\n#define VALUE 1\n#else\n#define VALUE 0\n#endif\n#include <optional>",
        "#ifdef NEVER\n#include <optional>\n#endif\n#define VALUE std::optional<int>(1).has_value()",
    ],
)
def test_a_standard_header_keeps_its_place_where_that_matters(project, runs, header):
    project.write({"k.h": heavy(header), "k.cu": '#include <optional>\n#include "k.h"\n' + KERNEL})
    assert project.result("k.cu") == 1
    assert runs() == ["precompile", "reuse"]


def test_heddle_compile_uses_it_too(project, runs):
    project.write({"a.cu": "#define VALUE 1\n" + KERNEL, "b.cu": "#define VALUE 2\n" + KERNEL})
    for name, expected in [("a", ["precompile", "reuse"]), ("b", ["reuse"]), ("a", [])]:
        project.run(f"heddle compile {name}.cu -o {name}.ptx")
        assert runs() == expected


def test_an_edit_shows_even_with_the_same_size_and_time(project, runs):
    project.write({"k.cu": '#include "outer.h"\n' + KERNEL, "outer.h": heavy('#define X\n#include "inner.h"')})
    for value in (1, 2, 1):
        project.write({"inner.h": f"#define VALUE {value}"})
        os.utime(project.folder / "inner.h", (1e9, 1e9))
        project.write({})
        assert project.result("k.cu") == project.result("k.cu") == value
        assert runs().count("reuse") == 1
    (project.folder / "inner.h").unlink()
    assert "'inner.h' file not found" in project.nvcc("-ptx k.cu", 1)


@pytest.mark.parametrize("is_precompiled", [True, False])
def test_a_header_that_shadows_another_shows(project, runs, is_precompiled):
    includes = '#define NAME <computed.h>\n#include NAME\n#include "lib/named.h"\n'
    optional = "#if __has_include(<optional.h>)\n#define C 100\n#else\n#define C 0\n#endif\n#define VALUE A + B + C"
    project.write({"src/outer.h": heavy(includes + optional), "late/lib/named.h": "#define A 1"})
    project.write({"late/computed.h": "#define B 10", "early/unrelated.h": ""})
    project.write({"src/k.cu": ("" if is_precompiled else "int first;\n") + '#include "outer.h"\n' + KERNEL})
    line = "src/k.cu -I absent -I early -I late"
    assert project.result(line) == 11
    changes = [
        ({"early/lib/named.h": "#define A 2"}, 12),
        ({"absent/lib/named.h": "#define A 3"}, 13),
        ({"src/lib/named.h": "#define A 4"}, 14),
        ({"early/computed.h": "#define B 20"}, 24),
        ({"late/optional.h": ""}, 124),
    ]
    for files, value in changes:
        project.write(files)
        assert project.result(line) == value
    (project.folder / "late/optional.h").unlink()
    assert project.result(line) == 24
    runs()
    project.write({"early/other.h": "", "src/other.h": ""})
    assert project.result(line) == 24 and runs() == []


def test_macros_flags_links_and_the_environment_show(project, runs):
    header = heavy("#ifndef N\n#define N 0\n#endif\n#include <base.h>\nconstexpr int VALUE = BASE + N + __CUDA_ARCH__;")
    project.write({"k.h": header, "k.cu": '#include "k.h"\n' + KERNEL})
    project.write({"defines.cu": '#define N 3\n#include "k.h"\n' + KERNEL})
    project.write({"one/base.h": "#define BASE 1000", "two/base.h": "#define BASE 2000"})
    link = project.folder / "link"
    link.symlink_to("one")
    assert project.result("k.cu", CPATH="link") == 1750
    assert project.result("defines.cu", CPATH="link") == 1753
    assert project.result("k.cu -DN=1", CPATH="link") == 1751
    assert project.result("k.cu -arch=sm_80", CPATH="link") == 1800
    assert project.result("k.cu", CPATH="two") == 2750
    link.unlink()
    link.symlink_to("two")
    assert project.result("k.cu", CPATH="link") == 2750


def test_a_header_reads_as_it_does_where_it_stands(project, runs):
    inner = heavy("#define X\n#ifdef OUTER_H\n#define VALUE 1\n#else\n#define VALUE 2\n#endif")
    project.write({"inner.h": inner, "outer.h": '#ifndef OUTER_H\n#define OUTER_H\n#include "inner.h"\n#endif'})
    project.write({"direct.cu": '#include "inner.h"\n' + KERNEL, "within.cu": '#include "outer.h"\n' + KERNEL})
    assert [project.result("direct.cu"), project.result("within.cu")] == [2, 1]

    project.write({"count.h": "#include <cuda_bf16.h>\n#ifdef ONCE\n#define VALUE 4\n#else\n#define ONCE\n#endif"})
    ending = "#ifndef VALUE\n#define VALUE 3\n#endif\n" + KERNEL
    project.write({f"{times}.cu": '#include "count.h"\n' * times + ending for times in (1, 2)})
    assert [project.result("1.cu"), project.result("2.cu")] == [3, 4]


@pytest.mark.parametrize("storage", ["static __constant__", "static __device__", "inline __device__"])
def test_a_variable_that_a_header_writes_from_the_host_stays_writable(project, runs, storage):
    header = heavy(f"{storage} int scale = 1;\ninline void set(int x) {{ cudaMemcpyToSymbol(scale, &x, 4); }}")
    source = '#include "scale.h"\n__global__ void k(int *out) { *out = scale; }\nvoid f() { set(2); }'
    project.write({"scale.h": header.replace("#include <cuda_fp16.h>", "#define X\n#include <map>"), "k.cu": source})
    project.nvcc("-dc k.cu")
    project.nvcc("-dc k.cu -o uncached.o", HEDDLE_CACHE="off")
    assert (project.folder / "k.o").read_bytes() == (project.folder / "uncached.o").read_bytes()


def test_the_time_is_never_kept(project, runs):
    project.write({"k.cu": "#define VALUE sizeof(__TIME__)\n" + KERNEL})
    assert project.result("k.cu") == project.result("k.cu") == 9
    assert runs() == ["precompile", "reuse", "reuse"]


def test_a_header_that_changes_during_the_run_is_read_again(project, runs):
    project.write({"k.cu": 'int first;\n#include "k.h"\n' + KERNEL, "k.h": "#define VALUE 1"})
    script = project.read("bin/clang").replace("exec ", "")
    project.write({"bin/clang": script + 'case "$*" in *k.cu) echo "#define VALUE 2" > k.h;; esac\n'})
    assert [project.result("k.cu"), project.result("k.cu")] == [1, 2]


def test_parallel_builds_make_a_header_once(project, runs):
    project.write({"common.h": heavy("")})
    project.write({f"{n}.cu": '#include "common.h"\n' + KERNEL.replace("VALUE", str(n)) for n in range(6)})
    builds = [project.start(f"heddle-nvcc -ptx {n}.cu") for n in range(6)]
    assert [(build.communicate()[0], build.returncode) for build in builds] == [("", 0)] * 6
    assert sorted(runs()) == ["precompile"] + ["reuse"] * 6
    assert [project.result(f"{n}.cu") for n in range(6)] == list(range(6)) and runs() == []


def test_a_damaged_or_unusable_cache_is_only_slower(project, runs):
    project.write({"k.cu": KERNEL.replace("VALUE", "1"), "j.cu": KERNEL.replace("VALUE", "2")})
    assert project.result("k.cu") == 1
    for pattern, name, value in [("*.pch", "j.cu", 2), ("*", "k.cu", 1)]:
        for path in filter(lambda path: path.is_file(), (project.folder / "cache").rglob(pattern)):
            contents = path.read_bytes()
            path.write_bytes(contents[: len(contents) // 2] + b"?" * (len(contents) - len(contents) // 2))
        assert project.result(name) == value
    assert project.result("k.cu", HEDDLE_CACHE="k.cu/cache") == 1
    assert "HEDDLE_CACHE_SIZE" in project.nvcc("-ptx k.cu", 2, HEDDLE_CACHE_SIZE="much")


def test_the_cache_stays_within_its_size_and_removes_only_its_own(project, runs):
    project.write({"k.cu": KERNEL, "cache/clang/notes.txt": "mine"})
    for value in range(6):
        assert project.result(f"k.cu -DVALUE={value}", HEDDLE_CACHE_SIZE="48M") == value
        assert sum(path.stat().st_size for path in (project.folder / "cache").rglob("*")) <= 48 << 20
    assert runs().count("precompile") == 6 and project.read("cache/clang/notes.txt") == "mine"
