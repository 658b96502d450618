"""A cpu or sim package's libcust_opapi.so, which forwards to one library per operator.

CANN compiles each kernel alone, so two operators may well use the same C++ names. Linked into one
library they would silently share one definition.
"""

from collections.abc import Mapping
from pathlib import Path
from string import Template

from comm_ops.abi.header import read_prototype
from comm_ops.build.cache import generated_folder
from comm_ops.build.settings import BuildSettings, BuiltOperator
from comm_ops.build.toolchain import NATIVE_DIR, Target, build
from comm_ops.declaration import Operator

_OPENING = """\
#include <dlfcn.h>
#include <strings.h>

#include <atomic>
#include <cstring>
#include <string>

#include "acl/acl.h"
#include "aclnn/opdev/op_errno.h"
#include "comm_ops/extensions.h"

static void* find_beside(const char* library, const char* symbol) {
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&find_beside), &self);
  std::string path = self.dli_fname;
  path.erase(path.rfind('/') + 1).append(library);
  void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* function = handle ? dlsym(handle, symbol) : nullptr;
  if (!function) commOpsRecordError(dlerror());
  return function;
}
"""
_SIMULATION = Template("""
// A program that links this package runs on the chip that it was built for.
__attribute__((constructor)) static void simulate() {
  commOpsSetSimulation(1);
  if (strncasecmp(aclrtGetSocName(), "$soc", strlen("$soc")) != 0) commOpsSetSoc("$soc", 0);
}
""")
_FORWARDER = Template("""
extern "C" aclnnStatus $symbol($parameters) {
  static std::atomic<void*> found{nullptr};
  if (!found) found = find_beside("$library", "$symbol");
  if (!found) return ACLNN_ERR_INNER_OPP_KERNEL_PKG_NOT_FOUND;
  return reinterpret_cast<decltype(&$symbol)>(found.load())($arguments);
}
""")


def build_entry_library(
    builds: Mapping[Operator, BuiltOperator], runtime: Path, settings: BuildSettings
) -> Path:
    text = _OPENING + (_SIMULATION.substitute(soc=settings.soc) if settings.device == "sim" else "")
    for operator, built in builds.items():
        name = operator.aclnn_name
        leading = [f"{'const ' * p.const}{p.type}" for p in read_prototype(built.header, name)]
        stages = {
            f"{name}GetWorkspaceSize": [*leading, "uint64_t*", "aclOpExecutor**"],
            name: ["void*", "uint64_t", "aclOpExecutor*", "aclrtStream"],
        }
        for symbol, types in stages.items():
            text += _FORWARDER.substitute(
                symbol=symbol,
                library=built.library.name,
                parameters=", ".join(f"{kind} p{i}" for i, kind in enumerate(types)),
                arguments=", ".join(f"p{i}" for i in range(len(types))),
            )
    source = generated_folder({"cust_opapi.cpp": text}) / "cust_opapi.cpp"
    includes = [NATIVE_DIR / "include"]
    return build(Target("libcust_opapi.so", [source], includes, (), [runtime], ["-ldl"]))
