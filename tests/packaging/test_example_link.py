"""CANN declares the communicator functions weak, and keeps them in a library behind libhccl."""

import subprocess
from types import SimpleNamespace

from comm_ops.packaging.example import _compile


def test_an_example_reaches_a_weak_function_of_libhcomm(tmp_path, monkeypatch):
    lib = tmp_path / "lib64"
    lib.mkdir()
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/bisheng").touch(0o755)
    monkeypatch.setenv("ASCEND_HOME_PATH", str(tmp_path))

    def library(name, code="", *flags):
        command = ["g++", "-shared", "-fPIC", "-xc", "-", "-o", lib / f"lib{name}.so", *flags]
        subprocess.run(command, input=code, text=True, check=True)

    library("hcomm", "int HcclCommInitAll(void) { return 42; }")
    library("hccl", "", "-Wl,--no-as-needed", f"-L{lib}", "-lhcomm", f"-Wl,-rpath,{lib}")
    for name in ("ascendcl", "nnopbase", "cust_opapi"):
        library(name)
    source = tmp_path / "example.cpp"
    source.write_text(
        'extern "C" int HcclCommInitAll() __attribute__((weak));\n'
        "int main() { return HcclCommInitAll(); }\n"
    )
    provider = SimpleNamespace(
        device="npu",
        library=lib / "libcust_opapi.so",
        header=tmp_path / "include/aclnn_op.h",
        operator=SimpleNamespace(bundled=False),
    )
    assert subprocess.run([_compile(source, provider, False)]).returncode == 42
