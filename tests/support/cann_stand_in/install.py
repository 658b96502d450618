"""The stand-in's libraries, headers, version files and toolkit."""

import functools
import re
import shutil
import sys
from pathlib import Path

from comm_ops.build.cache import generated_folder
from comm_ops.build.cann_toolkit import CMAKE_MODULES
from comm_ops.build.runtime import runtime_include_dir, runtime_library
from comm_ops.build.toolchain import Target, build

HERE = Path(__file__).parent
DECLARATION = re.compile(r"ACL_FUNC_VISIBILITY\s+([\w\s*]+?)\s*\b(\w+)\(([^()]*)\);")
# CANN has only these in libhccl.so. The communicator's functions are weak, and in libhcomm.so.
COLLECTIVES = {
    "HcclBroadcast",
    "HcclAllGather",
    "HcclAllReduce",
    "HcclReduceScatter",
    "HcclAlltoAll",
}
# The steps before `return forward(...)`.
OWN_STEPS = {
    "aclrtGetSocName": 'if (const char* model = getenv("STAND_IN_MODEL")) return model;',
    "aclrtGetDeviceCount": 'if (count) return *count = atoi(getenv("STAND_IN_CARDS")), 0;',
    "HcclCommDestroy": "standInForget(comm);",
    "HcclGetCommName": "if (forward(comm, commName) == 0) standInRemember(comm, commName);",
}


def write_install(home, version):
    for name in ("lib64", "backend", "opp"):
        (home / name).mkdir(parents=True)
    for library in libraries().values():
        shutil.copy(library, home / "lib64")
    (home / "backend/runtime.so").symlink_to(runtime_library())
    shutil.copytree(runtime_include_dir(), home / "include")
    hccl = home / "include/hccl/hccl.h"
    hccl.write_text(DECLARATION.sub(_weak_unless_collective, hccl.read_text()))
    for part in ("runtime", "asc-devkit", "hcomm", "hccl", "opbase", "ops_transformer"):
        (home / "share/info" / part).mkdir(parents=True)
        text = f"Version={version}\nversion_dir=cann\n"
        (home / "share/info" / part / "version.info").write_text(text)


def add_toolkit(home):
    compiler = home / "compiler/ccec_compiler/bin/bisheng"
    compiler.parent.mkdir(parents=True)
    compiler.write_text("#!/bin/sh\necho 'a stand-in for bisheng'\n")
    compiler.chmod(0o755)
    (home / CMAKE_MODULES).mkdir(parents=True)
    settings = f'set(PYTHON "{sys.executable}")\nset(TESTS "{HERE.parent.parent}")\n'
    text = settings + (HERE / "asc-config.cmake").read_text()
    (home / CMAKE_MODULES / "asc-config.cmake").write_text(text)


def build_library(name, text, linked):
    source = generated_folder({"source.cpp": text}) / "source.cpp"
    needed = ["-Wl,--no-as-needed", *(f"-l:{library.name}" for library in linked)]
    includes = [HERE, runtime_include_dir()]
    return build(Target(name, [source], includes, ["-O0"], linked, needed, warnings=False))


@functools.cache
def libraries():
    includes = [runtime_include_dir()]
    core = build(Target("libstand_in.so", [HERE / "core.cpp"], includes, ["-O3"], [], ["-ldl"]))
    hccl = _declared("hccl/hccl.h")
    hcomm = _forwarding("libhcomm.so", [f for f in hccl if f[1] not in COLLECTIVES], [core])
    made = [
        core,
        hcomm,
        _forwarding("libhccl.so", [f for f in hccl if f[1] in COLLECTIVES], [hcomm, core]),
        _forwarding("libascendcl.so", _declared("acl/*.h"), [core]),
        _forwarding("libnnopbase.so", _declared("aclnn/*.h"), [core]),
    ]
    return {library.name: library for library in made}


def _declared(pattern):
    headers = sorted(runtime_include_dir().glob(pattern))
    return [function for header in headers for function in DECLARATION.findall(header.read_text())]


def _weak_unless_collective(found):
    return found[0] if found[2] in COLLECTIVES else f"{found[0][:-1]} __attribute__((weak));"


def _forwarding(name, functions, linked):
    lines = ["#include <stdlib.h>", '#include "aclnn/aclnn_base.h"', '#include "core.h"']
    for result, function, parameters in functions:
        names = [re.findall(r"\w+", each)[-1] for each in parameters.split(",") if each]
        fault = f'if (int32_t planted; standInFault("{function}", &planted))'
        lines += [
            f"{result} {function}({parameters}) {{",
            f'  static const auto forward = (decltype(&{function}))standInFunction("{function}");',
            f"  {fault} return ({result})planted;" if re.search("Error|Result", result) else "",
            f"  {OWN_STEPS.get(function, '')}",
            f"  return forward({', '.join(each for each in names if each != 'void')});",
            "}",
        ]
    return build_library(name, "\n".join(lines), linked)
