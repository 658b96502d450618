"""Operators behind CANN's own handling of groups and views. Run by the stand-in's toolkit too."""

import shutil
from pathlib import Path

from support.cann_stand_in.install import build_library, libraries

from comm_ops.abi.binding import TENSOR, bind
from comm_ops.abi.header import read_prototype
from comm_ops.build.operators import build_operator
from comm_ops.build.settings import BuildSettings
from comm_ops.declaration import Input, find_operator, list_operators
from comm_ops.declaration.chains import steps_of
from comm_ops.declaration.parameters import FromCommunicator

STAGES = """
extern "C" int32_t {aclnn}GetWorkspaceSize({parameters}, uint64_t* size_, aclOpExecutor** made_) {{
  static const auto forward = (int32_t (*)({types}, uint64_t*, aclOpExecutor**))
      standInKernel("{name}", "{kernel}GetWorkspaceSize");
  int32_t status_ = 0;
  if (standInFault("{aclnn}GetWorkspaceSize", &status_)) return status_;
  StandInCall* const call_ = standInBegin();
  {checks}
  if (status_ == 0) status_ = forward({arguments}, size_, made_);
  return standInEnd(call_, status_, made_);
}}

extern "C" int32_t {aclnn}(void* workspace, uint64_t size, aclOpExecutor* executor, void* stream) {{
  static const auto forward = (decltype(&{aclnn}))standInKernel("{name}", "{kernel}");
  if (int32_t planted; standInFault("{aclnn}", &planted)) return planted;
  if (const int32_t status = standInLaunch(executor)) return status;
  return forward(workspace, size, executor, stream);
}}
"""


def write_package(vendor, home, operator, soc, *, simulated):
    library = vendor / "op_api/lib/libcust_opapi.so"
    _install(library, vendor / "op_api/include", home, operator, soc, simulated)
    (vendor / "op_impl/ai_core/tbe/kernel" / soc).mkdir(parents=True)


def add_builtins(home, operator, soc):
    library = home / "lib64/libopapi_transformer.so"
    _install(library, home / "include/aclnnop", home, operator, soc, simulated=False)


def _install(library, include, home, operator, soc, simulated):
    texts = ['#include "core.h"']
    for folder in (library.parent, include):
        folder.mkdir(parents=True, exist_ok=True)
    for step in steps_of(operator):
        kernel = _kernel_for(step)
        on_sim = kernel.has_ascendc and (simulated or not kernel.has_cpu_kernel)
        built = build_operator(kernel, BuildSettings("sim" if on_sim else "cpu", soc))
        link = home / "backend" / f"{step.name}.so"
        link.unlink(missing_ok=True)
        link.symlink_to(built.library)
        slots = bind(kernel, read_prototype(built.header, kernel.aclnn_name)).slots
        texts.append(_stages(step, kernel, slots))
        header = include / step.aclnn_header
        header.write_text(built.header.read_text() if kernel is step else texts[-1])
    linked = [libraries()[name] for name in ("libnnopbase.so", "libstand_in.so")]
    shutil.copy(build_library(library.name, "\n".join(texts), linked), library)


def _kernel_for(operator):
    """CANN's MoE pair has no kernel here, so ours of the same contract serve under its names."""
    if operator.has_ascendc or operator.has_cpu_kernel:
        return operator
    return next(each for each in list_operators() if each.based_on == operator.name)


def _stages(operator, kernel, slots):
    lacking = [each for each in operator.scalars if each.group and each not in kernel.scalars]
    ignored = [
        f"{'char*' if each.value is FromCommunicator.NAME else 'int64_t'} {each.name}"
        for each in lacking
    ]
    groups = [s for s in slots if getattr(s.declared, "value", None) is FromCommunicator.NAME]
    inputs = [s for s in slots if isinstance(s.declared, Input) and s.c.type == TENSOR]
    return STAGES.format(
        aclnn=operator.aclnn_name,
        kernel=kernel.aclnn_name,
        name=operator.name,
        parameters=", ".join([*(str(slot.c) for slot in slots), *ignored]),
        types=", ".join(str(slot.c) for slot in slots),
        checks="".join(f"if (!status_) status_ = standInGroup(call_, {s.c.name});" for s in groups),
        arguments=", ".join(
            f"standInInput(call_, {slot.c.name})" if slot in inputs else slot.c.name
            for slot in slots
        ),
    )


def main(vendor, home, name, soc):
    write_package(Path(vendor), Path(home), find_operator(name), soc, simulated=True)
