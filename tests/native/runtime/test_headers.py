"""Our acl and hccl headers against the vendor's, which the torch-npu wheel carries."""

import ctypes
import re
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pytest

from comm_ops.build.cache import cached_folder, digest
from comm_ops.build.runtime import runtime_as_cann_install, runtime_include_dir, runtime_library

WHEEL = "torch-npu==2.13.0"
HEADER_FOLDERS = ("torch_npu/include/acl/", "torch_npu/include/third_party/hccl/")


@pytest.fixture(scope="module")
def vendor_includes():
    def download(folder):
        # Never installed: without CANN, torch_npu breaks `import torch`.
        pip = [sys.executable, "-m", "pip", "download", "--no-deps", "--only-binary=:all:"]
        options = ["--python-version=3.11", "--retries=1", "--dest", folder, WHEEL]
        done = subprocess.run([*pip, *options], capture_output=True, text=True)
        if done.returncode:
            pytest.skip(f"{WHEEL} could not be downloaded: {done.stderr.strip()[-200:]}")
        (wheel,) = folder.glob("*.whl")
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(
                folder, [n for n in archive.namelist() if n.startswith(HEADER_FOLDERS)]
            )
        wheel.unlink()

    include = cached_folder("vendor-headers", digest(WHEEL), download) / "torch_npu/include"
    return [include, include / "third_party/hccl/inc"]


@pytest.fixture(scope="module")
def our_text():
    headers = [*runtime_include_dir().glob("acl/*.h"), *runtime_include_dir().glob("hccl/*.h")]
    return re.sub(r"//.*", "", "\n".join(header.read_text() for header in headers))


def facts_as_compiled(our_text, includes, folder):
    """What the compiler makes of every name that our headers declare."""
    functions = re.findall(r"^ACL_FUNC_VISIBILITY [^(]*?(\w+)\(", our_text, re.MULTILINE)
    constants = set(re.findall(r"\b(?:ACL|HCCL|COMM)_[A-Z0-9_]+\b", our_text))
    types = set(re.findall(r"\b(?:acl|Hccl)[A-Za-z0-9]+\b", our_text)) - set(functions)
    lines = [f'show("{name}", typeid({name}).name());' for name in [*functions, *types]]
    lines += [f'show("sizeof {name}", sizeof({name}));' for name in types]
    lines += [f'show("{name}", long{{{name}}});' for name in constants - {"ACL_FUNC_VISIBILITY"}]
    headers = ["iostream", "typeinfo", "hccl/hccl.h"]
    headers += ["acl/error_codes/rt_error_codes.h"] if len(includes) > 1 else []
    source = "".join(f"#include <{header}>\n" for header in headers)
    source += "template <class T> void show(const char* name, T fact) {"
    source += "std::cout << name << '=' << fact << '\\n'; }\n"
    source += "int main() {\n" + "\n".join(lines) + "\n}\n"
    flags = [f"-I{include}" for include in includes]
    compiler = ["g++", "-std=c++17", "-w", *flags, "-x", "c++", "-", "-o", folder / "facts"]
    subprocess.run(compiler, input=source, text=True, check=True)
    output = subprocess.check_output([folder / "facts"], text=True)
    return dict(line.split("=") for line in output.splitlines())


@pytest.fixture(scope="module")
def vendor_facts(our_text, vendor_includes, tmp_path_factory):
    facts = facts_as_compiled(our_text, vendor_includes, tmp_path_factory.mktemp("vendor"))
    # The wheel's copy lacks HCCL_E_IN_STATUS = 1041, which comes before it in CANN 8.5 and 9.0.
    return facts | {"HCCL_E_RESERVED": "1042"}


def test_prototypes_and_values_agree_with_the_vendor(our_text, vendor_facts, tmp_path):
    assert facts_as_compiled(our_text, [runtime_include_dir()], tmp_path) == vendor_facts
    assert {"aclrtMemcpy", "HcclAlltoAll", "ACL_BF16", "sizeof HcclRootInfo"} <= set(vendor_facts)


def test_a_wrong_value_and_a_wrong_prototype_are_noticed(our_text, vendor_facts, tmp_path):
    include = shutil.copytree(runtime_include_dir(), tmp_path / "include")
    for name, right, wrong in [
        ("acl/acl_base.h", "ACL_BF16 = 27", "ACL_BF16 = 28"),
        ("hccl/hccl.h", "HcclCommInitAll(uint32_t", "HcclCommInitAll(uint64_t"),
    ]:
        (include / name).write_text((include / name).read_text().replace(right, wrong))
    facts = facts_as_compiled(our_text, [include], tmp_path)
    assert {name for name in facts if facts[name] != vendor_facts[name]} == {
        "ACL_BF16",
        "HcclCommInitAll",
    }


def test_every_declared_function_is_exported():
    library = ctypes.CDLL(str(runtime_library()))
    text = "\n".join(header.read_text() for header in runtime_include_dir().rglob("*.h"))
    declared = re.findall(r"^ACL_FUNC_VISIBILITY [^(]*?(\w+)\(", text, re.MULTILINE)
    assert "commOpsStatus" in declared
    assert [name for name in declared if not hasattr(library, name)] == []


def test_a_c_program_links_against_the_cann_layout(tmp_path):
    home = runtime_as_cann_install()
    source = """
        #include <aclnn/aclnn_base.h>
        #include <comm_ops/extensions.h>
        #include <hccl/hccl.h>
        int main(void) {
          int32_t device = 3;
          HcclComm comm;
          return aclInit(0) || aclrtSetDevice(device) || HcclCommInitAll(1, &device, &comm) ||
                 HcclBarrier(comm, 0) || aclInit(0) != ACL_ERROR_REPEAT_INITIALIZE;
        }"""
    compiler = [
        "g++",
        "-x",
        "c",
        "-std=c99",
        "-Wall",
        "-Wextra",
        "-Werror",
        f"-I{home}/include",
        "-",
    ]
    libraries = [f"-L{home}/lib64", "-lascendcl", "-lnnopbase", "-lhccl"]
    program = tmp_path / "program"
    subprocess.run([*compiler, *libraries, "-o", program], input=source, text=True, check=True)
    assert subprocess.run([program], env={"LD_LIBRARY_PATH": f"{home}/lib64"}).returncode == 0


def test_half_precision_conversions_match_numpy():
    library = ctypes.CDLL(str(runtime_library()))
    widen, narrow = library.aclFloat16ToFloat, library.aclFloatToFloat16
    widen.argtypes, widen.restype = [ctypes.c_uint16], ctypes.c_float
    narrow.argtypes, narrow.restype = [ctypes.c_float], ctypes.c_uint16
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    np.testing.assert_array_equal([widen(bits) for bits in range(1 << 16)], halves)

    # Every tie between two halves and the floats on both sides of it, up to the overflow.
    steps = np.append(halves[:0x7C00].astype(np.float32), np.float32(65536))
    ties = (steps[:-1] + steps[1:]) / 2
    floats = np.concatenate([ties, np.nextafter(ties, 0), -np.nextafter(ties, np.inf), [np.inf]])
    with np.errstate(over="ignore"):
        expected = floats.astype(np.float16).view(np.uint16)
    np.testing.assert_array_equal([narrow(value) for value in floats.tolist()], expected)
    assert np.isnan(widen(narrow(np.nan)))
