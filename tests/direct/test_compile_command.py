"""The options and errors of `comm-ops compile`. Without Ascend C's API, sources compile quickly."""

import subprocess
from pathlib import Path

import pytest
from support.manual import run_page
from support.packages import CHECKOUT, without_packages
from support.small_builds import write

from comm_ops.cli.main import main

RUN_ONE = """
#include <cstdio>
#include "acl/acl.h"
void start(int* out);
int main() {
  int *out, value;
  aclrtSetDevice(0);
  aclrtMalloc((void**)&out, 4, ACL_MEM_MALLOC_HUGE_FIRST);
  start(out);
  aclrtSynchronizeDevice();
  aclrtMemcpy(&value, 4, out, 4, ACL_MEMCPY_DEVICE_TO_HOST);
  std::printf("%d %s\\n", value, aclrtGetSocName());
}
"""
LAUNCH = "void start(int* out) { kernel<<<1>>>(out); }\n"


@pytest.fixture
def compile_in(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)

    def compile_(files, words):
        write(tmp_path, {"main.cpp": RUN_ONE, **files})
        return main(["compile", *words.split()]), capfd.readouterr().err

    return compile_


def output_of(program):
    return subprocess.check_output([Path(program).absolute()], text=True, cwd="/", timeout=240)


def test_a_library_with_the_options_of_canns_compiler(compile_in):
    files = {
        "include/value.h": "#ifdef GONE\n#error\n#endif\nconstexpr int kValue = VALUE;\n",
        "kernel.cpp": '#include "value.h"\n'
        f"__global__ __vector__ void kernel(int* out) {{ *out = kValue; }}\n{LAUNCH}",
    }
    options = "-shared -fPIC -x asc -O3 -std=c++17 --npu-arch=dav-2201 --npu-soc=Ascend910B3 -Wall"
    options += (
        " -Iinclude -D VALUE=7 -DGONE -UGONE -mllvm -cce-aicore-record-overflow=true -lruntime"
    )
    assert compile_in(files, f"{options} kernel.cpp -o libkernel.so") == (0, "")
    assert compile_in({}, "main.cpp -L. -lkernel --cores 40 -o program") == (0, "")
    assert output_of("program") == "7 Ascend910B3\n"


def test_an_edit_is_seen_and_an_unchanged_source_is_not_compiled(compile_in, caplog):
    for value in (1, 2):
        kernel = f"__global__ __vector__ void kernel(int* out) {{ *out = {value}; }}\n{LAUNCH}"
        assert compile_in({"k.asc": kernel}, "main.cpp k.asc -o program") == (0, "")
        assert output_of("program").startswith(f"{value} ")
    caplog.set_level("INFO", "comm_ops.build")
    caplog.clear()
    assert compile_in({}, "main.cpp k.asc -o program") == (0, "")
    assert caplog.messages == []


def test_a_source_as_windows_saves_it_in_a_folder_with_spaces(compile_in, tmp_path):
    kernel = (
        f'__global__ __vector__ void kernel(int* out) {{\n*out = sizeof "加"; // 加\n}}\n{LAUNCH}'
    )
    folder = tmp_path / "my 算子, v2"
    folder.mkdir()
    (tmp_path / "main.cpp").write_text(RUN_ONE)
    (folder / "k 1.asc").write_bytes(b"\xef\xbb\xbf" + kernel.replace("\n", "\r\n").encode("gbk"))
    assert main(["compile", "main.cpp", str(folder / "k 1.asc"), "-o", str(folder / "a, b")]) == 0
    assert output_of(folder / "a, b").startswith("3 ")


def test_types_of_main_may_be_a_templates_arguments(compile_in):
    kernel = "template <class F> __global__ __aicore__ void kernel(int* out, F f) { *out = f(); }"
    launch = "int five = sizeof value + 1; kernel<<<1>>>(out, [=] { return five; });"
    source = kernel + RUN_ONE.replace("start(out);", launch)
    assert compile_in({"k.asc": source}, "k.asc -o program") == (0, "")
    assert output_of("program").startswith("5 ")


def test_rarer_forms_of_plain_cpp(compile_in):
    source = """
#include <iostream>
#include "kernel_operator.h"
using namespace std;
template <class T> struct Box { template <class U> int size(U); };
template <> template <class U> int Box<int>::size(U) { return sizeof(U); }
static __aicore__ void store(int* out, int count) {
#pragma unroll
  for (int i = 0; i <= count; ++i) *out = i;
}
__global__ __vector__ void kernel(int* out, int count) {
#pragma GCC unroll 2
  for (int i = 0; i < 2; ++i) store(out, count);
}
void start(int* out) try {
  cout << dec;
  kernel<<<1>>>(out, Box<int>().size(0.0));
} catch (...) {
}
"""
    options = "-std=c++11 -Wall -Wextra -Werror"
    assert compile_in({"k.asc": source}, f"main.cpp k.asc {options} -o program") == (0, "")
    assert output_of("program").startswith("8 ")


@pytest.mark.parametrize(
    ("folder", "advice"),
    [("-isystem kernels", "give it with -I and not"), ("-I kernels", "No source defines main")],
)
def test_advice_on_the_command_line(compile_in, folder, advice):
    files = {"kernels/k.h": "[aicore] inline void f() {}\n", "k.asc": "#include <k.h>\n"}
    status, error = compile_in(files, f"k.asc {folder} -o program")
    assert status == 2 and advice in error


def test_a_source_in_utf16_is_refused(compile_in, tmp_path):
    (tmp_path / "k.asc").write_text(LAUNCH, encoding="utf-16")
    status, error = compile_in({}, "k.asc -o program")
    assert status == 2 and "Save it as UTF-8" in error


def test_device_functions_of_another_source_need_dc(compile_in):
    files = {
        "k.asc": "__aicore__ int kind();\n"
        f"__global__ __cube__ void kernel(int* out) {{ *out = kind(); }}\n{LAUNCH}",
        "kind.asc": "__aicore__ int kind() { return g_coreType; }\n",
    }
    status, error = compile_in(files, "main.cpp k.asc kind.asc -o program")
    assert status == 2
    assert "a kernel uses kind(), which another source defines" in error
    assert compile_in(files, "main.cpp k.asc kind.asc -dc -o program") == (0, "")
    assert output_of("program").startswith("1 ")


@pytest.mark.parametrize(
    ("source", "parts"),
    [
        (
            '#include "lib/fft.h"\n__global__ __vector__ void kernel(int*) {\n'
            f"AscendC::Fft();\nAscendC::Ifft(); }}\n{LAUNCH}",
            ["k.asc:1: lib/fft.h", "k.asc:3: AscendC::Fft", "k.asc:4: AscendC::Ifft", "with -I"],
        ),
        (
            "__global__ void kernel();\nvoid f() { kernel<<<1>>(); }\n"
            "__global__ __mix__(2, 1) void g();",
            ["k.asc:2: a launch is written kernel<<<", "k.asc:3: __mix__ takes (1, 2)"],
        ),
        (
            f"__global__ __vector__ void kernel(int*);\n{LAUNCH}",
            ["kernel(int*)", "add the source or the library"],
        ),
        (
            "int f();\nint size = f();\nint f() { return 1; }\n"
            f"__global__ __vector__ void kernel(int* out) {{ *out = size; }}\n{LAUNCH}",
            ["the global variable size, whose initialiser only the host runs"],
        ),
        (
            "template <int> __global__ __cube__ void kernel(int*) {}\n"
            + LAUNCH.replace("kernel", "kernel<g_coreType>"),
            ["launches void kernel<2>(int*), but the pass for cube cores has no such kernel"],
        ),
        (
            "struct Owner { ~Owner(); };\n__global__ __vector__ void kernel(Owner) {}",
            ["k.asc:2", "copied to the device byte by byte"],
        ),
    ],
)
def test_a_build_error_says_where_and_what(compile_in, source, parts):
    status, error = compile_in({"k.asc": source}, "main.cpp k.asc -o program")
    assert status == 2
    assert [part for part in parts if part not in error] == [], error
    assert not Path("program").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("absent.asc -o p", "absent.asc is not a file"),
        ("main.cpp -o main.cpp", "would overwrite an input"),
        ("main.cpp -o k.asc", "is the name of a source"),
        ("main.cpp -o absent/p", "a folder that does not exist"),
        ("main.cpp -o p --shared", "end its name with .so"),
        ("main.cpp -o p.so", "add --shared"),
        ("main.cpp -c -o p.o", "give all the sources in one command"),
        ("main.cpp -o p --npu-arch=dav-2002", "the simulator has dav-2201, dav-3510"),
        (
            "main.cpp -o p --npu-arch=dav-3510 --soc ascend910b",
            "not the architecture of ascend910b",
        ),
        ("main.cpp -o p --soc cpu", "a kernel needs one of"),
        ("main.cpp -o p --soc Ascend910_9372", "--soc ascend910_93 --cores 48 or 40"),
        ("main.cpp -o p --cores 7", "48 (Ascend910B1)"),
        ("main.cpp -o p --fast", "unrecognized arguments: --fast"),
    ],
)
def test_bad_options_are_refused(compile_in, words, message):
    status, error = compile_in({}, words)
    assert status == 2
    assert message in error


def test_the_manuals_example(tmp_path):
    env = without_packages(tmp_path, PYTHONPATH=CHECKOUT)
    assert run_page(CHECKOUT / "docs/direct-launch.md", tmp_path, env) == 2
